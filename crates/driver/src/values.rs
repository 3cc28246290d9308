//! Plausible values for buffers and images, so that triangles land on screen and kernels get past their
//! bounds checks. Shaders say what a uniform means only by its type and its name.

use std::collections::BTreeMap;

use fastrand::Rng;
use half::f16;
use spirhone_spirv::{Decoration, Op};

use crate::job::{Contents, Field};
use crate::plan::{TARGET_SIZE, TEXTURE_SIZE};
use crate::reflect::{Id, Module, Number, WHOLE};

/// The size of a buffer that ends in a runtime array.
pub const OPEN_BUFFER_BYTES: usize = 64 << 10;
const MAX_BUFFER_BYTES: usize = 16 << 20;

/// Sizes and strides that fit together, by their usual names in tensor kernels. `?` is any one character
/// and `*` any ending. The first match counts.
#[rustfmt::skip]
const NAMED_INTEGERS: &[(&[&str], u64)] = &[
    (&["k", "k_split", "ncols*", "stride_a", "stride_b", "kx", "nel", "ne", "n_cols"], 256),
    (&["m", "stride_d", "nrows*", "ky"], 20),
    (&["n", "padded_n"], 12),
    (&["ne?0", "nb?1", "width", "height"], 32),
    (&["nb?2", "nb?3", "batch_stride*"], 64),
    (&["ne?1", "nei0", "nbi1"], 2),
    (&["ne?2", "ne?3", "nb?0", "broadcast*", "num_batches", "ne?_0*", "framedirection"], 1),
    (&["base_*", "misalign*", "ne?_ls", "?_offset", "expert_i1"], 0),
];

/// The specialization constants whose defaults would not do.
pub fn spec_constants(module: &Module) -> BTreeMap<u32, u32> {
    // Constants that share an id are meant to be equal, as a workgroup size and a tile size are.
    let mut defaults: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    module.integer_spec_constants().for_each(|(id, value)| defaults.entry(id).or_default().push(value));
    let shared = defaults.into_iter().filter(|(_, values)| values.len() > 1);
    // The tiles of ggml's matrix products and convolutions. Their defaults do not fit each other, so
    // that a kernel reads workgroup memory that it has not written.
    let tiles: &[u32] = match (module.has_name("WMITER"), module.has_cooperative_matrices()) {
        (true, false) => &[32, 16, 16, 32, 16, 16, 2, 2, 2, 1, 32],
        (true, true) => &[32, 32, 32, 32, 16, 16, 2, 8, 8, 8, 8],
        (false, false) if module.has_name("BS_CRS") => &[32, 16, 8, 16, 4, 0],
        _ => &[],
    };
    let largest = shared.filter_map(|(id, values)| Some((id, values.into_iter().max()?)));
    largest.chain((0..).zip(tiles.iter().copied())).collect()
}

fn matches(pattern: &str, name: &str) -> bool {
    let stem = pattern.trim_end_matches('*');
    (name.len() == stem.len() || name.len() > stem.len() && stem != pattern)
        && stem.bytes().zip(name.bytes()).all(|(wanted, found)| wanted == b'?' || wanted == found)
}

impl Contents {
    pub(crate) fn put(&mut self, offset: usize, bytes: &[u8], field: Field) {
        let end = self.bytes.len().max(offset + bytes.len());
        self.bytes.resize(end, 0);
        self.fields.resize(end, Field::Exact);
        self.bytes[offset..][..bytes.len()].copy_from_slice(bytes);
        self.fields[offset] = field;
    }

    pub(crate) fn put_float(&mut self, offset: usize, bytes: usize, value: f32) {
        let bits = match bytes {
            2 => f16::from_f32(value).to_bits().into(),
            4 => value.to_bits().into(),
            _ => f64::from(value).to_bits(),
        };
        self.put(offset, &bits.to_le_bytes()[..bytes], Field::Float(bytes as u8));
    }
}

/// Where a value lies in its block.
#[derive(Clone, Copy)]
struct Site<'a> {
    offset: usize,
    /// Of the innermost member, in lower case.
    name: &'a str,
    matrix_stride: usize,
    is_row_major: bool,
    /// In a runtime array: bulk data, not a parameter.
    is_data: bool,
    /// In an array or vector of bulk data, where integers are more likely packed bits than indices.
    is_packed: bool,
}

pub struct Filler<'a> {
    pub module: &'a Module<'a>,
    pub rng: &'a mut Rng,
    pub round: usize,
    pub has_wide_integers: bool,
    /// Its addresses hold the type pointed to, or zero, where the object will go.
    pub contents: Contents,
}

impl Filler<'_> {
    pub fn block(mut self, ty: Id) -> Contents {
        self.fill(
            ty,
            Site {
                offset: 0,
                name: "",
                matrix_stride: 16,
                is_row_major: false,
                is_data: false,
                is_packed: false,
            },
        );
        let size = self.contents.bytes.len().next_multiple_of(16).max(16);
        self.contents.bytes.resize(size, 0);
        self.contents
    }

    /// Copies of `element`, as if in a runtime array.
    pub fn heap(mut self, element: Id) -> Contents {
        let site = Site {
            offset: 0,
            name: "",
            matrix_stride: 16,
            is_row_major: false,
            is_data: true,
            is_packed: false,
        };
        while self.contents.bytes.len() < OPEN_BUFFER_BYTES {
            let offset = self.contents.bytes.len();
            self.fill(element, Site { offset, ..site });
            self.contents.bytes.resize(self.contents.bytes.len().max(offset + 1), 0);
        }
        self.contents
    }

    fn fill(&mut self, ty: Id, site: Site) {
        let module = self.module;
        let stride = module.decoration(ty, WHOLE, Decoration::ArrayStride).unwrap_or(16).max(1) as usize;
        match module.ty(ty) {
            (Op::TypeStruct, members) => {
                for (&member, index) in members.iter().zip(0..) {
                    let decoration = |kind| module.decoration(ty, index, kind).map(|value| value as usize);
                    let site = Site {
                        offset: site.offset + decoration(Decoration::Offset).unwrap_or(0),
                        name: &module.name(ty, index).to_lowercase(),
                        matrix_stride: decoration(Decoration::MatrixStride).unwrap_or(16),
                        is_row_major: decoration(Decoration::RowMajor).is_some(),
                        ..site
                    };
                    self.fill(member, site);
                }
            }
            (Op::TypeArray, &[element, length]) => {
                let length = (module.length(length) as usize).min(MAX_BUFFER_BYTES / stride);
                // Slang wraps a matrix in a struct with one array.
                if site.name == "data" && matches!(module.ty(element), (Op::TypeVector, _)) && length <= 4 {
                    return self.matrix(element, length, Site { matrix_stride: stride, ..site });
                }
                for index in 0..length {
                    self.fill(
                        element,
                        Site { offset: site.offset + index * stride, is_packed: site.is_data, ..site },
                    );
                }
            }
            (Op::TypeRuntimeArray, &[element]) => {
                for index in 0..(OPEN_BUFFER_BYTES / stride).max(1) {
                    self.fill(element, Site { offset: site.offset + index * stride, is_data: true, ..site });
                }
            }
            (Op::TypeMatrix, &[column, columns]) => self.matrix(column, columns as usize, site),
            (Op::TypeVector, &[scalar, lanes]) => {
                self.vector(scalar, lanes as usize, Site { is_packed: site.is_data, ..site })
            }
            (Op::TypePointer, &[_, pointee]) => self.address(site.offset, pointee),
            _ => self.vector(ty, 1, site),
        }
    }

    fn address(&mut self, offset: usize, pointee: Id) {
        self.contents.put(offset, &[0; 8], Field::Undefined(8));
        self.contents.addresses.push((offset, pointee as usize));
    }

    /// Near the identity, and with no two entries equal.
    fn matrix(&mut self, column: Id, columns: usize, site: Site) {
        let &[scalar, rows] = self.module.ty(column).1 else { return };
        let bytes = self.module.number(scalar).map_or(4, Number::bytes);
        for (column, row) in (0..columns).flat_map(|column| (0..rows as usize).map(move |row| (column, row)))
        {
            let (major, minor) = if site.is_row_major { (row, column) } else { (column, row) };
            let value = f32::from(row == column) + (self.rng.f32() - 0.5) / 16.0;
            self.contents.put_float(site.offset + major * site.matrix_stride + minor * bytes, bytes, value);
        }
    }

    fn vector(&mut self, scalar: Id, lanes: usize, site: Site) {
        let Some(number) = self.module.number(scalar) else { return };
        let bytes = number.bytes();
        for lane in 0..lanes {
            let offset = site.offset + lane * bytes;
            if let Number::Float(_) = number {
                let value = self.float(site, lane, lanes);
                self.contents.put_float(offset, bytes, value);
            } else if bytes == 8 && site.name.contains("addr") {
                self.address(offset, 0);
            } else {
                let value = self.integer(number, site);
                self.contents.put(offset, &value.to_le_bytes()[..bytes], Field::Exact);
            }
        }
    }

    fn float(&mut self, site: Site, lane: usize, lanes: usize) -> f32 {
        if lanes == 4 && site.name.contains("size") {
            let is_target = site.name.contains("output") || site.name.contains("viewport");
            let size = if is_target { TARGET_SIZE } else { TEXTURE_SIZE } as f32;
            return if lane < 2 { size } else { 1.0 / size };
        }
        match self.round % 3 {
            _ if site.is_data => self.rng.f32() * 2.0 - 1.0,
            // A scalar is often a switch or a mode.
            1 if lanes == 1 => [1.0, 1.0, 1.0, 2.0, 3.0][self.rng.usize(..5)],
            2 if lanes == 1 && self.rng.u8(..3) == 0 => 0.0,
            _ if lanes == 1 => 0.25 + self.rng.f32(),
            _ => 0.1 + 0.6 * self.rng.f32(),
        }
    }

    fn integer(&mut self, number: Number, site: Site) -> u64 {
        let is_bits =
            site.is_data && (number.bytes() < 4 || site.is_packed && number == Number::Unsigned(32));
        if is_bits || self.has_wide_integers && self.rng.bool() {
            return self.rng.u64(..);
        }
        if site.is_data {
            return self.rng.u64(..3);
        }
        if let Some(count) = self.module.fewest_descriptors().filter(|_| site.name.ends_with("index")) {
            // Robust access does not cover an index into an array of descriptors.
            return self.rng.u64(..u64::from(count.clamp(1, 4)));
        }
        let named =
            NAMED_INTEGERS.iter().find(|(names, _)| names.iter().any(|name| matches(name, site.name)));
        named.map_or_else(|| self.rng.u64([1..5, 1..3, 0..4][self.round % 3].clone()), |&(_, value)| value)
    }
}
