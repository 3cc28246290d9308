use spirhone_spirv::Op;

use super::{Unknown, evaluate, evaluate_pair, from_f64};
use crate::Scalar::{self, Bool, F16, F32, F64, I8, I16, I32, I64};
use crate::{Lanes, Shape};

fn ints(scalar: Scalar, values: &[i64]) -> Lanes {
    Lanes::from_fn(Shape::vector(scalar, values.len() as u8), |lane| values[lane] as u64)
}

fn floats(scalar: Scalar, values: &[f64]) -> Lanes {
    Lanes::from_fn(Shape::vector(scalar, values.len() as u8), |lane| from_f64(scalar, values[lane]))
}

fn matrix(rows: u8, values: &[f64]) -> Lanes {
    let shape = Shape { scalar: F32, rows, columns: values.len() as u8 / rows };
    Lanes { shape, ..floats(F32, values) }
}

#[track_caller]
fn gives(op: Op, args: &[Lanes], expected: Lanes) {
    assert_eq!(evaluate(op, expected.shape, args), Ok(expected));
}

#[test]
fn integers_wrap_and_keep_their_signs() {
    gives(Op::IAdd, &[ints(I8, &[200]), ints(I8, &[100])], ints(I8, &[44]));
    let operands = [ints(I16, &[7, -7, 7, -7]), ints(I16, &[3, 3, -3, -3])];
    gives(Op::SMod, &operands, ints(I16, &[1, 2, -2, -1]));
    gives(Op::SRem, &operands, ints(I16, &[1, -1, 1, -1]));
    gives(Op::ShiftRightArithmetic, &[ints(I8, &[-128]), ints(I64, &[7])], ints(I8, &[-1]));
    gives(Op::GlslFindSMsb, &[ints(I32, &[0, -1, -2, 256])], ints(I32, &[-1, -1, 0, 8]));
    let field = |offset, count| [ints(I64, &[-0x80]), ints(I32, &[offset]), ints(I32, &[count])];
    gives(Op::BitFieldSExtract, &field(4, 4), ints(I64, &[-8]));
    gives(Op::BitFieldSExtract, &field(64, 0), ints(I64, &[0]));
    gives(Op::BitFieldUExtract, &field(0, 64), ints(I64, &[-0x80]));
    gives(Op::SUDot, &[ints(I32, &[0x02ff]), ints(I32, &[0x03ff])], ints(I32, &[-249]));
    gives(Op::UDotAccSat, &[ints(I8, &[2, 3]), ints(I8, &[4, 5]), ints(I8, &[250])], ints(I8, &[255]));
}

#[test]
fn conversions_round_once() {
    let above_tie = 1.0 + 0.5f64.powi(11) + 0.5f64.powi(50);
    gives(Op::FConvert, &[floats(F64, &[above_tie])], floats(F16, &[1.0 + 0.5f64.powi(10)]));
    let wide = (1 << 60) + (1 << 36) + 1;
    gives(Op::ConvertSToF, &[ints(I64, &[wide])], floats(F32, &[2f64.powi(60) + 2f64.powi(37)]));
    gives(Op::ConvertFToU, &[floats(F32, &[-0.5, 255.9])], ints(I8, &[0, 255]));
    gives(Op::Bitcast, &[ints(I16, &[1, 2, 3, 4])], ints(I32, &[0x2_0001, 0x4_0003]));
    gives(Op::GlslPackSnorm4x8, &[floats(F32, &[1.0, -2.0, 0.0, 0.25])], ints(I32, &[0x2000_817f]));
}

#[test]
fn floats_follow_ieee() {
    gives(Op::FMod, &[floats(F32, &[6.25, -0.25]), floats(F32, &[1.0, 1.0])], floats(F32, &[0.25, 0.75]));
    gives(Op::FMul, &[floats(F32, &[f64::INFINITY]), floats(F32, &[0.0])], ints_as_floats(0x7fc0_0000));
    gives(
        Op::GlslNMin,
        &[floats(F16, &[f64::NAN, 0.0]), floats(F16, &[2.0, -0.0])],
        floats(F16, &[2.0, -0.0]),
    );
    gives(
        Op::FUnordLessThan,
        &[floats(F64, &[f64::NAN, 2.0]), floats(F64, &[0.0, 1.0])],
        ints(Bool, &[1, 0]),
    );
}

fn ints_as_floats(bits: u64) -> Lanes {
    Lanes::splat(Shape::scalar(F32), bits)
}

#[test]
fn matrices_are_column_major() {
    let wide = matrix(2, &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    gives(Op::MatrixTimesVector, &[wide, floats(F32, &[1.0, 10.0, 100.0])], floats(F32, &[531.0, 642.0]));
    gives(Op::VectorTimesMatrix, &[floats(F32, &[1.0, 10.0]), wide], floats(F32, &[21.0, 43.0, 65.0]));
    gives(Op::Transpose, &[wide], matrix(3, &[1.0, 3.0, 5.0, 2.0, 4.0, 6.0]));
    let outer = matrix(2, &[3.0, 6.0, 4.0, 8.0]);
    gives(Op::OuterProduct, &[floats(F32, &[1.0, 2.0]), floats(F32, &[3.0, 4.0])], outer);
    let square = matrix(2, &[1.0, 2.0, 3.0, 4.0]);
    gives(Op::GlslDeterminant, &[square], floats(F32, &[-2.0]));
    gives(Op::GlslMatrixInverse, &[square], matrix(2, &[-2.0, 1.0, 1.5, -0.5]));
}

#[test]
fn pairs_give_both_members() {
    let product =
        evaluate_pair(Op::SMulExtended, [Shape::scalar(I64); 2], &[ints(I64, &[i64::MIN]), ints(I64, &[6])]);
    assert_eq!(product, Ok([ints(I64, &[0]), ints(I64, &[-3])]));
    let split = evaluate_pair(Op::GlslFrexpStruct, [F32, I32].map(Shape::scalar), &[floats(F32, &[0.1875])]);
    assert_eq!(split, Ok([floats(F32, &[0.75]), ints(I32, &[-2])]));
}

#[test]
fn what_the_specification_leaves_open_has_no_value() {
    let (int, float) = (|x| ints(I32, &[x]), |x| floats(F32, &[x]));
    for (op, result, args) in [
        (Op::UDiv, I32, vec![int(1), int(0)]),
        (Op::SDiv, I32, vec![int(i32::MIN.into()), int(-1)]),
        (Op::ShiftLeftLogical, I32, vec![int(1), int(32)]),
        (Op::ConvertFToS, I32, vec![float(2147483648.0)]),
        (Op::GlslSqrt, F32, vec![float(-1.0)]),
        (Op::GlslPow, F32, vec![float(-2.0), float(2.0)]),
        (Op::GlslRound, F32, vec![float(2.5)]),
        (Op::GlslFMin, F32, vec![float(f64::NAN), float(1.0)]),
        (Op::GlslFClamp, F32, vec![float(0.0), float(2.0), float(1.0)]),
        (Op::VectorExtractDynamic, I32, vec![ints(I32, &[1, 2]), int(2)]),
    ] {
        assert_eq!(evaluate(op, Shape::scalar(result), &args), Err(Unknown::Undefined), "{op:?}");
    }
}

#[test]
fn ill_typed_operands_are_refused() {
    let (int, float) = (ints(I32, &[1, 2]), floats(F32, &[1.0, 2.0]));
    for (op, args) in [
        (Op::IAdd, vec![int]),
        (Op::IAdd, vec![int, float]),
        (Op::FAdd, vec![int, int]),
        (Op::Select, vec![]),
        (Op::Dot, vec![float, float]),
        (Op::GlslRefract, vec![float]),
        (Op::Load, vec![int]),
    ] {
        assert_eq!(evaluate(op, int.shape, &args), Err(Unknown::Unsupported), "{op:?}");
    }
}
