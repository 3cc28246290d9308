//! Forwards stored and loaded values to later loads, and drops stores that change nothing.

use smallvec::SmallVec;
use spirhone_ir::{Block, Flags, Id, Module, Traits};
use spirhone_spirv::Op;

use super::Builder;
use super::access_log::{Event, Known, can_read_back};
use crate::Work;
use crate::analysis::{Kind, Place, Spaces, Touch};

impl Builder<'_> {
    #[inline]
    pub(super) fn load(&mut self, id: Id) -> Id {
        let place = self.cx.memory.accessed(self.m, id, 0);
        self.anchor = id;
        if place.is(Kind::CONSTANT) && self.does(Work::NUMBER_VALUES) {
            return self.load_constant(id, place);
        }
        if !self.state.forwards_memory || !place.is_plain() || self.m[id].flags.contains(Flags::DECORATED) {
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
        if !self.state.forwards_memory {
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
        if !self.state.forwards_memory {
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
