//! OpenCL's functions for images give PoCL's and piglit's results.

use super::{LLVM, code_objects, misreports_formats, pocl, targets};
use rgcn_sim::Device;
use rgcn_sim::image::{Addressing, ChannelOrder, ChannelType, Geometry, ImageShape, Sampler};
use rgcn_tests::element::Element;
use rgcn_tests::random::Random;
use rgcn_tests::trial::{self, Argument, Buffers, Opaque, Trial};
use rgcn_tests::{judged, piglit, suite};

const ITEMS: usize = 64;

/// Each kernel is named by its action and its kind of image, or its type of channel.
const SOURCE: &str = r#"
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
#define I get_global_id(0)
#define MOVE(name, kind, T, letter, at) \
    kernel void read_##name(read_only image##kind##_t m, global T *v, global int4 *p) { v[I] = read_image##letter(m, p[I].at); } \
    kernel void write_##name(write_only image##kind##_t m, global T *v, global int4 *p) { write_image##letter(m, p[I].at, v[I]); }
#define SAMPLE(kind, at) MOVE(kind, kind, float4, f, at) \
    kernel void sample_##kind(read_only image##kind##_t m, global float4 *v, global float4 *p, sampler_t s) { v[I] = read_imagef(m, s, p[I].at); }
SAMPLE(1d, x) SAMPLE(1d_array, xz) SAMPLE(2d, xy) SAMPLE(2d_array, xyzw) SAMPLE(3d, xyzw)
MOVE(1d_buffer, 1d_buffer, float4, f, x) MOVE(signed, 2d, int4, i, xy) MOVE(unsigned, 2d, uint4, ui, xy)
kernel void sample_integers(read_only image2d_t m, global uint4 *v, global int4 *p, sampler_t s) { v[I] = read_imageui(m, s, p[I].xy); }
kernel void constants(read_only image2d_t m, global float4 *v, global float4 *p) {
    const sampler_t edge = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST, border = CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR;
    const sampler_t repeat = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_LINEAR;
    const sampler_t mirror = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_NEAREST;
    float2 at = p[I].xy, scaled = at / convert_float2(get_image_dim(m));
    v[I] = (float4)(read_imagef(m, edge, at).w, read_imagef(m, border, at).y, read_imagef(m, repeat, scaled).z, read_imagef(m, mirror, scaled).x);
}
kernel void sizes(global int *o, read_only image1d_t a, read_only image1d_array_t b, read_only image2d_t c,
        read_only image2d_array_t d, read_only image3d_t e) {
    int sizes[] = {get_image_width(a), get_image_width(b), get_image_array_size(b), get_image_width(c), get_image_height(c),
        get_image_dim(d).x, get_image_dim(d).y, get_image_array_size(d), get_image_dim(e).x, get_image_dim(e).y, get_image_dim(e).z,
        get_image_dim(e).w, get_image_depth(e)};
    for (int i = 0; i < 13; i++) o[i] = sizes[i];
}
kernel void format(read_only image2d_t m, global int *o) { o[0] = get_image_channel_order(m); o[1] = get_image_channel_data_type(m); }
"#;

#[derive(Clone)]
struct Case {
    name: String,
    trial: Trial,
    /// How far a float may be from PoCL's, and how many steps a stored channel may.
    distance: f64,
    steps: u32,
}

fn element(channel_type: ChannelType) -> Element {
    let size = channel_type.bytes() as u8;
    match channel_type.name().as_bytes() {
        b"f16" => Element::F16,
        b"f32" => Element::F32,
        [b'i' | b's', ..] => Element::Signed(size),
        _ => Element::Unsigned(size),
    }
}

fn shape(geometry: Geometry, order: ChannelOrder, channel_type: ChannelType) -> ImageShape {
    let size = match geometry {
        Geometry::D1 | Geometry::Buffer => [70, 1, 1],
        Geometry::D1Array => [23, 1, 3],
        Geometry::D2 => [11, 7, 1],
        _ => [5, 4, 6],
    };
    ImageShape {
        geometry,
        order,
        channel_type,
        size,
    }
}

/// Floats are between -1 and 1, and the other channels are any bits.
pub fn image(shape: ImageShape, sampler: Sampler) -> Opaque {
    let (element, mut random) = (element(shape.channel_type), Random::new(7));
    let channels = if shape.order == ChannelOrder::Rgb {
        1
    } else {
        shape.order.channels()
    };
    let draw = |_| {
        if element.is_float() {
            element.encode(random.between(-1.0, 1.0))
        } else {
            random.next_u64()
        }
    };
    let texels =
        element.pack((0..shape.size.iter().product::<u32>() as usize * channels).map(draw));
    Opaque::Image(element, texels, shape, sampler)
}

fn start(kernel: &str, shape: ImageShape) -> Trial {
    Trial::new(kernel, [1; 3], [ITEMS as u32, 1, 1]).opaque(image(shape, Sampler::PLAIN))
}

/// A read and a write of distinct texels.
fn moves(shape: ImageShape) -> [Case; 2] {
    let (kernel, values) = match shape.channel_type.name().as_bytes() {
        [b'i', ..] => ("signed", Element::I32),
        [b'u', b'0'..=b'9', ..] => ("unsigned", Element::Unsigned(4)),
        _ => (shape.geometry.name(), Element::F32),
    };
    let [width, height, _] = shape.size.map(|side| side as usize);
    let places = (0..ITEMS).flat_map(|item| {
        [
            item % width,
            item / width % height,
            item / width / height,
            0,
        ]
        .map(|it| it as f64)
    });
    // Some are out of a channel's range.
    let draw = |random: &mut Random| match values {
        Element::F32 => values.encode(random.between(-1.25, 1.25)),
        _ => (random.next_u64() as i32 >> random.below(32)) as u64,
    };
    ["read", "write"].map(|action| Case {
        name: format!("{action} {shape:?}"),
        trial: start(&format!("{action}_{kernel}"), shape)
            .drawn(values, 4 * ITEMS, draw)
            .numbers(Element::I32, places.clone()),
        // OpenCL allows 1.5 ulp from a normalised channel. To one, it allows 0.6 of a step, and to a
        // half either rounding.
        distance: 3.0 * f64::from(f32::EPSILON) / 2.0,
        steps: (action == "write"
            && values == Element::F32
            && shape.channel_type != ChannelType::F32)
            .into(),
    })
}

/// Up to an image's size beyond each edge. Some are too near the next texel for the hardware's eight
/// bits of fraction.
fn positions(shape: ImageShape, sampler: Sampler) -> Vec<f64> {
    let mut random = Random::new(11);
    let position = |index: usize| {
        let side = f64::from(*shape.size.get(index % 4).unwrap_or(&1));
        let is_layer = index % 4 == 2 && shape.geometry != Geometry::D3;
        let texels = match sampler.addressing {
            // PoCL 3 scales a layer too, so only those beyond the ends mean the same to it.
            _ if is_layer && sampler.is_normalized => [-1.0, side][random.below(2) as usize],
            Addressing::None => random.between(0.5, (side - 0.5).max(0.5)),
            _ => {
                random.between(-side, 2.0 * side).floor()
                    + [0.001, 0.3, 0.55, 0.77, 0.999][random.below(5) as usize]
            }
        };
        if sampler.is_normalized && !is_layer {
            texels / side
        } else {
            texels
        }
    };
    (0..4 * ITEMS).map(position).collect()
}

fn sampled(kernel: &str, shape: ImageShape, sampler: Sampler) -> Case {
    let trial = start(kernel, shape)
        .zeros(Element::F32, 4 * ITEMS)
        .numbers(Element::F32, positions(shape, sampler));
    // OpenCL sets no bound on a linear filter. Each of three weights has eight bits, and texels differ by up to 2.
    let distance = if sampler.is_linear { 3.0 / 256.0 } else { 2e-7 };
    Case {
        name: format!("{kernel} {shape:?} {sampler:?}"),
        trial,
        distance,
        steps: 0,
    }
}

fn samplers() -> impl Iterator<Item = Sampler> {
    let each = |&addressing| {
        [0, 1, 2, 3].map(|bits| Sampler {
            is_normalized: bits & 1 != 0,
            addressing,
            is_linear: bits & 2 != 0,
        })
    };
    let all = Addressing::ALL.iter().flat_map(each);
    all.filter(|it| {
        it.is_normalized
            || !matches!(
                it.addressing,
                Addressing::Repeat | Addressing::MirroredRepeat
            )
    })
}

/// A constant among the channels that an order shows.
const ZERO: usize = 4;
const ONE: usize = 5;

/// The orders that PoCL lacks or gets wrong: the channels of RGBA that each stores, and shows.
const NARROW_ORDERS: [(ChannelOrder, &[usize], [usize; 4]); 6] = [
    (ChannelOrder::A, &[3], [ZERO, ZERO, ZERO, 3]),
    (ChannelOrder::R, &[0], [0, ZERO, ZERO, ONE]),
    (ChannelOrder::Rg, &[0, 1], [0, 1, ZERO, ONE]),
    (ChannelOrder::Ra, &[0, 3], [0, ZERO, ZERO, 3]),
    (ChannelOrder::Intensity, &[0], [0; 4]),
    (ChannelOrder::Luminance, &[0], [0, 0, 0, ONE]),
];

fn picked(element: Element, texels: &[u8], channels: &[usize]) -> Vec<u8> {
    let pick = |texel: &[u8]| {
        let all = Vec::from_iter(element.unpack(texel).chain([0, element.encode(1.0)]));
        element.pack(channels.iter().map(|&channel| all[channel]))
    };
    texels.chunks(4 * element.size()).flat_map(pick).collect()
}

/// A read or a write of RGBA and its answer, for each of those orders.
fn narrowed(case: &Case, answer: &Buffers) -> Vec<(Case, Buffers)> {
    let each = |&(order, stored, shown): &(ChannelOrder, &[usize], [usize; 4])| {
        let (mut case, mut answer, is_read) =
            (case.clone(), answer.clone(), case.name.starts_with("read"));
        let [
            Argument::Opaque(Opaque::Image(
                element,
                texels,
                shape @ ImageShape {
                    order: ChannelOrder::Rgba,
                    ..
                },
                _,
            )),
            Argument::Buffer(values, _),
            _,
        ] = &mut case.trial.arguments[..]
        else {
            return None;
        };
        (shape.order, *texels, answer[0]) = (
            order,
            picked(*element, texels, stored),
            picked(*element, &answer[0], stored),
        );
        if is_read {
            answer[1] = picked(*values, &answer[1], &shown);
        }
        case.name += &format!(" as {order:?}");
        Some((case, answer))
    };
    let is_move = case.name.starts_with("read") || case.name.starts_with("write");
    NARROW_ORDERS
        .iter()
        .filter(|_| is_move)
        .filter_map(each)
        .collect()
}

/// PoCL has no packed channels and no sRGB, so their answers are OpenCL's formulas. A write of what
/// a texel shows must give that texel.
fn by_formula() -> Vec<(Case, Buffers)> {
    use {ChannelOrder::*, ChannelType::*};
    let mut cases = Vec::new();
    for (order, channel_type, fields) in [
        (Rgb, Unorm565, [(11, 5), (5, 6), (0, 5), (0, 0)]),
        (Rgb, Unorm555, [(10, 5), (5, 5), (0, 5), (0, 0)]),
        (Rgb, Unorm101010, [(20, 10), (10, 10), (0, 10), (0, 0)]),
        (Srgba, Unorm8, [(0, 8), (8, 8), (16, 8), (24, 8)]),
    ] {
        let shape = ImageShape {
            size: [8, 8, 1],
            ..shape(Geometry::D2, order, channel_type)
        };
        let (bits, mut random) = (
            fields.iter().map(|field| field.1).sum::<u32>(),
            Random::new(3),
        );
        let words = Vec::from_iter((0..ITEMS).map(|_| random.below(1 << bits)));
        let shown = |word: u64| {
            fields.map(|(start, bits)| {
                match (word >> start & ((1 << bits) - 1)) as f64 / f64::from((1 << bits) - 1) {
                    _ if bits == 0 => 1.0,
                    linear if order == Rgb || start == 24 => linear,
                    dark if dark <= 0.04045 => dark / 12.92,
                    light => ((light + 0.055) / 1.055).powf(2.4),
                }
            })
        };
        let values = Element::F32.pack(
            words
                .iter()
                .flat_map(|&word| shown(word))
                .map(|value| Element::F32.encode(value)),
        );
        let texels = Element::Unsigned(bits.div_ceil(16) as u8 * 2).pack(words);
        for (place, mut case) in moves(shape).into_iter().enumerate() {
            let answer = vec![
                texels.clone(),
                values.clone(),
                case.trial.buffers().last().unwrap().1.to_vec(),
            ];
            match &mut case.trial.arguments[place] {
                Argument::Opaque(Opaque::Image(_, given, ..)) | Argument::Buffer(_, given) => {
                    given.clone_from(&answer[place])
                }
                _ => unreachable!("a move starts with an image and a buffer"),
            }
            cases.push((Case { steps: 0, ..case }, answer));
        }
    }
    cases
}

fn cases() -> Vec<Case> {
    use {ChannelOrder::*, ChannelType::*, Geometry::*};
    let exact = |name: String, trial| Case {
        name,
        trial,
        distance: 0.0,
        steps: 0,
    };
    let mut cases = Vec::new();
    let whole = ChannelType::ALL
        .iter()
        .filter(|it| !matches!(it, Unorm555 | Unorm565 | Unorm101010));
    for (order, &channel_type) in
        whole.flat_map(|it| [Rgba, Bgra, Argb, R, A].map(|order| (order, it)))
    {
        let shape = shape(D2, order, channel_type);
        cases.extend(moves(shape).into_iter().filter(|_| order.channels() == 4));
        cases.push(exact(
            format!("format {shape:?}"),
            start("format", shape).zeros(Element::I32, 2),
        ));
    }
    for &geometry in Geometry::ALL {
        for shape in [
            shape(geometry, Rgba, F32),
            shape(geometry, A, Unorm8),
            shape(geometry, Bgra, Unorm8),
        ] {
            cases.extend(moves(shape));
            for sampler in samplers().filter(|_| geometry != Buffer) {
                let case = sampled(&format!("sample_{}", geometry.name()), shape, sampler);
                cases.push(Case {
                    trial: case.trial.opaque(Opaque::Sampler(sampler)),
                    ..case
                });
            }
        }
    }
    for addressing in [Addressing::ClampToEdge, Addressing::Clamp] {
        let places = (0..4 * ITEMS).map(|index| (index * 7 % 17) as f64 - 3.0);
        let trial = start("sample_integers", shape(D2, Rgba, U16))
            .zeros(Element::I32, 4 * ITEMS)
            .numbers(Element::I32, places);
        cases.push(exact(
            format!("integers {addressing:?}"),
            trial.opaque(Opaque::Sampler(Sampler {
                addressing,
                ..Sampler::PLAIN
            })),
        ));
    }
    cases.push(sampled(
        "constants",
        shape(D2, Rgba, F32),
        Sampler {
            is_linear: true,
            ..Sampler::PLAIN
        },
    ));
    let images = [D1, D1Array, D2, D2Array, D3]
        .map(|geometry| image(shape(geometry, Rgba, F32), Sampler::PLAIN));
    let sizes = Trial::new("sizes", [1; 3], [1; 3]).zeros(Element::I32, 13);
    cases.push(exact(
        "sizes".into(),
        images.into_iter().fold(sizes, Trial::opaque),
    ));
    cases
}

impl Case {
    fn check(&self, device: &mut Device, expected: &Buffers) -> Result<(), String> {
        let found = self.trial.run(device)?;
        for (place, (element, _)) in self.trial.buffers().enumerate() {
            let is_close = |&(a, b): &(u64, u64)| match (element, place) {
                (Element::F32, 1) => (element.number(a) - element.number(b)).abs() <= self.distance,
                _ => element.ordinal(a).abs_diff(element.ordinal(b)) <= self.steps.into(),
            };
            let pairs = element
                .unpack(&expected[place])
                .zip(element.unpack(&found[place]));
            if let Some((index, (a, b))) = pairs.enumerate().find(|(_, pair)| !is_close(pair)) {
                return Err(format!(
                    "argument {place}[{index}] is {}, not {}",
                    element.show(b),
                    element.show(a)
                ));
            }
        }
        Ok(())
    }
}

#[test]
#[ignore = "needs PoCL, clang and ROCm's device libraries"]
fn formats_addressing_and_filters_agree_with_pocl() {
    let cases = cases();
    let answers = pocl::run(
        SOURCE,
        &Vec::from_iter(cases.iter().map(|case| case.trial.clone())),
    );
    let mut judged = Vec::from_iter(
        cases
            .into_iter()
            .zip(answers)
            .filter_map(|(case, answer)| Some((case, answer?))),
    );
    let direct = judged.len();
    judged.extend(Vec::from_iter(
        judged
            .iter()
            .flat_map(|(case, answer)| narrowed(case, answer)),
    ));
    judged.extend(by_formula());
    println!(
        "PoCL answers {direct} launches, and {} follow from those or from formulas",
        judged.len() - direct
    );
    assert!(direct >= 350);
    suite::check_all(
        &targets(),
        |&target| suite::label(target),
        |&target| {
            let mut failures = Vec::new();
            for (maker, code) in code_objects(SOURCE, target)? {
                let mut device = trial::load(&code)?;
                for (case, expected) in &judged {
                    match case.check(&mut device, expected) {
                        Ok(()) if maker == LLVM => judged::note_llvm(&code, &case.trial),
                        Ok(()) => {}
                        Err(_)
                            if case.trial.launch.kernel == "format"
                                && misreports_formats(&maker) => {}
                        Err(why) => failures.push(format!("{maker}: {}: {why}", case.name)),
                    }
                }
            }
            super::verdict(failures)
        },
    );
}

#[test]
#[ignore = "needs piglit, clang and ROCm's device libraries"]
fn piglit_passes() {
    let programs = piglit::image_programs();
    assert!(programs.len() >= 4);
    let items = Vec::from_iter(
        targets()
            .into_iter()
            .flat_map(|target| programs.iter().map(move |program| (program, target))),
    );
    let name = |(program, target): &(&piglit::Program, _)| {
        format!("{} on {}", program.name, suite::label(*target))
    };
    suite::check_all(
        &suite::sample(items, 8, name),
        name,
        |&(program, target)| {
            for (maker, code) in code_objects(&program.source, target)? {
                if program.name == "image-attributes" && misreports_formats(&maker) {
                    continue;
                }
                let mut device = trial::load(&code)?;
                for subtest in &program.subtests {
                    subtest
                        .run(&mut device, false)
                        .map_err(|why| format!("{maker}: {}: {why}", subtest.name))?;
                }
            }
            Ok(())
        },
    );
}
