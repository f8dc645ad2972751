//! The commonest `float` functions against ROCm's device library, as LLVM compiles it.

use rgcn_builtins::Math;
use rgcn_gpus::Target;
use rgcn_ir::Type;
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::tools::CLANG;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{llvm, paths, suite};
use std::path::Path;

/// How many instructions ours may execute for each of ROCm's.
const MOST: f64 = 1.1;

#[test]
#[ignore = "needs clang 22 and ROCm's device libraries"]
fn common_functions_are_as_short_as_rocms() {
    let library = paths::device_library("ocml");
    let names = ["exp", "log", "sin", "cos", "pow", "tanh", "erf"];
    let items = Vec::from_iter(
        ["gfx900", "gfx1100"]
            .into_iter()
            .flat_map(|target| names.map(|name| (name, suite::target(target)))),
    );
    suite::check_all(
        &items,
        |(name, target)| format!("{name} on {target}"),
        |&(name, target)| {
            let math = Math::from_name(name).unwrap();
            let ours = Build::O2.compile(super::kernel(math, Type::F32).as_bytes(), target)?;
            // One wave, whose lanes take both sides of any branch near 1.
            let low = if matches!(name, "log" | "pow") {
                0.01
            } else {
                -4.0
            };
            let mut trial =
                Trial::new("k", [1; 3], [256, 1, 1]).random(Element::F32, 4 * 256, low, 4.0);
            trial.launch.grid[0] = target.wave_size();
            let count = |object: &[u8]| {
                Ok::<_, String>(
                    trial
                        .run_in_place(&mut trial::load(object)?)?
                        .statistics
                        .instructions,
                )
            };
            let (ours, theirs) = (count(&ours)?, count(&rocm_kernel(math, target, &library)?)?);
            println!("{name} on {target}: {ours} instructions, and {theirs} with ROCm's library");
            if ours as f64 <= MOST * theirs as f64 {
                Ok(())
            } else {
                Err(format!("{ours} instructions against {theirs}"))
            }
        },
    );
}

/// The twin of [`super::kernel`], in OpenCL C.
fn rocm_kernel(math: Math, target: Target, library: &Path) -> Result<Vec<u8>, String> {
    let (params, args) = if math.signature(Type::F32).0.len() == 2 {
        ("float, float", "slot[0], slot[2]")
    } else {
        ("float", "slot[0]")
    };
    let source = format!(
        "float __ocml_{name}_f32({params});
        kernel __attribute__((reqd_work_group_size(256, 1, 1))) void k(global char *values) {{
            uint index = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
            global float *slot = (global float *)(values + index * 16);
            slot[0] = __ocml_{name}_f32({args});
        }}",
        name = math.name()
    );
    let version = format!("isa_version_{}", &target.name()[3..]);
    let controls = [
        &version,
        "daz_opt_off",
        "finite_only_off",
        "unsafe_math_off",
        "correctly_rounded_sqrt_on",
    ];
    let controls = controls.map(|control| library.with_file_name(format!("oclc_{control}.bc")));
    let files = std::iter::once(library).chain(controls.iter().map(AsRef::as_ref));
    let cpu = format!("-mcpu={}", target.name());
    let mut arguments = vec![
        "-x",
        "cl",
        "-target",
        llvm::TRIPLE,
        &cpu,
        "-nogpulib",
        "-O3",
        "-w",
        "-c",
        "-o",
        "-",
        "-",
    ];
    arguments.extend(files.flat_map(|file| {
        [
            "-Xclang",
            "-mlink-builtin-bitcode",
            "-Xclang",
            file.to_str().unwrap(),
        ]
    }));
    CLANG.run(&arguments, source.as_bytes())
}
