//! Measures speed and output size against spirv-opt, in the same run, on one thread.

use std::hint::black_box;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cpu_time::ThreadTime;
use spirhone::format::{TargetEnv, assemble, disassemble};
use spirhone::stats::Stats;
use spirhone::{Optimizer, Options};
use spirhone_filetest::split_flags;

use crate::executed::{self, Forms};
use crate::reference::Reference;
use crate::workload::{Module, Workload};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    workload: Workload,
    /// Other flags for spirv-opt, where it lacks one of ours.
    #[arg(long, allow_hyphen_values = true, value_name = "FLAGS")]
    peer_flags: Option<String>,
    /// List the N modules with the worst instruction ratio, and the N with the worst speed.
    #[arg(long, value_name = "N", default_value = "0")]
    worst: usize,
    /// Go through the modules N times with each optimizer, and keep the least time for each module.
    #[arg(long, value_name = "N", default_value = "1")]
    passes: usize,
    /// Leave spirv-opt out. Sizes are then relative to the input.
    #[arg(long, conflicts_with = "text")]
    ours_only: bool,
    /// Also count the instructions and the scalar arithmetic that the interpreter executes.
    #[arg(long, conflicts_with = "text")]
    executed: bool,
    /// Time the assembler and the disassembler in place of the optimizer.
    #[arg(long)]
    text: bool,
}

/// One optimizer's work on one module.
#[derive(Clone, Copy)]
struct Outcome {
    stats: Stats,
    time: Duration,
}

struct Row<'a> {
    module: &'a Module,
    words: &'a [u32],
    input: Stats,
    ours: Outcome,
    peer: Option<Outcome>,
}

impl Row<'_> {
    /// Our size over spirv-opt's, or over the input's without it.
    fn ratio(&self, size: fn(Stats) -> usize) -> f64 {
        let base = self.peer.map_or(self.input, |peer| peer.stats);
        size(self.ours.stats).max(1) as f64 / size(base).max(1) as f64
    }

    /// Times spirv-opt's speed, or MB/s without it.
    fn speed(&self) -> f64 {
        let work = self.peer.map_or(self.input.bytes as f64 / 1e6, |peer| peer.time.as_secs_f64());
        work / self.ours.time.as_secs_f64()
    }
}

pub fn run(args: &Args) -> Result<()> {
    if cfg!(debug_assertions) {
        println!("note: this is a debug build, so only the sizes mean anything");
    }
    let reference = if args.ours_only { None } else { Some(Reference::load()?) };
    let mut refused = 0;
    for folder in &args.workload.folders {
        let modules = args.workload.selection.modules(folder)?;
        println!("{}", folder.display());
        match &reference {
            Some(reference) if args.text => time_text_tools(reference, &modules)?,
            _ => refused += time_optimizers(args, reference.as_ref(), &modules)?,
        }
    }
    ensure!(refused == 0, "Spirhone did not optimize {refused} modules, which the figures leave out");
    Ok(())
}

pub fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = ThreadTime::now();
    (black_box(work()), start.elapsed())
}

fn env_of(module: &Module) -> TargetEnv {
    module.env.unwrap_or(TargetEnv::Spv1_6)
}

/// In a pass, each optimizer sees each module once, in a loop of its own as in a batch. Returns how many Spirhone refused.
fn time_optimizers(args: &Args, reference: Option<&Reference>, modules: &[Module]) -> Result<usize> {
    let inputs = modules.iter().map(Module::words).collect::<Result<Vec<_>>>()?;
    let mut optimizer = Optimizer::new(Options::parse(split_flags(&args.workload.flags))?);
    let (mut output, mut finished) = (Vec::new(), Vec::new());
    for (module, words) in modules.iter().zip(&inputs) {
        let (result, time) = timed(|| optimizer.run_into(words, &mut output));
        match result
            .err()
            .map(|error| error.to_string())
            .or(optimizer.warnings().first().map(|w| w.to_string()))
        {
            None => {
                finished.push((module, words, output.clone(), Outcome { stats: Stats::of(&output)?, time }))
            }
            Some(cause) => println!("  not optimized: {}: {cause}", module.path.display()),
        }
    }
    let refused = modules.len() - finished.len();

    let peer_flags = split_flags(args.peer_flags.as_ref().unwrap_or(&args.workload.flags));
    let (mut rows, mut forms) = (Vec::new(), Vec::new());
    for (module, words, output, ours) in finished {
        let peer = reference.map(|reference| match module.crashes_peer {
            true => Err("spirv-opt crashes".to_owned()),
            false => reference.optimize(words, env_of(module), &peer_flags),
        });
        match peer.transpose() {
            Ok(peer) => {
                let baseline = peer.as_ref().map_or(words, |peer| &peer.0);
                forms.extend(args.executed.then(|| Forms {
                    path: &module.path,
                    input: words,
                    outputs: [output, baseline.clone()],
                }));
                let peer = peer.map(|(words, time)| Stats::of(&words).map(|stats| Outcome { stats, time }));
                rows.push(Row { module, words, input: Stats::of(words)?, ours, peer: peer.transpose()? });
            }
            Err(cause) => println!("  left out: {}: {cause}", module.path.display()),
        }
    }
    ensure!(!rows.is_empty(), "no module is left to measure");
    for _ in 1..args.passes {
        for row in &mut rows {
            row.ours.time = row.ours.time.min(timed(|| optimizer.run_into(row.words, &mut output)).1);
        }
        for row in &mut rows {
            if let Some((reference, peer)) = reference.zip(row.peer.as_mut()) {
                let again = reference.optimize(row.words, env_of(row.module), &peer_flags);
                peer.time = peer.time.min(again.map_err(anyhow::Error::msg)?.1);
            }
        }
    }
    report(&rows);
    list_worst(&mut rows, args.worst);
    if args.executed {
        executed::report(&forms, if reference.is_some() { "spirv-opt" } else { "the input" }, args.worst);
    }
    Ok(refused)
}

fn report(rows: &[Row]) {
    let bytes: usize = rows.iter().map(|row| row.input.bytes).sum();
    let instructions: usize = rows.iter().map(|row| row.input.instructions).sum();
    println!("  input      {instructions:>9} instructions {bytes:>10} bytes  {} modules", rows.len());
    let line = |name: &str, outcomes: Vec<Outcome>| {
        let seconds = outcomes.iter().map(|outcome| outcome.time).sum::<Duration>().as_secs_f64();
        let sum =
            |size: fn(Stats) -> usize| outcomes.iter().map(|outcome| size(outcome.stats)).sum::<usize>();
        println!(
            "  {name:<10} {:>9} instructions {:>10} bytes  {:.1} ms, {:.1} MB/s",
            sum(|stats| stats.instructions),
            sum(|stats| stats.bytes),
            seconds * 1e3,
            bytes as f64 / 1e6 / seconds
        );
        seconds
    };
    let mean = |size| (rows.iter().map(|row| row.ratio(size).ln()).sum::<f64>() / rows.len() as f64).exp();
    let sizes = format!(
        "instructions {:.4}, bytes {:.4}",
        mean(|stats| stats.instructions),
        mean(|stats| stats.bytes)
    );
    let ours = line("spirhone", rows.iter().map(|row| row.ours).collect());
    match rows.iter().map(|row| row.peer).collect() {
        Some(peer) => println!("  to spirv-opt: speed {:.1}x, {sizes}", line("spirv-opt", peer) / ours),
        None => println!("  to the input: {sizes}"),
    }
}

fn list_worst(rows: &mut [Row], count: usize) {
    type Key = fn(&Row) -> f64;
    let keys: [(&str, Key); 2] =
        [("most instructions", |row| -row.ratio(|stats| stats.instructions)), ("slowest", |row| row.speed())];
    for (title, key) in keys.into_iter().filter(|_| count > 0) {
        rows.sort_by(|a, b| key(a).total_cmp(&key(b)));
        println!("  {title} (instruction ratio, input -> ours / spirv-opt's, speed):");
        for row in rows.iter().take(count) {
            println!(
                "    {:.3} {:>6} -> {:>6} / {:<6} {:>6.1}{}  {}",
                row.ratio(|stats| stats.instructions),
                row.input.instructions,
                row.ours.stats.instructions,
                row.peer.map_or("-".to_owned(), |peer| peer.stats.instructions.to_string()),
                row.speed(),
                if row.peer.is_some() { "x" } else { " MB/s" },
                row.module.path.display()
            );
        }
    }
}

fn time_text_tools(reference: &Reference, modules: &[Module]) -> Result<()> {
    let read = |module: &Module| {
        let words = module.words()?;
        Ok((disassemble(&words, Default::default())?, words, env_of(module)))
    };
    let inputs: Vec<(String, Vec<u32>, TargetEnv)> = modules.iter().map(read).collect::<Result<_>>()?;
    let megabytes = inputs.iter().map(|(text, ..)| text.len()).sum::<usize>() as f64 / 1e6;
    let speed = |tool: &dyn Fn(&str, &[u32], TargetEnv) -> bool| {
        let (all_done, time) = timed(|| inputs.iter().all(|(text, words, env)| tool(text, words, *env)));
        all_done.then(|| megabytes / time.as_secs_f64()).context("a module was refused; conformance names it")
    };
    let dis = speed(&|_, words, _| black_box(disassemble(words, Default::default())).is_ok())?;
    let asm = speed(&|text, _, env| black_box(assemble(text, Some(env))).is_ok())?;
    let peer_dis = speed(&|_, words, _| reference.disassemble(words).is_ok())?;
    let peer_asm = speed(&|text, _, env| reference.assemble(text, env).is_ok())?;
    for (name, ours, peer) in [("dis", dis, peer_dis), ("as", asm, peer_asm)] {
        println!(
            "  {name:<3} {ours:.0} MB/s of text against spirv-{name}'s {peer:.0}, speed {:.1}x",
            ours / peer
        );
    }
    Ok(())
}
