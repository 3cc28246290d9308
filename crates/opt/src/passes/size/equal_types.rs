//! Merges the types that have the same operands and decorations, and no names.

use spirhone_ir::{Id, Module};
use spirhone_spirv::Op;

use crate::transforms::duplicates;
use crate::transforms::edit::everything;

pub fn run(m: &mut Module) {
    let count = m.globals.len();
    // No two function types may be alike, whatever their names.
    duplicates::merge(m, |m, id| {
        m.is_type(id)
            && (m.op(id) == Op::TypeFunction || m.notes(id).all(|note| m.note_decoration(note).is_some()))
    });
    if m.globals.len() < count {
        let is_idle = |&id: &Id| m.op(id) == Op::CopyLogical && m.ty(m.arg(id, 0)) == m.ty(id);
        for copy in everything(m).filter(is_idle).collect::<Vec<_>>() {
            m[copy].op = Op::CopyObject;
        }
    }
}
