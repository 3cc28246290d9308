//! How the scalar leaves of a result depend on those of its operands.

use spirhone_ir::{Flags, Id, Module, Props, Table, Traits};
use spirhone_spirv::Op;

/// One bit for each leaf of a value, in order. An undivided value is one leaf.
pub type Mask = u32;
pub const ALL: Mask = Mask::MAX;

/// No undefined value may have such a type, so none of its parts may die alone.
const INDIVISIBLE: Traits = Traits::OPAQUE.union(Traits::STORAGE_ONLY);

#[derive(Default)]
pub struct Leaves {
    /// By aggregate type: 1 for one that is not divided.
    counts: Table<Id, u8>,
}

#[inline]
fn low_bits(count: u32) -> Mask {
    ALL >> (Mask::BITS - count)
}

/// All of a value's leaves are written as [`ALL`], which has a shorter way through the pass.
#[inline]
fn widen(mask: Mask, count: u32) -> Mask {
    if mask == low_bits(count) { ALL } else { mask }
}

impl Leaves {
    pub fn clear(&mut self) {
        self.counts.clear();
    }

    #[inline]
    fn count(&mut self, m: &Module, ty: Id) -> u32 {
        match m.shape(ty) {
            Some(shape) if !m.traits(ty).intersects(INDIVISIBLE) => shape.count() as u32,
            _ => self.count_aggregate(m, ty, 0),
        }
    }

    fn count_aggregate(&mut self, m: &Module, ty: Id, depth: u32) -> u32 {
        if self.counts.get(ty) == 0 {
            let members = m
                .member_count(ty)
                .filter(|&count| count <= Mask::BITS && depth < 16 && !m.traits(ty).intersects(INDIVISIBLE));
            let total: u32 = (0..members.unwrap_or(0))
                .map(|index| self.count_aggregate(m, m.member_type(ty, index).unwrap_or_default(), depth + 1))
                .sum();
            self.counts.set(ty, if (1..=Mask::BITS).contains(&total) { total as u8 } else { 1 });
        }
        self.counts.get(ty).into()
    }

    pub fn all_of(&mut self, m: &Module, ty: Id) -> Mask {
        low_bits(self.count(m, ty))
    }

    /// The first leaf and the leaf count of a member, if its type is divided.
    #[inline]
    fn span(&mut self, m: &Module, mut ty: Id, path: &[u32]) -> Option<(u32, u32)> {
        let (mut first, mut count) = (0, self.count(m, ty));
        for &index in path {
            let member = m.member_type(ty, index)?;
            let each = self.count(m, member);
            if count == 1 && (m.member_count(ty) != Some(1) || each != 1) {
                return None;
            }
            first += match m.op(ty) {
                Op::TypeStruct => {
                    m.args(ty)[..index as usize].iter().map(|&before| self.count(m, before)).sum()
                }
                _ => index * each,
            };
            (ty, count) = (member, each);
        }
        Some((first, count))
    }

    /// False where [`Self::demands`] would ask for all of each operand, as it does for most.
    #[inline]
    pub fn may_narrow(op: Op, mask: Mask) -> bool {
        mask != ALL || matches!(op, Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle)
    }

    /// Reports which leaves of each operand the leaves `mask` of `id` need.
    #[inline]
    pub fn demands(&mut self, m: &Module, id: Id, mask: Mask, mut demand: impl FnMut(Id, Mask)) {
        let (ty, args) = (m.ty(id), m.args(id));
        match m.op(id) {
            Op::Phi | Op::CopyObject => return args.iter().for_each(|&arg| demand(arg, mask)),
            Op::CompositeExtract => {
                let span = self.span(m, m.ty(args[0]), m.lits(id));
                return demand(args[0], span.map_or(ALL, |(first, count)| (mask & low_bits(count)) << first));
            }
            Op::CompositeInsert => {
                if let Some((first, count)) = self.span(m, ty, m.lits(id)) {
                    let (own, all) = (low_bits(count) << first, self.all_of(m, ty));
                    demand(args[0], widen((mask & own) >> first, count));
                    return demand(args[1], mask & all & !own);
                }
            }
            Op::CompositeConstruct if self.count(m, ty) > 1 => {
                let mut rest = mask;
                for &part in args {
                    let count = self.count(m, m.ty(part));
                    demand(part, widen(rest & low_bits(count), count));
                    rest = rest.checked_shr(count).unwrap_or(0);
                }
                return;
            }
            Op::VectorShuffle
                if [id, args[0], args[1]].iter().all(|&value| self.count(m, m.ty(value)) > 1) =>
            {
                let first = m.lane_count(m.ty(args[0]));
                let mut needed = [0; 2];
                for (_, &pick) in m
                    .lits(id)
                    .iter()
                    .enumerate()
                    .filter(|&(lane, &pick)| mask >> lane & 1 == 1 && pick != u32::MAX)
                {
                    needed[usize::from(pick >= first)] |=
                        1 << if pick >= first { pick - first } else { pick };
                }
                demand(args[0], needed[0]);
                return demand(args[1], needed[1]);
            }
            _ if mask != ALL && keeps_leaves_apart(m, id) && self.count(m, ty) > 1 => {
                let count = self.count(m, ty);
                return args.iter().for_each(|&arg| {
                    demand(arg, if self.count(m, m.ty(arg)) == count { mask } else { ALL })
                });
            }
            _ => {}
        }
        args.iter().for_each(|&arg| demand(arg, ALL));
    }

    /// The operand that already has all the live leaves of an insert or a shuffle, in their places.
    #[inline]
    pub fn bypass(&mut self, m: &Module, id: Id, mask: Mask) -> Option<Id> {
        let source = match m.op(id) {
            Op::CompositeInsert => {
                let (first, count) = self.span(m, m.ty(id), m.lits(id))?;
                (mask >> first & low_bits(count) == 0).then(|| m.arg(id, 1))
            }
            Op::VectorShuffle if self.count(m, m.ty(id)) > 1 => {
                let in_place = |offset: u32| {
                    m.lits(id)
                        .iter()
                        .zip(0..)
                        .all(|(&pick, lane)| mask >> lane & 1 == 0 || pick == lane + offset)
                };
                let sides = [(m.arg(id, 0), 0), (m.arg(id, 1), m.lane_count(m.ty(m.arg(id, 0))))];
                sides
                    .into_iter()
                    .find(|&(side, offset)| m.ty(side) == m.ty(id) && in_place(offset))
                    .map(|side| side.0)
            }
            _ => None,
        };
        source.filter(|_| !m[id].flags.contains(Flags::NON_UNIFORM))
    }
}

/// Whether each leaf of the result needs only that leaf of the operands of its own size, and
/// undefined values in the others do no harm. They would to a division, or to a promise not to wrap.
fn keeps_leaves_apart(m: &Module, id: Id) -> bool {
    let effects = m.effects(id);
    let is_total = effects.has(Props::SPECULATABLE) || effects.has(Props::CONVERGENT);
    let apart =
        matches!(m.op(id), Op::Bitcast | Op::CopyLogical | Op::VectorInsertDynamic | Op::MatrixTimesScalar)
            || (effects.has(Props::LANEWISE) && is_total);
    apart && !m[id].flags.intersects(Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP)
}
