//! Dominators and post-dominators of a module's SSA use graphs.
//!
//! Instructions are the vertices, each use is an edge, and control flow is ignored. B dominates A when all
//! that varies in A comes through B; constants and uniforms do not count. B post-dominates A when A affects
//! nothing but through B. A virtual root stands above stores, branches, unused values and whatever cannot
//! be reordered. Variables hide the flow of values, so optimize a module first.
//!
//! Instructions go by their result ids. Those without a result have numbers past the module's bound.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use spirhone_ir::{Func, Id, Module};
use spirhone_opt::analysis::{self, Role, UseTree, base_of};
use spirhone_spirv::Op;

use crate::Error;
use crate::error::guarded;
use crate::optimizer::in_host_order;

/// Deeper instructions are printed at this depth, so that the text stays linear in size.
const MAX_INDENT: usize = 40;

/// The two trees of one function.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct UseGraph {
    pub function: String,
    /// The result, if there is one, and the opcode of each instruction.
    pub labels: BTreeMap<u32, String>,
    pub dominators: Tree,
    pub post_dominators: Tree,
    /// Each input variable that is read, with the lowest instruction that post-dominates all its loads.
    pub inputs: Vec<(String, Option<u32>)>,
}

/// The queries spell the root `None`.
#[derive(Clone, Debug)]
pub struct Tree {
    /// In preorder.
    nodes: Vec<Node>,
    /// By id, the index of its node.
    positions: HashMap<u32, usize>,
}

#[derive(Clone, Copy, Debug)]
struct Node {
    id: u32,
    parent: Option<u32>,
    /// The index of an ancestor, or its own at the top. The distances are skew-binary, so a climb takes
    /// logarithmic time.
    jump: usize,
    depth: usize,
    size: usize,
}

impl Tree {
    fn of(tree: &UseTree) -> Self {
        let mut nodes: Vec<(u32, Node)> = Vec::new();
        for id in tree.top_down() {
            let (first, size) = tree.span(id);
            nodes.push((
                first,
                Node {
                    id: id.0,
                    parent: tree.immediate(id).map(|it| it.0),
                    jump: 0,
                    depth: 0,
                    size: size as usize,
                },
            ));
        }
        nodes.sort_unstable_by_key(|node| node.0);
        let mut nodes: Vec<Node> = nodes.into_iter().map(|node| node.1).collect();
        let positions: HashMap<u32, usize> = nodes.iter().map(|node| node.id).zip(0..).collect();
        for index in 0..nodes.len() {
            (nodes[index].depth, nodes[index].jump) = nodes[index].parent.map_or((0, index), |parent| {
                let parent = positions[&parent];
                let (own, next) = (nodes[parent], nodes[nodes[parent].jump]);
                let is_even = own.depth - next.depth == next.depth - nodes[next.jump].depth;
                (own.depth + 1, if is_even { next.jump } else { parent })
            });
        }
        Self { nodes, positions }
    }

    pub fn immediate(&self, id: u32) -> Option<u32> {
        self.nodes[*self.positions.get(&id)?].parent
    }

    /// Whether `a` is `b` or above it, in constant time.
    pub fn dominates(&self, a: u32, b: u32) -> bool {
        let both = self.positions.get(&a).zip(self.positions.get(&b));
        both.is_some_and(|(&a, b)| (a..a + self.nodes[a].size).contains(b))
    }

    /// The lowest instruction that dominates both, in logarithmic time.
    pub fn common_ancestor(&self, a: u32, b: u32) -> Option<u32> {
        let (mut at, b) = (*self.positions.get(&a)?, self.positions.get(&b)?);
        let is_above = |at: usize| (at..at + self.nodes[at].size).contains(b);
        while !is_above(at) {
            let Node { parent, jump, .. } = self.nodes[at];
            let parent = self.positions[&parent?];
            at = if is_above(jump) { parent } else { jump };
        }
        Some(self.nodes[at].id)
    }

    /// Each instruction with its depth, followed by those that it dominates.
    pub fn preorder(&self) -> impl Iterator<Item = (u32, usize)> + '_ {
        self.nodes.iter().map(|node| (node.id, node.depth))
    }
}

fn name_of(m: &Module, id: Id) -> String {
    let name = m.name(id).filter(|name| !name.is_empty());
    format!("%{}", name.map_or_else(|| id.0.to_string(), |name| name.escape_debug().to_string()))
}

impl UseGraph {
    /// One for each function with a body.
    pub fn of(words: &[u32]) -> Result<Vec<Self>, Error> {
        guarded(|| {
            let m = Module::read(&in_host_order(words))?;
            let mut graph = analysis::UseGraph::default();
            Ok(m.functions()
                .filter(|&func| !m[func].blocks.is_empty())
                .map(|func| Self::new(&m, func, &mut graph))
                .collect())
        })
    }

    fn new(m: &Module, func: Func, graph: &mut analysis::UseGraph) -> Self {
        graph.rebuild(m, func, |id| Role::standard(m, id));
        let post_dominators = graph.post_dominators();
        let label = |id: Id| match (m.op(id), m.ty(id).is_some()) {
            (op, true) => format!("{} = {}", name_of(m, id), op.name()),
            (Op::Store, _) => format!("OpStore {}", name_of(m, base_of(m, m.arg(id, 0)))),
            (op, _) => op.name().to_owned(),
        };
        let mut loads: BTreeMap<Id, Vec<Id>> = BTreeMap::new();
        for &id in
            graph.instructions().iter().filter(|&&id| m.op(id) == Op::Load && graph.role(id) == Role::Source)
        {
            loads.entry(base_of(m, m.arg(id, 0))).or_default().push(id);
        }
        let input = |(variable, loads): (Id, Vec<Id>)| {
            (name_of(m, variable), post_dominators.common_ancestor(loads).map(|it| it.0))
        };
        Self {
            function: name_of(m, m[func].id),
            labels: graph.instructions().iter().map(|&id| (id.0, label(id))).collect(),
            dominators: Tree::of(&graph.dominators()),
            post_dominators: Tree::of(&post_dominators),
            inputs: loads.into_iter().map(input).collect(),
        }
    }

    /// Each pair of inputs, with their common post-dominator.
    pub fn input_pairs(&self) -> impl Iterator<Item = (&str, &str, Option<u32>)> {
        self.inputs.iter().enumerate().flat_map(move |(index, first)| {
            self.inputs[index + 1..].iter().map(move |second| {
                let common =
                    first.1.zip(second.1).and_then(|(a, b)| self.post_dominators.common_ancestor(a, b));
                (first.0.as_str(), second.0.as_str(), common)
            })
        })
    }
}

impl fmt::Display for UseGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "function {}", self.function)?;
        let label = |id: u32| self.labels.get(&id).map_or("", String::as_str);
        for (title, tree) in [("dominators", &self.dominators), ("post-dominators", &self.post_dominators)] {
            writeln!(f, "  {title}")?;
            for (id, depth) in tree.preorder() {
                let deeper = if depth > MAX_INDENT { format!("[{depth}] ") } else { String::new() };
                writeln!(f, "    {:1$}{deeper}{2}", "", 2 * depth.min(MAX_INDENT), label(id))?;
            }
        }
        if self.inputs.len() > 1 {
            writeln!(f, "  common post-dominators of inputs")?;
        }
        self.input_pairs()
            .try_for_each(|(a, b, common)| writeln!(f, "    {a}, {b}: {}", common.map_or("the root", label)))
    }
}
