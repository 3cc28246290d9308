//! What is timed on one input.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use spirhone::format::{disassemble, load, to_bytes};
use spirhone::{Optimizer, Options};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Optimize,
    Link,
    /// From the module's words to one variant, with every constant at its default.
    Specialize,
    /// The same variant of a module that is prepared already.
    Variant,
    Preamble,
    Verify,
    Explain,
    Assemble,
    Disassemble,
}

pub struct Job {
    pub name: String,
    pub kind: Kind,
    pub flags: Vec<String>,
    /// spirv-opt's lists name some passes that it has no flag for, so it gets the flag that a list stands for.
    pub peer_flag: String,
    pub files: Vec<PathBuf>,
}

pub fn words(path: &Path) -> Result<Vec<u32>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(load(&bytes, None).with_context(|| path.display().to_string())?.words.into_owned())
}

fn is_source(path: &Path) -> bool {
    path.extension().is_none_or(|end| end != "spv" && end != "spvasm")
}

/// The first job is `-O`. The jobs' files are put in `work`.
pub fn all(stages: &[&Path], tools: &Path, work: &Path) -> Result<Vec<Job>> {
    let binary = |stage: &Path, name: String, debug: Option<&str>| {
        let path = work.join(name + ".spv");
        if is_source(stage) {
            let mut glslang = Command::new(tools.join("bin/glslang"));
            let run = glslang.arg("-V").args(debug).arg(stage).arg("-o").arg(&path).output()?;
            ensure!(run.status.success(), "glslang: {}", String::from_utf8_lossy(&run.stdout));
        } else {
            fs::write(&path, to_bytes(&words(stage)?))?;
        }
        Ok(path)
    };
    let pipeline =
        stages.iter().enumerate().map(|(index, stage)| binary(stage, format!("stage{index}"), None));
    let pipeline = pipeline.collect::<Result<Vec<_>>>()?;
    let (last, module) = (stages[stages.len() - 1], &pipeline[stages.len() - 1]);
    let (text, optimized) = (work.join("text.spvasm"), work.join("optimized.spv"));
    fs::write(&text, disassemble(&words(module)?, Default::default())?)?;
    fs::write(&optimized, to_bytes(&Optimizer::new(Options::performance()).run(&words(module)?)?))?;

    let job = |name: &str, kind, files: &[&PathBuf]| Job {
        name: name.into(),
        kind,
        flags: vec!["-O".into()],
        peer_flag: "-O".into(),
        files: files.iter().copied().cloned().collect(),
    };
    let optimize = |name: &str, flag: &str, flags| Job {
        flags,
        peer_flag: flag.into(),
        ..job(name, Kind::Optimize, &[module])
    };
    let mut jobs =
        Vec::from(["-O", "-Os", "--legalize-hlsl"].map(|flag| optimize(flag, flag, vec![flag.into()])));
    for (flag, passes) in crate::flags::peer_lists(&tools.join("bin/spirv-opt"))? {
        jobs.push(optimize(&format!("{flag} list"), &flag, passes));
    }
    for debug in ["-g", "-gVS"].into_iter().filter(|_| is_source(last)) {
        let build = binary(last, format!("debug{debug}"), Some(debug))?;
        jobs.push(job(&format!("-O after glslang {debug}"), Kind::Optimize, &[&build]));
    }
    jobs.extend((pipeline.len() > 1).then(|| job("link", Kind::Link, &Vec::from_iter(&pipeline))));
    jobs.extend([
        job("specialize", Kind::Specialize, &[module]),
        job("specialize, prepared", Kind::Variant, &[module]),
        job("preamble", Kind::Preamble, &[module]),
        job("verify", Kind::Verify, &[module, &optimized]),
        job("explain", Kind::Explain, &[module]),
        job("as", Kind::Assemble, &[&text]),
        job("dis", Kind::Disassemble, &[module]),
    ]);
    Ok(jobs)
}
