//! Makes variants of a module at run time, by giving values to its specialization constants.
//!
//! ```
//! use spirhone::Options;
//! use spirhone::specialize::{Prepared, Specializer, Values};
//!
//! let words = spirhone::format::assemble(include_str!("../../../examples/blur.frag.spvasm"), None)?;
//! // Once, and shared by all threads.
//! let prepared = Prepared::new(&words, &Options::default())?;
//! // One for each thread.
//! let mut specializer = Specializer::default();
//!
//! let sharp = specializer.run(&prepared, Values::new().set("TAPS", 1).set("VIGNETTE", false))?;
//! let soft = specializer.run(&prepared, Values::new().set("TAPS", 9).freeze_rest(true))?;
//! assert!(sharp.len() < soft.len());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::borrow::Cow;
use std::collections::BTreeMap;

use spirhone_ir::{Importer, Module, Writer};
use spirhone_opt::specialize::{Assignment, Constants, TEMPLATE_WORK, Template};
pub use spirhone_opt::specialize::{Constant, Key, Type, Value};
use spirhone_opt::{Pipeline, Step, Transform};

use crate::error::guarded;
use crate::job::Job;
use crate::optimizer::in_host_order;
use crate::verify::{Verdict, options_for, verdict, verify};
use crate::{Error, Optimizer, Options, Warning};

/// A module that is decoded and optimized, ready to yield variants. It is `Send` and `Sync`.
pub struct Prepared {
    template: Template,
    constants: Constants,
    job: Job,
    /// The input, kept only for [`Options::verify`].
    original: Vec<u32>,
}

impl Prepared {
    /// Reads a module in either byte order. `options` hold for every variant; if they have no
    /// optimization, they get `-O`.
    pub fn new(words: &[u32], options: &Options) -> Result<Self, Error> {
        if options.steps.contains(&Step::Transform(Transform::FreezeSpecConstants)) {
            return Err(Error::Flag(
                "`--freeze-spec-const` would leave nothing to set; use `--freeze-rest`".into(),
            ));
        }
        let job = Job::new(options, "specialization")?;
        guarded(|| {
            let mut module = job.read(words)?;
            let constants = Constants::of(&module);
            job.prepare(&mut module, &mut Pipeline::default(), TEMPLATE_WORK)?;
            let original =
                if options.verify { with_new_defaults(words, options)?.into() } else { Vec::new() };
            Ok(Self { template: Template::new(module, &options.settings), constants, job, original })
        })
    }

    fn compare(&self, assignment: &Assignment, variant: &[u32]) -> Result<Verdict, Error> {
        let mut options = options_for(self.job.options());
        options.spec_constants = assignment.iter().collect();
        options.vary_spec_constants &= !assignment.freezes_rest;
        options.covers_second = true;
        verdict(verify(&self.original, variant, &options))
    }

    /// Every constant of the input, used or not, by id.
    pub fn constants(&self) -> &[Constant] {
        self.constants.list()
    }

    /// The id and bits of each constant that `values` set, by id: what `VkSpecializationInfo` would hold.
    pub fn resolve(&self, values: &Values) -> Result<Vec<(u32, u64)>, Error> {
        let mut assignment = Assignment::default();
        values.assign(&self.constants, &mut assignment)?;
        let mut bits: Vec<_> = assignment.iter().collect();
        bits.sort_unstable();
        Ok(bits)
    }
}

/// The values of one variant. They are checked against a module when they are used.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values {
    values: Vec<(Key, Value)>,
    freezes_rest: bool,
}

impl Values {
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a constant by its id or its name. Giving one constant two different values is an error.
    pub fn set(&mut self, key: impl Into<Key>, value: impl Into<Value>) -> &mut Self {
        self.values.push((key.into(), value.into()));
        self
    }

    /// Sets a constant from text such as `TAPS=4` or `7=true`.
    pub fn parse(&mut self, entry: &str) -> Result<&mut Self, Error> {
        let parts = entry.split_once('=').filter(|(key, value)| !key.is_empty() && !value.is_empty());
        let (key, value) =
            parts.ok_or_else(|| Error::Flag(format!("`{entry}` is not ID=VALUE or NAME=VALUE")))?;
        Ok(self.set(key, value))
    }

    /// Whether the constants that are not set become their defaults. Otherwise they stay specializable.
    pub fn freeze_rest(&mut self, freezes: bool) -> &mut Self {
        self.freezes_rest = freezes;
        self
    }

    /// Forgets the constants that are set, and keeps the buffer.
    pub fn clear(&mut self) -> &mut Self {
        self.values.clear();
        self
    }

    /// The id and bits of each constant that these set in a module, as [`crate::verify::Options`] holds them.
    pub fn resolve(&self, words: &[u32]) -> Result<BTreeMap<u32, u64>, Error> {
        let mut assignment = Assignment::default();
        if !self.values.is_empty() {
            guarded(|| self.assign(&Constants::of(&Module::read(&in_host_order(words))?), &mut assignment))?;
        }
        Ok(assignment.iter().collect())
    }

    pub(crate) fn assign(&self, constants: &Constants, assignment: &mut Assignment) -> Result<(), Error> {
        assignment.clear();
        assignment.freezes_rest = self.freezes_rest;
        Ok(self.values.iter().try_for_each(|(key, value)| constants.assign(assignment, key, value))?)
    }
}

/// Makes variants of any [`Prepared`] module. It keeps its buffers between them, so reuse one on each thread.
#[derive(Default)]
pub struct Specializer(Box<Buffers>);

#[derive(Default)]
struct Buffers {
    assignment: Assignment,
    importer: Importer,
    variant: Module,
    pipeline: Pipeline,
    writer: Writer,
    warning: Option<Warning>,
}

impl Specializer {
    /// An unknown constant, or a value that does not suit its type or gives an array no length, is
    /// [`Error::Refused`].
    pub fn run(&mut self, prepared: &Prepared, values: &Values) -> Result<Vec<u32>, Error> {
        let mut out = Vec::new();
        self.run_into(prepared, values, &mut out).map(|()| out)
    }

    /// Like [`Self::run`], into a buffer that can be reused. It is left empty after an error.
    pub fn run_into(
        &mut self,
        prepared: &Prepared,
        values: &Values,
        out: &mut Vec<u32>,
    ) -> Result<(), Error> {
        let Buffers { assignment, importer, variant, pipeline, writer, warning } = &mut *self.0;
        *warning = None;
        let result = guarded(|| {
            values.assign(&prepared.constants, assignment)?;
            prepared.template.instantiate(assignment, importer, variant)?;
            prepared.job.finish(variant, pipeline)?;
            writer.write(variant, out)?;
            *warning = prepared.job.options().judge(|| prepared.compare(assignment, out))?;
            Ok(())
        });
        if result.is_err() {
            out.clear();
        }
        if let Err(Error::Internal(_)) = result {
            *self = Self::default();
        }
        result
    }

    /// Why [`Options::verify`] could not tell whether the last variant is right.
    pub fn warning(&self) -> Option<&Warning> {
        self.0.warning.as_ref()
    }
}

/// The module with the defaults that `options` give it, which is what their result has to behave like.
pub(crate) fn with_new_defaults<'a>(words: &'a [u32], options: &Options) -> Result<Cow<'a, [u32]>, Error> {
    let unfrozen =
        options.steps.iter().take_while(|step| **step != Step::Transform(Transform::FreezeSpecConstants));
    let sets_defaults = |step: &&Step| matches!(step, Step::Transform(Transform::SetSpecDefaults(_)));
    let steps: Vec<Step> = unfrozen.filter(sets_defaults).cloned().collect();
    if steps.is_empty() {
        return Ok(words.into());
    }
    Optimizer::new(Options { steps, ..Options::default() }).run(words).map(Cow::from)
}
