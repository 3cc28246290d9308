//! Numeric types and their values, as the evaluator and the folder see them.

/// A scalar type. Integers have no sign: each operation brings its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
}

impl Scalar {
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// All bits of the type set.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    #[inline]
    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Reads `bits` as a two's complement number.
    #[inline]
    pub const fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        ((bits << unused) as i64) >> unused
    }
}

/// A scalar, vector or matrix type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub scalar: Scalar,
    /// Components of a vector, or of one matrix column. 1 for a scalar.
    pub rows: u8,
    /// 1 for anything but a matrix.
    pub columns: u8,
}

impl Shape {
    #[inline]
    pub const fn scalar(scalar: Scalar) -> Self {
        Self::vector(scalar, 1)
    }

    #[inline]
    pub const fn vector(scalar: Scalar, rows: u8) -> Self {
        Self { scalar, rows, columns: 1 }
    }

    #[inline]
    pub const fn count(self) -> usize {
        self.rows as usize * self.columns as usize
    }
}

/// A numeric value: each component's bits, zero-extended, column after column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    pub shape: Shape,
    /// Entries past the shape's count are zero.
    pub bits: [u64; Lanes::MAX],
}

impl Lanes {
    /// A 4x4 matrix, or OpenCL's widest vector.
    pub const MAX: usize = 16;

    pub fn from_fn(shape: Shape, mut lane: impl FnMut(usize) -> u64) -> Self {
        let mut bits = [0; Self::MAX];
        for (index, slot) in bits[..shape.count()].iter_mut().enumerate() {
            *slot = lane(index) & shape.scalar.mask();
        }
        Self { shape, bits }
    }

    pub fn splat(shape: Shape, bits: u64) -> Self {
        Self::from_fn(shape, |_| bits)
    }

    pub fn as_slice(&self) -> &[u64] {
        &self.bits[..self.shape.count()]
    }
}
