//! Output replaces a file whole or not at all, whatever goes wrong.

use std::collections::BTreeMap;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::process;

use crate::*;

#[test]
fn output_goes_through_links_and_devices_and_keeps_permissions() {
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

/// Each command that writes files, with the file that it writes last.
const WRITERS: [(&str, &str); 11] = [
    ("-O a.spv -o out/a.spv", "a.spv"),
    ("-O a.spv -o out/a.spvasm", "a.spvasm"),
    ("-O a.spv --out-dir out", "a.spv"),
    ("as a.spvasm -o out/a.spv", "a.spv"),
    ("dis a.spv -o out/a.txt", "a.txt"),
    ("explain a.spv -o out/a.html", "a.html"),
    ("specialize b.spvasm --set TAPS=3 -o out/b.spv", "b.spv"),
    ("specialize b.spvasm --variants list --out-dir out", "b.spv"),
    ("preamble b.spvasm --binding 1:2 --out-dir out", "b.spvasm"),
    ("link pack.vert.spvasm pack.frag.spvasm --out-dir out", "pack.frag.spv"),
    ("verify a.spv wrong.spvasm --save-inputs out/in.json", "in.json"),
];

impl Folder {
    /// Has the inputs of [`WRITERS`], and in `out` an old file for each that `line` writes.
    fn with_old_outputs(line: &str) -> Self {
        let folder = Folder::with_stages(&["pack.vert", "pack.frag"]);
        folder.write("b.spvasm", BLUR);
        folder.write("list", "b TAPS=3");
        folder.write("wrong.spvasm", EXAMPLE.replacen("OpFAdd", "OpFSub", 1));
        fs::create_dir(folder.path("out")).unwrap();
        folder.run(line, &[]);
        assert!(!folder.outputs().is_empty(), "{line}");
        folder.outputs().keys().for_each(|name| folder.write(&format!("out/{name}"), "old"));
        folder
    }

    /// The files in `out`, hidden ones included. A device or a pipe counts as empty.
    fn outputs(&self) -> BTreeMap<String, Vec<u8>> {
        let paths = fs::read_dir(self.path("out")).unwrap().map(|entry| entry.unwrap().path());
        let content = |path: &PathBuf| if path.is_file() { fs::read(path).unwrap() } else { Vec::new() };
        paths.map(|path| (path.file_name().unwrap().display().to_string(), content(&path))).collect()
    }

    #[track_caller]
    fn fails_and_changes_nothing(&self, command: &mut process::Command, expected: &[&str]) {
        let before = self.outputs();
        assert_says(Assert::new(command.current_dir(&self.0).output().unwrap()).code(1), expected);
        assert_eq!(self.outputs(), before, "{command:?}");
    }
}

fn spirhone(line: &str) -> process::Command {
    let mut command = process::Command::new(env!("CARGO_BIN_EXE_spirhone"));
    command.args(line.split(' '));
    command
}

#[test]
fn a_write_that_finds_no_room_leaves_the_old_files() {
    for (line, _) in WRITERS {
        let mut limited = process::Command::new("sh");
        limited.args(["-c", &format!("ulimit -f 0; exec \"$0\" {line}"), env!("CARGO_BIN_EXE_spirhone")]);
        Folder::with_old_outputs(line)
            .fails_and_changes_nothing(&mut limited, &["cannot write out/", "too large"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_disk_that_fills_at_the_last_file_leaves_the_earlier_ones() {
    for (line, last) in WRITERS {
        let (folder, last) = (Folder::with_old_outputs(line), format!("out/{last}"));
        fs::remove_file(folder.path(&last)).unwrap();
        symlink("/dev/full", folder.path(&last)).unwrap();
        folder.fails_and_changes_nothing(&mut spirhone(line), &[&last, "No space left"]);
    }
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    Folder::with_old_outputs(WRITERS[0].0)
        .fails_and_changes_nothing(spirhone("dis a.spv").stdout(full), &["standard output", "No space left"]);
}

#[test]
fn an_unwritable_folder_is_named() {
    const NOBODY: u32 = 65534;
    for (line, _) in WRITERS {
        let folder = Folder::with_old_outputs(line);
        let set_mode =
            |name, mode| fs::set_permissions(folder.path(name), fs::Permissions::from_mode(mode)).unwrap();
        let mut command = spirhone(line);
        // Root may write anywhere, and another user may be unable to reach the program where it is.
        if fs::metadata(&folder.0).unwrap().uid() == 0 {
            let mut copy = process::Command::new("cp");
            assert!(copy.arg(command.get_program()).arg(folder.path("spirhone")).status().unwrap().success());
            assert!(
                process::Command::new("chmod")
                    .args(["-R", "a+rX"])
                    .arg(folder.path(""))
                    .status()
                    .unwrap()
                    .success()
            );
            command = process::Command::new(folder.path("spirhone"));
            command.args(line.split(' ')).uid(NOBODY).gid(NOBODY);
        }
        set_mode("out", 0o555);
        folder.fails_and_changes_nothing(&mut command, &["cannot create a file in out", "Permission denied"]);
        set_mode("out", 0o755);
    }
}

/// The last output is a pipe that is full, which holds the process still once it has written the others.
#[cfg(target_os = "linux")]
#[test]
fn a_killed_run_leaves_the_old_files_and_no_others() {
    use std::io::Write;
    use std::os::unix::fs::OpenOptionsExt;
    use std::time::{Duration, Instant};

    use nix::fcntl::OFlag;

    for (line, last) in WRITERS {
        let folder = Folder::with_old_outputs(line);
        let last = folder.path("out").canonicalize().unwrap().join(last);
        fs::remove_file(&last).unwrap();
        nix::unistd::mkfifo(&last, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let open = |path: &std::path::Path, flags: OFlag| {
            fs::File::options().read(true).write(true).custom_flags(flags.bits()).open(path)
        };
        let before = folder.outputs();
        let mut pipe = open(&last, OFlag::O_NONBLOCK).unwrap();
        while pipe.write(&[0; 4096]).is_ok() {}

        let mut child = spirhone(line).current_dir(&folder.0).stdout(process::Stdio::null()).spawn().unwrap();
        let (start, open_files) = (Instant::now(), format!("/proc/{}/fd", child.id()));
        // For a moment after it starts, the child may still hold this process's own descriptor.
        let is_its_own = |file: &fs::DirEntry| file.metadata().is_ok_and(|it| it.mode() & 0o400 == 0);
        let is_the_pipe =
            |file: fs::DirEntry| is_its_own(&file) && fs::read_link(file.path()).is_ok_and(|it| it == last);
        while !fs::read_dir(&open_files).unwrap().flatten().any(is_the_pipe) {
            assert!(start.elapsed().as_secs() < 60, "`{line}` does not reach its last file");
            std::thread::sleep(Duration::from_millis(2));
        }
        child.kill().unwrap();
        child.wait().unwrap();

        let mut after = folder.outputs();
        if open(&folder.path("out"), OFlag::O_TMPFILE).is_err() {
            // This file system has no files without a name.
            after.retain(|name, _| !name.starts_with(".spirhone"));
        }
        assert_eq!(after, before, "{line}");
    }
}

#[test]
fn one_output_under_two_names_is_refused() {
    let folder = Folder::with_old_outputs(WRITERS[0].0);
    for name in ["in/x/m.spv", "in/y/m.spv", "other/pack.frag.spvasm"] {
        folder.write(name, folder.read("a.spv"));
    }
    folder.write("twice", "x/m TAPS=1\ny/m TAPS=3");
    fs::create_dir(folder.path("out/x")).unwrap();
    symlink("x", folder.path("out/y")).unwrap();
    symlink("loop/deeper", folder.path("loop")).unwrap();
    for (line, cause) in [
        ("-O in --out-dir out", "would both be written"),
        ("specialize b.spvasm --variants twice --out-dir out", "line 1 also writes"),
        ("link pack.frag.spvasm other/pack.frag.spvasm --out-dir out", "would both be written"),
        ("preamble b.spvasm --binding 1:2 --out-dir new/..", "would overwrite"),
        ("-O a.spv --out-dir loop/out", "cannot create loop/out"),
    ] {
        folder.fails_and_changes_nothing(&mut spirhone(line), &[cause]);
    }
    assert!(!folder.path("out/x/m.spv").exists());
}
