//! Compares a split shader with its original, in the interpreter.

use spirhone_interp::{
    Binding, Inputs, Program, Resource, Settings, Tolerance, covering_inputs, find_entry_point,
};
use spirhone_ir::Module;

use super::{Block, Filler, Source, Split};
use crate::Error;
use crate::optimizer::in_host_order;
use crate::specialize::{Value, Values};

impl Split {
    /// Runs `original`, and the lighter shader with its block filled both ways. Returns the number of inputs
    /// on which their bits agree, or [`Error::Different`], or [`Error::Refused`] if they cannot be run.
    pub fn compare(&self, original: &[u32], entry_point: Option<&str>) -> Result<usize, Error> {
        let [original, lighter] = [Module::read(&in_host_order(original))?, Module::read(&self.shader)?];
        let entry = find_entry_point(&original, entry_point).map_err(cannot_run)?;
        let covering = covering_inputs(&original, entry, &Default::default()).map_err(cannot_run)?;
        let mut compared = 0;
        for mut inputs in covering.into_iter().chain((0..8).map(Inputs::from_seed)) {
            let before = program(&original, entry_point, &inputs)?;
            before.complete(&mut inputs, 8);
            let expected = before.run(&mut inputs, Settings::default());
            if expected.flaw().is_some() {
                continue;
            }
            let fillings = match &self.block {
                Some(block) => block.fillings(inputs, expected.bad_division)?,
                None => vec![("nothing", inputs)],
            };
            for (way, mut inputs) in fillings {
                let found = program(&lighter, entry_point, &inputs)?.run(&mut inputs, Settings::default());
                if let Some(difference) = before.difference(&inputs, &expected, &found, Tolerance::default())
                {
                    return Err(Error::Different(format!("with the block filled by {way}: {difference}")));
                }
            }
            compared += 1;
        }
        Ok(compared)
    }
}

impl Block {
    /// Fills the block on the CPU, from the bits of the constants that are set and the bytes of the inputs.
    /// To fill it often, keep a [`Filler`].
    pub fn fill_once<'a>(
        &self,
        bits_of: impl Fn(u32) -> Option<u64>,
        bytes_of: impl Fn(Source) -> Option<&'a [u8]>,
    ) -> Result<Vec<u8>, Error> {
        let (mut filler, mut values) = (Filler::new(&self.compute)?, Values::new());
        for constant in &self.constants {
            bits_of(constant.id).into_iter().for_each(|bits| _ = values.set(constant.id, Value::Bits(bits)));
        }
        filler.specialize(&values)?;
        let sources: Vec<&[u8]> =
            self.inputs.iter().map(|input| bytes_of(input.source).unwrap_or_default()).collect();
        let mut bytes = vec![0; filler.size()];
        filler.fill(&sources, &mut bytes).map(|()| bytes)
    }

    /// `inputs` with the block, as the compute shader fills it and as the CPU does.
    fn fillings(
        &self,
        mut inputs: Inputs,
        may_divide_by_zero: bool,
    ) -> Result<Vec<(&'static str, Inputs)>, Error> {
        let own = Resource::Buffer(Binding { set: self.set, binding: self.binding }, 0);
        inputs.memory.insert(own, vec![0; self.size as usize]);
        let mut computed = program(&Module::read(&self.compute)?, None, &inputs)?
            .run(&mut inputs.clone(), Settings::default());
        let fails = |how: &str| Error::Different(format!("the compute shader {how}"));
        if let Some(flaw) = computed.flaw() {
            return Err(fails(&flaw.to_string()));
        }
        if computed.bad_division && !may_divide_by_zero {
            return Err(fails("divides by zero"));
        }
        let by_shader = computed.memory.remove(&own).ok_or_else(|| fails("writes nothing"))?.bytes;
        let bytes_of = |source| {
            let resource = match source {
                Source::PushConstants => Resource::PushConstants,
                Source::UniformBuffer { set, binding, element } => {
                    Resource::Buffer(Binding { set, binding }, element)
                }
            };
            inputs.memory.get(&inputs.resolve(resource)).map(Vec::as_slice)
        };
        let by_cpu = self.fill_once(|id| inputs.spec_constants.get(&id).copied(), bytes_of)?;
        let with = |bytes| {
            let mut filled = inputs.clone();
            filled.memory.insert(own, bytes);
            filled
        };
        Ok(vec![("the compute shader", with(by_shader)), ("the CPU", with(by_cpu))])
    }
}

fn program(m: &Module, entry_point: Option<&str>, inputs: &Inputs) -> Result<Program, Error> {
    find_entry_point(m, entry_point)
        .and_then(|entry| Program::new(m, entry, &inputs.spec_constants))
        .map_err(cannot_run)
}

fn cannot_run(error: spirhone_interp::Error) -> Error {
    Error::Refused(error.to_string())
}
