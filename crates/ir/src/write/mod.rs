//! Writes the IR as a binary module.

mod encode;
mod veil;

use spirhone_spirv::debug_info::{DEBUG_NO_LINE, DEBUG_NO_SCOPE};
use spirhone_spirv::{Capability, MAGIC, Op, encode_string};

use self::encode::Numbers;
use crate::notes::FLAG_DECORATIONS;
use crate::{Block, Error, Flags, Func, Id, Key, Location, Module};

/// Writes modules, and keeps its buffers between them.
#[derive(Default)]
pub struct Writer {
    numbers: Numbers,
    /// Whether a global has been written, by id.
    written: Vec<bool>,
    pending: Vec<(Id, usize)>,
    notes: Vec<Id>,
    names: Vec<u32>,
    decorations: Vec<u32>,
    code: Vec<u32>,
    /// The location in force.
    location: Location,
}

impl Module {
    pub fn write(&self) -> Result<Vec<u32>, Error> {
        let mut words = Vec::new();
        Writer::default().write(self, &mut words)?;
        Ok(words)
    }
}

impl Writer {
    /// Replaces the contents of `out` by the module.
    pub fn write(&mut self, m: &Module, out: &mut Vec<u32>) -> Result<(), Error> {
        self.numbers.by_id.clone_from(&m.numbers);
        self.numbers.by_id.resize(m.id_bound(), 0);
        (self.numbers.last, self.numbers.glsl, self.numbers.overflowed) = (0, 0, false);
        if m.has_capability(Capability::LongVectorEXT) {
            // spirv-val 2026.4 checks a shuffle against the id of a long vector's length, not its value.
            let lengths = m
                .globals
                .iter()
                .filter(|&&id| m.op(id) == Op::TypeVectorIdEXT)
                .map(|&id| m.constant_index(m.arg(id, 1)));
            self.numbers.last =
                lengths.map(|length| length.unwrap_or(1024).min(u16::MAX.into())).max().unwrap_or(0);
        }
        self.numbers.last = m.numbers.iter().copied().fold(self.numbers.last, u32::max);
        self.written.clear();
        self.written.resize(m.id_bound(), false);
        self.names.clear();
        self.decorations.clear();
        self.code.clear();
        self.location = Location::default();

        for &id in m.imports.iter().chain(&m.sources).filter(|&&id| m.op(id).info().has_result) {
            self.numbers.of(id);
            self.notes(m, id);
        }
        m.globals.iter().for_each(|&id| self.global(m, id));
        // Imported functions come before those with a body.
        for imported in [true, false] {
            m.functions()
                .filter(|&func| m[func].blocks.is_empty() == imported)
                .for_each(|func| self.function(m, func));
        }
        m.trailer.iter().for_each(|&id| self.inst(m, id));

        out.clear();
        out.extend([MAGIC, m.version.to_word(), m.generator, 0, 0]);
        let numbers = &mut self.numbers;
        m.capabilities.iter().for_each(|capability| numbers.plain(Op::Capability, [capability.0], out));
        m.extensions.iter().chain(&m.imports).for_each(|&id| numbers.encode_rare(m, id, None, out));
        if numbers.glsl != 0 {
            let start = out.len();
            out.extend([0, numbers.glsl]);
            encode_string("GLSL.std.450", out);
            numbers.finish(out, start, Op::ExtInstImport.info().opcode);
        }
        for section in [&m.memory_model, &m.entry_points, &m.execution_modes, &m.sources] {
            section.iter().for_each(|&id| numbers.encode_rare(m, id, None, out));
        }
        out.extend_from_slice(&self.names);
        m.processes.iter().for_each(|&id| numbers.encode_rare(m, id, None, out));
        out.extend_from_slice(&self.decorations);
        out.extend_from_slice(&self.code);
        out[3] = numbers.last + 1;
        match numbers.overflowed {
            true => {
                Err(Error::Limit("an instruction of the result would exceed SPIR-V's 65,535 words".into()))
            }
            false => Ok(()),
        }
    }

    /// The number that `id` has in the module last written, if it is there.
    pub fn number(&self, id: Id) -> Option<u32> {
        self.numbers.by_id.get(id.index()).copied().filter(|&number| number != 0)
    }

    /// Writes a global after those that it names.
    fn global(&mut self, m: &Module, root: Id) {
        let mut current = (root, 0);
        if std::mem::replace(&mut self.written[root.index()], true) {
            return;
        }
        loop {
            let (id, from) = current;
            // Extended instructions are listed in order, and some may refer ahead.
            let waits = |&named: &Id| {
                named.is_some()
                    && !self.written[named.index()]
                    && !matches!(
                        m.op(named),
                        Op::Function
                            | Op::String
                            | Op::ExtInstImport
                            | Op::ExtInst
                            | Op::ExtInstWithForwardRefsKHR
                    )
                    && (!m[named].flags.contains(Flags::FORWARD) || named == m.ty(id))
            };
            let unwritten =
                m.args(id)[from..].iter().position(waits).map(|at| (m.arg(id, from + at), from + at + 1));
            if let Some((named, resume)) = Some((m.ty(id), from)).filter(|ty| waits(&ty.0)).or(unwritten) {
                self.written[named.index()] = true;
                self.pending.push((id, resume));
                current = (named, 0);
                continue;
            }
            self.line(m, id);
            self.inst(m, id);
            let Some(waiting) = self.pending.pop() else { return };
            current = waiting;
        }
    }

    fn inst(&mut self, m: &Module, id: Id) {
        self.numbers.encode(m, id, None, None, &mut self.code);
        self.notes(m, id);
    }

    #[inline(always)]
    fn notes(&mut self, m: &Module, id: Id) {
        if m[id].notes.is_some() || m[id].flags.intersects(Flags::MEANING) {
            self.write_notes(m, id);
        }
    }

    #[inline(never)]
    fn write_notes(&mut self, m: &Module, id: Id) {
        if !m.op(id).info().has_result {
            return;
        }
        let target = self.numbers.of(id);
        let flags = m[id].flags;
        for (flag, kind) in FLAG_DECORATIONS {
            if flags.contains(flag) {
                self.numbers.plain(Op::Decorate, [target, kind.0], &mut self.decorations);
            }
        }
        m.notes(id).for_each(|note| self.notes.push(note));
        while let Some(note) = self.notes.pop() {
            let section = if matches!(m.op(note), Op::Name | Op::MemberName) {
                &mut self.names
            } else {
                &mut self.decorations
            };
            self.numbers.encode(m, note, Some(target), None, section);
        }
    }

    fn function(&mut self, m: &Module, func: Func) {
        let function = &m[func];
        self.line(m, function.id);
        self.inst(m, function.id);
        function.params.iter().for_each(|&param| self.inst(m, param));
        for &block in &function.blocks {
            let label = self.numbers.of(m[block].label);
            self.numbers.plain(Op::Label, [label], &mut self.code);
            self.notes(m, m[block].label);
            if block == function.entry() {
                for &local in &function.locals {
                    self.line(m, local);
                    self.inst(m, local);
                }
            }
            for id in m.insts(block) {
                if m.has_locations() {
                    self.locate(m, id);
                }
                match m.op(id) {
                    Op::Phi => self.phi(m, block, id),
                    _ if m[id].next().is_none() => self.terminator(m, block, id),
                    op if veil::may_refuse_constants(op) => self.veiled(m, id),
                    _ => self.inst(m, id),
                }
            }
            self.location = Location::default();
        }
        self.numbers.plain(Op::FunctionEnd, [], &mut self.code);
        self.location = Location::default();
    }

    fn phi(&mut self, m: &Module, block: Block, id: Id) {
        let (numbers, start) = (&mut self.numbers, self.code.len());
        self.code.extend([0, numbers.of(m.ty(id)), numbers.of(id)]);
        for (&value, &pred) in m.args(id).iter().zip(m[block].preds()) {
            self.code.extend([numbers.of(value), numbers.of(m[pred].label)]);
        }
        numbers.finish(&mut self.code, start, Op::Phi.info().opcode);
        self.notes(m, id);
    }

    fn terminator(&mut self, m: &Module, block: Block, id: Id) {
        let (data, numbers, code) = (&m[block], &mut self.numbers, &mut self.code);
        if data.is_header() {
            let start = code.len();
            code.extend([0, numbers.of(m[data.merge()].label)]);
            code.extend(data.continue_target().get().map(|target| numbers.of(m[target].label)));
            m.merge_control(block).iter().for_each(|&word| code.push(word));
            numbers.finish(code, start, m.op(data.control).info().opcode);
        }
        let Some((&first, others)) = data.succs().split_first() else { return self.inst(m, id) };
        let start = code.len();
        code.push(0);
        m.args(id).iter().for_each(|&arg| code.push(numbers.of(arg)));
        code.push(numbers.of(m[first].label));
        let mut lits = m.lits(id);
        let case_words = if m.op(id) == Op::Switch { lits.len() / others.len().max(1) } else { 0 };
        for &target in others {
            lits[..case_words].iter().for_each(|&word| code.push(word));
            code.push(numbers.of(m[target].label));
            lits = &lits[case_words..];
        }
        lits.iter().for_each(|&word| code.push(word));
        numbers.finish(code, start, m.op(id).info().opcode);
    }

    #[inline]
    fn line(&mut self, m: &Module, id: Id) {
        let line = m.location(id).line;
        if line != self.location.line && !same_operands(m, line, self.location.line) {
            match line.get() {
                Some(line) => self.numbers.encode_rare(m, line, None, &mut self.code),
                None => self.numbers.plain(Op::NoLine, [], &mut self.code),
            }
            self.location.line = line;
        }
    }

    /// Brings the line and the scope up to date. Only `OpLine` may stand among phis.
    fn locate(&mut self, m: &Module, id: Id) {
        self.line(m, id);
        if m.op(id) == Op::Phi {
            return;
        }
        let (new, old) = (m.location(id), self.location);
        for (new, old, reset) in
            [(new.scope, old.scope, DEBUG_NO_SCOPE), (new.debug_line, old.debug_line, DEBUG_NO_LINE)]
        {
            if new == old || same_operands(m, new, old) {
                continue;
            }
            let result = self.numbers.fresh();
            if new.is_some() {
                self.numbers.encode_rare(m, new, Some(result), &mut self.code);
            } else {
                let operands = [self.numbers.of(m.ty(old)), result, self.numbers.of(m.arg(old, 0)), reset];
                self.numbers.plain(Op::ExtInst, operands, &mut self.code);
            }
        }
        self.location = new;
    }
}

fn same_operands(m: &Module, a: Id, b: Id) -> bool {
    a.is_some() && b.is_some() && m.operands(a) == m.operands(b)
}
