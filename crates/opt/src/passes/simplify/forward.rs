//! Forwards stored and loaded values to later loads, and drops stores that change nothing.
//!
//! The walk logs each write that it passes, and at a loop's header all that the loop may write. In
//! structured order, every write that can run between a dominating access and a load is thus logged
//! between them. A load looks back through the log, a bounded number of entries, for its value.

use smallvec::SmallVec;
use spirhone_ir::{Access, Block, Flags, Func, Id, Module, Table, Traits};
use spirhone_spirv::Op;

use super::Builder;
use crate::analysis::{Footprint, Kind, Place, Relation, Spaces, Touch};
use crate::{Context, Work};

/// How many writes, and how many loads of its root, a load looks back over.
const WRITE_WINDOW: usize = 96;
const LOAD_WINDOW: usize = 8;

/// An index into the log, which is also a time. Zero is before everything.
type Time = u32;

#[derive(Clone, Copy, Default)]
struct Event {
    place: Place,
    /// What the place holds from here on, if that is known, and in which block.
    value: Id,
    block: Block,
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
pub struct Forwarder {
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
struct Known {
    /// An access to the place or to more, and whether it is a store.
    whole: Option<(Event, bool)>,
    /// Later stores to its members.
    members: SmallVec<[(u32, Id); 4]>,
}

fn space_index(place: Place) -> usize {
    place.spaces.bits().trailing_zeros() as usize % 8
}

impl Forwarder {
    pub fn begin(&mut self, m: &Module, cx: &mut Context, func: Func) {
        self.log.clear();
        self.log.push(Event::default());
        self.spaces = Default::default();
        for table in [&mut self.last_write, &mut self.last_load, &mut self.last_load_through] {
            table.clear();
        }
        self.loop_index.clear();
        self.loop_writes.clear();
        if !cx.does(Work::FORWARD_MEMORY) {
            return;
        }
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

    fn wipe(&mut self, spaces: Spaces) {
        let now = self.now(Event::default());
        for space in spaces.iter() {
            self.spaces[space.bits().trailing_zeros() as usize].wiped = now;
        }
    }

    fn write(&mut self, place: Place, value: Id, block: Block) {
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

    fn loaded(&mut self, m: &Module, place: Place, pointer: Id, value: Id, block: Block) {
        let now =
            self.now(Event { place, value, block, of_root: self.last_load.get(place.root), of_space: 0 });
        self.last_load_through.set(pointer, now);
        if m.member_count(place.ty).is_some() || m.op(pointer) != Op::Variable {
            self.last_load.set(place.root, now);
        }
    }

    /// The writes that may concern `place`, newest first, and the time up to which they are all.
    fn writes(&self, place: Place) -> (impl Iterator<Item = (Time, &Event)>, Time) {
        let (space, alone) = (self.spaces[space_index(place)], place.is_unaliased());
        let first = if alone { self.last_write.get(place.root) } else { space.last_write };
        let earlier = move |&time: &Time| {
            Some(if alone { self.log[time as usize].of_root } else { self.log[time as usize].of_space })
        };
        let writes = std::iter::successors(Some(first), earlier).map(|time| (time, &self.log[time as usize]));
        (writes, if alone { space.wiped.max(space.stray) } else { space.wiped })
    }

    fn lookup(&self, m: &Module, cx: &Context, place: Place, pointer: Id, block: Block) -> Option<Known> {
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
fn can_read_back(cx: &Context, place: Place) -> bool {
    let dropped = place.spaces == Spaces::BUFFER && cx.memory.has_helper_invocations;
    !dropped && !place.kind.contains(Kind::ROBUST | Kind::UNBOUNDED)
}

impl Builder<'_> {
    #[inline]
    pub(super) fn load(&mut self, id: Id) -> Id {
        let place = self.cx.memory.accessed(self.m, id, 0);
        self.anchor = id;
        if place.is(Kind::CONSTANT) && self.does(Work::NUMBER_VALUES) {
            return self.load_constant(id, place);
        }
        if !self.does(Work::FORWARD_MEMORY)
            || !place.is_plain()
            || self.m[id].flags.contains(Flags::DECORATED)
        {
            return id;
        }
        let (pointer, block) = (self.m.arg(id, 0), self.m[id].block);
        let known = self.state.memory.lookup(self.m, self.cx, place, pointer, block);
        let value = known
            .and_then(|known| self.rebuild(id, place, known))
            .filter(|&value| self.may_stand_for(id, value))
            .unwrap_or(id);
        self.state.memory.loaded(self.m, place, pointer, value, block);
        value
    }

    /// A relaxed load may have lost bits that a full one keeps.
    fn may_stand_for(&self, load: Id, value: Id) -> bool {
        let m = &*self.m;
        let coarser =
            m.op(value) == Op::Load && (m[value].flags - m[load].flags).contains(Flags::RELAXED_PRECISION);
        m.ty(value) == m.ty(load) && !(coarser && m.arg(value, 0) == m.arg(load, 0))
    }

    fn rebuild(&mut self, load: Id, place: Place, known: Known) -> Option<Id> {
        let ty = self.m.ty(load);
        let splits = |m: &Module, ty: Id| !m.traits(ty).contains(Traits::STORAGE_ONLY);
        if self.m.member_count(ty) == Some(known.members.len() as u32)
            && !known.members.is_empty()
            && splits(self.m, ty)
        {
            let mut members = known.members;
            members.sort_unstable();
            let members: SmallVec<[Id; 4]> = members.iter().map(|member| member.1).collect();
            return Some(self.make(Op::CompositeConstruct, ty, &members));
        }
        let (event, _) =
            known.whole.filter(|&(event, stored)| !stored || can_read_back(self.cx, event.place))?;
        if event.place.depth() == place.depth() && known.members.is_empty() {
            return Some(event.value);
        }
        // Part of a load that is partly out of bounds need not be what a load of that part gives.
        if known.members.len() > 2
            || !splits(self.m, event.place.ty)
            || event.place.kind.contains(Kind::ROBUST | Kind::UNBOUNDED)
        {
            return None;
        }
        let Some(path) = self.cx.memory.constant_path(self.m, event.place, place) else {
            return self.load_from_source(load, event, place).filter(|_| known.members.is_empty());
        };
        let whole = if path.is_empty() {
            event.value
        } else {
            self.make_with(Op::CompositeExtract, ty, &[event.value], &path)
        };
        Some(known.members.iter().fold(whole, |whole, &(index, member)| {
            self.make_with(Op::CompositeInsert, ty, &[member, whole], &[index])
        }))
    }

    /// Reads an element of a copied array from the read-only memory that it was copied from.
    fn load_from_source(&mut self, load: Id, copy: Event, place: Place) -> Option<Id> {
        // The log has shown that nothing wrote this element, but only for its index's present value.
        let last = self.state.memory.writes(place).0.next()?.1;
        if !place.is_unaliased() || (last.value, last.block) != (copy.value, copy.block) {
            return None;
        }
        let mut indices: SmallVec<[Id; 6]> =
            self.cx.memory.path(place)[copy.place.depth()..].iter().map(|index| index.value).collect();
        let mut source = copy.value;
        while self.m.op(source) != Op::Load {
            let (whole, path) = super::rules::copied_from(self.m, source, 0)?;
            indices.insert_many(0, path.iter().map(|&index| self.m.constant_u32(index)));
            source = whole;
        }
        let pointer = self.m.arg(source, 0);
        let plain = self.m.lits(source).is_empty() && !self.m[pointer].flags.contains(Flags::NON_UNIFORM);
        let class = self
            .m
            .storage_class(self.m.ty(pointer))
            .filter(|_| plain && self.cx.memory.place(self.m, pointer).is(Kind::CONSTANT))?;
        let ty = indices
            .iter()
            .try_fold(self.m.pointee(self.m.ty(pointer))?, |ty, &index| self.m.indexed_type(ty, index))?;
        if ty != self.m.ty(load)
            || self.m.traits(ty).contains(Traits::OPAQUE) && self.cx.goal != crate::Goal::Legality
        {
            return None;
        }
        indices.insert(0, pointer);
        let chain_type = self.m.pointer_type(class, ty);
        let chain = self.make(Op::AccessChain, chain_type, &indices);
        Some(self.load_anew(chain))
    }

    /// Loads from read-only memory, before the anchor.
    fn load_anew(&mut self, pointer: Id) -> Id {
        let ty = self.m.pointee(self.m.ty(pointer)).expect("a typed pointer");
        let id = self.emit(Op::Load, ty, &[pointer], &[]);
        let value = self.number(id);
        self.settle(id, value)
    }

    /// Such loads are pure. Early, a lane is read through its whole vector, so that the loads of
    /// neighbouring lanes become one. The late walk narrows those that stayed alone.
    #[inline]
    fn load_constant(&mut self, id: Id, place: Place) -> Id {
        let (m, pointer) = (&*self.m, self.m.arg(id, 0));
        let widens = m.op(pointer) == Op::AccessChain
            && !self.is_late()
            && self.does(Work::VECTORIZE)
            && !place.is(Kind::UNBOUNDED);
        if widens
            && m.lits(id).is_empty()
            && !(m[id].flags | m[pointer].flags).intersects(Flags::NON_UNIFORM | Flags::DECORATED)
            && let Some(value) = self.load_lane(id, pointer)
        {
            return value;
        }
        self.number(id)
    }

    fn load_lane(&mut self, load: Id, chain: Id) -> Option<Id> {
        let m = &mut *self.m;
        let (&lane, outer) = m.args(chain).split_last().filter(|split| !split.1.is_empty())?;
        let vector =
            outer[1..].iter().try_fold(m.pointee(m.ty(outer[0]))?, |ty, &index| m.indexed_type(ty, index))?;
        let lane = m
            .constant_index(lane)
            .filter(|_| m.op(vector) == Op::TypeVector && !m.traits(vector).contains(Traits::STORAGE_ONLY))?;
        let outer = SmallVec::<[Id; 6]>::from_slice(outer);
        let pointer = match outer[..] {
            [variable] => variable,
            _ => {
                let ty = m.pointer_type(m.storage_class(m.ty(chain))?, vector);
                let id = m.emit_before(load, Op::AccessChain, ty, &outer, &[]);
                let pointer = self.number(id);
                self.settle(id, pointer)
            }
        };
        let whole = self.load_anew(pointer);
        Some(self.make_final(Op::CompositeExtract, self.m.ty(load), &[whole], &[lane]))
    }

    #[inline]
    pub(super) fn store(&mut self, id: Id) {
        if !self.does(Work::FORWARD_MEMORY) {
            return;
        }
        let place = self.cx.memory.accessed(self.m, id, 0);
        let (pointer, value, block) = (self.m.arg(id, 0), self.m.arg(id, 1), self.m[id].block);
        if !place.is_plain() {
            return self.state.memory.write(place, Id::NONE, block);
        }
        let known = self
            .state
            .memory
            .lookup(self.m, self.cx, place, pointer, block)
            .filter(|known| known.members.is_empty());
        let holds_it = known
            .and_then(|known| known.whole)
            .is_some_and(|(event, _)| event.value == value && event.place.depth() == place.depth());
        if holds_it || (self.m.is_undef(value) && place.spaces == Spaces::FUNCTION) {
            self.m.remove(id);
            self.state.outcome.changed = true;
        } else {
            self.state.memory.write(place, value, block);
        }
    }

    pub(super) fn clobber(&mut self, id: Id) {
        if !self.does(Work::FORWARD_MEMORY) {
            return;
        }
        for touch in self.cx.memory.touches(self.m, id) {
            match touch {
                Touch::Write(place) => self.state.memory.write(place, Id::NONE, Block::NONE),
                Touch::WriteAll(spaces) => self.state.memory.wipe(spaces),
                Touch::Read(_) | Touch::ReadAll(_) => {}
            }
        }
    }
}
