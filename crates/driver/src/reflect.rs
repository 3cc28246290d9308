//! What an entry point needs from its pipeline.
//!
//! This reads the words itself, so that a fault in the optimizer's decoder cannot hide from the driver.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, bail};
use spirhone_spirv::{
    Decoration, ExecutionMode, ExecutionModel, Op, StorageClass, Tail, decode_string, instructions,
    string_words,
};

pub type Id = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Float(u32),
    Signed(u32),
    Unsigned(u32),
}

impl Number {
    pub fn bytes(self) -> usize {
        let (Number::Float(bits) | Number::Signed(bits) | Number::Unsigned(bits)) = self;
        bits.div_ceil(8) as usize
    }
}

pub struct EntryPoint {
    pub model: ExecutionModel,
    pub name: String,
    function: Id,
    interface: Vec<Id>,
}

pub struct Variable {
    pub id: Id,
    pub class: StorageClass,
    pub ty: Id,
}

/// Stands for the id itself, where a member's index would.
pub const WHOLE: u32 = u32::MAX;

/// The components in use at each location of an interface.
pub type Locations = BTreeMap<u32, (Number, u32)>;

#[derive(Default)]
pub struct Module<'a> {
    pub entry_points: Vec<EntryPoint>,
    /// The opcode and all the operands of each result.
    definitions: HashMap<Id, (Op, &'a [u32])>,
    decorations: HashMap<(Id, u32), Vec<&'a [u32]>>,
    names: HashMap<(Id, u32), &'a [u32]>,
    modes: Vec<&'a [u32]>,
    variables: Vec<Id>,
    /// The ids that each function mentions.
    mentions: HashMap<Id, Vec<Id>>,
    /// The sampled images of depth comparisons.
    compared: Vec<Id>,
}

impl<'a> Module<'a> {
    /// Expects a valid module.
    pub fn read(words: &'a [u32]) -> Result<Self> {
        let mut module = Module::default();
        let mut function = None;
        for instruction in instructions(words)? {
            let (op, words) = (instruction.op().context("an unknown opcode")?, instruction.operands);
            let info = op.info();
            let (results, operands) =
                words.split_at(usize::from(info.has_type) + usize::from(info.has_result));
            if info.has_result {
                module.definitions.insert(results[results.len() - 1], (op, words));
            }
            match op {
                Op::EntryPoint => module.entry_points.push(EntryPoint {
                    model: ExecutionModel(words[0]),
                    function: words[1],
                    name: decode_string(&words[2..]),
                    interface: words[2 + string_words(&words[2..])..].to_vec(),
                }),
                Op::ExecutionMode => module.modes.push(words),
                Op::Name => _ = module.names.insert((words[0], WHOLE), &words[1..]),
                Op::MemberName => _ = module.names.insert((words[0], words[1]), &words[2..]),
                Op::Decorate => module.decorations.entry((words[0], WHOLE)).or_default().push(&words[1..]),
                Op::MemberDecorate => {
                    module.decorations.entry((words[0], words[1])).or_default().push(&words[2..])
                }
                Op::GroupDecorate | Op::GroupMemberDecorate => {
                    let group = module.decorations.get(&(words[0], WHOLE)).cloned().unwrap_or_default();
                    for target in words[1..].chunks(if op == Op::GroupDecorate { 1 } else { 2 }) {
                        let key = (target[0], target.get(1).copied().unwrap_or(WHOLE));
                        module.decorations.entry(key).or_default().extend(&group);
                    }
                }
                Op::Variable | Op::UntypedVariableKHR if function.is_none() => {
                    module.variables.push(words[1])
                }
                Op::Function => function = Some(words[1]),
                _ if op.name().contains("Dref") => module.compared.push(operands[0]),
                _ => {}
            }
            if let Some(function) = function {
                let ids = match op {
                    Op::ExtInst => &operands[2..],
                    _ if op == Op::Phi || info.tail == Tail::Ids => operands,
                    _ => &operands[..info.leading_ids.into()],
                };
                module.mentions.entry(function).or_default().extend(ids);
            }
        }
        Ok(module)
    }

    /// A type's opcode, and its operands after the result id.
    pub fn ty(&self, id: Id) -> (Op, &'a [u32]) {
        let (op, words) = self.definitions[&id];
        (op, &words[1..])
    }

    pub fn number(&self, ty: Id) -> Option<Number> {
        match self.ty(ty) {
            (Op::TypeFloat, &[bits]) => Some(Number::Float(bits)),
            (Op::TypeInt, &[bits, 1]) => Some(Number::Signed(bits)),
            (Op::TypeInt | Op::TypeFloat, &[bits, ..]) => Some(Number::Unsigned(bits)),
            _ => None,
        }
    }

    /// An array's length. One that a specialization computes is taken to be small.
    pub fn length(&self, id: Id) -> u32 {
        match self.definitions[&id] {
            (Op::Constant | Op::SpecConstant, words) => words[2],
            _ => 4,
        }
    }

    pub fn name(&self, id: Id, member: u32) -> String {
        self.names.get(&(id, member)).map(|words| decode_string(words)).unwrap_or_default()
    }

    /// The decoration's first operand, or zero if it has none.
    pub fn decoration(&self, id: Id, member: u32, decoration: Decoration) -> Option<u32> {
        let found = self.decorations.get(&(id, member))?.iter().find(|words| words[0] == decoration.0)?;
        Some(found.get(1).copied().unwrap_or(0))
    }

    pub fn has_mode(&self, entry: &EntryPoint, mode: ExecutionMode) -> bool {
        self.modes.iter().any(|words| words[..2] == [entry.function, mode.0])
    }

    /// The id and the default of each 32-bit integer specialization constant.
    pub fn integer_spec_constants(&self) -> impl Iterator<Item = (u32, u32)> {
        self.definitions.iter().filter_map(|(&id, &(op, words))| {
            let spec_id =
                self.decoration(id, WHOLE, Decoration::SpecId).filter(|_| op == Op::SpecConstant)?;
            matches!(self.number(words[0])?, Number::Signed(32) | Number::Unsigned(32))
                .then(|| (spec_id, words[2]))
        })
    }

    /// The global variables that the entry point uses statically, in order of declaration.
    pub fn used_variables(&self, entry: &EntryPoint) -> Vec<Variable> {
        let (mut used, mut pending) = (HashSet::new(), vec![entry.function]);
        while let Some(id) = pending.pop() {
            if used.insert(id) {
                pending.extend(self.mentions.get(&id).into_iter().flatten());
            }
        }
        self.variables.iter().filter(|id| used.contains(id)).filter_map(|&id| self.variable(id)).collect()
    }

    fn variable(&self, id: Id) -> Option<Variable> {
        let (op, words) = self.definitions[&id];
        let ty = if op == Op::Variable { self.ty(words[0]).1[1] } else { *words.get(3)? };
        Some(Variable { id, class: StorageClass(words[2]), ty })
    }

    /// The length of the shortest array of descriptors that has one.
    pub fn fewest_descriptors(&self) -> Option<u32> {
        let bound =
            self.variables.iter().filter(|&&id| self.decoration(id, WHOLE, Decoration::Binding).is_some());
        let length = |&id: &Id| match self.ty(self.variable(id)?.ty) {
            (Op::TypeArray, &[_, length]) => Some(self.length(length)),
            _ => None,
        };
        bound.filter_map(length).min()
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.names.values().any(|words| decode_string(words) == name)
    }

    pub fn has_cooperative_matrices(&self) -> bool {
        self.definitions.values().any(|definition| definition.0 == Op::TypeCooperativeMatrixKHR)
    }

    /// Whether an image or sampler variable takes part in a depth comparison.
    pub fn is_compared(&self, variable: Id) -> bool {
        let mut pending = self.compared.clone();
        while let Some(id) = pending.pop() {
            match self.definitions[&id] {
                _ if id == variable => return true,
                (Op::SampledImage, words) => pending.extend(&words[2..]),
                (Op::Load | Op::AccessChain | Op::CopyObject, words) => pending.push(words[2]),
                _ => {}
            }
        }
        false
    }

    /// The inputs that a stage declares or the outputs that it uses, other than built-ins.
    pub fn locations(&self, entry: &EntryPoint, class: StorageClass) -> Result<Locations> {
        use ExecutionModel as Model;
        let (variables, is_per_vertex) = if class == StorageClass::Input {
            let declared = entry.interface.iter().filter_map(|&id| self.variable(id)).collect();
            (declared, matches!(entry.model, Model::TessellationControl | Model::Geometry))
        } else {
            (self.used_variables(entry), entry.model == Model::MeshEXT)
        };
        let mut locations = Locations::new();
        for variable in variables.iter().filter(|variable| variable.class == class) {
            let ty = match self.ty(variable.ty) {
                (Op::TypeArray, &[element, _]) if is_per_vertex => element,
                _ => variable.ty,
            };
            self.place(ty, (variable.id, WHOLE), &mut None, &mut locations)?;
        }
        Ok(locations)
    }

    fn place(
        &self,
        ty: Id,
        (id, member): (Id, u32),
        next: &mut Option<u32>,
        all: &mut Locations,
    ) -> Result<()> {
        *next = self.decoration(id, member, Decoration::Location).or(*next);
        let first_component = self.decoration(id, member, Decoration::Component).unwrap_or(0);
        let (scalar, lanes) = match self.ty(ty) {
            (Op::TypeStruct, members) => {
                return members
                    .iter()
                    .zip(0..)
                    .try_for_each(|(&part, index)| self.place(part, (ty, index), next, all));
            }
            (op @ (Op::TypeArray | Op::TypeMatrix), &[part, count]) => {
                let count = if op == Op::TypeArray { self.length(count) } else { count };
                return (0..count).try_for_each(|_| self.place(part, (0, WHOLE), next, all));
            }
            (Op::TypeVector, &[scalar, lanes]) => (scalar, lanes),
            _ => (ty, 1),
        };
        let Some(location) = next else { return Ok(()) };
        let Some(number) = self.number(scalar).filter(|number| number.bytes() == 4) else {
            bail!("an input or output that is not 32 bits wide");
        };
        let used = &mut all.entry(*location).or_insert((number, 0)).1;
        *used = (first_component + lanes).max(*used);
        *location += 1;
        Ok(())
    }
}
