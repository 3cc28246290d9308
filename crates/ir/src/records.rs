//! The debug records in a block, for edits that take away what they describe.
//!
//! A debugger shows the last `DebugValue` that ran. So one that can no longer be true is not
//! dropped, which would leave the value before it on show, but says that the value is gone.

use spirhone_spirv::debug_info::DEBUG_VALUE;

use crate::{Block, Id, Module, Traits};

impl Module {
    /// The instruction number of a debug record.
    #[inline]
    pub fn record_kind(&self, id: Id) -> Option<u32> {
        self[id].is_debug_record().then(|| self.lits(id)[0])
    }

    /// Makes a `DebugValue` undefined, and removes any other record. Returns whether it stays.
    pub fn forget_record(&mut self, record: Id) -> bool {
        let is_global = |&id: &Id| self[id].block.is_none();
        if let (Some(DEBUG_VALUE), [_, _, value, rest @ ..]) = (self.record_kind(record), self.args(record))
            && rest.iter().all(is_global)
            && !self.traits(self.ty(*value)).intersects(Traits::OPAQUE | Traits::STORAGE_ONLY)
        {
            let undef = self.undef(self.ty(*value));
            self.set_arg(record, 2, undef);
            return true;
        }
        self.remove(record);
        false
    }

    /// Says before `anchor` that the variables which `block` may have changed are unknown. The
    /// block is about to go, or to run unconditionally.
    pub fn forget_records_of(&mut self, block: Block, anchor: Id) {
        let mut cursor = self.cursor(block);
        while let Some(id) = cursor.next(self).filter(|_| !self.imports.is_empty()) {
            if self[id].is_debug_record() && self.forget_record(id) {
                self.move_before(anchor, id);
            }
        }
    }
}
