//! Changes how functions end and how they are called.

use spirhone_ir::{Func, Id, Module};
use spirhone_spirv::{FunctionControl, Op};

use super::edit::{bodies, title};
use super::reach::Reach;
use super::{Refusal, refuse};

pub fn remove_dont_inline(m: &mut Module) {
    for func in m.functions().collect::<Vec<_>>() {
        m.lits_mut(m[func].id)[0] &= !FunctionControl::DontInline.0;
    }
}

pub fn merge_returns(m: &mut Module) -> Result<(), Refusal> {
    for func in bodies(m) {
        let returns = m[func].blocks.iter().filter(|&&block| m.returns(block)).count();
        if returns > 1 && !m.unify_returns(func, true) {
            return refuse(format!("the returns of {} need a phi that SPIR-V forbids", title(m, m[func].id)));
        }
    }
    Ok(())
}

/// Moves each `OpKill` that a continue construct can reach into a function of its own. Nothing that ends
/// the invocation may be inlined there, but a call of it may.
pub fn wrap_kills(m: &mut Module) {
    let is_kill = |m: &Module, id: Id| matches!(m.op(id), Op::Kill | Op::TerminateInvocation);
    let blocks = || m.functions().flat_map(|func| &m[func].blocks);
    if !blocks().any(|&block| is_kill(m, m.terminator(block))) {
        return;
    }
    let in_continue = blocks().filter(|&&block| m[block].at.in_continue).flat_map(|&block| m.insts(block));
    let callees =
        in_continue.filter(|&id| m.op(id) == Op::FunctionCall).map(|id| m.function_of(m.arg(id, 0)));
    let mut wrappers = [None; 2];
    for func in Reach::of(m).functions(m, callees) {
        let returns = m.ty(m[func].id);
        for block in m[func].blocks.clone() {
            let kill = m.terminator(block);
            if !is_kill(m, kill)
                || (block == m[func].entry() && m[block].first() == kill && is_wrapper(m, func))
            {
                continue;
            }
            let op = m.op(kill);
            let wrapper = *wrappers[usize::from(op == Op::Kill)].get_or_insert_with(|| add_wrapper(m, op));
            m.emit_before(kill, Op::FunctionCall, m.ty(wrapper), &[wrapper], &[]);
            match (m.op(returns) != Op::TypeVoid).then(|| m.undef(returns)) {
                Some(value) => m.rewrite(kill, Op::ReturnValue, &[value], &[]),
                None => m.rewrite(kill, Op::Return, &[], &[]),
            }
        }
    }
}

fn is_wrapper(m: &Module, func: Func) -> bool {
    m[func].params.is_empty() && m.function_control(func).contains(FunctionControl::DontInline)
}

fn add_wrapper(m: &mut Module, kill: Op) -> Id {
    let void = m.void_type();
    let ty = m.intern_type(Op::TypeFunction, &[void], &[]);
    let (func, block) = (m.add_function(void, ty, FunctionControl::DontInline), m.add_block());
    m.terminate(block, kill, &[], &[], &[]);
    m[func].blocks.push(block);
    m.commit(func);
    m[func].id
}
