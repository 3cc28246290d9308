//! Many modules at once.

use crate::*;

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
