//! Reads runs of the commonest instructions, with little work for each.
//!
//! A run reports nothing. At anything unusual, right or wrong, it stops and the general way goes on.

use spirhone_spirv::{Decoration, Op, Tail, ends_string};

use super::Reading;
use crate::{Block, Flags, Id, Inst, Location, Props, effects};

/// Whether an instruction has no part in a function's structure.
#[inline]
pub(super) fn is_ordinary(op: Op) -> bool {
    effects(op).has(Props::PURE) || matches!(op, Op::Load | Op::Store)
}

/// Whether this is a name or a decoration whose `operands`, past the target, are literals that fit it.
#[inline]
fn is_plain_note(op: Op, operands: &[u32]) -> bool {
    use Decoration as D;
    match (op, operands) {
        (Op::Name, [text @ .., last]) | (Op::MemberName, [_, text @ .., last]) => {
            ends_string(*last) && !text.iter().any(|&word| ends_string(word))
        }
        (Op::Decorate, [kind, rest @ ..]) | (Op::MemberDecorate, [_, kind, rest @ ..]) => match D(*kind) {
            D::Offset | D::Location | D::Binding | D::DescriptorSet => rest.len() == 1,
            D::ArrayStride | D::MatrixStride | D::SpecId => rest.len() == 1,
            D::RelaxedPrecision | D::NoContraction | D::NonWritable => rest.is_empty(),
            D::Block | D::ColMajor | D::RowMajor => rest.is_empty(),
            _ => false,
        },
        _ => false,
    }
}

impl Reading<'_> {
    /// Outside functions.
    #[inline]
    pub(super) fn note_run(&mut self) {
        let (words, m) = (self.words, &mut *self.m);
        while let Some(&head) = words.get(self.offset)
            && let Some(op) = Op::from_opcode(head as u16)
            && let Some(&[_, target, ref operands @ ..]) =
                words.get(self.offset..self.offset + (head >> 16) as usize)
            && is_plain_note(op, operands)
            && target.wrapping_sub(1) < self.direct_ids
            && m.op(m.resolve(Id(target))) == Op::Nop
        {
            let (start, lit_count) = (self.offset as u32 + 2, operands.len() as u16);
            let note = m.push_inst(Inst { op, start, lit_count, ..Inst::UNDEFINED });
            m.attach(Id(target), note);
            self.offset += 2 + operands.len();
        }
    }

    /// `block` is open, and has no merge instruction yet.
    #[inline(never)]
    pub(super) fn ordinary_run(&mut self, block: Block) {
        if self.location != Location::default() {
            return;
        }
        let (words, limit, mut offset) = (self.words, self.direct_ids, self.offset);
        let mut last = self.m[block].last;
        let (insts, mut first) = (&mut self.m.insts, Id::NONE);
        let in_bounds = |id: &u32| id.wrapping_sub(1) < limit;
        while let Some(&head) = words.get(offset)
            && let Some(op) = Op::from_opcode(head as u16).filter(|&op| is_ordinary(op))
            && let Some(whole) = words.get(offset..offset + (head >> 16) as usize)
        {
            debug_assert!(op == Op::Store || op.info().has_type);
            let (ty, result, operands) = match (op, whole) {
                (Op::Store, [_, operands @ ..]) => (0, insts.len() as u32, operands),
                (_, [_, ty, result, operands @ ..]) if in_bounds(ty) && in_bounds(result) => {
                    (*ty, *result, operands)
                }
                _ => break,
            };
            let (leading, tail) = (usize::from(op.info().leading_ids), op.info().tail);
            let ids = if tail == Tail::Ids { operands.len() } else { leading };
            let fits = operands.len() == leading && tail != Tail::Required
                || operands.len() > leading && matches!(tail, Tail::Ids | Tail::Literals);
            if !fits || !operands[..ids].iter().all(in_bounds) {
                break;
            }
            let start = (offset + whole.len() - operands.len()) as u32;
            let (arg_count, lit_count) = (ids as u16, (operands.len() - ids) as u16);
            let inst =
                Inst { op, ty: Id(ty), start, arg_count, lit_count, prev: last, block, ..Inst::UNDEFINED };
            if op == Op::Store {
                insts.push(inst);
            } else {
                let is_typed = insts[ty as usize].flags.contains(Flags::TYPE);
                let slot = &mut insts[result as usize];
                if !is_typed
                    || slot.op != Op::Nop
                    || slot.flags.contains(Flags::REPLACED)
                    || slot.block.is_some()
                {
                    break;
                }
                *slot = Inst { flags: slot.flags, notes: slot.notes, ..inst };
            }
            match last.get() {
                Some(last) => insts[last.0 as usize].next = Id(result),
                None => first = Id(result),
            }
            (last, offset) = (Id(result), offset + whole.len());
        }
        self.offset = offset;
        let data = &mut self.m[block];
        (data.first, data.last) = (data.first.get().unwrap_or(first), last);
    }
}
