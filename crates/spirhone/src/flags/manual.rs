//! Keeps `docs/flags.md` the same as the table.

use std::fmt::Write;

use super::{FLAGS, Kind};

const OPENING: &str = "# Flags

<!-- Generated from crates/spirhone/src/flags/table.rs by `UPDATE_DOCS=1 cargo test -p spirhone --lib`. -->

The flags are those of spirv-opt 2026.4, and a few more. A value follows `=` or is the next argument; one
in brackets is optional and needs the `=`. Optimizations and transformations apply in the order given.
[Transformations](transformations.md) has their details, and [Moving from spirv-opt](migrating.md) the
differences in behaviour.
";

fn page() -> String {
    let mut page = OPENING.to_owned();
    for kind in Kind::ALL {
        _ = write!(page, "\n## {}\n\n| Flag | Effect |\n| --- | --- |\n", kind.heading());
        for flag in FLAGS.iter().filter(|flag| flag.kind == kind) {
            _ = writeln!(page, "| `{}` | {} |", flag.name.replace('|', "\\|"), flag.help);
        }
    }
    page
}

#[test]
fn the_page_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/flags.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap().lines().eq(page().lines());
    assert!(is_current, "docs/flags.md is out of date: run `UPDATE_DOCS=1 cargo test -p spirhone --lib`");
}

#[test]
fn each_flag_has_one_row() {
    for flag in FLAGS {
        assert!(std::ptr::eq(super::find(flag.key()).unwrap(), flag), "{} is listed twice", flag.key());
    }
}
