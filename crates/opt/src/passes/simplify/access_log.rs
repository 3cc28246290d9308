//! What the walk knows about memory at each point.
//!
//! The walk logs each write that it passes, and at a loop's header all that the loop may write. In
//! structured order, every write that can run between a dominating access and a load is thus logged
//! between them. A load looks back through the log, a bounded number of entries, for its value.

use smallvec::SmallVec;
use spirhone_ir::{Access, Block, Func, Id, Module, Table};
use spirhone_spirv::Op;

use crate::Context;
use crate::analysis::{Footprint, Kind, Place, Relation, Spaces, Touch};

/// How many writes, and how many loads of its root, a load looks back over.
const WRITE_WINDOW: usize = 96;
const LOAD_WINDOW: usize = 8;

/// An index into the log, which is also a time. Zero is before everything.
pub type Time = u32;

#[derive(Clone, Copy, Default)]
pub struct Event {
    pub place: Place,
    /// What the place holds from here on, if that is known, and in which block.
    pub value: Id,
    pub block: Block,
    /// The previous event of the same kind for the root, and the previous write to the space.
    of_root: Time,
    of_space: Time,
}

#[derive(Clone, Copy, Default)]
struct SpaceLog {
    last_write: Time,
    /// The last time that anything in the space may have changed.
    wiped: Time,
    /// The last write through a pointer that may lead into any variable.
    stray: Time,
}

#[derive(Default)]
pub struct AccessLog {
    log: Vec<Event>,
    spaces: [SpaceLog; 8],
    last_write: Table<Id, Time>,
    /// By root, and by pointer.
    last_load: Table<Id, Time>,
    last_load_through: Table<Id, Time>,
    loop_writes: Vec<Footprint>,
    /// One more than a header's index in `loop_writes`.
    loop_index: Table<Block, u32>,
}

/// What the log knows about a place.
#[derive(Default)]
pub struct Known {
    /// An access to the place or to more, and whether it is a store.
    pub whole: Option<(Event, bool)>,
    /// Later stores to its members.
    pub members: SmallVec<[(u32, Id); 4]>,
}

fn space_index(place: Place) -> usize {
    place.spaces.bits().trailing_zeros() as usize % 8
}

impl AccessLog {
    pub fn clear(&mut self) {
        self.log.clear();
        self.log.push(Event::default());
        self.spaces = Default::default();
        for table in [&mut self.last_write, &mut self.last_load, &mut self.last_load_through] {
            table.clear();
        }
        self.loop_index.clear();
        self.loop_writes.clear();
    }

    /// Logs the initializers of the locals, and finds what each loop writes.
    pub fn begin(&mut self, m: &Module, cx: &mut Context, func: Func) {
        for &local in m[func].locals.iter().filter(|&&local| m.op(local) == Op::Variable) {
            if let &[initializer] = m.args(local) {
                self.write(cx.memory.place(m, local), initializer, m[func].entry());
            }
        }
        // Backwards, so that a loop is complete at its header.
        for &block in m[func].blocks.iter().rev().filter(|&&block| m[block].at.in_loop.is_some()) {
            let index = self.footprint_of(m[block].at.in_loop);
            for id in
                m.insts(block).filter(|&id| !matches!(m.effects(id).access, Access::None | Access::Load))
            {
                for touch in cx.memory.touches(m, id) {
                    match touch {
                        Touch::Write(place) => self.loop_writes[index].add(&cx.memory, place),
                        Touch::WriteAll(spaces) => self.loop_writes[index].spaces |= spaces,
                        Touch::Read(_) | Touch::ReadAll(_) => {}
                    }
                }
            }
            if m[block].is_loop_header() && m.outer_loop(block).is_some() {
                let outer = self.footprint_of(m.outer_loop(block));
                let [outer, inner] = self.loop_writes.get_disjoint_mut([outer, index]).expect("two loops");
                outer.merge(&cx.memory, inner);
            }
        }
        cx.memory.forget_pointers();
    }

    fn footprint_of(&mut self, header: Block) -> usize {
        if self.loop_index.get(header) == 0 {
            self.loop_writes.push(Footprint::default());
            self.loop_index.set(header, self.loop_writes.len() as u32);
        }
        self.loop_index.get(header) as usize - 1
    }

    pub fn enter_loop(&mut self, m: &Module, header: Block) {
        let Some(index) = self.loop_index.get(header).checked_sub(1).filter(|_| m.is_structured()) else {
            return self.wipe(Spaces::all());
        };
        let writes = std::mem::take(&mut self.loop_writes[index as usize]);
        self.wipe(writes.spaces);
        writes.places.iter().for_each(|&place| self.write(place, Id::NONE, Block::NONE));
    }

    fn now(&mut self, event: Event) -> Time {
        self.log.push(event);
        self.log.len() as Time - 1
    }

    pub fn wipe(&mut self, spaces: Spaces) {
        let now = self.now(Event::default());
        for space in spaces.iter() {
            self.spaces[space.bits().trailing_zeros() as usize].wiped = now;
        }
    }

    pub fn write(&mut self, place: Place, value: Id, block: Block) {
        if place.spaces.bits().count_ones() != 1 {
            return self.wipe(place.spaces);
        }
        let space = space_index(place);
        let now = self.now(Event {
            place,
            value,
            block,
            of_root: self.last_write.get(place.root),
            of_space: self.spaces[space].last_write,
        });
        self.last_write.set(place.root, now);
        self.spaces[space].last_write = now;
        let local_parameter = place.is(Kind::PARAMETER) && place.spaces == Spaces::FUNCTION;
        if !place.is(Kind::VARIABLE | Kind::EXTERNAL) && !local_parameter {
            self.spaces[space].stray = now;
        }
    }

    pub fn loaded(&mut self, m: &Module, place: Place, pointer: Id, value: Id, block: Block) {
        let now =
            self.now(Event { place, value, block, of_root: self.last_load.get(place.root), of_space: 0 });
        self.last_load_through.set(pointer, now);
        if m.member_count(place.ty).is_some() || m.op(pointer) != Op::Variable {
            self.last_load.set(place.root, now);
        }
    }

    /// The writes that may concern `place`, newest first, and the time up to which they are all.
    pub fn writes(&self, place: Place) -> (impl Iterator<Item = (Time, &Event)>, Time) {
        let (space, alone) = (self.spaces[space_index(place)], place.is_unaliased());
        let first = if alone { self.last_write.get(place.root) } else { space.last_write };
        let earlier = move |&time: &Time| {
            Some(if alone { self.log[time as usize].of_root } else { self.log[time as usize].of_space })
        };
        let writes = std::iter::successors(Some(first), earlier).map(|time| (time, &self.log[time as usize]));
        (writes, if alone { space.wiped.max(space.stray) } else { space.wiped })
    }

    pub fn lookup(&self, m: &Module, cx: &Context, place: Place, pointer: Id, block: Block) -> Option<Known> {
        let covers = |event: &Event| {
            matches!(cx.memory.relate(event.place, place), Relation::Equal | Relation::Contains)
        };
        let reaches = |event: &Event| event.value.is_some() && m.dominates(event.block, block);
        let same_pointer =
            Some(self.last_load_through.get(pointer)).filter(|&time| reaches(&self.log[time as usize]));
        let load = same_pointer.or_else(|| {
            let loads = std::iter::successors(Some(self.last_load.get(place.root)), |&time| {
                Some(self.log[time as usize].of_root)
            });
            let usable = |event: &Event| {
                reaches(event) && covers(event) && cx.memory.constant_path(m, event.place, place).is_some()
            };
            loads
                .take_while(|&time| time != 0)
                .take(LOAD_WINDOW)
                .find(|&time| usable(&self.log[time as usize]))
        });
        let (writes, horizon) = self.writes(place);
        let load = load.filter(|&time| time > horizon);
        let mut known = Known::default();
        for (count, (time, write)) in writes.enumerate() {
            if time <= load.unwrap_or(horizon) {
                known.whole = load.map(|time| (self.log[time as usize], false));
                break;
            }
            match cx.memory.relate(write.place, place) {
                _ if count == WRITE_WINDOW => break,
                Relation::Disjoint => {}
                Relation::Equal | Relation::Contains if reaches(write) => {
                    known.whole = Some((*write, true));
                    break;
                }
                Relation::Inside if reaches(write) && can_read_back(cx, write.place) => {
                    let Some(&[index]) = cx.memory.constant_path(m, place, write.place).as_deref() else {
                        break;
                    };
                    if known.members.iter().all(|member| member.0 != index) {
                        known.members.push((index, write.value));
                    }
                }
                _ => break,
            }
        }
        (known.whole.is_some() || !known.members.is_empty()).then_some(known)
    }
}

/// Whether a load sees a store to `place`. Robust access drops a store out of bounds, and a helper
/// invocation's stores to buffers have no effect.
pub fn can_read_back(cx: &Context, place: Place) -> bool {
    let dropped = place.spaces == Spaces::BUFFER && cx.memory.has_helper_invocations;
    !dropped && !place.kind.contains(Kind::ROBUST | Kind::UNBOUNDED)
}
