//! Prints a program as SPIR-V assembly.

mod declare;
mod expr;
mod flow;
mod memory;

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Write};

use crate::ast::{Expr, Function, Kind, Program, Stage, Storage};
use crate::types::{BOOL, F32, Ty, U32, UINT};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Id(u32);

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

fn spaced<T: fmt::Display>(items: &[T]) -> String {
    items.iter().map(|item| format!(" {item}")).collect()
}

/// For each variable that is defined on every path to this point, its SSA value or its pointer.
type State = Vec<Option<Id>>;

struct Emitter<'a> {
    program: &'a Program,
    next_id: u32,
    capabilities: BTreeSet<&'static str>,
    interface: Vec<Id>,
    decorations: String,
    globals: String,
    interned: HashMap<String, Id>,
    types: HashMap<(Ty, bool), Id>,
    /// Every constant, and whether it can be specialized.
    constants: HashMap<Id, bool>,
    /// Variables are declared on first use, so that a shrunk program has no leftovers.
    pointers: Vec<Option<Id>>,
    is_called: Vec<bool>,
    /// The next free location of inputs and of outputs.
    locations: [u32; 2],
    locals: String,
    code: Vec<String>,
    /// The block being filled, if the code here can be reached.
    block: Option<Id>,
    state: State,
    /// The branches seen so far to each block that has not begun.
    edges: HashMap<Id, Vec<(Id, State)>>,
    constructs: Vec<flow::Construct>,
    continue_depth: u32,
}

impl Program {
    /// The module, as SPIR-V assembly.
    pub fn assembly(&self) -> String {
        let emitter = Emitter {
            program: self,
            next_id: 0,
            capabilities: BTreeSet::from(["Shader"]),
            interface: Vec::new(),
            decorations: String::new(),
            globals: String::new(),
            interned: HashMap::new(),
            types: HashMap::new(),
            constants: HashMap::new(),
            pointers: vec![None; self.variables.len()],
            is_called: vec![false; self.functions.len()],
            locations: [0; 2],
            locals: String::new(),
            code: Vec::new(),
            block: None,
            state: Vec::new(),
            edges: HashMap::new(),
            constructs: Vec::new(),
            continue_depth: 0,
        };
        emitter.module()
    }
}

impl Emitter<'_> {
    fn fresh(&mut self) -> Id {
        self.next_id += 1;
        Id(self.next_id)
    }

    fn line(&mut self, line: String) {
        self.code.push(line);
    }

    fn instruction(&mut self, opcode: &str, ty: Id, operands: &str) -> Id {
        let id = self.fresh();
        self.line(format!("{id} = {opcode} {ty}{operands}"));
        id
    }

    fn op(&mut self, opcode: &str, ty: &Ty, operands: &[Id]) -> Id {
        let ty = self.ty(ty);
        self.instruction(opcode, ty, &spaced(operands))
    }

    fn decorate(&mut self, id: Id, decoration: &str) {
        writeln!(self.decorations, "OpDecorate {id} {decoration}").unwrap();
    }

    fn module(mut self) -> String {
        let program = self.program;
        let main = program.functions.len() - 1;
        let mut functions = vec![self.function(main)];
        for index in (0..main).rev() {
            if self.is_called[index] {
                functions.push(self.function(index));
            }
        }
        // Only now is it known which globals need a first value.
        self.initialize_globals();
        let (code, start) = &mut functions[0];
        code.splice(*start..*start, std::mem::take(&mut self.code));

        let mut text = format!("; SPIR-V\n; Version: 1.{}\n", program.version);
        for capability in &self.capabilities {
            writeln!(text, "OpCapability {capability}").unwrap();
        }
        if self.capabilities.contains("DemoteToHelperInvocation") && program.version < 6 {
            text += "OpExtension \"SPV_EXT_demote_to_helper_invocation\"\n";
        }
        let (model, mode) = match program.stage {
            Stage::Compute { invocations } => ("GLCompute", Some(format!("LocalSize {invocations} 1 1"))),
            Stage::Vertex => ("Vertex", None),
            Stage::Fragment => ("Fragment", Some("OriginUpperLeft".into())),
        };
        text += "%glsl = OpExtInstImport \"GLSL.std.450\"\nOpMemoryModel Logical GLSL450\n";
        writeln!(text, "OpEntryPoint {model} %f{main} \"main\"{}", spaced(&self.interface)).unwrap();
        if let Some(mode) = mode {
            writeln!(text, "OpExecutionMode %f{main} {mode}").unwrap();
        }
        text += &self.decorations;
        text += &self.globals;
        for line in functions.iter().flat_map(|(code, _)| code).filter(|line| !line.is_empty()) {
            writeln!(text, "{}", line.trim_end()).unwrap();
        }
        text
    }

    fn result_type(&mut self, function: &Function) -> Id {
        match &function.result {
            Some(result) => self.ty(&result.ty),
            None => self.intern("OpTypeVoid".into()),
        }
    }

    /// The function's lines, and the index of the first line of its own statements.
    fn function(&mut self, index: usize) -> (Vec<String>, usize) {
        let program = self.program;
        let function = &program.functions[index];
        self.state = vec![None; program.variables.len()];
        let result = self.result_type(function);
        self.line(String::new());
        let mut types = Vec::new();
        for &parameter in &function.parameters {
            let variable = &program.variables[parameter];
            let mut ty = self.ty(&variable.ty);
            if variable.storage == Storage::PointerParameter {
                ty = self.pointer_type("Function", ty);
            }
            let id = self.instruction("OpFunctionParameter", ty, "");
            variable.decorations.iter().for_each(|decoration| self.decorate(id, decoration));
            self.state[parameter] = Some(id);
            types.push(ty);
        }
        let signature = self.intern(format!("OpTypeFunction {result}{}", spaced(&types)));
        self.code[0] = format!("%f{index} = OpFunction {result} {} {signature}", function.control);
        let entry = self.fresh();
        self.open(entry);
        let locals = self.code.len();
        self.line(String::new());
        if index == program.functions.len() - 1 {
            self.prologue();
        }
        let start = self.code.len();
        self.statements(&function.body);
        if self.block.is_some() {
            self.leave(function.result.as_ref());
        }
        self.line("OpFunctionEnd".into());
        self.code[locals] = std::mem::take(&mut self.locals);
        (std::mem::take(&mut self.code), start)
    }

    fn prologue(&mut self) {
        match self.program.stage {
            // Slots are per workgroup, so a second workgroup would race with the first.
            Stage::Compute { .. } => {
                let (ty, flags) = (Ty::Lanes(U32, 3), Ty::Lanes(BOOL.scalar(), 3));
                let group = self.built_in("WorkgroupId", "Input", &ty);
                let operands = [self.op("OpLoad", &ty, &[group]), self.constant(&ty, 0)];
                let differs = self.op("OpINotEqual", &flags, &operands);
                let is_later = self.op("OpAny", &BOOL, &[differs]);
                self.when(is_later, true, |this| this.leave(None));
            }
            Stage::Vertex => {
                let ty = Ty::Lanes(F32, 4);
                let position = self.built_in("Position", "Output", &ty);
                let value = self.constant(&ty, F32.encode(1));
                self.line(format!("OpStore {position} {value}"));
            }
            Stage::Fragment => {}
        }
    }

    fn initialize_globals(&mut self) {
        for (var, variable) in self.program.variables.iter().enumerate() {
            let is_undefined =
                matches!(variable.storage, Storage::Private | Storage::Output | Storage::Workgroup);
            if is_undefined && !variable.has_initializer && self.pointers[var].is_some() {
                let place = Expr::new(&variable.ty, Kind::Place(var), Vec::new());
                let value = self.first_value(var);
                self.store(&place, value);
            }
        }
    }

    fn uint(&mut self, number: u32) -> Id {
        self.constant(&UINT, number.into())
    }
}
