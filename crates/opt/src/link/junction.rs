//! Groups the stages whose interfaces must agree.

use smallvec::SmallVec;

use super::matching::rank;
use super::scan::Side;
use super::stage::Stage;
use super::varying::{Facts, Varying};

/// A producer and its consumer, with the first pipeline that has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub producer: usize,
    pub consumer: usize,
    pub pipeline: usize,
}

impl Edge {
    /// Whether Vulkan's ordinary rules match the two interfaces.
    pub fn is_understood(&self, stages: &[Stage]) -> bool {
        let (from, to) = (&stages[self.producer].scan, &stages[self.consumer].scan);
        !(from.inputs.interface.facts | from.outputs.interface.facts | to.inputs.interface.facts)
            .contains(Facts::FOREIGN)
    }
}

/// Stages whose outputs and inputs must agree on one layout.
#[derive(Clone, Debug, Default)]
pub struct Junction {
    pub producers: SmallVec<[usize; 2]>,
    pub consumers: SmallVec<[usize; 2]>,
    pub edges: SmallVec<[Edge; 1]>,
}

impl Junction {
    /// That of its latest consumer. `None` if it has none.
    pub fn rank(&self, stages: &[Stage]) -> Option<usize> {
        self.consumers.iter().filter_map(|&at| rank(stages[at].model)).max()
    }

    /// The outputs of the producers, then the inputs of the consumers, each with its stage.
    pub fn sides<'a>(&'a self, stages: &'a [Stage]) -> impl Iterator<Item = (&'a Stage, &'a Side)> + Clone {
        let outputs = self.producers.iter().map(|&at| (&stages[at], &stages[at].scan.outputs));
        outputs.chain(self.consumers.iter().map(|&at| (&stages[at], &stages[at].scan.inputs)))
    }

    /// All outputs, and the inputs that matter.
    pub fn varyings<'a>(
        &'a self,
        stages: &'a [Stage],
    ) -> impl Iterator<Item = (&'a Side, &'a Varying)> + Clone {
        let outputs = self.producers.len();
        self.sides(stages).enumerate().flat_map(move |(index, (_, side))| {
            let matters = move |varying: &&Varying| index < outputs || varying.is(Facts::USED | Facts::KEPT);
            side.interface.varyings.iter().filter(matters).map(move |varying| (side, varying))
        })
    }
}

pub struct Junctions {
    /// Some are empty.
    pub all: Vec<Junction>,
    /// For the outputs of each stage, then for the inputs of each, the index of their junction.
    indices: Vec<usize>,
}

impl Junctions {
    pub fn of(stages: &[Stage], edges: &[Edge]) -> Self {
        let count = stages.len();
        let indices = connected(2 * count, edges.iter().map(|edge| (edge.producer, count + edge.consumer)));
        let mut all = vec![Junction::default(); indices.iter().max().map_or(0, |last| last + 1)];
        for (at, stage) in stages.iter().enumerate() {
            all[indices[at]].producers.extend(stage.has_consumer.then_some(at));
            all[indices[count + at]].consumers.extend(stage.has_producer.then_some(at));
        }
        edges.iter().for_each(|&edge| all[indices[edge.producer]].edges.push(edge));
        for edge in edges.iter().filter(|edge| !edge.is_understood(stages)) {
            all[indices[edge.producer]] = Junction::default();
        }
        Self { all, indices }
    }

    /// The junctions before and after a stage.
    pub fn around(&self, stage: usize) -> [usize; 2] {
        [self.indices[self.indices.len() / 2 + stage], self.indices[stage]]
    }
}

/// Numbers the connected components of a graph, in the order of their first nodes.
pub fn connected(count: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Vec<usize> {
    let mut parents: Vec<usize> = (0..count).collect();
    for edge in edges {
        let [a, b] = [edge.0, edge.1].map(|mut node| {
            while parents[node] != node {
                (parents[node], node) = (parents[parents[node]], parents[node]);
            }
            node
        });
        parents[a.max(b)] = a.min(b);
    }
    let mut numbers = 0..;
    for node in 0..count {
        parents[node] =
            if parents[node] == node { numbers.next().unwrap_or_default() } else { parents[parents[node]] };
    }
    parents
}
