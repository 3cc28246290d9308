//! The parts of Khronos's JSON grammar that the tables keep.

use serde::{Deserialize, Deserializer, de::Error};

#[derive(Deserialize)]
pub struct Grammar {
    pub instructions: Vec<Instruction>,
    #[serde(default)]
    pub operand_kinds: Vec<Kind>,
}

impl Grammar {
    pub fn sort(&mut self) {
        self.instructions.sort_by_key(|instruction| instruction.opcode);
        for kind in &mut self.operand_kinds {
            kind.enumerants.sort_by_key(|enumerant| enumerant.value);
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Instruction {
    pub opname: String,
    pub aliases: Vec<String>,
    pub class: String,
    pub opcode: u16,
    pub operands: Vec<Operand>,
    #[serde(flatten)]
    pub needs: Needs,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Operand {
    pub kind: String,
    pub quantifier: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Kind {
    pub category: String,
    pub kind: String,
    pub enumerants: Vec<Enumerant>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Enumerant {
    pub enumerant: String,
    pub aliases: Vec<String>,
    #[serde(deserialize_with = "number_or_text")]
    pub value: u32,
    pub parameters: Vec<Operand>,
    #[serde(flatten)]
    pub needs: Needs,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Needs {
    pub capabilities: Vec<String>,
    pub extensions: Vec<String>,
    pub version: Option<String>,
    pub last_version: Option<String>,
}

fn number_or_text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => text.parse(),
    }
    .map_err(D::Error::custom)
}
