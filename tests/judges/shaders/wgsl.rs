//! WGSL through `naga`, which checks every index against its array's length.

use super::{Case, check, float, histogram, sorted, sum, tiled_product, wave_scan, word};
use rgcn_tests::tools::NAGA;

const PREAMBLE: &str = "
@group(0) @binding(0) var<storage, read> a: array<u32>;
@group(0) @binding(1) var<storage, read_write> o: array<u32>;
var<workgroup> s: array<u32, 128>;
var<private> i: u32;
fn f(offset: u32) -> f32 { return f32(a[(i + offset) % 256] % 2049) / 1024.0 - 1.0; }
";

#[rustfmt::skip]
const CASES: &[Case] = &[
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
];

#[test]
#[ignore = "needs naga"]
fn wgsl_gives_reference_results() {
    check(CASES, |case| {
        let source = format!(
            "{PREAMBLE}{}\n@compute @workgroup_size(128)
            fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) l: u32) {{
                i = id.x; let x = a[i]; {} }}",
            case.declarations, case.body
        );
        let folder = tempfile::tempdir().expect("a temporary folder");
        let (input, output) = (folder.path().join("case.wgsl"), folder.path().join("case.spv"));
        std::fs::write(&input, source).expect("a writable temporary folder");
        NAGA.run(&[&input, &output], &[])?;
        Ok(vec![std::fs::read(output).map_err(|error| error.to_string())?])
    });
}
