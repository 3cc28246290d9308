//! Rewrites the accesses, down the dominator tree.

use smallvec::SmallVec;
use spirhone_ir::{Block, Flags, Func, Id, Module};
use spirhone_spirv::Op;

use super::{Fate, NodeId, Promoter, Target};
use crate::debug;

/// A declaration describes this many members of a split aggregate.
const MAX_DESCRIBED: u32 = 256;

impl Promoter {
    pub(super) fn rename(&mut self, m: &mut Module, func: Func) -> bool {
        if self.nodes.iter().all(|node| node.fate == Fate::Untouched) {
            return false;
        }
        for node in self.nodes.iter_mut().filter(|node| node.fate == Fate::Variable) {
            node.new_variable = m.add_local(func, node.ty);
            (m[node.new_variable].flags, m[node.new_variable].notes) =
                (m[node.variable].flags, m[node.variable].notes);
        }
        self.definitions.clear();
        self.definitions.push((Block::NONE, Id::NONE, 0));
        let mut order = std::mem::take(&mut self.order);
        m.dominator_order(func, &mut order);
        let start = m[m[func].entry()].first();
        let start = m.emit_before(start, Op::Nop, Id::NONE, &[], &[]);
        for &block in &order {
            self.enter(m, block);
            let (first, end) = self.spans.get(block);
            for index in first..end {
                let (id, target) = self.accesses[index as usize];
                self.rewrite(m, id, target, start);
            }
            self.leave(m, block);
        }
        m.remove(start);
        self.order = order;
        for node in self.nodes[1..].iter().filter(|node| node.parent == 0 && node.fate != Fate::Untouched) {
            m.discard(node.variable);
        }
        true
    }

    fn enter(&mut self, m: &mut Module, block: Block) {
        let mut phi = m[block].first();
        let mut after_phis = Id::NONE;
        while m.op(phi) == Op::Phi && self.phi_nodes.get(phi) != 0 {
            if after_phis.is_none() {
                after_phis = m.first_after_phis(block);
            }
            self.define(m, self.phi_nodes.get(phi), after_phis, phi);
            phi = m[phi].next();
        }
    }

    fn leave(&mut self, m: &mut Module, block: Block) {
        for index in 0..m[block].succs().len() {
            let succ = m[block].succs()[index];
            let mut phi = m[succ].first();
            if self.phi_nodes.get(phi) == 0 {
                continue;
            }
            let edge = m.pred_index(succ, block);
            // Many cases of a switch may share one edge.
            if m.arg(phi, edge).is_some() {
                continue;
            }
            while self.phi_nodes.get(phi) != 0 {
                let value = if m[block].at.reachable {
                    self.current(m, self.phi_nodes.get(phi), block)
                } else {
                    m.undef(m.ty(phi))
                };
                m.set_arg(phi, edge, value);
                phi = m[phi].next();
            }
        }
    }

    /// The latest definition that dominates `block`. In preorder, those above it never do again.
    #[inline]
    fn latest(&mut self, m: &Module, node: NodeId, block: Block) -> Id {
        let top = &mut self.nodes[node as usize].definition;
        loop {
            let (home, value, below) = self.definitions[*top as usize];
            if home == block || m.dominates(home, block) {
                return value;
            }
            *top = below;
        }
    }

    #[inline]
    fn current(&mut self, m: &mut Module, node: NodeId, block: Block) -> Id {
        self.latest(m, node, block).get().unwrap_or_else(|| m.undef(self.node(node).ty))
    }

    #[inline]
    fn define(&mut self, m: &mut Module, node: NodeId, at: Id, value: Id) {
        self.definitions.push((m[at].block, value, self.node(node).definition));
        self.node_mut(node).definition = self.definitions.len() as u32 - 1;
        for declare in self.node(self.node(node).root).declares {
            if declare.is_some() {
                debug::describe_value(m, declare, at, value, &self.path(self.node(node).root, node));
            }
        }
    }

    #[inline]
    fn rewrite(&mut self, m: &mut Module, id: Id, target: Target, start: Id) {
        let home = self.node(target.node).home;
        let fate = self.node(home).fate;
        match m.op(id) {
            _ if fate == Fate::Untouched => {}
            Op::Load | Op::Store if fate == Fate::Variable => {}
            Op::Load => {
                let mut value = self.load(m, home, id);
                if home != target.node {
                    value = self.emit(
                        m,
                        home,
                        id,
                        Op::CompositeExtract,
                        self.node(target.node).ty,
                        &[value],
                        &self.path(home, target.node),
                    );
                }
                if let Some(lane) = target.lane.get().map(|lane| m.resolve(lane)) {
                    value = match m.constant_index(lane) {
                        Some(lane) => {
                            self.emit(m, home, id, Op::CompositeExtract, m.ty(id), &[value], &[lane])
                        }
                        None => {
                            self.emit(m, home, id, Op::VectorExtractDynamic, m.ty(id), &[value, lane], &[])
                        }
                    };
                }
                m.replace_keeping_marks(id, value);
            }
            Op::Store => {
                let mut value = m.resolve(m.arg(id, 1));
                if let Some(lane) = target.lane.get().map(|lane| m.resolve(lane)) {
                    let (ty, old) = (self.node(home).ty, self.current(m, home, m[id].block));
                    value = match m.constant_index(lane) {
                        Some(lane) => self.emit(m, home, id, Op::CompositeInsert, ty, &[value, old], &[lane]),
                        None => self.emit(m, home, id, Op::VectorInsertDynamic, ty, &[old, value, lane], &[]),
                    };
                }
                self.store(m, home, id, value);
                m.remove(id);
            }
            Op::Variable => self.store(m, home, start, m.arg(id, 0)),
            _ if m[id].is_debug_record() => self.redeclare(m, id, target.node),
            _ if fate == Fate::Variable => self.rebase(m, id, home),
            _ => m.remove(id),
        }
    }

    /// Starts an access chain at the new variable, if it began above that.
    fn rebase(&mut self, m: &mut Module, chain: Id, home: NodeId) {
        let base = self.targets.get(m.arg(chain, 0));
        let Some(skipped) =
            self.node(home).depth.checked_sub(self.node(base.node).depth).filter(|&skipped| skipped > 0)
        else {
            return;
        };
        let variable = self.node(home).new_variable;
        let args: SmallVec<[Id; 4]> =
            std::iter::once(variable).chain(m.args(chain)[1 + skipped as usize..].iter().copied()).collect();
        match args.len() == 1 && m.ty(chain) == m.ty(variable) {
            true => m.replace(chain, variable),
            false => m.rewrite(chain, Op::AccessChain, &args, &[]),
        }
    }

    #[allow(clippy::too_many_arguments)]
    fn emit(&self, m: &mut Module, node: NodeId, at: Id, op: Op, ty: Id, args: &[Id], lits: &[u32]) -> Id {
        let id = m.emit_before(at, op, ty, args, lits);
        m[id].flags = m[self.node(node).variable].flags & Flags::RELAXED_PRECISION;
        id
    }

    fn load(&mut self, m: &mut Module, node: NodeId, at: Id) -> Id {
        let ty = self.node(node).ty;
        match self.node(node).fate {
            Fate::Split => {
                let members: SmallVec<[Id; 8]> =
                    self.members(m, node).into_iter().map(|member| self.load(m, member, at)).collect();
                self.emit(m, node, at, Op::CompositeConstruct, ty, &members, &[])
            }
            Fate::Variable => self.emit(m, node, at, Op::Load, ty, &[self.node(node).new_variable], &[]),
            _ => self.current(m, node, m[at].block),
        }
    }

    fn store(&mut self, m: &mut Module, node: NodeId, at: Id, value: Id) {
        match self.node(node).fate {
            Fate::Split => {
                for (member, index) in self.members(m, node).into_iter().zip(0..) {
                    let known = m.constant_member(value, index);
                    let part = known.unwrap_or_else(|| {
                        self.emit(m, node, at, Op::CompositeExtract, self.node(member).ty, &[value], &[index])
                    });
                    self.store(m, member, at, part);
                }
            }
            Fate::Variable => {
                _ = m.emit_before(at, Op::Store, Id::NONE, &[self.node(node).new_variable, value], &[])
            }
            _ => self.define(m, node, at, value),
        }
    }

    /// From a declaration on, each definition gets a `DebugValue`.
    fn redeclare(&mut self, m: &mut Module, record: Id, node: NodeId) {
        if debug::is_declaration(m, record) && self.node(node).parent == 0 {
            let declares = &mut self.node_mut(node).declares;
            declares[usize::from(declares[0].is_some())] = record;
            self.describe_current(m, record, node);
        }
        // Later definitions still read its operands.
        m.unlink(record);
    }

    fn describe_current(&mut self, m: &mut Module, declare: Id, node: NodeId) {
        match self.node(node).fate {
            Fate::Split => {
                for index in 0..m.member_count(self.node(node).ty).unwrap_or(0).min(MAX_DESCRIBED) {
                    if let Some(&member) = self.children.get(&(node, index)) {
                        self.describe_current(m, declare, member);
                    }
                }
            }
            Fate::Variable => {
                let path = self.path(self.node(node).root, node);
                debug::describe_storage(m, declare, declare, self.node(node).new_variable, &path);
            }
            Fate::Value => {
                if let Some(value) = self.latest(m, node, m[declare].block).get() {
                    debug::describe_value(m, declare, declare, value, &self.path(self.node(node).root, node));
                }
            }
            _ => {}
        }
    }
}
