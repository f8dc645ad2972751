//! Bad input gets an error with its place, and never a panic.

use super::*;

/// `text` has a `¦` where the error must point.
fn assert_rejected(text: &str, message: &str) {
    let error = read(text.replace('¦', "")).expect_err(text);
    assert!(error.message.contains(message), "{text}: {error}");
    assert_eq!(error.position.offset(), text.find('¦'), "{text}: {error}");
}

#[test]
fn bad_instructions() {
    for (body, message) in [
        ("¦frobnicate i32 1", "unknown instruction `frobnicate`"),
        ("¦indirectbr ptr null, []", "`indirectbr` is not supported"),
        ("%x = add i32 1 ¦2", "expected `,`, found `2`"),
        ("%x = add ¦int 1, 2", "expected a type, found `int`"),
        ("%x = add i32 ¦%y, 2", "`%y` is not defined"),
        (
            "%x = add i32 ¦%p, 2",
            "has type `ptr addrspace(1)` but is used as `i32`",
        ),
        ("%x = add i32 ¦1.5, 2", "expected an integer"),
        (
            "%x = add i32 1, 2\n¦%x = add i32 1, 2",
            "`%x` is defined twice",
        ),
        ("¦%x = add i32 %x, 2", "does not dominate"),
        ("¦%x = fadd i32 1, 2", "`fadd` cannot take"),
        (
            "¦%x = zext i32 1 to i8",
            "`zext` cannot convert `i32` to `i8`",
        ),
        (
            "¦%x = fadd fp128 0xL0, 0xL0",
            "`fadd` of `fp128` is not supported",
        ),
        (
            "¦%x = load target(\"spirv.JointMatrix\", void, 1), ptr null",
            "`target` is not supported",
        ),
        (
            "¦%x = call i32 @llvm.amdgcn.mov.dpp.i32(i32 1, i32 256, i32 15, i32 15, i1 0)",
            "no processor knows",
        ),
        ("¦%x = alloca [1073741824 x i8], addrspace(5)", "too large"),
        (
            "%x = load <¦0x4 x i8>, ptr null",
            "expected an unsigned number",
        ),
        (
            "¦%x = load i32, ptr addrspace(2) null",
            "`addrspace(2)` is not supported",
        ),
        (
            "¦%x = load [100000 x i8], ptr null",
            "more than 16384 scalars",
        ),
        ("%x = load i32, ptr null, align ¦3", "power of two"),
        (
            "¦%x = load atomic i128, ptr null monotonic, align 16",
            "atomic `load` of `i128`",
        ),
        ("fence syncscope(¦\"galaxy\") acquire", "galaxy"),
        (
            "br label ¦%nowhere\nnext:",
            "the label `%nowhere` is not defined",
        ),
        ("¦br label %0\nnext:", "entry block"),
        (
            "br label %a\na: ¦%x = phi i32 [1, %a]",
            "no value for one of the blocks",
        ),
        (
            "¦switch i8 1, label %a [i8 2, label %a i8 2, label %a]\na:",
            "the same case twice",
        ),
        (
            "¦%x = call i32 @llvm.stacksave()",
            "private or flat pointer",
        ),
        ("¦call void @missing()", "`@missing` is not defined"),
        ("¦call void @k(ptr addrspace(1) %p)", "is a kernel"),
        ("¦call addrspace(3) void null()", "must have 64 bits"),
        (
            "¦%x = call float @llvm.amdgcn.softwqm(float 1.0)",
            "`@llvm.amdgcn.softwqm` is not supported",
        ),
        (
            "¦%x = call i32 @llvm.fabs.f32(i32 1)",
            "not supported with the type `i32 (i32)`",
        ),
        (
            "%c = load i1, ptr addrspace(1) %p\nbr i1 %c, label %a, label %b\na: %x = add i8 1, 2\nbr label %b\nb: ¦%y = add i8 %x, 1",
            "does not dominate",
        ),
    ] {
        assert_rejected(&kernel(body), message);
    }
}

#[test]
fn bad_modules() {
    for (text, message) in [
        ("¦int main() {}", "expected a definition"),
        ("define amdgpu_kernel void @k() ¦{ ret void", "never closed"),
        ("define amdgpu_kernel void @k() { ¦}", "another terminator"),
        (
            "¦define amdgpu_kernel i32 @k() { ret i32 0 }",
            "must return `void`",
        ),
        ("¦define amdgpu_ps void @k() { ret void }", "graphics"),
        ("declare void @f()\n¦declare void @f()", "declared twice"),
        (
            "¦target triple = \"x86_64-linux\"",
            "neither AMDGPU nor SPIR",
        ),
        (
            "¦@v = addrspace(1) global [2 x i8] [i8 1]",
            "do not match its type",
        ),
        (
            "%t = type { %t }\n¦@v = addrspace(1) global %t zeroinitializer",
            "has no size",
        ),
        (
            "define amdgpu_kernel void @k() ¦\"amdgpu-flat-work-group-size\"=\"big\" { ret void }",
            "needs integers",
        ),
        (
            "define amdgpu_kernel void @k() !reqd_work_group_size ¦!3 { ret void }",
            "`!3` is not defined",
        ),
    ] {
        assert_rejected(text, message);
    }
}

#[test]
fn what_no_processor_has_room_for() {
    let variable = "@v = addrspace(3) global [4294967296 x i32] undef\n".to_owned();
    assert_rejected(
        &(variable + &kernel("¦store i32 1, ptr addrspace(3) @v")),
        "17179869184 bytes of LDS",
    );
    let params = ["ptr addrspace(4) byref([16777216 x i8])"; 64].join(", ");
    assert_rejected(
        &format!("¦define amdgpu_kernel void @k({params}) {{ ret void }}"),
        "the arguments",
    );
}

#[test]
fn deep_nesting_is_an_error_and_long_chains_are_not() {
    let deep = 50_000;
    for text in [
        format!(
            "@v = global {}i8{} undef",
            "[1 x ".repeat(deep),
            "]".repeat(deep)
        ),
        format!("@v = global i64 {}", "add (i64 ".repeat(deep)),
        (0..deep)
            .map(|n| format!("%t{n} = type {{ %t{} }}\n", n + 1))
            .collect::<String>()
            + "@v = global %t0 undef",
        "@a = alias i8, ptr @b\n@b = alias i8, ptr @a\n@v = global ptr @a".to_owned(),
    ] {
        assert!(read(text).is_err());
    }
    let exits: String = (0..deep)
        .map(|n| format!("b{n}: br i1 %c, label %b{}, label %b{deep}\n", n + 1))
        .collect();
    let text = kernel(&format!(
        "%c = load i1, ptr addrspace(1) %p\nbr label %b0\n{exits}b{deep}:"
    ));
    let mut module = Module::default();
    reader()
        .read(&[text.as_bytes()], &[], &options(), &mut module)
        .unwrap();
    assert_eq!(module.kernels().next().unwrap().1.blocks.len(), deep + 2);
}

/// `read` verifies whatever it accepts.
#[test]
fn damaged_input_is_rejected_or_gives_valid_ir() {
    let (mut next, mut rejected) = (numbers(1), 0);
    for source in [SAMPLE.as_bytes(), SAMPLE_BITCODE] {
        for end in (0..source.len()).step_by(7) {
            rejected += usize::from(read(&source[..end]).is_err());
        }
        for _ in 0..4000 {
            let mut damaged = source.to_vec();
            damaged[next() as usize % source.len()] ^= 1 << (next() % 8);
            rejected += usize::from(read(damaged).is_err());
        }
    }
    let words: Vec<_> = SAMPLE.split_inclusive([' ', '\n']).collect();
    for _ in 0..4000 {
        let mut damaged = words.clone();
        damaged[next() as usize % words.len()] = words[next() as usize % words.len()];
        rejected += usize::from(read(damaged.concat()).is_err());
    }
    assert!(rejected > 6000, "{rejected}");
}
