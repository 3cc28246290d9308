//! One entry point of a pipeline, and the uniform data that it may read.

use smallvec::SmallVec;
use spirhone_ir::{Id, Module};
use spirhone_spirv::{ExecutionModel, Op, Version};

use super::recipe::Numeric;
use super::scan::Scan;
use super::uniforms::{Field, Resource, copy_block};
use super::varying::{list, point_into};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// The stage used it, so the application's layout has it.
    Own,
    /// A neighbour uses it. `is_copy` if the variable was declared here for that reason.
    Lent { is_copy: bool },
}

#[derive(Clone, Copy)]
pub struct Visible {
    pub resource: Resource,
    pub variable: Id,
    pub visibility: Visibility,
    /// The stage read it on every path, so its descriptor is valid.
    pub is_certain: bool,
}

pub struct Stage {
    pub module: usize,
    pub entry: Id,
    pub model: ExecutionModel,
    /// Whether its inputs, and its outputs, are linked.
    pub has_producer: bool,
    pub has_consumer: bool,
    /// A later stage may compute positions from its outputs.
    pub feeds_geometry: bool,
    pub visible: Vec<Visible>,
    pub scan: Scan,
}

impl Stage {
    /// Whether an invocation makes one vertex, whose outputs are taken when it returns.
    pub fn returns_vertex(&self) -> bool {
        matches!(self.model, ExecutionModel::Vertex | ExecutionModel::TessellationEvaluation)
    }

    /// Whether other invocations can see an invocation's outputs.
    pub fn shares_outputs(&self) -> bool {
        !self.returns_vertex() && self.model != ExecutionModel::Geometry
    }

    fn find_field(&self, m: &Module, field: Field, ty: Numeric) -> Option<(Id, SmallVec<[u32; 4]>)> {
        let mut candidates = self.visible.iter().filter(|it| it.resource == field.resource);
        candidates.find_map(|it| Some((it.variable, field.path_in(m, it.variable, ty)?)))
    }

    /// Whether this stage may read, on every path, a field that `other` reads on some.
    pub fn can_read(&self, m: &Module, other: &Stage, field: Field, ty: Numeric) -> bool {
        let mut both = self.visible.iter().chain(&other.visible);
        let is_bound = both.any(|it| it.resource == field.resource && it.is_certain);
        (is_bound || field.resource == Resource::PushConstants) && self.find_field(m, field, ty).is_some()
    }

    pub fn load_field(&self, m: &mut Module, anchor: Id, field: Field, ty: Numeric) -> Id {
        let (variable, path) = self.find_field(m, field, ty).expect("a field that the stage can read");
        if m.version >= Version::new(1, 4) {
            list(m, self.entry, variable);
        }
        let (indices, ty) =
            (SmallVec::<[Id; 4]>::from_iter(path.iter().map(|&it| m.constant_u32(it))), ty.declare(m));
        let pointer = point_into(m, anchor, variable, &indices, ty);
        m.emit_before(anchor, Op::Load, ty, &[pointer], &[])
    }
}

/// Lets one stage see the uniform data that another does.
pub fn lend(modules: &mut [Module], stages: &mut [Stage], from: usize, to: usize) {
    let Ok([from, to]) = stages.get_disjoint_mut([from, to]) else { return };
    for &Visible { resource, variable, .. } in &from.visible {
        if to.visible.iter().any(|it| it.resource == resource) {
            continue;
        }
        let copy = match modules.get_disjoint_mut([from.module, to.module]) {
            Err(_) => Some((variable, false)),
            Ok([source, target]) => {
                let own =
                    target.globals.iter().find(|&&id| Resource::of(target, id) == Some(resource)).copied();
                own.map(|id| (id, false)).or_else(|| Some((copy_block(source, variable, target)?, true)))
            }
        };
        to.visible.extend(copy.map(|(variable, is_copy)| Visible {
            resource,
            variable,
            visibility: Visibility::Lent { is_copy },
            is_certain: false,
        }));
    }
}
