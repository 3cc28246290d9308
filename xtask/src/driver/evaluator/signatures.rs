//! Finds the operand types that the evaluator takes for each opcode, and writes a shader for each.

use std::collections::HashSet;
use std::fmt::Write;

use spirhone_ir::eval::{self, LaneOp, Unknown};
use spirhone_ir::{Lanes, Scalar, Shape};
use spirhone_spirv::Op;

const SCALARS: [Scalar; 8] =
    [Scalar::I32, Scalar::F32, Scalar::Bool, Scalar::I8, Scalar::I16, Scalar::I64, Scalar::F16, Scalar::F64];

/// Invocations in a workgroup.
pub const GROUP: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Signature {
    pub op: Op,
    /// Two for an instruction that gives a struct.
    pub results: Vec<Shape>,
    pub args: Vec<Shape>,
}

pub fn name(shape: Shape) -> String {
    match (shape.rows, shape.columns) {
        (1, 1) => format!("{:?}", shape.scalar),
        (rows, 1) => format!("{:?}x{rows}", shape.scalar),
        (rows, columns) => format!("{:?}x{rows}x{columns}", shape.scalar),
    }
}

fn shapes_of(scalar: Scalar) -> impl Iterator<Item = Shape> {
    let matrices = [(2, 2), (3, 3), (4, 4), (2, 3), (3, 2)].into_iter().filter(move |_| scalar.is_float());
    (1..=4).map(|rows| (rows, 1)).chain(matrices).map(move |(rows, columns)| Shape { scalar, rows, columns })
}

/// Every combination of scalar types that the evaluator takes for the opcode, in one shape or a few.
pub fn signatures(op: Op) -> Vec<Signature> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let word = Shape::scalar(Scalar::I32);
    for a in SCALARS.into_iter().flat_map(shapes_of) {
        let others: Vec<Shape> =
            shapes_of(a.scalar).chain(SCALARS.map(|scalar| Shape { scalar, ..a })).collect();
        let mut lists = vec![vec![a], vec![a, a, a], vec![a, word, word], vec![a, a, word, word]];
        lists.extend(others.iter().flat_map(|&b| [vec![a, b], vec![b, a, a]]));
        lists.extend(SCALARS.map(|scalar| vec![a, a, Shape::scalar(scalar)]));
        let vectors =
            SCALARS.into_iter().flat_map(|scalar| [1, 2, 4].map(|rows| Shape::vector(scalar, rows)));
        let mut results: Vec<Vec<Shape>> =
            others.iter().copied().chain(vectors).map(|shape| vec![shape]).collect();
        if eval::supports_pair(op) {
            results = vec![vec![a, a], vec![a, Shape { scalar: Scalar::I32, ..a }]];
        }
        for (args, results) in
            lists.iter().flat_map(|args| results.iter().map(move |results| (args, results)))
        {
            let values: Vec<Lanes> = args.iter().map(|&shape| Lanes::splat(shape, 0)).collect();
            let signature = || Signature { op, results: results.clone(), args: args.clone() };
            if apply(op, results, &values) == Err(Unknown::Unsupported) {
                continue;
            }
            // Shapes matter only where lanes interact, and there one type is enough to try them all.
            let shape_matters = !LaneOp::supports(op) && a.scalar == Scalar::F32 || op == Op::Bitcast;
            let key = |shape: &Shape| {
                if shape_matters { *shape } else { Shape::vector(shape.scalar, 1 + shape.columns.min(2)) }
            };
            // Some of these are valid only on vectors, so a scalar must not stand for all.
            let is_scalar = a.count() == 1 && (!LaneOp::supports(op) || op == Op::VectorTimesScalar);
            if seen.insert((is_scalar, results.iter().chain(args).map(key).collect::<Vec<_>>())) {
                found.push(signature());
            }
        }
    }
    found
}

pub fn apply(op: Op, results: &[Shape], args: &[Lanes]) -> Result<Vec<Lanes>, Unknown> {
    match *results {
        [first, second] => eval::evaluate_pair(op, [first, second], args).map(Vec::from),
        _ => eval::evaluate(op, results[0], args).map(|lanes| vec![lanes]),
    }
}

impl Signature {
    pub fn label(&self) -> String {
        let list = |shapes: &[Shape]| shapes.iter().map(|&shape| name(shape)).collect::<Vec<_>>().join(", ");
        format!("{}({}) -> {}", self.op.name(), list(&self.args), list(&self.results))
    }

    pub fn argument_lanes(&self) -> usize {
        self.args.iter().map(|shape| shape.count()).sum()
    }

    /// Each invocation has a record of 64-bit lanes in the one buffer: its operands, then its results.
    pub fn record_lanes(&self) -> usize {
        self.argument_lanes() + self.results.iter().map(|shape| shape.count()).sum::<usize>()
    }

    pub fn shader(&self) -> String {
        let mut shader = Shader::default();
        let args: Vec<String> = self.args.iter().map(|&shape| shader.read(shape)).collect();
        let mut operands = args.join(" ");
        if self.op.name().contains("Dot") && self.args[0] == Shape::scalar(Scalar::I32) {
            operands += " PackedVectorFormat4x8Bit";
        }
        let members: Vec<String> = self.results.iter().map(|&shape| shader.ty(shape)).collect();
        let ty = if members.len() == 2 {
            shader.declare("pair", format!("OpTypeStruct {}", members.join(" ")))
        } else {
            members[0].clone()
        };
        let result = match self.op.is_glsl() {
            true => shader.emit(format!("OpExtInst {ty} %glsl {} {operands}", self.op.name())),
            false => shader.emit(format!("{} {ty} {operands}", self.op.name())),
        };
        for (index, &shape) in self.results.iter().enumerate() {
            shader.write(&result, (members.len() == 2).then_some(index).into_iter().collect(), shape);
        }
        let controls: String = [16, 32, 64].map(|bits| {
            format!("OpExecutionMode %main SignedZeroInfNanPreserve {bits}\nOpExecutionMode %main RoundingModeRTE {bits}\n")
        }).concat();
        let Shader { globals, code, lanes, .. } = shader;
        let capabilities = "Shader Int8 Int16 Int64 Float16 Float64 SignedZeroInfNanPreserve RoundingModeRTE \
            DotProduct DotProductInputAll DotProductInput4x8Bit DotProductInput4x8BitPacked";
        let mut header: String =
            capabilities.split(' ').map(|name| format!("OpCapability {name}\n")).collect();
        if self.op == Op::FmaKHR {
            header += "OpCapability FMAKHR\nOpExtension \"SPV_KHR_fma\"\n";
        }
        format!(
            "{header}%glsl = OpExtInstImport \"GLSL.std.450\"
             OpMemoryModel Logical GLSL450
             OpEntryPoint GLCompute %main \"main\" %invocation %buffer
             OpExecutionMode %main LocalSize {GROUP} 1 1
             {controls}OpDecorate %invocation BuiltIn GlobalInvocationId
             OpDecorate {result} NoContraction
             OpDecorate %lanes ArrayStride 8
             OpDecorate %block Block
             OpMemberDecorate %block 0 Offset 0
             OpDecorate %buffer DescriptorSet 0
             OpDecorate %buffer Binding 0
             %I32 = OpTypeInt 32 0
             %I32x3 = OpTypeVector %I32 3
             %I64 = OpTypeInt 64 0
             %void = OpTypeVoid
             %action = OpTypeFunction %void
             %lanes = OpTypeRuntimeArray %I64
             %block = OpTypeStruct %lanes
             %to_block = OpTypePointer StorageBuffer %block
             %to_lane = OpTypePointer StorageBuffer %I64
             %to_id = OpTypePointer Input %I32x3
             %buffer = OpVariable %to_block StorageBuffer
             %invocation = OpVariable %to_id Input
             %stride = OpConstant %I32 {lanes}
             %zero = OpConstant %I64 0
             %one = OpConstant %I64 1
             {globals}%main = OpFunction %void None %action
             %entry = OpLabel
             %id = OpLoad %I32x3 %invocation
             %x = OpCompositeExtract %I32 %id 0
             %record = OpIMul %I32 %x %stride
             {code}OpReturn
             OpFunctionEnd"
        )
    }
}

#[derive(Default)]
struct Shader {
    globals: String,
    declared: HashSet<String>,
    code: String,
    values: usize,
    lanes: usize,
}

fn bits_of(scalar: Scalar) -> Shape {
    Shape::scalar(
        *SCALARS.iter().find(|it| it.is_int() && it.bits() == scalar.bits()).unwrap_or(&Scalar::I64),
    )
}

impl Shader {
    fn declare(&mut self, name: &str, definition: String) -> String {
        if !["I32", "I32x3", "I64"].contains(&name) && self.declared.insert(name.into()) {
            writeln!(self.globals, "%{name} = {definition}").unwrap();
        }
        format!("%{name}")
    }

    fn ty(&mut self, shape: Shape) -> String {
        let definition = match (shape.rows, shape.columns, shape.scalar) {
            (1, 1, Scalar::Bool) => "OpTypeBool".into(),
            (1, 1, scalar) if scalar.is_float() => format!("OpTypeFloat {}", scalar.bits()),
            (1, 1, scalar) => format!("OpTypeInt {} 0", scalar.bits()),
            (rows, 1, scalar) => format!("OpTypeVector {} {rows}", self.ty(Shape::scalar(scalar))),
            (rows, columns, scalar) => {
                format!("OpTypeMatrix {} {columns}", self.ty(Shape::vector(scalar, rows)))
            }
        };
        self.declare(&name(shape), definition)
    }

    fn emit(&mut self, instruction: String) -> String {
        self.values += 1;
        writeln!(self.code, "%v{} = {instruction}", self.values).unwrap();
        format!("%v{}", self.values)
    }

    fn convert(&mut self, opcode: &str, to: Shape, operands: String) -> String {
        let ty = self.ty(to);
        self.emit(format!("{opcode} {ty} {operands}"))
    }

    fn next_lane(&mut self) -> String {
        let offset = self.declare(&format!("lane{}", self.lanes), format!("OpConstant %I32 {}", self.lanes));
        self.lanes += 1;
        let index = self.emit(format!("OpIAdd %I32 %record {offset}"));
        self.emit(format!("OpAccessChain %to_lane %buffer %lane0 {index}"))
    }

    fn read(&mut self, shape: Shape) -> String {
        if shape.count() > 1 {
            let (part, count) = parts(shape);
            let parts: Vec<String> = (0..count).map(|_| self.read(part)).collect();
            return self.convert("OpCompositeConstruct", shape, parts.join(" "));
        }
        let pointer = self.next_lane();
        let mut value = self.emit(format!("OpLoad %I64 {pointer}"));
        if shape.scalar == Scalar::Bool {
            return self.convert("OpINotEqual", shape, value + " %zero");
        }
        if shape.scalar.bits() < 64 {
            value = self.convert("OpUConvert", bits_of(shape.scalar), value);
        }
        if shape.scalar.is_float() { self.convert("OpBitcast", shape, value) } else { value }
    }

    fn write(&mut self, whole: &str, path: Vec<usize>, shape: Shape) {
        if shape.count() > 1 {
            let (part, count) = parts(shape);
            return (0..count).for_each(|index| self.write(whole, [&path[..], &[index]].concat(), part));
        }
        let indices: String = path.iter().map(|index| format!(" {index}")).collect();
        let mut value = self.convert(
            if path.is_empty() { "OpCopyObject" } else { "OpCompositeExtract" },
            shape,
            format!("{whole}{indices}"),
        );
        if shape.scalar.is_float() {
            value = self.convert("OpBitcast", bits_of(shape.scalar), value);
        }
        value = match shape.scalar.bits() {
            1 => self.emit(format!("OpSelect %I64 {value} %one %zero")),
            64 => value,
            _ => self.emit(format!("OpUConvert %I64 {value}")),
        };
        let pointer = self.next_lane();
        writeln!(self.code, "OpStore {pointer} {value}").unwrap();
    }
}

/// The shape and the number of a matrix's columns or of a vector's components.
fn parts(shape: Shape) -> (Shape, usize) {
    match shape.columns {
        1 => (Shape::scalar(shape.scalar), shape.rows.into()),
        columns => (Shape::vector(shape.scalar, shape.rows), columns.into()),
    }
}
