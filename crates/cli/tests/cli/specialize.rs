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
