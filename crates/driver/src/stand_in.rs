//! Shaders that pass values through, to complete a pipeline that lacks a vertex or a fragment shader.

use std::fmt::Write;

use anyhow::Result;

use crate::reflect::{Locations, Number};

/// A vertex shader that feeds these inputs from attributes, and takes its position from the first.
pub fn vertex(varyings: &Locations) -> Result<Vec<u32>> {
    let position = (Number::Float(32), 4, "Location 0".into(), "BuiltIn Position".into());
    let copies = varyings.iter().zip(1..).map(|((location, &(number, lanes)), attribute)| {
        (number, lanes, format!("Location {attribute}"), format!("Location {location}"))
    });
    assemble("Vertex", [position].into_iter().chain(copies))
}

/// A fragment shader that shows the first vertex outputs, one in each attachment.
pub fn fragment(varyings: &Locations) -> Result<Vec<u32>> {
    let copies = varyings.iter().zip(0..8).map(|((location, &(number, lanes)), attachment)| {
        (number, lanes, format!("Location {location}"), format!("Location {attachment}"))
    });
    assemble("Fragment", copies)
}

/// Each copy has a type, and the decorations of its input and of its output.
fn assemble(model: &str, copies: impl Iterator<Item = (Number, u32, String, String)>) -> Result<Vec<u32>> {
    let [mut interface, mut decorations, mut globals, mut code] = [const { String::new() }; 4];
    for (name, definition) in [("f", "Float 32"), ("i", "Int 32 1"), ("u", "Int 32 0")] {
        writeln!(globals, "%{name}1 = OpType{definition}")?;
        (2..=4).try_for_each(|lanes| writeln!(globals, "%{name}{lanes} = OpTypeVector %{name}1 {lanes}"))?;
    }
    for (index, (number, lanes, input, output)) in copies.enumerate() {
        let ty = match number {
            Number::Float(_) => format!("%f{lanes}"),
            Number::Signed(_) => format!("%i{lanes}"),
            Number::Unsigned(_) => format!("%u{lanes}"),
        };
        for (class, decoration) in [("Input", input), ("Output", output)] {
            write!(interface, " %{class}{index}")?;
            writeln!(decorations, "OpDecorate %{class}{index} {decoration}")?;
            writeln!(globals, "%to{class}{index} = OpTypePointer {class} {ty}")?;
            writeln!(globals, "%{class}{index} = OpVariable %to{class}{index} {class}")?;
        }
        if model == "Fragment" && number != Number::Float(32) {
            writeln!(decorations, "OpDecorate %Input{index} Flat")?;
        }
        writeln!(code, "%value{index} = OpLoad {ty} %Input{index}\nOpStore %Output{index} %value{index}")?;
    }
    let mode = if model == "Fragment" { "OpExecutionMode %main OriginUpperLeft" } else { "" };
    let text = format!(
        "OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint {model} %main \"main\"{interface}\n\
         {mode}\n{decorations}{globals}%void = OpTypeVoid\n%signature = OpTypeFunction %void\n\
         %main = OpFunction %void None %signature\n%entry = OpLabel\n{code}OpReturn\nOpFunctionEnd\n"
    );
    Ok(spirhone_spirv::assemble(&text, "vulkan1.0".parse().ok())?)
}
