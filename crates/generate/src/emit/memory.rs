//! Reads and writes of places, in memory or in SSA form.

use super::{Emitter, Id, spaced};
use crate::ast::{Expr, Kind, Stage, Storage, Var};
use crate::types::{BOOL, F32, Ty, UINT};

const DEVICE: u32 = 1;
const WORKGROUP: u32 = 2;
const ACQUIRE_RELEASE: u32 = 0x8;
const BUFFER_MEMORY: u32 = 0x40;
const WORKGROUP_MEMORY: u32 = 0x100;

fn root(place: &Expr) -> Var {
    let Kind::Place(var) = place.kind else { unreachable!("places are pinned") };
    var
}

fn literal_path(place: &Expr) -> String {
    spaced(&place.args.iter().filter_map(Expr::as_constant).collect::<Vec<_>>())
}

fn access(place: &Expr) -> &'static str {
    if place.style >> 2 == 63 { " Volatile" } else { "" }
}

impl Emitter<'_> {
    fn is_ssa(&self, var: Var) -> bool {
        matches!(self.program.variables[var].storage, Storage::Value | Storage::Register)
    }

    pub(super) fn slot(&mut self) -> Id {
        if self.program.stage != Stage::Fragment {
            let index = self.built_in("LocalInvocationIndex", "Input", &UINT);
            return self.op("OpLoad", &UINT, &[index]);
        }
        let ty = Ty::Lanes(F32, 4);
        let (variable, one) = (self.built_in("FragCoord", "Input", &ty), self.uint(1));
        let (position, float) = (self.op("OpLoad", &ty, &[variable]), self.ty(&ty.part(0)));
        let [x, y] = [0, 1].map(|axis| {
            let coordinate = self.instruction("OpCompositeExtract", float, &format!(" {position} {axis}"));
            let pixel = self.op("OpConvertFToU", &UINT, &[coordinate]);
            self.op("OpBitwiseAnd", &UINT, &[pixel, one])
        });
        let row = self.op("OpShiftLeftLogical", &UINT, &[y, one]);
        self.op("OpBitwiseOr", &UINT, &[row, x])
    }

    /// A pointer to the place, in the slot `distance` after our own. `None` if its chain was deleted.
    pub(super) fn address(&mut self, place: &Expr, distance: u32) -> Option<Id> {
        let var = root(place);
        let variable = &self.program.variables[var];
        let mut pointer = match variable.storage {
            Storage::Chain(_) | Storage::PointerParameter => self.state[var]?,
            _ => self.variable(var),
        };
        if variable.storage == Storage::Function
            && self.state[var].replace(pointer).is_none()
            && !variable.has_initializer
        {
            let value = self.first_value(var);
            self.line(format!("OpStore {pointer} {value}"));
        }
        let mut indices = Vec::new();
        if self.is_laid_out(var) && !matches!(variable.storage, Storage::Chain(_)) {
            indices.push(self.uint(0));
        }
        if self.has_slots(var) {
            let mut slot = self.slot();
            if distance > 0 {
                let distance = self.uint(distance);
                slot = self.op("OpIAdd", &UINT, &[slot, distance]);
            }
            // A masked index is known to be in bounds, which allows more forwarding.
            if distance > 0 || !var.is_multiple_of(3) {
                let mask = self.uint(self.program.stage.slots() - 1);
                slot = self.op("OpBitwiseAnd", &UINT, &[slot, mask]);
            }
            indices.push(slot);
        }
        let mut path = place.args.iter();
        if variable.storage == Storage::Unsized {
            indices.extend(path.next().map(|index| self.expr(index)));
        }
        let mut ty = variable.ty.clone();
        for index in path {
            if place.style & 3 == 3 {
                pointer = self.chain("OpAccessChain", var, &ty, pointer, &std::mem::take(&mut indices));
            }
            indices.push(self.expr(index));
            ty = ty.part(index.as_constant().unwrap_or(0) as u32);
        }
        let is_in_bounds = place.style & 3 == 2 && variable.storage != Storage::Unsized;
        let opcode =
            if is_in_bounds && !self.is_laid_out(var) { "OpInBoundsAccessChain" } else { "OpAccessChain" };
        Some(self.chain(opcode, var, &ty, pointer, &indices))
    }

    fn chain(&mut self, opcode: &str, var: Var, pointee: &Ty, base: Id, indices: &[Id]) -> Id {
        if indices.is_empty() {
            return base;
        }
        let pointee = self.laid_out_if(self.is_laid_out(var), pointee);
        let ty = self.pointer_type(self.class(var), pointee);
        self.instruction(opcode, ty, &format!(" {base}{}", spaced(indices)))
    }

    /// Converts a value between a buffer's types and the plain ones.
    fn relayout(&mut self, value: Id, ty: &Ty, to_buffer: bool) -> Id {
        if !ty.has_layout() {
            return value;
        }
        let target = self.laid_out_if(to_buffer, ty);
        if self.program.version >= 4 {
            return self.instruction("OpCopyLogical", target, &spaced(&[value]));
        }
        let mut parts = Vec::new();
        for (index, part) in ty.parts().enumerate() {
            let source = self.laid_out_if(!to_buffer, &part);
            let extracted = self.instruction("OpCompositeExtract", source, &format!(" {value} {index}"));
            parts.push(self.relayout(extracted, &part, to_buffer));
        }
        self.instruction("OpCompositeConstruct", target, &spaced(&parts))
    }

    fn ssa_value(&mut self, var: Var) -> Id {
        self.state[var].unwrap_or_else(|| self.first_value(var))
    }

    pub(super) fn load(&mut self, place: &Expr, distance: u32) -> Id {
        let var = root(place);
        if self.is_ssa(var) {
            let (value, ty) = (self.ssa_value(var), self.ty(&place.ty));
            if place.args.is_empty() {
                return value;
            }
            return self.instruction("OpCompositeExtract", ty, &format!(" {value}{}", literal_path(place)));
        }
        let Some(pointer) = self.address(place, distance) else { return self.constant(&place.ty, 0) };
        let ty = self.laid_out_if(self.is_laid_out(var), &place.ty);
        let value = self.instruction("OpLoad", ty, &format!(" {pointer}{}", access(place)));
        if self.is_laid_out(var) { self.relayout(value, &place.ty, false) } else { value }
    }

    /// The address for a write, which needs no first value if it covers a whole local.
    fn destination(&mut self, place: &Expr) -> Option<Id> {
        let var = root(place);
        if place.args.is_empty() && self.program.variables[var].storage == Storage::Function {
            self.state[var] = Some(self.variable(var));
        }
        self.address(place, 0)
    }

    pub(super) fn store(&mut self, place: &Expr, mut value: Id) {
        let var = root(place);
        if self.is_ssa(var) {
            if !place.args.is_empty() {
                let (whole, ty) = (self.ssa_value(var), self.ty(&self.program.variables[var].ty));
                let operands = format!(" {value} {whole}{}", literal_path(place));
                value = self.instruction("OpCompositeInsert", ty, &operands);
            }
            self.state[var] = Some(value);
        } else if let Some(pointer) = self.destination(place) {
            if self.is_laid_out(var) {
                value = self.relayout(value, &place.ty, true);
            }
            self.line(format!("OpStore {pointer} {value}{}", access(place)));
        }
    }

    pub(super) fn copy(&mut self, to: &Expr, from: &Expr) {
        let (target, source) = (root(to), root(from));
        let types_differ = to.ty.has_layout() && self.is_laid_out(target) != self.is_laid_out(source);
        if self.is_ssa(target) || self.is_ssa(source) || types_differ {
            let value = self.load(from, 0);
            self.store(to, value);
        } else if let Some(source) = self.address(from, 0)
            && let Some(target) = self.destination(to)
        {
            self.line(format!("OpCopyMemory {target} {source}{}", access(to)));
        }
    }

    pub(super) fn atomic(&mut self, opcode: &str, semantics: u32, place: &Expr, operand: &Expr) -> Id {
        let operand = self.expr(operand);
        let Some(pointer) = self.address(place, 0) else { return operand };
        let scope = if self.is_laid_out(root(place)) { DEVICE } else { WORKGROUP };
        let mut operands = vec![pointer, self.uint(scope), self.uint(semantics)];
        match opcode {
            "OpAtomicLoad" | "OpAtomicIIncrement" => {}
            "OpAtomicCompareExchange" => {
                operands.extend([self.uint(0), operand, self.constant(&place.ty, 1)])
            }
            _ => operands.push(operand),
        }
        self.op(opcode, &place.ty, &operands)
    }

    pub(super) fn barrier(&mut self, waits: bool, semantics: u32) {
        let (scope, semantics) = (self.uint(WORKGROUP), self.uint(semantics));
        let line = match waits {
            true => format!("OpControlBarrier {scope} {scope} {semantics}"),
            false => format!("OpMemoryBarrier {} {semantics}", self.uint(DEVICE)),
        };
        self.line(line);
    }

    pub(super) fn load_between_barriers(&mut self, place: &Expr, distance: u32) -> Id {
        let memory = if self.is_laid_out(root(place)) { BUFFER_MEMORY } else { WORKGROUP_MEMORY };
        self.barrier(true, ACQUIRE_RELEASE | memory);
        let value = self.load(place, distance);
        self.barrier(true, ACQUIRE_RELEASE | memory);
        value
    }

    pub(super) fn broadcast(&mut self, mailbox: Var, value: &Expr) -> Id {
        let place = Expr::new(&value.ty, Kind::Place(mailbox), Vec::new());
        let value = self.expr(value);
        let operands = [self.slot(), self.uint(0)];
        let is_first = self.op("OpIEqual", &BOOL, &operands);
        self.when(is_first, true, |this| this.store(&place, value));
        self.load_between_barriers(&place, 0)
    }
}
