//! Folds values as they are copied: the constants that are set, and what follows from them.
//!
//! Only what may decide a branch or a size matters here. The pipeline finds the rest afterwards.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Props, Traits};
use spirhone_spirv::Op;

use super::{Assignment, Constant, Type};
use crate::Refusal;
use crate::analysis::FloatModes;
use crate::passes::simplify::evaluate;

pub(super) struct Folder<'a> {
    values: &'a Assignment,
    floats: FloatModes,
    /// Leaves the code alone, and hands a constant's name on to its value.
    pub is_gentle: bool,
    misfit: Option<Op>,
    /// An insertion repeats all the members of a constant. Past this many, insertions stay as they are.
    spare_members: u32,
}

impl<'a> Folder<'a> {
    pub fn new(values: &'a Assignment, floats: FloatModes) -> Self {
        Self { values, floats, is_gentle: false, misfit: None, spare_members: 1 << 22 }
    }

    pub fn finish(self) -> Result<(), Refusal> {
        let refusal = |op: Op| format!("with these values, an {} does not fit its array's length", op.name());
        self.misfit.map_or(Ok(()), |op| Err(Refusal(refusal(op))))
    }

    #[inline]
    pub fn fold(&mut self, m: &mut Module, id: Id) -> Option<Id> {
        if !fits_its_type(m, id) {
            self.misfit = Some(m.op(id));
            return None;
        }
        let value = match m.op(id) {
            Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => self.scalar(m, id),
            Op::SpecConstantComposite => composite(m, Op::ConstantComposite, id),
            Op::SpecConstantCompositeReplicateEXT => composite(m, Op::ConstantCompositeReplicateEXT, id),
            Op::SpecConstantOp => self.operation(m, id, Op::from_opcode(m.lits(id)[0] as u16)?, 1),
            // Two types that differed only in a length have become one.
            Op::CopyLogical if m.ty(id) == m.ty(m.arg(id, 0)) => {
                m[id].op = Op::CopyObject;
                None
            }
            op if !self.is_gentle && m.effects(id).has(Props::PURE) => return self.instruction(m, id, op),
            _ => None,
        }?;
        self.inherit(m, id, value)
    }

    fn scalar(&self, m: &mut Module, id: Id) -> Option<Id> {
        let default = || Constant::default_bits(m, id).filter(|_| self.values.freezes_rest);
        let (bits, ty) = (self.values.bits_for(m, id).or_else(default)?, m.ty(id));
        Some(match Type::of(m, ty)? {
            Type::Bool => m.splat(ty, (bits != 0).into()),
            number => m.intern(Op::Constant, ty, &[], &number.literal(bits)),
        })
    }

    /// A built-in, such as the workgroup size, has to stay a constant of its own.
    fn inherit(&self, m: &mut Module, id: Id, value: Id) -> Option<Id> {
        if m.built_in(id).is_some() {
            if m.is_constant(value) {
                let (args, lits) = (m.args(value).to_vec(), m.lits(value).to_vec());
                m.rewrite(id, m.op(value), &args, &lits);
            }
            return None;
        }
        if let Some(name) = (self.is_gentle && value > id).then(|| m.name(id)).flatten() {
            m.set_name(value, &name);
        }
        Some(value)
    }

    #[inline]
    fn instruction(&mut self, m: &mut Module, id: Id, op: Op) -> Option<Id> {
        let is_foldable = m.args(id).iter().any(|&arg| m.is_constant(arg))
            && !m[id].flags.intersects(Flags::DECORATED | Flags::NON_UNIFORM)
            && !m.traits(m.ty(id)).contains(Traits::STORAGE_ONLY);
        if is_foldable { self.operation(m, id, op, 0) } else { None }
    }

    /// `skipped` literals of `id` come before those of `op`.
    fn operation(&mut self, m: &mut Module, id: Id, op: Op, skipped: usize) -> Option<Id> {
        let path = |m: &Module| SmallVec::<[u32; 4]>::from_slice(&m.lits(id)[skipped..]);
        let value = match (op, m.args(id)) {
            (Op::Select, &[condition, yes, no]) if m.constant_splat(condition).is_some() => {
                if m.constant_splat(condition) == Some(0) { no } else { yes }
            }
            (Op::LogicalAnd | Op::LogicalOr, &[a, b]) if m.is_constant(a) != m.is_constant(b) => {
                let (known, other) = if m.is_constant(a) { (a, b) } else { (b, a) };
                if m.constant_splat(known)? == u64::from(op == Op::LogicalOr) { known } else { other }
            }
            (Op::CompositeExtract, &[whole]) => {
                path(m).into_iter().try_fold(whole, |value, index| m.constant_member(value, index))?
            }
            (Op::CompositeInsert, &[part, whole]) if skipped > 0 => {
                insert(m, part, whole, &path(m), &mut self.spare_members)?
            }
            (Op::VectorShuffle, &[first, second]) if skipped > 0 => {
                shuffle(m, m.ty(id), [first, second], &path(m))?
            }
            (_, args) if args.iter().all(|&arg| m.is_constant(arg)) => evaluate(m, self.floats, id, op)?,
            _ => return None,
        };
        Some(value).filter(|&value| m.ty(value) == m.ty(id))
    }
}

/// An instruction that names an array's elements may have become wrong with the array's length.
#[inline]
fn fits_its_type(m: &Module, id: Id) -> bool {
    let ty = m.ty(id);
    match m.op(id) {
        Op::CompositeExtract => m.type_at(m.ty(m.arg(id, 0)), m.lits(id)).is_some(),
        Op::CompositeInsert => m.type_at(ty, m.lits(id)).is_some(),
        Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite
            if m.op(ty) == Op::TypeArray =>
        {
            m.member_count(ty).is_none_or(|count| count as usize == m[id].arg_count())
        }
        _ => true,
    }
}

fn is_known(m: &Module, id: Id) -> bool {
    m.is_constant(id) || m.is_undef(id)
}

fn composite(m: &mut Module, op: Op, id: Id) -> Option<Id> {
    let members = SmallVec::<[Id; 4]>::from_slice(m.args(id));
    members.iter().all(|&member| is_known(m, member)).then(|| m.intern(op, m.ty(id), &members, &[]))
}

fn from_members(m: &mut Module, ty: Id, members: &[Id]) -> Id {
    let is_final = members.iter().all(|&member| is_known(m, member));
    m.intern(if is_final { Op::ConstantComposite } else { Op::SpecConstantComposite }, ty, members, &[])
}

fn insert(m: &mut Module, part: Id, whole: Id, path: &[u32], spare_members: &mut u32) -> Option<Id> {
    /// What fits one instruction.
    const MAX_MEMBERS: u32 = 65_000;
    let (mut levels, mut inner) = (Vec::new(), whole);
    for &index in path {
        let count = m.member_count(m.ty(inner)).filter(|&count| count <= MAX_MEMBERS)?;
        *spare_members = spare_members.checked_sub(count)?;
        let members: Vec<Id> = (0..count).map(|at| m.constant_member(inner, at)).collect::<Option<_>>()?;
        let ty = m.ty(std::mem::replace(&mut inner, *members.get(index as usize)?));
        levels.push((ty, members, index as usize));
    }
    let rebuild = |value, (ty, mut members, index): (Id, Vec<Id>, usize)| {
        members[index] = value;
        from_members(m, ty, &members)
    };
    Some(levels.into_iter().rev().fold(part, rebuild))
}

fn shuffle(m: &mut Module, ty: Id, [first, second]: [Id; 2], picks: &[u32]) -> Option<Id> {
    let split = m.lane_count(m.ty(first));
    let lane = |&pick: &u32| match pick {
        u32::MAX => Some(m.undef(m.lane_type(ty))),
        _ if pick < split => m.constant_member(first, pick),
        _ => m.constant_member(second, pick - split),
    };
    let lanes: SmallVec<[Id; 4]> = picks.iter().map(lane).collect::<Option<_>>()?;
    Some(from_members(m, ty, &lanes))
}
