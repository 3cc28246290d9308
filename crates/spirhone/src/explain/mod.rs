//! Reports on what the optimizer does, each one self-contained HTML page. Needs the `explain` feature.
//!
//! ```
//! use spirhone::{Options, explain};
//!
//! let words = spirhone::format::assemble(include_str!("../../../../examples/blur.frag.spvasm"), None)?;
//! let html = explain::module("blur.frag", &words, &Options::performance())?;
//! assert!(html.contains("its trip count is not a known, small constant"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! All markup comes from `html!`, which escapes what it is given, so a shader's names stay text.

mod flow;
mod listing;
mod page;
mod pipeline;
mod remarks;
mod slots;
mod summary;
mod table;
mod use_tree;

use maud::{Markup, html};
use spirhone_ir::Module;
use spirhone_opt::Remark;

use crate::error::guarded;
use crate::optimizer::in_host_order;
use crate::{Error, Optimizer, Options};
use listing::Listing;
use page::{Page, section};
pub use pipeline::pipeline;
use summary::Summary;
pub use table::Table;

/// The report on one module, in either byte order. If `options` have no step, they get `-O`.
pub fn module(name: &str, words: &[u32], options: &Options) -> Result<String, Error> {
    let (words, options) = (&*in_host_order(words), with_steps(options)?);
    // Collecting remarks is extra work, so the times come from a run of their own.
    let mut watched = Optimizer::new(Options { verify: false, ..options.clone() });
    watched.buffers.pipeline.cx.remarks = Some(Vec::new());
    let result = watched.run(words)?;
    let mut timed = Optimizer::new(Options { time_report: true, ..options });
    timed.run(words)?;
    guarded(|| {
        let mut summary = Summary::of(words, &result)?;
        summary.add_passes(&timed.report().passes);
        let remarks = watched.buffers.pipeline.cx.remarks.as_deref().unwrap_or_default();
        let body = html! {
            @for warning in timed.warnings() { p.warning { (warning) } }
            (summary.render())
            (code(0, "", words, &watched.buffers.module, remarks)?)
        };
        Ok(Page { title: name, body }.render())
    })
}

/// The sections on the `nth` module of a page, which was read from `words` and became `m`.
fn code(nth: usize, label: &str, words: &[u32], m: &Module, remarks: &[Remark]) -> Result<Markup, Error> {
    let mut before = Listing::read(format!("before{nth}-"), words)?;
    let mut after = Listing::write(format!("after{nth}-"), m)?;
    before.pair(&mut after);
    Ok(html! {
        (section(&format!("What stayed{label}, and why"), remarks::render(remarks, m, &after)))
        (section(&format!("Code{label}"), listing::side_by_side(&before, &after)))
        (section(&format!("Control flow{label}"), flow::side_by_side(&before, &after)))
    })
}

fn with_steps(options: &Options) -> Result<Options, Error> {
    if options.print_all {
        return Err(Error::Flag("`--print-all` does not apply to a report".into()));
    }
    let steps = if options.steps.is_empty() { Options::performance().steps } else { options.steps.clone() };
    Ok(Options { steps, time_report: false, ..options.clone() })
}
