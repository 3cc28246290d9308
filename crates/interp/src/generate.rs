//! Values from a seed. Each depends only on the seed, its place and its type.

use spirhone_ir::Scalar;
use spirhone_ir::eval::from_f64;

pub(crate) fn mix(a: u64, b: u64) -> u64 {
    let mut x = (a ^ a >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(b).wrapping_add(0x2545_f491);
    x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// A number in `0.0..1.0`.
pub(crate) fn unit(random: u64) -> f64 {
    (random >> 11) as f64 / (1u64 << 53) as f64
}

pub(crate) fn pick<T: Copy>(random: u64, choices: &[T]) -> T {
    choices[(random >> 8) as usize % choices.len()]
}

/// What a value is likely used for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// A uniform or a push constant: a size, a mode or a factor.
    Parameter,
    Attribute,
    /// An element of a runtime array, or a texel.
    Data,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Floats {
    /// Positive and below one, where few functions are undefined.
    Unit,
    Signed,
    Wide,
    /// Modes, and values that are often equal.
    Round,
    /// Signed, with zeros, infinities and NaNs among them.
    Edges,
}

#[derive(Clone, Copy)]
enum Ints {
    Between(u64, u64),
    /// Sizes that fit each other, with a zero for every so many.
    Same {
        value: u64,
        zero_in: u64,
    },
    PowersOfTwo,
    Any,
}

/// The kind of values that one seed gives. No one kind suits every shader.
#[derive(Clone, Copy)]
pub(crate) struct Style {
    seed: u64,
    floats: [Floats; 3],
    ints: [Ints; 3],
    /// Runtime arrays and images are so small that accesses fall outside them.
    pub short: bool,
    /// The pixels of a quad have nearly the same inputs, and so mostly branch alike.
    pub smooth: bool,
    /// Textures have few colours, so that samples compare equal.
    pub palette: bool,
}

impl Style {
    pub fn of(seed: u64) -> Self {
        use Floats::*;
        use Ints::*;
        if seed == 0 {
            let ints = [Between(1, 4), Between(0, 3), Between(0, 15)];
            return Self { seed, floats: [Unit; 3], ints, short: false, smooth: true, palette: false };
        }
        let choice = |aspect: u64| mix(seed, aspect);
        let same = Same {
            value: pick(choice(0), &[1, 1, 2, 4, 8, 32, 64, 256]),
            zero_in: pick(choice(1), &[4, 8, 999]),
        };
        let floats = match seed % 8 {
            1 => [Signed; 3],
            5 => [pick(choice(2), &[Signed, Edges]), Edges, Edges],
            _ => [
                pick(choice(2), &[Unit, Signed, Wide, Round, Round]),
                pick(choice(3), &[Unit, Unit, Signed, Round]),
                pick(choice(4), &[Unit, Signed, Signed, Wide, Round]),
            ],
        };
        let ints = [
            pick(
                choice(5),
                &[Between(0, 1), Between(0, 3), Between(1, 9), Between(0, 40), same, same, PowersOfTwo, Any],
            ),
            pick(choice(6), &[Between(0, 1), Between(0, 3), Between(0, 3), Between(0, 9), Any]),
            pick(choice(7), &[Between(0, 1), Between(0, 3), Between(0, 15), Any, Any]),
        ];
        Self { seed, floats, ints, short: seed % 8 == 6, smooth: seed % 4 != 3, palette: seed % 4 == 2 }
    }

    pub fn random(&self, key: u64, offset: u64) -> u64 {
        mix(self.seed ^ key.rotate_left(17).wrapping_mul(0xd6e8_feb8_6659_fd93), offset)
    }

    pub fn scalar(&self, role: Role, scalar: Scalar, random: u64) -> u64 {
        if scalar.is_float() {
            return from_f64(scalar, self.floats[role as usize].value(random));
        }
        // Narrow integers in bulk are packed data, not indices.
        let packed = role == Role::Data && scalar.bits() < 32;
        (if packed { random } else { self.ints[role as usize].value(random) }) & scalar.mask()
    }

    /// A device address. Some seeds give the same one every time, unless that is ruled out.
    pub fn address(&self, random: u64, may_alias: bool) -> u64 {
        if may_alias && self.seed % 4 == 3 { 1 << 32 } else { (random >> 48 | 1) << 32 }
    }
}

/// Where float rules that look right go wrong.
pub(crate) const EDGES: [f64; 9] =
    [0.0, -0.0, -0.0, 1.0, -1.0, f64::INFINITY, -f64::INFINITY, f64::NAN, 3e38];

impl Floats {
    fn value(self, random: u64) -> f64 {
        match self {
            Self::Unit => 0.02 + 0.96 * unit(random),
            Self::Wide => libm::exp2(12.0 * unit(random) - 3.0),
            Self::Round => pick(random, &[0.0, 0.5, 1.0, 1.0, 1.0, 2.0, 2.0, 3.0, 4.0, 0.25]),
            Self::Edges if random.is_multiple_of(4) => pick(random, &EDGES),
            Self::Signed | Self::Edges => 4.0 * unit(random) - 2.0,
        }
    }
}

impl Ints {
    fn value(self, random: u64) -> u64 {
        match self {
            Self::Between(low, high) => low + (random >> 8) % (high - low + 1),
            Self::Same { value, zero_in } => value * u64::from(!random.is_multiple_of(zero_in)),
            Self::PowersOfTwo => 1 << ((random >> 8) % 9),
            Self::Any => match random % 4 {
                0 => ((random >> 8) % 9).wrapping_sub(4),
                1 => pick(random, &[0x7fff_ffff, 0x8000_0000, !0, 1 << 63, !0 >> 1, 0xffff, 31, 32]),
                _ => random.rotate_left(32),
            },
        }
    }
}
