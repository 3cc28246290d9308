//! The steps that only `-Os` takes.

use spirhone_ir::Module;

use super::{MAX_ROUNDS, Pipeline};
use crate::passes::size;
use crate::{Goal, Work};

impl Pipeline {
    /// Makes the functions with several calls as small as they get, and inlines those that then shrink
    /// the module.
    pub(super) fn shrink_functions(&mut self, m: &mut Module) {
        if self.calls.order.len() == 1 {
            return;
        }
        self.trace.pass("pass by value", m, |m| size::by_value::run(m, &self.calls));
        for round in 1..=MAX_ROUNDS {
            let count = self.calls.order.len();
            for index in 0..count {
                let func = self.calls.order[index];
                if !m[func].blocks.is_empty() {
                    self.simplify_and_sweep(m, func);
                }
            }
            self.find_calls(m);
            let trimmed = self.trace.pass("constant privates", m, size::privates::run)
                | self.trace.pass("trim signatures", m, |m| size::signatures::run(m, &self.calls));
            if trimmed && round % 3 != 0 {
                continue;
            }
            if self.trace.pass("merge functions", m, |m| size::equal_functions::run(m, &self.calls)) {
                self.find_calls(m);
            }
            if size::copies::choose(m, &mut self.calls) {
                self.inline(m);
            }
            if self.calls.order.len() == 1 || (self.calls.order.len() == count && !trimmed) {
                break;
            }
        }
    }

    /// The end of `-Os`. It leaves forms that the other passes would undo or see less in.
    pub fn shrink_declarations(&mut self, m: &mut Module) {
        if !self.cx.settings.preserve_bindings && !self.cx.settings.preserve_interface {
            self.trace.pass("dead members", m, crate::transforms::dead_members::run);
        }
        self.trace.pass("merge types", m, size::equal_types::run);
        // What is known of types and variables no longer holds.
        self.cx.begin(m, Work::DEAD_CODE, Goal::Size);
        self.dead_code.begin_module();
        let fully_read = size::block_loads::fully_read(m);
        for func in m.functions().filter(|&func| !m[func].blocks.is_empty()).collect::<Vec<_>>() {
            if self
                .trace
                .pass_on("load blocks whole", m, func, |m| size::block_loads::run(m, func, &fully_read))
            {
                self.remove_dead_code(m, func);
            }
        }
        self.remove_dead_globals(m);
        self.trace.pass("share constants", m, size::constants::run);
        self.remove_dead_globals(m);
        self.trace.pass("trim capabilities", m, crate::transforms::trim::run);
    }
}
