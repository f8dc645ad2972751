//! What the operations on images become. `tests/judges/images` judges their results.

use rgcn::{Compiler, Source};
use rgcn_gpus::Target;
use rgcn_sim::CodeObject;
use rgcn_sim::image::{ChannelOrder, ChannelType, Geometry, ImageShape, Sampler};
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::trial::{self, Opaque, Trial};
use rgcn_tests::{forms, suite};

/// The sum of a sampled channel and a loaded one. Odd lanes load from `b`.
const KERNEL: &str = r#"rir 1
kernel @k(%a: ptr<constant> image type_name("image1d_t") readable, %b: ptr<constant>, %s: ptr<constant> sampler, %out: ptr<global>) enqueue_handle("k.handle") {
    %x: i32 = work_item_id x
    %at: f32 = utof %x
    %first: i32x8 = load align(4) invariant %a
    %sampler: i32x4 = load align(4) invariant %s
    %odd: i1 = trunc %x
    %own: ptr<constant> = select %odd, %b, %a
    %second: i32x8 = load align(4) invariant %own
    %loaded: f32x4 = image_load %second, %x channels(15) invariant
    %sampled: f32x4 = image_sample %first, %sampler, %at channels(15) invariant
    %green: f32 = extract %sampled lane(1)
    %alpha: f32 = extract %loaded lane(3)
    %sum: f32 = fadd %green, %alpha
    %bytes: i32 = shl %x, 2
    %offset: i64 = zext %bytes
    %to: ptr<global> = ptradd %out, %offset
    store %to, %sum
    return
}
"#;

fn listing(source: &str, target: Target) -> Result<String, String> {
    let listing =
        Compiler::new().assembly(Source::new(source.as_bytes()), &Build::O2.options(target));
    listing.map_err(|error| error.to_string())
}

fn run(code: &[u8]) -> Result<(), String> {
    let shape = ImageShape {
        geometry: Geometry::D1,
        order: ChannelOrder::Rgba,
        channel_type: ChannelType::F32,
        size: [8, 1, 1],
    };
    let image = |first: u32| {
        let texels =
            Element::F32.pack((first..first + 32).map(|number| Element::F32.encode(number.into())));
        Opaque::Image(Element::F32, texels, shape, Sampler::PLAIN)
    };
    let trial = Trial::new("k", [1; 3], [8, 1, 1])
        .opaque(image(0))
        .opaque(image(100))
        .opaque(Opaque::Sampler(Sampler::PLAIN));
    let results = trial.zeros(Element::F32, 8).run(&mut trial::load(code)?)?;
    let expected = (0..8).map(|x| Element::F32.encode(f64::from(8 * x + 4 + x % 2 * 100)));
    assert_eq!(results[2], Element::F32.pack(expected));
    Ok(())
}

#[test]
fn each_target_reads_only_the_used_channels_of_each_lanes_image() {
    for target in suite::all_targets() {
        if matches!(target.name(), "gfx942" | "gfx950") {
            assert!(
                listing(KERNEL, target)
                    .unwrap_err()
                    .contains("no hardware for images")
            );
            continue;
        }
        let kernel = match target.name() {
            "gfx90a" => KERNEL.replace("%at channels(15)", "%at channels(15) implicit_level"),
            _ => KERNEL.to_owned(),
        };
        let text = listing(&kernel, target).unwrap();
        assert!(
            text.contains("dmask:0x2") && text.contains("dmask:0x8"),
            "{text}"
        );
        run(&rgcn_asm::assemble(&text, target).unwrap()).unwrap();
        for build in Build::ALL.into_iter().chain(Build::RARE) {
            let code = build.compile(kernel.as_bytes(), target).unwrap();
            run(&code).unwrap();
            for inst in forms::instructions(&CodeObject::parse(&code).unwrap()) {
                let address = inst.srcs[0]
                    .reg()
                    .filter(|_| inst.opcode.name().starts_with("image_"));
                assert!(
                    address.is_none_or(|reg| u32::from(reg.index) % target.vgpr_alignment(2) == 0)
                );
            }
        }
    }
}

#[test]
fn the_text_form_keeps_images_and_declarations() {
    let mut module = rgcn_ir::Module::default();
    rgcn_ir::text::parse(KERNEL.as_bytes(), 0, &mut module).unwrap();
    let printed = rgcn_ir::text::print(&module);
    for words in [
        "image type_name(\"image1d_t\") readable",
        "enqueue_handle(\"k.handle\")",
        "channels(15) invariant",
    ] {
        assert!(printed.contains(words), "{printed}");
    }
    let short = KERNEL.replace("%sampler, %at", "%sampler");
    assert!(
        listing(&short, suite::target("gfx900"))
            .unwrap_err()
            .contains("image_sample")
    );
}

#[test]
fn a_sample_has_a_counter_of_its_own_on_gfx12() {
    let target = suite::target("gfx1201");
    let text = listing(KERNEL, target).unwrap();
    let broken =
        rgcn_asm::assemble(&text.replace("s_wait_samplecnt", "s_wait_loadcnt"), target).unwrap();
    assert!(
        !rgcn_check::check(&CodeObject::parse(&broken).unwrap())
            .findings
            .is_empty()
    );
    assert!(run(&broken).unwrap_err().contains("samplecnt"));
}
