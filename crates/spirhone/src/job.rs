//! What specialization, linking and the preamble share: they do their work in the middle of the optimizer's steps.

use spirhone_ir::{Module, Reader};
use spirhone_opt::{Goal, Order, Pipeline, Step, Transform, Work};

use crate::optimizer::in_host_order;
use crate::{Error, Options};

/// The steps of some [`Options`], split at their first optimization. That is `-O` if they have none.
pub(crate) struct Job {
    options: Options,
    split: usize,
}

impl Job {
    pub fn new(options: &Options, name: &str) -> Result<Self, Error> {
        let foreign = [
            ("--max-id-bound", options.max_id_bound.is_some()),
            ("--print-all", options.print_all),
            ("--time-report", options.time_report),
        ];
        if let Some((flag, _)) = foreign.into_iter().find(|flag| flag.1) {
            return Err(Error::Flag(format!("`{flag}` does not apply to {name}")));
        }
        let mut options = options.clone();
        let steps = &mut options.steps;
        if options.allows_like_types {
            steps.insert(0, Step::Transform(Transform::MatchTypes));
        }
        let split = steps.iter().position(|step| matches!(step, Step::Optimize(..))).unwrap_or_else(|| {
            let prepares = |step: &&Step| matches!(step, Step::Transform(it) if it.order() != Order::Tidies);
            let split = steps.iter().take_while(prepares).count();
            steps.insert(split, Step::Optimize(Work::all(), Goal::Speed));
            split
        });
        Ok(Self { options, split })
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn read(&self, words: &[u32]) -> Result<Module, Error> {
        let mut module = Module::default();
        self.read_into(&mut Reader::default(), words, &mut module).map(|()| module)
    }

    pub fn read_into(&self, reader: &mut Reader, words: &[u32], m: &mut Module) -> Result<(), Error> {
        reader.allow_like_types(self.options.allows_like_types);
        reader.read(&in_host_order(words), m)?;
        self.options.check_version(m)
    }

    /// Runs the steps up to the first optimization, and the part of that which is `allowed`.
    pub fn prepare(&self, m: &mut Module, pipeline: &mut Pipeline, allowed: Work) -> Result<(), Error> {
        self.run_up_to_split(m, pipeline, 0, allowed)
    }

    /// [`Self::prepare`], without the end of `-Os`, whose forms would hide what linking looks for.
    pub fn prepare_unshrunk(
        &self,
        m: &mut Module,
        pipeline: &mut Pipeline,
        work: Work,
        goal: Goal,
    ) -> Result<(), Error> {
        self.run(m, pipeline, &self.options.steps[..self.split], 0)?;
        pipeline.optimize(m, work, goal);
        pipeline.trace.fault.take().map_or(Ok(()), |fault| Err(Error::Internal(fault)))
    }

    /// Runs the part of the first optimization that is `allowed`, once more.
    pub fn repeat(&self, m: &mut Module, pipeline: &mut Pipeline, allowed: Work) -> Result<(), Error> {
        self.run_up_to_split(m, pipeline, self.split, allowed)
    }

    fn run_up_to_split(
        &self,
        m: &mut Module,
        pipeline: &mut Pipeline,
        from: usize,
        allowed: Work,
    ) -> Result<(), Error> {
        let mut steps = self.options.steps[from..=self.split].to_vec();
        if let Some(Step::Optimize(work, _)) = steps.last_mut() {
            *work &= allowed;
        }
        // A loop is unrolled by its factor once, at the end.
        self.run(m, pipeline, &steps, 0)
    }

    /// Runs the first optimization and all steps after it.
    pub fn finish(&self, m: &mut Module, pipeline: &mut Pipeline) -> Result<(), Error> {
        self.run(m, pipeline, &self.options.steps[self.split..], self.options.settings.partial_unroll)
    }

    /// Makes the first optimization all of `-O`, and returns its goal.
    pub fn optimize_fully(&mut self) -> Goal {
        let Step::Optimize(work, goal) = &mut self.options.steps[self.split] else { return Goal::Speed };
        *work = Work::all();
        *goal
    }

    /// [`Self::finish`] for a module that is optimized already.
    pub fn conclude(&self, m: &mut Module, pipeline: &mut Pipeline) -> Result<(), Error> {
        if self.options.settings.partial_unroll > 1 {
            return self.finish(m, pipeline);
        }
        self.run(m, pipeline, &self.options.steps[self.split + 1..], 0)
    }

    fn run(
        &self,
        m: &mut Module,
        pipeline: &mut Pipeline,
        steps: &[Step],
        partial_unroll: u32,
    ) -> Result<(), Error> {
        pipeline.cx.settings.clone_from(&self.options.settings);
        pipeline.cx.settings.partial_unroll = partial_unroll;
        pipeline.trace.clear();
        pipeline.trace.checks = self.options.check_each_pass;
        steps.iter().try_for_each(|step| pipeline.run(m, step))?;
        pipeline.trace.fault.take().map_or(Ok(()), |fault| Err(Error::Internal(fault)))
    }
}
