//! Matches a run's check lines against its output.

use anyhow::{Result, ensure};
use filecheck::{Checker, CheckerBuilder, NO_VARIABLES};
use spirhone_filetest::{Check, Position};

pub fn check(checks: &[Check], text: &str) -> Result<()> {
    // The names that the runner added would match patterns meant for code.
    let about_names = checks.iter().any(|check| check.pattern.contains("OpName"));
    let lines = text.split_inclusive('\n').filter(|line| about_names || !line.starts_with("OpName "));
    let text: String = lines.collect();

    let mut ordered = Vec::new();
    for Check { position, pattern } in checks {
        let keyword = match *position {
            Position::Later => "check",
            Position::NextLine => "nextln",
            Position::SameLine => "sameln",
            Position::AnyOrder => "unordered",
            Position::Absent => "not",
            Position::Count(expected) => {
                let (checker, mut found) = (checker(&[format!("check: {pattern}")])?, 0);
                for line in text.lines() {
                    found += usize::from(checker.check(line, NO_VARIABLES)?);
                }
                ensure!(found == expected, "`{pattern}` is on {found} lines, not {expected}, of:\n{text}");
                continue;
            }
        };
        ordered.push(format!("{keyword}: {pattern}"));
    }
    let (passed, explanation) = checker(&ordered)?.explain(&text, NO_VARIABLES)?;
    ensure!(passed, "a check failed:\n{explanation}");
    Ok(())
}

fn checker(directives: &[String]) -> Result<Checker> {
    let mut builder = CheckerBuilder::new();
    builder.directive(r"regex: ID=%\w+")?;
    for directive in directives {
        ensure!(builder.directive(directive)?, "`{directive}` has no pattern");
    }
    Ok(builder.finish())
}
