//! Inlines calls.
//!
//! A function with one call is moved there as it is, outermost call first, so a long chain of such
//! functions is handled once. Any other callee is copied to each call, after its locals have been promoted,
//! and, unless it is a leaf with few calls, after it has been simplified.

use spirhone_ir::{Block, Flags, Func, Id, Key, Module, Traits, limits};
use spirhone_spirv::{Decoration, FunctionControl, FunctionParameterAttribute, Op};

use crate::analysis::CallGraph;
use crate::debug::InlinedScopes;
use crate::{Context, Goal};

/// A function that is ready to be inlined.
#[derive(Clone, Copy, Default)]
struct Callee {
    /// The block of its one return, if it has any.
    exit: Block,
    size: usize,
    depth: u32,
    /// It may end other than by returning, which nothing in a continue construct may.
    may_abort: bool,
    /// It has calls or debug records, so that its copies need a look.
    needs_visit: bool,
}

#[derive(Default)]
pub struct Inliner {
    callees: Vec<Option<Callee>>,
    pending: Vec<Block>,
    scopes: InlinedScopes,
}

/// Whether calls of `func` are to be inlined at all.
pub fn is_candidate(m: &Module, cx: &Context, calls: &CallGraph, func: Func) -> bool {
    let declines =
        m.function_control(func).intersects(FunctionControl::DontInline | FunctionControl::OptNoneEXT);
    let is_opaque = |ty: Id| m.op(ty) != Op::TypeVoid && m.traits(ty).contains(Traits::OPAQUE);
    let illegal = || {
        is_opaque(m.ty(m[func].id))
            || m[func].params.iter().any(|&id| is_opaque(m.pointee(m.ty(id)).unwrap_or(m.ty(id))))
    };
    calls[func].calls > 0
        && is_wanted(cx, calls, func)
        && !calls[func].is_recursive
        && !m[func].blocks.is_empty()
        && !m[func].params.iter().any(|&param| changes_its_argument(m, param))
        && (!declines || (cx.goal == Goal::Legality && illegal()))
}

fn is_wanted(cx: &Context, calls: &CallGraph, func: Func) -> bool {
    let node = &calls[func];
    cx.goal != Goal::Size || node.is_worth_copying || (node.calls == 1 && !node.is_root)
}

/// Whether a parameter is more than another name for its argument.
fn changes_its_argument(m: &Module, param: Id) -> bool {
    m.decorations(param).any(|decoration| {
        decoration.kind == Decoration::FuncParamAttr
            && decoration.lits == [FunctionParameterAttribute::ByVal.0]
    })
}

impl Inliner {
    pub fn begin_module(&mut self, m: &Module) {
        self.callees.clear();
        self.callees.resize(m.function_bound(), None);
    }

    /// Lets later callers inline `func`, if its returns can be unified.
    pub fn offer(&mut self, m: &mut Module, cx: &Context, func: Func) -> bool {
        if !m.unify_returns(func, cx.goal == Goal::Legality) {
            return false;
        }
        if cx.does(crate::Work::MERGE_BLOCKS) {
            m.tidy(func);
        }
        let mut callee = Callee::default();
        for &block in &m[func].blocks {
            for id in m.insts(block) {
                callee.size += usize::from(!m[id].is_debug_record());
                callee.needs_visit |= m[id].is_debug_record() || m.op(id) == Op::FunctionCall;
            }
            callee.depth = callee.depth.max(u32::from(m[block].at.depth) + 1);
            if m.returns(block) {
                callee.exit = block;
            } else {
                callee.may_abort |= m[block].succs().is_empty() && m[block].at.reachable;
            }
        }
        self.callees[func.index()] = Some(callee);
        true
    }

    /// Inlines into `func` the functions on offer. One that is moved is left without a body.
    pub fn run(&mut self, m: &mut Module, cx: &mut Context, calls: &mut CallGraph, func: Func) -> bool {
        let (mut changed, mut reshaped) = (false, false);
        self.pending.extend(&m[func].blocks);
        while let Some(block) = self.pending.pop() {
            // Backwards, so that a block with many calls is split from its end.
            let mut id = m[m.terminator(block)].prev();
            while id.is_some() {
                if m.op(id) != Op::FunctionCall {
                    id = m[id].prev();
                    continue;
                }
                let target = m.function_of(m.arg(id, 0));
                let moves = calls[target].calls == 1 && !calls[target].is_root;
                let admitted = match is_wanted(cx, calls, target) {
                    true => self.admit(m, cx, id, target, moves),
                    false => Err("the module would grow"),
                };
                match admitted {
                    Ok(callee) => {
                        reshaped |= m[target].blocks.len() > 1 || callee.exit.is_none();
                        changed = true;
                        calls[target].calls -= 1;
                        id = self.inline(m, cx, calls, Site { call: id, func, target, callee, moves });
                    }
                    Err(reason) => {
                        cx.remark(id, reason);
                        id = m[id].prev();
                    }
                }
            }
        }
        if reshaped {
            m.commit(func);
        }
        if changed {
            m.resolve_body(func);
        }
        changed
    }

    fn admit(
        &self,
        m: &Module,
        cx: &mut Context,
        call: Id,
        target: Func,
        moves: bool,
    ) -> Result<Callee, &'static str> {
        let callee = self.callees[target.index()].ok_or(
            "the callee is recursive, imported, DontInline, or returns a handle from several places",
        )?;
        let at = m[m[call].block].at;
        if callee.may_abort && at.in_continue {
            return Err("the callee may end the invocation, which a continue construct must not");
        }
        if u32::from(at.depth) + callee.depth + 2 > limits::PORTABLE_NESTING {
            return Err("control flow would nest too deeply");
        }
        if !moves && !cx.try_grow(callee.size) {
            return Err("the growth budget is spent");
        }
        Ok(callee)
    }

    /// Returns the next instruction to look at, going backwards.
    fn inline(&mut self, m: &mut Module, cx: &mut Context, calls: &mut CallGraph, site: Site) -> Id {
        let Site { call, func, target, callee, moves } = site;
        let body = m[target].clone();
        m[func].irregular |= body.irregular;
        cx.cloner.clear();
        for (index, &param) in body.params.iter().enumerate() {
            let arg = pass_argument(m, call, index + 1, param);
            if moves { m.alias(param, arg) } else { cx.cloner.map(param, arg) }
        }
        if m.has_locations() {
            self.scopes.begin(m, call);
        }
        for &local in &body.locals {
            let local = if moves { local } else { cx.cloner.clone_inst(m, local) };
            m[local].block = m[func].entry();
            m[func].locals.push(local);
            // An initializer runs on every call.
            if let (Op::Variable, &[value]) = (m.op(local), m.args(local)) {
                m.rewrite(local, Op::Variable, &[], &[m.lits(local)[0]]);
                m.emit_before(call, Op::Store, Id::NONE, &[local, value], &[]);
            }
        }
        let returned = callee.exit.get().and_then(|exit| m.args(m.terminator(exit)).first().copied());
        let mut adopt = |m: &mut Module, id: Id| {
            if !moves && m.op(id) == Op::FunctionCall {
                calls[m.function_of(m.arg(id, 0))].calls += 1;
            }
            if (m.has_locations() || m[id].is_debug_record()) && !self.scopes.adapt(m, id) {
                m.remove(id);
            }
        };
        let resume = if body.blocks.len() == 1 && callee.exit.is_some() {
            let mut cursor = m.cursor(callee.exit);
            while let Some(id) = cursor.next(m).filter(|&id| m[id].next().is_some()) {
                let id = if moves { id } else { cx.cloner.clone_inst(m, id) };
                if moves {
                    m.move_before(call, id)
                } else {
                    m.insert_before(call, id)
                }
                adopt(m, id);
            }
            m[call].prev()
        } else {
            if !moves {
                cx.cloner.clone_blocks(m, &body.blocks);
            }
            let at = m[m[call].block].at;
            for block in body.blocks.iter().map(|&block| cx.cloner.block(block)) {
                m[block].at.depth += at.depth + u16::from(at.in_loop == m[call].block);
                m[block].at.in_continue |= at.in_continue;
                if !callee.needs_visit && !m.has_locations() {
                    continue;
                }
                self.pending.push(block);
                let mut cursor = m.cursor(block);
                while let Some(id) = cursor.next(m) {
                    adopt(m, id);
                }
            }
            let head = m.splice_before(call, cx.cloner.block(body.entry()), cx.cloner.block(callee.exit));
            m[m.terminator(head)].prev()
        };
        match returned.map(|value| cx.cloner.value(value)) {
            Some(value) => m.replace_keeping_marks(call, value),
            None if m.op(m.ty(call)) == Op::TypeVoid => m.remove(call),
            None => {
                let undef = m.undef(m.ty(call));
                m.replace(call, undef);
            }
        }
        if moves {
            m.empty_function(target);
        }
        resume
    }
}

struct Site {
    call: Id,
    func: Func,
    target: Func,
    callee: Callee,
    /// The body is moved, not copied.
    moves: bool,
}

/// The value for a parameter, with the decorations that the body relies on.
fn pass_argument(m: &mut Module, call: Id, index: usize, param: Id) -> Id {
    let arg = m.resolve(m.arg(call, index));
    if !m.loses_marks(param, arg) {
        return arg;
    }
    let copy = m.emit_before(call, Op::CopyObject, m.ty(arg), &[arg], &[]);
    m[copy].flags |= Flags::NON_UNIFORM;
    copy
}
