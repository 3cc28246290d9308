//! Computes in 16-bit floats what is marked `RelaxedPrecision`, and removes all such marks.
//!
//! Memory, calls, images and derivatives keep their types. Each value is converted once, where it is
//! defined, for all the users that need it in the other width.

use spirhone_ir::eval::evaluate;
use spirhone_ir::{Block, Flags, Func, Id, Module, Props, Scalar, Shape, Table, Typing};
use spirhone_spirv::{Capability, Decoration, Op};

use super::edit::{add_capability, bodies, describe_types, everything};
use super::relax_floats::is_single;

pub fn run(m: &mut Module) {
    let mut narrowing = Narrowing::default();
    let mut changed = false;
    for func in bodies(m) {
        changed |= narrowing.function(m, func);
    }
    for id in everything(m).collect::<Vec<_>>() {
        m.undecorate(id, Decoration::RelaxedPrecision);
    }
    if changed {
        add_capability(m, Capability::Float16);
        describe_types(m);
    }
}

#[derive(Default)]
struct Narrowing {
    /// The instructions that take 16-bit operands now.
    narrowed: Table<Id, bool>,
    /// The values that have 16 bits now.
    is_half: Table<Id, bool>,
    /// Each value in its other width.
    converted: Table<Id, Id>,
    after_phis: Table<Block, Id>,
}

impl Narrowing {
    fn function(&mut self, m: &mut Module, func: Func) -> bool {
        self.converted.clear();
        let body: Vec<Id> = m.body(func).filter(|&id| !m[id].is_debug_record()).collect();
        let mut changed = false;
        for &id in &body {
            if self.is_narrowed(m, id) {
                changed = true;
                self.narrowed.insert(id);
                if is_single(m, id) {
                    self.is_half.insert(id);
                    m[id].ty = with_width(m, m.ty(id), 16);
                }
            }
        }
        for &id in body.iter().filter(|_| changed) {
            for index in 0..m[id].arg_count() {
                let arg = m.arg(id, index);
                let is_wrong = if self.narrowed.get(id) { is_single(m, arg) } else { self.is_half.get(arg) };
                if is_wrong {
                    let converted = self.convert(m, func, arg);
                    m.set_arg(id, index, converted);
                }
            }
        }
        changed
    }

    fn is_narrowed(&self, m: &Module, id: Id) -> bool {
        use Op::*;
        let (effects, is_relaxed) = (m.effects(id), m[id].flags.contains(Flags::RELAXED_PRECISION));
        let is_float = |value: Id| is_single(m, value) || self.is_half.get(value);
        // To move or compare values that have 16 bits already loses nothing.
        let is_exact = || m.args(id).iter().all(|&arg| self.is_half.get(arg));
        match m.op(id) {
            _ if effects.typing == Typing::FloatTest => is_float(m.arg(id, 0)) && (is_relaxed || is_exact()),
            _ if !is_single(m, id) || effects.has(Props::CONVERGENT) => false,
            Phi | CopyObject | CompositeConstruct | CompositeExtract | CompositeInsert | VectorShuffle
            | Transpose => m.args(id).iter().all(|&arg| is_float(arg)) && (is_relaxed || is_exact()),
            QuantizeToF16 => false,
            Select | VectorExtractDynamic | VectorInsertDynamic | ConvertSToF | ConvertUToF | Dot
            | OuterProduct | VectorTimesScalar | MatrixTimesScalar | VectorTimesMatrix
            | MatrixTimesVector | MatrixTimesMatrix | GlslLength | GlslDistance | GlslCross
            | GlslNormalize | GlslFaceForward | GlslReflect | GlslRefract | GlslDeterminant
            | GlslMatrixInverse | GlslLdexp => is_relaxed,
            _ => is_relaxed && effects.typing == Typing::Float,
        }
    }

    fn convert(&mut self, m: &mut Module, func: Func, value: Id) -> Id {
        if let Some(known) = self.converted.get(value).get() {
            return known;
        }
        let ty = with_width(m, m.ty(value), if self.is_half.get(value) { 32 } else { 16 });
        let anchor = match m.op(value) {
            Op::Phi => {
                let anchor = self.after_phis.entry(m[value].block);
                *anchor = anchor.get().unwrap_or_else(|| m.first_after_phis(m[value].block));
                *anchor
            }
            _ if m[value].block.is_none() || m.op(value) == Op::FunctionParameter => {
                m[m[func].entry()].first()
            }
            _ => m[value].next(),
        };
        let converted = match m.op(ty) {
            _ if m.is_undef(value) => m.undef(ty),
            Op::TypeMatrix => {
                let (from, to, count) = (m.arg(m.ty(value), 0), m.arg(ty, 0), m.lits(ty)[0]);
                let column = |index| {
                    let known = m.constant_member(value, index);
                    let column = known.unwrap_or_else(|| {
                        m.emit_before(anchor, Op::CompositeExtract, from, &[value], &[index])
                    });
                    convert_vector(m, anchor, column, to)
                };
                let columns: Vec<Id> = (0..count).map(column).collect();
                m.emit_before(anchor, Op::CompositeConstruct, ty, &columns, &[])
            }
            _ => convert_vector(m, anchor, value, ty),
        };
        self.converted.set(value, converted);
        converted
    }
}

fn convert_vector(m: &mut Module, anchor: Id, value: Id, ty: Id) -> Id {
    let folded = m.constant_lanes(value).and_then(|lanes| {
        evaluate(Op::FConvert, Shape { scalar: Scalar::F16, ..lanes.shape }, &[lanes]).ok()
    });
    match folded {
        Some(lanes) => m.constant(ty, lanes.as_slice()),
        None => m.emit_before(anchor, Op::FConvert, ty, &[value], &[]),
    }
}

/// A float type of the same shape.
fn with_width(m: &mut Module, ty: Id, width: u32) -> Id {
    let Shape { rows, columns, .. } = m.shape(ty).expect("a float type");
    let lane = m.float_type(width);
    let column = m.vector_type(lane, rows.into());
    if columns == 1 { column } else { m.intern_type(Op::TypeMatrix, &[column], &[columns.into()]) }
}
