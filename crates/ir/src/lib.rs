//! Spirhone's intermediate representation: SSA on SPIR-V's own control flow graph.
//!
//! [`Module`] holds everything. Its methods are spread over this crate by topic: instructions,
//! notes, types, constants, effects, and the graph in [`cfg`].

pub mod cfg;
mod constants;
mod dominators;
mod effects;
mod error;
pub mod eval;
mod id;
mod import;
mod inst;
pub mod limits;
mod list;
mod module;
mod notes;
mod read;
mod records;
mod replace;
mod shape;
mod table;
mod types;
mod verify;
mod write;

pub use constants::{hash_operation, recycle, spread_hash};
pub use dominators::Dominators;
pub use effects::{Access, Effects, Props, Typing, effects};
pub use error::Error;
pub use id::{Block, Func, Id, Key};
pub use import::{Import, Importer};
pub use inst::{Flags, Inst};
pub use list::{BodyCursor, InstCursor};
pub use module::{Function, Module};
pub use notes::{Decorated, Location};
pub use read::Reader;
pub use shape::{Lanes, Scalar, Shape};
pub use table::{SparseTable, Table};
pub use types::Traits;
pub use verify::Verifier;
pub use write::Writer;
