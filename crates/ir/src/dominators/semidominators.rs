//! Immediate dominators in O(edges · log nodes) on any graph, after Lengauer and Tarjan.
//!
//! All but the result goes by depth-first preorder numbers. A node's semidominator is the earliest node
//! with a path to it through only later ones, and the least semidominator on the tree path between the
//! two decides its dominator.

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Visit {
    node: u32,
    parent: u32,
    semi: u32,
    dominator: u32,
    /// A shortcut up the tree, and the visit with the least semidominator below its end.
    above: u32,
    least: u32,
}

/// By node. The root, 0, reaches every node.
#[cold]
pub(super) fn immediate_dominators(preds: &[Vec<u32>]) -> Vec<u32> {
    let mut succs = vec![Vec::new(); preds.len()];
    for (own, node) in preds.iter().zip(0..) {
        own.iter().for_each(|&pred| succs[pred as usize].push(node));
    }
    let (mut numbers, mut visits, mut pending) = (vec![NONE; preds.len()], Vec::new(), vec![(0u32, 0)]);
    while let Some((node, parent)) = pending.pop() {
        if numbers[node as usize] == NONE {
            let own = visits.len() as u32;
            numbers[node as usize] = own;
            visits.push(Visit { node, parent, semi: own, dominator: 0, above: NONE, least: own });
            pending.extend(succs[node as usize].iter().map(|&succ| (succ, own)));
        }
    }
    let (mut waiting, mut path) = (vec![Vec::new(); visits.len()], Vec::new());
    for at in (1..visits.len()).rev() {
        let Visit { node, parent, .. } = visits[at];
        for &pred in &preds[node as usize] {
            let least = least_above(&mut visits, numbers[pred as usize], &mut path);
            visits[at].semi = visits[at].semi.min(visits[least].semi);
        }
        waiting[visits[at].semi as usize].push(at);
        visits[at].above = parent;
        for below in std::mem::take(&mut waiting[parent as usize]) {
            let least = least_above(&mut visits, below as u32, &mut path);
            visits[below].dominator = if visits[least].semi < parent { least as u32 } else { parent };
        }
    }
    let mut dominators = vec![0; preds.len()];
    for at in 1..visits.len() {
        let Visit { node, semi, dominator, .. } = visits[at];
        visits[at].dominator = if dominator == semi { semi } else { visits[dominator as usize].dominator };
        dominators[node as usize] = visits[visits[at].dominator as usize].node;
    }
    dominators
}

/// The visit with the least semidominator among those linked so far above `start`. Shortens that path.
fn least_above(visits: &mut [Visit], start: u32, path: &mut Vec<usize>) -> usize {
    let mut at = start as usize;
    while visits.get(visits[at].above as usize).is_some_and(|next| next.above != NONE) {
        path.push(at);
        at = visits[at].above as usize;
    }
    while let Some(below) = path.pop() {
        let Visit { above, least, .. } = visits[at];
        if visits[least as usize].semi < visits[visits[below].least as usize].semi {
            visits[below].least = least;
        }
        (visits[below].above, at) = (above, below);
    }
    visits[start as usize].least as usize
}
