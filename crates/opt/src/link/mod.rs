//! Optimizes the stages of graphics pipelines together.
//!
//! Each round plans a junction between stages as scalar slots ([`plan`]), packs the slots that are still
//! sent ([`pack`]) and rewrites both sides ([`rewrite`]). Where that changes nothing, work moves across
//! it instead ([`motion`]). A stage that changed is optimized again, and its junctions get another round.
//!
//! A driver sees the pipeline, and we see only modules. So nothing here needs a change to the pipeline
//! layout, another device feature, more locations, or equal specialization in two stages.

mod border;
mod convergence;
mod declare;
mod demand;
mod junction;
mod lanes;
mod lending;
mod matching;
mod motion;
mod pack;
mod plan;
mod pointer;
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
use smallvec::SmallVec;
use spirhone_ir::{Id, Module};
use spirhone_spirv::ExecutionModel;

use crate::passes::dead_globals::drop_removed;
use crate::{Goal, Pipeline, Work};
use border::FloatControls;
pub use junction::connected;
use junction::{Edge, Junctions};
pub use matching::{EntryNames, order_stages, stage_name};
pub use report::{InterfaceReport, MovedInstruction, Report, Size, StageReport, Varyings, Vector};
use rewrite::Change;
use round::{History, Motion, Round};
use scan::{Scan, Scanner};
use stage::Stage;
pub use uniforms::Resource;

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
    /// By module, its stages.
    stages_of: Vec<SmallVec<[usize; 2]>>,
    /// Each pair of a producer and its consumer once.
    edges: Vec<Edge>,
    /// The modules that have changed since they were optimized, each at least once.
    changes: Vec<(usize, Change)>,
    scanner: Scanner,
    spare_scans: Vec<Scan>,
    round: Round,
}

/// Whether a junction needs a round.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Idle,
    Due,
    /// Only after its stages have been scanned again.
    Stale,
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
        report.stages = self.begin(&mut shop).map_err(|fault| (None, fault))?;
        for edge in self.edges.iter().filter(|edge| edge.is_understood(&self.stages)) {
            matching::check(shop.modules, &self.stages[edge.producer], &self.stages[edge.consumer])
                .map_err(|fault| (Some(edge.pipeline), fault))?;
        }
        let before = Vec::from_iter(self.edges.iter().map(|edge| self.varyings(shop.modules, edge)));
        if settings.shared_resources {
            let forwards = self.edges.iter().map(|edge| (edge.producer, edge.consumer));
            for (from, to) in forwards.clone().chain(forwards.rev().map(|(from, to)| (to, from))) {
                lending::lend(shop.modules, &mut self.stages, from, to);
            }
        }
        let junctions = Junctions::of(&self.stages, &self.edges);
        let histories = self.run_rounds(&mut shop, &junctions, settings).map_err(|fault| (None, fault))?;
        for (edge @ &Edge { producer, consumer, .. }, before) in self.edges.iter().zip(before) {
            let History { constants, uniforms, duplicates, moved_backward, moved_forward, .. } =
                histories[junctions.around(producer)[1]].clone();
            let after = self.varyings(shop.modules, edge);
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
        self.stages.iter().zip(&mut report.stages).for_each(|(stage, report)| report.after = stage.scan.size);
        for (m, own) in shop.modules.iter_mut().zip(&self.stages_of) {
            if settings.shared_resources {
                lending::settle(m, &self.stages, own, &mut report.stages);
            }
            shop.pipeline.remove_dead_globals(m);
            if goal == Goal::Size {
                shop.pipeline.shrink_declarations(m);
            }
        }
        Ok(report)
    }

    fn find_stages(
        &mut self,
        modules: &[Module],
        pipelines: &[Vec<Selection>],
    ) -> Result<Vec<Vec<usize>>, (Option<usize>, Fault)> {
        self.spare_scans.extend(self.stages.drain(..).rev().map(|stage| stage.scan));
        self.edges.clear();
        self.changes.clear();
        self.stages_of.clear();
        self.stages_of.resize(modules.len(), SmallVec::new());
        let mut names = EntryNames::default();
        let (mut known, mut all) = (FxHashMap::<(usize, Id), usize>::default(), Vec::new());
        for (index, pipeline) in pipelines.iter().enumerate() {
            let mut stages = Vec::new();
            for (module, entry) in
                order_stages(modules, pipeline, &mut names).map_err(|fault| (Some(index), fault))?
            {
                stages.push(*known.entry((module, entry)).or_insert_with(|| {
                    self.stages_of[module].push(self.stages.len());
                    self.stages.push(Stage {
                        module,
                        entry,
                        model: modules[module].execution_model(entry),
                        has_producer: false,
                        has_consumer: false,
                        feeds_geometry: false,
                        floats: FloatControls::default(),
                        visible: Vec::new(),
                        layouts: Default::default(),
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
                    self.edges.push(Edge { producer: pair[0], consumer: pair[1], pipeline: index });
                }
            }
            all.push(stages);
        }
        self.edges.sort_unstable();
        self.edges.dedup_by_key(|edge| (edge.producer, edge.consumer));
        Ok(all)
    }

    /// Scans each stage for the first time, and takes its aggregate accesses apart.
    fn begin(&mut self, shop: &mut Workshop) -> Result<Vec<StageReport>, Fault> {
        for (module, m) in shop.modules.iter().enumerate() {
            self.rescan(m, module)?;
            let floats = FloatControls::of_module(m);
            for &at in &self.stages_of[module] {
                let stage = &mut self.stages[at];
                stage.floats = floats.get(&m.arg(stage.entry, 0)).cloned().unwrap_or_default();
                stage.note_own_resources(m);
            }
        }
        let mut reports = Vec::with_capacity(self.stages.len());
        for stage in &self.stages {
            let (m, module, model, before) =
                (&mut shop.modules[stage.module], stage.module, stage.model, stage.scan.size);
            let entry_point = m.string(stage.entry, 1);
            reports.push(StageReport {
                module,
                entry_point,
                model,
                before,
                after: before,
                added_resources: Vec::new(),
            });
            self.changes.extend(prepare::split_aggregates(m, stage).then_some((module, Change::Wiring)));
        }
        self.refresh(shop, |_| ()).map(|()| reports)
    }

    fn rescan(&mut self, m: &Module, module: usize) -> Result<(), Fault> {
        self.scanner.begin_module(m);
        self.stages_of[module].iter().try_for_each(|&at| {
            let stage = &mut self.stages[at];
            self.scanner.scan(m, stage, self.round.plan.fast_math).map_err(|(variable, cause)| {
                let name = m.name(variable).map_or("a varying".into(), |name| format!("`{name}`"));
                let stage_name = stage_name(stage.model).unwrap_or_default();
                Fault { module: Some(module), cause: format!("in the {stage_name} shader, {name} {cause}") }
            })
        })
    }

    /// Optimizes each module that changed, scans its stages again, and passes those to `note`.
    fn refresh(&mut self, shop: &mut Workshop, mut note: impl FnMut(usize)) -> Result<(), Fault> {
        self.changes.sort_unstable_by(|a, b| b.cmp(a));
        self.changes.dedup_by_key(|change| change.0);
        while let Some((module, change)) = self.changes.pop() {
            let m = &mut shop.modules[module];
            shop.pipeline.trace.pass("link", m, drop_removed);
            match change {
                Change::None | Change::Declarations => {}
                Change::Stores => shop.pipeline.retouch(m, Work::DEAD_CODE | Work::MERGE_BLOCKS, shop.goal),
                Change::Wiring => shop.pipeline.retouch(m, REWIRING, shop.goal),
                Change::Values => shop.pipeline.optimize(m, WORK_BEFORE, shop.goal),
            }
            self.rescan(m, module)?;
            self.stages_of[module].iter().for_each(|&at| note(at));
        }
        Ok(())
    }

    fn varyings(&self, modules: &[Module], edge: &Edge) -> Varyings {
        let (producer, consumer) = (&self.stages[edge.producer], &self.stages[edge.consumer]);
        Varyings::of(&modules[producer.module], &producer.scan.outputs, &consumer.scan.inputs)
    }

    /// Junctions go last to first, since most of the gain is dead code, which spreads that way. Those of
    /// one rank run together, so that a module with many pipelines is optimized once for all of them.
    fn run_rounds(
        &mut self,
        shop: &mut Workshop,
        junctions: &Junctions,
        settings: LinkSettings,
    ) -> Result<Vec<History>, Fault> {
        let ranked =
            |(junction, index): (&junction::Junction, usize)| Some((junction.rank(&self.stages)?, index));
        let mut order: SmallVec<[_; 4]> = junctions.all.iter().zip(0..).filter_map(ranked).collect();
        order.sort_unstable_by(|a, b| b.cmp(a));
        let mut histories = vec![History::default(); junctions.all.len()];
        let mut states = vec![State::Due; junctions.all.len()];
        let mut finished = SmallVec::<[usize; 2]>::new();
        for round in 0..2 * MAX_ROUNDS {
            let motion = match settings.forward_motion {
                _ if round >= MAX_ROUNDS => Motion::None,
                true => Motion::BothWays,
                false => Motion::Backward,
            };
            for rank in order.chunk_by(|a, b| a.0 == b.0) {
                for &(_, index) in rank {
                    if states[index] != State::Due {
                        continue;
                    }
                    states[index] = State::Idle;
                    self.round.run(
                        shop.modules,
                        &self.stages,
                        &junctions.all[index],
                        motion,
                        &mut histories[index],
                    );
                    finished.extend(self.round.is_last.then_some(index));
                    for &(at, change) in &self.round.changes {
                        self.changes.push((self.stages[at].module, change));
                        junctions.around(at).into_iter().for_each(|near| states[near] = State::Stale);
                    }
                }
                self.refresh(shop, |at| {
                    junctions.around(at).into_iter().for_each(|near| states[near] = State::Due)
                })?;
                finished.drain(..).for_each(|index| states[index] = State::Idle);
            }
            if order.iter().all(|it| states[it.1] == State::Idle) {
                break;
            }
        }
        Ok(histories)
    }
}
