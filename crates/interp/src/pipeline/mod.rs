//! Runs the stages of a pipeline, each on the outputs of the one before.

mod feed;
mod verify;

use std::collections::BTreeMap;
use std::rc::Rc;

use spirhone_ir::{Id, Module};
use spirhone_spirv::{BuiltIn, ExecutionModel};

use crate::search::Variants;
use crate::{Error, Inputs, Outcome, Port, Program, Resource, Settings, Site, json};
use feed::Vertices;
pub use verify::verify_pipeline;

/// Six vertices are enough for a triangle with adjacency, and for a few different ones.
pub(crate) fn invocations(model: ExecutionModel) -> u32 {
    if model == ExecutionModel::Fragment { 8 } else { 6 }
}

/// What a pipeline is given.
#[derive(Clone)]
pub(crate) struct Trial {
    /// The same for all stages.
    pub memory: BTreeMap<Resource, Vec<u8>>,
    /// The rest, for each stage. Equal ids of specialization constants in two stages are unrelated.
    pub stages: Vec<Inputs>,
}

struct Pipeline<'m> {
    stages: Vec<(&'m Module, Variants<'m>)>,
}

pub struct StageRun {
    pub program: Rc<Program>,
    pub inputs: Inputs,
    pub outcome: Outcome,
}

/// Runs entry points in the order given, on the text of a pipeline's inputs file, until one has a flaw or
/// makes no vertex. `seed` overrides the file's.
pub fn run_pipeline(
    stages: &[(&Module, Id)],
    inputs: &str,
    seed: Option<u64>,
    settings: Settings,
) -> Result<Vec<StageRun>, Error> {
    let (mut pipeline, mut trial) =
        (Pipeline::new(stages), json::read_pipeline_inputs(stages, inputs, seed)?);
    pipeline.complete(&mut trial)?;
    pipeline.run(&trial, settings, None)
}

impl<'m> Pipeline<'m> {
    fn new(stages: &[(&'m Module, Id)]) -> Self {
        Self { stages: stages.iter().map(|&(m, entry)| (m, Variants::new(m, entry))).collect() }
    }

    /// Adds the bytes that a trial lacks. Stages may declare different parts of a buffer, and leave zeros
    /// in the rest.
    fn complete(&mut self, trial: &mut Trial) -> Result<(), Error> {
        let mut generated = BTreeMap::<Resource, Vec<u8>>::new();
        for ((_, variants), own) in self.stages.iter_mut().zip(&trial.stages) {
            let mut inputs = Inputs::from_seed(own.seed);
            variants.get(&own.spec_constants)?.complete(&mut inputs, 4);
            for (resource, bytes) in inputs.memory {
                let known = generated.entry(resource).or_default();
                known.resize(known.len().max(bytes.len()), 0);
                let gaps =
                    known.chunks_exact_mut(4).zip(bytes.chunks_exact(4)).filter(|(word, _)| *word == [0; 4]);
                gaps.for_each(|(word, own)| word.copy_from_slice(own));
            }
        }
        for (resource, bytes) in generated {
            let given = trial.memory.entry(resource).or_default();
            given.extend(bytes.iter().skip(given.len()));
        }
        Ok(())
    }

    /// Runs the stages until one has a flaw or makes no vertex. An undefined varying reads as `filler`.
    fn run(
        &mut self,
        trial: &Trial,
        settings: Settings,
        filler: Option<f64>,
    ) -> Result<Vec<StageRun>, Error> {
        let (mut runs, mut vertices) = (Vec::<StageRun>::new(), None::<Vertices>);
        // A view that is given holds for all stages, as one that is generated does.
        let port = Port::BuiltIn { built_in: BuiltIn::ViewIndex, element: 0 };
        let site = Site { invocation: 0, vertex: 0, port };
        let view = trial.stages.iter().find_map(|own| Some((site, *own.values.get(&site)?)));
        for ((m, variants), own) in self.stages.iter_mut().zip(&trial.stages) {
            let program = variants.get(&own.spec_constants)?;
            let mut inputs = Inputs { memory: trial.memory.clone(), ..own.clone() };
            inputs.values.extend(view);
            program.cover_fixed_parts(&mut inputs);
            if let Some(vertices) = &vertices {
                vertices.feed(m, &program, &mut inputs, filler);
            }
            let outcome = program.run(&mut inputs, settings);
            vertices = Vertices::of(&program, &outcome);
            let ends = outcome.flaw().is_some() || vertices.is_none();
            runs.push(StageRun { program, inputs, outcome });
            if ends {
                break;
            }
        }
        Ok(runs)
    }
}
