//! Walks and edits that several transformations share.

use spirhone_ir::{Func, Id, Module};

/// The definition of `func`, its parameters and locals, and each block's label and instructions.
pub fn in_function(m: &Module, func: Func) -> impl Iterator<Item = Id> + '_ {
    let function = &m[func];
    let blocks = function.blocks.iter().flat_map(|&block| [m[block].label].into_iter().chain(m.insts(block)));
    [&function.id].into_iter().chain(&function.params).chain(&function.locals).copied().chain(blocks)
}

/// Every instruction of the module, apart from notes and locations.
pub fn everything(m: &Module) -> impl Iterator<Item = Id> + '_ {
    let sections = [&m.imports, &m.memory_model, &m.entry_points, &m.execution_modes, &m.sources, &m.globals];
    let functions = m.functions().flat_map(|func| in_function(m, func));
    sections.into_iter().flatten().copied().chain(functions).chain(m.trailer.iter().copied())
}
