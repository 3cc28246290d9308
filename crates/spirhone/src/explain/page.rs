//! The frame of every report, and the pieces that they share.

use std::time::Duration;

use maud::{DOCTYPE, Markup, PreEscaped, html};

/// The page can fetch nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub struct Page<'a> {
    pub title: &'a str,
    pub body: Markup,
}

impl Page<'_> {
    pub fn render(self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    title { (self.title) " · Spirhone" }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    header { h1 { bdi { (self.title) } } span.dim { "Spirhone " (env!("CARGO_PKG_VERSION")) } }
                    main { (self.body) }
                    script { (PreEscaped(include_str!("page.js"))) }
                }
            }
        };
        page.into_string()
    }
}

pub fn section(title: &str, content: Markup) -> Markup {
    html! { section { h2 { bdi { (title) } } (content) } }
}

/// Two cards, side by side.
pub fn before_and_after(before: Markup, after: Markup) -> Markup {
    html! { .pair { .card { h3 { "Before" } (before) } .card { h3 { "After" } (after) } } }
}

/// One headline figure.
pub fn tile(label: &str, before: usize, after: usize) -> Markup {
    html! {
        .card.tile {
            h3 { (label) }
            span.dim { (count(before)) " → " } b { (count(after)) } " " (change(before, after))
        }
    }
}

/// In percent. From nothing, there is none.
pub fn percent(before: usize, after: usize) -> f64 {
    if before == 0 { 0.0 } else { 100.0 * (after as f64 / before as f64 - 1.0) }
}

pub fn change(before: usize, after: usize) -> Markup {
    let percent = percent(before, after);
    let digits = usize::from(percent.abs() < 10.0);
    html! { @if percent != 0.0 { span.less[percent < 0.0].more[percent > 0.0] { (format!("{percent:+.digits$}%")) } } }
}

/// With commas between thousands.
pub fn count(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

pub fn milliseconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e3)
}

pub fn bar(class: &str, part: f64, whole: f64) -> Markup {
    let share = if whole > 0.0 { 100.0 * part / whole } else { 0.0 };
    html! { div class={ "bar " (class) } style={ "width:" (format!("{share:.1}")) "%" } {} }
}

/// The head of a table that sorts by any column. The first one holds text, and the others numbers.
pub fn sortable_head(columns: &[&str]) -> Markup {
    html! { thead { tr { @for column in columns { th { @if !column.is_empty() { button { (column) } } } } } } }
}

/// A cell that sorts by `key`.
pub fn cell(key: impl std::fmt::Display, shown: impl maud::Render) -> Markup {
    html! { td data-key=(key) { (shown) } }
}

pub fn count_cell(number: usize) -> Markup {
    cell(number, count(number))
}

pub fn change_cell(before: usize, after: usize) -> Markup {
    cell(format_args!("{:.2}", percent(before, after)), change(before, after))
}
