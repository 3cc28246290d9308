//! Removes the members of structs that nothing reads. The others keep their offsets.
//!
//! Members live or die by type. A struct that anything outside the module can see as a whole, or that
//! an instruction not known here takes, keeps them all.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Table, Traits, Typing};
use spirhone_spirv::{Capability, Decoration, Op, StorageClass};

use super::edit::{everything, held, is_array, set_args};

pub fn run(m: &mut Module) {
    if !m.is_structured() || m.has_capability(Capability::Linkage) {
        return;
    }
    let may_concern = |&id: &Id| {
        !m[id].is_debug_record()
            && m.effects(id).typing == Typing::Other
            && !matches!(m.op(id), Op::Label | Op::Branch | Op::Constant)
    };
    let all: Vec<Id> = everything(m).filter(may_concern).collect();
    let mut live = Liveness::default();
    all.iter().for_each(|&id| live.visit(m, id));
    let mut kept: FxHashMap<Id, Vec<u32>> = FxHashMap::default();
    for &ty in m.globals.iter().filter(|&&ty| m.op(ty) == Op::TypeStruct && !live.whole.get(ty)) {
        let count = m[ty].arg_count() as u32;
        let mut members: Vec<u32> =
            (0..count).filter(|&member| live.members.contains(&(ty, member))).collect();
        // Not every consumer takes an empty struct.
        members.resize(members.len().max(1), 0);
        if members.len() < count as usize {
            kept.insert(ty, members);
        }
    }
    // Paths are followed through the old types, so those change last.
    for &id in all.iter().filter(|_| !kept.is_empty()) {
        for Turn { ty, member, position } in turns(m, id) {
            let Some(members) = kept.get(&ty) else { continue };
            let new = members.partition_point(|&kept| kept < member) as u32;
            match position {
                Position::Literal(at) => m.lits_mut(id)[at] = new,
                Position::Argument(at) => {
                    let index = m.splat(m.ty(m.arg(id, at)), new.into());
                    m.set_arg(id, at, index);
                }
            }
        }
        if let Some(members) = kept.get(&m.ty(id)).filter(|_| lists_members(m.op(id))) {
            keep_args(m, id, members);
        }
    }
    for &ty in &all {
        if let Some(members) = kept.get(&ty) {
            keep_args(m, ty, members);
            renumber_notes(m, ty, members);
        }
    }
}

fn lacks_offsets(m: &Module, ty: Id) -> bool {
    let element = std::iter::successors(Some(ty), |&ty| is_array(m, ty).then(|| m.arg(ty, 0))).take(8).last();
    element.is_some_and(|ty| {
        m.op(ty) == Op::TypeStruct && m.decorations(ty).all(|found| found.kind != Decoration::Offset)
    })
}

fn lists_members(op: Op) -> bool {
    matches!(op, Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite)
}

fn keep_args(m: &mut Module, id: Id, members: &[u32]) {
    let args: Vec<Id> = members.iter().map(|&member| m.arg(id, member as usize)).collect();
    set_args(m, id, &args);
}

fn renumber_notes(m: &mut Module, ty: Id, members: &[u32]) {
    let notes: Vec<Id> = m.notes(ty).collect();
    m.retain_notes(ty, |_, _| false);
    for note in notes.into_iter().rev() {
        let copy = m.duplicate(note);
        if m.op(note) == Op::MemberName || m.note_decoration(note).is_some_and(|found| found.member.is_some())
        {
            let Ok(new) = members.binary_search(&m.lits(note)[0]) else { continue };
            m.lits_mut(copy)[0] = new as u32;
        }
        m.attach(ty, copy);
    }
}

/// Where an instruction's path picks a member of a struct.
struct Turn {
    ty: Id,
    member: u32,
    position: Position,
}

enum Position {
    Argument(usize),
    Literal(usize),
}

fn turns(m: &Module, id: Id) -> SmallVec<[Turn; 2]> {
    let (args, lits, mut turns) = (m.args(id), m.lits(id), SmallVec::new());
    let (mut ty, steps) = match m.op(id) {
        Op::AccessChain | Op::InBoundsAccessChain => (held(m, args[0]), 1..args.len()),
        Op::CompositeExtract => (m.ty(args[0]), 0..lits.len()),
        Op::CompositeInsert => (m.ty(id), 0..lits.len()),
        _ => return turns,
    };
    for at in steps {
        let (member, position) = match lits.get(at) {
            Some(&member) => (member, Position::Literal(at)),
            None => (m.constant_index(args[at]).unwrap_or(0), Position::Argument(at)),
        };
        if m.op(ty) == Op::TypeStruct {
            turns.push(Turn { ty, member, position });
        }
        ty = m.member_type(ty, member).unwrap_or_default();
    }
    turns
}

#[derive(Default)]
struct Liveness {
    members: FxHashSet<(Id, u32)>,
    /// The types that keep every member, at any depth.
    whole: Table<Id, bool>,
}

impl Liveness {
    fn visit(&mut self, m: &Module, id: Id) {
        use {Op::*, StorageClass as S};
        match m.op(id) {
            AccessChain | InBoundsAccessChain | CompositeExtract | CompositeInsert => {
                self.members.extend(turns(m, id).iter().map(|turn| (turn.ty, turn.member)))
            }
            TypePointer => {
                let is_unseen =
                    matches!(S(m.lits(id)[0]), S::Function | S::Private | S::Uniform | S::PushConstant);
                // Without offsets, the members that stay would move.
                let moves = matches!(S(m.lits(id)[0]), S::Uniform | S::PushConstant)
                    && lacks_offsets(m, m.arg(id, 0));
                if !is_unseen
                    || moves
                    || m.traits(m.arg(id, 0)).intersects(Traits::BUFFER_BLOCK | Traits::VOLATILE)
                {
                    self.keep_whole(m, id);
                }
            }
            // These move a value as it is.
            Load | Store | CopyMemory | CopyObject | Phi | Select | FunctionCall | ReturnValue | Function
            | FunctionParameter | Variable | Undef | ConstantNull | EntryPoint => {}
            op if lists_members(op) || m.is_type(id) => {}
            _ => {
                for &value in m.args(id).iter().chain([&id]) {
                    self.keep_whole(m, if m.is_type(value) { value } else { m.ty(value) });
                }
            }
        }
        // An untyped access may take any memory as any type, and a volatile one must touch all that it did.
        let is_exact = matches!(m.op(id), Load | Store | CopyMemory)
            && (!m.lits(id).is_empty()
                || m.args(id).iter().any(|&arg| m.op(m.ty(arg)) == TypeUntypedPointerKHR));
        if is_exact || (m[id].flags.contains(Flags::DECORATED) && m.has_decoration(id, Decoration::Volatile))
        {
            m.args(id).iter().chain([&id]).for_each(|&value| self.keep_whole(m, m.ty(value)));
        }
    }

    fn keep_whole(&mut self, m: &Module, ty: Id) {
        let mut pending = SmallVec::<[Id; 8]>::from_slice(&[ty]);
        while let Some(ty) = pending.pop() {
            if m.is_type(ty) && self.whole.insert(ty) {
                pending.extend_from_slice(m.args(ty));
            }
        }
    }
}
