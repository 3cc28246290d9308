//! The property that every generated program tests: optimizing it changes nothing that can be observed.

use std::fmt;

use spirhone::flags::FLAGS;
use spirhone::format::assemble;
use spirhone::verify::{self, Verdict};
use spirhone::{Optimizer, Options};

use crate::{Profile, Program};

/// A new program finds more than further inputs to the same one.
const TRIALS: u64 = 24;

/// Every flag that selects passes.
pub fn pass_flags() -> Vec<&'static str> {
    let passes = FLAGS.iter().filter(|flag| flag.is_pass() && flag.name.starts_with("--"));
    passes.map(|flag| flag.name).chain(["--loop-unroll-partial=2", "--loop-unroll-partial=3"]).collect()
}

/// A few passes, which then meet code that the others would have cleaned up.
pub fn random_flags(seed: u64) -> Vec<&'static str> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut flags = pass_flags();
    rng.shuffle(&mut flags);
    flags.truncate([1, 2, 4, 8, 16][rng.u32(..5) as usize]);
    flags
}

/// Another judge of an output, such as spirv-val.
pub type Validator<'a> = &'a dyn Fn(&[u32]) -> Result<(), String>;

/// Checks programs under one set of flags, with one optimizer, as a batch would.
pub struct Checker<'a> {
    pub(crate) optimizer: Optimizer,
    pub(crate) validator: Validator<'a>,
    profile: Profile,
}

/// How much of a program was compared. Random programs have much code that no input reaches.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checked {
    pub inputs: u64,
    pub blocks: usize,
    pub blocks_reached: usize,
}

pub struct Failure {
    pub seed: u64,
    pub cause: String,
    /// The assembly of the shrunk program.
    pub reproducer: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "; seed {}: {}\n{}",
            self.seed,
            self.cause.trim_end().replace('\n', "\n; "),
            self.reproducer
        )
    }
}

/// Which step went wrong, and how. Shrinking keeps to one step, so as not to drift to another bug.
type Fault = (&'static str, String);

impl<'a> Checker<'a> {
    pub fn new(flags: &[impl AsRef<str>], validator: Validator<'a>) -> Result<Self, spirhone::Error> {
        let mut options = Options::parse(flags)?;
        options.check_each_pass = true;
        // Fast math may change any float, and a checksum would magnify that.
        let is_inexact = flags.iter().any(|flag| flag.as_ref() == "--fast-math");
        let profile = if is_inexact { Profile::Exact } else { Profile::Full };
        Ok(Checker { optimizer: Optimizer::new(options), validator, profile })
    }

    /// Checks the program of this seed. With `shrinks`, a failure takes much longer and is much smaller.
    pub fn check(&mut self, seed: u64, shrinks: bool) -> Result<Checked, Failure> {
        let program = Program::generate(seed, self.profile);
        let text = program.assembly();
        self.check_text(&text).map_err(|(step, mut cause)| {
            let fails = |text: &str| match self.check_text(text) {
                Err(fault) if fault.0 == step => {
                    cause = fault.1;
                    true
                }
                _ => false,
            };
            let reproducer = if shrinks { program.shrink(fails).assembly() } else { text };
            Failure { seed, cause: format!("{step}: {cause}"), reproducer }
        })
    }

    fn check_text(&mut self, text: &str) -> Result<Checked, Fault> {
        let input = assemble(text, None).map_err(|error| ("the generator", error.to_string()))?;
        let once = self.optimize(&input).map_err(|cause| ("optimizing", cause))?;
        // The optimizer's own output has shapes that no front end writes.
        let twice = self.optimize(&once).map_err(|cause| ("optimizing again", cause))?;
        // The second run keeps any wrong result of the first, so one comparison is enough for a pass.
        compare(&input, &twice).map_err(|cause| match compare(&input, &once) {
            Ok(_) => ("the second output", cause),
            Err(cause) => ("the output", cause),
        })
    }

    pub(crate) fn optimize(&mut self, words: &[u32]) -> Result<Vec<u32>, String> {
        let output = self.optimizer.run(words).map_err(|error| error.to_string())?;
        if let Some(warning) = self.optimizer.warnings().first() {
            return Err(format!("warned: {warning}"));
        }
        (self.validator)(&output).map(|()| output)
    }
}

fn compare(input: &[u32], output: &[u32]) -> Result<Checked, String> {
    let options = verify::Options { trial_limit: Some(TRIALS), ..verify::Options::default() };
    let report = verify::verify(input, output, &options).map_err(|error| error.to_string())?;
    match report.verdict {
        Verdict::Different(difference) => Err(difference.description),
        _ => Ok(Checked {
            inputs: report.compared,
            blocks: report.blocks,
            blocks_reached: report.blocks_reached,
        }),
    }
}
