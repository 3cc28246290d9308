//! Splits each combined image sampler into an image and a sampler with the same binding.
//!
//! Variables, parameters, and all that is computed from them become pairs. The halves meet again in an
//! `OpSampledImage` right before each use.

use spirhone_ir::{Flags, Func, Id, Module, Table};
use spirhone_spirv::Op;

use super::special_operand;
use crate::transforms::edit::*;
use crate::transforms::{Refusal, refuse};

/// An image, then a sampler. Both are `NONE` for what is not split.
type Pair = [Id; 2];

#[derive(Default)]
struct Separator {
    /// The halves of each type and value.
    pairs: Table<Id, Pair>,
}

pub fn run(m: &mut Module) -> Result<(), Refusal> {
    let mut separator = Separator::default();
    let mut replaced = Vec::new();
    for (variable, ..) in variables(m) {
        if let Some(halves) = separator.split(m, variable) {
            m.globals.extend(halves);
            replaced.push(variable);
        }
    }
    for func in m.functions().collect::<Vec<_>>() {
        separator.signature(m, func);
        for local in std::mem::take(&mut m[func].locals) {
            let halves = separator.split(m, local).map_or(vec![local], Vec::from);
            halves.iter().for_each(|&half| m[half].block = m[func].entry());
            m[func].locals.extend(halves);
        }
    }
    for id in code(m) {
        m.resolve_args(id);
        separator.instruction(m, id)?;
    }
    replace_in_interfaces(m, |_, variable| separator.halves(variable));
    replaced.into_iter().for_each(|variable| m.discard(variable));
    resolve_module(m);
    Ok(())
}

impl Separator {
    fn pair(&self, id: Id) -> Option<Pair> {
        Some(self.pairs.get(id)).filter(|pair| pair[0].is_some())
    }

    /// What stands for `id` now.
    fn halves(&self, id: Id) -> Vec<Id> {
        self.pair(id).map_or(vec![id], Vec::from)
    }

    /// The halves of a sampled image type, within any arrays and pointers.
    fn split_type(m: &mut Module, ty: Id) -> Option<Pair> {
        let inner = |&ty: &Id| (is_array(m, ty) || m.pointee(ty).is_some()).then(|| m.arg(ty, 0));
        // Pointers may form a cycle, but none of those leads to a handle.
        let mut layers: Vec<Id> = std::iter::successors(Some(ty), inner).take(256).collect();
        let core = layers.pop().filter(|&core| m.op(core) == Op::TypeSampledImage)?;
        let halves = [m.arg(core, 0), m.intern_type(Op::TypeSampler, &[], &[])];
        Some(halves.map(|half| {
            layers.iter().rev().fold(half, |half, &layer| match m.storage_class(layer) {
                Some(class) => m.pointer_type(class, half),
                None => array_like(m, layer, half),
            })
        }))
    }

    /// Two copies of `id`, each with one half of its type and of its operands.
    fn split(&mut self, m: &mut Module, id: Id) -> Option<Pair> {
        let types = Self::split_type(m, m.ty(id))?;
        let halves = [0, 1].map(|side| {
            let half = self.half(m, id, side);
            m[half].ty = types[side];
            if let Some(name) = m.name(id) {
                m.set_name(half, &(name + ["_image", "_sampler"][side]));
            }
            half
        });
        self.pairs.set(id, halves);
        Some(halves)
    }

    fn half(&self, m: &mut Module, id: Id, side: usize) -> Id {
        let half = m.duplicate(id);
        m.args_mut(half).iter_mut().for_each(|arg| *arg = self.pair(*arg).map_or(*arg, |pair| pair[side]));
        half
    }

    fn signature(&mut self, m: &mut Module, func: Func) {
        let mut params = Vec::new();
        for param in m[func].params.clone() {
            self.split(m, param);
            self.halves(param).iter().for_each(|&half| m[half].block = m[param].block);
            params.extend(self.halves(param));
        }
        if params.len() > m[func].params.len() {
            m[func].params = params.into();
            retype_function(m, func);
        }
    }

    fn instruction(&mut self, m: &mut Module, id: Id) -> Result<(), Refusal> {
        let cannot = |m: &Module| {
            refuse(format!(
                "a combined image sampler passes through {}; run --legalize-hlsl first",
                m.op(id).name()
            ))
        };
        if m.op(id) == Op::FunctionCall {
            let args: Vec<Id> = m.args(id).iter().flat_map(|&arg| self.halves(arg)).collect();
            if args.len() != 1 + m[m.function_of(args[0])].params.len() {
                return cannot(m);
            }
            set_args(m, id, &args);
            return Ok(());
        }
        if m.op(id) == Op::Phi && Self::split_type(m, m.ty(id)).is_some() {
            return cannot(m);
        }
        let Some(combined) = special_operand(m, id, |arg| self.pair(arg).is_some()) else { return Ok(()) };
        let all_split = m.args(id).iter().all(|&arg| self.pair(arg).is_some());
        let halves = match m.op(id) {
            Op::AccessChain | Op::InBoundsAccessChain | Op::Load | Op::CopyObject | Op::CompositeExtract => {
                self.split(m, id)
            }
            Op::Store | Op::CopyMemory => all_split.then(|| [0, 1].map(|side| self.half(m, id, side))),
            Op::Image => {
                m.replace_keeping_marks(id, self.pairs.get(combined)[0]);
                return Ok(());
            }
            _ => return if self.recombine(m, id) { Ok(()) } else { cannot(m) },
        };
        let Some(halves) = halves else { return cannot(m) };
        halves.into_iter().for_each(|half| m.insert_before(id, half));
        // Its type is still needed, to make the combination.
        m.remove(id);
        Ok(())
    }

    /// Gives `user` an `OpSampledImage` for each pair that it takes, if it can take one.
    fn recombine(&self, m: &mut Module, user: Id) -> bool {
        for index in 0..m[user].arg_count() {
            let old = m.arg(user, index);
            if let Some(pair) = self.pair(old) {
                if m.op(m.ty(old)) != Op::TypeSampledImage
                    || m.op(user).info().class != spirhone_spirv::Class::Image
                {
                    return false;
                }
                let combined = emit(m, user, Op::SampledImage, m.ty(old), &pair);
                m[combined].flags = m[pair[0]].flags & (Flags::NON_UNIFORM | Flags::RELAXED_PRECISION);
                m.set_arg(user, index, combined);
            }
        }
        true
    }
}
