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
    /// A module, or - for standard input
    input: PathBuf,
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
    let module = Input::read(&args.input, None)?;
    let inputs = args.inputs.as_deref().map(read_text).transpose()?;
    let options = RunOptions {
        inputs: inputs.as_deref(),
        entry_point: args.entry_point.as_deref(),
        seed: args.seed,
        step_limit: args.step_limit,
    };
    let run =
        spirhone::verify::run(&module.words, &options).map_err(|error| match (&error, &args.inputs) {
            (Error::Inputs(_), Some(path)) => anyhow!("{}: {error}", path.display()),
            _ => anyhow!("{}: {error}", module.name),
        })?;
    if let Some(warning) = run.warning {
        output::note(format_args!("warning: {}: {warning}", module.name));
    }
    let results: Value = serde_json::from_str(&run.results)?;
    output::print(&if args.json { format!("{results:#}\n") } else { lines(&results)? })?;
    Ok(ExitCode::SUCCESS)
}

fn lines(results: &Value) -> Result<String> {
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
