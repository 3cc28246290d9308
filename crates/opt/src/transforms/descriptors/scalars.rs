//! Replaces an array or a struct of descriptors by a variable for each part that is used.
//!
//! The parts get consecutive bindings from that of the whole, whether they are used or not.

use rustc_hash::FxHashMap;
use spirhone_ir::{Id, Module, Table};
use spirhone_spirv::{Decoration, Op};

use super::special_operand;
use crate::Settings;
use crate::passes::dead_globals::DeadGlobals;
use crate::transforms::edit::*;
use crate::transforms::{Refusal, refuse};

/// The most variables that unused descriptors may become.
const MAX_PRESERVED: usize = 1 << 16;

/// Which aggregates are replaced.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Aggregates {
    pub arrays: bool,
    pub structs: bool,
}

pub fn run(m: &mut Module, which: Aggregates, preserve_bindings: bool) -> Result<(), Refusal> {
    let mut splitter = Splitter { which, bindings: count_bindings(m), ..Splitter::default() };
    for (variable, ..) in variables(m) {
        splitter.consider(m, variable);
    }
    if splitter.wholes.is_empty() {
        return Ok(());
    }
    let mut loads = Vec::new();
    for id in code(m) {
        m.resolve_args(id);
        let Some(whole) = special_operand(m, id, |arg| splitter.stands_for.get(arg).0.is_some()) else {
            continue;
        };
        splitter.rewrite(m, id, whole)?;
        loads.extend(splitter.stands_for.get(id).0.get().map(|_| id));
    }
    loads.into_iter().for_each(|id| m.remove(id));
    let mut next = 0;
    while let Some(&whole) = splitter.wholes.get(next).filter(|_| preserve_bindings) {
        let count = m.member_count(held(m, whole)).unwrap_or(0);
        if splitter.parts.len() + count as usize > MAX_PRESERVED {
            return refuse(format!("to preserve all of {} takes too many variables", title(m, whole)));
        }
        (0..count).try_for_each(|index| splitter.part(m, whole, index).map(drop))?;
        next += 1;
    }
    replace_in_interfaces(m, |_, variable| splitter.leaves.get(&variable).cloned().unwrap_or(vec![variable]));
    splitter.wholes.iter().for_each(|&whole| m.discard(whole));
    resolve_module(m);
    // Vulkan forbids even the type of a struct of descriptors.
    let keep_all = Settings {
        preserve_bindings: true,
        preserve_interface: true,
        preserve_spec_constants: true,
        ..Settings::default()
    };
    DeadGlobals::default().run(m, &keep_all);
    Ok(())
}

#[derive(Default)]
struct Splitter {
    which: Aggregates,
    /// The bindings that each aggregate of descriptors takes. Zero for any other type, which takes one.
    bindings: Table<Id, u32>,
    /// The variables that are split, old and new.
    wholes: Vec<Id>,
    /// The variable that such a value is, or is the contents of, and the load that read those.
    stands_for: Table<Id, (Id, Id)>,
    parts: FxHashMap<(Id, u32), Id>,
    /// For each new variable, the old one that it is a part of.
    roots: Table<Id, Id>,
    /// For each old variable, the new ones that stay.
    leaves: FxHashMap<Id, Vec<Id>>,
    /// For each member of a struct, its first binding within that, and its notes.
    members: FxHashMap<Id, Vec<(u64, Vec<Id>)>>,
}

fn count_bindings(m: &Module) -> Table<Id, u32> {
    let mut bindings = Table::<Id, u32>::default();
    for &ty in &m.globals {
        let of = |&member: &Id| bindings.get(member).max(1);
        // A struct with a layout is one buffer.
        let is_buffer = || {
            m.decorations(ty).any(|found| {
                matches!(found.kind, Decoration::Offset | Decoration::Block | Decoration::BufferBlock)
            })
        };
        let count = match m.op(ty) {
            Op::TypeArray => m.member_count(ty).unwrap_or(0).saturating_mul(of(&m.arg(ty, 0))),
            Op::TypeStruct if !is_buffer() => m.args(ty).iter().map(of).fold(0, u32::saturating_add),
            _ => continue,
        };
        bindings.set(ty, count);
    }
    bindings
}

impl Splitter {
    /// Returns whether `variable` is to be split.
    fn consider(&mut self, m: &Module, variable: Id) -> bool {
        let ty = held(m, variable);
        let is_chosen = if m.op(ty) == Op::TypeArray { self.which.arrays } else { self.which.structs };
        let splits = is_chosen && self.bindings.get(ty) > 0 && binding(m, variable).is_some();
        if splits {
            self.wholes.push(variable);
            self.stands_for.set(variable, (variable, Id::NONE));
            self.leaves.entry(variable).or_default();
        }
        splits
    }

    fn is_split(&self, variable: Id) -> bool {
        self.stands_for.get(variable).0.is_some()
    }

    fn rewrite(&mut self, m: &mut Module, id: Id, operand: Id) -> Result<(), Refusal> {
        let (whole, load) = self.stands_for.get(operand);
        let is_first = m.arg(id, 0) == operand;
        match m.op(id) {
            Op::AccessChain | Op::InBoundsAccessChain if is_first => {
                let indices = m.args(id)[1..].to_vec();
                let path: Vec<u32> = indices.iter().map_while(|&index| m.constant_index(index)).collect();
                let (part, taken) = self.descend(m, whole, &path)?;
                match &indices[taken..] {
                    [] => m.replace(id, part),
                    _ if self.is_split(part) => {
                        return refuse(format!(
                            "{} has an index that is not constant; unroll its loop, or first use \
                             --replace-desc-array-access-using-var-index",
                            title(m, part)
                        ));
                    }
                    rest => set_args(m, id, &[&[part], rest].concat()),
                }
            }
            Op::Load if is_first => self.stands_for.set(id, (whole, id)),
            Op::CopyObject => m.replace(id, operand),
            Op::CompositeExtract => {
                let path = m.lits(id).to_vec();
                let (part, taken) = self.descend(m, whole, &path)?;
                if self.is_split(part) {
                    self.stands_for.set(id, (part, load));
                    return Ok(());
                }
                // Where the whole was read, since a buffer may change after that.
                let value = m.emit_before(load, Op::Load, held(m, part), &[part], &[]);
                match &path[taken..] {
                    [] => m.replace(id, value),
                    rest => m.rewrite(id, Op::CompositeExtract, &[value], rest),
                }
            }
            op => {
                let whole = title(m, whole);
                return refuse(format!(
                    "{} takes {whole} as a whole; run --legalize-hlsl or -O first",
                    op.name()
                ));
            }
        }
        Ok(())
    }

    /// Follows `path` while it leads through split variables. Returns the last one, and the indices taken.
    fn descend(&mut self, m: &mut Module, mut variable: Id, path: &[u32]) -> Result<(Id, usize), Refusal> {
        let mut taken = 0;
        while let Some(&index) = path.get(taken).filter(|_| self.is_split(variable)) {
            variable = self.part(m, variable, index)?;
            taken += 1;
        }
        Ok((variable, taken))
    }

    fn part(&mut self, m: &mut Module, whole: Id, index: u32) -> Result<Id, Refusal> {
        if let Some(&part) = self.parts.get(&(whole, index)) {
            return Ok(part);
        }
        let ty = held(m, whole);
        let size = |&member: &Id| u64::from(self.bindings.get(member).max(1));
        let (offset, notes) = match m.op(ty) {
            Op::TypeArray => (u64::from(index) * size(&m.arg(ty, 0)), Vec::new()),
            _ => {
                let offsets = m
                    .args(ty)
                    .iter()
                    .scan(0, |next, member| Some(std::mem::replace(next, *next + size(member))));
                let members =
                    self.members.entry(ty).or_insert_with(|| offsets.zip(member_notes(m, ty)).collect());
                members.get(index as usize).cloned().unwrap_or_default()
            }
        };
        let suffix = match notes.iter().find(|&&note| m.op(note) == Op::MemberName) {
            Some(&name) => format!(".{}", m.string(name, 1)),
            None if m.op(ty) == Op::TypeArray => format!("[{index}]"),
            None => format!(".{index}"),
        };
        let number = binding(m, whole).and_then(|(_, first)| u32::try_from(u64::from(first) + offset).ok());
        let Some((member, number)) = m.type_at(ty, &[index]).zip(number) else {
            return refuse(format!("index {index} is outside {}", title(m, whole)));
        };
        let part = m.duplicate(whole);
        m.globals.push(part);
        point_to(m, part, member);
        set_decoration(m, part, Decoration::Binding, number);
        let own = notes.iter().filter_map(|&note| m.note_decoration(note));
        for (kind, lits) in own.map(|found| (found.kind, found.lits.to_vec())).collect::<Vec<_>>() {
            if !m.has_decoration(part, kind) {
                m.decorate(part, kind, &lits);
            }
        }
        if let Some(name) = m.name(whole) {
            m.set_name(part, &(name + &suffix));
        }
        let root = self.roots.get(whole).get().unwrap_or(whole);
        self.roots.set(part, root);
        if !self.consider(m, part) {
            self.leaves.entry(root).or_default().push(part);
        }
        self.parts.insert((whole, index), part);
        Ok(part)
    }
}
