//! From the IR to a [`Program`].

mod function;
mod globals;
mod group;
mod image;
mod memory;
mod types;
mod uninterpreted;
mod values;
mod wires;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use spirhone_ir::{Func, Id, Key, Module, Scalar};
use spirhone_spirv::{Decoration, ExecutionModel, Op};

use crate::Error;
use crate::layout::{Layout, Leaf};
use crate::program::{Program, Register, Step, ZERO};

/// The most scalars in one value or in the variables of one invocation.
const MAX_SCALARS: u64 = 1 << 20;
/// The most registers named, counting each copy of a composite.
const MAX_WORK: usize = 1 << 24;

type Result<T> = std::result::Result<T, Error>;
type Registers = Rc<[Register]>;

/// An instruction, or the operation of an `OpSpecConstantOp`.
#[derive(Clone, Copy)]
struct Operation<'m> {
    id: Id,
    op: Op,
    ty: Id,
    args: &'m [Id],
    lits: &'m [u32],
}

impl<'m> Operation<'m> {
    fn of(m: &'m Module, id: Id) -> Self {
        Self { id, op: m.op(id), ty: m.ty(id), args: m.args(id), lits: m.lits(id) }
    }

    fn arg(&self, index: usize) -> Result<Id> {
        self.args.get(index).copied().ok_or_else(|| self.ill_typed())
    }

    fn ill_typed(&self) -> Error {
        Error::Unsupported(format!("{} with these operands", self.op.name()))
    }
}

struct Lowerer<'m> {
    m: &'m Module,
    spec_constants: &'m BTreeMap<u32, u64>,
    program: Program,
    /// What runs before the entry point: the initializers of global variables.
    prologue: Vec<Step>,
    values: Vec<Option<Registers>>,
    /// By register, the value of a constant.
    known: Vec<Option<u64>>,
    constants: FxHashMap<u64, Register>,
    layouts: FxHashMap<(Id, types::Packing), Arc<Layout>>,
    /// What a pointer leads to, where its type does not say it all.
    pointees: FxHashMap<Id, Arc<Layout>>,
    /// The one space that all `Workgroup` blocks share, if the module lays them out.
    workgroup_blocks: Option<Option<usize>>,
    has_volatile: bool,
    calls: function::Calls,
    /// The block being filled.
    block: u32,
    work: usize,
}

impl Program {
    /// Prepares one of `module.entry_points`, with the given bits for its specialization constants.
    pub fn new(module: &Module, entry_point: Id, spec_constants: &BTreeMap<u32, u64>) -> Result<Self> {
        let model = module.execution_model(entry_point);
        if model == ExecutionModel::Kernel {
            return Err(Error::Unsupported("an OpenCL kernel".to_owned()));
        }
        let mut lowerer = Lowerer {
            m: module,
            spec_constants,
            program: Program::empty(model),
            prologue: Vec::new(),
            values: vec![None; module.id_bound()],
            known: vec![None, Some(0)],
            constants: FxHashMap::from_iter([(0, ZERO)]),
            layouts: FxHashMap::default(),
            pointees: FxHashMap::default(),
            workgroup_blocks: None,
            has_volatile: module
                .globals
                .iter()
                .any(|&id| module.decorations(id).any(|found| found.kind == Decoration::Volatile)),
            calls: function::Calls::new(module),
            block: 0,
            work: 0,
        };
        let entry: Func = module.entry_function(entry_point);
        lowerer.globals(entry_point)?;
        lowerer.functions(entry)?;
        let mut program = lowerer.program;
        let mut taken = FxHashSet::default();
        if !program
            .outputs
            .iter()
            .flat_map(|output| &output.wires)
            .all(|wire| taken.insert((wire.port, wire.vertex)))
        {
            return Err(Error::Unsupported("a stage with two outputs in one place".to_owned()));
        }
        program.registers = lowerer.known.len() as u32;
        program.thresholds.sort_by_key(|&(scalar, bits)| (scalar as u8, bits));
        program.thresholds.dedup();
        Ok(program)
    }
}

impl Lowerer<'_> {
    fn emit(&mut self, step: Step) {
        self.program.steps.push(step);
    }

    fn in_prologue<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        std::mem::swap(&mut self.program.steps, &mut self.prologue);
        let result = lower(self);
        std::mem::swap(&mut self.program.steps, &mut self.prologue);
        result
    }

    fn register(&mut self) -> Register {
        self.known.push(None);
        self.known.len() as Register - 1
    }

    /// Emits a step that writes a new register.
    fn compute(&mut self, step: impl FnOnce(Register) -> Step) -> Register {
        let to = self.register();
        self.emit(step(to));
        to
    }

    fn constant(&mut self, bits: u64) -> Register {
        *self.constants.entry(bits).or_insert_with(|| {
            self.known.push(Some(bits));
            self.program.constants.push((self.known.len() as Register - 1, bits));
            self.known.len() as Register - 1
        })
    }

    fn known(&self, register: Register) -> Option<u64> {
        self.known[register as usize]
    }

    fn charge(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work > MAX_WORK { Err(Error::TooLarge("the code, taken scalar by scalar,")) } else { Ok(()) }
    }

    fn define(&mut self, id: Id, registers: Vec<Register>) {
        self.values[id.index()] = Some(registers.into());
    }

    /// The registers of a value: one for each scalar of its type.
    fn value(&mut self, id: Id) -> Result<Registers> {
        if self.values[id.index()].is_none() {
            self.late_global(id)?;
        }
        let missing = || Error::Unsupported(format!("{} as a value", self.m.op(id).name()));
        let registers = self.values[id.index()].clone().ok_or_else(missing)?;
        self.charge(registers.len())?;
        Ok(registers)
    }

    fn scalar(&mut self, id: Id) -> Result<Register> {
        self.value(id)?.first().copied().ok_or_else(|| Operation::of(self.m, id).ill_typed())
    }

    /// The value of a constant or specialization constant.
    fn known_scalar(&self, id: Id) -> Result<u64> {
        let register = self.values[id.index()].as_deref().and_then(|registers| registers.first());
        register.and_then(|&register| self.known(register)).ok_or(Error::BadSpecialization)
    }

    /// The registers of a value, each with its type.
    fn typed(&mut self, id: Id) -> Result<Vec<(Register, Scalar)>> {
        let leaves = self.leaves(self.m.ty(id))?;
        Ok(self.value(id)?.iter().zip(leaves).map(|(&register, leaf)| (register, leaf.scalar)).collect())
    }

    /// New registers in a row for a value of a type.
    fn allocate(&mut self, ty: Id) -> Result<Vec<(Register, Leaf)>> {
        Ok(self.leaves(ty)?.into_iter().map(|leaf| (self.register(), leaf)).collect())
    }

    fn fresh(&mut self, ty: Id) -> Result<Vec<Register>> {
        Ok((0..self.leaf_count(ty)?).map(|_| self.register()).collect())
    }

    fn copy(&mut self, to: &[Register], from: &[Register]) {
        self.program.steps.extend(to.iter().zip(from).map(|(&to, &from)| Step::Copy { to, from }));
    }

    fn count_arithmetic(&mut self, operations: usize) {
        if let Some(block) = self.program.blocks.get_mut(self.block as usize) {
            block.arithmetic += operations as u32;
        }
    }
}
