//! The preamble, and filling its block on the CPU.

use std::ffi::{c_char, c_void};
use std::ptr;

use smallvec::SmallVec;
use spirhone::preamble::{Filler, Request, Source, hoist};

use crate::arguments::{
    destroy, optional_text, place, reference, reference_mut, slice, slice_mut, spirhone_module,
};
use crate::context::spirhone_context;
use crate::specialize::{spirhone_constant, values};
use crate::status::spirhone_status;

/// Where the new uniform block goes. Zeros are the defaults of the other fields.
#[repr(C)]
pub struct spirhone_preamble_options {
    pub set: u32,
    /// It must be free in every stage of the pipeline.
    pub binding: u32,
    /// The most bytes that the block may have, up to 16,384. 0 stands for 1,024.
    pub budget: u32,
    /// Also moves arithmetic that feeds a position or a depth, unless that is `Invariant`.
    pub hoist_position: bool,
    /// May be NULL unless the module has several.
    pub entry_point: *const c_char,
}

/// A shader, and the work that was taken out of it.
#[repr(C)]
pub struct spirhone_split {
    /// The lighter shader.
    pub shader: spirhone_module,
    /// The compute shader that fills the block. Its count is 0 where nothing pays, and there is no block.
    pub compute: spirhone_module,
    /// In bytes.
    pub block_size: u32,
    /// JSON that describes the block and what it depends on.
    pub manifest: *const c_char,
}

/// Computes a block on the CPU. Use it on one thread at a time.
pub struct spirhone_filler {
    filler: Filler,
    inputs: Vec<spirhone_filler_input>,
}

/// Memory that a block is computed from.
#[repr(C)]
pub struct spirhone_filler_input {
    /// Otherwise it is the uniform buffer that the next three fields name.
    pub is_push_constants: bool,
    pub set: u32,
    pub binding: u32,
    /// The index in an array of descriptors, or 0.
    pub element: u32,
    /// The fewest bytes that must be given.
    pub min_size: u32,
}

/// The contents of an input, as the shader would see them from offset 0.
#[repr(C)]
pub struct spirhone_bytes {
    pub data: *const c_void,
    pub size: usize,
}

/// Moves the work that depends only on uniforms out of a shader, and into a block that is filled once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_preamble(
    context: *mut spirhone_context,
    input: spirhone_module,
    options: *const spirhone_preamble_options,
    output: *mut spirhone_split,
) -> spirhone_status {
    unsafe {
        spirhone_context::call(context, |context| {
            let (options, output) = (reference(options, "`options`")?, place(output, "`output`")?);
            let mut request = Request::new(options.set, options.binding);
            request.budget = if options.budget == 0 { request.budget } else { options.budget };
            request.hoist_position = options.hoist_position;
            request.entry_point = optional_text(options.entry_point, "`entry_point`")?.map(String::from);
            let split = hoist(input.read()?, &request, context.optimizer.options())?;
            let manifest = context.publish_text(&split.manifest());
            let (block_size, compute) =
                split.block.map(|block| (block.size, block.compute)).unwrap_or_default();
            context.modules = vec![split.shader, compute];
            let [shader, compute] = [0, 1].map(|at| spirhone_module::of(&context.modules[at]));
            output.write(spirhone_split { shader, compute, block_size, manifest });
            Ok(())
        })
    }
}

/// Makes a filler from a preamble's compute shader. It outlives the context and that module.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_filler_create(
    context: *mut spirhone_context,
    compute: spirhone_module,
    filler: *mut *mut spirhone_filler,
) -> spirhone_status {
    let describe = |input: &spirhone::preamble::Input| {
        let (is_push_constants, set, binding, element) = match input.source {
            Source::PushConstants => (true, 0, 0, 0),
            Source::UniformBuffer { set, binding, element } => (false, set, binding, element),
        };
        spirhone_filler_input { is_push_constants, set, binding, element, min_size: input.min_size }
    };
    unsafe {
        spirhone_context::call(context, |_| {
            let (output, filler) = (place(filler, "`filler`")?, Filler::new(compute.read()?)?);
            let inputs = filler.inputs().iter().map(describe).collect();
            output.write(Box::into_raw(Box::new(spirhone_filler { filler, inputs })));
            Ok(())
        })
    }
}

/// Frees a filler. It may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_filler_destroy(filler: *mut spirhone_filler) {
    unsafe { destroy(filler) }
}

/// The size of the block, in bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_filler_size(filler: *const spirhone_filler) -> usize {
    unsafe { filler.as_ref() }.map_or(0, |filler| filler.filler.size())
}

/// One of the inputs that `spirhone_fill` takes, or NULL if `index` is past the last one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_filler_input_at(
    filler: *const spirhone_filler,
    index: usize,
) -> *const spirhone_filler_input {
    unsafe { filler.as_ref() }.and_then(|filler| filler.inputs.get(index)).map_or(ptr::null(), ptr::from_ref)
}

/// Sets the specialization constants that the manifest lists, as the pipeline does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_filler_specialize(
    context: *mut spirhone_context,
    filler: *mut spirhone_filler,
    constants: *const spirhone_constant,
    count: usize,
) -> spirhone_status {
    unsafe {
        spirhone_context::call(context, |_| {
            Ok(reference_mut(filler, "`filler`")?.filler.specialize(&values(constants, count)?)?)
        })
    }
}

/// Computes the block, which must not overlap an input. With up to 16 inputs, it does not allocate.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn spirhone_fill(
    context: *mut spirhone_context,
    filler: *mut spirhone_filler,
    inputs: *const spirhone_bytes,
    count: usize,
    block: *mut c_void,
    block_size: usize,
) -> spirhone_status {
    unsafe {
        spirhone_context::call(context, |_| {
            let bytes = |input: &spirhone_bytes| slice(input.data.cast(), input.size, "`data`");
            let inputs = slice(inputs, count, "`inputs`")?.iter().map(bytes);
            let inputs = inputs.collect::<Result<SmallVec<[&[u8]; 16]>, _>>()?;
            let block = slice_mut(block.cast(), block_size, "`block`")?;
            Ok(reference_mut(filler, "`filler`")?.filler.fill(&inputs, block)?)
        })
    }
}
