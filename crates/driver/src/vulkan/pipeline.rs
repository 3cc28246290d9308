//! Creates a compute or graphics pipeline, and records its dispatch or draw.

use std::collections::BTreeMap;
use std::ffi::CString;

use anyhow::{Context, Result, ensure};
use ash::vk::{self, DescriptorType as Descriptor, ShaderStageFlags as Flag};

use super::Scope;
use super::objects::{LAYOUT, Objects, samples};
use crate::job::{Binding, Draw, Job, Kind, ObjectId, Stage};

const MAX_PUSH_CONSTANT_BYTES: usize = 256;

pub struct Pipeline {
    raw: vk::Pipeline,
    layout: vk::PipelineLayout,
    set_layouts: Vec<vk::DescriptorSetLayout>,
    bindings: Vec<Binding>,
    stages: Flag,
    push_stages: Flag,
    /// Null for a compute pipeline.
    render_pass: vk::RenderPass,
}

fn attachments(draw: &Draw) -> Vec<ObjectId> {
    draw.colors.values().chain(draw.inputs.values()).copied().chain([draw.depth]).collect()
}

fn area(draw: &Draw) -> vk::Rect2D {
    vk::Extent2D { width: draw.size, height: draw.size }.into()
}

impl Pipeline {
    pub(super) fn new(
        scope: &Scope,
        job: &Job,
        stages: &[Stage],
        bindings: Vec<Binding>,
        push_stages: u32,
    ) -> Result<Self> {
        let raw = &scope.device.raw;
        let mut pipeline = Pipeline {
            raw: Default::default(),
            layout: Default::default(),
            set_layouts: Vec::new(),
            bindings,
            stages: Flag::from_raw(stages.iter().map(|stage| stage.flag).sum()),
            push_stages: Flag::from_raw(push_stages),
            render_pass: Default::default(),
        };
        pipeline.create_layout(scope, job)?;
        let (mut entries, mut data) = (Vec::new(), Vec::new());
        for (&constant_id, bytes) in &job.spec_constants {
            entries.push(vk::SpecializationMapEntry {
                constant_id,
                offset: data.len() as u32,
                size: bytes.len(),
            });
            data.extend(bytes);
        }
        let specialization = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
        let names =
            stages.iter().map(|stage| CString::new(&*stage.entry_point)).collect::<Result<Vec<_>, _>>()?;
        let mut infos = Vec::new();
        for (stage, name) in stages.iter().zip(&names) {
            let module = unsafe {
                raw.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&stage.words), None)
            }?;
            infos.push(
                vk::PipelineShaderStageCreateInfo::default()
                    .stage(Flag::from_raw(stage.flag))
                    .module(scope.own(module, ash::Device::destroy_shader_module))
                    .name(name)
                    .specialization_info(&specialization),
            );
        }
        let created = match job.draw.as_ref().filter(|_| pipeline.stages != Flag::COMPUTE) {
            Some(draw) => {
                pipeline.render_pass = render_pass(scope, job, draw)?;
                pipeline.create_graphics(raw, draw, &infos)
            }
            None => {
                let info = vk::ComputePipelineCreateInfo::default().stage(infos[0]).layout(pipeline.layout);
                unsafe { raw.create_compute_pipelines(Default::default(), &[info], None) }
                    .map_err(|(_, error)| error)
            }
        };
        pipeline.raw =
            scope.own(created.context("the driver refused the pipeline")?[0], ash::Device::destroy_pipeline);
        Ok(pipeline)
    }

    fn create_layout(&mut self, scope: &Scope, job: &Job) -> Result<()> {
        let raw = &scope.device.raw;
        for set in 0..self.bindings.iter().map(|binding| binding.set + 1).max().unwrap_or(0) {
            let describe = |binding: &Binding| {
                vk::DescriptorSetLayoutBinding::default()
                    .binding(binding.binding)
                    .descriptor_type(Descriptor::from_raw(binding.descriptor))
                    .descriptor_count(binding.elements.len() as u32)
                    .stage_flags(Flag::from_raw(binding.stages))
            };
            let bindings: Vec<_> =
                self.bindings.iter().filter(|binding| binding.set == set).map(describe).collect();
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let layout = unsafe { raw.create_descriptor_set_layout(&info, None) }?;
            self.set_layouts.push(scope.own(layout, ash::Device::destroy_descriptor_set_layout));
        }
        let size = job.push_constants.map(|object| job.objects[object].contents[0].bytes.len());
        ensure!(size.unwrap_or(0) <= MAX_PUSH_CONSTANT_BYTES, "more push constants than the driver has");
        let range = size.map(|size| vk::PushConstantRange {
            stage_flags: self.push_stages,
            offset: 0,
            size: size as u32,
        });
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&self.set_layouts)
            .push_constant_ranges(range.as_slice());
        self.layout = scope
            .own(unsafe { raw.create_pipeline_layout(&info, None) }?, ash::Device::destroy_pipeline_layout);
        Ok(())
    }

    fn create_graphics(
        &self,
        raw: &ash::Device,
        draw: &Draw,
        stages: &[vk::PipelineShaderStageCreateInfo],
    ) -> ash::prelude::VkResult<Vec<vk::Pipeline>> {
        let describe = |(&(location, format, _), binding): (&(u32, i32, ObjectId), u32)| {
            let format = vk::Format::from_raw(format);
            (
                vk::VertexInputBindingDescription::default().binding(binding).stride(16),
                vk::VertexInputAttributeDescription { location, binding, format, offset: 0 },
            )
        };
        let (buffers, attributes): (Vec<_>, Vec<_>) = draw.attributes.iter().zip(0..).map(describe).unzip();
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&buffers)
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::from_raw(draw.topology));
        let tessellation =
            vk::PipelineTessellationStateCreateInfo::default().patch_control_points(draw.patch_size);
        let viewports =
            [vk::Viewport::default().width(draw.size as f32).height(draw.size as f32).max_depth(1.0)];
        let scissors = [area(draw)];
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewports(&viewports).scissors(&scissors);
        // With neither culling nor depth clipping, any transform near the identity draws something.
        let rasterization =
            vk::PipelineRasterizationStateCreateInfo::default().depth_clamp_enable(true).line_width(1.0);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth = vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(true)
            .depth_write_enable(true)
            .depth_compare_op(vk::CompareOp::ALWAYS);
        let write =
            vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA);
        let writes = vec![write; references(&draw.colors, 0).len()];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&writes);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .tessellation_state(&tessellation)
            .viewport_state(&viewport)
            .rasterization_state(&rasterization)
            .multisample_state(&multisample)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .layout(self.layout)
            .render_pass(self.render_pass);
        unsafe { raw.create_graphics_pipelines(Default::default(), &[info], None) }
            .map_err(|(_, error)| error)
    }

    fn descriptor_sets(&self, scope: &Scope, objects: &Objects) -> Result<Vec<vk::DescriptorSet>> {
        let raw = &scope.device.raw;
        let size = |it: &Binding| vk::DescriptorPoolSize {
            ty: Descriptor::from_raw(it.descriptor),
            descriptor_count: it.elements.len() as u32,
        };
        let sizes: Vec<_> = self.bindings.iter().map(size).collect();
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(self.set_layouts.len() as u32)
            .pool_sizes(&sizes);
        let pool = scope
            .own(unsafe { raw.create_descriptor_pool(&info, None) }?, ash::Device::destroy_descriptor_pool);
        let info =
            vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&self.set_layouts);
        let sets = unsafe { raw.allocate_descriptor_sets(&info) }?;
        for binding in &self.bindings {
            let sampler = sampler(scope, objects.job, binding)?;
            for (&object, element) in binding.elements.iter().zip(0..) {
                let handles = &objects.handles[object];
                let buffer =
                    [vk::DescriptorBufferInfo { buffer: handles.buffer, offset: 0, range: vk::WHOLE_SIZE }];
                let image =
                    [vk::DescriptorImageInfo { sampler, image_view: handles.view, image_layout: LAYOUT }];
                let (texels, no_scene) = ([handles.buffer_view], [vk::AccelerationStructureKHR::null()]);
                let mut scene = vk::WriteDescriptorSetAccelerationStructureKHR::default()
                    .acceleration_structures(&no_scene);
                // The descriptor's type decides which of the three is read.
                let mut write = vk::WriteDescriptorSet::default()
                    .dst_set(sets[binding.set as usize])
                    .dst_binding(binding.binding)
                    .dst_array_element(element)
                    .descriptor_type(Descriptor::from_raw(binding.descriptor))
                    .buffer_info(&buffer)
                    .image_info(&image)
                    .texel_buffer_view(&texels);
                if write.descriptor_type == Descriptor::ACCELERATION_STRUCTURE_KHR {
                    write = write.push_next(&mut scene);
                }
                unsafe { raw.update_descriptor_sets(&[write], &[]) };
            }
        }
        Ok(sets)
    }

    pub(super) fn record(
        &self,
        scope: &Scope,
        commands: vk::CommandBuffer,
        objects: &Objects,
        [x, y, z]: [u32; 3],
    ) -> Result<()> {
        let (raw, job) = (&scope.device.raw, objects.job);
        let draw = job.draw.as_ref().filter(|_| self.stages != Flag::COMPUTE);
        let point =
            if draw.is_some() { vk::PipelineBindPoint::GRAPHICS } else { vk::PipelineBindPoint::COMPUTE };
        unsafe {
            raw.cmd_bind_pipeline(commands, point, self.raw);
            if !self.bindings.is_empty() {
                raw.cmd_bind_descriptor_sets(
                    commands,
                    point,
                    self.layout,
                    0,
                    &self.descriptor_sets(scope, objects)?,
                    &[],
                );
            }
            if let Some(object) = job.push_constants {
                raw.cmd_push_constants(commands, self.layout, self.push_stages, 0, objects.bytes(object));
            }
            let Some(draw) = draw else {
                raw.cmd_dispatch(commands, x, y, z);
                return Ok(());
            };
            let views: Vec<_> =
                attachments(draw).into_iter().map(|object| objects.handles[object].view).collect();
            let info = vk::FramebufferCreateInfo::default()
                .render_pass(self.render_pass)
                .attachments(&views)
                .width(draw.size)
                .height(draw.size)
                .layers(1);
            let framebuffer =
                scope.own(raw.create_framebuffer(&info, None)?, ash::Device::destroy_framebuffer);
            let begin = vk::RenderPassBeginInfo::default()
                .render_pass(self.render_pass)
                .framebuffer(framebuffer)
                .render_area(area(draw));
            raw.cmd_begin_render_pass(commands, &begin, vk::SubpassContents::INLINE);
            for (&(.., object), binding) in draw.attributes.iter().zip(0..) {
                raw.cmd_bind_vertex_buffers(commands, binding, &[objects.handles[object].buffer], &[0]);
            }
            match self.stages.contains(Flag::MESH_EXT) {
                true => scope.device.mesh.cmd_draw_mesh_tasks(commands, x, y, z),
                false => raw.cmd_draw(commands, draw.vertices, 1, 0, 0),
            }
            raw.cmd_end_render_pass(commands);
        }
        Ok(())
    }
}

fn sampler(scope: &Scope, job: &Job, binding: &Binding) -> Result<vk::Sampler> {
    if binding.descriptor > Descriptor::COMBINED_IMAGE_SAMPLER.as_raw() {
        return Ok(vk::Sampler::null());
    }
    // Integers cannot be filtered.
    let is_integer = matches!(job.objects[binding.elements[0]].kind, Kind::Image(image)
        if matches!(vk::Format::from_raw(image.format), vk::Format::R32G32B32A32_SINT | vk::Format::R32G32B32A32_UINT));
    let (filter, mipmaps) = match is_integer {
        true => (vk::Filter::NEAREST, vk::SamplerMipmapMode::NEAREST),
        false => (vk::Filter::LINEAR, vk::SamplerMipmapMode::LINEAR),
    };
    let info = vk::SamplerCreateInfo::default()
        .mag_filter(filter)
        .min_filter(filter)
        .mipmap_mode(mipmaps)
        .max_lod(vk::LOD_CLAMP_NONE)
        .compare_enable(binding.compares)
        .compare_op(vk::CompareOp::LESS);
    Ok(scope.own(unsafe { scope.device.raw.create_sampler(&info, None) }?, ash::Device::destroy_sampler))
}

/// References to consecutive attachments from `first` on, with gaps where a slot is unused.
fn references(slots: &BTreeMap<u32, ObjectId>, first: usize) -> Vec<vk::AttachmentReference> {
    let mut references = Vec::new();
    for (&slot, attachment) in slots.keys().zip(first as u32..) {
        references.resize(
            slot as usize,
            vk::AttachmentReference { attachment: vk::ATTACHMENT_UNUSED, layout: LAYOUT },
        );
        references.push(vk::AttachmentReference { attachment, layout: LAYOUT });
    }
    references
}

fn render_pass(scope: &Scope, job: &Job, draw: &Draw) -> Result<vk::RenderPass> {
    let describe = |object: ObjectId| {
        let Kind::Image(image) = &job.objects[object].kind else { unreachable!("attachments are images") };
        // The defaults load and store.
        vk::AttachmentDescription::default()
            .format(vk::Format::from_raw(image.format))
            .samples(samples(image))
            .initial_layout(LAYOUT)
            .final_layout(LAYOUT)
    };
    let attachments: Vec<_> = attachments(draw).into_iter().map(describe).collect();
    let (colors, inputs) = (references(&draw.colors, 0), references(&draw.inputs, draw.colors.len()));
    let depth = vk::AttachmentReference { attachment: attachments.len() as u32 - 1, layout: LAYOUT };
    let subpass = [vk::SubpassDescription::default()
        .color_attachments(&colors)
        .input_attachments(&inputs)
        .depth_stencil_attachment(&depth)];
    let info = vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpass);
    Ok(scope
        .own(unsafe { scope.device.raw.create_render_pass(&info, None) }?, ash::Device::destroy_render_pass))
}
