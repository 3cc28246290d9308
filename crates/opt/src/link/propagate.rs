//! Lets consumers compute the outputs that depend only on constants and uniforms.
//!
//! That multiplies the work, so it is done for what is nearly free, and for a little more where it saves
//! a location.

use spirhone_ir::Module;
use spirhone_ir::eval::to_f64;

use super::border::Border;
use super::pack::{Layout, Rules};
use super::plan::{Fate, Junction, Plan, Slot, is_interpolated};
use super::recipe::{Action, StepId};
use super::stage::Stage;
use super::varying::SlotIndex;

/// Costs for one component, as the effects table has them: an addition, and a division.
pub const NEARLY_FREE: u32 = 1;
const WORTH_A_LOCATION: u32 = 4;

impl Plan {
    /// The value that every write stores and its cost, if all readers can compute it within `budget`. A
    /// path that writes nothing leaves the slot undefined, and may as well have that value.
    pub fn computed(
        &mut self,
        modules: &[Module],
        stages: &[Stage],
        junction: &Junction,
        index: SlotIndex,
        budget: u32,
    ) -> Option<(StepId, u32)> {
        let slot = self.slots[index];
        let ty = slot.ty.filter(|_| !slot.is_opaque && !slot.is_disputed && !slot.is_pinned)?;
        let mut numbers =
            self.writes[..junction.producers.len()].iter().flat_map(|it| it.of(index)).map(|it| it.number);
        let first = numbers.next();
        if numbers.any(|other| Some(other) != first) {
            return None;
        }
        let number = first.unwrap_or_else(|| self.recipe.zero(ty));
        let readers = junction.consumers.iter().map(|&at| &stages[at]).filter_map(|stage| {
            let side = &stage.scan.inputs;
            let load = side.loads.iter().find(|load| side.slots(load).any(|(_, at)| at == index))?;
            Some((stage, side.piece(load).ty))
        });
        let may_become_nan = self.preserves_nans && is_interpolated(&slot, self.interpolates);
        match &self.recipe[number].action {
            Action::Constant(bits) => {
                // A type that a module may only load and store has no constants there.
                let is_declarable =
                    readers.clone().all(|(stage, ty)| modules[stage.module].traits(ty).is_empty());
                (is_declarable && (!may_become_nan || to_f64(ty.shape.scalar, bits[0]).is_finite()))
                    .then_some((number, 0))
            }
            Action::Given(_) => None,
            _ if may_become_nan => None,
            _ => {
                let pairs = self
                    .producers_of(stages, junction, index)
                    .flat_map(|(from, _)| readers.clone().map(move |(to, _)| (from, to)));
                let mut costs = pairs.map(|(from, to)| {
                    Border::new(modules, from, to, false).cost(&self.recipe, number, budget)
                });
                costs.try_fold(0, |most, cost| Some(cost?.max(most))).map(|cost| (number, cost))
            }
        }
    }

    /// Takes the cheapest of the costlier values out of `layout`, as far as that saves locations.
    pub fn trade_work_for_locations(
        &mut self,
        modules: &[Module],
        stages: &[Stage],
        junction: &Junction,
        (joined, rules): (&[u32], Rules),
        layout: &mut Layout,
    ) {
        let mut offers = Vec::new();
        for index in 0..self.slots.len() {
            if !self.slots[index].is_convergent || self.slots[index].is_read_back {
                continue;
            }
            let Some((step, cost)) = self.computed(modules, stages, junction, index, WORTH_A_LOCATION) else {
                continue;
            };
            let twins =
                Vec::from_iter((0..self.slots.len()).filter(|&at| self.slots[at].fate == Fate::Same(index)));
            if twins
                .iter()
                .all(|&twin| self.computed(modules, stages, junction, twin, WORTH_A_LOCATION).is_some())
            {
                offers.push((cost, index, step));
            }
        }
        offers.sort_unstable();
        let mut trial: Vec<Slot> = if offers.is_empty() { Vec::new() } else { self.slots.clone() };
        for (_, index, step) in offers {
            for (_, slot) in trial
                .iter_mut()
                .enumerate()
                .filter(|(at, slot)| *at == index || slot.fate == Fate::Same(index))
            {
                slot.fate = Fate::Computed(step);
            }
            if let Some(smaller) =
                Layout::of(&trial, joined, rules).filter(|it| it.locations() < layout.locations())
            {
                *layout = smaller;
                self.slots.clone_from(&trial);
            }
        }
    }
}
