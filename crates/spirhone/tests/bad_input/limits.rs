use spirhone::format::{DisassembleOptions, assemble, disassemble};
use spirhone::{Error, Optimizer, Options};

/// A compute shader with a workgroup integer, `%cell`.
pub fn shader(annotations: &str, globals: &str, body: &str) -> Vec<u32> {
    let text = format!(
        r#"; Version: 1.3
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        {annotations}
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %zero = OpConstant %uint 0
        %one = OpConstant %uint 1
        %flag = OpSpecConstantTrue %bool
        %shared = OpTypePointer Workgroup %uint
        %cell = OpVariable %shared Workgroup
        {globals}
        %main = OpFunction %void None %type
        %entry = OpLabel
        {body}
        OpReturn
        OpFunctionEnd"#
    );
    assemble(&text, None).unwrap()
}

const COUNT: &str = "OpAtomicIAdd %uint %cell %one %zero %one";

/// Also reads the result back, which verifies it.
fn optimize(words: &[u32]) -> Result<Vec<u32>, Error> {
    let out = Optimizer::new(Options::performance()).run(words)?;
    Optimizer::new(Options::default()).run(&out).map(|_| out)
}

fn count(words: &[u32], text: &str) -> usize {
    disassemble(words, DisassembleOptions::default()).unwrap().matches(text).count()
}

#[test]
fn a_huge_id_bound_gives_the_same_result() {
    let mut words = shader("", "", &format!("%old = {COUNT}"));
    let expected = optimize(&words).unwrap();
    words[3] = u32::MAX;
    assert_eq!(optimize(&words).unwrap(), expected);
}

#[test]
fn a_huge_array_is_never_spelled_out() {
    let globals = "%length = OpConstant %uint 4000000000
        %row = OpTypeArray %uint %length
        %table = OpTypeArray %row %length
        %null = OpConstantNull %table
        %whole = OpTypePointer Function %table
        %part = OpTypePointer Function %uint";
    let body = "%a = OpVariable %whole Function %null
        %b = OpVariable %whole Function
        %in_a = OpAccessChain %part %a %one %one
        OpStore %in_a %one
        OpCopyMemory %b %a
        %in_b = OpAccessChain %part %b %one %zero
        %value = OpLoad %uint %in_b
        %old = OpAtomicIAdd %uint %cell %one %zero %value";
    let words = shader("", globals, body);
    assert!(optimize(&words).unwrap().len() <= words.len());
}

#[test]
fn a_call_graph_that_doubles_stays_within_the_budget() {
    let function = |level: u32| {
        let work = match level {
            0 => format!("%old = {COUNT}"),
            _ => format!(
                "%a{level} = OpFunctionCall %void %f{0}\n%b{level} = OpFunctionCall %void %f{0}",
                level - 1
            ),
        };
        format!(
            "%f{level} = OpFunction %void None %type\n%l{level} = OpLabel\n{work}\nOpReturn\nOpFunctionEnd\n"
        )
    };
    let out = optimize(&shader(
        "",
        &(0..=40).map(function).collect::<String>(),
        "%call = OpFunctionCall %void %f40",
    ))
    .unwrap();
    assert!(count(&out, "OpAtomicIAdd") < 60_000);
    assert!(count(&out, "OpFunctionCall") > 0);
}

#[test]
fn the_growth_budget_can_be_raised() {
    let work: String = (0..100).map(|index| format!("%old{index} = {COUNT}\n")).collect();
    let function =
        format!("%f = OpFunction %void None %type\n%start = OpLabel\n{work}OpReturn\nOpFunctionEnd");
    let calls: String = (0..1000).map(|index| format!("%call{index} = OpFunctionCall %void %f\n")).collect();
    let words = shader("", &function, &calls);
    assert!(count(&optimize(&words).unwrap(), "OpFunctionCall") > 300);
    let out = Optimizer::new(Options::parse(["-O", "--max-growth=50"]).unwrap()).run(&words).unwrap();
    assert_eq!((count(&out, "OpFunctionCall"), count(&out, "OpAtomicIAdd")), (0, 100_000));
}

#[test]
fn recursive_functions_stay() {
    let function = |name: &str, callee: &str| {
        format!(
            "%{name} = OpFunction %void None %type\n%{name}_entry = OpLabel\n%{name}_old = {COUNT}
            %{name}_call = OpFunctionCall %void %{callee}\nOpReturn\nOpFunctionEnd\n"
        )
    };
    let words = shader(
        "",
        &(function("even", "odd") + &function("odd", "even")),
        "%call = OpFunctionCall %void %even",
    );
    let out = optimize(&words).unwrap();
    assert_eq!((count(&out, "OpFunctionCall"), count(&out, "OpAtomicIAdd")), (2, 2));
}

fn nest(depth: u32) -> Vec<u32> {
    let open = |level| {
        format!(
            "OpSelectionMerge %m{level} None\nOpBranchConditional %flag %t{level} %m{level}\n%t{level} = OpLabel\n"
        )
    };
    let close = |level| format!("OpBranch %m{level}\n%m{level} = OpLabel\n");
    let (opens, closes): (String, String) =
        ((0..depth).map(open).collect(), (0..depth).rev().map(close).collect());
    shader("", "", &format!("{opens}%old = {COUNT}\n{closes}"))
}

#[test]
fn nesting_is_refused_only_past_the_limit() {
    assert_eq!(count(&optimize(&nest(4096)).unwrap(), "OpAtomicIAdd"), 1);
    assert!(optimize(&nest(4097)).unwrap_err().to_string().contains("limit of 4096"));
}

#[test]
fn deep_types_need_no_stack() {
    let types: String =
        (1..100_000).map(|level| format!("%s{level} = OpTypeStruct %s{}\n", level - 1)).collect();
    let globals = format!(
        "%s0 = OpTypeStruct %uint\n{types}%deep = OpTypePointer Workgroup %s99999\n%from = OpVariable %deep Workgroup"
    );
    let out = optimize(&shader("", &globals, "%value = OpLoad %s99999 %from Volatile")).unwrap();
    assert_eq!(count(&out, "OpLoad"), 1);
}

#[test]
fn decoration_groups_cannot_multiply_without_end() {
    let decorations = "OpDecorate %group Restrict\n".repeat(2000);
    let annotations =
        format!("{decorations}%group = OpDecorationGroup\nOpGroupDecorate %group{}", " %cell".repeat(2000));
    assert!(matches!(optimize(&shader(&annotations, "", "")), Err(Error::Limit(_))));
}
