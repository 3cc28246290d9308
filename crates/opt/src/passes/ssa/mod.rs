//! Splits local aggregates and promotes locals to SSA values.
//!
//! The constant indices that reach into a variable form a tree. A node is split only where a store
//! or a dynamic index goes below it, since a partial load is just an extract. Each unsplit node
//! becomes a value, or, if it is indexed dynamically, a variable of its own. The work is linear in
//! the accesses: a wide aggregate that is often copied whole stays in memory.

mod phis;
mod plan;
mod rename;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirhone_ir::{Block, Func, Id, Module, Table};

use crate::Context;

/// Index of a node in [`Promoter::nodes`]. Zero is no node.
type NodeId = u32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Fate {
    /// Stays as it is: the whole variable, or part of a node in memory.
    #[default]
    Untouched,
    Split,
    Value,
    /// Gets a variable of its own.
    Variable,
    /// Part of a node that is a value or gets a variable.
    Part,
}

#[derive(Clone, Copy, Default)]
struct Node {
    ty: Id,
    /// The variable that the tree is for.
    variable: Id,
    root: NodeId,
    parent: NodeId,
    index: u32,
    depth: u32,
    /// Accesses to exactly this node, and to nodes below it.
    whole: u32,
    partial: u32,
    stored_below: bool,
    indexed: bool,
    indexed_below: bool,
    escapes: bool,
    fate: Fate,
    /// The node, at or above this one, that is a value or gets a variable.
    home: NodeId,
    /// For a root: how many stores there are, and the last of them.
    stores: (u32, Id),
    /// For a root: the first `DebugDeclare`, and the latest one passed.
    declares: [Id; 2],
    new_variable: Id,
    reach: phis::Reach,
    /// The top of this value's stack in [`Promoter::definitions`].
    definition: u32,
}

/// Where a pointer points.
#[derive(Clone, Copy, Default)]
struct Target {
    node: NodeId,
    /// The index of a lane, if the node is a vector.
    lane: Id,
}

#[derive(Default)]
pub struct Promoter {
    nodes: Vec<Node>,
    children: FxHashMap<(NodeId, u32), NodeId>,
    targets: Table<Id, Target>,
    /// The instructions that use a local, in order, with where their pointer points.
    accesses: Vec<(Id, Target)>,
    /// Each block's range of accesses.
    spans: Table<Block, (u32, u32)>,
    placer: phis::Placer,
    phi_nodes: Table<Id, NodeId>,
    /// Linked stacks of (block, value, entry below).
    definitions: Vec<(Block, Id, u32)>,
    order: Vec<Block>,
}

impl Promoter {
    /// Leaves operands unresolved.
    pub fn run(&mut self, m: &mut Module, cx: &Context, func: Func) -> bool {
        if m[func].locals.is_empty() {
            return false;
        }
        let expanded = self.collect(m, func);
        self.decide(m, cx);
        self.place_phis(m, cx, func);
        self.rename(m, func) | self.share_constant_tables(m, cx, func) | expanded
    }

    fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node as usize]
    }

    fn node_mut(&mut self, node: NodeId) -> &mut Node {
        &mut self.nodes[node as usize]
    }

    fn child(&mut self, m: &Module, parent: NodeId, index: u32) -> NodeId {
        *self.children.entry((parent, index)).or_insert_with(|| {
            let Node { ty, variable, root, depth, .. } = self.nodes[parent as usize];
            let ty = m.member_type(ty, index).expect("a verified index");
            self.nodes.push(Node { ty, variable, root, parent, index, depth: depth + 1, ..Node::default() });
            self.nodes.len() as NodeId - 1
        })
    }

    /// The members of a split node that is accessed whole.
    fn members(&self, m: &Module, node: NodeId) -> SmallVec<[NodeId; 8]> {
        (0..m.member_count(self.node(node).ty).unwrap_or(0))
            .map(|index| self.children[&(node, index)])
            .collect()
    }

    /// The indices from `top` down to `node`.
    fn path(&self, top: NodeId, mut node: NodeId) -> SmallVec<[u32; 4]> {
        let mut path = SmallVec::new();
        while node != top {
            path.push(self.node(node).index);
            node = self.node(node).parent;
        }
        path.reverse();
        path
    }
}
