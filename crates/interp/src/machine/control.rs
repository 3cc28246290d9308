//! Divergence and reconvergence.

use super::{Lane, Machine, Status};
use crate::outcome::Stop;
use crate::program::{Exit, Register};

/// Lanes that will run a block when everything above them on the stack is done.
struct Waiting {
    block: u32,
    lanes: Vec<Lane>,
}

struct Stack {
    entries: Vec<Waiting>,
    /// For the merge and continue blocks of open constructs, the entry that gathers their lanes.
    joins: Vec<Option<usize>>,
    /// For each call in progress, the entry that gathers the lanes that return.
    returns: Vec<usize>,
}

impl Stack {
    fn open(&mut self, block: Option<u32>) {
        if let Some(block) = block
            && self.joins[block as usize].is_none()
        {
            self.joins[block as usize] = Some(self.entries.len());
            self.entries.push(Waiting { block, lanes: Vec::new() });
        }
    }

    fn gather(&mut self, entry: usize, mut lanes: Vec<Lane>) {
        let waiting = &mut self.entries[entry].lanes;
        if waiting.is_empty() {
            *waiting = lanes;
        } else {
            waiting.append(&mut lanes);
            waiting.sort();
        }
    }

    fn send(&mut self, block: u32, lanes: Vec<Lane>) {
        match self.joins[block as usize] {
            Some(entry) => self.gather(entry, lanes),
            None => self.entries.push(Waiting { block, lanes }),
        }
    }

    fn pop(&mut self) -> Option<Waiting> {
        let top = self.entries.pop()?;
        let index = self.entries.len();
        self.joins[top.block as usize].take_if(|entry| *entry == index);
        self.returns.pop_if(|entry| *entry == index);
        Some(top)
    }
}

impl Machine<'_> {
    /// Runs `lanes`, which are sorted, until all have ended.
    pub(super) fn execute(&mut self, lanes: Vec<Lane>) -> Result<(), Stop> {
        let program = self.program;
        self.running = lanes.len();
        let entries = vec![Waiting { block: program.start, lanes }];
        let mut stack = Stack { entries, joins: vec![None; program.blocks.len()], returns: Vec::new() };
        while let Some(Waiting { block: index, lanes }) = stack.pop() {
            if lanes.is_empty() {
                continue;
            }
            let block = &program.blocks[index as usize];
            self.outcome.reached[index as usize] = true;
            self.outcome.counts.instructions += u64::from(block.instructions) * lanes.len() as u64;
            self.outcome.counts.arithmetic += u64::from(block.arithmetic) * lanes.len() as u64;
            // Decoding a step costs about as much as running it for one lane.
            self.spend((block.steps.len() + 2) * (lanes.len() + 1))?;
            for step in &program.steps[block.steps.clone()] {
                self.step(step, &lanes)?;
            }
            stack.open(block.merge);
            stack.open(block.continue_target);
            match block.exit {
                Exit::Jump(target) => stack.send(target, lanes),
                Exit::Switch { selector, mask, ref cases, default } => {
                    let target = |bits: u64| {
                        cases
                            .binary_search_by_key(&(bits & mask), |case| case.0)
                            .map_or(default, |at| cases[at].1)
                    };
                    self.branch(&mut stack, selector, target, lanes)?;
                }
                Exit::Call { callee, next } => {
                    stack.returns.push(stack.entries.len());
                    stack.entries.push(Waiting { block: next, lanes: Vec::new() });
                    stack.send(callee, lanes);
                }
                // The start block calls the entry point.
                Exit::Return if stack.returns.len() > 1 => {
                    stack.gather(stack.returns[stack.returns.len() - 1], lanes)
                }
                Exit::Return | Exit::Halt => self.running -= lanes.len(),
                Exit::Discard => {
                    self.running -= lanes.len();
                    self.retire(&lanes, Status::Discarded);
                }
                Exit::Unreachable => return Err(Stop::Fault("reaches OpUnreachable")),
            }
        }
        Ok(())
    }

    fn branch(
        &mut self,
        stack: &mut Stack,
        selector: Register,
        target: impl Fn(u64) -> u32,
        mut lanes: Vec<Lane>,
    ) -> Result<(), Stop> {
        if lanes.iter().any(|&lane| !self.registers.get(selector, lane).defined) {
            self.undefined_behaviour("branches on an undefined value")?;
        }
        let target = |lane: Lane| target(self.registers.get(selector, lane).bits);
        let first = target(lanes[0]);
        let mut others: Vec<Waiting> = Vec::new();
        lanes.retain(|&lane| {
            let block = target(lane);
            match others.iter_mut().find(|group| group.block == block) {
                Some(group) => group.lanes.push(lane),
                None if block != first => others.push(Waiting { block, lanes: vec![lane] }),
                None => {}
            }
            block == first
        });
        if others.is_empty() {
            stack.send(first, lanes);
            return Ok(());
        }
        // Groups run in the order of their first lanes, which swapping a branch's arms does not change.
        others.insert(0, Waiting { block: first, lanes });
        if !self.settings.reversed {
            others.reverse();
        }
        others.into_iter().for_each(|group| stack.send(group.block, group.lanes));
        Ok(())
    }
}
