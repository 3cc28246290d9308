//! Generated programs mean the same after each pass, each pipeline, and random sets of passes.
//!
//! `cargo xtask random` makes long runs of the same check.

use std::ops::Range;

use spirhone::Optimizer;
use spirhone::format::assemble;
use spirhone::verify::{Options, Verdict, verify};
use spirhone_generate::{Checker, Profile, Program, pass_flags, random_flags};

fn check(flags: &[&str], seeds: Range<u64>) {
    let mut checker = Checker::new(flags, &|_| Ok(())).unwrap();
    for seed in seeds {
        let checked = checker
            .check(seed, true)
            .unwrap_or_else(|failure| panic!("; RUN: {}\n{failure}", flags.join(" ")));
        assert!(checked.inputs > 0, "seed {seed} ran on no input");
    }
}

#[test]
fn each_pass() {
    for (flag, first) in pass_flags().into_iter().zip((1000..).step_by(6)) {
        check(&[flag], first..first + 6);
    }
}

#[test]
fn sets_of_passes() {
    (2000..2060).for_each(|seed| check(&random_flags(seed), seed..seed + 1));
}

/// One pass may count on another to finish its work.
#[test]
fn pairs_of_passes() {
    let flags = pass_flags();
    let pairs = (0..flags.len()).flat_map(|first| (0..first).map(move |second| [first, second]));
    let programs =
        [3000, 3001].map(|seed| assemble(&Program::generate(seed, Profile::Full).assembly(), None).unwrap());
    let mut reader = Optimizer::new(Default::default());
    for pair in pairs.map(|pair| pair.map(|index| flags[index])) {
        let mut optimizer = Optimizer::new(spirhone::Options::parse(pair).unwrap());
        for program in &programs {
            let output = optimizer.run(program).and_then(|output| reader.run(&output));
            assert!(output.is_ok(), "{pair:?}: {output:?}");
        }
    }
}

#[test]
fn speed_pipeline() {
    check(&["-O"], 0..100);
}

#[test]
fn size_pipeline() {
    check(&["--strip-debug", "-Os"], 200..240);
}

#[test]
fn fast_math_pipeline() {
    check(&["-O", "--fast-math"], 300..320);
}

#[test]
fn kernels() {
    for batch in 0..40 {
        let flags = [vec!["-O"], vec!["-O"], vec!["-Os"], random_flags(batch)][batch as usize % 4].clone();
        let mut checker = Checker::new(&flags, &|_| Ok(())).unwrap();
        let results = (batch * 20..).take(20).map(|seed| checker.check_kernel(seed));
        let inputs = results.map(|result| {
            result.unwrap_or_else(|failure| panic!("; RUN: {}\n{failure}", flags.join(" "))).inputs
        });
        assert!(inputs.sum::<u64>() > 20, "too few kernels of batch {batch} end");
    }
}

/// Plays an optimizer that takes every unsigned remainder for a quotient.
#[test]
fn a_miscompile_is_found_and_shrunk() {
    let fails = |text: &str| {
        let [right, wrong] =
            [text, &text.replace("OpUMod", "OpUDiv")].map(|text| assemble(text, None).unwrap());
        right != wrong
            && matches!(verify(&right, &wrong, &Options::default()).unwrap().verdict, Verdict::Different(_))
    };
    let mut programs = (0..50).map(|seed| Program::generate(seed, Profile::Full));
    let program = programs.find(|program| fails(&program.assembly())).expect("a program that shows it");
    let shrunk = program.shrink(fails).assembly();
    assert!(fails(&shrunk));
    assert!(shrunk.lines().skip_while(|line| !line.contains("OpFunction ")).count() < 50, "{shrunk}");
}
