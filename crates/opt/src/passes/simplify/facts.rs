//! What a branch tells the blocks that only it leads to.

use spirhone_ir::{Block, Flags, Id, SparseTable};
use spirhone_spirv::Op;

use super::Builder;
use super::rules::opposite_test;

#[derive(Default)]
pub struct Facts {
    /// A value has these bits in all that the block dominates.
    known: SparseTable<Id, (Block, u64)>,
    any: bool,
}

impl Facts {
    pub fn clear(&mut self) {
        self.known.clear();
        self.any = false;
    }
}

impl Builder<'_> {
    pub(super) fn learn_from_edge(&mut self, block: Block) {
        let &[pred] = self.m[block].preds() else { return };
        let (succs, terminator) = (self.m[pred].succs(), self.m.terminator(pred));
        match (self.m.op(terminator), succs) {
            (Op::BranchConditional, &[yes, no]) if yes != no => {
                self.learn(block, self.m.arg(terminator, 0), (block == yes).into(), 0)
            }
            (Op::Switch, &[default, ref cases @ ..]) if block != default && cases.len() <= 64 => {
                let values: smallvec::SmallVec<[u64; 2]> =
                    self.m.switch_cases(pred).filter(|case| case.1 == block).map(|case| case.0).collect();
                if let [value] = values[..] {
                    self.learn(block, self.m.arg(terminator, 0), value, 0);
                }
            }
            _ => {}
        }
    }

    fn learn(&mut self, block: Block, value: Id, bits: u64, depth: u32) {
        let m = &mut *self.m;
        if m.is_constant(value) || m.shape_of(value).is_none() || depth > 4 {
            return;
        }
        self.state.facts.known.set(value, (block, bits));
        self.state.facts.any = true;
        m[value].flags |= Flags::NOTED;
        match (m.op(value), bits, m.args(value)) {
            (Op::LogicalNot, _, &[operand]) => self.learn(block, operand, 1 - bits, depth + 1),
            (Op::LogicalAnd, 1, &[left, right]) | (Op::LogicalOr, 0, &[left, right]) => {
                self.learn(block, left, bits, depth + 1);
                self.learn(block, right, bits, depth + 1);
            }
            (Op::IEqual, 1, &[left, right]) | (Op::INotEqual, 0, &[left, right]) => {
                if let Some(bits) = m.constant_bits(right) {
                    self.learn(block, left, bits, depth + 1);
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn known_at(&self, value: Id, block: Block) -> Option<u64> {
        let (from, bits) = self.state.facts.known.get(value)?;
        self.m.dominates(from, block).then_some(bits)
    }

    /// Replaces the operands that are known here. Those of a phi are read in other blocks.
    pub(super) fn apply_facts(&mut self, id: Id) {
        if self.m.op(id) == Op::Phi {
            return;
        }
        for index in 0..self.m[id].arg_count() {
            let arg = self.m.arg(id, index);
            if let Some(bits) = self.known_at(arg, self.m[id].block) {
                let constant = self.m.splat(self.m.ty(arg), bits);
                self.m.set_arg(id, index, constant);
                self.state.outcome.changed |= !self.m[id].is_debug_record();
            }
        }
    }

    /// The result of a comparison, where a branch on the opposite one has been taken.
    pub(super) fn known_by_opposite(&mut self, test: Id) -> Option<Id> {
        let m = &*self.m;
        let op = opposite_test(m.op(test)).filter(|_| self.state.facts.any)?;
        let other = self.state.numbers.find(m, op, m.ty(test), m.args(test))?;
        let bits = self.known_at(other, m[test].block)?;
        Some(self.m.splat(self.m.ty(test), 1 - bits))
    }
}
