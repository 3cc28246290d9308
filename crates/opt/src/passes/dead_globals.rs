//! Removes the types, constants and variables that nothing uses.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Key, Module};
use spirhone_spirv::debug_info::DEBUG_GLOBAL_VARIABLE;
use spirhone_spirv::{BuiltIn, Capability, Decoration, Op, StorageClass};

use crate::{Settings, debug};

#[derive(Default)]
pub struct DeadGlobals {
    live: Vec<bool>,
    pending: Vec<Id>,
}

impl DeadGlobals {
    pub fn run(&mut self, m: &mut Module, settings: &Settings) {
        self.live.clear();
        self.live.resize(m.id_bound(), false);
        // Code only marks what it names, which takes no branch. The globals are followed from there.
        for func in m.functions() {
            let function = &m[func];
            let declared = [function.id]
                .into_iter()
                .chain(function.params.iter().copied())
                .chain(function.locals.iter().copied());
            declared.for_each(|id| self.mark_operands(m, id));
            function.blocks.iter().for_each(|&block| m.insts(block).for_each(|id| self.mark_operands(m, id)));
        }
        for &id in m.execution_modes.iter().chain(&m.sources).chain(&m.trailer) {
            self.keep_operands(m, id);
        }
        for &entry in m.entry_points.iter().filter(|_| settings.preserve_interface) {
            self.keep_operands(m, entry);
        }
        for &id in &m.globals {
            if self.live[id.index()] || is_root(m, settings, id) {
                self.live[id.index()] = true;
                self.pending.push(id);
            }
        }
        while let Some(id) = self.pending.pop() {
            self.keep_operands(m, id);
        }
        for index in 0..m.globals.len() {
            let id = m.globals[index];
            let named = if m.op(id) == Op::TypeForwardPointer { m.arg(id, 0) } else { id };
            if !self.live[named.index()] {
                m.discard(id);
            }
        }
        m.imports.retain(|&import| self.live[import.index()]);
        drop_removed(m);
    }

    #[inline(always)]
    fn mark_operands(&mut self, m: &Module, id: Id) {
        self.live[m.ty(id).index()] = true;
        m.args(id).iter().for_each(|arg| self.live[arg.index()] = true);
        self.keep_attachments(m, id);
    }

    #[inline]
    fn keep(&mut self, id: Id) {
        if !std::mem::replace(&mut self.live[id.index()], true) {
            self.pending.push(id);
        }
    }

    #[inline(always)]
    fn keep_operands(&mut self, m: &Module, id: Id) {
        self.keep(m.ty(id));
        // A variable is not kept for the debugger's sake.
        let describes = m.record_kind(id) == Some(DEBUG_GLOBAL_VARIABLE);
        for &arg in m.args(id).iter().filter(|&&arg| !describes || m.op(arg) != Op::Variable) {
            self.keep(arg);
        }
        self.keep_attachments(m, id);
    }

    #[inline(always)]
    fn keep_attachments(&mut self, m: &Module, id: Id) {
        if m[id].flags.contains(Flags::DECORATED) {
            m.notes(id).flat_map(|note| m.args(note)).for_each(|&arg| self.keep(arg));
        }
        if m.has_locations() {
            let location = m.location(id);
            [location.debug_line, location.scope].into_iter().for_each(|part| self.keep(part));
        }
    }
}

/// Whether a global stays even if nothing names it.
#[inline]
pub fn is_root(m: &Module, settings: &Settings, id: Id) -> bool {
    let decorated = |kind| m[id].flags.contains(Flags::DECORATED) && m.has_decoration(id, kind);
    match m.op(id) {
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR => true,
        Op::Variable | Op::UntypedVariableKHR => match StorageClass(m.lits(id)[0]) {
            StorageClass::Output => true,
            // These ask for a run for each sample, or pass on without an instruction.
            StorageClass::Input => m
                .decorations(id)
                .chain(m.decorations(m.pointee(m.ty(id)).unwrap_or_default()))
                .any(|found| match found.kind {
                    Decoration::BuiltIn => {
                        matches!(BuiltIn(found.lits[0]), BuiltIn::SampleId | BuiltIn::SamplePosition)
                    }
                    kind => matches!(kind, Decoration::Sample | Decoration::PassthroughNV),
                }),
            // Blocks share their memory, so one's initializer shows through the others.
            StorageClass::Workgroup if m.has_capability(Capability::WorkgroupMemoryExplicitLayoutKHR) => {
                m[id].arg_count() > usize::from(m.op(id) == Op::UntypedVariableKHR)
            }
            // `OpTraceNV` names its payload by location.
            StorageClass::RayPayloadKHR | StorageClass::CallableDataKHR => {
                m.has_capability(Capability::RayTracingNV)
            }
            _ => {
                decorated(Decoration::LinkageAttributes)
                    || (settings.preserve_bindings
                        && (decorated(Decoration::Binding) || decorated(Decoration::DescriptorSet)))
            }
        },
        _ => {
            !m.is_type(id)
                && (decorated(Decoration::BuiltIn)
                    || (settings.preserve_spec_constants && decorated(Decoration::SpecId)))
        }
    }
}

/// Takes discarded globals and functions out of the module's lists, interfaces and debug info.
pub fn drop_removed(m: &mut Module) {
    let mut globals = std::mem::take(&mut m.globals);
    globals.retain(|&id| m.op(id) != Op::Nop);
    m.globals = globals;
    for index in 0..m.entry_points.len() {
        let entry = m.entry_points[index];
        if m.args(entry).iter().any(|&arg| m.op(arg) == Op::Nop) {
            let args: SmallVec<[Id; 16]> =
                m.args(entry).iter().copied().filter(|&arg| m.op(arg) != Op::Nop).collect();
            m.rewrite(entry, Op::EntryPoint, &args, &SmallVec::<[u32; 8]>::from_slice(m.lits(entry)));
        }
    }
    if m.imports.is_empty() {
        return;
    }
    let is_bereft = |&id: &Id| m[id].is_debug_record() && m.args(id).iter().any(|&arg| m.op(arg) == Op::Nop);
    let records: Vec<Id> = m.globals.iter().chain(&m.trailer).copied().filter(is_bereft).collect();
    for record in records {
        for index in 0..m[record].arg_count() {
            if m.op(m.arg(record, index)) == Op::Nop {
                let nothing = debug::nothing(m, record);
                m.set_arg(record, index, nothing);
            }
        }
    }
}
