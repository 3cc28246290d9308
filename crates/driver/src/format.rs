//! Texel formats, and texels to fill them with.

use ash::vk::Format as F;
use fastrand::Rng;
use spirhone_spirv::ImageFormat as S;

use crate::job::{Contents, Field};
use crate::reflect::Number;

#[derive(Clone, Copy)]
pub struct Format {
    pub raw: i32,
    pub components: usize,
    /// Of one component.
    pub bytes: usize,
    field: Field,
}

pub const DEPTH: Format =
    Format { raw: F::D32_SFLOAT.as_raw(), components: 1, bytes: 4, field: Field::Float(4) };

/// Formats of four, two and one components, by the kind and the size of a component.
type Family = (Field, usize, [(S, F); 3]);

#[rustfmt::skip]
const FAMILIES: &[Family] = &[
    (Field::Float(4), 4, [(S::Rgba32f, F::R32G32B32A32_SFLOAT), (S::Rg32f, F::R32G32_SFLOAT), (S::R32f, F::R32_SFLOAT)]),
    (Field::Float(2), 2, [(S::Rgba16f, F::R16G16B16A16_SFLOAT), (S::Rg16f, F::R16G16_SFLOAT), (S::R16f, F::R16_SFLOAT)]),
    (Field::Normalized(2), 2, [(S::Rgba16, F::R16G16B16A16_UNORM), (S::Rg16, F::R16G16_UNORM), (S::R16, F::R16_UNORM)]),
    (Field::Normalized(1), 1, [(S::Rgba8, F::R8G8B8A8_UNORM), (S::Rg8, F::R8G8_UNORM), (S::R8, F::R8_UNORM)]),
    (Field::Normalized(2), 2, [(S::Rgba16Snorm, F::R16G16B16A16_SNORM), (S::Rg16Snorm, F::R16G16_SNORM), (S::R16Snorm, F::R16_SNORM)]),
    (Field::Normalized(1), 1, [(S::Rgba8Snorm, F::R8G8B8A8_SNORM), (S::Rg8Snorm, F::R8G8_SNORM), (S::R8Snorm, F::R8_SNORM)]),
    (Field::Exact, 4, [(S::Rgba32i, F::R32G32B32A32_SINT), (S::Rg32i, F::R32G32_SINT), (S::R32i, F::R32_SINT)]),
    (Field::Exact, 2, [(S::Rgba16i, F::R16G16B16A16_SINT), (S::Rg16i, F::R16G16_SINT), (S::R16i, F::R16_SINT)]),
    (Field::Exact, 1, [(S::Rgba8i, F::R8G8B8A8_SINT), (S::Rg8i, F::R8G8_SINT), (S::R8i, F::R8_SINT)]),
    (Field::Exact, 4, [(S::Rgba32ui, F::R32G32B32A32_UINT), (S::Rg32ui, F::R32G32_UINT), (S::R32ui, F::R32_UINT)]),
    (Field::Exact, 2, [(S::Rgba16ui, F::R16G16B16A16_UINT), (S::Rg16ui, F::R16G16_UINT), (S::R16ui, F::R16_UINT)]),
    (Field::Exact, 1, [(S::Rgba8ui, F::R8G8B8A8_UINT), (S::Rg8ui, F::R8G8_UINT), (S::R8ui, F::R8_UINT)]),
];

impl Format {
    /// The declared format, or four 32-bit components where none is declared. Packed formats give `None`.
    pub fn of(declared: S, number: Number) -> Option<Format> {
        let declared = match (declared, number) {
            (S::Unknown, Number::Float(_)) => S::Rgba32f,
            (S::Unknown, Number::Signed(_)) => S::Rgba32i,
            (S::Unknown, Number::Unsigned(_)) => S::Rgba32ui,
            _ => declared,
        };
        FAMILIES.iter().find_map(|&(field, bytes, formats)| {
            let index = formats.iter().position(|format| format.0 == declared)?;
            Some(Format { raw: formats[index].1.as_raw(), components: 4 >> index, bytes, field })
        })
    }

    pub fn widest(number: Number) -> Format {
        Format::of(S::Unknown, number).expect("a listed format")
    }

    /// Colours from 0 to 1, or small integers. Neighbours are often equal, since edge detectors and
    /// upscalers branch on that.
    pub fn texels(self, size: usize, rng: &mut Rng, repeats: bool) -> Contents {
        let mut contents = Contents::default();
        let palette = [(); 3].map(|()| rng.u64(..));
        for texel in (0..size).step_by(self.bytes * self.components) {
            let mut color = Rng::with_seed(if repeats { palette[rng.usize(..3)] } else { rng.u64(..) });
            for offset in (texel..).step_by(self.bytes).take(self.components) {
                match self.field {
                    Field::Float(_) => contents.put_float(offset, self.bytes, color.f32()),
                    Field::Exact => {
                        contents.put(offset, &color.u64(..8).to_le_bytes()[..self.bytes], self.field)
                    }
                    _ => contents.put(offset, &color.u64(..).to_le_bytes()[..self.bytes], self.field),
                }
            }
        }
        contents
    }

    /// An attachment that nothing has drawn to, of which a shader defines the first `written` components.
    pub fn blank(self, size: usize, written: usize) -> Contents {
        let mut contents = Contents::default();
        for (index, offset) in (0..size).step_by(4).enumerate() {
            let field = if index % self.components < written { self.field } else { Field::Undefined(4) };
            contents.put(offset, &0.987_654_3_f32.to_le_bytes(), field);
        }
        contents
    }
}
