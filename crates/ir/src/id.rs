//! Indices into a module's arenas, and the side table that they key.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::{Pod, Zeroable};

/// An index that can key a [`Table`].
pub trait Key: Copy {
    fn index(self) -> usize;
}

macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident, $prefix:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Pod, Zeroable)]
        #[repr(transparent)]
        pub struct $name(pub u32);

        impl $name {
            pub const NONE: Self = Self(0);

            #[inline]
            pub const fn is_none(self) -> bool {
                self.0 == 0
            }

            #[inline]
            pub const fn is_some(self) -> bool {
                self.0 != 0
            }

            #[inline]
            pub const fn get(self) -> Option<Self> {
                if self.is_some() { Some(self) } else { None }
            }
        }

        impl Key for $name {
            #[inline]
            fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($prefix, "{}"), self.0)
            }
        }
    };
}

index_type!(
    /// Any instruction, and the type, constant, variable or value that it defines.
    Id,
    "%"
);
index_type!(
    /// A basic block.
    Block,
    "block"
);

/// A function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Func(pub u32);

impl Key for Func {
    #[inline]
    fn index(self) -> usize {
        self.0 as usize
    }
}

/// A dense map in which every key starts at `T::default()`.
///
/// Clearing takes constant time, so a pass over one function never pays for the whole module.
#[derive(Clone)]
pub struct Table<K, T> {
    entries: Vec<(u32, T)>,
    epoch: u32,
    key: PhantomData<K>,
}

impl<K, T> Default for Table<K, T> {
    fn default() -> Self {
        Self { entries: Vec::new(), epoch: 1, key: PhantomData }
    }
}

impl<K: Key, T: Copy + Default> Table<K, T> {
    pub fn clear(&mut self) {
        if self.epoch == u32::MAX {
            self.entries.clear();
            self.epoch = 0;
        }
        self.epoch += 1;
    }

    #[inline]
    pub fn get(&self, key: K) -> T {
        match self.entries.get(key.index()) {
            Some(&(epoch, value)) if epoch == self.epoch => value,
            _ => T::default(),
        }
    }

    #[inline]
    pub fn set(&mut self, key: K, value: T) {
        let epoch = self.epoch;
        *self.slot(key.index()) = (epoch, value);
    }

    #[inline]
    pub fn entry(&mut self, key: K) -> &mut T {
        let epoch = self.epoch;
        let slot = self.slot(key.index());
        if slot.0 != epoch {
            *slot = (epoch, T::default());
        }
        &mut slot.1
    }

    #[inline]
    fn slot(&mut self, index: usize) -> &mut (u32, T) {
        if index >= self.entries.len() {
            self.grow(index);
        }
        &mut self.entries[index]
    }

    #[cold]
    fn grow(&mut self, index: usize) {
        self.entries.resize(index + index / 8 + 256, (0, T::default()));
    }
}

impl<K: Key> Table<K, bool> {
    /// Adds `key` to the set, and says whether it is new there.
    #[inline]
    pub fn insert(&mut self, key: K) -> bool {
        !std::mem::replace(self.entry(key), true)
    }
}
