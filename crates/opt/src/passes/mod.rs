//! The optimizations. [`crate::pipeline`] orders them.

pub mod dead_code;
pub mod dead_globals;
pub mod dead_writes;
pub mod handles;
pub mod inline;
pub mod invariance;
pub mod localize;
pub mod loops;
pub mod selects;
pub mod simplify;
pub mod size;
pub mod speculation;
pub mod ssa;
