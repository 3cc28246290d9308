//! Any bytes are taken or refused as the file of `link --pipelines`.

#![no_main]
#![allow(dead_code)]

use std::sync::LazyLock;

use tempfile::NamedTempFile;

// The command line has no library to link to.
#[path = "../../crates/cli/src/input.rs"]
mod input;
#[path = "../../crates/cli/src/commands/link/list.rs"]
mod list;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().expect("a temporary file"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).expect("a writable file");
    let _ = list::List::read(FILE.path());
});
