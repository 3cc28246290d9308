//! What a stage needs of each value: which lanes, and whether their exact bits.

use spirhone_ir::{Func, Id, Module, Props, Table};
use spirhone_spirv::{ExecutionModel, Op};

use super::lanes::{self, ALL, Mask};
use super::stage::Stage;
use super::varying::Facts;

/// How a value comes to affect a position, or an invariant output.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Influence {
    #[default]
    None,
    Copied,
    Computed,
}

#[derive(Default)]
pub struct Demand {
    used: Table<Id, Mask>,
    influence: Table<Id, Influence>,
    /// The users of outputs that only colour pixels.
    harmless: Table<Id, bool>,
}

impl Demand {
    /// The lanes of a value that are used.
    pub fn lanes(&self, value: Id) -> Mask {
        self.used.get(value)
    }

    /// The lanes for which an instruction needs its operands.
    pub fn wanted(&self, m: &Module, id: Id) -> Mask {
        if m.effects(id).has(Props::PURE) { self.used.get(id) } else { ALL }
    }

    /// Whether `value` is, or goes into, arithmetic that must give the same bits in every pipeline.
    pub fn is_frozen(&self, m: &Module, value: Id) -> bool {
        match self.influence.get(value) {
            Influence::Copied => m.op(value) != Op::Load && !lanes::is_move(m, value),
            other => other == Influence::Computed,
        }
    }

    pub fn find(&mut self, m: &Module, stage: &Stage, fast_math: bool) {
        let functions = &stage.scan.functions;
        self.used.clear();
        self.influence.clear();
        merged(m, functions).for_each(|value| self.used.set(value, ALL));
        for id in backwards(m, functions) {
            let wanted = self.wanted(m, id);
            if wanted != 0 {
                lanes::for_needed(m, id, wanted, |arg, mask| *self.used.entry(arg) |= mask);
            }
        }
        let is_invariant = stage.scan.outputs.interface.facts.contains(Facts::INVARIANT);
        if is_invariant || !(fast_math || stage.model == ExecutionModel::Fragment) {
            self.find_influence(m, stage);
        }
    }

    /// Everything counts that is stored, merged or branched on, but for outputs that only colour pixels.
    fn find_influence(&mut self, m: &Module, stage: &Stage) {
        let (functions, outputs) = (&stage.scan.functions, &stage.scan.outputs);
        self.harmless.clear();
        for &(user, varying) in outputs.users.iter().filter(|_| !stage.feeds_geometry) {
            self.harmless.set(user, !outputs.interface.varyings[varying].is(Facts::INVARIANT));
        }
        merged(m, functions).for_each(|value| self.influence.set(value, Influence::Computed));
        for id in backwards(m, functions) {
            let passed = match m.op(id) {
                Op::Store if self.harmless.get(id) => continue,
                Op::Store => Influence::Copied,
                _ if !m.effects(id).has(Props::REMOVABLE) => Influence::Computed,
                _ if lanes::is_move(m, id) || self.influence.get(id) == Influence::None => {
                    self.influence.get(id)
                }
                _ => Influence::Computed,
            };
            for &arg in m.args(id) {
                let known = self.influence.entry(arg);
                *known = passed.max(*known);
            }
        }
    }
}

/// The operands of phis, which a backward walk may meet before their phi.
fn merged<'m>(m: &'m Module, functions: &'m [Func]) -> impl Iterator<Item = Id> + 'm {
    let blocks = functions.iter().flat_map(|&func| &m[func].blocks);
    blocks.flat_map(|&block| m.phis(block)).flat_map(|phi| m.args(phi)).copied()
}

fn backwards<'m>(m: &'m Module, functions: &'m [Func]) -> impl Iterator<Item = Id> + 'm {
    let blocks = functions.iter().flat_map(|&func| m[func].blocks.iter().rev());
    let insts =
        blocks.flat_map(|&block| std::iter::successors(m.terminator(block).get(), |&id| m[id].prev().get()));
    insts.filter(|&id| !m[id].is_debug_record())
}
