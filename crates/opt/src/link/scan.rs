//! Finds every access of a stage to its varyings, and the lanes that it reads.

use spirhone_ir::{Access as Memory, Block, Func, Id, Module, Props, Table};
use spirhone_spirv::{Decoration, ExecutionModel, Op, StorageClass};

use super::lanes::{self, ALL, Mask};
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
}

/// What a pointer is known to point to.
#[derive(Clone, Copy, Default)]
struct Pointer {
    /// One more than the varying's index. Zero for any other value.
    varying: u16,
    is_output: bool,
    pieces: (u16, u16),
    depth: u8,
    lane: Option<u8>,
    lacks_vertex: bool,
    is_dynamic: bool,
    vertex: Id,
}

/// How a value comes to affect a position, or an invariant output.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Influence {
    #[default]
    None,
    Copied,
    Computed,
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
    /// The lanes of each value that are used. Only for a stage whose inputs are linked.
    pub used: Table<Id, Mask>,
    influence: Table<Id, Influence>,
    pointers: Table<Id, Pointer>,
    /// For a variable, one more than its index in `resources`; for a function, that it is listed.
    seen: Table<Id, u32>,
    segment: u32,
    segment_vertex: Id,
}

/// A variable that cannot be linked, and why.
pub type Unfit = (Id, &'static str);

impl Stage {
    pub fn rescan(&mut self, m: &Module, fast_math: bool) -> Result<(), Unfit> {
        let mut scan = std::mem::take(&mut self.scan);
        let result = scan.declare(m, self).map(|()| {
            scan.walk(m, m.entry_function(self.entry));
            if self.has_producer {
                scan.find_used_lanes(m);
                let is_invariant = scan.outputs.interface.facts.contains(Facts::INVARIANT);
                if is_invariant || !(fast_math || self.model == ExecutionModel::Fragment) {
                    scan.find_influence(m, self);
                }
            }
        });
        self.scan = scan;
        result
    }
}

impl Scan {
    /// Whether `value` is, or goes into, arithmetic that must give the same bits in every pipeline.
    pub fn is_frozen(&self, m: &Module, value: Id) -> bool {
        match self.influence.get(value) {
            Influence::Copied => m.op(value) != Op::Load && !lanes::is_move(m, value),
            other => other == Influence::Computed,
        }
    }

    fn side(&mut self, is_output: bool) -> &mut Side {
        if is_output { &mut self.outputs } else { &mut self.inputs }
    }

    fn declare(&mut self, m: &Module, stage: &Stage) -> Result<(), Unfit> {
        for side in [&mut self.inputs, &mut self.outputs] {
            side.interface.clear();
            side.loads.clear();
            side.stores.clear();
            side.users.clear();
            side.aggregates.clear();
        }
        self.pointers.clear();
        self.influence.clear();
        for &id in &m.args(stage.entry)[1..] {
            let (is_output, is_linked) = match m.storage_class(m.ty(id)) {
                Some(StorageClass::Input) if stage.has_producer => (false, true),
                Some(StorageClass::Output) => (true, stage.has_consumer),
                _ => continue,
            };
            if self.pointers.get(id).varying != 0 {
                continue;
            }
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
            if m.entry_points.iter().any(|&other| other != stage.entry && m.args(other).contains(&id)) {
                varying.facts |= Facts::WHOLE | Facts::FIXED | Facts::KEPT | Facts::ESCAPES;
            }
            let pointer = Pointer {
                varying: count as u16,
                is_output,
                pieces: (varying.pieces.start as u16, varying.pieces.end as u16),
                lacks_vertex: varying.vertices.is_some(),
                is_dynamic: varying.is(Facts::OPEN_ENDED),
                ..Pointer::default()
            };
            self.pointers.set(id, pointer);
        }
        Ok(())
    }

    fn walk(&mut self, m: &Module, entry: Func) {
        self.resources.clear();
        self.seen.clear();
        self.used.clear();
        self.functions.clear();
        self.functions.push(entry);
        (self.size, self.exit) = (Size::default(), Id::NONE);
        let mut next = 0;
        while let Some(&func) = self.functions.get(next) {
            let mut may_have_left = next > 0;
            self.size.instructions += m[func].locals.len();
            for &block in &m[func].blocks {
                let is_certain = !may_have_left && m[block].at.parent.is_none() && !m[block].is_loop_header();
                self.walk_block(m, block, is_certain);
                if is_certain {
                    self.exit = m.terminator(block);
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
        self.size.instructions += usize::from(m[block].is_header());
        for id in m.insts(block) {
            let effects = m.effects(id);
            self.size.instructions += usize::from(!m[id].is_debug_record());
            self.size.arithmetic += usize::from(is_arithmetic(m, id));
            match m.op(id) {
                Op::Load => self.note_resource(m, base_of(m, m.arg(id, 0)), is_certain),
                // The backward walk meets a loop's phi after its operands.
                Op::Phi => m.args(id).iter().for_each(|&arg| self.used.set(arg, ALL)),
                Op::FunctionCall if std::mem::replace(self.seen.entry(m.arg(id, 0)), 1) == 0 => {
                    self.functions.push(m.function_of(m.arg(id, 0)))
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
            self.resources.extend(resource.map(|resource| (variable, resource, false)));
            self.seen.set(variable, resource.map_or(u32::MAX, |_| self.resources.len() as u32));
        }
        if let Some(known) = self.resources.get_mut(self.seen.get(variable) as usize - 1) {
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
                Facts::empty()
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
        };
        let side = self.side(pointer.is_output);
        if is_store { &mut side.stores } else { &mut side.loads }.push(access);
    }

    fn find_used_lanes(&mut self, m: &Module) {
        if self.inputs.loads.is_empty() {
            return;
        }
        for id in backwards(m, &self.functions) {
            let wanted = if m.effects(id).has(Props::PURE) { self.used.get(id) } else { ALL };
            if wanted != 0 {
                lanes::for_needed(m, id, wanted, |arg, mask| *self.used.entry(arg) |= mask);
            }
        }
        self.inputs.loads.iter_mut().for_each(|load| load.lanes &= self.used.get(load.id));
    }

    /// Everything counts that is stored, merged or branched on, but for outputs that only colour pixels.
    fn find_influence(&mut self, m: &Module, stage: &Stage) {
        for id in backwards(m, &self.functions).filter(|&id| m.op(id) == Op::Phi) {
            m.args(id).iter().for_each(|&arg| self.influence.set(arg, Influence::Computed));
        }
        for id in backwards(m, &self.functions) {
            let passed = match m.op(id) {
                Op::Store => {
                    let target = self.pointers.get(m.arg(id, 0));
                    match self.outputs.interface.varyings.get(usize::from(target.varying).wrapping_sub(1)) {
                        Some(varying) if !stage.feeds_geometry && !varying.is(Facts::INVARIANT) => continue,
                        _ => Influence::Copied,
                    }
                }
                _ if !m.effects(id).has(Props::REMOVABLE) => Influence::Computed,
                _ if lanes::is_move(m, id) || self.influence.get(id) == Influence::None => {
                    self.influence.get(id)
                }
                _ => Influence::Computed,
            };
            for &arg in m.args(id) {
                let known = self.influence.entry(arg);
                *known = passed.max(*known);
            }
        }
    }
}

impl Pointer {
    fn index(mut self, m: &Module, pieces: &[Piece], index: Id) -> Self {
        if std::mem::take(&mut self.lacks_vertex) {
            return Self { vertex: index, ..self };
        }
        let (depth, within) = (usize::from(self.depth), &pieces[self.pieces.0.into()..self.pieces.1.into()]);
        let dynamic = Self { is_dynamic: true, ..self };
        let Some(index) = m.constant_index(index).filter(|_| !self.is_dynamic) else { return dynamic };
        if depth == within[0].path.len() {
            return if index < within[0].lanes() {
                Self { lane: Some(index as u8), ..self }
            } else {
                dynamic
            };
        }
        let start = self.pieces.0 + within.partition_point(|piece| piece.path[depth] < index) as u16;
        let end = self.pieces.0 + within.partition_point(|piece| piece.path[depth] <= index) as u16;
        if start < end { Self { pieces: (start, end), depth: self.depth + 1, ..self } } else { dynamic }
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

fn backwards<'m>(m: &'m Module, functions: &'m [Func]) -> impl Iterator<Item = Id> + 'm {
    let blocks = functions.iter().flat_map(|&func| m[func].blocks.iter().rev());
    let insts =
        blocks.flat_map(|&block| std::iter::successors(m.terminator(block).get(), |&id| m[id].prev().get()));
    insts.filter(|&id| !m[id].is_debug_record())
}
