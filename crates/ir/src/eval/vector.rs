//! Instructions that combine or move components.

use spirhone_spirv::Op;

use super::float::{Rounded, from_f64, to_f64};
use super::{Unknown, require, try_lanes};
use crate::{Lanes, Scalar, Shape};

#[derive(Clone, Copy)]
enum Family {
    Move,
    Product,
    Geometry,
    Square,
    IntegerDot,
    /// This many fields in a 32-bit word, each holding a float in the given encoding.
    Pack(u8, Field),
    Unpack(u8, Field),
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Snorm,
    Unorm,
    Half,
}

const fn family(op: Op) -> Option<Family> {
    use Op::*;
    Some(match op {
        Bitcast | GlslPackDouble2x32 | GlslUnpackDouble2x32 | Any | All | Transpose => Family::Move,
        VectorExtractDynamic | VectorInsertDynamic => Family::Move,
        Dot | VectorTimesMatrix | MatrixTimesVector | MatrixTimesMatrix | OuterProduct => Family::Product,
        GlslLength | GlslDistance | GlslCross | GlslNormalize => Family::Geometry,
        GlslFaceForward | GlslReflect | GlslRefract => Family::Geometry,
        GlslDeterminant | GlslMatrixInverse => Family::Square,
        SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => Family::IntegerDot,
        GlslPackSnorm4x8 => Family::Pack(4, Field::Snorm),
        GlslPackUnorm4x8 => Family::Pack(4, Field::Unorm),
        GlslPackSnorm2x16 => Family::Pack(2, Field::Snorm),
        GlslPackUnorm2x16 => Family::Pack(2, Field::Unorm),
        GlslPackHalf2x16 => Family::Pack(2, Field::Half),
        GlslUnpackSnorm4x8 => Family::Unpack(4, Field::Snorm),
        GlslUnpackUnorm4x8 => Family::Unpack(4, Field::Unorm),
        GlslUnpackSnorm2x16 => Family::Unpack(2, Field::Snorm),
        GlslUnpackUnorm2x16 => Family::Unpack(2, Field::Unorm),
        GlslUnpackHalf2x16 => Family::Unpack(2, Field::Half),
        _ => return None,
    })
}

pub(super) const fn supports(op: Op) -> bool {
    family(op).is_some()
}

pub(super) fn evaluate(op: Op, result: Shape, args: &[Lanes]) -> Result<Lanes, Unknown> {
    match (family(op).ok_or(Unknown::Unsupported)?, args) {
        (Family::Move, _) => rearrange(op, result, args),
        (Family::Product, [left, right]) => product(op, result, left, right),
        (Family::Geometry, [first, ..]) => geometry(op, result, first.shape, args),
        (Family::Square, [matrix]) => square(op, result, matrix),
        (Family::IntegerDot, [left, right, sum @ ..]) => integer_dot(op, result, left, right, sum),
        (Family::Pack(count, field), [vector]) => pack(count, field, result, vector),
        (Family::Unpack(count, field), [word]) => unpack(count, field, result, word),
        _ => Err(Unknown::Unsupported),
    }
}

fn number(value: &Lanes, lane: usize) -> f64 {
    to_f64(value.shape.scalar, value.bits[lane])
}

fn floats(shape: Shape, lane: impl Fn(usize) -> f64) -> Result<Lanes, Unknown> {
    Ok(Lanes::from_fn(shape, |index| from_f64(shape.scalar, lane(index))))
}

/// Cuts the same bits into components of another width, low bits first.
fn reinterpret(result: Shape, value: &Lanes) -> Lanes {
    let (to, from) = (result.scalar.bits() as usize, value.shape.scalar.bits() as usize);
    Lanes::from_fn(result, |lane| {
        if to <= from {
            value.bits[lane * to / from] >> (lane * to % from)
        } else {
            (0..to / from).map(|part| value.bits[lane * to / from + part] << (part * from)).sum()
        }
    })
}

fn rearrange(op: Op, result: Shape, args: &[Lanes]) -> Result<Lanes, Unknown> {
    let position = |vector: &Lanes, index: &Lanes| {
        require(index.shape.count() == 1 && index.shape.scalar.is_int())?;
        let inside = index.bits[0] < vector.shape.count() as u64;
        inside.then_some(index.bits[0] as usize).ok_or(Unknown::Undefined)
    };
    match (op, args) {
        (Op::Bitcast | Op::GlslPackDouble2x32 | Op::GlslUnpackDouble2x32, [value]) => {
            let size = |shape: Shape| shape.count() as u32 * shape.scalar.bits();
            require(size(result) == size(value.shape))?;
            require(result.scalar != Scalar::Bool && value.shape.scalar != Scalar::Bool)?;
            Ok(reinterpret(result, value))
        }
        (Op::Any | Op::All, [value]) => {
            require(result == Shape::scalar(Scalar::Bool) && value.shape.scalar == Scalar::Bool)?;
            let lanes = value.as_slice();
            let holds = if op == Op::Any { lanes.contains(&1) } else { !lanes.contains(&0) };
            Ok(Lanes::splat(result, holds.into()))
        }
        (Op::Transpose, [matrix]) => {
            require(matrix.shape == Shape { rows: result.columns, columns: result.rows, ..result })?;
            let (rows, columns) = (usize::from(result.rows), usize::from(result.columns));
            Ok(Lanes::from_fn(result, |lane| matrix.bits[lane % rows * columns + lane / rows]))
        }
        (Op::VectorExtractDynamic, [vector, index]) => {
            require(result == Shape::scalar(vector.shape.scalar))?;
            Ok(Lanes::splat(result, vector.bits[position(vector, index)?]))
        }
        (Op::VectorInsertDynamic, [vector, component, index]) => {
            require(vector.shape == result && component.shape == Shape::scalar(result.scalar))?;
            let mut changed = *vector;
            changed.bits[position(vector, index)?] = component.bits[0];
            Ok(changed)
        }
        _ => Err(Unknown::Unsupported),
    }
}

/// Every product is one of matrices, once each vector is read as a row or as a column.
fn product(op: Op, result: Shape, left: &Lanes, right: &Lanes) -> Result<Lanes, Unknown> {
    let size = |shape: Shape, as_row: bool| {
        if as_row { (1, shape.count()) } else { (shape.rows.into(), shape.columns.into()) }
    };
    let (rows, inner) = size(left.shape, matches!(op, Op::Dot | Op::VectorTimesMatrix));
    let (depth, columns) = size(right.shape, op == Op::OuterProduct);
    let ty = result.scalar;
    require(ty.is_float() && left.shape.scalar == ty && right.shape.scalar == ty)?;
    require(inner == depth && size(result, op == Op::VectorTimesMatrix) == (rows, columns))?;
    floats(result, |lane| {
        let (row, column) = (lane % rows, lane / rows);
        Rounded(ty).dot(inner, |k| (number(left, k * rows + row), number(right, column * inner + k)))
    })
}

fn geometry(op: Op, result: Shape, shape: Shape, args: &[Lanes]) -> Result<Lanes, Unknown> {
    let vectors = if op == Op::GlslRefract { &args[..args.len() - 1] } else { args };
    let reduces = matches!(op, Op::GlslLength | Op::GlslDistance);
    require(shape.scalar.is_float() && vectors.iter().all(|vector| vector.shape == shape))?;
    require(result == if reduces { Shape::scalar(shape.scalar) } else { shape })?;
    let (r, count) = (Rounded(shape.scalar), shape.count());
    let dot = |x: &Lanes, y: &Lanes| r.dot(count, |i| (number(x, i), number(y, i)));
    let length = |lane: &dyn Fn(usize) -> f64| match count {
        1 => lane(0).abs(),
        _ => r.round(libm::sqrt(r.dot(count, |i| (lane(i), lane(i))))),
    };
    match (op, args) {
        (Op::GlslLength, [x]) => floats(result, |_| length(&|i| number(x, i))),
        (Op::GlslDistance, [x, y]) => floats(result, |_| length(&|i| r.sub(number(x, i), number(y, i)))),
        (Op::GlslNormalize, [x]) => {
            let length = length(&|i| number(x, i));
            // Drivers give zero, NaN or infinity here.
            if length == 0.0 || length.is_infinite() {
                return Err(Unknown::Undefined);
            }
            floats(result, |i| number(x, i) / length)
        }
        (Op::GlslCross, [x, y]) if count == 3 => floats(result, |i| {
            let (j, k) = ((i + 1) % 3, (i + 2) % 3);
            r.mul(number(x, j), number(y, k)) - r.mul(number(y, j), number(x, k))
        }),
        (Op::GlslFaceForward, [normal, incident, reference]) => {
            let sign = if dot(reference, incident) < 0.0 { 1.0 } else { -1.0 };
            floats(result, |i| sign * number(normal, i))
        }
        (Op::GlslReflect, [incident, normal]) => {
            let scale = r.mul(2.0, dot(normal, incident));
            floats(result, |i| number(incident, i) - r.mul(scale, number(normal, i)))
        }
        (Op::GlslRefract, [incident, normal, eta]) => {
            require(eta.shape.count() == 1 && eta.shape.scalar.is_float())?;
            let (eta, cosine) = (r.round(number(eta, 0)), dot(normal, incident));
            let k = r.sub(1.0, r.mul(r.mul(eta, eta), r.sub(1.0, r.mul(cosine, cosine))));
            let scale = r.add(r.mul(eta, cosine), r.round(libm::sqrt(k)));
            let bent = |i| r.mul(eta, number(incident, i)) - r.mul(scale, number(normal, i));
            floats(result, |i| if k < 0.0 { 0.0 } else { bent(i) })
        }
        _ => Err(Unknown::Unsupported),
    }
}

fn square(op: Op, result: Shape, matrix: &Lanes) -> Result<Lanes, Unknown> {
    let Shape { scalar, rows: size, columns } = matrix.shape;
    require(scalar.is_float() && size == columns)?;
    require(result == if op == Op::GlslDeterminant { Shape::scalar(scalar) } else { matrix.shape })?;
    let (all, size) = ((1 << size) - 1, usize::from(size));
    let determinant = minor(matrix, all, all);
    if op == Op::GlslDeterminant {
        return floats(result, |_| determinant);
    }
    try_lanes(result, |lane| {
        let (row, column) = (lane % size, lane / size);
        let sign = if (row + column) % 2 == 0 { 1.0 } else { -1.0 };
        let cofactor = sign * minor(matrix, all ^ (1 << column), all ^ (1 << row));
        (determinant != 0.0).then(|| from_f64(scalar, cofactor / determinant))
    })
}

/// The determinant of the rows and columns whose bits are set.
fn minor(matrix: &Lanes, rows: u32, columns: u32) -> f64 {
    if columns == 0 {
        return 1.0;
    }
    let start = columns.trailing_zeros() as usize * usize::from(matrix.shape.rows);
    let term =
        |row: usize| number(matrix, start + row) * minor(matrix, rows ^ (1 << row), columns & (columns - 1));
    let signs = [1.0, -1.0].into_iter().cycle();
    (0..4).filter(|row| rows & (1 << row) != 0).zip(signs).map(|(row, sign)| sign * term(row)).sum()
}

fn integer_dot(op: Op, result: Shape, left: &Lanes, right: &Lanes, sum: &[Lanes]) -> Result<Lanes, Unknown> {
    let saturates = matches!(op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat);
    let to = result.scalar;
    require(result.count() == 1 && to.is_int() && left.shape == right.shape && left.shape.scalar.is_int())?;
    require(sum.len() == usize::from(saturates) && sum.iter().all(|sum| sum.shape == result))?;
    let signed = !matches!(op, Op::UDot | Op::UDotAccSat);
    let widen =
        |ty: Scalar, bits: u64, signed: bool| if signed { ty.signed(bits).into() } else { i128::from(bits) };
    let [left, right] = [left, right].map(|&value| match value.shape == Shape::scalar(Scalar::I32) {
        true => reinterpret(Shape::vector(Scalar::I8, 4), &value),
        false => value,
    });
    let low = if signed { -i128::from(to.sign_bit()) } else { 0 };
    let high = low + i128::from(to.mask());
    let (from, mut total, mut overflows) = (left.shape.scalar, 0i128, false);
    for (&x, &y) in left.as_slice().iter().zip(right.as_slice()) {
        let term =
            widen(from, x, signed).wrapping_mul(widen(from, y, matches!(op, Op::SDot | Op::SDotAccSat)));
        total = total.wrapping_add(term);
        overflows |= !(low..=high).contains(&term) || !(low..=high).contains(&total);
    }
    try_lanes(result, |_| match sum {
        // Only the last addition saturates.
        [sum] => (!overflows).then(|| (total + widen(to, sum.bits[0], signed)).clamp(low, high) as u64),
        _ => Some(total as u64),
    })
}

/// The fields of a packed word, and the field value that stands for 1.0.
fn fields(count: u8, field: Field) -> (Shape, f64) {
    let ty = if count == 4 { Scalar::I8 } else { Scalar::I16 };
    (Shape::vector(ty, count), (ty.mask() >> u32::from(field == Field::Snorm)) as f64)
}

fn pack(count: u8, field: Field, result: Shape, vector: &Lanes) -> Result<Lanes, Unknown> {
    require(result == Shape::scalar(Scalar::I32) && vector.shape == Shape::vector(Scalar::F32, count))?;
    let (shape, one) = fields(count, field);
    let lowest = if field == Field::Snorm { -1.0 } else { 0.0 };
    let packed = try_lanes(shape, |lane| match number(vector, lane) {
        x if field == Field::Half => Some(from_f64(Scalar::F16, x)),
        x if x.is_nan() => None,
        x => Some(libm::roundeven(Rounded(Scalar::F32).mul(x.clamp(lowest, 1.0), one)) as i64 as u64),
    })?;
    Ok(reinterpret(result, &packed))
}

fn unpack(count: u8, field: Field, result: Shape, word: &Lanes) -> Result<Lanes, Unknown> {
    require(word.shape == Shape::scalar(Scalar::I32) && result == Shape::vector(Scalar::F32, count))?;
    let (shape, one) = fields(count, field);
    let packed = reinterpret(shape, word);
    floats(result, |lane| match field {
        Field::Half => to_f64(Scalar::F16, packed.bits[lane]),
        Field::Unorm => packed.bits[lane] as f64 / one,
        Field::Snorm => (shape.scalar.signed(packed.bits[lane]) as f64 / one).max(-1.0),
    })
}
