//! A shader's storage images, sampled images and texel buffers give what plain Rust gives.

use rgcn_gpus::{Feature, Target};
use rgcn_sim::Launch;
use rgcn_sim::image::{Addressing, ChannelOrder, ChannelType, Geometry, ImageShape, Sampler};
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::shaders::recent_glsl;
use rgcn_tests::{suite, trial};

/// Each image is 8 by 8 or 64 by 1, and each texel is its index plus 100 times the image's number.
const HEADER: &str = "#version 450
    #extension GL_EXT_nonuniform_qualifier : require
    #extension GL_EXT_samplerless_texture_functions : require
    #extension GL_KHR_memory_scope_semantics : require
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Out { float o[]; };
    layout(binding = 1) uniform sampler2D linear;
    layout(binding = 2) uniform texture2D plain;
    layout(binding = 3) uniform sampler repeating;
    layout(binding = 4, r32f) uniform image2D storage;
    layout(binding = 5, r32ui) uniform uimage2D counts;
    layout(binding = 6) uniform samplerBuffer row;
    layout(binding = 7, r32ui) uniform uimageBuffer tallies;
    layout(binding = 8) uniform sampler2DArray layers;
    layout(set = 1, binding = 0) uniform sampler2D several[];
    float fetch(sampler2D from, ivec2 at) { return texelFetch(from, at, 0).x; }
    void main() { int i = int(gl_LocalInvocationID.x); ivec2 p = ivec2(i % 8, i / 8); vec2 centre = (vec2(p) + 0.5) / 8;";

/// A body, and its result from x and y.
type Case = (&'static str, fn(u32, u32) -> f64);

fn at(image: u32, x: u32, y: u32) -> f64 {
    f64::from(100 * image + 8 * y + x)
}

#[rustfmt::skip]
const CASES: [Case; 14] = [
    ("o[i] = textureLod(linear, centre + vec2(1.0 / 32, 0), 0).x;", |x, y| at(1, x, y) + if x < 7 { 0.25 } else { 0.0 }),
    ("o[i] = texture(sampler2D(plain, repeating), centre + vec2(1.125, -1)).x;", |x, y| at(2, (x + 1) % 8, y)),
    ("o[i] = textureGradOffset(linear, centre, vec2(0.01, 0), vec2(0, 0.01), ivec2(-1, 2)).x;", |x, y| at(1, x.max(1) - 1, (y + 2).min(7))),
    ("o[i] = dot(textureGather(linear, centre + 1.0 / 16), vec4(1, 2, 4, 8));", |x, y| {
        let (right, below) = ((x + 1).min(7), (y + 1).min(7));
        at(1, x, below) + 2.0 * at(1, right, below) + 4.0 * at(1, right, y) + 8.0 * at(1, x, y) }),
    ("o[i] = fetch(linear, p) + texelFetchOffset(plain, p / 2, 0, ivec2(1, 0)).x;", |x, y| at(1, x, y) + at(2, x / 2 + 1, y / 2)),
    ("imageStore(storage, p, vec4(2 * imageLoad(storage, p).x)); memoryBarrierImage(); barrier(); o[i] = imageLoad(storage, p.yx).x;", |x, y| 2.0 * at(4, y, x)),
    ("imageAtomicAdd(counts, ivec2(p.x, 0), 3); barrier(); o[i] = imageAtomicMax(counts, ivec2(p.x, 0), 0);", |x, _| at(5, x, 0) + 24.0),
    ("uint old = imageAtomicCompSwap(counts, p, 500 + (i & ~1), 7); o[i] = old + imageAtomicLoad(counts, p, gl_ScopeDevice, gl_StorageSemanticsImage, gl_SemanticsAcquire);",
        |x, y| at(5, x, y) + if x % 2 == 0 { 7.0 } else { at(5, x, y) }),
    ("o[i] = texelFetch(row, 63 - i).x + textureSize(row);", |x, y| at(6, 7 - x, 7 - y) + 64.0),
    ("imageStore(tallies, i, uvec4(2 * i)); barrier(); imageAtomicAdd(tallies, 63 - i, 5); barrier(); o[i] = imageLoad(tallies, i).x;", |x, y| 2.0 * at(0, x, y) + 5.0),
    ("o[i] = textureLod(layers, vec3(centre.x, 0.5, p.y - 0.4), 0).x;", |x, y| at(8, x, y)),
    ("o[i] = dot(textureSize(layers, 0), vec3(1, 10, 100)) + 1000 * imageSize(storage).y + 10000 * textureQueryLevels(plain);", |_, _| 18818.0),
    ("o[i] = textureLod(several[nonuniformEXT(i % 3)], centre, 0).x;", |x, y| at(10 + (8 * y + x) % 3, x, y)),
    ("o[i] = 0; for (int k = 0; k <= p.x % 3; k++) o[i] += fetch(several[k], p);", |x, y| (0..=x % 3).map(|k| at(10 + k, x, y)).sum()),
];

fn check((body, expected): Case, target: Target, build: Build) -> Result<(), String> {
    use Geometry::*;
    let module = recent_glsl(&format!("{HEADER} {body} }}"))?;
    let mut device = trial::load(&build.compile(&module, target)?)?;
    let sampler = Sampler {
        is_normalized: true,
        is_linear: true,
        ..Sampler::PLAIN
    };
    let mut image = |number: u32, geometry, element: Element| {
        let size = match geometry {
            Buffer => [64, 1, 1],
            D2Array => [8, 1, 8],
            _ => [8, 8, 1],
        };
        let channel_type = if element.is_float() {
            ChannelType::F32
        } else {
            ChannelType::U32
        };
        let texels = element.pack((0..64).map(|index| element.encode(at(number, index, 0))));
        let image = device.alloc_image(
            ImageShape {
                geometry,
                order: ChannelOrder::R,
                channel_type,
                size,
            },
            &texels,
            sampler,
        );
        image.expect("a valid image").descriptor()
    };
    let [linear, plain, storage, several @ ..] =
        [1, 2, 4, 10, 11, 12].map(|number| image(number, D2, Element::F32));
    let (counts, tallies) = (image(5, D2, Element::I32), image(7, Buffer, Element::I32));
    let (row, layers) = (
        image(6, Buffer, Element::F32),
        image(8, D2Array, Element::F32),
    );
    let repeating = device.alloc_sampler(Sampler {
        addressing: Addressing::Repeat,
        is_linear: false,
        ..sampler
    });
    let several = several.map(|descriptor| device.read(descriptor)).concat();
    let (several, out) = (device.alloc(&several), device.alloc(&[0; 256]));
    let mut launch = Launch::of_groups("main", [1; 3], [64, 1, 1]);
    launch.args = [
        out, linear, plain, repeating, storage, counts, row, tallies, layers, several,
    ]
    .map(Into::into)
    .into();
    device.launch(&launch).map_err(|error| error.to_string())?;
    let found = Vec::from_iter(
        Element::F32
            .unpack(device.read(out))
            .map(|bits| Element::F32.number(bits)),
    );
    let expected = Vec::from_iter((0..64).map(|index| expected(index % 8, index / 8)));
    if found == expected {
        Ok(())
    } else {
        Err(format!("it gives {found:?}, not {expected:?}"))
    }
}

#[test]
#[ignore = "needs glslang"]
fn shaders_read_write_and_sample() {
    let targets = super::targets()
        .into_iter()
        .filter(|target| !target.has(Feature::Gfx90aInsts));
    let items = Vec::from_iter(targets.flat_map(|target| CASES.map(|case| (case, target))));
    suite::check_all(
        &items,
        |(case, target)| format!("{} on {}", case.0, suite::label(*target)),
        |&(case, target)| {
            Build::selected().into_iter().try_for_each(|build| {
                check(case, target, build).map_err(|why| format!("{build}: {why}"))
            })
        },
    );
}
