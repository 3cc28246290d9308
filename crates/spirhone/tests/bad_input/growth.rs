//! Transformations that repeat code stop at a limit for the whole module.

use spirhone::{Error, Optimizer, Options};

use crate::limits::shader;

fn run(flag: &str, words: &[u32]) -> Result<Vec<u32>, Error> {
    Optimizer::new(Options::parse([flag]).unwrap()).run(words)
}

#[test]
fn switches_over_descriptors_share_one_limit() {
    let annotations = "OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
        OpDecorate %buffers DescriptorSet 0 OpDecorate %buffers Binding 0";
    let mut globals = "%length = OpConstant %uint 16000 %index = OpSpecConstant %uint 0
        %block = OpTypeStruct %uint %array = OpTypeArray %block %length
        %whole = OpTypePointer StorageBuffer %array %part = OpTypePointer StorageBuffer %uint
        %buffers = OpVariable %whole StorageBuffer "
        .to_owned();
    for n in 0..100 {
        globals += &format!(
            "%f{n} = OpFunction %void None %type %l{n} = OpLabel
            %p{n} = OpAccessChain %part %buffers %index %zero OpStore %p{n} %one OpReturn OpFunctionEnd "
        );
    }
    let result = run("--replace-desc-array-access-using-var-index", &shader(annotations, &globals, ""));
    assert!(matches!(result, Err(Error::Refused(cause)) if cause.contains("too large")));
}

#[test]
fn conversions_of_aggregates_share_one_limit() {
    let globals =
        "%length = OpConstant %uint 50000 %a = OpTypeArray %uint %length %b = OpTypeArray %uint %length
        %null = OpConstantNull %a %pointer = OpTypePointer Private %b %to = OpVariable %pointer Private";
    let words = shader("OpDecorate %a ArrayStride 4", globals, &"OpStore %to %null ".repeat(100));
    let result = run("--before-hlsl-legalization", &words);
    assert!(matches!(result, Err(Error::Refused(cause)) if cause.contains("too large")));
}

#[test]
fn insertions_into_a_huge_constant_stop_folding() {
    let mut globals =
        "%length = OpConstant %uint 60000 %array = OpTypeArray %uint %length %v0 = OpConstantNull %array "
            .to_owned();
    for n in 0..100 {
        globals += &format!("%v{} = OpSpecConstantOp %array CompositeInsert %one %v{n} {n} ", n + 1);
    }
    let folded = run("--fold-spec-const-op-composite", &shader("", &globals, "")).unwrap();
    let left = spirhone_spirv::instructions(&folded)
        .unwrap()
        .filter(|it| it.op() == Some(spirhone_spirv::Op::SpecConstantOp));
    assert_eq!(left.count(), 31);
}
