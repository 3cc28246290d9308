//! What an optimizer does to each module.

use spirhone_opt::{Goal, Settings, Step, Work};

use crate::Error;
use crate::flags::{self, Action};
use crate::format::TargetEnv;

/// An ordered list of steps, and the settings that hold for all of them. The default has no step,
/// and gives each module back with the same meaning.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A module of a newer version than this environment takes is refused.
    pub target_env: Option<TargetEnv>,
    /// Verifies the module after each pass.
    pub check_each_pass: bool,
    /// Keeps the module as each pass leaves it, in the [`crate::Report`].
    pub print_all: bool,
    /// Times each pass, for the [`crate::Report`].
    pub time_report: bool,
    pub(crate) settings: Settings,
    pub(crate) steps: Vec<Step>,
}

impl Options {
    /// The options of `-O`.
    pub fn performance() -> Self {
        Self { steps: vec![Step::Optimize(Work::all(), Goal::Speed)], ..Self::default() }
    }

    /// Reads flags as the command line takes them.
    pub fn parse(flags: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let mut options = Self::default();
        let mut words = flags.into_iter();
        while let Some(word) = words.next() {
            let (name, attached) = word
                .as_ref()
                .split_once('=')
                .map_or((word.as_ref(), None), |(name, value)| (name, Some(value)));
            let flag = flags::find(name).ok_or_else(|| Error::Flag(format!("unknown flag `{name}`")))?;
            match (flag.action, attached) {
                (Action::Value(apply), _) => {
                    let value =
                        attached.map(String::from).or_else(|| words.next().map(|word| word.as_ref().into()));
                    let value = value.ok_or_else(|| {
                        Error::Flag(format!("`{name}` needs a value, as in `{}`", flag.name))
                    })?;
                    apply(&mut options, &value).map_err(|cause| Error::Flag(format!("`{name}`: {cause}")))?;
                }
                (_, Some(_)) => return Err(Error::Flag(format!("`{name}` takes no value"))),
                (Action::Work(work), None) => options.push(Step::Optimize(work, Goal::Speed)),
                (Action::Set(apply), None) => apply(&mut options),
            }
        }
        Ok(options)
    }

    /// Neighbouring optimizations are parts of one pipeline, which runs once for them all.
    pub(crate) fn push(&mut self, step: Step) {
        match (self.steps.last_mut(), &step) {
            (Some(Step::Optimize(work, goal)), Step::Optimize(more, same)) if goal == same => *work |= *more,
            // Debug info never changes the code, so it may as well go first.
            (_, Step::StripDebug) => self.steps.insert(0, step),
            _ => self.steps.push(step),
        }
    }
}
