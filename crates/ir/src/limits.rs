//! The sizes past which a module is refused.

/// Words in a module: 256 MiB.
pub const MODULE_WORDS: usize = 1 << 26;

/// Nested control flow constructs. SPIR-V's universal limit is 1,023.
pub const NESTING: u32 = 4096;

/// The nesting that no pass exceeds, so that a valid module stays within the universal limit.
pub const PORTABLE_NESTING: u32 = 1023;

/// Decorations that `OpGroupDecorate` may expand to.
pub const GROUP_DECORATIONS: usize = 1 << 20;

/// The edges that a pass may lead into one block, since a phi has to fit an instruction.
pub const PREDECESSORS: usize = 32_000;
