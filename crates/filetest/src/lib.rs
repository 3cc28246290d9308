//! Reads the file tests that `docs/testing.md` describes, for the test runner and the conformance suite.

mod behaviour;
pub mod jobs;
mod layout;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use spirhone_spirv::{AssembleError, AssembleOptions, TargetEnv, assemble_with};
use walkdir::WalkDir;

/// The repository's `tests` folder.
pub fn tests_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap_or(Path::new(".")).join("tests")
}

/// The folders under `tests` that hold file tests.
pub const FOLDERS: [&str; 7] =
    ["passes", "cases", "damaged", "interpreter", "verify", "specialize", "preamble"];

/// Every file test, in name order.
pub fn find() -> Result<Vec<PathBuf>> {
    Ok(FOLDERS
        .iter()
        .map(|folder| assembly_files(&tests_folder().join(folder)))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

pub fn assembly_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().collect::<Result<Vec<_>, _>>()?;
    let paths = entries.into_iter().map(walkdir::DirEntry::into_path);
    Ok(paths.filter(|path| path.extension().is_some_and(|end| end == "spvasm")).collect())
}

/// Splits flags as a shell would. A stray quote leaves them whole, for the optimizer to refuse.
pub fn split_flags(flags: &str) -> Vec<String> {
    shlex::split(flags).unwrap_or_else(|| vec![flags.to_owned()])
}

#[derive(Clone, Copy, PartialEq)]
pub enum Position {
    /// After the previous match.
    Later,
    NextLine,
    SameLine,
    /// In any order among its neighbours of this kind.
    AnyOrder,
    /// Nowhere between the matches around it.
    Absent,
    /// On exactly this many lines of the whole output.
    Count(usize),
}

#[derive(Clone)]
pub struct Check {
    pub position: Position,
    pub pattern: String,
}

#[derive(Default)]
pub struct Run {
    pub flags: Vec<String>,
    pub env: Option<TargetEnv>,
    pub checks: Vec<Check>,
    /// Text that the refusal must contain.
    pub error: Option<String>,
    /// Text that a warning must contain.
    pub warning: Option<String>,
    /// The interpreter is not to compare the output with the input.
    pub unverified: bool,
    prefixes: Vec<String>,
}

#[derive(Default)]
pub struct FileTest {
    pub runs: Vec<Run>,
    /// The input is one that spirv-val refuses, on purpose.
    pub invalid_input: bool,
    /// Each run makes that input valid.
    pub is_repaired: bool,
    text: String,
    prelude: Option<String>,
    unnamed: bool,
    behaviour: Vec<(String, String)>,
}

impl FileTest {
    pub fn read(path: &Path) -> Result<FileTest> {
        let text = read(path)?;
        let mut test = FileTest::default();
        let (runs, others): (Vec<_>, Vec<_>) =
            text.lines().filter_map(directive).partition(|&(name, _)| name == "RUN");
        test.runs = runs.into_iter().map(|(_, flags)| Run::parse(flags)).collect::<Result<_>>()?;
        ensure!(!test.runs.is_empty(), "the test has no RUN line");
        for (name, value) in others {
            match (name, value) {
                ("PRELUDE", _) => test.prelude = Some(value.to_owned()),
                ("NAMES", "off") => test.unnamed = true,
                ("NO-VERIFY", _) => test.runs.iter_mut().for_each(|run| run.unverified = true),
                ("INVALID", _) => test.invalid_input = true,
                ("REPAIRED", _) => (test.invalid_input, test.is_repaired) = (true, true),
                _ if behaviour::DIRECTIVES.contains(&name) => {
                    test.behaviour.push((name.to_owned(), value.to_owned()))
                }
                _ => {
                    let takers = test.runs.iter_mut().filter_map(|run| run.expect(name, value)).count();
                    ensure!(takers > 0, "no RUN line takes the directive `{name}:`");
                }
            }
        }
        for run in &test.runs {
            let expects = !run.checks.is_empty() || run.error.is_some() || run.warning.is_some();
            ensure!(
                expects || test.behaviour.iter().any(|(name, _)| name != "INPUTS"),
                "the run `{}` checks nothing",
                run.flags.join(" ")
            );
        }
        Ok(FileTest { text, ..test })
    }

    /// The module that a run starts from.
    pub fn module(&self, run: &Run) -> Result<Vec<u32>> {
        let mut before = String::new();
        let mut after = "";
        if let Some(name) = &self.prelude {
            let version = self.text.lines().find(|line| line.starts_with("; Version:"));
            let prelude = |name: &str| read(&tests_folder().join(format!("preludes/{name}.spvasm")));
            before =
                [version.unwrap_or("; Version: 1.3"), &prelude("common")?, &prelude(name)?, ""].join("\n");
            after = "\nOpFunctionEnd";
        }
        let options = AssembleOptions { env: run.env, ..Default::default() };
        let (words, source) = match assemble_with(&[&before, &self.text, after].concat(), options) {
            Ok(assembled) => assembled,
            Err(error) => bail!(AssembleError {
                line: error.line.saturating_sub(before.lines().count() as u32),
                ..error
            }),
        };
        let words = if self.prelude.is_some() { layout::arrange(&words)? } else { words };
        if self.unnamed { Ok(words) } else { layout::add_names(&words, &source) }
    }
}

impl Run {
    fn parse(line: &str) -> Result<Run> {
        let mut run = Run { prefixes: vec!["CHECK".to_owned()], ..Default::default() };
        for flag in split_flags(line) {
            match flag.split_once('=') {
                Some(("--check-prefix" | "--check-prefixes", list)) => {
                    run.prefixes = list.split(',').map(String::from).collect();
                    continue;
                }
                Some(("--target-env", name)) => run.env = Some(name.parse()?),
                None if run.flags.last().is_some_and(|last| last == "--target-env") => {
                    run.env = Some(flag.parse()?)
                }
                _ => {}
            }
            run.flags.push(flag);
        }
        Ok(run)
    }

    /// Takes a directive if it is meant for this run.
    fn expect(&mut self, name: &str, value: &str) -> Option<()> {
        let (prefix, suffix) = match name {
            "ERROR" | "WARNING" => ("CHECK", name),
            _ => name.split_once('-').unwrap_or((name, "")),
        };
        self.prefixes.iter().find(|own| *own == prefix)?;
        let position = match suffix {
            "ERROR" | "WARNING" => {
                *(if suffix == "ERROR" { &mut self.error } else { &mut self.warning }) =
                    Some(value.to_owned());
                return Some(());
            }
            "" => Position::Later,
            "NEXT" => Position::NextLine,
            "SAME" => Position::SameLine,
            "DAG" => Position::AnyOrder,
            "NOT" => Position::Absent,
            _ => Position::Count(suffix.strip_prefix("COUNT-")?.parse().ok()?),
        };
        self.checks.push(Check { position, pattern: value.to_owned() });
        Some(())
    }
}

/// A comment line of the form `; NAME: value`, with a name in capitals.
fn directive(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim_start().strip_prefix(';')?.trim_start().split_once(':')?;
    let in_capitals = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '-' || c == '_';
    (name.starts_with(|c: char| c.is_ascii_uppercase()) && name.chars().all(in_capitals))
        .then_some((name, value.trim()))
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}
