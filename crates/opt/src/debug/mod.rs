//! Keeps source-level debug info true while code moves.

mod scopes;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirhone_ir::{Access, Flags, Func, Id, Location, Module};
use spirhone_spirv::debug_info::{
    DEBUG_DECLARE, DEBUG_EXPRESSION, DEBUG_FUNCTION_DEFINITION, DEBUG_GLOBAL_VARIABLE, DEBUG_INFO_NONE,
    DEBUG_LOCAL_VARIABLE, DEBUG_OPERATION, DEBUG_VALUE,
};
use spirhone_spirv::{ExtSet, Op};

pub use scopes::InlinedScopes;

/// The `DebugOperation` that reads through a pointer.
const DEREF: u32 = 0;

/// Makes a record of the set that `like` belongs to. It is in no block or section yet.
fn record(m: &mut Module, like: Id, args: &[Id], lits: &[u32]) -> Id {
    let args: SmallVec<[Id; 8]> = std::iter::once(m.arg(like, 0)).chain(args.iter().copied()).collect();
    let id = m.create(Op::ExtInst, m.ty(like), &args, lits);
    m[id].flags |= Flags::DEBUG_RECORD;
    id
}

/// The global record with these operands, of the set that `like` belongs to.
fn shared_record(m: &mut Module, like: Id, arg: Option<Id>, lits: &[u32]) -> Id {
    let args: SmallVec<[Id; 2]> = std::iter::once(m.arg(like, 0)).chain(arg).collect();
    let id = m.intern(Op::ExtInst, m.ty(like), &args, lits);
    m[id].flags |= Flags::DEBUG_RECORD;
    id
}

/// The `DebugInfoNone` of the set that `like` belongs to.
pub fn nothing(m: &mut Module, like: Id) -> Id {
    let count = m.globals.len();
    let id = shared_record(m, like, None, &[DEBUG_INFO_NONE]);
    if m.globals.len() > count {
        // Records are written in their listed order, and earlier ones are about to name this one.
        let first = m.globals.iter().position(|&global| m[global].is_debug_record()).unwrap_or(count);
        m.globals[first..].rotate_right(1);
    }
    id
}

/// Whether a record says that a variable is in the memory that it points to: a `DebugDeclare`, or
/// a `DebugValue` that does nothing but dereference.
pub fn is_declaration(m: &Module, record: Id) -> bool {
    let dereferences = |operation: Id| match (m.args(operation), m.lits(operation)) {
        (&[_, code], [DEBUG_OPERATION]) => m.constant_index(code) == Some(DEREF),
        (_, lits) => lits == [DEBUG_OPERATION, DEREF],
    };
    // Its other operands are repeated wherever the variable changes.
    let is_portable = || {
        m.args(record)
            .iter()
            .enumerate()
            .all(|(position, &arg)| position == 2 || m[m.resolve(arg)].block.is_none())
    };
    let declares = match (m.record_kind(record), m.args(record)) {
        (Some(DEBUG_VALUE), &[_, _, _, expression, ..]) => {
            matches!(*m.args(expression), [_, operation] if dereferences(operation))
        }
        (kind, args) => kind == Some(DEBUG_DECLARE) && args.len() >= 4,
    };
    declares && is_portable()
}

/// Says before `anchor` that the part at `path` of a declared variable is `value`.
pub fn describe_value(m: &mut Module, declaration: Id, anchor: Id, value: Id, path: &[u32]) {
    let expression = match m.record_kind(declaration) {
        Some(DEBUG_DECLARE) => m.arg(declaration, 3),
        _ => shared_record(m, declaration, None, &[DEBUG_EXPRESSION]),
    };
    describe(m, declaration, anchor, [value, expression], path);
}

/// Says before `anchor` that the part at `path` of a declared variable is where `pointer` points.
pub fn describe_storage(m: &mut Module, declaration: Id, anchor: Id, pointer: Id, path: &[u32]) {
    let operation = match m.ext_set(declaration) {
        ExtSet::ShaderDebugInfo => {
            let code = m.constant_u32(DEREF);
            shared_record(m, declaration, Some(code), &[DEBUG_OPERATION])
        }
        _ => shared_record(m, declaration, None, &[DEBUG_OPERATION, DEREF]),
    };
    let expression = shared_record(m, declaration, Some(operation), &[DEBUG_EXPRESSION]);
    describe(m, declaration, anchor, [pointer, expression], path);
}

fn describe(m: &mut Module, declaration: Id, anchor: Id, [value, expression]: [Id; 2], path: &[u32]) {
    let mut args: SmallVec<[Id; 6]> = m.args(declaration)[1..].into();
    (args[1], args[2]) = (value, expression);
    args.extend(path.iter().map(|&index| m.constant_u32(index)));
    let id = record(m, declaration, &args, &[DEBUG_VALUE]);
    m.insert_before(anchor, id);
    let Location { line, debug_line, scope } = m.location(anchor);
    let scope = m.location(declaration).scope.get().unwrap_or(scope);
    m.set_location(id, Location { line, debug_line, scope });
}

/// Removes stores. A declared variable's memory is then no longer all that the source put there,
/// so a debugger is told of each write to it, whether that stays or not.
pub fn remove_stores(m: &mut Module, func: Func, stores: &[Id]) {
    if !m.imports.is_empty() && !stores.is_empty() {
        describe_writes(m, func, stores);
    }
    stores.iter().for_each(|&store| m.remove(store));
}

fn describe_writes(m: &mut Module, func: Func, removed: &[Id]) {
    let changed: FxHashSet<Id> = removed.iter().map(|&store| part_of(m, m.arg(store, 0)).0).collect();
    let declarations: FxHashMap<Id, Id> = m
        .body(func)
        .filter(|&id| is_declaration(m, id) && changed.contains(&m.arg(id, 2)))
        .map(|id| (m.arg(id, 2), id))
        .collect();
    let mut cursor = m.body_cursor(func);
    while let Some(id) = cursor.next(m).filter(|_| !declarations.is_empty()) {
        let pointers = match m.effects(id).access {
            Access::None | Access::Load | Access::ReadsArgs => 0,
            Access::Store | Access::Copy => 1,
            _ => m[id].arg_count(),
        };
        for index in 0..pointers {
            let (variable, path) = part_of(m, m.arg(id, index));
            let (Some(&declaration), Some(after)) = (declarations.get(&variable), m[id].next().get()) else {
                continue;
            };
            match path.filter(|_| m.op(id) == Op::Store) {
                Some(path) => describe_value(m, declaration, after, m.arg(id, 1), &path),
                None => describe_storage(m, declaration, after, variable, &[]),
            }
        }
    }
}

/// The variable that a pointer leads into, and the indices if they are all constant.
fn part_of(m: &Module, pointer: Id) -> (Id, Option<SmallVec<[u32; 4]>>) {
    let mut chains: SmallVec<[Id; 4]> = m.chain_bases(pointer).collect();
    let variable = chains.pop().expect("the pointer itself");
    let indices = chains.iter().rev().flat_map(|&chain| &m.args(chain)[1..]);
    (variable, indices.map(|&index| m.constant_index(index)).collect())
}

/// Describes private variables as the locals that took their place, in a function of each one's
/// own. `local_of` gives `NONE` for a variable that stays.
pub fn localize_variables(m: &mut Module, local_of: impl Fn(Id) -> Id) {
    for index in 0..if m.imports.is_empty() { 0 } else { m.globals.len() } {
        let global = m.globals[index];
        if m.record_kind(global) != Some(DEBUG_GLOBAL_VARIABLE) || m.ext_set(global) == ExtSet::DebugInfo {
            continue;
        }
        // The two kinds differ in the linkage name and the variable, and in what follows the flags.
        let is_shader = m.ext_set(global) == ExtSet::ShaderDebugInfo;
        let linkage = if is_shader { 7 } else { 5 };
        let Some(local) = m.args(global).get(linkage + 1).and_then(|&variable| local_of(variable).get())
        else {
            continue;
        };
        let flags = m.args(global).get(linkage + 2).filter(|_| is_shader);
        let args: SmallVec<[Id; 8]> = m.args(global)[..linkage].iter().chain(flags).copied().collect();
        let mut lits: SmallVec<[u32; 4]> = m.lits(global).into();
        lits[0] = DEBUG_LOCAL_VARIABLE;
        m.rewrite(global, m.op(global), &args, &lits);
        let expression = shared_record(m, global, None, &[DEBUG_EXPRESSION]);
        let declare = record(m, global, &[global, local, expression], &[DEBUG_DECLARE]);
        let first = m[m[local].block].first();
        let is_definition = m.record_kind(first) == Some(DEBUG_FUNCTION_DEFINITION);
        let anchor = if is_definition { m[first].next() } else { first };
        m.insert_before(anchor, declare);
        // Each later `DebugValue` takes the scope of its store, since a global is seen from all.
        m.set_location(declare, Location { scope: Id::NONE, ..m.location(anchor) });
    }
}

/// Forgets the records in its block that name `value`, which is about to leave that block.
pub fn forget_value(m: &mut Module, value: Id) {
    let mut id = if m.imports.is_empty() { Id::NONE } else { m[value].next() };
    while id.is_some() {
        let next = m[id].next();
        if m[id].is_debug_record() && m.args(id).iter().any(|&arg| m.resolve(arg) == value) {
            m.forget_record(id);
        }
        id = next;
    }
}
