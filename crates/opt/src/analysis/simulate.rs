//! Runs the part of a loop that depends on constants alone.
//!
//! The state is the header's phis. Anything else is evaluated on demand, so a loop whose exit test
//! reads memory costs a few steps, whatever its size.

use smallvec::SmallVec;
use spirhone_ir::cfg::ExitTest;
use spirhone_ir::{Block, Flags, Id, Lanes, Module, SparseTable, eval};
use spirhone_spirv::Op;

use super::FloatModes;

/// How far operands are followed.
const MAX_DEPTH: u32 = 24;

#[derive(Default)]
pub struct Simulator {
    header: Block,
    floats: FloatModes,
    /// The index of the value in this iteration, for what has been looked at.
    known: SparseTable<Id, Option<u32>>,
    values: Vec<Lanes>,
    /// The phis of the header that have a value.
    state: Vec<(Id, Lanes)>,
    /// The state is not filled in yet, since most loops show in their first iteration that nothing is known.
    is_first: bool,
    next: Vec<(Id, Lanes)>,
}

impl Simulator {
    /// Starts the first iteration.
    pub fn enter(&mut self, floats: FloatModes, header: Block) {
        (self.header, self.floats, self.is_first) = (header, floats, true);
        self.state.clear();
        self.restart();
    }

    fn restart(&mut self) {
        self.known.clear();
        self.values.clear();
        for (phi, value) in &self.state {
            self.known.set(*phi, Some(self.values.len() as u32));
            self.values.push(*value);
        }
    }

    /// Keeps the phis that have a value now and one for the next iteration, if `keeps` takes the two.
    /// Returns whether all of them do.
    fn step(&mut self, m: &Module, keeps: impl Fn(&Lanes, &Lanes) -> bool) -> bool {
        let header = &m[self.header];
        let back = header.preds().iter().position(|&pred| m[pred].at.index >= header.at.index);
        let mut all = true;
        self.next.clear();
        for phi in m.phis(self.header) {
            let Some(now) = self.index_of(m, phi, 0) else { continue };
            match back.and_then(|back| self.index_of(m, m.arg(phi, back), 0)) {
                Some(next) if keeps(&self.values[now], &self.values[next]) => {
                    self.next.push((phi, self.values[next]))
                }
                _ => all = false,
            }
        }
        std::mem::swap(&mut self.state, &mut self.next);
        self.is_first = false;
        self.restart();
        all
    }

    pub fn advance(&mut self, m: &Module) {
        self.step(m, |_, _| true);
    }

    /// The phis that keep their first value for ever, given that the others of them do.
    pub fn constant_phis(&mut self, m: &Module) -> impl Iterator<Item = Id> + '_ {
        let is_settled = (0..8).any(|_| self.step(m, |now, next| now == next) || self.state.is_empty());
        self.state.iter().map(|entry| entry.0).filter(move |_| is_settled)
    }

    /// Whether this iteration gets past `test`, if that is known.
    pub fn stays(&mut self, m: &Module, test: ExitTest) -> Option<bool> {
        let condition = self.index_of(m, m.arg(m.terminator(test.block), 0), 0)?;
        Some((self.values[condition].bits[0] == 1) == (test.stay == 0))
    }

    /// How often `test` stays before it leaves, if that is known and at most `limit`.
    pub fn repeats(&mut self, m: &Module, test: ExitTest, limit: u32) -> Option<u32> {
        for repeats in 0..=limit {
            if !self.stays(m, test)? {
                return Some(repeats);
            }
            self.advance(m);
        }
        None
    }

    pub fn is_known(&mut self, m: &Module, id: Id) -> bool {
        self.index_of(m, id, 0).is_some()
    }

    fn index_of(&mut self, m: &Module, id: Id, depth: u32) -> Option<usize> {
        let id = m.resolve(id);
        if let Some(known) = self.known.get(id) {
            return known.map(|index| index as usize);
        }
        // Set first, so that the phis of an inner loop end the search.
        self.known.set(id, None);
        let value = self.compute(m, id, depth)?;
        self.known.set(id, Some(self.values.len() as u32));
        self.values.push(value);
        Some(self.values.len() - 1)
    }

    fn compute(&mut self, m: &Module, id: Id, depth: u32) -> Option<Lanes> {
        let (op, block) = (m.op(id), m[id].block);
        if block.is_none() {
            return m.constant_lanes(id);
        }
        if block == self.header && op == Op::Phi {
            return m.constant_lanes(entry_value(m, id).filter(|_| self.is_first)?);
        }
        if depth > MAX_DEPTH || m[id].flags.contains(Flags::DECORATED) {
            return None;
        }
        let shape = m.shape_of(id).filter(|shape| self.floats.is_ieee(shape.scalar))?;
        match op {
            Op::Phi if !m.starts_cycle(block) => {
                let mut value = None;
                for (&arg, &pred) in m.args(id).iter().zip(m[block].preds()) {
                    if self.may_take(m, pred, block, depth + 1) {
                        let arrived = self.index_of(m, arg, depth + 1).map(|index| self.values[index])?;
                        value = Some(value.unwrap_or(arrived)).filter(|&first| first == arrived);
                        value?;
                    }
                }
                value
            }
            Op::CopyObject => self.index_of(m, m.arg(id, 0), depth + 1).map(|index| self.values[index]),
            Op::CompositeExtract if shape.count() == 1 && m.lits(id).len() == 1 => {
                let vector = self.index_of(m, m.arg(id, 0), depth + 1)?;
                Some(Lanes::splat(shape, self.values[vector].bits[m.lits(id)[0] as usize]))
            }
            _ if eval::supports(op) => {
                // Most loops are bounded by one of these, which saves a look at the other operands.
                let is_opaque =
                    |&arg: &Id| matches!(m.op(arg), Op::Load | Op::SpecConstant | Op::SpecConstantOp);
                if m.args(id).iter().any(is_opaque) {
                    return None;
                }
                if let (1, &[x, y]) = (shape.count(), m.args(id)) {
                    let [x, y] = [self.index_of(m, x, depth + 1)?, self.index_of(m, y, depth + 1)?];
                    let (x, y) = (&self.values[x], &self.values[y]);
                    if let Some(bits) =
                        eval::on_two_integers(op, shape, [(x.shape, x.bits[0]), (y.shape, y.bits[0])])
                    {
                        return Some(Lanes::splat(shape, bits));
                    }
                }
                let mut args: SmallVec<[Lanes; 3]> = SmallVec::new();
                for &arg in m.args(id) {
                    let index = self.index_of(m, arg, depth + 1)?;
                    args.push(self.values[index]);
                }
                eval::evaluate(op, shape, &args)
                    .ok()
                    .filter(|_| args.iter().all(|arg| self.floats.is_ieee(arg.shape.scalar)))
            }
            _ => None,
        }
    }

    /// False if a known branch between the dominator of `block` and `pred` goes the other way.
    fn may_take(&mut self, m: &Module, pred: Block, block: Block, depth: u32) -> bool {
        let (mut from, mut to) = (pred, block);
        for _ in 0..8 {
            if m[from].succs().len() > 1 {
                let choice = self.index_of(m, m.arg(m.terminator(from), 0), depth);
                if choice.is_some_and(|index| m.target_for(from, self.values[index].bits[0]) != to) {
                    return false;
                }
            }
            match m[from].preds() {
                &[only] if from != m[block].at.idom => (from, to) = (only, from),
                _ => break,
            }
        }
        m[pred].at.reachable
    }
}

/// The value that a phi of a loop's header has on every edge from outside.
pub fn entry_value(m: &Module, phi: Id) -> Option<Id> {
    let header = &m[m[phi].block];
    let outside = m
        .args(phi)
        .iter()
        .zip(header.preds())
        .filter(|edge| m[*edge.1].at.index < header.at.index && m[*edge.1].at.reachable);
    let mut values = outside.map(|edge| m.resolve(*edge.0));
    values.next().filter(|&first| values.all(|value| value == first))
}
