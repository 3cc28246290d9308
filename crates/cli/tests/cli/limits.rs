//! Small inputs that look huge, and inputs past a limit, under a cap on memory and processor time.

use std::fs::File;
use std::process::{Command, Output};

use crate::Folder;

const COMMANDS: [&str; 11] = [
    "-O IN -o out",
    "-Os --verify IN -o out",
    "--legalize-hlsl IN -o out",
    "specialize IN --freeze-rest -o out",
    "preamble IN --binding 1:0 --out-dir folder",
    "link IN --out-dir folder",
    "explain -O IN -o out",
    "verify IN IN",
    "run IN",
    "stats IN",
    "dis IN",
];

fn capped(folder: &Folder, line: &str) -> Output {
    let script = format!("ulimit -d 150000; ulimit -t 20; exec \"$0\" {line}");
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_spirhone")]).env("RAYON_NUM_THREADS", "2");
    command.current_dir(&folder.0).output().unwrap()
}

fn vertex_shader(globals: &str, body: &str) -> String {
    format!(
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Vertex %main "main" %out
        OpName %out "out"
        OpDecorate %out Location 0
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %uint = OpTypeInt 32 0
        %one = OpConstant %uint 1
        %output = OpTypePointer Output %uint
        %out = OpVariable %output Output
        {globals}
        %main = OpFunction %void None %type
        %entry = OpLabel
        {body}
        OpReturn
        OpFunctionEnd"#
    )
}

#[test]
fn huge_ids_cost_nothing() {
    let folder = Folder::new();
    let text =
        vertex_shader("", "OpStore %out %one").replace("%one", "%4000000000").replace("%out ", "%16000000 ");
    folder.write("in.spvasm", text.replace("%out\n", "%16000000\n"));
    assert!(capped(&folder, "as --preserve-numeric-ids in.spvasm -o in.spv").status.success());
    for line in COMMANDS {
        let output = capped(&folder, &line.replace("IN", "in.spv"));
        assert!(output.status.success(), "{line}: {output:?}");
    }
    assert!(folder.prints("dis --raw-id in.spv").contains("OpStore %16000000 %4000000000"));
}

#[test]
fn a_huge_array_is_taken_or_refused_by_name() {
    let globals = "%length = OpConstant %uint 4000000000
        %array = OpTypeArray %uint %length
        %null = OpConstantNull %array
        %whole = OpTypePointer Function %array
        %part = OpTypePointer Function %uint";
    let body = "%local = OpVariable %whole Function %null
        %cell = OpAccessChain %part %local %one
        %value = OpLoad %uint %cell
        OpStore %out %value";
    let folder = Folder::new();
    folder.write("in.spvasm", vertex_shader(globals, body));
    for line in COMMANDS {
        let output = capped(&folder, &line.replace("IN", "in.spvasm"));
        let message = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        // Only the interpreter would have to hold the array.
        let runs_it = line.starts_with("run") || line.starts_with("verify");
        assert!(
            if runs_it { message.contains("too large") } else { output.status.success() },
            "{line}: {message}"
        );
    }
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let folder = Folder::new();
    File::options().write(true).open(folder.path("a.spv")).unwrap().set_len(3 << 30).unwrap();
    for line in COMMANDS {
        let output = capped(&folder, &line.replace("IN", "a.spv"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && message.contains("limit of"), "{line}: {message}");
    }
}
