//! GLSL through `glslangValidator` and `spirv-opt`.

use super::{
    Case, GROUP, ITEMS, Modules, float, histogram, sorted, sum, tiled_product, wave_scan, word,
};
use crate::llvm;
use crate::tools::{GLSLANG, SPIRV_OPT};

const PREAMBLE: &str = "#version 460
#extension GL_KHR_shader_subgroup_arithmetic : enable
#extension GL_KHR_shader_subgroup_ballot : enable
#extension GL_KHR_shader_subgroup_clustered : enable
#extension GL_KHR_shader_subgroup_quad : enable
#extension GL_KHR_shader_subgroup_shuffle : enable
#extension GL_KHR_shader_subgroup_shuffle_relative : enable
#extension GL_KHR_shader_subgroup_vote : enable
#extension GL_EXT_shader_explicit_arithmetic_types : enable
#extension GL_EXT_scalar_block_layout : enable
#extension GL_EXT_buffer_reference2 : enable
#extension GL_EXT_null_initializer : enable
#extension GL_EXT_buffer_reference_uvec2 : enable
#extension GL_EXT_shader_atomic_float2 : enable
#extension GL_EXT_shader_atomic_float : enable
#extension GL_EXT_shader_atomic_int64 : enable
#extension GL_EXT_shader_subgroup_extended_types_float16 : enable
#extension GL_EXT_shader_subgroup_extended_types_int8 : enable
#extension GL_EXT_shader_subgroup_extended_types_int64 : enable
#extension GL_EXT_shared_memory_block : enable
#extension GL_EXT_device_group : enable
#extension GL_EXT_control_flow_attributes : enable
#extension GL_KHR_memory_scope_semantics : enable
layout(local_size_x = 128) in;
layout(set = 1, binding = 0) buffer Output { uint o[]; };
layout(set = 0, binding = 3) readonly buffer Input { uint a[]; };
#define i gl_GlobalInvocationID.x
#define l gl_LocalInvocationID.x
float f(uint offset) { return float(a[(i + offset) % 256] % 2049) / 1024.0 - 1.0; }
vec3 v(uint offset) { return vec3(f(offset), f(offset + 1), f(offset + 2)); }
void put(float value) { o[i] = floatBitsToUint(value); }
";

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    word("reduction", "", "s[l] = x; barrier();
        for (uint d = 64; d > 0; d /= 2) { if (l < d) s[l] += s[l + d]; barrier(); } o[i] = s[0];", |t| sum(t.group())),
    word("scan", "", "s[l] = x; barrier(); for (uint d = 1; d < 128; d *= 2) {
        uint t = l >= d ? s[l - d] : 0; barrier(); s[l] += t; barrier(); } o[i] = s[l];", |t| sum(&t.group()[..=t.l])),
    word("tiled_product", "shared uint u[8][8], w[8][16];", "uint r = l / 16, c = l % 16, total = 0;
        for (uint k = 0; k < 16; k += 8) { if (c < 8) u[r][c] = a[i / 16 * 16 + k + c]; w[r][c] = a[(k + r) * 16 + c];
        barrier(); for (int j = 0; j < 8; j++) total += u[r][j] * w[j][c]; barrier(); } o[i] = total;", tiled_product),
    word("histogram", "", "s[l] = 0; barrier(); atomicAdd(s[x % 16], 1); barrier(); o[i] = s[l % 16];", histogram),
    word("zeroed_shared", "shared uint bins[16] = {};", "atomicAdd(bins[x % 16], 1); barrier(); o[i] = bins[l % 16];", histogram),
    word("bitonic_sort", "", "s[l] = x; barrier(); for (uint k = 2; k <= 128; k *= 2) for (uint j = k / 2; j > 0; j /= 2) {
        uint p = s[l], q = s[l ^ j]; barrier(); s[l] = ((l & k) == 0) == ((l & j) == 0) ? min(p, q) : max(p, q); barrier(); }
        o[i] = s[l];", sorted),
    word("global_atomics", "", "atomicMax(o[x % 8], x); if (i >= 8) atomicCompSwap(o[i], 0, ~x);",
        |t| if t.i < 8 { t.a.iter().copied().filter(|x| *x as usize % 8 == t.i).max().unwrap_or(0) } else { !t.x }),
    word("subgroup_scan", "", "o[i] = subgroupExclusiveAdd(x) ^ subgroupMax(x);", wave_scan),
    word("subgroup_divergent", "", "if (x % 3 != 0) o[i] = subgroupInclusiveAdd(x) + subgroupBroadcastFirst(x);", |t| {
        let (wave, lane) = t.run(t.wave);
        let mut active = wave[..=lane].iter().filter(|&&x| x % 3 != 0).peekable();
        if t.x % 3 == 0 { 0 } else { active.peek().map_or(0, |&&first| first).wrapping_add(sum(active)) } }),
    word("subgroup_ballot", "", "uvec4 b = subgroupBallot(x % 2 == 1);
        o[i] = subgroupBallotExclusiveBitCount(b) + 100 * subgroupBallotBitCount(b & gl_SubgroupGtMask) + 10000 * subgroupBallotFindMSB(b);", |t| {
        let ((wave, lane), odd) = (t.run(t.wave), |words: &[u32]| sum(words.iter().map(|x| x % 2)));
        odd(&wave[..lane]) + 100 * odd(&wave[lane + 1..]) + 10000 * wave.iter().rposition(|x| x % 2 == 1).unwrap() as u32 }),
    word("subgroup_shuffle", "", "uint up = subgroupShuffleUp(x, 1);
        o[i] = subgroupShuffle(x, x % gl_SubgroupSize) + subgroupShuffleXor(x, 5) + (gl_SubgroupInvocationID > 0 ? up : 0);", |t| {
        let (wave, lane) = t.run(t.wave);
        sum([wave[t.x as usize % t.wave], wave[lane ^ 5], lane.checked_sub(1).map_or(0, |lane| wave[lane])]) }),
    word("subgroup_quads", "", "o[i] = subgroupClusteredXor(x, 8) + subgroupQuadSwapDiagonal(x) + subgroupQuadBroadcast(x, 2);",
        |t| sum([t.run(8).0.iter().fold(0, |all, x| all ^ x), t.a[t.i ^ 3], t.run(4).0[2]])),
    word("subgroup_clusters", "", "o[i] = subgroupClusteredAdd(x, 32) ^ subgroupClusteredMax(x, 16) ^ subgroupClusteredMul(x, 2) ^ subgroupClusteredOr(x, 1);",
        |t| sum(t.run(32).0) ^ t.run(16).0.iter().max().unwrap() ^ t.x.wrapping_mul(t.a[t.i ^ 1]) ^ t.x),
    word("subgroup_vote", "", "o[i] = uint(subgroupAny(x % 50 == 0)) + 2 * uint(subgroupAll(x % 50 != 1)) + 4 * uint(subgroupElect())
        + 8 * uint(subgroupAllEqual(l / 32)) + 16 * gl_SubgroupID + 256 * gl_NumSubgroups;", |t| {
        let (wave, lane) = t.run(t.wave);
        let votes = [wave.iter().any(|x| x % 50 == 0), wave.iter().all(|x| x % 50 != 1), lane == 0, t.wave == 32];
        sum(votes.iter().zip(0..).map(|(&vote, bit)| u32::from(vote) << bit)) + (16 * (t.l / t.wave) + 256 * (GROUP / t.wave)) as u32 }),
    float("subgroup_floats", "", "put(subgroupAdd(f(0)) + float(subgroupMin(double(f(0)))));", |t| {
        let floats = t.run(t.wave).0.iter().map(|x| f64::from(x % 2049) / 1024.0 - 1.0);
        floats.clone().sum::<f64>() + floats.fold(1.0, f64::min) }),
    word("ids", "", "o[i] = gl_NumWorkGroups.x * 1000000 + gl_WorkGroupID[x % 3] * 100000 + gl_WorkGroupSize.x * 200 + gl_LocalInvocationIndex + gl_DeviceIndex;",
        |t| 2_025_600 + t.l as u32 + if t.x % 3 == 0 { 100_000 * (t.i / GROUP) as u32 } else { 0 }),
    word("push_constants", "layout(push_constant) uniform P { uint k; uint t[3]; } p;", "o[i] = x * p.k + p.t[x % 3];",
        |t| t.x.wrapping_mul(3).wrapping_add([5, 7, 11][t.x as usize % 3])),
    word("array_length", "layout(set = 0, binding = 3) readonly buffer B { uint head[5]; uvec3 rest[]; };",
        "o[i] = rest.length() * 1000 + a.length();", |_| 62_000 + ITEMS as u32),
    word("std140", "struct S { uint p; uvec3 q; uint r[2]; }; layout(set = 0, binding = 3, std140) uniform U { S items[4]; };",
        "S c = items[x % 4]; o[i] = c.p + c.q.z + c.r[i % 2];", |t| sum([0, 6, 8 + 4 * (t.i % 2)].map(|at| t.a[t.x as usize % 4 * 16 + at]))),
    word("scalar_layout", "struct S { uint16_t h; uvec3 q; uint8_t b; }; layout(set = 0, binding = 3, scalar) readonly buffer B { S items[]; };",
        "uint k = x % 50; o[i] = uint(items[k].h) + items[k].q.y + uint(items[k].b);",
        |t| { let at = &t.a[t.x as usize % 50 * 5..]; sum([at[0] & 0xffff, at[2], at[4] & 0xff]) }),
    word("row_major", "layout(set = 0, binding = 3, std430) readonly buffer B { layout(row_major) mat3x2 m[8]; mat2x3 n; };",
        "mat3x2 c = m[x % 8]; o[i] = floatBitsToUint(c[2][i % 2]) ^ floatBitsToUint(m[1][x % 3].y) ^ floatBitsToUint(n[i % 2].z);",
        |t| t.a[t.x as usize % 8 * 8 + 4 * (t.i % 2) + 2] ^ t.a[12 + t.x as usize % 3] ^ t.a[66 + 4 * (t.i % 2)]),
    word("specialization", "layout(constant_id = 1) const int N = 2; layout(constant_id = 2) const bool B = false;
        layout(constant_id = 9) const uint K = 40; const int M = B ? N * 2 + 1 : 1;",
        "uint t[M]; for (int j = 0; j < M; j++) t[j] = j * K; o[i] = t[x % M] + t.length();", |t| t.x % 13 * 40 + 13),
    word("private_variables", "uint total = 7; uint table[4] = uint[](2, 3, 5, 7); void add(inout uint p, uint q) { total += p; p = table[q % 4]; }",
        "uint p = x; add(p, x); add(p, 0); o[i] = total + p;", |t| sum([9, t.x, [2, 3, 5, 7][t.x as usize % 4]])),
    word("control_flow", "", "uint n = x % 40 + 1, c = 0; while (n != 1) { c++; switch (n % 4) {
        case 0: n /= 2; c++; case 2: n /= 2; continue; default: n = 3 * n + 1; } if (c > 60) break; } o[i] = c;", |t| {
        let (mut n, mut count) = (t.x % 40 + 1, 0);
        while n != 1 {
            count += 1 + u32::from(n % 4 == 0);
            if n % 2 == 0 { n /= if n % 4 == 0 { 4 } else { 2 } } else if count > 60 { break } else { n = 3 * n + 1 }
        }
        count }),
    word("boolean_vectors", "", "bvec4 b = lessThan(uvec4(x, x >> 8, x >> 16, x >> 24) & 255u, uvec4(128)); b[i % 4] = !b[i % 4];
        uvec4 m = mix(uvec4(0), uvec4(1, 2, 4, 8), b); o[i] = m.x + m.y + m.z + m.w + 16 * uint(all(b));", |t| {
        let mask = sum((0..4).map(|byte| (!t.x >> (8 * byte + 7) & 1) << byte)) ^ 1 << (t.i % 4);
        mask + 16 * u32::from(mask == 15) }),
    word("bit_fields", "", "int n = int(i % 17); o[i] = bitfieldInsert(bitfieldReverse(x), x, 3, n) + bitfieldExtract(int(x), 9, n)
        + bitCount(x) + findLSB(x & 0xf0u) * 64 + findMSB(int(x) >> n);", |t| {
        let (n, signed) = (t.i as u32 % 17, t.x as i32 >> (t.i % 17));
        let (mask, field) = (((1 << n) - 1) << 3, if n == 0 { 0 } else { ((t.x << (23 - n)) as i32 >> (32 - n)) as u32 });
        let lowest = if t.x & 0xf0 == 0 { u32::MAX } else { (t.x & 0xf0).trailing_zeros() };
        sum([t.x.reverse_bits() & !mask | t.x << 3 & mask, field, t.x.count_ones(), lowest << 6, 31_u32.wrapping_sub((signed ^ signed >> 31).leading_zeros())]) }),
    word("wide_integers", "", "uint c, h, w; uint t = uaddCarry(x, a[i ^ 1], c); umulExtended(x, t, h, w);
        o[i] = h + c + uint(uint64_t(x) * x / (i + 1) >> 20) + int(x) % -7 + abs(int8_t(x));", |t| {
        let ((total, carry), x) = (t.x.overflowing_add(t.a[t.i ^ 1]), u64::from(t.x));
        let modulo = -((-i64::from(t.x as i32)).rem_euclid(7));
        sum([((x * u64::from(total)) >> 32) as u32, carry.into(), ((x * x / (t.i as u64 + 1)) >> 20) as u32, modulo as u32, (t.x as i8).wrapping_abs() as u32]) }),
    word("packing", "", "o[i] = packUnorm4x8(unpackUnorm4x8(x).wzyx) ^ packSnorm2x16(unpackSnorm2x16(x | 0x10001u)) ^ packHalf2x16(unpackHalf2x16(x & 0xbfffbfffu).yx);",
        |t| t.x.swap_bytes() ^ (t.x | 0x10001) ^ (t.x & 0xbfff_bfff).rotate_left(16)),
    float("elementary", "", "put(sin(3 * f(0)) + cos(f(1)) * exp(f(2)) + log(f(3) + 2) + pow(f(4) + 1.5, 2.5) + inversesqrt(f(5) + 2) + tan(f(6)));",
        |t| (3.0 * t.f(0)).sin() + t.f(1).cos() * t.f(2).exp() + (t.f(3) + 2.0).ln() + (t.f(4) + 1.5).powf(2.5) + (t.f(5) + 2.0).powf(-0.5) + t.f(6).tan()),
    float("inverse_functions", "", "put(asin(f(0)) + atan(f(1), f(2) + 2) + tanh(3 * f(3)) + acosh(f(4) + 3));",
        |t| t.f(0).asin() + t.f(1).atan2(t.f(2) + 2.0) + (3.0 * t.f(3)).tanh() + (t.f(4) + 3.0).acosh()),
    float("common", "", "float w; int e; float p = modf(4 * f(0), w), m = frexp(f(1), e);
        put(p + 2 * w + ldexp(m, e + 1) + mod(4 * f(2), -0.75) + smoothstep(-0.5, 0.5, f(3)) + mix(1.0, 3.0, fract(f(4))) + sign(f(5)));", |t| {
        let (s, wrapped) = ((t.f(3) + 0.5).clamp(0.0, 1.0), -(-4.0 * t.f(2)).rem_euclid(0.75));
        let sign = if t.f(5) == 0.0 { 0.0 } else { t.f(5).signum() };
        4.0 * t.f(0) + (4.0 * t.f(0)).trunc() + 2.0 * t.f(1) + wrapped + s * s * (3.0 - 2.0 * s) + 1.0 + 2.0 * t.f(4).rem_euclid(1.0) + sign }),
    float("geometry", "", "vec3 n = normalize(v(0) + 2), r = reflect(v(3), n);
        put(length(r) + dot(r + v(3), n) + cross(v(0), v(3)).y + refract(vec2(0.6, -0.8), vec2(0, 1), 0.5).x);",
        |t| (3..6).map(|k| t.f(k).powi(2)).sum::<f64>().sqrt() + t.f(2) * t.f(3) - t.f(0) * t.f(5) + 0.3),
    float("matrices", "", "mat3 m = mat3(v(0), v(3), v(6)) + mat3(4); mat4 q = mat4(m) * 2;
        put((inverse(m) * (m * v(9))).y + (v(9) * transpose(m)).x + determinant(q) / determinant(m) + (q * inverse(q))[2][2] + outerProduct(v(0), v(3))[1].z);",
        |t| t.f(10) + (t.f(0) + 4.0) * t.f(9) + t.f(3) * t.f(10) + t.f(6) * t.f(11) + 17.0 + t.f(2) * t.f(4)),
    float("halves_and_doubles", "", "f16vec2 h = f16vec2(f(0), f(1)) * float16_t(2); put(float(h.y) + float(sqrt(double(f(2)) + 2.0lf) / 3.0lf));",
        |t| 2.0 * t.f(1) + (t.f(2) + 2.0).sqrt() / 3.0),
    word("physical_pointers", "layout(buffer_reference, buffer_reference_align = 4) buffer Words { uint w[]; };
        layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Triple { uint p; uvec2 q; }; layout(push_constant) uniform P { Words copy; };",
        "Triple t = Triple(copy) + x % 80; Words far = Words(uint64_t(copy) + 8), near = Words(uvec2(copy));
        o[i] = t.q.y + (x % 2 == 0 ? far : near).w[l] + uint(t - Triple(copy));",
        |t| sum([t.a[t.x as usize % 80 * 3 + 2], t.a[t.l + if t.x % 2 == 0 { 2 } else { 0 }], t.x % 80])),
    word("linked_list", "layout(buffer_reference) buffer Node; layout(buffer_reference, buffer_reference_align = 8) coherent buffer Node { Node next; uint key, visits; };
        layout(push_constant) uniform P { uint64_t base; };", "Node first = Node(base + 512 * gl_WorkGroupID.x), own = first + l % 32;
        if (l < 32) { own.next = l % 4 == 3 ? Node(0ul) : own + 1; own.key = x; own.visits = 0; } memoryBarrierBuffer(); barrier(); uint total = 0;
        for (Node n = own; uint64_t(n) != 0; n = n.next) { total += n.key; atomicAdd(n.visits, 1); } memoryBarrierBuffer(); barrier(); o[i] = total + own.visits;",
        |t| sum(&t.group()[t.l % 32..=(t.l % 32) | 3]).wrapping_add(4 * (t.l as u32 % 4 + 1))),
    word("shared_blocks", "shared Small { uint words[2]; }; shared Large { uint8_t bytes[520]; }; shared Middle { uint skipped[2]; uint own[128]; };",
        "own[l] = x; if (l < 2) words[l] = 0x01010101 * (l + 1); barrier(); o[i] = uint(bytes[8 + 4 * (l ^ 1) + 2]) + 256 * uint(bytes[l % 8]);",
        |t| (t.a[t.i ^ 1] >> 16 & 255) + 256 * (t.l as u32 % 8 / 4 + 1)),
    word("buffer_arrays", "layout(set = 2, binding = 0) readonly buffer Many { uint skipped; uint w[]; } many[3];",
        "o[i] = many[2].w[l] + many[gl_WorkGroupID.x].w[x % 100] * 3 + many[x % 3].w.length();",
        |t| sum([t.a[t.l + 3], t.a[t.x as usize % 100 + 1 + t.i / GROUP].wrapping_mul(3), 255 - t.x % 3])),
    word("wide_atomics", "shared uint64_t wide; shared float total, least;", "if (l == 0) { wide = 0; total = 0; least = 1e9; } barrier();
        atomicAdd(wide, uint64_t(x) << 8); atomicAdd(total, float(x % 100)); atomicMin(least, float(x % 999)); barrier(); o[i] = uint(wide >> 16) + uint(total + least);", |t| {
        let wide: u64 = t.group().iter().map(|&x| u64::from(x)).sum();
        sum([(wide >> 8) as u32, sum(t.group().iter().map(|x| x % 100)), t.group().iter().map(|x| x % 999).min().unwrap()]) }),
    word("memory_model", "#pragma use_vulkan_memory_model\nshared uint ready; layout(set = 1, binding = 0) workgroupcoherent buffer Seen { uint seen[]; };",
        "if (l == 0) ready = 0; controlBarrier(gl_ScopeWorkgroup, gl_ScopeWorkgroup, gl_StorageSemanticsShared, gl_SemanticsAcquireRelease); seen[i] = x;
        atomicAdd(ready, 1, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsRelease);
        while (atomicLoad(ready, gl_ScopeWorkgroup, gl_StorageSemanticsBuffer, gl_SemanticsAcquire) < 128) {}
        uint other = seen[i ^ 127]; barrier(); seen[i] = other;", |t| t.a[t.i ^ 127]),
    word("subgroup_types", "", "uvec2 pair = subgroupOr(uvec2(x & x >> 9 & x >> 18, 1 << l % 8)); f16vec2 h = subgroupShuffleXor(f16vec2(l, x % 64), 1);
        o[i] = pair.x + pair.y + uint(subgroupInclusiveAdd(uint8_t(x))) + uint(subgroupMax(int64_t(int(x)) << 20) >> 20) + uint(h.y) + uint(subgroupXor(x % 2 == 1));", |t| {
        let (wave, lane) = t.run(t.wave);
        let (any, most) = (wave.iter().fold(0, |all, x| all | x & x >> 9 & x >> 18), wave.iter().map(|&x| x as i32).max().unwrap());
        sum([any, 255, sum(&wave[..=lane]) & 255, most as u32, t.a[t.i ^ 1] % 64, sum(wave) & 1]) }),
    word("nested_structures", "struct Leaf { bool on; uvec2 v[2]; }; struct Tree { uint id; Leaf leaves[2]; };
        layout(set = 0, binding = 3, std430) readonly buffer B { Tree trees[]; }; shared Tree kept[8];
        Tree swapped(Tree t) { if (t.id % 2 == 0) return t; return Tree(t.id, Leaf[2](t.leaves[1], t.leaves[0])); }",
        "if (l < 8) kept[l] = swapped(trees[l]); barrier(); Tree t = kept[x % 8]; o[i] = t.leaves[i % 2].v[l / 64].y + uint(t.leaves[0].on) + uint(t.leaves[1].v == trees[x % 8].leaves[1].v);", |t| {
        let tree = &t.a[t.x as usize % 8 * 14..];
        sum([tree[2 + 6 * ((t.i + tree[0] as usize) % 2) + 3 + 2 * (t.l / 64)], 1, 1 - tree[0] % 2]) }),
    word("quantized_product", "struct Block { float16_t scale; u8vec2 nibbles[7]; }; layout(set = 0, binding = 3, std430) readonly buffer B { Block blocks[]; };",
        "int16_t total = 0s; [[unroll]] for (int j = 0; j < 7; j++) { i16vec2 q = i16vec2(blocks[x % 64].nibbles[j] >> uint8_t(4)) - 8s; total += q.x * q.y; }
        o[i] = uint(total) + pack32(unpack8(x).wzyx) + uint(float16BitsToUint16(blocks[l / 2].scale));", |t| {
        let bytes = Vec::from_iter(t.a[t.x as usize % 64 * 4..][..4].iter().flat_map(|word| word.to_le_bytes()));
        let products = bytes[2..].chunks(2).map(|pair| ((i32::from(pair[0] >> 4) - 8) * (i32::from(pair[1] >> 4) - 8)) as u32);
        sum([sum(products), t.x.swap_bytes(), t.a[t.l / 2 * 4] & 0xffff]) }),
    float("double_geometry", "", "dvec3 p = dvec3(v(0)) + 2.0lf; dmat2 m = dmat2(3, f(0), f(1), 4); int e; double big = frexp(length(p * 1e100lf), e);
        put(float(ldexp(big, e) * 1e-100lf + dot(normalize(p), normalize(p)) + (inverse(m) * m)[1][1] + mod(p.x, 0.75lf) + round(p.y + 0.0001lf) + (1.0lf + 1e-12lf * p.z - 1.0lf) * 1e12lf * 0.01lf));",
        |t| (0..3).map(|k| (t.f(k) + 2.0).powi(2)).sum::<f64>().sqrt() + 2.0 + (t.f(0) + 2.0) % 0.75 + (t.f(1) + 2.0001).round() + (t.f(2) + 2.0) * 0.01),
    float("half_functions", "", "f16vec2 h = f16vec2(f(0), f(1)); float16_t e = exp(h.x) + sin(h.y) + pow(abs(h.x) + 1.0hf, 2.0hf) + tanh(h.y) + length(h) + atan(h.x, 2.0hf);
        float exact = exp(f(0)) + sin(f(1)) + pow(abs(f(0)) + 1, 2) + tanh(f(1)) + length(vec2(h)) + atan(f(0), 2); put(float(abs(float(e) - exact) < 0.03) + float(max(h.x, h.y)));",
        |t| 1.0 + t.f(0).max(t.f(1))),
];

/// The module that glslang makes of a case, given these options.
pub fn module(case: &Case, options: &[&str]) -> Result<Vec<u8>, String> {
    // Shared variables must all be in blocks, or none.
    let shared = if case.name == "shared_blocks" {
        ""
    } else {
        "shared uint s[128];\n"
    };
    let source = format!(
        "{PREAMBLE}{shared}{}\nvoid main() {{ uint x = a[i]; {} }}",
        case.declarations, case.body
    );
    let output = tempfile::NamedTempFile::new().expect("a temporary file");
    let path = output.path().to_string_lossy();
    let said = GLSLANG.output(
        &[&["--stdin", "-S", "comp", "-o", &path], options].concat(),
        source.as_bytes(),
    );
    let module = std::fs::read(output.path())
        .ok()
        .filter(|_| said.status.success());
    module.ok_or_else(|| String::from_utf8_lossy(&said.stdout).into_owned())
}

/// The oldest version of SPIR-V that a case fits in, the newest with line numbers, and an optimised
/// module.
pub fn modules(case: &Case) -> Result<Modules, String> {
    let for_vulkan = |version| module(case, &["--target-env", version]);
    let oldest = for_vulkan("vulkan1.0")
        .or_else(|_| for_vulkan("vulkan1.1"))
        .or_else(|_| for_vulkan("vulkan1.2"))?;
    let newest = module(case, &["--target-env", "vulkan1.3", "-g"])?;
    let optimized = llvm::cached_run(
        SPIRV_OPT,
        &["--skip-validation", "-O", "-", "-o", "-"],
        &newest,
    )?;
    Ok(vec![
        ("oldest".into(), oldest),
        ("newest".into(), newest),
        ("spirv-opt".into(), optimized),
    ])
}
