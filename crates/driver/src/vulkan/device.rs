//! Opens a Vulkan device with all the features that shaders may need.

use std::ffi::{CStr, c_void};
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result};
use ash::{ext, khr, vk};

/// The first device of the first driver that the loader finds. It lives as long as the process.
pub struct Device {
    pub(super) raw: ash::Device,
    pub(super) queue: vk::Queue,
    pub(super) mesh: ext::mesh_shader::Device,
    /// A memory type that the host can map.
    pub(super) memory_type: u32,
    /// Keeps the loader loaded.
    _entry: ash::Entry,
}

static COMPLAINTS: Mutex<Vec<String>> = Mutex::new(Vec::new());

unsafe extern "system" fn complain(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT,
    _: *mut c_void,
) -> vk::Bool32 {
    if let (Some(message), Ok(mut complaints)) = (unsafe { (*data).message_as_c_str() }, COMPLAINTS.lock()) {
        complaints.push(message.to_string_lossy().into_owned());
    }
    vk::FALSE
}

impl Device {
    pub fn open(loader: &Path, validates: bool) -> Result<Device> {
        let entry = unsafe { ash::Entry::load_from(loader) }.with_context(|| loader.display().to_string())?;
        let instance = create_instance(&entry, validates)?;
        let physical = *unsafe { instance.enumerate_physical_devices() }?.first().context("no device")?;
        let raw = create_device(&instance, physical)?;
        let memory = unsafe { instance.get_physical_device_memory_properties(physical) };
        let mappable = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let memory_type =
            memory.memory_types_as_slice().iter().position(|it| it.property_flags.contains(mappable));
        Ok(Device {
            queue: unsafe { raw.get_device_queue(0, 0) },
            mesh: ext::mesh_shader::Device::new(&instance, &raw),
            memory_type: memory_type.context("no host-visible memory")? as u32,
            raw,
            _entry: entry,
        })
    }

    pub(super) fn take_complaints(&self) -> Vec<String> {
        COMPLAINTS.lock().map(|mut complaints| std::mem::take(&mut *complaints)).unwrap_or_default()
    }
}

fn create_instance(entry: &ash::Entry, validates: bool) -> Result<ash::Instance> {
    let application = vk::ApplicationInfo::default().api_version(vk::make_api_version(0, 1, 4, 0));
    let (layers, extensions) = ([c"VK_LAYER_KHRONOS_validation".as_ptr()], [ext::debug_utils::NAME.as_ptr()]);
    let info = vk::InstanceCreateInfo::default()
        .application_info(&application)
        .enabled_layer_names(&layers[..usize::from(validates)])
        .enabled_extension_names(&extensions);
    let instance = unsafe { entry.create_instance(&info, None) }?;
    let messenger = vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(vk::DebugUtilsMessageSeverityFlagsEXT::ERROR)
        .message_type(vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION)
        .pfn_user_callback(Some(complain));
    unsafe {
        ext::debug_utils::Instance::new(entry, &instance).create_debug_utils_messenger(&messenger, None)
    }?;
    Ok(instance)
}

fn create_device(instance: &ash::Instance, physical: vk::PhysicalDevice) -> Result<ash::Device> {
    let available = unsafe { instance.enumerate_device_extension_properties(physical) }?;
    let mut extensions = Vec::new();
    let mut enable = |name: &'static CStr| {
        let is_available = available.iter().any(|it| it.extension_name_as_c_str() == Ok(name));
        extensions.extend(is_available.then_some(name.as_ptr()));
        is_available
    };
    for name in [
        khr::deferred_host_operations::NAME,
        ext::shader_stencil_export::NAME,
        ext::shader_viewport_index_layer::NAME,
    ] {
        enable(name);
    }
    let mut features = vk::PhysicalDeviceFeatures2::default();
    macro_rules! request {
        ($($features:ident if $condition:expr,)*) => {$(
            let mut next = vk::$features::default();
            if $condition {
                features = features.push_next(&mut next);
            }
        )*};
    }
    request! {
        PhysicalDeviceVulkan11Features if true,
        PhysicalDeviceVulkan12Features if true,
        PhysicalDeviceVulkan13Features if true,
        PhysicalDeviceRobustness2FeaturesEXT if enable(ext::robustness2::NAME),
        PhysicalDeviceMeshShaderFeaturesEXT if enable(ext::mesh_shader::NAME),
        PhysicalDeviceTransformFeedbackFeaturesEXT if enable(ext::transform_feedback::NAME),
        PhysicalDeviceShaderAtomicFloatFeaturesEXT if enable(ext::shader_atomic_float::NAME),
        PhysicalDeviceFragmentShaderInterlockFeaturesEXT if enable(ext::fragment_shader_interlock::NAME),
        PhysicalDeviceFragmentShaderBarycentricFeaturesKHR if enable(khr::fragment_shader_barycentric::NAME),
        PhysicalDeviceCooperativeMatrixFeaturesKHR if enable(khr::cooperative_matrix::NAME),
        PhysicalDeviceAccelerationStructureFeaturesKHR if enable(khr::acceleration_structure::NAME),
        PhysicalDeviceRayQueryFeaturesKHR if enable(khr::ray_query::NAME),
        PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR if enable(khr::shader_maximal_reconvergence::NAME),
        PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR if enable(khr::workgroup_memory_explicit_layout::NAME),
    }
    // All that the device has is switched on, robust buffer access included.
    unsafe { instance.get_physical_device_features2(physical, &mut features) };
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&extensions)
        .push_next(&mut features);
    Ok(unsafe { instance.create_device(physical, &info, None) }?)
}
