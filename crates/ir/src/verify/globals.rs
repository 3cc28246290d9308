//! The rules for types, constants and variables.

use spirhone_spirv::{Op, StorageClass};

use super::{Checked, Fault, require};
use crate::{Flags, Id, Module};

/// Checks a global as it is read, when only what precedes it is defined.
pub(crate) fn check_global(m: &Module, id: Id) -> Checked {
    let (op, ty, args, lits) = (m.op(id), m.ty(id), m.args(id), m.lits(id));
    let looks_ahead = matches!(
        op,
        Op::ExtInst
            | Op::ExtInstWithForwardRefsKHR
            | Op::ConstantFunctionPointerINTEL
            | Op::GraphEntryPointARM
    );
    let known = |arg: Id| arg != id && (m.is_global(arg) || m[arg].flags.contains(Flags::FORWARD));
    if let Some(&operand) = args.iter().find(|&&arg| !looks_ahead && !known(arg)) {
        return Err(Fault { inst: id, operand, rule: "is not defined before this use" });
    }
    require(
        !m[id].flags.contains(Flags::FORWARD) || m.storage_class(id).is_some(),
        id,
        "it was declared as a pointer type",
    )?;
    let is_member =
        |&arg: &Id| (m.is_type(arg) && m.op(arg) != Op::TypeVoid) || m[arg].flags.contains(Flags::FORWARD);
    let is_number = |ty: Id| matches!(m.op(ty), Op::TypeInt | Op::TypeFloat);
    let (holds, rule) = match op {
        Op::TypeInt | Op::TypeFloat => (lits[0] > 0, "its width must not be zero"),
        Op::TypeVector => {
            let scalar =
                is_number(args[0]) || m.op(args[0]) == Op::TypeBool || m.storage_class(args[0]).is_some();
            (scalar && (2..=0xffff).contains(&lits[0]), "it needs a scalar type and 2 to 65,535 components")
        }
        Op::TypeMatrix => (
            m.op(args[0]) == Op::TypeVector && (2..=4).contains(&lits[0]),
            "it needs a vector type and 2 to 4 columns",
        ),
        Op::TypeArray => {
            let sized = m.op(m.type_of_value(args[1])) == Op::TypeInt && m.constant_bits(args[1]) != Some(0);
            (is_member(&args[0]) && sized, "it needs an element type and a positive integer length")
        }
        Op::TypeStruct | Op::TypeRuntimeArray => (args.iter().all(is_member), "its members must be types"),
        Op::TypeVectorIdEXT
        | Op::TypeCooperativeMatrixKHR
        | Op::TypeCooperativeMatrixNV
        | Op::TypeNodePayloadArrayAMDX => (is_member(&args[0]), "its members must be types"),
        Op::TypePointer | Op::TypeFunction => (
            args.iter().all(|arg| m.op(*arg) == Op::TypeVoid || is_member(arg)),
            "its operands must be types",
        ),
        Op::TypeForwardPointer => {
            (m.op(args[0]) == Op::Nop || m.storage_class(args[0]).is_some(), "it must name a pointer type")
        }
        Op::ConstantTrue | Op::ConstantFalse | Op::SpecConstantTrue | Op::SpecConstantFalse => {
            (m.op(ty) == Op::TypeBool, "its type must be a boolean")
        }
        Op::Constant | Op::SpecConstant => (is_number(ty), "its type must be an integer or a float"),
        Op::ConstantComposite | Op::SpecConstantComposite => {
            let typed = args
                .iter()
                .zip(0..)
                .all(|(&arg, index)| m.type_at(ty, &[index]) == Some(m.type_of_value(arg)));
            let complete = m
                .member_count(ty)
                .map_or(m.member_type(ty, 0).is_some(), |count| count as usize == args.len());
            (typed && complete, "its members must match its type")
        }
        Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => (
            super::typing::all_members_are(m, ty, m.type_of_value(args[0])),
            "its value must match its type's members",
        ),
        Op::Variable | Op::UntypedVariableKHR => {
            require(
                lits[0] != StorageClass::Function.0,
                id,
                "Function storage is only for variables in functions",
            )?;
            return check_variable(m, id);
        }
        _ => return Ok(()),
    };
    require(holds, id, rule)
}

pub(super) fn check_variable(m: &Module, id: Id) -> Checked {
    let class = StorageClass(m.lits(id)[0]);
    require(m.storage_class(m.ty(id)) == Some(class), id, "its type must be a pointer of its storage class")?;
    require(
        m[id].block.is_none() || class == StorageClass::Function,
        id,
        "in a function it needs Function storage",
    )?;
    if m.op(id) == Op::UntypedVariableKHR {
        return Ok(());
    }
    let pointee = m.pointee(m.ty(id));
    let initialized = m.args(id).iter().all(|&value| Some(m.type_of_value(value)) == pointee);
    require(pointee.is_some() && initialized, id, "its initializer must have the type that it points to")
}

/// Checks that an instruction outside all blocks names only globals, once all are defined.
pub(super) fn check_global_operands(m: &Module, id: Id) -> Checked {
    require(m.op(id) != Op::Nop, id, "it was removed but is still listed")?;
    if let Some(&operand) = m.args(id).iter().find(|&&arg| !m.is_global(arg)) {
        return Err(Fault { inst: id, operand, rule: "is not defined outside the functions" });
    }
    let is_variable = |&arg: &Id| matches!(m.op(arg), Op::Variable | Op::UntypedVariableKHR);
    if matches!(m.op(id), Op::Line | Op::Source) {
        return require(
            m.args(id).iter().all(|&file| m.op(file) == Op::String),
            id,
            "its file must be an OpString",
        );
    }
    if m[id].flags.contains(Flags::LOCATION) {
        let is_code = |arg: &Id| is_variable(arg) || m.op(*arg) == Op::Function;
        return require(
            !m.args(id).iter().any(is_code),
            id,
            "a line or scope cannot name a function or a variable",
        );
    }
    require(
        m.op(id) != Op::EntryPoint || m.args(id)[1..].iter().all(is_variable),
        id,
        "its interface must be variables",
    )
}
