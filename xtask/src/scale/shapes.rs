//! Shaders that grow in one direction each. Every pass has one here that would make it quadratic.

use super::text::{Shader, emit};

pub struct Shape {
    pub name: &'static str,
    /// Writes the shape with `n` repeats of its part.
    pub write: fn(&mut Shader, usize),
}

macro_rules! shapes {
    ($($name:ident),* $(,)?) => { &[$(Shape { name: stringify!($name), write: $name }),*] };
}

pub const SHAPES: &[Shape] = shapes![
    long_block,
    live_across_branches,
    live_across_loops,
    wide_switches,
    switch_fallthrough,
    deep_nests,
    invariants_in_deep_nests,
    counted_nests,
    cases_with_one_target,
    many_breaks,
    many_returns,
    constant_branches,
    many_functions,
    call_chain,
    calls_with_early_returns,
    calls_that_stay,
    many_entry_points,
    big_array,
    big_struct_copies,
    insert_chain,
    many_stores,
    stores_across_branches,
    many_unrolled_loops,
    many_globals,
    buffers_of_a_wide_type,
    many_constants,
    debug_info,
];

/// Splits `n` parts into groups that stay within one of SPIR-V's universal limits.
fn groups(n: usize, limit: usize) -> impl Iterator<Item = usize> {
    (0..n).step_by(limit).map(move |start| limit.min(n - start))
}

fn long_block(s: &mut Shader, n: usize) {
    (0..n).for_each(|i| s.stir("%acc", i));
}

/// All `n` locals are set first and read last, and `between` changes each in turn.
fn live_across(s: &mut Shader, n: usize, between: fn(&mut Shader, usize) -> String) {
    let locals: Vec<String> = (0..n).map(|_| s.local()).collect();
    locals.iter().for_each(|local| s.store(local, "%x"));
    for (i, local) in locals.iter().enumerate() {
        let close = between(s, i);
        s.stir(local, i);
        s.stir("%acc", i);
        s.code += &close;
    }
    locals.iter().for_each(|local| s.add_to("%acc", local));
}

fn live_across_branches(s: &mut Shader, n: usize) {
    live_across(s, n, |s, i| {
        let condition = s.test("%acc", i);
        s.open_if(&condition)
    });
}

fn live_across_loops(s: &mut Shader, n: usize) {
    live_across(s, n, |s, _| s.open_loop("%x", "None").2);
}

fn switches(s: &mut Shader, n: usize, falls_through: bool) {
    for count in groups(n, 16_000) {
        let (selector, merge) = (s.load("%acc"), s.id());
        let cases: Vec<String> = (0..count).map(|_| s.id()).collect();
        let targets: String =
            cases.iter().enumerate().map(|(value, label)| format!(" {value} {label}")).collect();
        emit!(s.code, "OpSelectionMerge {merge} None\nOpSwitch {selector} {merge}{targets}");
        for (i, label) in cases.iter().enumerate() {
            emit!(s.code, "{label} = OpLabel");
            if i % 3 != 0 {
                s.stir("%acc", i);
            }
            emit!(s.code, "OpBranch {}", cases.get(i + 1).filter(|_| falls_through).unwrap_or(&merge));
        }
        emit!(s.code, "{merge} = OpLabel");
    }
}

fn wide_switches(s: &mut Shader, n: usize) {
    switches(s, n, false);
}

fn switch_fallthrough(s: &mut Shader, n: usize) {
    switches(s, n, true);
}

fn deep_nests(s: &mut Shader, n: usize) {
    for depth in groups(n, 1000) {
        let open = |level: usize| {
            s.stir("%acc", level);
            let condition = s.test("%acc", level);
            if level.is_multiple_of(2) { s.open_if(&condition) } else { s.open_loop("%x", "None").2 }
        };
        let closes: Vec<String> = (0..depth).map(open).collect();
        s.code.extend(closes.into_iter().rev());
    }
}

/// One nest of loops to `bound`, with most of the code innermost.
fn around_one_body(s: &mut Shader, n: usize, bound: &str, body: fn(&mut Shader, usize)) {
    let closes: Vec<String> = (0..(n / 100).min(1000)).map(|_| s.open_loop(bound, "None").2).collect();
    (0..n).for_each(|i| body(s, i));
    s.code.extend(closes.into_iter().rev());
}

/// Each invariant could move out through every level.
fn invariants_in_deep_nests(s: &mut Shader, n: usize) {
    around_one_body(s, n, "%x", |s, i| {
        let constant = s.constant(i);
        let (invariant, old) = (s.op(format!("OpBitwiseXor %uint %x {constant}")), s.load("%acc"));
        let new = s.op(format!("OpUDiv %uint {old} {invariant}"));
        s.store("%acc", &new);
    });
}

/// Each level has a trip count, and is too large to unroll.
fn counted_nests(s: &mut Shader, n: usize) {
    let bound = s.constant(20);
    around_one_body(s, n, &bound, |s, i| s.stir("%acc", i));
}

/// Many labels lead to a merge that has as many phis.
fn cases_with_one_target(s: &mut Shader, n: usize) {
    for count in groups(n, 16_000) {
        let locals: Vec<String> = (0..count).map(|_| s.local()).collect();
        locals.iter().for_each(|local| s.store(local, "%x"));
        let [selector, default, merge] = [s.load("%acc"), s.id(), s.id()];
        let targets: String = (0..count).map(|value| format!(" {value} {merge}")).collect();
        emit!(
            s.code,
            "OpSelectionMerge {merge} None\nOpSwitch {selector} {default}{targets}\n{default} = OpLabel"
        );
        locals.iter().enumerate().for_each(|(i, local)| s.stir(local, i));
        emit!(s.code, "OpBranch {merge}\n{merge} = OpLabel");
        locals.iter().for_each(|local| s.add_to("%acc", local));
    }
}

fn exits(s: &mut Shader, pointer: &str, count: usize, exit: &str) {
    for i in 0..count {
        s.stir(pointer, i);
        let condition = s.test(pointer, i);
        s.exit_if(&condition, exit);
    }
}

fn many_breaks(s: &mut Shader, n: usize) {
    for count in groups(n, 30_000) {
        let (_, merge, close) = s.open_loop("%x", "None");
        exits(s, "%acc", count, &format!("OpBranch {merge}"));
        s.code += &close;
    }
}

fn many_returns(s: &mut Shader, n: usize) {
    for count in groups(n, 30_000) {
        let name = s.id();
        s.function(&name, "None", |s, param| exits(s, param, count, "OpReturn"));
        s.call(&name, "%acc");
    }
}

/// Each condition is constant only once the branch before it is resolved.
fn constant_branches(s: &mut Shader, n: usize) {
    let (flag, high) = (s.local(), s.constant(100));
    s.store(&flag, &high);
    for i in 0..n {
        let condition = s.test(&flag, i);
        let close = s.open_if(&condition);
        s.stir("%acc", i);
        let next = s.constant(100 + i % 2);
        s.store(&flag, &next);
        s.code += &close;
    }
}

fn separate_functions(s: &mut Shader, n: usize, control: &str) {
    for i in 0..n {
        let name = s.id();
        s.function(&name, control, |s, param| s.stir(param, i));
        s.call(&name, "%acc");
    }
}

fn many_functions(s: &mut Shader, n: usize) {
    separate_functions(s, n, "None");
}

fn calls_that_stay(s: &mut Shader, n: usize) {
    separate_functions(s, n, "DontInline");
}

fn call_chain(s: &mut Shader, n: usize) {
    for i in 0..n {
        s.function(&format!("%f{i}"), "None", |s, param| {
            let condition = s.test(param, i);
            let close = s.open_if(&condition);
            s.stir(param, i);
            s.code += &close;
            if i + 1 < n {
                s.call(&format!("%f{}", i + 1), param);
            }
        });
    }
    s.call("%f0", "%acc");
}

fn calls_with_early_returns(s: &mut Shader, n: usize) {
    s.function("%f", "None", |s, param| exits(s, param, 2, "OpReturn"));
    for i in 0..n {
        s.stir("%acc", i);
        s.call("%f", "%acc");
    }
}

fn many_entry_points(s: &mut Shader, n: usize) {
    for i in 0..n {
        emit!(s.entry_points, "OpEntryPoint GLCompute %e{i} \"e{i}\"");
        emit!(s.modes, "OpExecutionMode %e{i} LocalSize 1 1 1");
        let (entry, outer) = (s.id(), std::mem::take(&mut s.code));
        let cell = s.element("%c1");
        exits(s, &cell, 1, "OpReturn");
        let code = std::mem::replace(&mut s.code, outer);
        emit!(
            s.functions,
            "%e{i} = OpFunction %void None %entry\n{entry} = OpLabel\n{code}OpReturn\nOpFunctionEnd"
        );
    }
}

fn big_array(s: &mut Shader, n: usize) {
    let length = s.constant(n);
    emit!(s.globals, "%big = OpTypeArray %uint {length}\n%big_pointer = OpTypePointer Function %big");
    emit!(s.locals, "%table = OpVariable %big_pointer Function");
    let cells: Vec<String> = (0..n).map(|i| s.op(format!("OpAccessChain %local %table %c{i}"))).collect();
    for (i, cell) in cells.iter().enumerate() {
        s.store(cell, "%x");
        s.stir(cell, i);
    }
    cells.iter().for_each(|cell| s.add_to("%acc", cell));
}

/// A struct of `members` integers, and the type of a pointer to it.
fn wide_struct(s: &mut Shader, members: usize) -> (String, String) {
    let (ty, pointer) = (s.id(), s.id());
    s.constant(members);
    emit!(
        s.globals,
        "{ty} = OpTypeStruct{}\n{pointer} = OpTypePointer Function {ty}",
        " %uint".repeat(members)
    );
    (ty, pointer)
}

/// As many whole copies as members, so that splitting would be quadratic.
fn big_struct_copies(s: &mut Shader, n: usize) {
    for members in groups(n, 16_000) {
        let ((ty, pointer), pair) = (wide_struct(s, members), [s.id(), s.id()]);
        pair.iter().for_each(|local| emit!(s.locals, "{local} = OpVariable {pointer} Function"));
        for i in 0..members {
            let cell = s.op(format!("OpAccessChain %local {} %c{i}", pair[i % 2]));
            s.store(&cell, "%x");
            let whole = s.op(format!("OpLoad {ty} {}", pair[i % 2]));
            s.store(&pair[1 - i % 2], &whole);
            let cell = s.op(format!("OpAccessChain %local {} %c{}", pair[1 - i % 2], i / 2));
            s.add_to("%acc", &cell);
        }
    }
}

fn insert_chain(s: &mut Shader, n: usize) {
    for members in groups(n, 16_000) {
        let ty = wide_struct(s, members).0;
        let mut whole = s.op(format!("OpUndef {ty}"));
        for i in 0..members {
            s.stir("%acc", i);
            let value = s.load("%acc");
            whole = s.op(format!("OpCompositeInsert {ty} {value} {whole} {i}"));
        }
        for i in 0..members {
            let (old, part) = (s.load("%acc"), s.op(format!("OpCompositeExtract %uint {whole} {i}")));
            let sum = s.op(format!("OpIMul %uint {old} {part}"));
            s.store("%acc", &sum);
        }
    }
}

fn update_element(s: &mut Shader, i: usize) {
    let offset = s.constant(i);
    let index = s.op(format!("OpIAdd %uint %x {offset}"));
    let cell = s.element(&index);
    s.stir(&cell, i);
}

fn many_stores(s: &mut Shader, n: usize) {
    (0..n).for_each(|i| update_element(s, i));
}

fn stores_across_branches(s: &mut Shader, n: usize) {
    for i in 0..n {
        s.stir("%acc", i);
        let condition = s.test("%acc", i);
        let close = s.open_if(&condition);
        update_element(s, i);
        s.code += &close;
        update_element(s, i / 2);
    }
}

fn many_unrolled_loops(s: &mut Shader, n: usize) {
    for i in 0..n {
        let bound = s.constant(3);
        let close = s.open_loop(&bound, "Unroll").2;
        s.stir("%acc", i);
        s.code += &close;
    }
}

fn many_globals(s: &mut Shader, n: usize) {
    emit!(s.globals, "%private = OpTypePointer Private %uint\n%shared = OpTypePointer Workgroup %uint");
    for i in 0..n {
        emit!(s.globals, "%g{i} = OpVariable {}", ["%private Private", "%shared Workgroup"][i % 2]);
        s.store(&format!("%g{i}"), "%x");
        s.stir(&format!("%g{i}"), i);
    }
    (0..n).for_each(|i| s.add_to("%acc", &format!("%g{i}")));
}

/// As many buffers as their one type has members.
fn buffers_of_a_wide_type(s: &mut Shader, n: usize) {
    for (set, members) in groups(n, 16_000).enumerate() {
        let (ty, pointer) = (wide_struct(s, members).0, s.id());
        emit!(s.annotations, "OpDecorate {ty} Block");
        emit!(s.globals, "{pointer} = OpTypePointer StorageBuffer {ty}");
        for i in 0..members {
            let buffer = s.id();
            emit!(s.annotations, "OpMemberDecorate {ty} {i} Offset {}", 4 * i);
            emit!(
                s.annotations,
                "OpDecorate {buffer} DescriptorSet {}\nOpDecorate {buffer} Binding {i}",
                set + 1
            );
            emit!(s.globals, "{buffer} = OpVariable {pointer} StorageBuffer");
            let cell = s.op(format!("OpAccessChain %cell {buffer} %c{i}"));
            s.stir(&cell, i);
        }
    }
}

fn many_constants(s: &mut Shader, n: usize) {
    for i in 0..n {
        let constant = s.constant(i);
        let (old, folded) = (s.load("%acc"), s.op(format!("OpIMul %uint {constant} {constant}")));
        let square = s.op(format!("OpIMul %uint {old} {old}"));
        let new = s.op(format!("OpIAdd %uint {square} {folded}"));
        s.store("%acc", &new);
    }
}

/// A declared local for each call of a helper, with lines and scopes throughout.
fn debug_info(s: &mut Shader, n: usize) {
    const DEBUG: &str = "OpExtInst %void %debug";
    s.constant(32);
    emit!(
        s.imports,
        "OpExtension \"SPV_KHR_non_semantic_info\"\n%debug = OpExtInstImport \"NonSemantic.Shader.DebugInfo.100\""
    );
    emit!(s.strings, "%name = OpString \"generated\"");
    emit!(
        s.globals,
        "%source = {DEBUG} DebugSource %name\n%unit = {DEBUG} DebugCompilationUnit %c1 %c4 %source %c2"
    );
    emit!(
        s.globals,
        "%type = {DEBUG} DebugTypeBasic %name %c32 %c6 %c0\n%signature = {DEBUG} DebugTypeFunction %c3 %void"
    );
    emit!(s.globals, "%nothing = {DEBUG} DebugExpression");
    for function in ["%in_main", "%in_helper"] {
        emit!(
            s.globals,
            "{function} = {DEBUG} DebugFunction %name %signature %source %c1 %c0 %unit %name %c3 %c1"
        );
    }
    let declare = |s: &mut Shader, scope: &str, storage: &str, line: usize| {
        let (variable, line) = (s.id(), s.constant(line));
        emit!(
            s.globals,
            "{variable} = {DEBUG} DebugLocalVariable %name %type %source {line} %c0 {scope} %c4"
        );
        s.op(format!("{DEBUG} DebugScope {scope}"));
        s.op(format!("{DEBUG} DebugLine %source {line} {line} %c0 %c0"));
        s.op(format!("{DEBUG} DebugDeclare {variable} {storage} %nothing"));
    };
    s.function("%f", "None", |s, param| {
        declare(s, "%in_helper", param, 1);
        s.stir(param, 0);
    });
    for i in 0..n {
        let local = s.local();
        declare(s, "%in_main", &local, i + 2);
        s.call("%f", "%acc");
        let value = s.load("%acc");
        s.store(&local, &value);
        s.call("%f", &local);
        s.add_to("%acc", &local);
    }
}
