//! Draws `examples/blur.frag` on lavapipe three times: as it is, with its preamble filled on the CPU, and
//! with the preamble's compute shader.
//!
//! ```sh
//! cargo run -p spirhone-driver --example preamble -- "$(cargo xtask tools)"
//! ```
//!
//! The argument is a conda environment with lavapipe, the Vulkan loader and the validation layers.
//! A [`Job`] stands for the Vulkan set-up that an application has already.

use anyhow::{Context, Result, ensure};
use spirhone::Options;
use spirhone::preamble::{Filler, Request, hoist};
use spirhone_driver::{Inputs, Job, Settings, Verdict, Worker};

fn main() -> Result<()> {
    if spirhone_driver::serve_if_worker()? {
        return Ok(());
    }
    let prefix = std::env::args_os().nth(1).context("name the folder that lavapipe is installed in")?;
    let mut lavapipe = Worker::new(Settings { validates: true, ..Settings::new(prefix.into()) });
    let shader = spirhone::format::assemble(include_str!("../../../examples/blur.frag.spvasm"), None)?;
    let original = Job::plan(&[&shader], Inputs::default())?;

    // At load time. The pipeline's layout gains one uniform buffer, at a binding that no stage uses.
    let split = hoist(&shader, &Request::new(0, 1), &Options::default())?;
    let block = split.block.context("nothing pays")?;
    println!(
        "{} operations a pixel became {}, with a block of {} bytes",
        split.before.operations, split.after.operations, block.size
    );

    // One way: before each draw, the CPU computes the block from the push constants.
    let mut filler = Filler::new(&block.compute)?;
    let mut blocks = vec![vec![0; filler.size()]; original.groups.len()];
    let push_constants = &original.objects[original.push_constants.context("no push constants")?];
    for (bytes, contents) in blocks.iter_mut().zip(&push_constants.contents) {
        filler.fill(&[&contents.bytes], bytes)?;
    }
    let mut on_cpu = original.with_modules(&[&split.shader]);
    on_cpu.add_uniform(block.set, block.binding, |_, draw| blocks[draw].clone());

    // The other: before each render pass, one workgroup writes the same buffer, and a barrier follows.
    let mut on_gpu = original.with_modules(&[&split.shader]);
    on_gpu.add_computed_uniform(block.set, block.binding, block.size as usize, block.compute);

    for (way, job) in [("the CPU", on_cpu), ("the compute shader", on_gpu)] {
        let verdict = lavapipe.compare(&original, &job)?;
        ensure!(verdict == Verdict::Same, "filled by {way}: {verdict:?}");
        println!("filled by {way}, it draws the same image");
    }
    Ok(())
}
