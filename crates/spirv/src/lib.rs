//! The SPIR-V format: its grammar as static tables, the walk over an instruction's operands, and the
//! assembly text.

mod ext_set;
mod generated;
mod op;
mod operand;
mod walk;
mod words;

pub use ext_set::ExtSet;
pub use generated::debug_info;
pub use generated::enums::*;
pub use generated::kinds::OperandKind;
pub use generated::ops::{Class, Op};
pub use op::{OpInfo, Tail};
pub use operand::{Category, Enumerant, Operand, Quantifier, Requirements};
pub use walk::{Cursor, OperandError, walk};
pub use words::{HEADER_WORDS, MAGIC, Version, decode_string, encode_string, string_words};
