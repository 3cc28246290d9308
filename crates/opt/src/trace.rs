//! What a run records about itself, when asked.

use std::time::{Duration, Instant};

use spirhone_ir::{Func, Module, Verifier};

/// The totals of one pass, over all functions and rounds.
#[derive(Clone, Debug, Default)]
pub struct PassTotal {
    pub name: &'static str,
    pub runs: u32,
    pub time: Duration,
    /// Instructions removed, less those added.
    pub removed: i64,
}

#[derive(Default)]
pub struct Trace {
    /// Sums up each pass in `totals`.
    pub measures: bool,
    /// Keeps the module as each pass that changed it left it.
    pub keeps_snapshots: bool,
    /// Verifies the module after each pass.
    pub checks: bool,
    pub totals: Vec<PassTotal>,
    pub snapshots: Vec<(&'static str, Vec<u32>)>,
    /// The first pass that broke the module, and how.
    pub fault: Option<String>,
    /// The pass at hand may leave operands unresolved.
    pub(crate) expects_aliases: bool,
    verifier: Verifier,
}

impl Trace {
    pub fn clear(&mut self) {
        self.totals.clear();
        self.snapshots.clear();
        self.fault = None;
    }

    /// Runs a pass over the module.
    #[inline]
    pub fn pass<R: Default>(
        &mut self,
        name: &'static str,
        m: &mut Module,
        pass: impl FnOnce(&mut Module) -> R,
    ) -> R {
        self.run(name, m, None, pass)
    }

    /// Runs a pass over one function. To count the whole module for each would be quadratic.
    #[inline]
    pub fn pass_on<R: Default>(
        &mut self,
        name: &'static str,
        m: &mut Module,
        func: Func,
        pass: impl FnOnce(&mut Module) -> R,
    ) -> R {
        self.run(name, m, Some(func), pass)
    }

    /// The module's size plus all that passes are known to have removed, which stays the same unless a pass
    /// over one function changes another.
    pub(crate) fn balance(&self, m: &Module) -> i64 {
        if self.measures {
            size(m, None) + self.totals.iter().map(|total| total.removed).sum::<i64>()
        } else {
            0
        }
    }

    /// Credits the pass `name` with what has gone unseen since [`Self::balance`].
    pub(crate) fn settle(&mut self, name: &str, m: &Module, balance: i64) {
        let unseen = balance - self.balance(m);
        self.totals.iter_mut().filter(|total| total.name == name).for_each(|total| total.removed += unseen);
    }

    #[inline]
    fn run<R: Default>(
        &mut self,
        name: &'static str,
        m: &mut Module,
        only: Option<Func>,
        pass: impl FnOnce(&mut Module) -> R,
    ) -> R {
        if self.fault.is_some() {
            return R::default();
        }
        let start = self.measures.then(|| (size(m, only), Instant::now()));
        let result = pass(m);
        if self.measures || self.keeps_snapshots || self.checks {
            self.record(name, m, only, start);
        }
        result
    }

    #[cold]
    fn record(
        &mut self,
        name: &'static str,
        m: &mut Module,
        only: Option<Func>,
        start: Option<(i64, Instant)>,
    ) {
        if let Some((before, start)) = start {
            let time = start.elapsed();
            let index = self.totals.iter().position(|total| total.name == name).unwrap_or(self.totals.len());
            self.totals.resize(self.totals.len().max(index + 1), PassTotal { name, ..PassTotal::default() });
            let total = &mut self.totals[index];
            (total.runs, total.time, total.removed) =
                (total.runs + 1, total.time + time, total.removed + before - size(m, only));
        }
        if !self.checks && !self.keeps_snapshots {
            return;
        }
        // On a copy, so that a watched run gives the same bytes as any other.
        let mut copy = m.clone();
        if self.expects_aliases {
            m.functions().for_each(|func| copy.resolve_body(func));
        }
        if self.checks {
            self.fault = self.verifier.verify(&mut copy).err().map(|fault| format!("after {name}: {fault}"));
        }
        if self.keeps_snapshots && self.fault.is_none() {
            let words =
                copy.write().ok().filter(|words| self.snapshots.last().is_none_or(|last| last.1 != *words));
            self.snapshots.extend(words.map(|words| (name, words)));
        }
    }
}

fn size(m: &Module, only: Option<Func>) -> i64 {
    let headers = |func: Func| m[func].blocks.iter().filter(|&&block| m[block].is_header()).count();
    let body = |func| m.body(func).filter(|&id| !m[id].is_debug_record()).count();
    let size = |func: Func| (m[func].locals.len() + body(func) + headers(func)) as i64;
    only.map_or_else(|| m.functions().map(size).sum(), size)
}
