//! Replaces the use of a descriptor that is chosen at run time by a switch with a case for each choice.
//!
//! No phi may join handles or pointers. So each case repeats all that leads from the choice to the first
//! plain value, and a phi joins those values.

use smallvec::{SmallVec, smallvec};
use spirhone_ir::{Block, Func, Id, Module, Table, Traits, limits};
use spirhone_spirv::Op;

use crate::passes::handles::Handles;
use crate::transforms::edit::*;
use crate::transforms::{Refusal, refuse};

/// The longest way from a choice to its use that is followed.
const MAX_PATH: usize = 64;

/// The values that stand for one of several handles or pointers.
pub trait Choices {
    /// If `value` is such a choice: the integer that makes it, from zero, and how many ways it can go.
    fn selector(&self, m: &Module, value: Id) -> Option<(Id, u32)>;

    /// Appends to `block` what gives `value` when its selector is `case`.
    fn choose(&self, m: &mut Module, value: Id, case: u32, block: Block) -> Id;
}

/// Indices into arrays of descriptors that are not constant.
struct VariableIndices;

impl Choices for VariableIndices {
    fn selector(&self, m: &Module, value: Id) -> Option<(Id, u32)> {
        let (&[base, index, ..], true) = (m.args(value), is_chain(m, value)) else { return None };
        let is_descriptor = m.op(held(m, base)) == Op::TypeArray && binding(m, base).is_some();
        Some(index).filter(|_| is_descriptor && !m.is_constant(index)).zip(m.member_count(held(m, base)))
    }

    fn choose(&self, m: &mut Module, value: Id, case: u32, block: Block) -> Id {
        let (copy, index) = (m.duplicate(value), m.constant_u32(case));
        m.set_arg(copy, 1, index);
        m.append(block, copy);
        copy
    }
}

pub fn run(m: &mut Module) -> Result<(), Refusal> {
    let mut expander = Expander::new(m);
    bodies(m).into_iter().try_for_each(|func| expander.expand(m, func, &VariableIndices))
}

pub fn is_opaque(m: &Module, value: Id) -> bool {
    m[value].block.is_some()
        && m.traits(m.ty(value)).contains(Traits::OPAQUE)
        && m.op(m.ty(value)) != Op::TypeVoid
}

/// What the functions of a module share.
pub struct Expander {
    max_ids: usize,
    handles: Handles,
    is_used: Table<Id, bool>,
}

impl Expander {
    pub fn new(m: &Module) -> Self {
        let mut handles = Handles::default();
        handles.begin_module(m);
        Self { max_ids: max_ids(m), handles, is_used: Table::default() }
    }

    pub fn expand(&mut self, m: &mut Module, func: Func, choices: &impl Choices) -> Result<(), Refusal> {
        let can_branch = |m: &Module, id: Id| {
            let joins = !is_opaque(m, id) && !m.traits(m.ty(id)).contains(Traits::STORAGE_ONLY);
            joins && m[id].next().is_some() && !m[id].is_debug_record()
        };
        // Taken from the end, so that a block is split from its end.
        let mut users: Vec<Id> = m.body(func).filter(|&id| can_branch(m, id)).collect();
        let start = m.id_bound();
        while let Some(user) = users.pop() {
            let Some(path) = find_path(m, user, choices) else { continue };
            let (selector, count) = choices.selector(m, path[0]).expect("a path starts at a choice");
            if count as usize > limits::PREDECESSORS / 2 || m.id_bound() > self.max_ids {
                return refuse(format!("a switch over {count} descriptors makes the module too large"));
            }
            let (head, merge, cases) = open_switch(m, user, count);
            let mut results = Vec::new();
            for (number, &case) in (0..).zip(&cases) {
                let mut copies: SmallVec<[Id; 4]> = smallvec![choices.choose(m, path[0], number, case)];
                for &step in path[1..].iter().chain([&user]) {
                    let copy = m.duplicate(step);
                    for arg in m.args_mut(copy) {
                        *arg = path.iter().position(|step| step == arg).map_or(*arg, |at| copies[at]);
                    }
                    m.append(case, copy);
                    copies.push(copy);
                }
                m.terminate(case, Op::Branch, &[], &[], &[merge]);
                results.extend(copies.last());
            }
            close_switch(m, head, merge, selector, &cases);
            // A copy may depend on a second choice, such as that of its sampler.
            users.extend(&results);
            if m.ty(user).is_none() || m.op(m.ty(user)) == Op::TypeVoid {
                m.remove(user);
            } else {
                m.rewrite(user, Op::Phi, &results, &[]);
                m[user].flags &= spirhone_ir::Flags::RELAXED_PRECISION | spirhone_ir::Flags::NON_UNIFORM;
                m[user].notes = Id::NONE;
            }
        }
        if m.id_bound() > start {
            m.commit(func);
            remove_unused(m, func, &mut self.is_used);
            self.handles.run(m, func);
        }
        Ok(())
    }
}

/// A choice that `user` depends on, then the handles and pointers between them, each after its operands.
fn find_path(m: &Module, user: Id, choices: &impl Choices) -> Option<SmallVec<[Id; 4]>> {
    let mut path = SmallVec::<[Id; 4]>::new();
    let mut stack: SmallVec<[(Id, usize); 4]> = smallvec![(user, 0)];
    let mut budget = MAX_PATH;
    while let Some((id, next)) = stack.pop() {
        let Some(&arg) = m.args(id).get(next) else {
            if id != user && !path.contains(&id) && m.args(id).iter().any(|arg| path.contains(arg)) {
                path.push(id);
            }
            continue;
        };
        stack.push((id, next + 1));
        if !is_opaque(m, arg) {
            continue;
        }
        if choices.selector(m, arg).is_some() {
            path.extend(path.is_empty().then_some(arg));
        } else if m.can_recompute(arg) {
            budget = budget.checked_sub(1)?;
            stack.push((arg, 0));
        }
    }
    (!path.is_empty()).then_some(path)
}

/// Splits the block before `user`. Returns both halves, and the cases to go between them.
fn open_switch(m: &mut Module, user: Id, count: u32) -> (Block, Block, Vec<Block>) {
    if m[m[user].block].is_loop_header() {
        m.open_loop_header(m[user].block);
    }
    (m[user].block, m.split_before(user), (0..count).map(|_| m.add_block()).collect())
}

/// The last case is the default, since any other value of the selector is undefined behaviour.
fn close_switch(m: &mut Module, head: Block, merge: Block, selector: Id, cases: &[Block]) {
    let (&default, others) = cases.split_last().expect("an array is never empty");
    let words = m.lits(m.ty(selector))[0].div_ceil(32) as usize;
    let values: Vec<u32> =
        (0..others.len() as u32).flat_map(|case| [case, 0].into_iter().take(words)).collect();
    m.terminate(head, Op::Switch, &[selector], &values, &[&[default], others].concat());
    m.set_selection_merge(head, merge);
}

/// Removes the handles and pointers that no plain value or effect needs any more.
fn remove_unused(m: &mut Module, func: Func, is_used: &mut Table<Id, bool>) {
    let may_go = |m: &Module, id: Id| is_opaque(m, id) && (m.op(id) == Op::Phi || m.can_recompute(id));
    let body: Vec<Id> = m.body(func).collect();
    let mut pending: Vec<Id> =
        body.iter().copied().filter(|&id| !may_go(m, id) && !m[id].is_debug_record()).collect();
    is_used.clear();
    while let Some(id) = pending.pop() {
        pending.extend(m.args(id).iter().filter(|&&arg| may_go(m, arg) && is_used.insert(arg)));
    }
    let is_unused = |m: &Module, id: Id| may_go(m, id) && !is_used.get(id);
    let goes = |&id: &Id| {
        is_unused(m, id) || (m[id].is_debug_record() && m.args(id).iter().any(|&arg| is_unused(m, arg)))
    };
    for id in body.into_iter().filter(goes).collect::<Vec<_>>() {
        m.remove(id);
    }
}
