//! Walks and edits that several transformations share.

use spirhone_ir::{Flags, Func, Id, Module};
use spirhone_spirv::{Capability, Decoration, MemoryAccess, Op, StorageClass, encode_string};

use super::{Refusal, refuse};
use crate::analysis::CallGraph;
use crate::passes::dead_globals;

/// The definition of `func`, its parameters and locals, and each block's label and instructions.
pub fn in_function(m: &Module, func: Func) -> std::vec::IntoIter<Id> {
    let mut all = Vec::new();
    list_function(m, func, &mut all);
    all.into_iter()
}

fn list_function(m: &Module, func: Func, all: &mut Vec<Id>) {
    let function = &m[func];
    all.push(function.id);
    all.extend_from_slice(&function.params);
    all.extend_from_slice(&function.locals);
    for &block in &function.blocks {
        all.push(m[block].label);
        m.insts(block).for_each(|id| all.push(id));
    }
}

/// Every instruction of the module, apart from notes and locations. A list is quicker to step through
/// than nested iterators.
pub fn everything(m: &Module) -> std::vec::IntoIter<Id> {
    let mut all = Vec::with_capacity(m.id_bound());
    for section in [&m.imports, &m.memory_model, &m.entry_points, &m.execution_modes, &m.sources, &m.globals]
    {
        all.extend_from_slice(section);
    }
    m.functions().for_each(|func| list_function(m, func, &mut all));
    all.extend_from_slice(&m.trailer);
    all.into_iter()
}

/// The id bound past which a transformation that repeats code refuses the module.
pub fn max_ids(m: &Module) -> usize {
    8 * m.id_bound() + (1 << 20)
}

/// The functions that have a body.
pub fn bodies(m: &Module) -> Vec<Func> {
    m.functions().filter(|&func| !m[func].blocks.is_empty()).collect()
}

/// The instructions of every body, in order, for a walk that edits them.
pub fn code(m: &Module) -> Vec<Id> {
    m.functions().flat_map(|func| m.body(func)).collect()
}

/// The functions with a body, each before those that it calls.
pub fn callers_first(m: &Module) -> Vec<Func> {
    let mut calls = CallGraph::default();
    calls.build(m, true);
    calls.order.into_iter().rev().filter(|&func| !m[func].blocks.is_empty()).collect()
}

/// Gives `func` the type that its parameters have now.
pub fn retype_function(m: &mut Module, func: Func) {
    let types: Vec<Id> = [m[func].id].iter().chain(&m[func].params).map(|&id| m.ty(id)).collect();
    let ty = m.intern_type(Op::TypeFunction, &types, &[]);
    m.set_arg(m[func].id, 0, ty);
}

/// The typed global variables, each with its storage class and the type that it holds.
pub fn variables(m: &Module) -> Vec<(Id, StorageClass, Id)> {
    let variables = m.globals.iter().filter(|&&id| m.op(id) == Op::Variable);
    variables.map(|&id| (id, StorageClass(m.lits(id)[0]), held(m, id))).collect()
}

/// The type that a typed pointer points to, or `NONE`.
pub fn held(m: &Module, pointer: Id) -> Id {
    m.pointee(m.ty(pointer)).unwrap_or_default()
}

pub fn class_of(m: &Module, pointer: Id) -> Option<StorageClass> {
    m.storage_class(m.ty(pointer))
}

pub fn is_chain(m: &Module, id: Id) -> bool {
    matches!(m.op(id), Op::AccessChain | Op::InBoundsAccessChain)
}

pub fn is_array(m: &Module, ty: Id) -> bool {
    matches!(m.op(ty), Op::TypeArray | Op::TypeRuntimeArray)
}

/// What is left of a type without the arrays around it.
pub fn innermost(m: &Module, mut ty: Id) -> Id {
    while is_array(m, ty) {
        ty = m.arg(ty, 0);
    }
    ty
}

/// An array type like `array`, of another element.
pub fn array_like(m: &mut Module, array: Id, element: Id) -> Id {
    let args: Vec<Id> = [element].into_iter().chain(m.args(array).get(1).copied()).collect();
    m.intern_type(m.op(array), &args, &[])
}

/// The descriptor set and the binding of a resource.
pub fn binding(m: &Module, variable: Id) -> Option<(u32, u32)> {
    m.decoration_value(variable, Decoration::DescriptorSet)
        .zip(m.decoration_value(variable, Decoration::Binding))
}

/// The notes on each member of a struct. To search them all for each member would be quadratic.
pub fn member_notes(m: &Module, ty: Id) -> Vec<Vec<Id>> {
    let mut members = vec![Vec::new(); m[ty].arg_count()];
    for note in m.notes(ty) {
        let member = m
            .note_decoration(note)
            .map_or_else(|| (m.op(note) == Op::MemberName).then(|| m.lits(note)[0]), |found| found.member);
        if let Some(notes) = member.and_then(|member| members.get_mut(member as usize)) {
            notes.push(note);
        }
    }
    members
}

/// How a refusal names a variable or a function.
pub fn title(m: &Module, id: Id) -> String {
    match (m.name(id).filter(|name| !name.is_empty()), binding(m, id)) {
        (Some(name), _) => format!("`{}`", name.escape_debug()),
        (None, Some((set, binding))) => format!("the resource at {set}:{binding}"),
        (None, None) => format!("an unnamed {}", m.op(id).name()),
    }
}

pub fn set_decoration(m: &mut Module, id: Id, kind: Decoration, value: u32) {
    m.undecorate(id, kind);
    m.decorate(id, kind, &[value]);
}

/// Gives `id` other arguments, and keeps the rest.
pub fn set_args(m: &mut Module, id: Id, args: &[Id]) {
    let lits = m.lits(id).to_vec();
    m.rewrite(id, m.op(id), args, &lits);
}

/// Gives a typed pointer another pointee.
pub fn point_to(m: &mut Module, pointer: Id, pointee: Id) {
    if let Some(class) = class_of(m, pointer) {
        m[pointer].ty = m.pointer_type(class, pointee);
    }
}

/// Makes an instruction before `anchor` that is as `NonUniform` as any of its arguments.
pub fn emit(m: &mut Module, anchor: Id, op: Op, ty: Id, args: &[Id]) -> Id {
    let id = m.emit_before(anchor, op, ty, args, &[]);
    m[id].flags = args.iter().map(|&arg| m[arg].flags & Flags::NON_UNIFORM).collect();
    id
}

/// A signed index as an integer of type `ty`'s width.
pub fn resize_index(m: &mut Module, anchor: Id, index: Id, ty: Id) -> Id {
    if m.shape_of(index) == m.shape(ty) { index } else { emit(m, anchor, Op::SConvert, ty, &[index]) }
}

/// Sets bits in the mask that is an instruction's first literal, or gives it that mask.
pub fn add_to_mask(m: &mut Module, id: Id, bits: u32) {
    let (args, mut lits) = (m.args(id).to_vec(), m.lits(id).to_vec());
    lits.resize(lits.len().max(1), 0);
    lits[0] |= bits;
    m.rewrite(id, m.op(id), &args, &lits);
}

/// Turns `Modf` or `Frexp` into the form that returns both parts, and returns the store that follows it.
pub fn store_second_result(m: &mut Module, id: Id) -> Id {
    let (value, pointer) = (m.arg(id, 0), m.arg(id, 1));
    let op = if m.op(id) == Op::GlslModf { Op::GlslModfStruct } else { Op::GlslFrexpStruct };
    let pair_type = m.intern_type(Op::TypeStruct, &[m.ty(id), held(m, pointer)], &[]);
    let pair = m.emit_before(id, op, pair_type, &[value], &[]);
    let second = m.emit_before(id, Op::CompositeExtract, held(m, pointer), &[pair], &[1]);
    m.rewrite(id, Op::CompositeExtract, &[pair], &[0]);
    m.emit_before(id, Op::Store, Id::NONE, &[pointer, second], &[])
}

/// Turns an `OpCopyMemory` into a store, and returns the load that precedes it.
pub fn load_then_store(m: &mut Module, copy: Id) -> Result<Id, Refusal> {
    let (ty, lits) = (held(m, m.arg(copy, 1)), m.lits(copy).to_vec());
    let (&[to, from], true) = (m.args(copy), ty.is_some()) else {
        return refuse("an OpCopyMemory with untyped pointers or scopes cannot be rewritten");
    };
    // A second mask, if there is one, is the source's.
    let first =
        lits.first().map_or(0, |&mask| 1 + usize::from(MemoryAccess(mask).contains(MemoryAccess::Aligned)));
    let (stores, loads) = lits.split_at(first);
    let load = m.emit_before(copy, Op::Load, ty, &[from], if loads.is_empty() { stores } else { loads });
    m.rewrite(copy, Op::Store, &[to, load], stores);
    Ok(load)
}

/// Lists in each interface, in place of a variable, those that `replacements` gives for it.
pub fn replace_in_interfaces(m: &mut Module, replacements: impl Fn(&Module, Id) -> Vec<Id>) {
    for entry in m.entry_points.clone() {
        let interface = m.args(entry)[1..].iter().flat_map(|&variable| replacements(m, variable));
        let args: Vec<Id> = [m.arg(entry, 0)].into_iter().chain(interface).collect();
        set_args(m, entry, &args);
    }
}

/// Resolves every type and operand after globals were replaced, and drops those from the lists.
pub fn resolve_module(m: &mut Module) {
    for id in (1..m.id_bound() as u32).map(Id) {
        m[id].ty = m.resolve(m.ty(id));
        m.resolve_args(id);
    }
    dead_globals::drop_removed(m);
}

/// Derives the traits of all types again, after a change of decorations or capabilities.
pub fn describe_types(m: &mut Module) {
    for id in m.globals.clone() {
        if m.is_type(id) {
            m.describe_type(id);
        }
    }
}

pub fn add_capability(m: &mut Module, capability: Capability) {
    if !m.has_capability(capability) {
        m.capabilities.push(capability);
    }
}

pub fn set_extension(m: &mut Module, name: &str, is_declared: bool) {
    let mut extensions = std::mem::take(&mut m.extensions);
    extensions.retain(|&extension| m.string(extension, 0) != name);
    if is_declared {
        let mut words = Vec::new();
        encode_string(name, &mut words);
        extensions.push(m.create(Op::Extension, Id::NONE, &[], &words));
    }
    m.extensions = extensions;
}
