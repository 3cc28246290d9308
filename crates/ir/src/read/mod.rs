//! Reads a binary module into the IR.
//!
//! The pool starts as a copy of the input and ids index the arena as they are, so most instructions
//! are read in place: their ids already come before their literals.

mod body;
mod operands;
mod run;
mod sections;

use rustc_hash::FxHashMap;
use spirhone_spirv::debug_info::{DEBUG_LINE, DEBUG_NO_LINE, DEBUG_NO_SCOPE, DEBUG_SCOPE};
use spirhone_spirv::{Capability, HEADER_WORDS, MAGIC, Op, Version};

use crate::verify::{Fault, Verifier};
use crate::{Error, Flags, Id, Inst, Location, Module, limits};

/// Boxed, so that the result of each step fits in registers.
type Failure = Box<Error>;

/// Reads modules, and keeps its buffers between them.
#[derive(Default)]
pub struct Reader {
    ids: Vec<u32>,
    lits: Vec<u32>,
    /// Instructions outside all blocks whose operands may be defined later.
    loose: Vec<Id>,
    body: body::State,
    verifier: Verifier,
}

/// The reading of one module.
struct Reading<'a> {
    m: &'a mut Module,
    words: &'a [u32],
    buffers: &'a mut Reader,
    bound: u32,
    /// How many ids, from 1 on, index the arena as they are.
    direct_ids: u32,
    /// Dense ids for a module whose bound is far above its size.
    sparse: Option<FxHashMap<u32, u32>>,
    offset: usize,
    location: Location,
    group_decorations: usize,
    /// The targets of decoration groups.
    grouped: Vec<Id>,
}

impl Module {
    /// Reads and verifies a module in the host's byte order.
    pub fn read(words: &[u32]) -> Result<Self, Error> {
        let mut module = Self::default();
        Reader::default().read(words, &mut module)?;
        Ok(module)
    }
}

impl Reader {
    /// Lets a store or a call take an aggregate of another type with like members, as HLSL front ends do.
    /// No pass expects that, so the caller must repair them first.
    pub fn allow_like_types(&mut self, allowed: bool) {
        self.verifier.allows_like_types = allowed;
    }

    /// Whether a module's ids are too sparse to index the arena as they are.
    pub fn renumbers(words: &[u32]) -> bool {
        words.get(3).is_some_and(|&bound| bound as usize > words.len() / 2 + 4096)
    }

    /// Replaces `m` by the module in `words`, which are in the host's byte order, and verifies it.
    pub fn read(&mut self, words: &[u32], m: &mut Module) -> Result<(), Error> {
        m.clear();
        let invalid = |offset, cause: &str| Error::Invalid { offset, cause: cause.into() };
        if words.first().is_some_and(|&magic| magic != MAGIC) {
            return Err(invalid(0, "this is not SPIR-V: the magic number is missing"));
        }
        let &[_, version, generator, bound, _, ..] = words else {
            return Err(invalid(words.len(), "the module is truncated: its header is incomplete"));
        };
        if words.len() > limits::MODULE_WORDS {
            return Err(Error::Limit("the module is larger than the limit of 256 MiB".into()));
        }
        (m.version, m.generator) = (Version::from_word(version), generator);
        if m.version.major != 1 || m.version.to_word() != version {
            return Err(invalid(1, "the version word is not that of any SPIR-V 1.x"));
        }
        if m.version.minor > 6 {
            return Err(Error::Unsupported { offset: 1, what: format!("SPIR-V {}", m.version) });
        }
        let bound = bound.max(1);
        let sparse = Self::renumbers(words).then(FxHashMap::default);
        m.insts.resize(if sparse.is_some() { words.len() / 2 } else { bound as usize }, Inst::UNDEFINED);
        m.pool.extend_from_slice(words);
        self.loose.clear();
        self.body.reset();
        let (offset, location) = (HEADER_WORDS, Location::default());
        Reading {
            m,
            words,
            buffers: self,
            bound,
            direct_ids: if sparse.is_some() { 0 } else { bound - 1 },
            sparse,
            offset,
            location,
            group_decorations: 0,
            grouped: Vec::new(),
        }
        .module()
        .map_err(|failure| *failure)
    }
}

impl Reading<'_> {
    fn module(&mut self) -> Result<(), Failure> {
        while let Some(&first) = self.words.get(self.offset) {
            let count = (first >> 16) as usize;
            if count == 0 {
                return Err(self.invalid("an instruction has a word count of zero"));
            }
            if count > self.words.len() - self.offset {
                return Err(self.invalid("the module is truncated: its last instruction is incomplete"));
            }
            let Some(op) = Op::from_opcode(first as u16) else {
                return Err(self.unsupported(format!("opcode {}", first as u16)));
            };
            let id = self.instruction(op, count)?;
            if self.buffers.body.in_function() {
                self.in_function(id)?
            } else {
                self.outside_functions(id)?
            }
            self.offset += count;
            if let Some(block) = self.open_block() {
                self.ordinary_run(block);
            } else if self.m.globals.is_empty() && !self.buffers.body.in_function() {
                self.note_run();
            }
        }
        if self.buffers.body.in_function() {
            return Err(self.invalid("the module is truncated: its last function has no OpFunctionEnd"));
        }
        if self.m.memory_model.is_empty() {
            return Err(self.invalid("the module is truncated or incomplete: it has no OpMemoryModel"));
        }
        if self.m.entry_points.is_empty()
            && self.m.trailer.iter().all(|&id| self.m.op(id) != Op::GraphEntryPointARM)
            && !self.m.has_capability(Capability::Linkage)
        {
            return Err(self.invalid("the module is truncated or incomplete: it has no OpEntryPoint"));
        }
        self.settle_groups();
        let Reader { verifier, loose, .. } = &mut *self.buffers;
        verifier.input(self.m, loose).map_err(|fault| self.locate(fault))
    }

    #[cold]
    fn invalid(&self, cause: impl Into<String>) -> Failure {
        Box::new(Error::Invalid { offset: self.offset, cause: cause.into() })
    }

    #[cold]
    fn unsupported(&self, what: String) -> Failure {
        Box::new(Error::Unsupported { offset: self.offset, what })
    }

    /// An instruction's operands start within it or right after it, which gives its offset.
    #[cold]
    fn locate(&self, fault: Fault) -> Failure {
        let start = (self.m[fault.inst].start as usize).min(self.words.len());
        let next =
            |&offset: &usize| self.words.get(offset).map(|&word| offset + (word >> 16).max(1) as usize);
        let before = std::iter::successors(Some(HEADER_WORDS), next).take_while(|&offset| offset < start);
        let number = |id: Id| {
            self.sparse.iter().flatten().find(|entry| *entry.1 == id.0).map_or(id.0, |entry| *entry.0)
        };
        Box::new(Error::Invalid {
            offset: before.last().unwrap_or(HEADER_WORDS),
            cause: fault.describe(self.m, number),
        })
    }

    #[inline]
    fn id(&mut self, word: u32) -> Result<Id, Failure> {
        if word.wrapping_sub(1) < self.direct_ids { Ok(Id(word)) } else { self.sparse_id(word) }
    }

    #[cold]
    fn sparse_id(&mut self, word: u32) -> Result<Id, Failure> {
        let Some(sparse) = self.sparse.as_mut().filter(|_| word != 0 && word < self.bound) else {
            return Err(self.invalid(format!("id {word} is outside the module's bound of {}", self.bound)));
        };
        let next = sparse.len() as u32 + 1;
        match *sparse.entry(word).or_insert(next) {
            // A definition takes two words at least.
            id if id as usize >= self.words.len() / 2 => {
                Err(self.invalid("more ids are used than the module can define"))
            }
            id => Ok(Id(id)),
        }
    }

    /// Decodes the instruction at the offset into the arena.
    #[inline]
    fn instruction(&mut self, op: Op, count: usize) -> Result<Id, Failure> {
        let info = op.info();
        let start = self.offset + 1 + usize::from(info.has_type) + usize::from(info.has_result);
        let end = self.offset + count;
        if start > end {
            return Err(self.invalid(format!("{} is too short", op.name())));
        }
        let mut ty = if info.has_type { self.id(self.words[self.offset + 1])? } else { Id::NONE };
        if info.has_type && !self.m.is_type(ty) {
            ty = self.m.resolve(ty);
            if !self.m.is_type(ty) {
                return Err(
                    self.invalid(format!("the result type of {} is not a type defined before it", op.name()))
                );
            }
        }
        let mut inst = Inst { op, ty, start: start as u32, ..Inst::UNDEFINED };
        self.operands(&mut inst, end)?;
        if !info.has_result {
            return Ok(self.m.push_inst(inst));
        }
        let id = self.id(self.words[start - 1])?;
        let slot = &mut self.m[id];
        if slot.op != Op::Nop || slot.flags.contains(Flags::REPLACED) {
            return Err(self.invalid(format!("id {} is defined twice", self.words[start - 1])));
        }
        // Names, decorations and branches may have come first.
        *slot = Inst { flags: slot.flags | inst.flags, notes: slot.notes, block: slot.block, ..inst };
        if slot.block.is_some() && op != Op::Label {
            return Err(self.invalid("a branch targets this instruction, which is not a label"));
        }
        Ok(id)
    }

    /// Tracks `OpLine` and its kin. Returns whether `id` was one of them.
    #[inline(always)]
    fn track_location(&mut self, id: Id) -> bool {
        match self.m.op(id) {
            Op::Line => self.location.line = id,
            Op::NoLine => self.location.line = Id::NONE,
            Op::ExtInst if self.buffers.body.in_function() && self.m[id].is_debug_record() => {
                match self.m.lits(id)[0] {
                    DEBUG_SCOPE => self.location.scope = id,
                    DEBUG_NO_SCOPE => self.location.scope = Id::NONE,
                    DEBUG_LINE => self.location.debug_line = id,
                    DEBUG_NO_LINE => self.location.debug_line = Id::NONE,
                    _ => return false,
                }
            }
            _ => return false,
        }
        self.m[id].flags |= Flags::LOCATION;
        self.buffers.loose.push(id);
        true
    }

    #[inline]
    fn stamp_location(&mut self, id: Id) {
        if self.location != Location::default() {
            self.m.set_location(id, self.location);
        }
    }
}
