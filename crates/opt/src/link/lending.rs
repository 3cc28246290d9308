//! Under `--shared-resources`, lets a stage read the uniform data that its neighbours do.

use rustc_hash::{FxHashMap, FxHashSet};
use spirhone_ir::{Flags, Id, Module};
use spirhone_spirv::{BuiltIn, Capability, Decoration, ExecutionModel, Op, StorageClass, Version};

use super::declare::add_variable;
use super::recipe::Numeric;
use super::report::StageReport;
use super::stage::{Stage, Visibility, Visible};
use super::uniforms::Resource;
use crate::passes::dead_globals::drop_removed;
use crate::transforms::edit::{add_capability, set_extension};

const MAX_DEPTH: u32 = 16;

/// Lets one stage see what another does.
pub fn lend(modules: &mut [Module], stages: &mut [Stage], from: usize, to: usize) {
    let Ok([from, to]) = stages.get_disjoint_mut([from, to]) else { return };
    let mut missing = Vec::from_iter(from.visible.iter().filter(|it| to.sees(it.resource).is_empty()));
    missing.dedup_by_key(|it| it.resource);
    missing.retain(|it| it.resource.is_plain_in(&modules[to.module]));
    if missing.is_empty() {
        return;
    }
    let target = &modules[to.module];
    let globals = target.globals.iter().rev().filter(|_| from.module != to.module);
    let declared: FxHashMap<Resource, Id> =
        globals.filter_map(|&id| Some((Resource::of(target, id)?, id))).collect();
    for &Visible { resource, variable, .. } in missing {
        let copy = match modules.get_disjoint_mut([from.module, to.module]) {
            _ if resource == Resource::ViewIndex => {
                let source = &modules[from.module];
                let ty = source.pointee(source.ty(variable)).and_then(|ty| Numeric::of(source, ty));
                ty.map(|ty| view_index(&mut modules[to.module], to, ty))
            }
            Err(_) => Some((variable, false)),
            Ok([source, target]) => match declared.get(&resource) {
                Some(&own) => Some((own, false)),
                None => copy_block(source, variable, target).map(|copy| (copy, true)),
            },
        };
        if let Some((variable, is_copy)) = copy {
            to.layouts.learn(&modules[to.module], variable);
            let visibility = Visibility::Lent { is_copy };
            to.visible.push(Visible { resource, variable, visibility, is_certain: false });
        }
    }
    to.visible.sort_by_key(|it| it.resource);
}

/// The stage's variable, and whether it is new. Another stage's would not do: it must be `Flat` in a
/// fragment shader, and must not be in a vertex shader.
fn view_index(m: &mut Module, stage: &Stage, ty: Numeric) -> (Id, bool) {
    let mut listed = m.args(stage.entry)[1..].iter();
    if let Some(&own) = listed.find(|&&id| m.built_in(id) == Some(BuiltIn::ViewIndex)) {
        return (own, false);
    }
    let ty = ty.declare(m);
    let variable = add_variable(m, StorageClass::Input, ty);
    m.decorate(variable, Decoration::BuiltIn, &[BuiltIn::ViewIndex.0]);
    if stage.model == ExecutionModel::Fragment {
        m.decorate(variable, Decoration::Flat, &[]);
    }
    (variable, true)
}

/// Reports what the stages of one module have come to read, and removes the copies that none reads.
pub fn settle(m: &mut Module, stages: &[Stage], own: &[usize], reports: &mut [StageReport]) {
    let variables = |at: usize| stages[at].scan.resources.iter().map(|used| used.0);
    let anywhere = FxHashSet::from_iter(own.iter().flat_map(|&at| variables(at)));
    for &at in own {
        let here = FxHashSet::from_iter(variables(at));
        for lent in stages[at].visible.iter().filter(|it| it.visibility != Visibility::Own) {
            if here.contains(&lent.variable) {
                reports[at].added_resources.push(lent.resource);
            } else if lent.visibility == (Visibility::Lent { is_copy: true })
                && !anywhere.contains(&lent.variable)
            {
                // `--preserve-bindings` would keep it.
                m.discard(lent.variable);
            }
        }
        if reports[at].added_resources.contains(&Resource::ViewIndex) {
            add_capability(m, Capability::MultiView);
            if m.version < Version::new(1, 3) {
                set_extension(m, "SPV_KHR_multiview", true);
            }
        }
    }
    drop_removed(m);
}

/// Declares in `to` a block variable of `from`, unless its type needs some capability.
fn copy_block(from: &Module, variable: Id, to: &mut Module) -> Option<Id> {
    let class = StorageClass(from.lits(variable)[0]);
    let block = copy_type(from, from.pointee(from.ty(variable))?, to, 0, &mut FxHashMap::default())?;
    let copy = add_variable(to, class, block);
    copy_notes(from, variable, to, copy);
    Some(copy)
}

fn copy_type(from: &Module, ty: Id, to: &mut Module, depth: u32, done: &mut FxHashMap<Id, Id>) -> Option<Id> {
    if let Some(numeric) = Numeric::of(from, ty) {
        return numeric.is_portable().then(|| numeric.declare(to));
    }
    if let Some(&known) = done.get(&ty) {
        return Some(known);
    }
    let args: Vec<Id> = match from.op(ty) {
        _ if depth == MAX_DEPTH => return None,
        Op::TypeArray => {
            vec![
                copy_type(from, from.arg(ty, 0), to, depth + 1, done)?,
                to.constant_u32(from.member_count(ty)?),
            ]
        }
        Op::TypeStruct => from
            .args(ty)
            .iter()
            .map(|&member| copy_type(from, member, to, depth + 1, done))
            .collect::<Option<_>>()?,
        _ => return None,
    };
    let copy = to.add_type(from.op(ty), &args, &[]);
    copy_notes(from, ty, to, copy);
    to.describe_type(copy);
    done.insert(ty, copy);
    Some(copy)
}

/// Copies the names, and the decorations that give the layout and the binding.
fn copy_notes(from: &Module, id: Id, to: &mut Module, copy: Id) {
    use Decoration as D;
    const COPIED: [D; 9] = [
        D::Block,
        D::Offset,
        D::ArrayStride,
        D::MatrixStride,
        D::RowMajor,
        D::ColMajor,
        D::DescriptorSet,
        D::Binding,
        D::RelaxedPrecision,
    ];
    to[copy].flags |= from[id].flags & Flags::RELAXED_PRECISION;
    let notes =
        from.notes(id).filter(|&note| from.note_decoration(note).is_none_or(|it| COPIED.contains(&it.kind)));
    for note in notes.collect::<Vec<_>>().into_iter().rev() {
        let note = to.create(from.op(note), Id::NONE, &[], from.lits(note));
        to.attach(copy, note);
    }
}
