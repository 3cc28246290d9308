//! Writes a kernel's assembly.
//!
//! Every variable is set before it is read. A `%cursor` points at one of the first two of four integers, and
//! is offset by two at most, so no access is out of bounds.

use fastrand::Rng;

const DECLARATIONS: &str = "; Version: 1.2
OpCapability Addresses
OpCapability Kernel
OpCapability Int64
OpCapability GenericPointer
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %f0 \"main\"
OpDecorate %yes SpecId 0
OpDecorate %no SpecId 1
OpDecorate %two SpecId 2
%void = OpTypeVoid
%bool = OpTypeBool
%uint = OpTypeInt 32 0
%ulong = OpTypeInt 64 0
%c0 = OpConstant %uint 0
%c1 = OpConstant %uint 1
%c2 = OpConstant %uint 2
%c3 = OpConstant %uint 3
%c4 = OpConstant %uint 4
%step = OpConstant %ulong 4
%true = OpConstantTrue %bool
%false = OpConstantFalse %bool
%yes = OpSpecConstantTrue %bool
%no = OpSpecConstantFalse %bool
%two = OpSpecConstant %uint 2
%array = OpTypeArray %uint %c4
%table = OpConstantComposite %array %c3 %c1 %c4 %c1
%global = OpTypePointer CrossWorkgroup %uint
%local = OpTypePointer Function %uint
%cursor = OpTypePointer Generic %uint
%to_array = OpTypePointer Function %array
%to_cursor = OpTypePointer Function %cursor
%kernel = OpTypeFunction %void %global %global %uint
%helper = OpTypeFunction %uint %cursor %local %uint
";

pub fn assembly(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let functions = rng.usize(1..4);
    let mut writer = Writer {
        rng,
        text: DECLARATIONS.into(),
        ids: 0,
        functions,
        func: 0,
        values: Vec::new(),
        takes_addresses: false,
    };
    (0..functions).rev().for_each(|func| writer.function(func));
    writer.text
}

struct Writer {
    rng: Rng,
    text: String,
    ids: usize,
    functions: usize,
    /// It calls only those with higher numbers. The kernel is 0.
    func: usize,
    /// The integers that dominate the next instruction.
    values: Vec<String>,
    /// Otherwise the locals can all be promoted.
    takes_addresses: bool,
}

impl Writer {
    /// `@` stands for the prefix of the function's own names.
    fn line(&mut self, line: impl AsRef<str>) {
        self.text += &line.as_ref().replace('@', &format!("%f{}_", self.func));
        self.text.push('\n');
    }

    fn id(&mut self) -> String {
        self.ids += 1;
        format!("%v{}", self.ids)
    }

    fn op(&mut self, operation: String) -> String {
        let id = self.id();
        self.line(format!("{id} = {operation}"));
        id
    }

    fn pick(&mut self, choices: &[&str]) -> String {
        choices[self.rng.usize(..choices.len())].into()
    }

    fn function(&mut self, func: usize) {
        (self.func, self.takes_addresses) = (func, self.rng.bool());
        let control = self.pick(&["None", "None", "DontInline"]);
        self.line(match func {
            0 => "%f0 = OpFunction %void None %kernel\n@first = OpFunctionParameter %global\n@second = OpFunctionParameter %global".into(),
            _ => format!("%f{func} = OpFunction %uint {control} %helper\n@given = OpFunctionParameter %cursor\n@lent = OpFunctionParameter %local"),
        });
        self.line(
            "@n = OpFunctionParameter %uint\n@entry = OpLabel\n@array = OpVariable %to_array Function %table",
        );
        self.line("@a = OpVariable %local Function %c0\n@b = OpVariable %local Function\n@c = OpVariable %local Function %c1");
        self.line("@cursor = OpVariable %to_cursor Function\nOpStore @b @n");
        if func == 0 {
            self.line("@given = OpPtrCastToGeneric %cursor @first");
        }
        self.line("OpStore @cursor @given");
        self.values = ["@n", "%c0", "%c1", "%c3", "%two"].map(String::from).into();
        self.statements();
        let (in_entry, blocks) = (self.values.len(), self.rng.usize(1..10));
        // Each block may go on to the next, so that it comes after its dominators.
        for block in 0..blocks {
            self.branch(block, blocks);
            self.line(format!("@block{block} = OpLabel"));
            self.values.truncate(in_entry);
            self.statements();
        }
        self.leave();
        self.line("OpFunctionEnd");
    }

    fn branch(&mut self, next: usize, blocks: usize) {
        let mut targets =
            [next, self.rng.usize(..blocks), self.rng.usize(..blocks)].map(|block| format!("@block{block}"));
        let exit = (self.rng.u8(..6) == 0).then(|| self.id());
        match self.rng.u8(..8) {
            0 => return self.line(format!("OpBranch {}", targets[0])),
            1 => {
                let selector = self.index(3);
                targets[1] = exit.clone().unwrap_or(targets[1].clone());
                self.rng.shuffle(&mut targets);
                self.line(format!("OpSwitch {selector} {} 0 {} 2 {}", targets[0], targets[1], targets[2]));
            }
            _ => {
                let condition = self.condition();
                targets[1] = exit.clone().unwrap_or(targets[1].clone());
                // Here a merge is only a hint, which no rule binds.
                match self.rng.u8(..8) {
                    0 => self.line(format!("OpSelectionMerge {} None", targets[0])),
                    1 if targets[0] != targets[2] => {
                        self.line(format!("OpLoopMerge {} {} Unroll", targets[0], targets[2]))
                    }
                    _ => {}
                }
                self.rng.shuffle(&mut targets[..2]);
                self.line(format!("OpBranchConditional {condition} {} {}", targets[0], targets[1]));
            }
        }
        if let Some(exit) = exit {
            self.line(format!("{exit} = OpLabel"));
            self.leave();
        }
    }

    fn leave(&mut self) {
        let mut sum = self.op("OpLoad %uint @a".into());
        for pointer in ["@b".into(), "@c".into(), self.pointer()] {
            let (scaled, term) =
                (self.op(format!("OpIMul %uint {sum} %c3")), self.op(format!("OpLoad %uint {pointer}")));
            sum = self.op(format!("OpIAdd %uint {scaled} {term}"));
        }
        self.line(if self.func == 0 {
            format!("OpStore @second {sum}\nOpReturn")
        } else {
            format!("OpReturnValue {sum}")
        });
    }

    fn condition(&mut self) -> String {
        if self.rng.u8(..3) == 0 {
            return self.pick(&["%true", "%false", "%yes", "%no"]);
        }
        let (test, left, right) =
            (self.pick(&["IEqual", "INotEqual", "ULessThan"]), self.index(3), self.pick(&["%c1", "%c2"]));
        self.op(format!("Op{test} %bool {left} {right}"))
    }

    fn value(&mut self) -> String {
        if self.rng.bool() {
            return self.values[self.rng.usize(..self.values.len())].clone();
        }
        let pointer = self.pointer();
        self.op(format!("OpLoad %uint {pointer}"))
    }

    /// At most `mask`, which is 1 or 3.
    fn index(&mut self, mask: u8) -> String {
        let value = self.value();
        self.op(format!("OpBitwiseAnd %uint {value} %c{mask}"))
    }

    fn element(&mut self, mask: u8) -> String {
        let index =
            if self.rng.u8(..3) == 0 { self.index(mask) } else { format!("%c{}", self.rng.u8(..=mask)) };
        let chain = self.pick(
            &["OpAccessChain %local @array", "OpInBoundsPtrAccessChain %local @array %c0"]
                [..1 + usize::from(self.takes_addresses)],
        );
        self.op(format!("{chain} {index}"))
    }

    fn scalar(&mut self) -> String {
        self.pick(&["@a", "@b", "@c", "@lent"][..3 + usize::from(self.func > 0)])
    }

    fn cursor(&mut self) -> String {
        match self.rng.u8(..6) {
            0 if self.takes_addresses => {
                let element = self.element(1);
                self.op(format!("OpPtrCastToGeneric %cursor {element}"))
            }
            1 if self.func == 0 => self.op("OpPtrCastToGeneric %cursor @second".into()),
            2 => "@given".into(),
            _ => self.op("OpLoad %cursor @cursor".into()),
        }
    }

    fn pointer(&mut self) -> String {
        match self.rng.u8(..12) {
            0 | 1 => self.element(3),
            2 => self.cursor(),
            3 => {
                let (cursor, offset) = (self.cursor(), self.pick(&["%c0", "%c1", "%c2", "%two"]));
                self.op(format!("OpPtrAccessChain %cursor {cursor} {offset}"))
            }
            4 if self.takes_addresses => {
                let (element, through_integer) = (self.element(1), self.rng.bool());
                if !through_integer {
                    return self.op(format!("OpInBoundsPtrAccessChain %local {element} %c1"));
                }
                let address = self.op(format!("OpConvertPtrToU %ulong {element}"));
                let next = self.op(format!("OpIAdd %ulong {address} %step"));
                self.op(format!("OpConvertUToPtr %local {next}"))
            }
            5 if self.takes_addresses && self.rng.u8(..3) == 0 => {
                let (condition, yes, no) = (self.condition(), self.scalar(), self.element(3));
                self.op(format!("OpSelect %local {condition} {yes} {no}"))
            }
            6 if self.func == 0 => self.pick(&["@first", "@second"]),
            _ => self.scalar(),
        }
    }

    fn statements(&mut self) {
        for _ in 0..self.rng.u8(..4) {
            let value = match self.rng.u8(..10) {
                0 => {
                    let cursor = self.cursor();
                    self.line(format!("OpStore @cursor {cursor}"));
                    continue;
                }
                1 => {
                    let (to, from) = (self.scalar(), self.element(3));
                    self.line(format!("OpCopyMemory {to} {from}"));
                    continue;
                }
                2 | 3 if self.func + 1 < self.functions => {
                    let callee = self.rng.usize(self.func + 1..self.functions);
                    let (cursor, scalar, value) = (self.cursor(), self.scalar(), self.value());
                    self.op(format!("OpFunctionCall %uint %f{callee} {cursor} {scalar} {value}"))
                }
                4 => self.value(),
                _ => {
                    let (op, left, right) = (
                        self.pick(&["IAdd", "IAdd", "ISub", "IMul", "BitwiseXor"]),
                        self.value(),
                        self.value(),
                    );
                    self.op(format!("Op{op} %uint {left} {right}"))
                }
            };
            let pointer = self.pointer();
            self.line(format!("OpStore {pointer} {value}"));
            self.values.push(value);
        }
    }
}
