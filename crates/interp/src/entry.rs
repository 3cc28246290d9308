//! Entry points and specialization constants, as an application names them.

use std::collections::BTreeMap;

use spirhone_ir::{Id, Module, Scalar};
use spirhone_spirv::{BuiltIn, Decoration, ExecutionMode, Op};

use crate::Error;

fn qualified(m: &Module, entry_point: Id) -> String {
    format!("{}:{:?}", m.string(entry_point, 1), m.execution_model(entry_point))
}

/// The entry point's name, followed by its stage if another has the same name.
pub fn entry_label(m: &Module, entry_point: Id) -> String {
    let name = m.string(entry_point, 1);
    let shared = m
        .entry_points
        .iter()
        .any(|&other| other != entry_point && m.lits(other)[1..] == m.lits(entry_point)[1..]);
    if shared { qualified(m, entry_point) } else { name }
}

/// The entry point called `main` or `main:Fragment`, or without a label, the only one.
pub fn find_entry_point(m: &Module, label: Option<&str>) -> Result<Id, Error> {
    let matches = |&id: &Id| label.is_none_or(|label| label == m.string(id, 1) || label == qualified(m, id));
    let found: Vec<Id> = m.entry_points.iter().copied().filter(matches).collect();
    let all = || m.entry_points.iter().map(|&id| entry_label(m, id)).collect::<Vec<_>>().join(", ");
    Err(Error::EntryPoint(match (&found[..], label) {
        (&[only], _) => return Ok(only),
        ([], None) => "the module has no entry point".to_owned(),
        ([], Some(label)) => format!("there is no entry point `{label}`; the module has {}", all()),
        _ => format!("choose an entry point among {}", all()),
    }))
}

pub(crate) struct SpecConstant {
    pub names: Vec<String>,
    pub scalar: Scalar,
    /// The largest, if several constants share the id.
    pub default: u64,
    /// What an application would set, where the default cannot be meant.
    pub likely: Option<u64>,
    /// It is the width of the workgroup, with the placeholder default of 1.
    pub is_width: bool,
}

/// The bits of a scalar constant, or the default of a specialization constant, not yet masked.
pub(crate) fn literal_bits(m: &Module, id: Id) -> Option<u64> {
    match m.op(id) {
        Op::ConstantTrue | Op::SpecConstantTrue => Some(1),
        Op::ConstantFalse | Op::SpecConstantFalse => Some(0),
        Op::Constant | Op::SpecConstant => {
            Some(m.lits(id).iter().rev().fold(0, |high, &word| high << 32 | u64::from(word)))
        }
        _ => None,
    }
}

pub(crate) fn spec_constants(m: &Module) -> BTreeMap<u32, SpecConstant> {
    let mut constants: BTreeMap<u32, SpecConstant> = BTreeMap::new();
    for &id in &m.globals {
        if let Some(spec_id) = m.decoration_value(id, Decoration::SpecId)
            && let (Some(bits), Some(shape)) = (literal_bits(m, id), m.shape_of(id))
        {
            let (scalar, default) = (shape.scalar, bits & shape.scalar.mask());
            let constant = constants.entry(spec_id).or_insert(SpecConstant {
                names: Vec::new(),
                scalar,
                default,
                likely: None,
                is_width: false,
            });
            constant.names.extend(m.name(id));
            // A workgroup size defaults to 1, whatever the constant that stands for it says.
            if constant.default != default {
                constant.default = constant.default.max(default);
                constant.likely = Some(constant.default);
            }
        }
        if m.op(id) == Op::TypeCooperativeMatrixKHR {
            // Devices have no smaller matrices.
            for spec_id in
                m.args(id)[2..4].iter().filter_map(|&side| m.decoration_value(side, Decoration::SpecId))
            {
                constants
                    .entry(spec_id)
                    .and_modify(|side| side.likely = (side.default < 8).then_some(16).or(side.likely));
            }
        }
    }
    let by_mode = m.modes(ExecutionMode::LocalSizeId).map(|mode| m.args(mode).get(1));
    let by_built_in = m
        .globals
        .iter()
        .filter(|&&id| m.built_in(id) == Some(BuiltIn::WorkgroupSize))
        .map(|&id| m.args(id).first());
    for spec_id in by_mode
        .chain(by_built_in)
        .flatten()
        .filter_map(|&width| m.decoration_value(width, Decoration::SpecId))
    {
        constants.entry(spec_id).and_modify(|width| width.is_width = width.default == 1);
    }
    constants
}
