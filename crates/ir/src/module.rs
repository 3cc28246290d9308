//! The module and its arenas.

use std::ops::{Index, IndexMut};

use smallvec::SmallVec;
use spirhone_spirv::{
    Capability, ExecutionMode, ExecutionModel, ExtSet, FunctionControl, Op, OperandKind, Version,
    decode_string,
};

use crate::cfg::{self, BlockData};
use crate::constants::Interner;
use crate::{Block, Func, Id, Inst, Key, Location};

/// A SPIR-V module in SSA form.
///
/// Every instruction lives in one arena, whatever section it belongs to. Between passes no operand
/// names a replaced value, and each function's graph is committed (see [`crate::cfg`]).
#[derive(Clone)]
pub struct Module {
    pub version: Version,
    pub generator: u32,
    pub capabilities: Vec<Capability>,
    pub extensions: Vec<Id>,
    /// Imported instruction sets, without GLSL.std.450: its instructions are [`Op`]s of their own.
    pub imports: Vec<Id>,
    /// `OpMemoryModel`, and what must follow it at once.
    pub memory_model: Vec<Id>,
    /// The arguments are the function and the interface; the literals are the model and the name.
    pub entry_points: Vec<Id>,
    pub execution_modes: Vec<Id>,
    /// `OpString` and the `OpSource` family.
    pub sources: Vec<Id>,
    /// `OpModuleProcessed`.
    pub processes: Vec<Id>,
    /// Types, constants, variables and debug info. A definition may follow its use: the writer sorts.
    pub globals: Vec<Id>,
    /// What follows the functions: reflection records and graphs.
    pub trailer: Vec<Id>,
    /// By id, the number that it is written with, or zero for the next free one. GLSL.std.450 has the first
    /// slot. Empty unless ids are to be canonical.
    pub numbers: Vec<u32>,
    pub(crate) functions: Vec<Function>,
    pub(crate) insts: Vec<Inst>,
    pub(crate) pool: Vec<u32>,
    pub(crate) blocks: Vec<BlockData>,
    /// By id. Empty in a module without line information.
    pub(crate) locations: Vec<Location>,
    pub(crate) interner: Interner,
    pub(crate) cfg_scratch: Option<Box<cfg::Scratch>>,
    pub(crate) closing: cfg::Closing,
    pub(crate) structured: bool,
}

#[derive(Clone, Default)]
pub struct Function {
    /// The `OpFunction`: its type is the return type, and its argument the function type.
    pub id: Id,
    /// Parameters and locals count as defined in the entry block, but are not in its list.
    pub params: SmallVec<[Id; 4]>,
    pub locals: Vec<Id>,
    /// In structured order, entry first. Empty for an imported function.
    pub blocks: Vec<Block>,
    /// Some conditional branch is neither a header nor an exit, so that its validity depends on
    /// the other branches. The graph of such a function is left as it is.
    pub irregular: bool,
    /// The graph has not changed since `tidy` found nothing to do.
    pub(crate) is_tidy: bool,
}

impl Function {
    pub fn entry(&self) -> Block {
        self.blocks[0]
    }
}

impl Default for Module {
    fn default() -> Self {
        Self {
            version: Version::new(1, 0),
            generator: 0,
            capabilities: Vec::new(),
            extensions: Vec::new(),
            imports: Vec::new(),
            memory_model: Vec::new(),
            entry_points: Vec::new(),
            execution_modes: Vec::new(),
            sources: Vec::new(),
            processes: Vec::new(),
            globals: Vec::new(),
            trailer: Vec::new(),
            numbers: Vec::new(),
            functions: Vec::new(),
            insts: vec![Inst::UNDEFINED],
            pool: Vec::new(),
            blocks: vec![BlockData::default()],
            locations: Vec::new(),
            interner: Interner::default(),
            cfg_scratch: None,
            closing: cfg::Closing::default(),
            structured: true,
        }
    }
}

impl Module {
    /// Empties the module and keeps its buffers.
    pub fn clear(&mut self) {
        for section in [
            &mut self.extensions,
            &mut self.imports,
            &mut self.memory_model,
            &mut self.entry_points,
            &mut self.execution_modes,
            &mut self.sources,
            &mut self.processes,
            &mut self.globals,
            &mut self.trailer,
        ] {
            section.clear();
        }
        self.capabilities.clear();
        self.numbers.clear();
        self.functions.clear();
        self.insts.truncate(1);
        self.pool.clear();
        self.blocks.truncate(1);
        self.locations.clear();
        self.interner.clear();
    }

    /// One more than the largest id.
    pub fn id_bound(&self) -> usize {
        self.insts.len()
    }

    /// One more than the largest block index.
    pub fn block_bound(&self) -> usize {
        self.blocks.len()
    }

    /// Whether control flow follows the structured rules. In a kernel, merges are only hints.
    #[inline]
    pub fn is_structured(&self) -> bool {
        self.structured
    }

    pub fn has_capability(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// Whether `capability` is declared, or is one that a declared one depends on.
    pub fn implies_capability(&self, capability: Capability) -> bool {
        fn implies(declared: Capability, wanted: Capability) -> bool {
            let depends =
                OperandKind::Capability.enumerant(declared.0).map_or(&[][..], |known| known.capabilities());
            declared == wanted || depends.iter().any(|&base| implies(base, wanted))
        }
        self.has_capability(capability)
            || self.capabilities.iter().any(|&declared| implies(declared, capability))
    }

    /// The string that starts at literal `at`.
    pub fn string(&self, id: Id, at: usize) -> String {
        decode_string(self.lits(id).get(at..).unwrap_or_default())
    }

    /// The set that an `OpExtInst` belongs to.
    pub fn ext_set(&self, ext_inst: Id) -> ExtSet {
        self.interner.set_of(self.arg(ext_inst, 0))
    }

    pub fn execution_model(&self, entry_point: Id) -> ExecutionModel {
        ExecutionModel(self.lits(entry_point)[0])
    }

    pub fn entry_function(&self, entry_point: Id) -> Func {
        self.function_of(self.arg(entry_point, 0))
    }

    /// The instructions that set `mode`, on any entry point. Their first argument is its function.
    pub fn modes(&self, mode: ExecutionMode) -> impl Iterator<Item = Id> + '_ {
        self.execution_modes.iter().copied().filter(move |&id| self.lits(id)[0] == mode.0)
    }

    /// The functions that have not been removed.
    pub fn functions(&self) -> impl DoubleEndedIterator<Item = Func> + '_ {
        (0..self.functions.len() as u32).map(Func).filter(|&func| self[func].id.is_some())
    }

    /// One more than the largest function index.
    pub fn function_bound(&self) -> usize {
        self.functions.len()
    }

    /// The function that an `OpFunction` defines.
    #[inline]
    pub fn function_of(&self, id: Id) -> Func {
        Func(self[id].cached())
    }

    pub fn function_control(&self, func: Func) -> FunctionControl {
        FunctionControl(self.lits(self[func].id)[0])
    }

    /// Adds a function with no parameters and no blocks yet.
    pub fn add_function(&mut self, returns: Id, function_type: Id, control: FunctionControl) -> Func {
        let id = self.create(Op::Function, returns, &[function_type], &[control.0]);
        self.register_function(id)
    }

    pub(crate) fn register_function(&mut self, id: Id) -> Func {
        let func = Func(self.functions.len() as u32);
        self[id].cache(func.0);
        self.functions.push(Function { id, ..Function::default() });
        func
    }

    /// Leaves only the declaration of a function whose body has moved elsewhere.
    pub fn empty_function(&mut self, func: Func) {
        let id = self[func].id;
        let types: SmallVec<[Id; 4]> = self.args(self.arg(id, 0))[1..].into();
        let params = types.iter().map(|&ty| self.create(Op::FunctionParameter, ty, &[], &[])).collect();
        self[func] = Function { id, params, ..Function::default() };
    }

    /// Removes a function. Nothing but debug info may still name it.
    pub fn remove_function(&mut self, func: Func) {
        let id = std::mem::take(&mut self[func]).id;
        self[id].op = Op::Nop;
    }

    /// Every instruction in the blocks of `func`, in order.
    #[inline]
    pub fn body(&self, func: Func) -> impl Iterator<Item = Id> + '_ {
        let mut cursor = self.body_cursor(func);
        std::iter::from_fn(move || cursor.next(self))
    }
}

/// What a look-up in an arena found. Unlike indexing, all checks of a function share one cold call
/// without arguments, which keeps the accessors small enough to inline everywhere.
#[inline(always)]
pub(crate) fn present<T>(found: Option<T>) -> T {
    #[cold]
    #[inline(never)]
    fn missing() -> ! {
        panic!("an index is outside its arena")
    }
    match found {
        Some(found) => found,
        None => missing(),
    }
}

macro_rules! arena {
    ($key:ty, $item:ty, $field:ident) => {
        impl Index<$key> for Module {
            type Output = $item;

            #[inline(always)]
            fn index(&self, key: $key) -> &$item {
                present(self.$field.get(key.index()))
            }
        }

        impl IndexMut<$key> for Module {
            #[inline(always)]
            fn index_mut(&mut self, key: $key) -> &mut $item {
                present(self.$field.get_mut(key.index()))
            }
        }
    };
}

arena!(Id, Inst, insts);
arena!(Block, BlockData, blocks);
arena!(Func, Function, functions);
