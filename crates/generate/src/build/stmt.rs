//! Statements other than loops.

use super::expr::extract;
use super::{Builder, Context, Name};
use crate::ast::{Block, Case, Expr, Jump, Kind, Label, Stage, Stmt, Storage, Test};
use crate::types::{BOOL, Ty, UINT};

const MAX_NESTING: u32 = 5;

impl Context {
    /// Enters a construct. Where invocations part, none may leave until they have met again.
    pub(super) fn enter(&mut self, is_uniform: bool) {
        self.nesting += 1;
        if self.is_converged && !is_uniform {
            self.is_converged = false;
            self.forbid_exits();
        }
    }

    pub(super) fn forbid_exits(&mut self) {
        self.jumps.clear();
        self.may_return = false;
    }
}

impl Builder {
    pub(super) fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels
    }

    /// Up to `count` statements, whose names stay visible.
    pub(super) fn statements(&mut self, count: u32) -> Block {
        let mut block = Vec::new();
        while block.len() < count as usize && (self.budget > 0 || block.is_empty()) {
            self.budget = self.budget.saturating_sub(1);
            let stmt = loop {
                if let Some(stmt) = self.try_statement() {
                    break stmt;
                }
            };
            block.push(stmt);
        }
        block
    }

    /// The arm of a branch, which may end in an exit.
    pub(super) fn arm(&mut self, exit_percent: u32) -> Block {
        let count = self.pick(&[0, 1, 1, 1, 2, 2, 3, 4]);
        let mut block = self.statements(count);
        if self.chance(exit_percent) {
            block.extend(self.exit());
        }
        block
    }

    fn exit(&mut self) -> Option<Stmt> {
        let is_in_helper = self.result.is_some();
        match self.below(10) {
            0 if self.context.may_discard && self.context.may_return => Some(Stmt::Discard),
            0..7 if !self.context.jumps.is_empty() => {
                Some(Stmt::Jump { to: self.pick(&self.context.jumps.clone()), unless: None })
            }
            _ if self.context.may_return && (is_in_helper || self.chance(50)) => {
                Some(Stmt::Return(self.result.clone().map(|ty| self.expr(&ty, 1))))
            }
            _ => None,
        }
    }

    fn depth(&mut self) -> u32 {
        self.pick(&[0, 1, 1, 2, 2, 3])
    }

    fn try_statement(&mut self) -> Option<Stmt> {
        let depth = self.depth();
        let may_nest = !self.context.needs_straight && self.context.nesting < MAX_NESTING && self.budget > 0;
        match self.below(100) {
            0..12 => Some(self.local()),
            12..36 => self.assignment(depth),
            36..48 => Some(self.observe(depth)),
            48..52 => {
                let to = self.destination()?;
                Some(Stmt::Copy { from: self.place_of(&to.ty, |_, name| name.is_readable)?, to })
            }
            52..54 => self.chain(),
            54..60 => self.call(None, depth.min(1)).map(Stmt::Evaluate),
            60..63 => self.effect(),
            63..66 if !self.context.needs_uniform => {
                let ty = self.any_type();
                let value = self.collective(&ty, depth.min(1))?;
                Some(self.record(value))
            }
            66..79 if may_nest => Some(self.selection()),
            79..84 if may_nest => Some(self.switch()),
            84..95 if may_nest => self.looping(),
            95.. if !self.context.needs_straight => {
                let to = self.pick_any(&self.context.jumps.clone())?;
                let condition = self.condition(self.context.is_converged);
                Some(Stmt::Jump { to, unless: Some(Test { condition, expected: self.rng.bool() }) })
            }
            _ => None,
        }
    }

    pub(super) fn local_storage(&mut self) -> Storage {
        if self.chance(self.ssa_share) { Storage::Register } else { Storage::Function }
    }

    pub(super) fn local(&mut self) -> Stmt {
        let (ty, depth) = (self.any_type(), self.depth());
        let value = self.expr(&ty, depth);
        let var = match self.local_storage() {
            _ if self.chance(20) => self.declare(ty, Storage::Value, &[], Name::read_only),
            storage => self.declare(ty, storage, &[], Name::mutable),
        };
        // Left to its initializer, a variable must still start afresh on each call.
        if self.program.variables[var].has_initializer && self.chance(70) {
            return Stmt::Evaluate(value);
        }
        Stmt::Store { place: self.whole(var), value }
    }

    fn destination(&mut self) -> Option<Expr> {
        let near = if self.chance(30) { self.near_last_written(|name| name.is_writable) } else { None };
        let place = match near {
            Some(place) => place,
            None => {
                let name = self.name_where(|_, name| name.is_writable)?;
                self.place_in(name.var, None)
            }
        };
        self.last_written = Some(place.clone());
        Some(place)
    }

    fn assignment(&mut self, depth: u32) -> Option<Stmt> {
        let earlier = self.last_written.clone();
        let place = self.destination()?;
        let written = std::mem::replace(&mut self.last_written, earlier);
        if self.chance(35) {
            self.last_written.clone_from(&written);
        }
        let value = self.expr(&place.ty, depth);
        self.last_written = written;
        Some(Stmt::Store { place, value })
    }

    fn chain(&mut self) -> Option<Stmt> {
        let name = self.name_where(|this, name| {
            !matches!(this.storage(name.var), Storage::Value | Storage::Register | Storage::Chain(_))
        })?;
        let place = self.place_in(name.var, None);
        let var = self.variable(place.ty.clone(), Storage::Chain(name.var), &[]);
        self.context.visible.push(Name { var, is_uniform: false, ..name });
        Some(Stmt::Chain { name: var, place })
    }

    /// Mixes something into the trace.
    pub(super) fn observe(&mut self, depth: u32) -> Stmt {
        let value = match self.name_where(|_, name| name.is_readable && !name.is_uniform) {
            Some(name) if depth == 0 => Expr { pinned: false, ..self.place_in(name.var, None) },
            _ => {
                let ty = self.any_type();
                self.expr(&ty, depth)
            }
        };
        self.record(value)
    }

    /// Mixes one leaf of the value into the trace, which leaves the others dead.
    pub(super) fn record(&mut self, mut value: Expr) -> Stmt {
        while value.ty.part_count() > 0 {
            let index = self.below(value.ty.part_count());
            value = extract(value, index);
        }
        let place = self.whole(self.trace);
        let scaled = Expr::op("OpIMul", &UINT, vec![place.clone(), Expr::number(&UINT, 31)]);
        Stmt::Store { place, value: Expr::op("OpIAdd", &UINT, vec![self.digest(value), scaled]) }
    }

    fn effect(&mut self) -> Option<Stmt> {
        let semantics = self.pick(&[0x48, 0x108, 0x148]);
        let stage = self.program.stage;
        match stage {
            Stage::Fragment if self.context.nesting > 0 => Some(Stmt::Demote),
            Stage::Compute { .. } if self.chance(50) => {
                Some(Stmt::Barrier { waits: self.is_converged() && self.chance(60), semantics })
            }
            Stage::Compute { .. } => {
                // Each counter has one operation, and the order of its uses cannot be seen.
                let index = self.below(3);
                let opcode = ["OpAtomicIAdd", "OpAtomicUMax", "OpAtomicXor"][index as usize];
                let path = vec![Expr::number(&UINT, index.into()).pin()];
                let args =
                    vec![Expr::new(&UINT, Kind::Place(self.counters?), path).pin(), self.expr(&UINT, 1)];
                Some(Stmt::Evaluate(Expr::new(&UINT, Kind::Atomic { opcode, semantics: 0 }, args)))
            }
            _ => None,
        }
    }

    /// Whether the next construct keeps the invocations together.
    pub(super) fn stays_uniform(&mut self) -> bool {
        self.context.is_converged && self.chance(55)
    }

    pub(super) fn uniform_if<T>(&mut self, is_uniform: bool, make: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|context| context.needs_uniform = is_uniform, make)
    }

    pub(super) fn condition(&mut self, is_uniform: bool) -> Expr {
        if self.chance(8) {
            return Expr { style: self.rng.u8(..), ..Expr::boolean(self.rng.bool()) };
        }
        let depth = 1 + self.below(2);
        self.uniform_if(is_uniform, |this| this.expr(&BOOL, depth))
    }

    /// An arm of an `if` or a `switch`, which `Jump::Break(label)` leaves.
    fn arm_of(&mut self, label: Option<Label>, is_uniform: bool, exit_percent: u32) -> Block {
        let enter = |context: &mut Context| {
            context.enter(is_uniform);
            context.jumps.extend(label.map(Jump::Break));
        };
        self.scoped(enter, |this| this.arm(exit_percent))
    }

    fn selection(&mut self) -> Stmt {
        let (label, is_uniform) = (self.label(), self.stays_uniform());
        let condition = self.condition(is_uniform);
        let target = self.chance(15).then_some(label);
        let mut then = self.arm_of(target, is_uniform, 35);
        let otherwise = match self.below(20) {
            0..9 => self.arm_of(target, is_uniform, 20),
            9 => then.iter().filter(|stmt| self.may_repeat(stmt)).cloned().collect(),
            _ => Vec::new(),
        };
        // What a branch tested is known inside it.
        if self.chance(15)
            && matches!(condition.kind, Kind::Op(..))
            && (is_uniform || !self.context.is_converged)
        {
            let known = self.pick_any(&condition.args).filter(|arg| !arg.pinned && self.rng.bool());
            then.insert(0, self.record(known.unwrap_or(condition.clone())));
        }
        Stmt::If {
            label,
            condition,
            control: self.word("None None None Flatten DontFlatten"),
            then,
            otherwise,
        }
    }

    /// A chain has one definition, since pointers cannot meet in a phi.
    fn may_repeat(&self, stmt: &Stmt) -> bool {
        matches!(stmt, Stmt::Store { .. } | Stmt::Copy { .. } | Stmt::Evaluate(_) | Stmt::Return(_))
    }

    fn switch(&mut self) -> Stmt {
        let (label, is_uniform) = (self.label(), self.stays_uniform());
        let ty = Ty::Lanes(self.integer_scalar(), 1);
        let selector = self.uniform_if(is_uniform, |this| match this.below(10) {
            0..2 => Expr::number(&ty, this.below(4).into()),
            2 => this.expr(&ty, 1),
            _ => Expr::op(
                "OpBitwiseAnd",
                &ty,
                vec![this.expr(&ty, 1), Expr::number(&ty, this.pick(&[3, 3, 7]))],
            ),
        });
        let mut literals = vec![0, 1, 2, 3];
        self.rng.shuffle(&mut literals);
        literals.splice(..0, [-1, 7, 6, 5]);
        let count = 1 + self.below(4);
        let default = self.below(count + 1);
        let case = |index| {
            let taken = if index == default { 0 } else { self.pick(&[1, 1, 2]) };
            Case {
                literals: literals.split_off(literals.len() - taken),
                body: self.arm_of(Some(label), is_uniform, 25),
                falls_through: self.chance(35),
            }
        };
        Stmt::Switch { label, selector, cases: (0..count).map(case).collect() }
    }
}
