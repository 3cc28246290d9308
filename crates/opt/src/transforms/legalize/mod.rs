//! Makes the output of HLSL front ends valid.
//!
//! They keep resources in locals, structs and parameters, and count on an optimizer to find the one
//! descriptor behind each use. So the pipeline runs with [`Goal::Legality`], which inlines and unrolls
//! past the usual budgets, and lets handles pass through phis for [`choices`] to resolve.

pub mod choices;
pub mod interlocks;
pub mod interpolation;
mod locals;
pub mod storage_classes;

use spirhone_ir::Module;
use spirhone_spirv::Op;

use super::edit::{class_of, code};
use super::{Refusal, Transform};
use crate::{Goal, Pipeline, Work};

/// The code keeps its shape where legality allows, since debug builds are legalized too.
const WORK: Work = Work::INLINE
    .union(Work::DEAD_FUNCTIONS)
    .union(Work::PRIVATE_TO_LOCAL)
    .union(Work::SPLIT_AGGREGATES)
    .union(Work::PROMOTE_LOCALS)
    .union(Work::SIMPLIFY)
    .union(Work::MERGE_BLOCKS)
    .union(Work::UNROLL)
    .union(Work::DEAD_WRITES)
    .union(Work::DEAD_COMPONENTS)
    .union(Work::DEAD_CODE)
    .union(Work::DEAD_GLOBALS);

impl Pipeline {
    pub(crate) fn legalize(&mut self, m: &mut Module) -> Result<(), Refusal> {
        self.transform(m, &Transform::WrapKills)?;
        // The analyses believe a pointer's type, so those are right before any of them runs.
        if free_mistyped_calls(m) {
            self.optimize(m, Work::INLINE | Work::DEAD_FUNCTIONS, Goal::Legality);
        }
        self.transform(m, &Transform::FixStorageClasses)?;
        self.trace.pass("take values", m, locals::take_values);
        self.optimize(m, WORK, Goal::Legality);
        if self.trace.pass("select elements", m, locals::select_elements) {
            self.optimize(m, WORK, Goal::Legality);
        }
        self.transform(m, &Transform::FixStorageClasses)?;
        self.transform(m, &Transform::ResolveChoices)?;
        self.trace.pass("take pointers", m, locals::take_pointers);
        [
            Transform::FlattenDescriptorArrays,
            Transform::FixInterpolation,
            Transform::PlaceInterlocks,
            Transform::FixForwardReferences,
        ]
        .iter()
        .try_for_each(|transform| self.transform(m, transform))
    }
}

/// Lets every call be inlined that passes a pointer of another storage class than its parameter's.
/// Returns whether there is one.
fn free_mistyped_calls(m: &mut Module) -> bool {
    let is_mistyped = |&call: &spirhone_ir::Id| {
        let params = m[m.function_of(m.arg(call, 0))].params.iter();
        params.zip(&m.args(call)[1..]).any(|(&param, &arg)| class_of(m, param) != class_of(m, arg))
    };
    let found = code(m).iter().filter(|&&id| m.op(id) == Op::FunctionCall).any(is_mistyped);
    // Such a pointer may be handed on through any function that takes one.
    for func in m.functions().filter(|_| found).collect::<Vec<_>>() {
        if m[func].params.iter().any(|&param| class_of(m, param).is_some()) {
            m.lits_mut(m[func].id)[0] &= !spirhone_spirv::FunctionControl::DontInline.0;
        }
    }
    found
}
