//! Which entry points form a pipeline, and whether their interfaces match.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirhone_ir::{Id, Module};
use spirhone_spirv::ExecutionModel as M;

use super::report::name_of;
use super::stage::Stage;
use super::varying::{Facts, Qualifiers, component_of, location_of};
use super::{Fault, Selection};

const ORDER: [(M, &str); 9] = [
    (M::Vertex, "vertex"),
    (M::TessellationControl, "tessellation control"),
    (M::TessellationEvaluation, "tessellation evaluation"),
    (M::Geometry, "geometry"),
    (M::TaskEXT, "task"),
    (M::TaskNV, "task"),
    (M::MeshEXT, "mesh"),
    (M::MeshNV, "mesh"),
    (M::Fragment, "fragment"),
];

/// Such as `vertex`. `None` for what is no stage of a graphics pipeline.
pub fn stage_name(model: M) -> Option<&'static str> {
    ORDER.iter().find(|known| known.0 == model).map(|known| known.1)
}

/// Later stages have greater ranks.
pub fn rank(model: M) -> Option<usize> {
    ORDER.iter().position(|known| known.0 == model)
}

/// By module, its entry points by name. A module is entered when a pipeline first names one of them.
#[derive(Default)]
pub struct EntryNames(FxHashMap<usize, FxHashMap<String, SmallVec<[Id; 2]>>>);

impl EntryNames {
    fn find(&mut self, index: usize, m: &Module, name: &str) -> &[Id] {
        let names = self.0.entry(index).or_insert_with(|| {
            let mut names = FxHashMap::<_, SmallVec<_>>::default();
            m.entry_points.iter().for_each(|&entry| names.entry(m.string(entry, 1)).or_default().push(entry));
            names
        });
        names.get(name).map_or(&[], |entries| entries)
    }
}

/// The entry points of one pipeline, each with its module, in the order in which they run.
pub fn order_stages(
    modules: &[Module],
    pipeline: &[Selection],
    names: &mut EntryNames,
) -> Result<Vec<(usize, Id)>, Fault> {
    let mut stages = Vec::with_capacity(pipeline.len());
    for Selection { module, entry_point } in pipeline {
        let fault = |cause| Fault { module: Some(*module), cause };
        let m = modules
            .get(*module)
            .ok_or_else(|| Fault { module: None, cause: format!("there is no module {module}") })?;
        let chosen = entry_point.as_ref().map_or(&m.entry_points[..], |name| names.find(*module, m, name));
        let is_stage = |&&entry: &&Id| rank(m.execution_model(entry)).is_some();
        let before = stages.len();
        stages.extend(chosen.iter().filter(is_stage).map(|&entry| (*module, entry)));
        if stages.len() == before {
            let named = entry_point.as_ref().map_or(String::new(), |name| format!(" called `{name}`"));
            return Err(fault(format!(
                "the module has no entry point{named} that is a stage of a graphics pipeline"
            )));
        }
    }
    let model = |&(module, entry): &(usize, Id)| modules[module].execution_model(entry);
    stages.sort_by_key(|stage| rank(model(stage)));
    let name = |stage| stage_name(model(stage)).unwrap_or_default();
    if let Some(pair) = stages.windows(2).find(|pair| name(&pair[0]) == name(&pair[1])) {
        let [a, b] = [pair[0], pair[1]].map(|(module, entry)| modules[module].string(entry, 1));
        let cause = format!("the pipeline has two {} shaders, `{a}` and `{b}`", name(&pair[0]));
        return Err(Fault { module: Some(pair[1].0), cause });
    }
    let has = |wanted: &str| stages.iter().any(|stage| name(stage) == wanted);
    let cause = match (has("vertex"), has("mesh")) {
        (false, false) => "has neither a vertex nor a mesh shader",
        (true, true) => "has both a vertex and a mesh shader",
        _ if has("tessellation control") != has("tessellation evaluation") => {
            "has only one of the two tessellation shaders"
        }
        (true, _) if has("task") => "has a task shader without a mesh shader",
        (_, true) if has("geometry") || has("tessellation control") => {
            "has a mesh shader and also tessellation or geometry shaders"
        }
        _ => return Ok(stages),
    };
    Err(Fault { module: None, cause: format!("the pipeline {cause}") })
}

/// Each input that the consumer uses must have an output of the same scalar type and rate.
pub fn check(modules: &[Module], producer: &Stage, consumer: &Stage) -> Result<(), Fault> {
    let (outputs, inputs) = (&producer.scan.outputs.interface, &consumer.scan.inputs.interface);
    let rate = Qualifiers::PATCH | Qualifiers::PER_PRIMITIVE;
    let mut faults = Vec::new();
    for varying in inputs.varyings.iter().filter(|varying| varying.is(Facts::USED)) {
        let fault = inputs.pieces_of(varying).iter().find_map(|piece| {
            piece.slots().find_map(|slot| {
                let cause = match outputs.piece_at(slot) {
                    None => "has no output there".into(),
                    Some(it) if it.numeric.shape.scalar != piece.numeric.shape.scalar => format!(
                        "writes {:?} there, not {:?}",
                        it.numeric.shape.scalar, piece.numeric.shape.scalar
                    )
                    .to_lowercase(),
                    Some(it) if it.qualifiers & rate != piece.qualifiers & rate => {
                        "writes it at another rate".into()
                    }
                    Some(_) => return None,
                };
                Some((piece, slot, cause))
            })
        });
        faults.extend(fault.map(|(piece, slot, cause)| {
            let name = name_of(&modules[consumer.module], varying, piece);
            let [from, to] = [producer, consumer].map(|stage| stage_name(stage.model).unwrap_or_default());
            format!(
                "the {to} shader reads {} at location {}, component {}, but the {from} shader {cause}",
                if name.is_empty() { "an input".into() } else { format!("`{name}`") },
                location_of(slot),
                component_of(slot),
            )
        }));
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Fault { module: Some(consumer.module), cause: faults.join("; ") })
    }
}
