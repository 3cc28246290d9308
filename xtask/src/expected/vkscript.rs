//! The compute subset of VkScript.

use anyhow::{Context, Result, bail};
use spirhone_interp::{Binding, Inputs, Resource};

use super::data::Type;
use super::{Device, words, workgroups};

/// What Amber allows for `~=`.
const FUZZY: f64 = 1e-6;

fn section(script: &str, name: &str) -> Result<String> {
    let mut lines = script.lines().skip_while(|line| line.trim() != name);
    lines.next().with_context(|| format!("there is no {name} section"))?;
    let body = lines.take_while(|line| !line.starts_with('['));
    Ok(body.filter(|line| !line.starts_with('#')).collect::<Vec<_>>().join("\n"))
}

fn buffer(name: &str) -> Result<Resource> {
    let (set, binding) = name.split_once(':').unwrap_or(("0", name));
    Ok(Resource::Buffer(Binding { set: set.parse()?, binding: binding.parse()? }, 0))
}

/// Returns the number of probes.
pub fn run(script: &str, device: &Device) -> Result<usize> {
    let (shader, test) =
        (section(script, "[compute shader spirv]")?, section(script, "[test]")?.replace("\\\n", " "));
    let (mut inputs, mut entry_point, mut probes) = (Inputs::default(), "main", 0);
    for line in test.lines() {
        let mut command = || {
            match words(line)[..] {
                [] => {}
                ["ssbo", name, size] => {
                    inputs.memory.entry(buffer(name)?).or_default().resize(size.parse()?, 0)
                }
                ["ssbo", name, "subdata", ty, offset, ref values @ ..]
                | ["uniform", "ubo", name, ty, offset, ref values @ ..] => {
                    Type::parse(ty)?.write(
                        inputs.memory.entry(buffer(name)?).or_default(),
                        offset.parse()?,
                        values,
                    )?;
                }
                ["uniform", ty, offset, ref values @ ..] => {
                    Type::parse(ty)?.write(
                        inputs.memory.entry(Resource::PushConstants).or_default(),
                        offset.parse()?,
                        values,
                    )?;
                }
                ["compute", "entrypoint", name] => entry_point = name,
                ["compute", x, y, z] => {
                    inputs.workgroups = workgroups([x, y, z])?;
                    device.dispatch(shader.as_bytes(), entry_point, &mut inputs)?;
                }
                ["probe", "ssbo", ty, name, offset, comparison @ ("==" | "~="), ref values @ ..] => {
                    let bytes = inputs.memory.get(&buffer(name)?).context("there is no such buffer")?;
                    Type::parse(ty)?.expect(
                        bytes,
                        offset.parse()?,
                        values,
                        if comparison == "==" { 0.0 } else { FUZZY },
                    )?;
                    probes += 1;
                }
                _ => bail!("the reader does not know this command"),
            }
            Ok(())
        };
        command().with_context(|| format!("at `{line:.60}`"))?;
    }
    Ok(probes)
}
