//! Picks variables and paths into them.

use super::{Builder, Name};
use crate::ast::{Expr, Kind, Storage, Var};
use crate::types::{INT, Ty, UINT};

impl Builder {
    pub(super) fn storage(&self, var: Var) -> Storage {
        self.program.variables[var].storage
    }

    pub(super) fn whole(&self, var: Var) -> Expr {
        Expr::new(&self.program.variables[var].ty, Kind::Place(var), Vec::new()).pin()
    }

    /// A visible variable, with a preference for those declared last.
    pub(super) fn name_where(&mut self, wanted: impl Fn(&Self, Name) -> bool) -> Option<Name> {
        let is_allowed =
            |name: &Name| (name.is_uniform || !self.context.needs_uniform) && wanted(self, *name);
        let mut names: Vec<Name> = self.context.visible.iter().copied().filter(is_allowed).collect();
        if self.chance(45) {
            names.drain(..names.len().saturating_sub(3));
        }
        self.pick_any(&names)
    }

    /// A place of the type, in a variable that `wanted` accepts.
    pub(super) fn place_of(&mut self, ty: &Ty, wanted: impl Fn(&Self, Name) -> bool) -> Option<Expr> {
        let holds = |this: &Self, name: Name| this.program.variables[name.var].ty.contains(ty);
        let name = self.name_where(|this, name| wanted(this, name) && holds(this, name))?;
        Some(self.place_in(name.var, Some(ty)))
    }

    pub(super) fn place_in(&mut self, var: Var, ty: Option<&Ty>) -> Expr {
        let mut place = self.whole(var);
        if self.storage(var) == Storage::Unsized {
            let index =
                if self.chance(60) { self.fixed_index(3) } else { self.varying_index(self.cost % 40 + 1) };
            place.args.push(index);
        }
        self.descend(place, ty)
    }

    /// Extends the place's path down to a part of the type, or to any part.
    pub(super) fn descend(&mut self, mut place: Expr, ty: Option<&Ty>) -> Expr {
        let Kind::Place(var) = place.kind else { unreachable!("a place") };
        let is_ssa = matches!(self.storage(var), Storage::Value | Storage::Register);
        while place.ty.part_count() > 0 && ty.map_or_else(|| self.chance(65), |ty| *ty != place.ty) {
            let mut index = self.part_holding(&place.ty, ty);
            if is_ssa || matches!(place.ty, Ty::Struct(_)) || self.chance(65) {
                place.args.push(Expr::number(&self.pick(&[INT, UINT]), index.into()).pin());
            } else {
                place.args.push(self.varying_index(place.ty.part_count()));
                index = 0;
            }
            place.ty = place.ty.part(index);
        }
        place.style = self.rng.u8(..);
        place
    }

    /// The index of a part of `outer` that holds `inner`.
    pub(super) fn part_holding(&mut self, outer: &Ty, inner: Option<&Ty>) -> u32 {
        let holds = |index: &u32| inner.is_none_or(|inner| outer.part(*index).contains(inner));
        self.pick(&(0..outer.part_count()).filter(holds).collect::<Vec<_>>())
    }

    fn fixed_index(&mut self, count: u32) -> Expr {
        Expr::number(&UINT, self.below(count).into()).pin()
    }

    /// A pure expression below `count`. Places are cloned and read between barriers, so it has no effects.
    pub(super) fn varying_index(&mut self, count: u32) -> Expr {
        let ty = if count.is_power_of_two() && self.chance(50) { INT } else { UINT };
        let scalar = |this: &Self, name: Name| {
            name.is_readable
                && this.program.variables[name.var].ty == ty
                && this.storage(name.var) != Storage::Unsized
        };
        let mut index = match self.name_where(scalar) {
            Some(name) if self.chance(80) => self.whole(name.var),
            _ => self.push_constant(&ty),
        };
        index.pinned = false;
        if self.chance(25) {
            index = Expr::op("OpIAdd", &ty, vec![index, Expr::number(&ty, 1)]);
        }
        match self.below(3) {
            0 if ty == UINT => index.guard("OpUMod", count.into()),
            _ if count.is_power_of_two() => index.guard("OpBitwiseAnd", i64::from(count) - 1),
            _ => Expr::glsl("UMin", &ty, vec![index, Expr::number(&ty, i64::from(count) - 1).pin()]).pin(),
        }
    }

    fn push_constant(&mut self, ty: &Ty) -> Expr {
        let var =
            self.program.variables.iter().position(|variable| variable.storage == Storage::PushConstant);
        let path: &[i64] =
            if *ty == UINT { &[2 * i64::from(self.below(2))] } else { &[1, self.below(2).into()] };
        let path = path.iter().map(|&index| Expr::number(&INT, index).pin()).collect();
        Expr::new(ty, Kind::Place(var.expect("declared first")), path)
    }

    /// The last place written, a part of it, or what holds it, if `wanted` accepts its variable.
    pub(super) fn near_last_written(&mut self, wanted: impl Fn(Name) -> bool) -> Option<Expr> {
        let mut place = self.last_written.clone().filter(|_| !self.context.needs_uniform)?;
        let Kind::Place(var) = place.kind else { return None };
        self.context.visible.iter().find(|name| name.var == var && wanted(**name))?;
        if self.chance(50) {
            return Some(place);
        }
        let root = usize::from(self.storage(var) == Storage::Unsized);
        place.args.truncate(place.args.len().saturating_sub(1).max(root));
        let step = |ty: Ty, index: &Expr| ty.part(index.as_constant().unwrap_or(0) as u32);
        place.ty = place.args[root..].iter().fold(self.whole(var).ty, step);
        Some(self.descend(place, None))
    }
}
