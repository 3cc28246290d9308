//! Checks every algebraic rule against the evaluator.
//!
//! Small expressions in all types are optimized, then both versions are computed on edge and random
//! values. The test fails as well if some rule never fires.

mod terms;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::panic::Location;
use std::path::Path;

use spirhone_ir::eval::{self, Unknown, from_f64, to_f64};
use spirhone_ir::{Func, Id, Lanes, Module, Scalar, Verifier};
use spirhone_spirv::{Capability, Decoration, FPFastMathMode, Op, Version};

use self::terms::{Maker, Term};
use crate::{Goal, Pipeline, Work};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/passes/simplify/rules");
const FUNCTIONS: usize = 400;
const INPUTS: usize = 12;

thread_local! {
    static FIRED: RefCell<BTreeSet<(&'static str, u32)>> = RefCell::default();
}

pub fn record(rule: &'static Location) {
    FIRED.with_borrow_mut(|fired| fired.insert((rule.file(), rule.line())));
}

pub struct Random(u64);

impl Random {
    fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.0 ^ self.0 >> 32
    }

    fn below(&mut self, count: usize) -> usize {
        (self.word() >> 32) as usize % count
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn value(&mut self, scalar: Scalar, tame: bool) -> u64 {
        let (small, sign) = (self.below(25) as i64 - 12, scalar.sign_bit());
        let bits = match self.below(3) {
            0 if scalar.is_float() && !tame => {
                from_f64(scalar, self.pick(&[0.0, -0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN]))
            }
            1 if !scalar.is_float() || !tame => self.word() >> self.pick(&[0, 0, 57]),
            _ if scalar.is_float() => from_f64(scalar, small as f64 / 4.0),
            0 => self.pick(&[0, 1, u64::MAX, sign, sign - 1, sign + 1]),
            _ => small as u64,
        };
        bits & scalar.mask()
    }
}

/// What the instructions grant.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mode {
    Exact,
    /// An `FPFastMathMode` that only rules out special values.
    Assuming(FPFastMathMode),
    Fast,
}

/// What the evaluator does not ask of types, and the specification does.
fn is_well_typed(m: &Module, op: Op, ty: Id, args: &[Id]) -> bool {
    let (Some(shape), Some(first)) = (m.shape(ty), args.first().and_then(|&arg| m.shape_of(arg))) else {
        return true;
    };
    let zeros: Vec<Lanes> = args.iter().filter_map(|&arg| Some(Lanes::splat(m.shape_of(arg)?, 0))).collect();
    let is_uniform = args.iter().all(|&arg| m.ty(arg) == ty);
    let resizes = shape.scalar != first.scalar;
    (!eval::supports(op) || eval::evaluate(op, shape, &zeros) != Err(Unknown::Unsupported))
        && match op {
            Op::UDiv | Op::UMod => is_uniform && !m.is_signed(ty),
            Op::UConvert | Op::ConvertFToU => resizes && !m.is_signed(ty),
            Op::SConvert | Op::FConvert => resizes,
            Op::BitFieldUExtract | Op::BitCount => m.ty(args[0]) == ty && shape.scalar == Scalar::I32,
            Op::VectorTimesScalar | Op::Any | Op::All => first.rows > 1,
            _ => true,
        }
}

/// Runs a function. `None` if a value is undefined, or is one that `mode` rules out.
struct Run<'a> {
    m: &'a Module,
    mode: Mode,
    values: HashMap<Id, Lanes>,
    saw_zero: bool,
}

impl Run<'_> {
    fn results(&mut self, func: Func, inputs: &[Lanes]) -> Option<Vec<Lanes>> {
        let m = self.m;
        self.values = m[func].params.iter().copied().zip(inputs.iter().copied()).collect();
        let (mut block, mut edge) = (m[func].entry(), 0);
        loop {
            let phis: Option<Vec<_>> =
                m.phis(block).map(|phi| Some((phi, self.get(m.arg(phi, edge))?))).collect();
            self.values.extend(phis?);
            for id in m.work(block).filter(|&id| m.shape_of(id).is_some()) {
                let value = self.compute(id, m.op(id))?;
                self.values.insert(id, value);
            }
            let next = match (m.op(m.terminator(block)), m.args(m.terminator(block))) {
                (Op::ReturnValue, &[all]) => {
                    return m.args(all).iter().map(|&value| self.get(value)).collect();
                }
                (_, &[condition]) => m.target_for(block, self.get(condition)?.bits[0]),
                _ => m[block].succs()[0],
            };
            (block, edge) = (next, m[next].preds().iter().position(|&pred| pred == block)?);
        }
    }

    fn get(&mut self, id: Id) -> Option<Lanes> {
        let m = self.m;
        let value = match m.op(id) {
            Op::SpecConstant => Lanes::splat(m.shape_of(id)?, m.lits(id)[0].into()),
            Op::SpecConstantOp => self.compute(id, Op::from_opcode(m.lits(id)[0] as u16)?)?,
            _ => m.constant_lanes(id).unwrap_or_else(|| self.values[&id]),
        };
        let ruled_out =
            |flag| self.mode == Mode::Fast || matches!(self.mode, Mode::Assuming(all) if all.contains(flag));
        let (no_nan, no_inf) = (ruled_out(FPFastMathMode::NotNaN), ruled_out(FPFastMathMode::NotInf));
        let floats = value.as_slice().iter().filter(|_| value.shape.scalar.is_float());
        let mut floats = floats.map(|&bits| to_f64(value.shape.scalar, bits));
        self.saw_zero |= ruled_out(FPFastMathMode::NSZ) && floats.clone().any(|x| x == 0.0);
        (!floats.any(|x| (no_nan && x.is_nan()) || (no_inf && x.is_infinite()))).then_some(value)
    }

    fn compute(&mut self, id: Id, op: Op) -> Option<Lanes> {
        let (m, shape) = (self.m, self.m.shape_of(id)?);
        let args: Vec<Lanes> = m.args(id).iter().map(|&arg| self.get(arg)).collect::<Option<_>>()?;
        let flat = |at: usize| args.iter().flat_map(Lanes::as_slice).nth(at).copied().expect("a lane");
        match op {
            Op::CompositeConstruct => Some(Lanes::from_fn(shape, flat)),
            Op::CompositeExtract | Op::VectorShuffle => {
                Some(Lanes::from_fn(shape, |at| flat(m.lits(id)[at] as usize)))
            }
            _ => eval::evaluate(op, shape, &args).ok(),
        }
    }

    fn allows(&self, scalar: Scalar, expected: u64, found: u64) -> bool {
        let (x, y) = (to_f64(scalar, expected), to_f64(scalar, found));
        // Dividing by a zero turns its sign into that of an infinity.
        let by_sign_of_zero = self.saw_zero && (x == y || (x.is_infinite() && x == -y));
        let is_close = self.mode == Mode::Fast && (x - y).abs() <= 0.02 * x.abs().max(1.0);
        expected == found
            || (scalar.is_float() && ((x.is_nan() && y.is_nan()) || by_sign_of_zero || is_close))
    }
}

fn module_for(line: &'static str, mode: Mode, random: &mut Random) -> Module {
    use Capability as C;
    let mut m = Module::default();
    m.version = Version::new(1, 4);
    m.capabilities = vec![C::Shader, C::Linkage, C::Int8, C::Int16, C::Int64, C::Float16, C::Float64];
    let model = m.create(Op::MemoryModel, Id::NONE, &[], &[0, 1]);
    m.memory_model.push(model);
    let term = Term::parse(&mut &line[2..]);
    for _ in 0..if mode == Mode::Exact || mode == Mode::Fast { FUNCTIONS } else { FUNCTIONS / 4 } {
        let (block, lanes) = (m.add_block(), random.pick(&[1, 1, 3]));
        let (params, kept, named, chosen) = Default::default();
        let mut maker =
            Maker { m: &mut m, random, tame: mode == Mode::Fast, block, params, kept, named, chosen };
        let ty = maker.any_type(line.as_bytes()[0].into(), lanes);
        if let (Some(func), Mode::Assuming(granted)) = (maker.function(&term, ty), mode) {
            let body: Vec<Id> =
                m.body(func).filter(|&id| m.effects(id).cost > 0 && m.ty(id).is_some()).collect();
            body.into_iter().for_each(|id| m.decorate(id, Decoration::FPFastMathMode, &[granted.0]));
        }
    }
    m.capabilities.extend(matches!(mode, Mode::Assuming(_)).then_some(C::FloatControls2));
    m
}

fn listing(m: &Module, func: Func) -> String {
    let operand =
        |&arg: &Id| m.constant_lanes(arg).map_or(format!("{arg:?}"), |k| format!("{:x?}", k.as_slice()));
    let line = |id| {
        format!("{id:?} = {:?} {}\n", m.op(id), m.args(id).iter().map(operand).collect::<Vec<_>>().join(" "))
    };
    m.body(func).map(line).collect()
}

fn check(line: &'static str, mode: Mode, goal: Goal, random: &mut Random) {
    let before = module_for(line, mode, random);
    let (mut after, mut pipeline) = (before.clone(), Pipeline::default());
    pipeline.cx.settings.fast_math = mode == Mode::Fast;
    pipeline.optimize(&mut after, Work::SIMPLIFY | Work::DEAD_CODE | Work::HOIST_INVARIANTS, goal);
    Verifier::default().verify(&mut after).unwrap_or_else(|fault| panic!("{line}: {fault}"));
    for func in before.functions() {
        let both =
            || format!("{line} ({mode:?})\n{}became\n{}", listing(&before, func), listing(&after, func));
        assert!(after.body(func).count() <= before.body(func).count(), "it grew: {}", both());
        let is_valid = |id| is_well_typed(&after, after.op(id), after.ty(id), after.args(id));
        assert!(after.body(func).all(is_valid), "a type is wrong: {}", both());
        for _ in 0..INPUTS {
            let shapes = before[func].params.iter().filter_map(|&param| before.shape_of(param));
            let inputs: Vec<Lanes> = shapes
                .map(|shape| Lanes::from_fn(shape, |_| random.value(shape.scalar, mode == Mode::Fast)))
                .collect();
            let mut run = Run { m: &before, mode, values: HashMap::new(), saw_zero: false };
            let Some(expected) = run.results(func, &inputs) else { continue };
            let found =
                Run { m: &after, mode: Mode::Exact, values: HashMap::new(), ..run }.results(func, &inputs);
            let agree = |(a, b): (&Lanes, &Lanes)| {
                a.bits.iter().zip(b.bits).all(|(&x, y)| run.allows(a.shape.scalar, x, y))
            };
            let hex = |all: &[Lanes]| {
                format!("{:x?}", all.iter().map(|v| (v.shape.scalar, v.as_slice())).collect::<Vec<_>>())
            };
            assert!(
                found.as_ref().is_some_and(|found| expected.iter().zip(found).all(agree)),
                "{}for {} it gives {:?}, not {}",
                both(),
                hex(&inputs),
                found.as_deref().map(hex),
                hex(&expected)
            );
        }
    }
}

/// The lines of the rule files that wrap a result in `rule`, and have not been reached.
fn unfired() -> Vec<String> {
    let mut unfired = Vec::new();
    for path in
        Path::new(RULES).read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file())
    {
        for (text, line) in std::fs::read_to_string(&path).unwrap().lines().zip(1..) {
            let is_here = |&(file, at): &(&str, u32)| at == line && path.ends_with(file);
            if text.contains(" rule(")
                && !text.contains("fn rule(")
                && !FIRED.with_borrow(|all| all.iter().any(is_here))
            {
                unfired.push(format!("{}:{line}: {}", path.file_name().unwrap().display(), text.trim()));
            }
        }
    }
    unfired
}

#[test]
fn every_rule_keeps_its_result() {
    let mut random = Random(1);
    let shapes = std::fs::read_to_string(format!("{RULES}/tests/shapes.txt")).unwrap().leak();
    for line in shapes.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        check(line, Mode::Exact, Goal::Speed, &mut random);
        check(line, Mode::Exact, Goal::Size, &mut random);
        if line.starts_with('f') || line.contains("FOrd") {
            check(line, Mode::Fast, Goal::Speed, &mut random);
            // Each subset of NotNaN, NotInf and NSZ.
            (1..8)
                .for_each(|bits| check(line, Mode::Assuming(FPFastMathMode(bits)), Goal::Speed, &mut random));
        }
    }
    assert!(unfired().is_empty(), "no line of shapes.txt reaches these rules:\n{}", unfired().join("\n"));
}
