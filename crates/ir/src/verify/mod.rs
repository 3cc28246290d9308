//! Checks what the optimizer relies on: ids, types, dominance and structure.
//!
//! It is not a Vulkan validator. It runs on every input, and after every pass in tests.

mod globals;
mod structure;
mod typing;

use spirhone_spirv::Op;
use spirhone_spirv::debug_info::DEBUG_FUNCTION_DEFINITION;

pub(crate) use globals::check_global;

use crate::{Block, Flags, Func, Id, Module, Table};

/// A rule that an instruction breaks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub inst: Id,
    /// The operand at fault, if it is one operand.
    operand: Id,
    rule: &'static str,
}

impl Fault {
    pub fn new(inst: Id, rule: &'static str) -> Self {
        Self { inst, operand: Id::NONE, rule }
    }

    /// Words the fault, with each id under the number that `number` gives it.
    pub fn describe(&self, m: &Module, number: impl Fn(Id) -> u32) -> String {
        let op = m.op(self.inst);
        let result = if op.info().has_result { format!("%{} = ", number(self.inst)) } else { String::new() };
        let operand = self.operand.get().map_or(String::new(), |id| format!("operand %{} ", number(id)));
        format!("{result}{}: {operand}{}", op.name(), self.rule)
    }
}

type Checked = Result<(), Fault>;

#[inline]
fn require(holds: bool, inst: Id, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(Fault::new(inst, rule)) }
}

#[derive(Default)]
pub struct Verifier {
    /// The values of the current function that the walk has passed.
    defined: Table<Id, bool>,
    pub(crate) allows_like_types: bool,
}

impl Verifier {
    /// Verifies a module that was just read, and commits its functions.
    pub(crate) fn input(&mut self, m: &mut Module, loose: &[Id]) -> Checked {
        for &id in loose {
            m.resolve_args(id);
            globals::check_global_operands(m, id)?;
        }
        self.defined.clear();
        m.entry_points.iter().for_each(|&entry| self.defined.set(m.arg(entry, 0), true));
        for &mode in &m.execution_modes {
            require(self.defined.get(m.arg(mode, 0)), mode, "it must name an entry point")?;
        }
        self.module(m, true)
    }

    /// Verifies a module between passes.
    pub fn verify(&mut self, m: &mut Module) -> Result<(), String> {
        let globals = m.globals.iter().chain(&m.trailer).chain(&m.entry_points).chain(&m.execution_modes);
        let checked = globals.copied().try_for_each(|id| globals::check_global_operands(m, id));
        checked.and_then(|()| self.module(m, false)).map_err(|fault| fault.describe(m, |id| id.0))
    }

    fn module(&mut self, m: &mut Module, is_input: bool) -> Checked {
        for &id in m.entry_points.iter().chain(&m.execution_modes) {
            let function = m.arg(id, 0);
            let has_body = m.op(function) == Op::Function && !m[m.function_of(function)].blocks.is_empty();
            require(has_body, id, "it must name a function of this module")?;
        }
        m.functions().try_for_each(|func| typing::check_signature(m, func))?;
        for func in (0..m.function_bound() as u32).map(Func) {
            if !m[func].blocks.is_empty() {
                let committed = m.commit_checked(func, structure::check);
                committed.map_err(|(block, rule)| Fault::new(m.terminator(block), rule))?;
                self.function(m, func, is_input)?;
            }
        }
        Ok(())
    }

    fn function(&mut self, m: &mut Module, func: Func, is_input: bool) -> Checked {
        self.defined.clear();
        for index in 0..m[func].locals.len() {
            let local = m[func].locals[index];
            require(
                m[local].block == m[func].entry() && m.op(local) != Op::Nop,
                local,
                "it is not in its function's entry block",
            )?;
            self.operands(m, local, m[func].entry(), is_input)?;
            globals::check_variable(m, local)?;
            self.defined.insert(local);
        }
        m[func].params.iter().for_each(|&param| self.defined.set(param, true));
        let mut has_phis = false;
        for index in 0..m[func].blocks.len() {
            let block = m[func].blocks[index];
            let mut cursor = m.cursor(block);
            while let Some(id) = cursor.next(m) {
                if m.op(id) == Op::Phi {
                    has_phis = true;
                    require(
                        m[id].prev.is_none() || m.op(m[id].prev) == Op::Phi,
                        id,
                        "it follows another instruction",
                    )?;
                } else {
                    self.operands(m, id, block, is_input)?;
                    let is_excused = || is_input && self.allows_like_types && typing::has_like_types(m, id);
                    typing::check(m, func, id).or_else(|fault| is_excused().then_some(()).ok_or(fault))?;
                }
                debug_assert_eq!(m[id].block, block);
                self.defined.set(id, true);
            }
        }
        if has_phis {
            if is_input {
                m.resolve_phis(func);
            }
            m[func]
                .blocks
                .iter()
                .try_for_each(|&block| m.phis(block).try_for_each(|phi| self.phi(m, phi)))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn operands(&self, m: &mut Module, id: Id, block: Block, is_input: bool) -> Checked {
        for &arg in m.args(id) {
            if !self.is_available(m, arg, block) {
                return self.doubtful_operands(m, id, block, is_input);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn doubtful_operands(&self, m: &mut Module, id: Id, block: Block, is_input: bool) -> Checked {
        if is_input {
            m.resolve_args(id);
        }
        m.args(id).iter().try_for_each(|&arg| self.operand(m, id, arg, block))
    }

    #[inline(always)]
    fn is_available(&self, m: &Module, value: Id, block: Block) -> bool {
        match m[value].block.get() {
            None => m.is_global(value) && m.op(value) != Op::Function,
            Some(home) => {
                m.op(value) != Op::Nop
                    && self.defined.get(value)
                    && (home == block || m.dominates(home, block))
            }
        }
    }

    fn operand(&self, m: &Module, inst: Id, operand: Id, block: Block) -> Checked {
        let rule = match m.op(operand) {
            _ if self.is_available(m, operand, block) => return Ok(()),
            Op::Function if m.may_name(inst, operand) => return Ok(()),
            Op::Function => "is a function, which this instruction cannot name",
            Op::Nop => "is not defined",
            _ => "is not defined on every path to this use",
        };
        Err(Fault { inst, operand, rule })
    }

    fn phi(&self, m: &Module, phi: Id) -> Checked {
        let preds = m[m[phi].block].preds();
        require(
            m[phi].arg_count() == preds.len() && !preds.is_empty(),
            phi,
            "it needs one value for each predecessor",
        )?;
        for (&value, &pred) in m.args(phi).iter().zip(preds) {
            self.operand(m, phi, value, pred)?;
            require(m.type_of_value(value) == m.ty(phi), phi, "its values must have its type")?;
        }
        Ok(())
    }
}

impl Module {
    /// The type of `id`, or `NONE` if it is no value. A function's own type field is not one.
    #[inline]
    fn type_of_value(&self, id: Id) -> Id {
        if self.op(id) == Op::Function { Id::NONE } else { self.ty(id) }
    }

    /// The call graph finds a function through these, and through no other instruction.
    fn may_name(&self, inst: Id, function: Id) -> bool {
        match self.record_kind(inst) {
            Some(kind) => {
                kind == DEBUG_FUNCTION_DEFINITION
                    && self[self.function_of(function)].blocks.get(self[self[inst].block].at.index as usize)
                        == Some(&self[inst].block)
            }
            None => self.op(inst) == Op::FunctionCall || self.may_take_function(inst),
        }
    }

    /// Whether any instruction of the module may name `id`.
    #[inline]
    fn is_global(&self, id: Id) -> bool {
        let inst = &self[id];
        let hidden = matches!(inst.op, Op::Nop | Op::FunctionParameter | Op::DecorationGroup);
        inst.block.is_none() && !hidden && !inst.flags.contains(Flags::LOCATION)
    }
}
