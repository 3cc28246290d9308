//! What all passes share while they work on one module.

use spirhone_ir::cfg::Cloner;
use spirhone_ir::{Id, Module};

use crate::analysis::{FloatModes, KnownBits, Memory, Uses};
use crate::{Goal, Settings, Work};

/// Inlining and unrolling may add this many instructions to any module, and by default this many for each
/// one of the input. With these, the copies fit the bound on memory.
const FREE_GROWTH: usize = 60_000;
const GROWTH: u32 = 1;
/// Legalization must inline what it can, whatever that takes.
const LEGAL_GROWTH: u32 = 200;

/// Why a pass left an instruction as it was.
#[derive(Clone, Debug)]
pub struct Remark {
    /// A store, a call, or the label of a loop's header.
    pub subject: Id,
    pub reason: &'static str,
}

#[derive(Default)]
pub struct Context {
    pub settings: Settings,
    pub work: Work,
    pub goal: Goal,
    pub floats: FloatModes,
    pub memory: Memory,
    pub bits: KnownBits,
    pub cloner: Cloner,
    pub uses: Uses,
    /// `None` unless someone asks for remarks.
    pub remarks: Option<Vec<Remark>>,
    growth_left: usize,
}

impl Context {
    pub fn begin(&mut self, m: &Module, work: Work, goal: Goal) {
        (self.work, self.goal) = (work, goal);
        self.floats = FloatModes::of(m, self.settings.fast_math);
        self.memory.begin_module(m);
        self.bits.begin_module();
        self.growth_left = FREE_GROWTH;
    }

    /// Raises the growth budget for `size` instructions of input.
    pub fn allow_growth_for(&mut self, size: usize) {
        let least = if self.goal == Goal::Legality { LEGAL_GROWTH } else { 0 };
        let each = self.settings.max_growth.unwrap_or(GROWTH).max(least) as usize;
        self.growth_left = self.growth_left.saturating_add(size.saturating_mul(each));
    }

    /// Takes `instructions` from the growth budget, if it has that many left.
    pub fn try_grow(&mut self, instructions: usize) -> bool {
        self.growth_left.checked_sub(instructions).map(|left| self.growth_left = left).is_some()
    }

    #[inline]
    pub fn does(&self, work: Work) -> bool {
        self.work.intersects(work)
    }

    pub fn remark(&mut self, subject: Id, reason: &'static str) {
        if let Some(remarks) = &mut self.remarks {
            remarks.push(Remark { subject, reason });
        }
    }
}
