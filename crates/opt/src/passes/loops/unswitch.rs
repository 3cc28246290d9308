//! Moves a branch on an invariant condition out of its loop, by making two loops.
//!
//! It pays only where the branch is most of the loop, since the rest is copied. The loop must have
//! nothing convergent: invocations that disagree on the condition no longer run it together.

use spirhone_ir::{Block, Func, Module, Props, limits};
use spirhone_spirv::Op;

use crate::{Context, Goal};

/// The most instructions that may be copied.
const MAX_COPIED: usize = 10;
const MAX_BLOCKS: usize = 24;

pub fn run(m: &mut Module, cx: &mut Context, func: Func) {
    if cx.goal != Goal::Speed {
        return;
    }
    let mut plans: Vec<(Block, Block)> = super::headers(m, func)
        .into_iter()
        .rev()
        .filter_map(|header| Some((header, plan(m, cx, func, header)?)))
        .collect();
    super::close(m, func, &mut plans);
    if plans.is_empty() {
        return;
    }
    super::carry_out(m, func, &plans, |m, blocks, branch| m.unswitch(blocks, branch, &mut cx.cloner));
}

/// The selection to unswitch on, in an innermost loop.
fn plan(m: &Module, cx: &mut Context, func: Func, header: Block) -> Option<Block> {
    let blocks = Some(super::blocks(m, func, header)).filter(|blocks| blocks.len() <= MAX_BLOCKS)?;
    let is_invariant = |&&block: &&Block| {
        let terminator = m.terminator(block);
        m.op(terminator) == Op::BranchConditional
            && m[block].at.parent == header
            && m[block].is_header()
            && m.dominates(block, m.back_edge_block(header))
            && !m.is_constant(m.arg(terminator, 0))
            && m.available_before(m.arg(terminator, 0), header)
    };
    let branch = *blocks.iter().find(is_invariant)?;
    let is_plain = |&block: &Block| {
        (block == header || !m[block].is_loop_header())
            && u32::from(m[block].at.depth) + 2 < limits::PORTABLE_NESTING
            && m.work(block).all(|id| {
                !m.effects(id).has(Props::CONVERGENT)
                    && (m.ty(id).is_none() || m.shape_of(id).is_some() || m.pointee(m.ty(id)).is_some())
            })
    };
    let size = |blocks: &[Block]| {
        blocks.iter().map(|&block| 1 + m.phis(block).count() + m.work(block).count()).sum::<usize>()
    };
    let copied = size(blocks) - size(&super::blocks(m, func, branch)[1..]);
    let has_exit = m[m[header].merge()].at.reachable;
    (has_exit && copied <= MAX_COPIED && blocks.iter().all(is_plain) && cx.try_grow(size(blocks)))
        .then_some(branch)
}
