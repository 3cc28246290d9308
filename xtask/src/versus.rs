//! What `-O` leaves of the file tests, beside what spirv-opt's `-O` leaves.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use spirhone::stats::Stats;
use spirhone::{Optimizer, Options};
use spirhone_filetest::{FileTest, assembly_files};
use spirhone_spirv::{Op, instructions};

use crate::reference::Reference;

#[derive(clap::Args)]
pub struct Args {
    /// Folders of file tests.
    #[arg(required = true)]
    folders: Vec<PathBuf>,
}

/// Prints a row for each test where the counts differ.
pub fn run(args: &Args) -> Result<()> {
    let (reference, mut optimizer) = (Reference::load()?, Optimizer::new(Options::performance()));
    let (mut fewer, mut equal, mut more) = (0, 0, 0);
    println!("instructions/loads/stores: input, spirv-opt, spirhone");
    for folder in &args.folders {
        for path in assembly_files(folder)? {
            let (test, name) = (FileTest::read(&path)?, path.display());
            let input = test.module(&test.runs[0])?;
            let peer = reference
                .rules_that_accept(&input, test.runs[0].env)
                .and_then(|rules| reference.optimize(&input, rules.env, &["-O".to_owned()]))
                .map_err(|cause| anyhow!("{name}: {cause}"))?;
            let [before, theirs, ours] = [count(&input)?, count(&peer.0)?, count(&optimizer.run(&input)?)?];
            fewer += usize::from(ours[0] < theirs[0]);
            equal += usize::from(ours[0] == theirs[0]);
            more += usize::from(ours[0] > theirs[0]);
            if ours != theirs {
                let cells =
                    [before, theirs, ours].map(|[all, loads, stores]| format!("{all}/{loads}/{stores}"));
                println!("{:>9} {:>9} {:>9}  {name}", cells[0], cells[1], cells[2]);
            }
        }
    }
    println!("spirhone leaves fewer instructions in {fewer}, as many in {equal}, and more in {more}");
    Ok(())
}

fn count(words: &[u32]) -> Result<[usize; 3]> {
    let all = instructions(words)?;
    let of = |ops: &[Op]| all.clone().filter(|found| found.op().is_some_and(|op| ops.contains(&op))).count();
    Ok([Stats::of(words)?.instructions, of(&[Op::Load]), of(&[Op::Store, Op::CopyMemory])])
}
