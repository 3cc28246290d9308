//! Judges every output by the real spirv-val, and the text tools by spirv-as and spirv-dis, and results by lavapipe.

mod debug_info;
mod text;

use std::collections::HashMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use rayon::prelude::*;
use spirhone::format::{TargetEnv, to_bytes};
use spirhone::{Optimizer, Options, Warning};
use spirhone_filetest::{FileTest, split_flags};

use crate::driver::{Comparison, evaluator};
use crate::expected::{self, Case};
use crate::random;
use crate::reference::{Reference, Rules};
use crate::workload::{Module, Selection};

#[derive(clap::Args)]
pub struct Args {
    /// Folders of modules, or single modules, to check besides the project's own.
    folders: Vec<PathBuf>,
    /// The optimizer's flags, as one argument. Repeat it for several runs [default: "-O", and no flag].
    #[arg(long, allow_hyphen_values = true, default_values = ["-O", ""], hide_default_value = true)]
    flags: Vec<String>,
    /// Run the IR's verifier after every pass, to find the one at fault.
    #[arg(long)]
    check_each_pass: bool,
    /// Also check that each module of the folders named gives the same code without its debug info.
    #[arg(long)]
    debug_info: bool,
    /// Check only the folders named: not the project's own modules and tests, nor the text tools or lavapipe.
    #[arg(long, requires = "folders")]
    quick: bool,
    /// How many pipelines of each folder named to compare on lavapipe, spread evenly over it.
    #[arg(long, value_name = "N", default_value = "200")]
    on_driver: NonZeroUsize,
    /// How many modules of each folder named to run every flag on, spread evenly over it.
    #[arg(long, value_name = "N", default_value = "60")]
    with_every_flag: NonZeroUsize,
    /// Do not compare the outputs with their inputs in the interpreter.
    #[arg(long)]
    no_verify: bool,
    /// How many failures to print for each folder.
    #[arg(long, value_name = "N", default_value = "20")]
    show: usize,
    #[command(flatten)]
    selection: Selection,
}

enum Verdict {
    Passed,
    /// spirv-val refuses the input, so nothing is promised about the output.
    InvalidInput(String),
    Failed(anyhow::Error),
}

pub fn run(args: &Args) -> Result<()> {
    let judge = Judge { reference: Reference::load()?, args, kept: crate::root().join("target/conformance") };
    for flags in &args.flags {
        Options::parse(split_flags(flags))?;
    }
    _ = fs::remove_dir_all(&judge.kept);
    let mut failures = 0;
    if !args.quick {
        let tests = spirhone_filetest::find()?;
        let verdicts =
            tests.par_iter().map_init(Optimizers::new, |cache, path| (&**path, judge.file_test(path, cache)));
        failures += summarize("file tests", verdicts.collect(), args.show);
    }
    let own = ["examples", "tests/structure/valid"].map(|folder| crate::root().join(folder));
    for folder in own.iter().filter(|_| !args.quick).chain(&args.folders) {
        let title = crate::short(folder).display().to_string();
        if let Some(cases) = expected::cases(folder)? {
            let verdicts = cases.par_iter().map(|case| (&*case.path, judge.published(case)));
            failures += summarize(&title, verdicts.collect(), args.show);
            continue;
        }
        let is_own = own.contains(folder);
        let modules =
            if is_own { Selection::default().modules(folder)? } else { args.selection.modules(folder)? };
        let verdicts = modules.par_iter().map_init(Optimizers::new, |cache, module| {
            let verdict = match judge.module(module, cache).unwrap_or_else(Verdict::Failed) {
                Verdict::InvalidInput(cause) if is_own || module.env.is_some() => {
                    Verdict::Failed(anyhow!("the input should be valid: {cause}"))
                }
                verdict => verdict,
            };
            (&*module.path, verdict)
        });
        failures += summarize(&title, verdicts.collect(), args.show);
        if !is_own && !args.quick {
            failures +=
                crate::flags::sample(&judge.reference, folder, &args.selection, args.with_every_flag)?;
        }
    }
    if !args.quick {
        failures += run_shaders(&judge.reference, args)?;
    }
    ensure!(failures == 0, "{failures} failed; any invalid outputs are in {}", judge.kept.display());
    Ok(())
}

/// Checks what outputs compute, under the first set of flags. Returns the number of failures.
fn run_shaders(reference: &Reference, args: &Args) -> Result<usize> {
    let (flags, seeds): (_, Vec<u64>) = (&args.flags[0], (10_000..10_200).collect());
    let comparison = Comparison::new(reference, flags)?;
    let mut failures = evaluator::check(reference)?;
    for kind in [random::Kind::Shaders, random::Kind::Kernels] {
        for flags in [flags, random::MIXED] {
            failures += random::check(reference, kind, &seeds, flags, 1)?;
        }
    }
    failures += comparison.generated(100)?;
    for folder in ["examples", "tests/cases"] {
        failures +=
            comparison.folder(&crate::root().join(folder), &Selection::default(), NonZeroUsize::MAX)?;
    }
    for folder in args.folders.iter().filter(|folder| !matches!(expected::cases(folder), Ok(Some(_)))) {
        failures += comparison.folder(folder, &args.selection, args.on_driver)?;
    }
    Ok(failures)
}

/// Prints what did not pass and the totals, and returns the number of failures.
fn summarize(title: &str, verdicts: Vec<(&Path, Verdict)>, show: usize) -> usize {
    let (mut invalid, mut failed) = (Vec::new(), Vec::new());
    for (path, verdict) in &verdicts {
        let path = crate::short(path).display();
        match verdict {
            Verdict::Passed => {}
            Verdict::InvalidInput(cause) => {
                invalid.push(format!("invalid input {path}: {}", cause.lines().next().unwrap_or_default()));
            }
            Verdict::Failed(error) => {
                failed.push(format!("FAILED {path}: {}", format!("{error:#}").trim_end()))
            }
        }
    }
    for list in [&invalid, &failed] {
        list.iter().take(show).for_each(|line| println!("{line}"));
        if list.len() > show {
            println!("... and {} more; --show lists them", list.len() - show);
        }
    }
    let passed = verdicts.len() - invalid.len() - failed.len();
    println!("{title}: {passed} passed, {} failed, {} invalid inputs", failed.len(), invalid.len());
    failed.len()
}

/// Optimizers by their flags. They are reused, as a batch reuses them.
type Optimizers = HashMap<Vec<String>, Optimizer>;

struct Judge<'a> {
    reference: Reference,
    args: &'a Args,
    /// Where invalid outputs are left.
    kept: PathBuf,
}

impl Judge<'_> {
    fn module(&self, module: &Module, cache: &mut Optimizers) -> Result<Verdict> {
        let words = module.words()?;
        let rules = match self.reference.rules_that_accept(&words, module.env) {
            Ok(rules) => rules,
            Err(cause) => return Ok(Verdict::InvalidInput(cause)),
        };
        if !self.args.quick {
            text::check(&self.reference, module, &words)?;
        }
        for flags in &self.args.flags {
            let mut flags = split_flags(flags);
            flags.insert(0, format!("--target-env={}", rules.env));
            flags.extend((!self.args.no_verify).then(|| "--verify".to_owned()));
            self.check_output(&module.path, &words, flags.clone(), rules, cache)?;
            if self.args.debug_info {
                debug_info::check(&words, &flags)?;
            }
        }
        Ok(Verdict::Passed)
    }

    /// A case must give its published results as it is, and after each run of the optimizer.
    fn published(&self, case: &Case) -> Verdict {
        let optimized = |flags: &String| {
            let optimize =
                |words: &[u32]| Ok(Optimizer::new(Options::parse(split_flags(flags))?).run(words)?);
            case.check(&optimize).map_err(|error| error.context(format!("[{flags}]")))
        };
        let result = case
            .check(&|words| Ok(words.to_vec()))
            .and_then(|()| self.args.flags.iter().try_for_each(optimized));
        result.map_or_else(Verdict::Failed, |()| Verdict::Passed)
    }

    fn file_test(&self, path: &Path, cache: &mut Optimizers) -> Verdict {
        let mut check = || {
            let test = FileTest::read(path)?;
            // A run that expects a refusal has no output, and one that expects a warning may be a plain copy.
            for run in test.runs.iter().filter(|run| run.error.is_none() && run.warning.is_none()) {
                let words = test.module(run)?;
                match (self.reference.rules_that_accept(&words, run.env), test.invalid_input) {
                    (Ok(rules), false) => self.check_output(path, &words, run.flags.clone(), rules, cache)?,
                    (Ok(_), true) => bail!("the test says INVALID, but spirv-val accepts its input"),
                    (Err(_), true) if test.is_repaired => {
                        let rules =
                            Rules { env: run.env.unwrap_or(TargetEnv::Vulkan1_3), scalar_layout: false };
                        self.check_output(path, &words, run.flags.clone(), rules, cache)?
                    }
                    (Err(cause), true) => return Ok(Verdict::InvalidInput(cause)),
                    (Err(cause), false) => bail!("spirv-val refuses the test's input: {cause}"),
                }
                if path.parent().is_some_and(|folder| folder.ends_with("debug-info")) {
                    debug_info::check(&words, &run.flags)?;
                }
            }
            Ok(Verdict::Passed)
        };
        check().unwrap_or_else(Verdict::Failed)
    }

    fn check_output(
        &self,
        path: &Path,
        words: &[u32],
        flags: Vec<String>,
        rules: Rules,
        cache: &mut Optimizers,
    ) -> Result<()> {
        let label = flags.join(" ");
        if let Some(made) = spirhone_filetest::jobs::run(words, &flags, false) {
            let validate = |words: &Vec<u32>| self.reference.validate(words, rules);
            return made?.modules.iter().try_for_each(validate).map_err(|cause| anyhow!("[{label}] {cause}"));
        }
        let mut optimizer = match cache.remove(&flags) {
            Some(optimizer) => optimizer,
            None => {
                let mut options = Options::parse(&flags)?;
                options.check_each_pass |= self.args.check_each_pass;
                Optimizer::new(options)
            }
        };
        let output = optimizer.run(words).map_err(|error| anyhow!("[{label}] refused: {error}"))?;
        if let Some(warning) =
            optimizer.warnings().iter().find(|warning| !matches!(warning, Warning::Unverified(_)))
        {
            bail!("[{label}] warned: {warning}");
        }
        cache.insert(flags, optimizer);
        ensure!(output[1] == words[1], "[{label}] changed the module's version");
        self.reference.validate(&output, rules).or_else(|cause| {
            let kept =
                self.kept.join(crate::short(path).to_string_lossy().replace(['/', '\\'], "_") + ".spv");
            fs::create_dir_all(&self.kept)?;
            fs::write(&kept, to_bytes(&output))?;
            bail!("[{label}] spirv-val refuses {}: {cause}", crate::short(&kept).display())
        })
    }
}
