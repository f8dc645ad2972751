//! `llvm.amdgcn.image.*` and the formatted buffer intrinsics give what LLVM's code gives.

use super::opencl::image;
use rgcn_gpus::{Generation, Target};
use rgcn_sim::image::{Addressing, ChannelOrder, ChannelType, Geometry, ImageShape, Sampler};
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::trial::{self, Opaque, Trial};
use rgcn_tests::{llvm, suite};

const SIZE: [u32; 3] = [64, 4, 3];

struct Case {
    /// After `llvm.amdgcn.`.
    name: String,
    result: String,
    operands: String,
    geometry: Geometry,
    format: (ChannelOrder, ChannelType),
}

fn vector(lanes: u32, element: &str) -> String {
    if lanes == 1 {
        element.to_owned()
    } else {
        format!("<{lanes} x {element}>")
    }
}

fn list(ty: &str, names: &[&str]) -> String {
    names.iter().map(|name| format!("{ty} %{name}, ")).collect()
}

fn cases(target: Target) -> Vec<Case> {
    let mut cases = Vec::new();
    let dimensions: [(_, _, &[_], _); 5] = [
        ("1d", Geometry::D1, &["x"], 1),
        ("2d", Geometry::D2, &["x", "y"], 2),
        ("3d", Geometry::D3, &["x", "y", "z"], 3),
        ("1darray", Geometry::D1Array, &["x", "z"], 1),
        ("2darray", Geometry::D2Array, &["x", "y", "z"], 2),
    ];
    let (floats, word) = (
        (ChannelOrder::Rgba, ChannelType::F32),
        (ChannelOrder::R, ChannelType::I32),
    );
    for (dimension, geometry, names, axes) in dimensions {
        let mut add = |name: &str, result: &str, operands: String, format| {
            let (name, operands) = (
                format!("image.{name}.{dimension}"),
                operands + "i32 0, i32 0",
            );
            cases.push(Case {
                name,
                result: result.to_owned(),
                operands,
                geometry,
                format,
            });
        };
        let texel = list("i32", names);
        for (mask, element) in [
            (15_u32, "float"),
            (2, "float"),
            (13, "float"),
            (7, "half"),
            (9, "half"),
        ] {
            let ty = vector(mask.count_ones(), element);
            for (mip, level) in [("", ""), (".mip", "i32 %zero, ")] {
                let rest = format!("i32 {mask}, {texel}{level}<8 x i32> %image, ");
                add(&format!("load{mip}"), &ty, rest.clone(), floats);
                add(
                    &format!("store{mip}"),
                    "void",
                    format!("{ty} %data, {rest}"),
                    floats,
                );
            }
        }
        add(
            "getresinfo",
            "<4 x float>",
            "i32 15, i32 %zero, <8 x i32> %image, ".into(),
            floats,
        );
        for op in [
            "swap", "add", "sub", "smin", "umin", "smax", "umax", "and", "or", "xor", "inc", "dec",
            "cmpswap",
        ] {
            let expected = if op == "cmpswap" { "i32 %zero, " } else { "" };
            add(
                &format!("atomic.{op}"),
                "i32",
                format!("i32 %data, {expected}{texel}<8 x i32> %image, "),
                word,
            );
        }
        let float_atomics: &[_] = match target.generation() {
            Generation::Gfx7 | Generation::Gfx10 => &["fmin", "fmax"],
            Generation::Gfx12 => &["min.flt", "max.flt", "add.flt"],
            _ => &[],
        };
        for op in float_atomics {
            add(
                &format!("atomic.{op}"),
                "float",
                format!("float %data, {texel}<8 x i32> %image, "),
                (ChannelOrder::R, ChannelType::F32),
            );
        }
        let point = list("float", names).replace('%', "%f");
        let levels = [
            ("", String::new(), ""),
            (".lz", String::new(), ""),
            (".l", String::new(), "float %fy, "),
            (
                ".d",
                list("float", &["fz", "fy", "fx", "fx", "fy", "fz"][..2 * axes]),
                "",
            ),
        ];
        for (op, mask) in [("sample", 15), ("gather4", 4)] {
            for (level, before, after) in levels
                .iter()
                .filter(|level| op == "sample" || axes == 2 && level.0 != ".d")
            {
                for (c, reference) in [("", ""), (".c", "float %fz, ")] {
                    for (o, offsets) in [("", ""), (".o", "i32 16130, ")] {
                        let operands = format!(
                            "i32 {mask}, {offsets}{reference}{before}{point}{after}<8 x i32> %image, <4 x i32> %sampler, i1 false, "
                        );
                        add(
                            &format!("{op}{c}{level}{o}"),
                            "<4 x float>",
                            operands,
                            floats,
                        );
                    }
                }
            }
        }
    }
    for (kind, address) in [
        ("struct", "i32 %x, i32 0"),
        ("struct", "i32 %x, i32 %zero"),
        ("raw", "i32 %bytes"),
    ] {
        for ty in ["float", "half"]
            .into_iter()
            .flat_map(|element| [1, 2, 3, 4].map(|lanes| vector(lanes, element)))
        {
            let rest = format!("<4 x i32> %buffer, {address}, i32 0, i32 0");
            for (op, result, operands) in [
                ("load", &*ty, rest.clone()),
                ("store", "void", format!("{ty} %data, {rest}")),
            ] {
                let name = format!("{kind}.buffer.{op}.format");
                cases.push(Case {
                    name,
                    result: result.to_owned(),
                    operands,
                    geometry: Geometry::Buffer,
                    format: floats,
                });
            }
        }
    }
    // The simulator lacks gfx8's 16-bit channels, CDNA 2 has one sample, and gfx11 drops three gathers.
    let is_dropped = |name: &str| {
        target.generation() >= Generation::Gfx11
            && ["gather4.c.o.", "gather4.l.o.", "gather4.c.l.o."]
                .iter()
                .any(|it| name.contains(it))
    };
    let is_cdna2 = target.has(rgcn_gpus::Feature::Gfx90aInsts);
    cases.retain(|case| {
        let has_halves = format!("{}{}", case.result, case.operands).contains("half");
        let is_plain = case.name.matches('.').count() == 2 && !case.name.contains("gather");
        !(has_halves && target.generation() < Generation::Gfx9
            || is_dropped(&case.name)
            || is_cdna2 && case.operands.contains("%sampler") && !is_plain)
    });
    cases
}

impl Case {
    /// With `diverges`, odd lanes use a second image and sampler. Only some lanes of a result are read.
    fn kernel(&self, name: &str, diverges: bool) -> String {
        let Case {
            name: intrinsic,
            result,
            operands,
            ..
        } = self;
        let data = operands.split_once(" %data").map_or("i32", |(ty, _)| ty);
        let call = format!("call {result} @llvm.amdgcn.{intrinsic}({operands})");
        let finish = match &**result {
            "void" => call,
            "<4 x float>" if diverges => format!(
                "%r = {call}\n%s = shufflevector {result} %r, {result} poison, <2 x i32> <i32 3, i32 1>\nstore <2 x float> %s, ptr addrspace(1) %slot"
            ),
            _ => format!("%r = {call}\nstore {result} %r, ptr addrspace(1) %slot"),
        };
        let odd = if diverges { "%odd" } else { "false" };
        format!(
            "define amdgpu_kernel void @{name}(ptr addrspace(1) %o, ptr addrspace(4) %a, ptr addrspace(4) %b, ptr addrspace(4) %s0, ptr addrspace(4) %s1, i32 %zero) {{
            %x = call i32 @llvm.amdgcn.workitem.id.x()\n%y = and i32 %x, 3\n%z = urem i32 %x, 3\n%odd = trunc i32 %x to i1\n%bytes = and i32 %x, 48
            %wide = uitofp i32 %x to float\n%fx = fmul float %wide, 0x3F93000000000000\n%fy = fsub float 1.0, %fx\n%fz = fmul float %fx, %fx
            %m = select i1 {odd}, ptr addrspace(4) %b, ptr addrspace(4) %a\n%n = select i1 {odd}, ptr addrspace(4) %s1, ptr addrspace(4) %s0
            %image = load <8 x i32>, ptr addrspace(4) %m\n%buffer = load <4 x i32>, ptr addrspace(4) %m\n%sampler = load <4 x i32>, ptr addrspace(4) %n
            %slot = getelementptr <4 x float>, ptr addrspace(1) %o, i32 %x\n%data = load {data}, ptr addrspace(1) %slot
            {finish}\nret void\n}}\n"
        )
    }

    fn trial(&self, name: &str) -> Trial {
        let ([width, height, depth], (order, channel_type), geometry) =
            (SIZE, self.format, self.geometry);
        let size = match geometry {
            Geometry::D1 | Geometry::Buffer => [width, 1, 1],
            Geometry::D2 => [width, height, 1],
            Geometry::D1Array => [width, 1, depth],
            _ => SIZE,
        };
        let shapes = [size, [width + 1, size[1], size[2]]].map(|size| ImageShape {
            geometry,
            order,
            channel_type,
            size,
        });
        let samplers = [Addressing::Repeat, Addressing::Clamp].map(|addressing| Sampler {
            is_normalized: true,
            addressing,
            is_linear: true,
        });
        let opaque = shapes
            .map(|shape| image(shape, Sampler::PLAIN))
            .into_iter()
            .chain(samplers.map(Opaque::Sampler));
        let trial = Trial::new(name, [1; 3], [width, 1, 1]).random(
            Element::F16,
            8 * width as usize,
            -2.0,
            2.0,
        );
        opaque.fold(trial, Trial::opaque).value(0_u32)
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn agree_with_llvm() {
    suite::check_all(
        &super::targets(),
        |&target| suite::label(target),
        |&target| {
            let all = cases(target);
            let items = all
                .iter()
                .flat_map(|case| [(case, false), (case, true)])
                .collect();
            let label = |(case, diverges): &(&Case, bool)| {
                format!(
                    "{} {} ({}) {diverges} {target}",
                    case.name, case.result, case.operands
                )
            };
            let items = suite::sample(items, 150, label);
            let ir = String::from_iter(
                items
                    .iter()
                    .enumerate()
                    .map(|(index, (case, diverges))| case.kernel(&format!("k{index}"), *diverges)),
            );
            // The simulator takes at most four scattered registers for an address.
            let reference = llvm::link(&llvm::llc(
                ir.as_bytes(),
                target,
                &["-filetype=obj", "-amdgpu-nsa-threshold=99"],
            )?)?;
            let (mut theirs, mut failures) = (trial::load(&reference)?, Vec::new());
            for build in Build::selected() {
                let mut ours = trial::load(&build.compile(ir.as_bytes(), target)?)?;
                for (index, item) in items.iter().enumerate() {
                    let trial = item.0.trial(&format!("k{index}"));
                    let expected = trial
                        .run(&mut theirs)
                        .map_err(|why| format!("LLVM's code: {why}"));
                    match expected.and_then(|expected| Ok(expected == trial.run(&mut ours)?)) {
                        Ok(true) => {}
                        outcome => failures.push(format!("{build}: {}: {outcome:?}", label(item))),
                    }
                }
            }
            super::verdict(failures)
        },
    );
}
