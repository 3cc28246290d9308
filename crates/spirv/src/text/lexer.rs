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

/// The bytes that end a token, or change how it is read.
static SPECIAL: [bool; 256] = {
    let (mut table, mut rest) = ([false; 256], b" \t\r\n;,()\"\\".as_slice());
    while let [byte, after @ ..] = rest {
        table[*byte as usize] = true;
        rest = after;
    }
    table
};

impl<'a> Lexer<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self { text, at: 0, line: 1, ahead: None }
    }

    /// Replaces `tokens` with the next instruction's, and says whether there was one.
    pub(super) fn next_instruction(&mut self, tokens: &mut Vec<Token<'a>>) -> bool {
        tokens.clear();
        let Some(first) = self.ahead.take().or_else(|| self.next()) else { return false };
        tokens.push(first);
        if first.text.starts_with('%') {
            tokens.extend(self.by_ref().take(2));
        }
        while let Some(token) = self.next() {
            if token.is_opcode() || token.text.starts_with('%') && self.sees_equals_sign() {
                self.ahead = Some(token);
                break;
            }
            tokens.push(token);
        }
        true
    }

    fn sees_equals_sign(&mut self) -> bool {
        self.skip_space();
        self.text.as_bytes().get(self.at) == Some(&b'=')
    }

    #[inline]
    fn skip_space(&mut self) {
        let (bytes, mut at) = (self.text.as_bytes(), self.at);
        loop {
            match bytes.get(at) {
                Some(b' ' | b'\t' | b'\r') => at += 1,
                Some(b'\n') => (at, self.line) = (at + 1, self.line + 1),
                Some(b';') => at = self.text[at..].find(['\n', '\r']).map_or(bytes.len(), |len| at + len),
                _ => break,
            }
        }
        self.at = at;
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        self.skip_space();
        let (bytes, start, line) = (self.text.as_bytes(), self.at, self.line);
        let (mut at, mut quoted) = (start, false);
        while let Some(&byte) = bytes.get(at) {
            if SPECIAL[usize::from(byte)] {
                match byte {
                    b'"' => quoted = !quoted,
                    b'\\' => at += usize::from(matches!(bytes.get(at + 1), Some(b'"' | b'\\'))),
                    _ if quoted => self.line += u32::from(byte == b'\n'),
                    _ => {
                        // Punctuation is a token of its own.
                        at += usize::from(at == start);
                        break;
                    }
                }
            }
            at += 1;
        }
        self.at = at;
        (at > start).then(|| Token { text: &self.text[start..at], at: start, line })
    }
}

pub(crate) fn starts_like_assembly(text: &str) -> bool {
    match Lexer::new(text).next() {
        Some(first) => first.is_opcode() || first.text.starts_with(['%', '!']),
        None => text.contains(';'),
    }
}
