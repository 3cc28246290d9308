//! Replaces the instructions that the module's one stage does not have.

use spirhone_ir::{Module, Props};
use spirhone_spirv::{Capability, Class, ExecutionMode, ExecutionModel, Op, Version};

use super::edit::{bodies, code};

/// What a replaced result holds, so that it stands out in a debugger.
const MARKER: u64 = 0xdead_beef_dead_beef;

pub fn run(m: &mut Module) {
    use ExecutionModel as M;
    let Some(model) = m.entry_points.first().map(|&entry| m.execution_model(entry)) else { return };
    let is_mixed = m.entry_points.iter().any(|&entry| m.execution_model(entry) != model);
    if is_mixed || model == M::Kernel || m.has_capability(Capability::Linkage) {
        return;
    }
    let groups = [ExecutionMode::DerivativeGroupQuadsKHR, ExecutionMode::DerivativeGroupLinearKHR];
    let has_derivatives =
        model == M::Fragment || groups.into_iter().any(|mode| m.modes(mode).next().is_some());
    let has_barriers = m.version >= Version::new(1, 3)
        || matches!(
            model,
            M::TessellationControl | M::GLCompute | M::TaskNV | M::MeshNV | M::TaskEXT | M::MeshEXT
        );
    for id in code(m) {
        let is_derivative = matches!(m.op(id).info().class, Class::Derivative | Class::Image)
            && m.effects(id).has(Props::PURE | Props::CONVERGENT);
        if is_derivative && !has_derivatives {
            let value = if m.shape_of(id).is_some() { m.splat(m.ty(id), MARKER) } else { m.zero(m.ty(id)) };
            m.replace(id, value);
        } else if m.op(id) == Op::ControlBarrier && !has_barriers {
            m.remove(id);
        }
    }
    bodies(m).into_iter().for_each(|func| m.resolve_body(func));
}
