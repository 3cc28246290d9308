//! What the grammar says about each instruction.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::generated::ops::{FIRST_GLSL, OP_INFO, OP_NAMING};
use crate::{Capability, Class, Op, Operand, OperandKind, Quantifier, Requirements};

#[derive(Debug)]
pub struct OpInfo {
    /// The opcode, or the instruction's number in GLSL.std.450.
    pub opcode: u16,
    pub class: Class,
    pub has_type: bool,
    pub has_result: bool,
    /// How many required ids `operands` starts with.
    pub leading_ids: u8,
    pub tail: Tail,
    /// Without the result type and the result id, and for GLSL.std.450 without the set and the number.
    pub operands: &'static [Operand],
}

/// What follows an instruction's leading ids. Only the last two need [`walk`](crate::walk).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    None,
    /// Any number of ids.
    Ids,
    /// Any number of one-word literals.
    Literals,
    /// Operands that may all be absent.
    Optional,
    Required,
}

impl OpInfo {
    pub(crate) const fn new(
        opcode: u16,
        class: Class,
        has_type: bool,
        has_result: bool,
        operands: &'static [Operand],
    ) -> Self {
        let mut rest = operands;
        while let [Operand { kind, quantifier: Quantifier::One }, after @ ..] = rest
            && kind.is_id()
        {
            rest = after;
        }
        let tail = match rest {
            [] => Tail::None,
            [Operand { kind, quantifier: Quantifier::Variadic }] if kind.is_id() => Tail::Ids,
            [Operand { kind: OperandKind::LiteralInteger, quantifier: Quantifier::Variadic }] => {
                Tail::Literals
            }
            [Operand { quantifier: Quantifier::One, .. }, ..] => Tail::Required,
            _ => Tail::Optional,
        };
        Self {
            opcode,
            class,
            has_type,
            has_result,
            leading_ids: (operands.len() - rest.len()) as u8,
            tail,
            operands,
        }
    }
}

const fn by_number<const N: usize>(mut index: usize, end: usize) -> [Option<Op>; N] {
    let mut table = [None; N];
    let all = &Op::ALL;
    while index < end {
        table[OP_INFO[index].opcode as usize] = Some(all[index]);
        index += 1;
    }
    table
}

static BY_OPCODE: [Option<Op>; OP_INFO[FIRST_GLSL - 1].opcode as usize + 1] = by_number(0, FIRST_GLSL);
static BY_GLSL: [Option<Op>; OP_INFO[Op::COUNT - 1].opcode as usize + 1] = by_number(FIRST_GLSL, Op::COUNT);

impl Op {
    #[inline]
    pub fn from_opcode(opcode: u16) -> Option<Op> {
        *BY_OPCODE.get(usize::from(opcode))?
    }

    #[inline]
    pub fn from_glsl(number: u32) -> Option<Op> {
        *BY_GLSL.get(number as usize)?
    }

    /// Finds a core instruction by its name (`OpIAdd`) or one of its aliases.
    pub fn from_name(name: &str) -> Option<Op> {
        static BY_NAME: LazyLock<FxHashMap<&str, Op>> = LazyLock::new(|| {
            let mut map = FxHashMap::with_capacity_and_hasher(Op::COUNT, Default::default());
            for (naming, op) in OP_NAMING[..FIRST_GLSL].iter().zip(Op::ALL) {
                map.extend(naming.all_names().map(|name| (name, op)));
            }
            map
        });
        BY_NAME.get(name).copied()
    }

    #[inline]
    pub const fn is_glsl(self) -> bool {
        self as usize >= FIRST_GLSL
    }

    #[inline]
    pub const fn info(self) -> &'static OpInfo {
        &OP_INFO[self as usize]
    }

    /// `OpIAdd` for a core instruction, `FAbs` for one of GLSL.std.450.
    pub fn name(self) -> &'static str {
        OP_NAMING[self as usize].name.text()
    }

    pub fn requirements(self) -> &'static Requirements {
        OP_NAMING[self as usize].requirements()
    }

    pub fn capabilities(self) -> &'static [Capability] {
        self.requirements().capabilities()
    }

    pub fn extensions(self) -> impl Iterator<Item = &'static str> {
        self.requirements().extensions()
    }
}
