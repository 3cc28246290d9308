//! Splits assembly text into instructions. Line breaks mean nothing: an instruction ends where the next one
//! starts.

use std::borrow::Cow;

#[derive(Clone, Copy, Default)]
pub(super) struct Token<'a> {
    pub(super) text: &'a str,
    /// In bytes from the start of the text.
    pub(super) at: usize,
    pub(super) line: u32,
}

impl<'a> Token<'a> {
    fn is_opcode(&self) -> bool {
        matches!(self.text.as_bytes(), [b'O', b'p', b'A'..=b'Z', ..])
    }

    /// What a quoted token stands for. A backslash keeps the next character, whatever it is.
    pub(super) fn string(&self) -> Option<Cow<'a, str>> {
        let inner = self.text.strip_prefix('"')?.strip_suffix('"')?;
        if !inner.contains('\\') {
            return Some(inner.into());
        }
        let (mut chars, mut plain) = (inner.chars(), String::with_capacity(inner.len()));
        while let Some(next) = chars.next() {
            plain.push(if next == '\\' { chars.next()? } else { next });
        }
        Some(plain.into())
    }
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    line: u32,
    ahead: Option<Token<'a>>,
}

/// A one in each of eight bytes. Scanning eight at a time spares a mispredicted branch for each token.
const EACH: u64 = u64::MAX / 0xff;

/// The first position from `at` whose byte `mark` makes nonzero, or one within eight bytes of the end.
#[inline(always)]
fn scan(bytes: &[u8], mut at: usize, mark: impl Fn(u64) -> u64) -> usize {
    while let Some(&chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        match mark(u64::from_le_bytes(chunk)) {
            0 => at += 8,
            marks => return at + marks.trailing_zeros() as usize / 8,
        }
    }
    at
}

/// Marks every byte that may end a token or change how it is read, and a few others.
#[inline(always)]
fn mark_special(chunk: u64) -> u64 {
    let below = |chunk: u64, limit: u8| chunk.wrapping_sub(EACH * u64::from(limit)) & !chunk & (EACH << 7);
    let equal = |byte: u8| below(chunk ^ (EACH * u64::from(byte)), 1);
    below(chunk, b'-') | equal(b';') | equal(b'\\')
}

#[inline(always)]
fn mark_not_space(chunk: u64) -> u64 {
    chunk ^ (EACH * u64::from(b' '))
}

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut lexer = Self { text, at: 0, line: 1, ahead: None };
        lexer.skip_space(0);
        lexer
    }

    /// Replaces `tokens` with the next instruction's, and says whether there was one.
    pub(super) fn next_instruction(&mut self, tokens: &mut Vec<Token<'a>>) -> bool {
        tokens.clear();
        tokens.extend(self.ahead.take());
        while let Some(token) = self.next() {
            let starts = token.is_opcode() || self.text.as_bytes().get(self.at) == Some(&b'=');
            if starts && !matches!(tokens[..], [] | [_, Token { text: "=", .. }]) {
                self.ahead = Some(token);
                break;
            }
            tokens.push(token);
        }
        !tokens.is_empty()
    }

    /// Leaves `at` on the next token, so that an `=` can be seen without reading it.
    #[inline(never)]
    fn skip_space(&mut self, mut at: usize) {
        let bytes = self.text.as_bytes();
        loop {
            match bytes.get(at) {
                Some(b' ' | b'\t' | b'\r') => at += 1,
                Some(b'\n') => {
                    self.line += 1;
                    at = scan(bytes, at + 1, mark_not_space);
                }
                Some(b';') => at = self.text[at..].find(['\n', '\r']).map_or(bytes.len(), |len| at + len),
                _ => break,
            }
        }
        self.at = at;
    }

    /// The end of a token that may have quotes and backslashes from `at` on.
    fn end_of_token(&mut self, mut at: usize) -> usize {
        let (bytes, mut quoted) = (self.text.as_bytes(), false);
        while let Some(&byte) = bytes.get(at) {
            match byte {
                b'"' => quoted = !quoted,
                b'\\' => at += usize::from(matches!(bytes.get(at + 1), Some(b'"' | b'\\'))),
                _ if quoted => self.line += u32::from(byte == b'\n'),
                // Punctuation is a token of its own.
                b',' | b'(' | b')' if at == self.at => return at + 1,
                b' ' | b'\t' | b'\r' | b'\n' | b';' | b',' | b'(' | b')' => break,
                _ => {}
            }
            at += 1;
        }
        at
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Token<'a>> {
        let (bytes, start, line) = (self.text.as_bytes(), self.at, self.line);
        let first = *bytes.get(start)?;
        let mut end = match first {
            b'%' | b'0'..=b'z' if first != b'\\' => scan(bytes, start + 1, mark_special),
            _ => start,
        };
        // Nearly always, one space or one line break and its indent lead to the next token.
        let mut next = end + 1;
        match bytes.get(end) {
            Some(b' ') => {}
            Some(b'\n') => {
                self.line += 1;
                next = scan(bytes, next, mark_not_space);
            }
            _ => {
                end = self.end_of_token(end);
                next = end;
            }
        }
        match bytes.get(next) {
            Some(&byte) if byte > b' ' && byte != b';' => self.at = next,
            _ => self.skip_space(next),
        }
        Some(Token { text: &self.text[start..end], at: start, line })
    }
}

pub(crate) fn starts_like_assembly(text: &str) -> bool {
    match Lexer::new(text).next() {
        Some(first) => first.is_opcode() || first.text.starts_with(['%', '!']),
        None => text.contains(';'),
    }
}
