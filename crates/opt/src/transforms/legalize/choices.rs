//! Resolves the phis and selects of resources that are left when control flow picks one at run time.
//!
//! Each gets a twin that carries the number of the resource instead, and each use becomes a switch on
//! that number. A resource must be the same wherever it is computed, so one with an index that is not
//! constant cannot take part.

use rustc_hash::FxHashMap;
use spirhone_ir::{Block, Flags, Func, Id, Module, Traits};
use spirhone_spirv::{Capability, Op};

use crate::transforms::Refusal;
use crate::transforms::descriptors::switches::{Choices, Expander, is_opaque};
use crate::transforms::edit::{bodies, is_chain};

/// The most instructions that compute one resource.
const MAX_STEPS: usize = 8;

/// The resources that a group of phis and selects, which feed each other, choose from. Each is the
/// instructions that compute it, from its variable on.
type Resources = Vec<Vec<Id>>;

#[derive(Default)]
struct Twins {
    groups: Vec<Resources>,
    /// For each member, its twin and the index of its group.
    of: FxHashMap<Id, (Id, usize)>,
}

pub fn run(m: &mut Module) -> Result<(), Refusal> {
    if !m.is_structured() || m.has_capability(Capability::BindlessTextureNV) {
        return Ok(());
    }
    let mut expander = Expander::new(m);
    for func in bodies(m) {
        let mut twins = Twins::default();
        find_groups(m, func).into_iter().for_each(|members| _ = twins.add(m, members));
        if !twins.of.is_empty() {
            expander.expand(m, func, &twins)?;
        }
    }
    Ok(())
}

fn find_groups(m: &Module, func: Func) -> Vec<Vec<Id>> {
    let has_variable_pointers = m.implies_capability(Capability::VariablePointersStorageBuffer);
    let is_choice = |id: Id| {
        let is_allowed = has_variable_pointers
            && m.pointee(m.ty(id)).is_some_and(|pointee| !m.traits(pointee).contains(Traits::OPAQUE));
        matches!(m.op(id), Op::Phi | Op::Select) && is_opaque(m, id) && !is_allowed
    };
    let choices: Vec<Id> = m.body(func).filter(|&id| is_choice(id)).collect();
    let mut links: FxHashMap<Id, Vec<Id>> = choices.iter().map(|&id| (id, Vec::new())).collect();
    for &id in &choices {
        for &arg in m.args(id).iter().filter(|&&arg| is_choice(arg)) {
            links.entry(id).or_default().push(arg);
            links.entry(arg).or_default().push(id);
        }
    }
    let mut group = |first: Id| {
        let (mut members, mut pending) = (Vec::new(), vec![first]);
        while let Some(id) = pending.pop() {
            if let Some(linked) = links.remove(&id) {
                members.push(id);
                pending.extend(linked);
            }
        }
        members
    };
    choices.into_iter().map(&mut group).filter(|members| !members.is_empty()).collect()
}

/// The instructions that lead from a global variable to `value`, if they need nothing else.
fn recipe(m: &Module, mut value: Id) -> Option<Vec<Id>> {
    let mut steps = vec![value];
    while m[value].block.is_some() {
        let is_step =
            is_chain(m, value) || matches!(m.op(value), Op::Load | Op::CopyObject | Op::CompositeExtract);
        let is_fixed =
            is_step && m.can_recompute(value) && m.args(value)[1..].iter().all(|&arg| m[arg].block.is_none());
        value = (is_fixed && steps.len() < MAX_STEPS).then(|| m.arg(value, 0))?;
        steps.push(value);
    }
    steps.reverse();
    (m.op(value) == Op::Variable).then_some(steps)
}

impl Twins {
    /// Leaves a group alone if one of its resources has no recipe.
    fn add(&mut self, m: &mut Module, mut members: Vec<Id>) -> Option<()> {
        members.sort_unstable();
        let (mut resources, mut numbers, mut by_recipe) =
            (Resources::new(), FxHashMap::default(), FxHashMap::default());
        for &arg in members.iter().flat_map(|&id| &m.args(id)[usize::from(m.op(id) == Op::Select)..]) {
            if m.is_undef(arg) || m.op(arg) == Op::ConstantNull {
                numbers.insert(arg, 0);
            } else if members.binary_search(&arg).is_err() {
                let steps = recipe(m, arg)?;
                let key: Vec<_> =
                    steps[1..].iter().map(|&step| (m.op(step), m.operands(step)[1..].to_vec())).collect();
                let number = by_recipe.entry((steps[0], key)).or_insert_with(|| {
                    resources.push(steps);
                    resources.len() as u32 - 1
                });
                numbers.insert(arg, *number);
            }
        }
        resources.first()?;
        let uint = m.int_type(32, false);
        for &id in &members {
            let twin = m.duplicate(id);
            (m[twin].ty, m[twin].flags, m[twin].notes) = (uint, Flags::empty(), Id::NONE);
            m.insert_before(id, twin);
            self.of.insert(id, (twin, self.groups.len()));
        }
        for &id in &members {
            for index in usize::from(m.op(id) == Op::Select)..m[id].arg_count() {
                let arg = m.arg(id, index);
                let number = self.of.get(&arg).map_or_else(|| m.constant_u32(numbers[&arg]), |twin| twin.0);
                m.set_arg(self.of[&id].0, index, number);
            }
        }
        self.groups.push(resources);
        Some(())
    }
}

impl Choices for Twins {
    fn selector(&self, _: &Module, value: Id) -> Option<(Id, u32)> {
        self.of.get(&value).map(|&(twin, group)| (twin, self.groups[group].len() as u32))
    }

    fn choose(&self, m: &mut Module, value: Id, case: u32, block: Block) -> Id {
        let steps = &self.groups[self.of[&value].1][case as usize];
        steps[1..].iter().fold(steps[0], |base, &step| {
            let copy = m.duplicate(step);
            m.set_arg(copy, 0, base);
            m.append(block, copy);
            copy
        })
    }
}
