//! Modules that are past a limit, far larger than they look, or damaged.

mod damaged;
mod growth;
mod limits;
