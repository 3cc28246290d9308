//! Blocks, phis and calls.

use rustc_hash::FxHashMap;
use spirhone_ir::{Block, Func, Id, Key, Module, Scalar};
use spirhone_spirv::Op;

use super::{Lowerer, Operation, Registers, Result};
use crate::Error;
use crate::program::{Exit, Register, Step};

#[derive(Clone)]
struct Signature {
    entry: u32,
    params: Vec<Registers>,
    result: Registers,
}

pub(super) struct Calls {
    signatures: Vec<Option<Signature>>,
    /// The functions reached so far. Those after the current one are still to be lowered.
    order: Vec<Func>,
    callees: Vec<Vec<Func>>,
    current: Func,
    /// The program's block for the start of each of the module's.
    blocks: Vec<Option<u32>>,
}

impl Calls {
    pub fn new(m: &Module) -> Self {
        Self {
            signatures: vec![None; m.function_bound()],
            order: Vec::new(),
            callees: vec![Vec::new(); m.function_bound()],
            current: Func(0),
            blocks: vec![None; m.block_bound()],
        }
    }

    /// Peels off functions that nothing left calls. Those in a cycle remain.
    fn recurses(&self) -> bool {
        let mut callers = vec![0; self.callees.len()];
        self.callees.iter().flatten().for_each(|callee| callers[callee.index()] += 1);
        let mut ready: Vec<Func> =
            self.order.iter().copied().filter(|func| callers[func.index()] == 0).collect();
        while let Some(func) = ready.pop() {
            for &callee in &self.callees[func.index()] {
                callers[callee.index()] -= 1;
                ready.extend((callers[callee.index()] == 0).then_some(callee));
            }
        }
        callers.iter().any(|&count| count != 0)
    }
}

impl Lowerer<'_> {
    pub(super) fn functions(&mut self, entry: Func) -> Result<()> {
        let callee = self.signature(entry)?.entry;
        let mut done = 0;
        while let Some(&func) = self.calls.order.get(done) {
            self.function(func)?;
            done += 1;
        }
        if self.calls.recurses() {
            return Err(Error::Unsupported("recursion".to_owned()));
        }
        let (start, next) = (self.new_block(), self.new_block());
        self.program.start = start;
        self.begin_block(start);
        self.program.steps.append(&mut self.prologue);
        self.emit(Step::Barrier { subgroup: false });
        self.end_block(Exit::Call { callee, next });
        Ok(())
    }

    fn new_block(&mut self) -> u32 {
        self.program.blocks.push(Default::default());
        self.program.blocks.len() as u32 - 1
    }

    fn block_for(&mut self, block: Block) -> u32 {
        let index = self.calls.blocks[block.index()].unwrap_or_else(|| self.new_block());
        *self.calls.blocks[block.index()].insert(index)
    }

    fn begin_block(&mut self, block: u32) {
        self.block = block;
        self.program.blocks[block as usize].steps.start = self.program.steps.len();
    }

    fn end_block(&mut self, exit: Exit) {
        let block = &mut self.program.blocks[self.block as usize];
        (block.steps.end, block.exit) = (self.program.steps.len(), exit);
    }

    fn signature(&mut self, func: Func) -> Result<Signature> {
        let m = self.m;
        if let Some(signature) = &self.calls.signatures[func.index()] {
            return Ok(signature.clone());
        }
        let &entry =
            m[func].blocks.first().ok_or_else(|| Error::Unsupported("an imported function".to_owned()))?;
        let mut params = Vec::new();
        for &param in &m[func].params {
            let registers = self.fresh(m.ty(param))?;
            self.define(param, registers);
            self.note_restrictions(param);
            params.push(self.value(param)?);
        }
        let signature =
            Signature { entry: self.block_for(entry), params, result: self.fresh(m.ty(m[func].id))?.into() };
        self.calls.order.push(func);
        Ok(self.calls.signatures[func.index()].insert(signature).clone())
    }

    /// Ends the block with a call, and goes on in a new one.
    pub(super) fn call(&mut self, function: Id, args: &[Registers]) -> Result<Vec<Register>> {
        let func = self.m.function_of(function);
        let Signature { entry, params, result } = self.signature(func)?;
        self.calls.callees[self.calls.current.index()].push(func);
        params.iter().zip(args).for_each(|(param, arg)| self.copy(param, arg));
        let next = self.new_block();
        self.end_block(Exit::Call { callee: entry, next });
        self.begin_block(next);
        let copy = self.fresh(self.m.ty(function))?;
        self.copy(&copy, &result);
        Ok(copy)
    }

    fn function(&mut self, func: Func) -> Result<()> {
        let m = self.m;
        self.calls.current = func;
        // A predecessor puts a phi's value in a spare place, from where the phi takes it. So the phis of a
        // block take effect together, and an edge needs no code of its own.
        let mut incoming: FxHashMap<Id, Registers> = FxHashMap::default();
        let mut moves: FxHashMap<Block, Vec<(Id, Id)>> = FxHashMap::default();
        for &block in &m[func].blocks {
            for phi in m.phis(block) {
                incoming.insert(phi, self.fresh(m.ty(phi))?.into());
                m[block]
                    .preds()
                    .iter()
                    .zip(m.args(phi))
                    .for_each(|(&pred, &value)| moves.entry(pred).or_default().push((phi, value)));
            }
        }
        for &block in m[func].blocks.iter().filter(|&&block| m[block].at.reachable) {
            let (first, terminator) = (self.block_for(block), m.terminator(block));
            self.begin_block(first);
            self.program.blocks[first as usize].counted = m.op(terminator) != Op::Unreachable;
            if block == m[func].entry() {
                m[func].locals.iter().try_for_each(|&local| self.variable(local))?;
            }
            for id in m.insts(block).filter(|&id| !m[id].is_debug_record()) {
                let counted = m.op(id) != Op::ExtInst || !m.ext_set(id).is_non_semantic();
                self.program.blocks[self.block as usize].instructions += u32::from(counted);
                if let Some(incoming) = incoming.get(&id) {
                    let registers = self.fresh(m.ty(id))?;
                    self.copy(&registers, incoming);
                    self.define(id, registers);
                } else if id != terminator {
                    self.operation(Operation::of(m, id))?;
                }
            }
            for (phi, value) in moves.remove(&block).unwrap_or_default() {
                let value = self.value(value)?;
                self.copy(&incoming[&phi], &value);
            }
            let exit = self.exit(block, Operation::of(m, terminator))?;
            self.end_block(exit);
            let merge = m[block].merge().get().map(|merge| self.block_for(merge));
            let continue_target = m[block]
                .continue_target()
                .get()
                .filter(|&target| target != block)
                .map(|target| self.block_for(target));
            let last = &mut self.program.blocks[self.block as usize];
            (last.merge, last.continue_target) = (merge, continue_target);
            last.instructions += u32::from(merge.is_some());
        }
        Ok(())
    }

    fn exit(&mut self, block: Block, terminator: Operation) -> Result<Exit> {
        let m = self.m;
        let targets: Vec<u32> = m[block].succs().iter().map(|&target| self.block_for(target)).collect();
        Ok(match terminator.op {
            Op::Branch => Exit::Jump(targets[0]),
            Op::BranchConditional => Exit::Switch {
                selector: self.scalar(terminator.arg(0)?)?,
                mask: 1,
                cases: vec![(0, targets[1])],
                default: targets[0],
            },
            Op::Switch => {
                let scalar = m.shape_of(terminator.arg(0)?).map_or(Scalar::I64, |shape| shape.scalar);
                let mut cases: Vec<_> =
                    m.switch_cases(block).map(|case| case.0).zip(targets[1..].iter().copied()).collect();
                cases.sort_unstable();
                self.program.thresholds.extend(cases.iter().map(|case| (scalar, case.0)));
                Exit::Switch {
                    selector: self.scalar(terminator.arg(0)?)?,
                    mask: scalar.mask(),
                    cases,
                    default: targets[0],
                }
            }
            Op::ReturnValue => {
                let (result, value) =
                    (self.signature(self.calls.current)?.result, self.value(terminator.arg(0)?)?);
                self.copy(&result, &value);
                Exit::Return
            }
            Op::Return => Exit::Return,
            Op::Kill | Op::TerminateInvocation => Exit::Discard,
            Op::Unreachable => Exit::Unreachable,
            _ => self.uninterpreted(terminator).map(|_| Exit::Halt)?,
        })
    }
}
