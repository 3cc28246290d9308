//! Sends the value that several outputs derive from, and computes them in the fragment shader.
//!
//! Whatever the fragment shader could not repeat is pinned to the root of the use graph, and uniforms
//! that it sees are ignored. So the outputs below an instruction in the dominator tree are functions of
//! that one value, which the fragment shader can compute: any function if they are flat, else an affine one.

use spirhone_ir::{Id, Module, Scalar, Table};
use spirhone_spirv::Op;

use super::Pair;
use crate::analysis::{Role, UseGraph};
use crate::link::border::Border;
use crate::link::lanes::{self, Lane};
use crate::link::plan::{Fate, Slot, is_interpolated};
use crate::link::recipe::{Action, Numeric};
use crate::link::report::MovedInstruction;
use crate::link::scan::is_arithmetic;
use crate::link::varying::{Qualifiers, SlotIndex};

struct Move {
    source: Id,
    ty: Numeric,
    qualifiers: Qualifiers,
    location: u32,
    outputs: Vec<(SlotIndex, Lane)>,
}

#[derive(Default)]
pub struct Forward {
    graph: UseGraph,
    /// The highest dominator of each instruction.
    tops: Table<Id, Id>,
    marks: Table<Id, bool>,
}

impl Forward {
    /// Leaves the plan with the slots that the consumer now computes, for the rewriter. Returns the
    /// instructions that it repeats.
    pub fn run(&mut self, modules: &mut [Module], pair: &mut Pair) -> Vec<MovedInstruction> {
        let mut slots = pair.plan.slots.clone();
        let moves: Vec<Move> = [false, true]
            .into_iter()
            .flat_map(|smooth| self.choose(modules, pair, &mut slots, smooth))
            .collect();
        let (mut moved, listed) = (Vec::new(), &mut self.marks);
        listed.clear();
        for Move { source, ty, qualifiers, location, outputs } in moves {
            let [output, input] = pair.connect(modules, ty, location, qualifiers, Id::NONE);
            let (m, plan) = (&mut modules[pair.producer.module], &mut *pair.plan);
            m.emit_before(pair.producer.scan.exit, Op::Store, Id::NONE, &[output, source], &[]);
            for (at, Lane { value, index }) in outputs {
                let mut step = plan.recipe.copy((m, pair.producer), value, |recipe, id, ty| {
                    moved.extend(
                        (id != source && is_arithmetic(m, id) && listed.insert(id))
                            .then(|| MovedInstruction::of(m, id)),
                    );
                    (id == source).then(|| recipe.add(ty, Action::Given(input.0.into())))
                });
                let whole = plan.recipe[step].ty;
                if whole.shape.rows > 1 {
                    step = plan.recipe.apply(whole.with_lanes(1), Op::CompositeExtract, &[step], &[index]);
                }
                plan.slots[at].fate = Fate::Computed(step);
            }
        }
        moved
    }

    fn choose(&mut self, modules: &[Module], pair: &Pair, slots: &mut Vec<Slot>, smooth: bool) -> Vec<Move> {
        let (m, plan) = (&modules[pair.producer.module], &*pair.plan);
        let suits = |slot: &Slot| {
            slot.is_loose()
                && !slot.is_pinned
                && !slot.qualifiers.contains(Qualifiers::PER_VERTEX)
                && is_interpolated(slot, true) == smooth
        };
        let candidates = plan.slots.iter().enumerate().filter(|(_, slot)| suits(slot));
        let candidates: Vec<_> =
            candidates.filter_map(|(at, _)| Some((at, plan.writes[0].final_value(at)?.lane))).collect();
        if candidates.len() < 2 || (smooth && !plan.fast_math) {
            return Vec::new();
        }
        self.build_graph(
            m,
            pair,
            &Border::new(modules, pair.producer, pair.consumer, plan.fast_math),
            smooth,
        );
        let (graph, tops) = (&self.graph, &mut self.tops);
        let tree = graph.dominators();
        tops.clear();
        tree.top_down().for_each(|id| tops.set(id, tree.immediate(id).map_or(id, |above| tops.get(above))));
        let group = |&(at, lane): &(SlotIndex, Lane)| (tops.get(lane.value), plan.slots[at].qualifiers);
        let mut candidates: Vec<_> =
            candidates.into_iter().filter(|it| graph.role(it.1.value) != Role::Ignored).collect();
        candidates.sort_by_key(group);
        let mut moves = Vec::new();
        for outputs in candidates.chunk_by(|a, b| group(a) == group(b)) {
            let Some(source) = tree.common_ancestor(outputs.iter().map(|it| it.1.value)) else { continue };
            let fits = |ty: &Numeric| {
                ty.is_portable() && ty.shape.scalar != Scalar::Bool && ty.shape.count() < outputs.len()
            };
            let Some(ty) = lanes::lane_count(m, source).and(Numeric::of(m, m.ty(source))).filter(fits) else {
                continue;
            };
            let qualifiers = group(&outputs[0]).1 - Qualifiers::RELAXED;
            let freed: Vec<SlotIndex> = outputs.iter().map(|it| it.0).collect();
            if let Some(location) = pair.exchange(slots, &freed, &[Slot::sent(ty, qualifiers, false)]) {
                moves.push(Move { source, ty, qualifiers, location, outputs: outputs.to_vec() });
            }
        }
        moves
    }

    fn build_graph(&mut self, m: &Module, pair: &Pair, border: &Border, smooth: bool) {
        let varies = &mut self.marks;
        varies.clear();
        self.graph.rebuild(m, pair.producer.scan.functions[0], |id| {
            let args = m.args(id);
            let has_operands = || args.iter().all(|&arg| m[arg].block.is_some() || border.passes_global(arg));
            let role = match m.op(id) {
                Op::Load if border.passes_load(id) => Role::Ignored,
                _ if !border.passes(id) || !has_operands() => Role::Pinned,
                _ if !args.iter().any(|&arg| varies.get(arg)) => Role::Ignored,
                _ if smooth && !border.commutes(id, |at| varies.get(args[at])) => Role::Pinned,
                _ => Role::Derived,
            };
            varies.set(id, role != Role::Ignored);
            role
        })
    }
}
