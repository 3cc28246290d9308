//! The size of a module, counted from its words.

use std::collections::BTreeSet;

use spirhone_spirv::{DecodeError, ExtSet, Op, Version, decode_string, instructions};

/// What `spirhone stats` prints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    pub version: Version,
    pub bytes: usize,
    pub functions: usize,
    pub blocks: usize,
    pub loops: usize,
    /// Those in blocks, without labels, source lines and debug or other non-semantic instructions.
    pub instructions: usize,
}

impl Stats {
    /// Counts a module in the host's byte order, and checks only its encoding.
    pub fn of(words: &[u32]) -> Result<Stats, DecodeError> {
        Self::visit(words, |_| {})
    }

    /// Shows `counted` each of the [`Self::instructions`].
    pub(crate) fn visit(words: &[u32], mut counted: impl FnMut(Option<Op>)) -> Result<Stats, DecodeError> {
        let all = instructions(words)?;
        let (version, bytes) = (Version::from_word(words[1]), size_of_val(words));
        let mut stats = Stats { version, bytes, functions: 0, blocks: 0, loops: 0, instructions: 0 };
        let mut debug_sets = BTreeSet::new();
        let mut in_body = false;
        for instruction in all {
            match (instruction.op(), instruction.operands) {
                (Some(Op::ExtInstImport), [id, name @ ..]) => {
                    let set = ExtSet::from_name(&decode_string(name));
                    if set.is_non_semantic() || matches!(set, ExtSet::DebugInfo | ExtSet::OpenClDebugInfo) {
                        debug_sets.insert(id);
                    }
                }
                (Some(Op::Function), _) => stats.functions += 1,
                (Some(Op::Label), _) => (stats.blocks, in_body) = (stats.blocks + 1, true),
                (Some(Op::FunctionEnd), _) => in_body = false,
                (Some(Op::Line | Op::NoLine), _) => {}
                (Some(Op::ExtInst | Op::ExtInstWithForwardRefsKHR), [_, _, set, ..])
                    if debug_sets.contains(set) => {}
                (op, _) if in_body => {
                    stats.instructions += 1;
                    stats.loops += usize::from(op == Some(Op::LoopMerge));
                    counted(op);
                }
                _ => {}
            }
        }
        Ok(stats)
    }
}
