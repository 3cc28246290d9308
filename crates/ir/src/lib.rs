//! The intermediate representation.

mod shape;

pub use shape::{Lanes, Scalar, Shape};
