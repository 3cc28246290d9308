//! Optimizes the stages of graphics pipelines together.
//!
//! Each round plans a junction between stages as scalar slots ([`plan`]), packs the slots that are still
//! sent ([`pack`]) and rewrites both sides ([`rewrite`]). Where that changes nothing, work moves across
//! it instead ([`motion`]). A stage that changed is optimized again, and its junctions get another round.
//!
//! A driver sees the pipeline, and we see only modules. So nothing here needs a change to the pipeline
//! layout, another device feature, more locations, or equal specialization in two stages.

mod border;
mod lanes;
mod matching;
mod motion;
mod pack;
mod plan;
mod prepare;
mod propagate;
mod recipe;
mod report;
mod rewrite;
mod round;
mod scan;
mod stage;
mod uniforms;
mod values;
mod varying;

use rustc_hash::FxHashMap;
use spirhone_ir::{Id, Module};
use spirhone_spirv::ExecutionModel;

use crate::passes::dead_globals::drop_removed;
use crate::{Goal, Pipeline, Work};
pub use matching::{order_stages, stage_name};
use plan::Junction;
pub use report::{InterfaceReport, MovedInstruction, Report, Size, StageReport, Varyings, Vector};
use rewrite::Change;
use round::{History, Motion, Round};
use scan::Scan;
use stage::{Stage, Visibility, Visible};
pub use uniforms::Resource;
use varying::Facts;

/// Motion stops after this many rounds. The rest only shrinks the interface, and gets as many again.
const MAX_ROUNDS: usize = 12;

/// All of `-O` that comes before linking. Unused declarations go at the end, since work may move to them.
pub const WORK_BEFORE: Work = Work::all().difference(Work::DEAD_GLOBALS);

const REWIRING: Work = Work::SIMPLIFY
    .union(Work::DEAD_CODE)
    .union(Work::DEAD_COMPONENTS)
    .union(Work::VECTORIZE)
    .union(Work::MERGE_BLOCKS);

/// The stages that one module gives a pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    /// An index into the modules that are linked.
    pub module: usize,
    /// `None` takes all of the module's graphics stages.
    pub entry_point: Option<String>,
}

impl Selection {
    pub fn all(module: usize) -> Self {
        Self { module, entry_point: None }
    }
}

/// Why modules cannot be linked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub module: Option<usize>,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LinkSettings {
    /// Every stage may read every uniform buffer and all push constants.
    pub shared_resources: bool,
    pub forward_motion: bool,
}

/// Links pipelines, and keeps its buffers between them.
#[derive(Default)]
pub struct Linker {
    stages: Vec<Stage>,
    /// Each pair of a producer and its consumer once, with the first pipeline that has it.
    edges: Vec<(usize, usize, usize)>,
    spare_scans: Vec<Scan>,
    round: Round,
}

/// The modules, and the optimizer for those that change.
struct Workshop<'a> {
    modules: &'a mut [Module],
    pipeline: &'a mut Pipeline,
    goal: Goal,
}

impl Linker {
    /// The modules have had [`WORK_BEFORE`]. A fault comes with the index of its pipeline, if it has one.
    pub fn link(
        &mut self,
        modules: &mut [Module],
        pipelines: &[Vec<Selection>],
        (pipeline, goal): (&mut Pipeline, Goal),
        settings: LinkSettings,
    ) -> Result<Report, (Option<usize>, Fault)> {
        let pipelines = self.find_stages(modules, pipelines)?;
        self.round.plan.fast_math = pipeline.cx.settings.fast_math;
        let mut shop = Workshop { modules, pipeline, goal };
        let mut report = Report { pipelines, ..Report::default() };
        for at in 0..self.stages.len() {
            report.stages.push(self.begin_stage(&mut shop, at).map_err(|fault| (None, fault))?);
        }
        for &(producer, consumer, pipeline) in
            self.edges.iter().filter(|edge| self.is_understood(edge.0, edge.1))
        {
            matching::check(shop.modules, &self.stages[producer], &self.stages[consumer])
                .map_err(|fault| (Some(pipeline), fault))?;
        }
        let before: Vec<Varyings> =
            self.edges.iter().map(|edge| self.varyings(shop.modules, edge.0, edge.1)).collect();
        if settings.shared_resources {
            let forwards = self.edges.iter().map(|edge| (edge.0, edge.1));
            for (from, to) in forwards.clone().chain(forwards.rev().map(|(from, to)| (to, from))) {
                stage::lend(shop.modules, &mut self.stages, from, to);
            }
        }
        let (junctions, junction_of) = self.find_junctions();
        let histories = self.run_rounds(&mut shop, &junctions, settings).map_err(|fault| (None, fault))?;
        for (&(producer, consumer, _), before) in self.edges.iter().zip(before) {
            let History { constants, uniforms, duplicates, moved_backward, moved_forward, .. } =
                histories[junction_of[producer]].clone();
            let after = self.varyings(shop.modules, producer, consumer);
            report.interfaces.push(InterfaceReport {
                producer,
                consumer,
                before,
                after,
                constants,
                uniforms,
                duplicates,
                moved_backward,
                moved_forward,
            });
        }
        self.finish(&mut shop, &mut report);
        Ok(report)
    }

    fn find_stages(
        &mut self,
        modules: &[Module],
        pipelines: &[Vec<Selection>],
    ) -> Result<Vec<Vec<usize>>, (Option<usize>, Fault)> {
        self.spare_scans.extend(self.stages.drain(..).rev().map(|stage| stage.scan));
        self.edges.clear();
        let (mut known, mut all) = (FxHashMap::<(usize, Id), usize>::default(), Vec::new());
        for (index, pipeline) in pipelines.iter().enumerate() {
            let mut stages = Vec::new();
            for (module, entry) in order_stages(modules, pipeline).map_err(|fault| (Some(index), fault))? {
                stages.push(*known.entry((module, entry)).or_insert_with(|| {
                    self.stages.push(Stage {
                        module,
                        entry,
                        model: modules[module].execution_model(entry),
                        has_producer: false,
                        has_consumer: false,
                        feeds_geometry: false,
                        visible: Vec::new(),
                        scan: self.spare_scans.pop().unwrap_or_default(),
                    });
                    self.stages.len() - 1
                }));
            }
            for pair in stages.windows(2) {
                // A task shader passes only its payload on.
                if stage_name(self.stages[pair[0]].model) != Some("task") {
                    (self.stages[pair[0]].has_consumer, self.stages[pair[1]].has_producer) = (true, true);
                    self.stages[pair[0]].feeds_geometry |=
                        self.stages[pair[1]].model != ExecutionModel::Fragment;
                    self.edges.push((pair[0], pair[1], index));
                }
            }
            all.push(stages);
        }
        self.edges.sort_unstable();
        self.edges.dedup_by_key(|edge| (edge.0, edge.1));
        Ok(all)
    }

    fn begin_stage(&mut self, shop: &mut Workshop, at: usize) -> Result<StageReport, Fault> {
        self.rescan(shop, at)?;
        let stage = &mut self.stages[at];
        let own = |&(variable, resource, is_certain)| Visible {
            resource,
            variable,
            visibility: Visibility::Own,
            is_certain,
        };
        stage.visible.extend(stage.scan.resources.iter().map(own));
        let m = &mut shop.modules[stage.module];
        let (module, model, before) = (stage.module, stage.model, stage.scan.size);
        let entry_point = m.string(stage.entry, 1);
        if prepare::split_aggregates(m, stage) {
            self.refresh(shop, module, Change::Wiring)?;
        }
        Ok(StageReport { module, entry_point, model, before, after: before, added_resources: Vec::new() })
    }

    fn rescan(&mut self, shop: &Workshop, at: usize) -> Result<(), Fault> {
        let stage = &mut self.stages[at];
        let m = &shop.modules[stage.module];
        stage.rescan(m, self.round.plan.fast_math).map_err(|(variable, cause)| {
            let name = m.name(variable).map_or("a varying".into(), |name| format!("`{name}`"));
            let stage_name = stage_name(stage.model).unwrap_or_default();
            Fault { module: Some(stage.module), cause: format!("in the {stage_name} shader, {name} {cause}") }
        })
    }

    /// Optimizes a module that changed, and scans its stages again.
    fn refresh(&mut self, shop: &mut Workshop, module: usize, change: Change) -> Result<(), Fault> {
        let m = &mut shop.modules[module];
        shop.pipeline.trace.pass("link", m, |_| ());
        match change {
            Change::None | Change::Declarations => {}
            Change::Stores => shop.pipeline.retouch(m, Work::DEAD_CODE | Work::MERGE_BLOCKS, shop.goal),
            Change::Wiring => shop.pipeline.retouch(m, REWIRING, shop.goal),
            Change::Values => shop.pipeline.optimize(m, WORK_BEFORE, shop.goal),
        }
        (0..self.stages.len())
            .try_for_each(|at| if self.stages[at].module == module { self.rescan(shop, at) } else { Ok(()) })
    }

    fn is_understood(&self, producer: usize, consumer: usize) -> bool {
        let (from, to) = (&self.stages[producer].scan, &self.stages[consumer].scan);
        !(from.inputs.interface.facts | from.outputs.interface.facts | to.inputs.interface.facts)
            .contains(Facts::FOREIGN)
    }

    fn varyings(&self, modules: &[Module], producer: usize, consumer: usize) -> Varyings {
        let producer = &self.stages[producer];
        Varyings::of(&modules[producer.module], &producer.scan.outputs, &self.stages[consumer].scan.inputs)
    }

    /// The junctions, and for each stage the one that has its outputs.
    fn find_junctions(&self) -> (Vec<Junction>, Vec<usize>) {
        let count = self.stages.len();
        let groups = connected(2 * count, self.edges.iter().map(|edge| (edge.0, count + edge.1)));
        let mut junctions = vec![Junction::default(); groups.iter().max().map_or(0, |last| last + 1)];
        for (at, stage) in self.stages.iter().enumerate() {
            junctions[groups[at]].producers.extend(stage.has_consumer.then_some(at));
            junctions[groups[count + at]].consumers.extend(stage.has_producer.then_some(at));
        }
        for edge in self.edges.iter().filter(|edge| !self.is_understood(edge.0, edge.1)) {
            junctions[groups[edge.0]] = Junction::default();
        }
        (junctions, groups)
    }

    fn run_rounds(
        &mut self,
        shop: &mut Workshop,
        junctions: &[Junction],
        settings: LinkSettings,
    ) -> Result<Vec<History>, Fault> {
        let mut histories = vec![History::default(); junctions.len()];
        let mut is_due: Vec<bool> = junctions.iter().map(|junction| !junction.producers.is_empty()).collect();
        for round in 0..2 * MAX_ROUNDS {
            let motion = match settings.forward_motion {
                _ if round >= MAX_ROUNDS => Motion::None,
                true => Motion::BothWays,
                false => Motion::Backward,
            };
            // Last to first, since most of the gain is dead code, which spreads that way.
            for index in (0..junctions.len()).rev() {
                if !std::mem::take(&mut is_due[index]) {
                    continue;
                }
                self.round.run(shop.modules, &self.stages, &junctions[index], motion, &mut histories[index]);
                let mut changes: Vec<_> =
                    self.round.changes.iter().map(|&(at, change)| (self.stages[at].module, change)).collect();
                changes.sort_unstable_by(|a, b| b.cmp(a));
                changes.dedup_by_key(|change| change.0);
                for &(module, change) in &changes {
                    self.refresh(shop, module, change)?;
                }
                for (is_due, junction) in is_due.iter_mut().zip(junctions).filter(|_| !changes.is_empty()) {
                    let has_changed =
                        |stage: &Stage| changes.binary_search_by(|it| stage.module.cmp(&it.0)).is_ok();
                    *is_due |= junction.sides(&self.stages).any(|(stage, _)| has_changed(stage));
                }
                is_due[index] &= !self.round.is_last;
            }
        }
        Ok(histories)
    }

    fn finish(&mut self, shop: &mut Workshop, report: &mut Report) {
        let is_used = |module: usize, variable: Id| {
            let mut scans = self.stages.iter().filter(|stage| stage.module == module);
            scans.any(|stage| stage.scan.resources.iter().any(|used| used.0 == variable))
        };
        for (stage, report) in self.stages.iter().zip(&mut report.stages) {
            report.after = stage.scan.size;
            let m = &mut shop.modules[stage.module];
            for lent in stage.visible.iter().filter(|it| it.visibility != Visibility::Own) {
                if stage.scan.resources.iter().any(|used| used.0 == lent.variable) {
                    report.added_resources.push(lent.resource);
                } else if lent.visibility == (Visibility::Lent { is_copy: true })
                    && !is_used(stage.module, lent.variable)
                {
                    // `--preserve-bindings` would keep it.
                    m.discard(lent.variable);
                    drop_removed(m);
                }
            }
        }
        shop.modules.iter_mut().for_each(|m| shop.pipeline.tidy_module(m, Work::DEAD_GLOBALS, shop.goal));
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
