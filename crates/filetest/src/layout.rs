//! Makes a well-formed module of a prelude and a test that declares things wherever it likes.

use std::collections::HashSet;

use anyhow::Result;
use spirhone_spirv::{
    Class, HEADER_WORDS, Op, RawInstruction, SourceMap, StorageClass, Version, encode_string, instructions,
    string_words,
};

/// A module's sections, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Section {
    Capabilities,
    Extensions,
    Imports,
    MemoryModel,
    EntryPoints,
    ExecutionModes,
    Sources,
    Names,
    Processes,
    Annotations,
    Globals,
    /// By the offset of its `OpFunction`.
    Function(usize),
}

/// `None` for what may stand in a function.
fn section_of(instruction: &RawInstruction) -> Option<Section> {
    let op = instruction.op()?;
    Some(match (op, op.info().class) {
        (Op::Capability, _) => Section::Capabilities,
        (Op::Extension, _) => Section::Extensions,
        (Op::ExtInstImport, _) => Section::Imports,
        (Op::MemoryModel, _) => Section::MemoryModel,
        (Op::EntryPoint, _) => Section::EntryPoints,
        (_, Class::ModeSetting) => Section::ExecutionModes,
        (Op::Name | Op::MemberName, _) => Section::Names,
        (Op::ModuleProcessed, _) => Section::Processes,
        (Op::Line | Op::NoLine, _) => return None,
        (_, Class::Debug) => Section::Sources,
        (_, Class::Annotation) => Section::Annotations,
        (_, Class::TypeDeclaration | Class::ConstantCreation) => Section::Globals,
        _ if op.name().starts_with("OpType") || global_variable(instruction).is_some() => Section::Globals,
        _ => return None,
    })
}

fn global_variable(instruction: &RawInstruction) -> Option<(u32, StorageClass)> {
    match (instruction.op()?, instruction.operands) {
        (Op::Variable | Op::UntypedVariableKHR, &[_, id, class, ..]) if class != StorageClass::Function.0 => {
            Some((id, StorageClass(class)))
        }
        _ => None,
    }
}

fn push(out: &mut Vec<u32>, opcode: u16, operands: &[u32]) {
    out.push((operands.len() as u32 + 1) << 16 | u32::from(opcode));
    out.extend(operands);
}

/// Moves each declaration to its section and each nested function out, drops repeated declarations, and lists
/// the global variables in the first entry point.
pub fn arrange(words: &[u32]) -> Result<Vec<u32>> {
    let (mut placed, mut seen) = (Vec::new(), HashSet::new());
    // The open functions, and whether each has reached its first block.
    let mut open: Vec<(usize, bool)> = Vec::new();
    for instruction in instructions(words)? {
        match (instruction.op(), open.last_mut()) {
            (Some(Op::Function), _) => open.push((instruction.offset, false)),
            (Some(Op::Label), Some((_, in_body))) => *in_body = true,
            _ => {}
        }
        let section = match (section_of(&instruction), instruction.op(), open.last()) {
            (Some(section), ..) => section,
            (_, Some(Op::Undef | Op::ExtInst), Some((_, false))) | (.., None) => Section::Globals,
            (.., Some(&(function, _))) => Section::Function(function),
        };
        if instruction.op() == Some(Op::FunctionEnd) {
            open.pop();
        }
        if instruction.op() == Some(Op::MemoryModel) {
            // A test's own takes the place of the prelude's.
            placed.retain(|&(earlier, _)| earlier != Section::MemoryModel);
        }
        if section > Section::Globals || seen.insert((instruction.opcode, instruction.operands)) {
            placed.push((section, instruction));
        }
    }
    placed.sort_by_key(|&(section, _)| section);

    let lists_all = Version::from_word(words[1]) >= Version::new(1, 4);
    let mut interface: Vec<u32> = (placed.iter().filter_map(|(_, instruction)| global_variable(instruction)))
        .filter(|&(_, class)| lists_all || matches!(class, StorageClass::Input | StorageClass::Output))
        .map(|(id, _)| id)
        .collect();
    let mut out = words[..HEADER_WORDS].to_vec();
    for (section, RawInstruction { opcode, operands, .. }) in placed {
        let unlisted = section == Section::EntryPoints && operands.len() == 2 + string_words(&operands[2..]);
        let extra = if unlisted { std::mem::take(&mut interface) } else { Vec::new() };
        push(&mut out, opcode, &[operands, &extra].concat());
    }
    Ok(out)
}

/// Gives each id that has no `OpName` the name that it has in the text, so that checks can use it.
pub fn add_names(words: &[u32], source: &SourceMap) -> Result<Vec<u32>> {
    let all = instructions(words)?;
    let named: HashSet<_> = all
        .clone()
        .filter(|found| found.op() == Some(Op::Name))
        .filter_map(|found| found.operands.first())
        .collect();
    let later = all.clone().find(|found| section_of(found).is_none_or(|section| section > Section::Names));
    let (before, after) = words.split_at(later.map_or(words.len(), |found| found.offset));
    let mut out = before.to_vec();
    for found in all {
        if let Some(info) = found.op().map(Op::info).filter(|info| info.has_result)
            && let Some(id) = found.operands.get(usize::from(info.has_type)).filter(|id| !named.contains(id))
            && let Some(name) = source.name(*id).filter(|name| name.parse::<u32>().is_err())
        {
            let mut operands = vec![*id];
            encode_string(name, &mut operands);
            push(&mut out, Op::Name.info().opcode, &operands);
        }
    }
    out.extend(after);
    Ok(out)
}
