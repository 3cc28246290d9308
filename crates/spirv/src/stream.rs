//! Splits a module's words into instructions, for tools that need no IR.

use crate::{HEADER_WORDS, MAGIC, Op};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("word {offset}: {message}")]
pub struct DecodeError {
    pub offset: usize,
    pub message: String,
}

#[derive(Clone, Copy, Debug)]
pub struct RawInstruction<'a> {
    /// Of its first word in the module.
    pub offset: usize,
    pub opcode: u16,
    /// All the words after the first.
    pub operands: &'a [u32],
}

impl RawInstruction<'_> {
    /// `None` if the grammar lacks the opcode.
    #[inline]
    pub fn op(&self) -> Option<Op> {
        Op::from_opcode(self.opcode)
    }
}

/// Checks the header and every instruction's length, and then yields the instructions.
pub fn instructions(words: &[u32]) -> Result<impl Iterator<Item = RawInstruction<'_>> + Clone, DecodeError> {
    let fail = |offset, message: &str| Err(DecodeError { offset, message: message.to_owned() });
    if words.first() != Some(&MAGIC) {
        return fail(0, "this is not SPIR-V: the magic number is missing");
    }
    if words.len() < HEADER_WORDS {
        return fail(words.len(), "the module is truncated inside its header");
    }
    let mut offset = HEADER_WORDS;
    while let Some(first) = words.get(offset) {
        match (first >> 16) as usize {
            0 => return fail(offset, "an instruction has a word count of zero"),
            len if offset + len > words.len() => {
                return fail(offset, "the module is truncated inside this instruction");
            }
            len => offset += len,
        }
    }
    let mut next = HEADER_WORDS;
    Ok(std::iter::from_fn(move || {
        let (offset, first) = (next, *words.get(next)?);
        next += (first >> 16) as usize;
        Some(RawInstruction { offset, opcode: first as u16, operands: &words[offset + 1..next] })
    }))
}
