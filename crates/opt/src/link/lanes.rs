//! Where the lanes of a vector come from, which of them are used, and how to put one together.

use smallvec::SmallVec;
use spirhone_ir::{Id, Module, Props};
use spirhone_spirv::Op;

/// One bit for each lane. A value that is no vector of up to four lanes counts as one lane.
pub type Mask = u8;

pub const ALL: Mask = 0xf;

/// Longer chains of moves are not followed.
const MAX_MOVES: usize = 64;

/// One scalar of a value: the value itself, if it is a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    pub value: Id,
    pub index: u32,
}

pub fn lanes_in(mask: Mask) -> impl Iterator<Item = u32> + Clone {
    (0..4).filter(move |lane| mask >> lane & 1 != 0)
}

/// The lanes of a scalar or a short vector.
#[inline]
pub fn lane_count(m: &Module, value: Id) -> Option<u32> {
    m.shape_of(value).filter(|shape| shape.columns == 1 && shape.rows <= 4).map(|shape| shape.rows.into())
}

pub fn all_of(m: &Module, value: Id) -> Mask {
    ALL >> (4 - lane_count(m, value).unwrap_or(1))
}

/// Whether `id` only rearranges lanes.
#[inline]
pub fn is_move(m: &Module, id: Id) -> bool {
    use Op::*;
    matches!(m.op(id), CompositeExtract | CompositeInsert | CompositeConstruct | VectorShuffle | CopyObject)
        && lane_count(m, id).is_some()
        && m.args(id).iter().all(|&arg| lane_count(m, arg).is_some())
}

/// The operand's lane that a move copies. `None` if it is undefined.
pub fn moved_from(m: &Module, Lane { value, index }: Lane) -> Option<Lane> {
    let (args, lits) = (m.args(value), m.lits(value));
    let mut index = match m.op(value) {
        Op::CompositeExtract => *lits.first()?,
        Op::CompositeInsert if lits.first() == Some(&index) => 0,
        Op::CompositeInsert => index + 1,
        Op::VectorShuffle => *lits.get(index as usize)?,
        _ => index,
    };
    for &value in args {
        match index.checked_sub(lane_count(m, value)?) {
            Some(rest) => index = rest,
            None => return Some(Lane { value, index }),
        }
    }
    None
}

/// Follows a lane back through moves.
pub fn trace(m: &Module, mut lane: Lane) -> Lane {
    for _ in 0..MAX_MOVES {
        match is_move(m, lane.value).then(|| moved_from(m, lane)).flatten() {
            Some(source) => lane = source,
            None => break,
        }
    }
    lane
}

/// Whether each lane of the result comes from the same lane of the vector operands.
#[inline]
pub fn is_lanewise(m: &Module, id: Id) -> bool {
    let Some(count) = lane_count(m, id) else { return false };
    match m.op(id) {
        Op::Bitcast => lane_count(m, m.arg(id, 0)) == Some(count),
        _ => m.effects(id).has(Props::LANEWISE),
    }
}

/// The lanes of its operands that `id` needs, for the lanes of its result in `wanted`.
#[inline]
pub fn for_needed(m: &Module, id: Id, wanted: Mask, mut need: impl FnMut(Id, Mask)) {
    if is_move(m, id) {
        let sources =
            lanes_in(wanted & all_of(m, id)).filter_map(|index| moved_from(m, Lane { value: id, index }));
        return sources.for_each(|source| need(source.value, 1 << source.index));
    }
    let is_partial = wanted != ALL && is_lanewise(m, id);
    for &arg in m.args(id) {
        need(arg, if is_partial && lane_count(m, arg).is_some_and(|count| count > 1) { wanted } else { ALL });
    }
}

/// Makes a `ty` of `lanes`, where `None` may be anything. Lanes of another type are reinterpreted.
pub fn gather(m: &mut Module, anchor: Id, ty: Id, lanes: &[Option<Lane>]) -> Id {
    let lane_type = m.lane_type(ty);
    let Some(first) = lanes.iter().flatten().next().map(|lane| lane.value) else { return m.zero(ty) };
    let is_in_place =
        |(lane, index): (&Option<Lane>, u32)| lane.is_none_or(|it| it == Lane { value: first, index });
    if m.ty(first) == ty && lanes.iter().zip(0..).all(is_in_place) {
        return first;
    }
    let values = || lanes.iter().flatten().map(|lane| lane.value);
    let second = values().find(|&value| value != first).unwrap_or(first);
    let is_alike = |value: Id| m.op(m.ty(value)) == Op::TypeVector && m.lane_type(m.ty(value)) == lane_type;
    if lanes.len() > 1
        && is_alike(first)
        && is_alike(second)
        && values().all(|it| it == first || it == second)
    {
        let past_first = m.lane_count(m.ty(first));
        let pick = |lane: Lane| if lane.value == first { lane.index } else { past_first + lane.index };
        let picks: SmallVec<[u32; 4]> = lanes.iter().map(|lane| lane.map_or(0, pick)).collect();
        return m.emit_before(anchor, Op::VectorShuffle, ty, &[first, second], &picks);
    }
    let mut scalar = |lane: &Option<Lane>| {
        let Some(Lane { mut value, index }) = *lane else { return m.zero(lane_type) };
        let own = m.lane_type(m.ty(value));
        if own != m.ty(value) {
            value = m.emit_before(anchor, Op::CompositeExtract, own, &[value], &[index]);
        }
        if own == lane_type { value } else { m.emit_before(anchor, Op::Bitcast, lane_type, &[value], &[]) }
    };
    match &lanes.iter().map(&mut scalar).collect::<SmallVec<[Id; 4]>>()[..] {
        &[only] => only,
        scalars => m.emit_before(anchor, Op::CompositeConstruct, ty, scalars, &[]),
    }
}
