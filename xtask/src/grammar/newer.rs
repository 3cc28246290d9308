//! The core grammar of the `rspirv2` crate, which follows Khronos more closely than packaged headers do.

use rspirv2::core::grammar::GRAMMAR_CORE;
use rspirv2::meta::{AnyCapability, Category, Extension, OperandSpecMeta, Quantifier};

use super::model::{Enumerant, Grammar, Instruction, Kind, Needs, Operand};

/// Takes every instruction and enumerant from the crate, and keeps those that only `core` has.
pub fn merge_into(core: &mut Grammar) {
    for op in GRAMMAR_CORE.insts {
        core.instructions.retain(|known| known.opcode != op.opcode);
        core.instructions.push(Instruction {
            opname: op.opname.to_owned(),
            aliases: strings(op.aliases),
            class: op.class.map_or("@exclude", |class| class.tag).to_owned(),
            opcode: op.opcode,
            operands: operands(op.operands),
            needs: needs(op.capabilities, op.extensions, op.version, op.last_version),
        });
    }
    for kind in GRAMMAR_CORE.operand_kinds {
        let (category, enumerants) = match kind.category {
            Category::BitEnum { enumerants } => ("BitEnum", enumerants),
            Category::ValueEnum { enumerants } => ("ValueEnum", enumerants),
            // A new sort of literal or pair needs code in the walker, and fails to compile until it has it.
            _ => continue,
        };
        let kinds = &mut core.operand_kinds;
        let at = kinds.iter().position(|known| known.kind == kind.name).unwrap_or_else(|| {
            kinds.push(Kind {
                category: category.to_owned(),
                kind: kind.name.to_owned(),
                enumerants: Vec::new(),
            });
            kinds.len() - 1
        });
        for new in enumerants {
            kinds[at].enumerants.retain(|known| known.value != new.value);
            kinds[at].enumerants.push(Enumerant {
                enumerant: new.symbol.to_owned(),
                aliases: strings(new.aliases),
                value: new.value,
                parameters: operands(new.parameters),
                needs: needs(new.capabilities, new.extensions, new.version, new.last_version),
            });
        }
    }
}

fn strings(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

fn operands(operands: &[OperandSpecMeta]) -> Vec<Operand> {
    let convert = |operand: &OperandSpecMeta| {
        let quantifier = match operand.quantifier {
            Quantifier::One => "",
            Quantifier::ZeroOrOne => "?",
            Quantifier::ZeroOrMore => "*",
        };
        Operand { kind: operand.kind.name.to_owned(), quantifier: quantifier.to_owned() }
    };
    operands.iter().map(convert).collect()
}

fn needs(
    capabilities: &[&dyn AnyCapability],
    extensions: &[Extension],
    version: Option<&str>,
    last_version: Option<&str>,
) -> Needs {
    Needs {
        capabilities: capabilities.iter().map(|capability| capability.name()).collect(),
        extensions: extensions.iter().map(|extension| extension.name().to_owned()).collect(),
        version: version.map(str::to_owned),
        last_version: last_version.map(str::to_owned),
    }
}
