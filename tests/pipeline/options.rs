//! Each option has its effect, and the result describes its kernels.

use rgcn::{
    ArgumentKind, CodeObject, Compiler, Denormals, FpContract, Launch, Library, OptLevel, Options,
    Source,
};
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{kernels, shapes, suite};
use xxhash_rust::xxh3::Xxh3;

fn options(target: &str) -> Options {
    Build::O2.options(suite::target(target))
}

fn compile(ir: &str, options: &Options) -> CodeObject {
    Compiler::new().compile(Source::new(ir), options).unwrap()
}

/// `a * a + c`, with these flags on both operations.
fn multiply_add(flags: &str, a: f32, c: f32, options: &Options) -> f32 {
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %c) {{
           %product = fmul {flags} float %a, %a
           %sum = fadd {flags} float %product, %c
           store float %sum, ptr addrspace(1) %out
           ret void
         }}"
    );
    let trial = Trial::new("k", [1; 3], [1; 3])
        .zeros(Element::F32, 1)
        .values([a, c]);
    let result = trial
        .run(&mut trial::load(compile(&ir, options).bytes()).unwrap())
        .unwrap();
    f32::from_le_bytes(result[0][..].try_into().unwrap())
}

#[test]
fn contraction_decides_whether_a_product_is_rounded() {
    let a = 1.0 + f32::EPSILON;
    let cases = [
        (FpContract::Off, "contract", false),
        (FpContract::On, "", false),
        (FpContract::On, "contract", true),
        (FpContract::Fast, "", true),
    ];
    for (mode, flags, is_fused) in cases {
        let mut options = options("gfx1100");
        options.fp_contract = mode;
        assert_eq!(
            multiply_add(flags, a, -(a * a), &options) != 0.0,
            is_fused,
            "{mode:?} {flags}"
        );
    }
}

#[test]
fn denormals_are_flushed_on_request() {
    let mut options = options("gfx900");
    assert_eq!(multiply_add("", 1e-20, 0.0, &options), 1e-20 * 1e-20);
    options.f32_denormals = Some(Denormals::Flush);
    assert_eq!(multiply_add("", 1e-20, 0.0, &options), 0.0);
}

fn shape(name: &str, size: usize) -> String {
    (shapes::named(name).generate)(size)
}

#[test]
fn a_least_number_of_waves_caps_the_registers() {
    let (ir, mut options) = (shape("live-values", 600), options("gfx900"));
    assert!(compile(&ir, &options).kernels()[0].occupancy < 8);
    options.min_waves = Some(8);
    let capped = &compile(&ir, &options).kernels()[0].clone();
    assert!(capped.occupancy >= 8 && capped.vgprs <= 32, "{capped:?}");
}

#[test]
fn threads_change_neither_the_bytes_nor_the_error() {
    let (ir, mut options) = (shape("many-kernels", 8000), options("gfx900"));
    let bad = ir.replace(
        "%v9 = xor i32 %s8, %m8",
        "%v9 = call i32 @llvm.amdgcn.permlane64(i32 %m8)",
    );
    let (alone, error) = (
        compile(&ir, &options),
        Compiler::new()
            .compile(Source::new(&bad), &options)
            .unwrap_err(),
    );
    options.threads = 3;
    assert_eq!(compile(&ir, &options), alone);
    assert_eq!(
        Compiler::new().compile(Source::new(&bad), &options),
        Err(error)
    );
}

#[test]
fn every_shape_of_the_growth_benchmark_compiles() {
    suite::check_all(
        &shapes::ALL,
        |shape| shape.name.to_owned(),
        |shape| Build::O2.compile((shape.generate)(1000).as_bytes(), suite::target("gfx1100")),
    );
}

#[test]
fn the_fingerprint_follows_whatever_changes_the_code() {
    let changes: [fn(&mut Options); 10] = [
        |_| {},
        |options| options.target = "gfx1101".parse().unwrap(),
        |options| options.target = options.target.with_attributes("+cumode").unwrap(),
        |options| options.opt_level = OptLevel::O0,
        |options| options.fp_contract = FpContract::Fast,
        |options| options.min_waves = Some(4),
        |options| options.dynamic_lds = 1024,
        |options| options.all_kernels = true,
        |options| options.libraries.push(Library::new("; one")),
        |options| options.libraries.push(Library::new("; two")),
    ];
    let fingerprint = |change: fn(&mut Options)| {
        let mut changed = options("gfx1100");
        change(&mut changed);
        changed.fingerprint()
    };
    assert_eq!(
        std::collections::HashSet::from(changes.map(fingerprint)).len(),
        changes.len()
    );
    assert_eq!(
        fingerprint(|options| options.threads = 8),
        fingerprint(|_| {})
    );
}

#[test]
fn the_fingerprint_follows_the_code_generator() {
    let kernels = kernels::all().into_iter().map(|kernel| kernel.ir);
    let sources: Vec<_> = kernels
        .chain(shapes::ALL.map(|shape| (shape.generate)(200)))
        .collect();
    let mut hasher = Xxh3::new();
    for target in suite::all_targets() {
        for opt_level in [OptLevel::O0, OptLevel::O2] {
            let mut options = Options::new(target.into());
            options.opt_level = opt_level;
            for source in &sources {
                hasher.update(compile(source, &options).bytes());
            }
        }
    }
    let digest = format!("{:08x}", hasher.digest() as u32);
    assert!(
        options("gfx1100").fingerprint().contains(&digest),
        "the code has changed, so set CODE_DIGEST in src/options.rs to \"{digest}\""
    );
}

/// The simulator packs arguments from the metadata, as a runtime does, and the kernel copies them
/// out.
#[test]
fn packed_arguments_are_those_that_a_runtime_packs() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out, i16 %x, ptr addrspace(3) align 8 %shared) {
        %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
        call void @llvm.memcpy.p1.p4.i32(ptr addrspace(1) %out, ptr addrspace(4) %hidden, i32 24, i1 false)
        %to = getelementptr i8, ptr addrspace(1) %out, i32 40
        %from = getelementptr i8, ptr addrspace(4) %hidden, i32 40
        call void @llvm.memcpy.p1.p4.i32(ptr addrspace(1) %to, ptr addrspace(4) %from, i32 26, i1 false)
        ret void
      }";
    let compiled = compile(ir, &options("gfx1100"));
    let kernel = compiled.kernel("k").unwrap();
    let layout: Vec<_> = kernel
        .arguments
        .iter()
        .map(|argument| (argument.offset, argument.size, argument.kind))
        .collect();
    assert_eq!(
        layout,
        [
            (0, 8, ArgumentKind::Buffer),
            (8, 2, ArgumentKind::Value),
            (12, 4, ArgumentKind::Local { align: 8 })
        ]
    );

    let mut launch = Launch::new([10, 7, 1], [4, 3, 1]);
    launch.global_offset = [5, 6, 0];
    let mut trial = Trial::of(rgcn_sim::Launch::new(
        "k",
        launch.grid,
        launch.work_group_size,
    ));
    trial.launch.global_offset = launch.global_offset;
    let trial = trial
        .zeros(Element::U8, 66)
        .value(1u16)
        .value(rgcn_sim::Arg::Local(8));
    let copied = trial
        .run(&mut trial::load(compiled.bytes()).unwrap())
        .unwrap();
    let values: [&[u8]; 3] = [&[1; 8], &[2; 2], &[3; 4]];
    let packed = kernel.pack_arguments(&values, &launch).unwrap();
    assert_eq!(
        packed[..16],
        [1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 0, 0, 3, 3, 3, 3]
    );
    assert_eq!(packed[16..16 + 66], copied[0]);

    assert!(kernel.pack_arguments(&values[..2], &launch).is_err());
    assert!(kernel.pack_arguments(&[values[0]; 3], &launch).is_err());
    assert!(
        kernel
            .pack_arguments(&values, &Launch::new([1; 3], [0, 1, 1]))
            .is_err()
    );
}

#[test]
fn no_option_fuses_constrained_operations() {
    let mode = r#"metadata !"round.tonearest", metadata !"fpexcept.strict""#;
    let ir = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, float %a, float %c) strictfp {{
           %product = call float @llvm.experimental.constrained.fmul.f32(float %a, float %a, {mode})
           %sum = call float @llvm.experimental.constrained.fadd.f32(float %product, float %c, {mode})
           store float %sum, ptr addrspace(1) %out
           ret void
         }}"
    );
    let mut options = options("gfx1100");
    options.fp_contract = FpContract::Fast;
    let listing = Compiler::new()
        .assembly(Source::new(&ir), &options)
        .unwrap();
    assert!(
        listing.contains("v_mul_f32") && !listing.contains("v_fma"),
        "{listing}"
    );
}
