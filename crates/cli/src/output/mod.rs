//! Writes results and messages. A file is replaced whole or not at all.

mod places;
mod staged;

use std::borrow::Cow;
use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use spirhone::format::{disassemble, to_bytes};

use crate::input::{is_assembly, is_standard_stream};
pub use places::{Places, is_same_file};
use staged::Staged;

/// Makes a write past `ulimit -f` an error that can be reported. By default it kills the process.
pub fn survive_size_limit() {
    #[cfg(unix)]
    let _ = nix::sys::signal::SigSet::from(nix::sys::signal::SIGXFSZ).thread_block();
}

/// Writes a line to standard error. If that is closed, nobody is left to tell.
pub fn note(message: impl Display) {
    _ = io::stderr().write_all(format!("{message}\n").as_bytes());
}

pub fn report(error: &anyhow::Error) {
    note(format_args!("error: {error:#}"));
}

/// Writes text to standard output.
pub fn print(text: &str) -> Result<()> {
    write(Path::new("-"), text.as_bytes())
}

pub fn write_module(path: &Path, words: &[u32]) -> Result<()> {
    ensure!(
        !(is_standard_stream(path) && io::stdout().is_terminal()),
        "the output is binary and standard output is a terminal; name a file, or pipe it to `spirhone dis`"
    );
    write(path, &encode(path, words)?)
}

/// A binary, or assembly text if the name ends in `.spvasm`.
fn encode<'a>(path: &Path, words: &'a [u32]) -> Result<Cow<'a, [u8]>> {
    Ok(match is_assembly(path) {
        true => {
            disassemble(words, Default::default()).with_context(|| cannot_write(path))?.into_bytes().into()
        }
        false => to_bytes(words),
    })
}

/// `-` is standard output.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if !is_standard_stream(path) {
        let staged = Staged::new(path, bytes);
        return staged
            .and_then(|staged| staged.map_or(Ok(()), Staged::commit))
            .with_context(|| cannot_write(path));
    }
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

/// Files that are of use only with each other. None is replaced until all are on the disk.
#[derive(Default)]
pub struct Together(Vec<(PathBuf, Staged)>);

impl Together {
    /// More than a pipeline's stages, and so few that all threads stay within the limit on open files.
    const MOST_OPEN: usize = 8;

    pub fn add(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        create_folder_of(path)?;
        let staged = Staged::new(path, bytes).and_then(|staged| match staged {
            Some(staged) if self.0.len() >= Self::MOST_OPEN => staged.close().map(Some),
            staged => Ok(staged),
        });
        self.0.extend(staged.with_context(|| cannot_write(path))?.map(|staged| (path.to_owned(), staged)));
        Ok(())
    }

    pub fn add_module(&mut self, path: &Path, words: &[u32]) -> Result<()> {
        self.add(path, &encode(path, words)?)
    }

    pub fn commit(self) -> Result<()> {
        let close = |(path, staged): (PathBuf, Staged)| {
            staged.close().with_context(|| cannot_write(&path)).map(|staged| (path, staged))
        };
        let closed = self.0.into_iter().map(close).collect::<Result<Vec<_>>>()?;
        closed.into_iter().try_for_each(|(path, staged)| staged.commit().with_context(|| cannot_write(&path)))
    }
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

pub fn create_folder_of(file: &Path) -> Result<()> {
    // To look takes no lock on the folder above, which other threads write in.
    file.parent().filter(|folder| !folder.is_dir()).map_or(Ok(()), create_folder)
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
