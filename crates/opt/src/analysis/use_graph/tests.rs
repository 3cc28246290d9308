//! Checks both trees against the definition, on random graphs with cycles.

use super::*;

/// What the root, 0, reaches without passing `avoided`.
fn reached(count: u32, edges: &[(u32, u32)], avoided: u32) -> Vec<bool> {
    let mut reached: Vec<bool> = (0..count).map(|vertex| vertex == 0).collect();
    for _ in 0..count {
        for &(from, to) in edges {
            reached[to as usize] |= reached[from as usize] && to != avoided;
        }
    }
    reached
}

fn check(tree: &UseTree, count: u32, mut edges: Vec<(u32, u32)>, is_rooted: impl Fn(u32) -> bool) {
    let sources = (1..count).filter(|&vertex| is_rooted(vertex) || edges.iter().all(|edge| edge.1 != vertex));
    edges.extend(sources.map(|vertex| (0, vertex)).collect::<Vec<_>>());
    while let Some(first) = reached(count, &edges, 0).iter().position(|&is_reached| !is_reached) {
        edges.push((0, first as u32));
    }
    let without: Vec<_> = (0..count).map(|avoided| reached(count, &edges, avoided)).collect();
    let dominates = |a: u32, b: u32| !without[a as usize][b as usize];
    let lowest =
        |above: Vec<u32>| above.iter().find(|&&a| above.iter().all(|&b| dominates(b, a))).map(|&a| Id(a));
    for b in 1..count {
        assert_eq!(
            tree.immediate(Id(b)),
            lowest((1..count).filter(|&a| a != b && dominates(a, b)).collect())
        );
        for a in 1..count {
            assert_eq!(tree.dominates(Id(a), Id(b)), dominates(a, b), "{a} over {b} in {edges:?}");
            let common = (1..count).filter(|&c| dominates(c, a) && dominates(c, b)).collect();
            assert_eq!(tree.common_ancestor([Id(a), Id(b)]), lowest(common));
        }
    }
}

#[test]
fn both_trees_match_the_definition() {
    let mut state = 1u64;
    let mut below = |bound: u32| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as u32 % bound
    };
    for _ in 0..2000 {
        let count = 2 + below(18);
        let (mut roles, mut uses, mut vertices) = (vec![Role::Pinned], Vec::new(), Table::default());
        for user in 1..count {
            vertices.set(Id(user), user);
            let special = [Role::Source, Role::Pinned, Role::Ignored];
            roles.push(special.get(below(12) as usize).copied().unwrap_or(Role::Derived));
            // One in five is a phi, whose operands may come later.
            let bound = if below(5) == 0 { count } else { user };
            uses.extend((0..below(4)).map(|_| (user, below(bound))).filter(|edge| edge.1 != 0));
        }
        let graph = UseGraph::from_uses((0..count).map(Id).collect(), roles.clone(), vertices, &uses);
        let role = |vertex: u32| roles[vertex as usize];
        let flows = uses.iter().map(|&(user, operand)| (operand, user));
        let flows = flows.filter(|edge| role(edge.0) != Role::Ignored).collect();
        check(&graph.dominators(), count, flows, |vertex| role(vertex) != Role::Derived);
        check(&graph.post_dominators(), count, uses, |vertex| role(vertex) == Role::Pinned);
    }
}
