//! One entry point, lowered to steps on scalar registers.
//!
//! Every value is a list of registers, so building and taking apart composites costs nothing at run
//! time. Shaders do not recurse, so each function's registers are fixed, as are those of variables that
//! belong to one invocation.

use std::ops::Range;
use std::sync::Arc;

use spirhone_ir::eval::LaneOp;
use spirhone_ir::{Scalar, Shape};
use spirhone_spirv::{ExecutionModel, GroupOperation, Op};

use crate::layout::{Layout, Leaf};
use crate::place::{Port, Resource};

pub(crate) type Register = u32;
pub(crate) const UNDEFINED: Register = 0;
pub(crate) const ZERO: Register = 1;

/// A logical pointer holds a space, an index into an array of descriptors, and an offset, in 16, 16 and
/// 32 bits. A device address is just itself.
pub(crate) mod pointer {
    pub const NULL_SPACE: u64 = 0;
    pub const REGISTER_SPACE: u64 = 1;
    /// Followed by the other entries of `Program::spaces`.
    pub const FIRST_SPACE: u64 = 2;
    /// From here on, texels are numbered as they are touched.
    pub const TEXEL_SPACE: u64 = 0x8000;
    pub const ELEMENT_STRIDE: u64 = 1 << 32;
    pub const MAX_ELEMENTS: u64 = 1 << 16;
    /// An offset beyond any buffer, to which a type's size can still be added.
    pub const FAR: u64 = 1 << 31;

    pub const fn new(space: u64, offset: u64) -> u64 {
        space << 48 | offset
    }
}

/// An entry point with its specialization constants set, ready to run many times.
#[derive(Debug)]
pub struct Program {
    pub(crate) model: ExecutionModel,
    pub(crate) workgroup_size: [u32; 3],
    /// Derivatives are taken over squares of a workgroup, not over four invocations in a row.
    pub(crate) square_quads: bool,
    /// The module's own flags let floats be rearranged.
    pub(crate) fast_math: bool,
    pub(crate) has_addresses: bool,
    pub(crate) restricts_addresses: bool,
    pub(crate) registers: u32,
    pub(crate) constants: Vec<(Register, u64)>,
    pub(crate) steps: Vec<Step>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) start: u32,
    pub(crate) spaces: Vec<Space>,
    pub(crate) inputs: Vec<Interface>,
    pub(crate) outputs: Vec<Interface>,
    /// Constants that values are compared with.
    pub(crate) thresholds: Vec<(Scalar, u64)>,
}

impl Program {
    pub(crate) fn empty(model: ExecutionModel) -> Self {
        Self {
            model,
            workgroup_size: [1; 3],
            square_quads: false,
            fast_math: false,
            has_addresses: false,
            restricts_addresses: false,
            registers: 0,
            constants: vec![(ZERO, 0)],
            steps: Vec::new(),
            blocks: Vec::new(),
            start: 0,
            spaces: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            thresholds: Vec::new(),
        }
    }

    /// Whether the bindings alone make a `Restrict` buffer the same memory as one that is not.
    pub(crate) fn breaks_restrict(&self) -> bool {
        let buffers = |restrict| {
            self.spaces
                .iter()
                .filter(move |space| space.kind == SpaceKind::Storage && space.restrict == restrict)
        };
        buffers(true).any(|space| buffers(false).any(|other| other.resource == space.resource))
    }

    pub fn model(&self) -> ExecutionModel {
        self.model
    }

    pub fn workgroup_size(&self) -> [u32; 3] {
        self.workgroup_size
    }

    /// The ports that the entry point reads, each with its index in a per-vertex array and its type.
    pub fn input_ports(&self) -> impl Iterator<Item = (Port, u32, Scalar)> + '_ {
        self.inputs.iter().flat_map(|input| &input.wires).map(|wire| (wire.port, wire.vertex, wire.scalar))
    }
}

/// A variable whose memory several invocations reach.
#[derive(Debug)]
pub(crate) struct Space {
    pub name: String,
    /// Of one descriptor, if there is an array of them.
    pub layout: Arc<Layout>,
    /// `None` for memory that lasts as long as a workgroup. Else the first descriptor.
    pub resource: Option<Resource>,
    /// `None` for a runtime array of descriptors.
    pub descriptors: Option<u32>,
    pub kind: SpaceKind,
    pub restrict: bool,
    /// The offsets that are decorated `Volatile`.
    pub volatile: Vec<Range<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SpaceKind {
    Workgroup,
    /// Read-only bytes.
    Uniform,
    Storage,
    StorageImage,
    /// Any other descriptor. It has an identity and no bytes.
    Handle,
}

/// An input or output variable.
#[derive(Debug)]
pub(crate) struct Interface {
    pub variable: spirhone_ir::Id,
    pub name: String,
    pub layout: Arc<Layout>,
    pub pointer: u64,
    /// One for each scalar, in order.
    pub wires: Vec<Wire>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Wire {
    pub port: Port,
    pub vertex: u32,
    pub scalar: Scalar,
    /// The same for all invocations.
    pub shared: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Block {
    pub steps: Range<usize>,
    pub merge: Option<u32>,
    pub continue_target: Option<u32>,
    pub exit: Exit,
    pub instructions: u32,
    pub arithmetic: u32,
    /// Whether it counts toward coverage: it starts a block of the module that can be reached.
    pub counted: bool,
}

#[derive(Debug, Default)]
pub(crate) enum Exit {
    Jump(u32),
    /// A conditional branch is a switch with one case. Cases are sorted.
    Switch {
        selector: Register,
        mask: u64,
        cases: Vec<(u64, u32)>,
        default: u32,
    },
    Call {
        callee: u32,
        next: u32,
    },
    Return,
    Discard,
    /// Ends the invocation from any function.
    Halt,
    #[default]
    Unreachable,
}

/// A scalar in memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub pointer: Register,
    pub offset: u32,
    pub leaf: Leaf,
    pub physical: bool,
}

/// What an index may be.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Bound {
    /// Anything else gives a pointer to nowhere.
    Below(u64),
    /// In a buffer, a larger one gives an undefined pointer to where a driver would go.
    InBuffer(u64),
    /// Anything else is outside the buffer, where robust access applies.
    Runtime,
    /// Pointer arithmetic.
    None,
}

#[derive(Debug)]
pub(crate) enum Step {
    Copy {
        to: Register,
        from: Register,
    },
    /// Makes registers undefined.
    Forget(Range<Register>),
    Lane {
        op: LaneOp,
        to: Register,
        args: [Register; 4],
    },
    /// An operation whose result is defined if either operand is `absorbing`, as in `x & 0`.
    Absorb {
        op: LaneOp,
        to: Register,
        args: [Register; 2],
        absorbing: u64,
    },
    Select {
        to: Register,
        condition: Register,
        arms: [Register; 2],
    },
    /// A copy that is undefined for a NaN, whose bits an optimizer may change.
    FloatBits {
        to: Register,
        from: Register,
        scalar: Scalar,
    },
    Vector(Box<VectorStep>),
    Index {
        to: Register,
        base: Register,
        index: Register,
        scalar: Scalar,
        stride: u64,
        bound: Bound,
    },
    /// Counts an access if its instruction or its buffer is volatile.
    Tally {
        pointer: Register,
        flagged: bool,
        is_store: bool,
        scalars: u32,
    },
    Load {
        to: Register,
        from: Address,
    },
    Store {
        to: Address,
        from: Register,
    },
    Atomic(Box<AtomicStep>),
    ArrayLength {
        to: Register,
        pointer: Register,
        offset: u64,
        stride: u64,
    },
    /// The descriptor that a pointer leads to.
    Handle {
        to: Register,
        pointer: Register,
    },
    /// A pointer to a texel.
    Texel {
        to: Register,
        image: Register,
        at: [Register; 4],
        scalar: Scalar,
    },
    /// An image's width, height, depth, levels or samples.
    Extent {
        to: Register,
        image: Register,
        level: Register,
        which: usize,
    },
    Tile(Box<TileStep>),
    Barrier {
        subgroup: bool,
    },
    Derivative {
        op: Op,
        to: Register,
        from: Register,
        scalar: Scalar,
    },
    Group(Box<GroupStep>),
    Demote,
    IsHelper {
        to: Register,
    },
    Noise(Box<NoiseStep>),
    Effect(Box<EffectStep>),
}

/// An instruction that the evaluator computes as a whole. Results take registers in a row.
#[derive(Debug)]
pub(crate) struct VectorStep {
    pub op: Op,
    pub to: Register,
    pub results: Vec<Shape>,
    pub args: Vec<(Shape, Vec<Register>)>,
}

#[derive(Debug)]
pub(crate) struct AtomicStep {
    pub to: Register,
    pub address: Address,
    pub update: Update,
    pub value: Register,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Update {
    Keep,
    Replace,
    ReplaceIf(Register),
    Combine(LaneOp),
}

/// A pointer to one of the cooperative matrix elements that an invocation holds.
#[derive(Debug)]
pub(crate) struct TileStep {
    pub to: Register,
    pub pointer: Register,
    pub stride: Register,
    /// Bytes for each unit of the stride, and for each element.
    pub units: [u64; 2],
    /// The count of lines in memory, and their length.
    pub size: [u64; 2],
    pub component: u64,
    /// In memory without a layout, the size of the scalars there.
    pub spread: Option<u64>,
}

/// One component of a subgroup or quad operation.
#[derive(Debug)]
pub(crate) struct GroupStep {
    pub op: Op,
    pub to: Register,
    /// One register, or a ballot's four.
    pub value: Vec<Register>,
    pub scalar: Scalar,
    /// An invocation, a distance or a cluster size. For a ballot, which word of it.
    pub operand: Register,
    pub operation: GroupOperation,
    /// How a reduction combines values, and what it starts from.
    pub combine: Option<(LaneOp, u64)>,
}

/// An uninterpreted function, such as sampling. It is continuous in its float terms.
#[derive(Debug)]
pub(crate) struct NoiseStep {
    pub salt: u64,
    /// Each with a tag for its role. A term that is zero counts as absent.
    pub terms: Vec<(u32, Register, Scalar)>,
    pub results: Vec<(Register, Leaf)>,
    pub is_texture: bool,
    pub needs_quad: bool,
}

/// An instruction that is recorded, not carried out.
#[derive(Debug)]
pub(crate) struct EffectStep {
    pub op: Op,
    pub operands: Vec<(Register, Scalar)>,
    pub results: Vec<(Register, Leaf)>,
}
