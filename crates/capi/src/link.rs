//! Linking.

use std::ffi::c_char;

use spirhone::link::{LinkError, LinkSettings, Linker, Selection};

use crate::arguments::{c_text, optional_text, place, slice, slice_mut, spirhone_module};
use crate::context::spirhone_context;
use crate::status::{Failure, spirhone_status};

/// What one module gives a pipeline.
#[repr(C)]
pub struct spirhone_stage {
    /// An index into the modules that are linked.
    pub module_index: usize,
    /// NULL takes all of the module's graphics stages.
    pub entry_point: *const c_char,
}

/// The stages of a pipeline, in any order.
#[repr(C)]
pub struct spirhone_pipeline {
    pub stages: *const spirhone_stage,
    pub count: usize,
}

/// All zeros are the defaults.
#[repr(C)]
#[derive(Default)]
pub struct spirhone_link_options {
    /// Pipelines that may share modules. With none, all modules are one pipeline.
    pub pipelines: *const spirhone_pipeline,
    pub pipeline_count: usize,
    /// Lets any stage read uniform data that another does. The report lists the additions.
    pub shared_resources: bool,
    /// Sends the value that several outputs derive from, and computes them per fragment.
    pub forward_motion: bool,
}

impl From<LinkError> for Failure {
    fn from(error: LinkError) -> Self {
        Self { message: error.with_place(), ..error.error.into() }
    }
}

unsafe fn selections(pipeline: &spirhone_pipeline) -> Result<Vec<Selection>, Failure> {
    let select = |stage: &spirhone_stage| {
        let entry_point = unsafe { optional_text(stage.entry_point, "`entry_point`") }?.map(String::from);
        Ok(Selection { module: stage.module_index, entry_point })
    };
    unsafe { slice(pipeline.stages, pipeline.count, "`stages`") }?.iter().map(select).collect()
}

/// Optimizes the stages of graphics pipelines together. `outputs` gets a module for each input, and may be
/// `inputs`. The results are valid only with each other. `options` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_link(
    context: *mut spirhone_context,
    inputs: *const spirhone_module,
    count: usize,
    options: *const spirhone_link_options,
    outputs: *mut spirhone_module,
) -> spirhone_status {
    unsafe {
        spirhone_context::call(context, |context| {
            let inputs = slice(inputs, count, "`inputs`")?.iter().map(|input| input.read());
            let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
            let outputs = slice_mut(outputs.cast::<std::mem::MaybeUninit<_>>(), count, "`outputs`")?;
            let defaults = spirhone_link_options::default();
            let &spirhone_link_options { pipelines, pipeline_count, shared_resources, forward_motion } =
                options.as_ref().unwrap_or(&defaults);
            let pipelines = slice(pipelines, pipeline_count, "`pipelines`")?.iter().map(|it| selections(it));
            let pipelines = pipelines.collect::<Result<Vec<_>, _>>()?;

            let settings = LinkSettings { shared_resources, forward_motion };
            let (_, linker) = match &mut context.linker {
                Some(kept) if kept.0 == settings => kept,
                other => other.insert((settings, Linker::new(context.optimizer.options(), settings)?)),
            };
            let mut linked = match pipelines.is_empty() {
                true => linker.link(&inputs)?,
                false => linker.link_pipelines(&inputs, &pipelines)?,
            };
            let warnings = linked.warnings.iter().map(|(at, warning)| format!("pipeline {at}: {warning}"));
            context.warnings.extend(warnings.map(|warning| c_text(&warning)));
            context.modules = std::mem::take(&mut linked.modules);
            context.linked = Some(linked);
            for (output, words) in outputs.iter_mut().zip(&context.modules) {
                output.write(spirhone_module::of(words));
            }
            Ok(())
        })
    }
}

/// What the last successful `spirhone_link` did to a pipeline, as a JSON array with an object for each stage.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_link_report(
    context: *mut spirhone_context,
    pipeline: usize,
    json: *mut *const c_char,
) -> spirhone_status {
    unsafe {
        spirhone_context::call(context, |context| {
            let linked = context.linked.as_ref().filter(|linked| pipeline < linked.report.pipelines.len());
            let missing = || spirhone::Error::Refused(format!("the last link had no pipeline {pipeline}"));
            let text = linked.ok_or_else(missing)?.to_json(pipeline, &[""; 0]);
            place(json, "`json`")?.write(context.publish_text(&text));
            Ok(())
        })
    }
}
