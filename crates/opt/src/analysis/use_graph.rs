//! Dominators and post-dominators of a function's SSA use graph.
//!
//! Instructions are the vertices, each use is an edge, and control flow is ignored. B dominates A
//! when all that varies in A comes through B. B post-dominates A when A affects nothing but through
//! B. Each tree has a virtual root, which the queries spell `None`.

use spirhone_ir::{Dominators, Func, Id, Module, Props, Table, Traits};
use spirhone_spirv::{Op, StorageClass};

/// How an instruction takes part in the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A function of its operands. If they are all ignored, so is it, unless it is a phi.
    Derived,
    /// Varies by itself, as the load of an input does, but may be reordered.
    Source,
    /// Hangs from the root of both trees.
    Pinned,
    /// Counts as no operand for dominance, like a constant or any other global.
    Ignored,
}

impl Role {
    /// Pins what cannot be reordered, and ignores what is computed from constants and uniforms.
    pub fn standard(m: &Module, id: Id) -> Self {
        let effects = m.effects(id);
        match m.op(id) {
            Op::Phi => Self::Derived,
            Op::Undef => Self::Ignored,
            Op::Load => Self::of_load(m, id),
            _ if effects.has(Props::PURE) && !effects.has(Props::CONVERGENT) => Self::Derived,
            _ => Self::Pinned,
        }
    }

    fn of_load(m: &Module, load: Id) -> Self {
        let pointer = m.ty(base_of(m, m.arg(load, 0)));
        let may_change = Traits::BUFFER_BLOCK | Traits::VOLATILE;
        match m.storage_class(pointer) {
            _ if m.pointee(pointer).is_none_or(|ty| m.traits(ty).intersects(may_change)) => Self::Pinned,
            Some(StorageClass::Input) => Self::Source,
            Some(StorageClass::Uniform | StorageClass::UniformConstant | StorageClass::PushConstant) => {
                Self::Derived
            }
            _ => Self::Pinned,
        }
    }
}

/// The pointer that a run of access chains starts from.
pub fn base_of(m: &Module, mut pointer: Id) -> Id {
    while matches!(m.op(pointer), Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject) {
        pointer = m.arg(pointer, 0);
    }
    pointer
}

/// Edges by the vertex that they leave, in one array.
#[derive(Default)]
struct Adjacency {
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Adjacency {
    fn new(count: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        let mut starts = vec![0; count + 2];
        edges.clone().for_each(|(from, _)| starts[from as usize + 2] += 1);
        (2..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut targets = vec![0; starts[count + 1] as usize];
        for (from, to) in edges {
            targets[starts[from as usize + 1] as usize] = to;
            starts[from as usize + 1] += 1;
        }
        Self { starts, targets }
    }

    fn of(&self, vertex: u32) -> &[u32] {
        &self.targets[self.starts[vertex as usize] as usize..self.starts[vertex as usize + 1] as usize]
    }
}

/// The use graph of one function. Its vertices are the parameters and the instructions of the
/// body, without debug records.
#[derive(Default)]
pub struct UseGraph {
    /// In program order, after the root.
    ids: Vec<Id>,
    roles: Vec<Role>,
    vertices: Table<Id, u32>,
    operands: Adjacency,
    users: Adjacency,
}

impl UseGraph {
    /// `role` is asked once for each instruction, in program order. See [`Role::standard`].
    pub fn new(m: &Module, func: Func, role: impl FnMut(Id) -> Role) -> Self {
        let mut graph = Self::default();
        graph.rebuild(m, func, role);
        graph
    }

    /// Like [`Self::new`], without paying for the size of the module again.
    pub fn rebuild(&mut self, m: &Module, func: Func, mut role: impl FnMut(Id) -> Role) {
        let (mut ids, mut roles) = (vec![Id::NONE], vec![Role::Pinned]);
        let mut vertices = std::mem::take(&mut self.vertices);
        vertices.clear();
        for id in m[func].params.iter().copied().chain(m.body(func).filter(|&id| !m[id].is_debug_record())) {
            let is_ignored = |&arg: &Id| match vertices.get(arg) {
                0u32 => true,
                vertex => roles[vertex as usize] == Role::Ignored,
            };
            let own = match if m.op(id) == Op::FunctionParameter { Role::Source } else { role(id) } {
                Role::Derived if m.op(id) != Op::Phi && m.args(id).iter().all(is_ignored) => Role::Ignored,
                own => own,
            };
            vertices.set(id, ids.len() as u32);
            ids.push(id);
            roles.push(own);
        }
        let uses = ids[1..].iter().flat_map(|&user| m.args(user).iter().map(move |&arg| (user, arg)));
        let uses = uses.map(|(user, arg)| (vertices.get(user), vertices.get(arg)));
        let uses: Vec<(u32, u32)> = uses.filter(|edge| edge.1 != 0).collect();
        *self = Self::from_uses(ids, roles, vertices, &uses);
    }

    fn from_uses(ids: Vec<Id>, roles: Vec<Role>, vertices: Table<Id, u32>, uses: &[(u32, u32)]) -> Self {
        let operands = Adjacency::new(ids.len(), uses.iter().copied());
        let users = Adjacency::new(ids.len(), uses.iter().map(|&(user, operand)| (operand, user)));
        Self { ids, roles, vertices, operands, users }
    }

    /// The vertices, in program order.
    pub fn instructions(&self) -> &[Id] {
        &self.ids[1..]
    }

    /// What is no vertex is ignored.
    pub fn role(&self, id: Id) -> Role {
        match self.vertices.get(id) {
            0 => Role::Ignored,
            vertex => self.roles[vertex as usize],
        }
    }

    /// The instructions that use `id`, once for each use, in program order.
    pub fn users(&self, id: Id) -> impl ExactSizeIterator<Item = Id> + '_ {
        self.users.of(self.vertices.get(id)).iter().map(|&user| self.ids[user as usize])
    }

    /// The root stands above sources, what is pinned or ignored, and what has no other operands.
    pub fn dominators(&self) -> UseTree<'_> {
        let counts = |vertex: u32| self.roles[vertex as usize] != Role::Ignored;
        self.tree(&self.users, &self.operands, counts, |role| role != Role::Derived)
    }

    /// The root stands above what is pinned and what is unused, such as stores and branches.
    pub fn post_dominators(&self) -> UseTree<'_> {
        self.tree(&self.operands, &self.users, |_| true, |role| role == Role::Pinned)
    }

    /// Only the edges that leave a vertex that `counts` exist. A cycle of phis that the root does
    /// not reach hangs from it by its first instruction.
    fn tree(
        &self,
        succs: &Adjacency,
        preds: &Adjacency,
        counts: impl Fn(u32) -> bool,
        is_rooted: impl Fn(Role) -> bool,
    ) -> UseTree<'_> {
        let count = self.ids.len() as u32;
        let mut rooted: Vec<bool> = (0..count)
            .map(|at| is_rooted(self.roles[at as usize]) || !preds.of(at).iter().any(|&pred| counts(pred)))
            .collect();
        let mut seen = vec![false; count as usize];
        let (mut order, mut stack) = (Vec::with_capacity(count as usize), Vec::new());
        for adopts in [false, true] {
            for start in 1..count {
                if seen[start as usize] || !(adopts || rooted[start as usize]) {
                    continue;
                }
                (seen[start as usize], rooted[start as usize]) = (true, true);
                stack.push((start, if counts(start) { succs.of(start) } else { &[] }.iter()));
                while let Some((vertex, rest)) = stack.last_mut() {
                    if let Some(&next) = rest.find(|&&next| !seen[next as usize] && !rooted[next as usize]) {
                        seen[next as usize] = true;
                        stack.push((next, succs.of(next).iter()));
                    } else {
                        order.push(*vertex);
                        stack.pop();
                    }
                }
            }
        }
        order.push(0);
        order.reverse();
        let mut numbers = vec![0; count as usize];
        order.iter().zip(0..).for_each(|(&vertex, number)| numbers[vertex as usize] = number);
        let mut tree = Dominators::default();
        tree.compute(count, |number| {
            let vertex = order[number as usize];
            let from = if rooted[vertex as usize] { &[0] } else { preds.of(vertex) };
            from.iter().filter(|&&pred| counts(pred)).map(|&pred| numbers[pred as usize])
        });
        UseTree { graph: self, tree, order, numbers }
    }
}

/// The dominator or the post-dominator tree of a [`UseGraph`]. What is no vertex stands for the root.
pub struct UseTree<'g> {
    graph: &'g UseGraph,
    tree: Dominators,
    /// The vertex of each of the tree's nodes, and the other way round.
    order: Vec<u32>,
    numbers: Vec<u32>,
}

impl UseTree<'_> {
    fn node(&self, id: Id) -> u32 {
        self.numbers[self.graph.vertices.get(id) as usize]
    }

    fn id(&self, node: u32) -> Option<Id> {
        self.graph.ids[self.order[node as usize] as usize].get()
    }

    pub fn immediate(&self, id: Id) -> Option<Id> {
        self.id(self.tree.immediate(self.node(id)))
    }

    /// Whether `a` is `b` or above it, in constant time.
    pub fn dominates(&self, a: Id, b: Id) -> bool {
        self.tree.dominates(self.node(a), self.node(b))
    }

    /// The lowest instruction that dominates all of `ids`.
    pub fn common_ancestor(&self, ids: impl IntoIterator<Item = Id>) -> Option<Id> {
        self.id(ids.into_iter().map(|id| self.node(id)).reduce(|a, b| self.tree.common_ancestor(a, b))?)
    }

    /// The first preorder number of an instruction's subtree, and the subtree's size.
    pub fn span(&self, id: Id) -> (u32, u32) {
        self.tree.span(self.node(id))
    }

    /// Every instruction, each one after its immediate dominator.
    pub fn top_down(&self) -> impl DoubleEndedIterator<Item = Id> + '_ {
        self.order[1..].iter().map(|&vertex| self.graph.ids[vertex as usize])
    }
}

#[cfg(test)]
mod tests;
