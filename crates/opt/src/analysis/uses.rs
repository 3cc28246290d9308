//! How each value of the current function is used, as of the last removal of dead code.
//!
//! Later edits leave the counts inexact. They may decide whether a rewrite pays, never whether it is sound.

use spirhone_ir::{Id, Table};

#[derive(Clone, Copy, Default)]
pub struct Use {
    pub count: u32,
    /// One bit for each scalar leaf that something needs.
    pub leaves: u32,
}

#[derive(Default)]
pub struct Uses(Table<Id, Use>);

impl Uses {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    #[inline(always)]
    pub fn count(&self, value: Id) -> u32 {
        self.0.get(value).count
    }

    #[inline(always)]
    pub fn leaves(&self, value: Id) -> u32 {
        self.0.get(value).leaves
    }

    #[inline(always)]
    pub fn of(&mut self, value: Id) -> &mut Use {
        self.0.entry(value)
    }

    pub fn set_count(&mut self, value: Id, count: u32) {
        self.of(value).count = count;
    }

    /// `heir` is about to replace `value`.
    #[inline]
    pub fn inherit(&mut self, heir: Id, value: Id) {
        self.of(heir).count += self.count(value);
    }
}
