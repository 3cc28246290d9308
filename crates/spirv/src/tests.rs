use crate::*;

const RAW: DisassembleOptions = DisassembleOptions { raw_ids: true, no_header: true, no_indent: true };

fn body(text: &str) -> Vec<u32> {
    assemble(text, None).unwrap().split_off(HEADER_WORDS)
}

/// One of each sort of operand, spelled as the disassembler spells it.
const EVERY_OPERAND: &str = r#"%1 = OpExtInstImport "OpenCL.std"
%2 = OpExtInstImport "NonSemantic.Other"
OpSource GLSL 450 %3 "a \"quoted\" \\ é
; line"
OpDecorate %3 BankBitsALTERA 1 2 3
OpDecorate %3 LinkageAttributes "four" Export
OpDecorate %3 FPMaxErrorDecorationINTEL 2.5
OpGroupMemberDecorate %3 %1 0 %2 1
%4 = OpTypeInt 64 1
%5 = OpTypeInt 16 1
%6 = OpTypeFloat 8 MXInt8EXT
%7 = OpTypeInt 96 0
%8 = OpConstant %4 -9223372036854775808
%9 = OpConstant %5 -3
%10 = OpConstant %6 -0x1.8p+0
%11 = OpConstant %7 !0x1 !0x2 !0x3
%12 = OpSpecConstantOp %5 CompositeExtract %9 1 2
%13 = OpExtInst %4 %1 vstore_half_r %8 %8 %8 RTZ
%14 = OpExtInst %4 %2 7 %8 %9
OpCopyMemory %8 %9 Aligned|MakePointerAvailable 4 %9 Volatile
%15 = OpPhi %4 %8 %3 %13 %14
OpSwitch %15 %3 -1 %14 4294967296 %3
"#;

#[test]
fn every_sort_of_operand_round_trips() {
    assert_eq!(disassemble(&assemble(EVERY_OPERAND, None).unwrap(), RAW).unwrap(), EVERY_OPERAND);
}

#[test]
fn words_are_those_of_the_specification() {
    assert_eq!(body(r#"OpName %a "abcd""#), [4 << 16 | 5, 1, 0x6463_6261, 0]);
    assert_eq!(body("%s = OpTypeInt 16 1 %c = OpConstant %s 0xffff")[4..], [4 << 16 | 43, 1, 2, u32::MAX]);
    assert_eq!(body("OpStore %p %v Aligned|Volatile 010"), [5 << 16 | 62, 1, 2, 3, 8]);
    assert_eq!(body("OpCapability !9999"), [2 << 16 | 17, 9999]);
    assert_eq!(body("OpUnknown(65000, 3) %a 7"), [3 << 16 | 65000, 1, 7]);
}

#[test]
fn the_tables_agree_with_themselves() {
    for op in Op::ALL {
        let number = op.info().opcode;
        assert_eq!(
            if op.is_glsl() { Op::from_glsl(number.into()) } else { Op::from_opcode(number) },
            Some(op)
        );
    }
    assert_eq!(Op::from_name("OpSDotKHR"), Some(Op::SDot));
    assert_eq!((Op::AccessChain.info().leading_ids, Op::AccessChain.info().tail), (1, Tail::Ids));
    assert_eq!(Op::DPdxFine.capabilities(), [Capability::DerivativeControl]);
    assert_eq!(format!("{:?}", MemoryAccess::Volatile | MemoryAccess::Aligned), "Volatile|Aligned");
}

#[test]
fn errors_name_the_line_the_column_and_the_cause() {
    for (text, expected) in [
        ("OpNop\n OpCapability Shadr", "line 2, column 15: expected a known Capability, found `Shadr`"),
        ("OpReturn %a", "line 1, column 10: expected the end of OpReturn"),
        ("OpStore %a", "line 1, column 1: OpStore: an operand of kind IdRef is missing"),
        ("OpTypeVoid", "OpTypeVoid needs a result"),
        ("%u = OpTypeInt 8 0 %c = OpConstant %u 256", "expected an unsigned integer of 8 bits"),
        ("%c = OpConstant %later 1", "not an integer or float type defined above"),
        ("OpName %a \"open", "expected a string in quotes"),
        ("; Version: 1.9\nOpNop", "line 1, column 1: expected a version from 1.0 to 1.6"),
        ("; only a comment", "no instructions"),
    ] {
        let message = assemble(text, None).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn the_source_map_leads_back_to_the_text() {
    let options = AssembleOptions { env: None, preserve_numeric_ids: true };
    let (words, source) =
        assemble_with("\n%void = OpTypeVoid\n\n%1 = OpTypeFunction %void", options).unwrap();
    assert_eq!(words[3..], [3, 0, 2 << 16 | 19, 2, 3 << 16 | 33, 1, 2]);
    assert_eq!([4, 6, 7].map(|offset| source.line(offset)), [None, Some(2), Some(4)]);
    assert_eq!(source.name(2), Some("void"));
}

#[test]
fn friendly_names_never_collide() {
    let text = r#"OpName %a "3" OpName %b "int" %c = OpTypeInt 32 1 %a = OpUndef %c %b = OpConstant %c -1"#;
    let words = assemble(text, None).unwrap();
    let friendly = disassemble(&words, DisassembleOptions::default()).unwrap();
    assert!(friendly.contains("%3_0 = OpUndef %int_0"), "{friendly}");
    assert_eq!(assemble(&friendly, None).unwrap(), words);
}

#[test]
fn damaged_input_is_refused_or_read_but_never_panics() {
    let words = assemble(EVERY_OPERAND, None).unwrap();
    let mut refused = 0;
    for (index, &word) in words.iter().enumerate() {
        for damage in [0, 1, 52, 0xffff, word.wrapping_add(1 << 16), word.wrapping_sub(1 << 16), u32::MAX] {
            let mut damaged = words.clone();
            damaged[index] = damage;
            refused += usize::from(disassemble(&damaged, DisassembleOptions::default()).is_err());
        }
    }
    assert!(refused > words.len());
    for (cut, _) in EVERY_OPERAND.char_indices() {
        let (head, tail) = EVERY_OPERAND.split_at(cut);
        for text in [head, tail, &format!("{head} !1 {tail}"), &format!("{head}\\\"{tail}")] {
            if let Ok(loaded) = load(text.as_bytes(), None) {
                assert_eq!(loaded.words[0], MAGIC);
            }
        }
    }
}

#[test]
fn a_very_long_name_is_not_repeated_at_each_use() {
    let text = format!("OpName %a \"{}\" {}", "n".repeat(50_000), "OpBranch %a ".repeat(1000));
    let again = disassemble(&assemble(&text, None).unwrap(), Default::default()).unwrap();
    assert!(again.len() < 2 * text.len(), "{} bytes", again.len());
}
