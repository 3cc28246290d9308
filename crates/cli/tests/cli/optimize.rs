//! One module, the flags and the help.

use crate::*;

#[test]
fn optimizes_one_file_silently() {
    let folder = Folder::new();
    folder.run("-O a.spvasm -o out.spv", &[]).success().stdout("").stderr("");
    assert!(folder.prints("dis a.spv").contains("OpFunctionCall"));
    assert!(!folder.prints("dis out.spv").contains("OpFunctionCall"));
}

#[test]
fn flags_can_come_from_a_file() {
    let folder = Folder::new();
    folder.write("flags.txt", "# for speed\r\n-O # and nothing else\r\n");
    assert_eq!(folder.succeeds("-Oconfig=flags.txt a.spv -o -"), folder.optimized());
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
fn reports_go_to_standard_error() {
    let folder = Folder::new();
    for (flag, expected) in [("--time-report", "total"), ("--print-all", "OpFunctionEnd")] {
        let run = folder.run(&format!("-O {flag} a.spv -o -"), &[]).success().stdout(folder.optimized());
        assert_says(run, &[expected]);
    }
}

#[test]
fn completions_know_the_commands_and_the_flags() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = Folder::new().prints(&format!("completions {shell}"));
        for word in ["explain", "strip-debug", "out-dir", "forward-motion"] {
            assert!(script.contains(word), "{shell} lacks {word}");
        }
        assert!(
            script.contains(if shell == "fish" { " -o Os" } else { "-Os" }) && !script.contains("--Os"),
            "{shell}"
        );
    }
    let fish = Folder::new().prints("completions fish");
    let is_offered = |flag: &str| fish.contains(&format!("needs_command\" -l {flag}"));
    assert!(is_offered("strip-debug") && !is_offered("loop-fission"));
}
