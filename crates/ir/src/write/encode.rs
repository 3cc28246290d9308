//! Turns one instruction into words, and numbers its ids as they first appear.

use spirhone_spirv::{Cursor, Op, Tail, walk};

use crate::module::present;
use crate::{Id, Key, Module};

#[derive(Default)]
pub(super) struct Numbers {
    pub by_id: Vec<u32>,
    pub last: u32,
    pub glsl: u32,
    /// Some instruction did not fit its word count.
    pub overflowed: bool,
}

impl Numbers {
    pub fn fresh(&mut self) -> u32 {
        self.last += 1;
        self.last
    }

    #[inline(always)]
    pub fn of(&mut self, id: Id) -> u32 {
        let slot = present(self.by_id.get_mut(id.index()));
        // Whether an id is new is too irregular to branch on.
        let is_new = *slot == 0;
        self.last += u32::from(is_new);
        *slot = std::hint::select_unpredictable(is_new, self.last, *slot);
        *slot
    }

    /// Fills in the first word of the instruction that starts at `start`.
    #[inline]
    pub fn finish(&mut self, out: &mut [u32], start: usize, opcode: u16) {
        let count = out.len() - start;
        self.overflowed |= count > usize::from(u16::MAX);
        out[start] = (count as u32) << 16 | u32::from(opcode);
    }

    /// Writes `id` as it is, but for a note's `target` and the number of a repeated `result`.
    #[inline(always)]
    pub fn encode(
        &mut self,
        m: &Module,
        id: Id,
        target: Option<u32>,
        result: Option<u32>,
        out: &mut Vec<u32>,
    ) {
        let (op, start) = (m.op(id), out.len());
        let info = op.info();
        let mut opcode = info.opcode;
        match (info.has_type, info.has_result) {
            (true, _) => out.extend([0, self.of(m.ty(id)), result.unwrap_or_else(|| self.of(id))]),
            (_, true) => out.extend([0, result.unwrap_or_else(|| self.of(id))]),
            _ => out.push(0),
        }
        if op.is_glsl() {
            if self.glsl == 0 {
                self.glsl = self.of(Id::NONE);
            }
            out.extend([self.glsl, opcode.into()]);
            opcode = Op::ExtInst.info().opcode;
        }
        if let Some(target) = target {
            out.push(target);
        }
        let (args, lits) = (m.args(id), m.lits(id));
        let in_order = || {
            (args.len() + usize::from(target.is_some()) == usize::from(info.leading_ids)
                || info.tail == Tail::Ids)
                && !matches!(op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR)
        };
        if let (&[x, y], []) = (args, lits) {
            out.extend([self.of(x), self.of(y)]);
        } else if lits.is_empty() || in_order() {
            args.iter().for_each(|&arg| out.push(self.of(arg)));
            lits.iter().for_each(|&word| out.push(word));
        } else if let (Op::TypePointer | Op::Function, &[arg], &[literal]) = (op, args, lits) {
            out.extend([literal, self.of(arg)]);
        } else {
            self.interleave(m, id, target.is_some(), out);
        }
        self.finish(out, start, opcode);
    }

    /// [`Self::encode`], for the instructions that are too few to have a copy of it.
    #[inline(never)]
    pub fn encode_rare(&mut self, m: &Module, id: Id, result: Option<u32>, out: &mut Vec<u32>) {
        self.encode(m, id, None, result, out);
    }

    fn interleave(&mut self, m: &Module, id: Id, is_note: bool, out: &mut Vec<u32>) {
        let mut operands = &m.op(id).info().operands[usize::from(is_note)..];
        let mut merge = Merge {
            numbers: self,
            args: m.args(id),
            lits: m.lits(id),
            out,
            number_words: m.number_words(m.ty(id)),
        };
        if matches!(m.op(id), Op::ExtInst | Op::ExtInstWithForwardRefsKHR) {
            merge.id();
            operands = m.ext_set(id).operands(merge.literal()).expect("an instruction that was read");
        }
        let walked = walk(operands, &mut merge);
        assert!(
            walked.is_ok() && merge.args.is_empty() && merge.lits.is_empty(),
            "{} does not fit its grammar",
            m.op(id).name()
        );
    }

    #[inline]
    pub fn plain(&mut self, op: Op, operands: impl IntoIterator<Item = u32>, out: &mut Vec<u32>) {
        let start = out.len();
        out.push(0);
        out.extend(operands);
        self.finish(out, start, op.info().opcode);
    }
}

/// Puts ids and literals back in the grammar's order.
struct Merge<'a> {
    numbers: &'a mut Numbers,
    args: &'a [Id],
    lits: &'a [u32],
    out: &'a mut Vec<u32>,
    number_words: usize,
}

impl Cursor for Merge<'_> {
    fn has(&self, is_id: bool) -> bool {
        if is_id { !self.args.is_empty() } else { !self.lits.is_empty() }
    }

    fn id(&mut self) {
        self.out.push(self.numbers.of(self.args[0]));
        self.args = &self.args[1..];
    }

    fn literal(&mut self) -> u32 {
        let word = self.lits[0];
        self.out.push(word);
        self.lits = &self.lits[1..];
        word
    }

    fn number_words(&self) -> usize {
        self.number_words
    }
}
