//! Repairs what HLSL front ends pass and store: access chains as arguments, and aggregates of a like
//! type with another layout.
//!
//! A pointer argument goes through a new local, copied in before the call and out after it. That is
//! what `inout` means in HLSL.

use spirhone_ir::{Func, Id, Module, Table};
use spirhone_spirv::{Op, StorageClass, Version};

use super::edit::{bodies, class_of, held, is_chain, max_ids};
use super::{Refusal, refuse};

/// The parts that one conversion may have, and how deep they may nest.
const MAX_PARTS: u32 = 60_000;
const MAX_DEPTH: u32 = 64;
/// Passes a variable where an access chain was passed, which Logical addressing forbids.
pub fn pass_variables(m: &mut Module) -> Result<(), Refusal> {
    copy_arguments(m, max_ids(m), |m, arg, _| is_chain(m, arg))
}

/// Converts each stored value and each argument to the very type that it goes to.
pub fn match_types(m: &mut Module) -> Result<(), Refusal> {
    let max_ids = max_ids(m);
    for store in super::edit::code(m) {
        if m.op(store) == Op::Store && held(m, m.arg(store, 0)).is_some() {
            let value = convert(m, store, m.arg(store, 1), held(m, m.arg(store, 0)))?;
            m.set_arg(store, 1, value);
            check_growth(m, max_ids)?;
        }
    }
    copy_arguments(m, max_ids, |m, arg, param| held(m, arg) != held(m, param))
}

fn check_growth(m: &Module, max_ids: usize) -> Result<(), Refusal> {
    if m.id_bound() > max_ids {
        refuse("to convert these aggregates by their members makes the module too large")
    } else {
        Ok(())
    }
}

fn copy_arguments(
    m: &mut Module,
    max_ids: usize,
    needs_copy: fn(&Module, Id, Id) -> bool,
) -> Result<(), Refusal> {
    let written = find_written(m);
    for func in bodies(m) {
        for call in m.body(func).filter(|&id| m.op(id) == Op::FunctionCall).collect::<Vec<_>>() {
            let after = m[call].next();
            for (position, param) in (1..).zip(m[m.function_of(m.arg(call, 0))].params.clone()) {
                let arg = m.arg(call, position);
                if !needs_copy(m, arg, param) {
                    continue;
                }
                if class_of(m, param) != Some(StorageClass::Function) || held(m, param).is_none() {
                    if held(m, arg) == held(m, param) {
                        continue;
                    }
                    return refuse(
                        "an argument of another type can be converted only for a Function parameter",
                    );
                }
                let local = m.add_local(func, held(m, param));
                m[local].ty = m.ty(param);
                copy(m, call, local, arg)?;
                m.set_arg(call, position, local);
                if written.get(param) {
                    copy(m, after, arg, local)?;
                }
                check_growth(m, max_ids)?;
            }
        }
    }
    Ok(())
}

/// The pointers that may be written through. What is only read must not be copied back, since it may be
/// read-only or shared.
fn find_written(m: &Module) -> Table<Id, bool> {
    let mut calls = crate::analysis::CallGraph::default();
    calls.build(m, true);
    let mut written = Table::default();
    for &func in &calls.order {
        if m[func].blocks.is_empty() || calls[func].is_recursive {
            m[func].params.iter().for_each(|&param| written.set(param, true));
        }
        mark_written(m, func, &mut written);
    }
    written
}

fn mark_written(m: &Module, func: Func, written: &mut Table<Id, bool>) {
    for id in m.body(func).filter(|&id| !m[id].is_debug_record()).collect::<Vec<_>>().into_iter().rev() {
        for (position, &arg) in m.args(id).iter().enumerate() {
            let writes = match m.op(id) {
                Op::Load => false,
                Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => written.get(id),
                Op::FunctionCall if position > 0 => {
                    let callee = m.function_of(m.arg(id, 0));
                    callee == func || written.get(m[callee].params[position - 1])
                }
                _ => true,
            };
            *written.entry(arg) |= writes;
        }
    }
}

fn copy(m: &mut Module, anchor: Id, to: Id, from: Id) -> Result<(), Refusal> {
    let value = m.emit_before(anchor, Op::Load, held(m, from), &[from], &[]);
    let value = convert(m, anchor, value, held(m, to))?;
    m.emit_before(anchor, Op::Store, Id::NONE, &[to, value], &[]);
    Ok(())
}

fn convert(m: &mut Module, anchor: Id, value: Id, ty: Id) -> Result<Id, Refusal> {
    if m.ty(value) != ty && m.version >= Version::new(1, 4) {
        return Ok(m.emit_before(anchor, Op::CopyLogical, ty, &[value], &[]));
    }
    let rebuilt = rebuild(m, anchor, value, ty, MAX_DEPTH, &mut { MAX_PARTS });
    rebuilt.map_or_else(
        || refuse("an aggregate is too large, or of no fixed size, to convert by its members"),
        Ok,
    )
}

fn rebuild(m: &mut Module, anchor: Id, value: Id, ty: Id, depth: u32, parts: &mut u32) -> Option<Id> {
    if m.ty(value) == ty {
        return Some(value);
    }
    let (count, depth) = (m.member_count(ty)?, depth.checked_sub(1)?);
    *parts = parts.checked_sub(count)?;
    let member = |index| {
        let part = m.emit_before(
            anchor,
            Op::CompositeExtract,
            m.member_type(m.ty(value), index)?,
            &[value],
            &[index],
        );
        rebuild(m, anchor, part, m.member_type(ty, index)?, depth, parts)
    };
    let members: Vec<Id> = (0..count).map(member).collect::<Option<_>>()?;
    Some(m.emit_before(anchor, Op::CompositeConstruct, ty, &members, &[]))
}
