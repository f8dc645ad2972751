//! Inputs that ask for too much.

use crate::inputs::{compile, compile_within, kernel};
use rgcn::{Compiler, Limits, Options, Source};

fn nested(depth: usize) -> String {
    let ty = "[1 x ".repeat(depth) + "i32" + &"]".repeat(depth);
    kernel(&format!(
        "  store {ty} zeroinitializer, ptr addrspace(1) %out"
    ))
}

fn chained(depth: usize) -> String {
    let types: String = (0..depth)
        .map(|level| format!("%t{level} = type {{ %t{} }}\n", level + 1))
        .collect();
    format!("{types}%t{depth} = type {{ i32 }}\n")
        + &kernel("  store %t0 zeroinitializer, ptr addrspace(1) %out")
}

fn summed(depth: usize) -> String {
    let sum = "add (i32 1, i32 ".repeat(depth) + "1" + &")".repeat(depth);
    kernel(&format!("  store i32 {sum}, ptr addrspace(1) %out"))
}

fn stepped(depth: usize) -> String {
    let address =
        "getelementptr (i8, ptr addrspace(1) ".repeat(depth) + "@g" + &", i64 1)".repeat(depth);
    "@g = addrspace(1) global i32 0\n".to_owned()
        + &kernel(&format!(
            "  store ptr addrspace(1) {address}, ptr addrspace(1) %out"
        ))
}

fn initialized(depth: usize) -> String {
    let constant = (0..depth).fold(("i32".to_owned(), "7".to_owned()), |(ty, value), _| {
        (format!("{{ {ty} }}"), format!("{{ {ty} {value} }}"))
    });
    let (ty, value) = constant;
    format!("@g = addrspace(1) global {ty} {value}\n")
        + &kernel(&format!(
            "  %v = load {ty}, ptr addrspace(1) @g\n  store {ty} %v, ptr addrspace(1) %out"
        ))
}

fn aliased(depth: usize) -> String {
    let alias = |level| format!("@a{level} = alias i32, ptr addrspace(1) @a{}\n", level + 1);
    let aliases: String = (0..depth).map(alias).collect();
    format!("{aliases}@a{depth} = addrspace(1) global i32 0\n")
        + &kernel("  store i32 1, ptr addrspace(1) @a0")
}

fn passed(depth: usize) -> String {
    let ty = "{ ".repeat(depth) + "i32" + &" }".repeat(depth);
    format!(
        "define amdgpu_kernel void @k({ty} %v, ptr addrspace(1) %out) {{
            store {ty} %v, ptr addrspace(1) %out
            ret void
        }}"
    )
}

fn bracketed(depth: usize) -> String {
    let number = "(-".repeat(depth) + "1" + &")".repeat(depth);
    kernel(&format!(
        "  call void asm sideeffect \"s_mov_b32 s0, {number}\", \"~{{s0}}\"()"
    ))
}

fn doubling(levels: usize) -> String {
    let function = |level, body| {
        format!(
            "define internal void @f{level}(ptr addrspace(1) %out) alwaysinline {{\n{body}ret void\n}}\n"
        )
    };
    let call = |level| format!("call void @f{level}(ptr addrspace(1) %out)\n");
    let callers: String = (0..levels)
        .map(|level| function(level, call(level + 1).repeat(2)))
        .collect();
    callers
        + &function(
            levels,
            "store volatile i32 1, ptr addrspace(1) %out\n".to_owned(),
        )
        + &kernel(&call(0))
}

fn vector(lanes: u64) -> String {
    kernel(&format!(
        "  store <{lanes} x i8> zeroinitializer, ptr addrspace(1) %out"
    ))
}

#[test]
fn an_input_that_asks_for_too_much_is_refused_with_the_name_of_the_limit() {
    let cases = [
        (nested(200_000), "`nesting`"),
        (chained(200_000), "`nesting`"),
        (summed(200_000), "`nesting`"),
        (doubling(60), "`instructions`"),
        (vector(4_000_000_000), "`value-size`"),
    ];
    for (input, limit) in cases {
        let error = compile(input).unwrap_err();
        assert!(
            error.message().contains(limit) && error.message().len() < 400,
            "{limit}: {error}"
        );
    }
}

#[test]
fn each_limit_can_be_moved() {
    let with = |change: fn(&mut Limits)| {
        let mut limits = Limits::default();
        change(&mut limits);
        limits
    };
    let lowered = [
        (with(|limits| limits.input_size = 50), vector(4)),
        (with(|limits| limits.nesting = 3), nested(5)),
        (with(|limits| limits.value_size = 8), vector(16)),
        (with(|limits| limits.instructions = 100), doubling(8)),
    ];
    for (limits, input) in lowered {
        assert!(
            compile(&input).is_ok() && compile_within(limits, &input).is_err(),
            "{limits:?}"
        );
    }
    let spirv = compile_within(
        with(|limits| limits.instructions = 4),
        include_bytes!("../../frontend/spirv/src/tests/sample.spv"),
    );
    assert!(
        spirv
            .unwrap_err()
            .message()
            .contains("more than 4 instructions (limit `instructions`)")
    );
    let highest = with(|limits| (limits.nesting, limits.value_size) = (u64::MAX, u64::MAX));
    for input in [nested(390), chained(390), summed(390), vector(17_000)] {
        assert!(compile(&input).is_err());
        compile_within(highest, &input).unwrap();
    }
    assert!(compile_within(highest, nested(200_000)).is_err());
}

#[test]
fn a_header_that_claims_billions_of_entries_is_refused() {
    let mut spirv = include_bytes!("../../frontend/spirv/src/tests/sample.spv").to_vec();
    spirv[12..16].copy_from_slice(&4_000_000_000_u32.to_le_bytes());
    assert!(
        compile(spirv)
            .unwrap_err()
            .message()
            .contains("4000000000 ids")
    );
    // A module with a table of types whose only record is a count of four billion.
    let bitcode: [u32; 9] = [
        0xdec04342, 0x1021, 0x6, 0x44420413, 0x10, 0x2, 0xa8200413, 0x3de6da, 0x0,
    ];
    let error = compile(bitcode.map(u32::to_le_bytes).as_flattened()).unwrap_err();
    assert!(error.message().contains("claims more entries"), "{error}");
}

/// musl gives a thread no more than this.
#[test]
fn the_deepest_nesting_fits_a_stack_of_128_kib() {
    let mut limits = Limits::default();
    limits.nesting = u64::MAX;
    for shape in [
        nested,
        chained,
        summed,
        stepped,
        initialized,
        aliased,
        passed,
        bracketed,
    ] {
        let results = [15, 390].map(|depth| {
            let thread = std::thread::Builder::new().stack_size(128 << 10);
            thread
                .spawn(move || compile_within(limits, shape(depth)))
                .unwrap()
                .join()
                .unwrap()
        });
        let [shallow, deep] =
            results.map(|result| result.map_err(|error| error.message().to_owned()));
        shallow.unwrap();
        assert!(
            deep.as_ref()
                .err()
                .is_none_or(|error| error.contains("nest")),
            "{deep:?}"
        );
    }
}

/// Kernels that each apply an operation to two values, which are live at once.
fn operating(kernels: usize, operation: &str, ty: &str) -> String {
    let kernel = |index| {
        format!(
            "define amdgpu_kernel void @k{index}(ptr addrspace(1) %out) {{
                %id = call i32 @llvm.amdgcn.workitem.id.x()
                %in = getelementptr i32, ptr addrspace(1) %out, i32 %id
                %a = load volatile {ty}, ptr addrspace(1) %in
                %b = load volatile {ty}, ptr addrspace(1) %in
                %c = {operation} {ty} %a, %b
                store volatile {ty} %c, ptr addrspace(1) %in
                ret void
            }}\n"
        )
    };
    (0..kernels).map(kernel).collect()
}

#[test]
fn the_limit_on_instructions_counts_what_every_stage_adds() {
    for (input, most) in [
        (operating(1, "sdiv", "<16 x i64>"), 1000),
        (operating(1, "mul", "i2048"), 12_000),
        (operating(1, "add", "<1024 x i32>"), 4500),
        (operating(200, "sdiv", "<4 x i64>"), 50_000),
    ] {
        for threads in [1, 4] {
            let mut options = Options::new("gfx900".parse().unwrap());
            options.threads = threads;
            Compiler::new()
                .compile(Source::new(&input), &options)
                .unwrap();
            options.limits.instructions = most;
            let error = Compiler::new()
                .compile(Source::new(&input), &options)
                .unwrap_err();
            let expected =
                format!("expands to more than {most} instructions (limit `instructions`)");
            assert!(
                error.message().contains(&expected) && error.line().is_some(),
                "{error}"
            );
        }
    }
}
