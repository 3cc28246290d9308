//! Runs published test cases in the interpreter, and compares with their published results.

mod amber;
mod data;
mod vkscript;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use spirhone::format::{TargetEnv, load};
use spirhone_interp::{Binding, Inputs, Program, Resource, Settings, find_entry_point};
use spirhone_ir::Module;

const INDEX_HEADER: &str = "path\tformat\tenv\n";

/// Turns a case's shader into the one that is run.
type Transform<'a> = &'a dyn Fn(&[u32]) -> Result<Vec<u32>>;

pub struct Case {
    pub path: PathBuf,
    format: String,
    env: TargetEnv,
}

/// The cases that the `index.tsv` of a folder lists, if it is an index of cases.
pub fn cases(folder: &Path) -> Result<Option<Vec<Case>>> {
    let index = fs::read_to_string(folder.join("index.tsv")).unwrap_or_default();
    let case = |row: &str| match row.split('\t').collect::<Vec<_>>()[..] {
        [path, format, env] => {
            Ok(Case { path: folder.join(path), format: format.to_owned(), env: env.parse()? })
        }
        _ => bail!("{}: index.tsv has the malformed row `{row}`", folder.display()),
    };
    index.strip_prefix(INDEX_HEADER).map(|rows| rows.lines().map(case).collect()).transpose()
}

impl Case {
    pub fn check(&self, transform: Transform) -> Result<()> {
        let device = Device { env: self.env, transform };
        let checks = match self.format.as_str() {
            "amberscript" => amber::run(&fs::read_to_string(&self.path)?, &device)?,
            "vkscript" => vkscript::run(&fs::read_to_string(&self.path)?, &device)?,
            "yaml" => self.check_yaml(&device)?,
            other => bail!("unknown format {other}"),
        };
        ensure!(checks > 0, "the case expects nothing");
        Ok(())
    }

    /// A module beside `in.yaml` and `out.yaml`, each of which lists the integers of the first buffer.
    fn check_yaml(&self, device: &Device) -> Result<usize> {
        let integers = |name: &str| -> Result<Vec<u8>> {
            let text = fs::read_to_string(self.path.with_file_name(name))?;
            let lists = text.split('[').skip(1).filter_map(|list| list.split(']').next());
            let values: Vec<&str> = lists.flat_map(|list| list.split(',')).map(str::trim).collect();
            data::Type::parse("int")?.encode(&values)
        };
        let buffer = Resource::Buffer(Binding { set: 0, binding: 0 }, 0);
        let mut inputs =
            Inputs { memory: BTreeMap::from([(buffer, integers("in.yaml")?)]), ..Inputs::default() };
        device.dispatch(&fs::read(&self.path)?, "main", &mut inputs)?;
        ensure!(inputs.memory[&buffer] == integers("out.yaml")?, "the buffer differs from out.yaml");
        Ok(1)
    }
}

struct Device<'a> {
    env: TargetEnv,
    transform: Transform<'a>,
}

impl Device<'_> {
    /// Runs a compute shader, and leaves what it wrote in `inputs.memory`.
    fn dispatch(&self, shader: &[u8], entry_point: &str, inputs: &mut Inputs) -> Result<()> {
        let words = load(shader, Some(self.env))?.words;
        let module = Module::read(&(self.transform)(&words)?)?;
        let program =
            Program::new(&module, find_entry_point(&module, Some(entry_point))?, &inputs.spec_constants)?;
        let outcome = program.run(inputs, Settings::default());
        if outcome.stop.is_some() {
            bail!("the shader {}", outcome.flaw().context("it stopped")?);
        }
        inputs
            .memory
            .extend(outcome.memory.into_iter().map(|(resource, contents)| (resource, contents.bytes)));
        Ok(())
    }
}

/// The words of a line, without its comment.
fn words(line: &str) -> Vec<&str> {
    line.split('#').next().unwrap_or_default().split_whitespace().collect()
}

fn workgroups(counts: [&str; 3]) -> Result<[u32; 3]> {
    Ok([counts[0].parse()?, counts[1].parse()?, counts[2].parse()?])
}
