//! Text to words.

use rustc_hash::FxHashSet;

use super::facts::{Facts, is_extended};
use super::id_map::IdMap;
use super::lexer::{Lexer, Token};
use super::number::{NumberType, parse_int};
use super::table::{Key, Table};
use crate::{
    Category, Cursor, ExtSet, HEADER_WORDS, MAGIC, Op, OperandError, OperandKind, Tail, TargetEnv, Version,
    encode_string, walk,
};

#[derive(Clone, Copy, Debug, Default)]
pub struct AssembleOptions {
    /// Sets the version. Without it the `; Version:` comment does, and without that it is the latest.
    pub env: Option<TargetEnv>,
    /// Makes `%7` id 7. Otherwise ids are numbered in order of first mention.
    pub preserve_numeric_ids: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {message}")]
pub struct AssembleError {
    pub line: u32,
    pub column: u32,
    pub message: String,
}

/// Leads from an assembled module back to its text.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    names: String,
    name_of_id: IdMap<(u32, u32)>,
    /// Each instruction's word offset and line.
    lines: Vec<(u32, u32)>,
}

impl SourceMap {
    /// The id's name in the text, without the `%`.
    pub fn name(&self, id: u32) -> Option<&str> {
        let (start, end) = self.name_of_id.get(id);
        self.names.get(start as usize..end as usize).filter(|name| !name.is_empty())
    }

    /// The line, from 1, of the instruction that holds the word at `offset`.
    pub fn line(&self, offset: usize) -> Option<u32> {
        let after = self.lines.partition_point(|&(start, _)| start as usize <= offset);
        Some(self.lines[after.checked_sub(1)?].1)
    }
}

pub fn assemble(text: &str, env: Option<TargetEnv>) -> Result<Vec<u32>, AssembleError> {
    assemble_with(text, AssembleOptions { env, ..Default::default() }).map(|(words, _)| words)
}

pub fn assemble_with(text: &str, options: AssembleOptions) -> Result<(Vec<u32>, SourceMap), AssembleError> {
    let mut assembler = Assembler { text, next_id: 1, ..Default::default() };
    let version = match options.env {
        Some(env) => env.version(),
        None => assembler.commented_version().map_err(|error| *error)?.unwrap_or(Version::LATEST),
    };
    assembler.words.reserve(text.len() / 8);
    assembler.words.extend([MAGIC, version.to_word(), 0, 0, 0]);
    assembler.ids.reserve(text.len().min(1 << 15) / 64);
    assembler.ops.reserve(48);
    assembler.source.lines.reserve(text.len() / 32);
    assembler.source.names.reserve(text.len() / 8);
    if options.preserve_numeric_ids {
        assembler.preserved =
            Lexer::new(text).filter_map(|token| numeric_id(token.text.strip_prefix('%')?)).collect();
    }
    let mut lexer = Lexer::new(text);
    while lexer.next_instruction(&mut assembler.tokens) {
        assembler.instruction().map_err(|error| *error)?;
    }
    if assembler.words.len() == HEADER_WORDS {
        return Err(
            *assembler.error(Token { line: 1, ..Default::default() }, "the text has no instructions".into())
        );
    }
    assembler.words[3] = assembler.largest_id + 1;
    Ok((assembler.words, assembler.source))
}

fn numeric_id(name: &str) -> Option<u32> {
    if matches!(name.as_bytes(), [b'1'..=b'9', ..]) { name.parse().ok() } else { None }
}

#[derive(Default)]
struct Assembler<'a> {
    text: &'a str,
    words: Vec<u32>,
    source: SourceMap,
    /// The id of each name, or zero. Most names are numbers, which need no hashing.
    ids: Table<'a, u32>,
    numbered: IdMap<u32>,
    preserved: FxHashSet<u32>,
    next_id: u32,
    largest_id: u32,
    facts: Facts,
    ops: Table<'a, Option<Op>>,
    /// The current instruction, and the next of its tokens to encode.
    tokens: Vec<Token<'a>>,
    next_token: usize,
    /// Where its operands start in `words`, and how many words the walker has yet to take.
    first_operand: usize,
    unread: usize,
    /// The walker's cursor cannot fail, so it leaves its error here and reports no more operands.
    failure: Option<Box<AssembleError>>,
}

/// The error is boxed so that success comes back in a register.
type Outcome<T = ()> = Result<T, Box<AssembleError>>;

impl<'a> Assembler<'a> {
    #[cold]
    fn error(&self, token: Token, message: String) -> Box<AssembleError> {
        let before = self.text[..token.at].rsplit('\n').next().unwrap_or_default();
        Box::new(AssembleError { line: token.line, column: before.chars().count() as u32 + 1, message })
    }

    #[cold]
    fn expected(&self, what: &str, token: Token) -> Box<AssembleError> {
        let found: String = token.text.chars().take_while(|c| !c.is_control()).take(60).collect();
        self.error(token, format!("expected {what}, found `{found}`"))
    }

    fn commented_version(&self) -> Outcome<Option<Version>> {
        let header = Lexer::new(self.text).next().map_or(self.text, |first| &self.text[..first.at]);
        for (index, line) in header.lines().flat_map(|line| line.split('\r')).enumerate() {
            let Some(value) = line.trim_start_matches([';', ' ', '\t']).strip_prefix("Version:") else {
                continue;
            };
            let minor = value.trim().strip_prefix("1.").and_then(|minor| minor.parse().ok());
            return match minor.map(|minor| Version::new(1, minor)) {
                Some(version) if version <= Version::LATEST => Ok(Some(version)),
                _ => {
                    let token = Token { text: value.trim(), at: 0, line: index as u32 + 1 };
                    Err(self.expected(&format!("a version from 1.0 to {}", Version::LATEST), token))
                }
            };
        }
        Ok(None)
    }

    fn instruction(&mut self) -> Outcome {
        let (start, first) = (self.words.len(), self.tokens[0]);
        self.source.lines.push((start as u32, first.line));
        let (result, name) = match self.tokens[..] {
            _ if !first.text.starts_with('%') => (None, first),
            [_, Token { text: "=", .. }, name, ..] => (Some(first), name),
            _ => return Err(self.expected("`%name = Op...`, with spaces around the `=`", first)),
        };
        self.next_token = if result.is_some() { 3 } else { 1 };
        let known = self.ops.entry(self.key(name.text, name.at));
        if known.is_none() {
            *known = Op::from_name(name.text);
        }
        let Some(op) = *known else { return self.raw_instruction(result, name) };
        self.words.push(0);
        self.first_operand = self.words.len();
        let walked = self.operands(op, result, name)?;
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        match (self.tokens.get(self.next_token), walked) {
            (Some(token), _) if token.text.starts_with('!') => self.raw_operands()?,
            (Some(&token), _) => return Err(self.expected(&format!("the end of {}", name.text), token)),
            (None, Err(error)) => return Err(self.error(name, format!("{}: {error}", name.text))),
            (None, Ok(())) => {}
        }
        let Ok(len) = u16::try_from(self.words.len() - start) else {
            return Err(self.error(name, "the instruction is longer than 65,535 words".into()));
        };
        self.words[start] = u32::from(len) << 16 | u32::from(op.info().opcode);
        self.facts.record(op, &self.words[start + 1..]);
        Ok(())
    }

    fn operands(
        &mut self,
        op: Op,
        result: Option<Token<'a>>,
        name: Token,
    ) -> Outcome<Result<(), OperandError>> {
        let info = op.info();
        if info.has_result != result.is_some() {
            let message = if info.has_result { "needs a result: `%name = ...`" } else { "has no result" };
            return Err(self.error(name, format!("{} {message}", name.text)));
        }
        if info.has_type {
            let Some(&ty) = self.tokens.get(self.next_token) else {
                return Ok(Err(OperandError::Missing(OperandKind::IdResultType)));
            };
            self.next_token += 1;
            if ty.text.starts_with('!') { self.raw_word(ty)? } else { self.id_operand(ty)? }
        }
        result.map_or(Ok(()), |result| self.id_operand(result))?;
        if !is_extended(op) {
            // Most instructions are all ids, which need no walk.
            let leading = usize::from(info.leading_ids);
            let taken = self.leading_ids(if info.tail == Tail::Ids { usize::MAX } else { leading })?;
            let is_done =
                taken >= leading && info.tail != Tail::Required && self.next_token == self.tokens.len();
            return Ok(if is_done { Ok(()) } else { walk(&info.operands[taken.min(leading)..], self) });
        }
        Ok(walk(&info.operands[..2], self).and_then(|()| {
            let number = self.words.last().copied().unwrap_or_default();
            walk(self.ext_set().and_then(|set| set.operands(number)).unwrap_or(&info.operands[2..]), self)
        }))
    }

    /// Encodes up to `most` operands, for as long as they are ids, and counts them.
    #[inline(always)]
    fn leading_ids(&mut self, most: usize) -> Outcome<usize> {
        let mut taken = 0;
        while taken < most
            && let Some(&token) = self.tokens.get(self.next_token + taken)
            && token.text.starts_with('%')
        {
            self.id_operand(token)?;
            taken += 1;
        }
        self.next_token += taken;
        Ok(taken)
    }

    fn ext_set(&self) -> Option<ExtSet> {
        self.facts.import(*self.words.get(self.first_operand + 2)?)
    }

    /// The type of an `OpConstant` and the selector of an `OpSwitch` both come first.
    fn number_type(&self) -> Option<NumberType> {
        self.facts.number_type(*self.words.get(self.first_operand)?)
    }

    /// `!0x00030011 ...` or `OpUnknown(opcode, words) ...`, which spell what the grammar does not know.
    fn raw_instruction(&mut self, result: Option<Token>, name: Token<'a>) -> Outcome {
        let half_word = |token: Token| parse_int(token.text, 16, false).map(|value| value as u32);
        match (result, name.text, &self.tokens[1..]) {
            (None, "OpUnknown", &[open, opcode, comma, len, close, ..])
                if [open.text, comma.text, close.text] == ["(", ",", ")"]
                    && let (Some(opcode), Some(len)) = (half_word(opcode), half_word(len)) =>
            {
                self.words.push(len << 16 | opcode);
                self.next_token = 6;
            }
            (None, text, _) if text.starts_with('!') => self.raw_word(name)?,
            _ => return Err(self.expected("a known instruction", name)),
        }
        self.raw_operands()
    }

    fn raw_word(&mut self, token: Token) -> Outcome {
        self.number(NumberType::WORD, Token { text: &token.text[1..], ..token })
    }

    /// After a raw word, each operand is what it looks like.
    fn raw_operands(&mut self) -> Outcome {
        for index in self.next_token..self.tokens.len() {
            let token = self.tokens[index];
            match token.text.as_bytes()[0] {
                b'!' => self.raw_word(token)?,
                b'%' => self.id_operand(token)?,
                b'"' => self.operand(OperandKind::LiteralString, token)?,
                _ if token.text.contains('.') => self.number(NumberType::F32, token)?,
                first => self.number(NumberType::int(32, first == b'-'), token)?,
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn key(&self, text: &'a str, at: usize) -> Key<'a> {
        Key::new(text, &self.text.as_bytes()[at..])
    }

    #[inline(always)]
    fn id_operand(&mut self, token: Token<'a>) -> Outcome {
        let Some(name) = token.text.strip_prefix('%') else {
            return Err(self.expected("an id (`%name`)", token));
        };
        let key = self.key(name, token.at + 1);
        let mut id = *self.id_of(key);
        if id == 0 {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
            if key.small_number().is_none() && (name.is_empty() || !name.bytes().all(is_plain)) {
                return Err(self.expected("an id of letters, digits and underscores", token));
            }
            id = self.new_id(name, token)?;
            *self.id_of(key) = id;
        }
        self.words.push(id);
        Ok(())
    }

    #[inline(always)]
    fn id_of(&mut self, key: Key<'a>) -> &mut u32 {
        match key.small_number() {
            Some(number) => self.numbered.entry(number),
            None => self.ids.entry(key),
        }
    }

    fn new_id(&mut self, name: &'a str, token: Token) -> Outcome<u32> {
        let preserved = if self.preserved.is_empty() { None } else { numeric_id(name) };
        let id = preserved.unwrap_or_else(|| {
            while self.preserved.contains(&self.next_id) {
                self.next_id += 1;
            }
            self.next_id += 1;
            self.next_id - 1
        });
        if id == u32::MAX {
            return Err(self.error(token, format!("ids must be below {id}")));
        }
        self.largest_id = self.largest_id.max(id);
        let start = self.source.names.len() as u32;
        self.source.names.push_str(name);
        *self.source.name_of_id.entry(id) = (start, self.source.names.len() as u32);
        Ok(id)
    }

    fn number(&mut self, ty: NumberType, token: Token) -> Outcome {
        ty.parse(token.text, &mut self.words).map_err(|what| self.expected(&what, token))
    }

    fn operand(&mut self, kind: OperandKind, token: Token<'a>) -> Outcome {
        let named = |name| kind.enumerant_named(name).map(|enumerant| enumerant.value);
        let (word, what) = match (kind, kind.category()) {
            (_, Category::Id) => return self.id_operand(token),
            (_, Category::ValueEnum) => (named(token.text), kind.name()),
            (_, Category::BitEnum) => {
                (token.text.split('|').try_fold(0, |mask, name| Some(mask | named(name)?)), kind.name())
            }
            (OperandKind::LiteralString, _) => {
                let text = token.string().filter(|text| !text.contains('\0'));
                encode_string(
                    &text.ok_or_else(|| self.expected("a string in quotes", token))?,
                    &mut self.words,
                );
                return Ok(());
            }
            (OperandKind::LiteralFloat, _) => return self.number(NumberType::F32, token),
            (OperandKind::LiteralContextDependentNumber, _) => {
                let message = || "this number's type is not an integer or float type defined above".into();
                return self.number(self.number_type().ok_or_else(|| self.error(token, message()))?, token);
            }
            (OperandKind::LiteralExtInstInteger, _) => {
                let message = || "this instruction's set is not an OpExtInstImport above".into();
                let set = self.ext_set().ok_or_else(|| self.error(token, message()))?;
                let known = set.instruction_named(token.text).map(|instruction| instruction.value);
                (known.or_else(|| token.text.parse().ok()), "instruction of this set")
            }
            (OperandKind::LiteralSpecConstantOpInteger, _) => {
                let op = Op::from_name(&format!("Op{}", token.text));
                (op.map(|op| op.info().opcode.into()), "opcode without its `Op`")
            }
            _ => return self.number(NumberType::WORD, token),
        };
        self.words.push(word.ok_or_else(|| self.expected(&format!("a known {what}"), token))?);
        Ok(())
    }
}

/// Encodes each operand when the walker announces it, and then gives the walker its words.
impl Cursor for Assembler<'_> {
    fn has(&self, _: bool) -> bool {
        let token = || self.tokens.get(self.next_token).is_some_and(|token| !token.text.starts_with('!'));
        self.failure.is_none() && (self.unread > 0 || token())
    }

    fn enter(&mut self, kind: OperandKind) {
        let start = self.words.len();
        self.failure = self.operand(kind, self.tokens[self.next_token]).err();
        self.next_token += 1;
        self.unread = self.words.len() - start;
    }

    fn id(&mut self) {
        self.unread = 0;
    }

    fn literal(&mut self) -> u32 {
        let word = self.words.get(self.words.len() - self.unread).copied();
        self.unread = self.unread.saturating_sub(1);
        word.unwrap_or_default()
    }

    fn number_words(&self) -> usize {
        self.number_type().map_or(1, NumberType::words)
    }
}
