use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use spirhone_ir::eval::to_f64;
use spirhone_ir::{Id, Module, Scalar};

use super::wire_key;
use crate::layout::{LOGICAL_STRIDE, Layout, Leaf, Meaning, Parts};
use crate::program::Interface;
use crate::{Contents, Inputs, Observed, Outcome, Program, Resource, Site, entry_label};

fn number(value: Observed, meaning: Meaning) -> Value {
    let Observed { scalar, bits, defined } = value;
    let float = to_f64(scalar, bits);
    match scalar {
        _ if !defined => Value::Null,
        Scalar::Bool => (bits != 0).into(),
        _ if scalar.is_float() && !float.is_finite() => float.to_string().to_lowercase().into(),
        Scalar::F64 => float.into(),
        // The shortest digits that name this `f32`, not those of the `f64` that equals it.
        Scalar::F16 | Scalar::F32 => (float as f32).to_string().parse().unwrap_or(float).into(),
        _ if meaning == Meaning::Signed => scalar.signed(bits).into(),
        _ => bits.into(),
    }
}

fn tree(layout: &Layout, start: u64, end: u64, scalar: &impl Fn(u64, Leaf) -> Option<Observed>) -> Value {
    match &layout.parts {
        Parts::Leaf(leaf) => scalar(start, *leaf).map_or(Value::Null, |value| number(value, leaf.meaning)),
        Parts::Sequence { element, .. } if element.leaves == 0 => json!([]),
        Parts::Sequence { element, stride, .. } => (0..layout.length(start, end))
            .map(|index| tree(element, start + index * stride, end, scalar))
            .collect(),
        Parts::Struct(members) => members
            .iter()
            .map(|member| (member.name.clone(), tree(&member.layout, start + member.offset, end, scalar)))
            .collect(),
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// An inputs file that gives the same run on this module or on an optimized form of it.
pub fn write_inputs(module: &Module, entry_point: Id, program: &Program, inputs: &Inputs) -> String {
    let mut file = Map::from_iter([("entry_point".to_owned(), entry_label(module, entry_point).into())]);
    file.extend(write_object(&program.inputs, inputs));
    format!("{:#}\n", Value::from(file))
}

/// The inputs of one entry point, with the values of `variables`.
pub(super) fn write_object(variables: &[Interface], inputs: &Inputs) -> Map<String, Value> {
    let mut invocations: Vec<Map<String, Value>> = Vec::new();
    for wire in variables.iter().flat_map(|input| &input.wires) {
        let values = (0..).map_while(|invocation| {
            inputs.values.get(&Site { invocation, vertex: wire.vertex, port: wire.port })
        });
        for (invocation, &bits) in values.enumerate() {
            invocations.resize(invocations.len().max(invocation + 1), Map::new());
            let exact =
                wire.scalar == Scalar::F64 || (wire.scalar.is_float() && to_f64(wire.scalar, bits).is_nan());
            let value = number(Observed { scalar: wire.scalar, bits, defined: true }, Meaning::Plain);
            invocations[invocation]
                .insert(wire_key(wire), if exact { format!("{bits:#x}").into() } else { value });
        }
    }
    // Texels follow from the seed alone.
    let buffers = inputs.memory.iter().filter(|(resource, _)| !matches!(resource, Resource::Texel(..)));
    let mut file = json!({
        "seed": inputs.seed,
        "workgroups": inputs.workgroups,
        "invocations": inputs.invocations,
        "subgroup_size": inputs.subgroup_size,
        "spec": Value::from_iter(inputs.spec_constants.iter().map(|(id, bits)| (id.to_string(), format!("{bits:#x}")))),
        "inputs": invocations,
        "buffers": Value::from_iter(buffers.map(|(resource, bytes)| (resource.to_string(), hex(bytes)))),
        "aliases": Value::from_iter(inputs.aliases.iter().map(|(from, to)| (from.to_string(), to.to_string()))),
        "images": Value::from_iter(inputs.extents.iter().map(|(binding, extent)| (binding.to_string(), json!(extent)))),
    });
    let mut file = file.as_object_mut().map(std::mem::take).unwrap_or_default();
    file.retain(|_, value| *value != json!({}) && *value != json!([]));
    file
}

fn outputs(program: &Program, values: &BTreeMap<Site, Observed>, invocation: u32) -> Map<String, Value> {
    let mut named = Map::new();
    for output in &program.outputs {
        let scalar = |offset: u64, _| {
            let wire = output.wires.get((offset / LOGICAL_STRIDE) as usize)?;
            values.get(&Site { invocation, vertex: wire.vertex, port: wire.port }).copied()
        };
        named.insert(output.name.clone(), tree(&output.layout, 0, 0, &scalar));
    }
    named
}

fn memory(program: &Program, inputs: &Inputs, resource: Resource, contents: &Contents) -> (String, Value) {
    let scalar = |offset: u64, leaf: Leaf| contents.get(offset as usize, leaf.scalar);
    let written = |offset: u64| {
        Some(number(contents.get(offset as usize, contents.marks[offset as usize].written?)?, Meaning::Plain))
    };
    match (resource, program.views(inputs, resource).last()) {
        (Resource::Texel(..), _) => (
            format!("image {resource}"),
            (0..4).filter_map(|index| written(index * LOGICAL_STRIDE)).collect(),
        ),
        (_, Some(view)) => {
            // A runtime array is shown as far as it was written.
            let last = contents.marks.iter().rposition(|mark| mark.written.is_some()).unwrap_or(0) as u64;
            let end = view
                .layout
                .open_end()
                .map_or(0, |(_, stride)| (last + stride).min(contents.bytes.len() as u64));
            let name = match resource {
                Resource::Buffer(_, element) if view.descriptors != Some(1) => {
                    format!("{}[{element}]", view.name)
                }
                _ => view.name.clone(),
            };
            (name, tree(&view.layout, 0, end, &scalar))
        }
        (_, None) => (resource.to_string(), hex(&contents.bytes).into()),
    }
}

/// What a run wrote, by name, and how many instructions it took. An undefined value is `null`.
pub fn results(program: &Program, inputs: &Inputs, outcome: &Outcome) -> Value {
    let mut with_outputs: Vec<u32> = outcome.outputs.keys().map(|site| site.invocation).collect();
    with_outputs.dedup();
    let mut invocations: BTreeMap<u32, Map<String, Value>> = BTreeMap::new();
    let mut set = |invocation: u32, key: &str, value: Value| {
        let fields = invocations
            .entry(invocation)
            .or_insert_with(|| Map::from_iter([("invocation".to_owned(), invocation.into())]));
        fields.insert(key.to_owned(), value);
    };
    with_outputs
        .into_iter()
        .for_each(|index| set(index, "outputs", outputs(program, &outcome.outputs, index).into()));
    outcome.discarded.iter().for_each(|&index| set(index, "discarded", true.into()));
    for (&index, events) in &outcome.events {
        let effects = events.iter().map(|event| {
            // The last operand stands for the instruction's literals and strings.
            let operands = event.operands.split_last().map_or(&[][..], |split| split.1);
            let operands = Value::from_iter(operands.iter().map(|&operand| number(operand, Meaning::Plain)));
            json!({ event.op.name(): if event.outputs.is_empty() { operands } else { outputs(program, &event.outputs, index).into() } })
        });
        set(index, "effects", effects.collect());
    }
    let mut buffers = Map::new();
    for (&resource, contents) in outcome.memory.iter().filter(|(_, contents)| contents.was_written()) {
        let (name, value) = memory(program, inputs, resource, contents);
        buffers.insert(if buffers.contains_key(&name) { resource.to_string() } else { name }, value);
    }
    json!({
        "invocations": Value::from_iter(invocations.into_values()),
        "buffers": buffers,
        "instructions": outcome.counts.instructions,
        "arithmetic": outcome.counts.arithmetic,
    })
}
