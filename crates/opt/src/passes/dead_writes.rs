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
#[derive(Clone, Default)]
struct Dead {
    places: SmallVec<[Place; 4]>,
    /// Variables that end with the function and are not read again, by their bit.
    variables: u64,
}

#[derive(Default)]
pub struct DeadWrites {
    events: Vec<Event>,
    /// By block index: where its events start, and what is dead on entry, once that is known.
    blocks: Vec<(usize, Option<Dead>)>,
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

impl Dead {
    fn covers(&self, m: &Module, memory: &mut Memory, place: Place, depth: u32) -> bool {
        let mut parts = 0;
        for &dead in self.places.iter().filter(|dead| dead.root == place.root) {
            match memory.relate(dead, place) {
                Relation::Equal | Relation::Contains => return true,
                Relation::Inside => parts += 1,
                Relation::MayOverlap | Relation::Disjoint => {}
            }
        }
        let members = m.member_count(place.ty).filter(|&count| count > 0 && count <= parts && depth < 4);
        members.is_some_and(|count| {
            (0..count).all(|index| {
                let member = memory.member(m, place, index);
                self.covers(m, memory, member, depth + 1)
            })
        })
    }

    fn add(&mut self, place: Place) {
        if self.places.len() == MAX_PLACES {
            self.places.remove(0);
        }
        self.places.push(place);
    }

    /// What overlaps a read is live again. The rest of an aggregate around it stays dead.
    fn read(&mut self, m: &Module, memory: &mut Memory, place: Place) {
        let mut around: SmallVec<[Place; 2]> = SmallVec::new();
        self.places.retain(|dead| {
            let relation = memory.relate(*dead, place);
            around.extend((relation == Relation::Contains).then_some(*dead));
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

    fn meet(&mut self, m: &Module, memory: &mut Memory, other: &Self, bits: &Table<Id, u64>) {
        if self.places.is_empty() && other.places.is_empty() {
            self.variables &= other.variables;
            return;
        }
        let mut in_both = |a: &Self, b: &Self| -> SmallVec<[Place; 4]> {
            let is_dead =
                |place: &Place| b.variables & bits.get(place.root) != 0 || b.covers(m, memory, *place, 0);
            a.places.iter().copied().filter(is_dead).collect()
        };
        let (ours, theirs) = (in_both(self, other), in_both(other, self));
        *self = Self { places: ours, variables: self.variables & other.variables };
        for place in theirs {
            if !self.covers(m, memory, place, 0) {
                self.add(place);
            }
        }
    }

    fn includes(&self, m: &Module, memory: &mut Memory, other: &Self) -> bool {
        other.variables & !self.variables == 0
            && other.places.iter().all(|&place| self.covers(m, memory, place, 0))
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
        let mut end = self.events.len();
        for (index, &block) in m[func].blocks.iter().enumerate().rev() {
            let mut dead = self.after(m, memory, block, crosses_loops);
            for &event in self.events[self.blocks[index].0..end].iter().rev() {
                match event {
                    Event::Store(id, place) => {
                        let is_dead = dead.variables & self.bits.get(place.root) != 0
                            || dead.covers(m, memory, place, 0);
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
            dead.places.drain(..dead.places.len().saturating_sub(MAX_PLACES_AT_BRANCH));
            if m.starts_cycle(block) {
                // In another iteration, an index that the loop computes names another place.
                dead.places.retain(|place| {
                    let values = memory.path(*place).iter().map(|index| index.base).chain([place.root]);
                    values.into_iter().all(|value| m.available_before(value, block))
                });
                settled &=
                    self.blocks[index].1.as_ref().is_some_and(|assumed| dead.includes(m, memory, assumed));
            }
            self.blocks[index].1 = Some(dead);
        }
        settled
    }

    fn bits_in(&self, spaces: Spaces) -> u64 {
        let of = |space: Spaces, bits: u64| if spaces.contains(space) { bits } else { 0 };
        of(Spaces::FUNCTION, self.bits_of_space[0]) | of(Spaces::PRIVATE, self.bits_of_space[1])
    }

    /// What is dead at the end of a block.
    fn after(&self, m: &Module, memory: &mut Memory, block: Block, crosses_loops: bool) -> Dead {
        let mut dead: Option<Dead> = None;
        for &succ in m[block].succs() {
            let mut succ = m[succ].at.index;
            if succ <= m[block].at.index && !crosses_loops {
                return Dead::default();
            }
            // In the first round, the way round a loop looks like the way out of it.
            if self.blocks[succ as usize].1.is_none() {
                succ = m[m[m[block].at.in_loop].merge()].at.index;
            }
            let Some(next) = &self.blocks[succ as usize].1 else { return Dead::default() };
            match &mut dead {
                Some(dead) => dead.meet(m, memory, next, &self.bits),
                None => dead = Some(next.clone()),
            }
        }
        dead.unwrap_or(Dead { places: SmallVec::new(), variables: u64::MAX })
    }
}
