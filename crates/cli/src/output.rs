//! Writes results and messages. A file is replaced whole or not at all.

use std::fmt::Display;
use std::fs;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use spirhone::format::{disassemble, to_bytes};

use crate::input::{is_assembly, is_standard_stream};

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

/// Writes a binary, or assembly text if the name ends in `.spvasm`.
pub fn write_module(path: &Path, words: &[u32]) -> Result<()> {
    if is_assembly(path) {
        let text = disassemble(words, Default::default()).with_context(|| cannot_write(path))?;
        return write(path, text.as_bytes());
    }
    ensure!(
        !(is_standard_stream(path) && io::stdout().is_terminal()),
        "the output is binary and standard output is a terminal; name a file, or pipe it to `spirhone dis`"
    );
    write(path, &to_bytes(words))
}

/// `-` is standard output.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if !is_standard_stream(path) {
        return replace(path, bytes).with_context(|| cannot_write(path));
    }
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        // The reader, such as `head`, has all that it wants.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn create_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let old = match fs::metadata(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        found => found.ok(),
    };
    // Renaming over a device, a pipe or an open descriptor's name would replace it and not write to it.
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name));
    if is_descriptor || old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::File::options().append(true).open(path)?.write_all(bytes);
    }
    let target = follow_links(path);
    let folder = target.parent().unwrap_or(Path::new("."));
    // Created as any new file is, so that the umask decides its permissions.
    let mut new =
        tempfile::Builder::new().prefix(".spirhone").make_in(folder, |name| fs::File::create_new(name))?;
    new.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.persist(target)?;
    Ok(())
}

/// The file that a chain of symbolic links ends in. It need not exist, but the chain must end.
fn follow_links(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    while let Ok(target) = fs::read_link(&path) {
        path.pop();
        path.push(target);
    }
    path
}
