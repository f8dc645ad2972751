//! OpenCL C through two versions of clang, as `spir64` bitcode and as the SPIR-V of two
//! translators.

use super::{Case, GROUP, Modules, float, sum, wave_scan, word};
use crate::llvm;
use crate::tools::{CLANG, CLANG_15, LLVM_SPIRV};

#[rustfmt::skip]
pub const CASES: &[Case] = &[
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
    word("axes_that_do_not_exist", "", "uint axis = x % 5; o[i] = get_global_size(axis) + 1000 * get_num_groups(axis) + 10000 * get_local_id(axis);",
        |t| if t.x % 5 == 0 { 2256 + 10000 * t.l as u32 } else { 1001 }),
    word("aligned_variables", "", "volatile uint t[2] __attribute__((aligned(128))); volatile char c = 1; t[x % 2] = x; o[i] = t[x % 2] + (size_t)(private void *)t % 128 + c;",
        |t| t.x.wrapping_add(1)),
    word("fences_of_pointers", "", "o[i] = get_fence(x % 2 ? (uint *)s : (uint *)o);", |t| 2 - t.x % 2),
    word("program_variables", "typedef struct { char tag; constant uint *numbers; short3 v; } Row; constant uint primes[] = {2, 3, 5, 7};
        constant Row rows[] = {{1, primes, (short3)(1, 2, 3)}, {2, primes + 2, (short3)(4, 5, -6)}}; global uint counters[2] = {10, 20}; global uint *global second = counters + 1;",
        "Row r = rows[x % 2]; o[i] = r.tag + r.numbers[i % 2] * 10 + r.v.z * 100 + *second * 1000 + \"word\"[l % 4];",
        |t| [20_301, 19_402][t.x as usize % 2] + 10 * [2, 3, 5, 7][t.x as usize % 2 * 2 + t.i % 2] + u32::from(b"word"[t.l % 4])),
    word("structures_by_value", "typedef struct __attribute__((packed)) { uchar c; uint w; ushort h[3]; } P; typedef union { P p; uchar bytes[11]; } U;
        __attribute__((noinline)) P turn(P p, uint k) { p.h[k % 3] += p.w; p.c = k; return p; }",
        "U u = {{1, x, {2, 3, 4}}}; P before = u.p; u.p = turn(before, i); o[i] = u.bytes[1 + l % 4] + u.p.h[i % 3] + before.h[i % 3] + u.p.c;",
        |t| sum([t.x >> (8 * (t.l % 4)) & 255, t.x.wrapping_add(2 + t.i as u32 % 3) & 0xffff, 2 + t.i as u32 % 3, t.i as u32])),
    word("irreducible_loop", "", "uint n = x % 50, c = 0; if (x & 64) goto odd; even: c += 2; if (n-- == 0) goto done; odd: c = 3 * c + 1; if (n-- != 0) goto even;
        done: switch ((ulong)c << 32) { case 2ul << 32: o[i] = 7; break; case 1ul << 32: c = 9; default: o[i] = c; }", |t| {
        let step = |c: u32, k| if (k + t.x / 64) % 2 == 0 { c.wrapping_add(2) } else { c.wrapping_mul(3).wrapping_add(1) };
        match (0..=t.x % 50).fold(0, step) { 2 => 7, 1 => 9, c => c } }),
    word("long_vectors", "", "uchar16 b = as_uchar16(vload4(x % 64, a)); short16 wide = convert_short16(b.sfedcba9876543210) - (short)100; wide = wide > (short)0 ? wide : -wide;
        short3 few = wide.odd.s012; few.xz = wide.hi.lo.lo; o[i] = few.x + few.y * 256 + shuffle(b, (uchar2)(l, 0)).x * 65536 + any(wide == (short)28);", |t| {
        let b = Vec::from_iter(t.a[t.x as usize % 64 * 4..][..4].iter().flat_map(|word| word.to_le_bytes()).map(u32::from));
        b[7].abs_diff(100) + b[12].abs_diff(100) * 256 + b[t.l % 16] * 65536 + u32::from(b.iter().any(|b| b.abs_diff(100) == 28)) }),
    float("outputs_through_pointers", "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n", "float f = x % 2049 / 512.f, c; double whole; int q; half stored[2];
        float sine = sincos(f, &c); double part = modf((double)f, &whole); vstore_half_rtz(f, 1, stored); half2 h = (half2)(f, 2) * (half)2;
        o[i] = as_uint(sine + c + (float)(part + 2 * whole) + remquo(f + 8, 3.f, &q) + 3 * q + frexp(f, (local int *)s + l) * exp2((float)(int)s[l]) + (fabs(vload_half(1, stored) - f) < 0.003f) + (float)h.y);",
        |t| { let f = f64::from(t.x % 2049) / 512.0; f.sin() + f.cos() + 3.0 * f + f.trunc() + 13.0 }),
];

/// clang 15 has typed pointers and goes through `llvm-spirv`. clang 22 has its own back end for
/// SPIR-V.
pub fn modules_of(source: &str) -> Result<Modules, String> {
    let mut modules = Vec::new();
    for level in ["-O0", "-O2"] {
        let clang = |tool, options: &[&str]| {
            let arguments = [
                &[
                    "-x",
                    "cl",
                    "-cl-std=CL2.0",
                    level,
                    "-w",
                    "-c",
                    "-o",
                    "-",
                    "-",
                ],
                options,
            ]
            .concat();
            llvm::cached_run(tool, &arguments, source.as_bytes())
        };
        let typed = clang(
            CLANG_15,
            &[
                "-target",
                "spir64",
                "-emit-llvm",
                "-Xclang",
                "-no-opaque-pointers",
            ],
        )?;
        modules.push((
            format!("llvm-spirv {level}"),
            llvm::cached_run(LLVM_SPIRV, &["-o", "-"], &typed)?,
        ));
        modules.push((format!("clang 15 {level}"), typed));
        modules.push((
            format!("clang 22 {level}"),
            clang(CLANG, &["-target", "spir64", "-emit-llvm"])?,
        ));
        // That back end gives up on some valid programs.
        let direct = clang(CLANG, &["-target", "spirv64", "-fintegrated-objemitter"]);
        modules.extend(
            direct
                .ok()
                .map(|module| (format!("clang 22's SPIR-V {level}"), module)),
        );
    }
    Ok(modules)
}

pub fn modules(case: &Case) -> Result<Modules, String> {
    modules_of(&format!(
        "{}\nkernel void k(global const uint *a, global uint *o, local uint *s) {{
            uint i = get_global_id(0), l = get_local_id(0), x = a[i]; {} }}",
        case.declarations, case.body
    ))
}
