//! Compute shaders and OpenCL kernels, from several producers of SPIR-V, give results computed in
//! Rust.

use rgcn_sim::{Arg, Launch};
use rgcn_tests::builds::{self, Build};
use rgcn_tests::element::Element;
use rgcn_tests::shaders::{Case, Expected, GROUP, ITEMS, Item, Modules, glsl, opencl, wgsl};
use rgcn_tests::suite;
use rgcn_tests::trial::{self, Trial};

#[test]
#[ignore = "needs glslang and spirv-opt"]
fn glsl_gives_reference_results() {
    check(glsl::CASES, glsl::modules);
}

#[test]
#[ignore = "needs naga"]
fn wgsl_gives_reference_results() {
    check(wgsl::CASES, wgsl::modules);
}

#[test]
#[ignore = "needs clang 15 and 22, and llvm-spirv 15"]
fn opencl_gives_reference_results() {
    check(opencl::CASES, opencl::modules);
}

#[test]
#[ignore = "needs clang 15 and 22, and llvm-spirv 15"]
fn printf_prints_from_every_producer() {
    let source = r#"kernel void k(int n) {
        printf("%d %s %5.2f %c %v2hlf %#lx %v3hhu\n", n, "word", n / 4.f, 'x', (float2)(n, 0.5f), 1ul << 40, (uchar3)(1, n, 255));
        printf("done\n"); }"#;
    for (producer, module) in opencl::modules_of(source).unwrap() {
        let code = Build::O2.compile(&module, suite::target("gfx1100"));
        let mut device =
            trial::load(&code.unwrap_or_else(|why| panic!("{producer}: {why}"))).unwrap();
        device
            .launch(&Launch::new("k", [1; 3], [1; 3]).arg(7))
            .unwrap();
        let printed = String::from_utf8(device.printed()).unwrap();
        assert_eq!(
            printed, "7 word  1.75 x 7.000000,0.500000 0x10000000000 1,7,255\ndone\n",
            "{producer}"
        );
    }
}

#[test]
#[ignore = "needs clang 15 and 22, and llvm-spirv 15"]
fn noinline_is_honoured_from_every_producer() {
    let source = "__attribute__((noinline)) int twice(int x) { return 2 * x; }
        kernel void k(global int *o) { *o = twice(*o); }";
    for (producer, module) in opencl::modules_of(source).unwrap() {
        let device =
            trial::load(&Build::O2.compile(&module, suite::target("gfx900")).unwrap()).unwrap();
        assert!(
            device
                .object()
                .functions()
                .any(|function| function.name == "twice"),
            "{producer}"
        );
    }
}

#[test]
#[ignore = "needs clang 15 and 22, and llvm-spirv 15"]
fn missing_features_are_named() {
    let source = "kernel void k(global int *o) { enqueue_kernel(get_default_queue(), 0, ndrange_1D(1), ^{ *o = 1; }); }";
    for (producer, module) in opencl::modules_of(source).unwrap() {
        let error = Build::O2
            .compile(&module, suite::target("gfx900"))
            .unwrap_err();
        assert!(error.contains("device-side enqueue"), "{producer}: {error}");
    }
}

/// Runs each case, as each module that `translate` makes of it, on targets with and without a full
/// permute.
fn check(cases: &[Case], translate: fn(&Case) -> Result<Modules, String>) {
    let builds = [
        ("gfx900", Build::O2),
        ("gfx1100", Build::O0),
        ("gfx1100", Build::O2),
        ("gfx1100-wave64", Build::O2),
    ];
    let cases = suite::sample(cases.iter().collect(), 2, |case| case.name.to_owned());
    let counts = suite::check_all(
        &cases,
        |case| case.name.to_owned(),
        |case| {
            let modules = translate(case)?;
            let failures = Vec::from_iter(modules.iter().filter_map(|(producer, module)| {
                builds.into_iter().find_map(|(label, build)| {
                    let why = run(case, module, suite::target(label), build).err()?;
                    Some(format!("{producer}, {label} {build}: {why}"))
                })
            }));
            if failures.is_empty() {
                Ok(modules.len())
            } else {
                Err(failures.join("\n    "))
            }
        },
    );
    println!(
        "{} programs pass as {} modules",
        cases.len(),
        counts.iter().sum::<usize>()
    );
}

/// Adds the value of an argument after the first two buffers. Another buffer holds `a`, from the
/// word whose number is its own in an array of buffers.
fn other_argument(trial: Trial, argument: &rgcn::Argument, a: &[u32]) -> Trial {
    let element = argument
        .name
        .split(['[', ']'])
        .nth(1)
        .map_or(0, |index| index.parse().unwrap());
    match (argument.kind, argument.size) {
        (rgcn::ArgumentKind::Local { .. }, _) => trial.value(Arg::Local(4 * GROUP as u32)),
        (_, 4) => trial.value(4 * (ITEMS - element) as u32),
        (_, 8) => trial.bytes(
            Element::I32,
            a[element..]
                .iter()
                .flat_map(|word| word.to_le_bytes())
                .collect(),
        ),
        _ => trial.value(Arg::Bytes([3_u32, 5, 7, 11].map(u32::to_le_bytes).concat())),
    }
}

fn run(case: &Case, source: &[u8], target: rgcn_gpus::Target, build: Build) -> Result<(), String> {
    let mut options = build.options(target);
    options.specialization = vec![(1, 6), (2, 1)];
    let code = builds::code_object(source, &options)?;
    let kernel = &code.kernels()[0];
    let trial = Trial::new(&kernel.name, [2, 1, 1], [GROUP as u32, 1, 1])
        .noise(Element::I32, ITEMS)
        .zeros(Element::I32, ITEMS);
    let words = |bytes: &[u8]| {
        Vec::from_iter(
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|&word| u32::from_le_bytes(word)),
        )
    };
    let a = words(trial.buffers().next().expect("the input").1);
    let trial = kernel
        .arguments
        .iter()
        .skip(2)
        .fold(trial, |trial, argument| other_argument(trial, argument, &a));
    let found = words(&trial.run(&mut trial::load(code.bytes())?)?[1]);
    for (i, found) in found.into_iter().enumerate() {
        let item = Item {
            a: &a,
            i,
            l: i % GROUP,
            x: a[i],
            wave: target.wave_size() as usize,
        };
        match (case.expected, f64::from(f32::from_bits(found))) {
            (Expected::Word(expected), _) if expected(&item) == found => {}
            (Expected::Word(expected), _) => {
                return Err(format!("o[{i}] is {found:#x}, not {:#x}", expected(&item)));
            }
            (Expected::Float(expected), found)
                if (expected(&item) - found).abs() <= 1e-4 * (1.0 + found.abs()) => {}
            (Expected::Float(expected), found) => {
                return Err(format!("o[{i}] is {found}, not {}", expected(&item)));
            }
        }
    }
    Ok(())
}
