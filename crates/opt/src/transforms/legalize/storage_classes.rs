//! Gives each pointer that is computed from another the storage class of that one.

use spirhone_ir::{Id, Module};
use spirhone_spirv::Op;

use crate::transforms::edit::{class_of, code, held};

/// Only a phi of a loop needs another round, and one for each loop around it.
const MAX_ROUNDS: usize = 16;

pub fn run(m: &mut Module) {
    let mut pointers = code(m);
    pointers.retain(|&id| held(m, id).is_some());
    for _ in 0..MAX_ROUNDS {
        let mut changed = false;
        for &id in &pointers {
            let class = base(m, id).and_then(|base| class_of(m, base));
            if let Some(class) = class.filter(|&class| Some(class) != class_of(m, id)) {
                m[id].ty = m.pointer_type(class, held(m, id));
                changed = true;
            }
        }
        if !changed {
            break;
        }
    }
}

fn base(m: &Module, pointer: Id) -> Option<Id> {
    use Op::*;
    match m.op(pointer) {
        AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain | CopyObject => {
            Some(m.arg(pointer, 0))
        }
        Select => Some(m.arg(pointer, 1)),
        Phi => m.args(pointer).iter().copied().find(|&arg| !m.is_undef(arg) && m.op(arg) != ConstantNull),
        _ => None,
    }
}
