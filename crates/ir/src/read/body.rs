//! Reads functions: their blocks, edges and phis.

use smallvec::SmallVec;
use spirhone_spirv::debug_info::DEBUG_FUNCTION_DEFINITION;
use spirhone_spirv::{Class, Op};

use super::run::is_ordinary;
use super::{Failure, Reading};
use crate::cfg::Blocks;
use crate::verify::Fault;
use crate::{Block, Func, Id, Location, Props, Table, effects};

#[derive(Default)]
pub(super) struct State {
    func: Option<Func>,
    /// The block being read; `NONE` after a terminator.
    block: Block,
    /// The function's blocks are those from this index on.
    first_block: u32,
    looked_ahead: bool,
    phis: Vec<Id>,
    /// One more than a block's index among the predecessors being matched.
    edge: Table<Block, u32>,
}

impl State {
    pub(super) fn reset(&mut self) {
        (self.func, self.block) = (None, Block::NONE);
    }

    #[inline]
    pub(super) fn in_function(&self) -> bool {
        self.func.is_some()
    }
}

impl Reading<'_> {
    pub(super) fn begin_function(&mut self, id: Id) -> Result<(), Failure> {
        self.stamp_location(id);
        let state = &mut self.buffers.body;
        state.func = Some(self.m.register_function(id));
        (state.block, state.first_block) = (Block::NONE, self.m.blocks.len() as u32);
        state.looked_ahead = false;
        state.phis.clear();
        Ok(())
    }

    /// Makes the blocks that the function has yet to define, in their order. Made as branches name them, those
    /// of a deep nest would be scattered, and each walk of a large graph would wait for memory.
    #[inline(never)]
    fn add_blocks_ahead(&mut self) {
        let mut rest = &self.words[self.offset..];
        while let &[head, label, ..] = rest
            && head as u16 != Op::FunctionEnd.info().opcode
            && let Some(next) = rest.get((head >> 16) as usize..).filter(|next| next.len() < rest.len())
        {
            // What is wrong with a label is reported when it is read.
            if head == 2 << 16 | u32::from(Op::Label.info().opcode) {
                _ = self.id(label).and_then(|label| self.block_of(label));
            }
            rest = next;
        }
    }

    /// The block of a label, which may not have been defined yet.
    fn block_of(&mut self, label: Id) -> Result<Block, Failure> {
        let inst = self.m[label];
        match inst.block.get() {
            Some(block) if self.m[block].label == label && block.0 >= self.buffers.body.first_block => {
                Ok(block)
            }
            None if matches!(inst.op, Op::Nop | Op::Label) && self.m.resolve(label) == label => {
                Ok(self.m.add_block_for(label))
            }
            _ => Err(self.invalid("a branch or merge names something that is not a label of its function")),
        }
    }

    /// The block that is being read, unless only its terminator may follow.
    #[inline]
    pub(super) fn open_block(&self) -> Option<Block> {
        self.buffers.body.block.get().filter(|&block| !self.m[block].is_header())
    }

    #[inline]
    pub(super) fn in_function(&mut self, id: Id) -> Result<(), Failure> {
        let Some(block) = self.open_block().filter(|_| is_ordinary(self.m.op(id))) else {
            return self.structural(id);
        };
        self.stamp_location(id);
        self.m.append(block, id);
        Ok(())
    }

    fn structural(&mut self, id: Id) -> Result<(), Failure> {
        let (op, block) = (self.m.op(id), self.buffers.body.block);
        let func = self.buffers.body.func.expect("inside a function");
        if op == Op::Nop || self.track_location(id) {
            return Ok(());
        }
        let misplaced = |reading: &Self, place: &str| {
            Err(reading.invalid(format!("{} is out of place {place}", op.name())))
        };
        if block.is_none() {
            match op {
                Op::Label => {
                    self.buffers.body.block = self.block_of(id)?;
                    self.m[func].blocks.push(self.buffers.body.block);
                }
                Op::FunctionParameter if self.m[func].blocks.is_empty() => self.m[func].params.push(id),
                Op::FunctionEnd => return self.end_function(func),
                _ => return misplaced(self, "between blocks"),
            }
            return Ok(());
        }
        if self.m[block].is_header() && !matches!(op, Op::Branch | Op::BranchConditional | Op::Switch) {
            return misplaced(self, "between a merge instruction and its branch");
        }
        self.stamp_location(id);
        match op {
            Op::Label | Op::FunctionEnd | Op::Function => {
                return Err(self.invalid("a block has no terminator"));
            }
            Op::Variable | Op::UntypedVariableKHR if block == self.m[func].entry() => {
                self.m[id].block = block;
                self.m[func].locals.push(id);
            }
            Op::Undef => {
                let undef = self.m.undef(self.m.ty(id));
                self.m.alias(id, undef);
            }
            Op::Phi => self.phi(block, id)?,
            Op::SelectionMerge | Op::LoopMerge => {
                if !std::mem::replace(&mut self.buffers.body.looked_ahead, true) {
                    self.add_blocks_ahead();
                }
                let merge = self.block_of(self.m.arg(id, 0))?;
                if op == Op::LoopMerge {
                    self.m[block].continue_target = self.block_of(self.m.arg(id, 1))?;
                }
                (self.m[block].merge, self.m[block].control) = (merge, id);
                self.drop_args(id, 0);
            }
            _ if effects(op).has(Props::TERMINATOR) => self.terminator(block, id)?,
            Op::Variable | Op::UntypedVariableKHR | Op::FunctionParameter => {
                return misplaced(self, "in this block");
            }
            _ if belongs_outside(op) => return misplaced(self, "in a function"),
            // It must stay in the entry block, whatever splits that.
            _ if block == self.m[func].entry()
                && self.m.record_kind(id) == Some(DEBUG_FUNCTION_DEFINITION) =>
            {
                self.m.prepend(block, id)
            }
            _ => self.m.append(block, id),
        }
        Ok(())
    }

    /// Drops the arguments from `keep` on, and keeps the literals.
    fn drop_args(&mut self, id: Id, keep: usize) {
        let inst = self.m[id];
        let (start, args) = (inst.start as usize, inst.arg_count());
        if inst.lit_count > 0 {
            self.m.pool.copy_within(start + args..start + args + inst.lit_count as usize, start + keep);
        }
        self.m[id].arg_count = keep as u16;
    }

    fn phi(&mut self, block: Block, id: Id) -> Result<(), Failure> {
        let previous = self.buffers.body.phis.last().copied().filter(|&phi| self.m[phi].block == block);
        self.buffers.body.phis.push(id);
        let last = self.m[block].last;
        if last == previous.unwrap_or_default() {
            self.m.append(block, id);
            return Ok(());
        }
        let after = previous.map_or(self.m[block].first, |phi| self.m[phi].next);
        if !self.m[after].is_debug_record() || !self.m[last].is_debug_record() {
            return Err(self.invalid("OpPhi comes after another instruction of its block"));
        }
        self.m.insert_before(after, id);
        Ok(())
    }

    fn terminator(&mut self, block: Block, id: Id) -> Result<(), Failure> {
        let values = match self.m.op(id) {
            Op::Branch => 0,
            Op::BranchConditional | Op::Switch => 1,
            _ => self.m[id].arg_count(),
        };
        let mut succs = Blocks::new();
        for index in values..self.m[id].arg_count() {
            let succ = self.block_of(self.m.arg(id, index))?;
            if self.m[succ].preds.last() != Some(&block) {
                self.m[succ].preds.push(block);
            }
            succs.push(succ);
        }
        self.drop_args(id, values);
        self.m[block].succs = succs;
        self.m.append(block, id);
        self.buffers.body.block = Block::NONE;
        self.location = Location::default();
        Ok(())
    }

    fn end_function(&mut self, func: Func) -> Result<(), Failure> {
        self.buffers.body.func = None;
        self.location = Location::default();
        if self.m.blocks.len() - self.buffers.body.first_block as usize != self.m[func].blocks.len() {
            return Err(
                self.invalid("a branch or merge in this function names a label that it does not define")
            );
        }
        let Some(&entry) = self.m[func].blocks.first() else { return Ok(()) };
        for index in 0..self.m[func].params.len() {
            let param = self.m[func].params[index];
            self.m[param].block = entry;
        }
        let mut matched = Block::NONE;
        for index in 0..self.buffers.body.phis.len() {
            let phi = self.buffers.body.phis[index];
            let block = self.m[phi].block;
            if std::mem::replace(&mut matched, block) != block {
                self.buffers.body.edge.clear();
                for (index, &pred) in self.m[block].preds.iter().enumerate() {
                    self.buffers.body.edge.set(pred, index as u32 + 1);
                }
            }
            if self.order_phi(phi).is_none() {
                return Err(self.locate(Fault::new(
                    phi,
                    "it needs exactly one value for each predecessor of its block",
                )));
            }
        }
        Ok(())
    }

    /// Turns a phi's pairs into one value for each predecessor, in their order.
    fn order_phi(&mut self, phi: Id) -> Option<()> {
        let count = self.m[self.m[phi].block].preds.len();
        let mut values: SmallVec<[Id; 8]> = smallvec::smallvec![Id::NONE; count];
        for pair in self.m.args(phi).chunks_exact(2) {
            let pred = Some(self.m[pair[1]].block).filter(|_| self.m.op(pair[1]) == Op::Label)?;
            values[self.buffers.body.edge.get(pred).checked_sub(1)? as usize] = pair[0];
        }
        if self.m[phi].arg_count() != 2 * count || values.contains(&Id::NONE) {
            return None;
        }
        self.m[phi].arg_count = count as u16;
        self.m.args_mut(phi).copy_from_slice(&values);
        Some(())
    }
}

fn belongs_outside(op: Op) -> bool {
    matches!(op.info().class, Class::Debug | Class::Annotation | Class::ModeSetting | Class::ConstantCreation)
        || matches!(op, Op::Extension | Op::ExtInstImport | Op::TypeForwardPointer)
        || crate::types::declares_type(op)
}
