//! Readable names for ids, the same that spirv-dis chooses.

use std::fmt::Write;

use rustc_hash::FxHashMap;

use super::facts::Facts;
use super::id_map::IdMap;
use super::number::write_unsigned;
use crate::{Decoration, FPEncoding, Op, OperandKind, RawInstruction, decode_string};

/// A type's name holds those of its parts. Past this length it is a number, so that text stays linear.
const LONGEST_DERIVED_NAME: usize = 512;
/// The same for a name that the module gives, which each use of the id repeats.
const LONGEST_GIVEN_NAME: usize = 2048;

/// The default names no id, so that each is its number.
#[derive(Default)]
pub(super) struct Names {
    text: String,
    of_id: IdMap<(u32, u32)>,
}

impl Names {
    pub(super) fn choose<'a>(instructions: impl Iterator<Item = RawInstruction<'a>>) -> Self {
        let mut chooser = Chooser::default();
        let mut name = String::new();
        for instruction in instructions {
            let Some(op) = instruction.op() else { continue };
            name.clear();
            if let Some(id) = chooser.suggest(op, instruction.operands, &mut name)
                && name.len() <= if op == Op::Name { LONGEST_GIVEN_NAME } else { LONGEST_DERIVED_NAME }
            {
                chooser.give(id, &name);
            }
            chooser.facts.record(op, instruction.operands);
        }
        chooser.names
    }

    fn get(&self, id: u32) -> Option<&str> {
        let (start, end) = self.of_id.get(id);
        self.text.get(start as usize..end as usize).filter(|name| !name.is_empty())
    }

    #[inline]
    pub(super) fn write(&self, id: u32, out: &mut String) {
        match self.get(id) {
            Some(name) => out.push_str(name),
            None => write_unsigned(id.into(), out),
        }
    }
}

#[derive(Default)]
struct Chooser {
    names: Names,
    /// Each name in use, with the next suffix to try when it is asked for again.
    taken: FxHashMap<String, u32>,
    facts: Facts,
}

impl Chooser {
    fn give(&mut self, id: u32, wanted: &str) {
        if self.names.get(id).is_some() {
            return;
        }
        let safe = |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' };
        let base: String =
            if wanted.is_empty() { "_".to_owned() } else { wanted.bytes().map(safe).collect() };
        // A number is the name of the id that has it.
        if base.parse().is_ok_and(|number: u32| number != id) {
            self.taken.entry(base.clone()).or_default();
        }
        let name = match self.taken.get(&base) {
            None => base,
            Some(&first) => {
                let (mut suffix, mut name) = (first, format!("{base}_{first}"));
                while self.taken.contains_key(&name) {
                    suffix += 1;
                    name = format!("{base}_{suffix}");
                }
                self.taken.insert(base, suffix + 1);
                name
            }
        };
        let start = self.names.text.len() as u32;
        self.names.text.push_str(&name);
        *self.names.of_id.entry(id) = (start, self.names.text.len() as u32);
        self.taken.insert(name, 0);
    }

    /// Writes the name that the instruction suggests, and returns the id that it is for.
    fn suggest(&self, op: Op, operands: &[u32], out: &mut String) -> Option<u32> {
        let (&id, rest) = operands[usize::from(op.info().has_type).min(operands.len())..].split_first()?;
        let part = |prefix: &str, id, out: &mut String| {
            out.push_str(prefix);
            self.names.write(id, out);
        };
        let enumerant = |kind: OperandKind, value| Some(kind.enumerant(value)?.name());
        match (op, rest) {
            (Op::Name, name) => *out = decode_string(name),
            (Op::Decorate, &[decoration, built_in]) if decoration == Decoration::BuiltIn.0 => {
                let name = enumerant(OperandKind::BuiltIn, built_in)?;
                *out = match built_in {
                    ..=29 | 42 | 43 | 4425 => {
                        format!("gl_{name}").replace("Id", "ID").replace("kgroup", "kGroup")
                    }
                    30..=41 => name.to_owned(),
                    4416..=4420 => format!("{name}KHR"),
                    _ => return None,
                }
            }
            (Op::TypeVoid, _) => *out += "void",
            (Op::TypeBool, _) => *out += "bool",
            (Op::TypeInt, &[width, signed]) => {
                *out += if signed == 0 { "u" } else { "" };
                match width {
                    8 => *out += "char",
                    16 => *out += "short",
                    32 => *out += "int",
                    64 => *out += "long",
                    _ => _ = write!(out, "{}{width}", if signed == 0 { "" } else { "i" }),
                }
            }
            (Op::TypeFloat, &[width, ref encoding @ ..]) => {
                match (width, encoding.first().copied().map(FPEncoding)) {
                    (_, Some(FPEncoding::BFloat16KHR)) => *out += "bfloat16",
                    (_, Some(FPEncoding::Float8E4M3EXT)) => *out += "fp8e4m3",
                    (_, Some(FPEncoding::Float8E5M2EXT)) => *out += "fp8e5m2",
                    (_, Some(FPEncoding::Float6E2M3EXT)) => *out += "fp6e2m3",
                    (_, Some(FPEncoding::Float6E3M2EXT)) => *out += "fp6e3m2",
                    (_, Some(FPEncoding::Float4E2M1EXT)) => *out += "fp4e2m1",
                    (_, Some(FPEncoding::Float8UnsignedE8M0EXT)) => *out += "fp8e8m0",
                    (_, Some(FPEncoding::MXInt8EXT)) => *out += "mxint8",
                    (16, _) => *out += "half",
                    (32, _) => *out += "float",
                    (64, _) => *out += "double",
                    _ => _ = write!(out, "fp{width}"),
                }
            }
            (Op::TypeVector, &[component, count]) => part(&format!("v{count}"), component, out),
            (Op::TypeMatrix, &[column, count]) => part(&format!("mat{count}"), column, out),
            (Op::TypeArray, &[element, length]) => {
                part("_arr_", element, out);
                part("_", length, out);
            }
            (Op::TypeRuntimeArray, &[element]) => part("_runtimearr_", element, out),
            (Op::TypeNodePayloadArrayAMDX, &[element]) => part("_payloadarr_", element, out),
            (Op::TypePointer | Op::TypeUntypedPointerKHR, &[class, ref pointee @ ..]) => {
                out.extend(["_ptr_", enumerant(OperandKind::StorageClass, class)?]);
                pointee.iter().take(1).for_each(|&pointee| part("_", pointee, out));
            }
            (Op::TypePipe, &[access]) => {
                out.extend(["Pipe", enumerant(OperandKind::AccessQualifier, access)?])
            }
            (
                Op::TypeEvent
                | Op::TypeDeviceEvent
                | Op::TypeReserveId
                | Op::TypeQueue
                | Op::TypePipeStorage
                | Op::TypeNamedBarrier,
                _,
            ) => *out += &op.name()["OpType".len()..],
            (Op::TypeOpaque, name) => *out = format!("Opaque_{}", decode_string(name)),
            (Op::TypeStruct, _) => _ = write!(out, "_struct_{id}"),
            (Op::ConstantTrue, _) => *out += "true",
            (Op::ConstantFalse, _) => *out += "false",
            (Op::Constant, value) => {
                self.names.write(operands[0], out);
                out.push('_');
                self.facts.number_type(operands[0])?.write(value, out);
                *out = out.replace('-', "n");
            }
            _ => return None,
        }
        Some(id)
    }
}
