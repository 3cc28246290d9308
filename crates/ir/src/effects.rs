//! The effects table: what each instruction reads and writes, and where it may go.
//!
//! An instruction that is not listed reads and writes all memory and stays where it is.

use bitflags::bitflags;
use spirhone_spirv::{Class, ExtSet, Op};

use crate::{Id, Module};

bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Props: u8 {
        /// May go if its result is unused, unless it reads volatile memory.
        const REMOVABLE = 1 << 0;
        /// Its result depends on its operands alone, and on its neighbours' if it is convergent.
        const PURE = 1 << 1;
        /// May run where it did not before, whatever its operands are.
        const SPECULATABLE = 1 << 2;
        /// Depends on which invocations run it together, so it never changes its control flow.
        const CONVERGENT = 1 << 3;
        /// Lane `i` of the result depends on lane `i` of each vector operand, and on the scalar ones.
        const LANEWISE = 1 << 4;
        /// Its first two operands may be swapped.
        const COMMUTATIVE = 1 << 5;
        const TERMINATOR = 1 << 6;
    }
}

/// How an instruction touches memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    None,
    /// Reads all that its first argument points to.
    Load,
    /// Writes its second argument to where its first points.
    Store,
    /// Writes all that its first argument points to, from where its second points.
    Copy,
    /// Reads some of the objects that its pointer arguments point into.
    ReadsArgs,
    /// Reads and writes some of the objects that its pointer arguments point into.
    UpdatesArgs,
    /// Updates where its first argument points. The third and, in a compare-exchange, the fourth
    /// are memory semantics.
    Atomic,
    /// Its last argument is the memory semantics.
    MemoryBarrier,
    ControlBarrier,
    ReadsImage,
    WritesImage,
    /// Reads the outputs and leaves them undefined.
    EmitsVertex,
    /// Ends the invocation, or its writes to memory. What it wrote before stays.
    Discards,
    /// Does what its callee does.
    Call,
    /// May read and write all memory that it can reach.
    Opaque,
}

/// The operand types that the verifier asks of an arithmetic instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Typing {
    Other,
    /// The result and all operands are floats of one type.
    Float,
    /// The result and all operands are integers of one shape.
    Int,
    Bool,
    /// Integers with one lane count; the first operand has the result's width.
    Shift,
    FloatTest,
    IntTest,
    /// The first operand has the result's lane count.
    Conversion,
}

#[derive(Clone, Copy, Debug)]
pub struct Effects {
    pub props: Props,
    pub access: Access,
    pub typing: Typing,
    /// A rough count of a GPU's instructions, for each lane of the result.
    pub cost: u8,
}

impl Effects {
    #[inline]
    pub const fn has(self, props: Props) -> bool {
        self.props.contains(props)
    }

    const fn and(self, props: Props) -> Self {
        Self { props: self.props.union(props), ..self }
    }

    const fn costing(self, cost: u8) -> Self {
        Self { cost, ..self }
    }
}

const fn pinned(access: Access) -> Effects {
    Effects { props: Props::empty(), access, typing: Typing::Other, cost: 4 }
}

const fn removable(access: Access) -> Effects {
    pinned(access).and(Props::REMOVABLE)
}

const fn lanewise(typing: Typing) -> Effects {
    Effects { typing, ..TOTAL.and(Props::LANEWISE) }
}

const fn commutative(typing: Typing) -> Effects {
    lanewise(typing).and(Props::COMMUTATIVE)
}

/// Pure, but undefined behaviour for some operands.
const PARTIAL: Effects = removable(Access::None).and(Props::PURE).costing(1);
const TOTAL: Effects = PARTIAL.and(Props::SPECULATABLE);
const MOVE: Effects = TOTAL.costing(0);
const DERIVATIVE: Effects = PARTIAL.and(Props::CONVERGENT);
const GROUP: Effects = removable(Access::None).and(Props::CONVERGENT);

#[rustfmt::skip]
const fn classify(op: Op) -> Effects {
    use Op::*;
    use Typing::{Bool, Conversion, Float, FloatTest, Int, IntTest, Other, Shift};
    match op {
        Nop | Undef | Phi | Variable | UntypedVariableKHR => removable(Access::None).costing(0),
        CompositeConstruct | CompositeConstructReplicateEXT | CompositeExtract | CompositeInsert | VectorShuffle
        | CopyLogical | Transpose => MOVE,
        CopyObject => MOVE.and(Props::LANEWISE),
        // An index out of bounds harms only the access, unless the chain promises otherwise.
        AccessChain => MOVE,
        InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain | UntypedAccessChainKHR
        | UntypedInBoundsAccessChainKHR | UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR
        | RawAccessChainNV | ImageTexelPointer | SampledImage | Image => PARTIAL.costing(0),
        VectorExtractDynamic | VectorInsertDynamic | ArrayLength | UntypedArrayLengthKHR | PtrEqual | PtrNotEqual
        | PtrDiff | ConvertPtrToU | ConvertUToPtr | PtrCastToGeneric | GenericCastToPtr | GenericCastToPtrExplicit
        | SizeOf | ConvertUToAccelerationStructureKHR | CooperativeMatrixLengthKHR | CooperativeMatrixLengthNV
        | CreateTensorLayoutNV | TensorLayoutSetDimensionNV | TensorLayoutSetStrideNV | TensorLayoutSliceNV
        | TensorLayoutSetClampValueNV | TensorLayoutSetBlockSizeNV | CreateTensorViewNV | TensorViewSetDimensionNV
        | TensorViewSetStrideNV | TensorViewSetClipNV | SDotAccSat | UDotAccSat | SUDotAccSat | ExpectKHR => PARTIAL,

        FAdd | FMul => commutative(Float),
        FSub | FNegate | FmaKHR | GlslRound | GlslRoundEven | GlslTrunc | GlslFAbs | GlslFSign | GlslFloor | GlslCeil
        | GlslFract | GlslRadians | GlslDegrees | GlslFMin | GlslFMax | GlslNMin | GlslNMax | GlslStep | GlslFma
        | QuantizeToF16 => lanewise(Float),
        GlslFClamp | GlslNClamp | GlslFMix => lanewise(Float).costing(2),
        FDiv | GlslSin | GlslCos | GlslExp | GlslLog | GlslExp2 | GlslLog2 | GlslSqrt | GlslInverseSqrt => {
            lanewise(Float).costing(4)
        }
        FRem | FMod | GlslSmoothStep | GlslPow | GlslTan | GlslAsin | GlslAcos | GlslAtan | GlslAtan2 | GlslSinh
        | GlslCosh | GlslTanh | GlslAsinh | GlslAcosh | GlslAtanh => lanewise(Float).costing(8),
        IAdd | IMul | BitwiseOr | BitwiseXor | BitwiseAnd | GlslUMin | GlslSMin | GlslUMax | GlslSMax => commutative(Int),
        ISub | SNegate | Not | BitReverse | GlslSAbs | GlslSSign | GlslUClamp | GlslSClamp => lanewise(Int),
        // Division by zero is undefined behaviour.
        UDiv | SDiv | UMod | SRem | SMod => Effects { typing: Int, ..PARTIAL.and(Props::LANEWISE).costing(8) },
        ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => lanewise(Shift),
        LogicalEqual | LogicalNotEqual | LogicalOr | LogicalAnd => commutative(Bool),
        LogicalNot => lanewise(Bool),
        IEqual | INotEqual => commutative(IntTest),
        UGreaterThan | SGreaterThan | UGreaterThanEqual | SGreaterThanEqual | ULessThan | SLessThan | ULessThanEqual
        | SLessThanEqual => lanewise(IntTest),
        FOrdEqual | FUnordEqual | FOrdNotEqual | FUnordNotEqual | LessOrGreater | Ordered | Unordered => {
            commutative(FloatTest)
        }
        FOrdLessThan | FUnordLessThan | FOrdGreaterThan | FUnordGreaterThan | FOrdLessThanEqual | FUnordLessThanEqual
        | FOrdGreaterThanEqual | FUnordGreaterThanEqual | IsNan | IsInf | IsFinite | IsNormal | SignBitSet => {
            lanewise(FloatTest)
        }
        ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | UConvert | SConvert | FConvert | SatConvertSToU
        | SatConvertUToS | BitCount | GlslFindILsb | GlslFindSMsb | GlslFindUMsb | GlslLdexp | BitFieldInsert
        | BitFieldSExtract | BitFieldUExtract | VectorTimesScalar => lanewise(Conversion),
        Select => lanewise(Other),
        Bitcast => MOVE,
        Dot => TOTAL.and(Props::COMMUTATIVE).costing(4),
        Any | All | MatrixTimesScalar | OuterProduct | IAddCarry | ISubBorrow | UMulExtended | SMulExtended | SDot
        | UDot | SUDot | GlslModfStruct | GlslFrexpStruct | GlslCross | GlslPackDouble2x32 | GlslUnpackDouble2x32
        | ImageSparseTexelsResident => TOTAL.costing(2),
        VectorTimesMatrix | MatrixTimesVector | MatrixTimesMatrix | GlslNormalize | GlslFaceForward | GlslReflect
        | GlslPackSnorm4x8 | GlslPackUnorm4x8 | GlslPackSnorm2x16 | GlslPackUnorm2x16 | GlslPackHalf2x16
        | GlslUnpackSnorm2x16 | GlslUnpackUnorm2x16 | GlslUnpackHalf2x16 | GlslUnpackSnorm4x8 | GlslUnpackUnorm4x8
        | FDot2MixAcc32VALVE | FDot2MixAcc16VALVE | FDot4MixAcc32VALVE => TOTAL.costing(4),
        GlslLength | GlslDistance | GlslRefract | GlslDeterminant | GlslMatrixInverse => TOTAL.costing(10),

        // Nothing writes a sampled image during a draw or dispatch.
        ImageSampleExplicitLod | ImageSampleDrefExplicitLod | ImageSampleProjExplicitLod
        | ImageSampleProjDrefExplicitLod | ImageFetch | ImageGather | ImageDrefGather | ImageSparseSampleExplicitLod
        | ImageSparseSampleDrefExplicitLod | ImageSparseFetch | ImageSparseGather | ImageSparseDrefGather
        | FragmentMaskFetchAMD | FragmentFetchAMD => PARTIAL.costing(16),
        ImageQueryFormat | ImageQueryOrder | ImageQuerySizeLod | ImageQuerySize | ImageQueryLevels
        | ImageQuerySamples => PARTIAL.costing(4),
        ImageSampleImplicitLod | ImageSampleDrefImplicitLod | ImageSampleProjImplicitLod
        | ImageSampleProjDrefImplicitLod | ImageSparseSampleImplicitLod | ImageSparseSampleDrefImplicitLod
        | ImageQueryLod => DERIVATIVE.costing(16),
        DPdx | DPdy | Fwidth | DPdxFine | DPdyFine | FwidthFine | DPdxCoarse | DPdyCoarse | FwidthCoarse => {
            Effects { typing: Float, ..DERIVATIVE.and(Props::LANEWISE).costing(2) }
        }
        // Inputs do not change, but hardware may interpolate with derivatives.
        GlslInterpolateAtCentroid | GlslInterpolateAtSample | GlslInterpolateAtOffset => DERIVATIVE.costing(4),
        SubgroupBallotKHR | SubgroupFirstInvocationKHR | SubgroupAllKHR | SubgroupAnyKHR | SubgroupAllEqualKHR
        | SubgroupReadInvocationKHR | GroupNonUniformRotateKHR | CooperativeMatrixMulAddKHR
        | CooperativeMatrixMulAddNV | CooperativeMatrixConvertUseEXT | CooperativeMatrixTransposeNV => GROUP,
        IsHelperInvocationEXT | FreezeKHR => removable(Access::None),
        ReadClockKHR | AssumeTrueKHR => pinned(Access::None),

        Load => removable(Access::Load),
        Store => pinned(Access::Store),
        CopyMemory => pinned(Access::Copy),
        ImageRead | ImageSparseRead => removable(Access::ReadsImage).costing(16),
        ImageWrite => pinned(Access::WritesImage),
        CooperativeMatrixLoadKHR | CooperativeMatrixLoadNV => removable(Access::ReadsArgs).and(Props::CONVERGENT),
        CooperativeMatrixStoreKHR | CooperativeMatrixStoreNV => pinned(Access::UpdatesArgs).and(Props::CONVERGENT),
        GlslModf | GlslFrexp | LifetimeStart | LifetimeStop => pinned(Access::UpdatesArgs),
        RayQueryGetIntersectionTypeKHR | RayQueryGetIntersectionTKHR | RayQueryGetIntersectionInstanceIdKHR
        | RayQueryGetIntersectionInstanceCustomIndexKHR | RayQueryGetIntersectionGeometryIndexKHR
        | RayQueryGetIntersectionPrimitiveIndexKHR | RayQueryGetIntersectionBarycentricsKHR
        | RayQueryGetIntersectionFrontFaceKHR | RayQueryGetIntersectionObjectToWorldKHR
        | RayQueryGetIntersectionWorldToObjectKHR | RayQueryGetWorldRayDirectionKHR | RayQueryGetWorldRayOriginKHR
        | RayQueryGetRayTMinKHR | RayQueryGetRayFlagsKHR => removable(Access::ReadsArgs),
        MemoryBarrier => pinned(Access::MemoryBarrier),
        ControlBarrier => pinned(Access::ControlBarrier).and(Props::CONVERGENT),
        EmitVertex | EmitStreamVertex | EndPrimitive | EndStreamPrimitive => pinned(Access::EmitsVertex),
        DemoteToHelperInvocation => pinned(Access::Discards),
        FunctionCall => pinned(Access::Call).and(Props::CONVERGENT),

        Branch | BranchConditional | Switch | Return | ReturnValue | Unreachable => {
            pinned(Access::None).and(Props::TERMINATOR)
        }
        Kill | TerminateInvocation => pinned(Access::Discards).and(Props::TERMINATOR),
        IgnoreIntersectionKHR | TerminateRayKHR | EmitMeshTasksEXT | AbortKHR => {
            pinned(Access::Opaque).and(Props::TERMINATOR)
        }
        _ => match op.info().class {
            Class::Atomic => pinned(Access::Atomic),
            Class::NonUniform => GROUP,
            _ => OPAQUE,
        },
    }
}

const OPAQUE: Effects = pinned(Access::Opaque).and(Props::CONVERGENT);

static TABLE: [Effects; Op::COUNT] = {
    let mut table = [OPAQUE; Op::COUNT];
    let mut index = 0;
    while index < Op::COUNT {
        table[index] = classify(Op::ALL[index]);
        index += 1;
    }
    table
};

/// The effects of an opcode. For `OpExtInst`, ask [`Module::effects`].
#[inline]
pub fn effects(op: Op) -> Effects {
    TABLE[op as usize]
}

impl Module {
    #[inline]
    pub fn effects(&self, id: Id) -> Effects {
        match self.op(id) {
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.extended_effects(id),
            op => effects(op),
        }
    }

    /// Whether an instruction other than a call or a debug record may have a function as an operand.
    #[inline]
    pub fn may_take_function(&self, id: Id) -> bool {
        effects(self.op(id)).access == Access::Opaque
    }

    fn extended_effects(&self, id: Id) -> Effects {
        if self[id].is_debug_record() {
            return pinned(Access::None).costing(0);
        }
        let takes_pointer =
            || self.args(id)[1..].iter().any(|&arg| self.storage_class(self.ty(arg)).is_some());
        match self.ext_set(id) {
            ExtSet::OpenCl if !takes_pointer() => PARTIAL.costing(4),
            // Such as `DebugPrintf`: it must run, and changes no memory.
            set if set.is_non_semantic() => pinned(Access::ReadsArgs),
            _ => OPAQUE,
        }
    }
}
