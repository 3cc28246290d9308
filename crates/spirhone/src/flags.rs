//! The flags: one table for the parser, the help and the manual.

use spirhone_opt::{Goal, Step, Transform, Work};

use crate::Options;

pub struct Flag {
    /// As the help shows it, with any value: `--target-env=ENV`, `--scalar-replacement[=N]`.
    pub name: &'static str,
    pub help: &'static str,
    pub kind: Kind,
    pub(crate) action: Action,
}

/// What sort of thing a flag does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Holds for the whole run, wherever it stands.
    Setting,
    /// Adds a step that keeps the module's meaning and its interface.
    Optimization,
    /// Adds a step that changes the module as the flag says.
    Transformation,
    /// Is known, and refused by name.
    Refused,
}

type Apply = fn(&mut Options, &str) -> Result<(), String>;

#[derive(Clone, Copy)]
pub(crate) enum Action {
    /// Runs a part of the pipeline.
    Work(Work),
    Transform(&'static Transform),
    Set(fn(&mut Options)),
    /// Takes a value as its name shows. One that is optional and absent is empty.
    Value(Apply),
    Refuse,
}

impl Flag {
    /// The name without any value.
    pub fn key(&self) -> &'static str {
        self.name.split(['=', '[']).next().unwrap_or(self.name)
    }

    /// Whether a value must follow, after `=` or as the next word.
    pub fn needs_value(&self) -> bool {
        self.name[self.key().len()..].starts_with('=')
    }

    /// Whether it selects optimizations as it stands, and so keeps the module's meaning.
    pub fn is_pass(&self) -> bool {
        matches!(self.action, Action::Work(_))
    }

    const fn of_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }
}

/// The flag whose [`Flag::key`] is `key`.
pub fn find(key: &str) -> Option<&'static Flag> {
    FLAGS.iter().find(|flag| flag.name.starts_with(key) && flag.key() == key)
}

const fn pass(name: &'static str, parts: &[Work], help: &'static str) -> Flag {
    let (mut work, mut index) = (Work::empty(), 0);
    while index < parts.len() {
        work = work.union(parts[index]);
        index += 1;
    }
    Flag { name, help, kind: Kind::Optimization, action: Action::Work(work) }
}

const fn transform(name: &'static str, transform: &'static Transform, help: &'static str) -> Flag {
    Flag { name, help, kind: Kind::Transformation, action: Action::Transform(transform) }
}

const fn set(name: &'static str, apply: fn(&mut Options), help: &'static str) -> Flag {
    Flag { name, help, kind: Kind::Setting, action: Action::Set(apply) }
}

const fn value(name: &'static str, apply: Apply, help: &'static str) -> Flag {
    Flag { name, help, kind: Kind::Setting, action: Action::Value(apply) }
}

const fn refused(name: &'static str, help: &'static str) -> Flag {
    Flag { name, help, kind: Kind::Refused, action: Action::Refuse }
}

const SSA: Work = Work::PROMOTE_LOCALS.union(Work::SPLIT_AGGREGATES);
const FORWARD: Work = Work::FORWARD_MEMORY.union(Work::DEAD_WRITES);
const FOLD: Work = Work::FOLD_CONSTANTS.union(Work::PROPAGATE_COPIES);

#[rustfmt::skip]
pub static FLAGS: &[Flag] = &[
    pass("-O", &[Work::all()], "Optimize for speed"),
    set("-Os", |o| o.push(Step::Optimize(Work::all(), Goal::Size)), "Optimize for size").of_kind(Kind::Optimization),
    set("--fast-math", |o| o.settings.fast_math = true, "Allow every float rewrite that Vulkan allows"),
    value("--target-env=ENV", |o, env| env.parse().map(|env| o.target_env = Some(env)).map_err(|error| format!("{error}")),
        "The environment, such as vulkan1.3; it sets the version of assembly text"),
    set("--preserve-bindings", |o| o.settings.preserve_bindings = true, "Keep unused resources"),
    set("--preserve-interface", |o| o.settings.preserve_interface = true, "Keep all that an entry point lists"),
    set("--preserve-spec-constants", |o| o.settings.preserve_spec_constants = true, "Keep unused specialization constants"),
    set("--print-all", |o| o.print_all = true, "Print the module after each pass that changes it"),
    set("--time-report", |o| o.time_report = true, "Print the time of each pass"),
    set("--verify", |o| o.verify = true, "Run the input and the result in the interpreter, and fail if they differ"),
    set("--validate-after-all", |o| o.check_each_pass = true, "Verify the module after each pass"),

    pass("--ccp", &[FOLD, Work::FOLD_BRANCHES], "Propagate constants, through branches and loops"),
    pass("--combine-access-chains", &[Work::ALGEBRA], "Join access chains of access chains"),
    pass("--copy-propagate", &[Work::PROPAGATE_COPIES, Work::DEAD_CODE], "See through copies, shuffles, inserts and extracts"),
    pass("--copy-propagate-arrays", &[FORWARD, Work::DEAD_CODE], "Read a copied array from its source"),
    pass("--eliminate-dead-branches", &[Work::FOLD_BRANCHES], "Resolve branches on constants"),
    pass("--eliminate-dead-code-aggressive", &[Work::DEAD_CODE, Work::FOLD_BRANCHES, Work::DEAD_FUNCTIONS, Work::DEAD_GLOBALS],
        "Remove all that has no effect"),
    pass("--eliminate-dead-const", &[Work::DEAD_GLOBALS], "Remove unused constants, types and variables"),
    pass("--eliminate-dead-functions", &[Work::DEAD_FUNCTIONS], "Remove functions that nothing reaches"),
    pass("--eliminate-dead-inserts", &[Work::DEAD_COMPONENTS], "Remove inserts of unused components"),
    pass("--eliminate-dead-variables", &[Work::DEAD_GLOBALS], "Remove unused constants, types and variables"),
    pass("--eliminate-dead-writes", &[Work::DEAD_WRITES], "Remove stores that nothing can read"),
    pass("--eliminate-insert-extract", &[Work::PROPAGATE_COPIES], "Fold extracts of inserts and constructs"),
    pass("--eliminate-local-multi-store", &[SSA, FORWARD], "Promote locals to values, and forward other memory"),
    pass("--eliminate-local-single-block", &[FORWARD], "Forward stores and loads, and drop needless stores"),
    pass("--eliminate-local-single-store", &[Work::FORWARD_MEMORY], "Forward stores and loads"),
    pass("--if-conversion", &[Work::CONVERT_IFS, Work::MERGE_BLOCKS, Work::DEAD_CODE], "Turn small ifs into selects"),
    pass("--inline-entry-points-exhaustive", &[Work::INLINE], "Inline calls, within the growth budget"),
    pass("--local-redundancy-elimination", &[Work::NUMBER_VALUES], "Reuse equal values"),
    pass("--loop-invariant-code-motion", &[Work::HOIST_INVARIANTS], "Move invariant work out of loops"),
    pass("--loop-unroll", &[Work::UNROLL, FOLD], "Unroll loops marked Unroll, and small constant ones"),
    value("--loop-unroll-partial=N", unroll_partial, "Unroll each loop by a factor").of_kind(Kind::Optimization),
    pass("--loop-unswitch", &[Work::UNSWITCH], "Move invariant branches out of small loops"),
    pass("--merge-blocks", &[Work::MERGE_BLOCKS], "Join blocks, and remove idle constructs"),
    pass("--private-to-local", &[Work::PRIVATE_TO_LOCAL], "Make private variables locals of their entry point"),
    pass("--redundancy-elimination", &[Work::NUMBER_VALUES], "Reuse equal values"),
    pass("--scalar-replacement", &[Work::SPLIT_AGGREGATES], "Split local aggregates into their members"),
    pass("--simplify-instructions", &[FOLD, Work::ALGEBRA], "Fold constants and apply algebraic rules"),
    pass("--ssa-rewrite", &[SSA], "Promote locals to values"),
    pass("--strength-reduction", &[Work::FOLD_CONSTANTS, Work::ALGEBRA], "Apply algebraic rules"),
    pass("--vector-dce", &[Work::DEAD_COMPONENTS, Work::DEAD_CODE, Work::PROPAGATE_COPIES], "Remove unused components"),

    transform("--fold-spec-const-op-composite", &Transform::FoldSpecConstants, "Fold the specialization constants whose operands are known"),
    transform("--freeze-spec-const", &Transform::FreezeSpecConstants, "Make each specialization constant its default, and fold"),
    value("--set-spec-const-default-value=\"ID:VALUE ...\"", set_spec_defaults, "Change the defaults of specialization constants").of_kind(Kind::Transformation),
    transform("--strip-debug", &Transform::StripDebug, "Remove names, sources, lines and debug info"),
    transform("--trim-capabilities", &Transform::TrimCapabilities, "Remove unused capabilities, extensions and imports"),

    refused("--amd-ext-to-khr", "Replace AMD's extended instructions by core ones"),
    refused("--loop-fission=N", "Split loops by register pressure"),
    refused("--loop-fusion=N", "Join neighbouring loops"),
    refused("--loop-peeling", "Peel iterations to resolve branches"),
    refused("--loop-peeling-threshold=N", "Bound the growth from peeling"),
    refused("--workaround-1209", "Avoid OpUnreachable in loops"),
];

fn unroll_partial(options: &mut Options, factor: &str) -> Result<(), String> {
    options.settings.partial_unroll =
        factor.parse().ok().filter(|&factor| factor > 0).ok_or("the factor must be a positive number")?;
    options.push(Step::Optimize(Work::UNROLL.union(FOLD), Goal::Speed));
    Ok(())
}

fn set_spec_defaults(options: &mut Options, list: &str) -> Result<(), String> {
    let entry = |word: &str| {
        let parsed = word.split_once(':').and_then(|(id, value)| Some((id.parse().ok()?, value.to_owned())));
        parsed.filter(|entry: &(u32, String)| !entry.1.is_empty()).ok_or(format!("`{word}` is not ID:VALUE"))
    };
    let defaults = list.split_whitespace().map(entry).collect::<Result<_, _>>()?;
    options.push(Step::Transform(Transform::SetSpecDefaults(defaults)));
    Ok(())
}
