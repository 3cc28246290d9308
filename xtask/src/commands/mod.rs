//! Times every command through every interface that offers it, beside SPIRV-Tools where that has one.

mod batch;
mod interfaces;
mod jobs;
mod timer;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use interfaces::Interfaces;
use jobs::Job;
use timer::{Timer, take_turns};

#[derive(clap::Args)]
pub struct Args {
    /// A module or a GLSL source, or the stages of a pipeline with commas between them. The last stage is
    /// the input of the commands that take one module. A source is also compiled with -g and -gVS.
    #[arg(required_unless_present = "batch")]
    inputs: Vec<String>,
    /// Also time a batch of this folder on one thread and on two.
    #[arg(long, value_name = "DIR")]
    batch: Vec<PathBuf>,
    /// Only the commands whose name contains this text.
    #[arg(long, value_name = "TEXT", default_value = "", allow_hyphen_values = true)]
    only: String,
}

pub fn run(args: &Args) -> Result<()> {
    ensure!(!cfg!(debug_assertions), "the times of a debug build mean nothing");
    let work = tempfile::tempdir()?;
    let interfaces = Interfaces::beside_this_program(work.path())?;
    for input in &args.inputs {
        let stages: Vec<&Path> = input.split(',').map(Path::new).collect();
        let jobs = jobs::all(&stages, &interfaces.tools, work.path())?;
        println!("{input}\n{:36}{:-^58}  {:-^28}", "", " in process, CPU ms ", " whole process, wall ms ");
        print_row("", ["KB", "Rust", "C", "C++", "Python", "peer", "speed", "spirhone", "peer", "speed"]);
        for job in jobs.iter().filter(|job| job.name.contains(&args.only)) {
            measure(&interfaces, job)?;
        }
        one_file(&interfaces, &jobs[0].files[0])?;
    }
    args.batch.iter().try_for_each(|folder| batch::measure(&interfaces.program, folder, work.path()))
}

fn print_row(name: &str, cells: [impl AsRef<str>; 10]) {
    println!("  {name:22}{}", cells.map(|cell| format!("{:>10}", cell.as_ref())).concat());
}

fn measure(interfaces: &Interfaces, job: &Job) -> Result<()> {
    let timings = take_turns(interfaces.timers(job)?)?;
    let mut sizes = timings[..4].iter().flatten().map(|timing| timing.words);
    let first = sizes.next();
    ensure!(sizes.all(|size| Some(size) == first), "the interfaces give different results for {}", job.name);

    let [rust, c, cpp, python, peer, process, peer_process] = timings.map(|it| it.map(|it| it.milliseconds));
    let time = |time: Option<f64>| time.map_or("-".to_owned(), |time| format!("{time:.3}"));
    let speed = |ours: Option<f64>, peer: Option<f64>| {
        ours.zip(peer).map_or("-".to_owned(), |(ours, peer)| format!("{:.1}x", peer / ours))
    };
    let inputs = if job.kind == jobs::Kind::Link { &job.files } else { &job.files[..1] };
    let bytes = inputs.iter().map(|file| Ok(file.metadata()?.len())).sum::<Result<u64>>()?;
    let size = format!("{:.1}", bytes as f64 / 1e3);
    let cells = [
        size,
        time(rust),
        time(c),
        time(cpp),
        time(python),
        time(peer),
        speed(rust, peer),
        time(process),
        time(peer_process),
        speed(process, peer_process),
    ];
    print_row(&job.name, cells);
    Ok(())
}

/// What a build pays for each module that it optimizes in a process of its own.
fn one_file(interfaces: &Interfaces, module: &Path) -> Result<()> {
    let optimize = |output: &Path| {
        let mut command = Command::new(&interfaces.program);
        command.arg("-O").arg(module).arg("-o").arg(output);
        command
    };
    let (new, old) = (interfaces.work.join("new.spv"), interfaces.work.join("old.spv"));
    let timers = [
        Timer::process(optimize(&new), Some(new)),
        Timer::process(optimize(&old), None),
        Timer::process(Command::new("true"), None),
    ];
    let [new, old, empty] = take_turns(timers.map(Some))?.map(|it| it.map_or(0.0, |it| it.milliseconds));
    println!(
        "  -O as a process: {new:.3} ms to a new file, {old:.3} ms over an old one; `true` takes {empty:.3} ms\n"
    );
    Ok(())
}
