//! Looks for inputs that reach every block of an entry point, with no race or undefined behaviour.
//!
//! Fresh seeds come first. Then inputs that reached something new are changed in a few of the scalars that
//! the shader read, often to a constant that it compares with.

use std::collections::BTreeMap;
use std::rc::Rc;

use spirhone_ir::eval::{from_f64, to_f64};
use spirhone_ir::{Id, Module, Scalar};
use spirhone_spirv::ExecutionModel;

use crate::entry::{SpecConstant, spec_constants};
use crate::generate::{Role, Style, mix, pick};
use crate::layout::byte_size;
use crate::outcome::{Outcome, Stop, write_bits};
use crate::place::{Binding, Resource, Site};
use crate::program::{Program, SpaceKind};
use crate::{Error, Inputs, Options, Settings};

/// Trials that are always made, unless the budget runs out.
const LEAST_TRIALS: u64 = 24;
/// Trials without progress after which the search ends.
const PATIENCE: u64 = 32;
/// Steps after which a search that has a verdict ends.
const BUDGET: u64 = 2_000_000;
/// How many times longer the search goes on while it has no verdict.
const PERSISTENCE: u64 = 40;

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

/// A run that can be relied on.
pub(crate) struct Trial {
    pub program: Rc<Program>,
    pub inputs: Inputs,
    pub settings: Settings,
    pub outcome: Outcome,
    /// It reached a block, or wrote something, for the first time.
    pub is_new: bool,
}

/// A scalar of the inputs that a run read.
#[derive(Clone, Copy)]
enum Knob {
    Memory(Resource, u64, Scalar),
    Value(Site, Scalar),
}

struct Parent {
    inputs: Inputs,
    /// Those outside runtime arrays come first.
    knobs: Vec<Knob>,
    parameters: usize,
}

pub(crate) struct Search<'m> {
    variants: Variants<'m>,
    options: &'m Options,
    spec_constants: BTreeMap<u32, SpecConstant>,
    /// The entry point as it was last lowered.
    program: Option<Rc<Program>>,
    parents: Vec<Parent>,
    reached: Vec<bool>,
    /// Also by runs that were discarded.
    seen: Vec<bool>,
    random: u64,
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
        let mut spec_constants = spec_constants(module);
        spec_constants
            .retain(|id, _| options.vary_spec_constants && !options.spec_constants.contains_key(id));
        Self {
            variants: Variants::new(module, entry_point),
            options,
            spec_constants,
            program: None,
            parents: Vec::new(),
            reached: Vec::new(),
            seen: Vec::new(),
            random: options.seed,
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
        let counted = || {
            self.program
                .iter()
                .flat_map(|program| program.blocks.iter().zip(&self.reached))
                .filter(|(block, _)| block.counted)
        };
        (counted().filter(|(_, reached)| **reached).count(), counted().count())
    }

    pub fn suffices(&self) -> bool {
        let (reached, blocks) = self.coverage();
        self.wrote && 2 * reached >= blocks
    }

    fn is_over(&self) -> bool {
        let effort = u64::from(self.options.effort.max(1));
        let (steps, idle) =
            ((self.steps + self.variants.steps) / effort, (self.trials - self.last_progress) / effort);
        if !self.suffices() {
            return steps > BUDGET * PERSISTENCE || idle > PATIENCE * 16;
        }
        let (reached, blocks) = self.coverage();
        let enough = self.trials / effort >= LEAST_TRIALS && (reached == blocks || idle >= PATIENCE);
        // The first eight seeds have one of each kind of input, such as short buffers.
        enough || steps > BUDGET * if self.trials < 8 { 8 } else { 1 }
    }

    /// The next run that can be relied on, until the search is over.
    pub fn next(&mut self) -> Result<Option<Trial>, Error> {
        while !self.is_over() {
            let mut inputs =
                if self.trials >= 12 && !self.trials.is_multiple_of(4) && !self.parents.is_empty() {
                    self.mutant()
                } else {
                    self.fresh()
                };
            self.trials += 1;
            let program = match self.variants.get(&inputs.spec_constants) {
                Ok(program) => program,
                Err(error)
                    if self.spec_constants.is_empty() || (self.program.is_none() && self.trials > 32) =>
                {
                    return Err(error);
                }
                Err(_) => continue,
            };
            self.finite_only |= program.fast_math;
            let step_limit = if self.suffices() { BUDGET } else { BUDGET << (self.trials / 16).min(3) }
                * u64::from(self.options.effort.max(1));
            let settings = Settings {
                step_limit,
                stop_at_hazard: true,
                finite_only: self.finite_only,
                ..Settings::default()
            };
            let outcome = program.run(&mut inputs, settings);
            let bytes: usize = inputs.memory.values().map(Vec::len).sum();
            self.steps += outcome.steps + bytes as u64 / 2 + program.blocks.len() as u64;
            self.program = Some(program.clone());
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
        let add = |all: &mut Vec<bool>| {
            all.resize(outcome.reached.len(), false);
            all.iter_mut()
                .zip(&outcome.reached)
                .fold(false, |new, (all, &now)| (now && !std::mem::replace(all, true)) | new)
        };
        let further = add(&mut self.seen) && outcome.stop != Some(Stop::StepLimit);
        self.reached.resize(outcome.reached.len(), false);
        let first_write = sound && !self.wrote && outcome.wrote_something();
        let is_new = sound && (add(&mut self.reached) || first_write);
        self.wrote |= first_write;
        self.kept += u64::from(sound);
        if is_new || further {
            self.last_progress = self.trials;
            self.parents.push(Parent::new(program, inputs, outcome));
        }
        is_new
    }

    fn random(&mut self) -> u64 {
        self.random = mix(self.random, 1);
        self.random
    }

    fn fresh(&mut self) -> Inputs {
        let number = if self.trials < 12 { self.trials } else { self.random() >> 44 };
        let mut inputs = Inputs::from_seed(number.wrapping_add(self.options.seed << 20));
        inputs.spec_constants = self.options.spec_constants.clone();
        if number != 0 {
            let ambiguous = self.spec_constants.iter().filter(|(_, constant)| constant.several_defaults);
            inputs.spec_constants.extend(ambiguous.map(|(&id, constant)| (id, constant.default)));
        }
        if number % 3 == 2 {
            let changes = 1 + self.random() % self.spec_constants.len().max(1) as u64;
            (0..changes).for_each(|_| self.respecialize(&mut inputs));
        }
        let Some(program) = self.program.clone() else { return inputs };
        if number % 4 == 3 {
            inputs.aliases = aliases(&program, (number % 8 == 7).then(|| self.random()));
        }
        let writes_memory = program.has_addresses
            || program
                .spaces
                .iter()
                .any(|space| matches!(space.kind, SpaceKind::Storage | SpaceKind::StorageImage));
        if program.has_workgroups() && number % 4 == 1 {
            inputs.workgroups[self.random() as usize % 4 % 3] = 2;
        } else if writes_memory && number % 2 == 0 {
            // With one invocation there is no race.
            inputs.invocations = 1;
        } else if program.model == ExecutionModel::Fragment && number % 4 == 3 {
            inputs.invocations = 8;
        }
        inputs
    }

    fn respecialize(&mut self, inputs: &mut Inputs) {
        let (which, random) = (self.random() as usize, self.random());
        let Some((&id, constant)) = self.spec_constants.iter().nth(which % self.spec_constants.len().max(1))
        else {
            return;
        };
        let SpecConstant { scalar, default, .. } = *constant;
        let bits = match scalar {
            Scalar::Bool => inputs.spec_constants.get(&id).unwrap_or(&default) ^ 1,
            _ if scalar.is_float() => Style::of(random >> 48).scalar(Role::Parameter, scalar, random),
            _ => pick(
                random,
                &[
                    0,
                    1,
                    2,
                    3,
                    4,
                    8,
                    16,
                    32,
                    64,
                    default / 2,
                    default.wrapping_mul(2),
                    default.wrapping_add(1),
                ],
            ),
        };
        inputs.spec_constants.insert(id, bits & scalar.mask());
    }

    fn mutant(&mut self) -> Inputs {
        // Later parents went further.
        let count = self.parents.len();
        let index = (self.random() as usize % count).max(self.random() as usize % count);
        let mut inputs = self.parents[index].inputs.clone();
        if self.random().is_multiple_of(4) {
            self.respecialize(&mut inputs);
        }
        let (all, parameters) = (self.parents[index].knobs.len(), self.parents[index].parameters);
        let changes = 1 + self.random() as usize % pick(self.random(), &[1, 3, 1 + parameters.min(64) / 2]);
        for _ in 0..changes.min(all) {
            let among = if parameters == 0 || self.random().is_multiple_of(4) { all } else { parameters };
            let knob = self.random() as usize % among;
            match self.parents[index].knobs[knob] {
                Knob::Value(site, scalar) => {
                    // The whole quad, or it would part at the branch.
                    let (bits, quad) = (self.scalar(scalar), site.invocation & !3);
                    for invocation in quad..quad + 4 {
                        inputs.values.entry(Site { invocation, ..site }).and_modify(|value| *value = bits);
                    }
                }
                Knob::Memory(resource, offset, scalar) => {
                    write_bits(
                        inputs.memory.entry(resource).or_default(),
                        offset,
                        scalar,
                        self.scalar(scalar),
                    );
                }
            }
        }
        inputs
    }

    /// A new value: at or near a constant that the shader compares with, or of any style.
    fn scalar(&mut self, scalar: Scalar) -> u64 {
        let (random, choice) = (self.random(), self.random());
        let thresholds = self.program.iter().flat_map(|program| &program.thresholds);
        let alike: Vec<_> = thresholds
            .filter(|threshold| threshold.0.is_float() == scalar.is_float() || choice % 8 == 0)
            .collect();
        if alike.is_empty() || choice % 2 == 1 {
            return Style::of(choice >> 44).scalar(Role::Parameter, scalar, random);
        }
        let &(ty, bits) = pick(choice, &alike);
        let threshold = if ty.is_float() { to_f64(ty, bits) } else { ty.signed(bits) as f64 };
        match scalar.is_float() {
            true => from_f64(scalar, threshold + pick(random, &[0.0, 0.0, 0.5, -0.5, 0.01, -0.01])),
            false => (threshold as i64).wrapping_add(pick(random, &[0, 0, 1, -1])) as u64 & scalar.mask(),
        }
    }
}

impl Parent {
    fn new(program: &Program, inputs: &Inputs, outcome: &Outcome) -> Self {
        let (mut knobs, mut data) = (Vec::new(), Vec::new());
        for (port, vertex, scalar) in program.input_ports().take(256) {
            let site = Site { invocation: 0, vertex, port };
            knobs.extend(inputs.values.contains_key(&site).then_some(Knob::Value(site, scalar)));
        }
        for (&resource, contents) in
            outcome.memory.iter().filter(|(resource, _)| !matches!(resource, Resource::Texel(..)))
        {
            let views = program.views(inputs, resource);
            let fixed = views
                .iter()
                .map(|view| view.layout.open_end().map_or(u64::MAX, |end| end.0))
                .max()
                .unwrap_or(0);
            let read = (0..).zip(&contents.marks).filter_map(|(offset, mark)| Some((offset, mark.read?)));
            // A changed address would not be aligned.
            for (offset, scalar) in
                read.filter(|&(_, scalar)| byte_size(scalar) < 8 || !program.has_addresses).take(256)
            {
                if offset < fixed { &mut knobs } else { &mut data }
                    .push(Knob::Memory(resource, offset, scalar));
            }
        }
        let parameters = knobs.len();
        knobs.append(&mut data);
        Self { inputs: inputs.clone(), knobs, parameters }
    }
}

/// Binds all storage buffers that may alias to one, and likewise images. With `random`, just two of them.
fn aliases(program: &Program, random: Option<u64>) -> BTreeMap<Binding, Binding> {
    let mut aliases = BTreeMap::new();
    for kind in [SpaceKind::Storage, SpaceKind::StorageImage] {
        let bindings = |restrict: bool| {
            let spaces =
                program.spaces.iter().filter(move |space| space.kind == kind && space.restrict == restrict);
            spaces.filter_map(|space| {
                if let Some(Resource::Buffer(binding, _)) = space.resource { Some(binding) } else { None }
            })
        };
        let mut free: Vec<Binding> =
            bindings(false).filter(|&binding| bindings(true).all(|other| other != binding)).collect();
        free.sort_by_key(|binding| random.map_or(binding.handle(), |random| mix(random, binding.handle())));
        free.dedup();
        free.truncate(if random.is_some() { 2 } else { usize::MAX });
        aliases.extend(free.iter().skip(1).map(|&binding| (binding, free[0])));
    }
    aliases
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
