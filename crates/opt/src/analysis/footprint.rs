//! What an instruction, a loop or a whole function may read and write.

use smallvec::SmallVec;
use spirhone_ir::{Access, Func, Id, Key, Module, Props};
use spirhone_spirv::{MemorySemantics, Op};

use super::{Kind, Memory, Place, Relation, Spaces};

/// A footprint lists this many places, then whole spaces.
const MAX_PLACES: usize = 24;
const MAX_PLACES_OF_A_ROOT: usize = 4;

/// One effect on memory. A write may or may not happen.
#[derive(Clone, Copy, Debug)]
pub enum Touch {
    Read(Place),
    Write(Place),
    /// What is there may be seen, here or by another invocation.
    ReadAll(Spaces),
    /// What is there may change, here or by another invocation.
    WriteAll(Spaces),
}

pub type Touches = SmallVec<[Touch; 4]>;

/// An upper bound of fixed size on a set of places.
#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub places: SmallVec<[Place; 2]>,
    pub spaces: Spaces,
}

impl Footprint {
    pub fn add(&mut self, memory: &Memory, mut place: Place) {
        let mut relatives = 0;
        for &known in self.places.iter().filter(|known| known.root == place.root) {
            if known.depth() == 0
                || matches!(memory.relate(known, place), Relation::Equal | Relation::Contains)
            {
                return;
            }
            relatives += 1;
        }
        if relatives == MAX_PLACES_OF_A_ROOT {
            self.places.retain(|known| known.root != place.root);
            place = place.widened();
        }
        if self.places.len() < MAX_PLACES { self.places.push(place) } else { self.spaces |= place.spaces }
    }

    pub fn merge(&mut self, memory: &Memory, other: &Self) {
        self.spaces |= other.spaces;
        other.places.iter().for_each(|&place| self.add(memory, place));
    }
}

/// What a call does, in terms of whole globals and parameters.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    reads: Footprint,
    writes: Footprint,
    has_effects: bool,
}

const SHARED: Spaces =
    Spaces::WORKGROUP.union(Spaces::BUFFER).union(Spaces::OUTPUT).union(Spaces::TASK_PAYLOAD);

const WATCHED: Kind = Kind::VOLATILE.union(Kind::COHERENT);

impl Memory {
    pub fn touches(&mut self, m: &Module, id: Id) -> Touches {
        let mut touches = Touches::new();
        match m.effects(id).access {
            Access::None => {}
            Access::Load => touches.push(Touch::Read(self.accessed(m, id, 0))),
            access @ (Access::Store | Access::Copy) => {
                let place = self.accessed(m, id, 0);
                if access == Access::Copy {
                    touches.push(Touch::Read(self.accessed(m, id, 1)));
                }
                if !place.is_plain() {
                    touches.push(Touch::Read(place));
                }
                touches.push(Touch::Write(place));
            }
            Access::ReadsArgs => self.through_pointers(m, id, false, &mut touches),
            Access::UpdatesArgs => self.through_pointers(m, id, true, &mut touches),
            Access::Atomic => {
                let place = self.place(m, m.arg(id, 0));
                touches.extend([Touch::Read(place), Touch::Write(place)]);
                let compares = matches!(m.op(id), Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak);
                for &semantics in m.args(id).iter().skip(2).take(1 + usize::from(compares)) {
                    synchronize(m, semantics, place.spaces, &mut touches);
                }
            }
            Access::MemoryBarrier => synchronize(m, m.arg(id, 1), Spaces::empty(), &mut touches),
            Access::ControlBarrier => touches.extend([Touch::ReadAll(SHARED), Touch::WriteAll(SHARED)]),
            Access::ReadsImage => touches.push(Touch::Read(Place::IMAGE)),
            Access::WritesImage => touches.push(Touch::Write(Place::IMAGE)),
            Access::EmitsVertex => {
                touches.extend([Touch::ReadAll(Spaces::OUTPUT), Touch::WriteAll(Spaces::OUTPUT)])
            }
            Access::Discards => touches.push(Touch::ReadAll(Spaces::BUFFER)),
            Access::Call if self.summary(m, id).is_some() => self.call(m, id, &mut touches),
            Access::Call | Access::Opaque => {
                let reach = if self.locals_escape { Spaces::all() } else { Spaces::all() - Spaces::FUNCTION };
                touches.extend([Touch::ReadAll(reach), Touch::WriteAll(reach)]);
                self.through_pointers(m, id, true, &mut touches);
            }
        }
        touches
    }

    fn through_pointers(&mut self, m: &Module, id: Id, writes: bool, touches: &mut Touches) {
        for &arg in m.args(id).iter().filter(|&&arg| m.storage_class(m.ty(m.resolve(arg))).is_some()) {
            let place = self.place(m, arg).widened();
            touches.push(Touch::Read(place));
            touches.extend(writes.then_some(Touch::Write(place)));
        }
    }

    fn summary(&self, m: &Module, call: Id) -> Option<&Summary> {
        self.summaries.get(m.function_of(m.arg(call, 0)).index())?.as_ref()
    }

    fn call(&mut self, m: &Module, call: Id, touches: &mut Touches) {
        let summary = self.summary(m, call).expect("a summarized callee").clone();
        let params = &m[m.function_of(m.arg(call, 0))].params;
        let mut here = |place: Place| match params.iter().position(|&param| param == place.root) {
            Some(index) => self.place(m, m.arg(call, index + 1)).widened(),
            None => place,
        };
        touches.extend(summary.reads.places.iter().map(|&place| Touch::Read(here(place))));
        touches.extend(summary.writes.places.iter().map(|&place| Touch::Write(here(place))));
        touches.extend([Touch::ReadAll(summary.reads.spaces), Touch::WriteAll(summary.writes.spaces)]);
    }

    /// Whether `id` may go if its result is unused.
    #[inline]
    pub fn is_removable(&mut self, m: &Module, id: Id) -> bool {
        let effects = m.effects(id);
        match effects.access {
            Access::Call => self.summary(m, id).is_some_and(|summary| !summary.has_effects),
            _ if !effects.has(Props::REMOVABLE) => false,
            Access::None => true,
            // A loop may be waiting for another invocation to change what it reads.
            _ if m[m[id].block].at.in_loop.is_some() => !self.source_kind(m, id).intersects(WATCHED),
            _ => !self.source_kind(m, id).contains(Kind::VOLATILE),
        }
    }

    /// What a read goes to. An image or a matrix is read through a handle or a pointer, with a mask
    /// that may say volatile.
    #[inline]
    fn source_kind(&mut self, m: &Module, id: Id) -> Kind {
        let source = m.resolve(m.arg(id, 0));
        let (pointer, mask) = match m.effects(id).access {
            Access::Load => return self.accessed(m, id, 0).kind,
            Access::ReadsImage if m.op(source) != Op::Load => return Kind::VOLATILE,
            Access::ReadsImage => (m.arg(source, 0), spirhone_spirv::ImageOperands::VolatileTexel.0),
            _ => (source, spirhone_spirv::MemoryAccess::Volatile.0),
        };
        let marked = m.lits(id).first().is_some_and(|operands| operands & mask != 0);
        self.place(m, pointer).kind | if marked { Kind::VOLATILE } else { Kind::empty() }
    }

    /// Records what a call of `func` does. Until then, it may do anything.
    pub fn summarize(&mut self, m: &Module, func: Func) {
        if m[func].blocks.is_empty() {
            return;
        }
        self.begin_pass();
        let mut summary = Summary::default();
        let is_local = |place: Place| place.is(Kind::VARIABLE) && place.spaces == Spaces::FUNCTION;
        for id in m.body(func).filter(|&id| !m[id].is_debug_record()) {
            let effects = m.effects(id);
            let stays_inside = match effects.access {
                Access::None if effects.has(Props::TERMINATOR) => true,
                access @ (Access::Store | Access::Copy) => {
                    let place = self.accessed(m, id, 0);
                    is_local(place)
                        && place.is_plain()
                        && (access == Access::Store || self.accessed(m, id, 1).is_plain())
                }
                // The call may be in a loop that waits.
                Access::Load | Access::ReadsImage => !self.source_kind(m, id).intersects(WATCHED),
                _ => self.is_removable(m, id),
            };
            summary.has_effects |= !stays_inside;
            for touch in self.touches(m, id) {
                let (footprint, place) = match touch {
                    Touch::Read(place) => (&mut summary.reads, place),
                    Touch::Write(place) => (&mut summary.writes, place),
                    Touch::ReadAll(spaces) => {
                        summary.reads.spaces |= spaces;
                        continue;
                    }
                    Touch::WriteAll(spaces) => {
                        summary.writes.spaces |= spaces;
                        continue;
                    }
                };
                if !place.is(Kind::VARIABLE | Kind::PARAMETER) {
                    footprint.spaces |= place.spaces;
                } else if !is_local(place) && !place.spaces.is_empty() {
                    footprint.add(self, place.widened());
                }
            }
        }
        if self.summaries.len() <= func.index() {
            self.summaries.resize(m.function_bound(), None);
        }
        self.summaries[func.index()] = Some(summary);
    }
}

/// A release lets others read the named memory, and an acquire lets their writes in.
fn synchronize(m: &Module, semantics: Id, own: Spaces, touches: &mut Touches) {
    use MemorySemantics as S;
    let semantics = S(m.constant_index(m.resolve(semantics)).unwrap_or(u32::MAX));
    let named = [
        (
            S::UniformMemory | S::ImageMemory | S::CrossWorkgroupMemory | S::AtomicCounterMemory,
            Spaces::BUFFER,
        ),
        (S::WorkgroupMemory, Spaces::WORKGROUP | Spaces::TASK_PAYLOAD),
        (S::OutputMemory, Spaces::OUTPUT),
    ];
    let named: Spaces =
        named.into_iter().filter(|entry| semantics.intersects(entry.0)).map(|entry| entry.1).collect();
    let both = S::AcquireRelease | S::SequentiallyConsistent;
    // Old front ends name the memory of a barrier, and no order.
    let unordered_barrier = own.is_empty() && !semantics.intersects(both | S::Acquire | S::Release);
    if unordered_barrier || semantics.intersects(both | S::Release) {
        touches.push(Touch::ReadAll(named | own));
    }
    if unordered_barrier || semantics.intersects(both | S::Acquire) {
        touches.push(Touch::WriteAll(named | own));
    }
}
