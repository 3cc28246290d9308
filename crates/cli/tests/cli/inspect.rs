//! `stats`, `run`, `verify` and `explain`.

use crate::*;

#[test]
fn stats_counts_the_instructions_in_blocks() {
    let folder = Folder::new();
    folder.write(
        "b.spvasm",
        r#"%debug = OpExtInstImport "NonSemantic.Other"
           %main = OpFunction %void None %fn
           %entry = OpLabel
           OpLine %file 1 1
           %note = OpExtInst %void %debug 1
           %sum = OpIAdd %int %a %b
           OpReturn
           OpFunctionEnd"#,
    );
    let json: serde_json::Value =
        serde_json::from_slice(&folder.succeeds("stats --json b.spvasm a.spv")).unwrap();
    assert_eq!(json["modules"][0]["instructions"], 2);
    assert_eq!(json["modules"][1]["bytes"], folder.read("a.spv").len());
    assert_eq!(json["total"]["functions"], 4);
    assert!(folder.prints("stats .").ends_with("total\n"));
}

#[test]
fn run_prints_what_a_shader_writes() {
    let folder = Folder::new();
    folder.write("square.spvasm", SQUARE);
    folder.write("in.json", "\u{feff}{\r\n\"buffers\": {\"0:0\": [[9]]}\r\n}\r\n");
    let printed = folder.prints("run square.spvasm --inputs in.json");
    assert_eq!(printed, "0:1.0 = [81]\n7 instructions executed, 1 scalar arithmetic operations\n");
    for (inputs, cause) in [
        (r#"{"buffer": {}}"#, "buffer: unknown key"),
        (r#"{"buffers": {"x": [1]}}"#, "buffers: x: the entry point uses no such buffer"),
        (r#"{"buffers": {"0:0": [[0.5]]}}"#, "0.5 is not a value of type i32"),
        ("{", "line 1"),
    ] {
        folder.write("bad.json", inputs);
        folder.fails("run square.spvasm --inputs bad.json", &["bad.json", cause]);
    }
}

#[test]
fn verify_has_three_verdicts() {
    let folder = Folder::new();
    folder.run("-O --verify a.spv -o b.spv", &[]).success().stderr("");
    assert!(folder.prints("verify a.spv b.spv").starts_with("same ("));

    folder.write("wrong.spvasm", EXAMPLE.replacen("OpFAdd", "OpFSub", 1));
    folder.run("verify a.spv wrong.spvasm --save-inputs in.json", &[]).code(1);
    let outputs = |module: &str| {
        let printed = folder.prints(&format!("run {module} --inputs in.json"));
        printed.lines().filter(|line| line.contains(" = ")).collect::<String>()
    };
    assert_eq!(outputs("a.spv"), outputs("b.spv"));
    assert_ne!(outputs("a.spv"), outputs("wrong.spvasm"));

    folder.write("idle.spvasm", SQUARE.replace("OpCopyMemory %r0 %local", ""));
    folder.run("verify idle.spvasm idle.spvasm", &[]).code(2);
    assert_says(folder.run("verify a.spv missing.spv", &[]).code(2), &["missing.spv"]);
    assert_says(folder.run("-O --verify idle.spvasm -o c.spv", &[]).success(), &["nothing was written"]);
}

#[test]
fn explain_writes_a_page_and_never_over_a_module() {
    let folder = Folder::new();
    assert!(folder.prints("explain -Os a.spv -o -").contains("<b>OpFunctionCall</b>"));
    folder.write("shader", folder.read("a.spv"));
    folder.fails("explain a.spv -o b.spv", &["b.spv names a module"]);
    folder.fails("explain shader -o ./shader", &["names a module"]);
    folder.fails("explain a.spv shader -o a.html", &["two fragment shaders", "--table"]);
    assert!(folder.prints("explain --table a.spv shader -o -").contains("Modules (2)"));
}

#[test]
fn stats_prints_use_dominators() {
    let folder = Folder::with_stages(&["motion.frag"]);
    folder.succeeds("-O motion.frag.spvasm -o motion.spv");
    let text = String::from_utf8(folder.succeeds("stats --use-dominators motion.spv")).unwrap();
    let common = |pair: &str| text.lines().find_map(|line| line.trim().strip_prefix(pair)).unwrap();
    assert!(common("%a, %b: ").ends_with("OpFAdd"), "{text}");
    assert_eq!(common("%a, %exact: "), "the root");
    let report: serde_json::Value =
        serde_json::from_slice(&folder.succeeds("stats --use-dominators --json motion.spv")).unwrap();
    let pairs = report["modules"][0]["functions"][0]["input_pairs"].as_array().unwrap();
    assert!(
        pairs
            .iter()
            .any(|it| it["inputs"] == serde_json::json!(["%a", "%b"]) && it["post_dominator"].is_u64())
    );
}
