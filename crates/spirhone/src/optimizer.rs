//! The optimizer.

use std::borrow::Cow;
use std::fmt;
use std::time::Instant;

use spirhone_ir::{Module, Reader, Writer};
use spirhone_opt::{Pipeline, Step, Transform};

use crate::error::guarded;
use crate::verify::{options_for, verdict, verify};
use crate::{Error, Options, PassReport, Report, Snapshot, specialize};

/// Optimizes modules. It keeps its buffers between them, so reuse one on each thread.
pub struct Optimizer {
    options: Options,
    pub(crate) buffers: Box<Buffers>,
    warnings: Vec<Warning>,
    report: Report,
}

#[derive(Default)]
pub(crate) struct Buffers {
    reader: Reader,
    pub module: Module,
    pub pipeline: Pipeline,
    writer: Writer,
}

/// Something to tell the user about a run that succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// The module uses something that this version does not know, and was copied as it is.
    Unchanged { offset: usize, what: String },
    /// [`Options::verify`] could not tell whether the result is right, for this reason.
    Unverified(String),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unchanged { offset, what } => {
                write!(f, "word {offset}: {what} is not supported, so the module is copied unchanged")
            }
            Self::Unverified(reason) => write!(f, "--verify could not tell: {reason}"),
        }
    }
}

pub(crate) fn in_host_order(words: &[u32]) -> Cow<'_, [u32]> {
    match words.first() == Some(&spirhone_spirv::MAGIC.swap_bytes()) {
        true => words.iter().map(|word| word.swap_bytes()).collect(),
        false => words.into(),
    }
}

impl Optimizer {
    /// Allocates little: the buffers grow with the first modules.
    pub fn new(options: Options) -> Self {
        Self { options, buffers: Box::default(), warnings: Vec::new(), report: Report::default() }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// Keeps the buffers.
    pub fn set_options(&mut self, options: Options) {
        self.options = options;
    }

    /// Optimizes a module in either byte order. The result is in the host's.
    pub fn run(&mut self, words: &[u32]) -> Result<Vec<u32>, Error> {
        let mut out = Vec::with_capacity(words.len());
        self.run_into(words, &mut out).map(|()| out)
    }

    /// Like [`Self::run`], into a buffer that can be reused. It is left empty after an error.
    pub fn run_into(&mut self, words: &[u32], out: &mut Vec<u32>) -> Result<(), Error> {
        let words = &*in_host_order(words);
        self.warnings.clear();
        self.report = Report::default();
        let result = guarded(|| self.optimize(words, out).and_then(|()| self.verify(words, out)));
        if result.is_err() {
            out.clear();
        }
        match result {
            Err(Error::Unsupported { offset, what }) if self.options.steps.iter().all(Step::is_optional) => {
                self.warnings.push(Warning::Unchanged { offset, what });
                out.extend_from_slice(words);
                Ok(())
            }
            Err(Error::Internal(_)) => {
                *self.buffers = Buffers::default();
                result
            }
            _ => result,
        }
    }

    /// Those of the last run.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// That of the last run. It is empty unless the options ask for one.
    pub fn report(&self) -> &Report {
        &self.report
    }

    fn verify(&mut self, input: &[u32], output: &[u32]) -> Result<(), Error> {
        let options = &self.options;
        let compare = || {
            verdict(verify(&specialize::with_new_defaults(input, options)?, output, &options_for(options)))
        };
        self.warnings.extend(options.judge(compare)?);
        Ok(())
    }

    fn optimize(&mut self, words: &[u32], out: &mut Vec<u32>) -> Result<(), Error> {
        let (Buffers { reader, module, pipeline, writer }, options) = (&mut *self.buffers, &self.options);
        let now = || options.time_report.then(Instant::now);
        let since = |name, start: Option<Instant>| {
            start.map(|start| PassReport { name, runs: 1, time: start.elapsed(), removed: 0 })
        };
        let start = now();
        reader.allow_like_types(options.allows_like_types);
        reader.read(words, module)?;
        self.report.passes.extend(since("read and verify", start));
        options.check_version(module)?;
        pipeline.cx.settings.clone_from(&options.settings);
        let trace = &mut pipeline.trace;
        trace.clear();
        (trace.measures, trace.keeps_snapshots, trace.checks) =
            (options.time_report, options.print_all, options.check_each_pass);
        if options.allows_like_types {
            pipeline.transform(module, &Transform::MatchTypes)?;
        }
        for step in &options.steps {
            pipeline.run(module, step)?;
        }
        let trace = &mut pipeline.trace;
        self.report.passes.extend(trace.totals.iter().map(PassReport::of));
        self.report
            .snapshots
            .extend(trace.snapshots.drain(..).map(|(after, words)| Snapshot { after, words }));
        if let Some(fault) = trace.fault.take() {
            return Err(Error::Internal(fault));
        }
        let start = now();
        writer.write(module, out)?;
        self.report.passes.extend(since("write", start));
        options.check_id_bound(words[3], out[3])
    }
}
