//! Removes the capabilities, extensions and imports that a module does not use.
//!
//! The grammar tells only part of what needs a capability; the rest is prose in the specifications. So
//! only those on the lists here can go, for which [`needs`] knows every use.

mod needs;

use rustc_hash::FxHashSet;
use spirhone_ir::Module;
use spirhone_spirv::{Capability, OperandKind};

use needs::Needs;

#[rustfmt::skip]
const TRIMMABLE: &[Capability] = {
    use Capability as C;
    &[
        // The grammar has every use of these.
        C::Matrix, C::Geometry, C::Tessellation, C::ClipDistance, C::CullDistance, C::SampleRateShading, C::Groups,
        C::SampledRect, C::Sampled1D, C::SampledBuffer, C::InputAttachment, C::SparseResidency, C::MinLod,
        C::StorageImageExtendedFormats, C::ImageQuery, C::DerivativeControl, C::InterpolationFunction,
        C::TransformFeedback, C::GeometryStreams, C::MultiViewport, C::ShaderLayer, C::ShaderViewportIndex,
        C::ShaderViewportIndexLayerEXT, C::DrawParameters, C::DeviceGroup, C::MultiView, C::StencilExportEXT,
        C::GroupNonUniformVote, C::GroupNonUniformArithmetic, C::GroupNonUniformBallot, C::GroupNonUniformShuffle,
        C::GroupNonUniformShuffleRelative, C::GroupNonUniformClustered, C::GroupNonUniformQuad,
        C::GroupNonUniformPartitionedEXT, C::GroupNonUniformRotateKHR, C::QuadControlKHR,
        C::DenormPreserve, C::DenormFlushToZero, C::SignedZeroInfNanPreserve, C::RoundingModeRTE, C::RoundingModeRTZ,
        C::FloatControls2, C::FMAKHR, C::FragmentShadingRateKHR, C::FragmentBarycentricKHR, C::FragmentFullyCoveredEXT,
        C::FragmentShaderSampleInterlockEXT, C::FragmentShaderPixelInterlockEXT,
        C::FragmentShaderShadingRateInterlockEXT, C::ComputeDerivativeGroupQuadsKHR, C::ComputeDerivativeGroupLinearKHR,
        C::DemoteToHelperInvocation, C::ShaderClockKHR, C::ShaderNonUniform, C::MeshShadingEXT, C::RayQueryKHR,
        C::RayTracingKHR, C::PhysicalStorageBufferAddresses, C::CooperativeMatrixKHR, C::ReplicatedCompositesEXT,
        C::ExpectAssumeKHR, C::OptNoneEXT, C::DotProduct, C::AtomicFloat16AddEXT, C::AtomicFloat32AddEXT,
        C::AtomicFloat64AddEXT, C::AtomicFloat16MinMaxEXT, C::AtomicFloat32MinMaxEXT, C::AtomicFloat64MinMaxEXT,
        // These have rules of their own as well.
        C::Linkage, C::Float16, C::Float64, C::Int8, C::Int16, C::Int64, C::Int64Atomics, C::Int64ImageEXT,
        C::Image1D, C::ImageBuffer, C::ImageRect, C::ImageCubeArray, C::SampledCubeArray, C::ImageMSArray,
        C::StorageImageMultisample, C::ImageGatherExtended, C::StorageImageReadWithoutFormat,
        C::StorageImageWriteWithoutFormat, C::StorageBuffer16BitAccess, C::UniformAndStorageBuffer16BitAccess,
        C::StoragePushConstant16, C::StorageInputOutput16, C::StorageBuffer8BitAccess,
        C::UniformAndStorageBuffer8BitAccess, C::StoragePushConstant8, C::GroupNonUniform,
        C::VulkanMemoryModelDeviceScope, C::RayTraversalPrimitiveCullingKHR, C::RuntimeDescriptorArray,
    ]
};

/// Extensions that bring no capability, and whose every use is known.
const PLAIN_EXTENSIONS: [&str; 9] = [
    "SPV_GOOGLE_decorate_string",
    "SPV_GOOGLE_hlsl_functionality1",
    "SPV_GOOGLE_user_type",
    "SPV_KHR_maximal_reconvergence",
    "SPV_KHR_no_integer_wrap_decoration",
    "SPV_KHR_non_semantic_info",
    "SPV_KHR_relaxed_extended_instruction",
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_terminate_invocation",
];

pub fn run(m: &mut Module) {
    let is_trimmable = |capability: &Capability| TRIMMABLE.contains(capability);
    if m.extensions.is_empty() && m.imports.is_empty() && !m.capabilities.iter().any(is_trimmable) {
        return;
    }
    let mut needs = Needs::of(m);
    m.imports.retain(|import| needs.imports.contains(import));

    let is_wanted =
        |capability: &Capability| !is_trimmable(capability) || needs.capabilities.contains(capability);
    let mut kept: FxHashSet<Capability> = m.capabilities.iter().copied().filter(is_wanted).collect();
    let mut granted: FxHashSet<Capability> =
        kept.iter().flat_map(|&capability| with_bases(capability)).collect();
    // An unused capability stays if it alone implies one that is wanted.
    for &capability in &m.capabilities {
        let bases = with_bases(capability);
        if bases.iter().any(|base| is_wanted(base) && !granted.contains(base)) {
            kept.insert(capability);
            granted.extend(bases);
        }
    }
    m.capabilities.retain(|capability| kept.contains(capability));

    needs.extensions.extend(granted.into_iter().flat_map(extensions_of));
    let imported: FxHashSet<String> = m.imports.iter().map(|&import| m.string(import, 0)).collect();
    if imported.iter().any(|name| name.starts_with("NonSemantic.")) {
        needs.extensions.insert("SPV_KHR_non_semantic_info");
    }
    let mut extensions = std::mem::take(&mut m.extensions);
    extensions.retain(|&extension| {
        let name = m.string(extension, 0);
        let mut known = TRIMMABLE.iter().copied().flat_map(extensions_of).chain(PLAIN_EXTENSIONS);
        needs.extensions.contains(&*name) || imported.contains(&name) || !known.any(|known| known == name)
    });
    m.extensions = extensions;
}

/// A capability and all that it implies.
fn with_bases(capability: Capability) -> Vec<Capability> {
    let (mut all, mut next) = (vec![capability], 0);
    while let Some(capability) = all.get(next) {
        all.extend(
            OperandKind::Capability.enumerant(capability.0).map_or(&[][..], |known| known.capabilities()),
        );
        next += 1;
    }
    all
}

fn extensions_of(capability: Capability) -> impl Iterator<Item = &'static str> {
    OperandKind::Capability.enumerant(capability.0).into_iter().flat_map(|known| known.extensions())
}
