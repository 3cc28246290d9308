//! Moves what is the same in every iteration out of its loop.
//!
//! Only instructions that every full iteration runs are moved, so a loop that runs at all does no
//! more work than before. One that is unsafe to speculate moves only if the first iteration is
//! certain to reach it.

use spirhone_ir::{Access, Block, Func, Id, Module, Props, Traits};
use spirhone_spirv::Op;

use crate::analysis::{Kind, Simulator};
use crate::passes::speculation::Speculation;
use crate::{Context, Goal};

#[derive(Default)]
pub struct Hoister {
    simulator: Simulator,
    /// The blocks of the loop at hand that every iteration runs, last first.
    spine: Vec<Block>,
}

impl Hoister {
    pub fn run(
        &mut self,
        m: &mut Module,
        cx: &mut Context,
        speculation: &mut Speculation,
        func: Func,
    ) -> bool {
        let headers = super::headers(m, func);
        if headers.is_empty() {
            return false;
        }
        speculation.begin(m, cx, func);
        let (mut changed, mut reshaped) = (false, false);
        // Inner loops first: what leaves one lands on the spine of the next.
        for header in headers {
            let mut preheader = existing_preheader(m, header);
            if preheader.is_none() && cx.goal == Goal::Size {
                continue;
            }
            let above = |&block: &Block| (block != header).then(|| m[block].at.idom);
            let dominators = std::iter::successors(Some(m.back_edge_block(header)), above);
            let spine = &mut self.spine;
            spine.clear();
            spine.extend(dominators.filter(|&block| m[block].at.in_loop == header));
            let range = m.construct_range(header);
            self.simulator.enter(cx.floats, header);
            let mut certain = true;
            for (index, &block) in spine.iter().enumerate().rev() {
                let mut cursor = m.cursor(block);
                while let Some(id) = cursor.next(m) {
                    let inside = |&arg: &Id| {
                        let home = m[arg].block;
                        home == block
                            || (home.is_some()
                                && home != preheader
                                && range.contains(&(m[home].at.index as usize)))
                    };
                    if m.args(id).iter().any(inside)
                        || !is_movable(m, cx, id)
                        || !(certain || speculation.is_safe(m, cx, id, m[header].at.idom))
                    {
                        certain &= matches!(
                            m.effects(id).access,
                            Access::None | Access::Load | Access::Store | Access::ControlBarrier
                        );
                        continue;
                    }
                    if preheader.is_none() {
                        preheader = m.add_preheader(header);
                        reshaped = true;
                    }
                    m.move_before(m.terminator(preheader), id);
                    changed = true;
                }
                let mut passes = || {
                    m[block].succs().len() == 1
                        || m.exit_test(header, block)
                            .is_some_and(|test| self.simulator.stays(m, test) == Some(true))
                };
                certain = certain && index > 0 && m[block].succs().contains(&spine[index - 1]) && passes();
            }
        }
        if reshaped {
            m.commit(func);
        }
        changed
    }
}

/// The block that runs just before the loop, and never without it.
fn existing_preheader(m: &Module, header: Block) -> Block {
    let before = m[header].at.idom;
    let only_entry =
        m[header].preds().len() == 2 && m[before].succs() == [header] && m[header].at.continue_of.is_none();
    if only_entry && m[before].at.in_loop == m.outer_loop(header) { before } else { Block::NONE }
}

fn is_movable(m: &Module, cx: &mut Context, id: Id) -> bool {
    let effects = m.effects(id);
    let is_pure =
        effects.has(Props::PURE) || (m.op(id) == Op::Load && cx.memory.accessed(m, id, 0).is(Kind::CONSTANT));
    // A handle is loaded again wherever it is used.
    is_pure && !effects.has(Props::CONVERGENT) && !m.traits(m.ty(id)).contains(Traits::HANDLE)
}
