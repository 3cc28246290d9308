//! Finds the fewest lanes that stand between a stage's inputs and all that must stay in it.
//!
//! Post-dominators miss three inputs that make two values, each of them from all three. So lanes flow
//! here from the slots, through the values that the stage before could compute, to the other
//! instructions. A value passes as many as it has, and a minimum cut is then what to send.

use spirhone_ir::{Id, Module, Table};
use spirhone_spirv::Op;

use super::Pair;
use super::kinds::Kinds;
use super::network::{Network, Node};
use crate::analysis::{Role, UseGraph};
use crate::link::lanes::{self, Lane, lanes_in};
use crate::link::varying::SlotIndex;

pub struct Cut {
    pub values: Vec<Id>,
    /// The slots that are no longer read once those are sent.
    pub freed: Vec<SlotIndex>,
}

#[derive(Default)]
pub struct Cutter {
    nodes: Table<Id, Option<Node>>,
}

impl Cutter {
    /// Of the minimum cuts, the farthest from the inputs. `None` if that is the inputs themselves.
    pub fn find(
        &mut self,
        m: &Module,
        pair: &Pair,
        kinds: &Kinds,
        graph: &UseGraph,
        can_send: impl Fn(Id) -> bool,
    ) -> Option<Cut> {
        let (mut network, mut values, mut operands) = (Network::default(), Vec::new(), Vec::new());
        let mut slots: Vec<Option<Node>> = vec![None; pair.plan.slots.len()];
        let inputs = &pair.consumer.scan.inputs;
        self.nodes.clear();
        for load in &inputs.loads {
            for (_, at) in inputs.slots(load) {
                let node = *slots[at].get_or_insert_with(|| network.add_source());
                // A read in a callee is not in the graph.
                if graph.role(load.id) == Role::Ignored {
                    network.drain(node);
                }
            }
        }
        // Phis may come before their operands, so what stays waits until all the nodes exist.
        let mut staying = Vec::new();
        for &id in graph.instructions().iter().filter(|&&id| !lanes::is_move(m, id)) {
            operands.clear();
            let may_move = kinds.of(m, id).is_from_inputs() && m.op(id) != Op::Load;
            if !may_move || !self.find_operands(m, kinds, &slots, id, &mut operands)? {
                staying.push(id);
                continue;
            }
            let node = network.add(can_send(id).then(|| kinds.used(m, id).count_ones()));
            operands.iter().for_each(|&operand| network.connect(operand, node));
            self.nodes.set(id, Some(node));
            values.push(id);
        }
        operands.clear();
        for id in staying {
            self.find_operands(m, kinds, &slots, id, &mut operands)?;
        }
        operands.iter().for_each(|&operand| network.drain(operand));
        let is_cut = network.minimum_cut();
        values.retain(|&id| self.nodes.get(id).is_some_and(&is_cut));
        let freed =
            Vec::from_iter((0..slots.len()).filter(|&at| slots[at].is_some_and(|node| !is_cut(node))));
        (!values.is_empty()).then_some(Cut { values, freed })
    }

    /// Adds the nodes that `id` needs, and returns whether all that it needs from inputs has one. `None` if
    /// a lane cannot be followed.
    fn find_operands(
        &self,
        m: &Module,
        kinds: &Kinds,
        slots: &[Option<Node>],
        id: Id,
        found: &mut Vec<Node>,
    ) -> Option<bool> {
        let mut result = Some(true);
        lanes::for_needed(m, id, kinds.demand.wanted(m, id), |value, mask| {
            for index in lanes_in(mask & lanes::all_of(m, value)) {
                let lane = lanes::trace(m, Lane { value, index });
                match kinds.origin(lane).map_or(self.nodes.get(lane.value), |at| slots[at]) {
                    Some(node) => found.push(node),
                    None if lanes::is_move(m, lane.value) && lanes::moved_from(m, lane).is_some() => {
                        result = None
                    }
                    None if kinds.kind(value, 1 << index).is_from_inputs() => {
                        result = result.and(Some(false))
                    }
                    None => {}
                }
            }
        });
        result
    }
}
