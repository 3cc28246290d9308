//! Cuts a failing program down, one edit at a time.

use crate::ast::{Block, Expr, Kind, Program, Stmt, Test};

impl Program {
    /// A smaller program for which `fails` still holds. `fails` is given assembly text.
    pub fn shrink(&self, mut fails: impl FnMut(&str) -> bool) -> Program {
        let mut best = self.clone();
        let mut text = best.assembly();
        loop {
            let length = text.len();
            // Statements first: each one that goes saves trying all its expressions.
            for expressions in [false, true] {
                let mut index = 0;
                while let Some(candidate) = (Editor { skip: index, expressions }).apply(&best) {
                    let candidate_text = candidate.assembly();
                    if candidate_text == text || fails(&candidate_text) {
                        (best, text) = (candidate, candidate_text);
                    } else {
                        index += 1;
                    }
                }
            }
            if text.len() >= length {
                return best;
            }
        }
    }
}

/// Walks the possible edits in a fixed order and makes one. Every edit leaves fewer edits to make.
struct Editor {
    skip: usize,
    expressions: bool,
}

impl Editor {
    fn apply(mut self, program: &Program) -> Option<Program> {
        let mut program = program.clone();
        let edited = program.functions.iter_mut().rev().any(|function| {
            self.block(&mut function.body) || function.result.as_mut().is_some_and(|result| self.expr(result))
        });
        edited.then_some(program)
    }

    fn is_due(&mut self) -> bool {
        self.skip = self.skip.wrapping_sub(1);
        self.skip == usize::MAX
    }

    fn block(&mut self, block: &mut Block) -> bool {
        for index in (0..block.len()).rev() {
            if !self.expressions && !is_pinned(&block[index]) {
                if self.is_due() {
                    block.remove(index);
                    return true;
                }
                if let Some(inner) = children(&mut block[index]).0.into_iter().find(|_| self.is_due()) {
                    let inner = std::mem::take(inner);
                    block.splice(index..=index, inner.into_iter().filter(|stmt| !is_pinned(stmt)));
                    return true;
                }
                if let Stmt::Switch { cases, .. } = &mut block[index]
                    && let Some(case) = (0..cases.len()).find(|_| self.is_due())
                {
                    cases.remove(case);
                    return true;
                }
            }
            let (blocks, exprs) = children(&mut block[index]);
            if blocks.into_iter().any(|inner| self.block(inner)) || exprs.into_iter().any(|e| self.expr(e)) {
                return true;
            }
        }
        false
    }

    fn expr(&mut self, expr: &mut Expr) -> bool {
        if !self.expressions {
            return false;
        }
        if !expr.pinned && !matches!(expr.kind, Kind::Constant(_)) {
            if let Some(number) = [0, 1].into_iter().find(|_| self.is_due()) {
                *expr = Expr::number(&expr.ty, number);
                return true;
            }
            let mut inner = Vec::new();
            free_descendants(expr, &mut inner);
            if let Some(inner) = inner.into_iter().find(|inner| inner.ty == expr.ty && self.is_due()) {
                *expr = inner.clone();
                return true;
            }
        }
        expr.args.iter_mut().any(|arg| self.expr(arg))
    }
}

fn free_descendants<'a>(expr: &'a Expr, found: &mut Vec<&'a Expr>) {
    for arg in &expr.args {
        if !arg.pinned {
            found.push(arg);
        }
        free_descendants(arg, found);
    }
}

/// Whether a loop needs the statement in order to end.
fn is_pinned(stmt: &Stmt) -> bool {
    match stmt {
        Stmt::Store { value, .. } => value.pinned,
        Stmt::Jump { unless: Some(test), .. } => test.condition.pinned,
        _ => false,
    }
}

fn children(stmt: &mut Stmt) -> (Vec<&mut Block>, Vec<&mut Expr>) {
    fn condition(test: &mut Option<Test>) -> impl Iterator<Item = &mut Expr> {
        test.iter_mut().map(|test| &mut test.condition)
    }
    match stmt {
        Stmt::Store { place: first, value: second } | Stmt::Copy { to: first, from: second } => {
            (vec![], vec![first, second])
        }
        Stmt::Chain { place: expr, .. } | Stmt::Evaluate(expr) | Stmt::Return(Some(expr)) => {
            (vec![], vec![expr])
        }
        Stmt::If { condition, then, otherwise, .. } => (vec![then, otherwise], vec![condition]),
        Stmt::Switch { selector, cases, .. } => {
            (cases.iter_mut().map(|case| &mut case.body).collect(), vec![selector])
        }
        Stmt::Loop(it) => (
            vec![&mut it.body, &mut it.head, &mut it.tail],
            condition(&mut it.top).chain(condition(&mut it.bottom)).collect(),
        ),
        Stmt::Jump { unless, .. } => (vec![], condition(unless).collect()),
        Stmt::Barrier { .. } | Stmt::Demote | Stmt::Return(None) | Stmt::Discard => (vec![], vec![]),
    }
}
