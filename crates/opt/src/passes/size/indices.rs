//! Lets a constant index be a constant of the other signedness, where that is declared anyway.

use rustc_hash::FxHashMap;
use spirhone_ir::{Id, Module, Scalar, Shape};
use spirhone_spirv::Op;

use crate::transforms::edit::everything;

pub fn run(m: &mut Module) {
    let mut declared: FxHashMap<u32, Id> = FxHashMap::default();
    let mut indices = Vec::new();
    for id in everything(m).filter(|&id| !m[id].is_debug_record()) {
        for (position, &arg) in m.args(id).iter().enumerate() {
            if m.op(arg) != Op::Constant || m.shape_of(arg) != Some(Shape::scalar(Scalar::I32)) {
                continue;
            }
            if matches!(m.op(id), Op::AccessChain | Op::InBoundsAccessChain) {
                indices.push((id, position, arg));
            } else {
                declared.insert(m.lits(arg)[0], arg);
            }
        }
    }
    for (chain, position, index) in indices {
        let shared = *declared.entry(m.lits(index)[0]).or_insert(index);
        m.set_arg(chain, position, shared);
    }
}
