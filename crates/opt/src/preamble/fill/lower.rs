//! Turns a preamble's compute shader into steps on registers. Any other module gives `None`.

use std::collections::BTreeMap;
use std::ops::Range;

use smallvec::SmallVec;
use spirhone_ir::eval::{self, LaneOp};
use spirhone_ir::{Block, Id, Module, Shape, Table, Traits};
use spirhone_spirv::{Op, StorageClass};

use super::pointer::{Layouts, Pointer};
use super::{Filler, Input, Operand, Register, Source, Step, Write, byte_size, scalar_count};
use crate::preamble::{MAX_BUDGET, binding_of, resource_name};
use crate::specialize::Constant;

type Registers = SmallVec<[Register; 16]>;

struct Lowering<'m> {
    m: &'m Module,
    filler: Filler,
    /// Each value's registers, as a range of the filler's operands.
    values: Table<Id, (u32, u32)>,
    pointers: Table<Id, Pointer>,
    layouts: Layouts,
    /// Each with the number that its steps have for it so far.
    inputs: BTreeMap<Source, (u32, Input)>,
    is_guarded: bool,
}

pub(super) fn lower(m: &Module) -> Option<Filler> {
    let mut lowering = Lowering {
        m,
        filler: Filler { registers: vec![0], ..Filler::default() },
        values: Table::default(),
        pointers: Table::default(),
        layouts: Layouts::default(),
        inputs: BTreeMap::new(),
        is_guarded: false,
    };
    // A global that cannot be lowered matters only once it is used.
    m.globals.iter().filter(|&&id| !m.is_type(id)).for_each(|&id| _ = lowering.instruction(id));
    let &[entry] = &m.entry_points[..] else { return None };
    for &block in &m[m.entry_function(entry)].blocks {
        lowering.is_guarded = m[block].at.depth > 0;
        is_in_line(m, block).then_some(())?;
        m.insts(block).filter(|&id| id != m.terminator(block)).try_for_each(|id| lowering.instruction(id))?;
    }
    lowering.finish()
}

/// Whether a block is on the straight line, or is the only arm of an `if` on it.
fn is_in_line(m: &Module, block: Block) -> bool {
    let data = &m[block];
    match (m.op(m.terminator(block)), data.succs()) {
        (Op::Return, _) => data.at.depth == 0,
        (Op::Branch, &[next]) => data.at.depth == 1 && next == m[data.at.parent].merge(),
        (Op::BranchConditional, &[_, skipped]) => {
            data.at.depth == 0 && skipped == data.merge() && !data.is_loop_header()
        }
        _ => false,
    }
}

impl Lowering<'_> {
    fn finish(mut self) -> Option<Filler> {
        let mut renumbered = vec![0; self.inputs.len()];
        for (index, (number, mut input)) in self.inputs.into_values().enumerate() {
            renumbered[number as usize] = index as u32;
            input.ranges.sort_by_key(|range| range.start);
            input.ranges.dedup_by(|next, range| {
                let touches = next.start <= range.end;
                range.end = if touches { range.end.max(next.end) } else { range.end };
                touches
            });
            self.filler.inputs.push(input);
        }
        for step in &mut self.filler.steps {
            if let Step::Read { input, .. } = step {
                *input = renumbered[*input as usize];
            }
        }
        self.filler.constants.sort_by_key(|entry| entry.0.id);
        (!self.filler.writes.is_empty()).then_some(self.filler)
    }

    fn register(&mut self, bits: u64) -> Register {
        self.filler.registers.push(bits);
        self.filler.registers.len() as u32 - 1
    }

    fn step(&mut self, step: impl FnOnce(Register) -> Step) -> Register {
        let to = self.register(0);
        self.filler.steps.push(step(to));
        to
    }

    fn registers(&self, value: Id) -> Option<&[Register]> {
        let (start, end) = self.values.get(value);
        (start < end).then(|| &self.filler.operands[start as usize..end as usize])
    }

    fn pointer(&self, value: Id) -> Option<Pointer> {
        Some(self.pointers.get(value)).filter(|pointer| pointer.variable.is_some())
    }

    fn instruction(&mut self, id: Id) -> Option<()> {
        let m = self.m;
        let pointer = match m.op(id) {
            Op::Variable => Pointer::to_variable(m, id)?,
            Op::AccessChain | Op::InBoundsAccessChain => {
                let base = self.pointer(m.arg(id, 0))?;
                m.args(id)[1..].iter().try_fold(base, |pointer, &index| self.index(pointer, index))?
            }
            Op::Store => return self.store(m.arg(id, 0), m.arg(id, 1)),
            op => {
                let count = scalar_count(m, m.ty(id))? as usize;
                let registers = match op {
                    Op::SpecConstantOp => {
                        self.value(id, Op::from_opcode(m.lits(id)[0] as u16)?, &m.lits(id)[1..], count)
                    }
                    _ => self.value(id, op, m.lits(id), count),
                };
                let (registers, start) =
                    (registers.filter(|found| found.len() == count)?, self.filler.operands.len());
                self.filler.operands.extend(registers);
                self.values.set(id, (start as u32, (start + count) as u32));
                return Some(());
            }
        };
        self.pointers.set(id, pointer);
        Some(())
    }

    fn value(&mut self, id: Id, op: Op, lits: &[u32], count: usize) -> Option<Registers> {
        use Op::*;
        let (m, args) = (self.m, self.m.args(id));
        let joined = || {
            args.iter().map(|&arg| self.registers(arg)).collect::<Option<Vec<_>>>().map(|all| all.concat())
        };
        Some(match op {
            Undef | ConstantNull => smallvec::smallvec![0; count],
            Constant | ConstantTrue | ConstantFalse => {
                smallvec::smallvec![self.register(m.constant_bits(id)?)]
            }
            SpecConstant | SpecConstantTrue | SpecConstantFalse => {
                let register = self.register(self::Constant::default_bits(m, id)?);
                self.filler.constants.extend(self::Constant::of(m, id).map(|constant| (constant, register)));
                smallvec::smallvec![register]
            }
            ConstantComposite | SpecConstantComposite | CompositeConstruct | CopyObject | CopyLogical => {
                joined()?.into()
            }
            ConstantCompositeReplicateEXT => joined()?.into_iter().cycle().take(count).collect(),
            CompositeExtract => self.registers(args[0])?.get(part(m, m.ty(args[0]), lits)?)?.into(),
            CompositeInsert => {
                let (new, mut whole) = (self.registers(args[0])?, Registers::from(self.registers(args[1])?));
                whole
                    .get_mut(part(m, m.ty(id), lits)?)
                    .filter(|old| old.len() == new.len())?
                    .copy_from_slice(new);
                whole
            }
            VectorShuffle => {
                let lanes = joined()?;
                lits.iter().map(|&pick| lanes.get(pick as usize).copied().unwrap_or(0)).collect()
            }
            Load => self.load(args[0])?,
            Phi => self.phi(id)?,
            _ => self.arithmetic(id, op)?,
        })
    }

    fn arithmetic(&mut self, id: Id, op: Op) -> Option<Registers> {
        let (m, result) = (self.m, self.m.shape_of(id).filter(|_| eval::supports(op))?);
        let operand = |&arg: &Id| {
            self.registers(arg)
                .and(m.shape_of(arg))
                .map(|shape| Operand { shape, start: self.values.get(arg).0 })
        };
        let operands: SmallVec<[Operand; 4]> = m.args(id).iter().map(operand).collect::<Option<_>>()?;
        if LaneOp::supports(op) {
            let shapes: SmallVec<[Shape; 4]> = operands.iter().map(|operand| operand.shape).collect();
            let op = LaneOp::new(op, result, &shapes)?;
            let lane = |lane: usize| {
                let mut args = [0; 4];
                for (arg, operand) in args.iter_mut().zip(&operands) {
                    *arg = self.filler.operands[operand.start as usize + lane.min(operand.shape.count() - 1)];
                }
                self.step(|to| Step::Lane { to, op, args })
            };
            return Some((0..result.count()).map(lane).collect());
        }
        let mut args = [*operands.first()?; 3];
        args.get_mut(..operands.len())?.copy_from_slice(&operands);
        let first = self.step(|to| Step::Whole { to, op, result, args, count: operands.len() as u8 });
        Some([first].into_iter().chain((1..result.count()).map(|_| self.register(0))).collect())
    }

    fn phi(&mut self, phi: Id) -> Option<Registers> {
        let (m, merge) = (self.m, &self.m[self.m[phi].block]);
        let header = merge.at.merge_of.get()?;
        let condition = self.registers(m.arg(m.terminator(header), 0))?[0];
        let direct =
            merge.preds().iter().position(|&pred| pred == header).filter(|_| merge.preds().len() == 2)?;
        let [taken, skipped] =
            [1 - direct, direct].map(|edge| self.registers(m.arg(phi, edge)).map(Registers::from));
        let pairs = taken?.into_iter().zip(skipped?);
        Some(
            pairs
                .map(|(taken, skipped)| self.step(|to| Step::Pick { to, condition, taken, skipped }))
                .collect(),
        )
    }

    fn index(&mut self, pointer: Pointer, index: Id) -> Option<Pointer> {
        let m = self.m;
        if let Some(index) = m.constant_index(index) {
            return pointer.child(m, &mut self.layouts, index);
        }
        let (stride, index) = (pointer.stride(m)?, self.registers(index)?[0]);
        let last = m.member_count(pointer.ty).map_or(u32::MAX, |count| count.saturating_sub(1));
        let mut element = pointer.child(m, &mut self.layouts, 0)?;
        element.shift = self.step(|to| Step::Offset { to, base: pointer.shift, index, stride });
        element.reach = pointer.reach.saturating_add(last.saturating_mul(stride));
        Some(element)
    }

    fn load(&mut self, pointer: Id) -> Option<Registers> {
        let (m, pointer) = (self.m, self.pointer(pointer)?);
        let source = match StorageClass(m.lits(pointer.variable)[0]) {
            StorageClass::PushConstant => Source::PushConstants,
            StorageClass::Uniform if !is_output(m, pointer.variable) => {
                let (set, binding) = binding_of(m, pointer.variable)?;
                Source::UniformBuffer { set, binding, element: pointer.element }
            }
            _ => return None,
        };
        let mut registers = Registers::new();
        for Pointer { ty, offset, shift, reach, .. } in pointer.scalars(m, &mut self.layouts)? {
            let (bytes, number) = (byte_size(m.shape(ty)?.scalar), self.inputs.len() as u32);
            let name = || resource_name(m, pointer.variable);
            let new = || (number, Input { source, name: name(), ranges: Vec::new(), min_size: 0 });
            let &mut (input, ref mut usage) = self.inputs.entry(source).or_insert_with(new);
            let end = offset.saturating_add(bytes);
            usage.ranges.push(offset..end.saturating_add(reach));
            usage.min_size = usage.min_size.max(if self.is_guarded { 0 } else { end });
            registers.push(self.step(|to| Step::Read { to, input, offset, shift, bytes: bytes as u8 }));
        }
        Some(registers)
    }

    fn store(&mut self, pointer: Id, value: Id) -> Option<()> {
        let (m, registers) = (self.m, Registers::from(self.registers(value)?));
        let is_fixed =
            |pointer: &Pointer| !self.is_guarded && pointer.shift == 0 && is_output(m, pointer.variable);
        let pointer = self.pointer(pointer).filter(is_fixed)?;
        for (Pointer { ty, offset, .. }, from) in
            pointer.scalars(m, &mut self.layouts)?.into_iter().zip(registers)
        {
            let bytes =
                Some(byte_size(m.shape(ty)?.scalar)).filter(|&bytes| bytes >= 4 && offset < MAX_BUDGET)?;
            self.filler.writes.push(Write { offset, bytes: bytes as u8, from });
            self.filler.size = self.filler.size.max(offset + bytes);
        }
        Some(())
    }
}

fn is_output(m: &Module, variable: Id) -> bool {
    m.lits(variable)[0] == StorageClass::StorageBuffer.0
        || m.pointee(m.ty(variable)).is_some_and(|ty| m.traits(ty).contains(Traits::BUFFER_BLOCK))
}

/// The scalars of a composite that literal indices lead to.
fn part(m: &Module, mut ty: Id, path: &[u32]) -> Option<Range<usize>> {
    let mut start = 0;
    for &index in path {
        let member = m.type_at(ty, &[index])?;
        start += match m.op(ty) {
            Op::TypeStruct => {
                m.args(ty)[..index as usize].iter().map(|&ty| scalar_count(m, ty)).sum::<Option<u32>>()?
            }
            _ => index * scalar_count(m, member)?,
        };
        ty = member;
    }
    Some(start as usize..(start + scalar_count(m, ty)?) as usize)
}
