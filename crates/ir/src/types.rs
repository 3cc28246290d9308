//! Questions about types, and the making of new ones.

use bitflags::bitflags;
use spirhone_spirv::{AddressingModel, Capability, Class, Decoration, Op, StorageClass};

use crate::{Flags, Id, Module, Scalar, Shape};

bitflags! {
    /// What a type is or contains, not looking through pointers.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// A handle or a logical pointer, which no phi, select or undefined value may have.
        const OPAQUE = 1 << 0;
        /// A narrow number that the capabilities only let be loaded, stored and converted.
        const STORAGE_ONLY = 1 << 1;
        const VOLATILE = 1 << 2;
        const COHERENT = 1 << 3;
        const BUFFER_BLOCK = 1 << 4;
        const INVARIANT = 1 << 5;
        /// An image or a sampler.
        const HANDLE = 1 << 6;
        /// A runtime array, or one whose length is a specialization constant.
        const UNSIZED = 1 << 7;
    }
}

#[inline]
pub fn declares_type(op: Op) -> bool {
    let info = op.info();
    info.has_result
        && !info.has_type
        && (info.class == Class::TypeDeclaration || op.name().starts_with("OpType"))
}

impl Module {
    #[inline]
    pub fn is_type(&self, id: Id) -> bool {
        self[id].flags.contains(Flags::TYPE)
    }

    /// The shape of a scalar, vector or matrix type that the evaluator can compute with.
    #[inline]
    pub fn shape(&self, ty: Id) -> Option<Shape> {
        let [scalar, rows, columns, _] = self[ty].cached().to_le_bytes();
        use Scalar::*;
        // A match, which compiles to a subtraction where a table would be a load.
        let scalar = match scalar {
            1 => Bool,
            2 => I8,
            3 => I16,
            4 => I32,
            5 => I64,
            6 => F16,
            7 => F32,
            8 => F64,
            _ => return None,
        };
        Some(Shape { scalar, rows, columns })
    }

    /// The shape of a value's type.
    #[inline]
    pub fn shape_of(&self, value: Id) -> Option<Shape> {
        self.shape(self.ty(value))
    }

    #[inline]
    pub fn traits(&self, ty: Id) -> Traits {
        Traits::from_bits_retain((self[ty].cached() >> 24) as u8)
    }

    /// Derives a type's shape and traits from its operands and decorations. Call it again after
    /// changing either.
    pub fn describe_type(&mut self, ty: Id) {
        let shape = self.derive_shape(ty).filter(|shape| shape.count() <= crate::Lanes::MAX);
        let [scalar, rows, columns] =
            shape.map_or([0; 3], |shape| [shape.scalar as u8 + 1, shape.rows, shape.columns]);
        let traits = self.derive_traits(ty).bits();
        self[ty].flags |= Flags::TYPE;
        self[ty].cache(u32::from_le_bytes([scalar, rows, columns, traits]));
    }

    fn derive_shape(&self, ty: Id) -> Option<Shape> {
        let scalar = match (self.op(ty), self.lits(ty)) {
            (Op::TypeBool, _) => Scalar::Bool,
            (Op::TypeInt, [8, _]) => Scalar::I8,
            (Op::TypeInt, [16, _]) => Scalar::I16,
            (Op::TypeInt, [32, _]) => Scalar::I32,
            (Op::TypeInt, [64, _]) => Scalar::I64,
            (Op::TypeFloat, [16]) => Scalar::F16,
            (Op::TypeFloat, [32]) => Scalar::F32,
            (Op::TypeFloat, [64]) => Scalar::F64,
            (Op::TypeVector, &[rows]) => {
                return Some(Shape { rows: rows.try_into().ok()?, ..self.shape(self.arg(ty, 0))? });
            }
            (Op::TypeMatrix, &[columns]) => {
                return Some(Shape { columns: columns.try_into().ok()?, ..self.shape(self.arg(ty, 0))? });
            }
            _ => return None,
        };
        Some(Shape::scalar(scalar))
    }

    fn derive_traits(&self, ty: Id) -> Traits {
        let needs = |capability| {
            if self.implies_capability(capability) { Traits::empty() } else { Traits::STORAGE_ONLY }
        };
        let element = || self.traits(self.arg(ty, 0));
        match (self.op(ty), self.lits(ty)) {
            (Op::TypeInt, [8, _]) => needs(Capability::Int8),
            (Op::TypeInt, [16, _]) => needs(Capability::Int16),
            (Op::TypeFloat, [16]) => needs(Capability::Float16),
            (Op::TypeBool | Op::TypeInt | Op::TypeFloat, _) => Traits::empty(),
            (Op::TypeVector | Op::TypeMatrix | Op::TypeVectorIdEXT, _) => element(),
            (Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV, _) => element(),
            (Op::TypeTensorLayoutNV | Op::TypeTensorViewNV, _) => Traits::empty(),
            (Op::TypeArray, _) if self.member_count(ty).is_some() => element(),
            (Op::TypeArray | Op::TypeRuntimeArray, _) => element() | Traits::UNSIZED,
            (Op::TypeStruct, _) => {
                let own = self.decorations(ty).map(|decoration| match decoration.kind {
                    Decoration::Volatile => Traits::VOLATILE,
                    Decoration::Coherent => Traits::COHERENT,
                    Decoration::BufferBlock => Traits::BUFFER_BLOCK,
                    Decoration::Invariant => Traits::INVARIANT,
                    _ => Traits::empty(),
                });
                self.args(ty).iter().map(|&member| self.traits(member)).chain(own).collect()
            }
            (Op::TypePointer | Op::TypeUntypedPointerKHR, &[class])
                if self.is_physical(StorageClass(class)) =>
            {
                Traits::empty()
            }
            (Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage, _) => Traits::OPAQUE | Traits::HANDLE,
            _ => Traits::OPAQUE,
        }
    }

    /// Whether pointers of this class are addresses, which any instruction may copy.
    pub fn is_physical(&self, class: StorageClass) -> bool {
        let addressing = self.memory_model.first().map(|&model| AddressingModel(self.lits(model)[0]));
        class == StorageClass::PhysicalStorageBuffer
            || matches!(addressing, Some(AddressingModel::Physical32 | AddressingModel::Physical64))
    }

    /// The storage class of a pointer type.
    #[inline]
    pub fn storage_class(&self, ty: Id) -> Option<StorageClass> {
        matches!(self.op(ty), Op::TypePointer | Op::TypeUntypedPointerKHR)
            .then(|| StorageClass(self.lits(ty)[0]))
    }

    /// What a typed pointer type points to.
    #[inline]
    pub fn pointee(&self, ty: Id) -> Option<Id> {
        (self.op(ty) == Op::TypePointer).then(|| self.arg(ty, 0))
    }

    /// `pointer`, then the base of each access chain in turn. A long run of chains is cut short.
    #[inline]
    pub fn chain_bases(&self, pointer: Id) -> impl Iterator<Item = Id> + '_ {
        let base = |&chain: &Id| {
            matches!(self.op(chain), Op::AccessChain | Op::InBoundsAccessChain)
                .then(|| self.resolve(self.arg(chain, 0)))
        };
        std::iter::successors(Some(self.resolve(pointer)), base).take(32)
    }

    /// How many members a composite type has, where that is fixed.
    #[inline]
    pub fn member_count(&self, ty: Id) -> Option<u32> {
        match self.op(ty) {
            Op::TypeVector | Op::TypeMatrix => Some(self.lits(ty)[0]),
            Op::TypeStruct => Some(self[ty].arg_count.into()),
            Op::TypeArray => self.constant_index(self.arg(ty, 1)),
            _ => None,
        }
    }

    /// The type of one member of a composite type. The index is checked for structs only.
    #[inline]
    pub fn member_type(&self, ty: Id, index: u32) -> Option<Id> {
        match self.op(ty) {
            Op::TypeStruct => self.args(ty).get(index as usize).copied(),
            Op::TypeVector
            | Op::TypeMatrix
            | Op::TypeArray
            | Op::TypeRuntimeArray
            | Op::TypeVectorIdEXT
            | Op::TypeCooperativeMatrixKHR
            | Op::TypeCooperativeMatrixNV
            | Op::TypeNodePayloadArrayAMDX => Some(self.arg(ty, 0)),
            _ => None,
        }
    }

    /// The type that literal indices lead to, if they are in bounds as far as that is known.
    #[inline]
    pub fn type_at(&self, ty: Id, path: &[u32]) -> Option<Id> {
        path.iter().try_fold(ty, |ty, &index| {
            self.member_type(ty, index).filter(|_| self.member_count(ty).is_none_or(|count| index < count))
        })
    }

    /// The type that one index of an access chain leads to.
    #[inline]
    pub fn indexed_type(&self, ty: Id, index: Id) -> Option<Id> {
        self.member_type(ty, if self.op(ty) == Op::TypeStruct { self.constant_index(index)? } else { 0 })
    }

    /// The component type of a vector type; any other type itself.
    #[inline]
    pub fn lane_type(&self, ty: Id) -> Id {
        if self.op(ty) == Op::TypeVector { self.arg(ty, 0) } else { ty }
    }

    /// The components of a vector type; 1 for any other type.
    #[inline]
    pub fn lane_count(&self, ty: Id) -> u32 {
        if self.op(ty) == Op::TypeVector { self.lits(ty)[0] } else { 1 }
    }

    pub fn is_signed(&self, ty: Id) -> bool {
        let lane = self.lane_type(ty);
        self.op(lane) == Op::TypeInt && self.lits(lane)[1] == 1
    }

    /// The undecorated type with these operands, which is declared if it is new.
    pub fn intern_type(&mut self, op: Op, args: &[Id], lits: &[u32]) -> Id {
        self.intern(op, Id::NONE, args, lits)
    }

    /// Declares a type that is distinct from all others. Decorate it, then describe it again.
    pub fn add_type(&mut self, op: Op, args: &[Id], lits: &[u32]) -> Id {
        let ty = self.create(op, Id::NONE, args, lits);
        self.globals.push(ty);
        self.describe_type(ty);
        ty
    }

    pub fn void_type(&mut self) -> Id {
        self.intern_type(Op::TypeVoid, &[], &[])
    }

    pub fn bool_type(&mut self) -> Id {
        self.intern_type(Op::TypeBool, &[], &[])
    }

    pub fn int_type(&mut self, width: u32, signed: bool) -> Id {
        self.intern_type(Op::TypeInt, &[], &[width, signed.into()])
    }

    pub fn float_type(&mut self, width: u32) -> Id {
        self.intern_type(Op::TypeFloat, &[], &[width])
    }

    /// A vector of `count` lanes, or the lane type itself for one.
    pub fn vector_type(&mut self, lane: Id, count: u32) -> Id {
        if count == 1 { lane } else { self.intern_type(Op::TypeVector, &[lane], &[count]) }
    }

    pub fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.intern_type(Op::TypePointer, &[pointee], &[class.0])
    }

    /// Whether a type read from the input may stand for every type with its operands.
    pub(crate) fn is_canonical_type(&self, ty: Id) -> bool {
        match self.op(ty) {
            Op::TypeStruct => false,
            Op::TypeArray | Op::TypeRuntimeArray | Op::TypePointer | Op::TypeUntypedPointerKHR => {
                !self[ty].flags.contains(Flags::DECORATED)
            }
            _ => true,
        }
    }
}
