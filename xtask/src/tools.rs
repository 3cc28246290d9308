//! Finds the reference tools, and installs them if need be. The product never uses them.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail};

const SPIRV_TOOLS_VERSION: &str = "2026.4";

/// What one `micromamba create` installs from conda-forge, besides SPIRV-Tools.
const PACKAGES: &[&str] =
    &["glslang=16.6", "mesa-lavapipe=26.2", "libvulkan-loader", "vulkan-validation-layers"];

/// The folder that holds the tools' `bin`, `lib` and `share`: that of the `spirv-val` on `PATH` if it is the
/// pinned version, and otherwise an environment under `target`.
pub fn prefix() -> Result<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let own = crate::root().join("target/reference-tools");
    let on_path = env::split_paths(&path).filter_map(|bin| Some(bin.parent()?.to_owned()));
    if let Some(found) = on_path.chain([own.clone()]).find(|prefix| has_tools(prefix)) {
        return Ok(found);
    }
    let spirv_tools = format!("spirv-tools={SPIRV_TOOLS_VERSION}");
    eprintln!("installing the reference tools in {}", own.display());
    let mut install = Command::new("micromamba");
    install.args(["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"]).arg(&own);
    let cause = match install.arg(&spirv_tools).args(PACKAGES).status() {
        Ok(status) if status.success() && has_tools(&own) => return Ok(own),
        Ok(status) => format!("micromamba did not install them ({status})"),
        Err(error) => format!("micromamba cannot be run ({error})"),
    };
    bail!(
        "SPIRV-Tools {SPIRV_TOOLS_VERSION} and its shared libraries are not on PATH, and {cause}.\n\
         Install micromamba and run this again, or use any conda client:\n  \
         conda create --prefix DIR --channel conda-forge {spirv_tools} {}\n\
         and put DIR/bin on PATH.",
        PACKAGES.join(" ")
    )
}

/// The path of a shared library, such as `SPIRV-Tools-opt`.
pub fn library(prefix: &Path, name: &str) -> PathBuf {
    prefix.join("lib").join(format!("{}{name}{}", env::consts::DLL_PREFIX, env::consts::DLL_SUFFIX))
}

fn has_tools(prefix: &Path) -> bool {
    let version = || Command::new(prefix.join("bin/spirv-val")).arg("--version").output();
    library(prefix, "SPIRV-Tools-opt").exists()
        && version().is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains(SPIRV_TOOLS_VERSION))
}
