//! The assembler and the disassembler against spirv-as and spirv-dis.

use anyhow::{Result, anyhow, bail, ensure};
use spirhone::format::{AssembleOptions, DisassembleOptions, Version, assemble_with, disassemble};

use crate::reference::Reference;
use crate::workload::Module;

/// The instructions start after the magic number, the version, the generator, the bound and a zero.
const HEADER: usize = 5;

/// `words` is what Spirhone read from `module`.
pub fn check(reference: &Reference, module: &Module, words: &[u32]) -> Result<()> {
    if module.path.extension().is_some_and(|end| end == "spvasm") {
        let env = crate::reference::universal_env(Version::from_word(words[1]));
        let theirs = reference.assemble(&String::from_utf8_lossy(&module.bytes()?), env);
        let theirs = theirs.map_err(|cause| anyhow!("spirv-as refuses it: {cause}"))?;
        ensure!(theirs[3..] == words[3..], "the assembler's words differ from spirv-as's");
    }

    let ours = disassemble(words, DisassembleOptions::default())?;
    let theirs = reference.disassemble(words).map_err(|cause| anyhow!("spirv-dis refuses it: {cause}"))?;
    // The registry of generators grows between releases.
    let lines = |text| str::lines(text).filter(|line| !line.starts_with("; Generator")).chain(["(the end)"]);
    if let Some((ours, theirs)) = lines(&ours).zip(lines(&theirs)).find(|(ours, theirs)| ours != theirs) {
        bail!("the disassembler writes `{}` where spirv-dis writes `{}`", ours.trim(), theirs.trim());
    }

    let raw = disassemble(words, DisassembleOptions { raw_ids: true, ..Default::default() })?;
    let (again, _) = assemble_with(&raw, AssembleOptions { env: None, preserve_numeric_ids: true })?;
    ensure!(
        again[1] == words[1] && again[HEADER..] == words[HEADER..],
        "its disassembly assembles to other words"
    );
    Ok(())
}
