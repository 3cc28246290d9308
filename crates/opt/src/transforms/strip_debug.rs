//! Removes debug info.

use spirhone_ir::{Func, Id, Module};
use spirhone_spirv::Op;

/// Removes names, sources, lines and the debug info sets. Strings stay where another non-semantic
/// instruction, such as a `DebugPrintf`, names them.
pub fn run(m: &mut Module) {
    m.clear_locations();
    m.processes.clear();
    let mut named = Vec::new();
    let mut strip = |m: &mut Module, id: Id| {
        if m[id].notes.is_some() {
            m.retain_notes(id, |m, note| !matches!(m.op(note), Op::Name | Op::MemberName));
        }
        if matches!(m.op(id), Op::ExtInst | Op::ExtInstWithForwardRefsKHR | Op::AbortKHR)
            && !m[id].is_debug_record()
        {
            named.extend_from_slice(m.args(id));
        }
    };
    for func in (0..m.function_bound() as u32).map(Func) {
        let function = m[func].clone();
        let labels: Vec<Id> = function.blocks.iter().map(|&block| m[block].label).collect();
        [function.id]
            .iter()
            .chain(&function.params)
            .chain(&function.locals)
            .chain(&labels)
            .for_each(|&id| strip(m, id));
        let mut cursor = m.body_cursor(func);
        while let Some(id) = cursor.next(m) {
            if m[id].is_debug_record() { m.remove(id) } else { strip(m, id) }
        }
    }
    let mut sections = [&mut m.globals, &mut m.trailer, &mut m.sources, &mut m.imports].map(std::mem::take);
    for section in &mut sections {
        section.retain(|&id| !m[id].is_debug_record());
        section.iter().for_each(|&id| strip(m, id));
    }
    named.sort_unstable();
    for section in &mut sections[2..] {
        section.retain(|id| named.binary_search(id).is_ok());
    }
    [m.globals, m.trailer, m.sources, m.imports] = sections;
}
