//! The header's fields, and strings as words.

use std::fmt;

pub const MAGIC: u32 = 0x0723_0203;

/// The header is the magic number, the version, the generator, the id bound and a zero.
pub const HEADER_WORDS: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Version {
    pub major: u8,
    pub minor: u8,
}

impl Version {
    pub const LATEST: Version = Version::new(1, 6);

    pub const fn new(major: u8, minor: u8) -> Self {
        Self { major, minor }
    }

    pub const fn from_word(word: u32) -> Self {
        Self::new((word >> 16) as u8, (word >> 8) as u8)
    }

    pub const fn to_word(self) -> u32 {
        (self.major as u32) << 16 | (self.minor as u32) << 8
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Does the word hold a zero byte?
#[inline]
pub fn ends_string(word: u32) -> bool {
    word.wrapping_sub(0x0101_0101) & !word & 0x8080_8080 != 0
}

/// The words that the leading string occupies, or all of them if it has no end.
#[inline]
pub fn string_words(words: &[u32]) -> usize {
    words.iter().position(|&word| ends_string(word)).map_or(words.len(), |last| last + 1)
}

/// The leading string. Bytes that are not UTF-8 become replacement characters.
pub fn decode_string(words: &[u32]) -> String {
    let bytes: Vec<u8> =
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

pub fn encode_string(text: &str, out: &mut Vec<u32>) {
    let (whole, rest) = text.as_bytes().as_chunks();
    out.extend(whole.iter().map(|&bytes| u32::from_le_bytes(bytes)));
    out.push(rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)));
}
