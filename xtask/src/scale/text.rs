//! Writes a compute shader as assembly text, piece by piece.

use std::fmt::Write;

/// Appends one formatted line to a section.
macro_rules! emit {
    ($section:expr, $($format:tt)*) => {{
        use std::fmt::Write;
        writeln!($section, $($format)*).expect("writing to a string");
    }};
}
pub(super) use emit;

/// A shader with one buffer of integers, `%data`. `%x` is its first element.
#[derive(Default)]
pub struct Shader {
    pub imports: String,
    pub entry_points: String,
    pub modes: String,
    pub strings: String,
    pub annotations: String,
    pub globals: String,
    pub functions: String,
    /// The locals and the body of `main`.
    pub locals: String,
    pub code: String,
    constants: usize,
    ids: usize,
}

impl Shader {
    /// A name that nothing has yet.
    pub fn id(&mut self) -> String {
        self.ids += 1;
        format!("%t{}", self.ids)
    }

    pub fn constant(&mut self, value: usize) -> String {
        self.constants = self.constants.max(value + 1);
        format!("%c{value}")
    }

    /// A small constant that varies with `seed`.
    pub fn small(&mut self, seed: usize) -> String {
        self.constant(2 + seed % 61)
    }

    /// Appends an instruction with a result, and returns that.
    pub fn op(&mut self, operation: String) -> String {
        let id = self.id();
        emit!(self.code, "{id} = {operation}");
        id
    }

    pub fn local(&mut self) -> String {
        let id = self.id();
        emit!(self.locals, "{id} = OpVariable %local Function");
        id
    }

    pub fn load(&mut self, pointer: &str) -> String {
        self.op(format!("OpLoad %uint {pointer}"))
    }

    pub fn store(&mut self, pointer: &str, value: &str) {
        emit!(self.code, "OpStore {pointer} {value}");
    }

    pub fn element(&mut self, index: &str) -> String {
        self.op(format!("OpAccessChain %cell %data %c0 {index}"))
    }

    /// Changes what a pointer holds in a way that no algebra undoes.
    pub fn stir(&mut self, pointer: &str, seed: usize) {
        let (old, constant) = (self.load(pointer), self.small(seed));
        let product = self.op(format!("OpIMul %uint {old} {old}"));
        let new = self.op(format!("OpBitwiseXor %uint {product} {constant}"));
        self.store(pointer, &new);
    }

    /// Adds what one pointer holds to what another does.
    pub fn add_to(&mut self, total: &str, part: &str) {
        let (old, part) = (self.load(total), self.load(part));
        let sum = self.op(format!("OpIAdd %uint {old} {part}"));
        self.store(total, &sum);
    }

    /// A condition on what a pointer holds.
    pub fn test(&mut self, pointer: &str, seed: usize) -> String {
        let (value, constant) = (self.load(pointer), self.small(seed));
        self.op(format!("OpUGreaterThan %bool {value} {constant}"))
    }

    /// Opens an `if`, and returns the text that closes it.
    pub fn open_if(&mut self, condition: &str) -> String {
        let (then, merge) = (self.id(), self.id());
        emit!(
            self.code,
            "OpSelectionMerge {merge} None\nOpBranchConditional {condition} {then} {merge}\n{then} = OpLabel"
        );
        format!("OpBranch {merge}\n{merge} = OpLabel\n")
    }

    /// An `if` whose arm ends in `exit`.
    pub fn exit_if(&mut self, condition: &str, exit: &str) {
        let close = self.open_if(condition);
        emit!(self.code, "{exit}\n{}", close.lines().nth(1).expect("the merge's label"));
    }

    /// Opens a loop that counts to `bound`. Returns the counter, the merge, and the closing text.
    pub fn open_loop(&mut self, bound: &str, control: &str) -> (String, String, String) {
        let [before, header, body, latch, merge, counter, next, more] = [(); 8].map(|()| self.id());
        emit!(self.code, "OpBranch {before}\n{before} = OpLabel\nOpBranch {header}\n{header} = OpLabel");
        emit!(
            self.code,
            "{counter} = OpPhi %uint %c0 {before} {next} {latch}\n{more} = OpULessThan %bool {counter} {bound}"
        );
        emit!(
            self.code,
            "OpLoopMerge {merge} {latch} {control}\nOpBranchConditional {more} {body} {merge}\n{body} = OpLabel"
        );
        let close = format!(
            "OpBranch {latch}\n{latch} = OpLabel\n{next} = OpIAdd %uint {counter} %c1\nOpBranch {header}\n{merge} = OpLabel\n"
        );
        (counter, merge, close)
    }

    /// Defines a function that takes a pointer to a local, which `body` is given.
    pub fn function(&mut self, name: &str, control: &str, body: impl FnOnce(&mut Self, &str)) {
        let (param, entry) = (self.id(), self.id());
        let outer = std::mem::take(&mut self.code);
        body(self, &param);
        let code = std::mem::replace(&mut self.code, outer);
        emit!(
            self.functions,
            "{name} = OpFunction %void {control} %helper\n{param} = OpFunctionParameter %local"
        );
        emit!(self.functions, "{entry} = OpLabel\n{code}OpReturn\nOpFunctionEnd");
    }

    pub fn call(&mut self, function: &str, pointer: &str) {
        self.op(format!("OpFunctionCall %void {function} {pointer}"));
    }

    /// The whole module. `%acc` is a local that starts as `%x` and is stored at the end.
    pub fn finish(self) -> String {
        let Self {
            imports, entry_points, modes, strings, annotations, globals, functions, locals, code, ..
        } = &self;
        let mut constants = String::new();
        (0..self.constants.max(2))
            .for_each(|value| writeln!(constants, "%c{value} = OpConstant %uint {value}").expect("a string"));
        format!(
            "; Version: 1.3\nOpCapability Shader\n{imports}OpMemoryModel Logical GLSL450\n\
             OpEntryPoint GLCompute %main \"main\"\n{entry_points}OpExecutionMode %main LocalSize 1 1 1\n{modes}{strings}\
             OpDecorate %array ArrayStride 4\nOpDecorate %block Block\nOpMemberDecorate %block 0 Offset 0\n\
             OpDecorate %data DescriptorSet 0\nOpDecorate %data Binding 0\n{annotations}\
             %void = OpTypeVoid\n%bool = OpTypeBool\n%uint = OpTypeInt 32 0\n%entry = OpTypeFunction %void\n\
             %array = OpTypeRuntimeArray %uint\n%block = OpTypeStruct %array\n%buffer = OpTypePointer StorageBuffer %block\n\
             %cell = OpTypePointer StorageBuffer %uint\n%local = OpTypePointer Function %uint\n%helper = OpTypeFunction %void %local\n\
             %data = OpVariable %buffer StorageBuffer\n{constants}{globals}{functions}\
             %main = OpFunction %void None %entry\n%start = OpLabel\n%acc = OpVariable %local Function\n{locals}\
             %first = OpAccessChain %cell %data %c0 %c0\n%x = OpLoad %uint %first\nOpStore %acc %x\n{code}\
             %result = OpLoad %uint %acc\nOpStore %first %result\nOpReturn\nOpFunctionEnd\n"
        )
    }
}
