//! Lets consumers compute the outputs that depend only on constants and uniforms.
//!
//! That multiplies the work, so it is done for what is nearly free, and for a little more where it saves
//! a location.

use spirhone_ir::Module;
use spirhone_ir::eval::to_f64;

use super::border::Border;
use super::junction::Junction;
use super::pack::{Layout, Rules};
use super::plan::{Fate, Plan, Slot, is_interpolated};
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
        let read_as = |consumer: usize| stages[consumer].scan.inputs.read_as(index);
        let may_become_nan = self.preserves_nans && is_interpolated(&slot, self.interpolates);
        match &self.recipe[number].action {
            Action::Constant(bits) => {
                // A type that a module may only load and store has no constants there.
                let is_declarable = junction
                    .consumers
                    .iter()
                    .all(|&at| read_as(at).is_none_or(|ty| modules[stages[at].module].traits(ty).is_empty()));
                (is_declarable && (!may_become_nan || to_f64(ty.shape.scalar, bits[0]).is_finite()))
                    .then_some((number, 0))
            }
            Action::Given(_) => None,
            _ if may_become_nan => None,
            _ => {
                let mut costs =
                    junction.edges.iter().filter(|edge| read_as(edge.consumer).is_some()).map(|edge| {
                        let border =
                            Border::new(modules, &stages[edge.producer], &stages[edge.consumer], false);
                        border.cost(&self.recipe, number, budget)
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
        let is_offered = |slot: &Slot| slot.is_convergent && !slot.is_read_back;
        if !self.slots.iter().any(is_offered) {
            return;
        }
        let original = |slot: &Slot, index| if let Fate::Same(other) = slot.fate { other } else { index };
        // By slot. Its twins go with it, so their readers must be able to compute it too.
        let mut offers: Vec<Option<(u32, SlotIndex, StepId)>> = vec![None; self.slots.len()];
        for index in 0..self.slots.len() {
            let first = original(&self.slots[index], index);
            if is_offered(&self.slots[first]) {
                let own = self.computed(modules, stages, junction, index, WORTH_A_LOCATION);
                let own = own.map(|(step, cost)| (cost, index, step));
                offers[first] = if first == index { own } else { own.and(offers[first]) };
            }
        }
        let mut order = Vec::from_iter(offers.iter().flatten().copied());
        order.sort_unstable();
        let up_to = |last| {
            let taken = |(index, slot): (SlotIndex, &Slot)| match offers[original(slot, index)] {
                Some(offer) if offer <= last => Slot { fate: Fate::Computed(offer.2), ..*slot },
                _ => *slot,
            };
            Vec::from_iter(self.slots.iter().enumerate().map(taken))
        };
        let rows = |last| Layout::count_rows(&up_to(last), rules);
        let Some(least) = order.last().map(|&last| rows(last)).filter(|&least| least < layout.rows.len())
        else {
            return;
        };
        let slots = up_to(order[order.partition_point(|&last| rows(last) > least)]);
        if let Some(smaller) = Layout::of(&slots, joined, rules) {
            (*layout, self.slots) = (smaller, slots);
        }
    }
}
