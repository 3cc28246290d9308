//! Adds or removes the promise of maximal reconvergence.

use rustc_hash::FxHashSet;
use spirhone_ir::{Id, Module};
use spirhone_spirv::{ExecutionMode, Op};

use super::edit::{bodies, code, set_extension};
use super::{Refusal, refuse};

pub fn run(m: &mut Module, is_maximal: bool) -> Result<(), Refusal> {
    let old: FxHashSet<Id> = m.modes(ExecutionMode::MaximallyReconvergesKHR).collect();
    m.execution_modes.retain(|mode| !old.contains(mode));
    // Only the entry points of shaders can have the mode.
    let is_maximal = is_maximal && m.is_structured() && !m.entry_points.is_empty();
    set_extension(m, "SPV_KHR_maximal_reconvergence", is_maximal);
    if !is_maximal {
        return Ok(());
    }
    let regroups = |&id: &Id| {
        use Op::*;
        matches!(
            m.op(id),
            TraceRayKHR
                | TraceRayMotionNV
                | ExecuteCallableKHR
                | ReportIntersectionKHR
                | ReorderThreadWithHintNV
                | ReorderThreadWithHitObjectNV
                | HitObjectExecuteShaderNV
        )
    };
    if let Some(id) = code(m).into_iter().find(regroups) {
        return refuse(format!(
            "maximal reconvergence forbids {}, which regroups invocations",
            m.op(id).name()
        ));
    }
    let mut seen = FxHashSet::default();
    for entry in m.entry_points.clone() {
        if seen.insert(m.arg(entry, 0)) {
            let lits = [ExecutionMode::MaximallyReconvergesKHR.0];
            let mode = m.create(Op::ExecutionMode, Id::NONE, &[m.arg(entry, 0)], &lits);
            m.execution_modes.push(mode);
        }
    }
    // The mode forbids a conditional branch whose targets are the same.
    for func in bodies(m) {
        let mut changed = false;
        for block in m[func].blocks.clone() {
            if let (&[yes, no], false) = (m[block].succs(), m.is_switch(block)) {
                changed |= yes == no && m.keep_only(block, yes);
            }
        }
        if changed {
            m.commit(func);
            m.tidy(func);
        }
    }
    Ok(())
}
