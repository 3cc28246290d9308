//! The variables of an interface, as scalar slots.

use std::ops::Range;

use bitflags::bitflags;
use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Scalar, Traits};
use spirhone_spirv::{Capability, Decoration, ExecutionModel, Op, StorageClass};

use super::recipe::Numeric;

/// Devices have 32 locations or a few more.
pub const MAX_LOCATIONS: u32 = 256;
const MAX_DEPTH: usize = 16;

bitflags! {
    /// How a varying gets from one stage to the next.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Qualifiers: u8 {
        const FLAT = 1 << 0;
        const NO_PERSPECTIVE = 1 << 1;
        const CENTROID = 1 << 2;
        const SAMPLE = 1 << 3;
        const PATCH = 1 << 4;
        const PER_PRIMITIVE = 1 << 5;
        const PER_VERTEX = 1 << 6;
        const RELAXED = 1 << 7;
    }
}

const DECORATIONS: [(Qualifiers, Decoration, &str); 8] = [
    (Qualifiers::FLAT, Decoration::Flat, "flat"),
    (Qualifiers::NO_PERSPECTIVE, Decoration::NoPerspective, "noperspective"),
    (Qualifiers::CENTROID, Decoration::Centroid, "centroid"),
    (Qualifiers::SAMPLE, Decoration::Sample, "sample"),
    (Qualifiers::PATCH, Decoration::Patch, "patch"),
    (Qualifiers::PER_PRIMITIVE, Decoration::PerPrimitiveEXT, "perprimitive"),
    (Qualifiers::PER_VERTEX, Decoration::PerVertexKHR, "pervertex"),
    (Qualifiers::RELAXED, Decoration::RelaxedPrecision, "mediump"),
];

impl Qualifiers {
    /// As GLSL spells them.
    pub fn words(self) -> impl Iterator<Item = &'static str> {
        DECORATIONS.iter().filter(move |entry| self.contains(entry.0)).map(|entry| entry.2)
    }

    pub fn decorations(self) -> impl Iterator<Item = Decoration> {
        DECORATIONS.iter().filter(move |entry| self.contains(entry.0)).map(|entry| entry.1)
    }

    /// Those that an input or an output of `m` may carry.
    pub fn for_side(mut self, m: &Module, class: StorageClass) -> Self {
        if class == StorageClass::Output {
            self -= Self::PER_VERTEX;
            if self.contains(Self::SAMPLE) && !m.implies_capability(Capability::SampleRateShading) {
                self -= Self::SAMPLE;
            }
        }
        self
    }
}

/// A slot is one scalar's place: its location, its component, and whether it is a patch's.
pub type SlotIndex = usize;

pub const SLOTS_PER_LOCATION: usize = 8;

pub fn location_of(slot: SlotIndex) -> u32 {
    (slot / SLOTS_PER_LOCATION) as u32
}

pub fn component_of(slot: SlotIndex) -> u32 {
    (slot / 2 % 4) as u32
}

/// The components that one scalar takes.
pub fn width_of(scalar: Scalar) -> u32 {
    scalar.bits().div_ceil(32)
}

/// A scalar or a vector within a varying.
#[derive(Clone, Debug)]
pub struct Piece {
    pub ty: Id,
    pub numeric: Numeric,
    /// Four times the location, plus the component.
    pub position: u32,
    pub qualifiers: Qualifiers,
    pub path: SmallVec<[u32; 4]>,
}

impl Piece {
    pub fn lanes(&self) -> u32 {
        self.numeric.shape.rows.into()
    }

    fn end(&self) -> u32 {
        self.position + self.lanes() * width_of(self.numeric.shape.scalar)
    }

    pub fn slot(&self, lane: u32) -> SlotIndex {
        let position = self.position + lane * width_of(self.numeric.shape.scalar);
        position as usize * 2 + usize::from(self.qualifiers.contains(Qualifiers::PATCH))
    }

    pub fn slots(&self) -> impl Iterator<Item = SlotIndex> + Clone + '_ {
        (0..self.lanes()).map(|lane| self.slot(lane))
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Facts: u16 {
        /// Some instruction names it.
        const USED = 1 << 0;
        /// Its declaration and its accesses cannot be taken apart.
        const WHOLE = 1 << 1;
        /// Its location cannot change.
        const FIXED = 1 << 2;
        /// Something besides the next stage sees it, such as transform feedback.
        const KEPT = 1 << 3;
        /// Its pointer goes to an instruction that may do anything with it.
        const ESCAPES = 1 << 4;
        /// Read in a way that names no single piece.
        const READ_ANYWHERE = 1 << 5;
        /// An array's length is a specialization constant, so the pieces are only its first element.
        const OPEN_ENDED = 1 << 6;
        const BUILT_IN = 1 << 7;
        const INVARIANT = 1 << 8;
        /// It follows matching rules of its own, so the interface is left as it is.
        const FOREIGN = 1 << 9;
        /// Written in a way that names no single piece.
        const WRITTEN_ANYWHERE = 1 << 10;
        /// A load names a single piece of it.
        const LOADED = 1 << 11;
    }
}

/// An input or an output variable with a location.
#[derive(Clone, Debug)]
pub struct Varying {
    pub id: Id,
    pub pieces: Range<usize>,
    /// The length of the outer array over vertices or primitives, if there is one.
    pub vertices: Id,
    pub facts: Facts,
}

impl Varying {
    pub fn is(&self, any: Facts) -> bool {
        self.facts.intersects(any)
    }
}

/// What the decorations of a variable or a member say.
#[derive(Clone, Copy, Default)]
struct Declared {
    location: Option<u32>,
    component: u32,
    qualifiers: Qualifiers,
    facts: Facts,
}

impl Declared {
    fn of(m: &Module, id: Id, member: Option<u32>) -> Self {
        use Decoration as D;
        let mut own = Self::default();
        own.qualifiers.set(Qualifiers::RELAXED, m[id].flags.contains(Flags::RELAXED_PRECISION));
        for found in m.decorations(id).filter(|found| found.member == member) {
            match (found.kind, found.lits) {
                (D::Location, &[location]) => own.location = Some(location),
                (D::Component, &[component]) => own.component = component % 4,
                (D::BuiltIn, _) => own.facts |= Facts::BUILT_IN,
                (D::Invariant, _) => own.facts |= Facts::INVARIANT,
                (D::PassthroughNV | D::PerViewNV | D::PerTaskNV, _) => own.facts |= Facts::FOREIGN,
                // Only an `Offset` makes transform feedback capture an output.
                (D::XfbBuffer | D::XfbStride | D::UserSemantic | D::UserTypeGOOGLE, _) | (D::Stream, [0]) => {
                }
                (kind, _) => match DECORATIONS.iter().find(|entry| entry.1 == kind) {
                    Some(entry) => own.qualifiers |= entry.0,
                    None => own.facts |= Facts::WHOLE | Facts::FIXED | Facts::KEPT,
                },
            }
        }
        own
    }

    /// Adds what any member of a block says.
    fn with_members(mut self, m: &Module, mut ty: Id) -> Self {
        if m.op(ty) == Op::TypeArray {
            ty = m.arg(ty, 0);
        }
        for found in m.decorations(ty) {
            match found.kind {
                Decoration::BuiltIn => self.facts |= Facts::BUILT_IN,
                Decoration::Invariant => self.facts |= Facts::INVARIANT,
                Decoration::PassthroughNV => self.facts |= Facts::FOREIGN,
                Decoration::Patch => self.qualifiers |= Qualifiers::PATCH,
                Decoration::PerVertexKHR => self.qualifiers |= Qualifiers::PER_VERTEX,
                _ => {}
            }
        }
        self
    }
}

/// The user-defined inputs, or outputs, of one stage.
#[derive(Default)]
pub struct Interface {
    pub varyings: Vec<Varying>,
    pub pieces: Vec<Piece>,
    /// The facts of all variables, built-ins included.
    pub facts: Facts,
    /// By slot, one more than the index of its piece.
    owners: Vec<u16>,
}

impl Interface {
    pub fn clear(&mut self) {
        self.varyings.clear();
        self.pieces.clear();
        self.owners.clear();
        self.facts = Facts::empty();
    }

    pub fn pieces_of(&self, varying: &Varying) -> &[Piece] {
        &self.pieces[varying.pieces.clone()]
    }

    pub fn slots_of(&self, varying: &Varying) -> impl Iterator<Item = SlotIndex> + Clone + '_ {
        self.pieces_of(varying).iter().flat_map(Piece::slots)
    }

    pub fn piece_at(&self, slot: SlotIndex) -> Option<&Piece> {
        self.pieces.get(usize::from(*self.owners.get(slot)?).checked_sub(1)?)
    }

    pub fn varying_at(&self, slot: SlotIndex) -> Option<&Varying> {
        let piece = usize::from(*self.owners.get(slot)?).checked_sub(1)?;
        self.varyings.get(self.varyings.partition_point(|it| it.pieces.end <= piece))
    }

    /// One more than the highest location.
    pub fn location_bound(&self) -> u32 {
        location_of(self.slot_bound())
    }

    pub fn slot_bound(&self) -> usize {
        self.owners.len()
    }

    /// The locations that the variables which `count` take.
    pub fn location_count(&self, counts: impl Fn(&Varying) -> bool) -> usize {
        let pieces = self.varyings.iter().filter(|it| counts(it)).flat_map(|it| self.pieces_of(it));
        let mut taken: SmallVec<[(u32, usize); 32]> = pieces
            .flat_map(|it| (it.position / 4..it.end().div_ceil(4)).map(|at| (at, it.slot(0) % 2)))
            .collect();
        taken.sort_unstable();
        taken.dedup();
        taken.len()
    }

    /// Adds a variable, unless it is a built-in. The error says what is wrong with it.
    pub fn add(&mut self, m: &Module, model: ExecutionModel, id: Id) -> Result<bool, &'static str> {
        use ExecutionModel as M;
        let mut ty = m.pointee(m.ty(id)).ok_or("has no type")?;
        let own = Declared::of(m, id, None).with_members(m, ty);
        self.facts |= own.facts;
        if own.facts.intersects(Facts::BUILT_IN | Facts::FOREIGN) {
            return Ok(false);
        }
        let is_input = m.lits(id)[0] == StorageClass::Input.0;
        let is_arrayed = match model {
            _ if own.qualifiers.contains(Qualifiers::PATCH) => false,
            M::TessellationControl => true,
            M::TessellationEvaluation | M::Geometry => is_input,
            M::MeshEXT | M::MeshNV => !is_input,
            _ => own.qualifiers.contains(Qualifiers::PER_VERTEX),
        };
        let start = self.pieces.len();
        let mut varying = Varying { id, pieces: start..start, vertices: Id::NONE, facts: own.facts };
        if is_arrayed {
            let &[element, length] = m.args(ty) else { return Err("must be an array of vertices") };
            (ty, varying.vertices) = (element, length);
        }
        let has_initializer = !m.args(id).is_empty();
        let is_invariant = !is_input && varying.is(Facts::INVARIANT);
        varying.facts.set(Facts::WRITTEN_ANYWHERE, has_initializer);
        if has_initializer || is_invariant || m.traits(ty).contains(Traits::STORAGE_ONLY) {
            varying.facts |= Facts::WHOLE;
        }
        let mut location = own.location;
        self.flatten(m, ty, own, &mut location, &mut SmallVec::new(), &mut varying.facts)?;
        varying.pieces.end = self.pieces.len();
        if varying.pieces.is_empty() {
            return Err("has no components");
        }
        self.varyings.push(varying);
        Ok(true)
    }

    fn flatten(
        &mut self,
        m: &Module,
        ty: Id,
        outer: Declared,
        location: &mut Option<u32>,
        path: &mut SmallVec<[u32; 4]>,
        facts: &mut Facts,
    ) -> Result<(), &'static str> {
        if let Some(numeric) = Numeric::of(m, ty).filter(|it| it.shape.columns == 1 && it.shape.rows <= 4) {
            let first = location.ok_or("has no location")?;
            if first >= MAX_LOCATIONS || self.pieces.len() >= 8 * MAX_LOCATIONS as usize {
                return Err("lies past location 255");
            }
            let position = first * 4 + outer.component;
            let piece = Piece { ty, numeric, position, qualifiers: outer.qualifiers, path: path.clone() };
            *location = Some(piece.end().div_ceil(4));
            self.owners
                .resize(self.owners.len().max(piece.end().div_ceil(4) as usize * SLOTS_PER_LOCATION), 0);
            piece.slots().for_each(|slot| self.owners[slot] = self.pieces.len() as u16 + 1);
            self.pieces.push(piece);
            return Ok(());
        }
        let count = match (m.op(ty), m.member_count(ty)) {
            (Op::TypeArray, None) => {
                *facts |= Facts::WHOLE | Facts::FIXED | Facts::KEPT | Facts::OPEN_ENDED;
                1
            }
            (Op::TypeArray | Op::TypeMatrix | Op::TypeStruct, Some(count @ 1..))
                if path.len() < MAX_DEPTH =>
            {
                count
            }
            _ => return Err("has a type that cannot pass between stages"),
        };
        for index in 0..count {
            let mut own = outer;
            if m.op(ty) == Op::TypeStruct {
                own = Declared::of(m, ty, Some(index));
                own.qualifiers |= outer.qualifiers;
                *facts |= own.facts;
                // The type may serve other variables, so its locations are not rewritten.
                facts.set(Facts::FIXED, facts.contains(Facts::FIXED) || own.location.is_some());
                *location = own.location.or(*location);
            }
            path.push(index);
            self.flatten(m, m.member_type(ty, index).unwrap_or_default(), own, location, path, facts)?;
            path.pop();
        }
        Ok(())
    }
}
