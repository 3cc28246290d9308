//! Makes the image at a binding a combined image sampler, which takes the place of any sampler there.

use rustc_hash::FxHashSet;
use spirhone_ir::{Id, Module, Table};
use spirhone_spirv::{Dim, Op};

use super::special_operand;
use crate::transforms::edit::*;
use crate::transforms::{Refusal, refuse};

/// `places` are descriptor sets with bindings. One without an image that can be sampled is left.
pub fn run(m: &mut Module, places: &[(u32, u32)]) -> Result<(), Refusal> {
    let (mut images, mut samplers) = (FxHashSet::default(), Vec::new());
    // For a pointer into one of the variables, or a handle from it: that variable.
    let mut sources = Table::<Id, Id>::default();
    for (variable, _, ty) in variables(m) {
        let Some(place) = binding(m, variable).filter(|place| places.contains(place)) else { continue };
        let element = innermost(m, ty);
        match (m.op(element), m.lits(element)) {
            (Op::TypeSampler, _) => samplers.push((variable, place)),
            (Op::TypeImage, &[dim, _, _, _, sampled, ..]) if sampled != 2 && Dim(dim) != Dim::Buffer => {
                images.insert(place);
                sources.set(variable, variable);
                combine_pointer(m, variable);
            }
            _ => {}
        }
    }
    samplers.retain(|(_, place)| images.contains(place));
    samplers.iter().for_each(|&(sampler, _)| sources.set(sampler, sampler));
    let is_sampler = |m: &Module, variable: Id| m.op(innermost(m, held(m, variable))) == Op::TypeSampler;
    let (mut sampler_code, mut still_used) = (Vec::new(), Table::<Id, bool>::default());
    for id in callers_first(m).into_iter().flat_map(|func| m.body(func)).collect::<Vec<_>>() {
        let Some(operand) = special_operand(m, id, |arg| sources.get(arg).is_some()) else { continue };
        let source = sources.get(operand);
        let takes_pointer = class_of(m, operand).is_some();
        match m.op(id) {
            Op::AccessChain | Op::InBoundsAccessChain | Op::Load if is_sampler(m, source) => {
                sampler_code.push(id)
            }
            Op::AccessChain | Op::InBoundsAccessChain => combine_pointer(m, id),
            // The load becomes an `OpImage`, for the users that want no sampler.
            Op::Load if m.op(m.ty(id)) == Op::TypeImage => {
                let combined = m.duplicate(id);
                m[combined].ty = held(m, operand);
                m.insert_before(id, combined);
                m.rewrite(id, Op::Image, &[combined], &[]);
            }
            Op::SampledImage if is_one_descriptor(m, &sources, id) => {
                m.replace_keeping_marks(id, m.arg(m.arg(id, 0), 0));
                continue;
            }
            Op::FunctionCall => {
                let callee = m.function_of(m.arg(id, 0));
                for (param, arg) in m[callee].params.clone().into_iter().zip(m.args(id)[1..].to_vec()) {
                    still_used.insert(sources.get(arg));
                    if class_of(m, arg).is_some()
                        && sources.get(arg).is_some()
                        && !is_sampler(m, sources.get(arg))
                    {
                        m[param].ty = m.ty(arg);
                        sources.set(param, sources.get(arg));
                    }
                }
                retype_function(m, callee);
                continue;
            }
            // A sampler variable may name the sampler of a combined descriptor.
            _ if !takes_pointer || is_sampler(m, source) => {
                m.args(id).iter().for_each(|&arg| still_used.set(sources.get(arg), true));
                continue;
            }
            op => {
                let (op, name) = (op.name(), title(m, source));
                return refuse(format!("{name} passes through {op}; run --legalize-hlsl or -O first"));
            }
        }
        sources.set(id, source);
    }
    for call in code(m).into_iter().filter(|&id| m.op(id) == Op::FunctionCall) {
        let mut passed = m[m.function_of(m.arg(call, 0))].params.iter().zip(&m.args(call)[1..]);
        if passed.any(|(&param, &arg)| sources.get(param).is_some() && m.ty(param) != m.ty(m.resolve(arg))) {
            return refuse(format!(
                "{} takes both combined and plain images; run -O first",
                title(m, m.arg(call, 0))
            ));
        }
    }
    sampler_code.into_iter().filter(|&id| !still_used.get(sources.get(id))).for_each(|id| m.remove(id));
    samplers
        .into_iter()
        .filter(|sampler| !still_used.get(sampler.0))
        .for_each(|(sampler, _)| m.discard(sampler));
    resolve_module(m);
    Ok(())
}

fn combine_pointer(m: &mut Module, pointer: Id) {
    let inner = |&ty: &Id| is_array(m, ty).then(|| m.arg(ty, 0));
    let mut arrays: Vec<Id> = std::iter::successors(Some(held(m, pointer)), inner).collect();
    let combined = m.intern_type(Op::TypeSampledImage, arrays.pop().as_slice(), &[]);
    let ty = arrays.iter().rev().fold(combined, |element, &array| array_like(m, array, element));
    point_to(m, pointer, ty);
}

/// Whether an `OpSampledImage` joins the same element of one binding.
fn is_one_descriptor(m: &Module, sources: &Table<Id, Id>, id: Id) -> bool {
    let (image, sampler) = (m.arg(id, 0), m.arg(id, 1));
    let indices = |load: Id| m.args(m.arg(load, 0)).get(1..).unwrap_or_default();
    // A parameter may be another image at each call.
    let is_global = |load: Id| {
        m.op(m.arg(load, 0)) == Op::Variable
            || (is_chain(m, m.arg(load, 0)) && m.op(m.arg(m.arg(load, 0), 0)) == Op::Variable)
    };
    sources.get(image).is_some()
        && sources.get(sampler).is_some()
        && binding(m, sources.get(image)) == binding(m, sources.get(sampler))
        && m.ty(m.arg(image, 0)) == m.ty(id)
        && is_global(m.arg(image, 0))
        && is_global(sampler)
        && indices(m.arg(image, 0)) == indices(sampler)
}
