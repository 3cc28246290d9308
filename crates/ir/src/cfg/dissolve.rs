//! Dissolves constructs that choose nothing: a selection with one way in, a switch with only a
//! default, a loop that never continues.
//!
//! Such a construct is needed only as a target for exits. Its spine is the path of blocks directly
//! in it. An exit from the spine can use a selection that starts at that exit, and an exit from one
//! nested selection can use that selection, if the rest of the spine becomes its other arm. No
//! invocations reconverge earlier or later than before, since the merge block stays the same.

use spirhone_spirv::{Op, SelectionControl};

use crate::{Block, Module};

/// The edges into a construct's merge.
#[derive(Default)]
struct Exits {
    /// The first conditional exit from the spine, and how many there are.
    first_on_spine: Block,
    on_spine: usize,
    /// A selection on the spine that exits.
    selection: Block,
    /// Some exit is from deeper down, or from a second selection.
    deep: bool,
    /// Some exit is from within a switch.
    from_switch: bool,
}

impl Module {
    pub(super) fn dissolve(&mut self, header: Block) -> bool {
        let data = &self[header];
        let is_loop = data.is_loop_header();
        let wrapper = match is_loop {
            true => !self[data.continue_target].at.reachable,
            false => data.succs.len() == 1 && self.is_switch(header),
        };
        if !wrapper && (is_loop || !self.selects_nothing(header)) {
            return false;
        }
        let exits = self.exits(header, wrapper);
        let merge = self[header].merge;
        // A chain of exits to one selection's merge is valid, but consumers know a switch better.
        let heir = match (exits.selection.get(), exits.on_spine) {
            _ if exits.deep => None,
            (None, count) if count <= 1 || !wrapper => Some(exits.first_on_spine),
            (Some(selection), 0) if self.can_take_rest(selection) => Some(selection),
            _ => None,
        };
        let Some(heir) = heir else {
            let converts = is_loop && !exits.from_switch && self[header].succs.len() == 1;
            if converts {
                self.drop_dead_back_edge(header);
                let zero = self.constant_u32(0);
                self.rewrite(self.terminator(header), Op::Switch, &[zero], &[]);
                self.set_selection_merge(header, merge);
            }
            return converts;
        };
        if is_loop {
            self.drop_dead_back_edge(header);
        }
        if let [target] = self[header].succs[..] {
            self.set_branch(header, target);
        }
        self.clear_merge(header);
        self[merge].at.merge_of = heir;
        if self[heir].is_header() {
            let old = std::mem::replace(&mut self[heir].merge, merge);
            self[old].at.merge_of = Block::NONE;
        } else if heir.is_some() {
            self.set_selection_merge(heir, merge);
        }
        true
    }

    /// Whether a selection header has one target, or one besides a break or continue.
    fn selects_nothing(&self, header: Block) -> bool {
        match self[header].succs[..] {
            [_] => true,
            [a, b]
                if !self.is_switch(header) && self.merge_control(header)[0] == SelectionControl::None.0 =>
            {
                self.is_loop_or_switch_exit(header, a) || self.is_loop_or_switch_exit(header, b)
            }
            _ => false,
        }
    }

    fn exits(&self, header: Block, wrapper: bool) -> Exits {
        let mut exits = Exits::default();
        if wrapper && self[header].succs.len() > 1 {
            (exits.first_on_spine, exits.on_spine) = (header, 1);
        }
        let merge = &self[self[header].merge];
        for &pred in &merge.preds {
            let data = &self[pred];
            // The merge may be the header of a loop, whose back edge is no exit.
            if pred == header || !data.at.reachable || data.at.index >= merge.at.index {
                continue;
            }
            exits.from_switch |= data.at.in_breakable != header;
            if data.at.parent == header && !data.is_header() {
                if data.succs.len() > 1 {
                    exits.on_spine += 1;
                    if exits.on_spine == 1 || data.at.index < self[exits.first_on_spine].at.index {
                        exits.first_on_spine = pred;
                    }
                }
                continue;
            }
            let selection = match data.at.in_breakable {
                switch if switch != header => switch,
                _ if data.is_header() => pred,
                _ => data.at.parent,
            };
            exits.deep |= self[selection].at.parent != header
                || (exits.selection.is_some() && exits.selection != selection);
            exits.selection = selection;
        }
        exits
    }

    /// Whether what follows a selection can become the end of the one arm that gets there. For a
    /// switch, nothing may get there.
    fn can_take_rest(&self, selection: Block) -> bool {
        let mut arrivals = self[self[selection].merge].preds.iter().filter(|&&pred| self[pred].at.reachable);
        let is_plain =
            |&pred: &Block| !self.is_switch(selection) && (pred == selection || self[pred].succs.len() == 1);
        arrivals.next().is_none_or(is_plain) && arrivals.next().is_none()
    }

    fn drop_dead_back_edge(&mut self, header: Block) {
        let stub = self[header].continue_target;
        let keep: smallvec::SmallVec<[bool; 4]> =
            self[header].preds.iter().map(|&pred| pred != stub).collect();
        self.retain_preds(header, &keep);
    }
}
