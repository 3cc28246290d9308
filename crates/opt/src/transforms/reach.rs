//! The functions and variables that a function uses, directly or through calls.

use spirhone_ir::{Func, Id, Key, Module, Table};
use spirhone_spirv::Op;

use super::edit::in_function;

pub struct Reach {
    /// By function: the functions and global variables that it names itself.
    named: Vec<Vec<Id>>,
    seen: Table<Id, bool>,
}

impl Reach {
    pub fn of(m: &Module) -> Self {
        let mut reach = Self { named: vec![Vec::new(); m.function_bound()], seen: Table::default() };
        for func in m.functions() {
            reach.seen.clear();
            let args = in_function(m, func).filter(|&id| !m[id].is_debug_record()).flat_map(|id| m.args(id));
            let named = args.copied().filter(|&arg| is_tracked(m, arg) && reach.seen.insert(arg));
            reach.named[func.index()] = named.collect();
        }
        reach
    }

    /// The functions in the call trees of `roots`, and those themselves.
    pub fn functions(&mut self, m: &Module, roots: impl IntoIterator<Item = Func>) -> Vec<Func> {
        let all = self.all(m, roots);
        all.into_iter().filter(|&id| m.op(id) == Op::Function).map(|id| m.function_of(id)).collect()
    }

    /// Marks the `OpFunction` of each of `callees`, and of all that reach one through calls.
    pub fn callers(&self, m: &Module, mut callees: Vec<Func>) -> Table<Id, bool> {
        let mut callers = vec![Vec::new(); m.function_bound()];
        for func in m.functions() {
            let called = self.named[func.index()].iter().filter(|&&id| m.op(id) == Op::Function);
            called.for_each(|&id| callers[m.function_of(id).index()].push(func));
        }
        let mut found = Table::default();
        while let Some(func) = callees.pop() {
            found.insert(m[func].id);
            callees.append(&mut callers[func.index()]);
        }
        found
    }

    /// The global variables that an entry point uses statically.
    pub fn variables(&mut self, m: &Module, entry_point: Id) -> Vec<Id> {
        let mut all = self.all(m, [m.entry_function(entry_point)]);
        all.retain(|&id| m.op(id) != Op::Function);
        all
    }

    fn all(&mut self, m: &Module, roots: impl IntoIterator<Item = Func>) -> Vec<Id> {
        self.seen.clear();
        let mut all: Vec<Id> =
            roots.into_iter().map(|func| m[func].id).filter(|&id| self.seen.insert(id)).collect();
        let mut next = 0;
        while let Some(&id) = all.get(next) {
            let named =
                if m.op(id) == Op::Function { &self.named[m.function_of(id).index()] } else { m.args(id) };
            all.extend(named.iter().filter(|&&named| is_tracked(m, named) && self.seen.insert(named)));
            next += 1;
        }
        all
    }
}

fn is_tracked(m: &Module, id: Id) -> bool {
    matches!(m.op(id), Op::Function | Op::Variable | Op::UntypedVariableKHR) && m[id].block.is_none()
}
