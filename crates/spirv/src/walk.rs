//! The one walk over an instruction's operands, which tells ids from literals.

use crate::operand::bits;
use crate::words::ends_string;
use crate::{Category, Op, Operand, OperandKind, Quantifier};

/// A source of operand words. Ids and literals may come from one stream or from two.
pub trait Cursor {
    /// Is a word of this sort left? Asked before every `id` and `literal`.
    fn has(&self, is_id: bool) -> bool;
    fn id(&mut self);
    fn literal(&mut self) -> u32;
    /// The words in an `OpConstant`'s value or in an `OpSwitch`'s case.
    fn number_words(&self) -> usize;
    /// Announces the operand whose words come next. The halves of a pair are announced one by one, and a
    /// case as a `LiteralContextDependentNumber`.
    fn enter(&mut self, _kind: OperandKind) {}
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OperandError {
    #[error("an operand of kind {} is missing or cut short", .0.name())]
    Missing(OperandKind),
    #[error("unknown {} {}", .0.name(), .1)]
    UnknownEnumerant(OperandKind, u32),
    #[error("unknown opcode {0}")]
    UnknownOpcode(u32),
}

/// Takes from `cursor` the words that `operands` describe. The caller checks for words left over.
pub fn walk(operands: &[Operand], cursor: &mut impl Cursor) -> Result<(), OperandError> {
    for &Operand { kind, quantifier } in operands {
        let starts_with_id = kind.is_id()
            || matches!(kind, OperandKind::PairIdRefIdRef | OperandKind::PairIdRefLiteralInteger);
        while quantifier == Quantifier::One || cursor.has(starts_with_id) {
            operand(kind, cursor)?;
            if quantifier != Quantifier::Variadic {
                break;
            }
        }
    }
    Ok(())
}

#[inline]
fn operand(kind: OperandKind, cursor: &mut impl Cursor) -> Result<(), OperandError> {
    use OperandKind::*;
    match kind {
        PairIdRefIdRef => id(IdRef, cursor).and_then(|()| id(IdRef, cursor)),
        PairIdRefLiteralInteger => id(IdRef, cursor).and_then(|()| literal(LiteralInteger, cursor)),
        PairLiteralIntegerIdRef => {
            literal(LiteralContextDependentNumber, cursor).and_then(|()| id(IdRef, cursor))
        }
        _ if kind.is_id() => id(kind, cursor),
        _ => literal(kind, cursor),
    }
}

#[inline]
fn id(kind: OperandKind, cursor: &mut impl Cursor) -> Result<(), OperandError> {
    if !cursor.has(true) {
        return Err(OperandError::Missing(kind));
    }
    cursor.enter(kind);
    cursor.id();
    Ok(())
}

/// Recurses into parameters only as deep as the grammar nests them.
fn literal<C: Cursor>(kind: OperandKind, cursor: &mut C) -> Result<(), OperandError> {
    let next = |cursor: &mut C| match cursor.has(false) {
        true => Ok(cursor.literal()),
        false => Err(OperandError::Missing(kind)),
    };
    let parameters = |value, cursor: &mut C| {
        let enumerant = kind.enumerant(value).ok_or(OperandError::UnknownEnumerant(kind, value))?;
        walk(enumerant.parameters(), cursor)
    };
    if !cursor.has(false) {
        return Err(OperandError::Missing(kind));
    }
    cursor.enter(kind);
    let mut word = cursor.literal();
    match (kind, kind.category()) {
        (_, Category::ValueEnum) => parameters(word, cursor),
        (_, Category::BitEnum) => bits(word).try_for_each(|bit| parameters(bit, cursor)),
        (OperandKind::LiteralString, _) => {
            while !ends_string(word) {
                word = next(cursor)?;
            }
            Ok(())
        }
        (OperandKind::LiteralContextDependentNumber, _) => {
            (1..cursor.number_words()).try_for_each(|_| next(cursor).map(drop))
        }
        (OperandKind::LiteralSpecConstantOpInteger, _) => {
            let op =
                u16::try_from(word).ok().and_then(Op::from_opcode).filter(|&op| op != Op::SpecConstantOp);
            walk(op.ok_or(OperandError::UnknownOpcode(word))?.info().operands, cursor)
        }
        _ => Ok(()),
    }
}
