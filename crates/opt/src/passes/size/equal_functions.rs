//! Makes the calls of equal functions go to one of them.

use rustc_hash::FxHashMap;
use spirhone_ir::{Block, Flags, Func, Id, Module, Table};

use super::calls::{self, Sites};
use crate::analysis::CallGraph;

/// Returns whether a function is no longer called.
pub fn run(m: &mut Module, calls: &CallGraph) -> bool {
    let (sites, mut numbers) = (Sites::find(m, calls), Table::default());
    let mut first_with: FxHashMap<Vec<u32>, Id> = FxHashMap::default();
    let mut changed = false;
    // Callees first, so that callers which differ only in equal callees are equal in turn.
    for &func in &calls.order {
        if calls::is_internal(m, calls, func) {
            let first = *first_with.entry(spelling(m, func, &mut numbers)).or_insert(m[func].id);
            changed |= first != m[func].id;
            sites.of(func).iter().for_each(|&call| m.set_arg(call, 0, first));
        }
    }
    changed
}

/// All that a function means, with its values numbered in order. Names and debug info are left out.
fn spelling(m: &Module, func: Func, numbers: &mut Table<Id, u32>) -> Vec<u32> {
    let function = &m[func];
    let declared = || [&function.id].into_iter().chain(&function.params).chain(&function.locals).copied();
    let all = || declared().chain(m.body(func)).filter(|&id| !m[id].is_debug_record());
    numbers.clear();
    all().zip(1..).for_each(|(id, number)| numbers.set(id, number));
    let mut words = Vec::new();
    let mut list = |items: &mut dyn Iterator<Item = u32>| {
        let start = words.len();
        words.extend(items);
        words.push((words.len() - start) as u32);
    };
    let name = |&id: &Id| if numbers.get(id) == 0 { [0, id.0] } else { [1, numbers.get(id)] };
    for id in all() {
        let marks = (m[id].flags & Flags::MEANING).bits().into();
        list(&mut [m.op(id) as u32, m.ty(id).0, marks, m.decorations(id).count() as u32].into_iter());
        list(&mut m.args(id).iter().flat_map(name));
        list(&mut m.lits(id).iter().copied());
        for decoration in m.decorations(id) {
            list(&mut [decoration.kind.0].iter().chain(decoration.lits).copied());
            list(&mut decoration.args.iter().flat_map(name));
        }
    }
    for &block in &function.blocks {
        let data = &m[block];
        let place = |&block: &Block| if block.is_none() { 0 } else { m[block].at.index + 1 };
        list(&mut data.preds().iter().map(place));
        list(&mut data.succs().iter().chain(&[data.merge(), data.continue_target()]).map(place));
        list(&mut data.is_header().then(|| m.merge_control(block)).into_iter().flatten().copied());
    }
    words
}
