//! Variants of a module.

use std::ffi::c_char;

use spirhone::specialize::{Key, Prepared, Value, Values};

use crate::arguments::{destroy, optional_text, place, reference, slice, spirhone_module};
use crate::context::spirhone_context;
use crate::status::{Failure, spirhone_status};

/// A module that is decoded and optimized, ready to yield variants. Threads may share it.
pub struct spirhone_prepared(Prepared);

/// A value for a specialization constant.
#[repr(C)]
pub struct spirhone_constant {
    /// The constant's `SpecId`, unless `name` is given.
    pub id: u32,
    /// The bytes that `VkSpecializationInfo` would hold, zero-extended, unless `text` is given.
    pub bits: u64,
    /// The constant's name, or NULL.
    pub name: *const c_char,
    /// A value such as "true", "-4" or "0.5", or NULL.
    pub text: *const c_char,
}

pub(crate) unsafe fn values(constants: *const spirhone_constant, count: usize) -> Result<Values, Failure> {
    let mut values = Values::new();
    for constant in unsafe { slice(constants, count, "`constants`") }? {
        let name = unsafe { optional_text(constant.name, "`name`") }?;
        let text = unsafe { optional_text(constant.text, "`text`") }?;
        let key = name.map_or(Key::Id(constant.id), |name| Key::Name(name.into()));
        values.set(key, text.map_or(Value::Bits(constant.bits), Value::from));
    }
    Ok(values)
}

/// Does the work that all variants of a module share. They get the flags that the context has now, and
/// `-O` if those have no optimization. The result outlives the context and the input.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_prepare(
    context: *mut spirhone_context,
    input: spirhone_module,
    prepared: *mut *mut spirhone_prepared,
) -> spirhone_status {
    unsafe {
        spirhone_context::call(context, |context| {
            let prepared = place(prepared, "`prepared`")?;
            let new = Prepared::new(input.read()?, context.optimizer.options())?;
            prepared.write(Box::into_raw(Box::new(spirhone_prepared(new))));
            Ok(())
        })
    }
}

/// Frees a prepared module. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_prepared_destroy(prepared: *mut spirhone_prepared) {
    unsafe { destroy(prepared) }
}

/// Makes a variant. The constants that are not given stay specializable, or with `freeze_rest` become
/// their defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_specialize(
    context: *mut spirhone_context,
    prepared: *const spirhone_prepared,
    constants: *const spirhone_constant,
    count: usize,
    freeze_rest: bool,
    output: *mut spirhone_module,
) -> spirhone_status {
    unsafe {
        spirhone_context::call(context, |context| {
            let (prepared, output) = (reference(prepared, "`prepared`")?, place(output, "`output`")?);
            let mut values = values(constants, count)?;
            context.specializer.run_into(&prepared.0, values.freeze_rest(freeze_rest), &mut context.spare)?;
            output.write(context.publish_spare());
            Ok(())
        })
    }
}
