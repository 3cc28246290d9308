//! Finds the accesses to each local, and decides what becomes of each part.

use rustc_hash::FxHashMap;
use spirhone_ir::{Flags, Func, Id, Module, Traits};
use spirhone_spirv::{Decoration, MemoryAccess, Op, StorageClass};

use super::{Fate, Node, NodeId, Promoter, Target};
use crate::{Context, Work};

/// Aggregates nest this deep in the tree at most, which bounds the recursion over it.
const MAX_DEPTH: u32 = 32;

impl Promoter {
    /// Returns whether a copy was turned into a load and a store.
    pub(super) fn collect(&mut self, m: &mut Module, func: Func) -> bool {
        self.nodes.clear();
        self.nodes.push(Node::default());
        if self.children.capacity() > 1024 {
            self.children = FxHashMap::default()
        } else {
            self.children.clear()
        }
        self.targets.clear();
        self.accesses.clear();
        self.spans.clear();
        for &variable in &m[func].locals {
            let Some(ty) = m.pointee(m.ty(variable)) else { continue };
            let root = self.nodes.len() as NodeId;
            let volatile = m[variable].flags.contains(Flags::DECORATED)
                && m.has_decoration(variable, Decoration::Volatile);
            let escapes = volatile || m.traits(ty).contains(Traits::STORAGE_ONLY);
            self.nodes.push(Node { ty, variable, root, escapes, ..Node::default() });
            self.targets.set(variable, Target { node: root, lane: Id::NONE });
            if let &[initializer] = m.args(variable) {
                self.escape(initializer);
                self.access(variable, Target { node: root, lane: Id::NONE }, true);
            }
        }
        let (mut expanded, mut start) = (false, 0);
        for position in 0..m[func].blocks.len() {
            let block = m[func].blocks[position];
            let mut cursor = m.cursor(block);
            while let Some(id) = cursor.next(m) {
                if m.op(id) == Op::CopyMemory && self.expand_copy(m, id) {
                    // The load that it has gained comes first.
                    (cursor, expanded) = (m.cursor_at(m[id].prev()), true);
                } else {
                    self.visit(m, id);
                }
            }
            self.spans.set(
                block,
                (std::mem::replace(&mut start, self.accesses.len() as u32), self.accesses.len() as u32),
            );
        }
        // A phi may name a pointer that the walk reaches later.
        for phi in m[func]
            .blocks
            .iter()
            .flat_map(|&block| m.phis(block))
            .filter(|&phi| m.pointee(m.ty(phi)).is_some())
        {
            m.args(phi).iter().for_each(|&arg| self.escape(arg));
        }
        expanded
    }

    fn expand_copy(&mut self, m: &mut Module, copy: Id) -> bool {
        let (&[to, from], []) = (m.args(copy), m.lits(copy)) else { return false };
        let local = self.targets.get(to).node != 0 || self.targets.get(from).node != 0;
        let Some(ty) = m.pointee(m.ty(from)).filter(|&ty| local && m.pointee(m.ty(to)) == Some(ty)) else {
            return false;
        };
        let value = m.emit_before(copy, Op::Load, ty, &[from], &[]);
        m.rewrite(copy, Op::Store, &[to, value], &[]);
        true
    }

    #[inline(always)]
    fn visit(&mut self, m: &Module, id: Id) {
        let op = m.op(id);
        // Arithmetic takes no pointers.
        if spirhone_ir::effects(op).typing != spirhone_ir::Typing::Other {
            return;
        }
        match op {
            Op::Load | Op::Store => {
                let target = self.targets.get(m.arg(id, 0));
                if op == Op::Store {
                    self.escape(m.arg(id, 1));
                }
                if m.lits(id).first().is_some_and(|&mask| MemoryAccess(mask).contains(MemoryAccess::Volatile))
                {
                    self.escape(m.arg(id, 0));
                } else if target.node != 0 {
                    self.access(id, target, op == Op::Store);
                }
            }
            Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => {
                let base = self.targets.get(m.arg(id, 0));
                if base.node != 0 {
                    let target =
                        m.args(id)[1..].iter().fold(base, |target, &index| self.descend(m, target, index));
                    self.targets.set(id, target);
                    self.accesses.push((id, target));
                }
            }
            Op::CompositeExtract | Op::Branch | Op::BranchConditional => {}
            _ if m[id].is_debug_record() => {
                // A record has its value or storage third. No other operand can be rewritten.
                for (position, &arg) in m.args(id).iter().enumerate() {
                    match self.targets.get(arg) {
                        target if position == 2 && target.node != 0 => self.accesses.push((id, target)),
                        _ => self.escape(arg),
                    }
                }
            }
            _ => m.args(id).iter().for_each(|&arg| self.escape(arg)),
        }
    }

    #[inline]
    fn escape(&mut self, value: Id) {
        let node = self.targets.get(value).node;
        if node != 0 {
            let root = self.node(node).root;
            self.node_mut(root).escapes = true;
        }
    }

    /// Once a node is indexed dynamically, all that is below it counts as the node itself.
    fn descend(&mut self, m: &Module, target: Target, index: Id) -> Target {
        let node = *self.node(target.node);
        let constant = m
            .constant_index(index)
            .filter(|&index| m.member_count(node.ty).is_none_or(|count| index < count));
        match (m.op(node.ty), constant) {
            _ if node.indexed => target,
            (Op::TypeVector, _) if constant.is_some() || !m.is_constant(index) => {
                Target { lane: index, ..target }
            }
            (Op::TypeStruct | Op::TypeArray | Op::TypeMatrix, Some(index)) if node.depth < MAX_DEPTH => {
                Target { node: self.child(m, target.node, index), lane: Id::NONE }
            }
            _ => {
                self.node_mut(target.node).indexed = true;
                self.for_ancestors(target.node, |above| above.indexed_below = true);
                target
            }
        }
    }

    #[inline]
    fn for_ancestors(&mut self, mut node: NodeId, mut update: impl FnMut(&mut Node)) {
        while self.node(node).parent != 0 {
            node = self.node(node).parent;
            update(self.node_mut(node));
        }
    }

    #[inline]
    fn access(&mut self, id: Id, target: Target, stores: bool) {
        self.accesses.push((id, target));
        self.node_mut(target.node).whole += 1;
        self.for_ancestors(target.node, |above| {
            above.partial += 1;
            above.stored_below |= stores;
        });
        if stores {
            let root = self.node(target.node).root;
            self.node_mut(root).stores = (self.node(root).stores.0 + 1, id);
        }
    }

    /// Parents come before their children in the list, so one pass decides from the top down.
    pub(super) fn decide(&mut self, m: &Module, cx: &Context) {
        let promotes = cx.does(Work::PROMOTE_LOCALS);
        let mut id = 1;
        while let Some(&node) = self.nodes.get(id as usize) {
            let parent = *self.node(node.parent);
            let in_memory = if node.parent == 0 { Fate::Untouched } else { Fate::Variable };
            // Each whole access to a split node costs an instruction for each member.
            let whole = node.whole + if parent.fate == Fate::Split { parent.whole } else { 0 };
            let members = m.member_count(node.ty).map_or(u64::from(u32::MAX), u64::from);
            let affordable = u64::from(whole) * members <= 64 + 16 * u64::from(node.partial + node.whole)
                && (whole == 0 || members <= 4096);
            let divided = node.stored_below
                || node.indexed_below
                || (node.partial > 0 && (!promotes || m.traits(node.ty).contains(Traits::UNSIZED)));
            let fate = match parent.fate {
                Fate::Untouched if node.parent != 0 => Fate::Untouched,
                Fate::Value | Fate::Variable | Fate::Part => Fate::Part,
                _ if node.escapes => Fate::Untouched,
                _ if node.indexed || (divided && !affordable) => in_memory,
                _ if divided => Fate::Split,
                _ if promotes => Fate::Value,
                _ => in_memory,
            };
            let home = if fate == Fate::Part { parent.home } else { id };
            *self.node_mut(id) = Node { fate, home, whole, ..node };
            if fate == Fate::Split && whole > 0 {
                (0..members as u32).for_each(|index| _ = self.child(m, id, index));
            }
            id += 1;
        }
    }

    /// A local that only ever holds one constant gets it as an initializer, and equal tables become
    /// one. Front ends copy a constant array to a fresh local each time that they index it.
    pub(super) fn share_constant_tables(&mut self, m: &mut Module, cx: &Context, func: Func) -> bool {
        let mut tables: FxHashMap<(Id, Id), Id> = FxHashMap::default();
        let mut changed = false;
        let is_table = |node: &&Node| {
            node.parent == 0 && node.fate == Fate::Untouched && !node.escapes && node.stores.0 == 1
        };
        for &Node { variable, stores: (_, store), .. } in
            self.nodes[1..].iter().filter(is_table).filter(|_| cx.does(Work::PROMOTE_LOCALS))
        {
            let value = m.resolve(*m.args(store).last().expect("a store or an initializer"));
            let is_whole = store == variable || (m.arg(store, 0) == variable && m.lits(store).is_empty());
            if !is_whole || !m.is_constant(value) {
                continue;
            }
            if store != variable {
                m.remove(store);
                m.rewrite(variable, Op::Variable, &[value], &[StorageClass::Function.0]);
                changed = true;
            }
            let first = *tables.entry((m.ty(variable), value)).or_insert(variable);
            if first != variable && m.same_decorations(first, variable) {
                m.alias(variable, first);
                changed = true;
            }
        }
        let mut locals = std::mem::take(&mut m[func].locals);
        locals.retain(|&local| m.op(local) != Op::Nop);
        m[func].locals = locals;
        changed
    }
}
