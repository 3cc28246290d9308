//! Says which instructions may run where they did not before.

use spirhone_ir::{Block, Func, Id, Module, Props, Table, Traits};
use spirhone_spirv::{Op, StorageClass};

use crate::Context;
use crate::analysis::Kind;

#[derive(Default)]
pub struct Speculation {
    /// The first block that reads each uniform buffer. Below it, the descriptor is valid.
    first_read: Table<Id, Block>,
}

impl Speculation {
    pub fn begin(&mut self, m: &Module, cx: &mut Context, func: Func) {
        self.first_read.clear();
        cx.memory.begin_pass();
        if !cx.memory.has_uniform_buffers {
            return;
        }
        for load in m.body(func).filter(|&id| {
            m.op(id) == Op::Load && m.storage_class(m.ty(m.arg(id, 0))) == Some(StorageClass::Uniform)
        }) {
            let first = self.first_read.entry(cx.memory.place(m, m.arg(load, 0)).root);
            if first.is_none() || m[m[load].block].at.depth < m[*first].at.depth {
                *first = m[load].block;
            }
        }
    }

    /// Whether `id` may run at the end of `block`, whatever follows, once its operands are there.
    pub fn is_safe(&self, m: &Module, cx: &mut Context, id: Id, block: Block) -> bool {
        // A cooperative matrix, for one, has no shape, and is computed by a whole group.
        let is_plain = |value: Id| {
            let ty = m.ty(value);
            m.shape(ty).is_some()
                || matches!(m.op(ty), Op::TypePointer | Op::TypeStruct | Op::TypeArray)
                    && !m.traits(ty).contains(Traits::HANDLE)
        };
        match m.op(id) {
            _ if !is_plain(id) || !m.args(id).iter().all(|&arg| is_plain(m.resolve(arg))) => false,
            Op::Load => {
                let place = cx.memory.accessed(m, id, 0);
                let is_bound = match m.storage_class(m.ty(place.root)) {
                    Some(StorageClass::Input | StorageClass::PushConstant) => true,
                    Some(StorageClass::Uniform) => {
                        let first = self.first_read.get(place.root);
                        first.is_some()
                            && m.dominates(first, block)
                            && m.pointee(m.ty(place.root)).is_some_and(|ty| m.op(ty) == Op::TypeStruct)
                    }
                    _ => false,
                };
                is_bound && place.kind.contains(Kind::CONSTANT | Kind::VARIABLE) && !place.is(Kind::UNBOUNDED)
            }
            _ => is_total(m, id),
        }
    }
}

/// Whether an instruction is pure, and defined for all values of its operands that are not constant.
pub fn is_total(m: &Module, id: Id) -> bool {
    match m.op(id) {
        Op::UDiv | Op::UMod | Op::SDiv | Op::SMod | Op::SRem => {
            let harmless =
                |bits: u64| bits != 0 && m.shape_of(id).is_some_and(|shape| bits != shape.scalar.mask());
            m.constant_splat(m.resolve(m.arg(id, 1))).is_some_and(harmless)
        }
        // An operation that promises not to wrap may do so where it was not meant to run.
        _ => {
            m.effects(id).has(Props::SPECULATABLE)
                && !m[id]
                    .flags
                    .intersects(spirhone_ir::Flags::NO_SIGNED_WRAP | spirhone_ir::Flags::NO_UNSIGNED_WRAP)
        }
    }
}
