//! The report on a pipeline.

use std::time::Instant;

use maud::{Markup, html};
use spirhone_ir::Module;
use spirhone_opt::Pipeline;
use spirhone_opt::link::WORK_BEFORE;

use super::page::{Page, change_cell, count_cell, milliseconds, section};
use super::summary::Summary;
use super::use_tree::{self, Direction};
use super::{code, slots};
use crate::error::guarded;
use crate::link::{LinkError, Linked, Linker, StageReport, stage_name};
use crate::optimizer::in_host_order;
use crate::{Error, PassReport};

/// Links one pipeline and reports on it. Each module comes with its name.
pub fn pipeline(modules: &[(&str, &[u32])], linker: &mut Linker) -> Result<String, LinkError> {
    let names: Vec<&str> = modules.iter().map(|module| module.0).collect();
    let inputs: Vec<_> = modules.iter().map(|module| in_host_order(module.1)).collect();
    let start = Instant::now();
    let linked = linker.link(&inputs)?;
    let time = start.elapsed();
    Ok(guarded(|| {
        let (mut summary, mut alone, mut listings) = (Summary::default(), Vec::new(), Vec::new());
        for (index, words) in inputs.iter().enumerate() {
            // The optimizer is deterministic, so these runs give each instruction the id that the linker saw.
            let optimize = |pipeline: &mut Pipeline| -> Result<Module, Error> {
                let mut m = linker.job.read(words)?;
                linker.job.prepare(&mut m, pipeline, WORK_BEFORE).map(|()| m)
            };
            let mut pipeline = Pipeline::default();
            pipeline.cx.remarks = Some(Vec::new());
            optimize(&mut pipeline)?;
            let remarks = pipeline.cx.remarks.take().unwrap_or_default();
            pipeline.trace.measures = true;
            alone.push(optimize(&mut pipeline)?);
            summary.add(words, &linked.modules[index])?;
            summary.add_passes(&Vec::from_iter(pipeline.trace.totals.iter().map(PassReport::of)));
            listings.push(code(
                index,
                &format!(" in {}", names[index]),
                words,
                linker.module(index),
                &remarks,
            )?);
        }
        let body = html! {
            @for (_, warning) in &linked.warnings { p.warning { (warning) } }
            (summary.render())
            p.dim { "The steps are those that each stage takes alone. With them, linking took " (milliseconds(time)) " ms." }
            (section("Stages", stage_table(&linked, &names)))
            (interfaces(&linked, &alone)?)
            @for listing in listings { (listing) }
        };
        Ok(Page { title: &names.join(" + "), body }.render())
    })?)
}

fn name_of(stage: &StageReport) -> &'static str {
    stage_name(stage.model).unwrap_or_default()
}

fn stage_table(linked: &Linked, names: &[&str]) -> Markup {
    let columns = ["Stage", "Instructions alone", "linked", "change", "Arithmetic alone", "linked", "change"];
    html! { .card {
        table.modules {
            thead { tr { @for column in columns { th { (column) } } } }
            tbody { @for (stage @ StageReport { before, after, .. }, _) in linked.stages(0) { tr {
                td { b { (name_of(stage)) } " " bdi { (names[stage.module]) } ", " code { (stage.entry_point) } }
                @for (before, after) in [(before.instructions, after.instructions), (before.arithmetic, after.arithmetic)] {
                    (count_cell(before)) (count_cell(after)) (change_cell(before, after))
                }
            } } }
        }
        @for (stage, _) in linked.stages(0) { @for resource in &stage.added_resources {
            p.warning { "The " (name_of(stage)) " shader now also reads " (resource) "." }
        } }
    } }
}

/// `alone` has each module as it was before linking.
fn interfaces(linked: &Linked, alone: &[Module]) -> Result<Markup, Error> {
    Ok(html! { @for interface in linked.stages(0).filter_map(|stage| stage.1) {
        @let [producer, consumer] = [interface.producer, interface.consumer].map(|at| &linked.report.stages[at]);
        @let (from, to) = (name_of(producer), name_of(consumer));
        (section(&format!("Varyings from {from} to {to}"), slots::render(interface)))
        (section(
            &format!("Code moved from {to} to {from}"),
            use_tree::render(&alone[consumer.module], consumer, Direction::Backward, &interface.moved_backward)?,
        ))
        @if !interface.moved_forward.is_empty() {
            (section(
                &format!("Code moved from {from} to {to}"),
                use_tree::render(&alone[producer.module], producer, Direction::Forward, &interface.moved_forward)?,
            ))
        }
    } })
}
