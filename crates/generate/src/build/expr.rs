//! Expressions of any type: leaves, composites, calls, and what talks to other invocations.

use super::Builder;
use crate::Profile;
use crate::ast::{Expr, Kind, Stage, Storage};
use crate::types::{BOOL, F32, I32, INT, Scalar, Ty, U32, UINT};

/// How many expressions the runs of one call site may evaluate.
const CALL_COST_LIMIT: u32 = 1500;

fn with_literals(opcode: &'static str, ty: &Ty, args: Vec<Expr>, literals: Vec<u32>) -> Expr {
    Expr::new(ty, Kind::Op(opcode, "", literals), args)
}

pub(super) fn extract(whole: Expr, index: u32) -> Expr {
    with_literals("OpCompositeExtract", &whole.ty.part(index), vec![whole], vec![index])
}

/// Whether the expression has no effects and is allowed wherever a branch-free one is.
fn is_plain(expr: &Expr) -> bool {
    let is_plain_node = match expr.kind {
        Kind::Op(opcode, ..) => {
            !["OpGroup", "OpDPd", "OpFwidth"].iter().any(|prefix| opcode.starts_with(prefix))
        }
        Kind::Constant(_) | Kind::SpecConstant { .. } | Kind::Undefined | Kind::Place(_) | Kind::Slot => true,
        _ => false,
    };
    is_plain_node && expr.args.iter().all(is_plain)
}

impl Builder {
    pub(super) fn expr(&mut self, ty: &Ty, depth: u32) -> Expr {
        self.cost += self.context.repeats;
        let mut expr = loop {
            if depth == 0 || self.chance(12) {
                break self.leaf(ty);
            }
            if let Some(expr) = self.try_expr(ty, depth - 1) {
                break expr;
            }
        };
        expr.pinned = false;
        expr.style = self.rng.u8(..);
        if depth <= 2 && !expr.args.is_empty() && is_plain(&expr) {
            self.recent.push(expr.clone());
        }
        expr
    }

    fn try_expr(&mut self, ty: &Ty, depth: u32) -> Option<Expr> {
        let may_branch = !self.context.needs_straight;
        match self.below(100) {
            0..7 if !self.context.needs_uniform => {
                let matching: Vec<usize> =
                    (0..self.recent.len()).filter(|&i| self.recent[i].ty == *ty).collect();
                self.pick_any(&matching[matching.len().saturating_sub(4)..]).map(|i| self.recent[i].clone())
            }
            7..14 => self.extraction(ty, depth),
            14..19 => self.select(ty, depth),
            19..22 if may_branch => {
                let condition = self.expr(&BOOL, depth);
                let args = vec![condition, self.conditional(ty, depth), self.conditional(ty, depth)];
                Some(Expr::new(ty, Kind::Choose, args))
            }
            22..28 => self.call(Some(ty), depth),
            28..30 => Some(Expr::op("OpCopyObject", ty, vec![self.expr(ty, depth)])),
            30..36 if !self.context.needs_uniform => self.collective(ty, depth),
            36..38 if !self.context.needs_uniform => self.atomic(ty, depth),
            38..66 if ty.part_count() > 0 => Some(self.composition(ty, depth)),
            66..78 if *ty == BOOL && may_branch => {
                let args = vec![self.expr(ty, depth), self.conditional(ty, depth)];
                Some(Expr::new(ty, Kind::ShortCircuit { decided_by: self.rng.bool() }, args))
            }
            38.. => self.arithmetic(ty, depth),
            _ => None,
        }
    }

    /// An expression that only some invocations evaluate.
    fn conditional(&mut self, ty: &Ty, depth: u32) -> Expr {
        self.scoped(|context| context.is_converged = false, |this| this.expr(ty, depth))
    }

    fn leaf(&mut self, ty: &Ty) -> Expr {
        match (self.below(100), ty) {
            (0..18, _) => return self.constant(ty),
            (18..22, Ty::Lanes(scalar @ (U32 | I32 | F32 | Scalar::Bool), 1)) => {
                let kind = [U32, I32, F32, Scalar::Bool].iter().position(|other| other == scalar).unwrap();
                let id = 2 * kind as u32 + self.below(2);
                return Expr::new(
                    ty,
                    Kind::SpecConstant { id, default: scalar.encode(i64::from(id % 3) + 1) },
                    vec![],
                );
            }
            (22..28, &UINT) if self.program.stage.slots() > 1 && !self.context.needs_uniform => {
                return Expr::new(ty, Kind::Slot, Vec::new());
            }
            (28..50, _) => {
                if let Some(place) =
                    self.near_last_written(|name| name.is_readable).filter(|p| p.ty.contains(ty))
                {
                    return self.descend(place, Some(ty));
                }
            }
            _ => {}
        }
        if let Some(place) = self.place_of(ty, |_, name| name.is_readable) {
            return place;
        }
        if ty.part_count() > 0 {
            return Expr::op(
                "OpCompositeConstruct",
                ty,
                ty.parts().map(|part| self.expr(&part, 0)).collect(),
            );
        }
        let source = self.expr(&INT, 0);
        self.convert(source, ty.scalar())
    }

    /// A constant, most often one that some rule treats specially.
    pub(super) fn constant(&mut self, ty: &Ty) -> Expr {
        let payload = match *ty {
            Ty::Lanes(scalar, lanes) if lanes == 1 || self.chance(55) => self.edge_value(scalar),
            _ if self.chance(15) => 0,
            _ => {
                return Expr::op(
                    "OpCompositeConstruct",
                    ty,
                    ty.parts().map(|part| self.constant(&part)).collect(),
                );
            }
        };
        Expr::new(ty, Kind::Constant(payload), Vec::new())
    }

    pub(super) fn edge_value(&mut self, scalar: Scalar) -> u64 {
        let bits = scalar.bits();
        if scalar.is_float() {
            let huge = if bits == 16 { 65504.0 } else { 3e38 };
            let magnitude = match self.below(20) {
                0 => self.pick(&[f64::INFINITY, f64::NAN, huge]),
                1..14 => self.pick(&[0.0, 0.0, 1.0, 1.0, 2.0, 0.5]),
                _ => self.pick(&[3.0, 4.0, 0.25, 0.1, 1.5, 255.0, 1e-3, 7.3]),
            };
            return if self.chance(30) { -magnitude } else { magnitude }.to_bits();
        }
        let power = 1u64 << self.below(bits);
        match self.below(16) {
            0..7 => self.pick(&[0, 0, 1, 1, 2, u64::MAX]),
            7..10 => self.rng.i64(-4..9) as u64,
            10 => (1u64 << (bits - 1)) - u64::from(self.below(2)),
            11 => u64::from(bits - self.below(2)),
            12 => power,
            13 => power - 1,
            14 => power.wrapping_neg(),
            _ => self.rng.u64(..),
        }
    }

    fn extraction(&mut self, ty: &Ty, depth: u32) -> Option<Expr> {
        let holders: Vec<Ty> =
            self.composites.iter().filter(|it| *it != ty && it.contains(ty)).cloned().collect();
        let holder = match (self.pick_any(&holders), ty) {
            (Some(holder), _) if self.chance(80) => holder,
            (_, Ty::Lanes(scalar, 1)) => Ty::Lanes(*scalar, 2 + self.below(3)),
            _ => return None,
        };
        let whole = self.expr(&holder, depth);
        if matches!(holder, Ty::Lanes(..)) && self.chance(20) {
            return Some(Expr::op("OpVectorExtractDynamic", ty, vec![whole, self.lane_index(&holder)]));
        }
        let (mut part, mut path) = (holder, Vec::new());
        while part != *ty {
            path.push(self.part_holding(&part, Some(ty)));
            part = part.part(path[path.len() - 1]);
        }
        Some(with_literals("OpCompositeExtract", ty, vec![whole], path))
    }

    fn lane_index(&mut self, vector: &Ty) -> Expr {
        match self.chance(30) {
            true => Expr::number(&INT, self.below(vector.lanes()).into()).pin(),
            false => self.varying_index(vector.lanes()),
        }
    }

    fn select(&mut self, ty: &Ty, depth: u32) -> Option<Expr> {
        let condition = match ty {
            _ if self.program.version >= 4 && self.chance(50) => BOOL,
            Ty::Lanes(..) => ty.with_scalar(Scalar::Bool),
            _ => return None,
        };
        let [yes, no] = self.operand_pair(ty, depth);
        let condition =
            match condition.lanes() == ty.lanes() && matches!(ty, Ty::Lanes(..)) && self.chance(30) {
                true => self.comparison([yes.clone(), no.clone()]),
                false => self.expr(&condition, depth),
            };
        Some(Expr::op("OpSelect", ty, vec![condition, yes, no]))
    }

    fn composition(&mut self, ty: &Ty, depth: u32) -> Expr {
        let is_vector = matches!(ty, Ty::Lanes(..));
        let count = ty.part_count();
        match self.below(12) {
            0..3 if is_vector => {
                let first_type =
                    if self.chance(60) { ty.clone() } else { Ty::Lanes(ty.scalar(), 2 + self.below(3)) };
                let first = self.expr(&first_type, depth);
                let second = if self.chance(40) { first.clone() } else { self.expr(ty, depth) };
                let (total, in_order) = (first.ty.lanes() + second.ty.lanes(), self.chance(30));
                let lanes = (0..count).map(|lane| if in_order { lane } else { self.below(total) }).collect();
                with_literals("OpVectorShuffle", ty, vec![first, second], lanes)
            }
            3 if is_vector && count > 2 => {
                let mut args =
                    vec![self.expr(&Ty::Lanes(ty.scalar(), count - 1), depth), self.expr(&ty.part(0), depth)];
                self.rng.shuffle(&mut args);
                Expr::op("OpCompositeConstruct", ty, args)
            }
            4 if is_vector => {
                let args = vec![self.expr(ty, depth), self.expr(&ty.part(0), depth), self.lane_index(ty)];
                Expr::op("OpVectorInsertDynamic", ty, args)
            }
            5 => {
                let start = Expr::new(ty, Kind::Undefined, Vec::new());
                // Until the last insert the value is partly undefined, so it may not stand alone.
                (0..count).rev().fold(start, |whole, index| {
                    let args = vec![self.expr(&ty.part(index), depth.min(1)), whole.pin()];
                    with_literals("OpCompositeInsert", ty, args, vec![index])
                })
            }
            6 | 7 => self.rebuilt(ty, depth),
            8 | 9 => {
                let (mut part, mut path) = (ty.clone(), Vec::new());
                while path.is_empty() || part.part_count() > 0 && self.chance(60) {
                    path.push(self.below(part.part_count()));
                    part = part.part(path[path.len() - 1]);
                }
                with_literals(
                    "OpCompositeInsert",
                    ty,
                    vec![self.expr(&part, depth), self.expr(ty, depth)],
                    path,
                )
            }
            _ => Expr::op(
                "OpCompositeConstruct",
                ty,
                ty.parts().map(|part| self.expr(&part, depth.min(1))).collect(),
            ),
        }
    }

    /// A composite made part by part from another, as front ends write vector operations.
    fn rebuilt(&mut self, ty: &Ty, depth: u32) -> Expr {
        let sources = [self.expr(ty, depth.min(1)), self.expr(ty, 0)];
        let opcode = match ty {
            Ty::Lanes(scalar, _) if scalar.is_float() && self.chance(50) => {
                Some(self.word("OpFAdd OpFMul OpFSub"))
            }
            Ty::Lanes(scalar, _) if scalar.is_integer() && self.chance(50) => {
                Some(self.word("OpIAdd OpISub OpIMul"))
            }
            _ => None,
        };
        let part = |index| {
            let mut from = |source: &Expr| {
                let other = self.below(ty.part_count());
                let strays = self.chance(15) && ty.part(other) == ty.part(index);
                extract(source.clone(), if strays { other } else { index })
            };
            let [first, second] = [from(&sources[0]), from(&sources[1])];
            match opcode {
                Some(opcode) => Expr::op(opcode, &ty.part(index), vec![first, second]),
                None if self.chance(12) => second,
                None => first,
            }
        };
        Expr::op("OpCompositeConstruct", ty, (0..ty.part_count()).map(part).collect())
    }

    /// A call of a function that returns the type, or of any function.
    pub(super) fn call(&mut self, ty: Option<&Ty>, depth: u32) -> Option<Expr> {
        let is_callable = |&index: &usize| {
            let (summary, result) = (&self.summaries[index], &self.program.functions[index].result);
            !self.context.needs_uniform
                && (self.context.is_converged || !summary.needs_convergence)
                && (self.context.may_discard || !summary.may_discard)
                && summary.cost * self.context.repeats < CALL_COST_LIMIT
                && ty.is_none_or(|ty| result.as_ref().is_some_and(|result| result.ty == *ty))
        };
        let callee = self.pick_any(&(0..self.summaries.len()).filter(is_callable).collect::<Vec<_>>())?;
        self.cost += self.summaries[callee].cost * self.context.repeats;
        let (mut args, mut passed) = (Vec::new(), Vec::new());
        for parameter in self.program.functions[callee].parameters.clone() {
            let parameter = self.program.variables[parameter].clone();
            if parameter.storage == Storage::Value {
                args.push(self.expr(&parameter.ty, depth));
                continue;
            }
            let may_alias = !parameter.decorations.is_empty();
            let name = self.name_where(|this, name| {
                let variable = &this.program.variables[name.var];
                name.is_writable
                    && variable.ty == parameter.ty
                    && matches!(variable.storage, Storage::Function | Storage::PointerParameter)
                    && (may_alias || variable.decorations.is_empty() && !passed.contains(&name.var))
            });
            let var =
                name.map_or_else(|| self.variable(parameter.ty.clone(), Storage::Function, &[]), |n| n.var);
            passed.push(var);
            args.push(self.whole(var));
        }
        Some(Expr::new(ty.unwrap_or(&BOOL), Kind::Call(callee), args))
    }

    pub(super) fn atomic(&mut self, ty: &Ty, depth: u32) -> Option<Expr> {
        if !self.is_compute() || ![UINT, INT].contains(ty) {
            return None;
        }
        let place = self.place_of(ty, |this, name| {
            name.is_writable && matches!(this.storage(name.var), Storage::Buffer | Storage::Workgroup)
        })?;
        let opcode = self.word(
            "OpAtomicIAdd OpAtomicExchange OpAtomicSMin OpAtomicUMax OpAtomicXor OpAtomicLoad \
             OpAtomicIIncrement OpAtomicCompareExchange",
        );
        let semantics = if opcode == "OpAtomicLoad" { 0 } else { self.pick(&[0, 0, 0x48, 0x108, 0x144]) };
        Some(Expr::new(ty, Kind::Atomic { opcode, semantics }, vec![place, self.expr(ty, depth)]))
    }

    /// An expression whose value depends on which other invocations run it.
    pub(super) fn collective(&mut self, ty: &Ty, depth: u32) -> Option<Expr> {
        let stage = self.program.stage;
        match stage {
            Stage::Compute { .. } if self.chance(50) => self.subgroup_operation(ty, depth),
            Stage::Compute { .. } if !self.is_converged() => None,
            Stage::Compute { invocations } if self.chance(70) => {
                let place = self.place_of(ty, |this, name| match this.storage(name.var) {
                    Storage::Buffer => this.program.variables[name.var].decorations.contains(&"Coherent"),
                    storage => storage == Storage::Workgroup,
                })?;
                Some(Expr::new(ty, Kind::Neighbour { distance: self.below(invocations) }, vec![place]))
            }
            Stage::Compute { .. } if !self.context.needs_straight => {
                let mailbox = self.variable(ty.clone(), Storage::Mailbox, &[]);
                Some(Expr::new(ty, Kind::Broadcast(mailbox), vec![self.expr(ty, depth)]))
            }
            Stage::Fragment | Stage::Vertex if matches!(ty, Ty::Lanes(F32, _)) => {
                if self.context.is_converged && self.chance(60) {
                    return Some(Expr::op(
                        self.word("OpDPdx OpDPdy OpFwidth"),
                        ty,
                        vec![self.expr(ty, depth)],
                    ));
                }
                let kind = Kind::Sample { implicit_lod: self.context.is_converged };
                let coordinate = self.expr(&Ty::Lanes(F32, 2), depth);
                let texel = Expr::new(&Ty::Lanes(F32, 4), kind, vec![self.bounded(coordinate, -4, 4)]);
                Some(match ty.lanes() {
                    1 => extract(texel, self.below(4)),
                    4 => texel,
                    lanes => {
                        with_literals("OpVectorShuffle", ty, vec![texel.clone(), texel], (0..lanes).collect())
                    }
                })
            }
            _ => None,
        }
    }

    fn subgroup_operation(&mut self, ty: &Ty, depth: u32) -> Option<Expr> {
        if self.program.version < 3 || self.profile == Profile::Exact && !self.is_converged() {
            return None;
        }
        Some(match *ty {
            BOOL if self.chance(30) => Expr::op("OpGroupNonUniformElect", ty, Vec::new()),
            BOOL => {
                let opcode = self.word("OpGroupNonUniformAll OpGroupNonUniformAny OpGroupNonUniformAllEqual");
                Expr::op(opcode, ty, vec![self.expr(ty, depth)])
            }
            UINT if self.chance(30) => extract(
                Expr::op("OpGroupNonUniformBallot", &Ty::Lanes(U32, 4), vec![self.expr(&BOOL, depth)]),
                0,
            ),
            Ty::Lanes(U32 | I32, _) if self.chance(30) => {
                Expr::op("OpGroupNonUniformBroadcastFirst", ty, vec![self.expr(ty, depth)])
            }
            Ty::Lanes(U32 | I32, _) => {
                let opcode =
                    self.word("OpGroupNonUniformIAdd OpGroupNonUniformBitwiseOr OpGroupNonUniformBitwiseXor");
                let kind = Kind::Op(opcode, self.word("Reduce InclusiveScan ExclusiveScan"), Vec::new());
                Expr::new(ty, kind, vec![self.expr(ty, depth)])
            }
            _ => return None,
        })
    }
}
