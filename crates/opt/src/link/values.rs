//! What a stage writes to each slot, as numbered scalar expressions.
//!
//! Two slots hold the same at every exit and emit if the same segments store the same numbers to them.
//! Numbers are per lane, so `a.xy + c` and `a.xz + d` agree in their first lane if `c` and `d` do.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Props};
use spirhone_spirv::Op;

use super::lanes::{self, Lane};
use super::recipe::{Action, Numeric, Recipe, StepId, carried};
use super::stage::Stage;
use super::varying::SlotIndex;

/// How many operations deep lanes are compared.
const MAX_DEPTH: u32 = 8;

/// The segment of a value that every invocation ends with.
pub const FINAL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub slot: SlotIndex,
    pub segment: u32,
    pub lane: Lane,
    pub number: StepId,
    /// The index of its store among the stage's.
    pub store: usize,
}

/// The writes of one stage that count.
#[derive(Default)]
pub struct Writes {
    /// By slot, then in order.
    pub all: Vec<Write>,
    numbers: FxHashMap<Lane, StepId>,
}

/// Tells the values of different stages apart.
fn key(stage: usize, lane: Lane) -> u64 {
    (stage as u64) << 36 | u64::from(lane.index) << 32 | u64::from(lane.value.0)
}

impl Writes {
    pub fn of(&self, slot: SlotIndex) -> &[Write] {
        let start = self.all.partition_point(|write| write.slot < slot);
        &self.all[start..self.all.partition_point(|write| write.slot <= slot)]
    }

    pub fn final_value(&self, slot: SlotIndex) -> Option<&Write> {
        self.of(slot).first().filter(|write| write.segment == FINAL)
    }

    /// Gathers the writes to the slots that are `wanted`. Stores to a slot that `may_sink` can wait for the exit.
    pub fn collect(
        &mut self,
        (m, stage, index): (&Module, &Stage, usize),
        recipe: &mut Recipe,
        wanted: impl Fn(SlotIndex) -> bool,
        may_sink: impl Fn(SlotIndex) -> bool,
    ) {
        let side = &stage.scan.outputs;
        self.all.clear();
        self.numbers.clear();
        for (store, access) in side.stores.iter().enumerate() {
            let ty = side.piece(access).numeric.with_lanes(1);
            for (lane, slot) in side.slots(access).filter(|&(_, slot)| wanted(slot)) {
                let lane = lanes::trace(m, Lane { value: m.arg(access.id, 1), index: lane });
                let number = self.number((m, stage, index), recipe, lane, ty, MAX_DEPTH);
                self.all.push(Write { slot, segment: access.segment, lane, number, store });
            }
        }
        self.all.sort_by_key(|write| write.slot);
        // The entry function is scanned first, so a callee's store is later than any certain one.
        for run in self.all.chunk_by_mut(|a, b| a.slot == b.slot).filter(|_| stage.returns_vertex()) {
            let last = run[run.len() - 1];
            if side.stores[last.store].is_certain && may_sink(last.slot) {
                run.fill(Write { segment: FINAL, ..last });
            }
        }
        self.all.dedup_by(|later, earlier| {
            let overwrites = (later.slot, later.segment) == (earlier.slot, earlier.segment);
            *earlier = if overwrites { *later } else { *earlier };
            overwrites
        });
    }

    fn number(
        &mut self,
        (m, stage, number): (&Module, &Stage, usize),
        recipe: &mut Recipe,
        lane: Lane,
        ty: Numeric,
        depth: u32,
    ) -> StepId {
        let Lane { value, index } = lane;
        if m.is_undef(value) {
            return recipe.zero(ty);
        }
        if let Some(&known) = self.numbers.get(&lane) {
            return known;
        }
        let action = if let Some(bits) = constant_lane(m, lane) {
            Action::Constant([bits].into_iter().collect())
        } else if let Some((field, _)) = (m.op(value) == Op::Load).then(|| stage.field_of(m, value)).flatten()
        {
            Action::Uniform(field.lane(index))
        } else if depth > 0 && is_plain_lanewise(m, value) {
            let operand = |&arg: &Id| {
                let ty = Numeric::of(m, m.ty(arg)).unwrap_or(ty);
                let lane =
                    lanes::trace(m, Lane { value: arg, index: if ty.shape.rows > 1 { index } else { 0 } });
                self.number((m, stage, number), recipe, lane, ty.with_lanes(1), depth - 1)
            };
            let mut args: SmallVec<[StepId; 4]> = m.args(value).iter().map(operand).collect();
            let op = if m.op(value) == Op::VectorTimesScalar { Op::FMul } else { m.op(value) };
            if spirhone_ir::effects(op).has(Props::COMMUTATIVE) {
                args[..2].sort_unstable();
            }
            Action::Apply { op, flags: carried(m, value), args, lits: SmallVec::new() }
        } else {
            Action::Given(key(number, lane))
        };
        let step = recipe.add(ty, action);
        self.numbers.insert(lane, step);
        step
    }
}

fn constant_lane(m: &Module, Lane { value, index }: Lane) -> Option<u64> {
    match m.op(value) {
        Op::ConstantComposite => {
            let member = *m.args(value).get(index as usize)?;
            m.constant_bits(member).or(m.is_undef(member).then_some(0))
        }
        _ if m.is_constant(value) => m.constant_splat(value),
        _ => None,
    }
}

fn is_plain_lanewise(m: &Module, id: Id) -> bool {
    m[id].block.is_some()
        && m.effects(id).has(Props::SPECULATABLE)
        && lanes::is_lanewise(m, id)
        && !m[id].flags.intersects(Flags::DECORATED | Flags::FAST_MATH_MODE)
        && m.args(id).iter().all(|&arg| lanes::lane_count(m, arg).is_some())
}
