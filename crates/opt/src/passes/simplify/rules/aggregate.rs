//! Rules for extracts, inserts and constructs. Those that yield a vector continue in `lanes`.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Traits};
use spirhone_spirv::Op;

use super::{Builder, lanes, pointer, vectorize};
use crate::Work;

type Path = SmallVec<[u32; 4]>;

/// How many inserts an extract looks past.
const MAX_STEPS: usize = 64;

/// Inserts into a construct of at most this many members make a new construct.
const MAX_REBUILT: u32 = 16;

fn is_transparent(m: &Module, id: Id) -> bool {
    !m[id].flags.intersects(Flags::DECORATED | Flags::NON_UNIFORM)
}

/// Paths are too short for the `memcmp` of the slice's own method.
#[inline]
fn starts_with(path: &[u32], start: &[u32]) -> bool {
    start.len() <= path.len() && start.iter().zip(path).all(|(a, b)| a == b)
}

pub fn extract(b: &mut Builder, id: Id) -> Option<Id> {
    let (source, ty) = (b.m.arg(id, 0), b.m.ty(id));
    // Most take a lane of a vector that was computed whole.
    let is_whole = b.m[source].block.is_some() && !lanes::is_move(b.m.op(source));
    if is_whole && b.m.op(b.m.ty(source)) == Op::TypeVector && !b.has_one_use(source) {
        return None;
    }
    let (mut whole, mut path) = (source, Path::from_slice(b.m.lits(id)));
    for _ in 0..MAX_STEPS {
        let m = &mut *b.m;
        let Some(&index) = path.first() else { return Some(whole) };
        if m[whole].block.is_none() {
            let Some(member) = m.constant_member(whole, index) else { break };
            whole = member;
            path.remove(0);
            continue;
        }
        if m.op(m.ty(whole)) == Op::TypeVector {
            let lane = lanes::trace(b, whole, index, &mut lanes::Freed::default());
            if lane.vector.is_none() {
                return Some(lane.scalar.get().unwrap_or_else(|| b.m.undef(ty)));
            }
            (whole, path[0]) = (lane.vector, lane.index);
            break;
        }
        match m.op(whole) {
            _ if !is_transparent(m, whole) => break,
            Op::CompositeConstruct if m.member_count(m.ty(whole)).is_some() => {
                whole = m.arg(whole, path.remove(0) as usize)
            }
            Op::CompositeInsert if starts_with(&path, m.lits(whole)) => {
                path.drain(..m.lits(whole).len());
                whole = m.arg(whole, 0);
            }
            Op::CompositeInsert if !starts_with(m.lits(whole), &path) => whole = m.arg(whole, 1),
            Op::CompositeExtract => {
                path.insert_from_slice(0, m.lits(whole));
                whole = m.arg(whole, 0);
                // Going on would undo this step.
                if !matches!(m.op(whole), Op::CopyLogical) {
                    break;
                }
            }
            Op::CopyLogical if m.type_at(m.ty(m.arg(whole, 0)), &path) == Some(ty) => whole = m.arg(whole, 0),
            _ => break,
        }
    }
    if path.is_empty() {
        return Some(whole);
    }
    // Early, a lane is taken from its vector, so that its neighbours are seen to share that.
    if let [ref outer @ .., lane] = path[..]
        && !outer.is_empty()
        && !b.is_late()
        && b.does(Work::VECTORIZE)
    {
        let vector = b.m.type_at(b.m.ty(whole), outer)?;
        if b.m.op(vector) == Op::TypeVector {
            let vector = b.make_with(Op::CompositeExtract, vector, &[whole], outer);
            return Some(b.make_with(Op::CompositeExtract, ty, &[vector], &[lane]));
        }
    }
    if whole != source {
        return Some(b.make_final(Op::CompositeExtract, ty, &[whole], &path));
    }
    if !b.has_one_use(whole) {
        return None;
    }
    if b.m.op(whole) == Op::CompositeExtract && is_transparent(b.m, whole) {
        path.insert_from_slice(0, b.m.lits(whole));
        let outer = b.m.arg(whole, 0);
        return Some(b.make_with(Op::CompositeExtract, ty, &[outer], &path));
    }
    pointer::narrow_load(b, id).or_else(|| vectorize::narrow_extract(b, id))
}

pub fn insert(b: &mut Builder, id: Id) -> Option<Id> {
    let m = &mut *b.m;
    let (part, whole, ty, path) = (m.arg(id, 0), m.arg(id, 1), m.ty(id), Path::from_slice(m.lits(id)));
    if m.is_undef(part)
        || (m.op(part) == Op::CompositeExtract && m.arg(part, 0) == whole && m.lits(part) == &path[..])
    {
        return Some(whole);
    }
    if m.op(ty) == Op::TypeVector {
        return lanes::reassemble(b, id);
    }
    if m.op(whole) == Op::CompositeInsert && starts_with(m.lits(whole), &path) && is_transparent(m, whole) {
        let older = m.arg(whole, 1);
        return Some(b.make_with(Op::CompositeInsert, ty, &[part, older], &path));
    }
    let count = m
        .member_count(ty)
        .filter(|&count| count <= MAX_REBUILT && path.len() == 1 && is_transparent(m, whole))?;
    let mut members: SmallVec<[Id; 8]> = match m.op(whole) {
        Op::CompositeConstruct => m.args(whole).into(),
        _ if m.traits(ty).contains(Traits::OPAQUE) => return None,
        _ => (0..count).map(|index| m.constant_member(whole, index)).collect::<Option<_>>()?,
    };
    members[path[0] as usize] = part;
    Some(b.make(Op::CompositeConstruct, ty, &members))
}

pub fn construct(b: &mut Builder, id: Id) -> Option<Id> {
    let m = &mut *b.m;
    let ty = m.ty(id);
    if m.op(ty) == Op::TypeVector {
        return lanes::reassemble(b, id);
    }
    m.member_count(ty).filter(|&count| count > 0)?;
    if m.args(id).iter().all(|&member| m.is_constant(member)) && !m.traits(ty).contains(Traits::OPAQUE) {
        let members = SmallVec::<[Id; 8]>::from_slice(m.args(id));
        return Some(m.intern(Op::ConstantComposite, ty, &members, &[]));
    }
    let (whole, path) = copied_from(m, id, 0)?;
    match m.type_at(m.ty(whole), &path)? {
        same if same == ty && path.is_empty() => Some(whole),
        same if same == ty => Some(b.make_final(Op::CompositeExtract, ty, &[whole], &path)),
        _ => None,
    }
}

/// The value, and the part of it, that the aggregate `id` copies member for member. Their types
/// may differ in layout.
pub fn copied_from(m: &Module, id: Id, depth: u32) -> Option<(Id, Path)> {
    match m.op(id) {
        _ if !is_transparent(m, id) => None,
        Op::CopyLogical => Some((m.arg(id, 0), Path::new())),
        Op::CompositeExtract => Some((m.arg(id, 0), m.lits(id).into())),
        Op::CompositeConstruct if depth < 3 && m.op(m.ty(id)) != Op::TypeVector => {
            let (whole, mut path) = copied_from(m, *m.args(id).first()?, depth + 1)?;
            path.pop()?;
            let source = m.type_at(m.ty(whole), &path)?;
            let in_place = |(&member, index): (&Id, u32)| {
                copied_from(m, member, depth + 1)
                    .is_some_and(|(from, at)| from == whole && at.split_last() == Some((&index, &path)))
            };
            let alike = m.op(source) == m.op(m.ty(id)) && m.member_count(source) == m.member_count(m.ty(id));
            (alike && m.args(id).iter().zip(0..).all(in_place)).then_some((whole, path))
        }
        _ => None,
    }
}

pub fn copy_logical(b: &mut Builder, id: Id) -> Option<Id> {
    let (m, ty) = (&*b.m, b.m.ty(id));
    let source = m.arg(id, 0);
    match m.op(source) {
        Op::CopyLogical if m.ty(m.arg(source, 0)) == ty => Some(m.arg(source, 0)),
        Op::CopyLogical if is_transparent(m, source) => {
            Some(b.make_final(Op::CopyLogical, ty, &[m.arg(source, 0)], &[]))
        }
        Op::CompositeConstruct if m.member_count(ty) == m.member_count(m.ty(source)) => {
            let members = SmallVec::<[Id; 8]>::from_slice(m.args(source));
            let fit = members
                .iter()
                .zip(0..)
                .all(|(&member, index)| m.member_type(ty, index) == Some(m.ty(member)));
            fit.then(|| b.make(Op::CompositeConstruct, ty, &members))
        }
        _ => None,
    }
}

/// A dynamic extract or insert whose index is constant.
pub fn constant_lane(b: &mut Builder, id: Id) -> Option<Id> {
    let (m, ty) = (&*b.m, b.m.ty(id));
    let (vector, index) = (m.arg(id, 0), *m.args(id).last()?);
    let lane = m
        .constant_index(index)
        .filter(|&lane| m.member_count(m.ty(vector)).is_some_and(|count| lane < count))?;
    Some(match m.op(id) {
        Op::VectorExtractDynamic => b.make_with(Op::CompositeExtract, ty, &[vector], &[lane]),
        _ => b.make_with(Op::CompositeInsert, ty, &[m.arg(id, 1), vector], &[lane]),
    })
}
