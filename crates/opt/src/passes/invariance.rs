//! Marks what feeds an `Invariant` output, so that only exact float rules touch it.
//!
//! Two shaders must give such an output the same bits when its expressions are the same, whatever
//! else they hold. Marking too much is safe, as exact rules give the same bits in both. So a pointer
//! stands for every write through it, all calls of a function count alike, and each branch and each
//! write to shared memory is taken to matter.

use spirhone_ir::{Access, Flags, Id, Module, Props, Table, Traits};
use spirhone_spirv::{Decoration, Op, StorageClass};

pub fn mark(m: &mut Module) {
    let mut pending: Vec<Id> = m.globals.iter().copied().filter(|&id| is_invariant_output(m, id)).collect();
    if pending.is_empty() {
        return;
    }
    let needs = dependences(m, &mut pending);
    let mut seen: Table<Id, bool> = Table::default();
    while let Some(id) = pending.pop() {
        if !seen.insert(id) {
            continue;
        }
        let from = needs.partition_point(|edge| edge.0 < id);
        pending.extend(needs[from..].iter().take_while(|edge| edge.0 == id).map(|edge| edge.1));
        // The arguments of a call are reached by way of the parameters that matter.
        pending.extend(if m.op(id) == Op::FunctionCall { &m.args(id)[..1] } else { m.args(id) });
        if computes_with_floats(m, id) {
            m[id].flags |= Flags::INVARIANT;
        }
    }
}

fn is_invariant_output(m: &Module, id: Id) -> bool {
    m.storage_class(m.ty(id)) == Some(StorageClass::Output)
        && (m.has_decoration(id, Decoration::Invariant)
            || m.pointee(m.ty(id)).is_some_and(|ty| m.traits(ty).contains(Traits::INVARIANT)))
}

/// Moves stay unmarked, so that they are still shared with the rest of the shader.
fn computes_with_floats(m: &Module, id: Id) -> bool {
    let is_float = |&value: &Id| m.shape_of(value).is_some_and(|shape| shape.scalar.is_float());
    let effects = m.effects(id);
    effects.has(Props::PURE) && effects.cost > 0 && (is_float(&id) || m.args(id).iter().any(is_float))
}

/// What each value depends on besides its operands, sorted. Adds to `roots` what always matters.
fn dependences(m: &Module, roots: &mut Vec<Id>) -> Vec<(Id, Id)> {
    let class = |value: Id| m.storage_class(m.ty(value));
    let is_own = |pointer: Id| {
        matches!(class(pointer), Some(StorageClass::Function | StorageClass::Private | StorageClass::Output))
    };
    let mut needs = Vec::new();
    for func in m.functions() {
        for id in m.body(func).filter(|&id| !m[id].is_debug_record()) {
            let effects = m.effects(id);
            match (m.op(id), effects.access) {
                (Op::Load, _) => {}
                (Op::ReturnValue, _) => needs.push((m[func].id, id)),
                (Op::FunctionCall, _) => {
                    for (&param, &arg) in m[m.function_of(m.arg(id, 0))].params.iter().zip(&m.args(id)[1..]) {
                        needs.push((param, arg));
                        needs.extend(is_own(arg).then_some((arg, param)));
                    }
                }
                (_, access) => {
                    needs.extend(m.args(id).iter().filter(|&&arg| is_own(arg)).map(|&pointer| (pointer, id)));
                    let stays_here = matches!(access, Access::Store | Access::Copy) && is_own(m.arg(id, 0));
                    roots.extend((!stays_here && !effects.has(Props::REMOVABLE)).then_some(id));
                }
            }
        }
    }
    needs.sort_unstable();
    needs
}
