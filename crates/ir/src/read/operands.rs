//! Sorts an instruction's operands into ids and literals.

use spirhone_spirv::{Cursor, ExtSet, Op, Operand, OperandError, StorageClass, Tail, walk};

use super::{Failure, Reading};
use crate::{Flags, Id, Inst, Module};

struct Split<'a> {
    words: &'a [u32],
    ids: &'a mut Vec<u32>,
    lits: &'a mut Vec<u32>,
    number_words: usize,
}

impl Split<'_> {
    fn take(&mut self) -> u32 {
        let word = self.words[0];
        self.words = &self.words[1..];
        word
    }
}

impl Cursor for Split<'_> {
    fn has(&self, _is_id: bool) -> bool {
        !self.words.is_empty()
    }

    fn id(&mut self) {
        let word = self.take();
        self.ids.push(word);
    }

    fn literal(&mut self) -> u32 {
        let word = self.take();
        self.lits.push(word);
        word
    }

    fn number_words(&self) -> usize {
        self.number_words
    }
}

impl Reading<'_> {
    /// Fills in the operand counts of `inst`, whose operands run from its start to `end`.
    #[inline]
    pub(super) fn operands(&mut self, inst: &mut Inst, end: usize) -> Result<(), Failure> {
        let is_extended = matches!(inst.op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR);
        let extended = if is_extended { self.extended(inst, end)? } else { None };
        let info = inst.op.info();
        let (start, leading) = (inst.start as usize, usize::from(info.leading_ids));
        let count = end - start;

        let ids = match info.tail {
            Tail::None | Tail::Optional if count == leading => count,
            Tail::Ids if count >= leading => count,
            Tail::Literals if count >= leading => leading,
            _ => match self.common_layout(inst, end) {
                Some(ids) => ids,
                None => self.sort_operands(inst, extended, end)?,
            },
        };
        (inst.arg_count, inst.lit_count) = (ids as u16, (count - ids) as u16);
        if self.m.pool[start..start + ids].iter().any(|word| word.wrapping_sub(1) >= self.direct_ids) {
            for at in start..start + ids {
                self.m.pool[at] = self.id(self.m.pool[at])?.0;
            }
        }
        Ok(())
    }

    /// The number of ids in the forms that make up most declarations, which need no walk.
    #[inline]
    fn common_layout(&mut self, inst: &Inst, end: usize) -> Option<usize> {
        let start = inst.start as usize;
        let is_core = |class: u32| class <= StorageClass::StorageBuffer.0;
        match (inst.op, &self.words[start..end]) {
            (Op::Constant, value) if value.len() == self.m.number_words(inst.ty) => Some(0),
            (Op::Variable, &[class]) if is_core(class) => Some(0),
            (Op::TypePointer, &[class, _]) if is_core(class) => self.literal_comes_first(start),
            (Op::TypeInt, [_, _]) | (Op::TypeFloat, [_]) => Some(0),
            (Op::TypeVector | Op::TypeMatrix, [_, _]) | (Op::SelectionMerge, [_, 0]) => Some(1),
            (Op::Line, [_, _, _]) => Some(1),
            (Op::LoopMerge, [_, _, 0..=2]) => Some(2),
            (Op::Function, [0..=3, _]) => self.literal_comes_first(start),
            _ => None,
        }
    }

    fn literal_comes_first(&mut self, start: usize) -> Option<usize> {
        self.m.pool.swap(start, start + 1);
        Some(1)
    }

    /// Turns a GLSL.std.450 instruction into its own opcode. For another set, returns the operands
    /// that follow the set and the number.
    fn extended(&mut self, inst: &mut Inst, end: usize) -> Result<Option<&'static [Operand]>, Failure> {
        let &[import, number, ..] = &self.words[inst.start as usize..end] else {
            return Err(self.invalid("OpExtInst is too short"));
        };
        let import = self.id(import)?;
        if self.m.op(import) != Op::ExtInstImport {
            return Err(self.invalid("the set of an OpExtInst is not an OpExtInstImport"));
        }
        let set = self.m.interner.set_of(import);
        let unknown = || self.unsupported(format!("instruction {number} of {:?}", self.m.string(import, 0)));
        if set == ExtSet::Glsl {
            inst.op = Op::from_glsl(number).ok_or_else(unknown)?;
            inst.start += 2;
            return Ok(None);
        }
        inst.flags.set(
            Flags::DEBUG_RECORD,
            matches!(set, ExtSet::ShaderDebugInfo | ExtSet::OpenClDebugInfo | ExtSet::DebugInfo),
        );
        set.operands(number).map(Some).ok_or_else(unknown)
    }

    /// Walks the grammar, and rewrites the operands in the pool as ids then literals.
    fn sort_operands(
        &mut self,
        inst: &Inst,
        extended: Option<&[Operand]>,
        end: usize,
    ) -> Result<usize, Failure> {
        let start = inst.start as usize;
        let number_type = match (inst.op, self.words[start..end].first()) {
            (Op::Switch, Some(&selector)) => self.id(selector).map(|selector| self.m.ty(selector))?,
            _ => inst.ty,
        };
        let (ids, lits) = (&mut self.buffers.ids, &mut self.buffers.lits);
        ids.clear();
        lits.clear();
        let mut split = Split {
            words: &self.words[start..end],
            ids,
            lits,
            number_words: self.m.number_words(number_type),
        };
        if extended.is_some() {
            split.id();
            split.literal();
        }
        match walk(extended.unwrap_or(inst.op.info().operands), &mut split) {
            Ok(()) if split.words.is_empty() => {}
            Ok(()) => {
                return Err(self.invalid(format!("{} has more operands than it can take", inst.op.name())));
            }
            Err(error) => return Err(self.operand_error(inst.op, error)),
        }
        let (ids, lits) = (&self.buffers.ids, &self.buffers.lits);
        for (slot, &word) in self.m.pool[start..end].iter_mut().zip(ids.iter().chain(lits)) {
            *slot = word;
        }
        Ok(ids.len())
    }

    #[cold]
    fn operand_error(&self, op: Op, error: OperandError) -> Failure {
        match error {
            OperandError::UnknownEnumerant(kind, value) => {
                self.unsupported(format!("{} {value} in {}", kind.name(), op.name()))
            }
            OperandError::UnknownOpcode(opcode) => {
                self.unsupported(format!("opcode {opcode} in {}", op.name()))
            }
            missing => self.invalid(format!("{}: {missing}", op.name())),
        }
    }
}

impl Module {
    /// The words that a literal of a numeric type takes.
    #[inline]
    pub(crate) fn number_words(&self, ty: Id) -> usize {
        match self.op(ty) {
            Op::TypeInt | Op::TypeFloat => self.lits(ty)[0].div_ceil(32).max(1) as usize,
            _ => 1,
        }
    }
}
