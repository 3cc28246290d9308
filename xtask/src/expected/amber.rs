//! The compute subset of AmberScript.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use spirhone_interp::{Binding, Extent, Inputs, Resource};

use super::data::Type;
use super::{Device, words, workgroups};

#[derive(Default)]
struct Pipeline<'s> {
    shader: &'s str,
    entry_point: &'s str,
    inputs: Inputs,
    buffers: Vec<(&'s str, Resource)>,
}

#[derive(Default)]
struct State<'s> {
    shaders: HashMap<&'s str, String>,
    buffers: HashMap<&'s str, (Type, Vec<u8>)>,
    images: HashMap<&'s str, Extent>,
    pipelines: HashMap<&'s str, Pipeline<'s>>,
    expectations: usize,
}

/// Returns the number of expectations.
pub fn run(script: &str, device: &Device) -> Result<usize> {
    let script = script.replace("\\\n", " ");
    let (mut lines, mut state) = (script.lines(), State::default());
    while let Some(line) = lines.next() {
        state.command(&words(line), &mut lines, device).with_context(|| format!("at `{line:.60}`"))?;
    }
    Ok(state.expectations)
}

impl<'s> State<'s> {
    fn buffer(&self, name: &str) -> Result<&(Type, Vec<u8>)> {
        self.buffers.get(name).with_context(|| format!("there is no buffer {name}"))
    }

    fn command(
        &mut self,
        command: &[&'s str],
        lines: &mut std::str::Lines<'s>,
        device: &Device,
    ) -> Result<()> {
        let body = lines.clone().take_while(|line| words(line) != ["END"]);
        match *command {
            [] | ["DEVICE_FEATURE" | "DEVICE_EXTENSION" | "DEVICE_PROPERTY", _] => {}
            ["SHADER", "compute", name, "SPIRV-ASM", ..] => {
                self.shaders.insert(name, body.collect::<Vec<_>>().join("\n"));
                lines.find(|line| words(line) == ["END"]);
            }
            ["PIPELINE", "compute", name] => {
                let mut pipeline = Pipeline { entry_point: "main", ..Pipeline::default() };
                body.map(words).try_for_each(|command| self.configure(&mut pipeline, &command))?;
                self.pipelines.insert(name, pipeline);
                lines.find(|line| words(line) == ["END"]);
            }
            ["BUFFER", name, "DATA_TYPE", ty, ref contents @ ..] => {
                let ty = Type::parse(ty)?;
                let bytes = match *contents {
                    ["DATA", ref first @ ..] => {
                        let all = first.iter().copied().chain(lines.flat_map(words));
                        ty.encode(&all.take_while(|&word| word != "END").collect::<Vec<_>>())?
                    }
                    ["SIZE", count, "FILL", value] => {
                        ty.encode(&vec![value; count.parse::<usize>()? * ty.lanes])?
                    }
                    ["SIZE", count, "SERIES_FROM", start, "INC_BY", step] => {
                        let (start, step): (f64, f64) = (start.parse()?, step.parse()?);
                        ty.encode(&Vec::from_iter(
                            (0..count.parse()?)
                                .map(|index: u32| (start + step * f64::from(index)).to_string()),
                        ))?
                    }
                    _ => bail!("the reader does not know this initializer"),
                };
                self.buffers.insert(name, (ty, bytes));
            }
            ["IMAGE", name, "FORMAT", _, "DIM_2D", "WIDTH", width, "HEIGHT", height, "SAMPLES", samples] => {
                self.images.insert(name, [width.parse()?, height.parse()?, 1, 1, samples.parse()?]);
            }
            ["RUN", name, x, y, z] => {
                let pipeline = self.pipelines.get(name).context("there is no such pipeline")?;
                let mut inputs = Inputs { workgroups: workgroups([x, y, z])?, ..pipeline.inputs.clone() };
                for &(name, resource) in &pipeline.buffers {
                    inputs.memory.insert(resource, self.buffer(name)?.1.clone());
                }
                let shader = self.shaders.get(pipeline.shader).context("there is no such shader")?;
                device.dispatch(shader.as_bytes(), pipeline.entry_point, &mut inputs)?;
                for (name, resource) in &pipeline.buffers {
                    self.buffers
                        .entry(name)
                        .and_modify(|buffer| buffer.1.clone_from(&inputs.memory[resource]));
                }
            }
            ["EXPECT", name, ref expectation @ ..] => {
                let (ty, bytes) = self.buffer(name)?;
                match *expectation {
                    ["EQ_BUFFER", other] => ensure!(*bytes == self.buffer(other)?.1, "the buffers differ"),
                    ["IDX", offset, "EQ", ref values @ ..] => {
                        ty.expect(bytes, offset.parse()?, values, 0.0)?
                    }
                    ["IDX", offset, "TOLERANCE", tolerance, "EQ", ref values @ ..] => {
                        ty.expect(bytes, offset.parse()?, values, tolerance.parse()?)?;
                    }
                    _ => bail!("the reader does not know this expectation"),
                }
                self.expectations += 1;
            }
            _ => bail!("the reader does not know this command"),
        }
        Ok(())
    }

    fn configure(&self, pipeline: &mut Pipeline<'s>, mut command: &[&'s str]) -> Result<()> {
        loop {
            command = match *command {
                [] => return Ok(()),
                ["ATTACH", shader, ref rest @ ..] => {
                    pipeline.shader = shader;
                    rest
                }
                ["ENTRY_POINT", name, ref rest @ ..] => {
                    pipeline.entry_point = name;
                    rest
                }
                ["SPECIALIZE", id, "AS", ty, value, ref rest @ ..] => {
                    pipeline.inputs.spec_constants.insert(id.parse()?, Type::parse(ty)?.bits(value)?);
                    rest
                }
                ["BIND", "BUFFER", name, "AS", "push_constant", ref rest @ ..] => {
                    pipeline.buffers.push((name, Resource::PushConstants));
                    rest
                }
                [
                    "BIND",
                    "BUFFER",
                    name,
                    "AS",
                    _,
                    "DESCRIPTOR_SET",
                    set,
                    "BINDING",
                    binding,
                    ref rest @ ..,
                ] => {
                    let binding = Binding { set: set.parse()?, binding: binding.parse()? };
                    match self.images.get(name) {
                        Some(&extent) => _ = pipeline.inputs.extents.insert(binding, extent),
                        None => match pipeline.buffers.iter().find(|bound| bound.0 == name) {
                            Some(&(_, Resource::Buffer(first, _))) => {
                                _ = pipeline.inputs.aliases.insert(binding, first)
                            }
                            _ => pipeline.buffers.push((name, Resource::Buffer(binding, 0))),
                        },
                    }
                    rest
                }
                _ => bail!("the reader does not know `{}`", command.join(" ")),
            };
        }
    }
}
