//! Removes the non-semantic instruction sets, and the decorations that only reflection reads.

use spirhone_ir::{Id, Location, Module};
use spirhone_spirv::{Decoration, Op};

use super::edit::{everything, set_extension};
use crate::passes::dead_globals;

const REFLECTION: [Decoration; 3] =
    [Decoration::UserSemantic, Decoration::UserTypeGOOGLE, Decoration::CounterBuffer];

pub fn run(m: &mut Module) {
    let is_non_semantic = |m: &Module, id: Id| {
        matches!(m.op(id), Op::ExtInst | Op::ExtInstWithForwardRefsKHR) && m.ext_set(id).is_non_semantic()
    };
    let mut has_strings = false;
    for id in everything(m).collect::<Vec<_>>() {
        if is_non_semantic(m, id) {
            if m[id].block.is_some() {
                m.remove(id)
            } else {
                m.discard(id)
            }
            continue;
        }
        m.retain_notes(id, |m, note| {
            m.note_decoration(note).is_none_or(|found| !REFLECTION.contains(&found.kind))
        });
        has_strings |=
            m.notes(id).any(|note| matches!(m.op(note), Op::DecorateString | Op::MemberDecorateString));
        if m.has_locations() {
            let Location { line, debug_line, scope } = m.location(id);
            let [debug_line, scope] =
                [debug_line, scope].map(|id| if is_non_semantic(m, id) { Id::NONE } else { id });
            m.set_location(id, Location { line, debug_line, scope });
        }
    }
    let (mut imports, mut trailer) = (std::mem::take(&mut m.imports), std::mem::take(&mut m.trailer));
    imports.retain(|&import| !m.string(import, 0).starts_with("NonSemantic."));
    trailer.retain(|&id| m.op(id) != Op::Nop);
    (m.imports, m.trailer) = (imports, trailer);
    dead_globals::drop_removed(m);
    for name in [
        "SPV_GOOGLE_hlsl_functionality1",
        "SPV_GOOGLE_user_type",
        "SPV_KHR_non_semantic_info",
        "SPV_KHR_relaxed_extended_instruction",
    ] {
        set_extension(m, name, false);
    }
    if !has_strings {
        set_extension(m, "SPV_GOOGLE_decorate_string", false);
    }
}
