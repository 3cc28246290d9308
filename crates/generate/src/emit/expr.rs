//! Expressions.

use super::{Emitter, Id, spaced};
use crate::ast::{Expr, Kind, Storage};
use crate::types::{F32, Ty};

const SUBGROUP: u32 = 3;

/// What `OpSpecConstantOp` may hold in a shader, of the opcodes that we generate without a guard.
const SPEC_OPS: &str = "OpIAdd OpISub OpIMul OpSNegate OpNot OpBitwiseAnd OpBitwiseOr OpBitwiseXor OpIEqual \
    OpINotEqual OpULessThan OpSLessThan OpUGreaterThanEqual OpLogicalAnd OpLogicalOr OpLogicalNot \
    OpShiftLeftLogical OpShiftRightArithmetic OpSelect OpCompositeExtract OpVectorShuffle";

impl Emitter<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Id {
        let args = &expr.args;
        match &expr.kind {
            Kind::Constant(0) if expr.style > 200 && !expr.pinned => {
                let ty = self.ty(&expr.ty);
                self.declare_constant(format!("OpConstantNull {ty}"), false)
            }
            Kind::Constant(payload) => self.constant(&expr.ty, *payload),
            Kind::SpecConstant { id, default } => self.spec_constant(expr.ty.scalar(), *id, *default),
            Kind::Undefined => self.op("OpUndef", &expr.ty, &[]),
            Kind::Op(opcode, before, literals) => self.operation(expr, opcode, before, literals),
            Kind::Place(_) => self.load(expr, 0),
            Kind::Atomic { opcode, semantics } => self.atomic(opcode, *semantics, &args[0], &args[1]),
            Kind::Neighbour { distance } => self.load_between_barriers(&args[0], *distance),
            Kind::Broadcast(mailbox) => self.broadcast(*mailbox, &args[0]),
            Kind::Call(callee) => self.call(*callee, args),
            Kind::Choose => self.choose(&args[0], &args[1], &args[2]),
            Kind::ShortCircuit { decided_by } => self.short_circuit(*decided_by, &args[0], &args[1]),
            Kind::Sample { implicit_lod } => self.sample(expr, *implicit_lod),
            Kind::Slot => self.slot(),
        }
    }

    fn operation(&mut self, expr: &Expr, opcode: &str, before: &str, literals: &[u32]) -> Id {
        let args: Vec<Id> = expr.args.iter().map(|arg| self.expr(arg)).collect();
        let operands = spaced(&args) + &spaced(literals);
        let ty = self.ty(&expr.ty);
        if expr.style & 3 != 1 && args.iter().all(|arg| self.constants.contains_key(arg)) {
            let is_spec = args.iter().any(|arg| self.constants[arg]);
            if opcode == "OpCompositeConstruct" && args.len() as u32 == expr.ty.part_count() {
                let opcode = if is_spec { "OpSpecConstantComposite" } else { "OpConstantComposite" };
                return self.declare_constant(format!("{opcode} {ty}{operands}"), is_spec);
            }
            if is_spec && SPEC_OPS.split(' ').any(|allowed| allowed == opcode) {
                return self
                    .declare_constant(format!("OpSpecConstantOp {ty} {}{operands}", &opcode[2..]), true);
            }
        }
        let before = if opcode == "OpExtInst" {
            format!(" %glsl {before}")
        } else if let Some(name) = opcode.strip_prefix("OpGroupNonUniform") {
            self.capabilities.insert(match name {
                "Elect" => "GroupNonUniform",
                "All" | "Any" | "AllEqual" => "GroupNonUniformVote",
                "Ballot" | "BroadcastFirst" => "GroupNonUniformBallot",
                _ => "GroupNonUniformArithmetic",
            });
            format!(" {} {before}", self.uint(SUBGROUP))
        } else {
            String::new()
        };
        let id = self.instruction(opcode, ty, &(before + &operands));
        if expr.style > 230 && matches!(opcode, "OpFAdd" | "OpFSub" | "OpFMul" | "OpFDiv") {
            self.decorate(id, "NoContraction");
        }
        id
    }

    fn call(&mut self, callee: usize, args: &[Expr]) -> Id {
        let function = &self.program.functions[callee];
        self.is_called[callee] = true;
        let mut operands = format!(" %f{callee}");
        for (arg, &parameter) in args.iter().zip(&function.parameters) {
            let id = match self.program.variables[parameter].storage {
                Storage::PointerParameter => self.address(arg, 0).expect("only whole variables are passed"),
                _ => self.expr(arg),
            };
            operands += &format!(" {id}");
        }
        let ty = self.result_type(function);
        self.instruction("OpFunctionCall", ty, &operands)
    }

    fn sample(&mut self, expr: &Expr, implicit_lod: bool) -> Id {
        let coordinate = self.expr(&expr.args[0]);
        let float = Ty::Lanes(F32, 1);
        let texel = self.ty(&float);
        let image = self.intern(format!("OpTypeImage {texel} 2D 0 0 0 1 Unknown"));
        let sampler = self.intern("OpTypeSampler".into());
        let handles = [(0, image), (1, sampler)].map(|(binding, ty)| {
            let variable = self.handle(binding, ty);
            self.instruction("OpLoad", ty, &spaced(&[variable]))
        });
        let combined = self.intern(format!("OpTypeSampledImage {image}"));
        let texture = self.instruction("OpSampledImage", combined, &spaced(&handles));
        if implicit_lod {
            return self.op("OpImageSampleImplicitLod", &expr.ty, &[texture, coordinate]);
        }
        let (ty, lod) = (self.ty(&expr.ty), self.constant(&float, 0));
        self.instruction("OpImageSampleExplicitLod", ty, &format!(" {texture} {coordinate} Lod {lod}"))
    }
}
