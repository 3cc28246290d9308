//! What an optimizer does to each module.

use spirhone_ir::Module;
use spirhone_opt::{Goal, Order, Settings, Step, Transform, Work};

use crate::Error;
use crate::flags::{self, Action, Flag};
use crate::format::TargetEnv;

/// An ordered list of steps, and the settings that hold for all of them. The default has no step,
/// and gives each module back with the same meaning.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A module of a newer version than this environment takes is refused.
    pub target_env: Option<TargetEnv>,
    /// Verifies the module after each pass.
    pub check_each_pass: bool,
    /// Runs the module and the result in the interpreter, and fails if they differ.
    pub verify: bool,
    /// Keeps the module as each pass leaves it, in the [`crate::Report`].
    pub print_all: bool,
    /// Times each pass, for the [`crate::Report`].
    pub time_report: bool,
    /// Takes the stores and calls of HLSL front ends whose types only have like members, and repairs them.
    pub(crate) allows_like_types: bool,
    pub(crate) max_id_bound: Option<u32>,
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
            let value = match attached {
                None if flag.needs_value() => words.next().map(|word| word.as_ref().to_owned()),
                _ => attached.map(String::from),
            };
            options.apply(flag, value.as_deref()).map_err(|cause| Error::Flag(format!("`{name}`{cause}")))?;
        }
        Ok(options)
    }

    /// Refuses a module that is too new for the target environment.
    pub(crate) fn check_version(&self, module: &Module) -> Result<(), Error> {
        if let Some(env) = self.target_env.filter(|env| env.version() < module.version) {
            let cause =
                format!("the module is SPIR-V {}, but {env} takes {} at most", module.version, env.version());
            return Err(Error::Invalid { offset: 1, cause });
        }
        Ok(())
    }

    /// Whether a valid module computes the same after these steps, from the same descriptors and inputs.
    pub fn keeps_meaning(&self) -> bool {
        self.steps
            .iter()
            .all(|step| !matches!(step, Step::Transform(transform) if !transform.keeps_meaning()))
    }

    /// Refuses a result whose id bound is past the limit, unless the input's was as large.
    pub(crate) fn check_id_bound(&self, input: u32, output: u32) -> Result<(), Error> {
        let limit = self.max_id_bound.unwrap_or(flags::PORTABLE_ID_BOUND.max(input));
        match output <= limit {
            true => Ok(()),
            false => Err(Error::Limit(format!(
                "the result needs an id bound of {output}; raise --max-id-bound from {limit}"
            ))),
        }
    }

    /// A failure is the rest of a sentence that starts with the flag.
    fn apply(&mut self, flag: &Flag, value: Option<&str>) -> Result<(), String> {
        match (flag.action, value) {
            (Action::Refuse, _) => return Err(" is not supported; leave it out".into()),
            (_, None) if flag.needs_value() => return Err(format!(" needs a value, as in `{}`", flag.name)),
            (Action::Value(apply), _) => {
                apply(self, value.unwrap_or_default()).map_err(|cause| format!(": {cause}"))?
            }
            (_, Some(_)) => return Err(" takes no value".into()),
            (Action::Work(work), None) => self.push(Step::Optimize(work, Goal::Speed)),
            (Action::Transform(transform), None) => self.push(Step::Transform(transform.clone())),
            (Action::Set(apply), None) => apply(self),
        }
        Ok(())
    }

    /// Optimizations are parts of one pipeline, which runs once for all that have nothing between them
    /// but transformations whose [`Order`] allows it.
    pub(crate) fn push(&mut self, step: Step) {
        let order = |step: &Step| if let Step::Transform(it) = step { it.order() } else { Order::Fixed };
        let last_fixed = self.steps.iter().rposition(|step| order(step) == Order::Fixed);
        let Some((at, &Step::Optimize(work, goal))) = last_fixed.map(|at| (at, &self.steps[at])) else {
            return self.steps.push(step);
        };
        match step {
            Step::Optimize(more, same) if same == goal => {
                self.steps[at] = Step::Optimize(work | more, goal);
                self.steps[at..].sort_by_key(|step| order(step) != Order::Prepares);
            }
            // Debug info never changes the code, which is optimized sooner without it.
            Step::Transform(Transform::StripDebug) => self.steps.insert(at, step),
            _ => self.steps.push(step),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(flags: &str) -> Vec<&'static str> {
        let name =
            |step: &Step| if let Step::Transform(transform) = step { transform.name() } else { "optimize" };
        Options::parse(flags.split(' ')).unwrap().steps.iter().map(name).collect()
    }

    #[test]
    fn a_list_of_passes_runs_the_pipeline_once() {
        let flags =
            "--ccp --merge-return --cfg-cleanup --eliminate-dead-members --scalar-replacement=0 --vector-dce";
        assert_eq!(steps(flags), ["merge returns", "optimize", "remove dead members"]);
    }

    #[test]
    fn a_transformation_keeps_its_place_where_that_matters() {
        assert_eq!(steps("-O --merge-return"), ["optimize", "merge returns"]);
        assert_eq!(steps("-O --graphics-robust-access -O"), ["optimize", "robust access", "optimize"]);
        assert_eq!(
            steps("--struct-packing=S:scalar -O --strip-debug"),
            ["pack struct", "strip debug info", "optimize"]
        );
    }

    #[test]
    fn a_bad_flag_is_refused_by_name() {
        for (flags, cause) in [
            ("--loop-fission 8", "`--loop-fission` is not supported"),
            ("--ccp=3", "`--ccp` takes no value"),
            ("--switch-descriptorset", "needs a value, as in `--switch-descriptorset=FROM:TO`"),
            ("--switch-descriptorset=1", "`1` is not two numbers"),
            ("--scalar-replacement=-1", "the limit must be a number"),
            ("--reduce-load-size=x", "the ratio must be a number"),
            ("--max-id-bound=10", "from 4194303 up"),
            ("--struct-packing=S:tight", "`tight` is not std140"),
            ("--modify-maximal-reconvergence=on", "neither `add` nor `remove`"),
        ] {
            let error = Options::parse(flags.split(' ')).unwrap_err().to_string();
            assert!(error.contains(cause), "{flags}: {error}");
        }
    }

    #[test]
    fn the_id_bound_has_a_limit_that_can_be_raised() {
        assert!(Options::default().check_id_bound(100, 5_000_000).is_err());
        assert!(Options::default().check_id_bound(6_000_000, 5_000_000).is_ok());
        assert!(Options::parse(["--max-id-bound=5000000"]).unwrap().check_id_bound(100, 5_000_000).is_ok());
    }
}
