//! Links the command statically where glibc allows it. For a small shader, the dynamic loader takes longer
//! than all the rest.
//!
//! `-C target-feature=+crt-static` does the same, but a package cannot ask for it, it would reach the
//! workspace's shared libraries, and it fails where the static C library is not installed.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// The libraries that Rust's own asks for. A script of each name leads the linker to the static ones.
const SHARED: [&str; 3] = ["libgcc_s.so", "libm.so", "libc.so"];
const SCRIPT: &str = "GROUP(-l:libm.a -l:libc.a -l:libgcc_eh.a -l:libgcc.a)";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=SPIRHONE_DYNAMIC");
    let (target, folder) = (variable("TARGET"), variable("OUT_DIR"));
    if !target.ends_with("-linux-gnu")
        || target != variable("HOST")
        || !variable("SPIRHONE_DYNAMIC").is_empty()
    {
        return Ok(());
    }
    SHARED.iter().try_for_each(|name| fs::write(Path::new(&folder).join(name), SCRIPT))?;
    let arguments = [&format!("-L{folder}"), "-no-pie", "-static"];
    if work(&arguments, Path::new(&folder))? {
        arguments.iter().for_each(|argument| println!("cargo::rustc-link-arg-bins={argument}"));
    } else {
        println!("cargo::warning=static linking fails here, so each run of spirhone starts a little slower");
    }
    Ok(())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Whether a program that is linked with these arguments can start a thread and catch a panic.
fn work(arguments: &[&str], folder: &Path) -> io::Result<bool> {
    let (source, program) = (folder.join("probe.rs"), folder.join("probe"));
    fs::write(&source, "fn main() { std::thread::spawn(|| panic!()).join().unwrap_err(); }")?;
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program);
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    Ok(succeeds(&mut rustc) && succeeds(Command::new(program).env_remove("RUST_BACKTRACE")))
}
