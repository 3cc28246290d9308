//! `spirhone link`

use crate::*;

#[test]
fn link_reports_savings_and_mismatches() {
    let folder = Folder::with_stages(&["pack.vert", "pack.frag", "types.frag"]);
    let printed = folder.succeeds("link pack.frag.spvasm pack.vert.spvasm --out-dir out --json");
    let report: serde_json::Value = serde_json::from_slice(&printed).unwrap();
    assert_eq!(report["locations"], serde_json::json!({ "before": 7, "after": 2 }));
    folder.succeeds("verify pack.vert.spvasm pack.frag.spvasm out/pack.vert.spv out/pack.frag.spv");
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
fn a_difference_between_pipelines_can_be_replayed() {
    let folder = Folder::with_stages(&["pack.vert", "pack.frag"]);
    folder.succeeds("link pack.vert.spvasm pack.frag.spvasm --out-dir out");
    let (right, wrong) = ("pack.vert.spvasm pack.frag.spvasm", "out/pack.vert.spv pack.frag.spvasm");
    let run = folder.run(&format!("verify {right} {wrong} --save-inputs seen.json"), &[]).code(1);
    let hint = format!("spirhone run {wrong} --inputs seen.json\n");
    assert!(run.get_output().stdout.ends_with(hint.as_bytes()), "{run:?}");
    let pixels = |stages: &str| {
        let printed = folder.prints(&format!("run {stages} --inputs seen.json"));
        let lines = printed.split_once("fragment shader\n").unwrap().1.lines();
        String::from_iter(lines.filter(|line| line.contains(" = ")))
    };
    assert_ne!(pixels(right), pixels(wrong));
    assert_eq!(pixels(right), pixels("out/pack.frag.spv out/pack.vert.spv"));
    folder.fails("run pack.frag.spvasm --inputs seen.json", &["a pipeline's"]);
    folder.write("flat.json", r#"{"seed": 3}"#);
    folder.fails(&format!("run {right} --inputs flat.json"), &["flat.json", "only `stages`"]);
}

#[test]
fn link_takes_every_kind_of_pipeline_and_its_flags() {
    let rows: [(&[&str], &str, &str); 7] = [
        (
            &["tessellation.tese", "tessellation.frag", "tessellation.vert", "tessellation.tesc"],
            "-O",
            "tessellation control ",
        ),
        (&["geometry.frag", "geometry.geom", "geometry.vert"], "-Os", "geometry geometry.geom"),
        (&["mesh.frag", "mesh.mesh", "mesh.task"], "-O", "mesh mesh.mesh"),
        (&["one-module"], "-O", "fragment one-module"),
        (&["motion.vert", "motion.frag"], "--fast-math", "instructions moved back"),
        (&["forward.vert", "forward.frag"], "--forward-motion", "instructions moved forward"),
        (&["uniform.vert", "uniform.frag"], "--shared-resources", "now also reads uniform buffer 0:1"),
    ];
    for (stages, flag, expected) in rows {
        let folder = Folder::with_stages(stages);
        let files = |form: &str| Vec::from_iter(stages.iter().map(|it| form.replace('#', it))).join(" ");
        let printed = folder.prints(&format!("link {flag} --verify {} --out-dir out", files("#.spvasm")));
        assert!(printed.contains(expected), "{printed}");
        let tolerance = if flag == "--fast-math" { " --fast-math" } else { "" };
        folder.succeeds(&format!(
            "verify --pipeline{tolerance} {} {}",
            files("#.spvasm"),
            files("out/#.spv")
        ));
    }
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
    folder.run("link --pipelines all.toml --out-dir alone -j 1", &[]).failure();
    assert_eq!(folder.read("alone/pack.vert.spv"), folder.read("out/pack.vert.spv"));
    folder.write("new.toml", format!("version = 2\n{list}"));
    folder.fails("link --pipelines new.toml --out-dir out", &["has version 2"]);
}
