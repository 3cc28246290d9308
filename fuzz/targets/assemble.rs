//! Any text is assembled or refused.

#![no_main]

use spirhone::format::{DisassembleOptions, assemble, disassemble};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(words) = assemble(text, None) {
        let _ = disassemble(&words, DisassembleOptions::default());
    }
});
