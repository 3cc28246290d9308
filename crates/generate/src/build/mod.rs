//! Makes a program from a seed.
//!
//! Races are avoided by ownership: an invocation touches only its own slot of shared memory, except
//! between two barriers. Barriers and derivatives appear only where `Context::is_converged`.

mod arithmetic;
mod expr;
mod loops;
mod place;
mod stmt;

use fastrand::Rng;

use crate::Profile;
use crate::ast::{Expr, Function, Jump, Program, Stage, Storage, Var, Variable};
use crate::types::{F32, I32, Scalar, Ty, U32, UINT};

/// What the code at the current point may do.
#[derive(Clone, Default)]
struct Context {
    /// All invocations get here together, and must stay together after each construct.
    is_converged: bool,
    /// Expressions must be equal in all invocations.
    needs_uniform: bool,
    /// The code must fit one block.
    needs_straight: bool,
    may_return: bool,
    may_discard: bool,
    jumps: Vec<Jump>,
    nesting: u32,
    /// How often the code may run in one call of its function.
    repeats: u32,
    visible: Vec<Name>,
}

#[derive(Clone, Copy)]
struct Name {
    var: Var,
    is_readable: bool,
    is_writable: bool,
    is_uniform: bool,
}

impl Name {
    fn mutable(var: Var) -> Name {
        Name { var, is_readable: true, is_writable: true, is_uniform: false }
    }

    fn read_only(var: Var) -> Name {
        Name { is_writable: false, ..Name::mutable(var) }
    }
}

/// What a caller needs to know of a function.
struct Summary {
    needs_convergence: bool,
    may_discard: bool,
    cost: u32,
}

struct Builder {
    rng: Rng,
    profile: Profile,
    program: Program,
    scalars: Vec<Scalar>,
    /// The composite types that variables share, so that whole values can move between them.
    composites: Vec<Ty>,
    /// The percentage of locals that are in SSA form.
    ssa_share: u32,
    /// A checksum of the values that the program observed, which ends up in its output.
    trace: Var,
    counters: Option<Var>,
    summaries: Vec<Summary>,
    context: Context,
    result: Option<Ty>,
    /// Pure expressions of this function, to be repeated.
    recent: Vec<Expr>,
    /// The last place written, to be overwritten or read again.
    last_written: Option<Expr>,
    labels: u32,
    /// Statements left to make in this function.
    budget: u32,
    /// A bound on the expressions that one call of this function evaluates.
    cost: u32,
}

impl Program {
    pub fn generate(seed: u64, profile: Profile) -> Program {
        let mut rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23));
        let stage = match rng.u32(0..if profile == Profile::Full { 10 } else { 7 }) {
            0..4 => Stage::Compute { invocations: 1 },
            4..7 => Stage::Compute { invocations: 2 << rng.u32(0..3) },
            7..9 => Stage::Fragment,
            _ => Stage::Vertex,
        };
        let program = Program {
            stage,
            version: [0, 3, 5, 6][rng.u32(0..4) as usize],
            keeps_dead_code: rng.u32(0..4) == 0,
            variables: Vec::new(),
            functions: Vec::new(),
        };
        let builder = Builder {
            ssa_share: [0, 30, 60, 100][rng.u32(0..4) as usize],
            rng,
            profile,
            program,
            scalars: vec![U32, U32, I32, I32, Scalar::Bool],
            composites: Vec::new(),
            trace: 0,
            counters: None,
            summaries: Vec::new(),
            context: Context::default(),
            result: None,
            recent: Vec::new(),
            last_written: None,
            labels: 0,
            budget: 0,
            cost: 0,
        };
        builder.program()
    }
}

impl Builder {
    fn below(&mut self, bound: u32) -> u32 {
        self.rng.u32(0..bound)
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.below(100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        self.pick_any(items).expect("something to pick")
    }

    fn pick_any<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        (!items.is_empty()).then(|| items[self.below(items.len() as u32) as usize].clone())
    }

    /// One of the words of a list.
    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    /// Runs `make` in a changed context, and forgets the names that it declares.
    fn scoped<T>(&mut self, change: impl FnOnce(&mut Context), make: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.context.clone();
        change(&mut self.context);
        let made = make(self);
        self.context = outer;
        made
    }

    fn is_compute(&self) -> bool {
        matches!(self.program.stage, Stage::Compute { .. })
    }

    fn is_converged(&self) -> bool {
        self.context.is_converged || self.program.stage.slots() == 1
    }

    fn scalar_where(&mut self, wanted: impl Fn(Scalar) -> bool) -> Option<Scalar> {
        let scalars: Vec<Scalar> = self.scalars.iter().copied().filter(|&scalar| wanted(scalar)).collect();
        self.pick_any(&scalars)
    }

    fn integer_scalar(&mut self) -> Scalar {
        self.scalar_where(Scalar::is_integer).unwrap_or(U32)
    }

    fn any_type(&mut self) -> Ty {
        if self.chance(45) && !self.composites.is_empty() {
            return self.pick(&self.composites.clone());
        }
        Ty::Lanes(self.pick(&self.scalars.clone()), 1)
    }

    fn buffer_type(&mut self) -> Ty {
        let mut members = vec![UINT];
        members.extend((0..5).map(|_| self.any_type()).filter(Ty::fits_buffer));
        self.rng.shuffle(&mut members);
        Ty::Struct(members)
    }

    fn choose_types(&mut self) {
        let has_floats = self.profile == Profile::Full && (self.chance(60) || !self.is_compute());
        if has_floats {
            self.scalars.extend([F32; 3]);
        }
        if self.chance(30) {
            let bits = self.pick(&[8, 16, 64]);
            self.scalars.extend([Scalar::Unsigned(bits), Scalar::Signed(bits)]);
        }
        if has_floats && self.chance(25) {
            let bits = self.pick(&[16, 64]);
            self.scalars.push(Scalar::Float(bits));
        }
        for _ in 0..1 + self.below(3) {
            let vector = Ty::Lanes(self.pick(&self.scalars.clone()), 2 + self.below(3));
            self.composites.push(vector);
        }
        for _ in 0..self.below(5) {
            let ty = match self.below(5) {
                0 if has_floats => Ty::Matrix { columns: 2 + self.below(3), rows: 2 + self.below(3) },
                0..3 => Ty::Array(Box::new(self.any_type()), 1 + self.below(4)),
                _ => Ty::Struct((0..1 + self.below(3)).map(|_| self.any_type()).collect()),
            };
            if ty.size() <= 256 {
                self.composites.push(ty);
            }
        }
    }

    fn variable(&mut self, ty: Ty, storage: Storage, decorations: &[&'static str]) -> Var {
        let has_initializer = matches!(storage, Storage::Function | Storage::Private) && self.chance(25);
        self.program.variables.push(Variable {
            ty,
            storage,
            has_initializer,
            decorations: decorations.to_vec(),
        });
        self.program.variables.len() - 1
    }

    fn declare(
        &mut self,
        ty: Ty,
        storage: Storage,
        decorations: &[&'static str],
        name: fn(Var) -> Name,
    ) -> Var {
        let var = self.variable(ty, storage, decorations);
        self.context.visible.push(name(var));
        var
    }

    fn declare_globals(&mut self) {
        let uniform = |var| Name { is_uniform: true, ..Name::read_only(var) };
        let ty = self.buffer_type();
        self.declare(ty, Storage::Uniform, &[], uniform);
        self.declare(Ty::Struct(vec![UINT, Ty::Lanes(I32, 2), UINT]), Storage::PushConstant, &[], uniform);
        for _ in 0..self.below(3) {
            let ty = self.any_type();
            self.declare(ty, Storage::Private, &[], Name::mutable);
        }
        if self.is_compute() { self.declare_compute_memory() } else { self.declare_interface() }
    }

    fn declare_compute_memory(&mut self) {
        // These share a type, so the slots line up when the same memory is bound to several of them.
        let ty = self.buffer_type();
        let shared: &[_] = if self.chance(40) { &["Coherent"] } else { &[] };
        self.declare(ty.clone(), Storage::Buffer, shared, Name::mutable);
        let decoration = self.word("Aliased Aliased Restrict Volatile NonWritable NonWritable");
        let name = if decoration == "NonWritable" { Name::read_only } else { Name::mutable };
        self.declare(ty.clone(), Storage::Buffer, &[shared, &[decoration]].concat(), name);
        if self.chance(50) {
            self.declare(ty, Storage::Buffer, shared, Name::mutable);
        }
        if self.program.stage.slots() == 1 && self.chance(30) {
            let element = self.pick(&[UINT, Ty::Lanes(I32, 2)]);
            self.declare(element, Storage::Unsized, &["Restrict"], Name::mutable);
        }
        for _ in 0..self.below(3) {
            let ty = self.any_type();
            self.declare(ty, Storage::Workgroup, &[], Name::mutable);
        }
        self.counters = Some(self.variable(Ty::Array(Box::new(UINT), 3), Storage::Counters, &["Restrict"]));
        self.trace = self.variable(UINT, Storage::Buffer, &["Restrict"]);
    }

    fn declare_interface(&mut self) {
        for (storage, name) in
            [(Storage::Input, Name::read_only as fn(_) -> _), (Storage::Output, Name::mutable)]
        {
            for _ in 0..3 {
                let mut ty = Ty::Lanes(self.pick(&[F32, F32, U32, I32]), 1 + self.below(4));
                self.composites.extend((ty.lanes() > 1).then(|| ty.clone()));
                if self.chance(15) {
                    ty = Ty::Array(Box::new(ty), 2);
                }
                self.declare(ty, storage, &[], name);
            }
        }
        // A helper invocation's stores are dropped, so it must not read them back.
        if self.program.stage == Stage::Fragment && self.chance(40) {
            let ty = self.buffer_type();
            self.declare(ty, Storage::Buffer, &[], |var| Name { is_readable: false, ..Name::mutable(var) });
        }
        self.trace = self.variable(UINT, Storage::Output, &[]);
    }

    fn program(mut self) -> Program {
        self.choose_types();
        self.declare_globals();
        let output = self.trace;
        if self.chance(30) {
            self.trace = self.variable(UINT, Storage::Private, &[]);
        }
        for _ in 0..self.pick(&[0, 0, 1, 2, 3, 4]) {
            self.scoped(|_| {}, Self::helper);
        }
        self.entry_point(output);
        self.program
    }

    fn begin_function(&mut self, is_converged: bool, may_discard: bool, budget: u32) {
        let visible = std::mem::take(&mut self.context.visible);
        self.context = Context {
            is_converged,
            may_discard,
            may_return: true,
            repeats: 1,
            visible,
            ..Context::default()
        };
        (self.budget, self.cost, self.last_written) = (budget, 0, None);
        self.recent.clear();
    }

    fn helper(&mut self) {
        let needs_convergence = self.program.stage.slots() > 1 && self.chance(25);
        let may_discard = self.program.stage == Stage::Fragment && !needs_convergence && self.chance(30);
        let budget = self.pick(&[1, 3, 6, 12]);
        self.begin_function(needs_convergence, may_discard, budget);
        self.result = self.chance(70).then(|| self.any_type());
        let aliased: &[_] = if self.chance(30) { &["Aliased"] } else { &[] };
        let mut ty = self.any_type();
        let mut parameters = Vec::new();
        for _ in 0..self.below(4) {
            if self.chance(60) {
                ty = self.any_type();
            }
            parameters.push(match self.chance(50) {
                true => self.declare(ty.clone(), Storage::PointerParameter, aliased, Name::mutable),
                false => self.declare(ty.clone(), Storage::Value, &[], Name::read_only),
            });
        }
        let body = self.statements(budget);
        let result = self.result.clone().map(|ty| self.expr(&ty, 2));
        let control = self.word("None None None None None DontInline Inline");
        self.program.functions.push(Function { parameters, control, body, result });
        self.summaries.push(Summary { needs_convergence, may_discard, cost: self.cost });
    }

    fn entry_point(&mut self, output: Var) {
        self.result = None;
        let mut body = Vec::new();
        let budget = self.pick(&[5, 10, 16, 30]);
        self.begin_function(self.program.stage.slots() > 1, false, budget);
        // An early return would lose a trace that is kept in private memory.
        self.context.may_return = self.trace == output;
        for _ in 0..1 + self.below(4) {
            body.push(self.local());
        }
        if self.context.is_converged {
            body.extend(self.statements(budget));
            (self.context.is_converged, self.budget) = (false, budget / 2);
        }
        self.context.may_discard = self.program.stage == Stage::Fragment;
        body.extend(self.statements(budget));
        for _ in 0..2 + self.below(5) {
            body.push(self.observe(0));
        }
        if self.trace != output {
            body.push(crate::ast::Stmt::Copy { to: self.whole(output), from: self.whole(self.trace) });
        }
        self.program.functions.push(Function { parameters: Vec::new(), control: "None", body, result: None });
    }
}
