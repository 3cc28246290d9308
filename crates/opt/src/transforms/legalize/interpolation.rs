//! Gives `InterpolateAtCentroid` and its kin a pointer to an input, where HLSL gives the value read from it.

use spirhone_ir::{Id, Module};
use spirhone_spirv::{Op, StorageClass};

use crate::transforms::edit::{bodies, class_of, code, emit};

/// How many shuffles, extracts and constructs are looked through.
const MAX_STEPS: usize = 64;

pub fn run(m: &mut Module) {
    let mut changed = false;
    for id in code(m) {
        let interpolates = matches!(
            m.op(id),
            Op::GlslInterpolateAtCentroid | Op::GlslInterpolateAtSample | Op::GlslInterpolateAtOffset
        );
        if !interpolates || class_of(m, m.arg(id, 0)).is_some() {
            continue;
        }
        let (value, ty) = (m.arg(id, 0), m.ty(id));
        if let Some(place) = find_input(m, value, Vec::new()) {
            let pointer = address(m, id, place, ty);
            m.set_arg(id, 0, pointer);
        } else if m.op(ty) == Op::TypeVector {
            // A swizzle, or lanes of several inputs.
            let lanes = (0..m.lane_count(ty)).map(|lane| find_input(m, value, vec![lane]));
            let Some(places) = lanes.collect::<Option<Vec<_>>>() else { continue };
            let lane = |place| {
                let (pointer, copy) = (address(m, id, place, m.lane_type(ty)), m.duplicate(id));
                m[copy].ty = m.lane_type(ty);
                m.set_arg(copy, 0, pointer);
                m.insert_before(id, copy);
                copy
            };
            let lanes: Vec<Id> = places.into_iter().map(lane).collect();
            let whole = emit(m, id, Op::CompositeConstruct, ty, &lanes);
            m.replace(id, whole);
            changed = true;
        }
    }
    if changed {
        bodies(m).into_iter().for_each(|func| m.resolve_body(func));
    }
}

/// The pointer to an input, and the path below it, that the part of `value` at `path` was read from.
fn find_input(m: &Module, mut value: Id, mut path: Vec<u32>) -> Option<(Id, Vec<u32>)> {
    for _ in 0..MAX_STEPS {
        let (args, lits) = (m.args(value), m.lits(value));
        value = match m.op(value) {
            Op::Load => {
                return (class_of(m, args[0]) == Some(StorageClass::Input)).then_some((args[0], path));
            }
            Op::CopyObject | Op::CopyLogical => args[0],
            Op::CompositeExtract => {
                path.splice(..0, lits.iter().copied());
                args[0]
            }
            Op::CompositeInsert if path.starts_with(lits) => {
                path.drain(..lits.len());
                args[0]
            }
            Op::CompositeInsert if !lits.starts_with(&path) => args[1],
            Op::VectorShuffle => pick_lane(m, args, *lits.get(path.pop()? as usize)?, &mut path)?,
            Op::CompositeConstruct if m.op(m.ty(value)) == Op::TypeVector => {
                pick_lane(m, args, path.pop()?, &mut path)?
            }
            Op::CompositeConstruct if !path.is_empty() => *args.get(path.remove(0) as usize)?,
            _ => return None,
        };
    }
    None
}

/// The one of `parts` that has `lane` of them all. Its own number for that lane goes to `path`.
fn pick_lane(m: &Module, parts: &[Id], mut lane: u32, path: &mut Vec<u32>) -> Option<Id> {
    for &part in parts {
        let count = m.lane_count(m.ty(part));
        if lane < count {
            path.extend((count > 1).then_some(lane));
            return Some(part);
        }
        lane -= count;
    }
    None
}

fn address(m: &mut Module, anchor: Id, (pointer, path): (Id, Vec<u32>), pointee: Id) -> Id {
    if path.is_empty() {
        return pointer;
    }
    let args: Vec<Id> =
        [pointer].into_iter().chain(path.into_iter().map(|index| m.constant_u32(index))).collect();
    let ty = m.pointer_type(StorageClass::Input, pointee);
    emit(m, anchor, Op::AccessChain, ty, &args)
}
