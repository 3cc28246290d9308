//! The flags that take a value, or do several things.

use spirhone_opt::transforms::Packing;
use spirhone_opt::{Goal, Step, Transform, Work};

use super::PORTABLE_ID_BOUND;
use super::table::FOLD;
use crate::Options;

pub fn unroll_partial(options: &mut Options, factor: &str) -> Result<(), String> {
    options.settings.partial_unroll =
        factor.parse().ok().filter(|&factor| factor > 0).ok_or("the factor must be a positive number")?;
    options.push(Step::Optimize(Work::UNROLL.union(FOLD), Goal::Speed));
    Ok(())
}

pub fn set_spec_defaults(options: &mut Options, list: &str) -> Result<(), String> {
    let entry = |word: &str| {
        let parsed = word.split_once(':').and_then(|(id, value)| Some((id.parse().ok()?, value.to_owned())));
        parsed.filter(|entry: &(u32, String)| !entry.1.is_empty()).ok_or(format!("`{word}` is not ID:VALUE"))
    };
    let defaults = list.split_whitespace().map(entry).collect::<Result<_, _>>()?;
    options.push(Step::Transform(Transform::SetSpecDefaults(defaults)));
    Ok(())
}

pub fn legalize(options: &mut Options) {
    options.allows_like_types = true;
    options.push(Step::Legalize);
}

pub fn max_id_bound(options: &mut Options, bound: &str) -> Result<(), String> {
    let bound = bound.parse().ok().filter(|&bound| bound >= PORTABLE_ID_BOUND);
    options.max_id_bound =
        Some(bound.ok_or(format!("the bound must be a number from {PORTABLE_ID_BOUND} up"))?);
    Ok(())
}

pub fn max_growth(options: &mut Options, factor: &str) -> Result<(), String> {
    let factor = factor.parse().ok().filter(|&factor| factor <= 1000);
    options.settings.max_growth = Some(factor.ok_or("the factor must be a number from 0 to 1000")?);
    Ok(())
}

pub fn scalar_replacement(options: &mut Options, limit: &str) -> Result<(), String> {
    if !limit.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err("the limit must be a number, zero or more".into());
    }
    options.push(Step::Optimize(Work::SPLIT_AGGREGATES, Goal::Speed));
    Ok(())
}

pub fn reduce_load_size(options: &mut Options, ratio: &str) -> Result<(), String> {
    if !ratio.is_empty() && !ratio.parse().is_ok_and(|ratio: f64| ratio >= 0.0) {
        return Err("the ratio must be a number, zero or more".into());
    }
    options.push(Step::Optimize(Work::VECTORIZE | Work::PROPAGATE_COPIES | Work::DEAD_CODE, Goal::Speed));
    Ok(())
}

pub fn combine_samplers(options: &mut Options, list: &str) -> Result<(), String> {
    let places: Vec<_> = list.split_whitespace().map(two_numbers).collect::<Result<_, _>>()?;
    if places.is_empty() {
        return Err("name at least one SET:BINDING".into());
    }
    options.push(Step::Transform(Transform::CombineSamplers(places)));
    Ok(())
}

pub fn switch_set(options: &mut Options, sets: &str) -> Result<(), String> {
    let (from, to) = two_numbers(sets)?;
    options.push(Step::Transform(Transform::SwitchDescriptorSet { from, to }));
    Ok(())
}

pub fn reconvergence(options: &mut Options, action: &str) -> Result<(), String> {
    if !matches!(action, "add" | "remove") {
        return Err(format!("`{action}` is neither `add` nor `remove`"));
    }
    options.push(Step::Transform(Transform::MaximalReconvergence(action == "add")));
    Ok(())
}

pub fn pack_struct(options: &mut Options, value: &str) -> Result<(), String> {
    let (name, rule) = value.rsplit_once(':').ok_or(format!("`{value}` is not NAME:RULE"))?;
    let rule =
        Packing::named(rule).ok_or(format!("`{rule}` is not std140, std430, hlslCbuffer or scalar"))?;
    options.push(Step::Transform(Transform::PackStruct { name: name.into(), rule }));
    Ok(())
}

fn two_numbers(text: &str) -> Result<(u32, u32), String> {
    let numbers =
        text.split_once(':').and_then(|(first, second)| first.parse().ok().zip(second.parse().ok()));
    numbers.ok_or(format!("`{text}` is not two numbers with a colon between them"))
}
