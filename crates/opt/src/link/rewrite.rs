//! Gives one side of a junction the layout that was planned.

use smallvec::SmallVec;
use spirhone_ir::{Id, Module};
use spirhone_spirv::{Decoration, Op, StorageClass};

use super::declare::{declare, place, point_into};
use super::lanes::{Lane, gather};
use super::pack::{Layout, Row};
use super::plan::{Fate, Plan};
use super::scan::{Access, Side};
use super::stage::Stage;
use super::values::{FINAL, Write, Writes};
use super::varying::{Facts, Qualifiers, SlotIndex, Varying};

/// How much a stage was changed, and so how much of the optimizer it needs again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    #[default]
    None,
    Declarations,
    /// Stores went, and so their operands may be dead.
    Stores,
    /// Lanes take other ways, and some may be dead.
    Wiring,
    /// Values became known, which may decide branches and loops.
    Values,
}

pub struct Rewriter<'a> {
    m: &'a mut Module,
    stage: &'a Stage,
    side: &'a Side,
    class: StorageClass,
    plan: &'a Plan,
    layout: &'a Layout,
    /// For each row, its variable on this side once it has one.
    variables: SmallVec<[Id; 8]>,
    /// For each varying, whether its variable and its accesses remain.
    remains: SmallVec<[bool; 16]>,
    change: Change,
}

impl<'a> Rewriter<'a> {
    /// `writes` is given for a producer's side. Removed variables stay in the module's lists for now.
    pub fn run(
        m: &'a mut Module,
        stage: &'a Stage,
        plan: &'a Plan,
        layout: &'a Layout,
        writes: Option<&Writes>,
    ) -> Change {
        let (side, class) = match writes {
            Some(_) => (&stage.scan.outputs, StorageClass::Output),
            None => (&stage.scan.inputs, StorageClass::Input),
        };
        let variables = SmallVec::from_elem(Id::NONE, layout.rows.len());
        let mut this = Self {
            m,
            stage,
            side,
            class,
            plan,
            layout,
            variables,
            remains: SmallVec::new(),
            change: Change::None,
        };
        for varying in &side.interface.varyings {
            let remains = this.keep(varying);
            this.remains.push(remains);
        }
        this.declare_required();
        side.loads.iter().for_each(|load| this.rewrite_load(load));
        writes.into_iter().for_each(|writes| this.rewrite_stores(writes));
        this.remove_old();
        if this.change >= Change::Wiring {
            stage.scan.functions.iter().for_each(|&func| this.m.resolve_body(func));
        }
        this.change
    }

    fn note(&mut self, change: Change) {
        self.change = self.change.max(change);
    }

    /// Moves a variable that stays whole, or that is a row as it stands. Returns whether it is either.
    fn keep(&mut self, varying: &Varying) -> bool {
        let (pieces, slots) = (self.side.interface.pieces_of(varying), &self.plan.slots);
        let own = || self.side.interface.slots_of(varying);
        let location = pieces[0].position / 4;
        let is_idle = self.class == StorageClass::Input && !varying.is(Facts::USED | Facts::KEPT);
        if is_idle && !own().any(|at| self.keeps_sample_rate(varying, at)) {
            return false;
        }
        if own().any(|at| slots[at].stays) {
            if self.layout.moved(location) != location {
                self.m.undecorate(varying.id, Decoration::Location);
                self.m.decorate(varying.id, Decoration::Location, &[self.layout.moved(location)]);
                self.note(Change::Declarations);
            }
            return true;
        }
        let [piece] = pieces else { return false };
        let is_same = |row: &Row| {
            piece.path.is_empty() && row.ty == piece.numeric && row.slots.iter().copied().eq(own())
        };
        let Some(index) = self.layout.rows.iter().position(is_same) else { return false };
        let Row { location, qualifiers, .. } = self.layout.rows[index];
        let qualifiers = qualifiers.for_side(self.m, self.class);
        if (piece.position, piece.qualifiers) != (location * 4, qualifiers) {
            place(self.m, varying.id, location, qualifiers);
            self.note(Change::Declarations);
        }
        self.variables[index] = varying.id;
        true
    }

    fn keeps_sample_rate(&self, varying: &Varying, slot: SlotIndex) -> bool {
        let is_sampled = |qualifiers: Qualifiers| qualifiers.contains(Qualifiers::SAMPLE);
        self.plan.slots[slot].is_pinned
            && self.side.interface.pieces_of(varying).iter().any(|it| is_sampled(it.qualifiers))
    }

    /// The row and the lane that carry a slot's value.
    fn carrier(&self, slot: SlotIndex) -> Option<(usize, u32)> {
        self.layout.find(if let Fate::Same(other) = self.plan.slots[slot].fate { other } else { slot })
    }

    /// A producer declares all that a consumer might, even if it writes nothing there.
    fn declare_required(&mut self) {
        for varying in &self.side.interface.varyings {
            for slot in self.side.interface.slots_of(varying) {
                if (self.class == StorageClass::Output || self.keeps_sample_rate(varying, slot))
                    && let Some((row, _)) = self.carrier(slot)
                {
                    self.variable(row, varying);
                }
            }
        }
    }

    /// The variable of a row. A new one is arrayed as `like` is, and named after what it holds.
    fn variable(&mut self, index: usize, like: &Varying) -> Id {
        if self.variables[index].is_none() {
            let (row, m, interface) = (&self.layout.rows[index], &mut *self.m, &self.side.interface);
            let ty = row.ty.declare(m);
            let variable = declare(m, self.stage.entry, self.class, ty, like.vertices);
            place(m, variable, row.location, row.qualifiers.for_side(m, self.class));
            let mut names: SmallVec<[String; 4]> = SmallVec::new();
            let mut last = None;
            for &slot in &row.slots {
                let owner =
                    interface.varying_at(slot).map(|it| it.id).filter(|&id| last.replace(id) != Some(id));
                names.extend(owner.and_then(|id| m.name(id)).filter(|name| !name.is_empty()));
            }
            if !names.is_empty() {
                m.set_name(variable, &names.join("_"));
            }
            self.variables[index] = variable;
            self.note(Change::Declarations);
        }
        self.variables[index]
    }

    /// A pointer to a row's vector, or to one lane of it.
    fn pointer(&mut self, anchor: Id, access: &Access, row: usize, lane: Option<u32>) -> (Id, Id) {
        let (variable, whole) = (self.variable(row, self.side.varying(access)), self.layout.rows[row].ty);
        let lane = lane.filter(|_| whole.shape.rows > 1).map(|lane| self.m.constant_u32(lane));
        let ty = if lane.is_some() { whole.with_lanes(1) } else { whole }.declare(self.m);
        (point_into(self.m, anchor, variable, &[access.vertex, lane.unwrap_or_default()], ty), ty)
    }

    fn rewrite_load(&mut self, load: &Access) {
        let (side, plan) = (self.side, self.plan);
        let remains = self.remains[load.varying];
        if remains && side.slots(load).all(|(_, at)| plan.slots[at].fate == Fate::Sent) {
            return;
        }
        let ty = self.m.ty(load.id);
        let mut lanes: SmallVec<[Option<Lane>; 4]> =
            SmallVec::from_elem(None, self.m.lane_count(ty) as usize);
        let mut loaded: SmallVec<[(Option<usize>, Id); 4]> = SmallVec::new();
        for (lane, slot) in side.slots(load) {
            if let Fate::Computed(step) = plan.slots[slot].fate {
                let input =
                    |m: &mut Module, key, ty| m.emit_before(load.id, Op::Load, ty, &[Id(key as u32)], &[]);
                let value = plan.recipe.build(self.m, self.stage, load.id, step, input);
                lanes[lane as usize] = Some(Lane { value, index: 0 });
                self.note(Change::Values);
                continue;
            }
            let (row, index) = self.carrier(slot).map_or((None, lane), |(row, index)| (Some(row), index));
            // Other invocations may be writing the other lanes of an output.
            let is_alone = self.class == StorageClass::Output && row.is_some();
            let known = loaded.iter().find(|it| it.0 == row && !is_alone).map(|it| it.1);
            let value = known.unwrap_or_else(|| {
                let (pointer, ty) = match row {
                    Some(row) => self.pointer(load.id, load, row, is_alone.then_some(index)),
                    None => (self.m.arg(load.id, 0), ty),
                };
                self.m.emit_before(load.id, Op::Load, ty, &[pointer], &[])
            });
            loaded.push((row, value));
            lanes[lane as usize] = Some(Lane { value, index: if is_alone { 0 } else { index } });
        }
        let value = gather(self.m, load.id, ty, &lanes);
        self.m.replace(load.id, value);
        self.note(Change::Wiring);
    }

    /// Each segment stores a row once, or lane by lane if it does not write all of them.
    fn rewrite_stores(&mut self, writes: &Writes) {
        let stores = &self.side.stores;
        let moved = writes.all.iter().filter(|write| !self.remains[stores[write.store].varying]);
        let mut moved: Vec<((usize, u32), &Write)> =
            moved.filter_map(|it| Some((self.layout.find(it.slot)?, it))).collect();
        moved.sort_unstable_by_key(|&(place, write)| (write.segment, place));
        for run in moved.chunk_by(|a, b| (a.1.segment, a.0.0) == (b.1.segment, b.0.0)) {
            let ((row, _), first) = run[0];
            let last = &stores[run.iter().map(|it| it.1.store).max().unwrap_or_default()];
            let anchor = if first.segment == FINAL { self.stage.scan.exit } else { last.id };
            let is_whole = run.len() == self.layout.rows[row].slots.len();
            for part in run.chunks(if is_whole { run.len() } else { 1 }) {
                let (pointer, ty) = self.pointer(anchor, last, row, (!is_whole).then_some(part[0].0.1));
                let resolved = |Lane { value, index }| Some(Lane { value: self.m.resolve(value), index });
                let lanes: SmallVec<[Option<Lane>; 4]> = part.iter().map(|it| resolved(it.1.lane)).collect();
                let value = gather(self.m, anchor, ty, &lanes);
                self.m.emit_before(anchor, Op::Store, Id::NONE, &[pointer, value], &[]);
                self.note(Change::Wiring);
            }
        }
    }

    fn remove_old(&mut self) {
        if !self.remains.contains(&false) {
            return;
        }
        for &(user, varying) in &self.side.users {
            if self.remains[varying] || self.m.op(user) == Op::Nop {
                continue;
            }
            self.m.remove(user);
            self.change = self.change.max(Change::Stores);
        }
        for (varying, _) in self.side.interface.varyings.iter().zip(&self.remains).filter(|it| !it.1) {
            self.m.discard(varying.id);
        }
        self.note(Change::Declarations);
    }
}
