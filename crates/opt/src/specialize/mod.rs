//! Specialization: makes variants of one module, each in time proportional to what it keeps.
//!
//! A [`Template`] is optimized once and never changes. For a variant, the blocks that are reached
//! and the globals that they name are copied, with constants folded and branches decided on the
//! way. The ordinary pipeline then sees only that copy.

mod constants;
mod fold;
mod sizes;
mod value;

use spirhone_ir::{Id, Importer, Module};
use spirhone_spirv::{Decoration, Op};

pub use constants::{Assignment, Constant, Constants, Key};
pub use value::{Type, Value};

use crate::analysis::FloatModes;
use crate::passes::dead_globals;
use crate::{Refusal, Settings, Work};

/// What to do to a template. Speculation would move work out of the branches that a variant drops,
/// and unswitching would copy loops for conditions that a variant decides.
pub const TEMPLATE_WORK: Work =
    Work::all().difference(Work::HOIST_INVARIANTS.union(Work::UNSWITCH).union(Work::CONVERT_IFS));

pub struct Template {
    module: Module,
    /// What every variant has, whether its code names it or not.
    roots: Vec<Id>,
    floats: FloatModes,
}

impl Template {
    pub fn new(module: Module, settings: &Settings) -> Self {
        let m = &module;
        let globals = m.globals.iter().copied().filter(|&id| dead_globals::is_root(m, settings, id));
        let interface =
            m.entry_points.iter().filter(|_| settings.preserve_interface).flat_map(|&id| m.args(id));
        let functions = m.functions().map(|func| m[func].id);
        let linked = functions.filter(|&id| m.has_decoration(id, Decoration::LinkageAttributes));
        let roots = globals.chain(interface.copied()).chain(linked).collect();
        Self { roots, floats: FloatModes::of(m, false), module }
    }

    /// Replaces `variant` by the code that is left under `values`, ready to be optimized.
    pub fn instantiate(
        &self,
        values: &Assignment,
        importer: &mut Importer,
        variant: &mut Module,
    ) -> Result<(), Refusal> {
        let mut folder = fold::Folder::new(values, self.floats);
        let mut import = importer.begin(&self.module, variant, |m, id| folder.fold(m, id));
        import.decides_branches = true;
        import.module(&self.roots);
        folder.finish().and_then(|()| sizes::settle(variant))
    }
}

/// Folds the constants that are computed from known ones, and with `freezes` makes every default final.
/// All the code and all other globals stay.
pub fn fold_constants(m: &mut Module, freezes: bool) -> Result<(), Refusal> {
    let roots: Vec<Id> = m.globals.iter().copied().chain(m.functions().map(|func| m[func].id)).collect();
    let mut values = Assignment::default();
    values.freezes_rest = freezes;
    let (mut folder, mut folded) = (fold::Folder::new(&values, FloatModes::of(m, false)), Module::default());
    folder.is_gentle = true;
    Importer::default().begin(m, &mut folded, |m, id| folder.fold(m, id)).module(&roots);
    *m = folded;
    folder.finish().and_then(|()| sizes::settle(m))
}

/// Changes the defaults of constants, by `SpecId`. An id that the module lacks is ignored, so that one
/// list serves a whole batch.
pub fn set_defaults(m: &mut Module, defaults: &[(u32, String)]) -> Result<(), Refusal> {
    let (constants, mut values) = (Constants::of(m), Assignment::default());
    for (id, text) in defaults.iter().filter(|default| constants.has_id(default.0)) {
        constants.assign(&mut values, &Key::Id(*id), &Value::Text(text.clone()))?;
    }
    for index in 0..m.globals.len() {
        let id = m.globals[index];
        let Some((ty, bits)) = Type::of(m, m.ty(id)).zip(values.bits_for(m, id)) else { continue };
        match ty {
            Type::Bool if bits == 0 => m.rewrite(id, Op::SpecConstantFalse, &[], &[]),
            Type::Bool => m.rewrite(id, Op::SpecConstantTrue, &[], &[]),
            _ => m.rewrite(id, Op::SpecConstant, &[], &ty.literal(bits)),
        }
    }
    Ok(())
}
