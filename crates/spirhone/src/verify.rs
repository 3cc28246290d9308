//! Runs a module in the interpreter, and checks by running that two modules do the same.
//!
//! ```
//! use spirhone::verify::{Options, Verdict, verify};
//!
//! let shader = |value: f32| {
//!     let text = format!(
//!         "OpCapability Shader
//!          OpMemoryModel Logical GLSL450
//!          OpEntryPoint Fragment %main \"main\" %red
//!          OpDecorate %red Location 0
//!          %void = OpTypeVoid
//!          %action = OpTypeFunction %void
//!          %float = OpTypeFloat 32
//!          %pointer = OpTypePointer Output %float
//!          %red = OpVariable %pointer Output
//!          %value = OpConstant %float {value}
//!          %main = OpFunction %void None %action
//!          %entry = OpLabel
//!          OpStore %red %value
//!          OpReturn
//!          OpFunctionEnd"
//!     );
//!     spirhone::format::load(text.as_bytes(), None).unwrap().words.into_owned()
//! };
//! assert_eq!(verify(&shader(0.5), &shader(0.5), &Options::default())?.verdict, Verdict::Same);
//! let report = verify(&shader(0.5), &shader(1.0), &Options::default())?;
//! assert!(report.to_string().ends_with("is 0.5 in A and 1.0 in B"));
//! # Ok::<(), spirhone::verify::Error>(())
//! ```

use serde_json::{Value, json};
pub use spirhone_interp::{Difference, Options, Report, Verdict};
use spirhone_interp::{Inputs, Outcome, Program, Settings, StageRun, Stop, json};
use spirhone_ir::{Id, Module};
use spirhone_opt::Step;
use spirhone_opt::link::{EntryNames, Fault, Selection, order_stages, stage_name};

use crate::Warning;
use crate::error::guarded;
use crate::optimizer::in_host_order;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A module cannot be read. `index` is 1 for the second module of [`verify`], else 0.
    #[error("{cause}")]
    Module { index: usize, cause: String },
    /// The inputs file is malformed, or does not fit the module.
    #[error("{0}")]
    Inputs(String),
    /// The interpreter cannot run the module, or the run did not finish.
    #[error("{0}")]
    Run(String),
}

fn read(index: usize, words: &[u32]) -> Result<Module, Error> {
    Module::read(&in_host_order(words)).map_err(|cause| Error::Module { index, cause: cause.to_string() })
}

/// Whether `b` does what `a` does, on generated inputs. It is testing, not proof.
pub fn verify(a: &[u32], b: &[u32], options: &Options) -> Result<Report, Error> {
    without_panic(|| Ok(spirhone_interp::verify(&read(0, a)?, &read(1, b)?, options)))
}

/// Whether the pipeline `b` draws what `a` does, whatever passes between its stages. Each has its modules
/// in any order. An error's index counts the modules of `a`, then those of `b`.
pub fn verify_pipeline(
    a: &[impl AsRef<[u32]>],
    b: &[impl AsRef<[u32]>],
    options: &Options,
) -> Result<Report, Error> {
    let all = a.iter().map(AsRef::as_ref).chain(b.iter().map(AsRef::as_ref));
    let select = |range: std::ops::Range<usize>| Vec::from_iter(range.map(Selection::all));
    verify_stages(&Vec::from_iter(all), [&select(0..a.len()), &select(a.len()..a.len() + b.len())], options)
}

/// Compares two pipelines whose stages are chosen from `words`.
pub(crate) fn verify_stages(
    words: &[&[u32]],
    pipelines: [&[Selection]; 2],
    options: &Options,
) -> Result<Report, Error> {
    without_panic(|| {
        let modules = read_all(words)?;
        let [a, b] = pipelines.map(|pipeline| stages_of(&modules, pipeline));
        Ok(spirhone_interp::verify_pipeline(&a?, &b?, options))
    })
}

fn read_all(words: &[impl AsRef<[u32]>]) -> Result<Vec<Module>, Error> {
    words.iter().enumerate().map(|(index, words)| read(index, words.as_ref())).collect()
}

fn stages_of<'m>(modules: &'m [Module], pipeline: &[Selection]) -> Result<Vec<(&'m Module, Id)>, Error> {
    match order_stages(modules, pipeline, &mut EntryNames::default()) {
        Ok(stages) => Ok(Vec::from_iter(stages.into_iter().map(|(at, entry)| (&modules[at], entry)))),
        Err(Fault { module: Some(index), cause }) => Err(Error::Module { index, cause }),
        Err(Fault { cause, .. }) => Err(Error::Run(cause)),
    }
}

fn without_panic<T>(job: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    guarded(|| Ok(job())).unwrap_or_else(|fault| Err(Error::Run(fault.to_string())))
}

impl crate::Options {
    /// What `--verify` makes of a comparison, which runs only if it is asked for and can mean something.
    pub(crate) fn judge(
        &self,
        compare: impl FnOnce() -> Result<Verdict, crate::Error>,
    ) -> Result<Option<Warning>, crate::Error> {
        if !self.verify {
            return Ok(None);
        }
        if !self.keeps_meaning() {
            return Ok(Some(Warning::Unverified("a transformation changes what the module does".into())));
        }
        match compare()? {
            Verdict::Same => Ok(None),
            Verdict::Different(difference) => Err(crate::Error::Different(difference.description)),
            Verdict::Unknown(reason) => Ok(Some(Warning::Unverified(reason))),
        }
    }
}

/// The verdict on a result of the optimizer's own, which the interpreter has no excuse not to read.
pub(crate) fn verdict(report: Result<Report, Error>) -> Result<Verdict, crate::Error> {
    report
        .map(|report| report.verdict)
        .map_err(|error| crate::Error::Internal(format!("--verify failed: {error}")))
}

/// How to compare a module with what an optimizer makes of it.
pub fn options_for(optimizer: &crate::Options) -> Options {
    // Any other step may fix specialization constants, or strip what prints.
    let only_optimizes = optimizer.steps.iter().all(|step| matches!(step, Step::Optimize(..)));
    Options {
        fast_math: optimizer.settings.fast_math,
        vary_spec_constants: only_optimizes,
        ignore_printf: !only_optimizes,
        ..Options::default()
    }
}

/// An entry for [`Options::spec_constants`], from a constant's name or id and a value such as `4` or `true`.
pub fn spec_constant(words: &[u32], name: &str, value: &str) -> Result<(u32, u64), Error> {
    json::read_spec_constant(&read(0, words)?, name, value).map_err(|error| Error::Inputs(error.to_string()))
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RunOptions<'a> {
    /// The text of an inputs file. What it leaves out is generated.
    pub inputs: Option<&'a str>,
    /// Needed if the module has several and the inputs name none.
    pub entry_point: Option<&'a str>,
    /// Overrides the seed of the inputs.
    pub seed: Option<u64>,
    /// Scalar operations, summed over invocations, after which the run fails. 200 million if `None`.
    pub step_limit: Option<u64>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Run {
    /// Outputs, effects, written buffers and instruction counts, as JSON text.
    pub results: String,
    /// A race or undefined behaviour that the run met, and after which it went on.
    pub warning: Option<String>,
}

/// Runs one entry point.
pub fn run(words: &[u32], options: &RunOptions) -> Result<Run, Error> {
    without_panic(|| {
        let prepared = json::read_inputs(&read(0, words)?, options.text(), options.entry_point, options.seed);
        let (program, mut inputs) = prepared.map_err(refusal)?;
        let outcome = program.run(&mut inputs, options.settings());
        let (results, warning) = options.conclude("the shader", &program, &inputs, &outcome)?;
        Ok(Run { results: results.to_string(), warning })
    })
}

/// Runs a pipeline, whose modules come in any order, as [`verify_pipeline`] does. The inputs and the
/// results have a list `stages`, in the order in which those run. It ends with one that makes no vertex, or
/// that has a warning.
pub fn run_pipeline(modules: &[impl AsRef<[u32]>], options: &RunOptions) -> Result<Run, Error> {
    without_panic(|| {
        let modules = read_all(modules)?;
        let select = |module| Selection { module, entry_point: options.entry_point.map(Into::into) };
        let stages = stages_of(&modules, &Vec::from_iter((0..modules.len()).map(select)))?;
        let runs = spirhone_interp::run_pipeline(&stages, options.text(), options.seed, options.settings());
        let (mut all, mut warning) = (Vec::new(), None);
        for StageRun { program, inputs, outcome } in runs.map_err(refusal)? {
            let name =
                stage_name(stages[all.len()].0.execution_model(stages[all.len()].1)).unwrap_or_default();
            let mut results;
            (results, warning) =
                options.conclude(&format!("the {name} shader"), &program, &inputs, &outcome)?;
            results["stage"] = name.into();
            all.push(results);
        }
        Ok(Run { results: json!({ "stages": all }).to_string(), warning })
    })
}

fn refusal(error: spirhone_interp::Error) -> Error {
    match error {
        spirhone_interp::Error::Inputs(cause) => Error::Inputs(cause),
        other => Error::Run(other.to_string()),
    }
}

impl RunOptions<'_> {
    fn text(&self) -> &str {
        let text = self.inputs.unwrap_or("{}");
        text.strip_prefix('\u{feff}').unwrap_or(text)
    }

    fn settings(&self) -> Settings {
        Settings {
            step_limit: self.step_limit.unwrap_or(Settings::default().step_limit),
            ..Settings::default()
        }
    }

    /// The results of a run, and its warning.
    fn conclude(
        &self,
        shader: &str,
        program: &Program,
        inputs: &Inputs,
        outcome: &Outcome,
    ) -> Result<(Value, Option<String>), Error> {
        match &outcome.stop {
            Some(Stop::Fault(cause)) => Err(Error::Run(format!("{shader} {cause}"))),
            Some(_) => {
                Err(Error::Run(format!("{shader} does not end within {} steps", self.settings().step_limit)))
            }
            None => Ok((
                json::results(program, inputs, outcome),
                outcome.flaw().map(|flaw| format!("{shader} {flaw}")),
            )),
        }
    }
}
