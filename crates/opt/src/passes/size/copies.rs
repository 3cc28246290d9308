//! Chooses the functions whose copies, one at each call, are smaller than the function and the calls.

use spirhone_ir::{Access, Func, Id, Module, Props, Table};
use spirhone_spirv::{Op, StorageClass};

use super::calls::Sites;
use crate::analysis::CallGraph;

/// `OpFunction`, its end, its type, a label and a return.
const FRAME: usize = 13;

/// A larger function is never worth a second copy, whatever folds in it.
const MAX_WORDS: usize = 4000;

/// Stands among the parameters that a value depends on for all else that varies.
const VARIES: u64 = 1 << 63;

/// Marks them in the call graph, and returns whether any function is to be inlined.
pub fn choose(m: &Module, calls: &mut CallGraph) -> bool {
    let (sites, mut sources) = (Sites::find(m, calls), Table::default());
    let mut any = false;
    for index in 0..calls.order.len() {
        let func = calls.order[index];
        if !calls[func].is_root && !m[func].blocks.is_empty() {
            calls[func].is_worth_copying =
                calls[func].calls == 1 || shrinks(m, func, sites.of(func), &mut sources);
            any |= calls[func].is_worth_copying;
        }
    }
    any
}

/// The size of an instruction of a block, with the label, merge and targets that a terminator stands for.
fn words(m: &Module, id: Id) -> usize {
    let (op, block) = (m.op(id), &m[m[id].block]);
    let own = 1 + usize::from(op.info().has_type) + usize::from(op.info().has_result) + m.operands(id).len();
    own + match op {
        Op::Phi => m[id].arg_count(),
        _ if op.is_glsl() => 2,
        _ if m[id].next().is_none() => 2 + block.succs().len() + 3 * usize::from(block.is_header()),
        _ => 0,
    }
}

fn shrinks(m: &Module, func: Func, sites: &[Id], sources: &mut Table<Id, u64>) -> bool {
    let params = &m[func].params;
    sources.clear();
    params.iter().zip(0..).for_each(|(&param, index)| sources.set(param, 1 << index.min(63)));
    m[func].locals.iter().for_each(|&local| sources.set(local, VARIES));
    // The words of each instruction that a copy may have, and what it depends on.
    let mut parts = Vec::new();
    let mut kept = FRAME + 4 * params.len() + sites.len() * (4 + params.len());
    let mut total = 4 * m[func].locals.len();
    parts.push((total, VARIES));
    for id in m.body(func).filter(|&id| !m[id].is_debug_record()) {
        let effects = m.effects(id);
        let class = m.args(id).first().and_then(|&pointer| m.storage_class(m.ty(pointer)));
        let is_steady = effects.has(Props::PURE) || (effects.access == Access::Load && is_read_mostly(class));
        let from =
            m.args(id).iter().fold(if is_steady { 0 } else { VARIES }, |all, &arg| all | sources.get(arg));
        sources.set(id, from);
        match m.op(id) {
            Op::Return | Op::ReturnValue if m[func].blocks.len() == 1 => {}
            // Results that are packed here are unpacked after each call.
            Op::CompositeConstruct if m.op(m.ty(id)) == Op::TypeStruct && m.ty(id) == m.ty(m[func].id) => {
                kept += words(m, id) + 4 * m[id].arg_count() * sites.len();
            }
            _ => {
                total += words(m, id);
                parts.push((words(m, id), from));
            }
        }
        if total > MAX_WORDS {
            return false;
        }
    }
    // What depends on the same arguments alone is computed once, and on constants never.
    let mut seen = rustc_hash::FxHashSet::default();
    let mut copied = 0;
    for &call in sites {
        let args = |from: u64| {
            m.args(call)[1..]
                .iter()
                .take(63)
                .enumerate()
                .filter(move |&(index, _)| from >> index & 1 == 1)
                .map(|arg| *arg.1)
        };
        for (index, &(words, from)) in parts.iter().enumerate() {
            let is_free = from & VARIES == 0
                && ((from != 0 && args(from).all(|arg| m.is_constant(arg)))
                    || !seen.insert((
                        index,
                        spirhone_ir::hash_operation(Op::Nop, Id::NONE, args(from).map(|arg| arg.0)),
                    )));
            copied += if is_free { 0 } else { words };
        }
        if copied > kept + total {
            return false;
        }
    }
    true
}

/// Whether the loads of this memory are likely to be shared by the copies, or to go altogether.
fn is_read_mostly(class: Option<StorageClass>) -> bool {
    use StorageClass as S;
    matches!(class, Some(S::Input | S::Uniform | S::UniformConstant | S::PushConstant | S::Private))
}
