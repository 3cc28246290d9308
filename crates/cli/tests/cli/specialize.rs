//! `spirhone specialize`

use crate::*;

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
fn a_variant_is_verified_by_its_own_coverage() {
    // With `DEEP`, eight blocks lie behind a test that no generated input passes.
    let nested = |text: &str| String::from_iter((0..4).map(|nth| text.replace('#', &nth.to_string())));
    let text = format!(
        "OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint Vertex %main \"main\" %in %out
         OpName %deep \"DEEP\"\nOpDecorate %deep SpecId 0\nOpDecorate %in Location 0\nOpDecorate %out Location 0
         %void = OpTypeVoid\n%action = OpTypeFunction %void\n%bool = OpTypeBool\n%uint = OpTypeInt 32 0
         %input = OpTypePointer Input %uint\n%output = OpTypePointer Output %uint
         %in = OpVariable %input Input\n%out = OpVariable %output Output\n%deep = OpSpecConstantTrue %bool
         %odd = OpConstant %uint 12345\n{}
         %main = OpFunction %void None %action\n%entry = OpLabel\n%x = OpLoad %uint %in\nOpStore %out %x
         %square = OpIMul %uint %x %x\n%is_odd = OpIEqual %bool %square %odd\n%enters = OpLogicalAnd %bool %deep %is_odd
         OpSelectionMerge %end None\nOpBranchConditional %enters %inside %end\n%inside = OpLabel\n{}
         OpBranch %end\n%end = OpLabel\nOpReturn\nOpFunctionEnd",
        nested("%k# = OpConstant %uint 1#\n"),
        nested(
            "%is# = OpULessThan %bool %x %k#\nOpSelectionMerge %next# None\nOpBranchConditional %is# %then# %next#
             %then# = OpLabel\nOpStore %out %k# Volatile\nOpBranch %next#\n%next# = OpLabel\n"
        ),
    );
    let folder = Folder::new();
    folder.write("deep.spvasm", text);
    let warnings = |value: &str| {
        let run = folder
            .run(&format!("specialize deep.spvasm --set DEEP={value} --verify -o b.spv"), &[])
            .success();
        String::from_utf8_lossy(&run.get_output().stderr).into_owned()
    };
    assert_eq!(warnings("false"), "");
    assert!(warnings("true").contains("under half of the blocks"));
}
