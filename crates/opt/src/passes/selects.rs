//! Turns small ifs into selects, and moves what both arms compute out of them.
//!
//! Only what is safe for any operands is run speculatively. Nothing that depends on the set of
//! running invocations moves, and neither does anything across such an instruction's reconvergence.

use smallvec::SmallVec;
use spirhone_ir::{Access, Block, Flags, Func, Id, Module, Props, Traits};
use spirhone_spirv::{Op, SelectionControl, Version};

use super::speculation::Speculation;
use crate::Context;
use crate::analysis::Kind;

/// The instructions, and their cost, that one arm may have. A branch takes about as much.
const MAX_INSTRUCTIONS: usize = 3;
const MAX_COST: usize = 2;
const MAX_BLOCKS: usize = 6;

/// How far into the arms equal instructions are looked for.
const WINDOW: usize = 24;

type Arm = SmallVec<[Block; 4]>;

/// Leaves operands unresolved.
pub fn run(m: &mut Module, cx: &mut Context, speculation: &mut Speculation, func: Func) -> bool {
    if !m.is_structured() || m[func].blocks.len() == 1 || m[func].irregular {
        return false;
    }
    speculation.begin(m, cx, func);
    let (mut changed, mut flattened) = (false, false);
    for position in (0..m[func].blocks.len()).rev() {
        let header = m[func].blocks[position];
        if !m[header].is_header()
            || m[header].is_loop_header()
            || m.op(m.terminator(header)) != Op::BranchConditional
        {
            continue;
        }
        changed |= hoist_common(m, cx, header) | sink_common(m, cx, header);
        flattened |= flatten(m, cx, speculation, header).is_some();
    }
    if flattened {
        m.commit_and_tidy(func);
    } else if changed {
        m.tidy(func);
    }
    changed || flattened
}

/// The straight line of blocks from one target of `header` to its merge.
fn arm(m: &Module, header: Block, side: usize) -> Option<Arm> {
    let (mut block, mut arm) = (m[header].succs()[side], Arm::new());
    while block != m[header].merge() {
        let data = &m[block];
        let straight = data.preds().len() == 1
            && !data.is_header()
            && !data.is_declared_target()
            && m.op(data.first()) != Op::Phi;
        if !straight || m.op(m.terminator(block)) != Op::Branch || arm.len() == MAX_BLOCKS {
            return None;
        }
        arm.push(block);
        block = data.succs()[0];
    }
    Some(arm)
}

fn flatten(m: &mut Module, cx: &mut Context, speculation: &Speculation, header: Block) -> Option<()> {
    let (merge, control) = (m[header].merge(), SelectionControl(m.merge_control(header)[0]));
    let arms = [arm(m, header, 0)?, arm(m, header, 1)?];
    if control.contains(SelectionControl::DontFlatten)
        || m[merge].preds().len() != 2
        || m[merge].is_loop_header()
    {
        return None;
    }
    let selects_any_type = m.version >= Version::new(1, 4);
    let allowance = if control.contains(SelectionControl::Flatten) { 8 } else { 1 };
    // Before SPIR-V 1.4, a select of vectors needs a vector of conditions.
    let splats = usize::from(!selects_any_type && m.phis(merge).any(|phi| m.lane_count(m.ty(phi)) > 1));
    for arm in &arms {
        let (mut count, mut cost) = (splats, 0);
        for id in arm.iter().flat_map(|&block| m.work(block)) {
            let lanes = m.shape_of(id).map_or(1, |shape| shape.count());
            count += 1;
            cost += if m.op(id) == Op::Load { 0 } else { usize::from(m.effects(id).cost) * lanes };
            if count > MAX_INSTRUCTIONS * allowance
                || cost > MAX_COST * allowance
                || !speculation.is_safe(m, cx, id, header)
            {
                return None;
            }
        }
    }
    let selectable = |phi: Id| {
        let ty = m.ty(phi);
        let plain = m.shape(ty).is_some_and(|shape| shape.columns == 1)
            && !m.traits(ty).contains(Traits::STORAGE_ONLY);
        plain && !m[phi].flags.contains(Flags::DECORATED)
    };
    if !m.phis(merge).all(selectable) || m.phis(merge).count() > 8 {
        return None;
    }
    let condition = m.resolve(m.arg(m.terminator(header), 0));
    let mut splats = [Id::NONE; 17];
    m.flatten_selection(header, [&arms[0], &arms[1]], |m, anchor, phi, [yes, no]| {
        let (ty, lanes) = (m.ty(phi), m.lane_count(m.ty(phi)) as usize);
        let mut test = condition;
        if lanes > 1 && !selects_any_type {
            if splats[lanes].is_none() {
                let tests = m.vector_type(m.ty(condition), lanes as u32);
                splats[lanes] =
                    m.emit_before(anchor, Op::CompositeConstruct, tests, &[condition; 16][..lanes], &[]);
            }
            test = splats[lanes];
        }
        let select = m.emit_before(anchor, Op::Select, ty, &[test, yes, no], &[]);
        cx.uses.inherit(select, phi);
        (m[select].flags, m[select].notes) = (m[phi].flags & Flags::MEANING, m[phi].notes);
        select
    });
    Some(())
}

fn is_same_operation(m: &Module, a: Id, b: Id) -> bool {
    (m.op(a), m.ty(a), m[a].arg_count()) == (m.op(b), m.ty(b), m[b].arg_count())
        && m.lits(a) == m.lits(b)
        && m.same_decorations(a, b)
}

/// Moves to the header what both arms start with. Pure instructions may pass others to get there.
fn hoist_common(m: &mut Module, cx: &mut Context, header: Block) -> bool {
    let &[yes, no] = m[header].succs() else { return false };
    if [yes, no].iter().any(|&block| m[block].preds() != [header] || m[block].is_declared_target())
        || yes == no
    {
        return false;
    }
    // Past an instruction with an effect, the rest of an arm may never run.
    let window = |block: Block| -> SmallVec<[Id; 8]> {
        let mut open = true;
        let keeps_running = |&id: &Id| {
            std::mem::replace(
                &mut open,
                matches!(m.effects(id).access, Access::None | Access::Load | Access::Store),
            )
        };
        m.work(block).take(WINDOW).take_while(keeps_running).collect()
    };
    let (left, mut right) = (window(yes), window(no));
    let mut changed = false;
    for id in left {
        m.resolve_args(id);
        let effects = m.effects(id);
        let is_pure = effects.has(Props::PURE)
            || (m.op(id) == Op::Load && cx.memory.accessed(m, id, 0).is(Kind::CONSTANT));
        let leads = |id: Id| m.work(m[id].block).next() == Some(id);
        let may_move = is_pure || (matches!(effects.access, Access::Load | Access::Store) && leads(id));
        if !may_move
            || effects.has(Props::CONVERGENT)
            || is_cooperative(m, id)
            || m.args(id).iter().any(|&arg| m[arg].block == yes)
        {
            continue;
        }
        let is_twin = |&other: &Id| {
            is_same_operation(m, id, other)
                && m.args(other).iter().map(|&arg| m.resolve(arg)).eq(m.args(id).iter().copied())
                && (is_pure || leads(other))
        };
        let Some(twin) = right.iter().position(is_twin).map(|at| right.remove(at)) else { continue };
        m.move_before(m.terminator(header), id);
        cx.uses.inherit(id, twin);
        m.replace(twin, id);
        changed = true;
    }
    changed
}

/// Whether an instruction works on a value that the invocations of a group hold together.
fn is_cooperative(m: &Module, id: Id) -> bool {
    let cooperative =
        |&value: &Id| matches!(m.op(m.ty(value)), Op::TypeCooperativeMatrixKHR | Op::TypeCooperativeMatrixNV);
    cooperative(&id) || m.args(id).iter().any(cooperative)
}

/// Moves into the merge what both arms end with: a store to one place, or one operation that
/// feeds a phi and differs in one operand. That operand goes through the phi instead.
fn sink_common(m: &mut Module, cx: &mut Context, header: Block) -> bool {
    let merge = m[header].merge();
    let &[left, right] = m[merge].preds() else { return false };
    let ends_arm = |block: Block| {
        block != header && m[block].at.reachable && m[block].succs().len() == 1 && !m[block].is_header()
    };
    if !ends_arm(left) || !ends_arm(right) || m[merge].is_loop_header() {
        return false;
    }
    let mut changed = false;
    for _ in 0..WINDOW {
        let last = |block: Block| {
            std::iter::successors(m[m.terminator(block)].prev().get(), |&id| m[id].prev().get())
                .find(|&id| !m[id].is_debug_record())
        };
        let (Some(a), Some(b)) = (last(left), last(right)) else { break };
        if m.op(a) != Op::Store
            || !is_same_operation(m, a, b)
            || !cx.memory.accessed(m, a, 0).is_plain()
            || sink(m, merge, a, b).is_none()
        {
            break;
        }
        changed = true;
    }
    let mut phis: SmallVec<[Id; 4]> = m.phis(merge).take(WINDOW).collect();
    for _ in 0..4 * WINDOW {
        let Some(phi) = phis.pop() else { break };
        m.resolve_args(phi);
        let (a, b) = (m.arg(phi, 0), m.arg(phi, 1));
        let alone =
            m[a].block == left && m[b].block == right && cx.uses.count(a) == 1 && cx.uses.count(b) == 1;
        let lanewise =
            m.effects(a).has(Props::LANEWISE | Props::PURE) && !m.effects(a).has(Props::CONVERGENT);
        if alone
            && lanewise
            && is_same_operation(m, a, b)
            && !m.loses_marks(phi, a)
            && [a, b].into_iter().all(|value| feeds_only(m, value, phi))
            && let Some(inner) = sink(m, merge, a, b)
        {
            cx.uses.set_count(a, cx.uses.count(phi));
            m.replace(phi, a);
            phis.extend(inner.get());
            changed = true;
        }
    }
    changed
}

/// Whether `phi` is the one user of a value in the last block of an arm. The counts are only a hint of that.
fn feeds_only(m: &Module, value: Id, phi: Id) -> bool {
    let later = std::iter::successors(m[value].next().get(), |&id| m[id].next().get());
    let mut users = later.chain(m.phis(m[phi].block)).filter(|&id| id != phi && !m[id].is_debug_record());
    users.all(|user| m.args(user).iter().all(|&arg| m.resolve(arg) != value))
}

/// Replaces two like instructions by one at the start of `merge`. Returns the phi that it needs.
fn sink(m: &mut Module, merge: Block, a: Id, b: Id) -> Option<Id> {
    m.resolve_args(a);
    m.resolve_args(b);
    let mut differing = (0..m[a].arg_count()).filter(|&index| m.arg(a, index) != m.arg(b, index));
    let (index, more) = (differing.next(), differing.next());
    let fits_phi = |index: usize| {
        let (x, y) = (m.arg(a, index), m.arg(b, index));
        m.ty(x) == m.ty(y) && m.shape_of(x).is_some() && !m.traits(m.ty(x)).contains(Traits::STORAGE_ONLY)
    };
    if more.is_some() || is_cooperative(m, a) || !index.is_none_or(fits_phi) {
        return None;
    }
    let mut phi = Id::NONE;
    if let Some(index) = index {
        phi = m.add_phi(merge, m.ty(m.arg(a, index)), m.arg(a, index));
        m.set_arg(phi, 1, m.arg(b, index));
        m.set_arg(a, index, phi);
    }
    for id in [a, b] {
        crate::debug::forget_value(m, id);
    }
    m.move_before(m.first_after_phis(merge), a);
    m.remove(b);
    Some(phi)
}
