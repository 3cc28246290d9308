//! What linking saved in one pipeline, as text and as JSON.

use serde_json::{Value, json};

use super::{InterfaceReport, Linked, MovedInstruction, StageReport, Varyings, Vector, stage_name};

fn name_of(stage: &StageReport) -> &'static str {
    stage_name(stage.model).unwrap_or_default()
}

impl Linked {
    /// The stages of a pipeline in order, each with what it passes to the next.
    pub fn stages(&self, pipeline: usize) -> impl Iterator<Item = (&StageReport, Option<&InterfaceReport>)> {
        let stages = self.report.pipelines.get(pipeline).map_or(&[][..], Vec::as_slice);
        stages.iter().enumerate().map(|(position, &stage)| {
            let pair = |it: &InterfaceReport| (it.producer, it.consumer);
            let next = stages.get(position + 1);
            let found =
                next.and_then(|&next| self.report.interfaces.binary_search_by_key(&(stage, next), pair).ok());
            (&self.report.stages[stage], found.map(|at| &self.report.interfaces[at]))
        })
    }

    /// A few lines for each stage of a pipeline. `names` has one for each module.
    pub fn to_text(&self, pipeline: usize, names: &[impl AsRef<str>]) -> String {
        let mut text = String::new();
        for (stage, interface) in self.stages(pipeline) {
            let (name, before, after) =
                (names.get(stage.module).map_or("", AsRef::as_ref), stage.before, stage.after);
            text += &format!(
                "{} {name}: instructions {} -> {}, arithmetic {} -> {}\n",
                name_of(stage),
                before.instructions,
                after.instructions,
                before.arithmetic,
                after.arithmetic
            );
            for resource in &stage.added_resources {
                text += &format!("  now also reads {resource}\n");
            }
            let Some(it @ InterfaceReport { before, after, .. }) = interface else { continue };
            let counts = [
                (it.constants, "constant"),
                (it.uniforms, "uniform"),
                (it.duplicates, "duplicate"),
                (it.moved_backward.len(), "instructions moved back"),
                (it.moved_forward.len(), "instructions moved forward"),
            ];
            let counts =
                counts.iter().filter(|count| count.0 > 0).map(|(count, what)| format!("; {what} {count}"));
            text += &format!(
                "  outputs: locations {} -> {}, components {} -> {}{}\n",
                before.locations,
                after.locations,
                before.components,
                after.components,
                String::from_iter(counts)
            );
        }
        text
    }

    /// The same as a JSON array, with every varying and every instruction that moved.
    pub fn to_json(&self, pipeline: usize, names: &[impl AsRef<str>]) -> String {
        let stage = |(stage, interface): (&StageReport, Option<&InterfaceReport>)| {
            json!({
                "stage": name_of(stage),
                "module": names.get(stage.module).map(AsRef::as_ref),
                "entry_point": stage.entry_point,
                "instructions": { "before": stage.before.instructions, "after": stage.after.instructions },
                "arithmetic": { "before": stage.before.arithmetic, "after": stage.after.arithmetic },
                "added_resources": Vec::from_iter(stage.added_resources.iter().map(ToString::to_string)),
                "outputs": interface.map(outputs),
            })
        };
        Value::from_iter(self.stages(pipeline).map(stage)).to_string()
    }
}

fn outputs(interface: &InterfaceReport) -> Value {
    let vector = |it: &Vector| json!({ "name": it.name, "type": it.declaration(), "location": it.location, "component": it.component });
    let varyings = |it: &Varyings| {
        let vectors = Value::from_iter(it.vectors.iter().map(vector));
        json!({ "locations": it.locations, "components": it.components, "varyings": vectors })
    };
    let instruction =
        |it: &MovedInstruction| json!({ "opcode": it.opcode, "name": it.name, "line": it.line });
    json!({
        "before": varyings(&interface.before),
        "after": varyings(&interface.after),
        "constants": interface.constants,
        "uniforms": interface.uniforms,
        "duplicates": interface.duplicates,
        "moved_backward": Value::from_iter(interface.moved_backward.iter().map(instruction)),
        "moved_forward": Value::from_iter(interface.moved_forward.iter().map(instruction)),
    })
}
