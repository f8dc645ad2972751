//! OpenCL C through clang 15 at `-O0` and `-O2`, as `spir64` bitcode and as SPIR-V.

use super::{Case, GROUP, check, float, sum, wave_scan, word};
use rgcn_tests::llvm;
use rgcn_tests::tools::{CLANG_15, LLVM_SPIRV};

#[rustfmt::skip]
const CASES: &[Case] = &[
    word("pointers_in_structures", "typedef struct { char tag; local uint *l; private uint *p; uint *any[2]; } Holder;",
        "uint own = 5; Holder h[2] = {{1, s + l, &own, {s + l, &own}}, {2, s + l, &own, {&own, o + i}}}; *h[x & 1].l = 9; o[i] = 3;
        *h[x >> 1 & 1].p += 1; uint *p = h[x & 1].any[x >> 2 & 1]; *p += 100; o[i] += s[l] * 1000 + own * 1000000 + sizeof(Holder);",
        |t| 6_009_043 + [100_000, 100_000_000, 100_000_000, 100][(t.x & 1 | (t.x >> 2 & 1) << 1) as usize]),
    word("generic_casts", "", "uint own; uint *p = x % 3 == 0 ? (uint *)&own : x % 3 == 1 ? (uint *)s : (uint *)o;
        o[i] = (to_private(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_global(p) != 0);", |t| 1 << (t.x % 3)),
    word("local_spin_lock", "", "local uint lock, total; if (l == 0) lock = total = 0; barrier(CLK_LOCAL_MEM_FENCE);
        for (volatile int done = 0; !done;) if (atomic_cmpxchg(&lock, 0, 1) == 0) {
        *(volatile local uint *)&total += x; mem_fence(CLK_LOCAL_MEM_FENCE); atomic_xchg(&lock, 0); done = 1; }
        barrier(CLK_LOCAL_MEM_FENCE); o[i] = total;", |t| sum(t.group())),
    word("explicit_atomics", "", "local atomic_uint top, total; if (l == 0) { atomic_init(&top, 0); atomic_store(&total, 0); }
        work_group_barrier(CLK_LOCAL_MEM_FENCE); atomic_fetch_max_explicit(&top, x, memory_order_relaxed, memory_scope_work_group);
        uint old = 0; while (!atomic_compare_exchange_strong(&total, &old, old + x)) {}
        work_group_barrier(CLK_LOCAL_MEM_FENCE); o[i] = atomic_load(&top) ^ atomic_load(&total);",
        |t| t.group().iter().max().unwrap() ^ sum(t.group())),
    word("asynchronous_copies", "", "event_t e = async_work_group_strided_copy((local uint2 *)s, (const global uint2 *)a, 64, 2, 0);
        wait_group_events(1, &e); o[i] = s[127 - l];", |t| t.a[(GROUP - 1 - t.l) / 2 * 4 + (1 - t.l % 2)]),
    word("work_group_functions", "", "o[i] = work_group_scan_inclusive_add(x) + work_group_reduce_min(x) + work_group_broadcast(x, 70) + (work_group_any(l == 99) != 0);",
        |t| sum([sum(&t.group()[..=t.l]), *t.group().iter().min().unwrap(), t.group()[70], 1])),
    word("sub_group_functions", "", "o[i] = sub_group_scan_exclusive_add(x) ^ sub_group_reduce_max(x);", wave_scan),
    word("directed_conversions", "", "o[i] = as_uint(convert_float_rtp(x)) + 3 * as_uint(convert_float_rtz(-(long)x * 999)) + convert_uchar_sat_rtn((int)x / 4e6f)
        + convert_short_sat(x >> i % 32);", |t| {
        let (up, long) = (t.x as f32, i64::from(t.x) * 999);
        let up = if f64::from(up) < f64::from(t.x) { up.next_up() } else { up };
        let down = if long as f32 as i64 > long { (long as f32).next_down() } else { long as f32 };
        sum([up.to_bits(), (-down).to_bits().wrapping_mul(3), u32::from((t.x as i32 as f32 / 4e6) as u8), (t.x >> (t.i % 32)).min(32767)]) }),
    float("geometry_without_overflow", "", "float3 p = (float3)(x % 2049, 3, 4) * 1e30f; o[i] = as_uint(length(p) / 1e30f + normalize(p).z);",
        |t| { let length = f64::from((t.x % 2049).pow(2) + 25).sqrt(); length + 4.0 / length }),
];

#[test]
#[ignore = "needs clang 15 and llvm-spirv 15"]
fn opencl_gives_reference_results() {
    check(CASES, |case| {
        let source = format!(
            "{}\nkernel void k(global const uint *a, global uint *o, local uint *s) {{
                uint i = get_global_id(0), l = get_local_id(0), x = a[i]; {} }}",
            case.declarations, case.body
        );
        let mut modules = Vec::new();
        for level in ["-O0", "-O2"] {
            let mut arguments = vec![
                "-x",
                "cl",
                "-cl-std=CL2.0",
                "-target",
                "spir64",
                level,
                "-Xclang",
                "-no-opaque-pointers",
            ];
            arguments.extend(["-c", "-emit-llvm", "-o", "-", "-"]);
            let bitcode = llvm::cached_run(CLANG_15, &arguments, source.as_bytes())?;
            modules.extend([llvm::cached_run(LLVM_SPIRV, &["-o", "-"], &bitcode)?, bitcode]);
        }
        Ok(modules)
    });
}
