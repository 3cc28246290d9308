//! A fast SPIR-V shader optimizer.
//!
//! | To | Use |
//! | --- | --- |
//! | Optimize a module, with spirv-opt's flags | [`Optimizer`], [`Options`], [`flags`] |
//! | Optimize the stages of a pipeline together | [`link`] |
//! | Make variants at run time | [`specialize`] |
//! | Move uniform work out of a shader | [`preamble`] |
//! | Check a result, or run a shader | [`verify`] |
//! | Read, write, assemble and disassemble | [`mod@format`] |
//! | Count instructions | [`stats`] |
//! | Write an HTML report | `explain`, with the feature of that name |
//!
//! A module is a slice of words. No function prints, exits or panics on its input, and the same input gives
//! the same words on every host.
//!
//! ```
//! use spirhone::{Optimizer, Options, format};
//!
//! let text = r#"
//!     OpCapability Shader
//!     OpMemoryModel Logical GLSL450
//!     OpEntryPoint GLCompute %main "main"
//!     OpExecutionMode %main LocalSize 1 1 1
//!     %void = OpTypeVoid
//!     %unused = OpTypeFloat 32
//!     %type = OpTypeFunction %void
//!     %main = OpFunction %void None %type
//!     %entry = OpLabel
//!     OpReturn
//!     OpFunctionEnd"#;
//! let words = format::assemble(text, None)?;
//!
//! let mut optimizer = Optimizer::new(Options::parse(["-O", "--strip-debug"])?);
//! assert!(optimizer.run(&words)?.len() < words.len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
#[cfg(feature = "explain")]
pub mod explain;
pub mod flags;
pub mod format;
mod job;
pub mod link;
mod optimizer;
mod options;
pub mod preamble;
mod report;
pub mod specialize;
pub mod stats;
pub mod use_graph;
pub mod verify;

pub use error::Error;
pub use optimizer::{Optimizer, Warning};
pub use options::Options;
pub use report::{PassReport, Report, Snapshot};
