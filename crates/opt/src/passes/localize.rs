//! Turns globals into locals of an entry point, so that they can be promoted to values.
//!
//! A `Private` variable lives as long as its invocation, and so does a local of an entry point that
//! nothing calls. An output of a vertex, tessellation evaluation or fragment shader is seen only
//! when the shader returns, so its writes can go to a local that is stored once, at the end.

use spirhone_ir::{Flags, Func, Id, Module, Table, Traits};
use spirhone_spirv::{Decoration, ExecutionModel, Op, StorageClass};

use crate::analysis::CallGraph;
use crate::{Context, Work};

#[derive(Clone, Copy, Default)]
struct Candidate {
    variable: Id,
    user: Option<Func>,
    is_private: bool,
    refused: bool,
    accesses: u32,
    /// The lanes that some store writes.
    written: u32,
    /// Some store writes one lane, or is outside all constructs. Otherwise one store at the end could
    /// be one more than some path has now.
    pays: bool,
    /// The local that takes its place.
    local: Id,
}

#[derive(Default)]
pub struct Localizer {
    candidates: Vec<Candidate>,
    /// For a pointer into a candidate, one more than the candidate's index.
    owner: Table<Id, u32>,
    users: Vec<(Id, u32)>,
}

impl Localizer {
    pub fn run(&mut self, m: &mut Module, cx: &Context, calls: &CallGraph) -> bool {
        self.find_candidates(m, cx);
        if self.candidates.is_empty() {
            return false;
        }
        self.users.clear();
        for func in m.functions() {
            m.body(func).for_each(|id| self.visit(m, func, id));
        }
        let mut exits = Exits::default();
        let mut changed = false;
        for candidate in &mut self.candidates {
            let runs_once = |&func: &Func| calls[func].calls == 0 && calls[func].is_entry_only;
            if let Some(func) = candidate.user.filter(runs_once).filter(|_| !candidate.refused) {
                candidate.local = match is_output(m, candidate.variable) {
                    true => shadow_output(m, func, candidate, &mut exits),
                    false => take_over(m, func, candidate.variable),
                };
                changed |= candidate.local.is_some();
            }
        }
        if changed {
            self.redirect(m);
        }
        changed
    }

    fn find_candidates(&mut self, m: &Module, cx: &Context) {
        self.candidates.clear();
        self.owner.clear();
        let returns_outputs = |&entry: &Id| {
            matches!(
                m.execution_model(entry),
                ExecutionModel::Vertex | ExecutionModel::TessellationEvaluation | ExecutionModel::Fragment
            )
        };
        let outputs = cx.does(Work::GATHER_OUTPUTS) && m.entry_points.iter().all(returns_outputs);
        for &variable in m.globals.iter().filter(|&&id| m.op(id) == Op::Variable) {
            let pointee = m.pointee(m.ty(variable)).unwrap_or_default();
            let suits = match StorageClass(m.lits(variable)[0]) {
                StorageClass::Private => {
                    cx.does(Work::PRIVATE_TO_LOCAL)
                        && !m.has_decoration(variable, Decoration::LinkageAttributes)
                }
                StorageClass::Output => {
                    outputs
                        && m.shape(pointee).is_some_and(|shape| shape.columns == 1)
                        && m.args(variable).is_empty()
                }
                _ => false,
            };
            if suits
                && !m.traits(pointee).contains(Traits::STORAGE_ONLY)
                && !m.has_decoration(variable, Decoration::Volatile)
            {
                self.candidates.push(Candidate {
                    variable,
                    is_private: !is_output(m, variable),
                    ..Candidate::default()
                });
                self.owner.set(variable, self.candidates.len() as u32);
            }
        }
        if self.candidates.is_empty() {
            return;
        }
        // Another global may be initialized with a variable's address, or describe it.
        for &id in m
            .globals
            .iter()
            .chain(&m.trailer)
            .filter(|&&id| matches!(m.op(id), Op::Variable | Op::ExtInst | Op::SpecConstantOp))
        {
            for owner in m.args(id).iter().map(|&arg| self.owner.get(arg)).filter(|&owner| owner > 0) {
                self.candidates[owner as usize - 1].refused |= !m[id].is_debug_record();
            }
        }
    }

    #[inline]
    fn visit(&mut self, m: &Module, func: Func, id: Id) {
        // Arithmetic takes no pointers.
        if spirhone_ir::effects(m.op(id)).typing != spirhone_ir::Typing::Other {
            return;
        }
        for (position, &arg) in m.args(id).iter().enumerate() {
            let Some(index) = self.owner.get(arg).checked_sub(1) else { continue };
            if m[id].is_debug_record() {
                self.users.push((id, index));
                continue;
            }
            let candidate = &mut self.candidates[index as usize];
            candidate.refused |= *candidate.user.get_or_insert(func) != func;
            match (m.op(id), position) {
                (Op::AccessChain | Op::InBoundsAccessChain, 0) => self.owner.set(id, index + 1),
                (Op::Load | Op::Store, 0) | (Op::CopyMemory, 0 | 1) if m.lits(id).is_empty() => {
                    candidate.accesses += 1;
                    if m.op(id) == Op::Store {
                        let lane = m
                            .args(arg)
                            .get(1)
                            .map(|&lane| m.constant_index(lane).and_then(|lane| 1u32.checked_shl(lane)));
                        candidate.pays |= lane.is_some() || m[m[id].block].at.parent.is_none();
                        candidate.written |= lane.map_or(u32::MAX, |bit| bit.unwrap_or(0));
                    }
                }
                _ => candidate.refused = true,
            }
            self.users.push((id, index));
        }
    }

    fn redirect(&mut self, m: &mut Module) {
        for &(id, index) in &self.users {
            let Candidate { variable, local, .. } = self.candidates[index as usize];
            if local.is_none() || m.op(id) == Op::Nop {
                continue;
            }
            if m[id].is_debug_record() {
                m.remove(id);
                continue;
            }
            m.args_mut(id).iter_mut().filter(|arg| **arg == variable).for_each(|arg| *arg = local);
            if let (Op::AccessChain | Op::InBoundsAccessChain, Some(pointee)) =
                (m.op(id), m.pointee(m.ty(id)))
            {
                m[id].ty = m.pointer_type(StorageClass::Function, pointee);
            }
        }
        crate::debug::localize_variables(m, |variable| match self.owner.get(variable).checked_sub(1) {
            Some(index) if self.candidates[index as usize].is_private => {
                self.candidates[index as usize].local
            }
            _ => Id::NONE,
        });
        crate::passes::dead_globals::drop_removed(m);
    }
}

fn is_output(m: &Module, variable: Id) -> bool {
    m.lits(variable)[0] == StorageClass::Output.0
}

fn take_over(m: &mut Module, func: Func, variable: Id) -> Id {
    let local = m.add_local(func, m.pointee(m.ty(variable)).unwrap_or_default());
    let initializer = m.args(variable).first().copied();
    m.rewrite(local, Op::Variable, initializer.as_slice(), &[StorageClass::Function.0]);
    (m[local].flags, m[local].notes) = (m[variable].flags, m[variable].notes);
    m.discard(variable);
    local
}

/// The one return of the function that was last asked about.
#[derive(Default)]
struct Exits(Option<(Func, Id)>);

impl Exits {
    fn only_return(&mut self, m: &Module, func: Func) -> Option<Id> {
        if self.0.is_none_or(|known| known.0 != func) {
            let mut returns =
                m[func].blocks.iter().filter(|&&block| m.returns(block)).map(|&block| m.terminator(block));
            self.0 = Some((func, returns.next().filter(|_| returns.next().is_none()).unwrap_or_default()));
        }
        self.0?.1.get()
    }
}

fn shadow_output(m: &mut Module, func: Func, candidate: &Candidate, exits: &mut Exits) -> Id {
    let ty = m.pointee(m.ty(candidate.variable)).unwrap_or_default();
    // A lane that no path writes stays unwritten: drivers differ in what they put there.
    let complete = candidate.written.trailing_ones() >= m.lane_count(ty);
    let Some(exit) =
        (complete && candidate.pays && candidate.accesses > 1).then(|| exits.only_return(m, func)).flatten()
    else {
        return Id::NONE;
    };
    let (local, zero) = (m.add_local(func, ty), m.zero(ty));
    m.rewrite(local, Op::Variable, &[zero], &[StorageClass::Function.0]);
    m[local].flags = m[candidate.variable].flags & Flags::RELAXED_PRECISION;
    let value = m.emit_before(exit, Op::Load, ty, &[local], &[]);
    m.emit_before(exit, Op::Store, Id::NONE, &[candidate.variable, value], &[]);
    local
}
