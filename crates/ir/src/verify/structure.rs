//! The rules of structured control flow, checked edge by edge against the construct tree.

use rustc_hash::FxHashMap;
use spirhone_spirv::{ExecutionMode, Op, Version};

use crate::cfg::Violation;
use crate::{Block, Func, Module};

type Checked = Result<(), Violation>;

#[inline]
fn require(holds: bool, block: Block, rule: &'static str) -> Checked {
    if holds { Ok(()) } else { Err((block, rule)) }
}

pub(super) fn check(m: &mut Module, func: Func) -> Checked {
    let entry = m[func].entry();
    require(m[entry].preds().is_empty(), entry, "the entry block is the target of a branch")?;
    if !m.is_structured() || m[func].blocks.len() == 1 {
        return Ok(());
    }
    let reconverges =
        || m.modes(ExecutionMode::MaximallyReconvergesKHR).any(|mode| m.arg(mode, 0) == m[func].id);
    let mut irregular = false;
    for &block in &m[func].blocks {
        let data = &m[block];
        require(
            !data.succs().is_empty() || !data.at.in_continue,
            block,
            "a continue construct must end in its back edge",
        )?;
        data.succs().iter().try_for_each(|&succ| edge(m, block, succ))?;
        if data.is_loop_header() {
            let listed = |pred: &&Block| m[func].blocks.get(m[**pred].at.index as usize) == Some(pred);
            let back_edges =
                data.preds().iter().filter(listed).filter(|&&pred| m[pred].at.index >= data.at.index);
            require(back_edges.count() == 1, block, "a loop needs exactly one back edge")?;
        }
        match m.op(m.terminator(block)) {
            Op::Switch => switch(m, func, block)?,
            Op::BranchConditional => {
                let distinct = data.succs()[0] != data.succs()[1];
                require(
                    distinct || (m.version < Version::new(1, 6) && !reconverges()),
                    block,
                    "its two targets must differ",
                )?;
                irregular |= distinct && !data.is_header() && !exits_or_rejoins(m, block)?;
            }
            _ => require(
                !data.is_header() || data.is_loop_header(),
                block,
                "a selection must end in a conditional branch or a switch",
            )?,
        }
        if data.preds().len() > 1 {
            let may_join = data.is_loop_header()
                || data.is_declared_target()
                || data.preds().iter().any(|&pred| m.is_switch(pred));
            require(
                may_join || !reconverges(),
                block,
                "under maximal reconvergence, paths may join only at merges, loops and cases",
            )?;
        }
    }
    m[func].irregular = irregular;
    Ok(())
}

fn edge(m: &Module, block: Block, succ: Block) -> Checked {
    let (from, to) = (&m[block], &m[succ]);
    let region = if from.is_header() { block } else { from.at.parent };
    let past_latch = |header: Block, at: u32| {
        m[header].is_loop_header()
            && m[header].continue_target() != header
            && at >= m[m[header].continue_target()].at.index
    };
    if to.at.index <= from.at.index {
        let continued = to.continue_target() == succ || past_latch(succ, from.at.index);
        let closes = to.is_loop_header()
            && continued
            && (block == succ || (from.at.parent == succ && !m.is_switch(block)));
        return require(
            closes,
            block,
            "a back edge must lead from a continue construct to its loop's header",
        );
    }
    let in_loop = from.at.in_loop;
    if let Some(header) = to.at.merge_of.get() {
        let may_break = !m.is_switch(block)
            && (header == in_loop || (header == from.at.in_breakable && !from.is_loop_header()));
        require(
            header == region || may_break,
            block,
            "a branch leaves a construct other than by its merge, a break or a continue",
        )?;
        let ends_continue =
            header != in_loop || !past_latch(header, from.at.index) || from.succs().contains(&header);
        return require(ends_continue, block, "only the back edge's block may leave a continue construct");
    }
    if let Some(header) = to.at.continue_of.get() {
        return require(
            header == in_loop && !m.is_switch(block),
            block,
            "a branch continues a loop that it is not directly in",
        );
    }
    let same_part = past_latch(region, from.at.index) == past_latch(region, to.at.index);
    require(to.at.parent == region && same_part, block, "a branch enters or leaves a construct out of turn")
}

/// For a conditional branch without a merge: true if it exits a construct, false if it only goes
/// where an earlier branch goes too.
fn exits_or_rejoins(m: &Module, block: Block) -> Result<bool, Violation> {
    let data = &m[block];
    if data.succs().iter().any(|&succ| m[succ].is_declared_target() || m[succ].at.index <= data.at.index) {
        return Ok(true);
    }
    let earlier = |&pred: &Block| m[pred].succs().len() > 1 && m[pred].at.index < data.at.index;
    let rejoins = data.succs().iter().any(|&succ| m[succ].preds().iter().any(earlier));
    require(rejoins, block, "a conditional branch needs a merge instruction, unless it is an exit")
        .map(|()| false)
}

/// A case may fall through only into the next one.
fn switch(m: &Module, func: Func, header: Block) -> Checked {
    let data = &m[header];
    require(data.is_header() && !data.is_loop_header(), header, "a switch needs a selection merge")?;
    let is_case = |block: Block| m[block].at.parent == header && m[block].preds().contains(&header);
    let fallen_into = |&succ: &Block| {
        succ != data.merge() && m[succ].preds().len() > 1 + usize::from(m[succ].is_loop_header())
    };
    if !data.succs().iter().any(fallen_into) {
        return Ok(());
    }
    let mut case_of = FxHashMap::default();
    let mut falls_into = FxHashMap::default();
    let mut blocks = &m[func].blocks[m.construct_range(header)][1..];
    while let Some(&block) = blocks.first() {
        let case = case_of.get(&block).copied().unwrap_or(block);
        let merge = m[block].merge().get();
        for &next in merge.as_ref().map_or(m[block].succs(), std::slice::from_ref) {
            if is_case(next) {
                falls_into.insert(case, next);
            } else {
                case_of.insert(next, case);
            }
        }
        blocks = &blocks[merge.map_or(1, |_| m.construct_range(block).len())..];
    }
    let (default, mut cases) = (data.succs()[0], data.succs()[1..].to_vec());
    cases.dedup();
    let default_is_listed = cases.contains(&default);
    for (index, case) in cases.iter().enumerate() {
        let next = match falls_into.get(case) {
            Some(&next) if next == default && !default_is_listed => falls_into.get(&default),
            next => next,
        };
        require(
            next.is_none() || next == cases.get(index + 1),
            header,
            "a case falls through into one that does not follow it",
        )?;
    }
    Ok(())
}
