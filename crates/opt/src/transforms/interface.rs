//! Makes the interfaces of entry points smaller.

use rustc_hash::{FxHashMap, FxHashSet};
use spirhone_ir::{Id, Module};
use spirhone_spirv::{ExecutionModel, Op, StorageClass, Version};

use super::edit::{class_of, code, is_chain, point_to, set_args, variables};
use super::reach::Reach;

/// Makes each entry point list exactly the variables that it uses.
pub fn remove_unused_variables(m: &mut Module) {
    let mut reach = Reach::of(m);
    for entry in m.entry_points.clone() {
        let mut used = reach.variables(m, entry);
        if m.version < Version::new(1, 4) {
            used.retain(|&id| matches!(class_of(m, id), Some(StorageClass::Input | StorageClass::Output)));
        }
        let mut wanted: FxHashSet<Id> = used.iter().copied().collect();
        let interface = m.args(entry)[1..].iter().chain(&used).filter(|id| wanted.remove(id));
        let args: Vec<Id> = [m.arg(entry, 0)].into_iter().chain(interface.copied()).collect();
        set_args(m, entry, &args);
    }
}

/// Cuts each input array of a vertex shader after the last element that it reads. In a later stage the
/// array would no longer match the output that feeds it.
pub fn remove_dead_input_components(m: &mut Module) {
    if m.entry_points.iter().any(|&entry| m.execution_model(entry) != ExecutionModel::Vertex) {
        return;
    }
    let mut arrays = variables(m);
    arrays.retain(|&(id, class, ty)| {
        class == StorageClass::Input && m.op(ty) == Op::TypeArray && m.built_in(id).is_none()
    });
    let mut lengths: FxHashMap<Id, u32> = arrays.iter().map(|array| (array.0, 1)).collect();
    for id in code(m).into_iter().filter(|&id| !m[id].is_debug_record()) {
        for arg in m.args(id) {
            if let Some(length) = lengths.get_mut(arg) {
                let index =
                    m.args(id).get(1).filter(|_| is_chain(m, id)).and_then(|&index| m.constant_index(index));
                *length = index.map_or(u32::MAX, |index| index.saturating_add(1)).max(*length);
            }
        }
    }
    for (variable, _, ty) in arrays {
        if m.member_count(ty).is_some_and(|count| lengths[&variable] < count) {
            let length = m.constant_u32(lengths[&variable]);
            let shorter = m.intern_type(Op::TypeArray, &[m.arg(ty, 0), length], &[]);
            point_to(m, variable, shorter);
        }
    }
}
