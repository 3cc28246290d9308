//! Checks the sizes that have become constant, and states the workgroup size where tools look for it.

use spirhone_ir::{Id, Module};
use spirhone_spirv::{BuiltIn, ExecutionMode, Op};

use crate::Refusal;

pub(super) fn settle(m: &mut Module) -> Result<(), Refusal> {
    let mut built_in = None;
    for &id in &m.globals {
        match m.op(id) {
            Op::TypeArray => check(m, m.arg(id, 1), "an array's length")?,
            Op::TypeVectorIdEXT => check(m, m.arg(id, 1), "a vector's length")?,
            Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV => {
                m.args(id)[2..4].iter().try_for_each(|&side| check(m, side, "a cooperative matrix's size"))?
            }
            _ if m.built_in(id) == Some(BuiltIn::WorkgroupSize) && m.op(id) != Op::Variable => {
                built_in = Some(id)
            }
            _ => {}
        }
    }
    let sides = |size: Id| if m.op(size) == Op::SpecConstantOp { &[] } else { m.args(size) };
    let of_built_in = built_in.map(|size| workgroup_size(m, sides(size))).transpose()?;
    for mode in
        m.modes(ExecutionMode::LocalSize).chain(m.modes(ExecutionMode::LocalSizeId)).collect::<Vec<_>>()
    {
        // The built-in overrides every mode.
        let size = of_built_in.map_or_else(|| workgroup_size(m, &m.args(mode)[1..]), Ok)?;
        if let Some([x, y, z]) = size {
            m.rewrite(mode, Op::ExecutionMode, &[m.arg(mode, 0)], &[ExecutionMode::LocalSize.0, x, y, z]);
        }
    }
    Ok(())
}

/// `None` unless all three sides are constant.
fn workgroup_size(m: &Module, sides: &[Id]) -> Result<Option<[u32; 3]>, Refusal> {
    let Ok(sides) = <[Id; 3]>::try_from(sides) else { return Ok(None) };
    sides.iter().try_for_each(|&side| check(m, side, "a side of the workgroup"))?;
    let [x, y, z] = sides.map(|side| m.constant_index(side));
    Ok(x.zip(y).zip(z).map(|((x, y), z)| [x, y, z]))
}

fn check(m: &Module, size: Id, what: &str) -> Result<(), Refusal> {
    let Some((bits, shape)) = m.constant_bits(size).zip(m.shape_of(size)) else { return Ok(()) };
    match if m.is_signed(m.ty(size)) { shape.scalar.signed(bits).into() } else { i128::from(bits) } {
        1.. => Ok(()),
        number => Err(Refusal(format!("with these values, {what} is {number}, but it must be positive"))),
    }
}
