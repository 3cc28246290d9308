//! One round at one junction: plans it, and rewrites its stages or moves work between them.

use spirhone_ir::Module;

use super::junction::Junction;
use super::motion::backward::Backward;
use super::motion::{Pair, forward::Forward};
use super::pack::{Layout, Rules};
use super::plan::{Fate, Plan, Slot, is_interpolated};
use super::prepare::{make_private, may_be_private};
use super::recipe::Action;
use super::report::MovedInstruction;
use super::rewrite::{Change, Rewriter};
use super::scan::Side;
use super::stage::Stage;
use super::varying::{Facts, SlotIndex, Varying, location_of};

/// What has happened at a junction so far.
#[derive(Clone, Default)]
pub struct History {
    pub constants: usize,
    pub uniforms: usize,
    pub duplicates: usize,
    pub moved_backward: Vec<MovedInstruction>,
    pub moved_forward: Vec<MovedInstruction>,
    /// How many were declared at first.
    components: Option<usize>,
    is_packed: bool,
    /// Spare components have been filled. Once is enough, and propagation could otherwise take turns with it.
    is_filled: bool,
    /// Work has moved forward, and must not come back.
    is_settled: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Motion {
    None,
    Backward,
    BothWays,
}

#[derive(Default)]
pub struct Round {
    pub plan: Plan,
    backward: Backward,
    forward: Forward,
    /// The stages that the last run changed.
    pub changes: Vec<(usize, Change)>,
    /// Those changes cannot give the junction's next round anything to do.
    pub is_last: bool,
}

impl Round {
    pub fn run(
        &mut self,
        modules: &mut [Module],
        stages: &[Stage],
        junction: &Junction,
        motion: Motion,
        history: &mut History,
    ) {
        self.changes.clear();
        self.is_last = false;
        self.plan.begin(stages, junction);
        let count = |slots: &[Slot], test: fn(&&Slot) -> bool| slots.iter().filter(test).count();
        let allowed =
            *history.components.get_or_insert_with(|| count(&self.plan.slots, |it| it.ty.is_some()));
        if self.privatize(modules, stages, junction) {
            return;
        }
        let (mut layout, rules) = self.lay_out(modules, stages, junction, false);
        let is_in_place = layout.as_ref().is_none_or(|layout| self.grows(stages, junction, layout));
        if is_in_place {
            layout = self.lay_out(modules, stages, junction, true).0;
        }
        let layout = layout.unwrap_or_default();
        if !history.is_packed || self.gains(stages, junction, &layout) {
            history.is_packed = true;
            self.count(history);
            self.rewrite(modules, stages, junction, &layout);
            // No value became known, and nothing moves across interpolation without fast math.
            let is_plain = |slot: &Slot| match slot.fate {
                Fate::Dead => true,
                Fate::Sent => {
                    is_interpolated(slot, rules.interpolates) && !slot.is_convergent && !slot.is_read_back
                }
                _ => false,
            };
            self.is_last = !rules.fast_math && self.plan.slots.iter().all(is_plain);
        }
        if let (&[producer], &[consumer]) = (&junction.producers[..], &junction.consumers[..])
            && self.changes.is_empty()
            && stages[producer].returns_vertex()
            && !(is_in_place || history.is_settled || motion == Motion::None)
        {
            let (from, to) = (&stages[producer], &stages[consumer]);
            let sent = count(&self.plan.slots, |it| it.fate == Fate::Sent || it.stays);
            let spare =
                if history.is_filled || !rules.interpolates { 0 } else { allowed.saturating_sub(sent) };
            let mut pair = Pair { producer: from, consumer: to, plan: &mut self.plan, rules };
            let (moved, has_filled) = self.backward.run(modules, &pair, spare);
            history.is_filled |= has_filled;
            if !moved.is_empty() {
                history.moved_backward.extend(moved);
                self.changes.extend([(producer, Change::Wiring), (consumer, Change::Wiring)]);
            } else if motion == Motion::BothWays && rules.interpolates {
                history.moved_forward.extend(self.forward.run(modules, &mut pair));
                history.is_settled =
                    self.plan.slots.iter().any(|slot| matches!(slot.fate, Fate::Computed(_)));
                if history.is_settled {
                    // Only the reads change now. The next round finds the old outputs dead.
                    self.plan.slots.iter_mut().for_each(|slot| slot.stays = true);
                    Rewriter::run(&mut modules[to.module], to, &self.plan, &Layout::default(), None);
                    self.changes.extend([(producer, Change::Wiring), (consumer, Change::Wiring)]);
                }
            }
        }
    }

    fn privatize(&mut self, modules: &mut [Module], stages: &[Stage], junction: &Junction) -> bool {
        let any = self.plan.slots.iter().any(|slot| slot.is_read_back);
        for &at in junction.producers.iter().filter(|_| any) {
            let (stage, side) = (&stages[at], &stages[at].scan.outputs);
            let is_own = |&index: &usize| {
                let varying = &side.interface.varyings[index];
                !side.interface.slots_of(varying).any(|slot| self.plan.slots[slot].has_consumer)
                    && may_be_private(&modules[stage.module], stage, varying)
            };
            let chosen = Vec::from_iter((0..side.interface.varyings.len()).filter(is_own));
            if !chosen.is_empty() {
                make_private(&mut modules[stage.module], stage.entry, side, &chosen);
                self.changes.push((at, Change::Values));
            }
        }
        !self.changes.is_empty()
    }

    fn lay_out(
        &mut self,
        modules: &[Module],
        stages: &[Stage],
        junction: &Junction,
        in_place: bool,
    ) -> (Option<Layout>, Rules) {
        self.plan.decide(modules, stages, junction, in_place);
        let (mut joined, mut open_from) = (Vec::new(), None::<u32>);
        let any_stays = self.plan.slots.iter().any(|slot| slot.stays);
        for (side, varying) in junction.varyings(stages).filter(|_| any_stays) {
            let slots = side.interface.slots_of(varying);
            if let (Some(first), Some(last)) = (slots.clone().min(), slots.max())
                && self.plan.slots[first].stays
            {
                joined.extend(location_of(first)..location_of(last));
                let own = varying.is(Facts::OPEN_ENDED).then_some(location_of(first));
                open_from = open_from.into_iter().chain(own).min();
            }
        }
        joined.sort_unstable();
        joined.dedup();
        let rules = Rules { interpolates: self.plan.interpolates, fast_math: self.plan.fast_math, open_from };
        let mut layout = Layout::of(&self.plan.slots, &joined, rules);
        if let Some(layout) = &mut layout {
            self.plan.trade_work_for_locations(modules, stages, junction, (&joined, rules), layout);
        }
        (layout, rules)
    }

    /// The locations that one side would take, and one more than the highest.
    fn extent(&self, side: &Side, layout: &Layout) -> (usize, u32) {
        let target = |slot: SlotIndex| match self.plan.slots[slot] {
            it if it.stays => Some(layout.moved(location_of(slot))),
            it => layout
                .find(if let Fate::Same(other) = it.fate { other } else { slot })
                .map(|it| layout.rows[it.0].location),
        };
        let mut taken: Vec<u32> =
            side.interface.pieces.iter().flat_map(|piece| piece.slots()).filter_map(target).collect();
        taken.sort_unstable();
        taken.dedup();
        (taken.len(), taken.last().map_or(0, |last| last + 1))
    }

    /// Where shaders are shared, or variables stay whole, one layout for all can be worse for some.
    fn grows(&self, stages: &[Stage], junction: &Junction, layout: &Layout) -> bool {
        junction.producers.iter().any(|&at| {
            let side = &stages[at].scan.outputs;
            let (count, bound) = self.extent(side, layout);
            let before = side.interface.location_count(|_| true);
            count > before || bound > side.interface.location_bound().max(before as u32)
        })
    }

    /// Whether a packed junction would get smaller, so that rewriting it again makes progress.
    fn gains(&self, stages: &[Stage], junction: &Junction, layout: &Layout) -> bool {
        let goes = |slot: &Slot| match slot.fate {
            Fate::Dead => slot.ty.is_some() && !slot.stays,
            fate => fate != Fate::Sent,
        };
        let is_idle = |varying: &Varying| !varying.is(Facts::USED | Facts::KEPT);
        let shrinks = |&at: &usize| {
            let side = &stages[at].scan.outputs;
            self.extent(side, layout)
                < (side.interface.location_count(|_| true), side.interface.location_bound())
        };
        self.plan.slots.iter().any(goes)
            || junction.producers.iter().any(shrinks)
            || junction
                .consumers
                .iter()
                .any(|&at| stages[at].scan.inputs.interface.varyings.iter().any(is_idle))
    }

    fn count(&self, history: &mut History) {
        for slot in &self.plan.slots {
            match slot.fate {
                Fate::Computed(step) if matches!(self.plan.recipe[step].action, Action::Constant(_)) => {
                    history.constants += 1
                }
                Fate::Computed(_) => history.uniforms += 1,
                Fate::Same(_) => history.duplicates += 1,
                _ => {}
            }
        }
    }

    fn rewrite(&mut self, modules: &mut [Module], stages: &[Stage], junction: &Junction, layout: &Layout) {
        let producers = junction.producers.iter().zip(self.plan.writes.iter().map(Some));
        for (&at, writes) in producers.chain(junction.consumers.iter().map(|at| (at, None))) {
            let change =
                Rewriter::run(&mut modules[stages[at].module], &stages[at], &self.plan, layout, writes);
            self.changes.extend((change != Change::None).then_some((at, change)));
        }
    }
}
