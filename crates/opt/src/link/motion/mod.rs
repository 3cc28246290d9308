//! Moves arithmetic across an interface that has one producer and one consumer.

pub mod backward;
mod cut;
pub mod forward;
mod kinds;
mod network;

use spirhone_ir::{Id, Module};
use spirhone_spirv::StorageClass;

use super::declare::{declare, place};
use super::pack::{Layout, Rules};
use super::plan::{Fate, Plan, Slot};
use super::recipe::Numeric;
use super::stage::Stage;
use super::varying::{MAX_LOCATIONS, Qualifiers, SLOTS_PER_LOCATION, SlotIndex};

/// Two neighbours, and what is planned between them.
pub struct Pair<'a> {
    pub producer: &'a Stage,
    pub consumer: &'a Stage,
    pub plan: &'a mut Plan,
    pub rules: Rules,
}

impl Pair<'_> {
    /// Sends new vectors instead of the slots in `freed`, unless that takes more locations. Returns the
    /// first of the free locations that they get, which serve until the next packing.
    fn exchange(&self, slots: &mut Vec<Slot>, freed: &[SlotIndex], vectors: &[Slot]) -> Option<u32> {
        let (mut after, first) = (slots.clone(), slots.len() / SLOTS_PER_LOCATION);
        freed.iter().for_each(|&at| after[at].fate = Fate::Dead);
        for vector in vectors {
            let (ty, group) = (vector.ty?, after.len());
            after.resize(group + SLOTS_PER_LOCATION, Slot::default());
            for lane in 0..usize::from(ty.shape.rows) {
                after[group + 2 * lane] = Slot { ty: Some(ty.with_lanes(1)), group, ..*vector };
            }
        }
        let has_room = first + vectors.len() <= MAX_LOCATIONS as usize && self.rules.open_from.is_none();
        (has_room && Layout::count_rows(&after, self.rules) <= Layout::count_rows(slots, self.rules)).then(
            || {
                *slots = after;
                first as u32
            },
        )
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
