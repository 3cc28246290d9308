//! Draws control flow graphs, in time linear in their size.
//!
//! Blocks come in structured order, so one walk gives each a row below its predecessors. A block owns
//! its column from the row below its first predecessor, so no edge runs through another block. Back
//! edges go round the left side.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use maud::{Markup, html};
use spirhone_ir::{Func, Module};

use super::listing::Listing;
use super::page::{before_and_after, count};

/// For one side of one module.
const MAX_BLOCKS: usize = 3000;

const BOX: (usize, usize) = (112, 32);
const GAP: (usize, usize) = (16, 26);
/// Between the back edges of nested loops, of which the deepest share one track.
const TRACK: usize = 7;
const TRACKS: usize = 5;
const MAX_LABEL: usize = 15;

pub struct Graph {
    /// Of its `OpFunction`, in the listing.
    line: usize,
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Node {
    line: usize,
    size: usize,
    succs: Vec<usize>,
    /// How many loops it is in, if it heads one.
    loop_depth: Option<usize>,
    row: usize,
    column: usize,
}

impl Graph {
    /// `None` for a function without a body.
    pub fn of(m: &Module, func: Func, listing: &Listing) -> Option<Self> {
        let blocks = &m[func].blocks;
        let index = |block: spirhone_ir::Block| m[block].at.index as usize;
        let mut nodes: Vec<Node> = blocks.iter().map(|_| Node::default()).collect();
        let mut follows_all = vec![false; blocks.len()];
        let mut rows = 0;
        for (at, &block) in blocks.iter().enumerate() {
            let data = &m[block];
            let earlier = data.preds().iter().map(|&pred| index(pred)).filter(|&pred| pred < at);
            let below_preds = earlier.map(|pred| nodes[pred].row + 1).max();
            // No two loops stand side by side, where their back edges would share a track.
            let row = below_preds.filter(|_| !follows_all[at] && !data.is_loop_header()).unwrap_or(rows);
            rows = rows.max(row + 1);
            let loop_depth = data.is_loop_header().then(|| {
                follows_all[index(data.merge())] = true;
                let outer = m.outer_loop(block).get();
                outer.and_then(|outer| nodes[index(outer)].loop_depth).map_or(0, |depth| depth + 1)
            });
            let mut succs: Vec<usize> = data.succs().iter().map(|&succ| index(succ)).collect();
            succs.sort_unstable();
            succs.dedup();
            let size = m.insts(block).filter(|&id| !m[id].is_debug_record()).count();
            nodes[at] = Node { line: listing.line(data.label)?, size, succs, loop_depth, row, column: 0 };
        }
        assign_columns(&mut nodes);
        (!nodes.is_empty()).then_some(Self { line: listing.line(m[func].id)?, nodes })
    }

    fn render(&self, listing: &Listing) -> Markup {
        let (right, bottom) =
            self.nodes.iter().map(Node::corner).fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)));
        html! {
            svg width=(right + BOX.0 + 2) height=(bottom + BOX.1 + GAP.1 / 2) {
                @for (at, node) in self.nodes.iter().enumerate() {
                    @for &succ in &node.succs {
                        path.back[succ <= at] d=(edge(node, &self.nodes[succ], succ <= at)) {}
                    }
                }
                @for node in &self.nodes { (node.render(listing)) }
            }
        }
    }
}

fn assign_columns(nodes: &mut [Node]) {
    let mut order: Vec<(usize, usize)> = nodes.iter().map(|node| node.row).zip(0..).collect();
    order.sort_unstable();
    let (mut free, mut fresh) = (BinaryHeap::new(), 0..);
    let mut columns: Vec<Option<usize>> = vec![None; nodes.len()];
    for row in order.chunk_by_mut(|a, b| a.0 == b.0) {
        let mut take =
            |free: &mut BinaryHeap<_>| free.pop().map(|Reverse(column)| column).or_else(|| fresh.next());
        for &(_, at) in &*row {
            columns[at] = columns[at].or_else(|| take(&mut free));
            nodes[at].column = columns[at].unwrap_or_default();
        }
        free.extend(row.iter().map(|&(_, at)| Reverse(nodes[at].column)));
        row.sort_unstable_by_key(|&(_, at)| nodes[at].column);
        for &succ in row.iter().flat_map(|&(_, at)| &nodes[at].succs) {
            columns[succ] = columns[succ].or_else(|| take(&mut free));
        }
    }
}

/// An SVG path, with its arrowhead.
fn edge(from: &Node, to: &Node, is_back: bool) -> String {
    let ((x, y), (to_x, to_y)) = (from.corner(), to.corner());
    let (x, y, to_x) = (x + BOX.0 / 2, y + BOX.1, to_x + BOX.0 / 2);
    let line = if is_back {
        let track = 2 + TRACK * to.loop_depth.unwrap_or_default().min(TRACKS - 1);
        format!("M{} {y}v6H{track}V{}H{}V{to_y}", x - 24, to_y - 11, to_x - 24)
    } else {
        let (middle, end) = (y + GAP.1 / 2, y + GAP.1 - 6);
        format!("M{x} {y}C{x} {middle} {to_x} {} {to_x} {end}V{to_y}", y + 4)
    };
    line + "m-3 -5l3 5l3 -5"
}

impl Node {
    fn corner(&self) -> (usize, usize) {
        (TRACK * TRACKS + 4 + self.column * (BOX.0 + GAP.0), 14 + self.row * (BOX.1 + GAP.1))
    }

    fn render(&self, listing: &Listing) -> Markup {
        let ((x, y), name) = (self.corner(), listing.result(self.line));
        let shown =
            name.get(..MAX_LABEL - 1).filter(|_| name.len() > MAX_LABEL).map(|start| format!("{start}…"));
        html! {
            a.loop[self.loop_depth.is_some()] href=[listing.href(self.line)] {
                title { (name) }
                rect x=(x) y=(y) width=(BOX.0) height=(BOX.1) rx="5" {}
                text x=(x + BOX.0 / 2) y=(y + 14) { (shown.as_deref().unwrap_or(name)) }
                text.dim x=(x + BOX.0 / 2) y=(y + 26) {
                    (count(self.size)) @if self.size == 1 { " instruction" } @else { " instructions" }
                }
            }
        }
    }
}

pub fn side_by_side(before: &Listing, after: &Listing) -> Markup {
    let side = |listing: &Listing| {
        let mut room = MAX_BLOCKS;
        html! {
            .graphs { @for graph in &listing.graphs { figure {
                figcaption { a href=[listing.href(graph.line)] { code { (listing.result(graph.line)) } } }
                @if let Some(left) = room.checked_sub(graph.nodes.len()) {
                    ({ room = left; graph.render(listing) })
                } @else {
                    p.warning { "Not drawn: its " (count(graph.nodes.len())) " blocks pass the limit of " (count(MAX_BLOCKS)) " for a module." }
                }
            } } }
        }
    };
    before_and_after(side(before), side(after))
}
