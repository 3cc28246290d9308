//! What earlier instructions say about how later operands are spelled.

use super::id_map::IdMap;
use super::number::NumberType;
use crate::{ExtSet, Op, decode_string};

#[derive(Clone, Copy, Default)]
enum Fact {
    #[default]
    None,
    /// A scalar type, or a value of one.
    Number(NumberType),
    Import(ExtSet),
}

#[derive(Default)]
pub(super) struct Facts(IdMap<Fact>);

impl Facts {
    /// `operands` includes the result type and id.
    #[inline(always)]
    pub(super) fn record(&mut self, op: Op, operands: &[u32]) {
        let info = op.info();
        match operands {
            &[ty, id, ..] if info.has_type => *self.0.entry(id) = self.0.get(ty),
            _ if info.has_result => self.declare(op, operands),
            _ => {}
        }
    }

    fn declare(&mut self, op: Op, operands: &[u32]) {
        let (id, fact) = match (op, operands) {
            (Op::TypeInt, &[id, width, signed]) => (id, Fact::Number(NumberType::int(width, signed != 0))),
            (Op::TypeFloat, &[id, width, ref encoding @ ..]) => {
                (id, Fact::Number(NumberType::float(width, encoding.first().copied())))
            }
            (Op::ExtInstImport, &[id, ref name @ ..]) => {
                (id, Fact::Import(ExtSet::from_name(&decode_string(name))))
            }
            _ => return,
        };
        *self.0.entry(id) = fact;
    }

    pub(super) fn number_type(&self, id: u32) -> Option<NumberType> {
        if let Fact::Number(ty) = self.0.get(id) { Some(ty) } else { None }
    }

    pub(super) fn import(&self, id: u32) -> Option<ExtSet> {
        if let Fact::Import(set) = self.0.get(id) { Some(set) } else { None }
    }
}

/// Whether the operands after an instruction's set and number are those of an extended instruction.
pub(super) fn is_extended(op: Op) -> bool {
    matches!(op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR)
}
