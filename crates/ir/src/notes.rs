//! Names, decorations and source locations: what is attached to an instruction.
//!
//! A note is an `OpName` or `OpDecorate`-like instruction without its target. Decoration groups are
//! expanded on input, and the most common decorations of values are [`Flags`] instead.

use smallvec::SmallVec;
use spirhone_spirv::{BuiltIn, Decoration, Op, encode_string};

use crate::{Flags, Id, Key, Module};

/// Where an instruction came from. Each field names an instruction that is in no block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    /// An `OpLine`.
    pub line: Id,
    /// A `DebugLine`.
    pub debug_line: Id,
    /// A `DebugScope`.
    pub scope: Id,
}

pub(crate) const FLAG_DECORATIONS: [(Flags, Decoration); 5] = [
    (Flags::RELAXED_PRECISION, Decoration::RelaxedPrecision),
    (Flags::NO_CONTRACTION, Decoration::NoContraction),
    (Flags::NON_UNIFORM, Decoration::NonUniform),
    (Flags::NO_SIGNED_WRAP, Decoration::NoSignedWrap),
    (Flags::NO_UNSIGNED_WRAP, Decoration::NoUnsignedWrap),
];

#[inline]
pub(crate) fn flag_for(decoration: Decoration) -> Option<Flags> {
    FLAG_DECORATIONS.iter().find(|entry| entry.1 == decoration).map(|entry| entry.0)
}

/// A decoration, as a note holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decorated<'m> {
    pub member: Option<u32>,
    pub kind: Decoration,
    pub lits: &'m [u32],
    pub args: &'m [Id],
}

impl Module {
    /// The notes of `id`, newest first.
    #[inline]
    pub fn notes(&self, id: Id) -> impl Iterator<Item = Id> + '_ {
        std::iter::successors(self[id].notes.get(), |&note| self[note].next.get())
    }

    /// The decoration that a note holds, or `None` for a name.
    #[inline]
    pub fn note_decoration(&self, note: Id) -> Option<Decorated<'_>> {
        let (member, lits) = match (self.op(note), self.lits(note)) {
            (Op::Name | Op::MemberName, _) => return None,
            (Op::Decorate | Op::DecorateId | Op::DecorateString, lits) => (None, lits),
            (_, lits) => (Some(lits[0]), &lits[1..]),
        };
        Some(Decorated { member, kind: Decoration(lits[0]), lits: &lits[1..], args: self.args(note) })
    }

    /// The decorations of `id` and of its members, apart from those that are [`Flags`].
    #[inline]
    pub fn decorations(&self, id: Id) -> impl Iterator<Item = Decorated<'_>> {
        self.notes(id).filter_map(|note| self.note_decoration(note))
    }

    /// The literals of a decoration of `id` itself.
    pub fn decoration(&self, id: Id, kind: Decoration) -> Option<&[u32]> {
        self.decorations(id)
            .find(|found| found.kind == kind && found.member.is_none())
            .map(|found| found.lits)
    }

    pub fn member_decoration(&self, id: Id, member: u32, kind: Decoration) -> Option<&[u32]> {
        self.decorations(id)
            .find(|found| found.kind == kind && found.member == Some(member))
            .map(|found| found.lits)
    }

    pub fn has_decoration(&self, id: Id, kind: Decoration) -> bool {
        match flag_for(kind) {
            Some(flag) => self[id].flags.contains(flag),
            None => self.decoration(id, kind).is_some(),
        }
    }

    /// The first literal of a decoration such as `Location` or `Binding`.
    pub fn decoration_value(&self, id: Id, kind: Decoration) -> Option<u32> {
        self.decoration(id, kind)?.first().copied()
    }

    pub fn built_in(&self, id: Id) -> Option<BuiltIn> {
        self.decoration_value(id, Decoration::BuiltIn).map(BuiltIn)
    }

    pub fn name(&self, id: Id) -> Option<String> {
        self.notes(id).find(|&note| self.op(note) == Op::Name).map(|note| self.string(note, 0))
    }

    pub fn member_name(&self, id: Id, member: u32) -> Option<String> {
        let mut names = self.notes(id).filter(|&note| self.op(note) == Op::MemberName);
        names.find(|&note| self.lits(note)[0] == member).map(|note| self.string(note, 1))
    }

    pub fn set_name(&mut self, id: Id, name: &str) {
        self.retain_notes(id, |m, note| m.op(note) != Op::Name);
        let mut words = Vec::new();
        encode_string(name, &mut words);
        let note = self.create(Op::Name, Id::NONE, &[], &words);
        self.attach(id, note);
    }

    pub fn decorate(&mut self, id: Id, kind: Decoration, lits: &[u32]) {
        let note = self.create(Op::Decorate, Id::NONE, &[], &[&[kind.0], lits].concat());
        self.attach(id, note);
    }

    pub fn decorate_member(&mut self, id: Id, member: u32, kind: Decoration, lits: &[u32]) {
        let note = self.create(Op::MemberDecorate, Id::NONE, &[], &[&[member, kind.0], lits].concat());
        self.attach(id, note);
    }

    /// Attaches a note that is in no list yet.
    #[inline]
    pub fn attach(&mut self, id: Id, note: Id) {
        if let Some(Decorated { member, kind, .. }) = self.note_decoration(note) {
            if let Some(flag) = flag_for(kind).filter(|_| member.is_none()) {
                self[id].flags |= flag;
                return;
            }
            self[id].flags |=
                if kind == Decoration::FPFastMathMode { Flags::FAST_MATH_MODE } else { Flags::DECORATED };
        }
        self[note].next = self[id].notes;
        self[id].notes = note;
    }

    pub fn retain_notes(&mut self, id: Id, mut keep: impl FnMut(&Module, Id) -> bool) {
        let kept: SmallVec<[Id; 8]> = self.notes(id).filter(|&note| keep(self, note)).collect();
        if kept.len() == self.notes(id).count() {
            return;
        }
        self[id].notes = Id::NONE;
        self[id].flags -= Flags::DECORATED | Flags::FAST_MATH_MODE;
        for &note in kept.iter().rev() {
            let copy = self.duplicate(note);
            self.attach(id, copy);
        }
    }

    /// Removes a decoration from `id` and from its members.
    pub fn undecorate(&mut self, id: Id, kind: Decoration) {
        self[id].flags -= flag_for(kind).unwrap_or_default();
        self.retain_notes(id, |m, note| m.note_decoration(note).is_none_or(|found| found.kind != kind));
    }

    #[inline]
    pub fn same_decorations(&self, a: Id, b: Id) -> bool {
        let flags = self[a].flags & Flags::MEANING;
        flags == self[b].flags & Flags::MEANING
            && (!flags.intersects(Flags::DECORATED | Flags::FAST_MATH_MODE)
                || self.decorations(a).eq(self.decorations(b)))
    }

    pub fn has_locations(&self) -> bool {
        !self.locations.is_empty()
    }

    #[inline]
    pub fn location(&self, id: Id) -> Location {
        self.locations.get(id.index()).copied().unwrap_or_default()
    }

    /// The line of the source text that `id` came from, where the module says.
    pub fn source_line(&self, id: Id) -> Option<u32> {
        let location = self.location(id);
        let plain = location.line.get().and_then(|line| self.lits(line).first().copied());
        plain.or_else(|| self.constant_index(*self.args(location.debug_line.get()?).get(2)?))
    }

    pub fn set_location(&mut self, id: Id, location: Location) {
        if id.index() >= self.locations.len() {
            self.locations.resize(self.insts.len(), Location::default());
        }
        self.locations[id.index()] = location;
    }

    #[inline]
    pub fn copy_location(&mut self, from: Id, to: Id) {
        if self.has_locations() {
            self.set_location(to, self.location(from));
        }
    }

    pub fn clear_locations(&mut self) {
        self.locations.clear();
    }
}
