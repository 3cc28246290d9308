//! Links the pipelines of `tests/link`. `NAME.expected` has a line `RUN: FLAGS` for each run, followed by
//! what passes between the stages `NAME.*.spvasm` afterwards.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use libtest_mimic::Trial;
use spirhone::format::{DisassembleOptions, assemble, disassemble, load};
use spirhone::link::{Linked, Linker, Selection, stage_name};
use spirhone::verify::{Options, RunOptions, Verdict, run_pipeline, verify_pipeline};
use spirhone_filetest::{assembly_files, split_flags, tests_folder};

pub fn trials() -> Result<Vec<Trial>> {
    let trial = |name: &str, test: Box<dyn FnOnce() -> Result<()> + Send>| {
        Trial::test(format!("link/{name}"), move || test().map_err(|error| format!("{error:#}").into()))
    };
    let mut trials = vec![
        trial("shared-shaders", Box::new(shared_shaders)),
        trial("one-module-with-many-pipelines", Box::new(one_module_with_many_pipelines)),
        trial("banked-push-constants-stay", Box::new(banked_push_constants_stay)),
        trial("size-is-optimized-last", Box::new(size_is_optimized_last)),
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
        let Verdict::Different(difference) = &report.verdict else { bail!("{name} {report}") };
        // Its inputs show it: the last stage differs, and that of a right link does not.
        let options = RunOptions {
            inputs: Some(difference.inputs.as_deref().context("no inputs")?),
            ..RunOptions::default()
        };
        let last = |modules: &[Vec<u32>]| -> Result<_> {
            let results: serde_json::Value = run_pipeline(modules, &options)?.results.parse()?;
            Ok(results["stages"].as_array().and_then(|all| all.last()).context("no stage")?["invocations"]
                .clone())
        };
        ensure!(last(&inputs)? != last(&mixed.modules)?, "{name}");
        ensure!(last(&inputs)? == last(&Linker::parse(["-O"])?.link(&inputs)?.modules)?, "{name}");
    }
    Ok(())
}

fn text_of(words: &[u32]) -> Result<String> {
    Ok(disassemble(words, DisassembleOptions::default())?)
}

/// In another bank, the same offset is another constant.
fn banked_push_constants_stay() -> Result<()> {
    let mut inputs = modules("invariant.")?;
    let banked = text_of(&inputs[0])?
        .replace("OpCapability Shader", "OpCapability Shader\nOpCapability PushConstantBanksNV\nOpExtension \"SPV_NV_push_constant_bank\"")
        .replace("OpDecorate %Push Block", "OpDecorate %Push Block\nOpDecorate %push BankNV 1");
    inputs[0] = assemble(&banked, None)?;
    let linked = checked_linker("-O")?.link(&inputs)?;
    ensure!(linked.report.interfaces[0].after.components == 2, "{}", describe(&linked, 0));
    Ok(())
}

/// A member is dead only once its output is, and must still be there when a neighbour could use it.
fn size_is_optimized_last() -> Result<()> {
    let inputs = modules("invariant.")?;
    let [speed, size] = ["-O", "-Os"].map(|flags| checked_linker(flags)?.link(&inputs).context(flags));
    ensure!(describe(&speed?, 0) == describe(&size?, 0));
    let inputs = modules("pack.")?;
    for module in checked_linker("-Os")?.link(&inputs)?.modules {
        let again = spirhone::Optimizer::new(spirhone::Options::parse(["-Os"])?).run(&module)?;
        ensure!(again.len() == module.len(), "{}\n{}", text_of(&module)?, text_of(&again)?);
    }
    Ok(())
}

/// Each pipeline sends an attribute and a constant of its own. The last has the vertex shader of the first.
fn one_module_with_many_pipelines() -> Result<()> {
    let each = |text: &str| String::from_iter((0..4).map(|nth| text.replace('#', &nth.to_string())));
    let text = [
        "OpCapability Shader\nOpMemoryModel Logical GLSL450\n",
        &each("OpEntryPoint Vertex %v# \"v#\" %at# %a# %b#\nOpEntryPoint Fragment %f# \"f#\" %x# %y# %color#\n"),
        &each("OpExecutionMode %f# OriginUpperLeft\n"),
        &each(
            "OpDecorate %at# Location 0\nOpDecorate %a# Location 0\nOpDecorate %b# Location 1
             OpDecorate %x# Location 0\nOpDecorate %y# Location 1\nOpDecorate %color# Location 0\n",
        ),
        "%void = OpTypeVoid\n%action = OpTypeFunction %void\n%float = OpTypeFloat 32
         %in = OpTypePointer Input %float\n%out = OpTypePointer Output %float\n",
        &each(
            "%at# = OpVariable %in Input\n%a# = OpVariable %out Output\n%b# = OpVariable %out Output
             %x# = OpVariable %in Input\n%y# = OpVariable %in Input\n%color# = OpVariable %out Output
             %k# = OpConstant %float #.5\n",
        ),
        &each(
            "%v# = OpFunction %void None %action\n%ve# = OpLabel\n%value# = OpLoad %float %at#
             OpStore %a# %value#\nOpStore %b# %k#\nOpReturn\nOpFunctionEnd
             %f# = OpFunction %void None %action\n%fe# = OpLabel\n%p# = OpLoad %float %x#\n%q# = OpLoad %float %y#
             %r# = OpFMul %float %p# %q#\nOpStore %color# %r#\nOpReturn\nOpFunctionEnd\n",
        ),
    ];
    let stage = |name: String| Selection { module: 0, entry_point: Some(name) };
    let pipelines = [0, 1, 2, 3].map(|nth| vec![stage(format!("v{}", nth % 3)), stage(format!("f{nth}"))]);
    let linked = checked_linker("-O")?.link_pipelines(&[assemble(&text.concat(), None)?], &pipelines)?;
    ensure!(linked.warnings.is_empty(), "{:?}", linked.warnings);
    ensure!((0..4).all(|nth| describe(&linked, nth) == "vertex: 2 -> 1 locations\n  0 float\n"));
    Ok(())
}
