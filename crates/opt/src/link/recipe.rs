//! Pure expressions that belong to no module, in which work travels from one stage to another.
//!
//! Equal steps are one step, so a recipe also numbers values.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use spirhone_ir::{Flags, Id, Module, Scalar, Shape};
use spirhone_spirv::Op;

use super::stage::Stage;
use super::uniforms::Field;

/// A scalar, vector or matrix type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Numeric {
    pub shape: Shape,
    pub is_signed: bool,
}

impl Numeric {
    pub const UINT: Self = Self { shape: Shape::scalar(Scalar::I32), is_signed: false };

    #[inline]
    pub fn of(m: &Module, ty: Id) -> Option<Self> {
        m.shape(ty).map(|shape| Self { shape, is_signed: shape.scalar.is_int() && m.is_signed(ty) })
    }

    pub fn with_lanes(self, count: u32) -> Self {
        Self { shape: Shape::vector(self.shape.scalar, count as u8), ..self }
    }

    /// Whether every shader may declare it.
    pub fn is_portable(self) -> bool {
        matches!(self.shape.scalar, Scalar::Bool | Scalar::I32 | Scalar::F32) && self.shape.rows <= 4
    }

    pub fn declare(self, m: &mut Module) -> Id {
        let lane = match self.shape.scalar {
            Scalar::Bool => m.bool_type(),
            scalar if scalar.is_float() => m.float_type(scalar.bits()),
            scalar => m.int_type(scalar.bits(), self.is_signed),
        };
        let column = m.vector_type(lane, self.shape.rows.into());
        match self.shape.columns {
            1 => column,
            columns => m.intern_type(Op::TypeMatrix, &[column], &[columns.into()]),
        }
    }
}

/// An index into a [`Recipe`].
pub type StepId = u32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Constant(SmallVec<[u64; 2]>),
    Uniform(Field),
    /// A value that whoever builds the step knows by this key.
    Given(u64),
    Apply {
        op: Op,
        flags: Flags,
        args: SmallVec<[StepId; 4]>,
        lits: SmallVec<[u32; 4]>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub ty: Numeric,
    pub action: Action,
}

impl Step {
    pub fn args(&self) -> &[StepId] {
        if let Action::Apply { args, .. } = &self.action { args } else { &[] }
    }
}

#[derive(Default)]
pub struct Recipe {
    steps: Vec<Step>,
    known: FxHashMap<Step, StepId>,
}

impl std::ops::Index<StepId> for Recipe {
    type Output = Step;

    fn index(&self, step: StepId) -> &Step {
        &self.steps[step as usize]
    }
}

impl Recipe {
    pub fn clear(&mut self) {
        self.steps.clear();
        self.known.clear();
    }

    pub fn add(&mut self, ty: Numeric, action: Action) -> StepId {
        *self.known.entry(Step { ty, action }).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.steps.len() as StepId - 1
        })
    }

    pub fn zero(&mut self, ty: Numeric) -> StepId {
        self.add(ty, Action::Constant(smallvec![0; ty.shape.count()]))
    }

    pub fn apply(&mut self, ty: Numeric, op: Op, args: &[StepId], lits: &[u32]) -> StepId {
        self.add(ty, Action::Apply { op, flags: Flags::empty(), args: args.into(), lits: lits.into() })
    }

    /// Copies the expression of `root`, whose values are all numeric. `cut` may give a step for a
    /// value, and then its operands are not visited. Any load that it lets pass is of a [`Field`].
    pub fn copy(
        &mut self,
        (m, stage): (&Module, &Stage),
        root: Id,
        mut cut: impl FnMut(&mut Self, Id, Numeric) -> Option<StepId>,
    ) -> StepId {
        let (mut copies, mut pending) = (FxHashMap::<Id, StepId>::default(), vec![root]);
        while let Some(&id) = pending.last() {
            if copies.contains_key(&id) {
                pending.pop();
                continue;
            }
            let ty = Numeric::of(m, m.ty(id)).expect("a numeric value");
            let step = if let Some(step) = cut(self, id, ty) {
                step
            } else if let Some(lanes) = m.constant_lanes(id) {
                self.add(ty, Action::Constant(lanes.as_slice().into()))
            } else if m.is_undef(id) {
                self.zero(ty)
            } else if m.op(id) == Op::Load {
                self.add(ty, Action::Uniform(stage.field_of(m, id).expect("a load of a field").0))
            } else if let Some(&arg) = m.args(id).iter().find(|arg| !copies.contains_key(arg)) {
                pending.push(arg);
                continue;
            } else {
                let args = m.args(id).iter().map(|arg| copies[arg]).collect();
                self.add(
                    ty,
                    Action::Apply { op: m.op(id), flags: carried(m, id), args, lits: m.lits(id).into() },
                )
            };
            copies.insert(id, step);
        }
        copies[&root]
    }

    /// Emits `root` before `anchor`. The stage can read each field that it needs.
    pub fn build(
        &self,
        m: &mut Module,
        stage: &Stage,
        anchor: Id,
        root: StepId,
        mut given: impl FnMut(&mut Module, u64, Id) -> Id,
    ) -> Id {
        let mut built = FxHashMap::<StepId, Id>::default();
        let mut pending: SmallVec<[StepId; 8]> = smallvec![root];
        loop {
            let at = pending[pending.len() - 1];
            if let Some(&arg) = self[at].args().iter().find(|arg| !built.contains_key(arg)) {
                pending.push(arg);
                continue;
            }
            let ty = self[at].ty.declare(m);
            let value = match &self[at].action {
                Action::Constant(bits) => m.constant(ty, bits),
                Action::Uniform(field) => stage.load_field(m, anchor, *field, self[at].ty),
                Action::Given(key) => given(m, *key, ty),
                Action::Apply { op, flags, args, lits } => {
                    let args: SmallVec<[Id; 4]> = args.iter().map(|arg| built[arg]).collect();
                    let id = m.emit_before(anchor, *op, ty, &args, lits);
                    m[id].flags |= *flags;
                    id
                }
            };
            if at == root {
                return value;
            }
            built.insert(at, value);
            pending.pop();
        }
    }
}

/// The decorations that go with an operation. A promise not to wrap stays behind with its guards.
pub fn carried(m: &Module, id: Id) -> Flags {
    m[id].flags & (Flags::RELAXED_PRECISION | Flags::NO_CONTRACTION)
}
