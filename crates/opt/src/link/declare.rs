//! Declares the variables of an interface, and points into them.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module};
use spirhone_spirv::{Decoration, Op, StorageClass};

use super::varying::Qualifiers;

/// Gives a variable a place and qualifiers, instead of those that it has.
pub fn place(m: &mut Module, variable: Id, location: u32, qualifiers: Qualifiers) {
    m[variable].flags -= Flags::RELAXED_PRECISION;
    m.retain_notes(variable, |m, note| m.note_decoration(note).is_none());
    m.decorate(variable, Decoration::Location, &[location]);
    qualifiers.decorations().for_each(|decoration| m.decorate(variable, decoration, &[]));
}

/// Adds a global to an entry point's interface, if it is not there.
pub fn list(m: &mut Module, entry: Id, variable: Id) {
    if !m.args(entry).contains(&variable) {
        let args: SmallVec<[Id; 24]> = m.args(entry).iter().copied().chain([variable]).collect();
        m.rewrite(entry, Op::EntryPoint, &args, &SmallVec::<[u32; 8]>::from_slice(m.lits(entry)));
    }
}

/// Declares an input or an output that holds one `ty`, or one for each of `vertices`.
pub fn declare(m: &mut Module, entry: Id, class: StorageClass, ty: Id, vertices: Id) -> Id {
    let ty = if vertices.is_some() { m.intern_type(Op::TypeArray, &[ty, vertices], &[]) } else { ty };
    let variable = add_variable(m, class, ty);
    list(m, entry, variable);
    variable
}

pub fn add_variable(m: &mut Module, class: StorageClass, ty: Id) -> Id {
    let pointer = m.pointer_type(class, ty);
    let variable = m.create(Op::Variable, pointer, &[], &[class.0]);
    m.globals.push(variable);
    variable
}

/// A pointer to the `ty` that `indices` lead to. Those that are `NONE` are left out.
pub fn point_into(m: &mut Module, anchor: Id, base: Id, indices: &[Id], ty: Id) -> Id {
    let args: SmallVec<[Id; 4]> = [base].iter().chain(indices).filter_map(|id| id.get()).collect();
    let Some(class) = m.storage_class(m.ty(base)).filter(|_| args.len() > 1) else { return base };
    let pointer = m.pointer_type(class, ty);
    m.emit_before(anchor, Op::AccessChain, pointer, &args, &[])
}
