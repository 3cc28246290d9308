//! Gives inlined code the scopes that a debugger needs to show its call.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirhone_ir::{Id, Location, Module};
use spirhone_spirv::debug_info::{DEBUG_DECLARE, DEBUG_FUNCTION_DEFINITION, DEBUG_INLINED_AT};
use spirhone_spirv::{ExtSet, Op};

use super::{describe_storage, describe_value, is_declaration, record};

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
        match m.record_kind(id) {
            Some(DEBUG_FUNCTION_DEFINITION) => false,
            Some(DEBUG_DECLARE) => match m.args(id).get(2).map(|&storage| m.resolve(storage)) {
                Some(storage) if matches!(m.op(storage), Op::Variable | Op::FunctionParameter) => true,
                // A parameter has become a value or an access chain, and neither can be declared.
                Some(argument) if is_declaration(m, id) => {
                    match m.pointee(m.ty(argument)) {
                        Some(_) => describe_storage(m, id, id, argument, &[]),
                        None => describe_value(m, id, id, argument, &[]),
                    }
                    false
                }
                _ => false,
            },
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
                .filter(|&next| m.record_kind(next) == Some(DEBUG_INLINED_AT));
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
