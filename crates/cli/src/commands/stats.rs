//! `spirhone stats`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};
use spirhone::stats::Stats;

use super::use_dominators;
use crate::input::{Found, Input, find_modules};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Modules, folders of modules, or - for standard input
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
    /// Print JSON in place of a table
    #[arg(long)]
    json: bool,
    /// Print each function's use-graph dominators and post-dominators in place of the counts
    #[arg(long)]
    use_dominators: bool,
}

const COLUMNS: [&str; 5] = ["bytes", "functions", "blocks", "loops", "instructions"];

type Counts = [usize; COLUMNS.len()];

pub fn run(args: Args) -> Result<ExitCode> {
    if args.use_dominators {
        return use_dominators::run(&args.inputs, args.json);
    }
    let (mut modules, mut status) = (Vec::new(), ExitCode::SUCCESS);
    for found in find_modules(&args.inputs, None) {
        match found.and_then(measure) {
            Ok(module) => modules.push(module),
            Err(error) => {
                output::report(&error);
                status = ExitCode::FAILURE;
            }
        }
    }
    let total = std::array::from_fn(|column| modules.iter().map(|(_, stats)| counts(stats)[column]).sum());
    output::print(&if args.json { as_json(&modules, total) } else { as_table(&modules, total) })?;
    Ok(status)
}

fn measure(found: Found) -> Result<(String, Stats)> {
    let input = Input::read(&found.path, None)?;
    let stats = Stats::of(&input.words).with_context(|| input.name.clone())?;
    Ok((input.name, stats))
}

fn counts(stats: &Stats) -> Counts {
    [stats.bytes, stats.functions, stats.blocks, stats.loops, stats.instructions]
}

fn as_table(modules: &[(String, Stats)], total: Counts) -> String {
    let row = |cells: [String; COLUMNS.len()], name: &str| {
        cells.map(|cell| format!("{cell:>12}")).join(" ") + "  " + name + "\n"
    };
    let rows = modules.iter().map(|(name, stats)| (counts(stats), name.as_str()));
    let rows = rows.chain((modules.len() > 1).then_some((total, "total")));
    let body: String = rows.map(|(counts, name)| row(counts.map(|count| count.to_string()), name)).collect();
    if body.is_empty() { body } else { row(COLUMNS.map(String::from), "module") + &body }
}

fn as_json(modules: &[(String, Stats)], total: Counts) -> String {
    let object = |counts: Counts| -> Value {
        Map::from_iter(COLUMNS.map(String::from).into_iter().zip(counts.map(Value::from))).into()
    };
    let module = |(name, stats): &(String, Stats)| {
        let mut fields = object(counts(stats));
        fields["path"] = json!(name);
        fields["version"] = json!(stats.version.to_string());
        fields
    };
    format!(
        "{:#}\n",
        json!({ "modules": Vec::from_iter(modules.iter().map(module)), "total": object(total) })
    )
}
