//! Any text is taken or refused as the JSON inputs of a run.

#![no_main]

use std::sync::LazyLock;

use spirhone::format::assemble;
use spirhone::verify::{RunOptions, run};

const SHADERS: [&str; 2] = [
    include_str!("../../tests/cases/array-built-from-struct-members.spvasm"),
    include_str!("../../examples/tonemap.frag.spvasm"),
];

static MODULES: LazyLock<[Vec<u32>; 2]> =
    LazyLock::new(|| SHADERS.map(|text| assemble(text, None).expect("a test")));

libfuzzer_sys::fuzz_target!(|text: &str| {
    for words in &*MODULES {
        let _ =
            run(words, &RunOptions { inputs: Some(text), step_limit: Some(10_000), ..RunOptions::default() });
    }
});
