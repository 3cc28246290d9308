//! The alias analysis: which memory a pointer names, and how two such places relate.
//!
//! A place is a root and a path of indices. Within one root the paths decide. Two variables are
//! distinct unless they are buffers without `Restrict` or workgroup blocks, and a root of unknown
//! origin may be any memory of its storage class.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, SparseTable, Table, Traits};
use spirhone_spirv::{ExecutionModel, MemoryAccess, Op, StorageClass};

use super::footprint::Summary;
use super::place::Index;
use super::roots::{declared_kind, member_kind};
use super::{Kind, Place, Relation, Spaces};

/// Indices past this depth are not told apart.
const MAX_PATH: usize = 16;

#[derive(Default)]
pub struct Memory {
    places: SparseTable<Id, Place>,
    /// The globals' places, which hold for the whole module.
    globals: SparseTable<Id, Place>,
    pub(super) restrict_blocks: Table<Id, Option<bool>>,
    indices: Vec<Index>,
    /// What a pointer of unknown origin may have been decorated with.
    pub(super) unknown_origin: Option<Kind>,
    /// Every resource's set and binding, sorted.
    pub(super) bindings: Option<Vec<(u32, u32)>>,
    pub(super) summaries: Vec<Option<Summary>>,
    /// Pointers to locals can be stored and passed on.
    pub(super) locals_escape: bool,
    pub has_helper_invocations: bool,
    pub has_uniform_buffers: bool,
}

impl Memory {
    pub fn begin_module(&mut self, m: &Module) {
        self.globals.clear();
        self.restrict_blocks.clear();
        self.summaries.clear();
        (self.unknown_origin, self.bindings) = (None, None);
        self.locals_escape = m.is_physical(StorageClass::Function);
        self.has_helper_invocations = m.entry_points.is_empty()
            || m.entry_points.iter().any(|&entry| m.execution_model(entry) == ExecutionModel::Fragment);
        self.has_uniform_buffers =
            m.globals.iter().any(|&id| m.storage_class(id) == Some(StorageClass::Uniform));
        self.begin_pass();
    }

    /// Forgets all places. Those that are held anywhere become meaningless.
    pub fn begin_pass(&mut self) {
        self.indices.clear();
        self.forget_pointers();
    }

    /// Looks at each pointer's instruction again. Places that are held stay true.
    pub fn forget_pointers(&mut self) {
        self.places.clear();
    }

    #[inline]
    pub fn path(&self, place: Place) -> &[Index] {
        &self.indices[place.start as usize..place.start as usize + place.depth()]
    }

    /// The place that a load or store accesses, as its memory operands qualify it.
    #[inline]
    pub fn accessed(&mut self, m: &Module, access: Id, arg: usize) -> Place {
        let mut place = self.place(m, m.arg(access, arg));
        if let Some(&mask) = m.lits(access).first() {
            // A copy may have a second mask, after the first one's alignment.
            let second =
                m.lits(access).get(1 + usize::from(MemoryAccess(mask).contains(MemoryAccess::Aligned)));
            let mask = MemoryAccess(mask | second.unwrap_or(&0));
            if mask.contains(MemoryAccess::Volatile) {
                place.kind = (place.kind | Kind::VOLATILE) - Kind::CONSTANT;
            }
            if mask.intersects(MemoryAccess::MakePointerAvailable | MemoryAccess::MakePointerVisible) {
                place.kind |= Kind::COHERENT;
            }
        }
        place
    }

    #[inline]
    pub fn place(&mut self, m: &Module, pointer: Id) -> Place {
        self.known(m, pointer).unwrap_or_else(|| self.derive(m, pointer))
    }

    #[inline(always)]
    fn known(&self, m: &Module, pointer: Id) -> Option<Place> {
        let table = if m[pointer].block.is_none() { &self.globals } else { &self.places };
        table.get(pointer)
    }

    fn derive(&mut self, m: &Module, pointer: Id) -> Place {
        // Nearly every pointer is one chain into a variable that has been seen.
        if let (Op::AccessChain, [base, indices @ ..]) = (m.op(pointer), m.args(pointer))
            && !m[pointer].flags.contains(Flags::DECORATED)
            && let Some(base) = self.known(m, m.resolve(*base))
        {
            let place = self.extend(m, base, indices);
            self.places.set(pointer, place);
            return place;
        }
        self.derive_from_root(m, pointer)
    }

    fn derive_from_root(&mut self, m: &Module, pointer: Id) -> Place {
        let mut chain: SmallVec<[Id; 4]> = SmallVec::new();
        let mut at = m.resolve(pointer);
        let mut place = loop {
            let base = match m.op(at) {
                _ if let Some(place) = self.known(m, at) => break place,
                Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => m.arg(at, 0),
                Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => m.arg(at, 1),
                _ => {
                    let root = self.root(m, at);
                    if m[at].block.is_none() { &mut self.globals } else { &mut self.places }.set(at, root);
                    break root;
                }
            };
            chain.push(at);
            at = m.resolve(base);
        };
        for &link in chain.iter().rev() {
            match m.op(link) {
                Op::CopyObject => {}
                Op::AccessChain | Op::InBoundsAccessChain => {
                    place = self.extend(m, place, &m.args(link)[1..])
                }
                // An untyped chain brings its own type, with that type's decorations.
                _ => place.qualify(Kind::INEXACT | Kind::UNBOUNDED | member_kind(m, m.arg(link, 0))),
            }
            if m[link].flags.contains(Flags::DECORATED) {
                place.qualify(declared_kind(m, link) & (Kind::VOLATILE | Kind::COHERENT));
            }
            self.places.set(link, place);
        }
        place
    }

    #[inline(always)]
    fn extend(&mut self, m: &Module, mut place: Place, indices: &[Id]) -> Place {
        if place.is(Kind::INEXACT) || place.depth() + indices.len() > MAX_PATH {
            place.kind |= Kind::INEXACT | Kind::UNBOUNDED;
            return place;
        }
        self.reopen(&mut place);
        for &index in indices {
            let index = split_index(m, m.resolve(index));
            if index.base.is_some() || m.member_count(place.ty).is_none_or(|count| index.offset >= count) {
                place.kind |= Kind::UNBOUNDED;
            }
            place.ty = m.member_type(place.ty, index.offset).unwrap_or_default();
            self.indices.push(index);
            place.len += 1;
        }
        place
    }

    /// Moves a path to the end of the arena, where it can grow.
    #[inline]
    fn reopen(&mut self, place: &mut Place) {
        let from = std::mem::replace(&mut place.start, self.indices.len() as u32) as usize;
        if place.len > 0 {
            self.indices.extend_from_within(from..from + place.depth());
        }
    }

    /// One member of an exact place.
    pub fn member(&mut self, m: &Module, mut place: Place, index: u32) -> Place {
        self.reopen(&mut place);
        self.indices.push(Index { base: Id::NONE, offset: index, value: Id::NONE });
        Place { ty: m.member_type(place.ty, index).unwrap_or_default(), len: place.len + 1, ..place }
    }

    #[inline]
    pub fn relate(&self, a: Place, b: Place) -> Relation {
        if a.root != b.root {
            return if roots_may_overlap(a, b) { Relation::MayOverlap } else { Relation::Disjoint };
        }
        let mut certain = !(a.kind | b.kind).contains(Kind::INEXACT);
        for (depth, (x, y)) in self.path(a).iter().zip(self.path(b)).enumerate() {
            if (x.base, x.offset) == (y.base, y.offset) {
                continue;
            }
            if depth == 0 && a.kind.contains(Kind::DESCRIPTORS | Kind::ALIASED) {
                return Relation::MayOverlap;
            }
            if x.base == y.base {
                return Relation::Disjoint;
            }
            certain = false;
        }
        match a.len.cmp(&b.len) {
            _ if !certain => Relation::MayOverlap,
            std::cmp::Ordering::Equal => Relation::Equal,
            std::cmp::Ordering::Less => Relation::Contains,
            std::cmp::Ordering::Greater => Relation::Inside,
        }
    }

    /// The indices that lead from `outer` to `inner`, if all are constants within their bounds.
    pub fn constant_path(&self, m: &Module, outer: Place, inner: Place) -> Option<SmallVec<[u32; 4]>> {
        let rest = self.path(inner)[outer.depth()..]
            .iter()
            .map(|index| index.base.is_none().then_some(index.offset));
        let path: SmallVec<[u32; 4]> = rest.collect::<Option<_>>()?;
        let fixed = path.is_empty() || !m.traits(outer.ty).contains(Traits::UNSIZED);
        (fixed && m.type_at(outer.ty, &path).is_some()).then_some(path)
    }
}

fn roots_may_overlap(a: Place, b: Place) -> bool {
    // A function's own locals are not behind its parameters.
    let hidden = |variable: Place, other: Place| {
        variable.is_unaliased()
            && (other.is(Kind::VARIABLE | Kind::EXTERNAL)
                || (other.is(Kind::PARAMETER) && variable.spaces == Spaces::FUNCTION))
    };
    a.spaces.intersects(b.spaces) && !hidden(a, b) && !hidden(b, a)
}

#[inline(always)]
fn split_index(m: &Module, value: Id) -> Index {
    if let Some(offset) = m.constant_index(value) {
        return Index { base: Id::NONE, offset, value };
    }
    let added = || {
        m.constant_index(m.arg(value, 1)).map(|offset| Index {
            base: m.resolve(m.arg(value, 0)),
            offset,
            value,
        })
    };
    (m.op(value) == Op::IAdd).then(added).flatten().unwrap_or(Index { base: value, offset: 0, value })
}
