//! The tree of a generated program.
//!
//! The tree stays a well-defined program when a statement is deleted or an expression is replaced by any
//! value of its type, which is all that shrinking does. Two things make that so. What guards against
//! undefined behaviour is `pinned`. And names bind late: a variable that has lost its definition reads
//! as a constant, and a jump that has lost its target is left out.

use crate::types::{BOOL, Ty};

#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) stage: Stage,
    /// The minor version of SPIR-V 1.
    pub(crate) version: u32,
    /// Whether blocks that nothing branches to keep their code, or end in `OpUnreachable`.
    pub(crate) keeps_dead_code: bool,
    pub(crate) variables: Vec<Variable>,
    /// Callees come before their callers, and the entry point is last.
    pub(crate) functions: Vec<Function>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compute { invocations: u32 },
    Vertex,
    Fragment,
}

impl Stage {
    /// How many invocations share a buffer. Each owns one slot of it.
    pub fn slots(self) -> u32 {
        match self {
            Stage::Compute { invocations } => invocations,
            Stage::Vertex => 1,
            Stage::Fragment => 4,
        }
    }
}

/// An index into `Program::variables`.
pub type Var = usize;

/// Names a construct, as the target of jumps.
pub type Label = u32;

#[derive(Clone, Debug)]
pub struct Variable {
    pub ty: Ty,
    pub storage: Storage,
    pub has_initializer: bool,
    pub decorations: Vec<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// An SSA value, defined once.
    Value,
    /// A variable that is emitted in SSA form, with phis and inserts.
    Register,
    /// An access chain into another variable, computed once.
    Chain(Var),
    Function,
    PointerParameter,
    Private,
    /// One slot per invocation.
    Workgroup,
    /// Workgroup memory that only `Kind::Broadcast` touches.
    Mailbox,
    /// One slot per invocation.
    Buffer,
    /// A buffer that all invocations update with commuting atomics.
    Counters,
    /// A runtime array of this type, whose indices may be out of bounds.
    Unsized,
    Uniform,
    PushConstant,
    Input,
    Output,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub parameters: Vec<Var>,
    pub control: &'static str,
    pub body: Block,
    pub result: Option<Expr>,
}

pub type Block = Vec<Stmt>;

#[derive(Clone, Debug)]
pub enum Stmt {
    Store {
        place: Expr,
        value: Expr,
    },
    Copy {
        to: Expr,
        from: Expr,
    },
    /// Defines a variable of `Storage::Chain`.
    Chain {
        name: Var,
        place: Expr,
    },
    Evaluate(Expr),
    Barrier {
        waits: bool,
        semantics: u32,
    },
    Demote,
    If {
        label: Label,
        condition: Expr,
        control: &'static str,
        then: Block,
        otherwise: Block,
    },
    Switch {
        label: Label,
        selector: Expr,
        cases: Vec<Case>,
    },
    Loop(Box<Loop>),
    Jump {
        to: Jump,
        unless: Option<Test>,
    },
    Return(Option<Expr>),
    Discard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Jump {
    Break(Label),
    Continue(Label),
}

/// Control goes on while `condition` equals `expected`.
#[derive(Clone, Debug)]
pub struct Test {
    pub condition: Expr,
    pub expected: bool,
}

#[derive(Clone, Debug)]
pub struct Case {
    /// Empty for the default.
    pub literals: Vec<i64>,
    pub body: Block,
    pub falls_through: bool,
}

/// `init; loop { head; top?; body; continuing { tail; bottom? } }`
#[derive(Clone, Debug)]
pub struct Loop {
    pub label: Label,
    pub layout: Layout,
    pub control: &'static str,
    pub init: Block,
    pub head: Block,
    pub top: Option<Test>,
    pub body: Block,
    pub tail: Block,
    pub bottom: Option<Test>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    EmptyHeader,
    /// The header holds `head` and `top`, which are free of branches.
    TestInHeader,
    /// The header holds the whole loop, which is free of branches.
    SingleBlock,
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub ty: Ty,
    pub kind: Kind,
    pub args: Vec<Expr>,
    /// The program relies on this node. Shrinking may only change arguments that are not pinned.
    pub pinned: bool,
    /// Random bits that choose among equivalent ways to write the node.
    pub style: u8,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// An integer or the bits of an `f64`, in every lane. An aggregate's leaves count up from it.
    Constant(u64),
    SpecConstant {
        id: u32,
        default: u64,
    },
    Undefined,
    /// An opcode, operands that come before the arguments, and literals that come after them.
    Op(&'static str, &'static str, Vec<u32>),
    /// The part of a variable that the arguments index, or its value.
    Place(Var),
    /// Arguments: a place and an operand.
    Atomic {
        opcode: &'static str,
        semantics: u32,
    },
    /// A place in another invocation's slot, read between two barriers.
    Neighbour {
        distance: u32,
    },
    /// The first invocation's argument, passed through this mailbox.
    Broadcast(Var),
    /// The type is ignored where the function returns nothing.
    Call(usize),
    /// `args[0] ? args[1] : args[2]`, with branches and a phi.
    Choose,
    /// `||` (decided by true) or `&&` (decided by false), with a branch and a phi.
    ShortCircuit {
        decided_by: bool,
    },
    /// Samples the texture at the argument.
    Sample {
        implicit_lod: bool,
    },
    /// The index of the invocation's slot.
    Slot,
}

impl Expr {
    pub fn new(ty: &Ty, kind: Kind, args: Vec<Expr>) -> Expr {
        Expr { ty: ty.clone(), kind, args, pinned: false, style: 0 }
    }

    pub fn op(opcode: &'static str, ty: &Ty, args: Vec<Expr>) -> Expr {
        Expr::new(ty, Kind::Op(opcode, "", Vec::new()), args)
    }

    /// An instruction of GLSL.std.450.
    pub fn glsl(name: &'static str, ty: &Ty, args: Vec<Expr>) -> Expr {
        Expr::new(ty, Kind::Op("OpExtInst", name, Vec::new()), args)
    }

    pub fn number(ty: &Ty, number: i64) -> Expr {
        let payload = if let Ty::Lanes(scalar, _) = ty { scalar.encode(number) } else { number as u64 };
        Expr::new(ty, Kind::Constant(payload), Vec::new())
    }

    pub fn boolean(value: bool) -> Expr {
        Expr::number(&BOOL, value.into())
    }

    pub fn pin(mut self) -> Expr {
        self.pinned = true;
        self
    }

    /// Pins the node and everything below it.
    pub fn freeze(mut self) -> Expr {
        self.args = self.args.into_iter().map(Expr::freeze).collect();
        self.pin()
    }

    /// Applies an operation with a constant, to bring the value into a range.
    pub fn guard(self, opcode: &'static str, number: i64) -> Expr {
        let ty = self.ty.clone();
        Expr::op(opcode, &ty, vec![self, Expr::number(&ty, number).pin()]).pin()
    }

    pub fn as_constant(&self) -> Option<u64> {
        if let Kind::Constant(payload) = self.kind { Some(payload) } else { None }
    }
}
