//! Rules for integers alone: chains of operations by constants, and what known bits make needless.

use spirhone_ir::{Flags, Id};
use spirhone_spirv::Op::{self, *};

use super::Builder;
use super::site::{Def, Site, rule};
use crate::Goal;
use crate::analysis::smear;

/// An operation by a constant. Each has one name: a left shift is a product, a division by a power of
/// two a right shift, and its remainder a mask.
pub type Step = (Op, Id, u64);

#[inline(always)]
pub fn step(b: &Builder, (op, [x, y, _]): Def) -> Option<Step> {
    let is_step = matches!(op, IAdd | IMul | UDiv | UMod | BitwiseAnd | ShiftLeftLogical)
        || matches!(op, ShiftRightLogical | ShiftRightArithmetic);
    if is_step { step_of(b, op, x, b.splat(y)?) } else { None }
}

#[inline]
fn step_of(b: &Builder, op: Op, x: Id, k: u64) -> Option<Step> {
    let in_range = || b.m.shape_of(x).is_some_and(|shape| k < shape.scalar.bits().into());
    Some(match op {
        ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic if !in_range() => return None,
        UDiv | UMod | SDiv | SMod | SRem if k == 0 => return None,
        ShiftLeftLogical => (IMul, x, 1 << k),
        UDiv if k.is_power_of_two() => (ShiftRightLogical, x, k.ilog2().into()),
        UMod if k.is_power_of_two() => (BitwiseAnd, x, k - 1),
        _ => (op, x, k),
    })
}

/// The opcode and the constant that a product by `k` is written with.
pub fn scaling(b: &Builder, k: u64) -> (Op, u64) {
    // Shift counts would be more constants to declare.
    if k.is_power_of_two() && b.cx.goal != Goal::Size {
        (ShiftLeftLogical, k.ilog2().into())
    } else {
        (IMul, k)
    }
}

pub fn apply(b: &mut Builder, s: Site, op: Op, x: Id, k: u64) -> Id {
    let k = k & s.scalar.mask();
    let (op, k) = if op == IMul { scaling(b, k) } else { (op, k) };
    let args = [if matches!(op, UDiv | UMod) { b.fit(x, s.ty) } else { x }, b.m.splat(s.ty, k)];
    b.make(op, s.ty, &args)
}

#[inline]
pub fn by_constant(b: &mut Builder, s: Site) -> Option<Id> {
    let Some(constant) = b.splat(s.y) else { return by_variable(b, s) };
    let (op, x, k) = step_of(b, s.op, s.x, constant)?;
    let is_relaxed = b.m[s.id].flags.contains(Flags::RELAXED_PRECISION);
    let simpler = match (op, k) {
        (IMul | SDiv, 1) | (ShiftRightLogical | ShiftRightArithmetic, 0) => rule(b.fit(x, s.ty)),
        (BitwiseAnd, 0) | (SMod | SRem, 1) => rule(b.m.zero(s.ty)),
        _ if is_relaxed => return None,
        (IMul, _) => product(b, s, k),
        (BitwiseAnd, _) => mask(b, s, k),
        (ShiftRightLogical, _) => shift_right(b, s, k),
        (UDiv | UMod, _) => unsigned_division(b, s, k),
        _ => signed_step(b, s, k),
    };
    let reduces =
        b.cx.goal != Goal::Size && (op != s.op && op != IMul || s.op == IMul && k.is_power_of_two());
    match simpler {
        None if reduces => rule(apply(b, s, op, x, k)),
        _ => simpler,
    }
}

fn by_variable(b: &mut Builder, s: Site) -> Option<Id> {
    match (s.op, s.left) {
        (IMul | BitwiseAnd, _) => None,
        _ if b.splat(s.x) == Some(0) => rule(b.m.zero(s.ty)),
        (UMod | SMod | SRem, _) if s.x == s.y => rule(b.m.zero(s.ty)),
        (UMod | SMod | SRem, (inner, [_, divisor, _])) if inner == s.op && divisor == s.y => {
            rule(b.fit(s.x, s.ty))
        }
        (UDiv, (UMod, [_, divisor, _])) if divisor == s.y => rule(b.m.zero(s.ty)),
        _ => None,
    }
}

/// An earlier value that agrees with `value` in the bits that are `wanted`.
pub fn without_unwanted(b: &mut Builder, value: Id, wanted: u64) -> Option<Id> {
    let (op, [p, q, _]) = b.def(value);
    // A carry moves up.
    let reaching = if matches!(op, IAdd | ISub) { smear(wanted) } else { wanted };
    match op {
        BitwiseAnd | UMod => step(b, (op, [p, q, Id::NONE]))
            .filter(|&(op, _, k)| op == BitwiseAnd && wanted & !k == 0)
            .map(|_| p),
        BitwiseOr | BitwiseXor | IAdd | ISub => {
            let (left, right) = (b.bits(p).possible, b.bits(q).possible);
            let reaching = if op == IAdd && left & right == 0 { wanted } else { reaching };
            if right & reaching == 0 { Some(p) } else { (op != ISub && left & reaching == 0).then_some(q) }
        }
        _ => None,
    }
}

/// Whether `x * k` stays within the type.
fn fits(b: &mut Builder, s: Site, x: Id, k: u64) -> bool {
    b.bits(x).max.checked_mul(k).is_some_and(|max| max <= s.scalar.mask())
}

fn product(b: &mut Builder, s: Site, k: u64) -> Option<Id> {
    let (ones, zeros) = (s.scalar.mask(), u64::from(k.trailing_zeros()));
    match step(b, s.left)? {
        (IMul, p, j) => rule(apply(b, s, IMul, p, j.wrapping_mul(k))),
        (ShiftRightLogical, p, j) if j <= zeros && b.bits(p).possible & !(ones << j) == 0 => {
            rule(apply(b, s, IMul, p, k >> j))
        }
        (ShiftRightLogical | ShiftRightArithmetic, p, j) if k == 1 << j => {
            rule(apply(b, s, BitwiseAnd, p, ones << j))
        }
        (BitwiseAnd, p, j) if k != 0 && (ones >> zeros) & !j == 0 => rule(apply(b, s, IMul, p, k)),
        (IAdd, p, j) if b.dies(s.x) || has_step(b, s, IMul, p, k) => {
            let scaled = apply(b, s, IMul, p, k);
            rule(apply(b, s, IAdd, scaled, j.wrapping_mul(k)))
        }
        _ => None,
    }
}

/// Whether this step has been taken before.
fn has_step(b: &mut Builder, s: Site, op: Op, x: Id, k: u64) -> bool {
    let (op, k) = if op == IMul { scaling(b, k) } else { (op, k) };
    let constant = b.m.splat(s.ty, k);
    b.exists(op, s.ty, [x, constant])
}

fn mask(b: &mut Builder, s: Site, k: u64) -> Option<Id> {
    let possible = b.bits(s.x).possible;
    match step(b, s.left) {
        _ if possible & k == 0 => rule(b.m.zero(s.ty)),
        _ if possible & !k == 0 => rule(b.fit(s.x, s.ty)),
        Some((BitwiseAnd, p, j)) => rule(apply(b, s, BitwiseAnd, p, j & k)),
        _ if let Some(p) = without_unwanted(b, s.x, k) => rule(apply(b, s, BitwiseAnd, p, k)),
        // The low bits stay as they are, so that the sums of an unrolled loop share one mask.
        Some((IAdd, p, j))
            if b.bits(p).possible & j == 0 && (b.dies(s.x) || has_step(b, s, BitwiseAnd, p, k)) =>
        {
            let masked = apply(b, s, BitwiseAnd, p, k);
            rule(apply(b, s, IAdd, masked, j & k))
        }
        _ if b.dies(s.x) && (k & k.wrapping_add(1)) == 0 => bit_field(b, s, k.count_ones().into()),
        _ => None,
    }
}

/// The low `count` bits of a right shift.
fn bit_field(b: &mut Builder, s: Site, count: u64) -> Option<Id> {
    let (ShiftRightLogical | ShiftRightArithmetic, [p, offset, _]) = s.left else { return None };
    // Vulkan has bit fields of 32 bits only, and all lanes share the offset.
    if s.scalar.bits() != 32 || b.m.ty(p) != s.ty || !b.is_shader() || b.bits(offset).max > 32 - count {
        return None;
    }
    let lane = b.m.lane_type(s.ty);
    let offset = match b.splat(offset) {
        Some(bits) => b.m.splat(lane, bits),
        None if b.m.shape_of(offset) == b.m.shape(lane) => offset,
        None => b.repeated(offset).filter(|&offset| b.m.shape_of(offset) == b.m.shape(lane))?,
    };
    let count = b.m.splat(lane, count);
    rule(b.make(BitFieldUExtract, s.ty, &[p, offset, count]))
}

fn shift_right(b: &mut Builder, s: Site, k: u64) -> Option<Id> {
    let ones = s.scalar.mask();
    match step(b, s.left) {
        _ if b.bits(s.x).max >> k == 0 => rule(b.m.zero(s.ty)),
        Some((ShiftRightLogical, p, j)) if j + k < s.scalar.bits().into() => {
            rule(apply(b, s, ShiftRightLogical, p, j + k))
        }
        Some((IMul, p, j)) if u64::from(j.trailing_zeros()) >= k && fits(b, s, p, j) => {
            rule(apply(b, s, IMul, p, j >> k))
        }
        Some((IMul, p, j)) if j.is_power_of_two() && fits(b, s, p, j) => {
            rule(apply(b, s, ShiftRightLogical, p, k - u64::from(j.ilog2())))
        }
        Some((IMul, p, j)) if j == 1 << k => rule(apply(b, s, BitwiseAnd, p, ones >> k)),
        _ if let Some(p) = without_unwanted(b, s.x, ones & ones << k) => {
            rule(apply(b, s, ShiftRightLogical, p, k))
        }
        Some((IAdd, p, j))
            if carries_nothing(b, s, p, j, k) && (b.dies(s.x) || has_step(b, s, ShiftRightLogical, p, k)) =>
        {
            let shifted = apply(b, s, ShiftRightLogical, p, k);
            rule(apply(b, s, IAdd, shifted, j >> k))
        }
        Some((BitwiseAnd, p, j)) if b.dies(s.x) => {
            let shifted = apply(b, s, ShiftRightLogical, p, k);
            rule(apply(b, s, BitwiseAnd, shifted, j >> k))
        }
        _ => None,
    }
}

/// Whether `p + j` neither wraps nor carries out of its `low` bits.
fn carries_nothing(b: &mut Builder, s: Site, p: Id, j: u64, low: u64) -> bool {
    let (bits, low) = (b.bits(p), (1 << low) - 1);
    bits.possible & j == 0 || ((bits.possible & low) + (j & low) <= low && bits.max <= s.scalar.mask() - j)
}

/// By a constant that is no power of two.
fn unsigned_division(b: &mut Builder, s: Site, k: u64) -> Option<Id> {
    match (s.op, step(b, s.left)) {
        (UDiv, _) if b.bits(s.x).max < k => rule(b.m.zero(s.ty)),
        (UMod, _) if b.bits(s.x).max < k => rule(s.x),
        (UDiv, Some((UDiv, p, j))) if j <= s.scalar.mask() / k => rule(apply(b, s, UDiv, p, j * k)),
        (UMod, Some((UMod, p, j))) if j % k == 0 => rule(apply(b, s, UMod, p, k)),
        (UDiv, Some((IMul, p, j))) if j % k == 0 && fits(b, s, p, j) => rule(apply(b, s, IMul, p, j / k)),
        (UMod, Some((IMul, p, j))) if j % k == 0 && fits(b, s, p, j) => rule(b.m.zero(s.ty)),
        _ => None,
    }
}

/// A signed division, remainder or right shift.
fn signed_step(b: &mut Builder, s: Site, k: u64) -> Option<Id> {
    let by_power = k.is_power_of_two() && k < s.scalar.sign_bit();
    let is_plain = b.bits(s.x).is_non_negative(s.scalar);
    match (s.op, step(b, s.left)) {
        (SDiv, _) if k == s.scalar.mask() => rule(b.make(SNegate, s.ty, &[s.x])),
        (SDiv, _) if by_power && is_plain => rule(apply(b, s, ShiftRightLogical, s.x, k.ilog2().into())),
        (SMod | SRem, _) if by_power && is_plain => rule(apply(b, s, BitwiseAnd, s.x, k - 1)),
        (ShiftRightArithmetic, _) if is_plain => rule(apply(b, s, ShiftRightLogical, s.x, k)),
        (ShiftRightArithmetic, Some((ShiftRightArithmetic, p, j))) => {
            rule(apply(b, s, s.op, p, (j + k).min(u64::from(s.scalar.bits()) - 1)))
        }
        _ => None,
    }
}
