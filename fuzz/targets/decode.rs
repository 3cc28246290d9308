//! Any bytes are read or refused, and what is read can be written, read again and disassembled.

#![no_main]

use spirhone::format::{DisassembleOptions, disassemble, load};
use spirhone::{Optimizer, Options};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(module) = load(bytes, None) else { return };
    let _ = disassemble(&module.words, DisassembleOptions::default());
    let mut optimizer = Optimizer::new(Options::default());
    if let Ok(words) = optimizer.run(&module.words) {
        optimizer.run(&words).expect("the output is readable");
    }
});
