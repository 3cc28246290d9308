//! Finds and reads the modules that a command is given.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use spirhone::format::{AssembleOptions, Loaded, SourceMap, TargetEnv, load_with};
use walkdir::{DirEntry, WalkDir};

/// Room for the text of a very large module.
const MAX_BYTES: u64 = 1 << 30;

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path)?;
    read_all(&file, file.metadata()?.len())
}

/// A pipe or a device may hold more than the `expected` bytes.
fn read_all(source: impl Read, expected: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if expected <= MAX_BYTES {
        bytes.try_reserve_exact(expected as usize)?;
        source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    }
    ensure!(expected.max(bytes.len() as u64) <= MAX_BYTES, "it is larger than the limit of 1 GiB");
    Ok(bytes)
}

pub struct Input {
    /// What messages call it.
    pub name: String,
    pub words: Vec<u32>,
    source: Option<SourceMap>,
}

impl Input {
    /// Reads a binary or assembly text. `-` is standard input.
    pub fn read(path: &Path, env: Option<TargetEnv>) -> Result<Input> {
        Self::read_with(path, AssembleOptions { env, ..Default::default() })
    }

    pub fn read_with(path: &Path, options: AssembleOptions) -> Result<Input> {
        let (name, bytes) = if is_standard_stream(path) {
            ("<stdin>".to_owned(), read_all(io::stdin(), 0))
        } else {
            (path.display().to_string(), read_file(path))
        };
        let bytes = bytes.with_context(|| format!("cannot read {name}"))?;
        let Loaded { words, source } = load_with(&bytes, options).with_context(|| name.clone())?;
        Ok(Input { name, words: words.into_owned(), source })
    }

    /// Words the library's complaint about this module: for text, with its line and its names for ids.
    pub fn explain(&self, error: &spirhone::Error) -> anyhow::Error {
        let message = error.to_string();
        let Some(source) = &self.source else { return anyhow!("{}: {message}", self.name) };
        let place = error.offset().and_then(|offset| Some((offset, source.line(offset)?)));
        let message = match place {
            Some((offset, line)) => message.replacen(&format!("word {offset}"), &format!("line {line}"), 1),
            None => message,
        };
        let rename = |(index, part): (usize, &str)| {
            let (digits, rest) =
                part.split_at(part.find(|c: char| !c.is_ascii_digit()).unwrap_or(part.len()));
            let name = digits.parse().ok().filter(|_| index > 0).and_then(|id| source.name(id));
            [name.unwrap_or(digits), rest].concat()
        };
        anyhow!("{}: {}", self.name, message.split('%').enumerate().map(rename).collect::<Vec<_>>().join("%"))
    }
}

/// UTF-8, or UTF-16 with a byte order mark. Every line of the result ends in `\n` alone.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = read_file(path).with_context(|| format!("cannot read {}", path.display()))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !text.contains('\0'),
        "{}: this is not UTF-8 text, nor UTF-16 with a byte order mark",
        path.display()
    );
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn is_assembly(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("spvasm"))
}

pub struct Found {
    pub path: PathBuf,
    /// Its path within the folder that it was found in, or its file name.
    pub relative: PathBuf,
}

/// Replaces each folder by the `.spv` and `.spvasm` files under it, in name order. The search does not
/// descend into `output_folder`.
pub fn find_modules(inputs: &[PathBuf], output_folder: Option<&Path>) -> Vec<Result<Found>> {
    let output_folder = output_folder.and_then(|folder| folder.canonicalize().ok());
    let is_output = |entry: &DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_dir()
            && output_folder.as_ref().is_some_and(|output| {
                let may_be_it = entry.path_is_symlink() || output.file_name() == Some(entry.file_name());
                may_be_it && entry.path().canonicalize().is_ok_and(|path| path == *output)
            })
    };
    let is_module = |entry: &DirEntry| {
        let is_binary =
            entry.path().extension().is_some_and(|extension| extension.eq_ignore_ascii_case("spv"));
        !entry.file_type().is_dir() && (is_binary || is_assembly(entry.path()))
    };
    let mut found = Vec::new();
    for input in inputs {
        if is_standard_stream(input) || !input.is_dir() {
            found.push(Ok(Found {
                path: input.clone(),
                relative: input.file_name().unwrap_or_default().into(),
            }));
            continue;
        }
        let before = found.len();
        let entries = WalkDir::new(input)
            .follow_links(true)
            .sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()))
            .into_iter();
        for entry in entries.filter_entry(|entry| !is_output(entry)) {
            match entry {
                Ok(entry) if is_module(&entry) => {
                    let relative = entry.path().strip_prefix(input).unwrap_or(entry.path()).to_owned();
                    found.push(Ok(Found { path: entry.into_path(), relative }));
                }
                Ok(_) => {}
                Err(error) => found.push(Err(anyhow!("{error}"))),
            }
        }
        if found.len() == before {
            found.push(Err(anyhow!("{}: the folder has no .spv or .spvasm files", input.display())));
        }
    }
    found
}
