//! Words to text.

use std::fmt::Write;

use super::facts::{Facts, is_extended};
use super::names::Names;
use super::number::{NumberType, write_unsigned};
use crate::generated::generators::GENERATORS;
use crate::{
    Category, Cursor, DecodeError, Op, OperandError, OperandKind, RawInstruction, Version, decode_string,
    instructions, string_words, walk,
};

/// The default is spirv-dis's.
#[derive(Clone, Copy, Debug, Default)]
pub struct DisassembleOptions {
    /// Numbers for ids, in place of names such as `%v4float`.
    pub raw_ids: bool,
    pub no_header: bool,
    pub no_indent: bool,
}

/// The column of the opcodes.
const INDENT: &str = "               ";

pub fn disassemble(words: &[u32], options: DisassembleOptions) -> Result<String, DecodeError> {
    let instructions = instructions(words)?;
    let names = if options.raw_ids { Names::default() } else { Names::choose(instructions.clone()) };
    let out = String::with_capacity(words.len() * 12);
    let mut writer = Writer { out, names, options, ..Default::default() };
    if !options.no_header {
        writer.header(words);
    }
    for instruction in instructions {
        writer
            .instruction(instruction)
            .map_err(|message| DecodeError { offset: instruction.offset, message })?;
    }
    Ok(writer.out)
}

#[derive(Default)]
struct Writer<'a> {
    out: String,
    names: Names,
    facts: Facts,
    options: DisassembleOptions,
    /// The current instruction's operands, and those not yet written.
    operands: &'a [u32],
    rest: &'a [u32],
    result: String,
}

impl<'a> Writer<'a> {
    fn header(&mut self, words: &[u32]) {
        let (tool, revision) = ((words[2] >> 16) as u16, words[2] as u16);
        let known = GENERATORS.iter().find(|&&(number, _)| number == tool);
        let tool = known.map_or_else(|| format!("Unknown({tool})"), |(_, name)| name.text().to_owned());
        let (version, bound, schema) = (Version::from_word(words[1]), words[3], words[4]);
        _ = writeln!(
            self.out,
            "; SPIR-V\n; Version: {version}\n; Generator: {tool}; {revision}\n; Bound: {bound}\n; Schema: {schema}"
        );
    }

    fn instruction(&mut self, instruction: RawInstruction<'a>) -> Result<(), String> {
        (self.operands, self.rest) = (instruction.operands, instruction.operands);
        let op = instruction
            .op()
            .ok_or_else(|| OperandError::UnknownOpcode(instruction.opcode.into()).to_string())?;
        self.write(op).map_err(|error| format!("{}: {error}", op.name()))?;
        if !self.rest.is_empty() {
            return Err(format!("{} has more words than its operands take", op.name()));
        }
        self.facts.record(op, self.operands);
        self.out.push('\n');
        Ok(())
    }

    fn write(&mut self, op: Op) -> Result<(), OperandError> {
        let info = op.info();
        let prefix = usize::from(info.has_type) + usize::from(info.has_result);
        let after = self.operands.get(prefix..).ok_or(OperandError::Missing(OperandKind::IdResult))?;
        self.result.clear();
        if info.has_result {
            self.result.push('%');
            self.names.write(self.operands[prefix - 1], &mut self.result);
            self.result.push_str(" = ");
        }
        if !self.options.no_indent {
            self.out.push_str(INDENT.get(self.result.len()..).unwrap_or_default());
        }
        self.out.push_str(&self.result);
        self.out.push_str(op.name());
        if info.has_type {
            self.enter(OperandKind::IdResultType);
        }
        self.rest = after;
        if !is_extended(op) {
            return walk(info.operands, self);
        }
        walk(&info.operands[..2], self)?;
        let operands = self.facts.import(after[0]).and_then(|set| set.operands(after[1]));
        walk(operands.ok_or(OperandError::UnknownOpcode(after[1]))?, self)
    }

    fn number_type(&self) -> NumberType {
        self.facts.number_type(self.operands[0]).unwrap_or(NumberType::opaque(32))
    }
}

/// Writes each operand when the walker announces it.
impl Cursor for Writer<'_> {
    fn has(&self, _: bool) -> bool {
        !self.rest.is_empty()
    }

    fn enter(&mut self, kind: OperandKind) {
        let word = self.rest[0];
        if kind.is_id() {
            self.out.push_str(" %");
            return self.names.write(word, &mut self.out);
        }
        self.out.push(' ');
        match (kind, kind.category()) {
            (_, Category::ValueEnum | Category::BitEnum) => _ = kind.write_value(word, &mut self.out),
            (OperandKind::LiteralString, _) => {
                let text = decode_string(&self.rest[..string_words(self.rest)]);
                let text = if text.contains(['"', '\\']) {
                    text.replace('\\', "\\\\").replace('"', "\\\"")
                } else {
                    text
                };
                self.out.extend(["\"", &text, "\""]);
            }
            (OperandKind::LiteralFloat, _) => NumberType::F32.write(&[word], &mut self.out),
            (OperandKind::LiteralContextDependentNumber, _) => {
                let ty = self.number_type();
                ty.write(&self.rest[..ty.words().min(self.rest.len())], &mut self.out);
            }
            (OperandKind::LiteralExtInstInteger, _)
                if let Some(&set) = self.operands.get(2)
                    && let Some(name) = self.facts.import(set).and_then(|set| set.instruction_name(word)) =>
            {
                self.out.push_str(name);
            }
            (OperandKind::LiteralSpecConstantOpInteger, _) if let Some(op) = Op::from_opcode(word as u16) => {
                self.out.push_str(&op.name()["Op".len()..]);
            }
            _ => write_unsigned(word.into(), &mut self.out),
        }
    }

    fn id(&mut self) {
        self.literal();
    }

    fn literal(&mut self) -> u32 {
        self.rest.split_off_first().copied().unwrap_or_default()
    }

    fn number_words(&self) -> usize {
        self.number_type().words()
    }
}
