//! Removes stores that are overwritten on every path before anything can read them.
//!
//! A backward analysis keeps, for each point, places that are certain to be written before they are
//! read. Forgetting one is always safe, so the set has a fixed size and the pass is linear. A loop
//! starts from the guess that what is dead after it is dead at its header, and is iterated until
//! the guess is justified; if that takes too long, nothing crosses a back edge.

use smallvec::SmallVec;
use spirhone_ir::{Access, Block, Func, Id, Module, Table};
use spirhone_spirv::Op;

use crate::Context;
use crate::analysis::{Kind, Memory, Place, Relation, Spaces, Touch};

const MAX_PLACES: usize = 32;
/// An aggregate with more members is not tracked through them.
const MAX_MEMBERS: u32 = 16;
const MAX_ROUNDS: usize = 4;
/// Places that are carried over a branch, where each is compared with all of the other side's.
const MAX_PLACES_AT_BRANCH: usize = 8;

#[derive(Clone, Copy)]
enum Event {
    /// Certainly writes all of the place.
    Store(Id, Place),
    Read(Place),
    ReadAll(Spaces),
}

/// What is dead at one point.
#[derive(Default)]
struct Dead {
    places: Vec<Place>,
    /// Variables that end with the function and are not read again, by their bit.
    variables: u64,
}

/// A [`Dead`] at the start of a block, with its places in [`DeadWrites::saved`].
#[derive(Clone, Copy)]
struct Saved {
    start: u32,
    len: u32,
    variables: u64,
}

#[derive(Default)]
pub struct DeadWrites {
    events: Vec<Event>,
    /// By block index: where its events start, and what is dead on entry, once that is known.
    blocks: Vec<(usize, Option<Saved>)>,
    saved: Vec<Place>,
    dead: Dead,
    /// Stores by root.
    stores: Table<Id, u32>,
    /// Some store's pointer is of unknown origin.
    has_stray_stores: bool,
    stores_to_workgroup: bool,
    read_roots: Table<Id, bool>,
    bits: Table<Id, u64>,
    /// The bits of the variables in the `Function` and `Private` spaces.
    bits_of_space: [u64; 2],
}

/// Whether all of `place` is among the `dead` places.
fn covers(dead: &[Place], m: &Module, memory: &mut Memory, place: Place, depth: u32) -> bool {
    if dead.iter().any(|dead| dead.is_identical(place)) {
        return true;
    }
    let mut parts = 0;
    for &dead in dead.iter().filter(|dead| dead.root == place.root) {
        match memory.relate(dead, place) {
            Relation::Equal | Relation::Contains => return true,
            Relation::Inside => parts += 1,
            Relation::MayOverlap | Relation::Disjoint => {}
        }
    }
    let members = (parts > 0 && depth < 4).then(|| m.member_count(place.ty)).flatten();
    members.filter(|count| (1..=parts).contains(count)).is_some_and(|count| {
        (0..count).all(|index| {
            let member = memory.member(m, place, index);
            covers(dead, m, memory, member, depth + 1)
        })
    })
}

impl Dead {
    fn add(&mut self, place: Place) {
        if self.places.len() == MAX_PLACES {
            self.places.remove(0);
        }
        self.places.push(place);
    }

    /// What overlaps a read is live again. The rest of an aggregate around it stays dead.
    fn read(&mut self, m: &Module, memory: &mut Memory, place: Place) {
        if self.places.iter().all(|dead| !dead.spaces.intersects(place.spaces)) {
            return;
        }
        let mut around: SmallVec<[Place; 2]> = SmallVec::new();
        self.places.retain(|dead| {
            let relation = memory.relate(*dead, place);
            if relation == Relation::Contains {
                around.push(*dead);
            }
            relation == Relation::Disjoint
        });
        for mut outer in around {
            for index in memory.constant_path(m, outer, place).unwrap_or_default() {
                let count = m.member_count(outer.ty).filter(|&count| count <= MAX_MEMBERS).unwrap_or(0);
                (0..count)
                    .filter(|&sibling| sibling != index)
                    .for_each(|sibling| self.add(memory.member(m, outer, sibling)));
                outer = memory.member(m, outer, index);
            }
        }
    }

    /// Keeps what is dead on another path as well.
    fn meet(
        &mut self,
        m: &Module,
        memory: &mut Memory,
        (other, variables): (&[Place], u64),
        bits: &Table<Id, u64>,
    ) {
        let mut theirs: SmallVec<[Place; MAX_PLACES_AT_BRANCH]> = SmallVec::new();
        for &place in other {
            let is_ours = self.places.iter().any(|ours| ours.is_identical(place));
            if !is_ours
                && (self.variables & bits.get(place.root) != 0 || covers(&self.places, m, memory, place, 0))
            {
                theirs.push(place);
            }
        }
        self.places
            .retain(|&place| variables & bits.get(place.root) != 0 || covers(other, m, memory, place, 0));
        self.variables &= variables;
        for &place in &theirs {
            if !covers(&self.places, m, memory, place, 0) {
                self.add(place);
            }
        }
    }
}

impl DeadWrites {
    /// `ends_invocation` says that `func` is an entry point that nothing calls.
    pub fn run(&mut self, m: &mut Module, cx: &mut Context, func: Func, ends_invocation: bool) -> bool {
        cx.memory.begin_pass();
        let (has_candidates, mut changed) = self.find_candidates(m, cx, func, ends_invocation);
        if !has_candidates {
            return changed;
        }
        let makes_calls = self.collect_events(m, cx, func);
        let mut dead_stores = Vec::new();
        if ends_invocation && !makes_calls && self.stores_to_workgroup {
            self.take_unread_workgroup_stores(&mut dead_stores);
        }
        let has_loops = m[func].blocks.iter().any(|&block| m.starts_cycle(block));
        let mut verdicts = Vec::new();
        let mut round = |crosses_loops: bool| {
            verdicts.clear();
            self.flow(m, cx, func, crosses_loops, &mut |store, is_dead| verdicts.push((store, is_dead)))
        };
        if !(has_loops && m.is_structured() && (0..MAX_ROUNDS).any(|_| round(true))) {
            round(false);
        }
        for (store, is_dead) in verdicts {
            match is_dead {
                true => dead_stores.push(store),
                false => cx.remark(
                    store,
                    "on some path it may be read, or outlive the shader, before it is overwritten",
                ),
            }
        }
        changed |= !dead_stores.is_empty();
        crate::debug::remove_stores(m, func, &dead_stores);
        changed
    }

    /// Removes copies onto themselves. Returns whether any other store could be dead, and whether
    /// anything changed.
    fn find_candidates(
        &mut self,
        m: &mut Module,
        cx: &mut Context,
        func: Func,
        ends_invocation: bool,
    ) -> (bool, bool) {
        self.stores.clear();
        self.bits.clear();
        self.bits_of_space = [0; 2];
        (self.has_stray_stores, self.stores_to_workgroup) = (false, false);
        let (mut any, mut changed) = (false, false);
        let mut cursor = m.body_cursor(func);
        while let Some(id) = cursor.next(m) {
            if !matches!(m.op(id), Op::Store | Op::CopyMemory) {
                continue;
            }
            let place = cx.memory.accessed(m, id, 0);
            if !place.is_plain() {
                cx.remark(id, "it is volatile or coherent");
                continue;
            }
            let source = (m.op(id) == Op::CopyMemory).then(|| cx.memory.accessed(m, id, 1));
            if source
                .is_some_and(|source| source.is_plain() && cx.memory.relate(source, place) == Relation::Equal)
            {
                m.remove(id);
                changed = true;
                continue;
            }
            *self.stores.entry(place.root) += 1;
            self.has_stray_stores |= !place.is(Kind::VARIABLE);
            let ends =
                place.spaces == Spaces::FUNCTION || (place.spaces == Spaces::PRIVATE && ends_invocation);
            let used = self.bits_of_space[0] | self.bits_of_space[1];
            if ends && place.is_unaliased() && self.stores.get(place.root) == 1 && used != u64::MAX {
                self.bits.set(place.root, used + 1);
                self.bits_of_space[usize::from(place.spaces == Spaces::PRIVATE)] |= used + 1;
            }
            self.stores_to_workgroup |= place.spaces == Spaces::WORKGROUP;
            any |= ends || self.stores_to_workgroup || self.stores.get(place.root) > 1;
        }
        (any || cx.remarks.is_some(), changed)
    }

    /// Returns whether the function makes calls.
    fn collect_events(&mut self, m: &Module, cx: &mut Context, func: Func) -> bool {
        let mut makes_calls = false;
        self.events.clear();
        self.saved.clear();
        self.blocks.clear();
        for &block in &m[func].blocks {
            self.blocks.push((self.events.len(), None));
            for id in m.insts(block) {
                let access = m.effects(id).access;
                if access == Access::Load {
                    let place = cx.memory.accessed(m, id, 0);
                    self.events.extend(self.may_be_written(place).then_some(Event::Read(place)));
                }
                if matches!(access, Access::None | Access::Load) {
                    continue;
                }
                makes_calls |= access == Access::Call;
                for touch in cx.memory.touches(m, id) {
                    match touch {
                        Touch::Read(place) if self.may_be_written(place) => {
                            self.events.push(Event::Read(place))
                        }
                        Touch::ReadAll(spaces) => self.events.push(Event::ReadAll(spaces)),
                        Touch::Write(place)
                            if matches!(access, Access::Store | Access::Copy) && place.is_plain() =>
                        {
                            // A volatile source makes a copy stay.
                            let may_go =
                                access == Access::Store || !cx.memory.accessed(m, id, 1).is(Kind::VOLATILE);
                            self.events.extend(may_go.then_some(Event::Store(id, place)));
                        }
                        _ => {}
                    }
                }
            }
        }
        makes_calls
    }

    /// All of a workgroup runs this one function, so what it never reads is dead despite any barrier.
    fn take_unread_workgroup_stores(&mut self, dead_stores: &mut Vec<Id>) {
        self.read_roots.clear();
        for event in &self.events {
            match *event {
                Event::Read(place) if place.is(Kind::VARIABLE) => self.read_roots.set(place.root, true),
                Event::Read(place) if place.spaces.contains(Spaces::WORKGROUP) => return,
                _ => {}
            }
        }
        for event in &mut self.events {
            if let Event::Store(id, place) = *event
                && place.spaces == Spaces::WORKGROUP
                && place.is_unaliased()
                && !self.read_roots.get(place.root)
            {
                dead_stores.push(id);
                *event = Event::ReadAll(Spaces::empty());
            }
        }
    }

    fn may_be_written(&self, place: Place) -> bool {
        !place.spaces.is_empty()
            && (!place.is_unaliased() || self.stores.get(place.root) > 0 || self.has_stray_stores)
    }

    /// One backward round. Returns whether each loop's assumption about its header held.
    fn flow(
        &mut self,
        m: &Module,
        cx: &mut Context,
        func: Func,
        crosses_loops: bool,
        report: &mut dyn FnMut(Id, bool),
    ) -> bool {
        let (memory, mut settled) = (&mut cx.memory, true);
        let (mut end, mut dead) = (self.events.len(), std::mem::take(&mut self.dead));
        for (index, &block) in m[func].blocks.iter().enumerate().rev() {
            self.after(m, memory, block, crosses_loops, &mut dead);
            for &event in self.events[self.blocks[index].0..end].iter().rev() {
                match event {
                    Event::Store(id, place) => {
                        let is_dead = dead.variables & self.bits.get(place.root) != 0
                            || covers(&dead.places, m, memory, place, 0);
                        report(id, is_dead);
                        if !is_dead && !place.is(Kind::INEXACT) && self.stores.get(place.root) > 1 {
                            dead.add(place);
                        }
                    }
                    Event::Read(place) => {
                        dead.read(m, memory, place);
                        dead.variables &= !if place.is(Kind::VARIABLE) {
                            self.bits.get(place.root)
                        } else {
                            self.bits_in(place.spaces)
                        };
                    }
                    Event::ReadAll(spaces) => {
                        dead.places.retain(|place| !place.spaces.intersects(spaces));
                        dead.variables &= !self.bits_in(spaces);
                    }
                }
            }
            end = self.blocks[index].0;
            if dead.places.len() > MAX_PLACES_AT_BRANCH {
                dead.places.drain(..dead.places.len() - MAX_PLACES_AT_BRANCH);
            }
            if m.starts_cycle(block) {
                // In another iteration, an index that the loop computes names another place.
                dead.places.retain(|place| {
                    let values = memory.path(*place).iter().map(|index| index.base).chain([place.root]);
                    values.into_iter().all(|value| m.available_before(value, block))
                });
                settled &= self.at_start(index).is_some_and(|(assumed, variables)| {
                    variables & !dead.variables == 0
                        && assumed.iter().all(|&place| covers(&dead.places, m, memory, place, 0))
                });
            }
            self.blocks[index].1 = Some(self.save(&dead));
        }
        self.dead = dead;
        settled
    }

    /// Neighbouring blocks mostly have the same places, and then share them.
    fn save(&mut self, dead: &Dead) -> Saved {
        let len = dead.places.len();
        let last = &self.saved[self.saved.len().saturating_sub(len)..];
        if last.len() != len || !last.iter().zip(&dead.places).all(|(a, &b)| a.is_identical(b)) {
            self.saved.extend_from_slice(&dead.places);
        }
        Saved { start: (self.saved.len() - len) as u32, len: len as u32, variables: dead.variables }
    }

    fn at_start(&self, block: usize) -> Option<(&[Place], u64)> {
        let Saved { start, len, variables } = self.blocks[block].1?;
        Some((&self.saved[start as usize..][..len as usize], variables))
    }

    fn bits_in(&self, spaces: Spaces) -> u64 {
        let of = |space: Spaces, bits: u64| if spaces.contains(space) { bits } else { 0 };
        of(Spaces::FUNCTION, self.bits_of_space[0]) | of(Spaces::PRIVATE, self.bits_of_space[1])
    }

    /// What is dead at the end of a block.
    fn after(&self, m: &Module, memory: &mut Memory, block: Block, crosses_loops: bool, dead: &mut Dead) {
        dead.places.clear();
        dead.variables = u64::MAX;
        for (nth, &succ) in m[block].succs().iter().enumerate() {
            let succ = m[succ].at.index;
            // In the first round, the way round a loop looks like the way out of it.
            let next = (succ > m[block].at.index || crosses_loops).then(|| {
                self.at_start(succ as usize)
                    .or_else(|| self.at_start(m[m[m[block].at.in_loop].merge()].at.index as usize))
            });
            match next.flatten() {
                Some((places, variables)) if nth == 0 => {
                    dead.places.extend_from_slice(places);
                    dead.variables = variables;
                }
                Some(next) => dead.meet(m, memory, next, &self.bits),
                None => {
                    dead.places.clear();
                    dead.variables = 0;
                    return;
                }
            }
        }
    }
}
