//! Runs shaders on a Vulkan driver with generated inputs, and compares the results.
//!
//! ```text
//! let before = Job::plan(&[vertex, fragment], Inputs::default())?;
//! let after = before.with_modules(&[optimized_vertex, optimized_fragment]);
//! let verdict = Worker::new(Settings::new(prefix)).compare(&before, &after)?;
//! ```
//!
//! A [`Job`] is plain data, so a caller can set its specialization constants, edit its buffers, widen
//! what its stages see, or add a uniform block, on either side. Nothing here links to Vulkan: the loader
//! is opened when the first job runs.

mod compare;
mod format;
pub mod job;
mod plan;
mod poison;
mod reflect;
mod stand_in;
mod values;
mod vulkan;
mod worker;

pub use compare::Verdict;
pub use job::{Job, Outcome};
pub use plan::Inputs;
pub use vulkan::Device;
pub use worker::{Run, Settings, Worker, serve_if_worker};
