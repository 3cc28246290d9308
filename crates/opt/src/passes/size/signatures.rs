//! Removes parameters that are unused or the same constant in every call, and unused results.

use spirhone_ir::{Flags, Func, Id, Key, Module, Table};
use spirhone_spirv::Op;

use super::calls::{self, Sites, Values};
use crate::analysis::CallGraph;

/// Returns whether a function changed.
pub fn run(m: &mut Module, calls: &CallGraph) -> bool {
    let sites = Sites::find(m, calls);
    let mut is_used: Table<Id, bool> = Table::default();
    // For each function, the members of its result that some caller uses.
    let mut wanted = vec![0u64; m.function_bound()];
    let mut records = Vec::new();
    for id in calls.order.iter().flat_map(|&func| m.body(func)) {
        if m[id].is_debug_record() {
            records.push(id);
            continue;
        }
        for &arg in m.args(id) {
            match m.op(arg) {
                Op::FunctionParameter => is_used.set(arg, true),
                Op::FunctionCall => {
                    let member = (m.op(id) == Op::CompositeExtract).then(|| 1u64.checked_shl(m.lits(id)[0]));
                    wanted[m.function_of(m.arg(arg, 0)).index()] |= member.flatten().unwrap_or(u64::MAX);
                }
                _ => {}
            }
        }
    }
    let mut changed = false;
    // Callers first, so that a constant passes down a chain of calls.
    for &func in calls.order.iter().rev() {
        if calls::is_internal(m, calls, func) {
            let fewer = trim_parameters(m, func, sites.of(func), &is_used);
            if trim_result(m, func, sites.of(func), wanted[func.index()]) || fewer {
                crate::transforms::edit::retype_function(m, func);
                changed = true;
            }
        }
    }
    if changed {
        calls.order.iter().for_each(|&func| m.resolve_body(func));
        records.retain(|&record| m.args(record).iter().any(|&arg| m.op(arg) == Op::Nop));
        records.into_iter().for_each(|record| m.remove(record));
    }
    changed
}

/// The global that every call passes for a parameter. An undefined value may be that one.
fn common_global(m: &Module, sites: &[Id], index: usize, param: Id) -> Option<Id> {
    let mut args = sites.iter().map(|&call| m.resolve(m.arg(call, index + 1)));
    let global = args.clone().find(|&arg| !m.is_undef(arg)).or(args.clone().next())?;
    let suits = m[global].block.is_none()
        && m.ty(global) == m.ty(param)
        && !m[param].flags.contains(Flags::DECORATED);
    (suits && args.all(|arg| arg == global || m.is_undef(arg))).then_some(global)
}

fn trim_parameters(m: &mut Module, func: Func, sites: &[Id], is_used: &Table<Id, bool>) -> bool {
    let params = Values::from_slice(&m[func].params);
    let mut kept = Vec::new();
    for (index, &param) in params.iter().enumerate() {
        match common_global(m, sites, index, param) {
            Some(global) => m.alias(param, global),
            None if is_used.get(param) => kept.push(index),
            None if calls::is_opaque(m, m.ty(param)) => m.discard(param),
            None => {
                let undef = m.undef(m.ty(param));
                m.alias(param, undef);
            }
        }
    }
    if kept.len() == params.len() {
        return false;
    }
    m[func].params = kept.iter().map(|&index| params[index]).collect();
    for &call in sites {
        let args: Values =
            [m[func].id].into_iter().chain(kept.iter().map(|&index| m.arg(call, index + 1))).collect();
        m.rewrite(call, Op::FunctionCall, &args, &[]);
    }
    true
}

/// Each caller builds the old result again, with undefined values for what it does not use.
fn trim_result(m: &mut Module, func: Func, sites: &[Id], wanted: u64) -> bool {
    let ty = m.ty(m[func].id);
    let is_struct = m.op(ty) == Op::TypeStruct && m[ty].arg_count() <= 64;
    let members = if is_struct { Values::from_slice(m.args(ty)) } else { Values::new() };
    let kept: Vec<usize> = (0..members.len()).filter(|&index| wanted >> index & 1 == 1).collect();
    if !calls::returns_value(m, func)
        || !calls::is_plain(m, ty)
        || (wanted != 0 && kept.len() == members.len())
    {
        return false;
    }
    let types: Values = kept.iter().map(|&index| members[index]).collect();
    calls::set_results(m, func, &types, |m, exit| {
        let whole = m.arg(exit, 0);
        let member = |&index: &usize| {
            m.emit_before(exit, Op::CompositeExtract, members[index], &[whole], &[index as u32])
        };
        kept.iter().map(member).collect()
    });
    for &call in sites {
        let results = calls::call_again(m, call, kept.len());
        let value = if kept.is_empty() {
            m.undef(ty)
        } else {
            let mut parts: Values = members.iter().map(|&member| m.undef(member)).collect();
            kept.iter().zip(results).for_each(|(&index, result)| parts[index] = result);
            m.emit_before(call, Op::CompositeConstruct, ty, &parts, &[])
        };
        m.replace(call, value);
    }
    true
}
