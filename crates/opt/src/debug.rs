//! Keeps source-level debug info true while code moves.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Location, Module};
use spirhone_spirv::debug_info::{
    DEBUG_DECLARE, DEBUG_FUNCTION_DEFINITION, DEBUG_INFO_NONE, DEBUG_INLINED_AT, DEBUG_VALUE,
};
use spirhone_spirv::{ExtSet, Op};

/// The instruction number of a debug record.
#[inline]
pub fn record_kind(m: &Module, id: Id) -> Option<u32> {
    m[id].is_debug_record().then(|| m.lits(id)[0])
}

/// Makes a record of the set that `like` belongs to. It is in no block or section yet.
fn record(m: &mut Module, like: Id, args: &[Id], lits: &[u32]) -> Id {
    let args: SmallVec<[Id; 8]> = std::iter::once(m.arg(like, 0)).chain(args.iter().copied()).collect();
    let id = m.create(Op::ExtInst, m.ty(like), &args, lits);
    m[id].flags |= Flags::DEBUG_RECORD;
    id
}

/// The `DebugInfoNone` of the set that `like` belongs to.
pub fn nothing(m: &mut Module, like: Id) -> Id {
    let count = m.globals.len();
    let id = m.intern(Op::ExtInst, m.ty(like), &[m.arg(like, 0)], &[DEBUG_INFO_NONE]);
    m[id].flags |= Flags::DEBUG_RECORD;
    if m.globals.len() > count {
        // Records are written in their listed order, and earlier ones are about to name this one.
        let first = m.globals.iter().position(|&global| m[global].is_debug_record()).unwrap_or(count);
        m.globals[first..].rotate_right(1);
    }
    id
}

/// Says before `anchor` that the part at `path` of the variable of a `DebugDeclare` is `value`.
pub fn describe_value(m: &mut Module, declare: Id, anchor: Id, value: Id, path: &[u32]) {
    let &[_, variable, _, expression, ref outer @ ..] = m.args(declare) else { return };
    let mut args: SmallVec<[Id; 6]> = [variable, value, expression].iter().chain(outer).copied().collect();
    args.extend(path.iter().map(|&index| m.constant_u32(index)));
    let id = record(m, declare, &args, &[DEBUG_VALUE]);
    m.insert_before(anchor, id);
    m.set_location(id, Location { scope: m.location(declare).scope, ..m.location(anchor) });
}

/// The scopes of one inlined call.
#[derive(Default)]
pub struct InlinedScopes {
    /// The call's `DebugInlinedAt`, or `NONE` if the call has no scope.
    site: Id,
    /// The callee's scopes and `DebugInlinedAt` records, as seen from the caller.
    seen_from_caller: FxHashMap<Id, Id>,
}

impl InlinedScopes {
    pub fn begin(&mut self, m: &mut Module, call: Id) {
        self.seen_from_caller = FxHashMap::default();
        let Location { line, debug_line, scope } = m.location(call);
        self.site = Id::NONE;
        if scope.is_none() {
            return;
        }
        let mut args: SmallVec<[Id; 3]> = m.args(scope)[1..].iter().copied().take(2).collect();
        let mut lits: SmallVec<[u32; 2]> = SmallVec::from_slice(&[DEBUG_INLINED_AT]);
        let number = line.get().map_or(0, |line| m.lits(line)[0]);
        match m.ext_set(scope) {
            ExtSet::ShaderDebugInfo => {
                args.insert(0, m.args(debug_line).get(2).copied().unwrap_or_else(|| m.constant_u32(number)))
            }
            _ => lits.push(number),
        }
        self.site = record(m, scope, &args, &lits);
        m.globals.push(self.site);
    }

    /// Adapts an instruction of the callee's body. Returns false for one that must not stay.
    pub fn adapt(&mut self, m: &mut Module, id: Id) -> bool {
        let mut location = m.location(id);
        if location.scope.is_some() && self.site.is_some() {
            location.scope = self.scope(m, location.scope);
            m.set_location(id, location);
        }
        match record_kind(m, id) {
            Some(DEBUG_FUNCTION_DEFINITION) => false,
            // A pointer parameter may have become an access chain, which cannot be declared.
            Some(DEBUG_DECLARE) => m.args(id).get(2).is_some_and(|&storage| {
                matches!(m.op(m.resolve(storage)), Op::Variable | Op::FunctionParameter)
            }),
            _ => true,
        }
    }

    fn scope(&mut self, m: &mut Module, scope: Id) -> Id {
        // The scope, then each `DebugInlinedAt` outwards, until one is known or the chain ends.
        let mut chain: SmallVec<[Id; 4]> = SmallVec::new();
        let mut link = Some(scope);
        let mut outer = self.site;
        while let Some(id) = link.filter(|_| chain.len() < 1024) {
            if let Some(&known) = self.seen_from_caller.get(&id) {
                outer = known;
                break;
            }
            chain.push(id);
            link = m
                .args(id)
                .get(own_args(m, id))
                .copied()
                .filter(|&next| record_kind(m, next) == Some(DEBUG_INLINED_AT));
        }
        for &id in chain.iter().rev() {
            let args: SmallVec<[Id; 4]> =
                m.args(id).iter().copied().take(own_args(m, id)).chain([outer]).collect();
            let lits = SmallVec::<[u32; 2]>::from_slice(m.lits(id));
            outer = m.duplicate(id);
            m.rewrite(outer, Op::ExtInst, &args, &lits);
            m.globals.extend((id != scope).then_some(outer));
            self.seen_from_caller.insert(id, outer);
        }
        outer
    }
}

/// How many arguments of a `DebugScope` or `DebugInlinedAt` precede the link to the outer call.
fn own_args(m: &Module, id: Id) -> usize {
    if m.lits(id) == [DEBUG_INLINED_AT] { 3 } else { 2 }
}

/// Removes the records in its block that name `value`, which is about to leave that block.
pub fn forget_value(m: &mut Module, value: Id) {
    let mut id = if m.imports.is_empty() { Id::NONE } else { m[value].next() };
    while id.is_some() {
        let next = m[id].next();
        if m[id].is_debug_record() && m.args(id).iter().any(|&arg| m.resolve(arg) == value) {
            m.remove(id);
        }
        id = next;
    }
}
