//! The SPIR-V format: its grammar as static tables, the walk over an instruction's operands, the assembly
//! text, and the one place that turns a file's bytes into words.

mod env;
mod ext_set;
mod generated;
mod load;
mod op;
mod operand;
mod stream;
#[cfg(test)]
mod tests;
mod text;
mod walk;
mod words;

pub use env::{TargetEnv, UnknownTargetEnv};
pub use ext_set::ExtSet;
pub use generated::debug_info;
pub use generated::enums::*;
pub use generated::kinds::OperandKind;
pub use generated::ops::{Class, Op};
pub use load::{LoadError, Loaded, load, load_with, to_bytes};
pub use op::{OpInfo, Tail};
pub use operand::{Category, Enumerant, Operand, Quantifier, Requirements};
pub use stream::{DecodeError, RawInstruction, instructions};
pub use text::assemble::{AssembleError, AssembleOptions, SourceMap, assemble, assemble_with};
pub use text::disassemble::{DisassembleOptions, disassemble};
pub use text::number::parse_float;
pub use walk::{Cursor, OperandError, walk};
pub use words::{HEADER_WORDS, MAGIC, Version, decode_string, encode_string, ends_string, string_words};
