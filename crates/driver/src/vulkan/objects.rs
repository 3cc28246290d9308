//! One round's buffers and images: made, filled and read back.

use std::collections::BTreeMap;

use anyhow::Result;
use ash::vk;

use super::Scope;
use crate::job::{Image, Job, Kind, ObjectId};

/// Images stay in this layout.
pub const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

#[derive(Default)]
pub struct Handles {
    /// For an image, the buffer that it is copied from and to.
    pub buffer: vk::Buffer,
    pub buffer_view: vk::BufferView,
    pub view: vk::ImageView,
    image: vk::Image,
    mapped: Option<*mut u8>,
}

pub struct Objects<'a> {
    pub job: &'a Job,
    pub handles: Vec<Handles>,
    round: usize,
}

fn aspect(image: &Image) -> vk::ImageAspectFlags {
    match vk::Format::from_raw(image.format) {
        vk::Format::D32_SFLOAT => vk::ImageAspectFlags::DEPTH,
        _ => vk::ImageAspectFlags::COLOR,
    }
}

pub fn samples(image: &Image) -> vk::SampleCountFlags {
    if image.is_multisampled { vk::SampleCountFlags::TYPE_4 } else { vk::SampleCountFlags::TYPE_1 }
}

fn whole(image: &Image) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default()
        .aspect_mask(aspect(image))
        .level_count(image.levels)
        .layer_count(image.layers)
}

fn extent(image: &Image, level: u32) -> vk::Extent3D {
    let [width, height, depth] = image.level_extent(level);
    vk::Extent3D { width, height, depth }
}

fn regions(image: &Image) -> Vec<vk::BufferImageCopy> {
    let layers = vk::ImageSubresourceLayers::default().aspect_mask(aspect(image)).layer_count(image.layers);
    let region = |level| {
        vk::BufferImageCopy::default()
            .buffer_offset(image.level_offset(level) as u64)
            .image_subresource(layers.mip_level(level))
            .image_extent(extent(image, level))
    };
    (0..image.levels).map(region).collect()
}

impl Scope<'_> {
    fn allocate(&self, size: u64) -> Result<vk::DeviceMemory> {
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(size)
            .memory_type_index(self.device.memory_type)
            .push_next(&mut flags);
        Ok(self.own(unsafe { self.device.raw.allocate_memory(&info, None) }?, ash::Device::free_memory))
    }

    fn buffer(&self, bytes: &[u8]) -> Result<Handles> {
        use vk::BufferUsageFlags as Usage;
        let raw = &self.device.raw;
        let usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::UNIFORM_TEXEL_BUFFER
            | Usage::STORAGE_TEXEL_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::STORAGE_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::SHADER_DEVICE_ADDRESS;
        let info = vk::BufferCreateInfo::default().size(bytes.len() as u64).usage(usage);
        unsafe {
            let buffer = self.own(raw.create_buffer(&info, None)?, ash::Device::destroy_buffer);
            let memory = self.allocate(raw.get_buffer_memory_requirements(buffer).size)?;
            raw.bind_buffer_memory(buffer, memory, 0)?;
            let mapped: *mut u8 = raw.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default())?.cast();
            mapped.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(Handles { buffer, mapped: Some(mapped), ..Handles::default() })
        }
    }

    fn image(&self, image: &Image, handles: &mut Handles) -> Result<()> {
        use vk::ImageViewType as View;
        let (raw, view_type, format) =
            (&self.device.raw, View::from_raw(image.view_type), vk::Format::from_raw(image.format));
        let (image_type, flags) = match view_type {
            View::TYPE_1D | View::TYPE_1D_ARRAY => (vk::ImageType::TYPE_1D, Default::default()),
            View::TYPE_3D => (vk::ImageType::TYPE_3D, Default::default()),
            View::CUBE | View::CUBE_ARRAY => (vk::ImageType::TYPE_2D, vk::ImageCreateFlags::CUBE_COMPATIBLE),
            _ => (vk::ImageType::TYPE_2D, Default::default()),
        };
        let transfers = vk::ImageUsageFlags::TRANSFER_SRC | vk::ImageUsageFlags::TRANSFER_DST;
        let info = vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(image_type)
            .format(format)
            .extent(extent(image, 0))
            .mip_levels(image.levels)
            .array_layers(image.layers)
            .samples(samples(image))
            .usage(vk::ImageUsageFlags::from_raw(image.usage) | transfers);
        unsafe {
            handles.image = self.own(raw.create_image(&info, None)?, ash::Device::destroy_image);
            raw.bind_image_memory(
                handles.image,
                self.allocate(raw.get_image_memory_requirements(handles.image).size)?,
                0,
            )?;
            let info = vk::ImageViewCreateInfo::default()
                .image(handles.image)
                .view_type(view_type)
                .format(format)
                .subresource_range(whole(image));
            handles.view = self.own(raw.create_image_view(&info, None)?, ash::Device::destroy_image_view);
        }
        Ok(())
    }
}

impl<'a> Objects<'a> {
    pub(super) fn upload(scope: &Scope, job: &'a Job, round: usize) -> Result<Self> {
        let raw = &scope.device.raw;
        let mut objects = Objects { job, handles: Vec::new(), round };
        for object in &job.objects {
            let mut handles = match object.kind {
                Kind::Nothing => Handles::default(),
                _ => scope.buffer(&object.contents[round].bytes)?,
            };
            match &object.kind {
                Kind::Image(image) => scope.image(image, &mut handles)?,
                &Kind::TexelBuffer { format } => {
                    let info = vk::BufferViewCreateInfo::default()
                        .buffer(handles.buffer)
                        .format(vk::Format::from_raw(format))
                        .range(vk::WHOLE_SIZE);
                    let view = unsafe { raw.create_buffer_view(&info, None) }?;
                    handles.buffer_view = scope.own(view, ash::Device::destroy_buffer_view);
                }
                Kind::Buffer | Kind::Nothing => {}
            }
            objects.handles.push(handles);
        }
        for (object, handles) in job.objects.iter().zip(&objects.handles) {
            let contents = &object.contents[round];
            for &(offset, target) in &contents.addresses {
                assert!(offset + 8 <= contents.bytes.len());
                let info = vk::BufferDeviceAddressInfo::default().buffer(objects.handles[target].buffer);
                let place = handles.mapped.expect("a buffer");
                unsafe {
                    place.add(offset).cast::<u64>().write_unaligned(raw.get_buffer_device_address(&info))
                };
            }
        }
        scope.submit(|commands| {
            objects.images().for_each(|(_, image, handles)| fill_image(raw, commands, image, handles));
            Ok(())
        })?;
        Ok(objects)
    }

    fn images(&self) -> impl Iterator<Item = (bool, &Image, &Handles)> {
        self.job.objects.iter().zip(&self.handles).filter_map(|(object, handles)| match &object.kind {
            Kind::Image(image) => Some((object.is_observed, image, handles)),
            _ => None,
        })
    }

    /// What the object's buffer holds while no commands run.
    pub fn bytes(&self, id: ObjectId) -> &[u8] {
        let size = self.job.objects[id].contents[self.round].bytes.len();
        self.handles[id].mapped.map_or(&[], |mapped| unsafe { std::slice::from_raw_parts(mapped, size) })
    }

    pub(super) fn changes(&self, scope: &Scope) -> Result<BTreeMap<ObjectId, Vec<u8>>> {
        scope.submit(|commands| {
            for (_, image, handles) in self.images().filter(|&(is_observed, ..)| is_observed) {
                let raw = &scope.device.raw;
                unsafe {
                    raw.cmd_copy_image_to_buffer(
                        commands,
                        handles.image,
                        LAYOUT,
                        handles.buffer,
                        &regions(image),
                    )
                };
            }
            Ok(())
        })?;
        let mut changes = BTreeMap::new();
        for (id, object) in self.job.objects.iter().enumerate().filter(|(_, object)| object.is_observed) {
            let (mut bytes, initial) = (self.bytes(id).to_vec(), &object.contents[self.round]);
            // Addresses differ from run to run.
            initial.addresses.iter().for_each(|&(offset, _)| bytes[offset..offset + 8].fill(0));
            if bytes != initial.bytes {
                changes.insert(id, bytes);
            }
        }
        Ok(changes)
    }
}

fn fill_image(raw: &ash::Device, commands: vk::CommandBuffer, image: &Image, handles: &Handles) {
    let barrier = vk::ImageMemoryBarrier::default()
        .dst_access_mask(vk::AccessFlags::TRANSFER_WRITE)
        .new_layout(LAYOUT)
        .image(handles.image)
        .subresource_range(whole(image));
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    unsafe {
        raw.cmd_pipeline_barrier(commands, all, all, Default::default(), &[], &[], &[barrier]);
        if !image.is_multisampled {
            raw.cmd_copy_buffer_to_image(commands, handles.buffer, handles.image, LAYOUT, &regions(image));
        } else if aspect(image) == vk::ImageAspectFlags::COLOR {
            let color = vk::ClearColorValue { float32: [0.3, 0.6, 0.8, 0.9] };
            raw.cmd_clear_color_image(commands, handles.image, LAYOUT, &color, &[whole(image)]);
        } else {
            let depth = vk::ClearDepthStencilValue { depth: 0.6, stencil: 0 };
            raw.cmd_clear_depth_stencil_image(commands, handles.image, LAYOUT, &depth, &[whole(image)]);
        }
    }
}
