//! The edits that copy a loop's body. The loop must be closed ([`Module::close_loops`]).

use smallvec::SmallVec;
use spirhone_spirv::{LoopControl, Op};

use super::{Blocks, Cloner};
use crate::{Block, Id, Module};

/// A conditional branch that every iteration passes, and of which only one side can iterate again.
#[derive(Clone, Copy, Debug)]
pub struct ExitTest {
    pub block: Block,
    /// The index of the successor that stays in the loop.
    pub stay: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Unrolling {
    /// The test stays `repeats` times, then leaves. No loop remains.
    Full { test: ExitTest, repeats: u32 },
    /// One iteration does the work of `factor`. If `test` is given, it is known to stay in all but
    /// the copy with that index.
    Partial { factor: u32, test: Option<(ExitTest, u32)> },
}

/// What differs between the copies of a body.
struct Body {
    start: Block,
    continue_target: Block,
    latch: Block,
}

impl Module {
    /// Whether `block` holds an [`ExitTest`] of the loop.
    #[inline]
    pub fn exit_test(&self, header: Block, block: Block) -> Option<ExitTest> {
        if self.op(self.terminator(block)) != Op::BranchConditional || self[block].at.in_loop != header {
            return None;
        }
        let latch = Some(self.back_edge_block(header)).filter(|&latch| self.dominates(block, latch))?;
        let stays = |&succ: &Block| match block == latch {
            true => succ == header,
            false => self.dominates(succ, latch) && self[succ].preds[..] == [block],
        };
        let succs = &self[block].succs;
        succs.iter().position(stays).filter(|_| succs[0] != succs[1]).map(|stay| ExitTest { block, stay })
    }

    /// Without its loop, a `continue` becomes a break from a switch around the body. That cannot be
    /// done from within another switch.
    pub fn can_unroll(&self, header: Block) -> bool {
        let target = self[header].continue_target;
        let direct = |&pred: &Block| pred == header || self[pred].at.in_breakable == header;
        self[target].at.reachable
            && self[self.back_edge_block(header)].at.reachable
            && (target == header || self[target].preds.iter().all(direct))
    }

    /// Unrolls a loop whose construct is `blocks`. The original body is the last copy, so that what
    /// follows the loop keeps its operands.
    pub fn unroll(&mut self, blocks: &[Block], how: Unrolling, cloner: &mut Cloner) {
        let header = blocks[0];
        let target = self[header].continue_target;
        let plain =
            |&pred: &Block| self[pred].succs.len() == 1 && (pred == header || self[pred].at.parent == header);
        let continues = target != header && !matches!(&self[target].preds[..], [pred] if plain(pred));
        let old_latch = self.back_edge_block(header);
        let start = self.open_loop_header(header);
        let mut blocks: Vec<Block> = [&[start], &blocks[1..]].concat();
        blocks.extend(self[start].merge.get());
        let continue_target = self[header].continue_target;
        let latch = match old_latch == header {
            true => *blocks.push_mut(continue_target),
            false => old_latch,
        };
        let original = Body { start, continue_target, latch };
        let moved = |test: ExitTest| ExitTest {
            block: if test.block == header { start } else { test.block },
            ..test
        };

        let back = self.pred_index(header, latch);
        let phis: SmallVec<[Id; 8]> = self.phis(header).collect();
        let nexts: SmallVec<[Id; 8]> = phis.iter().map(|&phi| self.resolve(self.arg(phi, back))).collect();
        let fresh: SmallVec<[Id; 8]> = phis.iter().map(|&phi| self.duplicate(phi)).collect();
        phis.iter().for_each(|&phi| self.unlink(phi));
        let mut values = fresh.clone();
        let mut previous = header;
        let copies = match how {
            Unrolling::Full { repeats, .. } => repeats,
            Unrolling::Partial { factor, .. } => factor - 1,
        };
        let known = |copy: u32| match how {
            Unrolling::Full { test, .. } => {
                Some((moved(test), if copy < copies { test.stay } else { 1 - test.stay }))
            }
            Unrolling::Partial { test, .. } => {
                test.filter(|test| test.1 != copy).map(|(test, _)| (moved(test), test.stay))
            }
        };
        for copy in 0..copies {
            cloner.clear();
            phis.iter().zip(&values).for_each(|(&phi, &value)| cloner.map(phi, value));
            cloner.clone_blocks(self, &blocks);
            values = nexts.iter().map(|&next| cloner.value(next)).collect();
            // The copy of the back edge is about to lead on, so the header forgets it.
            self[header].preds.pop();
            let body = Body {
                start: cloner.block(start),
                continue_target: cloner.block(continue_target),
                latch: cloner.block(latch),
            };
            if let Some((test, side)) = known(copy) {
                self.decide(cloner.block(test.block), side);
            }
            self.chain(previous, if copy == 0 { start } else { header }, &body, continues);
            previous = body.latch;
        }
        for ((&phi, &value), &new) in phis.iter().zip(&values).zip(&fresh) {
            self.alias(phi, value);
            self.prepend(header, new);
        }
        if let Some((test, side)) = known(copies) {
            self.decide(test.block, side);
        }
        let full = matches!(how, Unrolling::Full { .. });
        self.chain(previous, if copies == 0 { start } else { header }, &original, continues && full);
        let (merge, mut control, mut target) = (self[header].merge, LoopControl::DontUnroll, continue_target);
        if full {
            (control, target) = (LoopControl::None, self.add_block());
            self.terminate(target, Op::Branch, &[], &[], &[header]);
        }
        self.set_loop_merge(header, merge, target, &[control.0]);
    }

    fn decide(&mut self, block: Block, side: usize) {
        self.set_branch(block, self[block].succs[side]);
    }

    /// Leads the edge from `previous` to `old` into a copy of the body instead.
    fn chain(&mut self, previous: Block, old: Block, body: &Body, wrap: bool) {
        let entry = if wrap { self.add_block() } else { body.start };
        self[body.start].preds = Blocks::new();
        if wrap {
            let zero = self.constant_u32(0);
            self.terminate(entry, Op::Switch, &[zero], &[], &[body.start]);
            self.set_selection_merge(entry, body.continue_target);
        }
        self.retarget(previous, old, entry);
        self[entry].preds.push(previous);
    }

    /// Tests the invariant condition of the branch in `block` once, before the loop whose construct
    /// is `blocks`, to choose between two copies of the loop.
    pub fn unswitch(&mut self, blocks: &[Block], block: Block, cloner: &mut Cloner) {
        let (header, condition) = (blocks[0], self.arg(self.terminator(block), 0));
        let join = self[header].merge;
        let preheader = self.add_preheader(header);
        let exits = self[join].preds.clone();
        let merge = self.funnel(join, &exits);
        self[header].merge = merge;
        cloner.clear();
        cloner.clone_blocks(self, &[blocks, &[merge]].concat());
        self.rewrite(self.terminator(preheader), Op::BranchConditional, &[condition], &[]);
        self[preheader].succs.push(cloner.block(header));
        self.set_selection_merge(preheader, join);
        self.decide(block, 0);
        self.decide(cloner.block(block), 1);
    }
}
