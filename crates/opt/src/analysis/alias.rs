//! The alias analysis: which memory a pointer names, and how two such places relate.
//!
//! A place is a root and a path of indices. Within one root the paths decide. Two variables are
//! distinct unless they are buffers without `Restrict` or workgroup blocks, and a root of unknown
//! origin may be any memory of its storage class.

use bitflags::bitflags;
use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Table, Traits};
use spirhone_spirv::{BuiltIn, Capability, Decoration, ExecutionModel, MemoryAccess, Op, StorageClass};

use super::footprint::Summary;

/// Indices past this depth are not told apart.
const MAX_PATH: usize = 16;

bitflags! {
    /// Kinds of memory that never overlap each other.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Spaces: u8 {
        const FUNCTION = 1 << 0;
        const PRIVATE = 1 << 1;
        const WORKGROUP = 1 << 2;
        /// Storage buffers, storage images and device addresses.
        const BUFFER = 1 << 3;
        const OUTPUT = 1 << 4;
        const TASK_PAYLOAD = 1 << 5;
        /// Ray payloads, hit attributes, and storage classes that are not known here.
        const OTHER = 1 << 6;
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Kind: u16 {
        /// The root is a variable.
        const VARIABLE = 1 << 0;
        /// The root is a variable that another variable, or a device address, may overlap.
        const ALIASED = 1 << 1;
        const PARAMETER = 1 << 2;
        /// A device address or an image: never a pointer into a `Restrict` variable.
        const EXTERNAL = 1 << 3;
        /// Does not change while the shader runs.
        const CONSTANT = 1 << 4;
        const VOLATILE = 1 << 5;
        /// Other invocations may change or watch it at any time.
        const COHERENT = 1 << 6;
        /// The first index chooses among descriptors, which may all be one buffer.
        const DESCRIPTORS = 1 << 7;
        /// Some unknown part of what the path names.
        const INEXACT = 1 << 8;
        /// Out of bounds, a store is dropped and a load gives zero.
        const ROBUST = 1 << 9;
        /// Not known to be in bounds.
        const UNBOUNDED = 1 << 10;
    }
}

/// One index: `base + offset`, where a constant has no base.
#[derive(Clone, Copy, Debug)]
pub struct Index {
    pub base: Id,
    pub offset: u32,
    /// The value in the access chain; `NONE` if there is no such chain.
    pub value: Id,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    pub root: Id,
    /// The type of what is there; `NONE` behind an untyped pointer.
    pub ty: Id,
    pub kind: Kind,
    pub spaces: Spaces,
    len: u8,
    start: u32,
}

/// How one place stands to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equal,
    Contains,
    Inside,
    MayOverlap,
    Disjoint,
}

impl Place {
    /// The memory of any storage image.
    pub const IMAGE: Self = Self {
        root: Id::NONE,
        ty: Id::NONE,
        kind: Kind::EXTERNAL.union(Kind::INEXACT),
        spaces: Spaces::BUFFER,
        len: 0,
        start: 0,
    };

    pub fn depth(self) -> usize {
        self.len as usize
    }

    #[inline]
    pub fn is(self, kind: Kind) -> bool {
        self.kind.intersects(kind)
    }

    /// Whether only pointers derived from the root can reach it.
    #[inline]
    pub fn is_unaliased(self) -> bool {
        self.kind & (Kind::VARIABLE | Kind::ALIASED) == Kind::VARIABLE
    }

    /// Whether accesses to it may be merged, moved or dropped.
    #[inline]
    pub fn is_plain(self) -> bool {
        !self.is(Kind::VOLATILE | Kind::COHERENT)
    }

    fn qualify(&mut self, kind: Kind) {
        self.kind |= kind;
        if !self.is_plain() {
            self.kind -= Kind::CONSTANT;
        }
    }

    /// Whether both came from one pointer, which is quicker to see than that they are equal.
    #[inline]
    pub fn is_identical(self, other: Self) -> bool {
        (self.root, self.start, self.len) == (other.root, other.start, other.len)
            && !(self.kind | other.kind).contains(Kind::INEXACT)
    }

    /// Any part of the root.
    pub fn widened(self) -> Self {
        Self { kind: self.kind | Kind::INEXACT, len: 0, start: 0, ..self }
    }
}

#[derive(Default)]
pub struct Memory {
    places: Table<Id, Place>,
    /// The globals' places, which hold for the whole module.
    globals: Table<Id, Place>,
    indices: Vec<Index>,
    /// What a pointer of unknown origin may have been decorated with.
    unknown_origin: Option<Kind>,
    /// Every resource's set and binding, sorted.
    bindings: Option<Vec<(u32, u32)>>,
    pub(super) summaries: Vec<Option<Summary>>,
    /// Pointers to locals can be stored and passed on.
    pub(super) locals_escape: bool,
    pub has_helper_invocations: bool,
    pub has_uniform_buffers: bool,
}

impl Memory {
    pub fn begin_module(&mut self, m: &Module) {
        self.globals.clear();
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
        Some(table.get(pointer)).filter(|place| place.root.is_some())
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

    fn root(&mut self, m: &Module, root: Id) -> Place {
        let class = m.storage_class(m.ty(root)).unwrap_or(StorageClass::Generic);
        let ty = m.pointee(m.ty(root)).unwrap_or_default();
        let traits = m.traits(ty);
        let is_variable = matches!(m.op(root), Op::Variable | Op::UntypedVariableKHR);
        let declared =
            if m[root].flags.contains(Flags::DECORATED) { declared_kind(m, root) } else { Kind::ALIASED };
        let mut kind = declared & (Kind::VOLATILE | Kind::COHERENT);
        let is_storage = traits.contains(Traits::BUFFER_BLOCK) || !is_variable;
        let spaces = match class {
            StorageClass::Function => Spaces::FUNCTION,
            StorageClass::Private => Spaces::PRIVATE,
            StorageClass::Workgroup => Spaces::WORKGROUP,
            StorageClass::Output => Spaces::OUTPUT,
            StorageClass::TaskPayloadWorkgroupEXT => Spaces::TASK_PAYLOAD,
            StorageClass::Uniform if is_storage => Spaces::BUFFER,
            StorageClass::StorageBuffer
            | StorageClass::PhysicalStorageBuffer
            | StorageClass::CrossWorkgroup
            | StorageClass::Image => Spaces::BUFFER,
            StorageClass::Uniform
            | StorageClass::UniformConstant
            | StorageClass::PushConstant
            | StorageClass::Input
            | StorageClass::ShaderRecordBufferKHR => Spaces::empty(),
            StorageClass::RayPayloadKHR
            | StorageClass::IncomingRayPayloadKHR
            | StorageClass::CallableDataKHR
            | StorageClass::IncomingCallableDataKHR
            | StorageClass::HitAttributeKHR => Spaces::OTHER,
            _ => {
                kind |= Kind::COHERENT;
                Spaces::all()
            }
        };
        // Members keep these decorations in copies of a block, where they mean nothing.
        if !matches!(class, StorageClass::Function | StorageClass::Private) {
            let untyped = m.args(root).first().filter(|_| m.op(root) == Op::UntypedVariableKHR);
            kind |= member_kind(m, untyped.copied().unwrap_or(ty));
        }
        if is_variable {
            let shared = match spaces {
                Spaces::BUFFER => {
                    (declared.contains(Kind::ALIASED) && !members_are_restrict(m, ty))
                        || self.shares_binding(m, root)
                }
                Spaces::WORKGROUP => {
                    m.has_capability(Capability::WorkgroupMemoryExplicitLayoutKHR)
                        && (ty.is_none() || m.has_decoration(ty, Decoration::Block))
                }
                // Several payloads may be declared for one piece of memory.
                _ => spaces.contains(Spaces::OTHER),
            };
            kind |= if shared { Kind::VARIABLE | Kind::ALIASED } else { Kind::VARIABLE };
            kind.set(
                Kind::DESCRIPTORS,
                spaces == Spaces::BUFFER && m.op(ty) != Op::TypeStruct && m.is_structured(),
            );
        } else {
            kind |= Kind::UNBOUNDED;
            kind.set(Kind::PARAMETER, m.op(root) == Op::FunctionParameter);
            kind.set(
                Kind::EXTERNAL,
                matches!(class, StorageClass::PhysicalStorageBuffer | StorageClass::Image),
            );
            if !matches!(class, StorageClass::Function | StorageClass::UniformConstant) {
                kind |= self.unknown_origin(m);
            }
        }
        kind.set(Kind::INEXACT, ty.is_none());
        kind.set(Kind::ROBUST, matches!(class, StorageClass::StorageBuffer | StorageClass::Uniform));
        kind.set(Kind::CONSTANT, spaces.is_empty() && !kind.intersects(Kind::VOLATILE | Kind::COHERENT));
        Place { root, ty, kind, spaces, len: 0, start: 0 }
    }

    /// Translators from HLSL declare several views of one descriptor, and may call each `Restrict`.
    fn shares_binding(&mut self, m: &Module, variable: Id) -> bool {
        let slot = |id: Id| {
            m.decoration_value(id, Decoration::DescriptorSet).zip(m.decoration_value(id, Decoration::Binding))
        };
        let bindings = self.bindings.get_or_insert_with(|| {
            let mut slots: Vec<_> = m.globals.iter().filter_map(|&id| slot(id)).collect();
            slots.sort_unstable();
            slots
        });
        slot(variable)
            .is_some_and(|own| bindings.get(bindings.partition_point(|&other| other < own) + 1) == Some(&own))
    }

    /// A pointer of unknown origin is as volatile and as coherent as anything in the module.
    fn unknown_origin(&mut self, m: &Module) -> Kind {
        *self.unknown_origin.get_or_insert_with(|| {
            let params = m.functions().flat_map(|func| &m[func].params);
            let kinds = m.globals.iter().chain(params).map(|&id| declared_kind(m, id));
            kinds.collect::<Kind>() & (Kind::VOLATILE | Kind::COHERENT)
        })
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

/// What the decorations of `id` and its members say. `ALIASED` stands for the lack of `Restrict`.
fn declared_kind(m: &Module, id: Id) -> Kind {
    let mut kind = Kind::ALIASED;
    for decoration in m.decorations(id) {
        match decoration.kind {
            Decoration::Volatile => kind |= Kind::VOLATILE,
            Decoration::Coherent => kind |= Kind::COHERENT,
            Decoration::Restrict => kind -= Kind::ALIASED,
            Decoration::BuiltIn if changes_while_running(m, BuiltIn(decoration.lits[0])) => {
                kind |= Kind::COHERENT
            }
            _ => {}
        }
    }
    kind
}

/// What the decorations of a type's members say, at any depth.
fn member_kind(m: &Module, ty: Id) -> Kind {
    let mut kind = Kind::empty();
    kind.set(Kind::VOLATILE, m.traits(ty).contains(Traits::VOLATILE));
    kind.set(Kind::COHERENT, m.traits(ty).contains(Traits::COHERENT));
    kind
}

fn changes_while_running(m: &Module, built_in: BuiltIn) -> bool {
    match built_in {
        BuiltIn::HelperInvocation | BuiltIn::RayTmaxKHR => true,
        // A ray tracing call may resume on another lane.
        BuiltIn::SubgroupSize
        | BuiltIn::SubgroupLocalInvocationId
        | BuiltIn::SubgroupEqMask
        | BuiltIn::SubgroupGeMask
        | BuiltIn::SubgroupGtMask
        | BuiltIn::SubgroupLeMask
        | BuiltIn::SubgroupLtMask
        | BuiltIn::SMIDNV
        | BuiltIn::WarpIDNV => {
            m.has_capability(Capability::RayTracingKHR) || m.has_capability(Capability::RayTracingNV)
        }
        _ => false,
    }
}

fn members_are_restrict(m: &Module, block: Id) -> bool {
    let restricted =
        m.decorations(block).filter(|found| found.kind == Decoration::Restrict && found.member.is_some());
    m.op(block) == Op::TypeStruct && Some(restricted.count() as u32) == m.member_count(block)
}
