//! Gives each non-semantic instruction the opcode that says whether it refers ahead.

use spirhone_ir::{Id, Module, Table};
use spirhone_spirv::Op;

use super::edit::{everything, set_extension};

pub fn run(m: &mut Module) {
    if m.imports.is_empty() {
        return;
    }
    let is_extended = |m: &Module, id: Id| matches!(m.op(id), Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
    let (mut defined, mut is_used) = (Table::<Id, bool>::default(), false);
    for id in everything(m).collect::<Vec<_>>() {
        if is_extended(m, id) && m.ext_set(id).is_non_semantic() {
            // The writer puts any other operand before its user.
            let is_ahead =
                |&arg: &Id| (is_extended(m, arg) || m.op(arg) == Op::Function) && !defined.get(arg);
            let looks_ahead = m.args(id).iter().any(is_ahead);
            m[id].op = if looks_ahead { Op::ExtInstWithForwardRefsKHR } else { Op::ExtInst };
            is_used |= looks_ahead;
        }
        defined.insert(id);
    }
    set_extension(m, "SPV_KHR_relaxed_extended_instruction", is_used);
}
