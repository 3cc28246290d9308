//! Finds the instructions that decide where a primitive lands, through data, control or memory.
//!
//! The preamble rounds in its own way. Two passes that must produce the same depths would then differ,
//! unless both have one.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use spirhone_ir::{Access, Block, Flags, Id, Module, Props, Table, Traits};
use spirhone_spirv::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};

use super::program::Program;
use crate::analysis::base_of;

/// What feeds an `Invariant` output, and unless `hoists_position` also what feeds a position or a depth.
pub(super) fn feeders(m: &Module, entry: Id, program: &Program, hoists_position: bool) -> Table<Id, bool> {
    let func = m.entry_function(entry);
    let has_calls = m.body(func).any(|id| m.op(id) == Op::FunctionCall);
    let mut search = Search { has_calls, ..Search::default() };
    let (mut output_writes, mut targets) = (Vec::new(), Targets::default());
    for id in m.body(func).filter(|&id| !m[id].is_debug_record()) {
        if m[id].flags.contains(Flags::INVARIANT) {
            search.reach(id);
        }
        if m.effects(id).has(Props::REMOVABLE) || m.effects(id).has(Props::TERMINATOR) {
            continue;
        }
        for pointer in pointers(m, id) {
            search.writers.entry(search.object(m, pointer)).or_default().push(id);
            if m.storage_class(m.ty(pointer)) == Some(StorageClass::Output) {
                output_writes.push((id, targets.of(m, pointer)));
            }
        }
        if m.effects(id).access != Access::Store {
            search.writers.entry(Id::NONE).or_default().push(id);
        }
    }

    let is_fixed = |target: Target| target.is_invariant || (target.is_position && !hoists_position);
    let writes_position = output_writes.iter().any(|write| write.1.is_position);
    // Such a stage leaves the position to a later one, which may compute it from any output.
    let feeds_later_stage = match m.execution_model(entry) {
        ExecutionModel::TessellationControl | ExecutionModel::TaskEXT | ExecutionModel::TaskNV => true,
        ExecutionModel::Vertex | ExecutionModel::TessellationEvaluation => !writes_position,
        _ => false,
    };
    let pins_all = feeds_later_stage && !hoists_position;
    for (write, target) in output_writes {
        if pins_all || is_fixed(target) {
            search.reach(write);
        }
    }
    let is_output = |&&id: &&Id| m.storage_class(m.ty(id)) == Some(StorageClass::Output);
    let mut outputs = m.args(entry)[1..].iter().filter(is_output);
    if pins_all || (has_calls && outputs.any(|&output| is_fixed(targets.of(m, output)))) {
        search.read(Id::NONE);
    }
    search.run(m, program)
}

/// What a pointer to an output may write.
#[derive(Clone, Copy, Default)]
struct Target {
    is_position: bool,
    is_invariant: bool,
}

/// By variable or type, and by member: `None` stands for all of it. Each one's decorations are read once.
#[derive(Default)]
struct Targets(FxHashMap<(Id, Option<u32>), Target>);

impl Targets {
    fn of(&mut self, m: &Module, pointer: Id) -> Target {
        let variable = base_of(m, pointer);
        let mut ty = m.pointee(m.ty(variable)).unwrap_or_default();
        let mut indices =
            if m.args(pointer).first() == Some(&variable) { &m.args(pointer)[1..] } else { &[] };
        while matches!(m.op(ty), Op::TypeArray | Op::TypeRuntimeArray) {
            (ty, indices) = (m.arg(ty, 0), indices.get(1..).unwrap_or_default());
        }
        let member = indices.first().and_then(|&index| m.constant_index(index));
        let [whole, part] = [self.part(m, variable, None), self.part(m, ty, member)];
        Target {
            is_position: whole.is_position || part.is_position,
            is_invariant: whole.is_invariant || part.is_invariant,
        }
    }

    fn part(&mut self, m: &Module, id: Id, member: Option<u32>) -> Target {
        if let Entry::Vacant(whole) = self.0.entry((id, None)) {
            whole.insert(Target::default());
            let mut mark = |member: Option<u32>, is_position: bool, is_invariant: bool| {
                for key in [(id, None), (id, member)] {
                    let target = self.0.entry(key).or_default();
                    target.is_position |= is_position;
                    target.is_invariant |= is_invariant;
                }
            };
            for found in m.decorations(id) {
                let is_position = found.kind == Decoration::BuiltIn
                    && matches!(BuiltIn(found.lits[0]), BuiltIn::Position | BuiltIn::FragDepth);
                mark(found.member, is_position, found.kind == Decoration::Invariant);
            }
            for (&inner, member) in m.args(id).iter().zip(0..).filter(|_| m.op(id) == Op::TypeStruct) {
                mark(Some(member), false, m.traits(inner).contains(Traits::INVARIANT));
            }
        }
        self.0.get(&(id, member)).copied().unwrap_or_default()
    }
}

fn pointers(m: &Module, id: Id) -> impl Iterator<Item = Id> + '_ {
    m.args(id).iter().copied().filter(|&arg| m.storage_class(m.ty(arg)).is_some())
}

#[derive(Default)]
struct Search {
    has_calls: bool,
    /// By [`Self::object`]. An entry is taken once something that matters reads it.
    writers: FxHashMap<Id, Vec<Id>>,
    found: Table<Id, bool>,
    pending: Vec<Id>,
    /// The blocks for which it matters whether they run.
    deciding: Table<Block, bool>,
    pending_blocks: Vec<Block>,
}

impl Search {
    /// The variable, where nothing else can reach its memory. `NONE` stands for all other memory.
    fn object(&self, m: &Module, pointer: Id) -> Id {
        let variable = base_of(m, pointer);
        let is_own = match m.storage_class(m.ty(variable)).filter(|_| m.op(variable) == Op::Variable) {
            Some(StorageClass::Private | StorageClass::Output) => !self.has_calls,
            Some(StorageClass::Uniform) => {
                m.pointee(m.ty(variable)).is_some_and(|ty| !m.traits(ty).contains(Traits::BUFFER_BLOCK))
            }
            class => matches!(
                class,
                Some(
                    StorageClass::Function
                        | StorageClass::Input
                        | StorageClass::PushConstant
                        | StorageClass::UniformConstant
                )
            ),
        };
        if is_own { variable } else { Id::NONE }
    }

    fn reach(&mut self, id: Id) {
        self.pending.extend(self.found.insert(id).then_some(id));
    }

    fn read(&mut self, object: Id) {
        self.writers.remove(&object).into_iter().flatten().for_each(|writer| self.reach(writer));
    }

    fn decide(&mut self, block: Block) {
        self.pending_blocks.extend(self.deciding.insert(block).then_some(block));
    }

    fn decide_edges(&mut self, m: &Module, block: Block) {
        for &pred in m[block].preds() {
            self.reach(m.terminator(pred));
            self.decide(pred);
        }
    }

    fn run(mut self, m: &Module, program: &Program) -> Table<Id, bool> {
        loop {
            while let Some(id) = self.pending.pop() {
                self.follow(m, id);
            }
            let Some(block) = self.pending_blocks.pop() else { return self.found };
            match m[block].at.merge_of.get().filter(|&header| program.is_closed(m, header)) {
                Some(header) => self.decide(header),
                None => self.decide_edges(m, block),
            }
        }
    }

    fn follow(&mut self, m: &Module, id: Id) {
        let effects = m.effects(id);
        m.args(id).iter().filter(|&&arg| m[arg].block.is_some()).for_each(|&arg| self.reach(arg));
        if m.op(id) == Op::Phi {
            self.decide_edges(m, m[id].block);
        } else if !effects.has(Props::REMOVABLE) {
            self.decide(m[id].block);
        }
        if !matches!(effects.access, Access::None | Access::Store) {
            pointers(m, id).for_each(|pointer| self.read(self.object(m, pointer)));
        }
        if matches!(effects.access, Access::Call | Access::Opaque | Access::ReadsImage) {
            self.read(Id::NONE);
        }
    }
}
