//! What linking did.

use spirhone_ir::{Id, Module};
use spirhone_spirv::{ExecutionModel, Op};

use super::recipe::Numeric;
use super::scan::Side;
use super::uniforms::Resource;
use super::varying::{Facts, Piece, Qualifiers, Varying, component_of, location_of, width_of};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Size {
    /// In the functions that the stage runs, without labels and debug info.
    pub instructions: usize,
    /// Those of them that compute with numbers, and do not only move them.
    pub arithmetic: usize,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageReport {
    /// An index into the modules that were linked.
    pub module: usize,
    pub entry_point: String,
    pub model: ExecutionModel,
    /// After `-O` alone.
    pub before: Size,
    pub after: Size,
    /// What the stage reads now and did not before. The pipeline layout must make it visible.
    pub added_resources: Vec<Resource>,
}

/// What passes from one stage to the next.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InterfaceReport {
    /// Indices into the reports of the stages.
    pub producer: usize,
    pub consumer: usize,
    /// The producer's outputs after `-O` alone.
    pub before: Varyings,
    pub after: Varyings,
    /// Of the components before, those that the consumer now has as constants, computes from uniforms,
    /// or reads from an equal component.
    pub constants: usize,
    pub uniforms: usize,
    pub duplicates: usize,
    /// The arithmetic that left the consumer for the producer.
    pub moved_backward: Vec<MovedInstruction>,
    /// The producer's arithmetic that the consumer now does.
    pub moved_forward: Vec<MovedInstruction>,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Varyings {
    pub locations: usize,
    /// A 64-bit scalar takes two.
    pub components: usize,
    /// In the order of their places.
    pub vectors: Vec<Vector>,
}

/// A scalar or a vector among the outputs: a variable, or a member, element or column of one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Vector {
    /// Empty if the module has no names.
    pub name: String,
    pub location: u32,
    /// The first of its components. Those past the fourth lie in the next location.
    pub component: u32,
    pub components: u32,
    /// One bit for each of its components that the consumer reads.
    pub read: u8,
    ty: Numeric,
    qualifiers: Qualifiers,
}

impl Vector {
    /// Its qualifiers and its type, as GLSL spells them: `flat uvec2`.
    pub fn declaration(&self) -> String {
        use spirhone_ir::Scalar::*;
        let (shape, sign) = (self.ty.shape, if self.ty.is_signed { "i" } else { "u" });
        let (scalar, prefix) = match shape.scalar {
            F32 => ("float".into(), String::new()),
            F64 => ("double".into(), "d".into()),
            F16 => ("float16_t".into(), "f16".into()),
            Bool => ("bool".into(), "b".into()),
            I32 => (format!("{}int", sign.trim_matches('i')), sign.into()),
            int => {
                (format!("{}int{}_t", sign.trim_matches('i'), int.bits()), format!("{sign}{}", int.bits()))
            }
        };
        let ty = if shape.rows == 1 { scalar } else { format!("{prefix}vec{}", shape.rows) };
        self.qualifiers.words().flat_map(|word| [word, " "]).collect::<String>() + &ty
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MovedInstruction {
    /// Such as `OpFMul`, or a GLSL.std.450 name.
    pub opcode: &'static str,
    /// The result's name and the source line, where the module has them.
    pub name: Option<String>,
    pub line: Option<u32>,
    /// In the module that it left.
    #[doc(hidden)]
    pub id: Id,
}

impl MovedInstruction {
    pub(super) fn of(m: &Module, id: Id) -> Self {
        Self { opcode: m.op(id).name(), name: m.name(id), line: m.source_line(id), id }
    }
}

/// A variable's name, followed by the way to a piece of it.
pub(super) fn name_of(m: &Module, varying: &Varying, piece: &Piece) -> String {
    let mut name = m.name(varying.id).unwrap_or_default();
    let mut ty = m.pointee(m.ty(varying.id)).unwrap_or_default();
    for (depth, &index) in varying.vertices.get().map(|_| &0).into_iter().chain(&piece.path).enumerate() {
        match (m.op(ty), m.member_name(ty, index)) {
            _ if depth == 0 && varying.vertices.is_some() => {}
            (Op::TypeStruct, Some(member)) if name.is_empty() => name = member,
            (Op::TypeStruct, Some(member)) => name = format!("{name}.{member}"),
            _ if name.is_empty() => {}
            _ => name = format!("{name}[{index}]"),
        }
        ty = m.member_type(ty, index).unwrap_or_default();
    }
    name
}

impl Varyings {
    pub(super) fn of(m: &Module, outputs: &Side, inputs: &Side) -> Self {
        let mut vectors = Vec::with_capacity(outputs.interface.pieces.len());
        let mut read = vec![false; outputs.interface.slot_bound()];
        let anywhere = inputs.interface.varyings.iter().filter(|varying| varying.is(Facts::READ_ANYWHERE));
        let named = inputs.loads.iter().flat_map(|load| inputs.slots(load).map(|(_, slot)| slot));
        for slot in named.chain(anywhere.flat_map(|varying| inputs.interface.slots_of(varying))) {
            read.get_mut(slot).into_iter().for_each(|is_read| *is_read = true);
        }
        for varying in &outputs.interface.varyings {
            for piece in outputs.interface.pieces_of(varying) {
                let (first, width) = (piece.slot(0), width_of(piece.numeric.shape.scalar));
                let input = inputs.interface.piece_at(first).filter(|input| input.slot(0) == first);
                let bits = piece
                    .slots()
                    .zip(0..)
                    .filter(|it| read[it.0])
                    .map(|it| (2 * width as u8 - 1) << (it.1 * width));
                vectors.push(Vector {
                    name: name_of(m, varying, piece),
                    location: location_of(first),
                    component: component_of(first),
                    components: piece.lanes() * width,
                    read: bits.sum(),
                    ty: piece.numeric,
                    qualifiers: input.unwrap_or(piece).qualifiers,
                });
            }
        }
        vectors.sort_by_key(|vector| (vector.location, vector.component));
        let components = vectors.iter().map(|vector| vector.components as usize).sum();
        Self { locations: outputs.interface.location_count(|_| true), components, vectors }
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// Each entry point once, in the order of the first pipeline that has it.
    pub stages: Vec<StageReport>,
    /// Each pair of neighbours once.
    pub interfaces: Vec<InterfaceReport>,
    /// For each pipeline, its stages in the order in which they run.
    pub pipelines: Vec<Vec<usize>>,
}
