//! The runs that start with `specialize` or `preamble`.

use anyhow::{Result, ensure};
use spirhone::Options;
use spirhone::preamble::{Request, hoist};
use spirhone::specialize::{Prepared, Specializer, Values};

/// What a job made.
pub struct Made {
    pub modules: Vec<Vec<u32>>,
    /// A preamble's manifest, on one line.
    pub manifest: String,
}

/// `None` unless the flags name a job. With `verifies`, the result must do what the input does.
pub fn run(words: &[u32], flags: &[String], verifies: bool) -> Option<Result<Made>> {
    match flags.split_first()? {
        (job, flags) if job == "specialize" => Some(specialize(words, flags, verifies)),
        (job, flags) if job == "preamble" => Some(preamble(words, flags, verifies)),
        _ => None,
    }
}

fn checked_options(flags: Vec<&String>, verifies: bool) -> Result<Options> {
    let mut options = Options::parse(flags)?;
    (options.check_each_pass, options.verify) = (true, verifies);
    Ok(options)
}

fn specialize(words: &[u32], flags: &[String], verifies: bool) -> Result<Made> {
    let (mut values, mut others, mut freezes) = (Values::new(), Vec::new(), false);
    for flag in flags {
        match flag.as_str() {
            "--freeze-rest" => freezes = true,
            entry if !entry.starts_with('-') => _ = values.parse(entry)?,
            _ => others.push(flag),
        }
    }
    values.freeze_rest(freezes);
    let (prepared, mut specializer) =
        (Prepared::new(words, &checked_options(others, verifies)?)?, Specializer::default());
    let variant = specializer.run(&prepared, &values)?;
    ensure!(specializer.run(&prepared, &values)? == variant, "a second run gives other words");
    ensure!(specializer.warning().is_none(), "{:?}", specializer.warning());
    Ok(Made { modules: vec![variant], manifest: String::new() })
}

fn preamble(words: &[u32], flags: &[String], verifies: bool) -> Result<Made> {
    let (mut request, mut others) = (Request::new(3, 9), Vec::new());
    for flag in flags {
        match flag.split_once('=').unwrap_or((flag, "")) {
            ("--hoist-position", _) => request.hoist_position = true,
            ("--budget", bytes) => request.budget = bytes.parse()?,
            _ => others.push(flag),
        }
    }
    let split = hoist(words, &request, &checked_options(others, verifies)?)?;
    ensure!(split.warning.is_none(), "{:?}", split.warning);
    let manifest = serde_json::from_str::<serde_json::Value>(&split.manifest())?.to_string();
    Ok(Made {
        modules: [split.shader].into_iter().chain(split.block.map(|block| block.compute)).collect(),
        manifest,
    })
}
