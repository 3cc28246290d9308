//! Facts about a module that several passes ask for. Nothing here changes it.

mod alias;
mod bits;
mod calls;
mod floats;
mod footprint;
mod place;
mod roots;
mod simulate;
mod use_graph;
mod uses;

pub use alias::Memory;
pub use bits::{Bits, KnownBits, smear};
pub use calls::CallGraph;
pub use floats::{FloatModes, Freedom};
pub use footprint::{Footprint, Touch};
pub use place::{Kind, Place, Relation, Spaces};
pub use simulate::{Simulator, entry_value};
pub use use_graph::{Role, UseGraph, UseTree, base_of};
pub use uses::Uses;
