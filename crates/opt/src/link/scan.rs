//! Finds every access of a stage to its varyings.

use spirhone_ir::{Access as Memory, Block, Func, Id, Module, Props, Table};
use spirhone_spirv::{Decoration, Op, StorageClass};

use super::demand::Demand;
use super::lanes::{self, Mask};
use super::pointer::Pointer;
use super::report::Size;
use super::stage::Stage;
use super::uniforms::Resource;
use super::varying::{Facts, Interface, Piece, SlotIndex, Varying};
use crate::analysis::base_of;

/// A load or a store of a piece, or of one lane of it.
#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub id: Id,
    pub varying: usize,
    pub piece: usize,
    /// The piece's lane that is the value's first.
    pub first: u32,
    /// The value's lanes that are stored, or that are used.
    pub lanes: Mask,
    /// The index in the outer array, if there is one.
    pub vertex: Id,
    /// Stores of one segment run together, for one vertex, and nothing between them sees an output.
    pub segment: u32,
    /// It runs exactly once in every invocation.
    pub is_certain: bool,
    /// See [`Demand::is_frozen`]. Only for the load of an input.
    pub is_frozen: bool,
}

/// The inputs or the outputs of a stage, and what it does with them.
#[derive(Default)]
pub struct Side {
    pub interface: Interface,
    pub loads: Vec<Access>,
    pub stores: Vec<Access>,
    /// Every instruction that takes a pointer into a varying, in order, with the varying.
    pub users: Vec<(Id, usize)>,
    /// Loads and stores of several pieces, with the varying.
    pub aggregates: Vec<(Id, usize)>,
    /// By slot of the inputs, the type of a piece that it is read from.
    readers: Vec<Id>,
}

impl Side {
    pub fn varying(&self, access: &Access) -> &Varying {
        &self.interface.varyings[access.varying]
    }

    pub fn piece(&self, access: &Access) -> &Piece {
        &self.interface.pieces[access.piece]
    }

    /// The lanes of an access's value that count, each with its slot.
    pub fn slots(&self, access: &Access) -> impl Iterator<Item = (u32, SlotIndex)> + Clone + '_ {
        let (piece, first) = (self.piece(access), access.first);
        lanes::lanes_in(access.lanes).map(move |lane| (lane, piece.slot(first + lane)))
    }

    /// The type of a piece through which a load names an input slot, if any does.
    pub fn read_as(&self, slot: SlotIndex) -> Option<Id> {
        self.readers.get(slot)?.get()
    }

    fn narrow_loads(&mut self, m: &Module, demand: &Demand) {
        for load in &mut self.loads {
            load.lanes &= demand.lanes(load.id);
            load.is_frozen = demand.is_frozen(m, load.id);
        }
        let mut readers = std::mem::take(&mut self.readers);
        readers.resize(self.interface.slot_bound(), Id::NONE);
        for load in &self.loads {
            self.slots(load).for_each(|(_, slot)| readers[slot] = self.piece(load).ty);
        }
        self.readers = readers;
    }
}

#[derive(Default)]
pub struct Scan {
    pub inputs: Side,
    pub outputs: Side,
    /// The uniform blocks that are read, and whether on every path.
    pub resources: Vec<(Id, Resource, bool)>,
    /// The entry function, then those that it reaches.
    pub functions: Vec<Func>,
    /// The last instruction that runs in every invocation.
    pub exit: Id,
    pub size: Size,
}

/// The tables by id that a scan needs. Stages share them, since a module may have very many.
#[derive(Default)]
pub struct Scanner {
    found: Scan,
    demand: Demand,
    pointers: Table<Id, Pointer>,
    /// For a variable, one more than its index in `resources`; for a function, that it is listed.
    seen: Table<Id, u32>,
    /// For a variable, the last entry point that lists it, and whether another does.
    owners: Table<Id, (Id, bool)>,
    segment: u32,
    segment_vertex: Id,
}

/// A variable that cannot be linked, and why.
pub type Unfit = (Id, &'static str);

impl Scanner {
    /// Comes before the scans of a module's stages.
    pub fn begin_module(&mut self, m: &Module) {
        self.owners.clear();
        for &entry in m.entry_points.iter().filter(|_| m.entry_points.len() > 1) {
            for &id in &m.args(entry)[1..] {
                let (owner, is_shared) = self.owners.get(id);
                self.owners.set(id, (entry, is_shared || (owner.is_some() && owner != entry)));
            }
        }
    }

    pub fn scan(&mut self, m: &Module, stage: &mut Stage, fast_math: bool) -> Result<(), Unfit> {
        std::mem::swap(&mut self.found, &mut stage.scan);
        let result = self.declare(m, stage).map(|()| self.walk(m, m.entry_function(stage.entry)));
        std::mem::swap(&mut self.found, &mut stage.scan);
        if result.is_ok() && !stage.scan.inputs.loads.is_empty() {
            self.demand.find(m, stage, fast_math);
            stage.scan.inputs.narrow_loads(m, &self.demand);
        }
        result
    }

    fn side(&mut self, is_output: bool) -> &mut Side {
        if is_output { &mut self.found.outputs } else { &mut self.found.inputs }
    }

    fn declare(&mut self, m: &Module, stage: &Stage) -> Result<(), Unfit> {
        for side in [&mut self.found.inputs, &mut self.found.outputs] {
            side.interface.clear();
            side.loads.clear();
            side.stores.clear();
            side.users.clear();
            side.aggregates.clear();
            side.readers.clear();
        }
        self.pointers.clear();
        for &id in &m.args(stage.entry)[1..] {
            let (is_output, is_linked) = match m.storage_class(m.ty(id)) {
                Some(StorageClass::Input) if stage.has_producer => (false, true),
                Some(StorageClass::Output) => (true, stage.has_consumer),
                _ => continue,
            };
            if self.pointers.get(id).varying != 0 {
                continue;
            }
            let is_shared = self.owners.get(id).1;
            let interface = &mut self.side(is_output).interface;
            if !is_linked {
                if m.has_decoration(id, Decoration::Invariant) || is_invariant_block(m, id) {
                    interface.facts |= Facts::INVARIANT;
                }
                continue;
            }
            if !interface.add(m, stage.model, id).map_err(|cause| (id, cause))? {
                continue;
            }
            let count = interface.varyings.len();
            let varying = &mut interface.varyings[count - 1];
            if is_shared {
                varying.facts |= Facts::WHOLE | Facts::FIXED | Facts::KEPT | Facts::ESCAPES;
            }
            let pointer = Pointer::to(varying, count - 1, is_output);
            self.pointers.set(id, pointer);
        }
        Ok(())
    }

    fn walk(&mut self, m: &Module, entry: Func) {
        self.found.resources.clear();
        self.seen.clear();
        self.found.functions.clear();
        self.found.functions.push(entry);
        (self.found.size, self.found.exit) = (Size::default(), Id::NONE);
        let mut next = 0;
        while let Some(&func) = self.found.functions.get(next) {
            let mut may_have_left = next > 0;
            self.found.size.instructions += m[func].locals.len();
            for &block in &m[func].blocks {
                let is_certain = !may_have_left && m[block].at.parent.is_none() && !m[block].is_loop_header();
                self.walk_block(m, block, is_certain);
                if is_certain {
                    self.found.exit = m.terminator(block);
                }
                may_have_left |= m[block].succs().is_empty() && m[block].at.reachable;
            }
            next += 1;
        }
    }

    fn end_segment(&mut self) {
        (self.segment, self.segment_vertex) = (self.segment.wrapping_add(1), Id::NONE);
    }

    fn walk_block(&mut self, m: &Module, block: Block, is_certain: bool) {
        self.end_segment();
        self.found.size.instructions += usize::from(m[block].is_header());
        for id in m.insts(block) {
            let effects = m.effects(id);
            self.found.size.instructions += usize::from(!m[id].is_debug_record());
            self.found.size.arithmetic += usize::from(is_arithmetic(m, id));
            match m.op(id) {
                Op::Load => self.note_resource(m, base_of(m, m.arg(id, 0)), is_certain),
                Op::FunctionCall if std::mem::replace(self.seen.entry(m.arg(id, 0)), 1) == 0 => {
                    self.found.functions.push(m.function_of(m.arg(id, 0)))
                }
                _ => {}
            }
            if effects.has(Props::SPECULATABLE) && effects.cost > 0 && m.op(id) != Op::Select {
                continue;
            }
            if !matches!(effects.access, Memory::None | Memory::Load | Memory::Store) {
                self.end_segment();
            }
            for (position, &arg) in m.args(id).iter().enumerate() {
                let pointer = self.pointers.get(arg);
                if pointer.varying != 0 {
                    self.visit_user(m, id, position, pointer, is_certain);
                }
            }
        }
    }

    fn note_resource(&mut self, m: &Module, variable: Id, is_certain: bool) {
        if m[variable].block.is_some() {
            return;
        }
        if self.seen.get(variable) == 0 {
            let resource = Resource::of(m, variable);
            self.found.resources.extend(resource.map(|resource| (variable, resource, false)));
            self.seen.set(variable, resource.map_or(u32::MAX, |_| self.found.resources.len() as u32));
        }
        if let Some(known) = self.found.resources.get_mut(self.seen.get(variable) as usize - 1) {
            known.2 |= is_certain;
        }
    }

    fn visit_user(&mut self, m: &Module, id: Id, position: usize, pointer: Pointer, is_certain: bool) {
        let (varying, op) = (usize::from(pointer.varying) - 1, m.op(id));
        self.side(pointer.is_output).users.push((id, varying));
        let piece = usize::from(pointer.pieces.0);
        let is_leaf = !pointer.lacks_vertex
            && usize::from(pointer.depth) == self.side(pointer.is_output).interface.pieces[piece].path.len();
        let facts = match (op, position) {
            _ if m[id].is_debug_record() => return,
            (Op::AccessChain | Op::InBoundsAccessChain, 0) => {
                let pieces = &self.side(pointer.is_output).interface.pieces;
                let inner =
                    m.args(id)[1..].iter().fold(pointer, |outer, &index| outer.index(m, pieces, index));
                self.pointers.set(id, inner);
                Facts::empty()
            }
            (Op::Load | Op::Store, 0) if m.lits(id).is_empty() && !pointer.is_dynamic && is_leaf => {
                self.note_access(m, id, pointer, is_certain);
                if op == Op::Load { Facts::LOADED } else { Facts::empty() }
            }
            (Op::Load | Op::Store, 0) if m.lits(id).is_empty() => {
                if !pointer.is_dynamic {
                    self.side(pointer.is_output).aggregates.push((id, varying));
                }
                Facts::WHOLE | if op == Op::Load { Facts::READ_ANYWHERE } else { Facts::WRITTEN_ANYWHERE }
            }
            _ => Facts::WHOLE | Facts::ESCAPES | Facts::READ_ANYWHERE | Facts::WRITTEN_ANYWHERE,
        };
        self.side(pointer.is_output).interface.varyings[varying].facts |= facts | Facts::USED;
    }

    fn note_access(&mut self, m: &Module, id: Id, pointer: Pointer, is_certain: bool) {
        let (is_store, vertex) = (m.op(id) == Op::Store, pointer.vertex);
        let is_other_vertex =
            vertex.is_some() && self.segment_vertex.get().is_some_and(|known| known != vertex);
        if pointer.is_output && (!is_store || is_other_vertex) {
            self.end_segment();
        }
        if is_store && vertex.is_some() {
            self.segment_vertex = vertex;
        }
        let access = Access {
            id,
            varying: usize::from(pointer.varying) - 1,
            piece: pointer.pieces.0.into(),
            first: pointer.lane.unwrap_or(0).into(),
            lanes: lanes::all_of(m, if is_store { m.arg(id, 1) } else { id }),
            vertex,
            segment: self.segment,
            is_certain,
            is_frozen: false,
        };
        let side = self.side(pointer.is_output);
        if is_store { &mut side.stores } else { &mut side.loads }.push(access);
    }
}

fn is_invariant_block(m: &Module, variable: Id) -> bool {
    m.pointee(m.ty(variable)).is_some_and(|ty| m.traits(ty).contains(spirhone_ir::Traits::INVARIANT))
}

/// Whether an instruction computes with numbers, and does not only move them.
#[inline]
pub fn is_arithmetic(m: &Module, id: Id) -> bool {
    let effects = m.effects(id);
    effects.cost > 0 && (effects.has(Props::SPECULATABLE) || effects.has(Props::LANEWISE))
}
