//! How each interface, and SPIRV-Tools, is given a job.

use std::env::{self, consts};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Error, Result, ensure};
use spirhone::format::{TargetEnv, assemble, disassemble};
use spirhone::link::Linker;
use spirhone::preamble::{Request, hoist};
use spirhone::specialize::{Prepared, Specializer, Values};
use spirhone::{Optimizer, Options, explain, verify};

use super::jobs::{Job, Kind, words};
use super::timer::Timer;
use crate::reference::Reference;
use crate::specialize::PEER_FLAGS;

const ENV: TargetEnv = TargetEnv::Spv1_6;

pub struct Interfaces<'a> {
    /// The command line.
    pub program: PathBuf,
    pub tools: PathBuf,
    pub work: &'a Path,
    reference: Reference,
}

impl<'a> Interfaces<'a> {
    /// Uses the command and the libraries of this program's own build.
    pub fn beside_this_program(work: &'a Path) -> Result<Self> {
        let built = env::current_exe()?.parent().context("this program has no folder")?.to_owned();
        let library =
            |name| built.join(format!("{}spirhone_{name}{}", consts::DLL_PREFIX, consts::DLL_SUFFIX));
        let program = built.join("spirhone");
        for file in [&program, &library("c"), &library("python")] {
            ensure!(file.exists(), "{} is missing; run `cargo build --release --workspace`", file.display());
        }
        fs::copy(library("python"), work.join("spirhone.abi3.so"))?;
        let mut compiler = Command::new("c++");
        compiler.current_dir(crate::root()).args([
            "-std=c++17",
            "-O2",
            "-Icrates/capi/include",
            "xtask/timers/timer.cpp",
        ]);
        compiler
            .arg(library("c"))
            .arg(format!("-Wl,-rpath,{}", built.display()))
            .arg("-o")
            .arg(work.join("timer"));
        ensure!(compiler.status().context("cannot run c++")?.success(), "{compiler:?} failed");
        Ok(Self { program, tools: crate::tools::prefix()?, work, reference: Reference::load()? })
    }

    /// Rust, C, C++, Python and the peer in process; then our process and the peer's.
    pub fn timers<'b>(&'b self, job: &'b Job) -> Result<[Option<Timer<'b>>; 7]> {
        let name = match job.kind {
            Kind::Optimize => Some("optimize"),
            Kind::Link => Some("link"),
            Kind::Specialize => Some("specialize"),
            Kind::Variant => Some("variant"),
            Kind::Preamble => Some("preamble"),
            Kind::Verify => Some("verify"),
            Kind::Explain | Kind::Assemble | Kind::Disassemble => None,
        };
        let server = |mut command: Command, name: Option<&str>| {
            command.args(name).arg(job.flags.join(" ")).args(&job.files);
            name.map(|_| Timer::server(command)).transpose()
        };
        let native = || Command::new(self.work.join("timer"));
        let mut python = Command::new("python3");
        python.env("PYTHONPATH", self.work).arg(crate::root().join("xtask/timers/timer.py"));
        Ok([
            Some(rust(job)?),
            server(native(), name)?,
            server(native(), (job.kind == Kind::Optimize).then_some("class"))?,
            server(python, name)?,
            self.peer(job)?,
            self.process(job),
            self.peer_process(job),
        ])
    }

    fn peer<'b>(&'b self, job: &Job) -> Result<Option<Timer<'b>>> {
        let (reference, words) = (&self.reference, words(&job.files[0])?);
        Ok(match job.kind {
            Kind::Assemble => {
                let text = fs::read_to_string(&job.files[0])?;
                Some(Timer::call(move || Ok(reference.assemble(&text, ENV).map_err(Error::msg)?.len())))
            }
            Kind::Disassemble => {
                Some(Timer::call(move || Ok(reference.disassemble(&words).map_err(Error::msg)?.len())))
            }
            _ => peer_flags(job).map(|flags| {
                Timer::reported(move || {
                    let (output, time) = reference.optimize(&words, ENV, &flags).map_err(Error::msg)?;
                    Ok((time, output.len()))
                })
            }),
        })
    }

    fn process(&self, job: &Job) -> Option<Timer<'static>> {
        let (words, output): (&[&str], _) = match job.kind {
            Kind::Optimize => (&Vec::from_iter(job.flags.iter().map(String::as_str)), Some("-o")),
            Kind::Link => (&["link"], Some("--out-dir")),
            Kind::Specialize => (&["specialize", "--freeze-rest"], Some("-o")),
            Kind::Variant => return None,
            Kind::Preamble => (&["preamble", "--binding=7:99"], Some("--out-dir")),
            Kind::Verify => (&["verify"], None),
            Kind::Explain => (&["explain"], Some("-o")),
            Kind::Assemble => (&["as"], Some("-o")),
            Kind::Disassemble => (&["dis"], Some("-o")),
        };
        Some(self.file_to_file(Command::new(&self.program).args(words), job, output))
    }

    fn peer_process(&self, job: &Job) -> Option<Timer<'static>> {
        let (name, flags) = match job.kind {
            Kind::Assemble => ("spirv-as", Vec::new()),
            Kind::Disassemble => ("spirv-dis", Vec::new()),
            Kind::Variant => return None,
            _ => ("spirv-opt", [peer_flags(job)?, vec!["--skip-validation".into()]].concat()),
        };
        Some(self.file_to_file(Command::new(self.tools.join("bin").join(name)).args(flags), job, Some("-o")))
    }

    fn file_to_file(&self, start: &Command, job: &Job, output_flag: Option<&str>) -> Timer<'static> {
        let (mut command, output) =
            (Command::new(start.get_program()), output_flag.map(|_| self.work.join("out")));
        command.args(start.get_args()).args(&job.files).args(output_flag).args(&output);
        Timer::process(command, output)
    }
}

fn peer_flags(job: &Job) -> Option<Vec<String>> {
    match job.kind {
        Kind::Optimize => Some(vec![job.peer_flag.clone()]),
        Kind::Specialize | Kind::Variant => Some(PEER_FLAGS.map(String::from).into()),
        _ => None,
    }
}

/// Each call reuses what the library lets it reuse, as the other interfaces do.
fn rust(job: &Job) -> Result<Timer<'static>> {
    let modules = job.files.iter().map(|file| words(file)).collect::<Result<Vec<_>>>()?;
    let (module, options, mut out) = (modules[0].clone(), Options::parse(&job.flags)?, Vec::new());
    Ok(match job.kind {
        Kind::Optimize => {
            let mut optimizer = Optimizer::new(options);
            Timer::call(move || Ok(optimizer.run_into(&module, &mut out).map(|()| out.len())?))
        }
        Kind::Link => {
            let mut linker = Linker::parse(&job.flags)?;
            Timer::call(move || Ok(linker.link(&modules)?.modules[0].len()))
        }
        Kind::Specialize | Kind::Variant => {
            let (mut prepared, prepares) = (Prepared::new(&module, &options)?, job.kind == Kind::Specialize);
            let (mut specializer, mut values) = (Specializer::default(), Values::new());
            values.freeze_rest(true);
            Timer::call(move || {
                if prepares {
                    prepared = Prepared::new(&module, &options)?;
                }
                Ok(specializer.run_into(&prepared, &values, &mut out).map(|()| out.len())?)
            })
        }
        Kind::Preamble => {
            Timer::call(move || Ok(hoist(&module, &Request::new(7, 99), &options)?.shader.len()))
        }
        Kind::Verify => {
            Timer::call(move || Ok(verify::verify(&module, &modules[1], &Default::default()).map(|_| 0)?))
        }
        Kind::Explain => Timer::call(move || Ok(explain::module("module", &module, &options)?.len())),
        Kind::Assemble => {
            let text = fs::read_to_string(&job.files[0])?;
            Timer::call(move || Ok(assemble(&text, Some(ENV))?.len()))
        }
        Kind::Disassemble => Timer::call(move || Ok(disassemble(&module, Default::default())?.len())),
    })
}
