//! Loop transformations.

pub mod hoist;
pub mod unroll;
pub mod unswitch;

use spirhone_ir::cfg::ExitTest;
use spirhone_ir::{Block, Func, Module};

/// The headers of the loops that really repeat, outer ones first.
fn headers(m: &Module, func: Func) -> Vec<Block> {
    let repeats = |&block: &Block| m[block].is_loop_header() && m[m.back_edge_block(block)].at.reachable;
    let transformable = m.is_structured() && !m[func].irregular;
    m[func].blocks.iter().copied().filter(|block| transformable && repeats(block)).collect()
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
