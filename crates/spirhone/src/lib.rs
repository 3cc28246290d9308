//! A fast SPIR-V shader optimizer.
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
pub mod flags;
pub mod format;
mod job;
pub mod link;
mod optimizer;
mod options;
pub mod preamble;
pub mod specialize;
pub mod stats;
pub mod use_graph;
pub mod verify;

pub use error::Error;
pub use optimizer::{Optimizer, PassReport, Report, Snapshot, Warning};
pub use options::Options;
