//! Value numbering: finds the earlier instruction that computes the same.
//!
//! An instruction is filed under its newest operand. Most values are the newest operand of just one
//! instruction, which a side table then holds. Only further ones are hashed.

use hashbrown::HashTable;
use spirhone_ir::{Block, Id, Module, Props, Table, effects, hash_operation, recycle, spread_hash};
use spirhone_spirv::Op;

#[derive(Default)]
pub struct Numbers {
    first_users: Table<Id, Id>,
    others: HashTable<(u32, Id)>,
}

impl Numbers {
    pub fn clear(&mut self) {
        self.first_users.clear();
        recycle(&mut self.others);
    }

    /// The earlier instruction that can stand for `id`, or else `id`, which is recorded.
    #[inline(always)]
    pub fn number(&mut self, m: &Module, id: Id) -> Id {
        let key = newest(m.args(id));
        let first = self.first_users.entry(key);
        if first.is_some() {
            return self.number_among_others(m, id, key);
        }
        *first = id;
        id
    }

    fn number_among_others(&mut self, m: &Module, id: Id, key: Id) -> Id {
        let first = self.first_users.entry(key);
        let known = if is_same(m, *first, id) {
            first
        } else {
            let place = if m.op(id) == Op::Phi { m[id].block.0.wrapping_mul(0x9e37_79b9) } else { 0 };
            let hash = hash_value(m.op(id), m.ty(id), m.operands(id)) ^ place;
            let same = |&(known, other): &(u32, Id)| known == hash && is_same(m, other, id);
            match self.others.find_mut(spread_hash(hash), same) {
                Some(entry) => &mut entry.1,
                None => {
                    self.others.insert_unique(spread_hash(hash), (hash, id), |entry| spread_hash(entry.0));
                    return id;
                }
            }
        };
        if !reaches(m, *known, m[id].block) {
            *known = id;
        }
        *known
    }

    /// Some instruction that the walk has passed with this operation, which need not dominate.
    pub fn find(&self, m: &Module, op: Op, ty: Id, args: &[Id]) -> Option<Id> {
        let same = |&other: &Id| m.op(other) == op && m.args(other) == args;
        let hash = || spread_hash(hash_value(op, ty, bytemuck::cast_slice(args)));
        let first = self.first_users.get(newest(args)).get()?;
        Some(first)
            .filter(same)
            .or_else(|| self.others.find(hash(), |entry| same(&entry.1)).map(|entry| entry.1))
    }
}

#[inline(always)]
fn newest(args: &[Id]) -> Id {
    match *args {
        [only] => only,
        [a, b] => a.max(b),
        _ => args.iter().copied().max().unwrap_or_default(),
    }
}

#[inline(always)]
fn is_same(m: &Module, a: Id, b: Id) -> bool {
    (m.op(a), m.ty(a), m[a].arg_count()) == (m.op(b), m.ty(b), m[b].arg_count()) && {
        let (left, right) = (m.operands(a), m.operands(b));
        let swapped = || effects(m.op(a)).has(Props::COMMUTATIVE) && left.iter().eq(right.iter().rev());
        (left.iter().eq(right) || swapped()) && m.same_decorations(a, b)
    }
}

#[inline]
fn hash_value(op: Op, ty: Id, operands: &[u32]) -> u32 {
    match *operands {
        [a, b] if effects(op).has(Props::COMMUTATIVE) => hash_operation(op, ty, [a.min(b), a.max(b)]),
        [a, b] => hash_operation(op, ty, [a, b]),
        _ => hash_operation(op, ty, operands.iter().copied()),
    }
}

/// Whether `value` means in `block` what it would if it were computed there.
#[inline]
fn reaches(m: &Module, value: Id, block: Block) -> bool {
    let home = m[value].block;
    home == block
        || (m.op(value) != Op::Phi
            && m.dominates(home, block)
            && (!m.effects(value).has(Props::CONVERGENT) || has_all_invocations_of(m, home, block)))
}

/// Whether all the invocations that run `block` together ran its dominator `home` together.
fn has_all_invocations_of(m: &Module, home: Block, block: Block) -> bool {
    let region = if m[home].is_loop_header() { home } else { m[home].at.parent };
    m.is_structured() && (region.is_none() || m.construct_contains(region, block))
}
