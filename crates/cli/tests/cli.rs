//! The command line, as a user meets it.

use std::fs;
use std::path::PathBuf;

use assert_cmd::Command;
use assert_cmd::assert::Assert;
use tempfile::TempDir;

const EXAMPLE: &str = include_str!("../../../examples/tonemap.frag.spvasm");

/// A working folder that starts with the example as `a.spvasm` and `a.spv`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("a.spvasm", EXAMPLE);
        folder.succeeds("as a.spvasm -o a.spv");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn run(&self, line: &str, stdin: &[u8]) -> Assert {
        let mut command = Command::new(env!("CARGO_BIN_EXE_spirhone"));
        command.current_dir(&self.0).args(line.split(' ')).write_stdin(stdin).assert()
    }

    /// Returns standard output.
    fn succeeds(&self, line: &str) -> Vec<u8> {
        self.run(line, &[]).success().get_output().stdout.clone()
    }

    fn prints(&self, line: &str) -> String {
        String::from_utf8(self.succeeds(line)).unwrap()
    }

    #[track_caller]
    fn fails(&self, line: &str, expected: &[&str]) {
        assert_says(self.run(line, &[]).code(1), expected);
    }

    fn optimized(&self) -> Vec<u8> {
        self.succeeds("-O a.spv -o -")
    }
}

#[track_caller]
fn assert_says(run: Assert, expected: &[&str]) {
    let stderr = String::from_utf8_lossy(&run.get_output().stderr);
    assert!(expected.iter().all(|part| stderr.contains(part)), "expected {expected:?} in: {stderr}");
}

#[test]
fn optimizes_one_file_silently() {
    let folder = Folder::new();
    folder.run("-O a.spvasm -o out.spv", &[]).success().stdout("").stderr("");
    assert!(folder.prints("dis a.spv").contains("OpFunctionCall"));
    assert!(!folder.prints("dis out.spv").contains("OpFunctionCall"));
}

#[test]
fn every_way_to_save_a_module_gives_the_same_result() {
    let folder = Folder::new();
    let binary = folder.read("a.spv");
    let swapped: Vec<u8> = binary.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    let windows = format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [&binary, &swapped, EXAMPLE.as_bytes(), windows.as_bytes(), &utf16] {
        folder.run("-O - -o -", input).success().stdout(folder.optimized());
    }
}

#[test]
fn text_takes_its_version_from_the_environment_or_its_comment() {
    let folder = Folder::new();
    assert!(folder.prints("dis a.spv").contains("; Version: 1.0"));
    folder.succeeds("--target-env vulkan1.1 a.spvasm -o out.spvasm");
    assert!(String::from_utf8(folder.read("out.spvasm")).unwrap().contains("; Version: 1.3"));
}

#[test]
fn flags_can_come_from_a_file() {
    let folder = Folder::new();
    folder.write("flags.txt", "# for speed\r\n-O # and nothing else\r\n");
    assert_eq!(folder.succeeds("-Oconfig=flags.txt a.spv -o -"), folder.optimized());
}

#[test]
fn bad_input_names_its_cause_and_leaves_the_old_output() {
    let folder = Folder::new();
    let binary = folder.read("a.spv");
    let undefined = EXAMPLE.replace("OpStore %color", "OpStore %colour");
    let line = format!("line {}", undefined.lines().position(|line| line.contains("%colour")).unwrap() + 1);
    folder.write("out.spv", "old");
    for (bytes, cause) in [
        (&b""[..], &["empty"][..]),
        (&binary[..41], &["truncated"]),
        (&binary[..32], &["word 7"]),
        (b"#version 450\nvoid main() {}", &["GLSL", "glslang"]),
        (b"float4 main() : SV_Target { return 0; }", &["HLSL"]),
        (b"OpCapability Shader\n  OpFoo", &["line 2, column 3", "OpFoo"]),
        (undefined.as_bytes(), &[&line, "%colour"]),
    ] {
        folder.write("bad.spv", bytes);
        folder.fails("-O bad.spv -o out.spv", &[&["error: bad.spv: "], cause].concat());
    }
    assert_eq!(folder.read("out.spv"), b"old");
}

#[test]
fn misuse_is_explained() {
    let folder = Folder::new();
    folder.fails("-O a.spv", &["-o FILE"]);
    folder.fails("-O a.spv -o", &["-o needs a value"]);
    folder.fails("-O a.spv a.spvasm -o out.spv", &["--out-dir"]);
    folder.fails("--no-such-pass a.spv -o out.spv", &["--no-such-pass"]);
    folder.fails("--target-env=vulkan9 a.spv -o out.spv", &["vulkan9"]);
    folder.fails("-O missing.spv -o out.spv", &["cannot read missing.spv"]);
    folder.fails("-O a.spv -o missing/out.spv", &["cannot write missing/out.spv"]);
    folder.fails("stast", &["neither a command nor a file"]);
    assert!(!folder.path("out.spv").exists());
}

#[test]
fn help_lists_commands_and_flags() {
    let help = Folder::new().prints("-O --help");
    assert!(["--out-dir", "--strip-debug", "stats"].iter().all(|part| help.contains(part)), "{help}");
}

#[test]
fn a_batch_mirrors_the_tree_and_outlives_a_bad_file() {
    let folder = Folder::new();
    folder.write("in/one.spv", folder.read("a.spv"));
    folder.write("in/bad.spv", "");
    folder.write("in/deep/two.frag.spvasm", EXAMPLE);
    folder.write("in/notes.txt", "not a module");
    // The second run must not take the first one's outputs for inputs.
    for jobs in [1, 3] {
        let line = format!("-O in a.spv --out-dir in/out -j{jobs}");
        folder.fails(&line, &["bad.spv: the file is empty", "optimized 3 modules", "1 failed"]);
        for output in ["in/out/one.spv", "in/out/deep/two.frag.spv", "in/out/a.spv"] {
            assert_eq!(folder.read(output), folder.optimized());
        }
        assert_eq!(fs::read_dir(folder.path("in/out")).unwrap().count(), 3);
    }
}

#[test]
fn a_batch_refuses_to_lose_a_file() {
    let folder = Folder::new();
    folder.fails("-O a.spv a.spvasm --out-dir out", &["a.spv and a.spvasm would both be written to"]);
    assert!(!folder.path("out").exists());
    folder.write("in/sub/a.spv", folder.read("a.spv"));
    folder.write("sub/a.spv", "another input");
    folder.fails("-O in sub/a.spv --out-dir .", &["would overwrite the input"]);
    assert_eq!(folder.read("sub/a.spv"), b"another input");
}

#[cfg(unix)]
#[test]
fn output_goes_through_links_and_devices_and_keeps_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    folder.write("real.spv", "old");
    fs::set_permissions(folder.path("real.spv"), fs::Permissions::from_mode(0o640)).unwrap();
    for (link, target) in [("link.spv", "real.spv"), ("dangling.spv", "new.spv")] {
        symlink(target, folder.path(link)).unwrap();
        folder.succeeds(&format!("-O a.spv -o {link}"));
        assert!(folder.path(link).is_symlink());
        assert_eq!(folder.read(target), folder.optimized());
    }
    assert_eq!(fs::metadata(folder.path("real.spv")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(folder.succeeds("-O a.spv -o /dev/stdout"), folder.optimized());
}

#[test]
fn reports_go_to_standard_error() {
    let folder = Folder::new();
    for (flag, expected) in [("--time-report", "total"), ("--print-all", "OpFunctionEnd")] {
        let run = folder.run(&format!("-O {flag} a.spv -o -"), &[]).success().stdout(folder.optimized());
        assert_says(run, &[expected]);
    }
}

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

const SQUARE: &str = include_str!("../../../tests/cases/store-read-only-by-copy-memory.spvasm");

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
fn completions_know_the_commands_and_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = Folder::new().prints(&format!("completions {shell}"));
        for word in ["explain", "strip-debug", "out-dir", "forward-motion"] {
            assert!(script.contains(word), "{shell} lacks {word}");
        }
    }
    let fish = Folder::new().prints("completions fish");
    let is_offered = |flag: &str| fish.contains(&format!("needs_command\" -l {flag}"));
    assert!(is_offered("strip-debug") && !is_offered("loop-fission"));
}

const BLUR: &str = include_str!("../../../examples/blur.frag.spvasm");

#[test]
fn specializes_by_id_or_name() {
    let folder = Folder::new();
    folder.write("b.spvasm", BLUR);
    assert!(
        folder.prints("specialize b.spvasm --list").starts_with("0\tTAPS\ti32\t5\n1\tVIGNETTE\tbool\ttrue\n")
    );
    let by_name = folder.succeeds("specialize b.spvasm --set TAPS=3 VIGNETTE=false -o -");
    assert_eq!(by_name, folder.succeeds("specialize --set 1=0 --set 0=3 b.spvasm -O -o -"));
    folder.run("specialize b.spvasm --set TAPS=3 --verify -o checked.spv", &[]).success().stderr("");
    folder.succeeds("specialize b.spvasm --set TAPS=3 --freeze-rest --strip-debug -o out.spv");
    let text = folder.prints("dis out.spv");
    assert_eq!(text.matches("OpImageSample").count(), 3);
    assert!(!text.contains("SpecId") && !text.contains("OpName"));
    folder.fails("specialize b.spvasm --set TAP=3 -o bad.spv", &["b.spvasm", "`TAP`", "0 (TAPS)"]);
    folder.fails("specialize b.spvasm --set TAPS=true -o bad.spv", &["`true`", "i32"]);
    folder.fails("specialize b.spvasm --set TAPS -o bad.spv", &["`TAPS` is not ID=VALUE"]);
    assert!(!folder.path("bad.spv").exists());
}

#[test]
fn one_bad_variant_stops_no_other() {
    let folder = Folder::new();
    folder.write("b.spvasm", BLUR);
    folder.write(
        "list",
        "\u{feff}# Variants\r\nsharp TAPS=1\r\nbad TAPS=0.5\r\n\r\nfar/soft.spv TAPS=9 # wide\r\n",
    );
    folder.fails(
        "specialize b.spvasm --set GAMMA=2 --variants list --out-dir out",
        &["list:3", "wrote 2 of 3"],
    );
    assert_eq!(
        folder.read("out/far/soft.spv"),
        folder.succeeds("specialize b.spvasm --set GAMMA=2 TAPS=9 -o -")
    );
    assert!(folder.path("out/sharp.spv").exists() && !folder.path("out/bad.spv").exists());
    for (list, cause) in [
        ("x\nx.spv", "line 1 also writes"),
        ("../x", "inside --out-dir"),
        ("b.spvasm", "overwrite the input"),
    ] {
        folder.write("list", list);
        folder.fails("specialize b.spvasm --variants list --out-dir .", &[cause]);
    }
}

#[test]
fn a_preamble_is_three_files() {
    let folder = Folder::new();
    folder.write("b.frag.spvasm", BLUR);
    assert_says(
        folder.run("preamble b.frag.spvasm --binding 1:2 --out-dir out", &[]).success(),
        &["bytes at 1:2"],
    );
    assert!(folder.prints("dis out/b.frag.spvasm").contains("OpDecorate %preamble Binding 2"));
    assert!(folder.prints("dis out/b.frag.preamble.spv").contains("OpEntryPoint GLCompute"));
    let manifest: serde_json::Value =
        serde_json::from_slice(&folder.read("out/b.frag.preamble.json")).unwrap();
    assert_eq!(
        [&manifest["version"], &manifest["block"]["set"], &manifest["spec_constants"][1]["id"]],
        [1, 1, 2]
    );

    let idle = folder.run("preamble b.frag.spvasm --binding 1:2 --budget 0 --out-dir idle", &[]);
    assert_says(idle.success(), &["nothing pays"]);
    assert!(!folder.path("idle/b.frag.preamble.spv").exists());
    folder.fails(
        "preamble b.frag.spvasm --binding 0:0 --out-dir bad",
        &["already uses binding 0:0, for `source`"],
    );
    folder.fails("preamble b.frag.spvasm --binding 1:2 --out-dir .", &["would overwrite"]);
    assert_eq!(folder.read("b.frag.spvasm"), BLUR.as_bytes());
}

impl Folder {
    /// Copies modules of `tests/link`.
    fn with_stages(names: &[&str]) -> Self {
        let folder = Folder::new();
        for name in names {
            let source = format!("{}/../../tests/link/{name}.spvasm", env!("CARGO_MANIFEST_DIR"));
            folder.write(&format!("{name}.spvasm"), fs::read(source).unwrap());
        }
        folder
    }
}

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

#[test]
fn stats_prints_use_dominators() {
    let folder = Folder::with_stages(&["motion.frag"]);
    folder.succeeds("-O motion.frag.spvasm -o motion.spv");
    let text = String::from_utf8(folder.succeeds("stats --use-dominators motion.spv")).unwrap();
    let common = |pair: &str| text.lines().find_map(|line| line.trim().strip_prefix(pair)).unwrap();
    assert!(common("%a, %b: ").ends_with("OpFAdd"), "{text}");
    assert_eq!(common("%a, %exact: "), "the root");
}
