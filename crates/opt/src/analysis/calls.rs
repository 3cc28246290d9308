//! The call graph.

use spirhone_ir::{Func, Id, Key, Module};
use spirhone_spirv::{Decoration, Op};

#[derive(Clone, Debug, Default)]
pub struct Node {
    /// Calls from the functions that are reached.
    pub calls: u32,
    /// Named by something other than a call: an entry point, an export or a function pointer.
    pub is_root: bool,
    /// Named by entry points and by nothing else but calls.
    pub is_entry_only: bool,
    pub is_recursive: bool,
    /// Instructions in the body, without debug records.
    pub size: u32,
    pub makes_calls: bool,
    pub is_reached: bool,
    /// Inlining every call makes the module no larger. Only `-Os` asks.
    pub is_worth_copying: bool,
    is_open: bool,
    edges: std::ops::Range<usize>,
}

#[derive(Default)]
pub struct CallGraph {
    nodes: Vec<Node>,
    edges: Vec<Func>,
    stack: Vec<Func>,
    /// The functions that are reached, callees first.
    pub order: Vec<Func>,
}

impl std::ops::Index<Func> for CallGraph {
    type Output = Node;

    fn index(&self, func: Func) -> &Node {
        &self.nodes[func.index()]
    }
}

impl std::ops::IndexMut<Func> for CallGraph {
    fn index_mut(&mut self, func: Func) -> &mut Node {
        &mut self.nodes[func.index()]
    }
}

impl CallGraph {
    /// With `keep_all`, a function that nothing reaches is a root as well.
    pub fn build(&mut self, m: &Module, keep_all: bool) {
        self.nodes.clear();
        self.nodes.resize(m.function_bound(), Node::default());
        self.edges.clear();
        self.order.clear();
        let mut named: smallvec::SmallVec<[Id; 4]> =
            m.entry_points.iter().map(|&entry| m.arg(entry, 0)).collect();
        if m.function_bound() > 1 || named.is_empty() {
            let exported = |&func: &Func| {
                !m[func].blocks.is_empty() && m.has_decoration(m[func].id, Decoration::LinkageAttributes)
            };
            named.extend(m.functions().filter(exported).map(|func| m[func].id));
            let may_name_functions = |&&id: &&Id| {
                matches!(
                    m.op(id),
                    Op::ConstantFunctionPointerINTEL | Op::ExtInst | Op::ExtInstWithForwardRefsKHR
                ) && !m[id].is_debug_record()
            };
            let args =
                m.globals.iter().chain(&m.trailer).filter(may_name_functions).flat_map(|&id| m.args(id));
            named.extend(args.copied().filter(|&arg| m.op(arg) == Op::Function));
        }
        for (index, &id) in named.iter().enumerate() {
            self[m.function_of(id)].is_entry_only = index < m.entry_points.len();
        }
        for id in named {
            self.visit_root(m, m.function_of(id));
        }
        for func in m.functions().filter(|_| keep_all) {
            if !self[func].is_reached {
                self.visit_root(m, func);
            }
        }
    }

    fn visit_root(&mut self, m: &Module, root: Func) {
        self[root].is_root = true;
        self.enter(m, root);
        while let Some(&func) = self.stack.last() {
            match self[func].edges.next().map(|edge| self.edges[edge]) {
                // Every cycle has one such function, and with it kept no inlining is endless.
                Some(callee) if self[callee].is_open => self[callee].is_recursive = true,
                Some(callee) => self.enter(m, callee),
                None => {
                    self[func].is_open = false;
                    self.order.push(func);
                    self.stack.pop();
                }
            }
        }
    }

    fn enter(&mut self, m: &Module, func: Func) {
        if std::mem::replace(&mut self[func].is_reached, true) {
            return;
        }
        let (start, mut size) = (self.edges.len(), 0);
        for id in m.body(func).filter(|&id| !m[id].is_debug_record()) {
            size += 1;
            if m.op(id) == Op::FunctionCall {
                let callee = m.function_of(m.arg(id, 0));
                self[callee].calls += 1;
                self[func].makes_calls = true;
                self.edges.push(callee);
            } else if m.may_take_function(id) {
                for &arg in m.args(id).iter().filter(|&&arg| m.op(arg) == Op::Function) {
                    self[m.function_of(arg)].is_root = true;
                    self[m.function_of(arg)].is_entry_only = false;
                    self.edges.push(m.function_of(arg));
                }
            }
        }
        (self[func].edges, self[func].size, self[func].is_open) = (start..self.edges.len(), size, true);
        self.stack.push(func);
    }
}
