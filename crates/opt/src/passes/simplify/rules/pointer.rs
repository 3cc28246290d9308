//! Rules for access chains, and for loads of which one part is used.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Traits};
use spirhone_spirv::Op;

use super::Builder;
use crate::Work;

pub fn chain(b: &mut Builder, id: Id) -> Option<Id> {
    let m = &mut *b.m;
    let (&base, indices) = m.args(id).split_first()?;
    if indices.is_empty() {
        return Some(base);
    }
    if !matches!(m.op(base), Op::AccessChain | Op::InBoundsAccessChain)
        || m[base].flags.contains(Flags::DECORATED)
        || m[base].arg_count() > 32
    {
        return None;
    }
    let args: SmallVec<[Id; 8]> = m.args(base).iter().chain(indices).copied().collect();
    let op = if m.op(base) == m.op(id) { m.op(id) } else { Op::AccessChain };
    let non_uniform = m[base].flags & Flags::NON_UNIFORM;
    m[id].flags |= non_uniform;
    Some(b.make_final(op, b.m.ty(id), &args, &[]))
}

/// Loads only the part that is extracted, where the whole was loaded.
pub fn narrow_load(b: &mut Builder, extract: Id) -> Option<Id> {
    let (m, load) = (&*b.m, b.m.arg(extract, 0));
    if m.op(load) != Op::Load || !b.has_one_use(load) || !b.does(Work::VECTORIZE) || !m.lits(load).is_empty()
    {
        return None;
    }
    let (pointer, ty) = (m.arg(load, 0), m.ty(extract));
    let class = m
        .storage_class(m.ty(pointer))
        .filter(|&class| !m.is_physical(class) && m.pointee(m.ty(pointer)).is_some())?;
    let marked = (m[load].flags | m[pointer].flags).intersects(Flags::DECORATED | Flags::NON_UNIFORM);
    let has_members =
        matches!(m.op(m.ty(load)), Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeStruct);
    if marked
        || !has_members
        || m.traits(m.ty(load)).contains(Traits::OPAQUE)
        || !b.cx.memory.place(m, pointer).is_plain()
    {
        return None;
    }
    // A vector is as cheap to load as a lane, unless its chain goes too.
    let own_chain = m.op(pointer) == Op::AccessChain;
    if m.op(m.ty(load)) == Op::TypeVector && !(own_chain && b.has_one_use(pointer)) {
        return None;
    }
    let mut args: SmallVec<[Id; 8]> =
        if own_chain { m.args(pointer).into() } else { smallvec::smallvec![pointer] };
    let m = &mut *b.m;
    let index_type =
        args.last().map(|&last| m.ty(last)).filter(|&ty| m.op(ty) == Op::TypeInt && m.lits(ty)[0] == 32);
    let index_type = index_type.unwrap_or_else(|| m.int_type(32, false));
    for index in 0..m.lits(extract).len() {
        args.push(m.splat(index_type, m.lits(extract)[index].into()));
    }
    let chain_type = m.pointer_type(class, ty);
    let chain = m.emit_before(load, Op::AccessChain, chain_type, &args, &[]);
    let part = m.emit_before(load, Op::Load, ty, &[chain], &[]);
    m[part].flags = m[load].flags & m[extract].flags & Flags::MEANING;
    b.cx.uses.set_count(chain, 1);
    Some(part)
}
