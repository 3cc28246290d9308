//! The Rust side of `compare.py`: optimizes the given modules once for each line of input, and prints the
//! nanoseconds of CPU time and the words that came out.

use std::error::Error;

use cpu_time::ThreadTime;
use spirhone::{Optimizer, Options, format};

fn main() -> Result<(), Box<dyn Error>> {
    let mut modules = Vec::new();
    for path in std::env::args_os().skip(1) {
        modules.push(format::load(&std::fs::read(path)?, None)?.words.into_owned());
    }
    let (mut optimizer, mut output) = (Optimizer::new(Options::performance()), Vec::new());
    for _ in std::io::stdin().lines() {
        let (start, mut words) = (ThreadTime::now(), 0);
        for module in &modules {
            optimizer.run_into(module, &mut output)?;
            words += output.len();
        }
        println!("{} {words}", start.elapsed().as_nanos());
    }
    Ok(())
}
