//! Moves a module from the GLSL450 memory model to Vulkan's.
//!
//! GLSL450 marks memory as coherent or volatile, and Vulkan marks each access. So the marks are
//! followed from variables and members through pointers, handles and calls. A value that may come from
//! several places has the marks of them all, which costs time but is never wrong.

use bitflags::bitflags;
use rustc_hash::FxHashMap;
use spirhone_ir::{Access, Func, Id, Module, Table, Traits};
use spirhone_spirv::{
    AddressingModel, Capability, Decoration, ExecutionModel, ImageOperands, MemoryAccess, MemoryModel,
    MemorySemantics, Op, Scope, StorageClass, Version,
};

use super::edit::*;
use super::reach::Reach;
use super::{Refusal, refuse};

bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    struct Marks: u8 {
        const COHERENT = 1;
        const VOLATILE = 2;
    }
}

pub fn run(m: &mut Module) -> Result<(), Refusal> {
    let model = m.memory_model[0];
    if m.lits(model)[1] != MemoryModel::GLSL450.0 {
        return Ok(());
    }
    if m.version < Version::new(1, 3) {
        // spirv-opt upgrades only Logical addressing, so builds pass these through it today.
        if m.lits(model)[0] != AddressingModel::Logical.0 {
            return Ok(());
        }
        return refuse(format!("the Vulkan memory model needs SPIR-V 1.3, and the module is {}", m.version));
    }
    m.lits_mut(model)[1] = MemoryModel::Vulkan.0;
    add_capability(m, Capability::VulkanMemoryModel);
    if m.version < Version::new(1, 5) {
        set_extension(m, "SPV_KHR_vulkan_memory_model", true);
    }
    let tracer = Tracer::of(m);
    for id in code(m) {
        tracer.upgrade(m, id)?;
    }
    order_outputs(m);
    for id in everything(m).collect::<Vec<_>>() {
        m.undecorate(id, Decoration::Coherent);
        m.undecorate(id, Decoration::Volatile);
    }
    describe_types(m);
    Ok(())
}

struct Tracer(Table<Id, Marks>);

/// Where marks start, and the ways that they go.
#[derive(Default)]
struct Flows {
    of_members: FxHashMap<(Id, u32), Marks>,
    starts: Vec<(Id, Marks)>,
    /// From the first value to the second.
    edges: Vec<(Id, Id)>,
}

impl Flows {
    fn declare(&mut self, m: &Module, id: Id) {
        for found in m.decorations(id) {
            let marks = match found.kind {
                Decoration::Coherent => Marks::COHERENT,
                Decoration::Volatile => Marks::VOLATILE,
                _ => continue,
            };
            match found.member {
                Some(member) => *self.of_members.entry((id, member)).or_default() |= marks,
                None => self.starts.push((id, marks)),
            }
        }
    }

    fn follow(&mut self, m: &Module, func: Func, id: Id) {
        let carries =
            |value: Id| class_of(m, value).is_some() || m.traits(m.ty(value)).contains(Traits::OPAQUE);
        let args = m.args(id);
        match m.op(id) {
            Op::FunctionCall => {
                let params = m[m.function_of(args[0])].params.iter().copied();
                self.edges.extend(args[1..].iter().copied().zip(params));
            }
            Op::ReturnValue => return self.edges.push((args[0], m[func].id)),
            // A pointer or a handle keeps its marks while a variable holds it.
            Op::Store if carries(args[1]) => return self.edges.push((args[1], args[0])),
            _ => {}
        }
        if !carries(id) {
            return;
        }
        self.edges.extend(args.iter().map(|&arg| (arg, id)));
        let (mut ty, first) = match m.op(id) {
            Op::AccessChain | Op::InBoundsAccessChain => (held(m, args[0]), 1),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => (held(m, args[0]), 2),
            Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => (args[0], 2),
            _ => return,
        };
        for &index in &args[first..] {
            let marks = m.constant_index(index).and_then(|member| self.of_members.get(&(ty, member)));
            self.starts.extend(marks.map(|&marks| (id, marks)));
            ty = m.indexed_type(ty, index).unwrap_or_default();
        }
    }
}

impl Tracer {
    fn of(m: &Module) -> Self {
        let mut flows = Flows::default();
        everything(m).for_each(|id| flows.declare(m, id));
        m.functions().for_each(|func| m.body(func).for_each(|id| flows.follow(m, func, id)));
        let (Flows { starts: mut pending, mut edges, .. }, mut marked) =
            (flows, Table::<Id, Marks>::default());
        edges.sort_unstable();
        // A value gains each mark once.
        while let Some((id, marks)) = pending.pop() {
            if !marked.get(id).contains(marks) {
                *marked.entry(id) |= marks;
                let onward = &edges[edges.partition_point(|edge| edge.0 < id)..];
                pending.extend(onward.iter().take_while(|edge| edge.0 == id).map(|edge| (edge.1, marks)));
            }
        }
        Self(marked)
    }

    /// The marks of an access to all that `pointer` points to.
    fn at(&self, m: &Module, pointer: Id) -> Marks {
        let (traits, mut marks) = (m.traits(held(m, pointer)), self.0.get(pointer));
        let is_shared = matches!(class_of(m, pointer), Some(StorageClass::Workgroup));
        marks.set(
            Marks::COHERENT,
            marks.contains(Marks::COHERENT) || is_shared || traits.contains(Traits::COHERENT),
        );
        marks.set(Marks::VOLATILE, marks.contains(Marks::VOLATILE) || traits.contains(Traits::VOLATILE));
        marks
    }

    fn upgrade(&self, m: &mut Module, id: Id) -> Result<(), Refusal> {
        let is_marked = m.args(id).iter().any(|&arg| !self.at(m, arg).is_empty());
        match (m.op(id), m.effects(id).access) {
            (_, Access::Atomic) => {
                let volatile = self.at(m, m.arg(id, 0)).contains(Marks::VOLATILE);
                let extra = if volatile { MemorySemantics::Volatile } else { MemorySemantics::None };
                upgrade_scope(m, id, 1);
                upgrade_semantics(m, id, 2, extra);
                if matches!(m.op(id), Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak) {
                    upgrade_semantics(m, id, 3, extra);
                }
            }
            (_, Access::MemoryBarrier | Access::ControlBarrier) => {
                let last = m[id].arg_count() - 1;
                upgrade_scope(m, id, last - 1);
                upgrade_semantics(m, id, last, MemorySemantics::None);
            }
            (Op::ReadClockKHR, _) if m.constant_index(m.arg(id, 0)) != Some(Scope::Subgroup.0) => {
                add_capability(m, Capability::VulkanMemoryModelDeviceScope)
            }
            _ if !is_marked => {}
            (Op::Load | Op::Store | Op::CooperativeMatrixLoadNV | Op::CooperativeMatrixStoreNV, _) => {
                self.access(m, id)
            }
            (Op::CopyMemory, _) => {
                let load = load_then_store(m, id)?;
                self.access(m, load);
                self.access(m, id);
            }
            (Op::CopyMemorySized, _) => {
                return refuse("an OpCopyMemorySized of coherent memory cannot be upgraded");
            }
            (Op::GlslModf | Op::GlslFrexp, _) => {
                let store = store_second_result(m, id);
                self.access(m, store);
            }
            (_, Access::ReadsImage | Access::WritesImage) => {
                use ImageOperands as I;
                let makes =
                    if m.op(id) == Op::ImageWrite { I::MakeTexelAvailable } else { I::MakeTexelVisible };
                let masks = ((makes | I::NonPrivateTexel).0, I::VolatileTexel.0);
                mark(m, id, self.0.get(m.arg(id, 0)), masks, Scope::QueueFamily);
            }
            _ => {}
        }
        Ok(())
    }

    fn access(&self, m: &mut Module, id: Id) {
        use {MemoryAccess as A, StorageClass as S};
        let pointer = m.arg(id, 0);
        let (marks, scope) = match (self.at(m, pointer), class_of(m, pointer)) {
            (marks, Some(S::Workgroup)) => (marks, Scope::Workgroup),
            (marks, Some(S::Uniform | S::StorageBuffer | S::PhysicalStorageBuffer)) => {
                (marks, Scope::QueueFamily)
            }
            // The marks of a handle are about its texels.
            _ if m.traits(held(m, pointer)).contains(Traits::OPAQUE) => return,
            (marks, _) => (marks - Marks::COHERENT, Scope::Invocation),
        };
        let makes = if m.ty(id).is_none() { A::MakePointerAvailable } else { A::MakePointerVisible };
        mark(m, id, marks, ((makes | A::NonPrivatePointer).0, A::Volatile.0), scope);
    }
}

/// `masks` has the operand bits for a coherent access, and for a volatile one.
fn mark(m: &mut Module, id: Id, marks: Marks, masks: (u32, u32), scope: Scope) {
    if marks.contains(Marks::VOLATILE) {
        add_to_mask(m, id, masks.1);
    }
    if marks.contains(Marks::COHERENT) {
        add_to_mask(m, id, masks.0);
        let scope = m.constant_u32(scope.0);
        set_args(m, id, &[m.args(id), &[scope]].concat());
    }
}

/// What GLSL450 calls the device is Vulkan's queue family.
fn upgrade_scope(m: &mut Module, id: Id, position: usize) {
    match m.constant_index(m.arg(id, position)).map(Scope) {
        Some(Scope::Device) => set_constant(m, id, position, Scope::QueueFamily.0),
        Some(_) => {}
        None => add_capability(m, Capability::VulkanMemoryModelDeviceScope),
    }
}

/// Vulkan has no sequential consistency, and always took it to mean acquire and release.
fn upgrade_semantics(m: &mut Module, id: Id, position: usize, extra: MemorySemantics) {
    use MemorySemantics as S;
    let Some(mut bits) = m.constant_index(m.arg(id, position)) else { return };
    if S(bits).contains(S::SequentiallyConsistent) {
        let order = match m.op(id) {
            Op::AtomicStore => S::Release,
            _ if m.op(id) == Op::AtomicLoad || position == 3 => S::Acquire,
            _ => S::AcquireRelease,
        };
        bits = bits & !S::SequentiallyConsistent.0 | order.0;
    }
    // Vulkan orders nothing without a class of memory, and has none for a subgroup.
    let classes = S::UniformMemory | S::WorkgroupMemory | S::ImageMemory;
    if S(bits).intersects(S::Acquire | S::Release | S::AcquireRelease) && !S(bits).intersects(classes) {
        bits |= classes.0;
    }
    set_constant(m, id, position, bits | extra.0);
}

fn set_constant(m: &mut Module, id: Id, position: usize, value: u32) {
    let constant = m.splat(m.ty(m.arg(id, position)), value.into());
    m.set_arg(id, position, constant);
}

/// In GLSL450, a barrier of a tessellation control shader orders its outputs without saying so.
fn order_outputs(m: &mut Module) {
    use MemorySemantics as S;
    let controls = m
        .entry_points
        .iter()
        .filter(|&&entry| m.execution_model(entry) == ExecutionModel::TessellationControl);
    for func in Reach::of(m).functions(m, controls.map(|&entry| m.entry_function(entry))) {
        for barrier in m.body(func).filter(|&id| m.op(id) == Op::ControlBarrier).collect::<Vec<_>>() {
            let Some(bits) = m.constant_index(m.arg(barrier, 2)) else { continue };
            let order = S::OutputMemory | S::AcquireRelease | S::MakeAvailable | S::MakeVisible;
            set_constant(m, barrier, 2, bits & !(S::Acquire | S::Release).0 | order.0);
            if m.constant_index(m.arg(barrier, 1)) == Some(Scope::Invocation.0) {
                set_constant(m, barrier, 1, Scope::QueueFamily.0);
            }
        }
    }
}
