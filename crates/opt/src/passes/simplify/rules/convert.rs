//! Rules for casts and conversions.

use smallvec::SmallVec;
use spirhone_ir::{Id, Scalar, Traits, Typing};
use spirhone_spirv::Op::{self, *};

use super::Builder;
use super::integer::{apply, without_unwanted};
use super::site::{Site, rule};
use crate::analysis::Freedom;

/// Whether the signedness of neither the integer operands nor the result matters to `op`.
#[inline]
fn ignores_signs(op: Op) -> bool {
    match spirhone_ir::effects(op).typing {
        Typing::Int => !op.is_glsl() && !matches!(op, UDiv | UMod | BitReverse),
        Typing::Shift | Typing::IntTest => true,
        _ => matches!(op, SConvert | ConvertSToF | ConvertUToF | ConvertFToS),
    }
}

/// What a cast between signed and unsigned was made from.
#[inline]
fn uncast(b: &Builder, value: Id) -> Option<Id> {
    let (Bitcast, [source, ..]) = (b.m.op(value) == Bitcast).then(|| b.view(value))? else { return None };
    let shape = b.m.shape_of(source)?;
    (shape.scalar.is_int() && b.m.shape_of(value) == Some(shape)).then_some(source)
}

/// Drops the casts of operands whose signedness does not matter.
#[inline(always)]
pub fn without_casts(b: &mut Builder, id: Id) -> Option<Id> {
    if b.m.args(id).iter().any(|&arg| b.m.op(arg) == Bitcast) { drop_casts(b, id) } else { None }
}

fn drop_casts(b: &mut Builder, id: Id) -> Option<Id> {
    let (op, args) = (b.m.op(id), b.m.args(id));
    let first = match op {
        _ if ignores_signs(op) || op == UConvert => 0,
        AccessChain | InBoundsAccessChain | VectorExtractDynamic | BitFieldSExtract | BitFieldUExtract => 1,
        VectorInsertDynamic | BitFieldInsert => 2,
        _ => return None,
    };
    let mut plain = SmallVec::<[Id; 4]>::from_slice(args);
    plain[first..].iter_mut().for_each(|arg| *arg = uncast(b, *arg).unwrap_or(*arg));
    if plain[..] == *args { None } else { rule(b.make(op, b.m.ty(id), &plain)) }
}

/// Gives a constant operand the signedness of the other, so that equal operations are seen to be.
#[inline]
pub fn match_signs(b: &mut Builder, s: &mut Site) {
    let wanted = if s.scalar == Scalar::Bool { b.m.ty(s.x) } else { s.ty };
    if b.m.ty(s.y) != wanted
        && let Some(bits) = b.splat(s.y)
        && ignores_signs(s.op)
        && b.m.shape_of(s.y) == b.m.shape(wanted)
    {
        s.y = b.m.splat(wanted, bits);
        b.m.set_arg(s.id, 1, s.y);
    }
}

pub fn bitcast(b: &mut Builder, s: Site) -> Option<Id> {
    match s.left {
        _ if b.m.ty(s.x) == s.ty => rule(s.x),
        (Bitcast, [source, ..]) if b.m.shape_of(source).is_some() => rule(b.make(Bitcast, s.ty, &[source])),
        (op, _) if b.dies(s.x) && ignores_signs(op) && b.m.shape_of(s.x) == b.m.shape(s.ty) => {
            let args = SmallVec::<[Id; 2]>::from_slice(b.m.args(s.x));
            rule(b.make_like(s.x, op, s.ty, &args))
        }
        _ => None,
    }
}

fn scalar_of(b: &Builder, value: Id) -> Option<Scalar> {
    b.m.shape_of(value).map(|shape| shape.scalar)
}

/// `UConvert` and `SConvert`.
pub fn resize(b: &mut Builder, s: Site) -> Option<Id> {
    let (to, middle) = (s.scalar.bits(), scalar_of(b, s.x)?);
    let convert = |b: &mut Builder, op: Op, p: Id| match scalar_of(b, p) == Some(s.scalar) {
        true => b.fit(p, s.ty),
        false => b.make(op, s.ty, &[p]),
    };
    let (inner @ (UConvert | SConvert), [p, ..]) = s.left else {
        let p = (to < middle.bits()).then(|| without_unwanted(b, s.x, s.scalar.mask()))??;
        return rule(b.make(s.op, s.ty, &[p]));
    };
    let from = scalar_of(b, p)?.bits();
    let largest = if s.op == UConvert { middle.mask() } else { middle.mask() >> 1 };
    match from < middle.bits() {
        _ if to <= from.min(middle.bits()) => rule(convert(b, s.op, p)),
        true if inner == s.op => rule(convert(b, s.op, p)),
        false if b.bits(p).max <= largest => rule(convert(b, s.op, p)),
        false if s.op == UConvert && to == from => rule(apply(b, s, BitwiseAnd, p, middle.mask())),
        _ => None,
    }
}

/// The conversions that take or give a float.
pub fn float(b: &mut Builder, s: Site) -> Option<Id> {
    let (inner, [p, ..]) = s.left;
    let (from, middle) = (scalar_of(b, p)?, scalar_of(b, s.x)?);
    let widens = from.bits() < middle.bits();
    // A narrow type may be there to be stored and resized only.
    let computes = !b.m.traits(b.m.ty(p)).contains(Traits::STORAGE_ONLY);
    // Each integer up to this is a float. A relaxed one may have only 16 bits.
    let is_relaxed = b.m[s.x].flags.contains(spirhone_ir::Flags::RELAXED_PRECISION);
    let exact = (if middle == Scalar::F16 || is_relaxed { 1 << 11 } else { 1 << 24 }).min(from.mask() >> 1);
    match (s.op, inner) {
        _ if !b.grants(s.id, Freedom::IEEE) || !b.cx.floats.is_ieee(from) || !b.cx.floats.is_ieee(middle) => {
            None
        }
        (FConvert, FConvert) if widens && from == s.scalar => rule(p),
        (FConvert, FConvert) if widens => rule(b.make(FConvert, s.ty, &[p])),
        (ConvertSToF | ConvertUToF, UConvert) if widens && computes => rule(b.make(ConvertUToF, s.ty, &[p])),
        (ConvertSToF, SConvert) if widens && computes => rule(b.make(ConvertSToF, s.ty, &[p])),
        (ConvertFToS | ConvertFToU, GlslTrunc) | (ConvertFToU, GlslFloor) => rule(b.make(s.op, s.ty, &[p])),
        (ConvertFToS | ConvertFToU, ConvertSToF | ConvertUToF)
            if from == s.scalar && b.bits(p).max <= exact =>
        {
            rule(b.fit(p, s.ty))
        }
        (ConvertSToF, ConvertFToS) if from == s.scalar && b.is_shader() && b.grants(s.id, Freedom::REAL) => {
            rule(b.make(GlslTrunc, s.ty, &[p]))
        }
        _ => None,
    }
}
