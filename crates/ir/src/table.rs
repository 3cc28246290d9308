//! Side tables, keyed by the indices of a module's arenas.

use std::marker::PhantomData;

use crate::Key;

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
        slot(&mut self.entries, index, (0, T::default()))
    }
}

impl<K: Key> Table<K, bool> {
    /// Adds `key` to the set, and says whether it is new there.
    #[inline]
    pub fn insert(&mut self, key: K) -> bool {
        !std::mem::replace(self.entry(key), true)
    }
}

/// A map for large values that only some keys have. Unlike a [`Table`], it takes little room for the others.
pub struct SparseTable<K, T> {
    /// An index into `entries`, which counts only if the entry there has the same key.
    slots: Vec<u32>,
    entries: Vec<(K, T)>,
}

impl<K, T> Default for SparseTable<K, T> {
    fn default() -> Self {
        Self { slots: Vec::new(), entries: Vec::new() }
    }
}

impl<K: Key + PartialEq, T: Copy> SparseTable<K, T> {
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    #[inline(always)]
    pub fn get(&self, key: K) -> Option<T> {
        let (known, value) = self.entries.get(*self.slots.get(key.index())? as usize)?;
        (*known == key).then_some(*value)
    }

    /// An earlier value for `key` keeps its room until the table is cleared.
    #[inline]
    pub fn set(&mut self, key: K, value: T) {
        *slot(&mut self.slots, key.index(), 0) = self.entries.len() as u32;
        self.entries.push((key, value));
    }
}

#[inline(always)]
fn slot<T: Copy>(items: &mut Vec<T>, index: usize, blank: T) -> &mut T {
    #[cold]
    #[inline(never)]
    fn grow<T: Copy>(items: &mut Vec<T>, index: usize, blank: T) -> &mut T {
        items.resize(index + index / 16 + 256, blank);
        &mut items[index]
    }
    if index < items.len() { &mut items[index] } else { grow(items, index, blank) }
}
