//! Which pipelines must be linked together.

use spirhone_opt::link::{Selection, connected};

/// Pipelines that share modules with each other, and with no others.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Group {
    /// Indices into all modules, and into all pipelines.
    pub modules: Vec<usize>,
    pub pipelines: Vec<usize>,
    /// The group's pipelines, with indices into [`Self::modules`].
    pub selections: Vec<Vec<Selection>>,
}

/// Splits pipelines into groups that can be linked apart, such as on different threads.
pub fn groups(pipelines: &[Vec<Selection>]) -> Vec<Group> {
    let mut modules: Vec<usize> = pipelines.iter().flatten().map(|stage| stage.module).collect();
    modules.sort_unstable();
    modules.dedup();
    let rank = |modules: &[usize], module: usize| modules.partition_point(|&other| other < module);
    let uses = pipelines
        .iter()
        .enumerate()
        .flat_map(|(index, stages)| stages.iter().map(move |it| (index, it.module)));
    let edges = uses.map(|(index, module)| (index, pipelines.len() + rank(&modules, module)));
    let numbers = connected(pipelines.len() + modules.len(), edges);
    let mut groups = vec![Group::default(); numbers.iter().max().map_or(0, |last| last + 1)];
    for (&module, &number) in modules.iter().zip(&numbers[pipelines.len()..]) {
        groups[number].modules.push(module);
    }
    for (index, stages) in pipelines.iter().enumerate() {
        let group = &mut groups[numbers[index]];
        let local =
            |stage: &Selection| Selection { module: rank(&group.modules, stage.module), ..stage.clone() };
        group.selections.push(stages.iter().map(local).collect());
        group.pipelines.push(index);
    }
    groups
}
