//! Separates the command line's own arguments from the optimizer's flags, whose order matters.

use std::ffi::OsString;

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use spirhone::flags::{self, Flag};

use crate::input::read_text;

#[derive(Default)]
pub struct Args {
    pub flags: Vec<String>,
    pub inputs: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    pub out_dir: Option<PathBuf>,
    /// Zero is one for each core.
    pub jobs: usize,
}

impl Args {
    pub fn parse(words: Vec<OsString>) -> Result<Args> {
        let mut args = Args::default();
        args.take(words, false)?;
        Ok(args)
    }

    fn take(&mut self, words: Vec<OsString>, in_config: bool) -> Result<()> {
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let Some(flag) = word.to_str().filter(|text| text.starts_with('-') && *text != "-") else {
                self.inputs.push(word.into());
                continue;
            };
            let (name, attached) = match flag.split_once('=') {
                Some((name, value)) => (name, Some(value)),
                None if flag.len() > 2 && flag.starts_with("-j") => ("-j", Some(&flag[2..])),
                None => (flag, None),
            };
            let mut value = || {
                attached
                    .map(OsString::from)
                    .or_else(|| words.next())
                    .ok_or_else(|| anyhow!("{name} needs a value"))
            };
            match name {
                "-o" | "--output" | "--out-dir" => {
                    ensure!(self.output.is_none() && self.out_dir.is_none(), "give one -o or one --out-dir");
                    *(if name == "--out-dir" { &mut self.out_dir } else { &mut self.output }) =
                        Some(value()?.into());
                }
                "-j" | "--jobs" => {
                    let count = value()?;
                    let parsed = count.to_str().and_then(|count| count.parse().ok());
                    self.jobs =
                        parsed.ok_or_else(|| anyhow!("{name} needs a number, not `{}`", count.display()))?;
                }
                "-Oconfig" if in_config => bail!("a file of flags cannot name another"),
                "-Oconfig" => self.take(read_config(value()?.into())?, true)?,
                "--" => self.inputs.extend(words.by_ref().map(PathBuf::from)),
                _ if flags::find(name).is_some_and(Flag::needs_value) => {
                    self.flags.push(format!("{name}={}", value()?.display()))
                }
                _ => self.flags.push(flag.to_owned()),
            }
        }
        Ok(())
    }
}

/// Flags with white space between them, and comments from `#` to the end of the line.
fn read_config(path: PathBuf) -> Result<Vec<OsString>> {
    let text = read_text(&path)?;
    let lines = text.lines().filter_map(|line| line.split('#').next());
    Ok(lines.flat_map(str::split_whitespace).map(OsString::from).collect())
}
