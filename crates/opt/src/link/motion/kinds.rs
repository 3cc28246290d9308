//! Finds the values of a stage that the one before could compute.
//!
//! It can compute any pure function of uniforms and of values that it gets from one vertex: flat inputs,
//! convergent ones, or one element of an array of vertices. Of interpolated inputs it can compute only
//! affine functions, which commute with interpolation up to rounding.

use smallvec::SmallVec;
use spirhone_ir::{Id, Module, Props, Table};
use spirhone_spirv::Op;

use super::Pair;
use crate::link::border::Border;
use crate::link::demand::Demand;
use crate::link::lanes::{self, Lane, Mask, lanes_in};
use crate::link::plan::is_interpolated;
use crate::link::recipe::{Action, Numeric, Recipe, StepId};
use crate::link::scan::is_arithmetic;
use crate::link::stage::Stage;
use crate::link::varying::{Qualifiers, SlotIndex};

/// What a lane depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Constants, and uniforms that both stages see.
    Uniform,
    /// Also inputs that are equal at all vertices.
    Convergent,
    /// Also inputs from the provoking vertex, or from the vertex with this index.
    OneVertex(Id),
    Interpolated(Qualifiers),
    /// Something that the stage before does not have.
    #[default]
    Fixed,
}

impl Kind {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Self::Uniform, kind)
            | (kind, Self::Uniform)
            | (Self::Convergent, kind)
            | (kind, Self::Convergent) => kind,
            _ if self == other => self,
            _ => Self::Fixed,
        }
    }

    pub fn is_from_inputs(self) -> bool {
        !matches!(self, Self::Uniform | Self::Fixed)
    }
}

/// By lane. Any other value has one kind four times.
#[derive(Clone, Copy, Default)]
struct Value {
    kinds: [Kind; 4],
    /// One more than the slot that a lane is a copy of.
    origins: [u16; 4],
}

#[derive(Default)]
pub struct Kinds {
    values: Table<Id, Value>,
    pub demand: Demand,
}

impl Kinds {
    /// Returns whether any input may take part.
    pub fn classify_inputs(&mut self, pair: &Pair) -> bool {
        let (side, plan, mut any) = (&pair.consumer.scan.inputs, &*pair.plan, false);
        self.values.clear();
        for load in &side.loads {
            let mut value = Value::default();
            for (lane, at) in side.slots(load) {
                let slot = &plan.slots[at];
                let is_free = slot.is_loose() && !slot.is_pinned && slot.ty.is_some_and(Numeric::is_portable);
                let kind = match is_interpolated(slot, plan.interpolates) {
                    _ if !is_free || plan.writes[0].final_value(at).is_none() => Kind::Fixed,
                    _ if slot.qualifiers.contains(Qualifiers::PER_VERTEX) => Kind::Fixed,
                    _ if slot.is_convergent => Kind::Convergent,
                    true if plan.fast_math => Kind::Interpolated(slot.qualifiers - Qualifiers::RELAXED),
                    true => Kind::Fixed,
                    false => Kind::OneVertex(load.vertex),
                };
                (value.kinds[lane as usize], value.origins[lane as usize]) = (kind, at as u16 + 1);
                any |= kind != Kind::Fixed;
            }
            self.values.set(load.id, value);
        }
        any
    }

    /// Returns whether any arithmetic could move that is on inputs, or that is `also_uniform`.
    pub fn classify(&mut self, m: &Module, pair: &Pair, border: &Border, also_uniform: bool) -> bool {
        let (scan, mut any) = (&pair.consumer.scan, false);
        self.demand.find(m, pair.consumer, pair.plan.fast_math);
        let uniform = Value { kinds: [Kind::Uniform; 4], ..Value::default() };
        for id in m.body(scan.functions[0]) {
            if m.op(id) == Op::Load && border.passes_load(id) {
                self.values.set(id, uniform);
            }
            if !m.effects(id).has(Props::PURE) || m.shape_of(id).is_none() {
                continue;
            }
            for &arg in m.args(id) {
                if m[arg].block.is_none()
                    && self.values.get(arg).kinds[0] == Kind::Fixed
                    && border.passes_global(arg)
                {
                    self.values.set(arg, uniform);
                }
            }
            let value = match lanes::is_move(m, id) {
                true => self.moved(m, id, border),
                false if self.demand.is_frozen(m, id) => continue,
                false => self.computed(m, id, border),
            };
            any |= is_arithmetic(m, id)
                && value
                    .kinds
                    .iter()
                    .any(|&kind| kind.is_from_inputs() || (also_uniform && kind == Kind::Uniform));
            self.values.set(id, value);
        }
        any
    }

    fn moved(&self, m: &Module, id: Id, border: &Border) -> Value {
        let mut value = Value::default();
        for index in lanes_in(lanes::all_of(m, id)) {
            let Some(from) = lanes::moved_from(m, Lane { value: id, index }) else {
                value.kinds[index as usize] = Kind::Uniform;
                continue;
            };
            let source = self.values.get(from.value);
            value.kinds[index as usize] = source.kinds[from.index as usize];
            value.origins[index as usize] = source.origins[from.index as usize];
        }
        if value.kinds != [Kind::Fixed; 4] && !border.passes(id) {
            value.kinds = [Kind::Fixed; 4];
        }
        value
    }

    fn computed(&self, m: &Module, id: Id, border: &Border) -> Value {
        let mut value = Value::default();
        let result = |mask: Mask| {
            let operand = |&arg: &Id| {
                self.kind(
                    arg,
                    lanes::all_of(m, arg) & if lanes::lane_count(m, arg) > Some(1) { mask } else { 1 },
                )
            };
            let operands: SmallVec<[Kind; 4]> = m.args(id).iter().map(operand).collect();
            match operands.iter().fold(Kind::Uniform, |all, &kind| all.join(kind)) {
                kind @ Kind::Interpolated(_) if !border.commutes(id, |at| operands[at] == kind) => {
                    Kind::Fixed
                }
                kind => kind,
            }
        };
        if lanes::is_lanewise(m, id) {
            lanes_in(lanes::all_of(m, id)).for_each(|lane| value.kinds[lane as usize] = result(1 << lane));
        } else {
            value.kinds = [result(lanes::ALL); 4];
        }
        if value.kinds != [Kind::Fixed; 4] && border.passes(id) { value } else { Value::default() }
    }

    pub fn kind(&self, id: Id, mask: Mask) -> Kind {
        let kinds = self.values.get(id).kinds;
        lanes_in(mask).fold(Kind::Uniform, |all, lane| all.join(kinds[lane as usize]))
    }

    pub fn used(&self, m: &Module, id: Id) -> Mask {
        self.demand.lanes(id) & lanes::all_of(m, id)
    }

    /// The kind of the lanes that are used.
    pub fn of(&self, m: &Module, id: Id) -> Kind {
        self.kind(id, self.used(m, id))
    }

    /// The slot that a lane is a copy of.
    pub fn origin(&self, Lane { value, index }: Lane) -> Option<SlotIndex> {
        usize::from(self.values.get(value).origins[index as usize]).checked_sub(1)
    }

    /// Lanes that are fixed are not among those that `root` needs, so zero serves for them.
    pub fn copy(&self, recipe: &mut Recipe, (m, stage): (&Module, &Stage), root: Id) -> StepId {
        recipe.copy((m, stage), root, |recipe, id, ty| {
            let Value { kinds, origins } = self.values.get(id);
            if kinds == [Kind::Fixed; 4] {
                return Some(recipe.zero(ty));
            }
            let lane = |lane: usize| match kinds[lane] {
                Kind::Fixed => recipe.zero(ty.with_lanes(1)),
                _ => recipe.add(ty.with_lanes(1), Action::Given(u64::from(origins[lane]) - 1)),
            };
            let is_input = m.op(id) == Op::Load && origins != [0; 4];
            match is_input.then(|| (0..ty.shape.count()).map(lane).collect::<SmallVec<[StepId; 4]>>())?[..] {
                [only] => Some(only),
                ref all => Some(recipe.apply(ty, Op::CompositeConstruct, all, &[])),
            }
        })
    }
}
