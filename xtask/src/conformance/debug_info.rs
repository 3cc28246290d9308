//! Checks that debug info does not change the code that comes out.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, bail};
use spirhone::{Optimizer, Options};
use spirhone_ir::{Flags, Id, Module};

/// Optimizing and then stripping must give the instructions of stripping and then optimizing.
pub fn check(words: &[u32], flags: &[String]) -> Result<()> {
    // Separate runs, since one run always strips first.
    let optimize = |words: &[u32]| Optimizer::new(Options::parse(flags)?).run(words);
    let strip = |words: &[u32]| Optimizer::new(Options::parse(["--strip-debug"])?).run(words);
    let hasher = RandomState::new();
    let with = code(&Module::read(&strip(&optimize(words)?)?)?, &hasher);
    let without = code(&Module::read(&optimize(&strip(words)?)?)?, &hasher);
    if let Some((at, (with, without))) = with.iter().zip(&without).enumerate().find(|(_, (a, b))| a != b) {
        bail!("[{}] debug info changes instruction {at} from `{without}` to `{with}`", flags.join(" "));
    }
    Ok(())
}

/// The function bodies, in a form that does not depend on the order of the globals: debug info
/// adds types and constants. A type or constant is a hash of its parts, and other ids count up.
fn code(m: &Module, hasher: &RandomState) -> Vec<String> {
    let mut names: HashMap<Id, u64> = HashMap::new();
    for &id in m.globals.iter().filter(|&&id| m.storage_class(m.ty(id)).is_none()) {
        let parts: Vec<_> =
            m.args(id).iter().chain([&m.ty(id)]).map(|part| names.get(part).copied()).collect();
        names.insert(id, hasher.hash_one((m.op(id).name(), parts, m.lits(id))));
    }
    let (mut lines, mut count) = (Vec::new(), 0);
    for func in m.functions() {
        let blocks = m[func].blocks.iter().flat_map(|&block| m.insts(block));
        for id in m[func].locals.iter().copied().chain(blocks) {
            let targets = if m[id].next().is_none() && m.terminator(m[id].block) == id {
                m[m[id].block].succs().iter().map(|&succ| m[succ].label).collect()
            } else {
                Vec::new()
            };
            let ids = [id, m.ty(id)].into_iter().chain(m.args(id).iter().copied()).chain(targets);
            let mut name = |id| {
                *names.entry(id).or_insert_with(|| {
                    count += 1;
                    count
                })
            };
            let ids: Vec<u64> = ids.map(&mut name).collect();
            let marks = (m[id].flags & Flags::MEANING).bits();
            lines.push(format!("{} {ids:x?} {:?} {marks}", m.op(id).name(), m.lits(id)));
        }
    }
    lines.push("the end".into());
    lines
}
