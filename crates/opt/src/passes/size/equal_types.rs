//! Merges the types that have the same operands and decorations, and no names.

use spirhone_ir::Module;
use spirhone_spirv::Op;

use crate::transforms::duplicates;

pub fn run(m: &mut Module) {
    // No two function types may be alike, whatever their names.
    duplicates::merge(m, |m, id| {
        m.is_type(id)
            && (m.op(id) == Op::TypeFunction || m.notes(id).all(|note| m.note_decoration(note).is_some()))
    });
}
