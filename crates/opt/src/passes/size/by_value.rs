//! Turns pointer parameters into values, and into results where they are written.
//!
//! The callee works on a local copy, which the caller fills before the call and stores back after it.
//! Nothing can tell, as long as the callee has no second way to the memory. With logical pointers, it
//! reaches a caller's locals only through its arguments, so these alone must not overlap.

use spirhone_ir::{Flags, Func, Id, Module, Table};
use spirhone_spirv::{Op, StorageClass};

use super::calls::{self, Sites, Values};
use crate::analysis::CallGraph;

#[derive(Clone, Copy)]
struct Parameter {
    suits: bool,
    is_written: bool,
}

pub fn run(m: &mut Module, calls: &CallGraph) {
    if m.is_physical(StorageClass::Function) {
        return;
    }
    let (sites, mut owners) = (Sites::find(m, calls), Table::default());
    // Callers first, so that what they pass on has become a local of theirs.
    for &func in calls.order.iter().rev() {
        if !calls::is_internal(m, calls, func) {
            continue;
        }
        let mut params = examine(m, func, &mut owners);
        sites.of(func).iter().for_each(|&call| check_call(m, func, call, &mut params));
        if params.iter().any(|param| param.suits) {
            convert(m, func, sites.of(func), &params);
        }
    }
    calls.order.iter().for_each(|&func| m.resolve_body(func));
}

fn is_local_pointer(m: &Module, value: Id) -> bool {
    m.storage_class(m.ty(value)) == Some(StorageClass::Function)
}

fn examine(m: &Module, func: Func, owners: &mut Table<Id, Option<usize>>) -> Vec<Parameter> {
    owners.clear();
    let pointee = |param: Id| m.pointee(m.ty(param)).filter(|&ty| calls::is_plain(m, ty));
    let mut params = Vec::new();
    for (index, &param) in m[func].params.iter().enumerate() {
        let suits = is_local_pointer(m, param)
            && pointee(param).is_some()
            && !m[param].flags.contains(Flags::DECORATED);
        owners.set(param, suits.then_some(index));
        params.push(Parameter { suits, is_written: false });
    }
    for id in m.body(func).filter(|&id| !m[id].is_debug_record()) {
        for (position, &arg) in m.args(id).iter().enumerate() {
            let Some(index) = owners.get(arg) else { continue };
            let param = &mut params[index];
            match (m.op(id), position) {
                (Op::AccessChain | Op::InBoundsAccessChain, 0) => {
                    owners.set(id, Some(index));
                    // The copy of an array that is indexed at run time would stay in memory.
                    param.suits &= m.args(id)[1..].iter().all(|&index| m.is_constant(index));
                }
                (Op::Load, _) => {}
                (Op::Store, 0) | (Op::FunctionCall | Op::GlslModf | Op::GlslFrexp, _) => {
                    param.is_written = true
                }
                _ => param.suits = false,
            }
        }
    }
    // A pointer that is returned may point into a parameter.
    if calls::returns_value(m, func) && !calls::is_plain(m, m.ty(m[func].id)) {
        params.iter_mut().for_each(|param| param.suits &= !param.is_written);
    }
    params
}

/// The local that a pointer leads into. For a parameter, which may be any other, `NONE`.
fn local_of(m: &Module, pointer: Id) -> Id {
    m.chain_bases(pointer).find(|&root| m.op(root) == Op::Variable).unwrap_or_default()
}

fn check_call(m: &Module, func: Func, call: Id, params: &mut [Parameter]) {
    let args: Values = m.args(call)[1..].iter().map(|&arg| m.resolve(arg)).collect();
    let roots: Values =
        args.iter().filter(|&&arg| is_local_pointer(m, arg)).map(|&arg| local_of(m, arg)).collect();
    let has_unknown = roots.contains(&Id::NONE);
    for ((param, &id), &arg) in params.iter_mut().zip(&m[func].params).zip(&args) {
        let root = local_of(m, arg);
        let is_alone =
            roots.len() == 1 || (!has_unknown && roots.iter().filter(|&&other| other == root).count() == 1);
        param.suits &= m.ty(arg) == m.ty(id) && is_alone && !m[root].flags.contains(Flags::DECORATED);
    }
}

fn convert(m: &mut Module, func: Func, sites: &[Id], params: &[Parameter]) {
    let chosen = || (0..params.len()).filter(|&index| params[index].suits);
    let (entry, mut written) = (m[func].entry(), Values::new());
    for index in chosen() {
        let pointer = m[func].params[index];
        let ty = m.arg(m.ty(pointer), 0);
        let (local, value) = (m.add_local(func, ty), m.create(Op::FunctionParameter, ty, &[], &[]));
        for id in [local, value] {
            (m[id].flags, m[id].notes, m[id].block) = (m[pointer].flags, m[pointer].notes, entry);
        }
        m.emit_before(m[entry].first(), Op::Store, Id::NONE, &[local, value], &[]);
        m.alias(pointer, local);
        m[func].params[index] = value;
        written.extend(params[index].is_written.then_some(local));
    }
    m.resolve_body(func);
    let load = |m: &mut Module, anchor: Id, pointer: Id| {
        m.emit_before(anchor, Op::Load, m.arg(m.ty(pointer), 0), &[pointer], &[])
    };
    let own = calls::returns_value(m, func).then(|| m.ty(m[func].id));
    let types: Values = own.into_iter().chain(written.iter().map(|&local| m.arg(m.ty(local), 0))).collect();
    if !written.is_empty() {
        calls::set_results(m, func, &types, |m, exit| {
            let own = Values::from_slice(m.args(exit));
            own.into_iter().chain(written.iter().map(|&local| load(m, exit, local))).collect()
        });
    }
    crate::transforms::edit::retype_function(m, func);
    for &call in sites {
        m.resolve_args(call);
        let targets: Values =
            chosen().filter(|&index| params[index].is_written).map(|index| m.arg(call, index + 1)).collect();
        for index in chosen() {
            let value = load(m, call, m.arg(call, index + 1));
            m.set_arg(call, index + 1, value);
        }
        if !written.is_empty() {
            let results = calls::call_again(m, call, types.len());
            for (&target, &value) in targets.iter().zip(&results[usize::from(own.is_some())..]) {
                m.emit_before(call, Op::Store, Id::NONE, &[target, value], &[]);
            }
            if own.is_some() { m.replace(call, results[0]) } else { m.remove(call) }
        }
    }
}
