//! Decides what becomes of each slot between some stages and those that follow them.
//!
//! In a single pipeline there is one producer and one consumer. Where shaders are shared there are
//! more: a slot lives if any consumer reads it, and a fact about its value must hold in every producer.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;
use spirhone_ir::{Module, Scalar};
use spirhone_spirv::ExecutionModel;

use super::convergence::Convergence;
use super::junction::Junction;
use super::propagate::NEARLY_FREE;
use super::recipe::{Numeric, Recipe, StepId};
use super::scan::Side;
use super::stage::Stage;
use super::values::{Write, Writes};
use super::varying::{Facts, Piece, Qualifiers, SLOTS_PER_LOCATION, SlotIndex, Varying};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    #[default]
    Dead,
    Sent,
    /// The consumer computes it.
    Computed(StepId),
    /// The consumer reads another slot.
    Same(SlotIndex),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    /// `None` where nothing is declared.
    pub ty: Option<Numeric>,
    /// As the consumer has them, if it does.
    pub qualifiers: Qualifiers,
    /// The first slot of its vector.
    pub group: SlotIndex,
    pub fate: Fate,
    pub is_read: bool,
    pub is_read_back: bool,
    /// It is sent whatever its value is.
    pub is_pinned: bool,
    /// It lies in a variable that stays as it is.
    pub stays: bool,
    pub is_fixed: bool,
    /// It is equal at all vertices of a primitive.
    pub is_convergent: bool,
    /// Its value is not known from the stores that name it.
    pub is_opaque: bool,
    /// Stages that share the junction declare it differently.
    pub is_disputed: bool,
    pub has_consumer: bool,
}

impl Slot {
    /// Stands for all lanes of a new vector that is sent.
    pub fn sent(ty: Numeric, qualifiers: Qualifiers, is_convergent: bool) -> Self {
        Self { ty: Some(ty), qualifiers, is_convergent, fate: Fate::Sent, ..Self::default() }
    }

    pub fn is_loose(&self) -> bool {
        self.fate == Fate::Sent && !self.stays
    }
}

#[derive(Default)]
pub struct Plan {
    pub slots: Vec<Slot>,
    pub recipe: Recipe,
    /// For each producer.
    pub writes: Vec<Writes>,
    /// Whether the consumers are fragment shaders.
    pub interpolates: bool,
    pub fast_math: bool,
    /// Some consumer would notice an infinity that interpolation no longer turns into a NaN.
    pub preserves_nans: bool,
    convergence: Convergence,
}

impl Plan {
    /// Finds the slots and who reads them.
    pub fn begin(&mut self, stages: &[Stage], junction: &Junction) {
        let bound =
            junction.sides(stages).map(|(_, side)| side.interface.location_bound()).max().unwrap_or(0);
        self.slots.clear();
        self.slots.resize(bound as usize * SLOTS_PER_LOCATION, Slot::default());
        self.recipe.clear();
        self.interpolates = junction.consumers.iter().all(|&at| stages[at].model == ExecutionModel::Fragment);
        self.preserves_nans = junction.consumers.iter().any(|&at| stages[at].floats.may_preserve_nans());
        for &at in &junction.producers {
            self.declare_outputs(&stages[at].scan.outputs);
        }
        for &at in &junction.consumers {
            self.declare_inputs(&stages[at]);
        }
    }

    fn declare_outputs(&mut self, side: &Side) {
        for varying in &side.interface.varyings {
            for piece in side.interface.pieces_of(varying) {
                let ty = piece.numeric.with_lanes(1);
                let rate =
                    piece.qualifiers & (Qualifiers::PATCH | Qualifiers::PER_PRIMITIVE | Qualifiers::RELAXED);
                for index in piece.slots() {
                    let slot = &mut self.slots[index];
                    if slot.ty.is_none() {
                        *slot =
                            Slot { ty: Some(ty), qualifiers: rate, group: piece.slot(0), ..Slot::default() };
                    }
                    slot.is_disputed |= slot.ty != Some(ty) || slot.qualifiers != rate;
                    slot.is_opaque |= varying.is(Facts::WRITTEN_ANYWHERE);
                    slot.is_read_back |= varying.is(Facts::READ_ANYWHERE);
                    // Another pipeline may rely on the bits that this stage computes and sends.
                    slot.is_pinned |= varying.is(Facts::INVARIANT);
                }
            }
        }
        side.loads
            .iter()
            .flat_map(|load| side.slots(load))
            .for_each(|(_, at)| self.slots[at].is_read_back = true);
    }

    fn declare_inputs(&mut self, stage: &Stage) {
        let side = &stage.scan.inputs;
        for varying in side.interface.varyings.iter().filter(|varying| varying.is(Facts::USED | Facts::KEPT))
        {
            for piece in side.interface.pieces_of(varying) {
                for index in piece.slots() {
                    let slot = &mut self.slots[index];
                    let own =
                        effective(piece.qualifiers, stage.model) - (Qualifiers::RELAXED - slot.qualifiers);
                    let is_mixed = stage.model == ExecutionModel::Fragment && !self.interpolates;
                    slot.is_disputed |= is_mixed
                        || (slot.has_consumer
                            && !(slot.qualifiers ^ own).difference(Qualifiers::RELAXED).is_empty());
                    (slot.qualifiers, slot.has_consumer) = (own, true);
                    if varying.is(Facts::READ_ANYWHERE | Facts::KEPT) {
                        (slot.is_read, slot.is_pinned) = (true, true);
                    }
                }
            }
        }
        for load in &side.loads {
            for (_, index) in side.slots(load) {
                self.slots[index].is_read = true;
                self.slots[index].is_pinned |= load.is_frozen;
            }
        }
        self.keep_sample_rate(side);
    }

    /// One input with `Sample` makes the shader run for each sample, so one must remain.
    fn keep_sample_rate(&mut self, side: &Side) {
        let pieces =
            side.interface.pieces.iter().filter(|piece| piece.qualifiers.contains(Qualifiers::SAMPLE));
        let slots = pieces.flat_map(|piece| piece.slots().map(move |at| (at, piece)));
        let declared = slots.filter(|&(at, _)| self.slots[at].ty.is_some());
        if let Some((at, piece)) = declared.min_by_key(|&(at, _)| !self.slots[at].is_read) {
            let slot = &mut self.slots[at];
            let own = effective(piece.qualifiers, ExecutionModel::Fragment);
            slot.is_disputed |= slot.has_consumer && !slot.qualifiers.contains(Qualifiers::SAMPLE);
            slot.qualifiers = if slot.has_consumer { slot.qualifiers } else { own };
            (slot.is_read, slot.is_pinned, slot.has_consumer) = (true, true, true);
        }
    }

    /// Gives each slot its fate. With `in_place`, no variable is taken apart or moved.
    pub fn decide(&mut self, modules: &[Module], stages: &[Stage], junction: &Junction, in_place: bool) {
        self.writes.resize_with(junction.producers.len().max(self.writes.len()), Writes::default);
        for (writes, &at) in self.writes.iter_mut().zip(&junction.producers) {
            let (stage, slots) = (&stages[at], &self.slots);
            let wanted = |slot: SlotIndex| slots[slot].is_read || slots[slot].is_read_back;
            let may_sink = |slot: SlotIndex| !slots[slot].is_read_back && !slots[slot].is_opaque;
            writes.collect((&modules[stage.module], stage, at), &mut self.recipe, wanted, may_sink);
        }
        for index in 0..self.slots.len() {
            let slot = self.slots[index];
            self.slots[index].fate = if slot.is_read_back || (slot.is_read && slot.is_pinned) {
                Fate::Sent
            } else if slot.is_read {
                self.computed(modules, stages, junction, index, NEARLY_FREE)
                    .map_or(Fate::Sent, |it| Fate::Computed(it.0))
            } else {
                Fate::Dead
            };
        }
        self.find_staying(stages, junction, in_place);
        self.merge_duplicates(junction);
        self.find_convergent(modules, stages, junction);
    }

    /// A variable that cannot be taken apart stays if any of it is sent, and so does all that overlaps it.
    fn find_staying(&mut self, stages: &[Stage], junction: &Junction, in_place: bool) {
        let is_special = |(_, varying): (_, &Varying)| varying.is(Facts::WHOLE);
        let mut changed = in_place
            || self.slots.iter().any(|slot| slot.is_disputed)
            || junction.varyings(stages).any(is_special);
        while std::mem::take(&mut changed) {
            for (side, varying) in junction.varyings(stages) {
                let own = side.interface.slots_of(varying);
                let any = |test: fn(&Slot) -> bool| own.clone().any(|at| test(&self.slots[at]));
                let is_whole = in_place || varying.is(Facts::WHOLE) || any(|slot| slot.is_disputed);
                if !(varying.is(Facts::KEPT | Facts::ESCAPES)
                    || any(|slot| slot.stays)
                    || is_whole && any(|slot| slot.fate == Fate::Sent))
                {
                    continue;
                }
                let is_fixed = in_place || varying.is(Facts::FIXED);
                for at in own {
                    changed |= !std::mem::replace(&mut self.slots[at].stays, true);
                    self.slots[at].is_fixed |= is_fixed;
                }
            }
        }
    }

    fn merge_duplicates(&mut self, junction: &Junction) {
        let writes = &self.writes[..junction.producers.len()];
        let mut originals: Vec<(SlotIndex, u64)> = Vec::new();
        for index in 0..self.slots.len() {
            let slot = self.slots[index];
            if !slot.is_loose() || slot.is_read_back {
                continue;
            }
            let (signature, mut hasher) =
                (|write: &Write| (write.segment, write.number), FxHasher::default());
            writes.iter().flat_map(|it| it.of(index)).for_each(|write| signature(write).hash(&mut hasher));
            let hash = hasher.finish();
            let is_same = |&&(other, known): &&(SlotIndex, u64)| {
                known == hash
                    && (self.slots[other].ty, self.slots[other].qualifiers) == (slot.ty, slot.qualifiers)
                    && writes
                        .iter()
                        .all(|it| it.of(other).iter().map(signature).eq(it.of(index).iter().map(signature)))
            };
            match originals.iter().find(is_same) {
                Some(&(other, _)) => self.slots[index].fate = Fate::Same(other),
                None => originals.push((index, hash)),
            }
        }
    }

    fn find_convergent(&mut self, modules: &[Module], stages: &[Stage], junction: &Junction) {
        if !self.interpolates || self.preserves_nans || !self.slots.iter().any(Slot::is_loose) {
            return;
        }
        for slot in &mut self.slots {
            slot.is_convergent =
                slot.is_loose() && !slot.qualifiers.intersects(Qualifiers::PER_VERTEX | Qualifiers::SAMPLE);
        }
        for (writes, stage) in self.writes.iter().zip(junction.producers.iter().map(|&at| &stages[at])) {
            self.convergence.find(&modules[stage.module], stage.scan.functions[0]);
            for index in stage.scan.outputs.interface.pieces.iter().flat_map(Piece::slots) {
                let mut holds = |write: &Write| self.convergence.holds(&self.recipe, write.number);
                self.slots[index].is_convergent =
                    self.slots[index].is_convergent && writes.final_value(index).is_some_and(&mut holds);
            }
        }
    }
}

/// The qualifiers of an input that have an effect.
fn effective(own: Qualifiers, model: ExecutionModel) -> Qualifiers {
    let position = Qualifiers::NO_PERSPECTIVE | Qualifiers::CENTROID;
    if model != ExecutionModel::Fragment {
        own & (Qualifiers::PATCH | Qualifiers::RELAXED)
    } else if own.intersects(Qualifiers::PER_PRIMITIVE | Qualifiers::PER_VERTEX) {
        own - position - Qualifiers::FLAT
    } else if own.contains(Qualifiers::FLAT) {
        own - position
    } else {
        own
    }
}

pub fn is_interpolated(slot: &Slot, to_fragments: bool) -> bool {
    to_fragments
        && slot.ty.is_some_and(|ty| matches!(ty.shape.scalar, Scalar::F16 | Scalar::F32))
        && !slot.qualifiers.intersects(Qualifiers::FLAT | Qualifiers::PER_PRIMITIVE | Qualifiers::PER_VERTEX)
}
