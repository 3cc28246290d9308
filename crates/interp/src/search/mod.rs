//! Looks for inputs that reach every block of an entry point, with no race or undefined behaviour.
//!
//! Fresh seeds come first. Then inputs that reached something new are changed in a few of the scalars that
//! the shader read, often to a constant that it compares with.

mod propose;

use std::collections::BTreeMap;
use std::rc::Rc;

use spirhone_ir::{Id, Module};

use crate::{Error, Inputs, Options, Outcome, Program, Settings, Stop};
use propose::Proposer;

/// Trials that are always made, unless the budget runs out.
const LEAST_TRIALS: u64 = 24;
/// Trials without progress after which the search ends.
const PATIENCE: u64 = 32;
/// A small shader gets more trials, until they have taken this many steps.
const LEAST_STEPS: u64 = 150_000;
/// What setting up a run costs, in steps.
const OVERHEAD: u64 = 1000;
/// Steps after which a search that has a verdict ends.
const BUDGET: u64 = 2_000_000;
/// How many times longer the search goes on while it has no verdict.
const PERSISTENCE: u64 = 80;

/// An entry point, lowered for the few specializations that were used last.
pub(crate) struct Variants<'m> {
    module: &'m Module,
    entry_point: Id,
    recent: Vec<(BTreeMap<u32, u64>, Rc<Program>)>,
    steps: u64,
}

impl<'m> Variants<'m> {
    pub fn new(module: &'m Module, entry_point: Id) -> Self {
        Self { module, entry_point, recent: Vec::new(), steps: 0 }
    }

    pub fn get(&mut self, spec_constants: &BTreeMap<u32, u64>) -> Result<Rc<Program>, Error> {
        let program = match self.recent.iter().position(|entry| entry.0 == *spec_constants) {
            Some(index) => self.recent.remove(index).1,
            None => {
                self.steps += 16 * self.module.id_bound() as u64;
                Rc::new(Program::new(self.module, self.entry_point, spec_constants)?)
            }
        };
        self.recent.truncate(3);
        self.recent.insert(0, (spec_constants.clone(), program.clone()));
        Ok(program)
    }
}

/// The blocks of an entry point that some runs have reached.
#[derive(Clone, Default)]
pub(crate) struct Coverage {
    ever: Vec<bool>,
    /// Of those that count: the ones reached, and all.
    pub counts: (usize, usize),
}

impl Coverage {
    /// Returns whether any of `reached` is new.
    pub fn add(&mut self, program: &Program, reached: &[bool]) -> bool {
        self.ever.resize(program.blocks.len(), false);
        let all = self.ever.iter_mut().zip(reached);
        let is_new = all.fold(false, |new, (ever, &now)| (now && !std::mem::replace(ever, true)) | new);
        let counted = || program.blocks.iter().zip(&self.ever).filter(|(block, _)| block.counted);
        self.counts = (counted().filter(|(_, ever)| **ever).count(), counted().count());
        is_new
    }
}

/// A run that can be relied on.
pub(crate) struct Trial {
    pub program: Rc<Program>,
    pub inputs: Inputs,
    pub settings: Settings,
    pub outcome: Outcome,
    /// It reached a block, or wrote something, for the first time.
    pub is_new: bool,
}

pub(crate) struct Search<'m> {
    variants: Variants<'m>,
    options: &'m Options,
    proposer: Proposer<'m>,
    reached: Coverage,
    /// Also by runs that were discarded.
    seen: Coverage,
    /// That of the module that is compared, where it decides whether the search has seen enough.
    pub second: Option<Coverage>,

    steps: u64,
    last_progress: u64,
    pub trials: u64,
    pub kept: u64,
    pub wrote: bool,
    pub finite_only: bool,
    /// How often each cause made a trial useless.
    pub flaws: BTreeMap<String, u32>,
}

impl<'m> Search<'m> {
    pub fn new(module: &'m Module, entry_point: Id, options: &'m Options) -> Self {
        Self {
            variants: Variants::new(module, entry_point),
            options,
            proposer: Proposer::new(module, options),
            reached: Coverage::default(),
            seen: Coverage::default(),
            second: None,

            steps: 0,
            last_progress: 0,
            trials: 0,
            kept: 0,
            wrote: false,
            finite_only: options.fast_math,
            flaws: BTreeMap::new(),
        }
    }

    /// Blocks reached, and blocks in all.
    pub fn coverage(&self) -> (usize, usize) {
        self.second.as_ref().unwrap_or(&self.reached).counts
    }

    pub fn suffices(&self) -> bool {
        let (reached, blocks) = self.coverage();
        self.wrote && 2 * reached >= blocks
    }

    fn is_over(&self) -> bool {
        if self.options.trial_limit.is_some_and(|limit| self.trials >= limit) {
            return true;
        }
        let effort = u64::from(self.options.effort.max(1));
        let (steps, idle) =
            ((self.steps + self.variants.steps) / effort, (self.trials - self.last_progress) / effort);
        if !self.suffices() {
            return steps > BUDGET * PERSISTENCE || idle > PATIENCE * 16;
        }
        // Code that the second module wrongly lacks shows only in the first.
        let (reached, blocks) = self.reached.counts;
        let enough = self.trials / effort >= LEAST_TRIALS
            && steps >= LEAST_STEPS
            && (reached == blocks || idle >= PATIENCE);
        // The first eight seeds have one of each kind of input, such as short buffers.
        enough || steps > BUDGET * if self.trials < 8 { 8 } else { 1 }
    }

    /// The next run that can be relied on, until the search is over.
    pub fn next(&mut self) -> Result<Option<Trial>, Error> {
        while !self.is_over() {
            let mut inputs = self.proposer.propose(self.trials, !self.suffices());
            self.trials += 1;
            let program = match self.variants.get(&inputs.spec_constants) {
                Ok(program) => program,
                Err(_) if self.proposer.program.is_some() => continue,
                Err(Error::BadSpecialization)
                    if self.proposer.can_respecialize() && self.trials < 2 * PATIENCE =>
                {
                    continue;
                }
                Err(error) => return Err(error),
            };
            program.cover_fixed_parts(&mut inputs);
            self.finite_only |= program.fast_math;

            let step_limit =
                if self.suffices() { BUDGET } else { 3 * BUDGET } * u64::from(self.options.effort.max(1));
            let settings = Settings {
                step_limit,
                stop_at_hazard: true,
                finite_only: self.finite_only,
                ..Settings::default()
            };
            let outcome = program.run(&mut inputs, settings);
            let bytes: usize = inputs.memory.values().map(Vec::len).sum();
            self.steps += OVERHEAD + outcome.steps + bytes as u64 / 2 + program.blocks.len() as u64;
            self.proposer.program = Some(program.clone());
            let flaw = outcome.flaw();
            let is_new = self.learn(&program, &inputs, &outcome, flaw.is_none());
            match flaw {
                Some(flaw) => *self.flaws.entry(flaw).or_default() += 1,
                None => return Ok(Some(Trial { program, inputs, settings, outcome, is_new })),
            }
        }
        Ok(None)
    }

    /// Notes what a run reached, and returns whether it is sound and any of that is new.
    fn learn(&mut self, program: &Program, inputs: &Inputs, outcome: &Outcome, sound: bool) -> bool {
        let further = self.seen.add(program, &outcome.reached) && outcome.stop != Some(Stop::StepLimit);
        let first_write = sound && !self.wrote && outcome.wrote_something();
        let is_new = self.reached.add(program, if sound { &outcome.reached } else { &[] }) || first_write;
        self.wrote |= first_write;
        self.kept += u64::from(sound);
        if is_new || further {
            self.last_progress = self.trials;
            self.proposer.adopt(program, inputs, outcome);
        }
        is_new
    }
}

/// A few complete inputs that between them reach as much of an entry point as the search could, each
/// without a race or undefined behaviour.
pub fn covering_inputs(module: &Module, entry_point: Id, options: &Options) -> Result<Vec<Inputs>, Error> {
    let (mut search, mut found) = (Search::new(module, entry_point, options), Vec::new());
    while let Some(trial) = search.next()? {
        found.extend(trial.is_new.then_some(trial.inputs));
    }
    Ok(found)
}
