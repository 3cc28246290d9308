//! Random OpenCL kernels: any control flow graph, irreducible ones included, and pointers that are addresses.
//!
//! The interpreter runs shaders only, so these have a small one of their own.

mod run;
mod text;

use spirhone::format::assemble;
use spirhone::specialize::{Prepared, Specializer, Values};
use spirhone_ir::Module;

use crate::check::{Checked, Checker, Failure};

const TRIALS: u64 = 8;

impl Checker<'_> {
    /// Checks the kernel of this seed: optimized once, twice, and specialized. One that never ends runs on no input.
    pub fn check_kernel(&mut self, seed: u64) -> Result<Checked, Failure> {
        let text = text::assembly(seed);
        self.check_kernel_text(&text).map_err(|cause| Failure { seed, cause, reproducer: text })
    }

    fn check_kernel_text(&mut self, text: &str) -> Result<Checked, String> {
        let input = assemble(text, None).map_err(|error| format!("the generator: {error}"))?;
        (self.validator)(&input).map_err(|cause| format!("the generator: {cause}"))?;
        let once = self.optimize(&input).map_err(|cause| format!("optimizing: {cause}"))?;
        let twice = self.optimize(&once).map_err(|cause| format!("optimizing again: {cause}"))?;
        let variant = Prepared::new(&input, self.optimizer.options())
            .and_then(|prepared| Specializer::default().run(&prepared, Values::new().freeze_rest(true)))
            .map_err(|error| error.to_string())
            .and_then(|variant| (self.validator)(&variant).map(|()| variant))
            .map_err(|cause| format!("specializing: {cause}"))?;
        let read = |words: &[u32]| Module::read(words).map_err(|error| error.to_string());
        let input = read(&input)?;
        let outputs =
            [("output", read(&once)?), ("second output", read(&twice)?), ("variant", read(&variant)?)];
        let mut checked = Checked {
            blocks: input.functions().map(|func| input[func].blocks.len()).sum(),
            ..Checked::default()
        };
        for trial in 0..TRIALS {
            let Some(expected) = run::run(&input, trial, 5_000) else { continue };
            for (name, output) in &outputs {
                let found = run::run(output, trial, 50_000).map(|found| found.buffer);
                if found.as_ref() != Some(&expected.buffer) {
                    return Err(format!(
                        "the {name} gives {found:?} in trial {trial}, not {:?}",
                        expected.buffer
                    ));
                }
            }
            checked.inputs += 1;
            checked.blocks_reached = checked.blocks_reached.max(expected.blocks_reached);
        }
        Ok(checked)
    }
}
