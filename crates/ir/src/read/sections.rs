//! Files the instructions outside functions in their sections.

use rustc_hash::FxHashSet;
use spirhone_spirv::{Capability, Class, Decoration, ExtSet, Op};

use super::{Failure, Reading};
use crate::notes::FLAG_DECORATIONS;
use crate::types::declares_type;
use crate::verify::check_global;
use crate::{Access, Error, Flags, Id, effects, limits};

impl Reading<'_> {
    pub(super) fn outside_functions(&mut self, id: Id) -> Result<(), Failure> {
        let op = self.m.op(id);
        let m = &mut *self.m;
        let section = match op {
            Op::Name
            | Op::MemberName
            | Op::Decorate
            | Op::MemberDecorate
            | Op::DecorateId
            | Op::DecorateString
            | Op::MemberDecorateString
            | Op::MemberDecorateIdEXT => return self.note(id),
            // Whether control flow is structured is settled there.
            Op::Capability if !m.memory_model.is_empty() => {
                return Err(self.invalid("OpCapability comes after OpMemoryModel"));
            }
            Op::Capability => {
                let capability = Capability(m.lits(id)[0]);
                m.capabilities.extend((!m.capabilities.contains(&capability)).then_some(capability));
                return Ok(());
            }
            Op::ExtInstImport => {
                let set = ExtSet::from_name(&m.string(id, 0));
                m.interner.add_set(id, set);
                // The writer imports GLSL.std.450 afresh, so no other operand may name this id.
                if set == ExtSet::Glsl {
                    m[id].flags |= Flags::LOCATION
                } else {
                    m.imports.push(id)
                }
                return Ok(());
            }
            Op::Nop | Op::DecorationGroup => return Ok(()),
            Op::GroupDecorate | Op::GroupMemberDecorate => return self.expand_group(id),
            Op::Function => return self.begin_function(id),
            Op::Extension => &mut m.extensions,
            Op::MemoryModel if m.memory_model.is_empty() => {
                m.structured = m.implies_capability(Capability::Shader);
                &mut m.memory_model
            }
            Op::SamplerImageAddressingModeNV if !m.memory_model.is_empty() => &mut m.memory_model,
            Op::EntryPoint => &mut m.entry_points,
            Op::ExecutionMode | Op::ExecutionModeId => &mut m.execution_modes,
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => &mut m.sources,
            Op::ModuleProcessed => &mut m.processes,
            // These spread one definition over several instructions, or make it conditional.
            Op::TypeStructContinuedINTEL
            | Op::ConstantCompositeContinuedINTEL
            | Op::SpecConstantCompositeContinuedINTEL
            | Op::ConditionalExtensionINTEL
            | Op::ConditionalEntryPointINTEL
            | Op::ConditionalCapabilityINTEL => {
                return Err(self.unsupported(op.name().into()));
            }
            _ => return self.global(id),
        };
        section.push(id);
        if self.m[id].arg_count > 0 {
            self.buffers.loose.push(id);
        }
        Ok(())
    }

    /// Types and constants are interned as they are read, by then with all their decorations.
    fn check_undefined(&self, target: Id) -> Result<(), Failure> {
        match self.m.op(self.m.resolve(target)) {
            Op::Nop | Op::DecorationGroup | Op::String | Op::ExtInstImport => Ok(()),
            _ => Err(self.invalid("a decoration comes after the definition of its target")),
        }
    }

    #[inline]
    fn note(&mut self, note: Id) -> Result<(), Failure> {
        let target = self.m.arg(note, 0);
        if !matches!(self.m.op(note), Op::Name | Op::MemberName) {
            self.check_undefined(target)?;
        }
        self.m[note].start += 1;
        self.m[note].arg_count -= 1;
        self.m.attach(target, note);
        if self.m[note].arg_count > 0 {
            self.buffers.loose.push(note);
        }
        Ok(())
    }

    fn expand_group(&mut self, id: Id) -> Result<(), Failure> {
        let group = self.m.arg(id, 0);
        let mut notes: Vec<Id> = self.m.notes(group).collect();
        self.group_decorations += (notes.len() + 1) * self.m[id].arg_count();
        if self.group_decorations > limits::GROUP_DECORATIONS {
            return Err(Box::new(Error::Limit(format!(
                "decoration groups expand past the limit of {} decorations",
                limits::GROUP_DECORATIONS
            ))));
        }
        notes.retain(|&note| self.m.note_decoration(note).is_some());
        notes.reverse();
        for (flag, kind) in FLAG_DECORATIONS {
            if self.m[group].flags.contains(flag) {
                notes.push(self.m.create(Op::Decorate, Id::NONE, &[], &[kind.0]));
            }
        }
        for index in 1..self.m[id].arg_count() {
            let target = self.m.arg(id, index);
            self.check_undefined(target)?;
            self.grouped.push(target);
            for &note in &notes {
                let copy = self.m.duplicate(note);
                if let Some(&member) = self.m.lits(id).get(index - 1) {
                    let op = match self.m.op(note) {
                        Op::Decorate => Op::MemberDecorate,
                        Op::DecorateString => Op::MemberDecorateString,
                        _ => return Err(self.invalid("this decoration group cannot apply to a member")),
                    };
                    self.m.rewrite(copy, op, &[], &[&[member], self.m.lits(note)].concat());
                }
                self.m.attach(target, copy);
            }
        }
        Ok(())
    }

    /// A group may repeat a decoration, or put `Constant` on a parameter. A direct one may not.
    pub(super) fn settle_groups(&mut self) {
        self.grouped.sort_unstable();
        self.grouped.dedup();
        for &target in &self.grouped {
            let mut seen = FxHashSet::default();
            self.m.retain_notes(target, |m, note| seen.insert((m.op(note), m.operands(note).to_vec())));
            if self.m.op(target) == Op::FunctionParameter {
                self.m.undecorate(target, Decoration::Constant);
            }
        }
        let notes = self.grouped.iter().flat_map(|&target| self.m.notes(target));
        self.buffers.loose.extend(notes.filter(|&note| self.m[note].arg_count > 0));
    }

    fn global(&mut self, id: Id) -> Result<(), Failure> {
        if self.track_location(id) {
            return Ok(());
        }
        let op = self.m.op(id);
        let is_graph = op.info().class == Class::Graph && op != Op::GraphConstantARM;
        let is_extended = matches!(op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
        let declares =
            matches!(op, Op::Variable | Op::UntypedVariableKHR | Op::Undef | Op::TypeForwardPointer)
                || (op.info().has_result
                    && effects(op).access == Access::Opaque
                    && !matches!(op, Op::Label | Op::FunctionParameter));
        if self.m.memory_model.is_empty()
            || !(declares || is_graph || (op == Op::CompositeExtract && !self.m.trailer.is_empty()))
        {
            return Err(self.invalid(format!("{} is out of place outside a function", op.name())));
        }
        self.m.resolve_args(id);
        if op == Op::TypeForwardPointer {
            let pointer = self.m.arg(id, 0);
            self.m[pointer].flags |= Flags::FORWARD;
        }
        check_global(self.m, id).map_err(|fault| self.locate(fault))?;
        if is_extended || is_graph || matches!(op, Op::TypeForwardPointer | Op::ConstantFunctionPointerINTEL)
        {
            self.buffers.loose.push(id);
        }
        if declares_type(op) {
            self.m.describe_type(id);
            let first = if self.m.is_canonical_type(id) { self.m.register_global(id) } else { id };
            // A linker may repeat a numeric type. The passes take two values of one shape to have one type.
            let is_numeric =
                matches!(op, Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector | Op::TypeMatrix);
            if first != id && is_numeric {
                self.m.alias(id, first);
                return Ok(());
            }
        } else if (self.m.is_constant(id) || op == Op::Undef)
            && (self.m[id].flags & Flags::MEANING).is_empty()
        {
            let first = self.m.register_global(id);
            if first != id && self.m[id].notes.is_none() {
                self.m.alias(id, first);
                return Ok(());
            }
        }
        self.stamp_location(id);
        let after_code = !self.m.functions.is_empty() || !self.m.trailer.is_empty();
        if is_graph || !declares || (is_extended && after_code) {
            self.m.trailer.push(id)
        } else {
            self.m.globals.push(id)
        }
        Ok(())
    }
}
