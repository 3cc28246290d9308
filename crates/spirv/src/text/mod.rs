//! The assembly syntax of spirv-as and spirv-dis.

pub(crate) mod assemble;
pub(crate) mod disassemble;
mod facts;
mod float;
mod id_map;
pub(crate) mod lexer;
mod names;
pub(crate) mod number;
mod table;
