//! `spirhone link`

mod list;

use std::ffi::OsString;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use serde_json::{Value, json};
use spirhone::link::{FLAGS, Group, LinkError, Linker, groups};

use super::optimize::{args, batch};
use crate::input::{Input, is_standard_stream};
use crate::output;
use list::List;

/// A group with this many modules optimizes them on several threads.
const LARGE_GROUP: usize = 32;

#[derive(clap::Args)]
#[command(
    override_usage = "spirhone link [FLAGS] STAGE... --out-dir DIR\n       \
                      spirhone link [FLAGS] --pipelines FILE --out-dir DIR [-j N]",
    after_help = help()
)]
pub struct Args {
    #[arg(hide = true, required = true, allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<OsString>,
}

fn help() -> String {
    let own = [
        ("STAGE...", "The modules of one pipeline, in any order"),
        ("--pipelines FILE", "A TOML list of pipelines, which may share modules"),
        ("--out-dir DIR", "Where the modules go, under their own names"),
        ("--json", "Print the savings as JSON"),
        ("-j N", "Threads [default: one for each core]"),
    ];
    let rows: String =
        own.iter().chain(&FLAGS).map(|(name, help)| format!("  {name:<20} {help}\n")).collect();
    format!(
        "Arguments:\n{rows}\n-O is implied, and the optimizer's flags apply, such as --fast-math and --verify."
    )
}

/// What one pipeline saved.
struct Saved {
    pipeline: usize,
    summary: String,
    /// Before and after.
    locations: [usize; 2],
}

struct Run {
    list: List,
    jobs: Vec<batch::Job>,
    is_json: bool,
}

pub fn run(Args { words }: Args) -> Result<ExitCode> {
    let (mut words, mut rest, mut file, mut is_json) = (words.into_iter(), Vec::new(), None, false);
    while let Some(word) = words.next() {
        match word.to_str().unwrap_or_default() {
            "--json" => is_json = true,
            "--pipelines" => file = Some(PathBuf::from(words.next().context("--pipelines needs a value")?)),
            text if text.starts_with("--pipelines=") => file = text.split_once('=').map(|it| it.1.into()),
            "--" => rest.extend([word].into_iter().chain(words.by_ref())),
            _ => rest.push(word),
        }
    }
    let args = args::Args::parse(rest)?;
    Linker::parse(&args.flags)?;
    let folder =
        args.out_dir.context("link writes one module for each that it reads: add `--out-dir DIR`")?;
    ensure!(
        !args.inputs.iter().any(|input| is_standard_stream(input)),
        "standard input has no name in --out-dir"
    );
    let mut list = match (file, args.inputs.is_empty()) {
        (Some(file), true) => List::read(&file)?,
        (None, false) => List::of_stages(args.inputs),
        _ => bail!("give either the stages of one pipeline, or `--pipelines FILE`"),
    };
    let jobs = batch::plan(list.modules.drain(..), &folder)?;
    // A linked module suits only its pipelines, so the general one must survive.
    let mut places = output::Places::default();
    let is_in_place = |job: &&batch::Job| places.of(&job.input) == places.of(&job.output);
    if let Some(job) = jobs.iter().find(is_in_place) {
        bail!("the output would overwrite the input {}; choose another --out-dir", job.input.display());
    }
    let (groups, run) = (groups(&list.pipelines), Run { list, jobs, is_json });
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(if run.list.names.is_empty() { 1 } else { args.jobs })
        .use_current_thread()
        .build()?;
    let link = |linker: &mut Result<Linker, spirhone::Error>, group: &Group| {
        let linker = linker.as_mut().map_err(|error| error.clone())?;
        linker.threads = if group.modules.len() >= LARGE_GROUP { pool.current_num_threads() } else { 1 };
        run.link(linker, group)
    };
    let results: Vec<_> =
        pool.install(|| groups.par_iter().map_init(|| Linker::parse(&args.flags), link).collect());
    let mut saved: Vec<Saved> =
        results.into_iter().filter_map(|it| it.inspect_err(output::report).ok()).flatten().collect();
    saved.sort_by_key(|it| it.pipeline);
    run.print(&saved)?;
    Ok(if saved.len() == run.list.pipelines.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Run {
    /// Writes no module of a group unless all of it links.
    fn link(&self, linker: &mut Linker, group: &Group) -> Result<Vec<Saved>> {
        let jobs = || group.modules.iter().map(|&module| &self.jobs[module]);
        let inputs = jobs()
            .map(|job| Input::read(&job.input, linker.options().target_env))
            .collect::<Result<Vec<_>>>()?;
        let place = |pipeline: usize| {
            self.list.names.get(group.pipelines[pipeline]).map(|name| format!("pipeline {name}: "))
        };
        let words: Vec<&[u32]> = inputs.iter().map(|input| &input.words[..]).collect();
        let linked = linker.link_pipelines(&words, &group.selections).map_err(
            |LinkError { module, pipeline, error, .. }| {
                let cause =
                    module.map_or_else(|| anyhow!("{error}"), |module| inputs[module].explain(&error));
                anyhow!("{}{cause}", pipeline.and_then(place).unwrap_or_default())
            },
        )?;
        for (pipeline, warning) in &linked.warnings {
            output::note(format_args!("warning: {}{warning}", place(*pipeline).unwrap_or_default()));
        }
        let mut files = output::Together::default();
        jobs().zip(&linked.modules).try_for_each(|(job, words)| files.add_module(&job.output, words))?;
        files.commit()?;
        let names: Vec<&str> = inputs.iter().map(|input| input.name.as_str()).collect();
        let saved = |(local, &pipeline)| Saved {
            pipeline,
            summary: if self.is_json { linked.to_json(local, &names) } else { linked.to_text(local, &names) },
            locations: (linked.stages(local).filter_map(|stage| stage.1))
                .fold([0; 2], |[before, after], it| {
                    [before + it.before.locations, after + it.after.locations]
                }),
        };
        Ok(group.pipelines.iter().enumerate().map(saved).collect())
    }

    fn print(&self, saved: &[Saved]) -> Result<()> {
        let [before, after] = [0, 1].map(|when| saved.iter().map(|it| it.locations[when]).sum::<usize>());
        let name = |it: &Saved| self.list.names.get(it.pipeline);
        if self.is_json {
            let pipeline =
                |it: &Saved| Ok(json!({ "name": name(it), "stages": it.summary.parse::<Value>()? }));
            let pipelines = saved.iter().map(pipeline).collect::<Result<Vec<_>>>()?;
            let all = json!({ "pipelines": pipelines, "locations": { "before": before, "after": after } });
            return output::print(&format!("{all:#}\n"));
        }
        let title = |it: &Saved| name(it).map(|name| format!("pipeline {name}\n")).unwrap_or_default();
        let mut text: String = saved.iter().map(|it| title(it) + &it.summary).collect();
        if self.list.pipelines.len() > 1 {
            let (linked, all) = (saved.len(), self.list.pipelines.len());
            text += &format!("linked {linked} of {all} pipelines: locations {before} -> {after}\n");
        }
        output::print(&text)
    }
}
