//! What work may pass from one stage to its neighbour, in either direction.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Props, effects};
use spirhone_spirv::{Capability, ExecutionMode, Op, Version};

use super::recipe::{Action, Numeric, Recipe, StepId};
use super::stage::Stage;
use crate::analysis::{FloatModes, Freedom};

pub struct Border<'a> {
    source: &'a Module,
    target: &'a Module,
    from: &'a Stage,
    to: &'a Stage,
    /// Both stages round, flush and preserve floats alike.
    floats_agree: bool,
    /// With fast math only.
    modes: Option<FloatModes>,
}

/// The execution modes by which a stage rounds, flushes and preserves floats.
#[derive(Clone, Default)]
pub struct FloatControls {
    /// Each mode with its width, in order.
    modes: SmallVec<[[u32; 2]; 2]>,
    /// It has defaults for fast math, which cannot be compared by their literals.
    has_defaults: bool,
}

impl FloatControls {
    /// By the id of an entry point's function.
    pub fn of_module(m: &Module) -> FxHashMap<Id, Self> {
        use ExecutionMode as E;
        let mut all = FxHashMap::<Id, Self>::default();
        for &mode in &m.execution_modes {
            match (E(m.lits(mode)[0]), m.lits(mode)) {
                (E::FPFastMathDefault, _) => all.entry(m.arg(mode, 0)).or_default().has_defaults = true,
                (
                    E::DenormPreserve
                    | E::DenormFlushToZero
                    | E::SignedZeroInfNanPreserve
                    | E::RoundingModeRTE
                    | E::RoundingModeRTZ,
                    &[kind, width],
                ) => all.entry(m.arg(mode, 0)).or_default().modes.push([kind, width]),
                _ => {}
            }
        }
        all.values_mut().for_each(|it| it.modes.sort_unstable());
        all
    }

    pub fn may_preserve_nans(&self) -> bool {
        self.has_defaults
            || self.modes.iter().any(|mode| mode[0] == ExecutionMode::SignedZeroInfNanPreserve.0)
    }

    fn agree(&self, other: &Self) -> bool {
        !self.has_defaults && !other.has_defaults && self.modes == other.modes
    }
}

impl<'a> Border<'a> {
    pub fn new(modules: &'a [Module], from: &'a Stage, to: &'a Stage, fast_math: bool) -> Self {
        let (source, target) = (&modules[from.module], &modules[to.module]);
        let floats_agree = from.floats.agree(&to.floats);
        Self {
            source,
            target,
            from,
            to,
            floats_agree,
            modes: fast_math.then(|| FloatModes::of(source, true)),
        }
    }

    fn passes_op(&self, op: Op, types: impl IntoIterator<Item = Option<Numeric>>) -> bool {
        let fits = |ty: Numeric| ty.is_portable() && (self.floats_agree || !ty.shape.scalar.is_float());
        let needed = op.capabilities();
        types.into_iter().all(|ty| ty.is_some_and(fits))
            && (needed.is_empty()
                || needed.iter().any(|&it| it == Capability::Matrix || it == Capability::Shader))
            && op.extensions().next().is_none()
    }

    /// The cost of a scalar step of constants and uniforms, if it passes and is within `budget`.
    pub fn cost(&self, recipe: &Recipe, step: StepId, budget: u32) -> Option<u32> {
        match recipe[step].action {
            Action::Constant(_) => Some(0),
            Action::Uniform(field) => {
                self.to.can_read(self.target, self.from, field, recipe[step].ty).then_some(0)
            }
            Action::Given(_) => None,
            Action::Apply { op, ref args, .. } => {
                let own = u32::from(effects(op).cost.max(1));
                let types = args.iter().chain([&step]).map(|&it| Some(recipe[it].ty));
                (own <= budget && self.passes_op(op, types)).then_some(())?;
                args.iter().try_fold(own, |spent, &arg| Some(spent + self.cost(recipe, arg, budget - spent)?))
            }
        }
    }

    /// Whether a global is a constant that is the same in every stage. Specialization constants are not.
    pub fn passes_global(&self, id: Id) -> bool {
        self.source.constant_lanes(id).is_some() || self.source.is_undef(id)
    }

    pub fn passes_load(&self, load: Id) -> bool {
        self.from
            .field_of(self.source, load)
            .is_some_and(|(field, ty)| self.to.can_read(self.target, self.from, field, ty))
    }

    /// Whether the other stage may run `id` on every path, given its operands.
    pub fn passes(&self, id: Id) -> bool {
        let (m, op) = (self.source, self.source.op(id));
        let is_total = match op {
            Op::UDiv | Op::UMod | Op::SDiv | Op::SMod | Op::SRem => {
                m.constant_splat(m.arg(id, 1)).is_some_and(|bits| bits != 0 && bits != u32::MAX.into())
            }
            // One condition for all lanes came with SPIR-V 1.4.
            Op::Select
                if m.shape_of(id).map(|it| it.count()) != m.shape_of(m.arg(id, 0)).map(|it| it.count()) =>
            {
                self.target.version >= Version::new(1, 4)
            }
            _ => m.effects(id).has(Props::SPECULATABLE),
        };
        let marks = Flags::DECORATED | Flags::FAST_MATH_MODE | Flags::NON_UNIFORM | Flags::INVARIANT;
        is_total
            && !m[id].flags.intersects(marks)
            && self.passes_op(op, m.args(id).iter().chain([&id]).map(|&value| Numeric::of(m, m.ty(value))))
    }

    /// Whether `id` commutes with interpolation, where the operands that `vary` are interpolated alike
    /// and the others are equal at all vertices.
    pub fn commutes(&self, id: Id, varies: impl Fn(usize) -> bool) -> bool {
        use Op::*;
        let is_affine = match self.source.op(id) {
            CompositeConstruct | CompositeExtract | CompositeInsert | VectorShuffle | CopyObject
            | Transpose => {
                return true;
            }
            FAdd | FSub | FNegate | GlslRadians | GlslDegrees => true,
            FMul | VectorTimesScalar | MatrixTimesScalar | VectorTimesMatrix | MatrixTimesVector
            | MatrixTimesMatrix | OuterProduct | Dot | GlslCross | GlslFma => !(varies(0) && varies(1)),
            FDiv => !varies(1),
            GlslFMix => !varies(2) || !(varies(0) || varies(1)),
            Select => !varies(0),
            _ => false,
        };
        let needed = Freedom::REASSOCIATE | Freedom::NO_NAN | Freedom::NO_INF;
        is_affine && self.modes.is_some_and(|modes| modes.freedom(self.source, id).contains(needed))
    }
}
