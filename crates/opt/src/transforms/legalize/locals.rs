//! Frees the locals that would stay in memory only for the way in which they are used.

use spirhone_ir::{Id, Module, Traits};
use spirhone_spirv::{Op, StorageClass};

use crate::transforms::edit::{bodies, class_of, code, emit, held, is_chain, set_args};

/// The longest local array of resources that may have an index which is not constant.
const MAX_ELEMENTS: u32 = 256;

fn wants_a_global(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        ImageTexelPointer | GlslInterpolateAtCentroid | GlslInterpolateAtSample | GlslInterpolateAtOffset
    )
}

/// An instruction that needs a pointer to an image or an input may have one to a local copy. It takes the
/// copy's value for now, which the optimizer can trace.
pub fn take_values(m: &mut Module) {
    for id in code(m) {
        let Some(&pointer) = m.args(id).first().filter(|_| wants_a_global(m.op(id))) else { continue };
        let is_copy = matches!(class_of(m, pointer), Some(StorageClass::Function | StorageClass::Private));
        if is_copy && held(m, pointer).is_some() {
            let value = emit(m, id, Op::Load, held(m, pointer), &[pointer]);
            m.set_arg(id, 0, value);
        }
    }
}

/// Gives each `OpImageTexelPointer` a pointer again.
pub fn take_pointers(m: &mut Module) {
    for func in bodies(m) {
        for id in m.body(func).filter(|&id| m.op(id) == Op::ImageTexelPointer).collect::<Vec<_>>() {
            let mut image = m.arg(id, 0);
            if class_of(m, image).is_some() {
                continue;
            }
            while m.op(image) == Op::CopyObject {
                image = m.arg(image, 0);
            }
            let is_global = m.op(image) == Op::Load && m.can_recompute(image);
            let pointer = if is_global { m.arg(image, 0) } else { m.add_local(func, m.ty(image)) };
            if !is_global {
                m.emit_before(id, Op::Store, Id::NONE, &[pointer, image], &[]);
            }
            m.set_arg(id, 0, pointer);
        }
    }
}

/// Turns a load from a local array of resources, at an index that is not constant, into selects among
/// the elements. Returns whether there was one.
pub fn select_elements(m: &mut Module) -> bool {
    let mut changed = false;
    for load in code(m) {
        let Some((position, count)) = variable_index(m, load) else { continue };
        let (chain, bool_type) = (m.arg(load, 0), m.bool_type());
        let (mut path, index) = (m.args(chain).to_vec(), m.arg(chain, position));
        let mut chosen = Id::NONE;
        for element in 0..count {
            path[position] = m.splat(m.ty(index), element.into());
            let pointer = emit(m, load, Op::AccessChain, m.ty(chain), &path);
            let value = emit(m, load, Op::Load, m.ty(load), &[pointer]);
            chosen = chosen.get().map_or(value, |earlier| {
                let is_this = emit(m, load, Op::IEqual, bool_type, &[index, path[position]]);
                emit(m, load, Op::Select, m.ty(load), &[is_this, value, earlier])
            });
        }
        m[load].op = Op::CopyObject;
        set_args(m, load, &[chosen]);
        changed = true;
    }
    changed
}

/// The position of the first such index in the chain that `load` reads, and the length of its array.
fn variable_index(m: &Module, load: Id) -> Option<(usize, u32)> {
    let chain = *m.args(load).first().filter(|_| m.op(load) == Op::Load && m.lits(load).is_empty())?;
    let is_local = is_chain(m, chain) && class_of(m, chain) == Some(StorageClass::Function);
    if !is_local || m.member_count(m.ty(load)).is_some() {
        return None;
    }
    let mut ty = held(m, m.arg(chain, 0));
    for (position, &index) in m.args(chain).iter().enumerate().skip(1) {
        if !m.is_constant(index) && m.op(ty) == Op::TypeArray && m.traits(ty).contains(Traits::HANDLE) {
            return Some(position).zip(m.member_count(ty).filter(|&count| count <= MAX_ELEMENTS));
        }
        ty = m.indexed_type(ty, index)?;
    }
    None
}
