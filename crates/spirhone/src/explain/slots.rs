//! The varyings between two stages, as a grid of locations and components.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::page::{before_and_after, tile};
use crate::link::{InterfaceReport, Varyings};

pub fn render(interface: &InterfaceReport) -> Markup {
    let InterfaceReport { before, after, constants, uniforms, duplicates, .. } = interface;
    html! {
        .tiles {
            (tile("Locations", before.locations, after.locations))
            (tile("Components", before.components, after.components))
            @for (label, count) in [("Constant", constants), ("From uniforms", uniforms), ("Duplicates", duplicates)] {
                .card.tile { h3 { (label) } b { (count) } span.dim { " not sent" } }
            }
        }
        (before_and_after(grid(before), grid(after)))
    }
}

fn grid(varyings: &Varyings) -> Markup {
    // For each component, the index of its vector and whether it is read.
    let mut locations = BTreeMap::<u32, [Option<(usize, bool)>; 4]>::new();
    for (index, vector) in varyings.vectors.iter().enumerate() {
        for (lane, place) in (vector.component..vector.component + vector.components).enumerate() {
            let cells = locations.entry(vector.location + place / 4).or_default();
            cells[place as usize % 4] = Some((index, vector.read >> lane & 1 == 1));
        }
    }
    html! { table.slots {
        thead { tr { @for heading in ["Location", "x", "y", "z", "w"] { th { (heading) } } } }
        tbody { @for (location, cells) in locations { tr {
            td { (location) }
            @for run in cells.chunk_by(|a, b| a.is_some() && a == b) {
                @if let Some((index, is_read)) = run[0] {
                    @let vector = &varyings.vectors[index];
                    td.sent[is_read].unread[!is_read] colspan=(run.len()) title={ (vector.declaration()) " " (vector.name) } {
                        span.dim { @if is_read { (vector.declaration()) } @else { "unread" } } " " bdi { (vector.name) }
                    }
                } @else { td.free {} }
            }
        } } }
    } }
}
