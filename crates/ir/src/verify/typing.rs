//! The operand types of the instructions that the optimizer reasons about.

use spirhone_spirv::Op;

use super::{Checked, require};
use crate::{Access, Func, Id, Module, Scalar, Shape, Typing, effects};

pub(super) fn check_signature(m: &Module, func: Func) -> Checked {
    let id = m[func].id;
    let declared = m.arg(id, 0);
    let types = std::iter::once(m.ty(id)).chain(m[func].params.iter().map(|&param| m.ty(param)));
    let matches = m.op(declared) == Op::TypeFunction && types.eq(m.args(declared).iter().copied());
    require(matches, id, "its result and parameters must match its function type")
}

#[inline]
pub(super) fn check(m: &Module, func: Func, id: Id) -> Checked {
    const PATH: &str = "its indices must lead to its result type";
    let (op, ty, args) = (m.op(id), m.ty(id), m.args(id));
    let of = |index: usize| m.type_of_value(args[index]);
    let points_to = |pointer: Id, ty: Id| {
        m.pointee(pointer).map_or(m.op(pointer) == Op::TypeUntypedPointerKHR, |to| to == ty)
    };
    let (holds, rule) = match op {
        Op::Load => (points_to(of(0), ty), "it needs a pointer to its result type"),
        Op::Store => (points_to(of(0), of(1)), "it needs a pointer to the type of its value"),
        Op::CopyMemory => {
            let pointers = m.storage_class(of(0)).is_some() && m.storage_class(of(1)).is_some();
            (
                pointers && m.pointee(of(1)).is_none_or(|ty| points_to(of(0), ty)),
                "it needs two pointers to one type",
            )
        }
        Op::AccessChain | Op::InBoundsAccessChain => (chain(m, ty, of(0), &args[1..]), PATH),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => (chain(m, ty, of(0), &args[2..]), PATH),
        Op::CompositeExtract => (!m.lits(id).is_empty() && m.type_at(of(0), m.lits(id)) == Some(ty), PATH),
        Op::CompositeInsert => {
            let fits = of(1) == ty && !m.lits(id).is_empty() && m.type_at(ty, m.lits(id)) == Some(of(0));
            (fits, "its indices must lead to the type of its object")
        }
        Op::CompositeConstruct => (constructs(m, ty, args), "its parts must make up its result type"),
        Op::CompositeConstructReplicateEXT => {
            (all_members_are(m, ty, of(0)), "its value must match its type's members")
        }
        Op::VectorShuffle => (
            shuffles(m, ty, of(0), of(1), m.lits(id)),
            "its components must come from two vectors like its result",
        ),
        Op::VectorExtractDynamic => {
            (m.member_type(of(0), 0) == Some(ty) && is_int(m, of(1)), "it needs a vector and an index")
        }
        Op::VectorInsertDynamic => (
            of(0) == ty && m.member_type(ty, 0) == Some(of(1)) && is_int(m, of(2)),
            "it needs a vector, a component and an index",
        ),
        Op::VectorTimesScalar if m.shape(ty).is_some() => {
            let is_vector = m.op(ty) == Op::TypeVector && m.op(m.lane_type(ty)) == Op::TypeFloat;
            (
                is_vector && of(0) == ty && of(1) == m.lane_type(ty),
                "it needs a vector of floats and one such float",
            )
        }
        Op::Dot
        | Op::Any
        | Op::All
        | Op::GlslLength
        | Op::GlslDistance
        | Op::GlslNormalize
        | Op::Transpose
        | Op::MatrixTimesScalar
        | Op::MatrixTimesVector
        | Op::VectorTimesMatrix
        | Op::MatrixTimesMatrix => (
            linear_algebra(m, op, [ty, of(0), of(args.len() - 1)]),
            "its vectors and matrices must fit each other and its result type",
        ),
        Op::CopyObject => (of(0) == ty, "its operand must have its result type"),
        Op::CopyLogical => (
            matches!(m.op(ty), Op::TypeStruct | Op::TypeArray) && m.op(of(0)) == m.op(ty),
            "it needs two like aggregates",
        ),
        Op::Select => {
            let condition = m.op(m.lane_type(of(0))) == Op::TypeBool
                && [1, m.lane_count(ty)].contains(&m.lane_count(of(0)));
            (
                of(1) == ty && of(2) == ty && (condition || m.op(ty) == Op::TypeVectorIdEXT),
                "it needs a condition and two values of its type",
            )
        }
        Op::FunctionCall => (calls(m, ty, args), "it must match the type of the function that it calls"),
        Op::BranchConditional => {
            (m.op(of(0)) == Op::TypeBool && matches!(m.lits(id).len(), 0 | 2), "it needs a boolean condition")
        }
        Op::Switch => (is_int(m, of(0)), "its selector must be an integer"),
        Op::Branch => return Ok(()),
        Op::Return => (m.op(m.ty(m[func].id)) == Op::TypeVoid, "its function must return a value"),
        Op::ReturnValue => (of(0) == m.ty(m[func].id), "its value must have the function's return type"),
        _ if effects(op).access == Access::Atomic => (m.storage_class(of(0)).is_some(), "it needs a pointer"),
        _ => (arithmetic(m, op, ty, args), "its operand types do not suit its result type"),
    };
    require(holds, id, rule)
}

/// Whether a store or a call would be right if aggregates with like members were one type.
#[cold]
pub(super) fn has_like_types(m: &Module, id: Id) -> bool {
    let (args, pointee) = (m.args(id), |value: Id| m.pointee(m.type_of_value(value)).unwrap_or_default());
    let mut pending = match m.op(id) {
        Op::Store => vec![(pointee(args[0]), m.type_of_value(args[1]))],
        Op::FunctionCall if m.op(args[0]) == Op::Function && m.ty(args[0]) == m.ty(id) => {
            let params = &m[m.function_of(args[0])].params;
            let others =
                params.iter().zip(&args[1..]).filter(|&(&param, &arg)| m.ty(param) != m.type_of_value(arg));
            if params.len() != args.len() - 1 {
                return false;
            }
            others.map(|(&param, &arg)| (pointee(param), pointee(arg))).collect()
        }
        _ => return false,
    };
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some((a, b)) = pending.pop() {
        if (a == b && a.is_some()) || !seen.insert((a, b)) {
            continue;
        }
        let is_aggregate = matches!(m.op(a), Op::TypeStruct | Op::TypeArray) && m.op(a) == m.op(b);
        if !is_aggregate || m.member_count(a).is_none() || m.member_count(a) != m.member_count(b) {
            return false;
        }
        pending.extend(
            m.args(a).iter().copied().zip(m.args(b).iter().copied()).filter(|pair| m.is_type(pair.0)),
        );
    }
    true
}

fn is_int(m: &Module, ty: Id) -> bool {
    m.op(ty) == Op::TypeInt
}

pub(super) fn all_members_are(m: &Module, ty: Id, member: Id) -> bool {
    match m.op(ty) {
        Op::TypeStruct => m.args(ty).iter().all(|&each| each == member),
        _ => m.member_type(ty, 0) == Some(member),
    }
}

#[inline]
fn chain(m: &Module, ty: Id, base: Id, indices: &[Id]) -> bool {
    let step = |ty, &index: &Id| m.indexed_type(ty, index).filter(|_| is_int(m, m.type_of_value(index)));
    let reached = m.pointee(base).and_then(|start| indices.iter().try_fold(start, step));
    reached.is_some() && reached == m.pointee(ty)
}

fn constructs(m: &Module, ty: Id, parts: &[Id]) -> bool {
    let mut types = parts.iter().map(|&part| m.type_of_value(part));
    match m.member_count(ty) {
        Some(count) if m.op(ty) == Op::TypeVector => {
            types.clone().map(|part| m.lane_count(part)).sum::<u32>() == count
                && types.all(|part| m.lane_type(part) == m.lane_type(ty))
        }
        Some(count) => {
            count as usize == parts.len()
                && types.zip(0..).all(|(part, index)| m.member_type(ty, index) == Some(part))
        }
        None => m.member_type(ty, 0).is_some() && !parts.is_empty(),
    }
}

fn shuffles(m: &Module, ty: Id, a: Id, b: Id, picks: &[u32]) -> bool {
    if [ty, a, b].into_iter().any(|vector| m.op(vector) == Op::TypeVectorIdEXT) {
        return true;
    }
    let like_result = |vector| m.op(vector) == Op::TypeVector && m.lane_type(vector) == m.lane_type(ty);
    let lanes = m.lane_count(a) + m.lane_count(b);
    [ty, a, b].into_iter().all(like_result)
        && picks.len() == m.lane_count(ty) as usize
        && picks.iter().all(|&pick| pick < lanes || pick == u32::MAX)
}

fn calls(m: &Module, ty: Id, args: &[Id]) -> bool {
    m.op(args[0]) == Op::Function && m.ty(args[0]) == ty && {
        let params = m[m.function_of(args[0])].params.iter().map(|&param| m.ty(param));
        // Before legalization, HLSL passes pointers of any storage class for a Function parameter.
        let fits = |(param, &arg): (Id, &Id)| {
            param == m.type_of_value(arg)
                || (m.pointee(param).is_some() && m.pointee(param) == m.pointee(m.type_of_value(arg)))
        };
        params.len() == args.len() - 1 && params.zip(&args[1..]).all(fits)
    }
}

/// The optimizer computes nothing with a type that has no shape, but takes it to be made of numbers.
fn is_numeric(m: &Module, ty: Id) -> bool {
    use Op::*;
    matches!(m.op(ty), TypeBool | TypeInt | TypeFloat | TypeVector | TypeVectorIdEXT | TypeMatrix)
        || matches!(m.op(ty), TypeCooperativeMatrixKHR | TypeCooperativeMatrixNV)
}

/// `types` are those of the result, and of the first and the last operand.
fn linear_algebra(m: &Module, op: Op, types: [Id; 3]) -> bool {
    let [Some(result), Some(a), Some(b)] = types.map(|ty| m.shape(ty)) else {
        let [result, a, b] = types;
        return types.into_iter().all(|ty| is_numeric(m, ty))
            && (op != Op::Dot || (a == b && m.member_type(a, 0) == Some(result)));
    };
    let size = |shape: Shape| (shape.rows, shape.columns);
    let is_vector = |shape: Shape| shape.rows > 1 && shape.columns == 1;
    let expected = match op {
        Op::Dot | Op::Any | Op::All => (a == b && is_vector(a)).then_some((1, 1)),
        Op::GlslLength | Op::GlslDistance => (a == b && a.columns == 1).then_some((1, 1)),
        Op::GlslNormalize => (a.columns == 1).then_some(size(a)),
        Op::Transpose => (a.columns > 1).then_some((a.columns, a.rows)),
        Op::MatrixTimesScalar => (a.columns > 1 && b.count() == 1).then_some(size(a)),
        Op::VectorTimesMatrix => {
            (is_vector(a) && b.columns > 1 && a.rows == b.rows).then_some((b.columns, 1))
        }
        _ => (a.columns > 1 && a.columns == b.rows && is_vector(b) == (op == Op::MatrixTimesVector))
            .then_some((a.rows, b.columns)),
    };
    let suits = if matches!(op, Op::Any | Op::All) { a.scalar == Scalar::Bool } else { a.scalar.is_float() };
    suits && expected == Some(size(result)) && (a.scalar, b.scalar) == (result.scalar, result.scalar)
}

#[inline]
fn arithmetic(m: &Module, op: Op, ty: Id, args: &[Id]) -> bool {
    let typing = effects(op).typing;
    if typing == Typing::Other {
        return true;
    }
    let are_numeric = || args.iter().all(|&arg| is_numeric(m, m.type_of_value(arg)));
    let Some(result) = m.shape(ty) else { return is_numeric(m, ty) && are_numeric() };
    let shape = |arg: Id| m.shape(m.type_of_value(arg));
    let all = |wanted: Shape| args.iter().all(|&arg| shape(arg) == Some(wanted));
    let Some(operand) = shape(args[0]) else {
        // A comparison may be turned round, so both of its sides lack a shape or neither does.
        let compares = matches!(typing, Typing::FloatTest | Typing::IntTest)
            && args.iter().all(|&arg| shape(arg).is_none());
        return (compares || typing == Typing::Conversion) && are_numeric();
    };
    (result.columns, operand.columns, operand.rows) == (1, 1, result.rows)
        && match typing {
            Typing::Float => result.scalar.is_float() && all(result),
            Typing::Bool => result.scalar == Scalar::Bool && all(result),
            Typing::Int => result.scalar.is_int() && all(result),
            Typing::Shift => {
                let counts = shape(args[1])
                    .is_some_and(|counts| counts.scalar.is_int() && counts.count() == result.count());
                result.scalar.is_int() && operand == result && counts
            }
            Typing::FloatTest => result.scalar == Scalar::Bool && operand.scalar.is_float() && all(operand),
            Typing::IntTest => result.scalar == Scalar::Bool && operand.scalar.is_int() && all(operand),
            Typing::Conversion | Typing::Other => are_numeric(),
        }
}
