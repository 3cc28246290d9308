//! Compares two modules by running both. It is testing, not proof.

use std::collections::BTreeMap;
use std::fmt;

use spirhone_ir::{Id, Module};

use crate::search::{Search, Trial, Variants};
use crate::{Error, Inputs, Settings, Tolerance, entry_label, json};

/// The relative error that fast math is allowed.
pub(crate) const FAST_MATH_ERROR: f64 = 1e-3;

#[derive(Clone, Debug)]
pub struct Options {
    /// Let floats differ a little, and take infinities and NaNs not to occur.
    pub fast_math: bool,
    /// Another seed gives other inputs.
    pub seed: u64,
    /// Multiplies the number of trials and the steps that they may take.
    pub effort: u32,
    /// Ends the search after this many trials, whatever they have reached.
    pub trial_limit: Option<u64>,
    /// Bits by `SpecId`, the same in every trial.
    pub spec_constants: BTreeMap<u32, u64>,
    /// Whether the other specialization constants take values besides their defaults.
    pub vary_spec_constants: bool,
    pub ignore_printf: bool,
    /// Count the blocks of the second module, not of the first. That suits a specialized variant, since the
    /// code that it drops cannot be reached in the first. Pipelines always count the first's.
    pub covers_second: bool,
}

impl Default for Options {
    fn default() -> Self {
        let spec_constants = BTreeMap::new();
        Self {
            fast_math: false,
            seed: 0,
            effort: 1,
            trial_limit: None,
            spec_constants,
            vary_spec_constants: true,
            ignore_printf: false,
            covers_second: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Same,
    Different(Difference),
    /// With the reason why it could not tell.
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub description: String,
    /// The text of an inputs file that shows it, unless the modules differ without being run.
    pub inputs: Option<String>,
}

/// The figures are summed over entry points.
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub verdict: Verdict,
    pub blocks: usize,
    pub blocks_reached: usize,
    /// Inputs on which both modules ran.
    pub compared: u64,
    /// Inputs on which the first raced, had undefined behaviour or did not end.
    pub discarded: u64,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.verdict {
            Verdict::Same => write!(f, "same")?,
            Verdict::Different(difference) => return write!(f, "different: {}", difference.description),
            Verdict::Unknown(reason) => write!(f, "could not tell: {reason}")?,
        }
        let Self { blocks, blocks_reached, compared, discarded, .. } = self;
        match (100 * blocks_reached).checked_div(*blocks) {
            Some(share) => write!(
                f,
                " ({compared} inputs compared, {discarded} discarded; {blocks_reached} of {blocks} blocks reached, {share}%)"
            ),
            None => Ok(()),
        }
    }
}

/// Whether `b` does what `a` does, wherever `a` is defined.
pub fn verify(a: &Module, b: &Module, options: &Options) -> Report {
    let mut report =
        Report { verdict: Verdict::Same, blocks: 0, blocks_reached: 0, compared: 0, discarded: 0 };
    if a.entry_points.is_empty() {
        report.verdict = Verdict::Unknown("A has no entry point".to_owned());
    }
    for &entry in &a.entry_points {
        let verdict = match b.entry_points.iter().find(|&&other| b.lits(other) == a.lits(entry)) {
            Some(&other) => {
                let mut search = Search::new(a, entry, options);
                let verdict = verify_entry_point(&mut search, Variants::new(b, other), (a, entry), options);
                let (reached, blocks) = search.coverage();
                (report.blocks_reached, report.blocks) =
                    (report.blocks_reached + reached, report.blocks + blocks);
                (report.compared, report.discarded) =
                    (report.compared + search.kept, report.discarded + search.trials - search.kept);
                verdict.unwrap_or_else(|error| Verdict::Unknown(error.to_string()))
            }
            None => Verdict::Different(Difference {
                description: "B lacks the entry point".to_owned(),
                inputs: None,
            }),
        };
        let placed = |text: String| {
            if a.entry_points.len() > 1 { format!("in {}, {text}", entry_label(a, entry)) } else { text }
        };
        match verdict {
            Verdict::Different(Difference { description, inputs }) => {
                return Report {
                    verdict: Verdict::Different(Difference { description: placed(description), inputs }),
                    ..report
                };
            }
            Verdict::Unknown(reason) if report.verdict == Verdict::Same => {
                report.verdict = Verdict::Unknown(placed(reason))
            }
            _ => {}
        }
    }
    report
}

fn verify_entry_point(
    search: &mut Search,
    mut others: Variants,
    (a, entry): (&Module, Id),
    options: &Options,
) -> Result<Verdict, Error> {
    let mut unstable = 0;
    while let Some(mut trial) = search.next()? {
        if trial.program.breaks_restrict() {
            return Ok(Verdict::Unknown("A has a Restrict buffer at the binding of another".to_owned()));
        }
        let relative = if search.finite_only { FAST_MATH_ERROR } else { 0.0 };
        let tolerance = Tolerance { relative, ignore_printf: options.ignore_printf };
        let difference = match others.get(&trial.inputs.spec_constants) {
            Ok(other) if other.workgroup_size != trial.program.workgroup_size => Some(format!(
                "the workgroup size is {:?} in A and {:?} in B",
                trial.program.workgroup_size, other.workgroup_size
            )),
            Ok(other) => {
                let step_limit = trial.settings.step_limit + 16 * trial.outcome.steps;
                let outcome = other.run(&mut trial.inputs, Settings { step_limit, ..Settings::default() });
                let difference = trial.program.difference(&trial.inputs, &trial.outcome, &outcome, tolerance);
                let excused = difference.is_some() && is_unstable(&trial, tolerance);
                if options.covers_second && !excused {
                    search.second.get_or_insert_default().add(&other, &outcome.reached);
                }
                unstable += u64::from(excused);
                difference.filter(|_| !excused)
            }
            Err(Error::BadSpecialization) => Some(format!("in B, {}", Error::BadSpecialization)),
            Err(error) => return Err(error),
        };
        if let Some(description) = difference {
            let inputs = Some(json::write_inputs(a, entry, &trial.program, &trial.inputs));
            return Ok(Verdict::Different(Difference { description, inputs }));
        }
    }
    search.kept -= unstable;
    let commonest =
        search.flaws.iter().max_by_key(|flaw| flaw.1).filter(|flaw| u64::from(*flaw.1) * 8 > search.trials);
    let hint = commonest.map(|(flaw, _)| format!("; on many inputs A {flaw}")).unwrap_or_default();
    Ok(Verdict::Unknown(match search.kept {
        _ if unstable > search.kept => {
            "A's results depend on rounding, or on the order of its invocations".to_owned()
        }
        0 => format!("every input was discarded{hint}"),
        _ if !search.wrote => format!("nothing was written{hint}"),
        _ if !search.suffices() => format!("under half of the blocks were reached{hint}"),
        _ => return Ok(Verdict::Same),
    }))
}

/// Whether the first module differs from itself on these inputs, when its invocations take turns in another
/// order or, under fast math, when it rounds differently.
fn is_unstable(trial: &Trial, tolerance: Tolerance) -> bool {
    let Trial { program, settings, outcome, .. } = trial;
    let jittered =
        (1..=16).filter(|_| tolerance.relative > 0.0).map(|jitter| Settings { jitter, ..*settings });
    let strict = Tolerance { relative: tolerance.relative / 4.0, ..tolerance };
    let mut inputs: Inputs = trial.inputs.clone();
    [Settings { reversed: true, ..*settings }].into_iter().chain(jittered).any(|settings| {
        let again = program.run(&mut inputs, settings);
        program.difference(&inputs, outcome, &again, strict).is_some()
    })
}
