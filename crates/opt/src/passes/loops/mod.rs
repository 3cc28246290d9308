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
