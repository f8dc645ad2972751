//! WGSL through `naga`.

use super::{Case, Modules, float, histogram, sorted, sum, tiled_product, wave_scan, word};
use crate::tools::NAGA;

const PREAMBLE: &str = "
@group(0) @binding(0) var<storage, read> a: array<u32>;
@group(0) @binding(1) var<storage, read_write> o: array<u32>;
var<workgroup> s: array<u32, 128>;
var<private> i: u32;
fn f(offset: u32) -> f32 { return f32(a[(i + offset) % 256] % 2049) / 1024.0 - 1.0; }
";

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    word("reduction", "", "s[l] = x; workgroupBarrier();
        for (var d = 64u; d > 0; d /= 2) { if l < d { s[l] += s[l + d]; } workgroupBarrier(); } o[i] = workgroupUniformLoad(&s[0]);",
        |t| sum(t.group())),
    word("scan", "", "s[l] = x; workgroupBarrier(); for (var d = 1u; d < 128; d *= 2) { var t = 0u; if l >= d { t = s[l - d]; }
        workgroupBarrier(); s[l] += t; workgroupBarrier(); } o[i] = s[l];", |t| sum(&t.group()[..=t.l])),
    word("tiled_product", "var<workgroup> w: array<array<u32, 16>, 8>;", "var total = 0u; for (var k = 0u; k < 16; k += 8) {
        w[l / 16][l % 16] = a[k * 16 + l]; workgroupBarrier();
        for (var j = 0u; j < 8; j++) { total += a[i / 16 * 16 + k + j] * w[j][l % 16]; } workgroupBarrier(); } o[i] = total;", tiled_product),
    word("histogram", "var<workgroup> bins: array<atomic<u32>, 16>;",
        "atomicAdd(&bins[x % 16], 1u); workgroupBarrier(); o[i] = atomicLoad(&bins[l % 16]);", histogram),
    word("bitonic_sort", "", "s[l] = x; workgroupBarrier(); for (var k = 2u; k <= 128; k *= 2) { for (var j = k / 2; j > 0; j /= 2) {
        let p = s[l]; let q = s[l ^ j]; workgroupBarrier();
        s[l] = select(max(p, q), min(p, q), ((l & k) == 0) == ((l & j) == 0)); workgroupBarrier(); } } o[i] = s[l];", sorted),
    word("subgroup_scan", "", "o[i] = subgroupExclusiveAdd(x) ^ subgroupMax(x);", wave_scan),
    word("compare_exchange", "var<workgroup> total: atomic<u32>;", "loop { let old = atomicLoad(&total);
        if atomicCompareExchangeWeak(&total, old, old + x).exchanged { break; } } workgroupBarrier(); o[i] = atomicLoad(&total);",
        |t| sum(t.group())),
    word("structures", "struct S { p: u32, q: vec3<u32>, r: array<u32, 3> } fn bump(p: ptr<function, S>, k: u32) { (*p).r[k] += (*p).q.y; }",
        "var c = S(1, vec3(2, x, 4), array(5u, 6u, 7u)); bump(&c, x % 3); o[i] = c.r[i % 3] + arrayLength(&a);",
        |t| sum([5 + t.i as u32 % 3, 256, if t.x as usize % 3 == t.i % 3 { t.x } else { 0 }])),
    word("integers", "", "o[i] = x / (i % 3) + countLeadingZeros(x >> i) + extractBits(x, 30u, 8u) + u32(i32(x) % 10) + dot4U8Packed(x, 0x01020304u);", |t| {
        let dot = sum(t.x.to_le_bytes().iter().zip([4, 3, 2, 1]).map(|(&byte, factor)| u32::from(byte) * factor));
        sum([t.x / (t.i as u32 % 3).max(1), (t.x >> (t.i % 32)).leading_zeros(), t.x >> 30, (t.x as i32 % 10) as u32, dot]) }),
    float("matrices", "", "let m = mat2x2(f(0), f(1), f(2), f(3));
        o[i] = bitcast<u32>((m * m * vec2(1.0, 0.0)).y + determinant(m) + exp2(f(4)) + f32(i32(8.0 * f(5))));",
        |t| t.f(1) * (t.f(0) + t.f(3)) + t.f(0) * t.f(3) - t.f(1) * t.f(2) + t.f(4).exp2() + (8.0 * t.f(5)).trunc()),
    word("uniforms", "struct U { k: vec4<u32>, m: mat3x2<f32>, rows: array<vec4<u32>, 4> } @group(2) @binding(0) var<uniform> u: U;",
        "o[i] = u.k[x % 4] + u.rows[x / 4 % 4].z + bitcast<u32>(u.m[i % 3].y);",
        |t| sum([t.a[t.x as usize % 4], t.a[14 + 4 * (t.x as usize / 4 % 4)], t.a[5 + 2 * (t.i % 3)]])),
    word("control_flow", "fn steps(start: u32) -> u32 { var n = start; var c = 0u;
        loop { switch n % 4 { case 0u, 2u: { n /= 2; } default: { if n == 1 { return c; } n = 3 * n + 1; } } continuing { c++; break if c == 50; } } return 99; }",
        "o[i] = steps(x % 40 + 1);", |t| {
        let walk = std::iter::successors(Some(t.x % 40 + 1), |n| Some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 }));
        walk.take(50).position(|n| n == 1).map_or(99, |steps| steps as u32) }),
    word("packing", "", "let parts = modf(f32(x % 1000) / 8.0); o[i] = pack4xU8(unpack4xU8(x).yxwz) + pack4xI8Clamp(vec4(i32(x) >> 20, 0, 0, 0)) + u32(parts.whole + parts.fract * 8.0)
        + u32(frexp(f32(x)).exp) + firstLeadingBit(x | 1) + insertBits(0u, x, 4u, 3u) + u32(quantizeToF16(f32(x % 2048)));", |t| {
        let (swapped, exponent) = (t.x.swap_bytes().rotate_left(16), ((t.x as f32).to_bits() >> 23) - 126);
        sum([swapped, (t.x as i32 >> 20).clamp(-128, 127) as u32 & 255, t.x % 1000 / 8 + t.x % 8, exponent, (t.x | 1).ilog2(), t.x % 8 * 16, t.x % 2048]) }),
    word("subgroup_lanes", "", "let votes = subgroupBallot(x % 2 == 1); o[i] = countOneBits(votes.x) + countOneBits(votes.y) + subgroupBroadcast(x, 3u) + subgroupShuffleXor(vec2(l, x), 2u).y + quadSwapX(x);",
        |t| sum([sum(t.run(t.wave).0.iter().map(|x| x % 2)), t.run(t.wave).0[3], t.a[t.i ^ 2], t.a[t.i ^ 1]])),
];

pub fn modules(case: &Case) -> Result<Modules, String> {
    let source = format!(
        "{PREAMBLE}{}\n@compute @workgroup_size(128)
        fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) l: u32) {{
            i = id.x; let x = a[i]; {} }}",
        case.declarations, case.body
    );
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (input, output) = (
        folder.path().join("case.wgsl"),
        folder.path().join("case.spv"),
    );
    std::fs::write(&input, source).expect("a writable temporary folder");
    NAGA.run(&[&input, &output], &[])?;
    Ok(vec![(
        "naga".into(),
        std::fs::read(output).map_err(|error| error.to_string())?,
    )])
}
