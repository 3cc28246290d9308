//! Generates an ubershader as a front end would write it, and measures its variants.
//!
//! A fragment shader runs a row of stages, and a constant chooses one of many features for each. Half of
//! the stages choose by a switch, and half by a row of ifs. A feature is a function with locals, uniforms,
//! a texture, and branches and loops on inputs and on further constants.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use fastrand::Rng;
use spirhone::Options;
use spirhone::format::{assemble, to_bytes};
use spirhone::specialize::{Prepared, Specializer, Values};
use spirhone::stats::Stats;
use spirhone::verify::{self, Verdict};

use crate::bench::timed;
use crate::reference::Reference;

const STAGES: u32 = 20;
const OPTION_BITS: u32 = 8;
const UNIFORMS: u32 = 32;

#[derive(clap::Args)]
pub struct Args {
    /// The features of each stage. A variant keeps one of them.
    #[arg(long, value_name = "N", default_value = "36", value_parser = clap::value_parser!(u32).range(1..))]
    features: u32,
    /// How many random variants to time.
    #[arg(long, value_name = "N", default_value = "2000", value_parser = clap::value_parser!(u32).range(1..))]
    variants: u32,
    /// How many of them to check with spirv-val and the interpreter, and to compare with spirv-opt's.
    #[arg(long, value_name = "N", default_value = "5")]
    compared: usize,
    /// Also write the ubershader here.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut rng = Rng::with_seed(0);
    let words =
        assemble(&Generator { text: String::new(), rng: rng.fork(), last: 0 }.module(args.features), None)?;
    args.output.iter().try_for_each(|path| fs::write(path, to_bytes(&words)))?;
    let (prepared, preparing) = timed(|| Prepared::new(&words, &Options::default()));
    let (prepared, input) = (prepared?, Stats::of(&words)?);
    println!(
        "input: {} bytes, {} instructions, prepared in {preparing:.1?}",
        input.bytes, input.instructions
    );

    let variants: Vec<Values> = (0..args.variants).map(|_| choose(&mut rng, args.features)).collect();
    let (mut specializer, mut output) = (Specializer::default(), Vec::new());
    let (mut times, mut bytes) = (Vec::new(), 0);
    for values in &variants {
        let (result, time) = timed(|| specializer.run_into(&prepared, values, &mut output));
        times.push(result.map(|()| time)?);
        bytes += size_of_val(&output[..]);
    }
    times.sort();
    let (mean, bytes) = (times.iter().sum::<Duration>() / args.variants, bytes / variants.len());
    println!(
        "variant: {mean:.1?} (mean), {:.1?} (99th percentile), {bytes} bytes, which is {:.1}% of the input",
        times[times.len() * 99 / 100],
        100.0 * bytes as f64 / input.bytes as f64
    );

    let reference = Reference::load()?;
    let rules =
        reference.rules_that_accept(&words, None).map_err(|cause| anyhow!("invalid ubershader: {cause}"))?;
    for values in variants.iter().take(args.compared) {
        let output = specializer.run(&prepared, values)?;
        reference.validate(&output, rules).map_err(|cause| anyhow!("invalid variant: {cause}"))?;
        let spec_constants = prepared.resolve(values)?.into_iter().collect();
        let options = verify::Options { spec_constants, trial_limit: Some(8), ..Default::default() };
        // The variant goes first, since most of the ubershader cannot be reached.
        let report = verify::verify(&output, &words, &options)?;
        ensure!(report.verdict == Verdict::Same, "a variant is not the ubershader's: {report}");
        let (ours, (theirs, time)) =
            (Stats::of(&output)?.instructions, super::peer(&reference, &words, &prepared, values)?);
        println!(
            "  {ours} instructions; spirv-opt has {theirs} and takes {time:.0?}, {:.0} times as long",
            time.div_duration_f64(mean)
        );
        ensure!(ours <= theirs, "a variant has more instructions than spirv-opt's");
    }
    Ok(())
}

fn choose(rng: &mut Rng, features: u32) -> Values {
    let mut values = Values::new();
    (0..STAGES).for_each(|stage| _ = values.set(stage, rng.u32(..features)));
    values
        .set("OPTIONS", rng.u32(..1 << OPTION_BITS))
        .set("LIGHTS", rng.u32(1..4))
        .set("GAIN", 0.5 + rng.f32());
    values
}

struct Generator {
    text: String,
    rng: Rng,
    /// The last number that an id was given.
    last: u32,
}

macro_rules! emit {
    ($generator:expr, $($format:tt)*) => {
        writeln!($generator.text, $($format)*).expect("a string takes any text")
    };
}

impl Generator {
    fn fresh(&mut self) -> String {
        self.last += 1;
        format!("%n{}", self.last)
    }

    fn value(&mut self, definition: String) -> String {
        let id = self.fresh();
        emit!(self, "{id} = {definition}");
        id
    }

    fn module(mut self, features: u32) -> String {
        self.declarations(features);
        emit!(
            self,
            "%main = OpFunction %void None %action\n%entry = OpLabel\n%shade = OpVariable %local Function"
        );
        emit!(self, "%first = OpLoad %vec4 %tint\nOpStore %shade %first");
        for stage in 0..STAGES {
            let call = |this: &mut Self, feature| {
                let result = this.value(format!("OpFunctionCall %vec4 %feature_{stage}_{feature} %shade"));
                emit!(this, "OpStore %shade {result}");
            };
            if stage % 2 == 1 {
                (0..features).for_each(|at| self.branch(&format!("%is_{stage}_{at}"), |this| call(this, at)));
                continue;
            }
            let cases: String = (0..features).map(|at| format!(" {at} %case_{stage}_{at}")).collect();
            emit!(self, "OpSelectionMerge %end_{stage} None\nOpSwitch %mode_{stage} %end_{stage}{cases}");
            for feature in 0..features {
                emit!(self, "%case_{stage}_{feature} = OpLabel");
                call(&mut self, feature);
                emit!(self, "OpBranch %end_{stage}");
            }
            emit!(self, "%end_{stage} = OpLabel");
        }
        emit!(self, "%final = OpLoad %vec4 %shade\nOpStore %color %final\nOpReturn\nOpFunctionEnd");
        (0..STAGES * features).for_each(|index| self.feature(index / features, index % features));
        self.text
    }

    fn declarations(&mut self, features: u32) {
        self.text += r#"; Version: 1.0
            OpCapability Shader
            %glsl = OpExtInstImport "GLSL.std.450"
            OpMemoryModel Logical GLSL450
            OpEntryPoint Fragment %main "main" %tint %uv %color
            OpExecutionMode %main OriginUpperLeft
            OpName %options "OPTIONS"
            OpName %lights "LIGHTS"
            OpName %gain "GAIN"
            OpDecorate %options SpecId 100
            OpDecorate %lights SpecId 101
            OpDecorate %gain SpecId 102
            OpDecorate %tint Location 0
            OpDecorate %uv Location 1
            OpDecorate %color Location 0
            OpDecorate %vectors ArrayStride 16
            OpDecorate %Material Block
            OpMemberDecorate %Material 0 Offset 0
            OpDecorate %material DescriptorSet 0
            OpDecorate %material Binding 0
            OpDecorate %texture DescriptorSet 0
            OpDecorate %texture Binding 1
        "#;
        (0..STAGES).for_each(|stage| emit!(self, "OpDecorate %mode_{stage} SpecId {stage}"));
        emit!(
            self,
            "%void = OpTypeVoid\n%bool = OpTypeBool\n%uint = OpTypeInt 32 0\n%float = OpTypeFloat 32"
        );
        (0..=features.max(UNIFORMS)).for_each(|at| emit!(self, "%uint_{at} = OpConstant %uint {at}"));
        (0..64).for_each(|at| emit!(self, "%float_{at} = OpConstant %float {}", 0.26 + f64::from(at) / 64.0));
        emit!(
            self,
            "%vec2 = OpTypeVector %float 2
            %vec4 = OpTypeVector %float 4
            %vectors = OpTypeArray %vec4 %uint_{UNIFORMS}
            %Material = OpTypeStruct %vectors
            %image = OpTypeImage %float 2D 0 0 0 1 Unknown
            %sampler = OpTypeSampledImage %image
            %local = OpTypePointer Function %vec4
            %counter = OpTypePointer Function %uint
            %uniform = OpTypePointer Uniform %vec4
            %action = OpTypeFunction %void
            %filter = OpTypeFunction %vec4 %local
            %options = OpSpecConstant %uint 0
            %lights = OpSpecConstant %uint 1
            %gain = OpSpecConstant %float 1"
        );
        let variables = [
            ("tint", "Input", "vec4"),
            ("uv", "Input", "vec2"),
            ("color", "Output", "vec4"),
            ("material", "Uniform", "Material"),
            ("texture", "UniformConstant", "sampler"),
        ];
        for (name, class, ty) in variables {
            emit!(self, "%to_{name} = OpTypePointer {class} %{ty}\n%{name} = OpVariable %to_{name} {class}");
        }
        for bit in 0..OPTION_BITS {
            emit!(self, "%shifted_{bit} = OpSpecConstantOp %uint ShiftRightLogical %options %uint_{bit}");
            emit!(self, "%bit_{bit} = OpSpecConstantOp %uint BitwiseAnd %shifted_{bit} %uint_1");
            emit!(self, "%option_{bit} = OpSpecConstantOp %bool INotEqual %bit_{bit} %uint_0");
        }
        for stage in 0..STAGES {
            emit!(self, "%mode_{stage} = OpSpecConstant %uint 0");
            for at in (0..features).filter(|_| stage % 2 == 1) {
                emit!(self, "%is_{stage}_{at} = OpSpecConstantOp %bool IEqual %mode_{stage} %uint_{at}");
            }
        }
    }

    fn branch(&mut self, condition: &str, arm: impl FnOnce(&mut Self)) {
        let (taken, merge) = (self.fresh(), self.fresh());
        emit!(
            self,
            "OpSelectionMerge {merge} None\nOpBranchConditional {condition} {taken} {merge}\n{taken} = OpLabel"
        );
        arm(self);
        emit!(self, "OpBranch {merge}\n{merge} = OpLabel");
    }

    fn feature(&mut self, stage: u32, feature: u32) {
        emit!(self, "%feature_{stage}_{feature} = OpFunction %vec4 None %filter");
        let input = self.value("OpFunctionParameter %local".into());
        self.value("OpLabel".into());
        let sum = self.value("OpVariable %local Function".into());
        let counter = self.value("OpVariable %counter Function".into());
        let start = self.value(format!("OpLoad %vec4 {input}"));
        emit!(self, "OpStore {sum} {start}");
        self.statement(&sum, None);
        let option = format!("%option_{}", self.rng.u32(..OPTION_BITS));
        self.branch(&option, |this| this.statement(&sum, None));
        if self.rng.u8(..3) == 0 {
            self.light_loop(&sum, &counter);
        } else {
            let (lane, bound) = (self.rng.u8(..4), self.rng.u8(..32));
            let lane = self.value(format!("OpCompositeExtract %float {start} {lane}"));
            let test = self.value(format!("OpFOrdLessThan %bool {lane} %float_{bound}"));
            self.branch(&test, |this| this.statement(&sum, None));
        }
        self.statement(&sum, None);
        let result = self.value(format!("OpLoad %vec4 {sum}"));
        emit!(self, "OpReturnValue {result}\nOpFunctionEnd");
    }

    fn light_loop(&mut self, sum: &str, counter: &str) {
        let [header, test, body, latch, merge] = [(); 5].map(|()| self.fresh());
        emit!(self, "OpStore {counter} %uint_0\nOpBranch {header}\n{header} = OpLabel");
        emit!(self, "OpLoopMerge {merge} {latch} Unroll\nOpBranch {test}\n{test} = OpLabel");
        let index = self.value(format!("OpLoad %uint {counter}"));
        let goes_on = self.value(format!("OpULessThan %bool {index} %lights"));
        emit!(self, "OpBranchConditional {goes_on} {body} {merge}\n{body} = OpLabel");
        self.statement(sum, Some(&index));
        emit!(self, "OpBranch {latch}\n{latch} = OpLabel");
        let next = self.value(format!("OpIAdd %uint {index} %uint_1"));
        emit!(self, "OpStore {counter} {next}\nOpBranch {header}\n{merge} = OpLabel");
    }

    /// `sum = f(sum, g(uniform or texel))`.
    fn statement(&mut self, sum: &str, index: Option<&str>) {
        let old = self.value(format!("OpLoad %vec4 {sum}"));
        let mut term = if index.is_none() && self.rng.u8(..5) == 0 {
            let [sampler, at] =
                ["OpLoad %sampler %texture", "OpLoad %vec2 %uv"].map(|load| self.value(load.into()));
            let scale = self.rng.u8(..64);
            let at = self.value(format!("OpVectorTimesScalar %vec2 {at} %float_{scale}"));
            self.value(format!("OpImageSampleExplicitLod %vec4 {sampler} {at} Lod %float_0"))
        } else {
            let index = index.map_or_else(|| format!("%uint_{}", self.rng.u32(..UNIFORMS)), String::from);
            let pointer = self.value(format!("OpAccessChain %uniform %material %uint_0 {index}"));
            self.value(format!("OpLoad %vec4 {pointer}"))
        };
        for _ in 0..self.rng.u8(4..9) {
            let definition = match self.rng.u8(..8) {
                0 => format!("OpFMul %vec4 {term} {old}"),
                1 => format!("OpFSub %vec4 {old} {term}"),
                2 => format!("OpExtInst %vec4 %glsl Sin {term}"),
                3 => format!("OpExtInst %vec4 %glsl Fract {term}"),
                4 => format!("OpExtInst %vec4 %glsl Fma {term} {old} {term}"),
                5 => format!("OpVectorTimesScalar %vec4 {term} %gain"),
                _ => format!("OpVectorTimesScalar %vec4 {term} %float_{}", self.rng.u8(..64)),
            };
            term = self.value(definition);
        }
        let new = self.value(format!("OpFAdd %vec4 {old} {term}"));
        let bounded = self.value(format!("OpExtInst %vec4 %glsl Cos {new}"));
        emit!(self, "OpStore {sum} {bounded}");
    }
}
