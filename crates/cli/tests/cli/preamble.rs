//! `spirhone preamble`

use crate::*;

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
