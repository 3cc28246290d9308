//! The typed lists of numbers that both script formats fill and probe buffers with.

use anyhow::{Context, Result, bail, ensure};
use spirhone_ir::Scalar;
use spirhone_ir::eval::{from_f64, to_f64};

/// A scalar or vector, in an array with std430 layout.
#[derive(Clone, Copy)]
pub struct Type {
    scalar: Scalar,
    pub lanes: usize,
}

impl Type {
    /// Takes VkScript's `ivec2` and `uint8_t`, and AmberScript's `vec2<int32>` and `uint8`.
    pub fn parse(name: &str) -> Result<Type> {
        let (scalar, lanes) = match name.split_once("vec") {
            Some((prefix, rest)) => {
                let (lanes, inner) =
                    rest.split_once('<').unwrap_or((rest, if prefix.is_empty() { "float" } else { "int" }));
                (inner.trim_end_matches('>'), lanes.parse()?)
            }
            None => (name, 1),
        };
        let scalar = match scalar.trim_start_matches('u').trim_end_matches("_t") {
            "int8" => Scalar::I8,
            "int16" => Scalar::I16,
            "int" | "int32" => Scalar::I32,
            "int64" => Scalar::I64,
            "float16" => Scalar::F16,
            "float" => Scalar::F32,
            "double" => Scalar::F64,
            _ => bail!("unknown type {name}"),
        };
        Ok(Type { scalar, lanes })
    }

    fn size(self) -> usize {
        self.scalar.bits() as usize / 8
    }

    /// The bytes of the value at an index of the list.
    fn place(self, index: usize) -> std::ops::Range<usize> {
        let start = (index / self.lanes * self.lanes.next_power_of_two() + index % self.lanes) * self.size();
        start..start + self.size()
    }

    pub fn bits(self, text: &str) -> Result<u64> {
        let bits = match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None if self.scalar.is_float() => text.parse().ok().map(|number| from_f64(self.scalar, number)),
            None => text.trim_end_matches(".0").parse::<i128>().ok().map(|number| number as u64),
        };
        Ok(bits.with_context(|| format!("`{text}` is not a number"))? & self.scalar.mask())
    }

    pub fn encode(self, values: &[impl AsRef<str>]) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(&mut bytes, 0, values).map(|()| bytes)
    }

    /// The buffer grows as needed.
    pub fn write(self, bytes: &mut Vec<u8>, offset: usize, values: &[impl AsRef<str>]) -> Result<()> {
        for (index, value) in values.iter().enumerate() {
            let place = self.place(index);
            bytes.resize(bytes.len().max(offset + place.end), 0);
            bytes[offset..][place].copy_from_slice(&self.bits(value.as_ref())?.to_le_bytes()[..self.size()]);
        }
        Ok(())
    }

    pub fn expect(self, bytes: &[u8], offset: usize, values: &[&str], tolerance: f64) -> Result<()> {
        for (index, text) in values.iter().enumerate() {
            let found = bytes
                .get(offset..)
                .and_then(|rest| rest.get(self.place(index)))
                .context("the buffer is too short")?;
            let found = found.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let (expected, number) = (self.bits(text)?, |bits| to_f64(self.scalar, bits));
            let close = self.scalar.is_float() && (number(found) - number(expected)).abs() <= tolerance;
            ensure!(
                found == expected || close,
                "value {index} has the bits {found:#x}, and should be {text}"
            );
        }
        Ok(())
    }
}
