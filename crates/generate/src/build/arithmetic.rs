//! Integer, boolean, float and matrix operations, each with the guard that keeps it defined.

use super::Builder;
use super::expr::extract;
use crate::ast::{Expr, Kind};
use crate::types::{BOOL, F32, Scalar, Ty, U32, UINT};

fn same_typed_parts<'a>(expr: &'a Expr, ty: &Ty, found: &mut Vec<&'a Expr>) {
    if expr.ty == *ty && !expr.pinned {
        found.push(expr);
    }
    if matches!(expr.kind, Kind::Op(..)) {
        expr.args.iter().for_each(|arg| same_typed_parts(arg, ty, found));
    }
}

/// Replaces NaN, whose bits and whose place in an ordering are not fixed.
fn not_nan(value: Expr) -> Expr {
    let ty = value.ty.clone();
    Expr::glsl(
        "NMax",
        &ty,
        vec![value, Expr::new(&ty, Kind::Constant(f64::NEG_INFINITY.to_bits()), vec![]).pin()],
    )
    .pin()
}

impl Builder {
    /// Two operands, often related as the operands of an algebraic identity are.
    pub(super) fn operand_pair(&mut self, ty: &Ty, depth: u32) -> [Expr; 2] {
        let first = self.expr(ty, depth);
        let second = match self.below(100) {
            0..35 => self.constant(ty),
            35..55 if depth <= 2 => {
                let mut parts = Vec::new();
                same_typed_parts(&first, ty, &mut parts);
                self.pick(&parts).clone()
            }
            _ => self.expr(ty, depth),
        };
        if self.chance(25) { [second, first] } else { [first, second] }
    }

    /// `a op b`, or one of the two-level shapes that rewrite rules look for.
    fn binary(&mut self, opcodes: &'static str, ty: &Ty, depth: u32) -> Expr {
        let [mut first, mut second] = self.operand_pair(ty, depth);
        let opcode = self.word(opcodes);
        if self.chance(30) {
            let inner = if self.chance(50) { opcode } else { self.word(opcodes) };
            let shared =
                if second.args.is_empty() && self.chance(50) { second.clone() } else { self.constant(ty) };
            if self.chance(20) {
                second = Expr::op(inner, ty, vec![second, shared.clone()]);
            }
            let mut args = vec![first, shared];
            self.rng.shuffle(&mut args);
            first = Expr::op(inner, ty, args);
        }
        // Integer operands need not have the result's signedness.
        if ty.scalar().is_integer() && self.chance(10) {
            first = self.expr(&ty.with_scalar(ty.scalar().other_sign()), depth);
        }
        Expr::op(opcode, ty, if self.chance(20) { vec![second, first] } else { vec![first, second] })
    }

    fn unary(&mut self, opcodes: &'static str, ty: &Ty, depth: u32) -> Expr {
        let mut value = self.expr(ty, depth);
        for _ in 0..self.pick(&[1, 1, 2]) {
            let name = self.word(opcodes);
            value = if name.starts_with("Op") {
                Expr::op(name, ty, vec![value])
            } else {
                Expr::glsl(name, ty, vec![value])
            };
        }
        value
    }

    pub(super) fn arithmetic(&mut self, ty: &Ty, depth: u32) -> Option<Expr> {
        match *ty {
            Ty::Lanes(Scalar::Bool, _) => Some(self.boolean(ty, depth)),
            Ty::Lanes(scalar, _) if self.chance(12) => {
                let source = self.scalar_where(|other| other != scalar)?;
                let source = self.expr(&ty.with_scalar(source), depth);
                Some(self.convert(source, scalar))
            }
            Ty::Lanes(Scalar::Float(_), _) => self.float(ty, depth),
            Ty::Lanes(..) => self.integer(ty, depth),
            Ty::Matrix { columns, rows } => Some(self.matrix(columns, rows, depth)),
            _ => None,
        }
    }

    pub(super) fn bounded(&mut self, value: Expr, low: i64, high: i64) -> Expr {
        let ty = value.ty.clone();
        Expr::glsl("NClamp", &ty, vec![value, Expr::number(&ty, low).pin(), Expr::number(&ty, high).pin()])
            .pin()
    }

    pub(super) fn convert(&mut self, value: Expr, to: Scalar) -> Expr {
        let (from, ty) = (value.ty.scalar(), value.ty.with_scalar(to));
        let (opcode, value) = match (from, to) {
            _ if from == to => return value,
            (Scalar::Bool, _) => {
                return Expr::op("OpSelect", &ty, vec![value, Expr::number(&ty, 1), Expr::number(&ty, 0)]);
            }
            (_, Scalar::Bool) => {
                let other = self.constant(&value.ty);
                return self.comparison([value, other]);
            }
            (Scalar::Float(_), Scalar::Float(_)) => ("OpFConvert", value),
            (Scalar::Float(_), Scalar::Signed(_)) => ("OpConvertFToS", self.bounded(value, -100, 100)),
            (Scalar::Float(_), _) => ("OpConvertFToU", self.bounded(value, 0, 200)),
            (_, Scalar::Float(_)) => (self.word("OpConvertSToF OpConvertUToF"), value),
            _ if from.bits() == to.bits() => ("OpBitcast", value),
            (_, Scalar::Unsigned(_)) => (self.word("OpUConvert OpSConvert"), value),
            _ => ("OpSConvert", value),
        };
        Expr::op(opcode, &ty, vec![value])
    }

    /// 32 bits that depend on all of a scalar's bits.
    pub(super) fn digest(&mut self, mut value: Expr) -> Expr {
        let bits = value.ty.scalar().bits();
        if value.ty.scalar().is_float() && bits == 16 {
            value = self.convert(value, F32);
        }
        if value.ty.scalar().is_float() {
            value = not_nan(value);
        }
        match value.ty.scalar() {
            _ if bits == 64 => {
                let halves = Expr::op("OpBitcast", &Ty::Lanes(U32, 2), vec![value]);
                Expr::op("OpBitwiseXor", &UINT, vec![extract(halves.clone(), 0), extract(halves, 1)])
            }
            F32 => Expr::op("OpBitcast", &UINT, vec![value]),
            _ => self.convert(value, U32),
        }
    }

    pub(super) fn comparison(&mut self, operands: [Expr; 2]) -> Expr {
        let opcode = self.word(match operands[0].ty.scalar() {
            Scalar::Bool => "OpLogicalEqual OpLogicalNotEqual",
            Scalar::Float(_) => {
                "OpFOrdEqual OpFOrdNotEqual OpFOrdLessThan OpFOrdLessThanEqual OpFOrdGreaterThan \
                 OpFOrdGreaterThanEqual OpFUnordEqual OpFUnordNotEqual OpFUnordLessThan \
                 OpFUnordLessThanEqual OpFUnordGreaterThan OpFUnordGreaterThanEqual"
            }
            _ => {
                "OpIEqual OpINotEqual OpULessThan OpULessThanEqual OpUGreaterThan OpUGreaterThanEqual \
                 OpSLessThan OpSLessThanEqual OpSGreaterThan OpSGreaterThanEqual"
            }
        });
        Expr::op(opcode, &operands[0].ty.with_scalar(Scalar::Bool), operands.into())
    }

    fn boolean(&mut self, ty: &Ty, depth: u32) -> Expr {
        match (self.below(20), self.scalar_where(Scalar::is_float)) {
            (0..3, _) => self.binary("OpLogicalAnd OpLogicalOr OpLogicalEqual OpLogicalNotEqual", ty, depth),
            (3..5, _) => self.unary("OpLogicalNot", ty, depth),
            (5, _) if *ty == BOOL => {
                let flags = Ty::Lanes(Scalar::Bool, 2 + self.below(3));
                Expr::op(self.word("OpAny OpAll"), ty, vec![self.expr(&flags, depth)])
            }
            (6, Some(float)) => {
                Expr::op(self.word("OpIsNan OpIsInf"), ty, vec![self.expr(&ty.with_scalar(float), depth)])
            }
            // One bit of an integer goes either way on any input, which comparisons of random values do not.
            (7..11, _) => {
                let operand = ty.with_scalar(self.integer_scalar());
                let mask = Expr::number(&operand, self.pick(&[1, 1, 2, 3, 4]));
                let bit = Expr::op("OpBitwiseAnd", &operand, vec![self.expr(&operand, depth), mask]);
                Expr::op(self.word("OpIEqual OpINotEqual"), ty, vec![bit, Expr::number(&operand, 0)])
            }
            _ => {
                let scalar = self.scalar_where(|scalar| scalar != Scalar::Bool).unwrap_or(U32);
                let operands = self.operand_pair(&ty.with_scalar(scalar), depth);
                self.comparison(operands)
            }
        }
    }

    /// An integer from 0 to `mask`.
    pub(super) fn masked(&mut self, ty: &Ty, mask: u32, depth: u32) -> Expr {
        match self.below(10) {
            0..2 => Expr::number(ty, self.pick(&[0, 1, mask]).into()).pin(),
            2..6 => Expr::number(ty, self.below(mask + 1).into()).pin(),
            _ => self.expr(ty, depth).guard("OpBitwiseAnd", mask.into()),
        }
    }

    fn shift(&mut self, ty: &Ty, depth: u32) -> Expr {
        let mut value = self.expr(ty, depth);
        let amount_type = if self.chance(70) { ty.clone() } else { ty.with_scalar(self.integer_scalar()) };
        let mut amount = self.masked(&amount_type, ty.scalar().bits() - 1, depth);
        for _ in 0..self.pick(&[1, 1, 2]) {
            let opcode = self.word("OpShiftLeftLogical OpShiftRightLogical OpShiftRightArithmetic");
            value = Expr::op(opcode, ty, vec![value, amount.clone()]);
            if self.chance(60) {
                amount = self.masked(&amount_type, ty.scalar().bits() - 1, 0);
            }
        }
        value
    }

    fn division(&mut self, ty: &Ty, depth: u32) -> Expr {
        let is_unsigned = matches!(ty.scalar(), Scalar::Unsigned(_));
        let opcode = self.word(if is_unsigned {
            "OpUDiv OpUMod OpUDiv OpUMod OpSDiv"
        } else {
            "OpSDiv OpSDiv OpSRem OpSMod"
        });
        let divisor = match self.below(10) {
            0..6 => Expr::number(ty, self.pick(&[1, 2, 2, 3, 4, 7, 8, 64])).pin(),
            6 if !matches!(opcode, "OpSRem" | "OpSMod") => {
                Expr::number(ty, self.pick(&[-2, -4, -7, -128])).pin()
            }
            _ => self.expr(ty, depth).guard("OpBitwiseAnd", 63).guard("OpIAdd", 1),
        };
        let mut dividend = self.expr(ty, depth);
        if self.chance(20) {
            dividend = Expr::op("OpIMul", ty, vec![dividend, divisor.clone()]);
        }
        // Vulkan leaves the remainder of a negative number undefined.
        if matches!(opcode, "OpSRem" | "OpSMod") {
            dividend = dividend.guard("OpShiftRightLogical", 1);
        }
        Expr::op(opcode, ty, vec![dividend, divisor])
    }

    fn clamp(&mut self, name: &'static str, value: Expr) -> Expr {
        let ty = value.ty.clone();
        let low = self.rng.i64(if name == "UClamp" { 0 } else { -2 }..2);
        let high = low + self.pick(&[0, 1, 1, 30]);
        Expr::glsl(name, &ty, vec![value, Expr::number(&ty, low).pin(), Expr::number(&ty, high).pin()])
    }

    fn integer(&mut self, ty: &Ty, depth: u32) -> Option<Expr> {
        let is_word = ty.scalar().bits() == 32;
        Some(match self.below(40) {
            0..12 => self.binary("OpIAdd OpIAdd OpISub OpIMul", ty, depth),
            12..19 => self.binary("OpBitwiseAnd OpBitwiseOr OpBitwiseXor", ty, depth),
            19..23 => self.unary("OpNot OpNot OpSNegate OpSNegate SAbs SSign", ty, depth),
            23..28 => self.shift(ty, depth),
            28..32 => self.division(ty, depth),
            32..34 => Expr::glsl(self.word("UMin UMax SMin SMax"), ty, self.operand_pair(ty, depth).into()),
            34 => {
                let (name, value) = (self.word("UClamp SClamp"), self.expr(ty, depth));
                self.clamp(name, value)
            }
            35 if is_word => self.unary("OpBitCount OpBitReverse FindILsb FindUMsb FindSMsb", ty, depth),
            36 if is_word => {
                let opcode = self.word("OpBitFieldUExtract OpBitFieldSExtract OpBitFieldInsert");
                let mut args = vec![self.expr(ty, depth)];
                args.extend((opcode == "OpBitFieldInsert").then(|| self.expr(ty, depth)));
                args.extend(match self.chance(15) {
                    true => [0, 32].map(|number| Expr::number(&UINT, number).pin()),
                    false => [self.masked(&UINT, 15, 0), self.masked(&UINT, 15, 0)],
                });
                Expr::op(opcode, ty, args)
            }
            37 if ty.scalar() == U32 => {
                let opcode = self.word("OpIAddCarry OpISubBorrow OpUMulExtended OpSMulExtended");
                let pair =
                    Expr::op(opcode, &Ty::Struct(vec![ty.clone(); 2]), self.operand_pair(ty, depth).into());
                extract(pair, self.below(2))
            }
            38 => {
                let bits = ty.scalar().bits() * ty.lanes();
                let fits = |other: Scalar| bits.is_multiple_of(other.bits()) && bits / other.bits() <= 4;
                let other = self.scalar_where(|other| other.is_integer() && fits(other))?;
                Expr::op("OpBitcast", ty, vec![self.expr(&Ty::Lanes(other, bits / other.bits()), depth)])
            }
            39 if self.scalars.contains(&F32) && is_word => {
                Expr::op("OpBitcast", ty, vec![not_nan(self.expr(&ty.with_scalar(F32), depth))])
            }
            _ => return None,
        })
    }

    fn float(&mut self, ty: &Ty, depth: u32) -> Option<Expr> {
        let (scalar, lanes) = (ty.scalar(), ty.lanes());
        let vector = Ty::Lanes(scalar, 2 + self.below(3));
        Some(match self.below(40) {
            0..16 => self.binary("OpFAdd OpFAdd OpFSub OpFMul OpFMul OpFDiv", ty, depth),
            16..21 => self.unary(
                "OpFNegate OpFNegate OpFNegate FAbs FAbs Floor Ceil Trunc RoundEven Fract",
                ty,
                depth,
            ),
            21 if scalar.bits() < 64 => self.unary("Sin Cos Exp Exp2 Tanh Radians", ty, depth),
            22 if scalar.bits() < 64 => {
                let base = self.expr(ty, depth);
                let mut args = vec![self.bounded(base, 1, 100)];
                let name = self.word("Sqrt InverseSqrt Log Log2 Pow Pow");
                args.extend((name == "Pow").then(|| Expr::number(ty, self.rng.i64(-1..4))));
                Expr::glsl(name, ty, args)
            }
            23 => Expr::glsl(self.word("NMin NMax"), ty, self.operand_pair(ty, depth).into()),
            24 | 25 => {
                Expr::glsl(self.word("FMin FMax Step"), ty, self.operand_pair(ty, depth).map(not_nan).into())
            }
            26 => {
                let value = not_nan(self.expr(ty, depth));
                if self.chance(25) {
                    Expr::glsl("FSign", ty, vec![value])
                } else {
                    self.clamp("FClamp", value)
                }
            }
            27 | 28 => {
                let [first, second] = self.operand_pair(ty, depth);
                Expr::glsl(self.word("FMix Fma"), ty, vec![first, second, self.expr(ty, 0)])
            }
            29 => {
                let divisor = Expr::number(ty, self.pick(&[1, 2, 3, -2])).pin();
                let (opcode, dividend) = (self.word("OpFMod OpFRem"), self.expr(ty, depth));
                Expr::op(opcode, ty, vec![self.bounded(dividend, -100, 100), divisor])
            }
            30..33 if lanes == 1 => Expr::op("OpDot", ty, self.operand_pair(&vector, depth).into()),
            33 if lanes == 1 => Expr::glsl("Length", ty, vec![self.expr(&vector, depth)]),
            34 if lanes == 1 => Expr::glsl("Distance", ty, self.operand_pair(&vector, depth).into()),
            30..33 => {
                Expr::op("OpVectorTimesScalar", ty, vec![self.expr(ty, depth), self.expr(&ty.part(0), depth)])
            }
            33 if lanes == 3 => Expr::glsl("Cross", ty, self.operand_pair(ty, depth).into()),
            34 => Expr::glsl("Reflect", ty, self.operand_pair(ty, depth).into()),
            35 | 36 if scalar == F32 && lanes > 1 => {
                let matrix = Ty::Matrix { columns: vector.lanes(), rows: lanes };
                Expr::op(
                    "OpMatrixTimesVector",
                    ty,
                    vec![self.expr(&matrix, depth), self.expr(&vector, depth)],
                )
            }
            37 if scalar == F32 && lanes > 1 => {
                let matrix = Ty::Matrix { columns: lanes, rows: vector.lanes() };
                Expr::op(
                    "OpVectorTimesMatrix",
                    ty,
                    vec![self.expr(&vector, depth), self.expr(&matrix, depth)],
                )
            }
            38 if scalar == F32 && lanes == 4 => {
                Expr::glsl(self.word("UnpackUnorm4x8 UnpackSnorm4x8"), ty, vec![self.expr(&UINT, depth)])
            }
            _ => return None,
        })
    }

    fn matrix(&mut self, columns: u32, rows: u32, depth: u32) -> Expr {
        let (ty, inner) = (Ty::Matrix { columns, rows }, 2 + self.below(2));
        let (opcode, operands) = match self.below(4) {
            0 => ("OpTranspose", vec![Ty::Matrix { columns: rows, rows: columns }]),
            1 => ("OpMatrixTimesScalar", vec![ty.clone(), Ty::Lanes(F32, 1)]),
            2 => ("OpOuterProduct", vec![Ty::Lanes(F32, rows), Ty::Lanes(F32, columns)]),
            _ => (
                "OpMatrixTimesMatrix",
                vec![Ty::Matrix { columns: inner, rows }, Ty::Matrix { columns, rows: inner }],
            ),
        };
        Expr::op(opcode, &ty, operands.iter().map(|operand| self.expr(operand, depth)).collect())
    }
}
