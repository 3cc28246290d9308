//! Loops of every form. Each ends because of a counter that nothing else writes.

use super::{Builder, Context, Name};
use crate::ast::{Block, Expr, Jump, Kind, Layout, Loop, Stmt, Test, Var};
use crate::types::{BOOL, Scalar, Ty};

/// How often a statement may run in one call of its function.
const MAX_REPEATS: u32 = 60;

/// `for (i = start; i compare bound; i = i step amount)`
struct Count {
    start: Expr,
    compare: &'static str,
    bound: Expr,
    step: &'static str,
    amount: i64,
}

/// Each comparison, its negation, and the comparison of swapped operands.
const COMPARISONS: [[&str; 3]; 12] = [
    ["OpINotEqual", "OpIEqual", "OpINotEqual"],
    ["OpIEqual", "OpINotEqual", "OpIEqual"],
    ["OpULessThan", "OpUGreaterThanEqual", "OpUGreaterThan"],
    ["OpULessThanEqual", "OpUGreaterThan", "OpUGreaterThanEqual"],
    ["OpUGreaterThan", "OpULessThanEqual", "OpULessThan"],
    ["OpUGreaterThanEqual", "OpULessThan", "OpULessThanEqual"],
    ["OpSLessThan", "OpSGreaterThanEqual", "OpSGreaterThan"],
    ["OpSLessThanEqual", "OpSGreaterThan", "OpSGreaterThanEqual"],
    ["OpSGreaterThan", "OpSLessThanEqual", "OpSLessThan"],
    ["OpSGreaterThanEqual", "OpSLessThan", "OpSLessThanEqual"],
    ["OpFOrdLessThan", "OpFUnordGreaterThanEqual", "OpFOrdGreaterThan"],
    ["OpFUnordGreaterThanEqual", "OpFOrdLessThan", "OpFUnordLessThanEqual"],
];

fn related(compare: &str, column: usize) -> &'static str {
    COMPARISONS.iter().find(|row| row[0] == compare).expect("a listed comparison")[column]
}

impl Builder {
    /// A count of about `trips`, which ends whether it is tested before or after the step.
    fn count(&mut self, ty: &Ty, trips: i64) -> Count {
        let number = |value: i64| Expr::number(ty, value).pin();
        let fixed = |start, compare, bound, step, amount| Count {
            start: number(start),
            compare,
            bound: number(bound),
            step,
            amount,
        };
        if ty.scalar().is_float() {
            return fixed(0, "OpFOrdLessThan", trips, "OpFAdd", 1);
        }
        let (stride, start) = (self.pick(&[1, 1, 2, 3]), self.rng.i64(-3..4));
        let slack = self.rng.i64(0..stride);
        let (span, positive_span) = (trips * stride, trips.max(1) * stride);
        let lowest = -1i64 << (ty.scalar().bits() - 1);
        match self.below(16) {
            0 => fixed(start, "OpSLessThan", start + span - slack, "OpIAdd", stride),
            1 => fixed(start, "OpSLessThanEqual", start + span - 1, "OpIAdd", stride),
            2 => fixed(start + span - slack, "OpSGreaterThan", start, "OpISub", stride),
            3 => fixed(trips - 1, "OpSGreaterThanEqual", 0, "OpIAdd", -1),
            4 => fixed(start, "OpINotEqual", start + positive_span, "OpIAdd", stride),
            5 => fixed(1, "OpULessThan", 1 << trips.min(5), "OpShiftLeftLogical", 1),
            6 => fixed((1 << trips.min(5)) - 1, "OpUGreaterThan", 0, "OpShiftRightLogical", 1),
            // These two end by wrapping around.
            7 => fixed(trips - 1, "OpULessThanEqual", trips, "OpISub", 1),
            8 => fixed(lowest.wrapping_sub(positive_span), "OpSGreaterThan", 0, "OpIAdd", stride),
            9 => Count {
                start: self.expr(ty, 1).guard("OpBitwiseAnd", 3),
                ..fixed(0, "OpSLessThan", trips, "OpIAdd", 1)
            },
            10..13 => {
                let compare = self.word("OpULessThan OpSLessThan OpSLessThanEqual");
                Count {
                    bound: self.expr(ty, 1).guard("OpBitwiseAnd", 3),
                    ..fixed(0, compare, 0, "OpIAdd", 1)
                }
            }
            _ => fixed(0, self.word("OpULessThan OpSLessThan"), trips, "OpIAdd", 1),
        }
    }

    fn counter_test(&mut self, counter: Var, count: &Count, is_uniform: bool) -> Test {
        let expected = self.chance(70);
        let mut compare = if expected { count.compare } else { related(count.compare, 1) };
        let mut operands = vec![self.whole(counter), count.bound.clone()];
        if self.chance(20) {
            compare = related(compare, 2);
            operands.reverse();
        }
        let mut condition = Expr::op(compare, &BOOL, operands).pin();
        if self.chance(20) {
            let is_branchy = !self.context.needs_straight && self.chance(60);
            let extra =
                self.scoped(|context| context.is_converged = false, |this| this.condition(is_uniform));
            let mut args = vec![condition, extra];
            self.rng.shuffle(&mut args);
            condition = match is_branchy {
                true => Expr::new(&BOOL, Kind::ShortCircuit { decided_by: !expected }, args),
                false => Expr::op(if expected { "OpLogicalAnd" } else { "OpLogicalOr" }, &BOOL, args),
            };
        }
        condition.style = self.rng.u8(..);
        Test { condition: condition.pin(), expected }
    }

    pub(super) fn looping(&mut self) -> Option<Stmt> {
        let trips = self.pick(&[0, 1, 2, 2, 3, 3, 4, 4, 5, 9, 17]);
        let repeats = self.context.repeats * trips.max(3);
        if repeats > MAX_REPEATS {
            return None;
        }
        let is_uniform = self.stays_uniform();
        let enter = |context: &mut Context| {
            context.enter(is_uniform);
            context.jumps.clear();
            context.repeats = repeats;
        };
        let outer = self.context.visible.len();
        let (it, names) = self.scoped(enter, |this| {
            let it = this.loop_parts(trips.into(), is_uniform);
            (it, this.context.visible.split_off(outer))
        });
        // What the loop defines is used after it, where those values are no longer uniform.
        if self.chance(50) {
            self.context.visible.extend(names.into_iter().map(|name| Name { is_uniform: false, ..name }));
        }
        Some(Stmt::Loop(Box::new(it)))
    }

    /// Statements that nothing may jump out of: those before the top test, or in the continue construct.
    fn sealed(&mut self, percent: u32) -> Block {
        let (outer, count) = (self.context.clone(), if self.chance(percent) { 1 + self.below(2) } else { 0 });
        self.context.forbid_exits();
        let block = self.statements(count);
        self.context = Context { visible: std::mem::take(&mut self.context.visible), ..outer };
        block
    }

    fn loop_parts(&mut self, trips: i64, is_uniform: bool) -> Loop {
        let mut it = Loop {
            label: self.label(),
            layout: self.pick(
                &[[Layout::EmptyHeader; 6].as_slice(), &[Layout::TestInHeader; 3], &[Layout::SingleBlock]]
                    .concat(),
            ),
            control: self.word("None None None Unroll Unroll DontUnroll"),
            init: Vec::new(),
            head: Vec::new(),
            top: None,
            body: Vec::new(),
            tail: Vec::new(),
            bottom: None,
        };
        let is_single_block = it.layout == Layout::SingleBlock;
        self.context.needs_straight = it.layout != Layout::EmptyHeader;
        let mut late_step = None;
        if self.chance(15) {
            // `do {} while (false)`, or a loop whose body ends in a break.
            let expected = self.rng.bool();
            it.bottom = Some(Test { condition: Expr::boolean(!expected).pin(), expected });
        } else {
            let scalar = if self.chance(80) {
                self.integer_scalar()
            } else {
                self.scalar_where(|it| it != Scalar::Bool).unwrap()
            };
            let ty = Ty::Lanes(scalar, 1);
            let count = self.uniform_if(is_uniform, |this| this.count(&ty, trips));
            let storage = self.local_storage();
            let counter = self.variable(ty, storage, &[]);
            self.context.visible.push(Name { is_uniform, ..Name::read_only(counter) });
            let place = self.whole(counter);
            it.init.push(Stmt::Store { place: place.clone(), value: count.start.clone() });
            let step = Stmt::Store { value: place.clone().guard(count.step, count.amount).freeze(), place };
            if self.chance(20) {
                it.head.push(step)
            } else {
                late_step = Some(step)
            }
            let test = Some(self.counter_test(counter, &count, is_uniform));
            match if is_single_block { 0 } else { self.below(10) } {
                0..2 => it.bottom = test,
                2..4 => it.body.push(Stmt::Jump { to: Jump::Break(it.label), unless: test }),
                _ => it.top = test,
            }
        }
        it.head.extend(self.sealed(25));
        self.context.needs_straight = is_single_block;
        if is_single_block {
            self.context.forbid_exits();
        } else {
            self.context.jumps = vec![Jump::Break(it.label), Jump::Continue(it.label)];
        }
        let count = 1 + self.below(4);
        it.body.extend(self.statements(count));
        if self.chance(50) {
            it.body.push(self.observe(0));
        }
        it.body.extend(self.arm(12));
        it.tail = self.sealed(25);
        let position = self.below(it.tail.len() as u32 + 1) as usize;
        it.tail.splice(position..position, late_step);
        it
    }
}
