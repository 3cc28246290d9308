//! Comparing two modules.

use std::ffi::c_char;
use std::ptr;

use spirhone::verify::{Error, Options, Verdict, verify};

use crate::arguments::{place, spirhone_module};
use crate::context::spirhone_context;
use crate::specialize::{spirhone_constant, values};
use crate::status::{Failure, spirhone_status};

/// All zeros are the defaults.
#[repr(C)]
pub struct spirhone_verify_options {
    /// Lets floats differ by a relative 0.001, and takes infinities and NaNs not to occur.
    pub fast_math: bool,
    /// Leaves the specialization constants that are not held at their defaults.
    pub default_spec_constants: bool,
    /// Tries this many times as long. 0 stands for 1.
    pub effort: u32,
    /// Another seed gives other inputs.
    pub seed: u64,
    /// Specialization constants of the first module to hold at a value.
    pub constants: *const spirhone_constant,
    pub constant_count: usize,
}

/// The values are the exit statuses of `spirhone verify`.
#[repr(C)]
pub enum spirhone_verdict {
    SPIRHONE_SAME = 0,
    SPIRHONE_DIFFERENT = 1,
    SPIRHONE_COULD_NOT_TELL = 2,
}

/// What `spirhone_verify` found.
#[repr(C)]
pub struct spirhone_comparison {
    pub verdict: spirhone_verdict,
    /// One line: the difference, or how much was covered.
    pub description: *const c_char,
    /// JSON for `spirhone run --inputs` that shows a difference, or NULL.
    pub inputs: *const c_char,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Module { index, cause } => {
                Self::new(spirhone_status::SPIRHONE_INVALID, format!("module {index}: {cause}"))
            }
            other => Self::new(spirhone_status::SPIRHONE_REFUSED, other),
        }
    }
}

/// Checks that `b` does what `a` does, by running both on generated inputs. It is testing, not proof.
/// `options` may be NULL. The context's flags play no part.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_verify(
    context: *mut spirhone_context,
    a: spirhone_module,
    b: spirhone_module,
    options: *const spirhone_verify_options,
    output: *mut spirhone_comparison,
) -> spirhone_status {
    unsafe {
        spirhone_context::call(context, |context| {
            let (a, b, output) = (a.read()?, b.read()?, place(output, "`output`")?);
            let mut settings = Options::default();
            if let Some(given) = options.as_ref() {
                (settings.fast_math, settings.seed) = (given.fast_math, given.seed);
                settings.effort = given.effort.max(1);
                settings.vary_spec_constants = !given.default_spec_constants;
                settings.spec_constants = values(given.constants, given.constant_count)?.resolve(a)?;
            }
            let report = verify(a, b, &settings)?;
            let (verdict, inputs) = match &report.verdict {
                Verdict::Same => (spirhone_verdict::SPIRHONE_SAME, None),
                Verdict::Different(it) => (spirhone_verdict::SPIRHONE_DIFFERENT, it.inputs.as_deref()),
                Verdict::Unknown(_) => (spirhone_verdict::SPIRHONE_COULD_NOT_TELL, None),
            };
            let inputs = inputs.map_or(ptr::null(), |inputs| context.publish_text(inputs));
            let description = context.publish_text(&report.to_string());
            output.write(spirhone_comparison { verdict, description, inputs });
            Ok(())
        })
    }
}
