//! Extended instruction sets.

use crate::generated::ext_sets::instructions;
use crate::{Enumerant, Operand, OperandKind, Quantifier};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExtSet {
    Glsl,
    OpenCl,
    /// `NonSemantic.Shader.DebugInfo.100` and its later versions.
    ShaderDebugInfo,
    OpenClDebugInfo,
    DebugInfo,
    DebugPrintf,
    DebugBreak,
    ClspvReflection,
    VkspReflection,
    AmdGcnShader,
    AmdShaderBallot,
    AmdExplicitVertexParameter,
    AmdTrinaryMinMax,
    ArmMotionEngine,
    Tosa,
    OtherNonSemantic,
    Unknown,
}

const ANY_IDS: &[Operand] = &[Operand { kind: OperandKind::IdRef, quantifier: Quantifier::Variadic }];

impl ExtSet {
    /// The set that an `OpExtInstImport` names.
    pub fn from_name(name: &str) -> ExtSet {
        match name {
            "GLSL.std.450" => Self::Glsl,
            "OpenCL.std" => Self::OpenCl,
            "OpenCL.DebugInfo.100" => Self::OpenClDebugInfo,
            "DebugInfo" => Self::DebugInfo,
            "NonSemantic.DebugPrintf" => Self::DebugPrintf,
            "NonSemantic.DebugBreak" => Self::DebugBreak,
            "SPV_AMD_gcn_shader" => Self::AmdGcnShader,
            "SPV_AMD_shader_ballot" => Self::AmdShaderBallot,
            "SPV_AMD_shader_explicit_vertex_parameter" => Self::AmdExplicitVertexParameter,
            "SPV_AMD_shader_trinary_minmax" => Self::AmdTrinaryMinMax,
            "Arm.MotionEngine.100" => Self::ArmMotionEngine,
            "TOSA.001000.1" => Self::Tosa,
            _ if name.starts_with("NonSemantic.Shader.DebugInfo.") => Self::ShaderDebugInfo,
            _ if name.starts_with("NonSemantic.ClspvReflection.") => Self::ClspvReflection,
            _ if name.starts_with("NonSemantic.VkspReflection") => Self::VkspReflection,
            _ if name.starts_with("NonSemantic.") => Self::OtherNonSemantic,
            _ => Self::Unknown,
        }
    }

    pub fn is_non_semantic(self) -> bool {
        use ExtSet::*;
        matches!(
            self,
            ShaderDebugInfo | DebugPrintf | DebugBreak | ClspvReflection | VkspReflection | OtherNonSemantic
        )
    }

    pub fn instruction(self, number: u32) -> Option<&'static Enumerant> {
        Enumerant::by_value(instructions(self), number)
    }

    pub fn instruction_named(self, name: &str) -> Option<&'static Enumerant> {
        Enumerant::by_name(instructions(self), name)
    }

    pub fn instruction_name(self, number: u32) -> Option<&'static str> {
        self.instruction(number).map(Enumerant::name)
    }

    /// The operands after the set and the number.
    pub fn operands(self, number: u32) -> Option<&'static [Operand]> {
        // Non-semantic instructions take only ids, and later versions of a set append to them.
        if self.is_non_semantic() {
            Some(ANY_IDS)
        } else {
            self.instruction(number).map(Enumerant::parameters)
        }
    }
}
