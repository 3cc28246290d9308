//! A minimum cut of a graph whose nodes have capacities.
//!
//! Each node is an entrance and an exit with one arc between them. Each source gives one unit, so there is
//! one search for each, and the nodes that a failed search saw are never searched again.

/// The index of a node's entrance. Its exit is the next.
#[derive(Clone, Copy)]
pub struct Node(u32);

const SINK: usize = 0;
const UNLIMITED: u32 = u32::MAX / 2;

/// Arcs come in pairs, so that `index ^ 1` goes the other way.
#[derive(Clone, Copy)]
struct Arc {
    to: usize,
    room: u32,
}

pub struct Network {
    arcs: Vec<Arc>,
    /// By point, the arcs that leave it.
    leaving: Vec<smallvec::SmallVec<[u32; 4]>>,
    sources: Vec<usize>,
}

impl Default for Network {
    fn default() -> Self {
        Self { arcs: Vec::new(), leaving: vec![Default::default()], sources: Vec::new() }
    }
}

impl Network {
    fn arc(&mut self, from: usize, to: usize, room: u32) {
        for (from, to, room) in [(from, to, room), (to, from, 0)] {
            self.leaving[from].push(self.arcs.len() as u32);
            self.arcs.push(Arc { to, room });
        }
    }

    /// A node without a capacity is never cut.
    pub fn add(&mut self, capacity: Option<u32>) -> Node {
        let entrance = self.leaving.len();
        self.leaving.resize(entrance + 2, Default::default());
        self.arc(entrance, entrance + 1, capacity.unwrap_or(UNLIMITED));
        Node(entrance as u32)
    }

    pub fn add_source(&mut self) -> Node {
        self.sources.push(self.leaving.len());
        self.add(Some(1))
    }

    pub fn connect(&mut self, from: Node, to: Node) {
        self.arc(from.0 as usize + 1, to.0 as usize, UNLIMITED);
    }

    /// Connects a node to the sink.
    pub fn drain(&mut self, node: Node) {
        self.arc(node.0 as usize + 1, SINK, UNLIMITED);
    }

    /// Tells the nodes of the minimum cut that is nearest to the sink.
    pub fn minimum_cut(mut self) -> impl Fn(Node) -> bool {
        // By point, the arc that a search came by.
        let mut came_by: Vec<Option<usize>> = vec![None; self.leaving.len()];
        for source in std::mem::take(&mut self.sources) {
            let seen = self.search(source, 0, &mut came_by);
            if came_by[SINK].is_some() {
                let mut at = SINK;
                while let Some(arc) = came_by[at].filter(|_| at != source) {
                    self.arcs[arc].room -= 1;
                    self.arcs[arc ^ 1].room += 1;
                    at = self.arcs[arc ^ 1].to;
                }
                seen.into_iter().for_each(|point| came_by[point] = None);
            }
        }
        came_by.fill(None);
        self.search(SINK, 1, &mut came_by);
        move |node| came_by[node.0 as usize].is_none() && came_by[node.0 as usize + 1].is_some()
    }

    /// Follows arcs with room until the sink, or against them if `turn` is 1. Returns the points that it saw.
    fn search(&self, start: usize, turn: usize, came_by: &mut [Option<usize>]) -> Vec<usize> {
        let (mut seen, mut next) = (vec![start], 0);
        came_by[start] = Some(0);
        while let Some(&at) = seen.get(next).filter(|_| start == SINK || came_by[SINK].is_none()) {
            for arc in self.leaving[at].iter().map(|&arc| arc as usize) {
                let to = self.arcs[arc].to;
                if self.arcs[arc ^ turn].room > 0 && came_by[to].is_none() {
                    came_by[to] = Some(arc);
                    seen.push(to);
                }
            }
            next += 1;
        }
        seen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cut_separates_and_no_set_of_nodes_is_cheaper() {
        let mut state = 1u64;
        let mut below = |bound: usize| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) as usize % bound
        };
        for _ in 0..500 {
            let (sources, count) = (1 + below(4), 5 + below(5));
            let capacities =
                Vec::from_iter((0..count).map(|at| if at < sources { 1 } else { 1 + below(2) as u32 }));
            let operands = Vec::from_iter(
                (0..count).map(|at| Vec::from_iter((0..3).filter(|_| at >= sources).map(|_| below(at)))),
            );
            let drains = Vec::from_iter((0..count).filter(|&at| at + 1 == count || below(4) == 0));
            let (mut network, mut nodes) = (Network::default(), Vec::new());
            for at in 0..count {
                nodes.push(if at < sources {
                    network.add_source()
                } else {
                    network.add(Some(capacities[at]))
                });
                operands[at].iter().for_each(|&operand| network.connect(nodes[operand], nodes[at]));
            }
            drains.iter().for_each(|&at| network.drain(nodes[at]));
            let separates = |set: &u32| {
                let mut reached = Vec::<bool>::new();
                for (at, operands) in operands.iter().enumerate() {
                    reached
                        .push(set >> at & 1 == 0 && (at < sources || operands.iter().any(|&it| reached[it])));
                }
                drains.iter().all(|&at| !reached[at])
            };
            let cost = |set: u32| (0..count).map(|at| (set >> at & 1) * capacities[at]).sum::<u32>();
            let is_cut = network.minimum_cut();
            let found = (0..count).map(|at| u32::from(is_cut(nodes[at])) << at).sum();
            assert!(separates(&found));
            assert_eq!(Some(cost(found)), (0..1 << count).filter(separates).map(cost).min());
        }
    }
}
