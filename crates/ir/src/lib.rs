//! The intermediate representation.

pub mod eval;
mod shape;

pub use shape::{Lanes, Scalar, Shape};
