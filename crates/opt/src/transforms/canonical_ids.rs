//! Numbers each id by a hash of what it is, so that like code has like words in every module, and a
//! set of modules compresses better.
//!
//! A hash looks only at an instruction's near neighbours, so an edit renumbers little around it.
//! Names play no part: the result is the same with and without them.

use spirhone_ir::{Id, Key, Module, Table, hash_operation};

use super::edit::everything;

/// The numbers that hashes of globals, and of all else, are spread over. Both are prime.
const GLOBALS: u32 = 4093;
const CODE: u32 = 28_669;

pub fn run(m: &mut Module) {
    let mut numbers = vec![0; m.id_bound()];
    // GLSL.std.450 has the slot of `Id::NONE`.
    numbers[0] = 1;
    let mut hashes = Table::<Id, u32>::default();
    let mut free = FreeNumbers((0..2 + GLOBALS + CODE + m.id_bound() as u32).collect());
    let mut previous = [0; 2];
    for id in everything(m) {
        let (op, is_global) = (m.op(id), m[id].block.is_none());
        let operand = |&arg: &Id| if m[arg].block.is_none() { hashes.get(arg) } else { m.op(arg) as u32 };
        let decorations = m.decorations(id).flat_map(|found| found.lits).copied();
        let own = m.args(id).iter().map(operand).chain(m.lits(id).iter().copied()).chain(decorations);
        let own = hash_operation(op, Id(hashes.get(m.ty(id))), own);
        hashes.set(id, own);
        let wanted = match is_global {
            true => own % GLOBALS,
            false => GLOBALS + hash_operation(op, Id(own), previous) % CODE,
        };
        previous = if is_global { [0; 2] } else { [own, previous[0]] };
        if op.info().has_result {
            numbers[id.index()] = free.take(2 + wanted);
        }
    }
    m.numbers = numbers;
}

/// For each number, itself if it is free, or else a later one to try.
struct FreeNumbers(Vec<u32>);

impl FreeNumbers {
    /// Takes the first free number from `wanted` on.
    fn take(&mut self, wanted: u32) -> u32 {
        let mut at = wanted as usize;
        while self.0[at] as usize != at {
            self.0[at] = self.0[self.0[at] as usize];
            at = self.0[at] as usize;
        }
        self.0[at] += 1;
        at as u32
    }
}
