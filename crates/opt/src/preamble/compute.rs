//! Builds the compute shader that fills the block: a straight line, but for an `if` around each guarded value.

use spirhone_ir::{Block, Id, Import, Importer, Module};
use spirhone_spirv::{
    Decoration, ExecutionMode, ExecutionModel, FunctionControl, Op, StorageClass, Version, encode_string,
};

use super::Request;
use super::layout::{self, Slot};
use super::program::{ALWAYS, Index, Node, Program};

const FLOAT_MODES: [ExecutionMode; 6] = [
    ExecutionMode::DenormPreserve,
    ExecutionMode::DenormFlushToZero,
    ExecutionMode::SignedZeroInfNanPreserve,
    ExecutionMode::RoundingModeRTE,
    ExecutionMode::RoundingModeRTZ,
    ExecutionMode::FPFastMathDefault,
];

type Unfolded = fn(&mut Module, Id) -> Option<Id>;

struct Builder<'a> {
    import: Import<'a, Unfolded>,
    block: Block,
    /// The value of each condition, by node.
    conditions: Vec<Id>,
}

pub(super) fn build(m: &Module, entry: Id, program: &Program, slots: &[Slot], request: &Request) -> Module {
    let (mut importer, mut compute) = (Importer::default(), Module::default());
    let import = importer.begin(m, &mut compute, (|_, _| None) as Unfolded);
    let void = import.to.void_type();
    let signature = import.to.intern_type(Op::TypeFunction, &[void], &[]);
    let func = import.to.add_function(void, signature, FunctionControl::None);
    let block = import.to.add_block();
    import.to[func].blocks.push(block);

    let mut b = Builder { import, block, conditions: vec![Id::NONE; program.nodes.len()] };
    let needed = needed_nodes(m, program, slots);
    for (index, node) in program.nodes.iter().enumerate().filter(|(index, _)| needed[*index]) {
        b.conditions[index] = b.node(node);
    }
    b.store(slots, request);
    b.import.to.terminate(b.block, Op::Return, &[], &[], &[]);
    b.import.to.commit(func);
    let main = b.import.to[func].id;
    b.declare_entry_point(m.arg(entry, 0), main);
    compute
}

fn needed_nodes(m: &Module, program: &Program, slots: &[Slot]) -> Vec<bool> {
    let mut needed = vec![false; program.nodes.len()];
    slots.iter().for_each(|slot| needed[program.node(slot.value).0 as usize] = true);
    for (index, node) in program.nodes.iter().enumerate().rev() {
        if !needed[index] {
            continue;
        }
        let mut need = |operand: Index| needed[operand.0 as usize] = true;
        match *node {
            Node::Always => {}
            Node::Value { id, guard } => {
                m.args(id).iter().map(|&arg| program.node(arg)).chain([guard]).for_each(need)
            }
            Node::Choice { ref options, .. } => {
                options.iter().for_each(|option| need(program.node(option.1)));
                options.iter().rev().skip(1).for_each(|option| need(option.0));
            }
            Node::Edge { from, .. } => need(program.node(m.arg(m.terminator(from), 0))),
            Node::And(a, b) | Node::Or(a, b) => [a, b].into_iter().for_each(need),
        }
    }
    needed[ALWAYS.0 as usize] = false;
    needed
}

impl Builder<'_> {
    fn emit(&mut self, op: Op, ty: Id, args: &[Id]) -> Id {
        let id = self.import.to.create(op, ty, args, &[]);
        self.import.to.append(self.block, id);
        id
    }

    fn test(&mut self, op: Op, args: &[Id]) -> Id {
        let boolean = self.import.to.bool_type();
        self.emit(op, boolean, args)
    }

    fn boolean(&mut self, value: bool) -> Id {
        let boolean = self.import.to.bool_type();
        self.import.to.splat(boolean, value.into())
    }

    fn condition(&mut self, index: Index) -> Id {
        if index == ALWAYS { self.boolean(true) } else { self.conditions[index.0 as usize] }
    }

    fn node(&mut self, node: &Node) -> Id {
        match *node {
            Node::Always => self.boolean(true),
            Node::Value { id, guard: ALWAYS } => {
                let copy = self.import.inst(id);
                self.import.to.append(self.block, copy);
                copy
            }
            Node::Value { id, guard } => {
                let (copy, guard) = (self.import.inst(id), self.condition(guard));
                let zero = self.import.to.zero(self.import.to.ty(copy));
                let merged = self.branch(guard, Some(copy), [copy, zero]);
                self.import.map(id, merged);
                merged
            }
            Node::Choice { phi, ref options } => {
                let (last, others) = options.split_last().expect("a block that is reached");
                let mut chosen = self.import.value(last.1);
                for &(taken, value) in others.iter().rev() {
                    let (taken, value) = (self.condition(taken), self.import.value(value));
                    chosen = self.select(taken, [value, chosen]);
                }
                self.import.map(phi, chosen);
                chosen
            }
            Node::Edge { from, to } => self.edge(from, to),
            Node::And(a, b) | Node::Or(a, b) => {
                let op = if matches!(node, Node::And(..)) { Op::LogicalAnd } else { Op::LogicalOr };
                let args = [self.condition(a), self.condition(b)];
                self.test(op, &args)
            }
        }
    }

    /// Before SPIR-V 1.4, one condition selects only between scalars.
    fn select(&mut self, condition: Id, values: [Id; 2]) -> Id {
        let (to, ty) = (&*self.import.to, self.import.to.ty(values[0]));
        match to.shape(ty).is_some_and(|shape| shape.count() == 1) {
            true => self.emit(Op::Select, ty, &[condition, values[0], values[1]]),
            false => self.branch(condition, None, values),
        }
    }

    /// Runs `work` if `condition` holds, and gives the first value then and else the second.
    fn branch(&mut self, condition: Id, work: Option<Id>, [taken, skipped]: [Id; 2]) -> Id {
        let to = &mut *self.import.to;
        let (arm, merge) = (to.add_block(), to.add_block());
        to.set_selection_merge(self.block, merge);
        to.terminate(self.block, Op::BranchConditional, &[condition], &[], &[arm, merge]);
        work.into_iter().for_each(|id| to.append(arm, id));
        to.terminate(arm, Op::Branch, &[], &[], &[merge]);
        self.block = merge;
        self.emit(Op::Phi, self.import.to.ty(taken), &[skipped, taken])
    }

    fn edge(&mut self, from: Block, to: Block) -> Id {
        let m = self.import.from;
        let (selector, is_first) =
            (self.import.value(m.arg(m.terminator(from), 0)), m[from].succs()[0] == to);
        if !m.is_switch(from) {
            return if is_first { selector } else { self.test(Op::LogicalNot, &[selector]) };
        }
        // The default is taken unless a case leads elsewhere.
        let (compare, join) =
            if is_first { (Op::INotEqual, Op::LogicalAnd) } else { (Op::IEqual, Op::LogicalOr) };
        let mut taken = None;
        for (bits, _) in m.switch_cases(from).filter(|case| (case.1 == to) != is_first) {
            let case = self.import.to.splat(self.import.to.ty(selector), bits);
            let test = self.test(compare, &[selector, case]);
            taken = Some(taken.map_or(test, |earlier| self.test(join, &[earlier, test])));
        }
        taken.unwrap_or_else(|| self.boolean(true))
    }

    fn store(&mut self, slots: &[Slot], request: &Request) {
        let slots: Vec<Slot> =
            slots.iter().map(|slot| Slot { value: self.import.value(slot.value), ..*slot }).collect();
        let (class, kind) = match self.import.to.version >= Version::new(1, 3) {
            true => (StorageClass::StorageBuffer, Decoration::Block),
            false => (StorageClass::Uniform, Decoration::BufferBlock),
        };
        let block = layout::declare(self.import.to, &slots, request, class, kind);
        for (slot, index) in slots.iter().zip(0..) {
            let to = &mut *self.import.to;
            let (ty, stored) = (to.ty(slot.value), layout::stored_type(to, to.ty(slot.value)));
            let (pointer, index) = (to.pointer_type(class, stored), to.constant_u32(index));
            let numbers = (stored != ty).then(|| [slot.value, to.splat(stored, 1), to.zero(stored)]);
            let value = numbers.map_or(slot.value, |args| self.emit(Op::Select, stored, &args));
            let chain = self.emit(Op::AccessChain, pointer, &[block, index]);
            self.emit(Op::Store, Id::NONE, &[chain, value]);
        }
    }

    /// One invocation, which treats floats as the `original` function does.
    fn declare_entry_point(mut self, original: Id, main: Id) {
        let m = self.import.from;
        self.import.map(original, main);
        for mode in
            FLOAT_MODES.into_iter().flat_map(|mode| m.modes(mode)).filter(|&mode| m.arg(mode, 0) == original)
        {
            let copy = self.import.inst(mode);
            self.import.to.execution_modes.push(copy);
        }
        self.import.finish();
        let to = self.import.to;
        let size = to.create(Op::ExecutionMode, Id::NONE, &[main], &[ExecutionMode::LocalSize.0, 1, 1, 1]);
        to.execution_modes.push(size);
        let is_listed = |&id: &Id| to.op(id) == Op::Variable && to.version >= Version::new(1, 4);
        let args: Vec<Id> = [main].into_iter().chain(to.globals.iter().copied().filter(is_listed)).collect();
        let mut lits = vec![ExecutionModel::GLCompute.0];
        encode_string("main", &mut lits);
        let entry = to.create(Op::EntryPoint, Id::NONE, &args, &lits);
        to.entry_points.push(entry);
    }
}
