//! Optimizes the stages of graphics pipelines together. The results are valid only with each other.
//!
//! ```
//! use spirhone::link::Linker;
//!
//! let vertex = spirhone::format::assemble(include_str!("../../../../examples/fog.vert.spvasm"), None)?;
//! let fragment = spirhone::format::assemble(include_str!("../../../../examples/fog.frag.spvasm"), None)?;
//! let linked = Linker::parse(["--fast-math"])?.link(&[vertex, fragment])?;
//! let varyings = &linked.report.interfaces[0];
//! assert!(varyings.after.locations < varyings.before.locations);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod groups;
mod summary;

use spirhone_ir::{Module, Reader, Writer};
use spirhone_opt::link::{Fault, WORK_BEFORE};
pub use spirhone_opt::link::{
    InterfaceReport, LinkSettings, MovedInstruction, Report, Resource, Selection, Size, StageReport,
    Varyings, Vector, stage_name,
};
use spirhone_opt::{Goal, Pipeline};

use crate::error::guarded;
use crate::job::Job;

use crate::verify::{Verdict, options_for, verdict, verify_stages};
use crate::{Error, Options, Warning, specialize};
pub use groups::{Group, groups};

/// The flags that only linking takes, with their help.
pub const FLAGS: [(&str, &str); 2] = [
    ("--shared-resources", "Let any stage read uniform data that another does, and report the additions"),
    ("--forward-motion", "Send the value that several outputs derive from, and compute them per fragment"),
];

/// What went wrong, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{error}")]
#[non_exhaustive]
pub struct LinkError {
    /// Indices into what was given.
    pub module: Option<usize>,
    pub pipeline: Option<usize>,
    pub error: Error,
}

impl LinkError {
    /// The message, after the indices of the pipeline and the module.
    pub fn with_place(&self) -> String {
        let place = |what, index: Option<usize>| index.map(|at| format!("{what} {at}: ")).unwrap_or_default();
        format!("{}{}{self}", place("pipeline", self.pipeline), place("module", self.module))
    }
}

impl From<Error> for LinkError {
    fn from(error: Error) -> Self {
        Self { module: None, pipeline: None, error }
    }
}

fn in_module(module: usize) -> impl FnOnce(Error) -> LinkError {
    move |error| LinkError { module: Some(module), ..error.into() }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Linked {
    /// One for each module that was given, in the same order.
    pub modules: Vec<Vec<u32>>,
    pub report: Report,
    /// Each with the index of its pipeline.
    pub warnings: Vec<(usize, Warning)>,
}

/// Links pipelines. It keeps its buffers between them, so reuse one on each thread.
pub struct Linker {
    /// The threads that read and optimize the modules of one call before they are linked. At first, one.
    pub threads: usize,
    options: Options,
    settings: LinkSettings,
    pub(crate) job: Job,
    goal: Goal,
    buffers: Box<Buffers>,
}

#[derive(Default)]
struct Buffers {
    reader: Reader,
    modules: Vec<Module>,
    pipeline: Pipeline,
    linker: spirhone_opt::link::Linker,
    writer: Writer,
}

impl Linker {
    /// Linking implies `-O`, unless the options have `-Os`.
    pub fn new(options: &Options, settings: LinkSettings) -> Result<Self, Error> {
        let mut job = Job::new(options, "linking")?;
        let goal = job.optimize_fully();
        Ok(Self { threads: 1, options: options.clone(), settings, job, goal, buffers: Box::default() })
    }

    /// Reads the optimizer's flags and [`FLAGS`].
    pub fn parse(flags: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let mut given = [false; FLAGS.len()];
        let rest = flags.into_iter().filter(|flag| {
            FLAGS.iter().position(|own| own.0 == flag.as_ref()).inspect(|&at| given[at] = true).is_none()
        });
        let options = Options::parse(rest)?;
        let [shared_resources, forward_motion] = given;
        Self::new(&options, LinkSettings { shared_resources, forward_motion })
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// What the last call made of a module.
    #[cfg(feature = "explain")]
    pub(crate) fn module(&self, index: usize) -> &Module {
        &self.buffers.modules[index]
    }

    /// Links one pipeline, whose stages are all the graphics entry points of `modules`, in any order.
    pub fn link(&mut self, modules: &[impl AsRef<[u32]>]) -> Result<Linked, LinkError> {
        self.link_pipelines(modules, &[(0..modules.len()).map(Selection::all).collect()])
    }

    /// Links pipelines that may share modules. Each module comes out once, and suits all that use it.
    /// Pipelines in different [`groups`] can be linked apart, with the same results.
    pub fn link_pipelines(
        &mut self,
        modules: &[impl AsRef<[u32]>],
        pipelines: &[Vec<Selection>],
    ) -> Result<Linked, LinkError> {
        let inputs: Vec<&[u32]> = modules.iter().map(AsRef::as_ref).collect();
        let result = guarded(|| Ok(self.run(&inputs, pipelines))).unwrap_or_else(|fault| Err(fault.into()));
        if let Err(LinkError { error: Error::Internal(_), .. }) = result {
            *self.buffers = Buffers::default();
        }
        let mut linked = result?;
        for (index, pipeline) in pipelines.iter().enumerate() {
            let warning = self.options.judge(|| self.verify(&inputs, &linked.modules, pipeline));
            let warning = warning.map_err(|error| LinkError { pipeline: Some(index), ..error.into() })?;
            linked.warnings.extend(warning.map(|warning| (index, warning)));
        }
        Ok(linked)
    }

    fn run(&mut self, inputs: &[&[u32]], pipelines: &[Vec<Selection>]) -> Result<Linked, LinkError> {
        let Buffers { reader, modules, pipeline, linker, writer } = &mut *self.buffers;
        modules.resize_with(inputs.len().max(modules.len()), Module::default);
        let (modules, job, goal) = (&mut modules[..inputs.len()], &self.job, self.goal);
        let prepare = |first: usize, part: &mut [Module], reader: &mut Reader, pipeline: &mut Pipeline| {
            part.iter_mut().zip(first..).try_for_each(|(m, index)| {
                guarded(|| {
                    job.read_into(reader, inputs[index], m)?;
                    job.prepare_unshrunk(m, pipeline, WORK_BEFORE, goal)
                })
                .map_err(in_module(index))
            })
        };
        let share = inputs.len().div_ceil(self.threads.max(1));
        let (own, rest) = modules.split_at_mut(share);
        if rest.is_empty() {
            prepare(0, own, reader, pipeline)?;
        } else {
            std::thread::scope(|scope| {
                let start = |(part, nth): (_, usize)| {
                    scope.spawn(move || {
                        prepare(nth * share, part, &mut Reader::default(), &mut Pipeline::default())
                    })
                };
                let others: Vec<_> = rest.chunks_mut(share).zip(1..).map(start).collect();
                prepare(0, own, reader, pipeline)?;
                others.into_iter().try_for_each(|other| other.join().expect("a guarded job"))
            })?;
        }
        let report = linker.link(modules, pipelines, (pipeline, goal), self.settings);
        if let Some(fault) = pipeline.trace.fault.take() {
            return Err(Error::Internal(fault).into());
        }
        let report = report.map_err(|(pipeline, Fault { module, cause })| LinkError {
            module,
            pipeline,
            error: Error::Refused(cause),
        })?;
        let write = |(index, m): (usize, &mut Module)| {
            let mut words = Vec::with_capacity(inputs[index].len());
            job.conclude(m, pipeline)
                .and_then(|()| Ok(writer.write(m, &mut words)?))
                .map_err(in_module(index))?;
            Ok(words)
        };
        let modules = modules.iter_mut().enumerate().map(write).collect::<Result<_, LinkError>>()?;
        Ok(Linked { modules, report, warnings: Vec::new() })
    }

    fn verify(
        &self,
        inputs: &[&[u32]],
        outputs: &[Vec<u32>],
        pipeline: &[Selection],
    ) -> Result<Verdict, Error> {
        let before =
            pipeline.iter().map(|it| specialize::with_new_defaults(inputs[it.module], &self.options));
        let before = before.collect::<Result<Vec<_>, _>>()?;
        let after = pipeline.iter().map(|it| &outputs[it.module][..]);
        let words: Vec<&[u32]> = before.iter().map(AsRef::as_ref).chain(after).collect();
        let [a, b] = [0, pipeline.len()].map(|first| {
            Vec::from_iter(
                pipeline.iter().zip(first..).map(|(it, module)| Selection { module, ..it.clone() }),
            )
        });
        verdict(verify_stages(&words, [&a, &b], &options_for(&self.options)))
    }
}
