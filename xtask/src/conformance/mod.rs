//! Judges every output by the real spirv-val, and the text tools by spirv-as and spirv-dis.

mod text;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};
use rayon::prelude::*;
use spirhone::format::{TargetEnv, Version, to_bytes};
use spirhone::{Optimizer, Options};
use spirhone_filetest::{FileTest, split_flags};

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
    /// Check only the folders named: not the project's own modules and tests, nor the text tools.
    #[arg(long, requires = "folders")]
    quick: bool,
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
        failures += summarize(&crate::short(folder).display().to_string(), verdicts.collect(), args.show);
    }
    ensure!(failures == 0, "{failures} failed; any invalid outputs are in {}", judge.kept.display());
    Ok(())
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
        let rules = match self.rules_that_accept(&words, module.env) {
            Ok(rules) => rules,
            Err(cause) => return Ok(Verdict::InvalidInput(cause)),
        };
        if !self.args.quick {
            text::check(&self.reference, module, &words)?;
        }
        for flags in &self.args.flags {
            let mut flags = split_flags(flags);
            flags.insert(0, format!("--target-env={}", rules.env));
            self.check_output(&module.path, &words, flags, rules, cache)?;
        }
        Ok(Verdict::Passed)
    }

    fn file_test(&self, path: &Path, cache: &mut Optimizers) -> Verdict {
        let mut check = || {
            let test = FileTest::read(path)?;
            // A run that expects a refusal has no output, and one that expects a warning may be a plain copy.
            for run in test.runs.iter().filter(|run| run.error.is_none() && run.warning.is_none()) {
                let words = test.module(run)?;
                match (self.rules_that_accept(&words, run.env), test.invalid_input) {
                    (Ok(rules), false) => self.check_output(path, &words, run.flags.clone(), rules, cache)?,
                    (Ok(_), true) => bail!("the test says INVALID, but spirv-val accepts its input"),
                    (Err(cause), true) => return Ok(Verdict::InvalidInput(cause)),
                    (Err(cause), false) => bail!("spirv-val refuses the test's input: {cause}"),
                }
            }
            Ok(Verdict::Passed)
        };
        check().unwrap_or_else(Verdict::Failed)
    }

    /// Tries `env`, or else each Vulkan environment from the newest and last the module's own version.
    fn rules_that_accept(&self, words: &[u32], env: Option<TargetEnv>) -> Result<Rules, String> {
        let version = Version::from_word(words[1]);
        let vulkan = TargetEnv::ALL.iter().rev().filter(|env| env.is_vulkan() && env.version() >= version);
        let envs =
            env.map_or_else(|| vulkan.copied().chain([universal_env(version)]).collect(), |env| vec![env]);
        let candidates =
            envs.iter().flat_map(|&env| [false, true].map(|scalar_layout| Rules { env, scalar_layout }));
        let loosest = Rules { env: envs[envs.len() - 1], scalar_layout: true };
        match candidates.into_iter().find(|&rules| self.reference.accepts(words, rules)) {
            Some(rules) => Ok(rules),
            None => self.reference.validate(words, loosest).map(|()| loosest),
        }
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
        let mut optimizer = match cache.remove(&flags) {
            Some(optimizer) => optimizer,
            None => {
                let mut options = Options::parse(&flags)?;
                options.check_each_pass |= self.args.check_each_pass;
                Optimizer::new(options)
            }
        };
        let output = optimizer.run(words).map_err(|error| anyhow!("[{label}] refused: {error}"))?;
        if let Some(warning) = optimizer.warnings().first() {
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

/// `spv1.x` for a version.
fn universal_env(version: Version) -> TargetEnv {
    format!("spv{version}").parse().unwrap_or(TargetEnv::Spv1_6)
}
