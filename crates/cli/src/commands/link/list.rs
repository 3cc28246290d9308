//! The file of `link --pipelines`.

use std::collections::HashMap;

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use spirhone::link::Selection;

use crate::input::{Found, read_text};

const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Header {
    version: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    pipeline: Vec<Pipeline>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pipeline {
    name: Option<String>,
    stages: Vec<Stage>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a path, or a table with `file` and `entry_point`")]
enum Stage {
    Module(PathBuf),
    EntryPoint { file: PathBuf, entry_point: String },
}

/// Pipelines, and each of their modules once.
#[derive(Default)]
pub struct List {
    pub modules: Vec<Found>,
    pub pipelines: Vec<Vec<Selection>>,
    /// Empty for the one pipeline of a command line.
    pub names: Vec<String>,
}

impl List {
    pub fn of_stages(paths: Vec<PathBuf>) -> Self {
        let found = |path: PathBuf| Found { relative: path.file_name().unwrap_or_default().into(), path };
        let pipeline = (0..paths.len()).map(Selection::all).collect();
        Self { modules: paths.into_iter().map(found).collect(), pipelines: vec![pipeline], names: Vec::new() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        Self::parse(&text, path.parent().unwrap_or(Path::new(""))).with_context(|| path.display().to_string())
    }

    fn parse(text: &str, folder: &Path) -> Result<Self> {
        let version =
            toml::from_str::<Header>(text)?.version.context("the file must start with `version = 1`")?;
        ensure!(
            version == VERSION,
            "the file has version {version}, and this Spirhone reads version {VERSION}"
        );
        let (mut list, mut known) = (Self::default(), HashMap::new());
        for (Pipeline { name, stages }, number) in toml::from_str::<File>(text)?.pipeline.into_iter().zip(1..)
        {
            let select = |stage| {
                let (file, entry_point) = match stage {
                    Stage::Module(file) => (file, None),
                    Stage::EntryPoint { file, entry_point } => (file, Some(entry_point)),
                };
                let path = folder.join(&file);
                let module =
                    *known.entry(path.canonicalize().unwrap_or_else(|_| path.clone())).or_insert_with(|| {
                        list.modules.push(Found { path, relative: inside(&file) });
                        list.modules.len() - 1
                    });
                Selection { module, entry_point }
            };
            list.pipelines.push(stages.into_iter().map(select).collect());
            list.names.push(name.unwrap_or_else(|| format!("{number}")));
        }
        ensure!(!list.pipelines.is_empty(), "the file has no `[[pipeline]]`");
        Ok(list)
    }
}

/// The path itself if it stays inside its folder, else its file name.
fn inside(file: &Path) -> PathBuf {
    match file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        true => file.components().filter(|part| *part != Component::CurDir).collect(),
        false => file.file_name().unwrap_or_default().into(),
    }
}
