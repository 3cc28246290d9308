//! `spirhone link`

use crate::*;

#[test]
fn link_reports_savings_and_mismatches() {
    let folder = Folder::with_stages(&["pack.vert", "pack.frag", "types.frag"]);
    let printed = folder.succeeds("link pack.frag.spvasm pack.vert.spvasm --out-dir out --json");
    let report: serde_json::Value = serde_json::from_slice(&printed).unwrap();
    assert_eq!(report["locations"], serde_json::json!({ "before": 7, "after": 2 }));
    folder.succeeds("verify pack.vert.spvasm pack.frag.spvasm out/pack.vert.spv out/pack.frag.spv");
    folder.run("verify pack.vert.spvasm pack.frag.spvasm out/pack.vert.spv pack.frag.spvasm", &[]).code(1);
    for (line, cause) in [
        (
            "link pack.vert.spvasm types.frag.spvasm --out-dir bad",
            "reads `weight` at location 8, component 0",
        ),
        ("link pack.frag.spvasm --out-dir bad", "neither a vertex nor a mesh shader"),
        ("link out/pack.vert.spv out/pack.frag.spv --out-dir out", "would overwrite the input"),
    ] {
        folder.fails(line, &[cause]);
    }
    assert!(!folder.path("bad").exists());
}

#[test]
fn link_takes_a_list_of_pipelines() {
    let folder =
        Folder::with_stages(&["pack.vert", "pack.frag", "second-reader.frag", "types.frag", "motion.vert"]);
    let pipeline = |vertex, fragment| {
        format!(
            "[[pipeline]]\r\nstages = ['{vertex}.vert.spvasm', {{ file = '{fragment}.frag.spvasm', entry_point = 'main' }}]\r\n"
        )
    };
    let list =
        [pipeline("pack", "pack"), pipeline("motion", "types"), pipeline("./pack", "second-reader")].concat();
    folder.write("all.toml", format!("\u{feff}version = 1\r\n{list}"));
    let run = folder.run("link --pipelines all.toml --out-dir out --verify", &[]).failure();
    assert!(String::from_utf8_lossy(&run.get_output().stderr).contains("pipeline 2: "), "{run:?}");
    assert!(run.get_output().stdout.ends_with(b"linked 2 of 3 pipelines: locations 14 -> 6\n"), "{run:?}");
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 3);
    folder.write("new.toml", format!("version = 2\n{list}"));
    folder.fails("link --pipelines new.toml --out-dir out", &["has version 2"]);
}
