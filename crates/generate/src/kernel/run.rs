//! Runs one invocation of a generated kernel. Memory is a list of cells, each a scalar or a pointer.

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use spirhone_ir::{Block, Func, Id, Lanes, Module, eval};
use spirhone_spirv::Op;

/// The distance between the addresses of two cells, which is the size of the kernels' integers.
const CELL: u64 = 4;
const BUFFER_CELLS: usize = 8;
/// What an undefined value or an unset variable holds.
const POISON: u64 = 0xdead_beef;

type Value = Vec<u64>;
type Frame = HashMap<Id, Value>;

pub struct Outcome {
    pub buffer: Vec<u64>,
    pub blocks_reached: usize,
}

/// `None` if it takes more than `steps` instructions, or leaves memory. The two pointers may overlap.
pub fn run(m: &Module, trial: u64, steps: usize) -> Option<Outcome> {
    let mut rng = Rng::with_seed(trial);
    let memory = (0..BUFFER_CELLS).map(|_| rng.u64(..1000)).collect();
    let mut machine = Machine { m, memory, steps, reached: HashSet::new() };
    let args = [0, CELL * rng.u64(..5), rng.u64(..8)].map(|arg| vec![arg]);
    machine.call(m.entry_function(m.entry_points[0]), args.into())?;
    Some(Outcome { buffer: machine.memory[..BUFFER_CELLS].into(), blocks_reached: machine.reached.len() })
}

struct Machine<'m> {
    m: &'m Module,
    memory: Vec<u64>,
    steps: usize,
    reached: HashSet<Block>,
}

impl Machine<'_> {
    fn cells(&self, ty: Id) -> usize {
        self.m.member_count(ty).map_or(1, |count| count as usize)
    }

    fn value(&self, frame: &Frame, id: Id) -> Value {
        let m = self.m;
        match m.op(id) {
            Op::Undef => vec![POISON; self.cells(m.ty(id))],
            Op::ConstantNull => vec![0; self.cells(m.ty(id))],
            Op::ConstantComposite => m.args(id).iter().flat_map(|&arg| self.value(frame, arg)).collect(),
            Op::SpecConstant => vec![m.lits(id)[0].into()],
            op @ (Op::SpecConstantTrue | Op::SpecConstantFalse) => vec![(op == Op::SpecConstantTrue).into()],
            Op::SpecConstantOp => {
                let op = Op::from_opcode(m.lits(id)[0] as u16).expect("a known operation");
                self.compute(id, op, &Vec::from_iter(m.args(id).iter().map(|&arg| self.value(frame, arg))))
            }
            _ => m.constant_bits(id).map_or_else(|| frame[&id].clone(), |bits| vec![bits]),
        }
    }

    /// The cells that `pointer`, at `address`, points to.
    fn at(&mut self, pointer: Id, address: &[u64]) -> Option<&mut [u64]> {
        let cells = self.cells(self.m.pointee(self.m.ty(pointer))?);
        self.memory.get_mut((address[0] / CELL) as usize..)?.get_mut(..cells)
    }

    fn call(&mut self, func: Func, args: Vec<Value>) -> Option<Value> {
        let m = self.m;
        let mut frame: Frame = m[func].params.iter().copied().zip(args).collect();
        for &local in &m[func].locals {
            let unset = vec![POISON; self.cells(m.pointee(m.ty(local))?)];
            let first = m.args(local).first().map_or(unset, |&initializer| self.value(&frame, initializer));
            frame.insert(local, vec![self.memory.len() as u64 * CELL]);
            self.memory.extend(first);
        }
        let (mut from, mut block) = (Block::NONE, m[func].entry());
        loop {
            self.reached.insert(block);
            let edge = m[block].preds().iter().position(|&pred| pred == from).unwrap_or(0);
            let phis = Vec::from_iter(m.phis(block).map(|phi| (phi, self.value(&frame, m.arg(phi, edge)))));
            frame.extend(phis);
            self.steps = self.steps.checked_sub(m.insts(block).count())?;
            for id in m.work(block) {
                let value = self.execute(&frame, id)?;
                frame.insert(id, value);
            }
            let operand = m.args(m.terminator(block)).first().map(|&arg| self.value(&frame, arg));
            let next = match (m[block].succs(), operand) {
                ([], result) => return m.returns(block).then(|| result.unwrap_or_default()),
                (succs, None) => succs[0],
                (_, Some(choice)) => m.target_for(block, choice[0]),
            };
            (from, block) = (block, next);
        }
    }

    fn execute(&mut self, frame: &Frame, id: Id) -> Option<Value> {
        let (m, op, ids) = (self.m, self.m.op(id), self.m.args(id));
        let args = Vec::from_iter(
            ids[usize::from(op == Op::FunctionCall)..].iter().map(|&arg| self.value(frame, arg)),
        );
        match op {
            Op::FunctionCall => self.call(m.function_of(ids[0]), args),
            Op::Load => Some(self.at(ids[0], &args[0])?.into()),
            Op::Store | Op::CopyMemory => {
                let value = if op == Op::Store { args[1].clone() } else { self.at(ids[1], &args[1])?.into() };
                self.at(ids[0], &args[0])?.copy_from_slice(&value);
                Some(Vec::new())
            }
            _ => Some(self.compute(id, op, &args)),
        }
    }

    fn compute(&self, id: Id, op: Op, args: &[Value]) -> Value {
        let m = self.m;
        match op {
            // Only integers are stepped over: a pointer to an array is never offset.
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                vec![args[0][0] + args[1..].iter().map(|index| index[0] * CELL).sum::<u64>()]
            }
            Op::CopyObject
            | Op::PtrCastToGeneric
            | Op::ConvertPtrToU
            | Op::ConvertUToPtr
            | Op::CompositeConstruct => args.concat(),
            Op::Select => args[if args[0][0] == 1 { 1 } else { 2 }].clone(),
            Op::CompositeExtract => vec![args[0][m.lits(id)[0] as usize]],
            Op::CompositeInsert => {
                let mut whole = args[1].clone();
                whole[m.lits(id)[0] as usize] = args[0][0];
                whole
            }
            _ => {
                let shape = |id: Id| m.shape_of(id).unwrap_or_else(|| panic!("{op:?} is not on numbers"));
                let lanes =
                    m.args(id).iter().zip(args).map(|(&arg, value)| Lanes::splat(shape(arg), value[0]));
                let result = eval::evaluate(op, shape(id), &Vec::from_iter(lanes));
                result.unwrap_or_else(|cause| panic!("{op:?} is {cause:?}")).as_slice().into()
            }
        }
    }
}
