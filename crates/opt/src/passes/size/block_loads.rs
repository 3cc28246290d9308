//! Loads a block of uniforms once, as a whole, and extracts its members.
//!
//! An extract is five words, where a chain and a load are nine and need a pointer type and a constant.
//! The memory cannot change, and its fixed part is bound wherever one member is read. That is not so of
//! push constants, whose range need hold only the members that the stage uses. Drivers split such a load
//! again, which with a long array would be costly.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirhone_ir::{Flags, Func, Id, Module};
use spirhone_spirv::{Capability, Decoration, Op, StorageClass};

/// A block may have this many members and elements, at all depths.
const MAX_PARTS: u32 = 256;

/// HLSL front ends may declare a matrix as an array of its rows.
const MAX_ELEMENTS: u32 = 4;

#[derive(Clone, Copy, Default)]
struct Variable {
    suits: bool,
    /// The last load of all of it.
    whole: Id,
}

/// The push constants of which the only entry point reads every member.
pub fn fully_read(m: &Module) -> FxHashSet<Id> {
    let mut members: Vec<(Id, u32)> = Vec::new();
    for func in m.functions().filter(|_| m.entry_points.len() == 1 && !m.has_capability(Capability::Linkage))
    {
        let reads = m.body(func).filter_map(|load| member_read(m, load));
        members.extend(reads.map(|(root, path)| (root, path[0])).filter(|read| is_pushed(m, read.0)));
    }
    members.sort_unstable();
    members.dedup();
    let is_all =
        |reads: &&[(Id, u32)]| m.member_count(m.arg(m.ty(reads[0].0), 0)) == Some(reads.len() as u32);
    members.chunk_by(|a, b| a.0 == b.0).filter(is_all).map(|reads| reads[0].0).collect()
}

fn is_pushed(m: &Module, root: Id) -> bool {
    m.storage_class(m.ty(root)) == Some(StorageClass::PushConstant)
}

/// Leaves dead chains behind.
pub fn run(m: &mut Module, func: Func, fully_read: &FxHashSet<Id>) -> bool {
    let mut variables: FxHashMap<Id, Variable> = FxHashMap::default();
    let mut changed = false;
    let mut cursor = m.body_cursor(func);
    while let Some(load) = cursor.next(m) {
        let Some((root, path)) = member_read(m, load) else { continue };
        let variable = variables.entry(root).or_insert_with(|| Variable {
            suits: suits(m, root) && (!is_pushed(m, root) || fully_read.contains(&root)),
            whole: Id::NONE,
        });
        if !variable.suits {
            continue;
        }
        if variable.whole.is_none() || !m.dominates(m[variable.whole].block, m[load].block) {
            let entry = m[func].entry();
            let anchor =
                if is_pushed(m, root) && m[load].block != entry { m.terminator(entry) } else { load };
            variable.whole = m.emit_before(anchor, Op::Load, m.arg(m.ty(root), 0), &[root], &[]);
        }
        m.rewrite(load, Op::CompositeExtract, &[variable.whole], &path);
        changed = true;
    }
    changed
}

/// The global and the constant path of a plain load.
fn member_read(m: &Module, load: Id) -> Option<(Id, SmallVec<[u32; 4]>)> {
    let is_plain =
        |id: Id| m.lits(id).is_empty() && !m[id].flags.intersects(Flags::DECORATED | Flags::NON_UNIFORM);
    let chain = (m.op(load) == Op::Load && m[m[load].block].at.reachable).then(|| m.arg(load, 0))?;
    let (&root, indices) = m.args(chain).split_first()?;
    let is_member = m.op(chain) == Op::AccessChain && m.op(root) == Op::Variable && m[root].block.is_none();
    if !is_member || indices.is_empty() || !is_plain(load) || !is_plain(chain) {
        return None;
    }
    let path: SmallVec<[u32; 4]> =
        indices.iter().map(|&index| m.constant_index(index)).collect::<Option<_>>()?;
    m.type_at(m.pointee(m.ty(root))?, &path).map(|_| (root, path))
}

fn suits(m: &Module, root: Id) -> bool {
    let block = m.arg(m.ty(root), 0);
    matches!(m.storage_class(m.ty(root)), Some(StorageClass::Uniform | StorageClass::PushConstant))
        && m.op(block) == Op::TypeStruct
        && m.traits(block).is_empty()
        && is_small(m, block, &mut { MAX_PARTS })
        && !m.has_decoration(root, Decoration::Volatile)
}

fn is_small(m: &Module, ty: Id, budget: &mut u32) -> bool {
    let Some(left) = budget.checked_sub(1) else { return false };
    *budget = left;
    match (m.op(ty), m.member_count(ty)) {
        (Op::TypeStruct, _) => m.args(ty).iter().all(|&member| is_small(m, member, budget)),
        (Op::TypeArray, Some(count @ ..=MAX_ELEMENTS)) => {
            (0..count).all(|_| is_small(m, m.arg(ty, 0), budget))
        }
        _ => m.shape(ty).is_some(),
    }
}
