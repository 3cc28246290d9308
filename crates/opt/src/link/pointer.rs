//! Follows access chains into varyings.

use spirhone_ir::{Id, Module};

use super::varying::{Facts, Piece, Varying};

/// What a pointer is known to point to.
#[derive(Clone, Copy, Default)]
pub struct Pointer {
    /// One more than the varying's index. Zero for any other value.
    pub varying: u16,
    pub is_output: bool,
    pub pieces: (u16, u16),
    pub depth: u8,
    pub lane: Option<u8>,
    pub lacks_vertex: bool,
    pub is_dynamic: bool,
    pub vertex: Id,
}

impl Pointer {
    pub fn to(varying: &Varying, index: usize, is_output: bool) -> Self {
        Self {
            varying: index as u16 + 1,
            is_output,
            pieces: (varying.pieces.start as u16, varying.pieces.end as u16),
            lacks_vertex: varying.vertices.is_some(),
            is_dynamic: varying.is(Facts::OPEN_ENDED),
            ..Self::default()
        }
    }

    pub fn index(mut self, m: &Module, pieces: &[Piece], index: Id) -> Self {
        if std::mem::take(&mut self.lacks_vertex) {
            return Self { vertex: index, ..self };
        }
        let (depth, within) = (usize::from(self.depth), &pieces[self.pieces.0.into()..self.pieces.1.into()]);
        let dynamic = Self { is_dynamic: true, ..self };
        let Some(index) = m.constant_index(index).filter(|_| !self.is_dynamic) else { return dynamic };
        if depth == within[0].path.len() {
            return if index < within[0].lanes() {
                Self { lane: Some(index as u8), ..self }
            } else {
                dynamic
            };
        }
        let start = self.pieces.0 + within.partition_point(|piece| piece.path[depth] < index) as u16;
        let end = self.pieces.0 + within.partition_point(|piece| piece.path[depth] <= index) as u16;
        if start < end { Self { pieces: (start, end), depth: self.depth + 1, ..self } } else { dynamic }
    }
}
