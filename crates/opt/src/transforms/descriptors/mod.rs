//! The transformations that reshape descriptors.

pub mod combine;
pub mod flatten;
pub mod scalars;
pub mod separate;
pub mod switches;

use spirhone_ir::{Id, Module};

/// The first operand of `id` that `is_special`. A debug record that has one is removed instead, since the
/// value that it describes is about to go.
fn special_operand(m: &mut Module, id: Id, is_special: impl Fn(Id) -> bool) -> Option<Id> {
    let found = m.args(id).iter().copied().find(|&arg| is_special(arg))?;
    if m[id].is_debug_record() {
        m.remove(id);
        return None;
    }
    Some(found)
}
