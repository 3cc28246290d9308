//! Chooses and reads the modules of the folders that a task is given.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use spirhone::format::{TargetEnv, load};
use walkdir::WalkDir;

/// What a task that optimizes folders of modules is given.
#[derive(clap::Args)]
pub struct Workload {
    /// Folders of modules, or single modules. Each is reported on its own.
    #[arg(required = true)]
    pub folders: Vec<PathBuf>,
    /// The optimizer's flags, and spirv-opt's, as one argument.
    #[arg(long, allow_hyphen_values = true, default_value = "-O")]
    pub flags: String,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Default, clap::Args)]
pub struct Selection {
    /// Only one half, by a hash of the file name that keeps the stages of a pipeline together.
    #[arg(long)]
    half: Option<Half>,
    /// Only every Nth module or pipeline.
    #[arg(long, value_name = "N")]
    every: Option<std::num::NonZeroUsize>,
    /// Only paths that contain this text.
    #[arg(long, value_name = "TEXT", default_value = "")]
    filter: String,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Half {
    Tune,
    Report,
}

impl Half {
    fn of(path: &Path) -> Half {
        let name = path.file_prefix().unwrap_or_default().as_encoded_bytes();
        // FNV-1a, spelled out so that no library update can move a module to the other half.
        let hash = name
            .iter()
            .fold(0x811c_9dc5u32, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
        if hash.count_ones() % 2 == 0 { Half::Tune } else { Half::Report }
    }
}

pub struct Module {
    pub path: PathBuf,
    /// The environment that the folder's `index.tsv` gives it.
    pub env: Option<TargetEnv>,
    /// The index says that spirv-opt dies on it, which would take this process along.
    pub crashes_peer: bool,
}

impl Module {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        fs::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()))
    }

    pub fn words(&self) -> Result<Vec<u32>> {
        Ok(load(&self.bytes()?, self.env)
            .with_context(|| self.path.display().to_string())?
            .words
            .into_owned())
    }
}

impl Selection {
    fn matches(&self, path: &Path) -> bool {
        self.half.is_none_or(|half| half == Half::of(path)) && path.to_string_lossy().contains(&self.filter)
    }

    /// The chosen `.spv` and `.spvasm` files under a folder, or the one file named, in name order.
    pub fn modules(&self, folder: &Path) -> Result<Vec<Module>> {
        Ok(self.thin_out(self.matching(folder)?))
    }

    /// The same files, grouped by their names without a stage suffix such as `.vert`.
    pub fn pipelines(&self, folder: &Path) -> Result<Vec<Vec<Module>>> {
        const STAGES: [&str; 7] = ["vert", "tesc", "tese", "geom", "task", "mesh", "frag"];
        let mut pipelines: BTreeMap<PathBuf, Vec<Module>> = BTreeMap::new();
        for module in self.matching(folder)? {
            let source = module.path.with_extension("");
            let is_stage = STAGES.iter().any(|stage| source.extension() == Some(stage.as_ref()));
            let key = if is_stage { source.with_extension("") } else { module.path.clone() };
            pipelines.entry(key).or_default().push(module);
        }
        Ok(self.thin_out(pipelines.into_values()))
    }

    fn thin_out<T>(&self, all: impl IntoIterator<Item = T>) -> Vec<T> {
        all.into_iter().step_by(self.every.map_or(1, usize::from)).collect()
    }

    fn matching(&self, folder: &Path) -> Result<Vec<Module>> {
        let mut index = read_index(folder)?;
        let mut modules = Vec::new();
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_some_and(|end| end == "spv" || end == "spvasm") && self.matches(&path) {
                let listed = index.remove(&path.canonicalize()?);
                modules.push(Module {
                    path,
                    env: listed.map(|row| row.0),
                    crashes_peer: listed.is_some_and(|row| row.1),
                });
            }
        }
        ensure!(!modules.is_empty(), "no module is selected in {}", folder.display());
        Ok(modules)
    }
}

/// The nearest `index.tsv` at or above `folder`: a header, then each module's path and environment first, and
/// what spirv-opt does with it last.
fn read_index(folder: &Path) -> Result<HashMap<PathBuf, (TargetEnv, bool)>> {
    let folder = folder.canonicalize().with_context(|| format!("cannot read {}", folder.display()))?;
    let mut index = HashMap::new();
    let read = |base| Some((base, fs::read_to_string(Path::join(base, "index.tsv")).ok()?));
    if let Some((base, text)) =
        folder.ancestors().find_map(read).filter(|(_, text)| text.starts_with("path\tenv"))
    {
        for row in text.lines().skip(1) {
            if let [path, env, ..] = row.split('\t').collect::<Vec<_>>()[..] {
                index.insert(base.join(path), (env.parse()?, row.ends_with("\tcrashes")));
            }
        }
    }
    Ok(index)
}
