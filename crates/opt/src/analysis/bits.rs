//! Known bits: which bits of an integer can be set, and how large it can be.
//!
//! Values are looked at on demand, a few operations deep, and each once in a walk. What is said of a
//! vector holds for all its lanes.

use spirhone_ir::{Flags, Id, Module, Scalar, SparseTable};
use spirhone_spirv::{BuiltIn, ExecutionMode, Op};

const MAX_DEPTH: u32 = 8;

/// No subgroup is larger: a ballot has this many bits.
const MAX_SUBGROUP: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    /// The other bits are zero.
    pub possible: u64,
    /// An upper bound of the unsigned value.
    pub max: u64,
}

/// All bits up to the highest one of `bits`.
pub fn smear(bits: u64) -> u64 {
    u64::MAX.checked_shr(bits.leading_zeros()).unwrap_or(0)
}

impl Bits {
    fn new(possible: u64, max: u64) -> Self {
        let possible = possible & smear(max);
        Self { possible, max: max.min(possible) }
    }

    fn within(possible: u64) -> Self {
        Self { possible, max: possible }
    }

    fn at_most(max: u64) -> Self {
        Self::new(u64::MAX, max)
    }

    fn join(self, other: Self) -> Self {
        Self { possible: self.possible | other.possible, max: self.max.max(other.max) }
    }

    /// A multiple of `2^zeros`, which has wrapped unless `max` fits the type.
    fn multiple(scalar: Scalar, zeros: u32, max: Option<u64>) -> Self {
        Self::new(scalar.mask() & u64::MAX.checked_shl(zeros).unwrap_or(0), max.unwrap_or(u64::MAX))
    }

    pub fn is_non_negative(self, scalar: Scalar) -> bool {
        self.max < scalar.sign_bit()
    }
}

#[derive(Default)]
pub struct KnownBits {
    known: SparseTable<Id, Bits>,
    /// Found on first use. The inner value is absent where the size is not fixed.
    workgroup: Option<Option<[u64; 3]>>,
}

impl KnownBits {
    pub fn begin_module(&mut self) {
        self.workgroup = None;
    }

    /// Other passes may make unused lanes undefined, so nothing is kept between walks.
    pub fn begin_walk(&mut self) {
        self.known.clear();
    }

    /// `value` is an integer scalar or vector.
    pub fn of(&mut self, m: &Module, value: Id) -> Bits {
        self.find(m, value, 0)
    }

    fn find(&mut self, m: &Module, value: Id, depth: u32) -> Bits {
        let value = m.resolve(value);
        let Some(scalar) = m.shape_of(value).map(|shape| shape.scalar) else {
            return Bits::within(u64::MAX);
        };
        let unknown = Bits::within(scalar.mask());
        if m[value].block.is_none() {
            let lanes =
                || m.constant_lanes(value)?.as_slice().iter().copied().map(Bits::within).reduce(Bits::join);
            return m.constant_bits(value).map(Bits::within).or_else(lanes).unwrap_or(unknown);
        }
        if let Some(bits) = self.known.get(value) {
            return bits;
        }
        // The upper bits of a relaxed result are the device's choice.
        if depth == MAX_DEPTH || m[value].flags.intersects(Flags::RELAXED_PRECISION | Flags::DECORATED) {
            return unknown;
        }
        // This is what a cycle finds.
        if m.op(value) == Op::Phi {
            self.known.set(value, unknown);
        }
        let bits = self.derive(m, value, scalar, depth + 1);
        let bits = bits.map_or(unknown, |bits| Bits::new(bits.possible & scalar.mask(), bits.max));
        self.known.set(value, bits);
        bits
    }

    fn derive(&mut self, m: &Module, value: Id, scalar: Scalar, depth: u32) -> Option<Bits> {
        use Op::*;
        let (op, args) = (m.op(value), m.args(value));
        let arg = |index: usize| m.resolve(args[index]);
        if let Some(max) = self.built_in_bound(m, value) {
            return Some(Bits::at_most(max));
        }
        let mut of = |index: usize| self.find(m, args[index], depth);
        let constant = |index: usize| m.constant_splat(arg(index));
        let count = || constant(1).filter(|&count| count < scalar.bits().into());
        let source = || m.shape_of(arg(0)).filter(|shape| shape.scalar.is_int()).map(|shape| shape.scalar);
        Some(match op {
            BitwiseAnd | BitwiseOr | BitwiseXor | IAdd | IMul | GlslUMin | GlslUMax => {
                let (a, b) = (of(0), of(1));
                let zeros = [a, b].map(|bits| bits.possible.trailing_zeros());
                let (either, sum) = (a.possible | b.possible, a.max.checked_add(b.max));
                match op {
                    BitwiseAnd => Bits::new(a.possible & b.possible, a.max.min(b.max)),
                    GlslUMin => Bits::new(either, a.max.min(b.max)),
                    GlslUMax => a.join(b),
                    IMul => Bits::multiple(scalar, zeros[0] + zeros[1], a.max.checked_mul(b.max)),
                    IAdd if a.possible & b.possible != 0 => {
                        Bits::multiple(scalar, zeros[0].min(zeros[1]), sum)
                    }
                    _ => Bits::new(either, sum.unwrap_or(u64::MAX)),
                }
            }
            ISub => Bits::multiple(scalar, (of(0).possible | of(1).possible).trailing_zeros(), None),
            ShiftLeftLogical => {
                let (count, a) = (count()?, of(0));
                Bits::new(a.possible << count, a.max.saturating_mul(1 << count))
            }
            ShiftRightLogical | ShiftRightArithmetic => {
                let a = Some(of(0)).filter(|a| op == ShiftRightLogical || a.is_non_negative(scalar))?;
                count().map_or(Bits::at_most(a.max), |count| Bits::new(a.possible >> count, a.max >> count))
            }
            UDiv => Bits::at_most(of(0).max.checked_div(constant(1)?)?),
            UMod => {
                let (divisor, a) = (constant(1).filter(|&divisor| divisor > 0)?, of(0));
                Bits::multiple(scalar, (a.possible | divisor).trailing_zeros(), Some(a.max.min(divisor - 1)))
            }
            SMod => Bits::at_most(constant(1).filter(|k| (1..scalar.sign_bit()).contains(k))? - 1),
            GlslSMax if constant(1)? < scalar.sign_bit() => Bits::at_most(scalar.sign_bit() - 1),
            GlslSClamp | GlslUClamp => {
                let (low, high) = (constant(1)?, constant(2)?);
                (low <= high && high < scalar.sign_bit()).then(|| Bits::at_most(high))?
            }
            BitFieldUExtract => Bits::at_most(1u64.checked_shl(constant(2)?.try_into().ok()?)? - 1),
            BitCount => Bits::at_most(source()?.bits().into()),
            UConvert => of(0),
            SConvert => Some(of(0)).filter(|a| source().is_some_and(|from| a.is_non_negative(from)))?,
            Bitcast | CopyObject | CompositeExtract | VectorExtractDynamic if source()? == scalar => of(0),
            Select => of(1).join(of(2)),
            VectorShuffle if m.lits(value).contains(&u32::MAX) => return None,
            Phi | CompositeConstruct | CompositeInsert | VectorShuffle => {
                (0..args.len()).map(of).reduce(Bits::join)?
            }
            _ => return None,
        })
    }

    /// The largest value of an invocation's index, for a load of one or an extract of such a load.
    fn built_in_bound(&mut self, m: &Module, value: Id) -> Option<u64> {
        let source = |id: Id| m.resolve(m.arg(id, 0));
        let (load, mut lane) = match m.op(value) {
            Op::Load => (value, None),
            Op::CompositeExtract if m.op(source(value)) == Op::Load => {
                (source(value), Some(m.lits(value)[0]))
            }
            _ => return None,
        };
        let mut pointer = source(load);
        if let (Op::AccessChain, &[base, index]) = (m.op(pointer), m.args(pointer)) {
            (pointer, lane) = (m.resolve(base), m.constant_index(m.resolve(index)));
        }
        let built_in = m.built_in(pointer)?;
        let mut workgroup = || *self.workgroup.get_or_insert_with(|| fixed_workgroup(m));
        let count = match (built_in, lane) {
            (BuiltIn::SubgroupLocalInvocationId, _) => MAX_SUBGROUP,
            (BuiltIn::LocalInvocationId, Some(lane)) => *workgroup()?.get(lane as usize)?,
            (BuiltIn::LocalInvocationId, None) => workgroup()?.into_iter().max()?,
            (BuiltIn::LocalInvocationIndex, _) => workgroup()?.into_iter().try_fold(1, u64::checked_mul)?,
            _ => return None,
        };
        count.checked_sub(1)
    }
}

/// The workgroup size of the only entry point, unless specialization can change it.
fn fixed_workgroup(m: &Module) -> Option<[u64; 3]> {
    if m.entry_points.len() != 1 {
        return None;
    }
    // A constant that is the built-in overrides the execution mode.
    let overrides = |&&id: &&Id| m.built_in(id) == Some(BuiltIn::WorkgroupSize) && m.op(id) != Op::Variable;
    let sides: Vec<u64> = if let Some(&size) = m.globals.iter().find(overrides) {
        m.constant_lanes(size)?.as_slice().into()
    } else if let Some(mode) = m.modes(ExecutionMode::LocalSize).next() {
        m.lits(mode)[1..].iter().map(|&side| side.into()).collect()
    } else {
        let sides = &m.args(m.modes(ExecutionMode::LocalSizeId).next()?)[1..];
        sides.iter().map(|&side| m.constant_bits(side)).collect::<Option<_>>()?
    };
    sides.try_into().ok()
}
