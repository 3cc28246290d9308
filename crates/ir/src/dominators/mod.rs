//! Dominator trees of any rooted graph.
//!
//! Climbing the tree from each node's predecessors is fastest on real graphs, but quadratic on some: two
//! long chains that are joined at every level, or a long irreducible cycle. Those use up its steps, and
//! go to [`semidominators`].

mod semidominators;

use semidominators::immediate_dominators;

const STEPS_PER_NODE: usize = 32;

/// The dominator tree of a graph whose nodes are numbered from the root, 0, such that every other
/// node has a predecessor with a smaller number. A reverse postorder is such a numbering, and with
/// it a reducible graph takes one round.
#[derive(Clone, Debug, Default)]
pub struct Dominators {
    nodes: Vec<Node>,
    steps: usize,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: u32,
    /// The subtree's preorder numbers are `first..first + size`.
    first: u32,
    size: u32,
    scratch: u32,
}

impl Dominators {
    pub fn compute<I: IntoIterator<Item = u32>>(&mut self, count: u32, preds: impl Fn(u32) -> I) {
        if !self.climb(count, &preds, STEPS_PER_NODE * count as usize) {
            let preds = Vec::from_iter((0..count).map(|node| Vec::from_iter(preds(node))));
            let parents = immediate_dominators(&preds);
            self.nodes.iter_mut().zip(parents).for_each(|(node, parent)| node.parent = parent);
            self.number();
        }
    }

    /// Returns whether `budget` steps sufficed.
    #[inline]
    fn climb<I: IntoIterator<Item = u32>>(
        &mut self,
        count: u32,
        preds: &impl Fn(u32) -> I,
        budget: usize,
    ) -> bool {
        self.steps = 0;
        self.nodes.clear();
        self.nodes.resize(count as usize, Node::default());
        let mut has_cycles = false;
        for node in 1..count {
            let earlier = preds(node)
                .into_iter()
                .inspect(|&pred| has_cycles |= pred >= node)
                .filter(|&pred| pred < node);
            self.nodes[node as usize].parent = self.meet(node, earlier);
            if self.steps > budget {
                return false;
            }
        }
        self.number();
        let settled = |tree: &Self, node| {
            preds(node).into_iter().all(|pred| tree.dominates(tree.immediate(node), pred))
        };
        if !has_cycles || (1..count).all(|node| settled(self, node)) {
            return true;
        }
        let (mut changed, mut edges) = (true, 0);
        while std::mem::take(&mut changed) {
            self.nodes.iter_mut().for_each(|node| node.scratch = 0);
            for node in 1..count {
                let parent = self.meet(node, preds(node).into_iter().inspect(|_| edges += 1));
                if self.steps + edges > budget {
                    return false;
                }
                changed |= std::mem::replace(&mut self.nodes[node as usize].parent, parent) != parent;
            }
        }
        self.number();
        true
    }

    /// The common ancestor of `preds`. Visited nodes are marked with `stamp`, so that many
    /// predecessors along one chain cost its length once.
    #[inline]
    fn meet(&mut self, stamp: u32, mut preds: impl Iterator<Item = u32>) -> u32 {
        let mut top = preds.next().unwrap_or(0);
        self.nodes[top as usize].scratch = stamp;
        for mut pred in preds {
            while self.nodes[pred as usize].scratch != stamp {
                self.steps += 1;
                if pred > top {
                    self.nodes[pred as usize].scratch = stamp;
                    pred = self.immediate(pred);
                } else {
                    top = self.immediate(top);
                    self.nodes[top as usize].scratch = stamp;
                }
            }
        }
        top
    }

    fn number(&mut self) {
        self.nodes.iter_mut().for_each(|node| (node.size, node.scratch) = (1, 1));
        for index in (1..self.nodes.len()).rev() {
            let Node { parent, size, .. } = self.nodes[index];
            self.nodes[parent as usize].size += size;
        }
        for index in 1..self.nodes.len() {
            let Node { parent, size, .. } = self.nodes[index];
            let parent = &mut self.nodes[parent as usize];
            let first = parent.first + parent.scratch;
            parent.scratch += size;
            self.nodes[index].first = first;
        }
    }

    /// The immediate dominator. The root is its own.
    #[inline]
    pub fn immediate(&self, node: u32) -> u32 {
        self.nodes[node as usize].parent
    }

    /// The first preorder number of a node's subtree, and the subtree's size.
    #[inline]
    pub fn span(&self, node: u32) -> (u32, u32) {
        (self.nodes[node as usize].first, self.nodes[node as usize].size)
    }

    /// Whether every path from the root to `b` passes `a`, in constant time.
    #[inline]
    pub fn dominates(&self, a: u32, b: u32) -> bool {
        let (first, size) = self.span(a);
        self.span(b).0.wrapping_sub(first) < size
    }

    pub fn common_ancestor(&self, mut a: u32, b: u32) -> u32 {
        while !self.dominates(a, b) {
            a = self.immediate(a);
        }
        a
    }
}

#[cfg(test)]
mod tests;
