//! `spirhone run`

use std::fmt::Write;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use serde_json::Value;
use spirhone::verify::{Error, RunOptions};

use crate::input::{Input, read_text};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A module, - for standard input, or all stages of a pipeline
    #[arg(required = true, value_name = "INPUT")]
    modules: Vec<PathBuf>,
    /// Take one module as a whole pipeline
    #[arg(long)]
    pipeline: bool,
    /// A JSON file of inputs; what it leaves out is generated from the seed
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    /// The seed of generated inputs; 0 gives tame values
    #[arg(long)]
    seed: Option<u64>,
    /// The entry point to run, as NAME or NAME:STAGE
    #[arg(long, value_name = "NAME")]
    entry_point: Option<String>,
    /// Give up after this many scalar operations [default: 200000000]
    #[arg(long, value_name = "STEPS")]
    step_limit: Option<u64>,
    /// Print JSON in place of a line for each value
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let modules = args.modules.iter().map(|path| Input::read(path, None)).collect::<Result<Vec<_>>>()?;
    let names = Vec::from_iter(modules.iter().map(|module| module.name.as_str())).join(", ");
    let inputs = args.inputs.as_deref().map(read_text).transpose()?;
    let options = RunOptions {
        inputs: inputs.as_deref(),
        entry_point: args.entry_point.as_deref(),
        seed: args.seed,
        step_limit: args.step_limit,
    };
    let words = Vec::from_iter(modules.iter().map(|module| &module.words[..]));
    let run = match words[..] {
        [only] if !args.pipeline => spirhone::verify::run(only, &options),
        _ => spirhone::verify::run_pipeline(&words, &options),
    };
    let run = run.map_err(|error| match (&error, &args.inputs) {
        (Error::Inputs(_), Some(path)) => anyhow!("{}: {error}", path.display()),
        (&Error::Module { index, .. }, _) => anyhow!("{}: {error}", modules[index].name),
        _ => anyhow!("{names}: {error}"),
    })?;
    if let Some(warning) = run.warning {
        output::note(format_args!("warning: {names}: {warning}"));
    }
    let results: Value = serde_json::from_str(&run.results)?;
    output::print(&if args.json { format!("{results:#}\n") } else { lines(&results)? })?;
    Ok(ExitCode::SUCCESS)
}

fn lines(results: &Value) -> Result<String> {
    if let Some(stages) = results["stages"].as_array() {
        return stages
            .iter()
            .map(|it| Ok(format!("{} shader\n{}", plain(&it["stage"]), lines(it)?)))
            .collect();
    }
    let mut text = String::new();
    for invocation in results["invocations"].as_array().into_iter().flatten() {
        let discarded = if invocation["discarded"] == true { " discarded" } else { "" };
        writeln!(text, "invocation {}:{discarded}", invocation["invocation"])?;
        let effects = invocation["effects"].as_array().into_iter().flatten();
        effects.chain([&invocation["outputs"]]).try_for_each(|values| named(&mut text, "  ", values))?;
    }
    named(&mut text, "", &results["buffers"])?;
    writeln!(
        text,
        "{} instructions executed, {} scalar arithmetic operations",
        results["instructions"], results["arithmetic"]
    )?;
    Ok(text)
}

/// A line for each value, and for each member of a struct.
fn named(text: &mut String, prefix: &str, values: &Value) -> Result<()> {
    for (name, value) in values.as_object().into_iter().flatten() {
        let name = format!("{prefix}{}", name.escape_debug());
        match value {
            Value::Object(_) => named(text, &format!("{name}."), value)?,
            _ => writeln!(text, "{name} = {}", plain(value))?,
        }
    }
    Ok(())
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "undefined".to_owned(),
        Value::String(word) => word.clone(),
        Value::Array(values) => format!("[{}]", Vec::from_iter(values.iter().map(plain)).join(", ")),
        Value::Object(members) => {
            let members =
                members.iter().map(|(name, value)| format!("{}: {}", name.escape_debug(), plain(value)));
            format!("{{{}}}", Vec::from_iter(members).join(", "))
        }
        _ => value.to_string(),
    }
}
