//! Finds the results that depend on a variable which the shader never set.
//!
//! An optimizer may pick any value for those, and real shaders have them, such as an unset alpha.
//! Lavapipe mostly reads them as zero, so a run with other values in their place shows where they end up.

use std::collections::HashMap;

use anyhow::Result;
use half::f16;
use spirhone_spirv::{HEADER_WORDS, Op, StorageClass, instructions};

use crate::job::{Job, Outcome};

const BOUND_WORD: usize = 3;
const FLOAT: f32 = 0.7;
const MAX_ARRAY_LENGTH: u32 = 4096;

impl Job {
    /// The same job, with something other than zero in every variable and `OpUndef` that has no value.
    pub(crate) fn poisoned(&self) -> Result<Job> {
        let mut job = self.clone();
        for stage in &mut job.stages {
            stage.words = poison(&stage.words)?;
        }
        Ok(job)
    }

    /// Gives `after` the words of `before` wherever those differ from the poisoned run's.
    pub(crate) fn mask(&self, before: &Outcome, poisoned: &Outcome, after: &mut Outcome) {
        for (round, changes) in after.rounds.iter_mut().enumerate() {
            for (id, object) in self.objects.iter().enumerate().filter(|(_, object)| object.is_observed) {
                let initial = &object.contents[round].bytes;
                let [before, poisoned] =
                    [before, poisoned].map(|it| it.rounds[round].get(&id).unwrap_or(initial));
                let words = changes.entry(id).or_insert_with(|| initial.clone()).chunks_mut(4);
                for (word, (before, poisoned)) in words.zip(before.chunks(4).zip(poisoned.chunks(4))) {
                    if before != poisoned {
                        word.copy_from_slice(before);
                    }
                }
            }
        }
    }
}

fn push(words: &mut Vec<u32>, opcode: u16, operands: &[u32]) {
    words.push((operands.len() as u32 + 1) << 16 | u32::from(opcode));
    words.extend(operands);
}

fn poison(words: &[u32]) -> Result<Vec<u32>> {
    let mut out = words[..HEADER_WORDS].to_vec();
    // By type: a constant of it, and how that is declared.
    let mut poisons: HashMap<u32, (u32, Op, Vec<u32>)> = HashMap::new();
    let (mut pointees, mut numbers, mut in_function) = (HashMap::new(), HashMap::new(), false);
    for instruction in instructions(words)? {
        let (mut opcode, mut operands) = (instruction.opcode, instruction.operands.to_vec());
        let id_of = |ty: &u32| poisons.get(ty).map(|poison| poison.0);
        let composite = |parts: Option<Vec<u32>>| Some((Op::ConstantComposite, parts?));
        let mut declaration = None;
        match (instruction.op().unwrap_or(Op::Nop), instruction.operands) {
            (Op::TypeBool, _) => declaration = Some((Op::ConstantTrue, vec![])),
            (Op::TypeInt, &[_, bits, _]) => {
                declaration = Some((Op::Constant, [1, 0][..bits.div_ceil(32) as usize].into()))
            }
            (Op::TypeFloat, &[_, bits]) => {
                let value = match bits {
                    16 => vec![f16::from_f32(FLOAT).to_bits().into()],
                    32 => vec![FLOAT.to_bits()],
                    _ => vec![0, (f64::from(FLOAT).to_bits() >> 32) as u32],
                };
                declaration = Some((Op::Constant, value));
            }
            (Op::TypeVector | Op::TypeMatrix, [_, part, count]) => {
                declaration = composite(id_of(part).map(|id| vec![id; *count as usize]));
            }
            (Op::TypeArray, [_, part, length]) => {
                let length = numbers.get(length).filter(|&&length| length <= MAX_ARRAY_LENGTH);
                declaration =
                    composite(id_of(part).zip(length).map(|(id, &length)| vec![id; length as usize]));
            }
            (Op::TypeStruct, [_, members @ ..]) => {
                declaration = composite(members.iter().map(id_of).collect())
            }
            (Op::TypePointer, &[id, _, pointee]) => _ = pointees.insert(id, pointee),
            (Op::Constant, &[_, id, value]) => _ = numbers.insert(id, value),
            (Op::Function, _) => in_function = true,
            (Op::Variable, &[ty, _, class])
                if matches!(
                    StorageClass(class),
                    StorageClass::Function | StorageClass::Private | StorageClass::Output
                ) =>
            {
                operands.extend(id_of(&pointees[&ty]));
            }
            (Op::Undef, [ty, _]) => {
                if let Some((id, op, value)) = poisons.get(ty) {
                    let (op, rest) = if in_function {
                        (Op::CopyObject, std::slice::from_ref(id))
                    } else {
                        (*op, &value[..])
                    };
                    opcode = op.info().opcode;
                    operands.extend(rest);
                }
            }
            _ => {}
        }
        push(&mut out, opcode, &operands);
        if let Some((op, value)) = declaration {
            let id = out[BOUND_WORD];
            out[BOUND_WORD] += 1;
            push(&mut out, op.info().opcode, &[&[operands[0], id], &value[..]].concat());
            poisons.insert(operands[0], (id, op, value));
        }
    }
    Ok(out)
}
