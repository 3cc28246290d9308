//! Moves work on inputs into the stage before.
//!
//! An input affects nothing but through its post-dominators in the use graph. So if the stage before can
//! compute one of those, it sends that in place of the input, and all between them dies here.
//!
//! It can compute any pure function of uniforms and of values that it gets from one vertex: flat inputs,
//! convergent ones, or one element of an array of vertices. Of interpolated inputs it can compute only
//! affine functions, which commute with interpolation up to rounding.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Scalar, Table};
use spirhone_spirv::Op;

use super::Pair;
use crate::analysis::{Role, UseGraph, UseTree};
use crate::link::border::Border;
use crate::link::lanes::{self, Lane, Mask, gather, lanes_in};
use crate::link::plan::{Slot, is_interpolated};
use crate::link::recipe::{Action, Numeric, Recipe, StepId};
use crate::link::report::MovedInstruction;
use crate::link::scan::is_arithmetic;
use crate::link::varying::{Qualifiers, SlotIndex, point_into};

/// What a lane depends on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Kind {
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

    fn is_from_inputs(self) -> bool {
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

struct Move {
    root: Id,
    lanes: Mask,
    vertex: Id,
    /// What is sent.
    ty: Numeric,
    qualifiers: Qualifiers,
    location: u32,
    step: StepId,
}

#[derive(Default)]
pub struct Backward {
    values: Table<Id, Value>,
    recipe: Recipe,
}

impl Backward {
    /// Returns the instructions that left the consumer.
    pub fn run(&mut self, modules: &mut [Module], pair: &Pair) -> Vec<MovedInstruction> {
        let m = &modules[pair.consumer.module];
        if !self.classify_inputs(pair)
            || !self.classify(
                m,
                pair,
                &Border::new(modules, pair.consumer, pair.producer, pair.plan.fast_math),
            )
        {
            return Vec::new();
        }
        let graph = UseGraph::new(m, pair.consumer.scan.functions[0], |id| Role::standard(m, id));
        let tree = graph.post_dominators();
        let moves = self.choose(m, pair, &graph, &tree);
        let has_moved =
            |&&id: &&Id| is_arithmetic(m, id) && moves.iter().any(|it| tree.dominates(it.root, id));
        let moved =
            graph.instructions().iter().filter(has_moved).map(|&id| MovedInstruction::of(m, id)).collect();
        moves.iter().for_each(|it| self.apply(modules, pair, it));
        modules[pair.consumer.module].resolve_body(pair.consumer.scan.functions[0]);
        moved
    }

    /// Returns whether any input may take part.
    fn classify_inputs(&mut self, pair: &Pair) -> bool {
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

    /// Returns whether any arithmetic on inputs could move.
    fn classify(&mut self, m: &Module, pair: &Pair, border: &Border) -> bool {
        let (scan, mut any) = (&pair.consumer.scan, false);
        let uniform = Value { kinds: [Kind::Uniform; 4], ..Value::default() };
        for id in m.body(scan.functions[0]) {
            if m.op(id) == Op::Load && border.passes_load(id) {
                self.values.set(id, uniform);
            }
            if !m.effects(id).has(spirhone_ir::Props::PURE) || m.shape_of(id).is_none() {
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
                false if scan.is_frozen(m, id) => continue,
                false => self.computed(m, id, border),
            };
            any |= is_arithmetic(m, id) && value.kinds.iter().any(|kind| kind.is_from_inputs());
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

    fn kind(&self, id: Id, mask: Mask) -> Kind {
        let kinds = self.values.get(id).kinds;
        lanes_in(mask).fold(Kind::Uniform, |all, lane| all.join(kinds[lane as usize]))
    }

    /// For each slot, the lowest instruction through which all its uses act.
    fn post_dominators_of_slots(
        &self,
        m: &Module,
        pair: &Pair,
        graph: &UseGraph,
        tree: &UseTree,
    ) -> Vec<(SlotIndex, Id)> {
        let scan = &pair.consumer.scan;
        let mut tops: Vec<Option<Option<Id>>> = vec![None; pair.plan.slots.len()];
        for &user in graph.instructions().iter().filter(|&&id| !lanes::is_move(m, id)) {
            let wanted =
                if m.effects(user).has(spirhone_ir::Props::PURE) { scan.used.get(user) } else { lanes::ALL };
            lanes::for_needed(m, user, wanted, |arg, mask| {
                let origins = self.values.get(arg).origins;
                for at in lanes_in(mask).filter_map(|lane| origins[lane as usize].checked_sub(1)) {
                    let top = &mut tops[usize::from(at)];
                    *top = Some(top.unwrap_or(Some(user)).and_then(|top| tree.common_ancestor([top, user])));
                }
            });
        }
        // A read in a callee is not in the graph.
        for load in scan.inputs.loads.iter().filter(|load| graph.role(load.id) == Role::Ignored) {
            scan.inputs.slots(load).for_each(|(_, at)| tops[at] = None);
        }
        tops.into_iter().enumerate().filter_map(|(at, top)| Some((at, top??))).collect()
    }

    fn choose(&mut self, m: &Module, pair: &Pair, graph: &UseGraph, tree: &UseTree) -> Vec<Move> {
        let scan = &pair.consumer.scan;
        let used = |id: Id| scan.used.get(id) & lanes::all_of(m, id);
        let mut work = Table::<Id, u32>::default();
        for id in tree.top_down().rev() {
            *work.entry(id) += u32::from(is_arithmetic(m, id));
            tree.immediate(id).into_iter().for_each(|above| *work.entry(above) += work.get(id));
        }
        let tops = self.post_dominators_of_slots(m, pair, graph, tree);
        let (mut slots, mut moves) = (pair.plan.slots.clone(), Vec::<Move>::new());
        let mut tried = Table::<Id, bool>::default();
        self.recipe.clear();
        for &(_, top) in &tops {
            let chain = std::iter::successors(Some(top), |&id| tree.immediate(id));
            let chain: Vec<Id> = chain
                .take_while(|&id| self.kind(id, used(id)).is_from_inputs() && tried.insert(id))
                .collect();
            for &root in chain.iter().rev() {
                let Some(own) = lanes::lane_count(m, root).and(Numeric::of(m, m.ty(root))) else { continue };
                // A boolean travels as an integer, and takes a comparison to get back.
                let is_bool = own.shape.scalar == Scalar::Bool;
                let ty = if is_bool { Numeric::UINT } else { own }.with_lanes(used(root).count_ones());
                let freed: Vec<SlotIndex> =
                    tops.iter().filter(|it| tree.dominates(root, it.1)).map(|it| it.0).collect();
                let overlaps =
                    |other: &Move| tree.dominates(other.root, root) || tree.dominates(root, other.root);
                if work.get(root) <= is_bool.into()
                    || freed.len() < ty.shape.count()
                    || moves.iter().any(overlaps)
                {
                    continue;
                }
                let kind = self.kind(root, used(root));
                let (mut qualifiers, vertex) = match kind {
                    Kind::Interpolated(qualifiers) => (qualifiers, Id::NONE),
                    Kind::OneVertex(vertex) if vertex.is_some() => (Qualifiers::empty(), vertex),
                    _ => (Qualifiers::FLAT, Id::NONE),
                };
                qualifiers
                    .set(Qualifiers::RELAXED, !is_bool && m[root].flags.contains(Flags::RELAXED_PRECISION));
                let class = Slot::sent(ty, qualifiers, 0, kind == Kind::Convergent);
                if let Some(location) = pair.exchange(&mut slots, &freed, ty, class) {
                    let step = self.copy(m, root);
                    moves.push(Move { root, lanes: used(root), vertex, ty, qualifiers, location, step });
                    break;
                }
            }
        }
        moves
    }

    /// Lanes that are fixed are not among those that `root` needs, so zero serves for them.
    fn copy(&mut self, m: &Module, root: Id) -> StepId {
        self.recipe.copy(m, root, |recipe, id, ty| {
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

    fn apply(&self, modules: &mut [Module], pair: &Pair, chosen: &Move) {
        let &Move { root, lanes, vertex, ty, qualifiers, location, step } = chosen;
        let inputs = &pair.consumer.scan.inputs;
        let like = inputs.loads.iter().find(|load| vertex.is_some() && load.vertex == vertex);
        let vertices = like.map_or(Id::NONE, |load| inputs.varying(load).vertices);
        let [output, input] = pair.connect(modules, ty, location, qualifiers, vertices);
        let own = self.recipe[step].ty.with_lanes(ty.shape.rows.into());

        let (m, exit) = (&mut modules[pair.producer.module], pair.producer.scan.exit);
        let value = self.recipe.build(m, pair.producer, exit, step, |m, slot, ty| {
            gather(m, exit, ty, &[pair.plan.writes[0].final_value(slot as SlotIndex).map(|write| write.lane)])
        });
        let (picked, own_type, sent_type) = (
            Vec::from_iter(lanes_in(lanes).map(|index| Some(Lane { value, index }))),
            own.declare(m),
            ty.declare(m),
        );
        let mut value = gather(m, exit, own_type, &picked);
        if own != ty {
            let args = [value, m.splat(sent_type, 1), m.zero(sent_type)];
            value = m.emit_before(exit, Op::Select, sent_type, &args, &[]);
        }
        m.emit_before(exit, Op::Store, Id::NONE, &[output, value], &[]);

        let m = &mut modules[pair.consumer.module];
        let (own_type, sent_type) = (own.declare(m), ty.declare(m));
        let pointer = point_into(m, root, input, &[vertex], sent_type);
        let mut value = m.emit_before(root, Op::Load, sent_type, &[pointer], &[]);
        if own != ty {
            let zero = m.zero(sent_type);
            value = m.emit_before(root, Op::INotEqual, own_type, &[value, zero], &[]);
        }
        let mut spread = vec![None; m.lane_count(m.ty(root)) as usize];
        lanes_in(lanes)
            .zip(0..)
            .for_each(|(lane, index)| spread[lane as usize] = Some(Lane { value, index }));
        let value = gather(m, root, m.ty(root), &spread);
        m.replace(root, value);
    }
}
