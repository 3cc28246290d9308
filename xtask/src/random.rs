//! Long runs of generated programs, judged by the interpreter and by spirv-val.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use spirhone::format::TargetEnv;
use spirhone_filetest::split_flags;
use spirhone_generate::{Checked, Checker, random_flags};

use crate::reference::{Reference, Rules};

/// How many programs share an optimizer.
const BATCH: usize = 20;

/// In place of flags: random passes, other ones for each batch.
pub const MIXED: &str = "mixed";

#[derive(clap::Args)]
pub struct Args {
    /// How many programs to check under each set of flags.
    #[arg(long, default_value = "1000")]
    count: u64,
    /// The first program's seed. The others count up from it.
    #[arg(long, default_value = "0")]
    seed: u64,
    /// The optimizer's flags, as one argument, or `mixed` for random sets of passes. Repeat it for several runs.
    #[arg(long, allow_hyphen_values = true, default_value = "-O")]
    flags: Vec<String>,
    /// How many failures to shrink and keep, for each set of flags.
    #[arg(long, value_name = "N", default_value = "3")]
    shrink: usize,
    /// Generate OpenCL kernels with unstructured control flow. Their failures are kept as they are.
    #[arg(long)]
    kernels: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Shaders,
    Kernels,
}

pub fn run(args: &Args) -> Result<()> {
    let reference = Reference::load()?;
    let seeds: Vec<u64> = (args.seed..).take(args.count as usize).collect();
    let mut failures = 0;
    for flags in &args.flags {
        failures += check(
            &reference,
            if args.kernels { Kind::Kernels } else { Kind::Shaders },
            &seeds,
            flags,
            args.shrink,
        )?;
    }
    ensure!(failures == 0, "{failures} failed");
    Ok(())
}

/// Prints the totals, and returns the number of failures.
pub fn check(reference: &Reference, kind: Kind, seeds: &[u64], flags: &str, shrink: usize) -> Result<usize> {
    let (failures, folder) = (AtomicUsize::new(0), crate::root().join("target/random"));
    let (name, env) = match kind {
        Kind::Shaders => ("programs", TargetEnv::Vulkan1_3),
        Kind::Kernels => ("kernels", TargetEnv::Spv1_6),
    };
    let validate = |words: &[u32]| reference.validate(words, Rules { env, scalar_layout: false });
    let batch = |seeds: &[u64]| {
        let flags = if flags == MIXED { random_flags(seeds[0]).join(" ") } else { flags.into() };
        let mut checker = Checker::new(&split_flags(&flags), &validate)?;
        let mut passed = Vec::new();
        for &seed in seeds {
            let shrinks = failures.load(Ordering::Relaxed) < shrink;
            let result = match kind {
                Kind::Shaders => checker.check(seed, shrinks),
                Kind::Kernels => checker.check_kernel(seed),
            };
            match result {
                // Many kernels never end. They are validated, and counted as not compared.
                Ok(checked) if checked.inputs == 0 && kind == Kind::Kernels => {}
                Ok(checked) if checked.inputs == 0 => {
                    println!("  seed {seed}: the interpreter compared no input")
                }
                Ok(checked) => passed.push(checked),
                Err(failure) => {
                    failures.fetch_add(1, Ordering::Relaxed);
                    println!(
                        "FAILED seed {seed} [{flags}]: {}",
                        failure.cause.lines().next().unwrap_or_default()
                    );
                    if shrinks {
                        let path = folder.join(format!("{seed}.spvasm"));
                        fs::create_dir_all(&folder)?;
                        fs::write(&path, format!("; RUN: {flags}\n{failure}"))?;
                        println!("  kept in {}", crate::short(&path).display());
                    }
                }
            }
        }
        Ok(passed)
    };
    let passed: Vec<Checked> =
        seeds.par_chunks(BATCH).with_max_len(1).map(batch).collect::<Result<Vec<_>>>()?.concat();
    let failures = failures.into_inner();
    let total = |count: fn(&Checked) -> usize| passed.iter().map(count).sum::<usize>();
    println!(
        "generated {name} [{flags}]: {} same, {failures} failed, {} not compared; {} inputs reached {}% of the blocks",
        passed.len(),
        seeds.len() - failures - passed.len(),
        total(|checked| checked.inputs as usize),
        100 * total(|checked| checked.blocks_reached) / total(|checked| checked.blocks).max(1),
    );
    Ok(failures)
}
