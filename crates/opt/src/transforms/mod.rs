//! The transformations: changes that a user asks for by name, and that no optimization makes.

mod edit;
pub mod strip_debug;
pub mod trim;

use spirhone_ir::Module;
use thiserror::Error;

use crate::{Context, specialize};

/// Why a job cannot be done on a module. The module may be half changed.
#[derive(Clone, Debug, Error, PartialEq, Eq)]
#[error("{0}")]
pub struct Refusal(pub String);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Transform {
    StripDebug,
    /// By `SpecId`, with each value as text.
    SetSpecDefaults(Vec<(u32, String)>),
    FreezeSpecConstants,
    FoldSpecConstants,
    TrimCapabilities,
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
        match self {
            Self::StripDebug => "strip debug info",
            Self::SetSpecDefaults(_) => "set spec defaults",
            Self::FreezeSpecConstants => "freeze spec constants",
            Self::FoldSpecConstants => "fold spec constants",
            Self::TrimCapabilities => "trim capabilities",
        }
    }

    pub fn order(&self) -> Order {
        match self {
            Self::StripDebug => Order::Prepares,
            Self::SetSpecDefaults(_) | Self::FreezeSpecConstants | Self::FoldSpecConstants => Order::Prepares,
            Self::TrimCapabilities => Order::Tidies,
        }
    }

    pub(crate) fn run(&self, m: &mut Module, _cx: &mut Context) -> Result<(), Refusal> {
        match self {
            Self::StripDebug => strip_debug::run(m),
            Self::SetSpecDefaults(defaults) => specialize::set_defaults(m, defaults)?,
            Self::FreezeSpecConstants => specialize::fold_constants(m, true)?,
            Self::FoldSpecConstants => specialize::fold_constants(m, false)?,
            Self::TrimCapabilities => trim::run(m),
        }
        Ok(())
    }
}
