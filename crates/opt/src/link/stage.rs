//! One entry point of a pipeline, and the uniform data that it may read.

use smallvec::SmallVec;
use spirhone_ir::{Id, Module};
use spirhone_spirv::{ExecutionModel, Op, Version};

use super::border::FloatControls;
use super::declare::{list, point_into};
use super::matching::rank;
use super::recipe::Numeric;
use super::scan::Scan;
use super::uniforms::{Field, Layouts, Resource};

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
    pub floats: FloatControls,
    /// In the order of the resources.
    pub visible: Vec<Visible>,
    pub layouts: Layouts,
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

    /// Takes what the first scan found as what the application lets the stage read.
    pub fn note_own_resources(&mut self, m: &Module) {
        for &(variable, resource, is_certain) in &self.scan.resources {
            self.layouts.learn(m, variable);
            self.visible.push(Visible { resource, variable, visibility: Visibility::Own, is_certain });
        }
        self.visible.sort_by_key(|it| it.resource);
    }

    pub fn sees(&self, resource: Resource) -> &[Visible] {
        let rest = &self.visible[self.visible.partition_point(|it| it.resource < resource)..];
        &rest[..rest.partition_point(|it| it.resource == resource)]
    }

    /// What one of the stage's loads reads, if that is uniform data that another stage could.
    pub fn field_of(&self, m: &Module, load: Id) -> Option<(Field, Numeric)> {
        Field::of(m, &self.layouts, load)
    }

    fn find_field(&self, m: &Module, field: Field, ty: Numeric) -> Option<(&Visible, SmallVec<[u32; 4]>)> {
        let mut candidates = self.sees(field.resource).iter();
        candidates.find_map(|it| Some((it, field.path_in(m, &self.layouts, it.variable, ty)?)))
    }

    /// Whether this stage may read, on every path, a field that `other` reads on some.
    ///
    /// A descriptor that no invocation reads need not be valid. A later stage may have no invocations at
    /// all, so it vouches only for what was lent, which the application is told about.
    pub fn can_read(&self, m: &Module, other: &Stage, field: Field, ty: Numeric) -> bool {
        let is_certain = |stage: &Stage| stage.sees(field.resource).iter().any(|it| it.is_certain);
        self.find_field(m, field, ty).is_some_and(|(own, _)| {
            let vouches = rank(other.model) < rank(self.model) || own.visibility != Visibility::Own;
            !matches!(field.resource, Resource::UniformBuffer { .. })
                || is_certain(self)
                || (vouches && is_certain(other))
        })
    }

    pub fn load_field(&self, m: &mut Module, anchor: Id, field: Field, ty: Numeric) -> Id {
        let (&Visible { variable, visibility, .. }, path) =
            self.find_field(m, field, ty).expect("a field that the stage can read");
        let is_listed = m.version >= Version::new(1, 4) || field.resource == Resource::ViewIndex;
        if is_listed && visibility != Visibility::Own {
            list(m, self.entry, variable);
        }
        let (indices, ty) =
            (SmallVec::<[Id; 4]>::from_iter(path.iter().map(|&it| m.constant_u32(it))), ty.declare(m));
        let pointer = point_into(m, anchor, variable, &indices, ty);
        m.emit_before(anchor, Op::Load, ty, &[pointer], &[])
    }
}
