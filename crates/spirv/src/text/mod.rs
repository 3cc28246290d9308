//! The assembly syntax of spirv-as and spirv-dis.

pub(crate) mod assemble;
pub(crate) mod disassemble;
mod facts;
mod float;
pub(crate) mod lexer;
mod names;
pub(crate) mod number;
mod table;

/// Text tools keep tables indexed by id, so they refuse larger ids. SPIR-V's own limit is 4,194,303.
const ID_LIMIT: u32 = 1 << 24;

/// The entry for `id` in a table that grows on demand.
#[inline(always)]
fn slot<T: Clone + Default>(table: &mut Vec<T>, id: u32) -> &mut T {
    #[cold]
    fn grow<T: Clone + Default>(table: &mut Vec<T>, id: u32) {
        table.resize(id as usize + 128, T::default());
    }
    if table.len() <= id as usize {
        grow(table, id);
    }
    &mut table[id as usize]
}
