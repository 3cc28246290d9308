//! Derivatives, and subgroup and quad operations.

use smallvec::SmallVec;
use spirhone_ir::Scalar;
use spirhone_ir::eval::{from_f64, to_f64};
use spirhone_spirv::{GroupOperation, Op};

use super::{Lane, Machine, Value};
use crate::program::{GroupStep, Register};

impl Machine<'_> {
    /// The lanes of a quad, row by row, and the place of `lane` in it. `None` unless all four are active.
    pub(super) fn quad(&self, lane: Lane, active: &[Lane]) -> Option<([Lane; 4], usize)> {
        let row = if self.program.square_quads { self.program.workgroup_size[0] as Lane } else { 2 };
        let (x, y) = (lane & 1, (lane / row) & 1);
        let corner = lane.checked_sub(x + y * row)?;
        let quad = [corner, corner + 1, corner + row, corner + row + 1];
        quad.iter().all(|lane| active.binary_search(lane).is_ok()).then_some((quad, usize::from(x + 2 * y)))
    }

    /// The plain derivatives are the fine ones.
    pub(super) fn derivative(
        &mut self,
        op: Op,
        to: Register,
        from: Register,
        scalar: Scalar,
        lanes: &[Lane],
    ) {
        for &lane in lanes {
            let value = self.quad(lane, lanes).map_or(self.garbage, |(quad, place)| {
                let place =
                    if matches!(op, Op::DPdxCoarse | Op::DPdyCoarse | Op::FwidthCoarse) { 0 } else { place };
                let values = quad.map(|lane| self.registers.get(from, lane));
                let at = |place: usize| to_f64(scalar, values[place].bits);
                let (dx, dy) = (at(place | 1) - at(place & 2), at(place | 2) - at(place & 1));
                let slope = match op {
                    Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => dx,
                    Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => dy,
                    _ => dx.abs() + dy.abs(),
                };
                Value::new(from_f64(scalar, slope)).defined_if(values.iter().all(|value| value.defined))
            });
            self.registers.set(to, lane, value);
        }
    }

    pub(super) fn group_op(&mut self, step: &GroupStep, lanes: &[Lane]) {
        let size = match (step.op, step.operation) {
            (Op::GroupNonUniformQuadAllKHR | Op::GroupNonUniformQuadAnyKHR, _) => 4,
            (_, GroupOperation::ClusteredReduce) => {
                self.registers.get(step.operand, lanes[0]).bits.max(1) as usize
            }
            _ => self.subgroup_size,
        };
        let size = size.clamp(1, self.subgroup_size);
        for members in lanes.chunk_by(|&a, &b| usize::from(a) / size == usize::from(b) / size) {
            let results: SmallVec<[Value; 32]> = match step.combine {
                Some(_) => self.reduce(step, members),
                None => members
                    .iter()
                    .map(|&lane| self.exchange(step, members, lane).unwrap_or(self.garbage))
                    .collect(),
            };
            members.iter().zip(results).for_each(|(&lane, value)| self.registers.set(step.to, lane, value));
        }
    }

    fn reduce(&self, step: &GroupStep, members: &[Lane]) -> SmallVec<[Value; 32]> {
        let Some((op, identity)) = step.combine else { return SmallVec::new() };
        let mut sums: SmallVec<[Value; 32]> = SmallVec::new();
        for &lane in members {
            let value = self.registers.get(step.value[0], lane);
            sums.push(sums.last().map_or(value, |sum| {
                let next = op.apply([sum.bits, value.bits, 0, 0]).map_or(self.garbage, Value::new);
                next.defined_if(sum.defined && value.defined)
            }));
        }
        let total = sums[sums.len() - 1];
        match step.operation {
            GroupOperation::InclusiveScan => {}
            GroupOperation::ExclusiveScan => sums.insert(0, Value::new(identity)),
            _ => sums.fill(total),
        }
        sums
    }

    /// `None` where the result is undefined.
    fn exchange(&self, step: &GroupStep, members: &[Lane], lane: Lane) -> Option<Value> {
        use Op::*;
        let size = self.subgroup_size as u64;
        let (me, base) = (u64::from(lane) % size, u64::from(lane) / size * size);
        let value = |lane: Lane| self.registers.get(step.value[0], lane);
        let known = |value: Value| value.defined.then_some(value.bits);
        let operand = self.registers.get(step.operand, lane);
        let from = |other: u64| {
            let other = Lane::try_from(base.checked_add(other)?).ok()?;
            members.binary_search(&other).ok().map(|_| value(other).defined_if(operand.defined))
        };
        let ballot = || {
            let word = |ballot: u128, &register| {
                Some(ballot << 32 | u128::from(known(self.registers.get(register, lane))? as u32))
            };
            let words = &step.value[..step.value.len().min(size.div_ceil(32) as usize)];
            Some(words.iter().rev().try_fold(0, word)? & (u128::MAX >> (128 - size)))
        };
        Some(Value::new(match step.op {
            GroupNonUniformBroadcast | GroupNonUniformShuffle | SubgroupReadInvocationKHR => {
                return from(operand.bits);
            }
            GroupNonUniformBroadcastFirst | SubgroupFirstInvocationKHR => return Some(value(members[0])),
            GroupNonUniformShuffleXor => return from(me ^ operand.bits),
            GroupNonUniformShuffleUp => return from(me.checked_sub(operand.bits)?),
            GroupNonUniformShuffleDown => return from(me.checked_add(operand.bits)?),
            GroupNonUniformQuadBroadcast => return from(me & !3 | operand.bits & 3),
            GroupNonUniformQuadSwap => return from(me ^ (operand.bits % 3 + 1)),
            GroupNonUniformRotateKHR => {
                let cluster = step
                    .value
                    .get(1)
                    .map_or(size, |&size| self.registers.get(size, lane).bits)
                    .clamp(1, size);
                return from(me / cluster * cluster + me.wrapping_add(operand.bits) % cluster);
            }
            GroupNonUniformElect => (lane == members[0]).into(),
            GroupNonUniformAllEqual | SubgroupAllEqualKHR => {
                let first = known(value(members[0]))?;
                let equal = |bits: u64| match step.scalar.is_float() {
                    true => to_f64(step.scalar, bits) == to_f64(step.scalar, first),
                    false => bits == first,
                };
                members.iter().try_fold(true, |all, &lane| Some(equal(known(value(lane))?) && all))?.into()
            }
            GroupNonUniformBallot | SubgroupBallotKHR => {
                let vote = |votes: u128, &lane: &Lane| {
                    Some(votes | u128::from(known(value(lane))? & 1) << (u64::from(lane) - base))
                };
                u64::from((members.iter().try_fold(0, vote)? >> (32 * operand.bits)) as u32)
            }
            GroupNonUniformInverseBallot => (ballot()? >> me) as u64 & 1,
            GroupNonUniformBallotBitExtract => {
                (ballot()? >> known(operand).filter(|&index| index < size)?) as u64 & 1
            }
            GroupNonUniformBallotBitCount => {
                let below = (1u128 << me) - 1;
                let counted = match step.operation {
                    GroupOperation::InclusiveScan => below << 1 | 1,
                    GroupOperation::ExclusiveScan => below,
                    _ => u128::MAX,
                };
                (ballot()? & counted).count_ones().into()
            }
            GroupNonUniformBallotFindLSB => ballot().filter(|&ballot| ballot != 0)?.trailing_zeros().into(),
            GroupNonUniformBallotFindMSB => ballot()?.checked_ilog2()?.into(),
            _ => return None,
        }))
    }
}
