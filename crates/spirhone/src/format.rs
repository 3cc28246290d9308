//! Reading and writing modules: binaries in either byte order, and spirv-as's assembly text.

pub use spirhone_spirv::{
    AssembleError, AssembleOptions, DecodeError, DisassembleOptions, LoadError, Loaded, SourceMap, TargetEnv,
    UnknownTargetEnv, Version, assemble, assemble_with, disassemble, load, load_with, to_bytes,
};
