//! Moves work into the stage before.
//!
//! An input affects nothing but through its post-dominators in the use graph. So if the stage before can
//! compute one of those ([`kinds`](super::kinds)), it sends that in place of the input, and all between
//! them dies here. Where there is none, several values together may still stand between the inputs and
//! the rest ([`cut`](super::cut)). Last, costly work fills the lanes that flat locations have to spare.

use std::cmp::Reverse;

use spirhone_ir::{Flags, Id, Module, Scalar, Table};
use spirhone_spirv::Op;

use super::Pair;
use super::cut::Cutter;
use super::kinds::{Kind, Kinds};
use crate::analysis::{Role, UseGraph, UseTree};
use crate::link::border::Border;
use crate::link::declare::point_into;
use crate::link::lanes::{self, Lane, Mask, gather, lanes_in};
use crate::link::plan::Slot;
use crate::link::recipe::{Numeric, Recipe, StepId};
use crate::link::report::MovedInstruction;
use crate::link::scan::is_arithmetic;
use crate::link::varying::{Qualifiers, SlotIndex};

/// The scalar operations that an added component must save. Fetching it costs about one.
const WORTH_A_COMPONENT: u32 = 3;
/// How many values are tried for one input, or for the spare lanes, before the search gives up.
const MAX_ATTEMPTS: usize = 16;

/// A value that the stage before could send.
#[derive(Clone, Copy)]
struct Offer {
    root: Id,
    lanes: Mask,
    vertex: Id,
    /// What is sent.
    ty: Numeric,
    qualifiers: Qualifiers,
    is_convergent: bool,
    /// A boolean travels as an integer, and takes a comparison to get back.
    is_bool: bool,
}

impl Offer {
    fn of(m: &Module, kinds: &Kinds, root: Id) -> Option<Self> {
        let (kind, lanes) = (kinds.of(m, root), kinds.used(m, root));
        let own = lanes::lane_count(m, root).and(Numeric::of(m, m.ty(root)))?;
        let is_bool = own.shape.scalar == Scalar::Bool;
        let (mut qualifiers, vertex) = match kind {
            Kind::Fixed => return None,
            Kind::Interpolated(qualifiers) => (qualifiers, Id::NONE),
            Kind::OneVertex(vertex) if vertex.is_some() => (Qualifiers::empty(), vertex),
            _ => (Qualifiers::FLAT, Id::NONE),
        };
        qualifiers.set(Qualifiers::RELAXED, !is_bool && m[root].flags.contains(Flags::RELAXED_PRECISION));
        let ty = if is_bool { Numeric::UINT } else { own }.with_lanes(lanes.count_ones());
        let is_convergent = kind == Kind::Convergent;
        (lanes != 0).then_some(Self { root, lanes, vertex, ty, qualifiers, is_convergent, is_bool })
    }
}

struct Move {
    offer: Offer,
    location: u32,
    step: StepId,
}

/// What dies with an instruction, since that post-dominates it.
#[derive(Clone, Copy, Default)]
struct Below {
    instructions: u32,
    operations: u32,
    slots: u32,
}

#[derive(Default)]
pub struct Backward {
    kinds: Kinds,
    cutter: Cutter,
    graph: UseGraph,
    below: Table<Id, Below>,
    tried: Table<Id, bool>,
    recipe: Recipe,
}

/// Chooses the moves of one round.
struct Chooser<'a> {
    m: &'a Module,
    pair: &'a Pair<'a>,
    kinds: &'a Kinds,
    tree: &'a UseTree<'a>,
    below: &'a Table<Id, Below>,
    /// For each slot that has one, the lowest instruction through which all its uses act.
    tops: &'a [(SlotIndex, Id)],
    recipe: &'a mut Recipe,
    /// As they will be after the moves.
    slots: Vec<Slot>,
    moves: Vec<Move>,
}

impl Backward {
    /// Returns the instructions that left the consumer, and whether that filled spare lanes, of which it
    /// may take `spare`.
    pub fn run(
        &mut self,
        modules: &mut [Module],
        pair: &Pair,
        spare: usize,
    ) -> (Vec<MovedInstruction>, bool) {
        let (m, func) = (&modules[pair.consumer.module], pair.consumer.scan.functions[0]);
        let is_flat = |slot: &&Slot| slot.is_loose() && slot.qualifiers.contains(Qualifiers::FLAT);
        let spare = spare.min(pair.plan.slots.iter().filter(is_flat).count().wrapping_neg() % 4);
        let border = || Border::new(modules, pair.consumer, pair.producer, pair.plan.fast_math);
        if !self.kinds.classify_inputs(pair) || !self.kinds.classify(m, pair, &border(), spare > 0) {
            return (Vec::new(), false);
        }
        self.graph.rebuild(m, func, |id| Role::standard(m, id));
        let (kinds, graph, tree) = (&self.kinds, &self.graph, &self.graph.post_dominators());
        let tops = &post_dominators_of_slots(m, pair, kinds, graph, tree);
        let below = &mut self.below;
        below.clear();
        tops.iter().for_each(|&(_, top)| below.entry(top).slots += 1);
        for id in tree.top_down().rev() {
            let own = below.entry(id);
            if is_arithmetic(m, id) {
                own.instructions += 1;
                own.operations += u32::from(m.effects(id).cost) * kinds.used(m, id).count_ones();
            }
            let own = *own;
            if let Some(above) = tree.immediate(id).map(|above| below.entry(above)) {
                above.instructions += own.instructions;
                above.operations += own.operations;
                above.slots += own.slots;
            }
        }
        self.recipe.clear();
        let (recipe, slots) = (&mut self.recipe, pair.plan.slots.clone());
        let mut chooser = Chooser { m, pair, kinds, tree, below, tops, recipe, slots, moves: Vec::new() };
        chooser.climb(&mut self.tried);
        if chooser.moves.is_empty() {
            chooser.cut(&mut self.cutter, graph);
        }
        let fills = chooser.moves.is_empty() && spare > 0;
        if fills {
            chooser.fill(graph, spare);
        }
        let moves = chooser.moves;

        // An instruction has left if it was sent, or if all its users have left.
        let (has_left, mut moved) = (&mut self.tried, Vec::new());
        has_left.clear();
        moves.iter().for_each(|it| has_left.set(it.offer.root, true));
        for &id in graph.instructions().iter().rev().filter(|_| !moves.is_empty()) {
            if has_left.get(id)
                || (graph.users(id).len() > 0 && graph.users(id).all(|user| has_left.get(user)))
            {
                has_left.set(id, true);
                moved.extend(is_arithmetic(m, id).then(|| MovedInstruction::of(m, id)));
            }
        }
        moved.reverse();
        if !moved.is_empty() {
            moves.iter().for_each(|it| self.apply(modules, pair, it));
            modules[pair.consumer.module].resolve_body(func);
        }
        (moved, fills && !moves.is_empty())
    }

    fn apply(&self, modules: &mut [Module], pair: &Pair, chosen: &Move) {
        let &Move { offer: Offer { root, lanes, vertex, ty, qualifiers, .. }, location, step } = chosen;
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

fn post_dominators_of_slots(
    m: &Module,
    pair: &Pair,
    kinds: &Kinds,
    graph: &UseGraph,
    tree: &UseTree,
) -> Vec<(SlotIndex, Id)> {
    let inputs = &pair.consumer.scan.inputs;
    let mut tops: Vec<Option<Option<Id>>> = vec![None; pair.plan.slots.len()];
    for &user in graph.instructions().iter().filter(|&&id| !lanes::is_move(m, id)) {
        lanes::for_needed(m, user, kinds.demand.wanted(m, user), |value, mask| {
            for at in lanes_in(mask).filter_map(|index| kinds.origin(Lane { value, index })) {
                tops[at] =
                    Some(tops[at].unwrap_or(Some(user)).and_then(|top| tree.common_ancestor([top, user])));
            }
        });
    }
    // A read in a callee is not in the graph.
    for load in inputs.loads.iter().filter(|load| graph.role(load.id) == Role::Ignored) {
        inputs.slots(load).for_each(|(_, at)| tops[at] = None);
    }
    tops.into_iter().enumerate().filter_map(|(at, top)| Some((at, top??))).collect()
}

impl Chooser<'_> {
    /// Takes the offers together, unless that costs a location.
    fn take(&mut self, offers: &[Offer], freed: &[SlotIndex]) -> bool {
        let vectors =
            Vec::from_iter(offers.iter().map(|it| Slot::sent(it.ty, it.qualifiers, it.is_convergent)));
        let Some(first) = self.pair.exchange(&mut self.slots, freed, &vectors) else { return false };
        for (&offer, location) in offers.iter().zip(first..) {
            let step = self.kinds.copy(self.recipe, (self.m, self.pair.consumer), offer.root);
            self.moves.push(Move { offer, location, step });
        }
        true
    }

    /// Takes one offer for the slots that it post-dominates.
    fn take_alone(&mut self, offer: Offer) -> bool {
        let (tree, root) = (self.tree, offer.root);
        let freed = Vec::from_iter(self.tops.iter().filter(|it| tree.dominates(root, it.1)).map(|it| it.0));
        let overlaps =
            |other: &Move| tree.dominates(other.offer.root, root) || tree.dominates(root, other.offer.root);
        !self.moves.iter().any(overlaps) && self.take(&[offer], &freed)
    }

    /// From each input, to the farthest post-dominator that has no more lanes than it frees.
    fn climb(&mut self, tried: &mut Table<Id, bool>) {
        let Self { m, kinds, tree, below, tops, .. } = *self;
        tried.clear();
        for &(_, top) in tops {
            let chain = std::iter::successors(Some(top), |&id| tree.immediate(id));
            let chain =
                Vec::from_iter(chain.take_while(|&id| kinds.of(m, id).is_from_inputs() && tried.insert(id)));
            let pays = |it: &Offer| {
                let Below { instructions, slots, .. } = below.get(it.root);
                instructions > it.is_bool.into() && slots >= it.lanes.count_ones()
            };
            let offers = chain.iter().rev().filter_map(|&root| Offer::of(m, kinds, root)).filter(pays);
            offers.take(MAX_ATTEMPTS).any(|offer| self.take_alone(offer));
        }
    }

    fn cut(&mut self, cutter: &mut Cutter, graph: &UseGraph) {
        let offer = |root: Id| Offer::of(self.m, self.kinds, root).filter(|it| !it.is_bool);
        let Some(cut) = cutter.find(self.m, self.pair, self.kinds, graph, |id| offer(id).is_some()) else {
            return;
        };
        let offers = Vec::from_iter(cut.values.into_iter().filter_map(offer));
        self.take(&offers, &cut.freed);
    }

    /// The values with the most work for each lane go first.
    fn fill(&mut self, graph: &UseGraph, mut spare: usize) {
        let Self { m, kinds, below, .. } = *self;
        let is_exact = |&&id: &&Id| is_arithmetic(m, id) && !matches!(kinds.of(m, id), Kind::Interpolated(_));
        let added = |it: &Offer| it.lanes.count_ones().saturating_sub(below.get(it.root).slots) as usize;
        let worth =
            |it: &Offer| below.get(it.root).operations / it.lanes.count_ones() - u32::from(it.is_bool);
        let offers = graph.instructions().iter().filter(is_exact).filter_map(|&id| Offer::of(m, kinds, id));
        let mut offers =
            Vec::from_iter(offers.filter(|it| added(it) <= spare && worth(it) >= WORTH_A_COMPONENT));
        offers.sort_by_key(|it| Reverse(worth(it)));
        let mut attempts = 0;
        for offer in offers {
            if attempts == MAX_ATTEMPTS
                || added(&offer) > spare
                || self.moves.iter().any(|it| self.tree.dominates(it.offer.root, offer.root))
            {
                continue;
            }
            attempts += 1;
            // It must not count on a gap among the interpolated lanes.
            if self.take_alone(Offer { is_convergent: false, ..offer }) {
                spare -= added(&offer);
            }
        }
    }
}
