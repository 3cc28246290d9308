//! Measures how many one-instruction changes `verify` catches, of those that lavapipe tells apart.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;
use rayon::prelude::*;
use spirhone::format::to_bytes;
use spirhone::verify;
use spirhone_driver::{Inputs, Verdict};
use spirhone_spirv::{ExtSet, Op, RawInstruction, decode_string, instructions};

use super::Lavapipe;
use crate::reference::Reference;
use crate::workload::{Module, Selection};

const REQUIRED_PERCENT: usize = 95;
/// Random edits to try for one that is valid.
const ATTEMPTS: usize = 50;

/// An instruction may become the next of its group.
#[rustfmt::skip]
const SIMILAR: &[&[Op]] = {
    use Op::*;
    &[
        &[FAdd, FSub, FMul, FDiv], &[IAdd, ISub, IMul], &[UDiv, UMod], &[SDiv, SMod],
        &[BitwiseAnd, BitwiseOr, BitwiseXor], &[ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic],
        &[LogicalAnd, LogicalOr], &[Any, All], &[IEqual, INotEqual], &[FOrdEqual, FUnordNotEqual],
        &[ULessThan, ULessThanEqual, UGreaterThan, UGreaterThanEqual],
        &[SLessThan, SLessThanEqual, SGreaterThan, SGreaterThanEqual],
        &[FOrdLessThan, FOrdLessThanEqual, FOrdGreaterThan, FOrdGreaterThanEqual],
        &[ConvertSToF, ConvertUToF], &[UConvert, SConvert], &[DPdx, DPdy], &[FNegate, CopyObject],
        &[GlslFMin, GlslFMax, GlslPow, GlslStep], &[GlslUMin, GlslUMax], &[GlslSMin, GlslSMax],
        &[GlslFloor, GlslCeil, GlslFract, GlslFAbs, GlslFSign], &[GlslSin, GlslCos, GlslExp, GlslExp2],
        &[GlslSqrt, GlslInverseSqrt, GlslNormalize], &[GlslFClamp, GlslFMix, GlslFma],
    ]
};

#[derive(clap::Args)]
pub struct Args {
    /// Folders of modules. Each is reported on its own.
    #[arg(required = true)]
    folders: Vec<PathBuf>,
    /// How many mutants to make of each pipeline.
    #[arg(long, value_name = "N", default_value = "3")]
    each: usize,
    #[arg(long, default_value = "0")]
    seed: u64,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// Lavapipe sees no difference.
    Alike,
    Caught,
    Missed,
    Undecided,
}

pub fn run(args: &Args) -> Result<()> {
    // Many mutants never leave a loop.
    let lavapipe = Lavapipe::new(|settings| settings.time_limit = Duration::from_secs(4))?;
    let reference = Reference::load()?;
    let (mut all_caught, mut all_told_apart) = (0, 0);
    for folder in &args.folders {
        let pipelines = args.selection.pipelines(folder)?;
        let study = |(index, pipeline): (usize, &Vec<Module>)| {
            study(&reference, &lavapipe, pipeline, args.each, Rng::with_seed(args.seed << 32 | index as u64))
        };
        let fates =
            pipelines.par_iter().enumerate().with_max_len(1).map(study).collect::<Result<Vec<_>>>()?.concat();
        let count = |wanted: Fate| fates.iter().filter(|&&fate| fate == wanted).count();
        let (caught, told_apart) = (count(Fate::Caught), fates.len() - count(Fate::Alike));
        println!(
            "{}: lavapipe tells {told_apart} of {} mutants apart; verify catches {caught} ({:.1}%), calls {} the \
             same, and cannot tell for {}",
            folder.display(),
            fates.len(),
            100.0 * caught as f64 / told_apart as f64,
            count(Fate::Missed),
            count(Fate::Undecided),
        );
        (all_caught, all_told_apart) = (all_caught + caught, all_told_apart + told_apart);
    }
    ensure!(all_told_apart > 0, "lavapipe told no mutant apart");
    ensure!(
        100 * all_caught >= REQUIRED_PERCENT * all_told_apart,
        "verify catches under {REQUIRED_PERCENT}%"
    );
    Ok(())
}

fn study(
    reference: &Reference,
    lavapipe: &Lavapipe,
    pipeline: &[Module],
    count: usize,
    mut rng: Rng,
) -> Result<Vec<Fate>> {
    let Ok((modules, job)) = super::plan(reference, pipeline, Inputs::default()) else {
        return Ok(Vec::new());
    };
    let original = match lavapipe.with(|worker| worker.run(&job))? {
        Ok(outcome) if job.compare(&outcome, &outcome) == Verdict::Same => outcome,
        _ => return Ok(Vec::new()),
    };
    let mut fates = Vec::new();
    for _ in 0..count {
        let index = rng.usize(..modules.len());
        let Ok(rules) = reference.rules_that_accept(&modules[index], None) else { continue };
        let mut candidates = (0..ATTEMPTS).filter_map(|_| mutate(&modules[index], &mut rng));
        let Some((mutant, edit)) = candidates.find(|(words, _)| reference.accepts(words, rules)) else {
            continue;
        };
        let mut mutated = modules.clone();
        mutated[index].clone_from(&mutant);
        // A mutant that hangs or crashes the driver has no result to tell apart.
        let Ok(outcome) = lavapipe.with(|worker| worker.run(&job.with_modules(&mutated)))? else { continue };
        let Verdict::Different(seen) = job.compare(&original, &outcome) else {
            fates.push(Fate::Alike);
            continue;
        };
        let report = verify::verify(&modules[index], &mutant, &verify::Options::default())?;
        fates.push(match report.verdict {
            verify::Verdict::Different(_) => Fate::Caught,
            verify::Verdict::Same => Fate::Missed,
            verify::Verdict::Unknown(_) => Fate::Undecided,
        });
        if fates.last() != Some(&Fate::Caught) {
            let (path, folder) = (&pipeline[index].path, crate::root().join("target/mutants"));
            let kept = folder.join(format!(
                "{}-{:08x}.spv",
                path.file_stem().unwrap_or_default().display(),
                rng.u32(..)
            ));
            fs::create_dir_all(folder)?;
            fs::write(&kept, to_bytes(&mutant))?;
            println!(
                "  {} {}\n    {edit}\n    lavapipe: {seen}\n    verify: {report}",
                path.display(),
                crate::short(&kept).display()
            );
        }
    }
    Ok(fates)
}

fn similar(op: Op) -> Option<u32> {
    let next = |group: &&[Op]| Some(group[(group.iter().position(|&it| it == op)? + 1) % group.len()]);
    SIMILAR.iter().find_map(next).map(|op| op.info().opcode.into())
}

/// The module with one instruction of a function changed, perhaps into an invalid one, and what changed.
fn mutate(words: &[u32], rng: &mut Rng) -> Option<(Vec<u32>, String)> {
    let all: Vec<RawInstruction> = instructions(words).ok()?.collect();
    let with = |op: Op| all.iter().filter(move |it| it.op() == Some(op));
    let glsl = with(Op::ExtInstImport)
        .find(|it| ExtSet::from_name(&decode_string(&it.operands[1..])) == ExtSet::Glsl);
    let constants: HashMap<u32, u32> =
        with(Op::Constant).map(|it| (it.operands[1], it.operands[0])).collect();
    let body = &all[all.iter().position(|it| it.op() == Some(Op::Function))?..];
    let instruction = rng.choice(body)?;
    let (op, operands, start) = (instruction.op()?, instruction.operands, instruction.offset + 1);
    let (last, mut mutant) = (start + operands.len().checked_sub(1)?, words.to_vec());
    let edit = match op {
        _ if rng.bool() && op.info().has_type && op != Op::Phi && constants.contains_key(&words[last]) => {
            let others = with(Op::Constant).filter(|it| it.operands[0] == constants[&words[last]]);
            mutant[last] = rng.choice(others.collect::<Vec<_>>())?.operands[1];
            "has another constant"
        }
        Op::Store => {
            mutant.drain(start - 1..=last);
            "is gone"
        }
        Op::CompositeExtract | Op::CompositeInsert | Op::VectorShuffle => {
            mutant[last] = if words[last] == 0 { 1 } else { words[last] - 1 };
            "has another index"
        }
        Op::BranchConditional
        | Op::Select
        | Op::CompositeConstruct
        | Op::MatrixTimesMatrix
        | Op::FSub
        | Op::FDiv
            if rng.bool() =>
        {
            mutant.swap(last - 1, last);
            "has two operands swapped"
        }
        Op::ExtInst if operands[2] == glsl?.operands[0] => {
            mutant[start + 3] = similar(Op::from_glsl(operands[3])?)?;
            "is another function"
        }
        _ => {
            mutant[start - 1] = words[start - 1] & !0xffff | similar(op)?;
            "has another opcode"
        }
    };
    (mutant != words).then(|| (mutant, format!("{} at word {} {edit}", op.name(), instruction.offset)))
}
