//! The kinds of input on which fuzzing once found a fault behind the readers.

use rgcn_gpus::Target;
use rgcn_tests::builds::Build;

fn listing(body: &str, target: &str) -> String {
    let text = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, <4 x i32> %buffer, i32 %n) {{\n{body}\nret void\n}}\n"
    );
    let code = Build::O2
        .compile(text.as_bytes(), target.parse::<Target>().unwrap())
        .unwrap();
    rgcn_check::disassemble(&rgcn_check::object::CodeObject::parse(&code).unwrap())
}

#[test]
fn each_piece_of_a_buffer_access_keeps_the_index_and_the_scalar_offset() {
    let body = "%v = call i24 @llvm.amdgcn.struct.buffer.load(<4 x i32> %buffer, i32 %n, i32 8, i32 %n, i32 0)\n\
        call void @llvm.amdgcn.struct.buffer.store(i24 %v, <4 x i32> %buffer, i32 %n, i32 16, i32 %n, i32 0)";
    let listing = listing(body, "gfx900");
    let accesses: Vec<_> = listing
        .lines()
        .filter(|line| line.contains("buffer_"))
        .collect();
    for offset in [8, 10, 16, 18] {
        let ending = format!(" idxen offset:{offset} ");
        let found = |line: &&str| format!("{line} ").contains(&ending) && line.contains("], s");
        assert!(accesses.iter().any(found), "{offset}: {listing}");
    }
}

#[test]
fn an_atomic_whose_result_is_used_is_not_deferred() {
    let body = "%old = call i32 @llvm.amdgcn.raw.buffer.atomic.add(i32 %n, <4 x i32> %buffer, i32 0, i32 0, i32 6)\n\
        store i32 %old, ptr addrspace(1) %out";
    let listing = listing(body, "gfx1201");
    assert!(listing.contains("TH_ATOMIC_NT_RETURN"), "{listing}");
}

#[test]
fn a_flat_write_may_come_from_a_constant_pointer() {
    let body = "%constant = load ptr addrspace(4), ptr addrspace(1) %out\n\
        %flat = addrspacecast ptr addrspace(4) %constant to ptr\n\
        store i32 %n, ptr %flat\n\
        %old = atomicrmw add ptr %flat, i32 %n monotonic\n\
        %pair = cmpxchg ptr %flat, i32 %n, i32 1 monotonic monotonic\n\
        call void @llvm.memset(ptr %flat, i8 1, i32 %n, i1 false)\n\
        call void @llvm.memmove(ptr %flat, ptr addrspace(1) %out, i32 40, i1 false)";
    let listing = listing(body, "gfx900");
    assert!(
        listing.contains("global_atomic_add") && !listing.contains("flat_"),
        "{listing}"
    );
}

fn compile(text: &str) -> Result<Vec<u8>, String> {
    let mut options = Build::O2.options("gfx900".parse::<Target>().unwrap());
    options.limits.instructions = 10_000;
    let code = rgcn::Compiler::new().compile(rgcn::Source::new(text), &options);
    code.map(rgcn::CodeObject::into_bytes)
        .map_err(|error| error.message().to_owned())
}

#[test]
fn a_huge_alignment_is_refused_for_a_variable_and_accepted_as_a_promise() {
    let variable = "@v = addrspace(3) global i32 undef, align 4294967296\n\
        define amdgpu_kernel void @k() {\nstore i32 1, ptr addrspace(3) @v\nret void\n}";
    assert_eq!(
        compile(variable).unwrap_err(),
        "the variable `@v` cannot be aligned to 4294967296 bytes"
    );
    let promise =
        "define amdgpu_kernel void @k(ptr addrspace(1) align 4294967296 %p) {\nret void\n}";
    assert_eq!(compile(promise).map(drop), Ok(()));
}

#[test]
fn a_wide_product_stops_at_the_limit() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {\n%a = sext i32 %n to i65536\n\
        %square = mul i65536 %a, %a\n%low = trunc i65536 %square to i32\nstore i32 %low, ptr addrspace(1) %p\nret void\n}";
    assert!(compile(text).unwrap_err().contains("limit `instructions`"));
}

#[test]
fn a_flat_access_with_the_least_offset_may_follow_one_to_lds() {
    let text = "@v = addrspace(3) global [16 x i32] undef\n\
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {\n%p = load ptr, ptr addrspace(1) %out\n\
        store i32 1, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @v, i32 40)\n\
        %far = getelementptr inbounds i8, ptr %p, i64 -9223372036854775800\n\
        %x = load i32, ptr %far\nstore i32 %x, ptr addrspace(1) %out\nret void\n}";
    assert_eq!(compile(text).map(drop), Ok(()));
}
