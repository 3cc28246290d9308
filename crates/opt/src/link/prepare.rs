//! Rewrites within one stage that let its varyings be taken apart.

use smallvec::SmallVec;
use spirhone_ir::{Id, Module, Traits};
use spirhone_spirv::{Op, StorageClass, Version};

use super::declare::point_into;
use super::scan::Side;
use super::stage::Stage;
use super::varying::{Facts, Varying};

/// An aggregate with more members than this is accessed as it is.
const MAX_MEMBERS: u32 = 32;

/// Turns each load or store of several pieces into one for each. Returns whether there was any.
pub fn split_aggregates(m: &mut Module, stage: &Stage) -> bool {
    let mut changed = false;
    for side in [&stage.scan.inputs, &stage.scan.outputs] {
        for &(id, varying) in &side.aggregates {
            let (pointer, varying) = (m.arg(id, 0), &side.interface.varyings[varying]);
            let ty = m.pointee(m.ty(pointer)).unwrap_or_default();
            if varying.is(Facts::KEPT | Facts::ESCAPES)
                || m.traits(ty).intersects(Traits::STORAGE_ONLY | Traits::UNSIZED)
                || m.member_count(ty).is_none_or(|count| count > MAX_MEMBERS)
            {
                continue;
            }
            let stored = m.args(id).get(1).map(|&value| m.resolve(value));
            match (split(m, id, pointer, ty, stored), stored) {
                (value, None) => m.replace(id, value),
                _ => m.remove(id),
            }
            changed = true;
        }
    }
    stage.scan.functions.iter().filter(|_| changed).for_each(|&func| m.resolve_body(func));
    changed
}

/// Recurses no deeper than a varying's type, which is bounded.
fn split(m: &mut Module, anchor: Id, pointer: Id, ty: Id, stored: Option<Id>) -> Id {
    let Some(count) = m.member_count(ty).filter(|_| m.op(ty) != Op::TypeVector) else {
        return match stored {
            Some(value) => m.emit_before(anchor, Op::Store, Id::NONE, &[pointer, value], &[]),
            None => m.emit_before(anchor, Op::Load, ty, &[pointer], &[]),
        };
    };
    let member = |index| {
        let (ty, constant) = (m.member_type(ty, index).unwrap_or_default(), m.constant_u32(index));
        let pointer = point_into(m, anchor, pointer, &[constant], ty);
        let stored = stored.map(|value| m.emit_before(anchor, Op::CompositeExtract, ty, &[value], &[index]));
        split(m, anchor, pointer, ty, stored)
    };
    let members: SmallVec<[Id; 8]> = (0..count).map(member).collect();
    stored.unwrap_or_else(|| m.emit_before(anchor, Op::CompositeConstruct, ty, &members, &[]))
}

/// Whether only the stage's own reads keep an output, which could then be `Private`.
pub fn may_be_private(m: &Module, stage: &Stage, varying: &Varying) -> bool {
    let ty = m.pointee(m.ty(varying.id)).unwrap_or_default();
    !stage.shares_outputs()
        && varying.is(Facts::READ_ANYWHERE | Facts::LOADED)
        && !varying.is(Facts::KEPT | Facts::ESCAPES | Facts::FIXED)
        && !m.traits(ty).contains(Traits::STORAGE_ONLY)
}

/// `chosen` has the indices of the varyings, in order.
pub fn make_private(m: &mut Module, entry: Id, side: &Side, chosen: &[usize]) {
    let variables = || chosen.iter().map(|&index| side.interface.varyings[index].id);
    let pointers = side.users.iter().filter(|user| chosen.binary_search(&user.1).is_ok()).map(|user| user.0);
    for id in pointers.chain(variables()) {
        if let Some(pointee) = m.pointee(m.ty(id)).filter(|_| m.op(id) != Op::Load) {
            m[id].ty = m.pointer_type(StorageClass::Private, pointee);
        }
    }
    for variable in variables() {
        m.lits_mut(variable)[0] = StorageClass::Private.0;
        m.retain_notes(variable, |m, note| m.note_decoration(note).is_none());
    }
    if m.version < Version::new(1, 4) {
        let is_listed = |&arg: &Id| m.storage_class(m.ty(arg)) != Some(StorageClass::Private);
        let args: Vec<Id> = m.args(entry).iter().copied().filter(is_listed).collect();
        m.rewrite(entry, Op::EntryPoint, &args, &SmallVec::<[u32; 8]>::from_slice(m.lits(entry)));
    }
}
