//! Makes the inputs that the search tries.

use std::collections::BTreeMap;
use std::rc::Rc;

use spirhone_ir::eval::{from_f64, to_f64};
use spirhone_ir::{Module, Scalar};
use spirhone_spirv::ExecutionModel;

use crate::entry::{SpecConstant, spec_constants};
use crate::generate::{EDGES, Role, Style, mix, pick};
use crate::layout::byte_size;
use crate::outcome::{Outcome, write_bits};
use crate::place::{Binding, Resource, Site};
use crate::program::{Program, SpaceKind};
use crate::{Inputs, Options};

/// Seeds that are tried in order before any input is changed.
const FIRST_SEEDS: u64 = 12;

/// A scalar of the inputs that a run read.
#[derive(Clone, Copy)]
enum Knob {
    Memory(Resource, u64, Scalar),
    Value(Site, Scalar),
}

struct Parent {
    inputs: Inputs,
    /// How many blocks they reached.
    blocks: usize,
    /// Those outside runtime arrays come first.
    knobs: Vec<Knob>,
    parameters: usize,
}

pub(super) struct Proposer<'m> {
    options: &'m Options,
    /// Those that may vary.
    spec_constants: BTreeMap<u32, SpecConstant>,
    /// The entry point as it was last lowered.
    pub program: Option<Rc<Program>>,
    parents: Vec<Parent>,
    /// How many specialization constants have been tried at twice their default.
    doubled: usize,
    random: u64,
}

impl<'m> Proposer<'m> {
    pub fn new(module: &Module, options: &'m Options) -> Self {
        let mut spec_constants = spec_constants(module);
        spec_constants
            .retain(|id, _| options.vary_spec_constants && !options.spec_constants.contains_key(id));
        Self { options, spec_constants, program: None, parents: Vec::new(), doubled: 0, random: options.seed }
    }

    pub fn can_respecialize(&self) -> bool {
        !self.spec_constants.is_empty()
    }

    /// Keeps inputs that reached something new, to change them later.
    pub fn adopt(&mut self, program: &Program, inputs: &Inputs, outcome: &Outcome) {
        self.parents.push(Parent::new(program, inputs, outcome));
    }

    /// A search that is `stuck` has no verdict yet.
    pub fn propose(&mut self, trial: u64, stuck: bool) -> Inputs {
        let sizes = Vec::from_iter(
            self.spec_constants
                .iter()
                .filter(|(_, constant)| constant.scalar.is_int() && constant.default > 2),
        );
        if let Some(parent) = self
            .parents
            .iter()
            .max_by_key(|parent| parent.blocks)
            .filter(|_| stuck && trial > 4 && trial % 2 == 1)
            && let Some(&(&id, size)) = sizes.get(self.doubled)
        {
            // Default sizes may not fit each other, which shows as a race. Try doubling each.
            let mut inputs = parent.inputs.clone();
            inputs.spec_constants.insert(id, (size.default << 1) & size.scalar.mask());
            self.doubled += 1;
            inputs
        } else if trial < FIRST_SEEDS {
            self.fresh(trial)
        } else if trial.is_multiple_of(3) || self.parents.is_empty() {
            let number = FIRST_SEEDS + (self.random() >> 44);
            self.fresh(number)
        } else {
            self.mutant()
        }
    }

    fn random(&mut self) -> u64 {
        self.random = mix(self.random, 1);
        self.random
    }

    fn fresh(&mut self, number: u64) -> Inputs {
        let mut inputs = Inputs::from_seed(number.wrapping_add(self.options.seed << 20));
        inputs.spec_constants = self.options.spec_constants.clone();
        if number != 0 {
            let likely =
                self.spec_constants.iter().filter_map(|(&id, constant)| Some((id, constant.likely?)));
            inputs.spec_constants.extend(likely);
            let widths = self.spec_constants.iter().filter(|(_, constant)| constant.is_width);
            inputs
                .spec_constants
                .extend(widths.map(|(&id, _)| (id, [16, 32, 16, 64, 32, 4, 256][number as usize % 7])));
        }
        if number >= FIRST_SEEDS
            && self.random().is_multiple_of(2)
            && let Some(parent) = self.parents.last()
        {
            inputs.spec_constants.clone_from(&parent.inputs.spec_constants);
        }
        if number > 1 && self.program.is_none() {
            // Placeholder defaults divide down to an array of no elements.
            for (&id, constant) in
                self.spec_constants.iter().filter(|(_, c)| c.default == 1 && c.scalar.is_int())
            {
                inputs
                    .spec_constants
                    .entry(id)
                    .or_insert(pick(mix(self.random, id.into()), &[constant.default, 4, 16, 16]));
            }
            self.random();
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
        } else if writes_memory && number.is_multiple_of(2) {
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
            _ if default > 2 && !random.is_multiple_of(3) => {
                pick(random, &[default / 2, default << 1, default << 1])
            }
            _ => pick(random, &[0, 1, 1, 2, 3, 4, 8, 16, 32, 64, default.wrapping_add(1)]),
        };
        inputs.spec_constants.insert(id, bits & scalar.mask());
    }

    fn mutant(&mut self) -> Inputs {
        // Later parents went further.
        let count = self.parents.len();
        let index = (self.random() as usize % count).max(self.random() as usize % count);
        let mut inputs = self.parents[index].inputs.clone();
        match (self.random() % 16, self.program.clone()) {
            (0..4 | 6..9, _) if self.can_respecialize() => self.respecialize(&mut inputs),
            (4, Some(program)) => inputs.aliases = aliases(&program, Some(self.random())),
            (5, _) => {
                let (which, length) =
                    (self.random() as usize % inputs.memory.len().max(1), 4 << (self.random() % 6));
                if let Some((Resource::Buffer(..), bytes)) = inputs.memory.iter_mut().nth(which) {
                    bytes.truncate(length);
                }
            }
            _ => {}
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
        if scalar.is_float() && choice % 4 == 3 {
            return from_f64(scalar, pick(random, &EDGES));
        }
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
        Self {
            inputs: inputs.clone(),
            blocks: outcome.reached.iter().filter(|&&reached| reached).count(),
            knobs,
            parameters,
        }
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
