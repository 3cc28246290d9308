//! SPIRV-Tools in this process, through its C interface.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

use anyhow::{Context, Result};
use cpu_time::ThreadTime;
use libloading::Library;
use spirhone::format::{TargetEnv, Version};

use crate::tools;

type Handle = *mut c_void;

/// `spv_binary_t` and `spv_text_t`.
#[repr(C)]
struct Buffer<T> {
    start: *const T,
    len: usize,
}

#[repr(C)]
struct Diagnostic {
    position: [usize; 3],
    message: *const c_char,
}

macro_rules! interface {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Reference {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Reference {
            pub fn load() -> Result<Self> {
                // The optimizer's library depends on the one that has the other functions.
                let path = tools::library(&tools::prefix()?, "SPIRV-Tools-opt");
                // SAFETY: the signatures are those of the pinned version's libspirv.h.
                unsafe {
                    let library = Library::new(&path).with_context(|| format!("cannot load {}", path.display()))?;
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* _library: library })
                }
            }
        }
    };
}

interface! {
    fn spvParseTargetEnv(*const c_char, *mut c_int) -> bool;
    fn spvContextCreate(c_int) -> Handle;
    fn spvContextDestroy(Handle);
    fn spvDiagnosticDestroy(*mut Diagnostic);
    fn spvBinaryDestroy(*mut Buffer<u32>);
    fn spvTextDestroy(*mut Buffer<u8>);
    fn spvTextToBinary(Handle, *const u8, usize, *mut *mut Buffer<u32>, *mut *mut Diagnostic) -> c_int;
    fn spvBinaryToText(Handle, *const u32, usize, u32, *mut *mut Buffer<u8>, *mut *mut Diagnostic) -> c_int;
    fn spvValidatorOptionsCreate() -> Handle;
    fn spvValidatorOptionsDestroy(Handle);
    fn spvValidatorOptionsSetScalarBlockLayout(Handle, bool);
    fn spvValidatorOptionsSetWorkgroupScalarBlockLayout(Handle, bool);
    fn spvValidatorOptionsSetFriendlyNames(Handle, bool);
    fn spvValidateWithOptions(Handle, Handle, *const Buffer<u32>, *mut *mut Diagnostic) -> c_int;
    fn spvOptimizerCreate(c_int) -> Handle;
    fn spvOptimizerDestroy(Handle);
    fn spvOptimizerRegisterPassFromFlag(Handle, *const c_char) -> bool;
    fn spvOptimizerOptionsCreate() -> Handle;
    fn spvOptimizerOptionsDestroy(Handle);
    fn spvOptimizerOptionsSetRunValidator(Handle, bool);
    fn spvOptimizerOptionsSetPreserveBindings(Handle, bool);
    fn spvOptimizerOptionsSetPreserveSpecConstants(Handle, bool);
    fn spvOptimizerRun(Handle, *const u32, usize, *mut *mut Buffer<u32>, Handle) -> c_int;
}

/// What spirv-val judges a module by.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub env: TargetEnv,
    pub scalar_layout: bool,
}

// SAFETY, for every block below: each pointer comes from the call that creates it or from a live Rust value,
// and each object is destroyed once, after its last use.
impl Reference {
    fn env_number(&self, env: TargetEnv) -> c_int {
        let (name, mut number) = (CString::new(env.name()).expect("a plain name"), 0);
        assert!(unsafe { (self.spvParseTargetEnv)(name.as_ptr(), &mut number) }, "SPIRV-Tools lacks {env}");
        number
    }

    /// Makes a call that takes a context and reports failure through a diagnostic.
    fn call(
        &self,
        env: TargetEnv,
        call: impl FnOnce(Handle, *mut *mut Diagnostic) -> c_int,
    ) -> Result<(), String> {
        unsafe {
            let (context, mut diagnostic) = ((self.spvContextCreate)(self.env_number(env)), null_mut());
            let status = call(context, &mut diagnostic);
            let message =
                diagnostic.as_ref().map(|found| CStr::from_ptr(found.message).to_string_lossy().into());
            (self.spvDiagnosticDestroy)(diagnostic);
            (self.spvContextDestroy)(context);
            if status == 0 { Ok(()) } else { Err(message.unwrap_or_else(|| format!("status {status}"))) }
        }
    }

    /// spirv-val. Its message names ids as the disassembly does.
    pub fn validate(&self, words: &[u32], rules: Rules) -> Result<(), String> {
        // Choosing names is slow, so only a failure pays for it.
        self.run_validator(words, rules, false).or_else(|_| self.run_validator(words, rules, true))
    }

    pub fn accepts(&self, words: &[u32], rules: Rules) -> bool {
        self.run_validator(words, rules, false).is_ok()
    }

    /// Tries `env`, or else each Vulkan environment from the newest and last the module's own version.
    pub fn rules_that_accept(&self, words: &[u32], env: Option<TargetEnv>) -> Result<Rules, String> {
        let version = Version::from_word(words[1]);
        let vulkan = TargetEnv::ALL.iter().rev().filter(|env| env.is_vulkan() && env.version() >= version);
        let envs =
            env.map_or_else(|| vulkan.copied().chain([universal_env(version)]).collect(), |env| vec![env]);
        let candidates =
            envs.iter().flat_map(|&env| [false, true].map(|scalar_layout| Rules { env, scalar_layout }));
        let loosest = Rules { env: envs[envs.len() - 1], scalar_layout: true };
        match candidates.into_iter().find(|&rules| self.accepts(words, rules)) {
            Some(rules) => Ok(rules),
            None => self.validate(words, loosest).map(|()| loosest),
        }
    }

    fn run_validator(&self, words: &[u32], rules: Rules, friendly_names: bool) -> Result<(), String> {
        self.call(rules.env, |context, diagnostic| unsafe {
            let options = (self.spvValidatorOptionsCreate)();
            (self.spvValidatorOptionsSetScalarBlockLayout)(options, rules.scalar_layout);
            (self.spvValidatorOptionsSetWorkgroupScalarBlockLayout)(options, rules.scalar_layout);
            (self.spvValidatorOptionsSetFriendlyNames)(options, friendly_names);
            let binary = Buffer { start: words.as_ptr(), len: words.len() };
            let status = (self.spvValidateWithOptions)(context, options, &binary, diagnostic);
            (self.spvValidatorOptionsDestroy)(options);
            status
        })
    }

    /// spirv-as.
    pub fn assemble(&self, text: &str, env: TargetEnv) -> Result<Vec<u32>, String> {
        let mut binary = null_mut();
        self.call(env, |context, diagnostic| unsafe {
            (self.spvTextToBinary)(context, text.as_ptr(), text.len(), &mut binary, diagnostic)
        })?;
        Ok(unsafe { take(binary, self.spvBinaryDestroy) })
    }

    /// spirv-dis, with its default options.
    pub fn disassemble(&self, words: &[u32]) -> Result<String, String> {
        const INDENT_AND_FRIENDLY_NAMES: u32 = 1 << 3 | 1 << 6;
        let mut text = null_mut();
        self.call(TargetEnv::Spv1_6, |context, diagnostic| unsafe {
            let (start, len) = (words.as_ptr(), words.len());
            (self.spvBinaryToText)(context, start, len, INDENT_AND_FRIENDLY_NAMES, &mut text, diagnostic)
        })?;
        Ok(String::from_utf8_lossy(&unsafe { take(text, self.spvTextDestroy) }).into())
    }

    /// spirv-opt with its validator off, and the CPU time of `spvOptimizerRun` alone.
    pub fn optimize(
        &self,
        words: &[u32],
        env: TargetEnv,
        flags: &[String],
    ) -> Result<(Vec<u32>, Duration), String> {
        unsafe {
            // A run uses up an optimizer's passes, so each module needs a new one.
            let optimizer = (self.spvOptimizerCreate)(self.env_number(env));
            let options = (self.spvOptimizerOptionsCreate)();
            (self.spvOptimizerOptionsSetRunValidator)(options, false);
            let mut unknown = None;
            for flag in flags {
                match (flag.as_str(), CString::new(flag.as_str())) {
                    ("--preserve-bindings", _) => {
                        (self.spvOptimizerOptionsSetPreserveBindings)(options, true)
                    }
                    ("--preserve-spec-constants", _) => {
                        (self.spvOptimizerOptionsSetPreserveSpecConstants)(options, true);
                    }
                    (_, Ok(flag)) if (self.spvOptimizerRegisterPassFromFlag)(optimizer, flag.as_ptr()) => {}
                    _ => unknown = Some(flag),
                }
            }
            let result =
                unknown.map_or(Ok(()), |flag| Err(format!("spirv-opt has no pass {flag}"))).and_then(|()| {
                    let (mut binary, start) = (null_mut(), ThreadTime::now());
                    let status =
                        (self.spvOptimizerRun)(optimizer, words.as_ptr(), words.len(), &mut binary, options);
                    let time = start.elapsed();
                    if status == 0 {
                        Ok((take(binary, self.spvBinaryDestroy), time))
                    } else {
                        Err("spirv-opt failed".into())
                    }
                });
            (self.spvOptimizerOptionsDestroy)(options);
            (self.spvOptimizerDestroy)(optimizer);
            result
        }
    }
}

/// Copies out a buffer that a successful call returned, and frees it.
unsafe fn take<T: Clone>(buffer: *mut Buffer<T>, destroy: unsafe extern "C" fn(*mut Buffer<T>)) -> Vec<T> {
    unsafe {
        let copy = std::slice::from_raw_parts((*buffer).start, (*buffer).len).to_vec();
        destroy(buffer);
        copy
    }
}

/// `spv1.x` for a version.
pub fn universal_env(version: Version) -> TargetEnv {
    format!("spv{version}").parse().unwrap_or(TargetEnv::Spv1_6)
}
