//! Finds the calls of each function, and changes what a function takes and returns.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Func, Id, Key, Module, Traits};
use spirhone_spirv::{FunctionControl, Op};

use crate::analysis::CallGraph;

pub type Values = SmallVec<[Id; 8]>;

/// The calls, by callee.
pub struct Sites(Vec<Vec<Id>>);

impl Sites {
    pub fn find(m: &Module, calls: &CallGraph) -> Self {
        let mut sites = vec![Vec::new(); m.function_bound()];
        for &func in calls.order.iter().filter(|&&func| calls[func].makes_calls) {
            for call in m.body(func).filter(|&id| m.op(id) == Op::FunctionCall) {
                sites[m.function_of(m.arg(call, 0)).index()].push(call);
            }
        }
        Self(sites)
    }

    pub fn of(&self, func: Func) -> &[Id] {
        &self.0[func.index()]
    }
}

/// Whether nothing but its calls depends on what `func` looks like.
pub fn is_internal(m: &Module, calls: &CallGraph, func: Func) -> bool {
    let node = &calls[func];
    let is_pinned = m[m[func].id].flags.contains(Flags::DECORATED)
        || m.function_control(func).contains(FunctionControl::OptNoneEXT);
    !(node.is_root || node.is_recursive || m[func].blocks.is_empty() || is_pinned)
}

/// Whether a value of this type may be undefined, a member of a struct, and copied at will.
pub fn is_plain(m: &Module, ty: Id) -> bool {
    m.traits(ty).is_empty() && m.storage_class(ty).is_none()
}

pub fn returns_value(m: &Module, func: Func) -> bool {
    m.op(m.ty(m[func].id)) != Op::TypeVoid
}

pub fn is_opaque(m: &Module, ty: Id) -> bool {
    m.traits(ty).intersects(Traits::OPAQUE | Traits::STORAGE_ONLY)
}

/// Makes `func` return values of these types, in a struct if there are several. `values` computes
/// them before a return.
pub fn set_results(m: &mut Module, func: Func, types: &[Id], values: impl Fn(&mut Module, Id) -> Values) {
    let ty = match *types {
        [] => m.void_type(),
        [only] => only,
        _ => m.intern_type(Op::TypeStruct, types, &[]),
    };
    let id = m[func].id;
    m[id].ty = ty;
    m[id].flags -= Flags::RELAXED_PRECISION;
    let exits: Vec<Id> =
        m[func].blocks.iter().filter(|&&block| m.returns(block)).map(|&block| m.terminator(block)).collect();
    for exit in exits {
        let mut values = values(m, exit);
        if values.len() > 1 {
            values = Values::from_elem(m.emit_before(exit, Op::CompositeConstruct, ty, &values, &[]), 1);
        }
        m.rewrite(exit, if values.is_empty() { Op::Return } else { Op::ReturnValue }, &values, &[]);
    }
}

/// Makes a call before `old` of the same function, which [`set_results`] has given `count` results.
pub fn call_again(m: &mut Module, old: Id, count: usize) -> Values {
    let args = Values::from_slice(m.args(old));
    let ty = m.ty(args[0]);
    let call = m.emit_before(old, Op::FunctionCall, ty, &args, &[]);
    let marks = m[old].flags & Flags::NON_UNIFORM;
    let result = |index: usize| {
        let value = match count {
            1 => call,
            _ => m.emit_before(old, Op::CompositeExtract, m.arg(ty, index), &[call], &[index as u32]),
        };
        m[value].flags |= marks;
        value
    };
    (0..count).map(result).collect()
}
