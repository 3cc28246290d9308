//! The command line, as a user meets it.

mod batch;
mod input;
mod inspect;
#[cfg(target_os = "linux")]
mod limits;
mod link;
mod optimize;
#[cfg(unix)]
mod output;
mod preamble;
mod specialize;

use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use tempfile::TempDir;

const EXAMPLE: &str = include_str!("../../../../examples/tonemap.frag.spvasm");
const SQUARE: &str = include_str!("../../../../tests/cases/store-read-only-by-copy-memory.spvasm");
const BLUR: &str = include_str!("../../../../examples/blur.frag.spvasm");

/// A working folder that starts with the example as `a.spvasm` and `a.spv`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("a.spvasm", EXAMPLE);
        folder.succeeds("as a.spvasm -o a.spv");
        folder
    }

    /// Copies modules of `tests/link`.
    fn with_stages(names: &[&str]) -> Self {
        let folder = Folder::new();
        for name in names {
            let source = format!("{}/../../tests/link/{name}.spvasm", env!("CARGO_MANIFEST_DIR"));
            folder.write(&format!("{name}.spvasm"), fs::read(source).unwrap());
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn run(&self, line: &str, stdin: &[u8]) -> Assert {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spirhone"));
        command.current_dir(&self.0).args(line.split(' ')).write_stdin(stdin).assert()
    }

    /// Returns standard output.
    fn succeeds(&self, line: &str) -> Vec<u8> {
        self.run(line, &[]).success().get_output().stdout.clone()
    }

    fn prints(&self, line: &str) -> String {
        String::from_utf8(self.succeeds(line)).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, expected: &[&str]) {
        assert_says(self.run(line, &[]).code(1), expected);
    }

    fn optimized(&self) -> Vec<u8> {
        self.succeeds("-O a.spv -o -")
    }
}

#[track_caller]
fn assert_says(run: Assert, expected: &[&str]) {
    let stderr = String::from_utf8_lossy(&run.get_output().stderr);
    assert!(expected.iter().all(|part| stderr.contains(part)), "expected {expected:?} in: {stderr}");
}
