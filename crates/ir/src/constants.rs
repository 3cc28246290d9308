//! Interned constants and types.

use std::hash::Hasher;

use hashbrown::HashTable;
use rustc_hash::FxHasher;
use smallvec::SmallVec;
use spirhone_spirv::{ExtSet, Op};

use crate::{Id, Lanes, Module, Scalar};

#[derive(Clone, Default)]
pub(crate) struct Interner {
    /// Each entry keeps its hash, since the instruction may be removed or changed later.
    table: HashTable<(u32, Id)>,
    sets: SmallVec<[(Id, ExtSet); 4]>,
}

/// Empties a table for the next function or module. Clearing costs its capacity, so a table that
/// one large input has grown is given up.
pub fn recycle<T>(table: &mut HashTable<T>) {
    if table.capacity() > 1024 && table.capacity() > 8 * table.len() {
        *table = HashTable::new();
    }
    table.clear();
}

/// The hash of an operation, for interning and for value numbering.
#[inline]
pub fn hash_operation(op: Op, ty: Id, operands: impl IntoIterator<Item = u32>) -> u32 {
    let mut hasher = FxHasher::default();
    hasher.write_u64((op as u64) << 32 | u64::from(ty.0));
    for word in operands {
        hasher.write_u32(word);
    }
    hasher.finish() as u32
}

/// Widens a stored hash, since the table reads both its top and its bottom bits.
#[inline]
pub fn spread_hash(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Interner {
    pub(crate) fn clear(&mut self) {
        recycle(&mut self.table);
        self.sets.clear();
    }

    pub(crate) fn add_set(&mut self, import: Id, set: ExtSet) {
        let at = self.sets.partition_point(|entry| entry.0 < import);
        self.sets.insert(at, (import, set));
    }

    pub(crate) fn set_of(&self, import: Id) -> ExtSet {
        self.sets.binary_search_by_key(&import, |entry| entry.0).map_or(ExtSet::Unknown, |at| self.sets[at].1)
    }
}

impl Module {
    #[inline]
    fn find_interned(&self, hash: u32, op: Op, ty: Id, args: &[Id], lits: &[u32]) -> Option<Id> {
        let same = |&(known, id): &(u32, Id)| {
            known == hash
                && self.op(id) == op
                && self.ty(id) == ty
                && self.args(id).iter().eq(args)
                && self.lits(id).iter().eq(lits)
        };
        self.interner.table.find(spread_hash(hash), same).map(|entry| entry.1)
    }

    #[inline]
    fn add_interned(&mut self, hash: u32, id: Id) {
        self.cache_bits(id);
        self.interner.table.insert_unique(spread_hash(hash), (hash, id), |entry| spread_hash(entry.0));
    }

    /// The global with these operands, which is declared if it is new.
    pub fn intern(&mut self, op: Op, ty: Id, args: &[Id], lits: &[u32]) -> Id {
        let hash = match args {
            [] => hash_operation(op, ty, lits.iter().copied()),
            _ => hash_operation(op, ty, args.iter().map(|arg| arg.0).chain(lits.iter().copied())),
        };
        if let Some(id) = self.find_interned(hash, op, ty, args, lits) {
            return id;
        }
        let id = self.create(op, ty, args, lits);
        self.globals.push(id);
        self.add_interned(hash, id);
        if ty.is_none() {
            self.describe_type(id);
        }
        id
    }

    /// Lets [`Self::intern`] find an existing global. Returns the first one with its operands.
    #[inline]
    pub fn register_global(&mut self, id: Id) -> Id {
        let (op, ty) = (self.op(id), self.ty(id));
        let hash = hash_operation(op, ty, self.operands(id).iter().copied());
        self.find_interned(hash, op, ty, self.args(id), self.lits(id)).unwrap_or_else(|| {
            self.add_interned(hash, id);
            id
        })
    }

    /// Whether `id` is a constant that specialization cannot change. A composite one may have
    /// undefined members.
    #[inline]
    pub fn is_constant(&self, id: Id) -> bool {
        matches!(
            self.op(id),
            Op::Constant
                | Op::ConstantTrue
                | Op::ConstantFalse
                | Op::ConstantComposite
                | Op::ConstantNull
                | Op::ConstantCompositeReplicateEXT
        )
    }

    #[inline]
    pub fn is_undef(&self, id: Id) -> bool {
        self.op(id) == Op::Undef
    }

    /// The bits of a scalar constant, zero-extended.
    #[inline(always)]
    pub fn constant_bits(&self, id: Id) -> Option<u64> {
        match &self[id] {
            inst if inst.block.is_some() => None,
            inst if inst.op == Op::Constant && inst.cached() != 0 => {
                debug_assert_eq!(Some(u64::from(inst.cached() - 1)), self.uncached_bits(id));
                Some(u64::from(inst.cached() - 1))
            }
            _ => self.uncached_bits(id),
        }
    }

    /// Keeps one more than a constant's bits in its record, if that fits.
    #[inline]
    fn cache_bits(&mut self, id: Id) {
        if self.op(id) == Op::Constant {
            let bits = self.uncached_bits(id).and_then(|bits| u32::try_from(bits).ok());
            self[id].cache(bits.map_or(0, |bits| bits.wrapping_add(1)));
        }
    }

    fn uncached_bits(&self, id: Id) -> Option<u64> {
        match self.op(id) {
            Op::Constant => {
                let bits = match *self.lits(id) {
                    [low] => u64::from(low),
                    [low, high] => u64::from(high) << 32 | u64::from(low),
                    _ => return None,
                };
                Some(bits & self.shape_of(id)?.scalar.mask())
            }
            Op::ConstantTrue => Some(1),
            Op::ConstantFalse => Some(0),
            Op::ConstantNull => self.shape_of(id).filter(|shape| shape.count() == 1).map(|_| 0),
            _ => None,
        }
    }

    /// A scalar constant as an index or a length.
    #[inline(always)]
    pub fn constant_index(&self, id: Id) -> Option<u32> {
        self.constant_bits(id)?.try_into().ok()
    }

    /// The bits that all lanes of a scalar or vector constant share.
    #[inline(always)]
    pub fn constant_splat(&self, id: Id) -> Option<u64> {
        match self.op(id) {
            _ if self[id].block.is_some() => None,
            Op::Constant => self.constant_bits(id),
            _ => self.splat_of_global(id),
        }
    }

    fn splat_of_global(&self, id: Id) -> Option<u64> {
        match self.op(id) {
            Op::ConstantComposite | Op::ConstantCompositeReplicateEXT
                if self.op(self.ty(id)) == Op::TypeVector =>
            {
                let (&first, rest) = self.args(id).split_first()?;
                let bits = self.constant_bits(first)?;
                rest.iter()
                    .all(|&lane| lane == first || self.constant_bits(lane) == Some(bits))
                    .then_some(bits)
            }
            Op::ConstantNull => self.shape_of(id).filter(|shape| shape.columns == 1).map(|_| 0),
            _ => self.constant_bits(id),
        }
    }

    /// The value of a scalar, vector or matrix constant.
    pub fn constant_lanes(&self, id: Id) -> Option<Lanes> {
        let shape = self.shape_of(id).filter(|_| self.is_constant(id))?;
        let mut lanes = Lanes { shape, bits: [0; Lanes::MAX] };
        self.fill_lanes(id, &mut lanes.bits[..shape.count()])?;
        Some(lanes)
    }

    fn fill_lanes(&self, id: Id, out: &mut [u64]) -> Option<()> {
        match self.op(id) {
            Op::ConstantNull => {}
            Op::ConstantComposite | Op::ConstantCompositeReplicateEXT => {
                let each = out.len() / self.member_count(self.ty(id))? as usize;
                for (part, &member) in out.chunks_mut(each).zip(self.args(id).iter().cycle()) {
                    self.fill_lanes(member, part)?;
                }
            }
            _ => out[0] = self.constant_bits(id)?,
        }
        Some(())
    }

    /// One member of a constant or undefined composite.
    pub fn constant_member(&mut self, id: Id, index: u32) -> Option<Id> {
        let member = self.type_at(self.ty(id), &[index])?;
        match self.op(id) {
            Op::ConstantComposite | Op::SpecConstantComposite if self.member_count(self.ty(id)).is_some() => {
                self.args(id).get(index as usize).copied()
            }
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                Some(self.arg(id, 0))
            }
            Op::ConstantNull => Some(self.zero(member)),
            Op::Undef => Some(self.undef(member)),
            _ => None,
        }
    }

    pub fn undef(&mut self, ty: Id) -> Id {
        self.intern(Op::Undef, ty, &[], &[])
    }

    pub fn zero(&mut self, ty: Id) -> Id {
        match self.shape(ty) {
            Some(_) => self.splat(ty, 0),
            None => self.intern(Op::ConstantNull, ty, &[], &[]),
        }
    }

    pub fn constant_u32(&mut self, value: u32) -> Id {
        let ty = self.int_type(32, false);
        self.intern(Op::Constant, ty, &[], &[value])
    }

    /// The constant of a type with a shape whose every lane has `bits`.
    pub fn splat(&mut self, ty: Id, bits: u64) -> Id {
        match self.op(ty) {
            Op::TypeVector | Op::TypeMatrix => self.constant(ty, &[bits; Lanes::MAX]),
            _ => self.constant(ty, &[bits]),
        }
    }

    /// The constant of a type with a shape, from its lanes.
    pub fn constant(&mut self, ty: Id, bits: &[u64]) -> Id {
        let shape = self.shape(ty).expect("a numeric type");
        if shape.count() > 1 {
            let member = self.arg(ty, 0);
            let each = shape.count() / self.lits(ty)[0] as usize;
            let parts = bits[..shape.count()].chunks(each);
            let members: SmallVec<[Id; 4]> = parts.map(|part| self.constant(member, part)).collect();
            return self.intern(Op::ConstantComposite, ty, &members, &[]);
        }
        let bits = bits[0] & shape.scalar.mask();
        match shape.scalar {
            Scalar::Bool => {
                self.intern(if bits == 1 { Op::ConstantTrue } else { Op::ConstantFalse }, ty, &[], &[])
            }
            Scalar::I64 | Scalar::F64 => {
                self.intern(Op::Constant, ty, &[], &[bits as u32, (bits >> 32) as u32])
            }
            // A narrow signed literal fills its word with the sign.
            scalar if self.is_signed(ty) => self.intern(Op::Constant, ty, &[], &[scalar.signed(bits) as u32]),
            _ => self.intern(Op::Constant, ty, &[], &[bits as u32]),
        }
    }
}
