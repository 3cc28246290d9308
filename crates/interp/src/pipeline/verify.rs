//! Compares two pipelines by running both.
//!
//! What passes between stages may differ. All else must agree: built-in outputs, what transform feedback
//! captures, emitted vertices, memory, discards and the last stage's outputs.

use std::collections::BTreeSet;

use spirhone_ir::{Id, Module};
use spirhone_spirv::Decoration;

use super::{Pipeline, StageRun, Trial};
use crate::generate::mix;
use crate::search::Coverage;
use crate::verify::FAST_MATH_ERROR;
use crate::{
    Difference, Error, Inputs, Options, Outcome, Port, Program, Report, Settings, Site, Tolerance, Verdict,
    covering_inputs, json,
};

/// Trials from a seed alone. Others start from inputs that reach further in one stage.
const SEEDS: u64 = 16;
const STEP_LIMIT: u64 = 4_000_000;
/// While there is no verdict, the trials are repeated with other seeds: so many times, within so many steps.
const RETRIES: u64 = 16;
const RETRY_STEPS: u64 = 25 * STEP_LIMIT;

/// Runs a pipeline, and leaves what can be seen of it from outside.
fn observe(
    pipeline: &mut Pipeline,
    trial: &Trial,
    settings: Settings,
    filler: Option<f64>,
) -> Result<Vec<StageRun>, Error> {
    let mut runs = pipeline.run(trial, settings, filler)?;
    for (run, (m, _)) in runs.iter_mut().zip(&pipeline.stages[..pipeline.stages.len() - 1]) {
        hide_varyings(m, &run.program, &mut run.outcome);
    }
    Ok(runs)
}

/// Leaves the outputs that more than the next stage can see.
fn hide_varyings(m: &Module, program: &Program, outcome: &mut Outcome) {
    let is_captured = |variable: Id| {
        let mut all =
            m.decorations(variable).chain(m.decorations(m.pointee(m.ty(variable)).unwrap_or_default()));
        all.any(|found| found.kind == Decoration::Offset)
    };
    let captured = program.outputs.iter().filter(|output| is_captured(output.variable));
    let captured: BTreeSet<Port> = captured.flat_map(|output| &output.wires).map(|wire| wire.port).collect();
    let is_seen = |site: &Site| !matches!(site.port, Port::Location { .. }) || captured.contains(&site.port);
    let emitted = outcome.events.values_mut().flatten().map(|event| &mut event.outputs);
    emitted.chain([&mut outcome.outputs]).for_each(|outputs| outputs.retain(|site, _| is_seen(site)));
}

fn difference(a: &[StageRun], b: &[StageRun], tolerance: Tolerance) -> Option<String> {
    let in_stage = |(a, b): (&StageRun, &StageRun)| {
        let difference = a.program.difference(&a.inputs, &a.outcome, &b.outcome, tolerance)?;
        Some(format!("in the {:?} stage, {difference}", a.program.model))
    };
    let stops_early = || Some(format!("B {}", b.last()?.outcome.flaw().filter(|_| b.len() < a.len())?));
    a.iter().zip(b).find_map(in_stage).or_else(stops_early)
}

fn trials(stages: &[(&Module, Id)], options: &Options) -> Result<Vec<Trial>, Error> {
    let plain = |seed| {
        let stage = |&(m, entry): &(&Module, Id)| Inputs {
            spec_constants: options.spec_constants.clone(),
            invocations: super::invocations(m.execution_model(entry)),
            ..Inputs::from_seed(seed)
        };
        Trial { memory: Default::default(), stages: stages.iter().map(stage).collect() }
    };
    let count = SEEDS * u64::from(options.effort.max(1));
    let mut trials: Vec<Trial> =
        (0..count).map(|nth| plain(options.seed.wrapping_mul(count).wrapping_add(nth))).collect();
    for (index, &(m, entry)) in stages.iter().enumerate() {
        for inputs in covering_inputs(m, entry, options)? {
            let mut trial = Trial { memory: inputs.memory, ..plain(inputs.seed) };
            trial.stages[index].spec_constants = inputs.spec_constants;
            trials.push(trial);
        }
    }
    Ok(trials)
}

/// A stage's search made up its varyings, so its buffers may need other attributes and textures to get as far
/// in the pipeline. With one quad, fewer runs meet an undefined value.
fn reseeded(trial: &Trial, round: u64) -> Trial {
    let stage = |own: &Inputs| Inputs { seed: mix(own.seed, round) >> 44, invocations: 4, ..own.clone() };
    Trial { memory: trial.memory.clone(), stages: trial.stages.iter().map(stage).collect() }
}

/// Whether the pipeline `b` draws what `a` does. Each is a list of entry points in the order in which they run.
pub fn verify_pipeline(a: &[(&Module, Id)], b: &[(&Module, Id)], options: &Options) -> Report {
    let mut report =
        Report { verdict: Verdict::Same, blocks: 0, blocks_reached: 0, compared: 0, discarded: 0 };
    let models =
        |stages: &[(&Module, Id)]| Vec::from_iter(stages.iter().map(|(m, entry)| m.execution_model(*entry)));
    report.verdict = match (models(a), models(b)) {
        (a, b) if a != b => Verdict::Different(Difference {
            description: format!("the stages are {a:?} in A and {b:?} in B"),
            inputs: None,
        }),
        (a, _) if a.is_empty() => Verdict::Unknown("A has no stage".to_owned()),
        _ => compare(a, b, options, &mut report).unwrap_or_else(|error| Verdict::Unknown(error.to_string())),
    };
    report
}

fn compare(
    a: &[(&Module, Id)],
    b: &[(&Module, Id)],
    options: &Options,
    report: &mut Report,
) -> Result<Verdict, Error> {
    let (mut first, mut second) = (Pipeline::new(a), Pipeline::new(b));
    let mut coverages = vec![Coverage::default(); a.len()];
    let (mut has_drawn, mut last_flaw) = (false, None);
    let (trials, mut steps) = (trials(a, options)?, 0);
    let again = (1..=RETRIES).flat_map(|round| trials.iter().map(move |trial| reseeded(trial, round)));
    let limit = options.trial_limit.map_or(usize::MAX, |limit| limit as usize);
    for (mut trial, nth) in trials.iter().cloned().chain(again).take(limit).zip(0..) {
        let suffices = has_drawn && 2 * report.blocks_reached >= report.blocks;
        if nth >= trials.len() && (suffices || steps > RETRY_STEPS) {
            break;
        }
        first.complete(&mut trial)?;
        let mut has_fast_math = options.fast_math;
        for ((_, variants), own) in first.stages.iter_mut().zip(&trial.stages) {
            has_fast_math |= variants.get(&own.spec_constants)?.fast_math;
        }
        let relative = if has_fast_math { FAST_MATH_ERROR } else { 0.0 };
        let tolerance = Tolerance { relative, ignore_printf: options.ignore_printf };
        let step_limit = STEP_LIMIT * u64::from(options.effort.max(1));
        let settings =
            Settings { step_limit, stop_at_hazard: true, finite_only: has_fast_math, ..Settings::default() };
        let expected = observe(&mut first, &trial, settings, Some(0.0))?;
        steps += expected.iter().map(|run| run.outcome.steps).sum::<u64>();
        if let Some(flaw) = expected.iter().find_map(|run| run.outcome.flaw()) {
            (report.discarded, last_flaw) = (report.discarded + 1, Some(flaw));
            continue;
        }
        let found = observe(
            &mut second,
            &trial,
            Settings { step_limit: 16 * step_limit, ..Settings::default() },
            None,
        )?;
        if let Some(description) = difference(&expected, &found, tolerance) {
            if is_stable(&mut first, &trial, settings, &expected, tolerance)? {
                let inputs = Some(json::write_pipeline_inputs(&trial, &expected[0]));
                return Ok(Verdict::Different(Difference { description, inputs }));
            }
            report.discarded += 1;
            last_flaw = Some("depends on rounding, or on varyings that are not written".to_owned());
            continue;
        }
        report.compared += 1;
        has_drawn |= expected.len() == a.len() && expected[a.len() - 1].outcome.wrote_something();
        for (index, coverage) in coverages.iter_mut().enumerate() {
            let program = first.stages[index].1.get(&trial.stages[index].spec_constants)?;
            coverage.add(&program, expected.get(index).map_or(&[], |run| &run.outcome.reached));
        }
        report.blocks_reached = coverages.iter().map(|it| it.counts.0).sum();
        report.blocks = coverages.iter().map(|it| it.counts.1).sum();
    }
    let hint = last_flaw.map(|flaw| format!("; on some inputs A {flaw}")).unwrap_or_default();
    Ok(Verdict::Unknown(match report.compared {
        0 => format!("every input was discarded{hint}"),
        _ if !has_drawn => format!("the last stage wrote nothing{hint}"),
        _ if 2 * report.blocks_reached < report.blocks => {
            format!("under half of the blocks were reached{hint}")
        }
        _ => return Ok(Verdict::Same),
    }))
}

/// Whether the first pipeline agrees with itself when undefined varyings have other values, when its
/// invocations take turns in another order and, under fast math, when it rounds differently.
fn is_stable(
    first: &mut Pipeline,
    trial: &Trial,
    settings: Settings,
    expected: &[StageRun],
    tolerance: Tolerance,
) -> Result<bool, Error> {
    let strict = Tolerance { relative: tolerance.relative / 4.0, ..tolerance };
    let jittered = (1..=16)
        .filter(|_| tolerance.relative > 0.0)
        .map(|jitter| (Settings { jitter, ..settings }, Some(0.0)));
    // Without a filler they have the arbitrary bits that the second pipeline was given.
    let fillers = [1.0, -0.75, 100.0, -100.0, f64::NAN].map(Some).into_iter().chain([None]);
    let refilled = fillers.map(|filler| (Settings { reversed: true, ..settings }, filler));
    for (settings, filler) in refilled.chain(jittered) {
        if difference(expected, &observe(first, trial, settings, filler)?, strict).is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}
