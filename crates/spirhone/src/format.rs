//! Reading and writing modules: binaries in either byte order, and spirv-as's assembly text.
//!
//! ```
//! use spirhone::format::{disassemble, load, to_bytes};
//!
//! let words = load(b"OpCapability Shader", None)?.words;
//! assert_eq!(load(&to_bytes(&words), None)?.words, words);
//! assert!(disassemble(&words, Default::default())?.ends_with("OpCapability Shader\n"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use spirhone_spirv::{
    AssembleError, AssembleOptions, DecodeError, DisassembleOptions, LoadError, Loaded, SourceMap, TargetEnv,
    UnknownTargetEnv, Version, assemble, assemble_with, disassemble, load, load_with, to_bytes,
};
