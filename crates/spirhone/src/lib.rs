//! A fast SPIR-V shader optimizer.

pub mod format;
pub mod stats;
pub mod verify;
