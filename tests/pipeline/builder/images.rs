//! Images and samplers.

use super::{GLOBAL, run_on};
use rgcn::builder::{AtomicOp, Axis, ImageAccess, ImageShape, Module, Type};
use rgcn_sim::image::{self, ChannelOrder, ChannelType, Geometry, Sampler};
use rgcn_tests::element::Element;
use rgcn_tests::trial::{Opaque, Trial};

#[test]
fn images_are_read_sampled_gathered_written_and_updated() {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    let source = k.image_parameter("source", ImageShape::D2, ImageAccess::Read);
    let copy = k.image_parameter("copy", ImageShape::D2, ImageAccess::Write);
    let counts = k.image_parameter("counts", ImageShape::D1, ImageAccess::ReadWrite);
    let (sampler, out) = (k.sampler_parameter("sampler"), k.parameter("out", GLOBAL));
    let [x, y] = [Axis::X, Axis::Y].map(|axis| k.work_item_id(axis));
    let (place, first_level) = (k.vector(&[x, y]), k.zero(Type::I32));
    let texel = k.read_image(Type::F32, source.at_level(first_level), place);
    let doubled = k.fmul(texel, 2);
    k.write_image(copy, place, doubled);
    k.image_atomic(AtomicOp::Add, counts, x, y);

    // The corner of four texels.
    let corner = k.splat(Type::F32.vector(2), 2.0);
    let mean = k.sample_image(Type::F32, source, sampler, corner);
    let (four, size) = (
        k.gather_image(Type::F32.vector(4), source, sampler, corner, 0),
        k.image_size(source),
    );
    let size = k.unsigned_to_float(Type::F32.vector(2), size);
    let results = k.vector(&[mean, four, size]);
    k.store(out, results);
    k.finish().unwrap();

    let numbers = |element: Element, numbers: &[f64]| {
        element.pack(numbers.iter().map(|&it| element.encode(it)))
    };
    let ramp = |factor| {
        numbers(
            Element::F32,
            &Vec::from_iter((0..32).map(|it| f64::from(it * factor))),
        )
    };
    let shape = |geometry, channel_type, height| image::ImageShape {
        geometry,
        order: ChannelOrder::R,
        channel_type,
        size: [8, height, 1],
    };
    let (plane, line) = (
        shape(Geometry::D2, ChannelType::F32, 4),
        shape(Geometry::D1, ChannelType::U32, 1),
    );
    let linear = Sampler {
        is_linear: true,
        ..Sampler::PLAIN
    };
    let trial = Trial::new("k", [1; 3], [8, 4, 1])
        .opaque(Opaque::Image(Element::F32, ramp(1), plane, linear))
        .opaque(Opaque::Image(Element::F32, ramp(0), plane, linear))
        .opaque(Opaque::Image(Element::I32, vec![0; 32], line, linear))
        .opaque(Opaque::Sampler(linear))
        .zeros(Element::F32, 7);
    let results = numbers(Element::F32, &[13.5, 17.0, 18.0, 10.0, 9.0, 8.0, 4.0]);
    let wanted = [ramp(1), ramp(2), numbers(Element::I32, &[6.0; 8]), results];
    run_on(
        &["gfx803", "gfx900", "gfx1100", "gfx1201"],
        &module,
        &trial,
        |found, _, label| {
            assert_eq!(found, wanted, "{label}");
        },
    );
}
