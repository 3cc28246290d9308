//! Looks words of the text up. Most are short, and as one integer they are hashed, compared and read as a
//! number with no loop whose length the processor would have to guess.

use rustc_hash::FxHashMap;

/// A word and, if it is short, its bytes with its length in the last place.
#[derive(Clone, Copy)]
pub(super) struct Key<'a> {
    text: &'a str,
    packed: Option<u128>,
}

impl<'a> Key<'a> {
    /// `onward` starts with `text`. It saves a copy if it goes on for 16 bytes.
    #[inline(always)]
    pub(super) fn new(text: &'a str, onward: &[u8]) -> Self {
        let len = text.len();
        let packed = (len < 16).then(|| {
            let bytes = onward.first_chunk().copied().unwrap_or_else(|| padded(text));
            u128::from_le_bytes(bytes) & ((1 << (8 * len)) - 1) | (len as u128) << 120
        });
        Self { text, packed }
    }

    /// The number that up to eight decimal digits spell, without a leading zero.
    #[inline(always)]
    pub(super) fn small_number(self) -> Option<u32> {
        let ([b'1'..=b'9', ..], len @ ..=8) = (self.text.as_bytes(), self.text.len()) else { return None };
        let digits = (self.packed? as u64 ^ 0x3030_3030_3030_3030) << (64 - 8 * len);
        if (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 != 0 {
            return None;
        }
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32)
    }
}

#[cold]
fn padded(text: &str) -> [u8; 16] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().unwrap_or_default())
}

#[derive(Default)]
pub(super) struct Table<'a, T> {
    short: FxHashMap<(u64, u64), T>,
    long: FxHashMap<&'a str, T>,
}

impl<'a, T: Default> Table<'a, T> {
    pub(super) fn reserve(&mut self, count: usize) {
        self.short.reserve(count);
        self.long.reserve(count / 2);
    }

    #[inline(always)]
    pub(super) fn entry(&mut self, key: Key<'a>) -> &mut T {
        match key.packed {
            Some(packed) => self.short.entry((packed as u64, (packed >> 64) as u64)).or_default(),
            None => self.long.entry(key.text).or_default(),
        }
    }
}

#[test]
fn small_numbers_are_read_as_the_standard_library_reads_them() {
    for text in
        ["1", "9", "10", "4096", "1234567", "99999999", "", "0", "07", "1a", "1:", "1/", "1é", "123456789"]
    {
        let expected = text.parse().ok().filter(|_| text.len() <= 8 && !text.starts_with('0'));
        for onward in [text.to_owned(), format!("{text}1234567890123456")] {
            assert_eq!(Key::new(text, onward.as_bytes()).small_number(), expected, "{text}");
        }
    }
}
