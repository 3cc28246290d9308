//! What a rewrite may change about a float result.

use bitflags::bitflags;
use spirhone_ir::{Flags, Id, Module, Scalar};
use spirhone_spirv::{Capability, Decoration, ExecutionMode, FPFastMathMode};

bitflags! {
    /// What a float rule needs, and what an instruction grants.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Freedom: u8 {
        /// Rounding is to nearest and denormals need not flush: the evaluator's results are right,
        /// and an identity such as `x * 1` may go.
        const IEEE = 1 << 0;
        const NO_NAN = 1 << 1;
        const NO_INF = 1 << 2;
        const NO_SIGNED_ZERO = 1 << 3;
        const RECIPROCAL = 1 << 4;
        const CONTRACT = 1 << 5;
        const REASSOCIATE = 1 << 6;
        /// Any rewrite that holds for real numbers.
        const TRANSFORM = 1 << 7;

        const FINITE = Self::NO_NAN.bits() | Self::NO_INF.bits();
        /// Infinity times zero is NaN, and a negative number times zero is -0.
        const ORDINARY = Self::FINITE.bits() | Self::NO_SIGNED_ZERO.bits();
        /// The order of a sum decides the sign of a zero as well.
        const REGROUP = Self::REASSOCIATE.bits() | Self::NO_SIGNED_ZERO.bits();
        const CANCEL = Self::REGROUP.bits() | Self::FINITE.bits();
        /// Floats count as real numbers.
        const REAL = Self::CANCEL.bits() | Self::CONTRACT.bits() | Self::TRANSFORM.bits();
    }
}

impl Freedom {
    fn granted_by(mask: u32) -> Self {
        let grants = [
            (FPFastMathMode::NotNaN, Self::NO_NAN),
            (FPFastMathMode::NotInf, Self::NO_INF),
            (FPFastMathMode::NSZ, Self::NO_SIGNED_ZERO),
            (FPFastMathMode::AllowRecip, Self::RECIPROCAL),
            (FPFastMathMode::AllowContract, Self::CONTRACT),
            (FPFastMathMode::AllowReassoc, Self::REASSOCIATE),
            (FPFastMathMode::AllowTransform, Self::TRANSFORM),
            (FPFastMathMode::Fast, Self::all()),
        ];
        grants
            .into_iter()
            .filter(|grant| FPFastMathMode(mask).contains(grant.0))
            .map(|grant| grant.1)
            .collect::<Self>()
            | Self::IEEE
    }
}

/// The float controls of a module, for each width. Where entry points differ, the strictest counts.
#[derive(Clone, Copy, Debug, Default)]
pub struct FloatModes {
    /// For an instruction without an `FPFastMathMode`.
    default: [Freedom; 3],
    /// For every instruction.
    ceiling: [Freedom; 3],
    may_be_fast: bool,
}

fn width_index(bits: u32) -> usize {
    (bits as usize / 32).min(2)
}

impl FloatModes {
    pub fn of(m: &Module, fast_math: bool) -> Self {
        let base = if fast_math { Freedom::all() } else { Freedom::IEEE };
        let mut modes = Self { default: [base; 3], ceiling: [Freedom::all(); 3], may_be_fast: false };
        let mut declared = [(Freedom::all(), 0); 3];
        for &mode in &m.execution_modes {
            let width = || width_index(m.lits(mode)[1]);
            match ExecutionMode(m.lits(mode)[0]) {
                ExecutionMode::DenormFlushToZero
                | ExecutionMode::RoundingModeRTZ
                | ExecutionMode::RoundingModeRTPINTEL
                | ExecutionMode::RoundingModeRTNINTEL
                | ExecutionMode::FloatingPointModeALTINTEL => modes.ceiling[width()] = Freedom::empty(),
                ExecutionMode::SignedZeroInfNanPreserve => {
                    modes.default[width()] &= Freedom::IEEE | Freedom::CONTRACT
                }
                ExecutionMode::ContractionOff => modes.default = [Freedom::IEEE; 3],
                ExecutionMode::FPFastMathDefault => {
                    let Some(shape) = m.shape(m.arg(mode, 1)) else { continue };
                    let (granted, count) = &mut declared[width_index(shape.scalar.bits())];
                    *granted &= Freedom::granted_by(m.constant_index(m.arg(mode, 2)).unwrap_or(0));
                    *count += 1;
                }
                _ => {}
            }
        }
        // Once an entry point has any default, a type without one gets no freedom.
        if declared.iter().any(|entry| entry.1 > 0) {
            modes.default = declared
                .map(|(granted, count)| if count == m.entry_points.len() { granted } else { Freedom::IEEE });
        } else if fast_math && m.has_capability(Capability::FloatControls2) && Self::has_fast_math_modes(m) {
            modes.default = [Freedom::IEEE; 3];
        }
        modes.may_be_fast = modes.default.iter().any(|&freedom| freedom != Freedom::IEEE)
            || m.has_capability(Capability::FloatControls2)
            || m.has_capability(Capability::Kernel);
        modes
    }

    fn has_fast_math_modes(m: &Module) -> bool {
        m.functions().any(|func| m.body(func).any(|id| m[id].flags.contains(Flags::FAST_MATH_MODE)))
    }

    /// Whether any instruction could be granted more than [`Freedom::IEEE`].
    #[inline]
    pub fn may_be_fast(&self) -> bool {
        self.may_be_fast
    }

    /// Whether the evaluator computes what the device would, for a scalar type.
    #[inline]
    pub fn is_ieee(&self, scalar: Scalar) -> bool {
        !scalar.is_float() || self.ceiling[width_index(scalar.bits())].contains(Freedom::IEEE)
    }

    /// What `id` grants, for the floats that it yields or else takes.
    pub fn freedom(&self, m: &Module, id: Id) -> Freedom {
        let values = std::iter::once(id).chain(m.args(id).iter().copied());
        let mut floats = values.filter_map(|value| m.shape_of(value)).filter(|shape| shape.scalar.is_float());
        let Some(width) = floats.next().map(|shape| width_index(shape.scalar.bits())) else {
            return Freedom::IEEE;
        };
        let flags = m[id].flags;
        let own = flags
            .contains(Flags::FAST_MATH_MODE)
            .then(|| m.decoration_value(id, Decoration::FPFastMathMode))
            .flatten();
        let granted = own.map_or(self.default[width], Freedom::granted_by) & self.ceiling[width];
        if flags.intersects(Flags::NO_CONTRACTION | Flags::INVARIANT | Flags::DECORATED) {
            granted & Freedom::IEEE
        } else {
            granted
        }
    }
}
