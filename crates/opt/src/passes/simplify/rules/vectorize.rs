//! Fits an operation to the lanes that are used of it.
//!
//! Like operations on the scalars that make up a vector become one vector operation, and a vector
//! operation of which a shuffle or an extract takes some lanes computes only those. Each lane keeps
//! its operation and its operands, so no result changes.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Props, Traits};
use spirhone_spirv::Op;

use super::Builder;
use super::lanes::{self, Freed, Lane, LaneList};
use crate::Work;

const MAX_DEPTH: u32 = 6;

/// One operation that can compute all the lanes.
struct Common {
    op: Op,
    /// An instruction that it replaces.
    like: Id,
    replaced: usize,
    operands: SmallVec<[Operand; 3]>,
}

enum Operand {
    /// A scalar that all lanes share.
    Shared(Id),
    Lanes(Id, LaneList, Freed),
}

fn common(b: &mut Builder, lanes: &[Lane]) -> Option<Common> {
    let source = |lane: &Lane| lane.vector.get().unwrap_or(lane.scalar);
    let (like, narrows) = (source(&lanes[0]), lanes[0].vector.is_some());
    let (m, op) = (&*b.m, b.m.op(like));
    let effects = m.effects(like);
    let movable =
        effects.has(Props::LANEWISE | Props::PURE) && !effects.has(Props::CONVERGENT) && op != Op::CopyObject;
    let takes_scalars = matches!(op, Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract);
    if !movable
        || takes_scalars
        || m[like].flags.contains(Flags::DECORATED)
        || !(lanes.len() == 1 || lanes::is_vector_size(lanes.len()))
    {
        return None;
    }
    let usable =
        |&value: &Id| m.shape_of(value).is_some() && !m.traits(m.ty(value)).contains(Traits::STORAGE_ONLY);
    let matches = |lane: &Lane| {
        let other = source(lane);
        let alike = || {
            m.op(other) == op
                && m.same_decorations(like, other)
                && m.args(other).iter().zip(m.args(like)).all(|(&a, &b)| m.ty(a) == m.ty(b))
        };
        // The extract of a lane goes too, so it must have no other user.
        let dies = match narrows {
            true => lane.scalar.is_none() || b.has_one_use(lane.scalar),
            false => lane.vector.is_none(),
        };
        dies && b.has_one_use(other)
            && m[other].block == m[b.anchor].block
            && (other == like || (!narrows && alike()))
    };
    let fewer = if narrows { lanes.len() < m.lane_count(m.ty(like)) as usize } else { lanes.len() > 1 };
    if !fewer || !lanes.iter().all(matches) || !usable(&like) || !m.args(like).iter().all(usable) {
        return None;
    }
    // Lanes that repeat one scalar would compute it twice.
    if !narrows && lanes.iter().enumerate().any(|(at, lane)| lanes[..at].contains(lane)) {
        return None;
    }
    let mut operands = SmallVec::new();
    for index in 0..b.m[like].arg_count() {
        let (arg, mut freed) = (b.m.arg(like, index), Freed::default());
        let lane_type = b.m.lane_type(b.m.ty(arg));
        operands.push(if narrows && lane_type == b.m.ty(arg) {
            Operand::Shared(arg)
        } else {
            let mut operand = |lane: &Lane| match narrows {
                true => lanes::trace(b, arg, lane.index, &mut freed),
                false => lanes::trace_scalar(b, b.m.arg(lane.scalar, index), &mut freed),
            };
            Operand::Lanes(lane_type, lanes.iter().map(&mut operand).collect(), freed)
        });
    }
    let mut common = Common { op, like, replaced: if narrows { 1 } else { lanes.len() }, operands };
    if op == Op::VectorTimesScalar && lanes.len() == 1 {
        common.op = Op::FMul;
    } else if op == Op::FMul && !narrows {
        scale_by_shared_factor(&mut common);
    }
    Some(common)
}

fn scale_by_shared_factor(common: &mut Common) {
    let shared = |operand: &Operand| match operand {
        Operand::Lanes(_, lanes, _) => {
            lanes[0].scalar.get().filter(|&first| lanes.iter().all(|lane| lane.scalar == first))
        }
        Operand::Shared(_) => None,
    };
    if let Some((index, factor)) =
        common.operands.iter().enumerate().rev().find_map(|(index, operand)| Some((index, shared(operand)?)))
    {
        common.operands.remove(index);
        common.operands.push(Operand::Shared(factor));
        common.op = Op::VectorTimesScalar;
    }
}

/// The instructions gained or lost by computing the lanes with one operation.
fn net_cost(b: &mut Builder, common: &Common, depth: u32) -> isize {
    let operand_cost = |operand: &Operand| match operand {
        Operand::Shared(_) => 0,
        Operand::Lanes(_, lanes, freed) => {
            best(b, lanes, lanes::cost(b, lanes, freed), depth + 1).map_or_else(|cost| cost, |found| found.1)
                - freed.moves.len() as isize
        }
    };
    1 - common.replaced as isize + common.operands.iter().map(operand_cost).sum::<isize>()
}

/// The common operation and its cost, if that beats `direct` instructions; else that number. A tie
/// goes to narrowing, which saves arithmetic, and against widening, which saves nothing.
fn best(b: &mut Builder, lanes: &[Lane], direct: usize, depth: u32) -> Result<(Common, isize), isize> {
    let direct = direct as isize;
    let common = (depth < MAX_DEPTH).then(|| common(b, lanes)).flatten().ok_or(direct)?;
    let cost = net_cost(b, &common, depth);
    if cost < direct + isize::from(lanes[0].vector.is_some()) { Ok((common, cost)) } else { Err(direct) }
}

fn emit(b: &mut Builder, ty: Id, common: Common, depth: u32) -> Id {
    let mut args: SmallVec<[Id; 3]> = SmallVec::new();
    for operand in common.operands {
        args.push(match operand {
            Operand::Shared(value) => value,
            Operand::Lanes(lane_type, lanes, freed) => {
                let ty = b.m.vector_type(lane_type, lanes.len() as u32);
                match best(b, &lanes, lanes::cost(b, &lanes, &freed), depth + 1) {
                    Ok((inner, _)) => emit(b, ty, inner, depth + 1),
                    Err(_) => lanes::assemble(b, ty, &lanes, &freed),
                }
            }
        });
    }
    b.make_like(common.like, common.op, ty, &args)
}

/// Computes `lanes` with one operation, if that beats the `direct` instructions that move them.
pub fn gather(b: &mut Builder, ty: Id, lanes: &[Lane], direct: usize) -> Option<Id> {
    if !b.does(if lanes[0].vector.is_some() { Work::DEAD_COMPONENTS } else { Work::VECTORIZE }) {
        return None;
    }
    let (common, _) = best(b, lanes, direct, 0).ok()?;
    Some(emit(b, ty, common, 0))
}

pub fn narrow_extract(b: &mut Builder, id: Id) -> Option<Id> {
    let vector = Some(b.m.arg(id, 0)).filter(|&whole| b.m.op(b.m.ty(whole)) == Op::TypeVector)?;
    gather(b, b.m.ty(id), &[Lane { vector, index: b.m.lits(id)[0], scalar: Id::NONE }], 1)
}
