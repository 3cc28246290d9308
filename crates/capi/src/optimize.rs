//! One module in, one out.

use crate::arguments::{c_text, place, spirhone_module};
use crate::context::spirhone_context;
use crate::status::spirhone_status;

/// Applies the context's flags to a module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_optimize(
    context: *mut spirhone_context,
    input: spirhone_module,
    output: *mut spirhone_module,
) -> spirhone_status {
    unsafe {
        spirhone_context::call(context, |context| {
            let output = place(output, "`output`")?;
            let result = context.optimizer.run_into(input.read()?, &mut context.spare);
            context.warnings.extend(context.optimizer.warnings().iter().map(|it| c_text(&it.to_string())));
            if let Some(report) = context.optimizer.report().describe("the module") {
                context.report = c_text(&report);
            }
            result?;
            output.write(context.publish_spare());
            Ok(())
        })
    }
}
