//! The transformations: changes that a user asks for by name, and that no optimization makes.

mod arguments;
mod bindings;
mod canonical_ids;
mod code_sink;
pub(crate) mod dead_members;
mod descriptors;
pub(crate) mod duplicates;
pub(crate) mod edit;
mod forward_references;
mod functions;
mod half;
mod interface;
mod invalid_opcodes;
mod legalize;
mod memory_model;
mod reach;
mod reconvergence;
mod relax_floats;
mod robust_access;
pub mod strip_debug;
mod strip_nonsemantic;
mod struct_packing;
pub mod trim;
mod untyped;
mod volatile;

use spirhone_ir::Module;
use thiserror::Error;

use crate::{Context, specialize};
pub use descriptors::scalars::Aggregates;
pub use struct_packing::Packing;

/// Why a job cannot be done on a module. The module may be half changed.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("{0}")]
pub struct Refusal(pub String);

fn refuse<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal(reason.into()))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transform {
    StripDebug,
    StripNonSemantic,
    /// By `SpecId`, with each value as text.
    SetSpecDefaults(Vec<(u32, String)>),
    FreezeSpecConstants,
    FoldSpecConstants,
    TrimCapabilities,
    CompactIds,
    CanonicalizeIds,
    RemoveDuplicates,
    UnifyConstants,
    RemoveDeadMembers,
    RemoveDeadInputComponents,
    RemoveUnusedInterface,
    SinkCode,
    MergeReturns,
    WrapKills,
    RemoveDontInline,
    PassVariables,
    MatchTypes,
    FixStorageClasses,
    FixInterpolation,
    FixForwardReferences,
    PlaceInterlocks,
    ResolveChoices,
    FlattenDescriptorArrays,
    SplitDescriptors(Aggregates),
    SwitchOnDescriptors,
    SeparateSamplers,
    /// At these descriptor sets and bindings.
    CombineSamplers(Vec<(u32, u32)>),
    ResolveBindingConflicts,
    SwitchDescriptorSet {
        from: u32,
        to: u32,
    },
    PackStruct {
        name: String,
        rule: Packing,
    },
    MaximalReconvergence(bool),
    RelaxFloats,
    RelaxedToHalf,
    RobustAccess,
    UpgradeMemoryModel,
    SpreadVolatile,
    ReplaceInvalidOpcodes,
    UntypePointers,
}

/// How a transformation relates to the optimizations on both sides of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// They may all run after it.
    Prepares,
    /// They may all run before it.
    Tidies,
    /// Each must stay on its side.
    Fixed,
}

impl Transform {
    pub fn name(&self) -> &'static str {
        self.facts().0
    }

    pub fn order(&self) -> Order {
        self.facts().1
    }

    /// Whether a valid module computes the same after it, from the same descriptors and inputs.
    pub fn keeps_meaning(&self) -> bool {
        self.facts().2
    }

    fn facts(&self) -> (&'static str, Order, bool) {
        use Order::*;
        const KEEPS: bool = true;
        const CHANGES: bool = false;
        match self {
            Self::StripDebug => ("strip debug info", Prepares, KEEPS),
            Self::StripNonSemantic => ("strip non-semantic info", Prepares, KEEPS),
            Self::SetSpecDefaults(_) => ("set spec defaults", Prepares, KEEPS),
            Self::FreezeSpecConstants => ("freeze spec constants", Prepares, KEEPS),
            Self::FoldSpecConstants => ("fold spec constants", Prepares, KEEPS),
            Self::TrimCapabilities => ("trim capabilities", Tidies, KEEPS),
            Self::CompactIds => ("compact ids", Tidies, KEEPS),
            Self::CanonicalizeIds => ("canonicalize ids", Tidies, KEEPS),
            Self::RemoveDuplicates => ("remove duplicates", Tidies, KEEPS),
            Self::UnifyConstants => ("unify constants", Tidies, KEEPS),
            Self::RemoveDeadMembers => ("remove dead members", Tidies, KEEPS),
            Self::RemoveDeadInputComponents => ("remove dead input components", Tidies, KEEPS),
            Self::RemoveUnusedInterface => ("remove unused interface", Tidies, CHANGES),
            Self::SinkCode => ("sink code", Tidies, KEEPS),
            Self::MergeReturns => ("merge returns", Prepares, KEEPS),
            Self::WrapKills => ("wrap kills", Prepares, KEEPS),
            Self::RemoveDontInline => ("remove DontInline", Fixed, KEEPS),
            Self::PassVariables => ("pass variables", Fixed, KEEPS),
            Self::MatchTypes => ("match types", Fixed, KEEPS),
            Self::FixStorageClasses => ("fix storage classes", Fixed, KEEPS),
            Self::FixInterpolation => ("fix interpolation", Tidies, KEEPS),
            Self::FixForwardReferences => ("fix forward references", Tidies, KEEPS),
            Self::PlaceInterlocks => ("place interlocks", Tidies, CHANGES),
            Self::ResolveChoices => ("resolve choices of resources", Fixed, KEEPS),
            Self::FlattenDescriptorArrays => ("flatten descriptor arrays", Tidies, CHANGES),
            Self::SplitDescriptors(_) => ("split descriptors", Fixed, CHANGES),
            Self::SwitchOnDescriptors => ("switch on descriptors", Fixed, CHANGES),
            Self::SeparateSamplers => ("separate samplers", Fixed, CHANGES),
            Self::CombineSamplers(_) => ("combine samplers", Fixed, CHANGES),
            Self::ResolveBindingConflicts => ("resolve binding conflicts", Fixed, CHANGES),
            Self::SwitchDescriptorSet { .. } => ("switch descriptor set", Prepares, CHANGES),
            Self::PackStruct { .. } => ("pack struct", Fixed, CHANGES),
            Self::MaximalReconvergence(_) => ("set reconvergence", Fixed, CHANGES),
            Self::RelaxFloats => ("relax floats", Fixed, CHANGES),
            Self::RelaxedToHalf => ("relaxed to half", Fixed, CHANGES),
            Self::RobustAccess => ("robust access", Fixed, CHANGES),
            Self::UpgradeMemoryModel => ("upgrade memory model", Fixed, KEEPS),
            Self::SpreadVolatile => ("spread volatile", Fixed, CHANGES),
            Self::ReplaceInvalidOpcodes => ("replace invalid opcodes", Fixed, KEEPS),
            Self::UntypePointers => ("untype pointers", Fixed, KEEPS),
        }
    }

    pub(crate) fn run(&self, m: &mut Module, cx: &mut Context) -> Result<(), Refusal> {
        match self {
            Self::StripDebug => strip_debug::run(m),
            Self::StripNonSemantic => strip_nonsemantic::run(m),
            Self::SetSpecDefaults(defaults) => specialize::set_defaults(m, defaults)?,
            Self::FreezeSpecConstants => specialize::fold_constants(m, true)?,
            Self::FoldSpecConstants => specialize::fold_constants(m, false)?,
            Self::TrimCapabilities => trim::run(m),
            Self::CompactIds => m.numbers.clear(),
            Self::CanonicalizeIds => canonical_ids::run(m),
            Self::RemoveDuplicates => duplicates::remove(m),
            Self::UnifyConstants => duplicates::unify_constants(m),
            Self::RemoveDeadMembers => dead_members::run(m),
            Self::RemoveUnusedInterface | Self::RemoveDeadInputComponents
                if cx.settings.preserve_interface => {}
            Self::RemoveDeadInputComponents => interface::remove_dead_input_components(m),
            Self::RemoveUnusedInterface => interface::remove_unused_variables(m),
            Self::SinkCode => code_sink::run(m),
            Self::MergeReturns => functions::merge_returns(m)?,
            Self::WrapKills => functions::wrap_kills(m),
            Self::RemoveDontInline => functions::remove_dont_inline(m),
            Self::PassVariables => arguments::pass_variables(m)?,
            Self::MatchTypes => arguments::match_types(m)?,
            Self::FixStorageClasses => legalize::storage_classes::run(m),
            Self::FixInterpolation => legalize::interpolation::run(m),
            Self::FixForwardReferences => forward_references::run(m),
            Self::PlaceInterlocks => legalize::interlocks::run(m),
            Self::ResolveChoices => legalize::choices::run(m)?,
            Self::FlattenDescriptorArrays => descriptors::flatten::run(m)?,
            Self::SplitDescriptors(which) => {
                descriptors::scalars::run(m, *which, cx.settings.preserve_bindings)?
            }
            Self::SwitchOnDescriptors => descriptors::switches::run(m)?,
            Self::SeparateSamplers => descriptors::separate::run(m)?,
            Self::CombineSamplers(places) => descriptors::combine::run(m, places)?,
            Self::ResolveBindingConflicts => bindings::resolve_conflicts(m)?,
            Self::SwitchDescriptorSet { from, to } => bindings::switch_set(m, *from, *to),
            Self::PackStruct { name, rule } => struct_packing::run(m, name, *rule)?,
            Self::MaximalReconvergence(is_maximal) => reconvergence::run(m, *is_maximal)?,
            Self::RelaxFloats => relax_floats::run(m),
            Self::RelaxedToHalf => half::run(m),
            Self::RobustAccess => robust_access::run(m)?,
            Self::UpgradeMemoryModel => memory_model::run(m)?,
            Self::SpreadVolatile => volatile::run(m),
            Self::ReplaceInvalidOpcodes => invalid_opcodes::run(m),
            Self::UntypePointers => untyped::run(m)?,
        }
        Ok(())
    }
}
