//! Seeded random SPIR-V programs that test the optimizer.
//!
//! A program is valid, terminates, and has no races and no undefined behaviour, so any difference between
//! it and its optimized form is a miscompile. `build` makes a tree from a seed, `emit` prints the tree as
//! assembly, and `shrink` cuts a failing tree down. `kernel` makes OpenCL kernels, which have no tree.

mod ast;
mod build;
mod check;
mod emit;
mod kernel;
mod shrink;
mod types;

pub use ast::Program;
pub use check::{Checked, Checker, Failure, Validator, pass_flags, random_flags};

/// How much of SPIR-V a program may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Everything whose result the optimizer promises to keep.
    Full,
    /// Compute shaders whose every bit Vulkan fixes, for drivers and for `--fast-math`: no floats, and
    /// subgroup operations only in uniform control flow.
    Exact,
}
