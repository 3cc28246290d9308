//! What the optimizer is asked to do.

use bitflags::bitflags;

use crate::Transform;

bitflags! {
    /// Parts of the one pipeline. `-O` is all of them, and a pass flag selects a few.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Work: u32 {
        const INLINE = 1 << 0;
        const DEAD_FUNCTIONS = 1 << 1;
        const PRIVATE_TO_LOCAL = 1 << 2;
        /// Gathers the writes to an output into one.
        const GATHER_OUTPUTS = 1 << 3;
        const SPLIT_AGGREGATES = 1 << 4;
        const PROMOTE_LOCALS = 1 << 5;
        const FOLD_CONSTANTS = 1 << 6;
        /// Copies, phis of one value, and chains of extracts, inserts, shuffles and constructs.
        const PROPAGATE_COPIES = 1 << 7;
        const ALGEBRA = 1 << 8;
        const NUMBER_VALUES = 1 << 9;
        const FORWARD_MEMORY = 1 << 10;
        const FOLD_BRANCHES = 1 << 11;
        const MERGE_BLOCKS = 1 << 12;
        const UNROLL = 1 << 13;
        const HOIST_INVARIANTS = 1 << 14;
        const UNSWITCH = 1 << 15;
        const CONVERT_IFS = 1 << 16;
        const DEAD_WRITES = 1 << 17;
        const DEAD_COMPONENTS = 1 << 18;
        const DEAD_CODE = 1 << 19;
        /// Unused types, constants and variables.
        const DEAD_GLOBALS = 1 << 20;
        /// Merges operations on neighbouring lanes, and widens or narrows loads to suit.
        const VECTORIZE = 1 << 21;

        /// What the forward walk does.
        const SIMPLIFY = Self::FOLD_CONSTANTS.bits() | Self::PROPAGATE_COPIES.bits() | Self::ALGEBRA.bits()
            | Self::NUMBER_VALUES.bits() | Self::FORWARD_MEMORY.bits() | Self::FOLD_BRANCHES.bits();
    }
}

/// What to favour where the choice matters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Goal {
    #[default]
    Speed,
    Size,
    /// Makes HLSL front ends' output valid, whatever the growth.
    Legality,
}

/// One thing to do to a module. A command line is a list of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Optimize(Work, Goal),
    Transform(Transform),
    /// Makes the output of an HLSL front end valid.
    Legalize,
}

impl Step {
    /// Whether an unchanged module is still a right result.
    pub fn is_optional(&self) -> bool {
        matches!(self, Self::Optimize(_, Goal::Speed | Goal::Size))
    }
}

/// What holds for all steps.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub fast_math: bool,
    pub preserve_bindings: bool,
    pub preserve_interface: bool,
    pub preserve_spec_constants: bool,
    /// Unrolls every loop that stays by this factor, if it is above one.
    pub partial_unroll: u32,
    /// How many instructions inlining and unrolling may add for each one of the input.
    pub max_growth: Option<u32>,
}
