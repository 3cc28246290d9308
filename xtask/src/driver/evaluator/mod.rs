//! Tests the evaluator against lavapipe. The constant folder and the interpreter share the evaluator, so
//! only a real driver can show that it is wrong.

mod signatures;

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use rayon::prelude::*;
use spirhone::format::{TargetEnv, assemble};
use spirhone_driver::{Inputs, Job};
use spirhone_ir::eval::{self, from_f64, to_f64};
use spirhone_ir::{Lanes, Scalar};
use spirhone_spirv::Op;

use super::Lavapipe;
use crate::reference::{Reference, Rules};
use signatures::{GROUP, Signature, apply, signatures};

/// Operand sets for each signature. It covers all pairs of edge values.
const CASES: usize = 32 * GROUP;

pub fn run() -> Result<()> {
    let failures = check(&Reference::load()?)?;
    ensure!(failures == 0, "{failures} differ");
    Ok(())
}

/// Prints the totals, and returns the number of signatures on which the two differ.
pub fn check(reference: &Reference) -> Result<usize> {
    let (lavapipe, env) = (Lavapipe::new(|_| {})?, TargetEnv::Vulkan1_3);
    let ops: Vec<Op> =
        Op::ALL.into_iter().filter(|&op| eval::supports(op) || eval::supports_pair(op)).collect();
    let test_op = |&op: &Op| {
        let mut results = Vec::new();
        for signature in signatures(op) {
            let words = assemble(&signature.shader(), Some(env))?;
            if reference.accepts(&words, Rules { env, scalar_layout: false }) && is_runnable(&signature) {
                let result = test(&lavapipe, &signature, words);
                results.push(
                    result.inspect_err(|error| println!("DIFFERENT {}: {error:#}", signature.label())).ok(),
                );
            }
        }
        Ok(results)
    };
    let results = ops.par_iter().map(test_op).collect::<Result<Vec<_>>>()?;
    let untested: Vec<&str> =
        ops.iter().zip(&results).filter(|(_, it)| it.is_empty()).map(|(op, _)| op.name()).collect();
    println!("  not in Vulkan, or not in lavapipe: {}", untested.join(" "));
    let results = results.concat();
    let failures = results.iter().filter(|result| result.is_none()).count();
    println!(
        "the evaluator on lavapipe: {} opcodes in {} signatures, {} values compared, {failures} signatures differ",
        ops.len() - untested.len(),
        results.len(),
        results.iter().flatten().sum::<usize>(),
    );
    Ok(failures)
}

fn is_runnable(signature: &Signature) -> bool {
    // GLSL.std.450 limits FindILsb to 32 bits, though spirv-val does not.
    signature.op != Op::FmaKHR
        && (signature.op != Op::GlslFindILsb || signature.args[0].scalar != Scalar::I64)
}

fn edge_values(scalar: Scalar) -> Vec<u64> {
    if scalar.is_float() {
        let (least, most) = range(scalar);
        let magnitudes = [
            0.0,
            1.0,
            0.5,
            2.0,
            1.5,
            2.5,
            3.0,
            0.1,
            0.75,
            127.5,
            255.0,
            4097.0,
            2147483648.0,
            1e-4,
            least,
            most,
            f64::INFINITY,
        ];
        let values = magnitudes.into_iter().flat_map(|value| [value, -value]).chain([f64::NAN]);
        return values.map(|value| from_f64(scalar, value)).collect();
    }
    let (bits, sign) = (u64::from(scalar.bits()), scalar.sign_bit());
    let magnitudes = [
        0,
        1,
        2,
        3,
        7,
        8,
        bits - 1,
        bits,
        0x5555_5555_5555_5555,
        (1 << 24) + 1,
        (1 << 53) + 1,
        1 << (bits / 2),
        sign - 1,
        sign,
    ];
    magnitudes
        .into_iter()
        .flat_map(|value| [value, value.wrapping_neg()])
        .map(|value| value & scalar.mask())
        .collect()
}

/// The least and the greatest normal magnitude.
fn range(scalar: Scalar) -> (f64, f64) {
    match scalar {
        Scalar::F16 => (2f64.powi(-14), 65504.0),
        Scalar::F32 => (f32::MIN_POSITIVE.into(), f32::MAX.into()),
        _ => (f64::MIN_POSITIVE, f64::MAX),
    }
}

/// First all pairs of edge values, in the first two lanes; then ordinary values.
fn operands(signature: &Signature, case: usize, rng: &mut Rng) -> Vec<Lanes> {
    let (mut digits, mut position) = (case, 0);
    let mut lane = |scalar: Scalar| {
        let edges = edge_values(scalar);
        position += 1;
        match case < CASES * 5 / 8 {
            true if position <= 2 => {
                let index = digits % edges.len();
                digits /= edges.len();
                edges[index]
            }
            true => edges[rng.usize(..edges.len())],
            false if scalar.is_float() => from_f64(scalar, (rng.f64() - 0.3) * [1.0, 4.0][case % 2]),
            false => rng.u64(..) >> (if rng.bool() { 60 } else { rng.u32(..64) }),
        }
    };
    signature.args.iter().map(|&shape| Lanes::from_fn(shape, |_| lane(shape.scalar))).collect()
}

/// Returns how many values were compared.
fn test(lavapipe: &Lavapipe, signature: &Signature, words: Vec<u32>) -> Result<usize> {
    let mut rng = Rng::with_seed(0);
    let cases: Vec<Vec<Lanes>> = (0..CASES).map(|case| operands(signature, case, &mut rng)).collect();
    let mut lanes = Vec::new();
    for (case, args) in cases.iter().enumerate() {
        lanes.extend(args.iter().flat_map(Lanes::as_slice));
        lanes.resize((case + 1) * signature.record_lanes(), u64::MAX / 3);
    }
    let mut job = Job::plan(&[words], Inputs { rounds: 1, ..Inputs::default() })?;
    job.groups = vec![[(CASES / GROUP) as u32, 1, 1]];
    job.objects[0].contents[0].bytes = lanes.iter().flat_map(|lane| lane.to_le_bytes()).collect();
    let outcome = lavapipe.with(|worker| worker.run(&job))?.map_err(|failure| anyhow!(failure))?;
    let bytes = outcome.rounds[0].get(&0).ok_or(anyhow!("the shader wrote nothing"))?;
    let (mut compared, mut differences) = (0, Vec::new());
    for (args, record) in cases.iter().zip(bytes.as_chunks().0.chunks(signature.record_lanes())) {
        // Where the evaluator gives no value, nothing is folded.
        let Ok(results) = apply(signature.op, &signature.results, args) else { continue };
        let expected =
            results.iter().flat_map(|it| it.as_slice().iter().map(|&bits| (it.shape.scalar, bits)));
        for ((scalar, ours), &theirs) in expected.zip(&record[signature.argument_lanes()..]) {
            let theirs = u64::from_le_bytes(theirs);
            let Some(agrees) = agrees(signature.op, args, scalar, ours, theirs) else { continue };
            compared += 1;
            if !agrees {
                let args: Vec<_> = args
                    .iter()
                    .flat_map(|it| it.as_slice().iter().map(|&bits| show(it.shape.scalar, bits)))
                    .collect();
                differences.push(format!(
                    "({}) gives {}, and on lavapipe {}",
                    args.join(", "),
                    show(scalar, ours),
                    show(scalar, theirs)
                ));
            }
        }
    }
    ensure!(
        differences.is_empty(),
        "{} of {compared} values; {}",
        differences.len(),
        differences[..differences.len().min(3)].join("; ")
    );
    ensure!(compared > 0, "no value could be compared");
    Ok(compared)
}

fn show(scalar: Scalar, bits: u64) -> String {
    if scalar.is_float() { format!("{:?}", to_f64(scalar, bits)) } else { format!("{bits:#x}") }
}

/// Whether Vulkan requires the correctly rounded result.
fn is_exact(op: Op) -> bool {
    use Op::*;
    const INEXACT: &[Op] = &[
        FDiv,
        FRem,
        FMod,
        Dot,
        VectorTimesMatrix,
        MatrixTimesVector,
        MatrixTimesMatrix,
        GlslRadians,
        GlslDegrees,
        GlslSin,
        GlslCos,
        GlslTan,
        GlslAsin,
        GlslAcos,
        GlslAtan,
        GlslAtan2,
        GlslSinh,
        GlslCosh,
        GlslTanh,
        GlslAsinh,
        GlslAcosh,
        GlslAtanh,
        GlslPow,
        GlslExp,
        GlslLog,
        GlslExp2,
        GlslLog2,
        GlslSqrt,
        GlslInverseSqrt,
        GlslFMix,
        GlslSmoothStep,
        GlslFma,
        GlslLength,
        GlslDistance,
        GlslCross,
        GlslNormalize,
        GlslFaceForward,
        GlslReflect,
        GlslRefract,
        GlslDeterminant,
        GlslMatrixInverse,
        GlslUnpackSnorm4x8,
        GlslUnpackUnorm4x8,
        GlslUnpackSnorm2x16,
        GlslUnpackUnorm2x16,
    ];
    !INEXACT.contains(&op)
}

/// Differences that are no fault of the evaluator's.
fn is_excused(op: Op, first: &Lanes, ours: f64, theirs: f64) -> bool {
    let is_double = first.shape.scalar == Scalar::F64;
    match op {
        // Either zero may be chosen.
        Op::GlslFClamp => ours == theirs,
        // Lavapipe 26.2 gives NaN for these infinities, and rounds the ties of doubles towards zero.
        Op::GlslLdexp => ours.is_infinite() && theirs.is_nan(),
        Op::FConvert => is_double && ours.is_infinite() && theirs.is_nan(),
        Op::GlslRoundEven => is_double && to_f64(Scalar::F64, first.bits[0]).fract().abs() == 0.5,
        _ => false,
    }
}

/// `None` where Vulkan leaves the driver too much freedom for a comparison.
fn agrees(op: Op, args: &[Lanes], scalar: Scalar, ours: u64, theirs: u64) -> Option<bool> {
    if ours == theirs || !scalar.is_float() {
        return Some(ours == theirs);
    }
    let (ours, theirs) = (to_f64(scalar, ours), to_f64(scalar, theirs));
    let is_flushed = ours != 0.0 && ours.abs() < range(scalar).0 && theirs == 0.0;
    if is_flushed || ours.is_nan() && theirs.is_nan() {
        return Some(true);
    }
    if is_excused(op, &args[0], ours, theirs) {
        return None;
    }
    if is_exact(op) {
        return Some(false);
    }
    // Error bounds hold for moderate operands, and are mostly absolute.
    let floats = args.iter().filter(|arg| arg.shape.scalar.is_float());
    let magnitudes: Vec<f64> =
        floats.flat_map(|it| it.as_slice().iter().map(|&bits| to_f64(it.shape.scalar, bits).abs())).collect();
    let is_moderate = magnitudes.iter().all(|&value| value == 0.0 || (0.01..4.0).contains(&value));
    let tolerance = if scalar == Scalar::F16 { 5e-2 } else { 1e-3 };
    is_moderate.then(|| (ours - theirs).abs() <= tolerance * ours.abs().max(1.0))
}
