use std::cell::Cell;

use super::*;

#[test]
fn both_methods_agree() {
    let mut state = 1u64;
    let mut below = |bound: u32| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as u32 % bound
    };
    for _ in 0..2000 {
        let (count, mut preds) = (2 + below(24), vec![Vec::new()]);
        for node in 1..count {
            let near = node - 1 - below(node.min(3));
            preds.push([near].into_iter().chain((0..below(3)).map(|_| below(count))).collect());
        }
        let mut tree = Dominators::default();
        assert!(tree.climb(count, &|node| preds[node as usize].iter().copied(), usize::MAX));
        let climbed = Vec::from_iter((0..count).map(|node| tree.immediate(node)));
        assert_eq!(immediate_dominators(&preds), climbed, "{preds:?}");
    }
}

/// Two chains from node 1, and a rung for each level that only node 1 dominates.
#[test]
fn a_ladder_takes_few_steps() {
    let count = 2 + 3 * 20_000;
    let mut tree = Dominators::default();
    tree.compute(count, |node| match node {
        0 | 1 => vec![0],
        2 | 3 => vec![1],
        _ if node % 3 == 1 => vec![node - 2, node - 1],
        _ => vec![node - 3],
    });
    assert_eq!([count - 3, count - 2, count - 1].map(|node| tree.immediate(node)), [count - 6, count - 5, 1]);
    assert!(tree.steps <= (STEPS_PER_NODE + 2) * count as usize);
}

/// A chain that is entered at both ends settles by one node in each round.
#[test]
fn a_long_irreducible_cycle_takes_few_rounds() {
    let (count, visits) = (5000, Cell::new(0));
    let mut tree = Dominators::default();
    tree.compute(count, |node| {
        visits.set(visits.get() + 1);
        [node.saturating_sub(1), (node + 1) % count]
    });
    assert!((1..count).all(|node| tree.immediate(node) == 0));
    assert!(visits.get() <= 2 * STEPS_PER_NODE * count as usize);
}
