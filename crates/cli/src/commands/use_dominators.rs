//! `spirhone stats --use-dominators`

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};
use spirhone::use_graph::UseGraph;

use crate::input::{Found, Input, find_modules};
use crate::output;

pub fn run(inputs: &[PathBuf], is_json: bool) -> Result<ExitCode> {
    let analyze = |found: Found| {
        let input = Input::read(&found.path, None)?;
        let graphs = UseGraph::of(&input.words).map_err(|error| input.explain(&error))?;
        Ok((input.name, graphs))
    };
    let found = find_modules(inputs, None);
    let total = found.len();
    let modules: Vec<_> =
        found.into_iter().filter_map(|it| it.and_then(analyze).inspect_err(output::report).ok()).collect();
    if is_json {
        let module = |(path, graphs): &(String, Vec<UseGraph>)| json!({ "path": path, "functions": Value::from_iter(graphs.iter().map(as_json)) });
        output::print(&format!(
            "{:#}\n",
            json!({ "modules": Value::from_iter(modules.iter().map(module)) })
        ))?;
    } else {
        for (path, graphs) in &modules {
            output::print(&format!("{path}\n{}", String::from_iter(graphs.iter().map(UseGraph::to_string))))?;
        }
    }
    Ok(if modules.len() == total { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn as_json(graph: &UseGraph) -> Value {
    let instruction = |(&id, text): (&u32, &String)| {
        let (dominator, post_dominator) =
            (graph.dominators.immediate(id), graph.post_dominators.immediate(id));
        json!({ "id": id, "text": text, "dominator": dominator, "post_dominator": post_dominator })
    };
    let pair = |(a, b, common)| json!({ "inputs": [a, b], "post_dominator": common });
    json!({
        "name": graph.function,
        "instructions": Value::from_iter(graph.labels.iter().map(instruction)),
        "input_pairs": Value::from_iter(graph.input_pairs().map(pair)),
    })
}
