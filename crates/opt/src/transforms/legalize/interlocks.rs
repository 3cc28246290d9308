//! Leaves a fragment shader one critical section, which holds all that it had.
//!
//! HLSL front ends put one around each access to a rasterizer-ordered view. SPIR-V wants an invocation
//! to begin and end one exactly once, so both ends move out of all control flow.

use spirhone_ir::{Block, Id, Module, Table};
use spirhone_spirv::Op;

use crate::transforms::reach::Reach;

pub fn run(m: &mut Module) {
    let is_mark = |m: &Module, id: Id| {
        matches!(m.op(id), Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT)
    };
    let has_marks: Vec<_> = m.functions().filter(|&func| m.body(func).any(|id| is_mark(m, id))).collect();
    if has_marks.is_empty() {
        return;
    }
    let mut reach = Reach::of(m);
    let locking = reach.callers(m, has_marks);
    // A call stands for the marks within it.
    let locks =
        |m: &Module, id: Id| is_mark(m, id) || (m.op(id) == Op::FunctionCall && locking.get(m.arg(id, 0)));
    let (mut changed, mut placed) = (Vec::new(), Table::<Id, bool>::default());
    let mut entries: Vec<_> = m.entry_points.iter().map(|&entry| m.entry_function(entry)).collect();
    entries.sort_unstable();
    entries.dedup();
    for func in entries {
        let marks: Vec<Id> = m.body(func).filter(|&id| locks(m, id)).collect();
        let is_plain = |&id: &Id| is_mark(m, id) && is_outside_constructs(m, m[id].block);
        if marks.is_empty() || (marks.len() == 2 && marks.iter().all(is_plain)) {
            continue;
        }
        // An early return would pass by the end.
        m.unify_returns(func, false);
        let marks: Vec<Id> = m.body(func).filter(|&id| locks(m, id)).collect();
        let (Some(&first), Some(&last)) = (marks.first(), marks.last()) else { continue };
        placed.insert(m.emit_before(before(m, first), Op::BeginInvocationInterlockEXT, Id::NONE, &[], &[]));
        placed.insert(m.emit_before(after(m, last), Op::EndInvocationInterlockEXT, Id::NONE, &[], &[]));
        changed.push(func);
    }
    let code = reach.functions(m, changed).into_iter().flat_map(|func| m.body(func));
    for id in code.filter(|&id| is_mark(m, id) && !placed.get(id)).collect::<Vec<_>>() {
        m.remove(id);
    }
}

fn is_outside_constructs(m: &Module, block: Block) -> bool {
    m[block].at.parent.is_none() && !m[block].is_loop_header()
}

/// The last place up to `id` that runs exactly once.
fn before(m: &Module, mut id: Id) -> Id {
    while !is_outside_constructs(m, m[id].block) {
        id = m.terminator(m[m[id].block].at.idom);
    }
    id
}

/// The first place after `id` that runs exactly once.
fn after(m: &Module, mut id: Id) -> Id {
    id = m[id].next();
    while !is_outside_constructs(m, m[id].block) {
        let block = m[id].block;
        id = m.first_after_phis(m[m[block].at.parent.get().unwrap_or(block)].merge());
    }
    id
}
