//! The flags: one table for the parser, the help and the manual.

#[cfg(test)]
mod manual;
mod table;
mod values;

use spirhone_opt::{Transform, Work};

use crate::Options;
pub use table::FLAGS;

/// The id bound that every consumer of SPIR-V must take.
pub(crate) const PORTABLE_ID_BOUND: u32 = 0x3f_ffff;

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
    /// Tells spirv-opt's validator what to allow.
    Validator,
    /// Adds a step that keeps the module's meaning and its interface.
    Optimization,
    /// Adds a step that changes the module as the flag says.
    Transformation,
    /// Is known, and refused by name.
    Refused,
}

impl Kind {
    /// In the order of the help and the manual.
    pub const ALL: [Self; 5] =
        [Self::Setting, Self::Optimization, Self::Transformation, Self::Validator, Self::Refused];

    pub fn heading(self) -> &'static str {
        match self {
            Self::Setting => "Settings",
            Self::Optimization => "Optimizations",
            Self::Transformation => "Transformations",
            Self::Validator => "Validator flags",
            Self::Refused => "Not supported",
        }
    }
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

/// A flag that lifts a rule which Spirhone does not check.
const fn unchecked(name: &'static str, help: &'static str) -> Flag {
    set(name, |_| {}, help).of_kind(Kind::Validator)
}

const fn refused(name: &'static str, help: &'static str) -> Flag {
    Flag { name, help, kind: Kind::Refused, action: Action::Refuse }
}
