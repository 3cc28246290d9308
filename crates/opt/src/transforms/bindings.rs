//! Renumbers descriptor sets and bindings.

use rustc_hash::FxHashMap;
use spirhone_ir::{Id, Module};
use spirhone_spirv::{Decoration, Op};

use super::edit::{binding, held, innermost, set_decoration, title};
use super::reach::Reach;
use super::{Refusal, refuse};

pub fn switch_set(m: &mut Module, from: u32, to: u32) {
    for id in m.globals.clone() {
        if m.decoration_value(id, Decoration::DescriptorSet) == Some(from) {
            set_decoration(m, id, Decoration::DescriptorSet, to);
        }
    }
}

/// Gives the resources that an entry point uses distinct bindings, in the order that they had. Of
/// those that shared one, samplers move first.
pub fn resolve_conflicts(m: &mut Module) -> Result<(), Refusal> {
    let mut reach = Reach::of(m);
    let mut users: FxHashMap<Id, Vec<Id>> = FxHashMap::default();
    for &entry in &m.entry_points {
        reach
            .variables(m, entry)
            .into_iter()
            .for_each(|variable| users.entry(variable).or_default().push(entry));
    }
    let used = m.globals.iter().filter(|id| users.contains_key(id));
    let mut resources: Vec<_> = used.filter_map(|&id| Some((id, binding(m, id)?))).collect();
    resources.sort_by_key(|&(id, place)| (place, m.op(innermost(m, held(m, id))) == Op::TypeSampler));
    let mut next_free: FxHashMap<(Id, u32), u64> = FxHashMap::default();
    for (variable, (set, old)) in resources {
        let floors = users[&variable].iter().filter_map(|&entry| next_free.get(&(entry, set)).copied());
        let Ok(new) = u32::try_from(floors.fold(old.into(), u64::max)) else {
            return refuse(format!("no binding is left for {}", title(m, variable)));
        };
        next_free.extend(users[&variable].iter().map(|&entry| ((entry, set), u64::from(new) + 1)));
        if new != old {
            set_decoration(m, variable, Decoration::Binding, new);
        }
    }
    Ok(())
}
