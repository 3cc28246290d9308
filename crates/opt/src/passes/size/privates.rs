//! Removes the private variables that several functions share to no purpose: those that nothing reads,
//! and those that only ever hold one constant.
//!
//! A load that comes before every store is undefined, so it may give that constant too.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Table};
use spirhone_spirv::{Op, StorageClass};

use crate::transforms::edit::everything;

#[derive(Clone, Copy, Default)]
struct Uses {
    /// The constant that it is given.
    value: Id,
    varies: bool,
    is_read: bool,
    /// Something other than a plain load or store has its address.
    escapes: bool,
}

/// Returns whether a variable is now unused.
pub fn run(m: &mut Module) -> bool {
    let mut table: Table<Id, Uses> = Table::default();
    let mut accesses = Vec::new();
    let is_private = |id: Id| {
        m.op(id) == Op::Variable
            && m.lits(id)[0] == StorageClass::Private.0
            && !m[id].flags.contains(Flags::DECORATED)
    };
    if !m.globals.iter().any(|&id| is_private(id)) {
        return false;
    }
    let mut given = |variable: Id, value: Option<Id>, escapes: bool| {
        let uses = table.entry(variable);
        uses.escapes |= escapes;
        uses.is_read |= value.is_none();
        if let Some(value) = value {
            uses.varies |= m[value].block.is_some() || (uses.value.is_some() && uses.value != value);
            uses.value = value;
        }
    };
    for id in everything(m).filter(|&id| !m[id].is_debug_record() && m.op(id) != Op::EntryPoint) {
        if let (true, &[initializer]) = (is_private(id), m.args(id)) {
            given(id, Some(initializer), false);
        }
        for (position, &variable) in m.args(id).iter().enumerate().filter(|&(_, &arg)| is_private(arg)) {
            let is_plain = matches!(m.op(id), Op::Load | Op::Store) && position == 0 && m.lits(id).is_empty();
            given(variable, is_plain.then(|| m.args(id).get(1).copied()).flatten(), !is_plain);
            accesses.push((id, variable));
        }
    }
    accesses.retain(|&(_, variable)| {
        let uses = table.get(variable);
        !uses.escapes && (!uses.is_read || (!uses.varies && uses.value.is_some()))
    });
    for &(access, variable) in &accesses {
        if m.op(access) == Op::Load { m.replace(access, table.get(variable).value) } else { m.remove(access) }
    }
    if !accesses.is_empty() {
        m.functions().collect::<SmallVec<[_; 8]>>().into_iter().for_each(|func| m.resolve_body(func));
    }
    !accesses.is_empty()
}
