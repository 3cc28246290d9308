//! The forms that input comes in, and bad input.

use crate::*;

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
fn every_text_file_reads_the_same_however_it_was_saved() {
    let folder = Folder::with_stages(&["pack.vert", "pack.frag"]);
    folder.write("b.spvasm", BLUR);
    folder.write("square.spvasm", SQUARE);
    let pipelines =
        "# All\nversion = 1\n[[pipeline]]\nname = 'é'\nstages = ['pack.vert.spvasm', 'pack.frag.spvasm']\n";
    for (text, line, output) in [
        (EXAMPLE, "as text -o -", None),
        ("# Small\n-Os\n--strip-debug # too\n", "-Oconfig=text a.spv -o -", None),
        ("{\n\"buffers\": {\"0:0\": [[9]]}\n}\n", "run square.spvasm --inputs text", None),
        (pipelines, "link --pipelines text --out-dir out", None),
        (
            "# All\none TAPS=1\ntwo TAPS=3\n",
            "specialize b.spvasm --variants text --out-dir .",
            Some("two.spv"),
        ),
    ] {
        let result = |bytes: &[u8]| {
            folder.write("text", bytes);
            output.inspect(|name| folder.write(name, ""));
            let printed = folder.succeeds(line);
            output.map_or(printed, |name| folder.read(name))
        };
        let (clean, windows) = (result(text.as_bytes()), format!("\u{feff}{}", text.replace('\n', "\r\n")));
        let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
        let forms = [
            windows.clone().into(),
            text.replace('\n', "\r").into(),
            utf16(u16::to_le_bytes),
            utf16(u16::to_be_bytes),
        ];
        for (index, form) in forms.iter().enumerate() {
            assert!(!clean.is_empty() && result(form) == clean, "`{line}` misreads form {index}");
        }
        folder.write("text", &utf16(u16::to_le_bytes)[2..]);
        folder.fails(line, &["text: ", "UTF-16"]);
    }
}
