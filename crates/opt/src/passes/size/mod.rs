//! What `-Os` adds: passes that make functions cheap to keep, and declarations few.

pub mod block_loads;
pub mod by_value;
mod calls;
pub mod constants;
pub mod copies;
pub mod equal_functions;
pub mod equal_types;
pub mod privates;
pub mod signatures;
