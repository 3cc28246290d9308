use std::collections::BTreeMap;

use serde_json::{Map, Value};
use spirhone_ir::eval::from_f64;
use spirhone_ir::{Id, Module, Scalar};

use super::wire_key;
use crate::entry::{SpecConstant, spec_constants};
use crate::generate::Style;
use crate::layout::{LOGICAL_STRIDE, Layout, Parts};
use crate::outcome::write_bits;
use crate::program::{Space, Wire};
use crate::{Binding, Error, Inputs, Program, Resource, Site, find_entry_point};

type Result<T> = std::result::Result<T, String>;

const KEYS: [&str; 10] = [
    "entry_point",
    "seed",
    "workgroups",
    "invocations",
    "subgroup_size",
    "spec",
    "inputs",
    "buffers",
    "aliases",
    "images",
];

/// Reads an inputs file, and prepares the entry point for it. `entry_point` and `seed` override the file's.
pub fn read_inputs(
    module: &Module,
    text: &str,
    entry_point: Option<&str>,
    seed: Option<u64>,
) -> std::result::Result<(Program, Inputs), Error> {
    let file: Map<String, Value> =
        serde_json::from_str(text).map_err(|error| Error::Inputs(error.to_string()))?;
    if file.contains_key("stages") {
        return Err(Error::Inputs(
            "these inputs are a pipeline's: give all its stages, or --pipeline".to_owned(),
        ));
    }
    let entry_point =
        find_entry_point(module, entry_point.or(file.get("entry_point").and_then(Value::as_str)))?;
    read_object((module, entry_point), &file, Inputs::default(), seed)
}

/// Reads the inputs of one entry point on top of `inputs`.
pub(super) fn read_object(
    (module, entry_point): (&Module, Id),
    file: &Map<String, Value>,
    inputs: Inputs,
    seed: Option<u64>,
) -> std::result::Result<(Program, Inputs), Error> {
    let mut inputs = settings(module, file, inputs).map_err(Error::Inputs)?;
    inputs.seed = seed.unwrap_or(inputs.seed);
    let program = Program::new(module, entry_point, &inputs.spec_constants)?;
    contents(&program, file, &mut inputs).map_err(Error::Inputs)?;
    Ok((program, inputs))
}

/// Reads each entry of the object at `key`, and says in which one an error is.
fn each(object: Option<&Value>, key: &str, mut read: impl FnMut(&str, &Value) -> Result<()>) -> Result<()> {
    let Some(object) = object else { return Ok(()) };
    let entries = object.as_object().ok_or_else(|| format!("{key}: expected an object"))?;
    entries
        .iter()
        .try_for_each(|(name, value)| read(name, value).map_err(|cause| format!("{key}: {name}: {cause}")))
}

fn count(value: &Value) -> Result<u32> {
    value
        .as_u64()
        .and_then(|count| count.try_into().ok())
        .filter(|&count| count > 0)
        .ok_or_else(|| format!("{value} is not a count"))
}

/// Counts that are left out are 1.
fn counts<const N: usize>(value: &Value) -> Result<[u32; N]> {
    let given = value
        .as_array()
        .filter(|given| given.len() <= N)
        .ok_or_else(|| format!("expected up to {N} counts"))?;
    let mut counts = [1; N];
    counts.iter_mut().zip(given).try_for_each(|(slot, value)| count(value).map(|count| *slot = count))?;
    Ok(counts)
}

fn settings(module: &Module, file: &Map<String, Value>, mut inputs: Inputs) -> Result<Inputs> {
    for (key, value) in file {
        match key.as_str() {
            "seed" => {
                value.as_u64().map(|seed| inputs.seed = seed).ok_or_else(|| format!("{value} is not a seed"))
            }
            "workgroups" => counts(value).map(|counts| inputs.workgroups = counts),
            "invocations" => count(value).map(|count| inputs.invocations = count),
            "subgroup_size" => count(value)
                .ok()
                .filter(|size| [4, 8, 16, 32, 64, 128].contains(size))
                .map(|size| inputs.subgroup_size = size)
                .ok_or_else(|| "expected a power of two from 4 to 128".to_owned()),
            key if KEYS.contains(&key) => Ok(()),
            _ => Err(format!("unknown key; expected one of {}", KEYS.join(", "))),
        }
        .map_err(|cause| format!("{key}: {cause}"))?;
    }
    let constants = spec_constants(module);
    each(file.get("spec"), "spec", |name, value| {
        // As in Vulkan, an id that the module lacks has no effect.
        if name.parse().is_ok_and(|id| !constants.contains_key(&id)) {
            return Ok(());
        }
        specialize(&constants, name, value).map(|(id, bits)| _ = inputs.spec_constants.insert(id, bits))
    })?;
    Ok(inputs)
}

fn specialize(constants: &BTreeMap<u32, SpecConstant>, name: &str, value: &Value) -> Result<(u32, u64)> {
    let is_meant = |(id, constant): &(&u32, &SpecConstant)| {
        name.parse() == Ok(**id) || constant.names.iter().any(|own| own == name)
    };
    let (&id, constant) =
        constants.iter().find(is_meant).ok_or("there is no such specialization constant")?;
    Ok((id, bits(value, constant.scalar)?))
}

/// The id and bits for a specialization constant's name or id, and a value as an inputs file has it.
pub fn read_spec_constant(
    module: &Module,
    name: &str,
    value: &str,
) -> std::result::Result<(u32, u64), Error> {
    let value = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
    specialize(&spec_constants(module), name, &value)
        .map_err(|cause| Error::Inputs(format!("{name}: {cause}")))
}

fn bits(value: &Value, scalar: Scalar) -> Result<u64> {
    let integer = value.as_i64().map(i128::from).or(value.as_u64().map(i128::from));
    let fits = |&number: &i128| (-i128::from(scalar.sign_bit())..=scalar.mask().into()).contains(&number);
    let bits = match (value, value.as_str().and_then(|text| text.strip_prefix("0x"))) {
        (_, Some(digits)) => u64::from_str_radix(digits, 16).ok().filter(|&bits| bits <= scalar.mask()),
        (&Value::Bool(flag), _) if !scalar.is_float() => Some(flag.into()),
        (Value::String(name), _) if scalar.is_float() => {
            name.parse().ok().map(|number| from_f64(scalar, number))
        }
        _ if scalar.is_float() => value.as_f64().map(|number| from_f64(scalar, number)),
        _ => integer.filter(fits).map(|number| number as u64 & scalar.mask()),
    };
    bits.ok_or_else(|| format!("{value} is not a value of type {}", format!("{scalar:?}").to_lowercase()))
}

/// Finds the offset, type and bits of each scalar in `value`. A runtime array's end is put in `end`.
fn flatten(
    layout: &Layout,
    start: u64,
    value: &Value,
    found: &mut Vec<(u64, Scalar, u64)>,
    end: &mut Option<u64>,
) -> Result<()> {
    match (&layout.parts, value) {
        (_, Value::Null) => {}
        (Parts::Leaf(leaf), _) => found.push((start, leaf.scalar, bits(value, leaf.scalar)?)),
        (Parts::Struct(members), Value::Object(given)) => {
            for (name, value) in given {
                let member = members
                    .iter()
                    .find(|member| member.name == *name)
                    .ok_or_else(|| format!("there is no member `{name}`"))?;
                flatten(&member.layout, start + member.offset, value, found, end)
                    .map_err(|cause| format!("{name}: {cause}"))?;
            }
        }
        (parts, Value::Array(given)) => {
            for (index, value) in (0..).zip(given) {
                let (offset, child) =
                    layout.child(index).ok_or_else(|| format!("expected {index} values at most"))?;
                flatten(child, start + offset, value, found, end)?;
            }
            if let Parts::Sequence { count: None, stride, .. } = parts {
                *end = Some(start + stride * given.len() as u64);
            }
        }
        _ => return Err(format!("expected a list, found {value}")),
    }
    Ok(())
}

fn contents(program: &Program, file: &Map<String, Value>, inputs: &mut Inputs) -> Result<()> {
    let binding = |name: &str| match identity(name).or_else(|| named(program, name).map(|found| found.0)) {
        Some(Resource::Buffer(binding, _)) => Ok(binding),
        _ => Err(format!("the entry point has no descriptor `{name}`")),
    };
    each(file.get("aliases"), "aliases", |name, target| {
        inputs.aliases.insert(binding(name)?, binding(target.as_str().ok_or("expected a name")?)?);
        Ok(())
    })?;
    each(file.get("images"), "images", |name, extent| {
        Ok(_ = inputs.extents.insert(binding(name)?, counts(extent)?))
    })?;
    each(file.get("buffers"), "buffers", |name, value| buffer(program, inputs, name, value))?;
    match file.get("inputs") {
        Some(Value::Array(invocations)) => (0..).zip(invocations).try_for_each(|(invocation, values)| {
            each(Some(values), "inputs", |name, value| {
                input(program, inputs, invocation..invocation + 1, name, value)
            })
        }),
        all => {
            let invocations = 0..program.lockstep_width(inputs).min(1 << 16) as u32;
            each(all, "inputs", |name, value| input(program, inputs, invocations.clone(), name, value))
        }
    }
}

fn input(
    program: &Program,
    inputs: &mut Inputs,
    invocations: std::ops::Range<u32>,
    name: &str,
    value: &Value,
) -> Result<()> {
    let mut set = |wire: &Wire, bits: u64| {
        for invocation in if wire.shared { 0..1 } else { invocations.clone() } {
            inputs.values.insert(Site { invocation, vertex: wire.vertex, port: wire.port }, bits);
        }
    };
    if let Some(input) = program.inputs.iter().find(|input| input.name == name) {
        let mut found = Vec::new();
        flatten(&input.layout, 0, value, &mut found, &mut None)?;
        let wire = |offset: u64| input.wires.get((offset / LOGICAL_STRIDE) as usize);
        found
            .into_iter()
            .filter_map(|(offset, _, bits)| Some((wire(offset)?, bits)))
            .for_each(|(wire, bits)| set(wire, bits));
        return Ok(());
    }
    match program.inputs.iter().flat_map(|input| &input.wires).find(|wire| wire_key(wire) == name) {
        Some(wire) => bits(value, wire.scalar).map(|bits| set(wire, bits)),
        // A port that this form of the module does not read.
        None if name
            .rsplit_once('.')
            .is_some_and(|(_, tail)| tail.starts_with(|c: char| c.is_ascii_digit())) =>
        {
            Ok(())
        }
        None => Err("the entry point reads no such input".to_owned()),
    }
}

/// Splits `name[element]`.
fn indexed(name: &str) -> (&str, u32) {
    let split = name.strip_suffix(']').and_then(|name| name.rsplit_once('['));
    split.and_then(|(name, element)| Some((name, element.parse().ok()?))).unwrap_or((name, 0))
}

/// The resource that is displayed as `name`.
fn identity(name: &str) -> Option<Resource> {
    match (indexed(name), name.strip_prefix("0x")) {
        (("push", _), _) => Some(Resource::PushConstants),
        (("record", _), _) => Some(Resource::ShaderRecord),
        (_, Some(digits)) => {
            u64::from_str_radix(digits, 16).ok().filter(|address| address % 4 == 0).map(Resource::Device)
        }
        ((name, element), _) => {
            let (set, binding) = name.split_once(':')?;
            Some(Resource::Buffer(
                Binding { set: set.parse().ok()?, binding: binding.parse().ok()? },
                element,
            ))
        }
    }
}

/// The resource, offset and layout of a variable, or of a member of a block.
fn named<'p>(program: &'p Program, name: &str) -> Option<(Resource, u64, &'p Layout)> {
    let (name, element) = indexed(name);
    let whole =
        |space: &'p Space| (space.name == name).then_some((space.descriptor(element)?, 0, &*space.layout));
    let member = |space: &'p Space| {
        let Parts::Struct(members) = &space.layout.parts else { return None };
        let member = members.iter().find(|member| member.name == name)?;
        Some((space.resource?, member.offset, &*member.layout))
    };
    program.spaces.iter().find_map(whole).or_else(|| program.spaces.iter().find_map(member))
}

fn buffer(program: &Program, inputs: &mut Inputs, name: &str, value: &Value) -> Result<()> {
    let by_identity = || {
        identity(name).and_then(|resource| {
            Some((resource, 0, &*program.views(inputs, inputs.resolve(resource)).first()?.layout))
        })
    };
    let place = named(program, name).or_else(by_identity);
    let missing = || "the entry point uses no such buffer".to_owned();
    if let Some(digits) =
        value.as_str().filter(|_| place.is_none_or(|place| matches!(place.2.parts, Parts::Struct(_))))
    {
        let byte = |at: usize| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok();
        let bytes = (0..digits.len())
            .step_by(2)
            .map(byte)
            .collect::<Option<_>>()
            .ok_or("expected pairs of hexadecimal digits")?;
        let resource = identity(name).or(place.map(|place| place.0)).ok_or_else(missing)?;
        inputs.memory.insert(inputs.resolve(resource), bytes);
        return Ok(());
    }
    let (resource, offset, layout) = place.ok_or_else(missing)?;
    let (mut found, mut end, resource) = (Vec::new(), None, inputs.resolve(resource));
    flatten(layout, offset, value, &mut found, &mut end)?;
    if end.is_some_and(|end| end > 1 << 28) {
        return Err("a buffer may have 256 MiB at most".to_owned());
    }
    let bytes = program.buffer(inputs, &Style::of(inputs.seed), resource);
    bytes.resize(end.map_or(bytes.len(), |end| end as usize), 0);
    found.into_iter().for_each(|(offset, scalar, bits)| write_bits(bytes, offset, scalar, bits));
    Ok(())
}
