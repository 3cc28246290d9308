//! What instructions cost, in scalar operations of a GPU.

use spirhone_ir::{Id, Module, eval};
use spirhone_spirv::Op;

/// Uniforms are fetched 16 bytes at a time, for about the price of one operation.
pub(super) fn load(bytes: u32) -> f32 {
    bytes as f32 / 16.0
}

/// The scalar operations of an arithmetic instruction. Zero for any other.
pub(super) fn operations(m: &Module, id: Id) -> u32 {
    let Some(shape) = m.shape_of(id).filter(|_| eval::supports(m.op(id))) else { return 0 };
    let per_lane = match m.op(id) {
        // One multiply-add for each term of a sum.
        Op::Dot | Op::VectorTimesMatrix => m.shape_of(m.arg(id, 0)).map_or(0, |left| left.rows),
        Op::MatrixTimesVector | Op::MatrixTimesMatrix => {
            m.shape_of(m.arg(id, 0)).map_or(0, |left| left.columns)
        }
        _ => m.effects(id).cost,
    };
    u32::from(per_lane) * shape.count() as u32
}

/// The arithmetic in a module's functions: its instructions, and their scalar operations.
pub fn arithmetic(m: &Module) -> (u64, u64) {
    let costs = m.functions().flat_map(|func| m.body(func)).map(|id| u64::from(operations(m, id)));
    costs.fold((0, 0), |(count, sum), cost| (count + cost.min(1), sum + cost))
}
