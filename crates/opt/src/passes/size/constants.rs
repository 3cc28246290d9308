//! Needs fewer words of constants. An index may have either signedness, and a vector of zeros is null.

use rustc_hash::FxHashMap;
use spirhone_ir::{Flags, Id, Module, Scalar, Shape};
use spirhone_spirv::Op;

use crate::transforms::edit::everything;

/// Expects no unused globals, and leaves some.
pub fn run(m: &mut Module) {
    share_indices(m);
    for id in m.globals.clone() {
        if m.op(id) == Op::ConstantComposite
            && m.constant_splat(id) == Some(0)
            && !m[id].flags.contains(Flags::DECORATED)
        {
            m.rewrite(id, Op::ConstantNull, &[], &[]);
        }
    }
}

fn share_indices(m: &mut Module) {
    let is_word = |ty: Id| m.is_type(ty) && m.shape(ty) == Some(Shape::scalar(Scalar::I32));
    // What is declared for another reason than to be an index.
    let (mut constants, mut ty): (FxHashMap<u32, Id>, Id) = Default::default();
    let mut indices = Vec::new();
    for id in everything(m).filter(|&id| !m[id].is_debug_record() && m.op(id) != Op::Constant) {
        for (position, &arg) in m.args(id).iter().enumerate() {
            let is_constant = m.op(arg) == Op::Constant && is_word(m.ty(arg));
            if is_constant && matches!(m.op(id), Op::AccessChain | Op::InBoundsAccessChain) {
                indices.push((id, position, arg));
            } else if is_constant {
                constants.insert(m.lits(arg)[0], arg);
                ty = m.ty(arg);
            } else if is_word(arg) {
                ty = arg;
            }
        }
    }
    for (chain, position, index) in indices {
        ty = ty.get().unwrap_or(m.ty(index));
        let value = m.lits(index)[0];
        let shared = *constants.entry(value).or_insert_with(|| m.splat(ty, value.into()));
        m.set_arg(chain, position, shared);
    }
}
