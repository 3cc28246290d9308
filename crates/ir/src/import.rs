//! Copies parts of one module into another, on demand.
//!
//! A global is copied when something first names it, so the work is in proportion to the result
//! and not to the source. [`crate::cfg`] does the same for blocks.

use spirhone_spirv::Op;

use crate::cfg::Extraction;
use crate::{Flags, Func, Id, Inst, Location, Module, Table};

/// Keeps its buffers between copies.
#[derive(Default)]
pub struct Importer {
    pub(crate) copies: Table<Id, Id>,
    /// Globals to copy, and whether their operands have been asked for.
    stack: Vec<(Id, bool)>,
    /// The globals for whose decorations that has been done.
    decorated: Table<Id, bool>,
    /// Originals and their copies, which still name the source's ids. They may form cycles.
    unpatched: Vec<(Id, Id)>,
    /// Functions whose bodies are still to be copied.
    functions: Vec<Func>,
    pub(crate) graph: Extraction,
}

/// One copy in progress. `fold` sees each new value once its operands are copied, and before it
/// is in any block or section. It may change the value, or return another to use in its place.
pub struct Import<'a, F> {
    pub from: &'a Module,
    pub to: &'a mut Module,
    /// Whether a branch on a constant is followed to its one target.
    pub decides_branches: bool,
    pub(crate) state: &'a mut Importer,
    pub(crate) fold: F,
    /// The function of `to` that is being filled.
    pub(crate) func: Func,
    keeps_locations: bool,
}

impl Importer {
    /// Leaves `to` with only the version, capabilities, extensions and memory model of `from`.
    pub fn begin<'a, F>(&'a mut self, from: &'a Module, to: &'a mut Module, fold: F) -> Import<'a, F>
    where
        F: FnMut(&mut Module, Id) -> Option<Id>,
    {
        self.copies.clear();
        self.stack.clear();
        self.decorated.clear();
        self.unpatched.clear();
        self.functions.clear();
        to.clear();
        (to.version, to.generator, to.structured) = (from.version, from.generator, from.structured);
        to.capabilities.extend(&from.capabilities);
        let mut import = Import {
            from,
            to,
            decides_branches: false,
            state: self,
            fold,
            func: Func(0),
            keeps_locations: false,
        };
        import.section(&from.extensions, |m| &mut m.extensions);
        import.section(&from.memory_model, |m| &mut m.memory_model);
        import
    }
}

impl<F: FnMut(&mut Module, Id) -> Option<Id>> Import<'_, F> {
    /// Copies the entry points, `roots` and all that they reach, with sources and locations. Debug
    /// records and functions among the roots keep their order. An entry point lists only the variables
    /// that were copied.
    pub fn module(mut self, roots: &[Id]) {
        let from = self.from;
        self.keeps_locations = from.has_locations();
        self.section(&from.imports, |m| &mut m.imports);
        for (&original, &copy) in from.imports.iter().zip(&self.to.imports) {
            self.to.interner.add_set(copy, from.interner.set_of(original));
        }
        self.section(&from.sources, |m| &mut m.sources);
        self.section(&from.processes, |m| &mut m.processes);
        self.section(&from.execution_modes, |m| &mut m.execution_modes);
        self.section(&from.trailer, |m| &mut m.trailer);
        for &root in roots {
            self.value(if from.op(root) == Op::TypeForwardPointer { from.arg(root, 0) } else { root });
        }
        from.entry_points.iter().for_each(|&entry| _ = self.value(from.arg(entry, 0)));
        self.finish();
        for &entry in &from.entry_points {
            let args: Vec<Id> = from.args(entry).iter().filter_map(|&arg| self.copy_of(arg)).collect();
            let copy = self.to.create(Op::EntryPoint, Id::NONE, &args, from.lits(entry));
            self.to.entry_points.push(copy);
        }
    }

    /// Copies all that the copies so far still name.
    pub fn finish(&mut self) {
        loop {
            while let Some((original, copy)) = self.state.unpatched.pop() {
                self.patch(original, copy);
            }
            let Some(func) = self.state.functions.pop() else { return };
            self.function(func);
        }
    }

    pub fn copy_of(&self, original: Id) -> Option<Id> {
        self.state.copies.get(original).get()
    }

    pub fn map(&mut self, original: Id, copy: Id) {
        self.state.copies.set(original, copy);
    }

    /// What stands for a variable or a global, or for any other value that has been mapped.
    #[inline]
    pub fn value(&mut self, original: Id) -> Id {
        match self.copy_of(original) {
            Some(copy) => copy,
            None if original.is_none() => original,
            None if self.from[original].block.is_some() => self.local(original),
            None => self.global(original),
        }
    }

    /// Copies an instruction and maps it. The copy is in no block.
    #[inline]
    pub fn inst(&mut self, original: Id) -> Id {
        let copy = self.raw(original);
        self.patch(original, copy);
        self.map(original, copy);
        copy
    }

    fn local(&mut self, original: Id) -> Id {
        let is_variable = matches!(self.from.op(original), Op::Variable | Op::UntypedVariableKHR);
        assert!(is_variable, "a value is used before it is copied");
        let (copy, func) = (self.inst(original), self.func);
        self.to[copy].block = self.to[func].entry();
        self.to[func].locals.push(copy);
        copy
    }

    fn section(&mut self, originals: &[Id], section: fn(&mut Module) -> &mut Vec<Id>) {
        for &original in originals {
            let copy = self.shell(original);
            section(self.to).push(copy);
        }
    }

    /// A copy whose operands follow later.
    fn shell(&mut self, original: Id) -> Id {
        let copy = self.raw(original);
        self.map(original, copy);
        self.state.unpatched.push((original, copy));
        copy
    }

    /// Operands first. The only cycles among types pass through a forward pointer.
    fn global(&mut self, root: Id) -> Id {
        let from = self.from;
        self.state.stack.push((root, false));
        while let Some((id, is_ready)) = self.state.stack.pop() {
            let is_forward = from[id].flags.contains(Flags::FORWARD);
            match from.op(id) {
                _ if is_ready && is_forward => self.define(id, self.state.copies.get(id)),
                _ if id.is_none() || self.copy_of(id).is_some() => {}
                _ if from[id].flags.contains(Flags::LOCATION) => _ = self.shell(id),
                Op::Function => {
                    let copy = self.shell(id);
                    self.to.register_function(copy);
                    self.state.functions.push(from.function_of(id));
                }
                Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.section(&[id], |m| &mut m.globals),
                _ if is_ready => {
                    let copy = self.raw(id);
                    self.define(id, copy);
                }
                _ => {
                    if is_forward {
                        let copy = self.raw(id);
                        self.map(id, copy);
                        let declaration =
                            self.to.create(Op::TypeForwardPointer, Id::NONE, &[copy], from.lits(id));
                        self.to.globals.push(declaration);
                    }
                    self.state.stack.push((id, true));
                    // What a decoration names must come before its target. Asking once ends any cycle.
                    if from[id].flags.contains(Flags::DECORATED) && self.state.decorated.insert(id) {
                        let named = from.notes(id).flat_map(|note| from.args(note));
                        self.state.stack.extend(named.map(|&operand| (operand, false)));
                    }
                    let operands = from.args(id).iter().rev().copied().chain([from.ty(id)]);
                    self.state.stack.extend(operands.map(|operand| (operand, false)));
                }
            }
        }
        self.state.copies.get(root)
    }

    /// Lists a global whose operands are all mapped, unless an equal one is there.
    fn define(&mut self, original: Id, copy: Id) {
        let (to, copies) = (&mut *self.to, &self.state.copies);
        to[copy].ty = copies.get(to.ty(copy));
        to.args_mut(copy).iter_mut().for_each(|arg| *arg = copies.get(*arg));
        let equal = if to.is_type(copy) {
            to.describe_type(copy);
            let first = to.is_canonical_type(copy).then(|| to.register_global(copy));
            first.filter(|_| !to[copy].flags.contains(Flags::FORWARD))
        } else {
            (self.fold)(to, copy).or_else(|| equal_constant(to, copy))
        };
        let value = equal.unwrap_or(copy);
        self.map(original, value);
        if value == copy {
            self.to.globals.push(copy);
            let line = self.from.location(original).line;
            if self.keeps_locations && line.is_some() {
                let line = self.copy_of(line).unwrap_or_else(|| self.shell(line));
                self.to.set_location(copy, Location { line, ..Location::default() });
            }
        }
    }

    /// Copies an instruction and its notes as they are, with the source's ids.
    #[inline]
    pub(crate) fn raw(&mut self, original: Id) -> Id {
        let copy = self.bare(original);
        let mut last = Id::NONE;
        for note in self.from.notes(original) {
            let new = self.bare(note);
            *(if last.is_none() { &mut self.to[copy].notes } else { &mut self.to[last].next }) = new;
            if self.from[note].arg_count > 0 {
                self.state.unpatched.push((note, new));
            }
            last = new;
        }
        copy
    }

    #[inline]
    fn bare(&mut self, original: Id) -> Id {
        let (inst, start) = (self.from[original], self.to.pool.len() as u32);
        // Too few words to be worth a call of `memcpy`.
        self.from.operands(original).iter().for_each(|&word| self.to.pool.push(word));
        self.to.push_inst(Inst {
            op: inst.op,
            flags: inst.flags - Flags::SPARE_ROOM,
            ty: inst.ty,
            start,
            arg_count: inst.arg_count,
            lit_count: inst.lit_count,
            prev: if inst.flags.contains(Flags::TYPE) { inst.prev } else { Id::NONE },
            ..Inst::UNDEFINED
        })
    }

    #[inline]
    fn patch(&mut self, original: Id, copy: Id) {
        for (index, &arg) in self.from.args(original).iter().enumerate() {
            let value = self.value(arg);
            self.to.set_arg(copy, index, value);
        }
        self.patch_type_and_location(original, copy);
    }

    #[inline]
    pub(crate) fn patch_type_and_location(&mut self, original: Id, copy: Id) {
        self.to[copy].ty = self.value(self.from.ty(original));
        if self.keeps_locations {
            let Location { line, debug_line, scope } = self.from.location(original);
            let [line, debug_line, scope] = [line, debug_line, scope].map(|part| self.value(part));
            self.to.set_location(copy, Location { line, debug_line, scope });
        }
    }
}

/// The first constant with the value of `copy`, unless both have names. It takes the name of `copy`.
fn equal_constant(m: &mut Module, copy: Id) -> Option<Id> {
    let is_plain = (m.is_constant(copy) || m.is_undef(copy)) && !m[copy].flags.intersects(Flags::MEANING);
    let first = is_plain.then(|| m.register_global(copy))?;
    if m[copy].notes.is_some() {
        if m[first].notes.is_some() {
            return None;
        }
        m[first].notes = m[copy].notes;
    }
    Some(first)
}
