//! Counts what two optimized forms of a module execute, on inputs that reach most of its blocks.

use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use spirhone_interp::{Counts, Options, Program, Settings, covering_inputs};
use spirhone_ir::Module;

/// A module, our output, and the one to measure ours against.
pub struct Forms<'a> {
    pub path: &'a Path,
    pub input: &'a [u32],
    pub outputs: [Vec<u32>; 2],
}

type Metric = fn(Counts) -> u64;

const METRICS: [(&str, Metric); 2] =
    [("instructions", |counts| counts.instructions), ("scalar arithmetic", |counts| counts.arithmetic)];

/// The counts of both outputs, summed over the same inputs.
fn count(forms: &Forms) -> Result<[Counts; 2]> {
    let (input, outputs) =
        (Module::read(forms.input)?, [Module::read(&forms.outputs[0])?, Module::read(&forms.outputs[1])?]);
    let mut totals = [Counts::default(); 2];
    for (index, &entry_point) in input.entry_points.iter().enumerate() {
        // Without infinities and NaNs, a module whose floats were rearranged still takes the same paths.
        for mut inputs in
            covering_inputs(&input, entry_point, &Options { fast_math: true, ..Options::default() })?
        {
            for (output, total) in outputs.iter().zip(&mut totals) {
                let program = Program::new(output, output.entry_points[index], &inputs.spec_constants)?;
                let outcome = program.run(&mut inputs, Settings::default());
                ensure!(outcome.stop.is_none(), "a run did not finish");
                total.instructions += outcome.counts.instructions;
                total.arithmetic += outcome.counts.arithmetic;
            }
        }
    }
    ensure!(totals[0].instructions > 0, "no input runs cleanly");
    Ok(totals)
}

/// Prints the geometric means of our counts over the others', and the `worst` modules by each.
pub fn report(modules: &[Forms], baseline: &str, worst: usize) {
    let mut rows: Vec<_> =
        modules.par_iter().filter_map(|forms| Some((forms.path, count(forms).ok()?))).collect();
    println!(
        "  executed, to {baseline}, in the {} of {} modules that the interpreter runs:",
        rows.len(),
        modules.len()
    );
    for (name, metric) in METRICS {
        let ratio = |[ours, other]: [Counts; 2]| metric(ours).max(1) as f64 / metric(other).max(1) as f64;
        let mean = (rows.iter().map(|row| ratio(row.1).ln()).sum::<f64>() / rows.len() as f64).exp();
        let above = rows.iter().filter(|row| ratio(row.1) > 1.05).count();
        println!("    {name} {mean:.4}; {above} modules above 1.05");
        rows.sort_by(|a, b| ratio(b.1).total_cmp(&ratio(a.1)));
        for &(path, counts) in rows.iter().take(worst) {
            println!(
                "      {:.3} {:>9} / {:<9} {}",
                ratio(counts),
                metric(counts[0]),
                metric(counts[1]),
                path.display()
            );
        }
    }
}
