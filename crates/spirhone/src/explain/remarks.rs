//! Why the optimizer left a loop, a call or a store as it was.

use std::collections::BTreeMap;

use maud::{Markup, html};
use spirhone_ir::{Id, Module};
use spirhone_opt::Remark;
use spirhone_spirv::Op;

use super::listing::Listing;
use super::page::count;

/// For each reason.
const MAX_SUBJECTS: usize = 200;

/// A reason with more subjects starts folded.
const MAX_OPEN: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Loop,
    Call,
    Store,
}

impl Kind {
    /// `None` for a label that no longer heads a loop.
    fn of(m: &Module, id: Id) -> Option<Self> {
        match m.op(id) {
            Op::Label => m[m[id].block].is_loop_header().then_some(Self::Loop),
            Op::FunctionCall => Some(Self::Call),
            _ => Some(Self::Store),
        }
    }

    fn heading(self, subjects: usize) -> String {
        let (noun, fate) = match self {
            Self::Loop => ("loop", "not unrolled"),
            Self::Call => ("call", "not inlined"),
            Self::Store => ("store", "kept"),
        };
        format!("{} {noun}{} {fate}", count(subjects), if subjects == 1 { "" } else { "s" })
    }
}

/// Shows each subject that the result still has, with the last reason given for it.
pub fn render(remarks: &[Remark], m: &Module, listing: &Listing) -> Markup {
    let by_line: BTreeMap<usize, &Remark> =
        remarks.iter().filter_map(|remark| Some((listing.line(remark.subject)?, remark))).collect();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (line, &Remark { subject, reason }) in by_line {
        let Some(kind) = Kind::of(m, subject) else { continue };
        let located = if kind == Kind::Loop { m.terminator(m[subject].block) } else { subject };
        groups.entry((kind, reason)).or_default().push((line, m.source_line(located)));
    }
    html! {
        .card.remarks {
            @if groups.is_empty() { p.dim { "No step passed over a loop, a call or a store." } }
            @for ((kind, reason), subjects) in &groups {
                details open[subjects.len() <= MAX_OPEN] {
                    summary { b { (kind.heading(subjects.len())) } ": " (reason) }
                    ul {
                        @for &(line, source_line) in subjects.iter().take(MAX_SUBJECTS) { li {
                            a href=[listing.href(line)] { code { (listing.text(line)) } }
                            @if let Some(number) = source_line { span.dim { " source line " (number) } }
                        } }
                        @if subjects.len() > MAX_SUBJECTS { li.dim { "and " (count(subjects.len() - MAX_SUBJECTS)) " more" } }
                    }
                }
            }
        }
    }
}
