//! Loop transformations.

pub mod hoist;
pub mod unroll;
pub mod unswitch;

use spirhone_ir::cfg::ExitTest;
use spirhone_ir::{Block, Func, Module};

/// A loop with more levels of loops in it is left alone, so that no instruction is visited for each
/// level of a deep nest.
const MAX_LEVELS_INSIDE: u32 = 12;

/// The headers of the loops that really repeat, inner ones first.
fn headers(m: &Module, func: Func) -> Vec<Block> {
    if !m.is_structured() || m[func].irregular {
        return Vec::new();
    }
    let mut headers = Vec::new();
    // The loops whose outer loop is yet to come, with the levels that each amounts to.
    let mut inner: Vec<(Block, u32)> = Vec::new();
    for &header in m[func].blocks.iter().rev().filter(|&&block| m[block].is_loop_header()) {
        let mut levels = 0;
        while let Some(nested) = inner.pop_if(|nested| m.construct_contains(header, nested.0)) {
            levels = levels.max(nested.1);
        }
        inner.push((header, levels + 1));
        if levels <= MAX_LEVELS_INSIDE && m[m.back_edge_block(header)].at.reachable {
            headers.push(header);
        }
    }
    headers
}

/// Closes the loops of `plans`, and drops the plans for those that cannot be.
fn close<T>(m: &mut Module, func: Func, plans: &mut Vec<(Block, T)>) {
    if plans.is_empty() {
        return;
    }
    let mut closed: Vec<Block> = plans.iter().map(|plan| plan.0).collect();
    m.close_loops(func, &mut closed);
    closed.sort_unstable();
    plans.retain(|plan| closed.binary_search(&plan.0).is_ok());
}

/// Edits the blocks of loops that do not contain each other, and ends the batch.
fn carry_out<T: Copy>(
    m: &mut Module,
    func: Func,
    plans: &[(Block, T)],
    mut edit: impl FnMut(&mut Module, &[Block], T),
) {
    let loops: Vec<Vec<Block>> = plans.iter().map(|plan| blocks(m, func, plan.0).to_vec()).collect();
    plans.iter().zip(&loops).for_each(|(plan, blocks)| edit(m, blocks, plan.1));
    m.commit_and_tidy(func);
}

fn blocks(m: &Module, func: Func, header: Block) -> &[Block] {
    &m[func].blocks[m.construct_range(header)]
}

/// The first few tests that every iteration passes.
fn exit_tests(m: &Module, func: Func, header: Block) -> impl Iterator<Item = ExitTest> + '_ {
    let mut position = m[header].at.index as usize;
    // Steps over inner constructs, so that the search is not repeated at each level.
    let spine = std::iter::from_fn(move || {
        let block = *m[func].blocks.get(position).filter(|&&block| m.construct_contains(header, block))?;
        position = if m[block].is_loop_header() && block != header {
            m.construct_range(block).end
        } else {
            position + 1
        };
        Some(block)
    });
    spine.filter_map(move |block| m.exit_test(header, block)).take(4)
}
