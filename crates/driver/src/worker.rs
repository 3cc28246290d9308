//! Runs jobs in a child process, so that a driver that crashes or hangs costs only one job.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, process, thread};

use anyhow::{Context, Result, anyhow};
use cpu_time::ProcessTime;

use crate::{Device, Job, Outcome, Verdict};

/// Tells a child that it is a worker, and which loader to use.
const LOADER_VARIABLE: &str = "SPIRHONE_WORKER_LOADER";
const VALIDATE_VARIABLE: &str = "SPIRHONE_WORKER_VALIDATES";

/// The exit status of a worker whose job used up its time.
const OUT_OF_TIME: i32 = 3;
/// A driver that hangs without working is given up after this many times the limit, by the clock.
const PATIENCE: u32 = 20;

const CRASHED: &str = "the driver crashed";

/// An outcome, or what went wrong in the driver.
pub type Run = Result<Outcome, String>;

#[derive(Clone, Debug)]
pub struct Settings {
    /// The folder whose `lib` and `share/vulkan` hold the loader, lavapipe and the validation layers.
    pub prefix: PathBuf,
    pub validates: bool,
    /// Whether LLVM optimizes. Only timings need that, and it takes most of the time.
    pub optimizes: bool,
    /// Processor time for one job, so that a busy machine does not change a verdict.
    pub time_limit: Duration,
    /// Where outcomes are kept, by a hash of the job.
    pub cache: Option<PathBuf>,
}

impl Settings {
    pub fn new(prefix: PathBuf) -> Settings {
        Settings {
            prefix,
            validates: false,
            optimizes: false,
            time_limit: Duration::from_secs(30),
            cache: None,
        }
    }
}

/// Lavapipe in a child process. The child is this same program, whose `main` must start with [`serve_if_worker`].
pub struct Worker {
    settings: Settings,
    child: Option<(Child, Receiver<Vec<u8>>)>,
}

fn send(to: &mut impl Write, message: &[u8]) -> io::Result<()> {
    to.write_all(&(message.len() as u64).to_le_bytes())?;
    to.write_all(message)?;
    to.flush()
}

fn receive(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    let mut message = Vec::new();
    let read = from.take(u64::from_le_bytes(length)).read_to_end(&mut message)?;
    if read as u64 == u64::from_le_bytes(length) {
        Ok(message)
    } else {
        Err(io::ErrorKind::UnexpectedEof.into())
    }
}

/// In a worker, runs jobs until the parent is done and returns true. Elsewhere, returns false at once.
pub fn serve_if_worker() -> Result<bool> {
    let Some(loader) = env::var_os(LOADER_VARIABLE) else { return Ok(false) };
    let device = Device::open(loader.as_ref(), env::var_os(VALIDATE_VARIABLE).is_some());
    let greeting = device.as_ref().err().map(|error| format!("{error:#}")).unwrap_or_default();
    send(&mut io::stdout(), greeting.as_bytes())?;
    let device = device?;
    let (deadlines, watched) = mpsc::channel();
    thread::spawn(move || watch(&watched));
    while let Ok(message) = receive(&mut io::stdin()) {
        let (job, time_limit): (Job, Duration) = postcard::from_bytes(&message)?;
        deadlines.send(ProcessTime::now().as_duration() + time_limit)?;
        let run: Run = device.run(&job).map_err(|error| format!("{error:#}"));
        deadlines.send(Duration::MAX)?;
        send(&mut io::stdout(), &postcard::to_stdvec(&run)?)?;
    }
    Ok(true)
}

/// Ends the process once its processor time passes the latest deadline.
fn watch(deadlines: &Receiver<Duration>) {
    let mut deadline = Duration::MAX;
    loop {
        match deadlines.recv_timeout(Duration::from_millis(250)) {
            Ok(next) => deadline = next,
            Err(RecvTimeoutError::Disconnected) => return,
            Err(_) if ProcessTime::now().as_duration() > deadline => process::exit(OUT_OF_TIME),
            Err(_) => {}
        }
    }
}

impl Worker {
    pub fn new(settings: Settings) -> Worker {
        Worker { settings, child: None }
    }

    fn start(&self) -> Result<(Child, Receiver<Vec<u8>>)> {
        let Settings { prefix, .. } = &self.settings;
        let loader =
            prefix.join("lib").join(format!("{}vulkan{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX));
        let mut command = Command::new(env::current_exe()?);
        command
            .env(LOADER_VARIABLE, loader)
            .env(
                "VK_DRIVER_FILES",
                prefix.join(format!("share/vulkan/icd.d/lvp_icd.{}.json", env::consts::ARCH)),
            )
            .env("VK_LAYER_PATH", prefix.join("share/vulkan/explicit_layer.d"))
            // One thread, so that even a shader with a race gives the same result every time.
            .env("LP_NUM_THREADS", "0")
            // Likewise for one that reads workgroup memory which it has not written.
            .env("MALLOC_PERTURB_", "255")
            .env("MESA_SHADER_CACHE_DISABLE", "true")
            .envs(self.settings.validates.then_some((VALIDATE_VARIABLE, "1")))
            .envs((!self.settings.optimizes).then_some(("GALLIVM_PERF", "nopt")));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut replies = child.stdout.take().expect("piped");
        let greeting = receive(&mut replies).context("the worker did not start")?;
        if !greeting.is_empty() {
            child.wait()?;
            return Err(anyhow!("{}", String::from_utf8_lossy(&greeting)).context("cannot open lavapipe"));
        }
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || while receive(&mut replies).is_ok_and(|reply| sender.send(reply).is_ok()) {});
        Ok((child, receiver))
    }

    /// The outer error means that no job can run, and the inner one that this job failed.
    pub fn run(&mut self, job: &Job) -> Result<Run> {
        let request = postcard::to_stdvec(&(job, self.settings.time_limit))?;
        let mut hasher = DefaultHasher::new();
        (&request, &self.settings.prefix, self.settings.validates, self.settings.optimizes).hash(&mut hasher);
        let path = self.settings.cache.as_ref().map(|cache| cache.join(format!("{:016x}", hasher.finish())));
        if let Some(run) = path.as_ref().and_then(|path| postcard::from_bytes(&fs::read(path).ok()?).ok()) {
            return Ok(run);
        }
        if self.child.is_none() {
            self.child = Some(self.start()?);
        }
        let (child, replies) = self.child.as_mut().expect("just started");
        let reply = send(child.stdin.as_mut().expect("piped"), &request)
            .map_err(|_| RecvTimeoutError::Disconnected)
            .and_then(|()| replies.recv_timeout(self.settings.time_limit * PATIENCE));
        let failure = match reply {
            Ok(reply) => {
                if let (Some(cache), Some(path)) = (&self.settings.cache, path) {
                    fs::create_dir_all(cache).and_then(|()| fs::write(path, &reply))?;
                }
                return Ok(postcard::from_bytes(&reply)?);
            }
            Err(RecvTimeoutError::Timeout) => "the driver hung",
            Err(_) if child.wait()?.code() == Some(OUT_OF_TIME) => "it ran out of time",
            Err(RecvTimeoutError::Disconnected) => CRASHED,
        };
        self.stop();
        Ok(Err(failure.into()))
    }

    /// Runs a job and one derived from it, and compares them.
    pub fn compare(&mut self, before: &Job, after: &Job) -> Result<Verdict> {
        let first = match self.run(before)? {
            Ok(outcome) => outcome,
            // LLVM's quick code generator aborts on a few shaders that its usual one takes.
            Err(failure) if failure == CRASHED && !self.settings.optimizes => {
                return Worker::new(Settings { optimizes: true, ..self.settings.clone() })
                    .compare(before, after);
            }
            Err(failure) => return Ok(Verdict::Skipped(format!("the input fails: {failure}"))),
        };
        let mut second = match self.run(after)? {
            Ok(outcome) => outcome,
            Err(failure) => return Ok(Verdict::Different(format!("only the output fails: {failure}"))),
        };
        let verdict = before.compare(&first, &second);
        if let Verdict::Different(_) = verdict
            && let Ok(poisoned) = self.run(&before.poisoned()?)?
        {
            before.mask(&first, &poisoned, &mut second);
            return Ok(match before.compare(&first, &second) {
                Verdict::Same => {
                    Verdict::Skipped("it differs only where the input's result is undefined".into())
                }
                verdict => verdict,
            });
        }
        Ok(verdict)
    }

    fn stop(&mut self) {
        if let Some((mut child, _)) = self.child.take() {
            // It may have ended already.
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop();
    }
}
