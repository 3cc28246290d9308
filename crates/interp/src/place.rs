//! Identities of what a shader reads and writes. They are the application's view, so they mean the
//! same in a module and in its optimized form.

use std::fmt;

use spirhone_spirv::BuiltIn;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Binding {
    pub set: u32,
    pub binding: u32,
}

/// Memory that the application provides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Resource {
    PushConstants,
    ShaderRecord,
    /// A uniform or storage buffer, and its index in an array of descriptors.
    Buffer(Binding, u32),
    /// Four bytes at a device address that is a multiple of four.
    Device(u64),
    /// One texel of a storage image, by its coordinates and sample: four components, 8 bytes apart.
    Texel(Binding, u32, [u32; 4]),
}

/// One scalar of a stage's interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Port {
    /// `index` is the dual-source blending index.
    Location {
        location: u32,
        component: u32,
        index: u32,
    },
    BuiltIn {
        built_in: BuiltIn,
        element: u32,
    },
    /// Of a task payload, an incoming ray payload or callable data.
    Payload(u32),
    HitAttribute(u32),
}

/// A port of one invocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    /// 0 for an input that all invocations share. The workgroup's first for a shared output.
    pub invocation: u32,
    /// The index in a per-vertex or per-primitive array, else 0.
    pub vertex: u32,
    pub port: Port,
}

impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.set, self.binding)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PushConstants => write!(f, "push"),
            Self::ShaderRecord => write!(f, "record"),
            Self::Buffer(binding, 0) => write!(f, "{binding}"),
            Self::Buffer(binding, element) => write!(f, "{binding}[{element}]"),
            Self::Device(address) => write!(f, "{address:#x}"),
            Self::Texel(binding, element, at) => write!(f, "{} at {at:?}", Self::Buffer(*binding, *element)),
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Location { location, component, index: 0 } => write!(f, "location {location}.{component}"),
            Self::Location { location, component, index } => {
                write!(f, "location {location}.{component}.{index}")
            }
            Self::BuiltIn { built_in, element } => write!(f, "{built_in:?}.{element}"),
            Self::Payload(element) => write!(f, "payload.{element}"),
            Self::HitAttribute(element) => write!(f, "attribute.{element}"),
        }
    }
}

impl Port {
    pub(crate) fn key(self) -> u64 {
        let (kind, major, minor) = match self {
            Self::Location { location, component, index } => (0, location, component + 4 * index),
            Self::BuiltIn { built_in, element } => (1, built_in.0, element),
            Self::Payload(element) => (2, 0, element),
            Self::HitAttribute(element) => (3, 0, element),
        };
        kind << 60 ^ u64::from(major) << 32 ^ u64::from(minor)
    }
}

impl Binding {
    /// The value of an image, a sampler or another descriptor. An element's index is added to it.
    pub(crate) fn handle(self) -> u64 {
        u64::from(self.set & 0xff) << 56 | u64::from(self.binding) << 24
    }

    pub(crate) fn of_handle(handle: u64) -> (Self, u32) {
        (Self { set: (handle >> 56) as u32, binding: (handle >> 24) as u32 }, handle as u32 & 0xff_ffff)
    }
}

impl Resource {
    pub(crate) fn key(self) -> u64 {
        match self {
            Self::PushConstants => !0,
            Self::ShaderRecord => !1,
            Self::Buffer(binding, element) => binding.handle() + u64::from(element),
            Self::Device(address) => address,
            Self::Texel(binding, element, at) => at
                .iter()
                .fold(Self::Buffer(binding, element).key(), |key, &c| crate::generate::mix(key, c.into())),
        }
    }
}
