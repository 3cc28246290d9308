//! Target environments, by spirv-opt's names.

use std::fmt;
use std::str::FromStr;

use crate::Version;

macro_rules! environments {
    ($($variant:ident $name:literal $minor:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum TargetEnv { $($variant,)* }

        impl TargetEnv {
            /// Within each family, oldest first.
            pub const ALL: &[TargetEnv] = &[$(Self::$variant,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The newest SPIR-V version that the environment takes.
            pub const fn version(self) -> Version {
                match self { $(Self::$variant => Version::new(1, $minor),)* }
            }
        }
    };
}

environments! {
    Vulkan1_0 "vulkan1.0" 0,
    Vulkan1_1 "vulkan1.1" 3,
    Vulkan1_1Spv1_4 "vulkan1.1spv1.4" 4,
    Vulkan1_2 "vulkan1.2" 5,
    Vulkan1_3 "vulkan1.3" 6,
    Vulkan1_4 "vulkan1.4" 6,
    Spv1_0 "spv1.0" 0,
    Spv1_1 "spv1.1" 1,
    Spv1_2 "spv1.2" 2,
    Spv1_3 "spv1.3" 3,
    Spv1_4 "spv1.4" 4,
    Spv1_5 "spv1.5" 5,
    Spv1_6 "spv1.6" 6,
    OpenCl1_2 "opencl1.2" 0,
    OpenCl1_2Embedded "opencl1.2embedded" 0,
    OpenCl2_0 "opencl2.0" 0,
    OpenCl2_0Embedded "opencl2.0embedded" 0,
    OpenCl2_1 "opencl2.1" 0,
    OpenCl2_1Embedded "opencl2.1embedded" 0,
    OpenCl2_2 "opencl2.2" 2,
    OpenCl2_2Embedded "opencl2.2embedded" 2,
    OpenGl4_0 "opengl4.0" 0,
    OpenGl4_1 "opengl4.1" 0,
    OpenGl4_2 "opengl4.2" 0,
    OpenGl4_3 "opengl4.3" 0,
    OpenGl4_5 "opengl4.5" 0,
}

impl TargetEnv {
    pub fn is_vulkan(self) -> bool {
        self.name().starts_with("vulkan")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "unknown target environment `{0}`; choose one of {all}",
    all = TargetEnv::ALL.iter().map(|env| env.name()).collect::<Vec<_>>().join(", ")
)]
pub struct UnknownTargetEnv(pub String);

impl FromStr for TargetEnv {
    type Err = UnknownTargetEnv;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::ALL
            .iter()
            .copied()
            .find(|env| env.name() == name)
            .ok_or_else(|| UnknownTargetEnv(name.to_owned()))
    }
}

impl fmt::Display for TargetEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
