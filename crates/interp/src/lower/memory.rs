//! Pointers, and what goes through them.

use std::sync::Arc;

use spirhone_ir::eval::LaneOp;
use spirhone_ir::{Id, Scalar, Shape, Traits};
use spirhone_spirv::{Decoration, MemoryAccess, Op, StorageClass};

use super::types::Packing;
use super::{Lowerer, Operation, Result};
use crate::Error;
use crate::layout::{LOGICAL_STRIDE, Layout, Leaf, Meaning, Parts, byte_size};
use crate::program::pointer::REGISTER_SPACE;
use crate::program::{Address, AtomicStep, Bound, Register, Step, TileStep, Update, ZERO};

impl Lowerer<'_> {
    pub(super) fn class(&self, pointer: Id) -> Result<StorageClass> {
        self.m.storage_class(self.m.ty(pointer)).ok_or_else(|| Operation::of(self.m, pointer).ill_typed())
    }

    /// The layout of the `ty` that a pointer leads to.
    fn pointee_layout(&mut self, pointer: Id, ty: Id) -> Result<Arc<Layout>> {
        match self.pointees.get(&pointer) {
            Some(layout) if self.m.pointee(self.m.ty(pointer)).is_some() => Ok(layout.clone()),
            _ => self.stored_layout(ty, self.class(pointer)?),
        }
    }

    pub(super) fn offset(&mut self, base: Register, offset: u64) -> Register {
        let offset = self.constant(offset);
        let sum = (offset != ZERO)
            .then(|| self.lane(Op::IAdd, Scalar::I64, &[(base, Scalar::I64), (offset, Scalar::I64)]));
        sum.flatten().unwrap_or(base)
    }

    /// Where each scalar of the `ty` behind a pointer is.
    fn addresses(&mut self, pointer: Id, ty: Id) -> Result<Vec<Address>> {
        let (base, physical) =
            (self.scalar(pointer)?, self.class(pointer)? == StorageClass::PhysicalStorageBuffer);
        let layout = self.pointee_layout(pointer, ty)?;
        if layout.leaves != self.leaf_count(ty)? as u64 || layout.size > 1 << 48 {
            return Err(Operation::of(self.m, pointer).ill_typed());
        }
        let address = |(offset, leaf): (u64, Leaf)| Address {
            pointer: self.offset(base, offset >> 32 << 32),
            offset: offset as u32,
            leaf,
            physical,
        };
        Ok(layout.fields().into_iter().map(address).collect())
    }

    /// The register that an address is known to be.
    fn held_in(&self, address: Address) -> Option<Register> {
        let bits = self
            .known(address.pointer)
            .filter(|bits| bits >> 32 == REGISTER_SPACE << 16 && !address.physical)?;
        let register = (bits as u32).checked_add(address.offset)? / LOGICAL_STRIDE as u32;
        ((register as usize) < self.known.len()).then_some(register)
    }

    pub(super) fn load_from(&mut self, from: Address) -> Register {
        let held = self.held_in(from);
        self.compute(|to| held.map_or(Step::Load { to, from }, |from| Step::Copy { to, from }))
    }

    pub(super) fn store_to(&mut self, to: Address, from: Register) {
        self.emit(self.held_in(to).map_or(Step::Store { to, from }, |to| Step::Copy { to, from }));
    }

    pub(super) fn load(&mut self, pointer: Id, ty: Id) -> Result<Vec<Register>> {
        let is_handle = self.class(pointer)? == StorageClass::UniformConstant
            && self.m.traits(ty).contains(Traits::OPAQUE);
        let addresses = self.addresses(pointer, ty)?;
        let load = |address: Address| match is_handle {
            true => {
                let pointer = self.offset(address.pointer, address.offset.into());
                self.compute(|to| Step::Handle { to, pointer })
            }
            false => self.load_from(address),
        };
        Ok(addresses.into_iter().map(load).collect())
    }

    pub(super) fn store(&mut self, pointer: Id, value: Id) -> Result<()> {
        let registers = self.value(value)?;
        self.store_registers(pointer, self.m.ty(value), &registers)
    }

    pub(super) fn store_registers(&mut self, pointer: Id, ty: Id, registers: &[Register]) -> Result<()> {
        self.addresses(pointer, ty)?
            .into_iter()
            .zip(registers)
            .for_each(|(to, &from)| self.store_to(to, from));
        Ok(())
    }

    /// Volatile accesses must all stay, even those whose values do not matter.
    fn tally(&mut self, operation: Operation, pointer: Id, ty: Id, is_store: bool) -> Result<()> {
        let class = self.class(pointer)?;
        let flagged =
            operation.lits.first().is_some_and(|&mask| MemoryAccess(mask).contains(MemoryAccess::Volatile));
        let (pointer, scalars) = (self.scalar(pointer)?, self.leaf_count(ty)? as u32);
        let decorated = class != StorageClass::PhysicalStorageBuffer && self.has_volatile;
        if self.packing(class) != Packing::Logical && (flagged || decorated) {
            self.emit(Step::Tally { pointer, flagged, is_store, scalars });
        }
        Ok(())
    }

    pub(super) fn memory(&mut self, operation: Operation) -> Result<Option<Vec<Register>>> {
        use Op::*;
        let (m, Operation { op, ty, args, lits, .. }) = (self.m, operation);
        let ill_typed = || operation.ill_typed();
        let pointee = |pointer: Id| m.pointee(m.ty(pointer)).ok_or_else(ill_typed);
        let wide = |register| (register, Scalar::I64);
        Ok(Some(match (op, args) {
            (Load, &[pointer, ..]) => {
                self.tally(operation, pointer, ty, false).and_then(|()| self.load(pointer, ty))?
            }
            (Store, &[pointer, value, ..]) => {
                self.tally(operation, pointer, m.ty(value), true)?;
                self.store(pointer, value).map(|()| Vec::new())?
            }
            (CopyMemory, &[to, from, ..]) => {
                let ty = pointee(to).or_else(|_| pointee(from))?;
                self.tally(operation, from, ty, false)?;
                self.tally(operation, to, ty, true)?;
                let value = self.load(from, ty)?;
                self.store_registers(to, ty, &value).map(|()| Vec::new())?
            }
            (CopyMemorySized, &[to, from, size, ..]) => {
                let size =
                    self.known_scalar(size).ok().filter(|&size| size < 1 << 16).ok_or_else(ill_typed)?;
                self.charge(size as usize)?;
                let (to, from) = (self.first_byte(operation, to)?, self.first_byte(operation, from)?);
                let bytes: Vec<_> =
                    (0..size as u32).map(|offset| self.load_from(Address { offset, ..from })).collect();
                (0..).zip(bytes).for_each(|(offset, byte)| self.store_to(Address { offset, ..to }, byte));
                Vec::new()
            }
            (
                AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain,
                &[base, ref indices @ ..],
            ) => {
                vec![self.chain(operation, base, pointee(base)?, indices)?]
            }
            (
                UntypedAccessChainKHR
                | UntypedInBoundsAccessChainKHR
                | UntypedPtrAccessChainKHR
                | UntypedInBoundsPtrAccessChainKHR,
                &[ty, base, ref indices @ ..],
            ) => vec![self.chain(operation, base, ty, indices)?],
            (BufferPointerEXT, _) => vec![self.heap_buffer(operation)?],
            (RawAccessChainNV, &[base, stride, index, offset]) => {
                let (base, stride, offset) =
                    (self.scalar(base)?, self.known_scalar(stride)?, self.scalar(offset)?);
                let element = self.index(base, index, stride, Bound::Runtime)?;
                vec![self.lane(IAdd, Scalar::I64, &[wide(element), wide(offset)]).ok_or_else(ill_typed)?]
            }
            (ArrayLength | UntypedArrayLengthKHR, &[.., pointer]) => {
                let layout = self
                    .pointee_layout(pointer, if op == ArrayLength { pointee(pointer)? } else { args[0] })?;
                let (offset, array) = layout.child(lits[0].into()).ok_or_else(ill_typed)?;
                let (pointer, (_, stride)) = (self.scalar(pointer)?, array.open_end().ok_or_else(ill_typed)?);
                vec![self.compute(|to| Step::ArrayLength { to, pointer, offset, stride })]
            }
            (PtrEqual | PtrNotEqual, &[left, right]) => {
                let operands = [wide(self.scalar(left)?), wide(self.scalar(right)?)];
                Vec::from_iter(self.lane(
                    if op == PtrEqual { IEqual } else { INotEqual },
                    Scalar::Bool,
                    &operands,
                ))
            }
            (PtrDiff, &[left, right]) => {
                let (operands, stride) = (
                    [wide(self.scalar(left)?), wide(self.scalar(right)?)],
                    self.pointer_stride(left, pointee(left).ok())?,
                );
                let (bytes, stride) =
                    (self.lane(ISub, Scalar::I64, &operands).ok_or_else(ill_typed)?, self.constant(stride));
                let count =
                    self.lane(SDiv, Scalar::I64, &[wide(bytes), wide(stride)]).ok_or_else(ill_typed)?;
                Vec::from_iter(self.lane(SConvert, m.shape(ty).ok_or_else(ill_typed)?.scalar, &[wide(count)]))
            }
            (ConvertPtrToU | ConvertUToPtr, &[value]) => {
                let value = self.typed(value)?;
                Vec::from_iter(self.lane(
                    UConvert,
                    m.shape(ty).map_or(Scalar::I64, |shape| shape.scalar),
                    &value,
                ))
            }
            (CooperativeMatrixLoadKHR, &[pointer, order, stride, ..]) => {
                self.tile(pointer, ty, order, stride)?.into_iter().map(|from| self.load_from(from)).collect()
            }
            (CooperativeMatrixStoreKHR, &[pointer, value, order, stride, ..]) => {
                let addresses = self.tile(pointer, m.ty(value), order, stride)?;
                addresses
                    .into_iter()
                    .zip(self.value(value)?.iter())
                    .for_each(|(to, &from)| self.store_to(to, from));
                Vec::new()
            }
            _ => return Ok(None),
        }))
    }

    fn first_byte(&mut self, operation: Operation, pointer: Id) -> Result<Address> {
        let (class, leaf) = (self.class(pointer)?, Leaf { scalar: Scalar::I8, meaning: Meaning::Plain });
        if self.packing(class) == Packing::Logical {
            return Err(operation.ill_typed());
        }
        Ok(Address {
            pointer: self.scalar(pointer)?,
            offset: 0,
            leaf,
            physical: class == StorageClass::PhysicalStorageBuffer,
        })
    }

    /// The distance between the elements of the array that a pointer is taken to point into.
    fn pointer_stride(&mut self, pointer: Id, pointee: Option<Id>) -> Result<u64> {
        let (class, stride) =
            (self.class(pointer)?, self.m.decoration_value(self.m.ty(pointer), Decoration::ArrayStride));
        let layout = pointee.map(|ty| self.stored_layout(ty, class)).transpose()?;
        Ok(match self.packing(class) {
            Packing::Logical => layout.map_or(0, |layout| layout.leaves.saturating_mul(LOGICAL_STRIDE)),
            _ => stride.map_or(layout.map_or(1, |layout| layout.size), u64::from),
        })
    }

    fn index(&mut self, base: Register, index: Id, stride: u64, bound: Bound) -> Result<Register> {
        let not_integer = || Error::Unsupported("an index that is not an integer".to_owned());
        let (scalar, index) = (self.m.shape_of(index).ok_or_else(not_integer)?.scalar, self.scalar(index)?);
        Ok(self.compute(|to| Step::Index { to, base, index, scalar, stride, bound }))
    }

    fn chain(&mut self, operation: Operation, base: Id, ty: Id, mut indices: &[Id]) -> Result<Register> {
        use Op::*;
        let (mut pointer, mut layout, mut offset) =
            (self.scalar(base)?, self.pointee_layout(base, ty)?, 0u64);
        let class = self.class(base)?;
        if let (
            PtrAccessChain
            | InBoundsPtrAccessChain
            | UntypedPtrAccessChainKHR
            | UntypedInBoundsPtrAccessChainKHR,
            [element, rest @ ..],
        ) = (operation.op, indices)
        {
            let stride = self.pointer_stride(base, Some(ty))?;
            (pointer, indices) = (self.index(pointer, *element, stride, Bound::None)?, rest);
        }
        for &index in indices {
            let register = self.scalar(index)?;
            let fixed = self.known(register).and_then(|index| layout.child(index));
            layout = match (&layout.parts, fixed) {
                (Parts::Struct(_) | Parts::Sequence { count: Some(_), .. }, Some((at, child))) => {
                    offset = offset.wrapping_add(at);
                    child.clone()
                }
                (&Parts::Sequence { ref element, count, stride }, _) => {
                    let bound = match (count, class) {
                        (None, StorageClass::PhysicalStorageBuffer) => Bound::None,
                        (None, _) => Bound::Runtime,
                        (
                            Some(count),
                            StorageClass::Uniform
                            | StorageClass::StorageBuffer
                            | StorageClass::PhysicalStorageBuffer,
                        ) => Bound::InBuffer(count),
                        (Some(count), _) => Bound::Below(count),
                    };
                    pointer = self.index(pointer, index, stride, bound)?;
                    element.clone()
                }
                _ => return Err(operation.ill_typed()),
            };
        }
        self.pointees.insert(operation.id, layout);
        Ok(self.offset(pointer, offset))
    }

    /// Where the elements of a cooperative matrix that one invocation holds are.
    fn tile(&mut self, pointer: Id, matrix: Id, order: Id, stride: Id) -> Result<Vec<Address>> {
        let class = self.class(pointer)?;
        let (leaves, [rows, columns]) = (self.leaves(matrix)?, self.tile_size(matrix)?);
        let unit = self.m.pointee(self.m.ty(pointer)).map_or(Ok(vec![leaves[0]]), |ty| self.leaves(ty))?;
        let scalar_size = unit.first().map_or(1, |leaf| byte_size(leaf.scalar)) as u64;
        let size = if self.known_scalar(order)? == 0 { [rows, columns] } else { [columns, rows] };
        let (base, stride) = (self.scalar(pointer)?, self.scalar(stride)?);
        let spread = (self.packing(class) == Packing::Logical).then_some(scalar_size);
        let address = |(component, leaf): (u64, Leaf)| {
            let units = [scalar_size * unit.len() as u64, byte_size(leaf.scalar) as u64];
            let step = |to| {
                Step::Tile(Box::new(TileStep { to, pointer: base, stride, units, size, component, spread }))
            };
            Address {
                pointer: self.compute(step),
                offset: 0,
                leaf,
                physical: class == StorageClass::PhysicalStorageBuffer,
            }
        };
        Ok((0..).zip(leaves).map(address).collect())
    }

    pub(super) fn atomic(&mut self, operation: Operation) -> Result<Vec<Register>> {
        use Op::*;
        let (value, ty) = match operation.op {
            AtomicLoad | AtomicIIncrement | AtomicIDecrement => (None, operation.ty),
            AtomicCompareExchange | AtomicCompareExchangeWeak => (Some(operation.arg(4)?), operation.ty),
            _ => (Some(operation.arg(3)?), self.m.ty(operation.arg(3)?)),
        };
        let values = value.map(|value| self.value(value)).transpose()?;
        let mut results = Vec::new();
        for (index, address) in self.addresses(operation.arg(0)?, ty)?.into_iter().enumerate() {
            let shape = Shape::scalar(address.leaf.scalar);
            let combine = |op| {
                LaneOp::new(op, shape, &[shape; 2]).map(Update::Combine).ok_or_else(|| operation.ill_typed())
            };
            let update = match operation.op {
                AtomicLoad => Update::Keep,
                AtomicStore | AtomicExchange => Update::Replace,
                AtomicCompareExchange | AtomicCompareExchangeWeak => {
                    Update::ReplaceIf(self.scalar(operation.arg(5)?)?)
                }
                AtomicIIncrement | AtomicIAdd => combine(IAdd)?,
                AtomicIDecrement | AtomicISub => combine(ISub)?,
                AtomicSMin => combine(GlslSMin)?,
                AtomicUMin => combine(GlslUMin)?,
                AtomicSMax => combine(GlslSMax)?,
                AtomicUMax => combine(GlslUMax)?,
                AtomicAnd => combine(BitwiseAnd)?,
                AtomicOr => combine(BitwiseOr)?,
                AtomicXor => combine(BitwiseXor)?,
                AtomicFAddEXT => combine(FAdd)?,
                AtomicFMinEXT => combine(GlslNMin)?,
                AtomicFMaxEXT => combine(GlslNMax)?,
                _ => return Err(operation.ill_typed()),
            };
            let value = values
                .as_ref()
                .and_then(|values| values.get(index).copied())
                .unwrap_or_else(|| self.constant(1));
            results
                .push(self.compute(|to| Step::Atomic(Box::new(AtomicStep { to, address, update, value }))));
        }
        Ok(results)
    }
}
