//! Spirhone's analyses and passes, and the pipeline that orders them.

pub mod analysis;
mod context;
pub mod debug;
pub mod link;
pub mod passes;
mod pipeline;
pub mod preamble;
mod settings;
pub mod specialize;
mod trace;
pub mod transforms;

pub use context::{Context, Remark};
pub use pipeline::Pipeline;
pub use settings::{Goal, Settings, Step, Work};
pub use trace::{PassTotal, Trace};
pub use transforms::{Order, Refusal, Transform};
