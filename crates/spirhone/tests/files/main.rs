//! Runs the tests that are files: those under `tests`. See `docs/testing.md`.

mod checks;
mod link;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use libtest_mimic::{Arguments, Trial};
use spirhone::format::{DisassembleOptions, disassemble, load};
use spirhone::{Optimizer, Options, verify};
use spirhone_filetest::{FOLDERS, FileTest, Run, assembly_files, jobs, tests_folder};

fn main() -> Result<()> {
    type Test = fn(&Path) -> Result<()>;
    let structure: [(&str, Test); 2] = [("structure/valid", is_accepted), ("structure/invalid", is_refused)];
    let suites = FOLDERS.map(|folder| (folder, file_test as Test)).into_iter().chain(structure);
    let (root, mut trials) = (tests_folder(), Vec::new());
    for entry in root.read_dir()? {
        let name = entry?.file_name();
        let is_known =
            FOLDERS.iter().chain(&["structure", "link", "explain", "preludes"]).any(|known| name == *known);
        anyhow::ensure!(is_known, "no runner takes tests/{}", name.display());
    }
    for (folder, test) in suites {
        for path in assembly_files(&root.join(folder))? {
            let name = path.strip_prefix(&root)?.with_extension("").display().to_string();
            trials.push(Trial::test(name, move || test(&path).map_err(|error| format!("{error:#}").into())));
        }
    }
    trials.extend(link::trials()?);
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn optimizer(flags: &[impl AsRef<str>]) -> Result<Optimizer, spirhone::Error> {
    let mut options = Options::parse(flags)?;
    options.check_each_pass = true;
    Ok(Optimizer::new(options))
}

/// Reads and writes a module with no pass, which runs the verifier.
fn reread(words: &[u32]) -> Result<Vec<u32>> {
    let mut optimizer = Optimizer::new(Options::default());
    let output = optimizer.run(words)?;
    optimizer.warnings().first().map_or(Ok(output), |warning| bail!("{warning}"))
}

fn is_accepted(path: &Path) -> Result<()> {
    let bytes = fs::read(path)?;
    let input = load(&bytes, None)?.words;
    reread(&reread(&input)?)?;
    reread(&optimizer(&["-O"])?.run(&input)?)?;
    Ok(())
}

fn is_refused(path: &Path) -> Result<()> {
    match Optimizer::new(Options::default()).run(&load(&fs::read(path)?, None)?.words) {
        Err(spirhone::Error::Invalid { .. }) => Ok(()),
        Err(other) => Err(other.into()),
        Ok(_) => bail!("the verifier accepted it"),
    }
}

fn file_test(path: &Path) -> Result<()> {
    let test = FileTest::read(path)?;
    test.runs
        .iter()
        .try_for_each(|run| check_run(&test, run).with_context(|| format!("RUN: {}", run.flags.join(" "))))
}

fn check_run(test: &FileTest, run: &Run) -> Result<()> {
    let input = &*test.module(run)?;
    test.check_results(input).context("before optimization")?;
    test.check_edits(run)?;
    if let Some(made) = jobs::run(input, &run.flags, !run.unverified) {
        return check_job(made, run);
    }
    let result = optimizer(&run.flags).and_then(|mut optimizer| Ok((optimizer.run(input)?, optimizer)));
    let (output, mut optimizer) = match (result, &run.error) {
        (Ok(_), Some(expected)) => bail!("it succeeded, but should fail with `{expected}`"),
        (Err(error), Some(expected)) if error.to_string().contains(expected) => return Ok(()),
        (result, _) => result?,
    };
    let warnings =
        optimizer.warnings().iter().map(|warning| warning.to_string()).collect::<Vec<_>>().join("\n");
    match &run.warning {
        Some(expected) => ensure!(warnings.contains(expected), "no warning has `{expected}`: {warnings}"),
        None => ensure!(warnings.is_empty(), "unexpected warning: {warnings}"),
    }
    ensure!(optimizer.run(input)? == output, "a second run of the same optimizer gives other words");
    if run.warning.is_some() && output == input {
        // A copy of a module that cannot be read.
        return Ok(());
    }
    reread(&output).context("the output does not read back")?;
    checks::check(&run.checks, &text_of(&output)?)?;
    // Results are stated by name. Without names, the comparison below stands in.
    if !run.flags.iter().any(|flag| flag == "--strip-debug") {
        test.check_results(&output).context("after optimization")?;
    }
    if run.unverified { Ok(()) } else { same_behaviour(input, &output, optimizer.options()) }
}

/// The checks see each module in turn, then any manifest.
fn check_job(made: Result<jobs::Made>, run: &Run) -> Result<()> {
    let made = match (made, &run.error) {
        (Ok(_), Some(expected)) => bail!("it succeeded, but should fail with `{expected}`"),
        (Err(error), Some(expected)) if error.to_string().contains(expected) => return Ok(()),
        (made, _) => made?,
    };
    let texts = made.modules.iter().map(|words| reread(words).and_then(|_| text_of(words)));
    checks::check(&run.checks, &(texts.collect::<Result<String>>()? + &made.manifest))
}

/// Runs both modules in the interpreter. A test that it cannot judge must say so.
fn same_behaviour(input: &[u32], output: &[u32], options: &Options) -> Result<()> {
    let report = verify::verify(input, output, &verify::options_for(options))?;
    match report.verdict {
        verify::Verdict::Same => Ok(()),
        verify::Verdict::Different(_) => {
            bail!("the output behaves differently: {report}\n{}", text_of(output)?)
        }
        verify::Verdict::Unknown(_) => bail!("{report}\nIf that is expected, add `; NO-VERIFY: reason`."),
    }
}

fn text_of(words: &[u32]) -> Result<String> {
    Ok(disassemble(words, DisassembleOptions { no_header: true, no_indent: true, raw_ids: false })?)
}
