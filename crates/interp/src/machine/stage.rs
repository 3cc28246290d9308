//! What differs between stages: which invocations there are, and their inputs and outputs.

use std::collections::BTreeMap;

use spirhone_spirv::{BuiltIn, ExecutionModel};

use super::memory::Target;
use super::{Lane, Machine, Status, Value};
use crate::inputs::Inputs;
use crate::layout::LOGICAL_STRIDE;
use crate::outcome::{Observed, Stop};
use crate::place::{Port, Site};
use crate::program::{Interface, Program, UNDEFINED, Wire, pointer};

/// Whether an input follows from the invocation's position, and so is not among the `Inputs`.
pub(crate) fn is_computed(port: Port) -> bool {
    Position::default().built_in(port).is_some()
}

#[derive(Default)]
struct Position {
    lane: u32,
    workgroup: [u32; 3],
    workgroups: [u32; 3],
    size: [u32; 3],
    subgroup_size: u32,
    helper: bool,
}

impl Position {
    fn built_in(&self, port: Port) -> Option<u32> {
        let Port::BuiltIn { built_in, element } = port else { return None };
        let ([width, height, depth], subgroup_size) =
            (self.size.map(|size| size.max(1)), self.subgroup_size.max(1));
        let (axis, lane) = (element as usize % 3, self.lane);
        let local = [lane % width, lane / width % height, lane / width / height][axis];
        let (bit, all) = (1u128 << (lane % subgroup_size), u128::MAX >> (128 - subgroup_size));
        let word = |mask: u128| (mask & all).unbounded_shr(32 * element) as u32;
        Some(match built_in {
            BuiltIn::LocalInvocationId => local,
            BuiltIn::LocalInvocationIndex | BuiltIn::InvocationId => lane,
            BuiltIn::GlobalInvocationId => {
                self.workgroup[axis].wrapping_mul(self.size[axis]).wrapping_add(local)
            }
            BuiltIn::WorkgroupId => self.workgroup[axis],
            BuiltIn::NumWorkgroups => self.workgroups[axis],
            BuiltIn::WorkgroupSize => self.size[axis],
            BuiltIn::SubgroupSize => subgroup_size,
            BuiltIn::NumSubgroups => (width * height * depth).div_ceil(subgroup_size),
            BuiltIn::SubgroupId => lane / subgroup_size,
            BuiltIn::SubgroupLocalInvocationId => lane % subgroup_size,
            BuiltIn::SubgroupEqMask => word(bit),
            BuiltIn::SubgroupLtMask => word(bit - 1),
            BuiltIn::SubgroupLeMask => word(bit | (bit - 1)),
            BuiltIn::SubgroupGeMask => word(!(bit - 1)),
            BuiltIn::SubgroupGtMask => word(!(bit | (bit - 1))),
            BuiltIn::HelperInvocation => self.helper.into(),
            _ => return None,
        })
    }
}

impl Program {
    pub(crate) fn has_workgroups(&self) -> bool {
        use ExecutionModel as M;
        matches!(self.model, M::GLCompute | M::TaskEXT | M::MeshEXT | M::TaskNV | M::MeshNV)
    }

    pub(crate) fn lockstep_width(&self, inputs: &Inputs) -> usize {
        let invocations = inputs.invocations.max(1) as usize;
        match self.model {
            ExecutionModel::Fragment => invocations.next_multiple_of(4),
            ExecutionModel::TessellationControl | ExecutionModel::Geometry => self.workgroup_size[0] as usize,
            _ if self.has_workgroups() => self.workgroup_size.iter().map(|&size| size as usize).product(),
            _ => invocations,
        }
    }
}

impl Interface {
    fn targets(&self) -> impl Iterator<Item = (Wire, Target)> {
        let pointers = (self.pointer..).step_by(LOGICAL_STRIDE as usize);
        self.wires.iter().zip(pointers).map(|(&wire, pointer)| (wire, Target::logical(pointer, wire.scalar)))
    }

    /// The lanes that have their own copy.
    fn owners<'a>(&self, lanes: &'a [Lane]) -> &'a [Lane] {
        if self.pointer >> 48 == pointer::REGISTER_SPACE { lanes } else { &lanes[..lanes.len().min(1)] }
    }
}

impl Machine<'_> {
    pub(super) fn dispatch(&mut self) -> Result<(), Stop> {
        let program = self.program;
        let lanes: Vec<Lane> = (0..self.registers.width as Lane).collect();
        self.registers.compute(UNDEFINED, &lanes, |_, _| self.garbage);
        for &(register, bits) in &program.constants {
            self.registers.compute(register, &lanes, |_, _| Value::new(bits));
        }
        let [width, height, depth] = if program.has_workgroups() { self.inputs.workgroups } else { [1; 3] };
        let rows = (0..depth).flat_map(|z| (0..height).map(move |y| (y, z)));
        for workgroup in rows.flat_map(|(y, z)| (0..width).map(move |x| [x, y, z])) {
            self.workgroup = workgroup;
            self.begin(&lanes)?;
            self.execute(lanes.clone())?;
            self.finish(&lanes)?;
            self.first_invocation += lanes.len() as u32;
        }
        Ok(())
    }

    fn begin(&mut self, lanes: &[Lane]) -> Result<(), Stop> {
        let program = self.program;
        let live =
            if program.model == ExecutionModel::Fragment { self.inputs.invocations.max(1) } else { u32::MAX };
        self.status = lanes
            .iter()
            .map(|&lane| if u32::from(lane) < live { Status::Live } else { Status::Helper })
            .collect();
        self.memory.begin_workgroup(self.first_invocation);
        let mut position = Position {
            workgroup: self.workgroup,
            workgroups: self.inputs.workgroups,
            size: program.workgroup_size,
            subgroup_size: self.subgroup_size as u32,
            ..Position::default()
        };
        for input in &program.inputs {
            self.spend(input.wires.len() * input.owners(lanes).len())?;
            for &lane in input.owners(lanes) {
                (position.lane, position.helper) = (lane.into(), u32::from(lane) >= live);
                for (wire, target) in input.targets() {
                    let bits = position.built_in(wire.port).map(u64::from);
                    let bits = bits
                        .unwrap_or_else(|| self.inputs.value(&self.style, program.model, lane.into(), wire));
                    self.store(target, lane, Value::new(bits))?;
                }
            }
        }
        self.memory.forget_accesses();
        Ok(())
    }

    fn finish(&mut self, lanes: &[Lane]) -> Result<(), Stop> {
        self.memory.forget_accesses();
        for &lane in lanes {
            match self.status[usize::from(lane)] {
                Status::Live if self.program.model != ExecutionModel::Geometry => {
                    let mut outputs = self.outputs(lane)?;
                    self.outcome.outputs.append(&mut outputs);
                }
                Status::Demoted | Status::Discarded => {
                    self.outcome.discarded.push(self.first_invocation + u32::from(lane))
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn outputs(&mut self, lane: Lane) -> Result<BTreeMap<Site, Observed>, Stop> {
        let (mut outputs, invocation) = (BTreeMap::new(), self.first_invocation + u32::from(lane));
        for output in self.program.outputs.iter().filter(|output| output.owners(&[0, lane]).contains(&lane)) {
            self.spend(8 * output.wires.len())?;
            for (Wire { port, vertex, scalar, .. }, target) in output.targets() {
                outputs.insert(Site { invocation, vertex, port }, self.load(target, lane)?.observed(scalar));
            }
        }
        Ok(outputs)
    }

    pub(super) fn forget_outputs(&mut self, lane: Lane) -> Result<(), Stop> {
        let mut targets = self.program.outputs.iter().flat_map(Interface::targets);
        targets.try_for_each(|(_, target)| self.store(target, lane, self.garbage))
    }

    /// A helper invocation has no pixel to lose, so it stays a helper.
    pub(super) fn retire(&mut self, lanes: &[Lane], status: Status) {
        for &lane in lanes {
            let current = &mut self.status[usize::from(lane)];
            *current = if *current == Status::Helper { Status::Helper } else { status };
        }
    }

    pub(super) fn demote(&mut self, lanes: &[Lane]) {
        self.retire(lanes, Status::Demoted);
        let is_flag = |port| matches!(port, Port::BuiltIn { built_in: BuiltIn::HelperInvocation, .. });
        for (_, flag) in
            self.program.inputs.iter().flat_map(Interface::targets).filter(|(wire, _)| is_flag(wire.port))
        {
            lanes.iter().for_each(|&lane| _ = self.store(flag, lane, Value::new(1)));
        }
    }
}
