//! The preamble: work that depends only on uniforms moves to a compute shader that runs once.
//!
//! Uniform buffers and push constants do not change during a draw, so a pure function of them has one
//! value for all invocations. The shader loads that value where it used to compute it. The preamble
//! also runs what the shader might have skipped, so whatever could fault stays under its guard.

mod choose;
mod compute;
mod cost;
mod fill;
mod layout;
mod position;
mod program;

use smallvec::SmallVec;
use spirhone_ir::{Flags, Func, Id, Module};
use spirhone_spirv::{Decoration, Op, StorageClass, Version};

pub use cost::arithmetic;
pub use fill::{Filler, Input, Source};
pub use layout::Member;

use self::layout::Slot;
use self::program::Program;
use crate::Refusal;
use crate::analysis::base_of;

/// The size of uniform block that every Vulkan device takes.
pub const MAX_BUDGET: u32 = 16_384;

/// What to hoist, and where to put it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// The descriptor set of the new block.
    pub set: u32,
    /// Its binding, which must be free in every stage of the pipeline.
    pub binding: u32,
    /// The most bytes that the block may have, up to 16,384.
    pub budget: u32,
    /// Also moves arithmetic that feeds a position or a depth, unless that is `Invariant`.
    pub hoist_position: bool,
    /// Needed if the module has several.
    pub entry_point: Option<String>,
}

impl Request {
    pub const DEFAULT_BUDGET: u32 = 1024;

    pub fn new(set: u32, binding: u32) -> Self {
        Self { set, binding, budget: Self::DEFAULT_BUDGET, hoist_position: false, entry_point: None }
    }

    /// Checks the request against a module that still has its unused resources.
    pub fn check(&self, m: &Module) -> Result<(), Refusal> {
        if self.budget > MAX_BUDGET {
            return Err(Refusal(format!("the budget is past the limit of {MAX_BUDGET} bytes")));
        }
        if !m.is_structured() {
            return Err(Refusal("a preamble needs a shader, and this module is a kernel".into()));
        }
        let slot = Some((self.set, self.binding));
        if let Some(&taken) = m.globals.iter().find(|&&id| binding_of(m, id) == slot) {
            let name = resource_name(m, taken).map_or(String::new(), |name| format!(", for `{name}`"));
            return Err(Refusal(format!(
                "the shader already uses binding {}:{}{name}",
                self.set, self.binding
            )));
        }
        self.find_entry_point(m).map(drop)
    }

    fn find_entry_point(&self, m: &Module) -> Result<Id, Refusal> {
        let is_meant =
            |&&entry: &&Id| self.entry_point.as_ref().is_none_or(|name| *name == m.string(entry, 1));
        let mut meant = m.entry_points.iter().filter(is_meant);
        if let (Some(&entry), None) = (meant.next(), meant.next()) {
            return Ok(entry);
        }
        let names: Vec<String> =
            m.entry_points.iter().map(|&entry| format!("`{}`", m.string(entry, 1))).collect();
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        Err(Refusal(format!(
            "a preamble is for one entry point, which its name must single out; the module has {names}"
        )))
    }
}

/// The new block, and the shader that fills it.
pub struct Hoisted {
    pub compute: Module,
    /// By offset.
    pub members: Vec<Member>,
    pub size: u32,
}

/// Makes an optimized module read a new block, and leaves the hoisted work in it as dead code. `None`,
/// with the module unchanged, where nothing pays.
pub fn hoist(m: &mut Module, request: &Request) -> Result<Option<Hoisted>, Refusal> {
    let entry = request.find_entry_point(m)?;
    let func = m.entry_function(entry);
    if m[func].irregular {
        return Ok(None);
    }
    let program = Program::new(m, func);
    let pinned = position::feeders(m, entry, &program, request.hoist_position);
    let slots = choose::choose(m, func, &program, &pinned, request.budget);
    let Some(last) = slots.last() else { return Ok(None) };
    let hoisted = Hoisted {
        compute: compute::build(m, entry, &program, &slots, request),
        members: slots.iter().map(|slot| slot.member(m)).collect(),
        size: last.end(m),
    };
    load_results(m, func, &slots, request);
    Ok(Some(hoisted))
}

fn load_results(m: &mut Module, func: Func, slots: &[Slot], request: &Request) {
    let block = layout::declare(m, slots, request, StorageClass::Uniform, Decoration::Block);
    for (slot, index) in slots.iter().zip(0..) {
        let value = slot.value;
        let anchor = if m.op(value) == Op::Phi { m.first_after_phis(m[value].block) } else { value };
        let (ty, stored) = (m.ty(value), layout::stored_type(m, m.ty(value)));
        let (pointer, index) = (m.pointer_type(StorageClass::Uniform, stored), m.constant_u32(index));
        let chain = m.emit_before(anchor, Op::AccessChain, pointer, &[block, index], &[]);
        let mut loaded = m.emit_before(anchor, Op::Load, stored, &[chain], &[]);
        if stored == ty {
            m[loaded].flags = m[value].flags & Flags::RELAXED_PRECISION;
        } else {
            let zero = m.zero(stored);
            loaded = m.emit_before(anchor, Op::INotEqual, ty, &[loaded, zero], &[]);
        }
        m.replace(value, loaded);
    }
    m.resolve_body(func);
    if m.version >= Version::new(1, 4) {
        // An entry point may list more than it uses, and another one may call this one's function.
        for entry in m.entry_points.clone() {
            let args: SmallVec<[Id; 16]> = m.args(entry).iter().copied().chain([block]).collect();
            m.rewrite(entry, Op::EntryPoint, &args, &SmallVec::<[u32; 8]>::from_slice(m.lits(entry)));
        }
    }
}

fn binding_of(m: &Module, variable: Id) -> Option<(u32, u32)> {
    let binding = m.decoration_value(variable, Decoration::Binding)?;
    Some((m.decoration_value(variable, Decoration::DescriptorSet).unwrap_or(0), binding))
}

/// The name of a variable, or else of its block.
fn resource_name(m: &Module, variable: Id) -> Option<String> {
    let names = [variable].into_iter().chain(m.pointee(m.ty(variable))).filter_map(|id| m.name(id));
    names.into_iter().find(|name| !name.is_empty())
}

/// The variable that a load reads.
fn variable_of(m: &Module, load: Id) -> Id {
    base_of(m, m.arg(load, 0))
}
