//! Finds all that a preamble could compute, as one straight list of values and conditions.
//!
//! Each block gets the condition under which it runs once its immediate dominator has. A phi is then a
//! choice among its values, even below a branch that varies, and the product of the conditions from
//! the entry guards what may fault. A condition that repeats in a loop is the same in every iteration.

use smallvec::SmallVec;
use spirhone_ir::{Block, Flags, Func, Id, Module, Props, Table, Traits, eval};
use spirhone_spirv::{Capability, Op, StorageClass};

use super::fill::{is_move, scalar_count};
use super::variable_of;
use crate::analysis::{FloatModes, Kind, Memory};

/// Conditions longer than this, in blocks or in cases, count as varying. It keeps the time linear.
const MAX_TERMS: usize = 64;

/// An index into [`Program::nodes`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Index(pub u32);

/// The condition that always holds.
pub(super) const ALWAYS: Index = Index(0);

/// `None` if it depends on the invocation.
type Condition = Option<Index>;

pub(super) enum Node {
    Always,
    /// An instruction that runs where `guard` holds, and is zero elsewhere.
    Value {
        id: Id,
        guard: Index,
    },
    /// A phi. Each value but the last is taken if its condition holds.
    Choice {
        phi: Id,
        options: SmallVec<[(Index, Id); 2]>,
    },
    /// The terminator of `from` chooses `to`.
    Edge {
        from: Block,
        to: Block,
    },
    And(Index, Index),
    Or(Index, Index),
}

#[derive(Clone, Copy, Default)]
struct Fact {
    /// `ALWAYS` for what has no node: a global, or what cannot be hoisted.
    node: Index,
    is_hoistable: bool,
    /// Depends on a load. The driver folds all else.
    reads_uniforms: bool,
    /// A pointer with an index that may be out of bounds.
    is_unbounded: bool,
}

#[derive(Clone, Copy, Default)]
struct Flow {
    /// When the block runs, given that its immediate dominator does.
    relative: Condition,
    absolute: Condition,
    /// The largest index that a branch in the block, or in the construct that it heads, goes to.
    farthest: u32,
}

pub(super) struct Program {
    /// Each after those that it names.
    pub nodes: Vec<Node>,
    facts: Table<Id, Fact>,
    flows: Table<Block, Flow>,
    /// The uniform buffers that every invocation reads, whose descriptors must be valid.
    bound: Table<Id, bool>,
    floats: FloatModes,
    memory: Memory,
}

impl Program {
    pub fn new(m: &Module, func: Func) -> Self {
        let mut program = Self {
            nodes: vec![Node::Always],
            facts: Table::default(),
            flows: Table::default(),
            bound: Table::default(),
            floats: FloatModes::of(m, false),
            memory: Memory::default(),
        };
        program.memory.begin_module(m);
        program.find_specialization(m);
        program.survey(m, func);
        // A callee may end the invocation, which no edge shows.
        let mut follows_call = false;
        for &block in &m[func].blocks {
            program.enter(m, block);
            for id in m.insts(block) {
                follows_call |= m.op(id) == Op::FunctionCall;
                let runs = program.flows.get(block).absolute.filter(|_| !follows_call);
                program.visit(m, id, runs);
            }
        }
        program
    }

    /// Whether `id` is an instruction of the function that the preamble can compute.
    pub fn computes(&self, id: Id) -> bool {
        self.node(id) != ALWAYS
    }

    pub fn node(&self, id: Id) -> Index {
        self.facts.get(id).node
    }

    pub fn reads_uniforms(&self, id: Id) -> bool {
        self.facts.get(id).reads_uniforms
    }

    /// Whether a header's construct is left only through its merge.
    pub fn is_closed(&self, m: &Module, header: Block) -> bool {
        self.flows.get(header).farthest <= m[m[header].merge()].at.index
    }

    fn find_specialization(&mut self, m: &Module) {
        for &id in &m.globals {
            let suits = match m.op(id) {
                Op::SpecConstantOp => {
                    Op::from_opcode(m.lits(id)[0] as u16).is_some_and(|op| self.evaluates(m, id, op))
                }
                Op::SpecConstant
                | Op::SpecConstantTrue
                | Op::SpecConstantFalse
                | Op::SpecConstantComposite => true,
                _ => false,
            };
            let is_known =
                suits && is_plain_data(m, id) && m.args(id).iter().all(|&arg| self.is_hoistable(m, arg));
            self.facts.entry(id).is_hoistable = is_known;
        }
    }

    fn survey(&mut self, m: &Module, func: Func) {
        for &block in m[func].blocks.iter().rev() {
            let own = match m[block].succs().iter().map(|&succ| m[succ].at.index).max() {
                None if m.op(m.terminator(block)) != Op::Unreachable => u32::MAX,
                farthest => farthest.unwrap_or(0),
            };
            let farthest = self.flows.get(block).farthest.max(own);
            for holder in [block, m[block].at.parent] {
                self.flows.entry(holder).farthest = self.flows.get(holder).farthest.max(farthest);
            }
        }
        for &block in &m[func].blocks {
            if m[block].at.depth == 0 {
                m.insts(block).filter(|&id| m.op(id) == Op::Load).for_each(|load| self.mark_bound(m, load));
            }
            if m.returns(block) {
                break;
            }
        }
    }

    /// One element of an array of descriptors says nothing about the others.
    fn mark_bound(&mut self, m: &Module, load: Id) {
        let variable = variable_of(m, load);
        self.bound.set(variable, m.pointee(m.ty(variable)).is_some_and(|ty| m.op(ty) == Op::TypeStruct));
    }

    fn push(&mut self, node: Node) -> Index {
        self.nodes.push(node);
        Index(self.nodes.len() as u32 - 1)
    }

    fn and(&mut self, a: Condition, b: Condition) -> Condition {
        Some(match (a?, b?) {
            (ALWAYS, other) | (other, ALWAYS) => other,
            (a, b) => self.push(Node::And(a, b)),
        })
    }

    fn enter(&mut self, m: &Module, block: Block) {
        let at = m[block].at;
        let relative = match at.merge_of.get() {
            _ if !at.reachable => None,
            _ if at.idom.is_none() => Some(ALWAYS),
            Some(header) if self.is_closed(m, header) => Some(ALWAYS),
            _ => self.any_edge(m, block),
        };
        let outer = at.idom.get().map_or(Some(ALWAYS), |idom| self.flows.get(idom).absolute);
        let absolute = self.and(outer, relative);
        let flow = self.flows.entry(block);
        (flow.relative, flow.absolute) = (relative, absolute);
    }

    fn any_edge(&mut self, m: &Module, block: Block) -> Condition {
        let mut any = None;
        for &pred in m[block].preds().iter().filter(|&&pred| m[pred].at.index < m[block].at.index) {
            let taken = self.edge(m, pred, block)?;
            any = Some(any.map_or(taken, |earlier| self.push(Node::Or(earlier, taken))));
        }
        any
    }

    /// When the edge is taken, given that the immediate dominator of `to` runs.
    fn edge(&mut self, m: &Module, from: Block, to: Block) -> Condition {
        let succs = m[from].succs();
        let mut taken = match succs {
            _ if succs.len() > MAX_TERMS => return None,
            _ if succs.iter().all(|&succ| succ == to) => ALWAYS,
            _ if self.is_hoistable(m, m.arg(m.terminator(from), 0)) => self.push(Node::Edge { from, to }),
            _ => return None,
        };
        let mut block = from;
        for _ in 0..MAX_TERMS {
            if block == m[to].at.idom {
                return Some(taken);
            }
            taken = self.and(self.flows.get(block).relative, Some(taken))?;
            block = m[block].at.idom;
        }
        None
    }

    fn is_hoistable(&self, m: &Module, value: Id) -> bool {
        match m.op(value) {
            Op::Variable => is_uniform_block(m, value),
            Op::Undef => is_plain_data(m, value),
            _ if m.is_constant(value) => is_plain_data(m, value),
            _ => self.facts.get(value).is_hoistable,
        }
    }

    /// Whether the evaluator computes `op` as the device may.
    fn evaluates(&self, m: &Module, id: Id, op: Op) -> bool {
        let is_ieee = |value: &Id| m.shape_of(*value).is_some_and(|shape| self.floats.is_ieee(shape.scalar));
        is_move(op) || (eval::supports(op) && is_ieee(&id) && m.args(id).iter().all(is_ieee))
    }

    fn visit(&mut self, m: &Module, id: Id, runs: Condition) {
        // Any other decoration may round or saturate.
        if m[id].flags.contains(Flags::DECORATED) || !m.args(id).iter().all(|&arg| self.is_hoistable(m, arg))
        {
            return;
        }
        let is_chain = matches!(m.op(id), Op::AccessChain | Op::InBoundsAccessChain);
        let is_unbounded = is_chain && (self.facts.get(m.arg(id, 0)).is_unbounded || !is_in_bounds(m, id));
        let node = match m.op(id) {
            _ if !is_chain && !is_plain_data(m, id) => None,
            Op::Phi => self.choice(m, id),
            _ => self.guard(m, id, runs, is_unbounded).map(|guard| Node::Value { id, guard }),
        };
        let Some(node) = node else { return };
        // A phi also depends on the branch that chooses for it.
        let decider = if m.op(id) == Op::Phi { m.args(m.terminator(m[m[id].block].at.idom)) } else { &[] };
        let reads_uniforms =
            m.op(id) == Op::Load || m.args(id).iter().chain(decider).any(|&arg| self.reads_uniforms(arg));
        let node = self.push(node);
        self.facts.set(id, Fact { node, is_hoistable: true, reads_uniforms, is_unbounded });
    }

    /// Where the preamble may run an instruction, if it can at all.
    fn guard(&mut self, m: &Module, id: Id, runs: Condition, is_unbounded: bool) -> Condition {
        let is_safe = match m.op(id) {
            Op::AccessChain | Op::InBoundsAccessChain => {
                // The host cannot follow a computed choice among descriptors.
                let (base, first) = (m.arg(id, 0), m.args(id).get(1));
                let is_array = m.op(base) == Op::Variable && m.op(m.pointee(m.ty(base))?) != Op::TypeStruct;
                let is_fixed = !is_array || first.is_some_and(|&index| m.constant_index(index).is_some());
                return (is_fixed && (m.op(id) == Op::AccessChain || !is_unbounded)).then_some(ALWAYS);
            }
            Op::Load => {
                let (place, variable) = (self.memory.accessed(m, id, 0), variable_of(m, id));
                let reads_descriptors = m.arg(id, 0) == variable && m.op(m.ty(id)) != Op::TypeStruct;
                if !place.is_plain() || !place.is(Kind::CONSTANT) || reads_descriptors {
                    return None;
                }
                if runs == Some(ALWAYS) {
                    self.mark_bound(m, id);
                }
                let is_bound =
                    self.bound.get(variable) || m.lits(variable)[0] == StorageClass::PushConstant.0;
                is_bound && !self.facts.get(m.arg(id, 0)).is_unbounded
            }
            op if m.effects(id).has(Props::PURE) && self.evaluates(m, id, op) => {
                crate::passes::speculation::is_total(m, id)
            }
            _ => return None,
        };
        // A guarded value passes through a phi.
        let can_merge = !m.traits(m.ty(id)).contains(Traits::STORAGE_ONLY);
        if is_safe { Some(ALWAYS) } else { runs.filter(|&guard| guard == ALWAYS || can_merge) }
    }

    fn choice(&mut self, m: &Module, phi: Id) -> Option<Node> {
        let block = m[phi].block;
        if m[block].is_loop_header() {
            return None;
        }
        let edges = m[block].preds().iter().zip(m.args(phi));
        let options = edges.map(|(&pred, &value)| Some((self.edge(m, pred, block)?, value)));
        Some(Node::Choice { phi, options: options.collect::<Option<_>>()? })
    }
}

/// A few numbers, which are no built-in. The preamble has a workgroup size of its own.
fn is_plain_data(m: &Module, value: Id) -> bool {
    scalar_count(m, m.ty(value)).is_some() && m.built_in(value).is_none()
}

fn is_uniform_block(m: &Module, variable: Id) -> bool {
    let class = StorageClass(m.lits(variable)[0]);
    // With banks, an offset does not say which push constant is meant.
    let is_pushed = class == StorageClass::PushConstant && !m.has_capability(Capability::PushConstantBanksNV);
    (class == StorageClass::Uniform || is_pushed)
        && m.pointee(m.ty(variable)).is_some_and(|ty| !m.traits(ty).contains(Traits::BUFFER_BLOCK))
}

fn is_in_bounds(m: &Module, chain: Id) -> bool {
    let step = |ty: Id, &index: &Id| {
        let index = m.constant_index(index).filter(|&index| Some(index) < m.member_count(ty))?;
        m.member_type(ty, index)
    };
    m.pointee(m.ty(m.arg(chain, 0))).and_then(|ty| m.args(chain)[1..].iter().try_fold(ty, step)).is_some()
}
