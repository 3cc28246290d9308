//! The tree in which the linker looks for code to move, with what it moved.

use maud::{Markup, html};
use spirhone_ir::{Id, Module, Table};
use spirhone_opt::analysis::{Role, UseGraph};

use super::listing::{Listing, MAX_LINES};
use super::page::count;
use crate::Error;
use crate::link::{MovedInstruction, StageReport};

/// Deeper levels are not indented further.
const MAX_INDENT: usize = 48;

#[derive(Clone, Copy)]
pub enum Direction {
    Backward,
    Forward,
}

pub fn render(
    m: &Module,
    stage: &StageReport,
    direction: Direction,
    moved: &[MovedInstruction],
) -> Result<Markup, Error> {
    let is_stage =
        |&&entry: &&Id| m.execution_model(entry) == stage.model && m.string(entry, 1) == stage.entry_point;
    let entry =
        m.entry_points.iter().find(is_stage).ok_or(Error::Internal("a stage has no entry point".into()))?;
    let graph = UseGraph::new(m, m.entry_function(*entry), |id| Role::standard(m, id));
    let (tree, meaning) = match direction {
        Direction::Backward => (
            graph.post_dominators(),
            "post-dominator tree of uses: under an instruction stands what serves only it",
        ),
        Direction::Forward => (
            graph.dominators(),
            "dominator tree of uses: under an instruction stands what varies only with it",
        ),
    };
    let mut is_moved = Table::<Id, bool>::default();
    moved.iter().for_each(|instruction| is_moved.set(instruction.id, true));

    let (mut first_child, mut next_sibling) = (Table::<Id, Id>::default(), Table::<Id, Id>::default());
    for &id in graph.instructions().iter().rev() {
        next_sibling
            .set(id, std::mem::replace(first_child.entry(tree.immediate(id).unwrap_or_default()), id));
    }
    let (mut rows, mut pending) = (Vec::new(), vec![(first_child.get(Id::NONE), 0)]);
    while let Some((id, depth)) = pending.pop() {
        if id.is_some() {
            pending.extend([(next_sibling.get(id), depth), (first_child.get(id), depth + 1)]);
            let is_alone = depth == 0 && first_child.get(id).is_none();
            rows.extend((!is_alone || is_moved.get(id)).then_some((id, depth)));
        }
    }
    rows.truncate(MAX_LINES);
    let unmarked = moved.len().saturating_sub(rows.iter().filter(|row| is_moved.get(row.0)).count());
    let listing = Listing::write(String::new(), m)?;
    Ok(html! {
        p.dim {
            span.moved { (count(moved.len())) " moved" } " of the stage's arithmetic instructions. This is its " (meaning) "."
            @if unmarked > 0 { " " (count(unmarked)) " of them arose during linking or lie beyond this tree." }
        }
        .card { .listing.tree { @for (id, depth) in rows {
            div.moved[is_moved.get(id)] {
                span.guide { ("│ ".repeat(depth.min(MAX_INDENT))) }
                (listing.line(id).map_or(m.op(id).name(), |line| listing.text(line)))
            }
        } } }
    })
}
