//! Merges globals that say the same.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module};
use spirhone_spirv::Op;

use super::edit::{code, everything, resolve_module};

/// Removes repeated extensions, imports, decorations and types.
pub fn remove(m: &mut Module) {
    let mut firsts = FxHashMap::default();
    for id in [m.extensions.clone(), m.imports.clone()].concat() {
        let first = *firsts.entry((m.op(id), m.string(id, 0))).or_insert(id);
        if first != id {
            m.alias(id, first);
        }
    }
    let mut sections = [&mut m.extensions, &mut m.imports].map(std::mem::take);
    sections.iter_mut().for_each(|section| section.retain(|&id| m.op(id) != Op::Nop));
    [m.extensions, m.imports] = sections;
    for id in everything(m).filter(|&id| m[id].notes.is_some()).collect::<Vec<_>>() {
        let mut seen = FxHashSet::default();
        m.retain_notes(id, |m, note| seen.insert((m.op(note), words(m, note))));
    }
    resolve_module(m);
    merge(m, Module::is_type);
}

/// Removes repeated constants. Each specialization constant with an id of its own stays.
pub fn unify_constants(m: &mut Module) {
    merge(m, |m, id| m.is_constant(id) || matches!(m.op(id), Op::SpecConstantOp | Op::SpecConstantComposite));
}

/// Merges the globals that `may_merge` and that have the same operands and decorations.
pub fn merge(m: &mut Module, may_merge: fn(&Module, Id) -> bool) {
    // A second round finds more only where an operand is listed after its user.
    let (mut changed, mut any) = (true, false);
    while std::mem::take(&mut changed) {
        let mut firsts = FxHashMap::with_capacity_and_hasher(m.globals.len(), FxBuildHasher);
        for id in m.globals.clone() {
            if !may_merge(m, id) || m[id].flags.contains(Flags::FORWARD) {
                continue;
            }
            m.resolve_args(id);
            m[id].ty = m.resolve(m.ty(id));
            let notes = m.notes(id).filter(|&note| m.note_decoration(note).is_some());
            let mut decorations: Vec<_> = notes.map(|note| (m.op(note), words(m, note))).collect();
            decorations.sort_unstable();
            let is_plain = decorations.is_empty() && m.op(id) != Op::TypeStruct;
            let key = (m.op(id), m.ty(id), m[id].flags & Flags::MEANING, words(m, id), decorations);
            let first = *firsts.entry(key).or_insert(id);
            if first != id {
                m.alias(id, first);
                (changed, any) = (true, true);
            } else if is_plain {
                m.register_global(id);
            }
        }
    }
    if !any {
        return;
    }
    resolve_module(m);
    for id in code(m) {
        if m.op(id) == Op::CopyLogical && m.ty(id) == m.ty(m.arg(id, 0)) {
            m[id].op = Op::CopyObject;
        }
    }
}

/// The operands of `id`, with the ids among them resolved.
fn words(m: &Module, id: Id) -> SmallVec<[u32; 4]> {
    let mut words = SmallVec::from_slice(m.operands(id));
    words[..m[id].arg_count()].iter_mut().for_each(|word| *word = m.resolve(Id(*word)).0);
    words
}
