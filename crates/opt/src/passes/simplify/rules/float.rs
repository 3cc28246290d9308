//! Rules for float arithmetic. Each states the freedom that it needs.

use spirhone_ir::eval::from_f64;
use spirhone_ir::{Id, Scalar};
use spirhone_spirv::Op;

use super::Builder;
use crate::analysis::Freedom;

pub fn arithmetic(b: &mut Builder, id: Id, scalar: Scalar) -> Option<Id> {
    let (op, [x, y, _]) = b.view(id);
    let k = y.get().and_then(|y| b.splat(y));
    let value = match op {
        Op::FMul | Op::FDiv | Op::VectorTimesScalar | Op::MatrixTimesScalar
            if k? == from_f64(scalar, 1.0) =>
        {
            x
        }
        // Adding a positive zero would turn -0 into 0.
        Op::FAdd if k? == scalar.sign_bit() => x,
        Op::FSub if k? == 0 => x,
        Op::FNegate if b.view(x).0 == Op::FNegate => b.m.arg(x, 0),
        _ => return None,
    };
    b.grants(id, Freedom::IEEE).then_some(value)
}
