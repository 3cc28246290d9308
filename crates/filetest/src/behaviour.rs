//! The directives that say what a module does, rather than what it looks like.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use spirhone_interp::{Options, Settings, json, verify};
use spirhone_ir::Module;
use spirhone_spirv::disassemble;

use crate::{FileTest, Run};

pub(crate) const DIRECTIVES: [&str; 8] =
    ["INPUTS", "RESULT", "DECORATED", "UNDECORATED", "SAME", "CLOSE", "DIFFERENT", "UNKNOWN"];

/// Whether `found` has all that `expected` has. An object may have more members, a list may not.
fn includes(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => expected
            .iter()
            .all(|(key, expected)| found.get(key).is_some_and(|found| includes(found, expected))),
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len()
                && found.iter().zip(expected).all(|(found, expected)| includes(found, expected))
        }
        // As text, so that -0.0 is not 0.0.
        _ => format!("{found}") == format!("{expected}"),
    }
}

fn results(words: &[u32], inputs: &str) -> Result<Value> {
    let (program, mut inputs) = json::read_inputs(&Module::read(words)?, inputs, None, None)?;
    let outcome = program.run(&mut inputs, Settings::default());
    if let Some(flaw) = outcome.flaw() {
        bail!("the shader {flaw}");
    }
    Ok(json::results(&program, &inputs, &outcome))
}

impl FileTest {
    /// Checks what must hold both before and after optimization.
    pub fn check_results(&self, words: &[u32]) -> Result<()> {
        let mut inputs = "{}";
        for (name, value) in &self.behaviour {
            match name.as_str() {
                "INPUTS" => inputs = value,
                "RESULT" => {
                    let found = results(words, inputs)?;
                    ensure!(
                        includes(&found, &serde_json::from_str(value)?),
                        "expected {value}\nfound {found}"
                    );
                }
                "DECORATED" | "UNDECORATED" => check_decoration(words, value, name == "DECORATED")?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Checks what `verify` says of edited copies of the test's module.
    pub fn check_edits(&self, run: &Run) -> Result<()> {
        for (name, value) in &self.behaviour {
            let start = match name.as_str() {
                "SAME" | "CLOSE" => "same",
                "DIFFERENT" => "different",
                "UNKNOWN" => "could not tell",
                _ => continue,
            };
            let mut parts = value.split("=>").map(str::trim);
            let (old, new) =
                parts.next().zip(parts.next()).with_context(|| format!("{name} needs `old => new`"))?;
            let edit = |line: &str| {
                if line.starts_with(';') {
                    line.to_owned()
                } else {
                    line.replace(old, &new.replace(" | ", "\n"))
                }
            };
            let text = self.text.lines().map(|line| edit(line) + "\n").collect();
            let edited = FileTest {
                text,
                prelude: self.prelude.clone(),
                unnamed: self.unnamed,
                ..FileTest::default()
            };
            let [original, edited] = [self.module(run)?, edited.module(run)?];
            ensure!(original != edited, "`{old}` is not in the test");
            let [original, edited] = [Module::read(&original)?, Module::read(&edited)?];
            let options = Options { fast_math: name == "CLOSE", ..Options::default() };
            let report =
                verify(if name == "UNKNOWN" { &edited } else { &original }, &edited, &options).to_string();
            ensure!(
                report.starts_with(start) && report.contains(parts.next().unwrap_or("")),
                "{name}: {value}\nbut: {report}"
            );
        }
        Ok(())
    }
}

/// The id after each occurrence of a text must have a decoration, or the result of each such line must not.
fn check_decoration(words: &[u32], directive: &str, present: bool) -> Result<()> {
    let (decoration, pattern) = directive.split_once(' ').context("expected a decoration and a text")?;
    let text = disassemble(words, Default::default())?;
    let lines: Vec<_> = text.lines().filter_map(|line| line.split_once(pattern)).collect();
    ensure!(!lines.is_empty(), "no line has `{pattern}` in:\n{text}");
    for (before, after) in lines {
        let id = if present { after } else { before }.split_whitespace().next().unwrap_or_default();
        let found = text.contains(&format!("OpDecorate {id} {decoration}\n"));
        ensure!(
            found == present,
            "{id} should {}be {decoration} in:\n{text}",
            if present { "" } else { "not " }
        );
    }
    Ok(())
}
