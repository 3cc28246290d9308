//! Turns a file's bytes into a module's words, and back.

use std::borrow::Cow;

use crate::text::lexer::starts_like_assembly;
use crate::{AssembleError, AssembleOptions, HEADER_WORDS, MAGIC, SourceMap, TargetEnv, assemble_with};

#[derive(Clone, Debug)]
pub struct Loaded<'a> {
    /// In the host's byte order.
    pub words: Cow<'a, [u32]>,
    /// Present if the input was assembly text.
    pub source: Option<SourceMap>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    #[error("the file is empty")]
    Empty,
    #[error("the file is truncated: its {0} bytes do not make a header and whole words")]
    Truncated(usize),
    #[error("this looks like {language} source, not SPIR-V; compile it first, for example with {compiler}")]
    Source { language: &'static str, compiler: &'static str },
    #[error("this looks like {0}, not a SPIR-V binary or SPIR-V assembly")]
    OtherFormat(&'static str),
    #[error("this is not SPIR-V: it starts with neither the magic number 0x07230203 nor an instruction")]
    NotSpirv,
    #[error(transparent)]
    Assemble(#[from] AssembleError),
}

/// Reads a binary in either byte order, or assembly text. `env` gives text its version.
pub fn load(bytes: &[u8], env: Option<TargetEnv>) -> Result<Loaded<'_>, LoadError> {
    load_with(bytes, AssembleOptions { env, ..Default::default() })
}

pub fn load_with(bytes: &[u8], options: AssembleOptions) -> Result<Loaded<'_>, LoadError> {
    let start = &bytes[..bytes.len().min(4)];
    let swapped = MAGIC.swap_bytes().to_ne_bytes().starts_with(start);
    if !swapped && !MAGIC.to_ne_bytes().starts_with(start) {
        return load_text(bytes, options);
    }
    let words = match bytes.as_chunks() {
        ([], []) => return Err(LoadError::Empty),
        (whole, rest) if whole.len() < HEADER_WORDS || !rest.is_empty() => {
            return Err(LoadError::Truncated(bytes.len()));
        }
        (whole, _) if swapped => whole.iter().map(|&word| u32::from_ne_bytes(word).swap_bytes()).collect(),
        (whole, _) => match bytemuck::try_cast_slice(bytes) {
            Ok(aligned) => Cow::Borrowed(aligned),
            Err(_) => whole.iter().map(|&word| u32::from_ne_bytes(word)).collect(),
        },
    };
    Ok(Loaded { words, source: None })
}

/// A module as a file holds it: little-endian on every host.
pub fn to_bytes(words: &[u32]) -> Cow<'_, [u8]> {
    match cfg!(target_endian = "little") {
        true => Cow::Borrowed(bytemuck::cast_slice(words)),
        false => words.iter().flat_map(|word| word.to_le_bytes()).collect(),
    }
}

fn load_text(bytes: &[u8], options: AssembleOptions) -> Result<Loaded<'static>, LoadError> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if !starts_like_assembly(&text) || text.as_bytes().get(1) == Some(&0) {
        return Err(what_else(&text));
    }
    let (words, source) = assemble_with(&text, options)?;
    Ok(Loaded { words: words.into(), source: Some(source) })
}

/// Names what a user gave in place of a module.
fn what_else(text: &str) -> LoadError {
    let has = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
    let source = |language, compiler| LoadError::Source { language, compiler };
    if text.trim().is_empty() {
        LoadError::Empty
    } else if text.starts_with("DXBC") {
        LoadError::OtherFormat("a Direct3D shader (DXBC or DXIL)")
    } else if text.starts_with("version https://git-lfs") {
        LoadError::OtherFormat("a Git LFS pointer (run `git lfs pull`)")
    } else if (0..2).any(|at| text.bytes().skip(at).step_by(2).all(|byte| byte == 0))
        && text.contains(char::is_alphabetic)
    {
        LoadError::OtherFormat("UTF-16 text without a byte order mark (save it as UTF-8)")
    } else if text.contains('\0') {
        LoadError::NotSpirv
    } else if text.contains('\x1b') {
        LoadError::OtherFormat("text with terminal colour codes (use `spirv-dis --no-color`)")
    } else if has(&["0x07230203"]) {
        LoadError::OtherFormat("a module written out as a C array")
    } else if has(&["#version", "gl_Position", "gl_Frag", "layout(", "layout ("]) {
        source("GLSL", "`glslang -V`")
    } else if has(&["@vertex", "@fragment", "@compute", "@group("]) {
        source("WGSL", "naga or tint")
    } else if has(&["SV_", "cbuffer", "[numthreads", "register(", "[shader("]) {
        source("HLSL", "`dxc -spirv`")
    } else {
        LoadError::NotSpirv
    }
}
