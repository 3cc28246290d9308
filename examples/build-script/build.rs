//! Optimizes a shader at build time, for the program to embed.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use spirhone::{Optimizer, Options, format};

/// A binary from any compiler will do as well.
const SHADER: &str = "../tonemap.frag.spvasm";

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={SHADER}");
    let bytes = fs::read(SHADER)?;
    let mut optimizer = Optimizer::new(Options::parse(["-O", "--strip-debug"])?);
    let words = optimizer.run(&format::load(&bytes, None)?.words)?;
    for warning in optimizer.warnings() {
        println!("cargo::warning={SHADER}: {warning}");
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("tonemap.frag.spv"), format::to_bytes(&words))?;
    Ok(())
}
