//! Measures how time and memory grow with the module, on generated shapes.

mod plot;
mod shapes;
mod text;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cpu_time::ThreadTime;
use spirhone::format::{assemble, load, to_bytes};
use spirhone::{Optimizer, Options};

use self::shapes::{SHAPES, Shape};

/// spirv-opt is stopped after this long. A shape that takes it over a second is not tried any larger.
const PEER_LIMIT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    /// Only the shapes whose name contains this text.
    #[arg(long, default_value = "")]
    filter: String,
    /// The sizes, in kilobytes.
    #[arg(long, value_delimiter = ',', default_value = "200,2000,20000")]
    sizes: Vec<usize>,
    /// The optimizer's flags, as one argument.
    #[arg(long, default_value = "-O", allow_hyphen_values = true)]
    flags: String,
    /// Also time spirv-opt, and draw both in this SVG file.
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Optimizes one file and prints the figures. Each run has a process, for its peak memory.
    #[arg(long, hide = true)]
    measure: Option<PathBuf>,
}

/// One size of one shape.
pub struct Point {
    pub bytes: usize,
    pub seconds: f64,
    pub peer_seconds: Option<f64>,
}

pub fn run(args: &Args) -> Result<()> {
    if let Some(file) = &args.measure {
        return measure(file, &args.flags);
    }
    let folder = crate::root().join("target/shapes");
    std::fs::create_dir_all(&folder)?;
    let peer = args
        .plot
        .as_ref()
        .map(|_| crate::tools::prefix())
        .transpose()?
        .map(|prefix| prefix.join("bin/spirv-opt"));
    println!(
        "{:26}{:>9}{:>9}{:>10}{:>7}{:>9}{:>7}{:>9}",
        "shape", "in KB", "out KB", "ms", "step", "peak MB", "step", "peak/in"
    );
    let mut curves = Vec::new();
    for shape in SHAPES.iter().filter(|shape| shape.name.contains(&args.filter)) {
        let (mut points, mut last_peak): (Vec<Point>, f64) = (Vec::new(), 0.0);
        for &size in &args.sizes {
            let file = folder.join(format!("{}-{size}.spv", shape.name));
            let words = generate(shape, size * 1000)?;
            std::fs::write(&file, to_bytes(&words))?;
            let bytes = words.len() * 4;
            // The fastest of a few runs, since one is easily disturbed.
            let runs = (0..3).map(|_| measure_apart(&file, &args.flags));
            let [seconds, peak, out] = runs
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .min_by(|a, b| a[0].total_cmp(&b[0]))
                .expect("a run");
            let step = |now: f64, before: Option<f64>| {
                before.map_or(String::new(), |before| format!("{:.1}", now / before))
            };
            let steps = (
                step(seconds, points.last().map(|last| last.seconds)),
                step(peak, points.last().map(|_| last_peak)),
            );
            println!(
                "{:26}{:9}{:9.0}{:10.1}{:>7}{:9.1}{:>7}{:9.1}",
                shape.name,
                bytes / 1000,
                out / 1e3,
                seconds * 1e3,
                steps.0,
                peak / 1e6,
                steps.1,
                peak / bytes as f64
            );
            let peer = peer.as_ref().filter(|_| {
                points.last().is_none_or(|last| last.peer_seconds.is_some_and(|time| time < 1.0))
            });
            let peer_seconds = peer.map(|peer| time_peer(peer, &file, &args.flags)).transpose()?.flatten();
            points.push(Point { bytes, seconds, peer_seconds });
            last_peak = peak;
        }
        curves.push(points);
    }
    args.plot.iter().try_for_each(|file| Ok(std::fs::write(file, plot::draw(&curves))?))
}

/// The shape at about `bytes`.
fn generate(shape: &Shape, bytes: usize) -> Result<Vec<u32>> {
    let with = |repeats: usize| {
        let mut shader = text::Shader::default();
        (shape.write)(&mut shader, repeats);
        assemble(&shader.finish(), None).with_context(|| format!("the shape {}", shape.name))
    };
    let per_repeat = (with(400)?.len() - with(200)?.len()) as f64 * 4.0 / 200.0;
    with((bytes as f64 / per_repeat).ceil() as usize)
}

/// Seconds, peak bytes of memory, and bytes of output.
fn measure_apart(file: &Path, flags: &str) -> Result<[f64; 3]> {
    let output = Command::new(std::env::current_exe()?)
        .args(["scale", "--flags", flags, "--measure"])
        .arg(file)
        .output()?;
    ensure!(output.status.success(), "{}: {}", file.display(), String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn measure(file: &Path, flags: &str) -> Result<()> {
    let resident = |field: &str| -> Result<f64> {
        let status =
            std::fs::read_to_string("/proc/self/status").context("peak memory is read from Linux's /proc")?;
        let kilobytes = status
            .lines()
            .find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
        Ok(kilobytes.context("no memory figure in /proc/self/status")? * 1024.0)
    };
    let before = resident("VmRSS:")?;
    let bytes = std::fs::read(file)?;
    let (input, mut optimizer) =
        (load(&bytes, None)?, Optimizer::new(Options::parse(flags.split_whitespace())?));
    let start = ThreadTime::now();
    let output = optimizer.run(&input.words)?;
    println!(
        "{:?}",
        [start.elapsed().as_secs_f64(), resident("VmHWM:")? - before, output.len() as f64 * 4.0]
    );
    Ok(())
}

/// `None` if spirv-opt fails or runs out of time.
fn time_peer(peer: &Path, file: &Path, flags: &str) -> Result<Option<f64>> {
    let start = Instant::now();
    let mut command = Command::new(peer);
    command.args(flags.split_whitespace()).arg("--skip-validation").arg(file).args(["-o", "-"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    while start.elapsed() < PEER_LIMIT {
        if let Some(status) = child.try_wait()? {
            return Ok(status.success().then(|| start.elapsed().as_secs_f64()));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill()?;
    child.wait()?;
    Ok(None)
}
