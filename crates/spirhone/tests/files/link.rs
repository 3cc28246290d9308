//! Links the pipelines of `tests/link`. `NAME.expected` has a line `RUN: FLAGS` for each run, followed by
//! what passes between the stages `NAME.*.spvasm` afterwards.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use libtest_mimic::Trial;
use spirhone::format::load;
use spirhone::link::{Linked, Linker, Selection, stage_name};
use spirhone::verify::{Options, Verdict, verify_pipeline};
use spirhone_filetest::{assembly_files, split_flags, tests_folder};

pub fn trials() -> Result<Vec<Trial>> {
    let trial = |name: &str, test: Box<dyn FnOnce() -> Result<()> + Send>| {
        Trial::test(format!("link/{name}"), move || test().map_err(|error| format!("{error:#}").into()))
    };
    let mut trials = vec![
        trial("shared-shaders", Box::new(shared_shaders)),
        trial("verify-sees-a-wrong-link", Box::new(verify_sees_a_wrong_link)),
    ];
    for entry in fs::read_dir(tests_folder().join("link"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|end| end == "expected") {
            let name = path.file_stem().unwrap_or_default().display().to_string();
            trials.push(trial(&name.clone(), Box::new(move || check(&name, &path))));
        }
    }
    Ok(trials)
}

/// The modules whose file names start with `prefix`.
fn modules(prefix: &str) -> Result<Vec<Vec<u32>>> {
    let mut paths = assembly_files(&tests_folder().join("link"))?;
    paths.retain(|path| path.file_name().is_some_and(|name| name.display().to_string().starts_with(prefix)));
    paths.iter().map(|path| Ok(load(&fs::read(path)?, None)?.words.into_owned())).collect()
}

fn checked_linker(flags: &str) -> Result<Linker> {
    Ok(Linker::parse(split_flags(&format!("{flags} --validate-after-all --verify")))?)
}

fn describe(linked: &Linked, pipeline: usize) -> String {
    let mut text = String::new();
    for (stage, outputs) in linked.stages(pipeline) {
        let name = stage_name(stage.model).unwrap_or_default();
        text.extend(stage.added_resources.iter().map(|resource| format!("{name} gains {resource}\n")));
        let Some(it) = outputs else { continue };
        text += &format!("{name}: {} -> {} locations", it.before.locations, it.after.locations);
        let moves = [(&it.moved_backward, ", work moved back"), (&it.moved_forward, ", work moved forward")];
        text.extend(moves.iter().filter(|moved| !moved.0.is_empty()).map(|moved| moved.1).chain(["\n"]));
        for vector in &it.after.vectors {
            text += format!("  {} {} {}", vector.location, vector.declaration(), vector.name).trim_end();
            text += "\n";
        }
    }
    text
}

fn check(name: &str, path: &Path) -> Result<()> {
    let (inputs, text) = (modules(&format!("{name}."))?, fs::read_to_string(path)?.replace('\r', ""));
    ensure!(text.starts_with("RUN: "), "the file must start with a run");
    for run in text.split("RUN: ").skip(1) {
        let (flags, expected) = run.split_once('\n').context("a run without a result")?;
        let mut linker = checked_linker(flags)?;
        let linked = linker.link(&inputs).with_context(|| flags.to_owned())?;
        ensure!(linked.warnings.is_empty(), "{flags}: {:?}", linked.warnings);
        let found = describe(&linked, 0);
        ensure!(found.trim() == expected.trim(), "RUN: {flags}\n{found}");
        let reversed = Vec::from_iter(inputs.iter().rev());
        ensure!(
            linker.link(&reversed)?.modules.iter().rev().eq(&linked.modules),
            "the order of the stages matters"
        );
    }
    Ok(())
}

/// One vertex shader feeds two fragment shaders, and keeps what either reads.
fn shared_shaders() -> Result<()> {
    let inputs = [modules("pack.vert")?, modules("pack.frag")?, modules("second-reader.frag")?].concat();
    let pipelines = [1, 2].map(|fragment| vec![Selection::all(0), Selection::all(fragment)]);
    let linked = checked_linker("-O")?.link_pipelines(&inputs, &pipelines)?;
    ensure!(linked.warnings.is_empty(), "{:?}", linked.warnings);
    // The second reader adds two components of `unread`, and one of `tint`, whose buffer it does not see.
    let after = &linked.report.interfaces[0].after;
    ensure!((after.locations, after.components) == (3, 10), "{}", describe(&linked, 0));
    Ok(())
}

fn verify_sees_a_wrong_link() -> Result<()> {
    for name in ["pack.", "types.", "tessellation.", "geometry.", "mesh."] {
        let inputs = modules(name)?;
        let mut mixed = Linker::parse(["-O"])?.link(&inputs)?;
        let fragment = mixed.stages(0).last().context("no stage")?.0.module;
        mixed.modules[fragment].clone_from(&inputs[fragment]);
        let report = verify_pipeline(&inputs, &mixed.modules, &Options::default())?;
        ensure!(matches!(report.verdict, Verdict::Different(_)), "{name} {report}");
    }
    Ok(())
}
