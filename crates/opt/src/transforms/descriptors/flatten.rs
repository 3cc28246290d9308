//! Turns an array of arrays of descriptors into one array, in row-major order. Vulkan has no other kind.

use spirhone_ir::{Id, Module, Table};
use spirhone_spirv::{Op, StorageClass};

use super::special_operand;
use crate::transforms::edit::*;
use crate::transforms::{Refusal, refuse};

/// A pointer to some of the arrays of a variable.
#[derive(Clone, Copy, Default)]
struct Partial {
    variable: Id,
    /// The array type that it points to.
    ty: Id,
    /// Which of the variable's arrays of that type it is. `NONE` for the variable itself.
    index: Id,
}

pub fn run(m: &mut Module) -> Result<(), Refusal> {
    use StorageClass as S;
    let mut nested = variables(m);
    nested.retain(|&(id, class, ty)| {
        let is_resource = matches!(class, S::UniformConstant | S::Uniform | S::StorageBuffer);
        is_resource && is_array(m, ty) && is_array(m, m.arg(ty, 0)) && binding(m, id).is_some()
    });
    if nested.is_empty() {
        return Ok(());
    }
    let mut partials = Table::<Id, Partial>::default();
    for (variable, _, ty) in nested {
        partials.set(variable, Partial { variable, ty, index: Id::NONE });
        let Some(flat) = flat_type(m, ty) else {
            return refuse(format!("the inner arrays of {} need a fixed length", title(m, variable)));
        };
        point_to(m, variable, flat);
    }
    let mut unfinished = Vec::new();
    for id in code(m) {
        let Some(base) = special_operand(m, id, |arg| partials.get(arg).variable.is_some()) else { continue };
        let mut at = partials.get(base);
        if !is_chain(m, id) && m.op(id) != Op::CopyObject {
            let (op, name) = (m.op(id).name(), title(m, at.variable));
            return refuse(format!("{op} takes a whole array of {name}; run -O first"));
        }
        let indices = m.args(id)[1..].to_vec();
        let mut rest = &indices[..];
        while let Some((&index, others)) = rest.split_first().filter(|_| is_array(m, at.ty)) {
            at = Partial { ty: m.arg(at.ty, 0), index: step(m, id, at, index), ..at };
            rest = others;
        }
        if is_array(m, at.ty) {
            partials.set(id, at);
            unfinished.push(id);
        } else {
            set_args(m, id, &[&[at.variable, at.index], rest].concat());
        }
    }
    unfinished.into_iter().for_each(|id| m.remove(id));
    Ok(())
}

fn flat_type(m: &mut Module, outer: Id) -> Option<Id> {
    let (mut element, mut count) = (m.arg(outer, 0), 1u32);
    while is_array(m, element) {
        count = count.checked_mul(m.member_count(element)?)?;
        element = m.arg(element, 0);
    }
    if m.op(outer) == Op::TypeRuntimeArray {
        return Some(array_like(m, outer, element));
    }
    let length = m.constant_u32(count.checked_mul(m.member_count(outer)?)?);
    Some(m.intern_type(Op::TypeArray, &[element, length], &[]))
}

/// The flat index of element `index` of the array that `at` points to.
fn step(m: &mut Module, anchor: Id, at: Partial, index: Id) -> Id {
    let Some(count) = m.member_count(at.ty).filter(|_| at.index.is_some()) else { return index };
    if let Some((outer, inner)) = m.constant_index(at.index).zip(m.constant_index(index)) {
        return m.constant_u32(outer.wrapping_mul(count).wrapping_add(inner));
    }
    let (uint, count) = (m.int_type(32, false), m.constant_u32(count));
    let [outer, inner] = [at.index, index].map(|index| resize_index(m, anchor, index, uint));
    let start = emit(m, anchor, Op::IMul, uint, &[outer, count]);
    emit(m, anchor, Op::IAdd, uint, &[start, inner])
}
