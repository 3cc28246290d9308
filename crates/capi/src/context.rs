//! The flags, buffers, results and messages of one thread.

use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use spirhone::link::{LinkSettings, Linked, Linker};
use spirhone::specialize::Specializer;
use spirhone::{Optimizer, Options};

use crate::arguments::{c_text, destroy, slice, spirhone_module, text};
use crate::status::{Failure, spirhone_status};

/// Holds flags, buffers and results. Use it on one thread at a time, and reuse it: that is faster.
///
/// It owns the modules that it returns. They stay valid until the next call that returns modules has
/// succeeded, so they can be that call's input. Texts stay valid until the next call that returns a status.
pub struct spirhone_context {
    pub(crate) optimizer: Optimizer,
    pub(crate) specializer: Specializer,
    pub(crate) linker: Option<(LinkSettings, Linker)>,
    /// Where the next module is written, since the last one may be the input.
    pub(crate) spare: Vec<u32>,
    pub(crate) modules: Vec<Vec<u32>>,
    pub(crate) linked: Option<Linked>,
    pub(crate) warnings: Vec<CString>,
    pub(crate) report: CString,
    texts: Vec<CString>,
    error: CString,
    error_word: usize,
}

impl spirhone_context {
    fn new(options: Options) -> Self {
        Self {
            optimizer: Optimizer::new(options),
            specializer: Specializer::default(),
            linker: None,
            spare: Vec::new(),
            modules: Vec::new(),
            linked: None,
            warnings: Vec::new(),
            report: CString::default(),
            texts: Vec::new(),
            error: CString::default(),
            error_word: 0,
        }
    }

    /// Makes `spare` the result, and the last result spare.
    pub(crate) fn publish_spare(&mut self) -> spirhone_module {
        self.modules.resize_with(1, Vec::new);
        std::mem::swap(&mut self.modules[0], &mut self.spare);
        spirhone_module::of(&self.modules[0])
    }

    pub(crate) fn publish_text(&mut self, text: &str) -> *const c_char {
        self.texts.push_mut(c_text(text)).as_ptr()
    }

    /// Runs the body of an exported function, and lets no panic out.
    pub(crate) unsafe fn call(
        context: *mut Self,
        job: impl FnOnce(&mut Self) -> Result<(), Failure>,
    ) -> spirhone_status {
        let Some(context) = (unsafe { context.as_mut() }) else {
            return spirhone_status::SPIRHONE_BAD_ARGUMENT;
        };
        // Filling a block runs every frame, and must not allocate.
        for text in [&mut context.error, &mut context.report].into_iter().filter(|text| !text.is_empty()) {
            *text = CString::default();
        }
        context.error_word = 0;
        context.warnings.clear();
        context.texts.clear();
        let fault = |_| Err(spirhone::Error::Internal("a panic".into()).into());
        let Err(failure) = catch_unwind(AssertUnwindSafe(|| job(context))).unwrap_or_else(fault) else {
            return spirhone_status::SPIRHONE_OK;
        };
        (context.error, context.error_word) = (c_text(&failure.message), failure.word);
        failure.status
    }
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn spirhone_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// A new context, whose flags are `-O`. Never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn spirhone_context_create() -> *mut spirhone_context {
    Box::into_raw(Box::new(spirhone_context::new(Options::performance())))
}

/// Frees a context and its results. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_context_destroy(context: *mut spirhone_context) {
    unsafe { destroy(context) }
}

/// Replaces the flags of all later jobs. They are the command line's, one to a string, and apply in order.
/// After a failure the old ones hold.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_set_flags(
    context: *mut spirhone_context,
    flags: *const *const c_char,
    count: usize,
) -> spirhone_status {
    unsafe {
        spirhone_context::call(context, |context| {
            let flags = slice(flags, count, "`flags`")?.iter().map(|&flag| text(flag, "a flag"));
            context.optimizer.set_options(Options::parse(flags.collect::<Result<Vec<_>, _>>()?)?);
            context.linker = None;
            Ok(())
        })
    }
}

/// Why the last call failed, or "" if it did not. Never NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_error(context: *const spirhone_context) -> *const c_char {
    unsafe { context.as_ref() }.map_or(c"`context` is NULL", |context| &context.error).as_ptr()
}

/// The offset, in words, of the instruction that the last call failed on, or 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_error_word(context: *const spirhone_context) -> usize {
    unsafe { context.as_ref() }.map_or(0, |context| context.error_word)
}

/// A warning of the last call, or NULL if `index` is past the last one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_warning(context: *const spirhone_context, index: usize) -> *const c_char {
    let warning = unsafe { context.as_ref() }.and_then(|context| context.warnings.get(index));
    warning.map_or(ptr::null(), |warning| warning.as_ptr())
}

/// What `--time-report` and `--print-all` say about the last call, or "". Never NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_report(context: *const spirhone_context) -> *const c_char {
    unsafe { context.as_ref() }.map_or(c"", |context| &context.report).as_ptr()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_the_context_lives_on() {
        let mut context = spirhone_context::new(Options::default());
        let status = unsafe { spirhone_context::call(&mut context, |_| panic!("on purpose")) };
        assert_eq!(status, spirhone_status::SPIRHONE_INTERNAL);
        assert!(context.error.to_string_lossy().starts_with("internal error"));
        assert_eq!(unsafe { spirhone_set_flags(&mut context, ptr::null(), 0) }, spirhone_status::SPIRHONE_OK);
        assert!(context.error.is_empty());
    }
}
