//! The types of generated values, and their layout in buffers.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Unsigned(u32),
    Signed(u32),
    Float(u32),
}

impl Scalar {
    pub fn bits(self) -> u32 {
        match self {
            Scalar::Bool => 1,
            Scalar::Unsigned(bits) | Scalar::Signed(bits) | Scalar::Float(bits) => bits,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Scalar::Unsigned(_) | Scalar::Signed(_))
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::Float(_))
    }

    /// The integer type of the same width and the other signedness.
    pub fn other_sign(self) -> Scalar {
        match self {
            Scalar::Unsigned(bits) => Scalar::Signed(bits),
            other => Scalar::Unsigned(other.bits()),
        }
    }

    /// `number` as the payload of a constant of this type.
    pub fn encode(self, number: i64) -> u64 {
        if self.is_float() { (number as f64).to_bits() } else { number as u64 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// A scalar (one lane) or a vector.
    Lanes(Scalar, u32),
    Matrix {
        columns: u32,
        rows: u32,
    },
    Array(Box<Ty>, u32),
    Struct(Vec<Ty>),
}

pub const U32: Scalar = Scalar::Unsigned(32);
pub const I32: Scalar = Scalar::Signed(32);
pub const F32: Scalar = Scalar::Float(32);
pub const BOOL: Ty = Ty::Lanes(Scalar::Bool, 1);
pub const UINT: Ty = Ty::Lanes(U32, 1);
pub const INT: Ty = Ty::Lanes(I32, 1);

impl Ty {
    pub fn part_count(&self) -> u32 {
        match self {
            Ty::Lanes(_, 1) => 0,
            Ty::Lanes(_, count) | Ty::Matrix { columns: count, .. } | Ty::Array(_, count) => *count,
            Ty::Struct(members) => members.len() as u32,
        }
    }

    pub fn part(&self, index: u32) -> Ty {
        match self {
            Ty::Lanes(scalar, _) => Ty::Lanes(*scalar, 1),
            Ty::Matrix { rows, .. } => Ty::Lanes(F32, *rows),
            Ty::Array(element, _) => (**element).clone(),
            Ty::Struct(members) => members[index as usize].clone(),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = Ty> {
        (0..self.part_count()).map(|index| self.part(index))
    }

    /// Whether `inner` is this type or a part of it at any depth.
    pub fn contains(&self, inner: &Ty) -> bool {
        self == inner
            || match self {
                Ty::Struct(members) => members.iter().any(|member| member.contains(inner)),
                Ty::Array(element, _) => element.contains(inner),
                _ => self.part_count() > 0 && self.part(0).contains(inner),
            }
    }

    /// The type of the first leaf.
    pub fn scalar(&self) -> Scalar {
        match self {
            Ty::Lanes(scalar, _) => *scalar,
            _ => self.part(0).scalar(),
        }
    }

    pub fn lanes(&self) -> u32 {
        self.part_count().max(1)
    }

    pub fn with_scalar(&self, scalar: Scalar) -> Ty {
        Ty::Lanes(scalar, self.lanes())
    }

    /// Arrays and structs carry their layout, so a buffer needs types of its own for them.
    pub fn has_layout(&self) -> bool {
        matches!(self, Ty::Array(..) | Ty::Struct(_))
    }

    /// Whether a buffer can hold this type without a storage capability.
    pub fn fits_buffer(&self) -> bool {
        match self {
            Ty::Lanes(scalar, _) => scalar.bits() == 32,
            _ => self.parts().all(|part| part.fits_buffer()),
        }
    }

    /// Bytes in a buffer, by rules that suit both uniform and storage blocks.
    pub fn size(&self) -> u32 {
        match self {
            Ty::Lanes(_, lanes) => 4 * lanes,
            Ty::Matrix { .. } => 64,
            Ty::Array(element, count) => element.stride() * count,
            Ty::Struct(members) => {
                let last = members.len() - 1;
                (offsets(members)[last] + members[last].size()).next_multiple_of(16)
            }
        }
    }

    pub fn stride(&self) -> u32 {
        self.size().next_multiple_of(16)
    }
}

pub fn offsets(members: &[Ty]) -> Vec<u32> {
    let mut end = 0u32;
    let place = |member: &Ty| {
        let offset = end.next_multiple_of(member.size().next_power_of_two().min(16));
        end = offset + member.size();
        offset
    };
    members.iter().map(place).collect()
}
