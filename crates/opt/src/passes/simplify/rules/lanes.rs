//! Composes chains of shuffles, inserts, extracts and constructs.
//!
//! Each lane of a vector is traced to where it was computed. The vector is then assembled from those
//! sources afresh, if that takes no more instructions than go away.

use smallvec::SmallVec;
use spirhone_ir::{Flags, Id, Module, Props, Traits};
use spirhone_spirv::Op;

use super::{Builder, vectorize};

/// How many moves a lane is traced through.
const MAX_STEPS: usize = 12;

/// Where a lane's value is: in a lane of a vector, in a scalar, in both, or, undefined, in neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lane {
    pub vector: Id,
    pub index: u32,
    pub scalar: Id,
}

impl Lane {
    fn is_undefined(self) -> bool {
        self.vector.is_none() && self.scalar.is_none()
    }

    fn is_constant(self, m: &Module) -> bool {
        self.vector.is_none() && m.is_constant(self.scalar)
    }
}

pub type LaneList = SmallVec<[Lane; 4]>;

/// The moves that die if their user is assembled afresh.
#[derive(Default)]
pub struct Freed {
    pub moves: SmallVec<[Id; 8]>,
    /// The trace has passed a move that stays, so that all below it stays too.
    blocked: bool,
}

impl Freed {
    #[inline]
    fn pass(&mut self, b: &Builder, id: Id) {
        if id != b.anchor && b.is_late() {
            self.blocked |= !b.has_one_use(id);
            if !self.blocked && !self.moves.contains(&id) {
                self.moves.push(id);
            }
        }
    }
}

/// Whether lanes can be traced through an operation.
#[inline]
pub fn is_move(op: Op) -> bool {
    matches!(op, Op::CompositeExtract | Op::CompositeInsert | Op::CompositeConstruct | Op::VectorShuffle)
}

/// Traces one lane of a vector.
#[inline]
pub fn trace(b: &mut Builder, vector: Id, index: u32, freed: &mut Freed) -> Lane {
    follow(b, Lane { vector, index, scalar: Id::NONE }, freed)
}

/// Traces a scalar.
pub fn trace_scalar(b: &mut Builder, scalar: Id, freed: &mut Freed) -> Lane {
    follow(b, Lane { scalar, ..Lane::default() }, freed)
}

fn follow(b: &mut Builder, mut lane: Lane, freed: &mut Freed) -> Lane {
    freed.blocked = false;
    for _ in 0..MAX_STEPS {
        let at = lane.vector.get().unwrap_or(lane.scalar);
        let m = &*b.m;
        let scalar = |scalar| Lane { scalar, ..Lane::default() };
        let is_vector = |value: Id| m.op(m.ty(value)) == Op::TypeVector;
        lane = match m.op(at) {
            Op::Undef => return Lane::default(),
            _ if at != b.anchor && m[at].flags.intersects(Flags::DECORATED | Flags::NON_UNIFORM) => break,
            Op::CompositeExtract if lane.vector.is_none() && is_vector(m.arg(at, 0)) => {
                Lane { vector: m.arg(at, 0), index: m.lits(at)[0], scalar: at }
            }
            _ if lane.vector.is_none() => break,
            Op::CompositeInsert if m.lits(at)[0] == lane.index => scalar(m.arg(at, 0)),
            Op::CompositeInsert => Lane { vector: m.arg(at, 1), ..lane },
            Op::VectorShuffle if m.args(at).iter().all(|&source| is_vector(source)) => {
                let (pick, first) = (m.lits(at)[lane.index as usize], m.lane_count(m.ty(m.arg(at, 0))));
                match pick.checked_sub(first) {
                    _ if pick == u32::MAX => return Lane::default(),
                    Some(index) => Lane { vector: m.arg(at, 1), index, ..lane },
                    None => Lane { vector: m.arg(at, 0), index: pick, ..lane },
                }
            }
            Op::CompositeConstruct => {
                let mut index = lane.index;
                let holds = |&&part: &&Id| {
                    index.checked_sub(m.lane_count(m.ty(part))).map(|rest| index = rest).is_none()
                };
                let part = *m.args(at).iter().find(holds).expect("a verified construct");
                if is_vector(part) { Lane { vector: part, index, ..lane } } else { scalar(part) }
            }
            _ if m.is_constant(at) => match b.m.constant_member(at, lane.index) {
                Some(member) => {
                    lane = scalar(member);
                    continue;
                }
                None => break,
            },
            _ => break,
        };
        freed.pass(b, at);
    }
    lane
}

/// A way to put lanes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Plan {
    /// They are this value already.
    Value(Id),
    Constant,
    Extract,
    /// One lane of this vector is replaced.
    Insert(Id, usize),
    /// From two vectors. `NONE` stands for a constant vector with the constant lanes.
    Shuffle([Id; 2]),
    /// Each run of lanes from one vector is that vector, a shuffle of it, or an extract.
    Construct,
}

/// The runs of neighbouring lanes that come from one vector; any other lane is a run of its own.
fn runs(lanes: &[Lane]) -> impl Iterator<Item = &[Lane]> {
    lanes.chunk_by(|a, b| a.vector.is_some() && a.vector == b.vector)
}

fn is_whole(m: &Module, run: &[Lane]) -> bool {
    run[0].vector.is_some()
        && m.lane_count(m.ty(run[0].vector)) as usize == run.len()
        && run.iter().zip(0..).all(|(lane, at)| lane.index == at)
}

/// The best plan, and how many instructions it makes.
fn plan(b: &Builder, lanes: &[Lane], freed: &Freed) -> (Plan, usize) {
    let m = &*b.m;
    // An extract that was to go costs as much as a new one.
    let extracts = |lane: &Lane| {
        usize::from(lane.vector.is_some() && (lane.scalar.is_none() || freed.moves.contains(&lane.scalar)))
    };
    if lanes.iter().all(|lane| lane.is_undefined() || lane.is_constant(m)) {
        return (Plan::Constant, 0);
    }
    if let [lane] = lanes {
        return (lane.scalar.get().map_or(Plan::Extract, Plan::Value), extracts(lane));
    }
    let mut sources: SmallVec<[Id; 4]> = SmallVec::new();
    let mut loose = 0;
    for lane in lanes.iter().filter(|lane| !lane.is_undefined()) {
        loose += usize::from(lane.vector.is_none() && !lane.is_constant(m));
        if !sources.contains(&lane.vector) {
            sources.push(lane.vector);
        }
    }
    let strays = |base: Id| {
        lanes
            .iter()
            .zip(0..)
            .filter(move |&(lane, at)| !lane.is_undefined() && (lane.vector, lane.index) != (base, at))
    };
    let bases = || {
        sources
            .iter()
            .copied()
            .filter(|&base| base.is_some() && m.lane_count(m.ty(base)) as usize == lanes.len())
    };
    if let Some(base) = bases().find(|&base| strays(base).next().is_none()) {
        return (Plan::Value(base), 0);
    }
    if runs(lanes).all(|run| run[0].vector.is_none() || is_whole(m, run)) {
        return (Plan::Construct, 1);
    }
    let insert = bases()
        .filter(|&base| strays(base).count() == 1)
        .find_map(|base| strays(base).next().map(|(lane, at)| (base, *lane, at)));
    match insert {
        Some((base, lane, at)) if lane.vector.is_none() => return (Plan::Insert(base, at as usize), 1),
        _ if loose == 0 && sources.len() <= 2 => {
            return (Plan::Shuffle([sources[0], sources[sources.len() - 1]]), 1);
        }
        _ => {}
    }
    let parts =
        runs(lanes).filter(|run| !is_whole(m, run)).map(|run| run.iter().map(extracts).sum::<usize>().min(1));
    (Plan::Construct, 1 + parts.sum::<usize>())
}

/// How many instructions [`assemble`] would make.
pub fn cost(b: &Builder, lanes: &[Lane], freed: &Freed) -> usize {
    plan(b, lanes, freed).1
}

/// Makes the vector, or for one lane the scalar, of type `ty`.
pub fn assemble(b: &mut Builder, ty: Id, lanes: &[Lane], freed: &Freed) -> Id {
    carry_out(b, plan(b, lanes, freed).0, ty, lanes, freed)
}

fn carry_out(b: &mut Builder, plan: Plan, ty: Id, lanes: &[Lane], freed: &Freed) -> Id {
    let lane_type = b.m.lane_type(ty);
    let constant = |m: &mut Module, lanes: &[Lane]| {
        let filler = lanes.iter().find(|lane| lane.is_constant(m)).map(|lane| lane.scalar);
        let Some(filler) = filler else { return m.undef(ty) };
        let members: SmallVec<[Id; 4]> =
            lanes.iter().map(|lane| if lane.is_constant(m) { lane.scalar } else { filler }).collect();
        if lanes.len() == 1 { filler } else { m.intern(Op::ConstantComposite, ty, &members, &[]) }
    };
    let scalar = |b: &mut Builder, lane: Lane| match (lane.scalar.get(), lane.vector.get()) {
        (Some(scalar), _) => scalar,
        (None, Some(vector)) => b.make_final(Op::CompositeExtract, lane_type, &[vector], &[lane.index]),
        (None, None) => b.m.undef(lane_type),
    };
    match plan {
        Plan::Value(value) => value,
        Plan::Constant => constant(b.m, lanes),
        Plan::Extract => scalar(b, lanes[0]),
        Plan::Insert(base, at) => {
            b.make_final(Op::CompositeInsert, ty, &[lanes[at].scalar, base], &[at as u32])
        }
        Plan::Shuffle(sources) => {
            let vectors = sources.map(|source| source.get().unwrap_or_else(|| constant(b.m, lanes)));
            let offset =
                |lane: &Lane| if lane.vector == sources[0] { 0 } else { b.m.lane_count(b.m.ty(vectors[0])) };
            let pick = |(lane, at): (&Lane, u32)| match lane.vector.get() {
                _ if lane.is_undefined() => 0,
                Some(_) => offset(lane) + lane.index,
                None => offset(lane) + at,
            };
            let picks: SmallVec<[u32; 4]> = lanes.iter().zip(0..).map(pick).collect();
            b.make_final(Op::VectorShuffle, ty, &vectors, &picks)
        }
        Plan::Construct => {
            let mut parts: SmallVec<[Id; 4]> = SmallVec::new();
            for run in runs(lanes) {
                let kept = |lane: &Lane| lane.scalar.is_some() && !freed.moves.contains(&lane.scalar);
                if is_whole(b.m, run) {
                    parts.push(run[0].vector);
                } else if run.len() == 1 || run.iter().all(kept) || !is_vector_size(run.len()) {
                    run.iter().for_each(|&lane| parts.push(scalar(b, lane)));
                } else {
                    let (ty, picks) =
                        (b.m.vector_type(lane_type, run.len() as u32), run.iter().map(|lane| lane.index));
                    parts.push(b.make_final(
                        Op::VectorShuffle,
                        ty,
                        &[run[0].vector; 2],
                        &picks.collect::<SmallVec<[u32; 4]>>(),
                    ));
                }
            }
            b.make_final(Op::CompositeConstruct, ty, &parts, &[])
        }
    }
}

/// Whether every module may have vectors of this size.
pub fn is_vector_size(lanes: usize) -> bool {
    (2..=4).contains(&lanes)
}

/// The rule for a shuffle, and for an insert or construct that yields a vector.
pub fn reassemble(b: &mut Builder, id: Id) -> Option<Id> {
    let ty = b.m.ty(id);
    let count =
        b.m.member_count(ty).filter(|&count| count <= 16 && !b.m.traits(ty).contains(Traits::OPAQUE))?;
    let is_move = |&arg: &Id| b.m[arg].block.is_none() || is_move(b.m.op(arg));
    // Most are a swizzle of a computed vector, or a construct of computed parts, and stay so.
    let is_swizzle = || {
        b.m.arg(id, 0) == b.m.arg(id, 1)
            && b.m.ty(b.m.arg(id, 0)) != ty
            && b.m.lits(id).iter().all(|&pick| pick < b.m.lane_count(b.m.ty(b.m.arg(id, 0))))
    };
    let may_merge = |&arg: &Id| b.has_one_use(arg) && b.m.effects(arg).has(Props::LANEWISE);
    if !b.m.args(id).iter().any(|arg| is_move(arg) || may_merge(arg))
        && (b.m.op(id) != Op::VectorShuffle || is_swizzle())
    {
        return None;
    }
    let (mut lanes, mut freed) = (LaneList::new(), Freed::default());
    for index in 0..count {
        lanes.push(trace(b, id, index, &mut freed));
    }
    if lanes.iter().any(|lane| lane.vector == id) {
        return None;
    }
    let (plan, direct) = plan(b, &lanes, &freed);
    if b.is_late()
        && let Some(value) = vectorize::gather(b, ty, &lanes, direct.min(1 + freed.moves.len()))
    {
        return Some(value);
    }
    (direct <= 1 || direct <= freed.moves.len()).then(|| carry_out(b, plan, ty, &lanes, &freed))
}
