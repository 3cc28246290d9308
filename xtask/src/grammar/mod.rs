//! Generates the static tables of `crates/spirv` from Khronos's grammar.

mod emit;
mod model;
#[cfg(feature = "grammar")]
mod newer;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use model::Grammar;

#[derive(clap::Args)]
pub struct Args {
    /// A SPIRV-Headers checkout, or the prefix of an installed spirv-headers package.
    headers: PathBuf,
}

/// The `ExtSet` variant and the grammar file of each extended instruction set.
const EXT_SETS: &[(&str, &str)] = &[
    ("Glsl", "glsl.std.450"),
    ("OpenCl", "opencl.std.100"),
    ("OpenClDebugInfo", "opencl.debuginfo.100"),
    ("DebugInfo", "debuginfo"),
    ("ShaderDebugInfo", "nonsemantic.shader.debuginfo"),
    ("DebugPrintf", "nonsemantic.debugprintf"),
    ("DebugBreak", "nonsemantic.debugbreak"),
    ("ClspvReflection", "nonsemantic.clspvreflection"),
    ("VkspReflection", "nonsemantic.vkspreflection"),
    ("AmdGcnShader", "spv-amd-gcn-shader"),
    ("AmdShaderBallot", "spv-amd-shader-ballot"),
    ("AmdExplicitVertexParameter", "spv-amd-shader-explicit-vertex-parameter"),
    ("AmdTrinaryMinMax", "spv-amd-shader-trinary-minmax"),
    ("ArmMotionEngine", "arm.motion-engine.100"),
    ("Tosa", "tosa.001000.1"),
];

pub fn run(args: &Args) -> Result<()> {
    ensure!(
        cfg!(feature = "grammar"),
        "this task needs a slow-building dependency: cargo run -p xtask --features grammar -- grammar DIR"
    );
    let folder = args.headers.join("include/spirv/unified1");
    let mut core = read(&folder.join("spirv.core.grammar.json"))?;
    #[cfg(feature = "grammar")]
    newer::merge_into(&mut core);
    let mut sets = Vec::new();
    for &(variant, file) in EXT_SETS {
        let mut set = read(&folder.join(format!("extinst.{file}.grammar.json")))?;
        // The debug sets repeat their operand kinds. The first to name one has the fullest list.
        for kind in set.operand_kinds.drain(..) {
            if core.operand_kinds.iter().all(|known| known.kind != kind.kind) {
                core.operand_kinds.push(kind);
            }
        }
        set.sort();
        sets.push((variant, set));
    }
    core.sort();
    let registry = args.headers.join("include/spirv/spir-v.xml");
    let registry =
        fs::read_to_string(&registry).with_context(|| format!("cannot read {}", registry.display()))?;
    for (name, text) in emit::files(&core, &sets, &registry) {
        let path = crate::root().join("crates/spirv/src/generated").join(name);
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn read(path: &Path) -> Result<Grammar> {
    let text = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_slice(&text).with_context(|| format!("{} is not a SPIR-V grammar", path.display()))
}
