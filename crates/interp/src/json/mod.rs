//! Inputs files, and results by name. `docs/verify.md` describes both.

mod pipeline;
mod read;
mod write;

pub(crate) use pipeline::{read_pipeline_inputs, write_pipeline_inputs};
pub use read::{read_inputs, read_spec_constant};
pub use write::{results, write_inputs};

use crate::program::Wire;

/// How an inputs file names one scalar of a stage's inputs.
fn wire_key(wire: &Wire) -> String {
    if wire.vertex == 0 { wire.port.to_string() } else { format!("{}[{}]", wire.port, wire.vertex) }
}
