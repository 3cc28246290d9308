//! Statements and control flow. Each branch carries the state of the SSA variables, and each join makes
//! phis for those that differ.

use super::declare::literal;
use super::{Emitter, Id, State};
use crate::ast::{Case, Expr, Jump, Label, Layout, Loop, Stmt, Storage, Test};
use crate::types::{BOOL, Ty};

pub(super) struct Construct {
    label: Label,
    merge: Id,
    is_switch: bool,
    continue_target: Option<Id>,
}

impl Emitter<'_> {
    pub(super) fn open(&mut self, label: Id) {
        self.line(format!("{label} = OpLabel"));
        self.block = Some(label);
    }

    fn terminate(&mut self, line: String, targets: &[Id]) {
        let block = self.block.take().expect("an open block");
        for &target in targets {
            self.edges.entry(target).or_default().push((block, self.state.clone()));
        }
        self.line(line);
    }

    fn branch(&mut self, target: Id) {
        if self.block.is_some() {
            self.terminate(format!("OpBranch {target}"), &[target]);
        }
    }

    fn branch_on(&mut self, condition: Id, expected: bool, matching: Id, other: Id) {
        let [yes, no] = if expected { [matching, other] } else { [other, matching] };
        self.terminate(format!("OpBranchConditional {condition} {yes} {no}"), &[yes, no]);
    }

    fn phi(&mut self, ty: &Ty, entries: &[(Id, Id)]) -> Id {
        self.op("OpPhi", ty, &entries.iter().flat_map(|&(value, block)| [value, block]).collect::<Vec<_>>())
    }

    /// Opens a block, and says whether anything branches to it.
    fn join(&mut self, label: Id) -> bool {
        self.open(label);
        let Some(edges) = self.edges.remove(&label) else { return false };
        for (var, variable) in self.program.variables.iter().enumerate() {
            let entries: Option<Vec<_>> =
                edges.iter().map(|(block, state)| Some((state[var]?, *block))).collect();
            self.state[var] = entries.map(|entries| {
                let wants_trivial_phi = variable.storage == Storage::Register && var.is_multiple_of(5);
                let differs = entries.iter().any(|entry| entry.0 != entries[0].0);
                if differs || wants_trivial_phi { self.phi(&variable.ty, &entries) } else { entries[0].0 }
            });
        }
        true
    }

    /// Opens the merge block of a construct whose header had the state `header`.
    fn merge(&mut self, label: Id, header: State) {
        self.state = header;
        // A continue construct may not hold an exit, even one that is never reached.
        if !self.join(label) && !self.program.keeps_dead_code && self.continue_depth == 0 {
            self.terminate("OpUnreachable".into(), &[]);
        }
    }

    /// Runs `body` if the condition is as expected.
    pub(super) fn when(&mut self, condition: Id, expected: bool, body: impl FnOnce(&mut Self)) {
        let (arm, merge) = (self.fresh(), self.fresh());
        self.line(format!("OpSelectionMerge {merge} None"));
        self.branch_on(condition, expected, arm, merge);
        self.join(arm);
        body(self);
        self.branch(merge);
        self.join(merge);
    }

    pub(super) fn choose(&mut self, condition: &Expr, yes: &Expr, no: &Expr) -> Id {
        let condition = self.expr(condition);
        let [then, otherwise, merge] = [(); 3].map(|()| self.fresh());
        self.line(format!("OpSelectionMerge {merge} None"));
        self.branch_on(condition, true, then, otherwise);
        let entries = [(then, yes), (otherwise, no)].map(|(label, arm)| {
            self.join(label);
            let entry = (self.expr(arm), self.block.unwrap());
            self.branch(merge);
            entry
        });
        self.join(merge);
        self.phi(&yes.ty, &entries)
    }

    pub(super) fn short_circuit(&mut self, decided_by: bool, first: &Expr, second: &Expr) -> Id {
        let condition = self.expr(first);
        let known = if first.style & 1 == 0 { condition } else { self.constant(&BOOL, decided_by.into()) };
        let mut entries = vec![(known, self.block.unwrap())];
        self.when(condition, !decided_by, |this| entries.push((this.expr(second), this.block.unwrap())));
        self.phi(&BOOL, &entries)
    }

    pub(super) fn leave(&mut self, result: Option<&Expr>) {
        let line = result.map_or("OpReturn".into(), |result| format!("OpReturnValue {}", self.expr(result)));
        self.terminate(line, &[]);
    }

    pub(super) fn statements(&mut self, block: &[Stmt]) {
        for stmt in block {
            if self.block.is_some() {
                self.statement(stmt);
            }
        }
    }

    fn statement(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Store { place, value } => {
                let value = self.expr(value);
                self.store(place, value);
            }
            Stmt::Copy { to, from } => self.copy(to, from),
            Stmt::Chain { name, place } => self.state[*name] = self.address(place, 0),
            Stmt::Evaluate(expr) => _ = self.expr(expr),
            Stmt::Barrier { waits, semantics } => self.barrier(*waits, *semantics),
            Stmt::Demote => {
                self.capabilities.insert("DemoteToHelperInvocation");
                self.line("OpDemoteToHelperInvocation".into());
            }
            Stmt::If { label, condition, control, then, otherwise } => {
                self.selection(*label, condition, control, [then, otherwise]);
            }
            Stmt::Switch { label, selector, cases } => self.switch(*label, selector, cases),
            Stmt::Loop(it) => self.looping(it),
            Stmt::Jump { to, unless } => self.jump(*to, unless.as_ref()),
            Stmt::Return(result) => self.leave(result.as_ref()),
            Stmt::Discard if self.program.version >= 6 => self.terminate("OpTerminateInvocation".into(), &[]),
            Stmt::Discard => self.terminate("OpKill".into(), &[]),
        }
    }

    fn selection(&mut self, label: Label, condition: &Expr, control: &str, arms: [&[Stmt]; 2]) {
        let condition = self.expr(condition);
        let (then, merge) = (self.fresh(), self.fresh());
        let otherwise = if arms[1].is_empty() { merge } else { self.fresh() };
        let header = self.state.clone();
        self.line(format!("OpSelectionMerge {merge} {control}"));
        self.branch_on(condition, true, then, otherwise);
        self.constructs.push(Construct { label, merge, is_switch: false, continue_target: None });
        for (start, arm) in [then, otherwise].into_iter().zip(arms).filter(|(start, _)| *start != merge) {
            self.join(start);
            self.statements(arm);
            self.branch(merge);
        }
        self.constructs.pop();
        self.merge(merge, header);
    }

    fn switch(&mut self, label: Label, selector: &Expr, cases: &[Case]) {
        let value = self.expr(selector);
        let mut starts: Vec<Id> = (0..=cases.len()).map(|_| self.fresh()).collect();
        let merge = starts[cases.len()];
        let default = starts[cases.iter().position(|case| case.literals.is_empty()).unwrap_or(cases.len())];
        let mut line = format!("OpSwitch {value} {default}");
        for (case, start) in cases.iter().zip(&starts) {
            for &number in &case.literals {
                line += &format!(" {} {start}", literal(selector.ty.scalar(), number as u64));
            }
        }
        let header = self.state.clone();
        self.line(format!("OpSelectionMerge {merge} None"));
        self.terminate(line, &starts[..cases.len() + usize::from(default == merge)]);
        self.constructs.push(Construct { label, merge, is_switch: true, continue_target: None });
        for case in cases {
            self.join(starts.remove(0));
            self.statements(&case.body);
            self.branch(if case.falls_through { starts[0] } else { merge });
        }
        self.constructs.pop();
        self.merge(merge, header);
    }

    /// Where the jump goes, if the structure rules allow it from here.
    fn jump_target(&self, jump: Jump) -> Option<Id> {
        let (Jump::Break(label) | Jump::Continue(label)) = jump;
        let depth = self.constructs.iter().position(|construct| construct.label == label)?;
        let target = &self.constructs[depth];
        let is_blocked = self.constructs[depth + 1..].iter().any(|inner| {
            inner.continue_target.is_some()
                || target.continue_target.is_none() && (inner.is_switch || !target.is_switch)
        });
        match jump {
            _ if is_blocked => None,
            Jump::Break(_) => Some(target.merge),
            Jump::Continue(_) => target.continue_target,
        }
    }

    fn jump(&mut self, jump: Jump, unless: Option<&Test>) {
        let Some(target) = self.jump_target(jump) else { return };
        let Some(test) = unless else { return self.branch(target) };
        let condition = self.expr(&test.condition);
        let leaves_an_if = self.constructs.last().is_some_and(|inner| {
            inner.merge == target && !inner.is_switch && inner.continue_target.is_none()
        });
        if leaves_an_if || test.condition.style & 1 == 0 {
            let next = self.fresh();
            self.branch_on(condition, test.expected, next, target);
            self.join(next);
        } else {
            self.when(condition, !test.expected, |this| this.branch(target));
        }
    }

    /// Ends the block with `merge_line` and a branch to `next`, or to `exit` if the test fails.
    fn test(&mut self, test: Option<&Test>, merge_line: String, next: Id, exit: Id) {
        let condition = test.map(|test| (self.expr(&test.condition), test.expected));
        self.line(merge_line);
        match condition {
            Some((condition, expected)) => self.branch_on(condition, expected, next, exit),
            None => self.branch(next),
        }
    }

    fn looping(&mut self, it: &Loop) {
        self.statements(&it.init);
        let [header, head, body, latch, merge] = [(); 5].map(|()| self.fresh());
        let entry = self.block.unwrap();
        self.terminate(format!("OpBranch {header}"), &[]);
        self.open(header);
        let mut phis = Vec::new();
        for (var, variable) in self.program.variables.iter().enumerate() {
            if let (Storage::Register, Some(value)) = (variable.storage, self.state[var]) {
                phis.push((var, self.code.len()));
                self.state[var] = Some(self.phi(&variable.ty, &[(value, entry)]));
            }
        }
        let header_state = self.state.clone();
        let merge_line = |latch| format!("OpLoopMerge {merge} {latch} {}", it.control);
        if it.layout == Layout::SingleBlock {
            [&it.head, &it.body, &it.tail].into_iter().for_each(|block| self.statements(block));
            self.test(it.bottom.as_ref(), merge_line(header), header, merge);
        } else {
            let mut merge_line = merge_line(latch);
            if it.layout == Layout::EmptyHeader {
                self.test(None, std::mem::take(&mut merge_line), head, merge);
                self.join(head);
            }
            self.constructs.push(Construct {
                label: it.label,
                merge,
                is_switch: false,
                continue_target: Some(latch),
            });
            self.statements(&it.head);
            if self.block.is_some() {
                self.test(it.top.as_ref(), merge_line, body, merge);
                self.join(body);
            }
            self.statements(&it.body);
            self.branch(latch);
            self.constructs.pop();
            self.state = header_state.clone();
            if self.join(latch) || self.program.keeps_dead_code {
                self.continue_depth += 1;
                self.statements(&it.tail);
                self.continue_depth -= 1;
                self.test(it.bottom.as_ref(), String::new(), header, merge);
            } else {
                self.branch(header);
            }
        }
        let (back_edge, state) = self.edges.remove(&header).expect("a back edge").remove(0);
        for (var, line) in phis {
            self.code[line] += &format!(" {} {back_edge}", state[var].expect("defined since the header"));
        }
        self.merge(merge, header_state);
    }
}
