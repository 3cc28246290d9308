//! Finds the values of a stage that are equal at all vertices of a primitive.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirhone_ir::{Func, Id, Module, Table};
use spirhone_spirv::{BuiltIn, Op, StorageClass};

use super::recipe::{Action, Recipe, StepId};
use crate::analysis::{Role, base_of};

#[derive(Default)]
pub struct Convergence {
    values: Table<Id, bool>,
    steps: FxHashMap<StepId, bool>,
}

impl Convergence {
    /// Whether a numbered value is equal at all vertices of a primitive, after [`Self::find`] for its stage.
    pub fn holds(&mut self, recipe: &Recipe, number: StepId) -> bool {
        let known = &mut self.steps;
        let mut pending: SmallVec<[StepId; 8]> = [number].into_iter().collect();
        while let Some(&at) = pending.last() {
            let answer = match &recipe[at].action {
                Action::Given(key) => self.values.get(Id(*key as u32)),
                _ => match recipe[at].args().iter().find(|arg| known.get(arg) != Some(&true)) {
                    Some(arg) if !known.contains_key(arg) => {
                        pending.push(*arg);
                        continue;
                    }
                    divergent => divergent.is_none(),
                },
            };
            if at == number && recipe[at].args().is_empty() {
                return answer;
            }
            known.insert(at, answer);
            pending.pop();
        }
        known[&number]
    }

    pub fn find(&mut self, m: &Module, func: Func) {
        self.steps.clear();
        self.values.clear();
        let mut last_divergent_branch = None;
        for &block in &m[func].blocks {
            for id in m.insts(block) {
                let has_alike_args =
                    || m.args(id).iter().all(|&arg| m[arg].block.is_none() || self.values.get(arg));
                let is_convergent = match Role::standard(m, id) {
                    Role::Derived if m.op(id) == Op::Phi => {
                        let top = m[m[block].at.idom].at.index;
                        !m.starts_cycle(block)
                            && last_divergent_branch.is_none_or(|at| at < top)
                            && has_alike_args()
                    }
                    Role::Derived | Role::Ignored => has_alike_args(),
                    Role::Source => is_same_for_primitive(m, base_of(m, m.arg(id, 0))),
                    Role::Pinned if m[block].succs().len() > 1 && id == m.terminator(block) => {
                        last_divergent_branch =
                            if has_alike_args() { last_divergent_branch } else { Some(m[block].at.index) };
                        false
                    }
                    Role::Pinned => false,
                };
                if is_convergent {
                    self.values.set(id, true);
                }
            }
        }
    }
}

/// Attributes never are: only the application knows their input rate.
fn is_same_for_primitive(m: &Module, input: Id) -> bool {
    use BuiltIn as B;
    m.storage_class(m.ty(input)) == Some(StorageClass::Input)
        && matches!(
            m.built_in(input),
            Some(B::InstanceIndex | B::BaseVertex | B::BaseInstance | B::DrawIndex | B::ViewIndex)
        )
}
