//! Reads the lines of `shapes.txt`, and builds functions from them at random.

use std::collections::HashMap;

use spirhone_ir::eval::from_f64;
use spirhone_ir::{Block, Func, Id, Module, Scalar, Shape, Typing, effects};
use spirhone_spirv::{FunctionControl, Op};

use super::Random;

/// A choice among names. Each takes the operands that follow it or a later one, as far as it needs them.
pub struct Term(Vec<(&'static str, Vec<Term>)>);

impl Term {
    pub fn parse(text: &mut &'static str) -> Self {
        let mut choices = Vec::new();
        loop {
            let (name, rest) = text.split_at(text.find(['(', ')', '|', ',']).unwrap_or(text.len()));
            *text = rest;
            let mut operands = Vec::new();
            while let Some(rest) = text.strip_prefix(if operands.is_empty() { '(' } else { ',' }) {
                *text = rest;
                operands.push(Self::parse(text));
            }
            *text = &text[usize::from(!operands.is_empty())..];
            choices.push((name.trim(), operands));
            let Some(rest) = text.strip_prefix('|') else { return Self(choices) };
            *text = rest;
        }
    }
}

pub struct Maker<'a> {
    pub m: &'a mut Module,
    pub random: &'a mut Random,
    /// Floats are small multiples of a quarter, so that regrouping them changes little.
    pub tame: bool,
    pub block: Block,
    pub params: Vec<Id>,
    pub kept: Vec<Id>,
    pub named: HashMap<(&'static str, Id), Id>,
    /// The operand types that operations have chosen, by kind and result type.
    pub chosen: HashMap<(char, Id), Id>,
}

impl Maker<'_> {
    pub fn any_type(&mut self, kind: char, lanes: u32) -> Id {
        let lane = match kind {
            'i' => {
                self.m.int_type(self.random.pick(&[8, 16, 32, 32, 32, 64]), self.random.pick(&[false, true]))
            }
            'f' => self.m.float_type(self.random.pick(&[16, 32, 32, 64])),
            _ => self.m.bool_type(),
        };
        self.m.vector_type(lane, lanes)
    }

    /// A function that returns the term, with what it keeps in use. `None` if the type does not suit.
    pub fn function(mut self, term: &Term, ty: Id) -> Option<Func> {
        let mut blocks = vec![self.block];
        let value = match &term.0[..] {
            [("Loop", body)] => self.in_loop(&body[0], ty, &mut blocks)?,
            _ => self.value(term, ty)?,
        };
        self.kept.push(value);
        let types: Vec<Id> = self.kept.iter().map(|&value| self.m.ty(value)).collect();
        let returns = self.m.intern_type(Op::TypeStruct, &types, &[]);
        let all = self.emit(Op::CompositeConstruct, returns, &self.kept.clone());
        let m = self.m;
        m.terminate(self.block, Op::ReturnValue, &[all], &[], &[]);
        let signature: Vec<Id> =
            [returns].into_iter().chain(self.params.iter().map(|&param| m.ty(param))).collect();
        let signature = m.intern_type(Op::TypeFunction, &signature, &[]);
        let func = m.add_function(returns, signature, FunctionControl(0));
        self.params.iter().for_each(|&param| m[param].block = blocks[0]);
        (m[func].params, m[func].blocks) = (self.params.into(), blocks);
        m.commit(func);
        Some(func)
    }

    /// Feeds the term back into `v` until a count that the optimizer cannot know.
    fn in_loop(&mut self, term: &Term, ty: Id, blocks: &mut Vec<Block>) -> Option<Id> {
        let (int, bool_type) = (self.m.int_type(32, false), self.m.bool_type());
        let (limit, [zero, one]) = (self.leaf("u", int)?, [0, 1].map(|k| self.m.splat(int, k)));
        let (start, [header, exit]) = (self.leaf("z", ty)?, [(); 2].map(|()| self.m.add_block()));
        self.m.terminate(self.block, Op::Branch, &[], &[], &[header]);
        self.block = header;
        let phis = [start, zero].map(|first| self.emit(Op::Phi, self.m.ty(first), &[first]));
        self.named.insert(("v", ty), phis[0]);
        let next = [self.value(term, ty)?, self.emit(Op::IAdd, int, &[phis[1], one])];
        let repeats = self.emit(Op::ULessThan, bool_type, &[next[1], limit]);
        self.m.terminate(header, Op::BranchConditional, &[repeats], &[], &[header, exit]);
        self.m.set_loop_merge(header, exit, header, &[0]);
        for (phi, next) in phis.into_iter().zip(next) {
            self.m.rewrite(phi, Op::Phi, &[self.m.arg(phi, 0), next], &[]);
        }
        blocks.extend([header, exit]);
        self.block = exit;
        Some(next[0])
    }

    fn emit(&mut self, op: Op, ty: Id, args: &[Id]) -> Id {
        let id = self.m.create(op, ty, args, &[]);
        self.m.append(self.block, id);
        id
    }

    fn value(&mut self, term: &Term, ty: Id) -> Option<Id> {
        let choices = &term.0[self.random.below(term.0.len())..];
        let name = choices[0].0;
        if !name.starts_with(char::is_uppercase) {
            return self.leaf(name, ty);
        }
        let operands = &choices.iter().find(|choice| !choice.1.is_empty()).expect("operands").1;
        let (lane, lanes) = (self.m.lane_type(ty), self.m.lane_count(ty) as usize);
        if name == "Both" {
            let kept = self.value(&operands[0], ty)?;
            self.kept.push(kept);
            return self.value(&operands[1], ty);
        }
        if name == "Splat" || name == "Axis" {
            let first = self.value(&operands[0], lane).filter(|_| lanes > 1)?;
            let mut parts = vec![if name == "Axis" { self.m.zero(lane) } else { first }; lanes];
            parts[self.random.below(lanes)] = first;
            return Some(self.emit(Op::CompositeConstruct, ty, &parts));
        }
        let op = opcode(name);
        let mut args = Vec::new();
        let types = self.operand_types(op, ty)?;
        // A select that stands among operations of two operands gets a condition of its own.
        if op == Op::Select && operands.len() < 3 {
            args.push(self.leaf("c", types[0])?);
        }
        for (operand, &ty) in operands.iter().zip(&types[args.len()..]) {
            args.push(self.value(operand, ty)?);
        }
        (args.len() == types.len() && super::is_well_typed(self.m, op, ty, &args))
            .then(|| self.emit(op, ty, &args))
    }

    fn operand_types(&mut self, op: Op, ty: Id) -> Option<Vec<Id>> {
        use Op::*;
        let (shape, lane) = (self.m.shape(ty)?, self.m.lane_type(ty));
        let rows = u32::from(shape.rows);
        let matrix = |m: &mut Module, rows: u32, columns: u32| {
            let lane = m.float_type(shape.scalar.bits());
            let column = m.vector_type(lane, rows);
            (shape.scalar.is_float() && rows > 1 && columns > 1)
                .then(|| m.intern_type(TypeMatrix, &[column], &[columns]))
        };
        let mut steady = |kind| {
            let fresh = self.any_type(kind, rows);
            *self.chosen.entry((kind, ty)).or_insert(fresh)
        };
        Some(match (op, effects(op).typing) {
            (_, Typing::IntTest) => vec![steady('i'); 2],
            (_, Typing::FloatTest) => vec![steady('f'); 2],
            (Select, _) => vec![steady('b'), ty, ty],
            (Bitcast, _) if shape.scalar.is_int() => {
                let lane = self.m.int_type(shape.scalar.bits(), self.random.pick(&[false, true]));
                vec![self.m.vector_type(lane, rows)]
            }
            (UConvert | SConvert | ConvertSToF | ConvertUToF, _) => vec![self.any_type('i', rows)],
            (FConvert | ConvertFToS | ConvertFToU, _) => vec![self.any_type('f', rows)],
            (VectorTimesScalar, _) => vec![ty, lane],
            (MatrixTimesScalar, _) => vec![ty, self.m.float_type(shape.scalar.bits())],
            (Dot, _) => vec![self.m.vector_type(lane, 3); 2],
            (Any | All | GlslLength, _) => vec![self.m.vector_type(lane, self.random.pick(&[1, 2, 3]))],
            (Transpose, _) => vec![matrix(self.m, shape.columns.into(), rows)?],
            (MatrixTimesVector, _) => vec![matrix(self.m, rows, 3)?, self.m.vector_type(lane, 3)],
            (VectorTimesMatrix, _) => vec![self.m.vector_type(lane, 3), matrix(self.m, 3, rows)?],
            (MatrixTimesMatrix, _) => {
                vec![matrix(self.m, rows, 2)?, matrix(self.m, 2, shape.columns.into())?]
            }
            _ => vec![ty; op.info().operands.len()],
        })
    }

    fn leaf(&mut self, name: &'static str, ty: Id) -> Option<Id> {
        if let Some(&value) = self.named.get(&(name, ty)) {
            return Some(value);
        }
        let Shape { scalar, .. } = self.m.shape(ty)?;
        let number =
            |number: f64| if scalar.is_float() { from_f64(scalar, number) } else { number as i64 as u64 };
        let value = match name {
            "j" | "k" => {
                let lanes: [u64; 16] = std::array::from_fn(|_| self.random.value(scalar, self.tame));
                if self.random.below(5) == 0 {
                    self.m.constant(ty, &lanes)
                } else {
                    self.m.splat(ty, lanes[0])
                }
            }
            "p" | "q" | "m" | "n" => {
                let range =
                    if scalar.is_int() && self.random.below(4) == 0 { scalar.bits() as usize } else { 5 };
                let power = 1u64 << self.random.below(range);
                let bits = if scalar.is_float() { number(power as f64) } else { power };
                self.m.splat(ty, bits - u64::from(name < "p"))
            }
            "s" | "t" => {
                let default = self.random.value(scalar, false) as u32;
                let constant = (scalar == Scalar::I32 && self.m.lane_count(ty) == 1)
                    .then(|| self.m.create(Op::SpecConstant, ty, &[], &[default]))?;
                self.m.globals.push(constant);
                constant
            }
            "u" if scalar.is_int() => {
                let args = [self.leaf("wide", ty)?, self.m.splat(ty, self.random.pick(&[3, 15, 28, 127]))];
                self.emit(Op::BitwiseAnd, ty, &args)
            }
            _ if let Ok(literal) = name.parse() => self.m.splat(ty, number(literal)),
            _ => {
                self.params.push(self.m.create(Op::FunctionParameter, ty, &[], &[]));
                *self.params.last()?
            }
        };
        self.named.insert((name, ty), value);
        Some(value)
    }
}

fn opcode(name: &'static str) -> Op {
    thread_local! {
        static OPS: HashMap<String, Op> =
            Op::ALL.iter().map(|&op| (format!("{op:?}").replace("Glsl", ""), op)).collect();
    }
    OPS.with(|ops| *ops.get(name).unwrap_or_else(|| panic!("no opcode is named {name}")))
}
