//! The descriptors and push constants that a stage uses, with generated contents.

use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, DescriptorType as Descriptor, ImageUsageFlags as Usage};
use fastrand::Rng;
use spirhone_spirv::{Decoration, Dim, ImageFormat, Op, StorageClass};

use super::{Planner, TARGET_SIZE, TEXTURE_SIZE, flat_image};
use crate::format::{DEPTH, Format};
use crate::job::{Binding, Contents, Field, Image, Kind, ObjectId};
use crate::reflect::{EntryPoint, Id, Module, Number, Variable, WHOLE};
use crate::values::{self, Filler, OPEN_BUFFER_BYTES};

/// An array of descriptors repeats this many objects.
const DISTINCT_ELEMENTS: u32 = 4;
const MAX_ELEMENTS: u32 = 4096;

impl Planner {
    pub(super) fn resources(&mut self, module: &Module, entry: &EntryPoint, stage: u32) -> Result<()> {
        self.heaps.clear();
        let constants = values::spec_constants(module).into_iter();
        self.job.spec_constants.extend(constants.map(|(id, value)| (id, value.to_le_bytes().into())));
        for variable in module.used_variables(entry) {
            let decoration = |kind| module.decoration(variable.id, WHOLE, kind);
            if variable.class == StorageClass::PushConstant {
                self.push_constants(module, variable.ty, stage);
            } else if let Some(binding) = decoration(Decoration::Binding) {
                let set = decoration(Decoration::DescriptorSet).unwrap_or(0);
                ensure!(set < 8, "more descriptor sets than the driver has");
                self.binding(module, &variable, (set, binding), stage)?;
            } else if variable.class == StorageClass::UniformConstant {
                bail!("a resource without a binding");
            }
        }
        Ok(())
    }

    /// Stages may declare different parts of the push constants.
    fn push_constants(&mut self, module: &Module, ty: Id, stage: u32) {
        let object = self.buffer(module, "push constants", false, |filler| filler.block(ty));
        self.job.push_stages |= stage;
        match self.job.push_constants {
            Some(earlier) => self.extend(earlier, object),
            None => self.job.push_constants = Some(object),
        }
    }

    /// Gives a buffer what another view of it declares and it lacks so far.
    fn extend(&mut self, buffer: ObjectId, view: ObjectId) {
        let views = std::mem::replace(
            &mut self.job.objects[view].contents,
            vec![Contents::default(); self.inputs.rounds],
        );
        self.job.objects[view].kind = Kind::Nothing;
        let has_floats =
            |contents: &Contents| contents.fields.iter().any(|field| matches!(field, Field::Float(_)));
        for (contents, mut view) in self.job.objects[buffer].contents.iter_mut().zip(views) {
            // Any bits make an integer, but not a plausible float.
            if !has_floats(contents) && has_floats(&view) {
                std::mem::swap(contents, &mut view);
            }
            let declared =
                |bytes: &[u8]| bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| (last | 3) + 1);
            let end = declared(&contents.bytes).min(view.bytes.len());
            if contents.bytes.len() <= view.bytes.len() {
                contents.bytes.splice(end.., view.bytes[end..].iter().copied());
                contents.fields.resize(end, Field::Exact);
                contents.fields.extend(view.fields.iter().skip(end));
                contents.addresses.extend(view.addresses.iter().filter(|address| address.0 >= end));
            }
        }
    }

    fn buffer(
        &mut self,
        module: &Module,
        name: &str,
        is_observed: bool,
        fill: impl Fn(Filler) -> Contents,
    ) -> ObjectId {
        let has_wide_integers = self.inputs.has_wide_integers;
        let object = self.object(name, Kind::Buffer, is_observed, |rng, round| {
            fill(Filler { module, rng, round, has_wide_integers, contents: Contents::default() })
        });
        for round in 0..self.inputs.rounds {
            let mut addresses = std::mem::take(&mut self.job.objects[object].contents[round].addresses);
            addresses.iter_mut().for_each(|(_, target)| *target = self.heap(module, *target as Id));
            self.job.objects[object].contents[round].addresses = addresses;
        }
        object
    }

    fn heap(&mut self, module: &Module, pointee: Id) -> ObjectId {
        if let Some(&object) = self.heaps.get(&pointee) {
            return object;
        }
        // Entered first, for types that point to themselves.
        self.heaps.insert(pointee, self.job.objects.len());
        self.buffer(module, "memory behind an address", true, |filler| match pointee {
            0 => Format::widest(Number::Float(32)).texels(OPEN_BUFFER_BYTES, filler.rng, false),
            _ => filler.heap(pointee),
        })
    }

    fn binding(&mut self, module: &Module, variable: &Variable, slot: (u32, u32), stage: u32) -> Result<()> {
        let (mut ty, mut count) = (variable.ty, 1u32);
        while let (Op::TypeArray | Op::TypeRuntimeArray, operands) = module.ty(ty) {
            count = count.saturating_mul(operands.get(1).map_or(8, |&length| module.length(length)));
            ty = operands[0];
        }
        ensure!(count <= MAX_ELEMENTS, "a huge array of descriptors");
        let name = format!("{}:{} {}", slot.0, slot.1, module.name(variable.id, WHOLE));
        let earlier = self.job.bindings.iter().position(|it| (it.set, it.binding) == slot);
        let compares = module.is_compared(variable.id);
        let mut descriptor = Descriptor::SAMPLER;
        let mut objects = Vec::new();
        for element in 0..count.min(DISTINCT_ELEMENTS) {
            let object;
            (descriptor, object) = self.descriptor(module, variable, ty, name.trim_end(), compares)?;
            if descriptor == Descriptor::INPUT_ATTACHMENT {
                let first = module.decoration(variable.id, WHOLE, Decoration::InputAttachmentIndex);
                self.input_attachments.insert(first.unwrap_or(0) + element, object);
            }
            objects.push(object);
        }
        let elements: Vec<ObjectId> = objects.iter().copied().cycle().take(count as usize).collect();
        let (set, binding, raw) = (slot.0, slot.1, descriptor.as_raw());
        let Some(earlier) = earlier else {
            self.job.bindings.push(Binding {
                set,
                binding,
                descriptor: raw,
                stages: stage,
                compares,
                elements,
            });
            return Ok(());
        };
        let shared = &mut self.job.bindings[earlier];
        shared.stages |= stage;
        shared.compares |= compares;
        if shared.descriptor != raw {
            // HLSL puts a texture and its sampler at one binding.
            let is_sampling = |raw| raw <= Descriptor::SAMPLED_IMAGE.as_raw();
            ensure!(
                is_sampling(raw) && is_sampling(shared.descriptor),
                "one binding with two descriptor types"
            );
            if shared.descriptor == Descriptor::SAMPLER.as_raw() {
                shared.elements = elements;
            } else if descriptor == Descriptor::SAMPLER && shared.elements.len() < elements.len() {
                shared.elements.resize(elements.len(), shared.elements[0]);
            }
            shared.descriptor = Descriptor::COMBINED_IMAGE_SAMPLER.as_raw();
        } else if matches!(descriptor, Descriptor::UNIFORM_BUFFER | Descriptor::STORAGE_BUFFER) {
            shared
                .elements
                .clone()
                .into_iter()
                .zip(objects)
                .for_each(|(buffer, view)| self.extend(buffer, view));
        }
        Ok(())
    }

    fn descriptor(
        &mut self,
        module: &Module,
        variable: &Variable,
        ty: Id,
        name: &str,
        compares: bool,
    ) -> Result<(Descriptor, ObjectId)> {
        Ok(match module.ty(ty) {
            (Op::TypeStruct, _) => {
                let is_storage = variable.class == StorageClass::StorageBuffer
                    || module.decoration(ty, WHOLE, Decoration::BufferBlock).is_some();
                let descriptor =
                    if is_storage { Descriptor::STORAGE_BUFFER } else { Descriptor::UNIFORM_BUFFER };
                (descriptor, self.buffer(module, name, is_storage, |filler| filler.block(ty)))
            }
            (Op::TypeImage, _) => self.image(module, ty, name, compares)?,
            (Op::TypeSampledImage, &[image]) => match self.image(module, image, name, compares)? {
                (Descriptor::SAMPLED_IMAGE, object) => (Descriptor::COMBINED_IMAGE_SAMPLER, object),
                other => other,
            },
            (op @ (Op::TypeSampler | Op::TypeAccelerationStructureKHR), _) => {
                let descriptor = if op == Op::TypeSampler {
                    Descriptor::SAMPLER
                } else {
                    Descriptor::ACCELERATION_STRUCTURE_KHR
                };
                (descriptor, self.object(name, Kind::Nothing, false, |_, _| Contents::default()))
            }
            (op, _) => bail!("a descriptor of {}", op.name()),
        })
    }

    fn image(
        &mut self,
        module: &Module,
        ty: Id,
        name: &str,
        compares: bool,
    ) -> Result<(Descriptor, ObjectId)> {
        use vk::ImageViewType as View;
        let &[texel, dim, depth, arrayed, multisampled, sampled, declared, ..] = module.ty(ty).1 else {
            bail!("a bad image type")
        };
        let (dim, is_storage, is_array) =
            (Dim(dim), sampled == 2 && Dim(dim) != Dim::SubpassData, arrayed == 1);
        let number = module.number(texel).context("an image without a texel type")?;
        let format = match (compares || depth == 1) && sampled == 1 && number == Number::Float(32) {
            true => DEPTH,
            false => Format::of(ImageFormat(declared), number).context("a packed or 64-bit image format")?,
        };
        if dim == Dim::Buffer {
            let descriptor =
                if is_storage { Descriptor::STORAGE_TEXEL_BUFFER } else { Descriptor::UNIFORM_TEXEL_BUFFER };
            let kind = Kind::TexelBuffer { format: format.raw };
            return Ok((
                descriptor,
                self.object(name, kind, is_storage, |rng, _| format.texels(4096, rng, false)),
            ));
        }
        let (descriptor, usage, size) = match dim {
            Dim::SubpassData => (Descriptor::INPUT_ATTACHMENT, Usage::INPUT_ATTACHMENT, TARGET_SIZE),
            _ if is_storage => (Descriptor::STORAGE_IMAGE, Usage::STORAGE, TEXTURE_SIZE),
            _ => (Descriptor::SAMPLED_IMAGE, Usage::SAMPLED, TEXTURE_SIZE),
        };
        let (views, extent, faces) = match dim {
            Dim(0) => ([View::TYPE_1D, View::TYPE_1D_ARRAY], [size, 1, 1], 1),
            Dim(2) => ([View::TYPE_3D; 2], [size, size, 4], 1),
            Dim::Cube => ([View::CUBE, View::CUBE_ARRAY], [size, size, 1], 6),
            _ => ([View::TYPE_2D, View::TYPE_2D_ARRAY], [size, size, 1], 1),
        };
        let image = Image {
            view_type: views[usize::from(is_array)].as_raw(),
            extent,
            layers: if is_array { 3 * faces } else { faces },
            levels: if usage == Usage::SAMPLED && multisampled == 0 { 2 } else { 1 },
            is_multisampled: multisampled == 1,
            ..flat_image(format, size, usage)
        };
        let fill =
            |rng: &mut Rng, round| format.texels(image.level_offset(image.levels), rng, round % 3 == 1);
        Ok((descriptor, self.object(name, Kind::Image(image), is_storage && multisampled == 0, fill)))
    }
}
