//! A map from ids, whose memory follows how many it holds and not how large they are.

use rustc_hash::FxHashMap;

/// Every id starts at `T::default()`.
#[derive(Clone, Debug, Default)]
pub(super) struct IdMap<T> {
    dense: Vec<T>,
    /// The ids that were too far past the others when they were set.
    outliers: FxHashMap<u32, T>,
    count: usize,
}

impl<T: Copy + Default> IdMap<T> {
    #[inline(always)]
    pub(super) fn get(&self, id: u32) -> T {
        let outlier = if self.outliers.is_empty() { None } else { self.outliers.get(&id) };
        outlier.or(self.dense.get(id as usize)).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub(super) fn entry(&mut self, id: u32) -> &mut T {
        self.count += 1;
        if (id as usize) < self.dense.len() && self.outliers.is_empty() {
            &mut self.dense[id as usize]
        } else {
            self.rare_entry(id)
        }
    }

    #[inline(never)]
    fn rare_entry(&mut self, id: u32) -> &mut T {
        if id as usize >= (8 * self.count + 16_384).max(self.dense.len()) || self.outliers.contains_key(&id) {
            return self.outliers.entry(id).or_default();
        }
        if id as usize >= self.dense.len() {
            self.dense.resize(id as usize + 128, T::default());
        }
        &mut self.dense[id as usize]
    }
}

#[test]
fn huge_ids_take_little_room() {
    let (mut map, ids) = (IdMap::default(), [7, 100_000, 16_000_000, u32::MAX]);
    ids.iter().for_each(|&id| *map.entry(id) = id);
    assert!(map.dense.len() < 1000);
    // The dense part grows past an outlier.
    (200..200_000).step_by(3).for_each(|id| *map.entry(id) = id);
    assert_eq!((ids.map(|id| map.get(id)), map.get(203), map.get(204)), (ids, 203, 0));
}
