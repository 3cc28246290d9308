//! Moves access chains, and loads of memory that cannot change, into the branch that uses them.

use spirhone_ir::{Block, Func, Id, Module, Table, Traits};
use spirhone_spirv::{Decoration, Op, StorageClass};

use super::edit::{bodies, held, is_chain};

/// How far up the dominator tree a search goes, before the value stays where it is.
const MAX_STEPS: usize = 64;

pub fn run(m: &mut Module) {
    let mut sinker = Sinker::default();
    bodies(m).into_iter().for_each(|func| sinker.function(m, func));
}

#[derive(Default)]
struct Sinker {
    /// For each value, a block that dominates its uses so far.
    needed_in: Table<Id, Block>,
    /// The pointers into read-only memory.
    is_constant: Table<Id, bool>,
    /// What was last moved to each block, which saves a walk over its phis.
    first: Table<Block, Id>,
}

impl Sinker {
    fn function(&mut self, m: &mut Module, func: Func) {
        let body: Vec<Id> = m.body(func).collect();
        for &id in &body {
            if is_chain(m, id) {
                self.is_constant.set(id, self.reads_constant(m, id));
            } else if m.op(id) == Op::Phi {
                m.args(id)
                    .iter()
                    .zip(m[m[id].block].preds())
                    .for_each(|(&arg, &pred)| self.need(m, arg, pred));
            }
        }
        for &id in body.iter().rev() {
            if m.op(id) == Op::Phi || m[id].is_debug_record() {
                continue;
            }
            let moves = is_chain(m, id)
                || (m.op(id) == Op::Load && m.lits(id).is_empty() && self.reads_constant(m, id));
            if let Some(target) = self.target(m, id).filter(|_| moves) {
                let first = std::mem::replace(self.first.entry(target), id);
                m.move_before(first.get().unwrap_or_else(|| m.first_after_phis(target)), id);
            }
            m.args(id).iter().for_each(|&arg| self.need(m, arg, m[id].block));
        }
        for id in body {
            if m[id].is_debug_record()
                && m.args(id).iter().any(|&arg| !m.dominates(m[arg].block, m[id].block))
            {
                m.remove(id);
            }
        }
    }

    /// Whether the first argument of `id` points into memory that nothing writes.
    fn reads_constant(&self, m: &Module, id: Id) -> bool {
        use StorageClass as S;
        let base = m.arg(id, 0);
        self.is_constant.get(base)
            || (m.op(base) == Op::Variable
                && matches!(S(m.lits(base)[0]), S::Uniform | S::UniformConstant | S::PushConstant)
                && !m.traits(held(m, base)).intersects(Traits::BUFFER_BLOCK | Traits::VOLATILE)
                && !m.has_decoration(base, Decoration::Volatile))
    }

    fn need(&mut self, m: &Module, value: Id, block: Block) {
        let start = self.needed_in.get(value).get().unwrap_or(block);
        let common = upwards(m, start).find(|&above| m.dominates(above, block));
        self.needed_in.set(value, common.unwrap_or(m[value].block));
    }

    /// A block in a selection below `id`, and in no further loop.
    fn target(&self, m: &Module, id: Id) -> Option<Block> {
        let home = m[m[id].block].at;
        let target = upwards(m, self.needed_in.get(id)).find(|&block| m[block].at.in_loop == home.in_loop)?;
        (m[target].at.depth > home.depth && m.available_before(id, target)).then_some(target)
    }
}

fn upwards(m: &Module, block: Block) -> impl Iterator<Item = Block> + '_ {
    std::iter::successors(block.get(), |&block| m[block].at.idom.get()).take(MAX_STEPS)
}
