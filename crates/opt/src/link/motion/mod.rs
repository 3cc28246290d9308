//! Moves arithmetic across an interface that has one producer and one consumer.

pub mod backward;
pub mod forward;

use spirhone_ir::{Id, Module};
use spirhone_spirv::StorageClass;

use super::pack::{Layout, Rules};
use super::plan::{Fate, Plan, Slot};
use super::recipe::Numeric;
use super::stage::Stage;
use super::varying::{Qualifiers, SLOTS_PER_LOCATION, SlotIndex, declare, place};

/// Two neighbours, and what is planned between them.
pub struct Pair<'a> {
    pub producer: &'a Stage,
    pub consumer: &'a Stage,
    pub plan: &'a mut Plan,
    pub joined: &'a [u32],
    pub rules: Rules,
}

impl Pair<'_> {
    /// Sends one new vector instead of the slots in `freed`, unless that takes more locations.
    /// Returns a free location for it, which serves until the next packing.
    fn exchange(&self, slots: &mut Vec<Slot>, freed: &[SlotIndex], ty: Numeric, class: Slot) -> Option<u32> {
        let (mut after, group) = (slots.clone(), slots.len());
        freed.iter().for_each(|&at| after[at].fate = Fate::Dead);
        after.resize(group + SLOTS_PER_LOCATION, Slot::default());
        for lane in 0..usize::from(ty.shape.rows) {
            after[group + 2 * lane] =
                Slot::sent(ty.with_lanes(1), class.qualifiers, group, class.is_convergent);
        }
        let count = |slots: &[Slot]| Layout::of(slots, self.joined, self.rules).map(|it| it.locations());
        let location = (group / SLOTS_PER_LOCATION) as u32;
        let has_room = location < super::varying::MAX_LOCATIONS && self.rules.open_from.is_none();
        (has_room && count(&after)? <= count(slots)?).then(|| {
            *slots = after;
            location
        })
    }

    /// Declares a new output and its input.
    fn connect(
        &self,
        modules: &mut [Module],
        ty: Numeric,
        location: u32,
        qualifiers: Qualifiers,
        vertices: Id,
    ) -> [Id; 2] {
        let sides =
            [(self.producer, StorageClass::Output, Id::NONE), (self.consumer, StorageClass::Input, vertices)];
        sides.map(|(stage, class, vertices)| {
            let m = &mut modules[stage.module];
            let ty = ty.declare(m);
            let variable = declare(m, stage.entry, class, ty, vertices);
            place(m, variable, location, qualifiers.for_side(m, class));
            variable
        })
    }
}
