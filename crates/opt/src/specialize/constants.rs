//! A module's specialization constants, and the values that a variant gives them.

use std::fmt;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirhone_ir::{Id, Module};
use spirhone_spirv::{Decoration, Op};

use super::{Type, Value};
use crate::Refusal;

/// A constant that the application can set. Several may share an id, and then get the same bits.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Constant {
    /// Its `SpecId`.
    pub id: u32,
    pub name: Option<String>,
    pub ty: Type,
    pub default: Value,
}

/// Names a specialization constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Id(u32),
    Name(String),
}

impl From<u32> for Key {
    fn from(id: u32) -> Self {
        Self::Id(id)
    }
}

/// A decimal number is an id, and any other text a name.
impl From<&str> for Key {
    fn from(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Name(text.into()), Self::Id)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id) => write!(f, "{id}"),
            Self::Name(name) => write!(f, "{name}"),
        }
    }
}

pub struct Constants {
    /// By id.
    list: Vec<Constant>,
    by_key: FxHashMap<Key, SmallVec<[u32; 2]>>,
}

/// The bits of the constants that are set, by `SpecId`.
#[derive(Default)]
pub struct Assignment {
    bits: FxHashMap<u32, u64>,
    /// The others become their defaults.
    pub freezes_rest: bool,
}

impl Assignment {
    pub fn clear(&mut self) {
        self.bits.clear();
    }

    /// The id and bits of each constant that is set, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> {
        self.bits.iter().map(|(&id, &bits)| (id, bits))
    }

    pub(super) fn bits_for(&self, m: &Module, constant: Id) -> Option<u64> {
        self.bits.get(&m.decoration_value(constant, Decoration::SpecId)?).copied()
    }
}

impl Constant {
    pub fn of(m: &Module, constant: Id) -> Option<Self> {
        let (ty, bits) = Type::of(m, m.ty(constant)).zip(Self::default_bits(m, constant))?;
        let id = m.decoration_value(constant, Decoration::SpecId)?;
        let name = m.name(constant).filter(|name| !name.is_empty());
        Some(Self { id, name, ty, default: Value::from_bits(ty, bits) })
    }

    /// `None` for anything but a scalar specialization constant.
    pub(crate) fn default_bits(m: &Module, constant: Id) -> Option<u64> {
        let bits = match m.op(constant) {
            Op::SpecConstantTrue => 1,
            Op::SpecConstantFalse => 0,
            Op::SpecConstant => {
                m.lits(constant).iter().rev().fold(0, |high, &word| high << 32 | u64::from(word))
            }
            _ => return None,
        };
        Some(bits & Type::of(m, m.ty(constant))?.mask())
    }

    /// The bits that it has under `values`, if those set it.
    pub(crate) fn bits_in(&self, values: &Assignment) -> Option<u64> {
        let bits = values.bits.get(&self.id)? & self.ty.mask();
        Some(if self.ty == Type::Bool { (bits != 0).into() } else { bits })
    }
}

impl Constants {
    pub fn of(m: &Module) -> Self {
        Self::new(m.globals.iter().filter_map(|&id| Constant::of(m, id)).collect())
    }

    pub fn new(mut list: Vec<Constant>) -> Self {
        list.sort_by_key(|constant| constant.id);
        let mut by_key: FxHashMap<Key, SmallVec<[u32; 2]>> = FxHashMap::default();
        for (constant, index) in list.iter().zip(0..) {
            for key in constant.name.clone().map(Key::Name).into_iter().chain([Key::Id(constant.id)]) {
                by_key.entry(key).or_default().push(index);
            }
        }
        Self { list, by_key }
    }

    pub fn list(&self) -> &[Constant] {
        &self.list
    }

    pub(super) fn has_id(&self, id: u32) -> bool {
        self.by_key.contains_key(&Key::Id(id))
    }

    /// Adds one value to `values`, if it suits the constant.
    pub fn assign(&self, values: &mut Assignment, key: &Key, value: &Value) -> Result<(), Refusal> {
        let found = self.by_key.get(key).ok_or_else(|| self.unknown(key))?;
        let mut named = found.iter().map(|&index| &self.list[index as usize]);
        let first = &self.list[found[0] as usize];
        if let Some(other) = named.clone().find(|other| other.id != first.id) {
            return Err(Refusal(format!(
                "`{key}` names the constants {} and {}; use an id",
                first.id, other.id
            )));
        }
        let bits = named.find_map(|constant| value.bits(constant.ty)).ok_or_else(|| {
            Refusal(format!("`{value}` is not a value of the constant `{key}`, whose type is {}", first.ty))
        })?;
        match values.bits.insert(first.id, bits) {
            Some(earlier) if earlier != bits => {
                Err(Refusal(format!("the constant `{key}` is given two different values")))
            }
            _ => Ok(()),
        }
    }

    fn unknown(&self, key: &Key) -> Refusal {
        const SHOWN: usize = 12;
        let label = |constant: &Constant| match &constant.name {
            Some(name) => format!("{} ({name})", constant.id),
            None => constant.id.to_string(),
        };
        let known = self.list.iter().take(SHOWN).map(label).collect::<Vec<_>>().join(", ");
        let known = match self.list.len() {
            0 => "none".into(),
            1..=SHOWN => known,
            count => format!("{known} and {} more", count - SHOWN),
        };
        Refusal(format!("there is no specialization constant `{key}`; the module has {known}"))
    }
}
