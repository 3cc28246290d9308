//! A pipeline's inputs file: `stages` lists an ordinary one for each stage, and all of them share their buffers.

use serde_json::{Map, Value, json};
use spirhone_ir::{Id, Module};

use super::read::read_object;
use super::write::write_object;
use crate::pipeline::{StageRun, Trial, invocations};
use crate::{Error, Inputs};

/// The first stage carries the buffers, and the attributes that its run was given.
pub fn write_pipeline_inputs(trial: &Trial, first: &StageRun) -> String {
    let rest = trial.stages[1..].iter().map(|own| write_object(&[], own));
    let stages = [write_object(&first.program.inputs, &first.inputs)].into_iter().chain(rest);
    format!("{:#}\n", json!({ "stages": Value::from_iter(stages) }))
}

/// A stage's seed is by default that of the one before.
pub fn read_pipeline_inputs(stages: &[(&Module, Id)], text: &str, seed: Option<u64>) -> Result<Trial, Error> {
    let mut file: Map<String, Value> =
        serde_json::from_str(text).map_err(|error| Error::Inputs(error.to_string()))?;
    let given: Vec<Map<String, Value>> = serde_json::from_value(file.remove("stages").unwrap_or(json!([])))
        .map_err(|error| Error::Inputs(format!("stages: {error}")))?;
    if let Some(key) = file.keys().next() {
        return Err(Error::Inputs(format!(
            "{key}: a pipeline's inputs have only `stages`, with an object for each"
        )));
    }
    if given.len() > stages.len() {
        return Err(Error::Inputs(format!("stages: the pipeline has {}, not {}", stages.len(), given.len())));
    }
    let (mut trial, nothing) = (Trial { memory: Default::default(), stages: Vec::new() }, Map::new());
    for (index, &(m, entry)) in stages.iter().enumerate() {
        let model = m.execution_model(entry);
        let start = Inputs {
            memory: std::mem::take(&mut trial.memory),
            invocations: invocations(model),
            ..Inputs::from_seed(trial.stages.last().map_or(0, |before| before.seed))
        };
        let read = read_object((m, entry), given.get(index).unwrap_or(&nothing), start, seed);
        let (_, mut inputs) = read.map_err(|error| match error {
            Error::Inputs(cause) => Error::Inputs(format!("stages: {model:?}: {cause}")),
            other => other,
        })?;
        trial.memory = std::mem::take(&mut inputs.memory);
        trial.stages.push(inputs);
    }
    Ok(trial)
}
