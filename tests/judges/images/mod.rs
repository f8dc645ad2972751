//! Images, samplers and pipes.
//!
//! The simulator answers to PoCL and piglit, with LLVM's code and ROCm's library between them. rgcn's
//! code must then give the same answers.

mod arguments;
mod intrinsics;
mod opencl;
mod pipes;
mod pocl;
mod vulkan;

use rgcn_gpus::Target;
use rgcn_tests::builds::Build;
use rgcn_tests::shaders::opencl::modules_of;
use rgcn_tests::tools::CLANG;
use rgcn_tests::{llvm, paths, suite};

/// A code object, and who made it from what.
type Made = (String, Vec<u8>);

/// The name of LLVM's code among them.
const LLVM: &str = "LLVM";

/// clang 22's own SPIR-V forgets to turn SPIR-V's number for a type of channel into OpenCL's.
fn misreports_formats(maker: &str) -> bool {
    maker.starts_with("clang 22's SPIR-V")
}

/// One of each layout of descriptors and encoding of instructions.
fn targets() -> Vec<Target> {
    let mut targets = suite::targets(&["gfx803", "gfx900", "gfx1030", "gfx1100", "gfx1201"]);
    targets.retain(|target| target.has(rgcn_gpus::Feature::Images));
    targets
}

/// clang's IR for the target, with or without ROCm's libraries linked in.
fn clang(source: &str, target: Target, links_rocm: bool) -> Result<Vec<u8>, String> {
    let library = paths::device_library("opencl");
    let libraries = match links_rocm {
        true => format!(
            "--rocm-device-lib-path={}",
            library.parent().expect("a folder").display()
        ),
        false => "-nogpulib".to_owned(),
    };
    let processor = format!("-mcpu={}", target.name());
    let waves = if target.is_wave64() {
        "-mwavefrontsize64"
    } else {
        "-w"
    };
    let arguments = [
        "-x",
        "cl",
        "-cl-std=CL2.0",
        "-target",
        llvm::TRIPLE,
        &processor,
        waves,
        &libraries,
        "-O2",
        "-w",
        "-S",
        "-emit-llvm",
        "-o",
        "-",
        "-",
    ];
    let ir = llvm::cached_run(CLANG, &arguments, source.as_bytes())?;
    Ok(llvm::without_kernel_twins(&String::from_utf8_lossy(&ir)).into_bytes())
}

/// LLVM's code for OpenCL C, and then rgcn's by every way in.
fn code_objects(source: &str, target: Target) -> Result<Vec<Made>, String> {
    let (linked, bare) = (clang(source, target, true)?, clang(source, target, false)?);
    let mut modules = vec![("ROCm's library".to_owned(), linked.clone(), Build::O2)];
    modules.extend(
        Build::selected()
            .into_iter()
            .map(|build| ("amdgcn".to_owned(), bare.clone(), build)),
    );
    let portable = suite::sample(modules_of(source)?, 2, |(name, _)| {
        format!("{name} {target}")
    });
    modules.extend(
        portable
            .into_iter()
            .map(|(name, module)| (name, module, Build::O2)),
    );
    let mut made = vec![(LLVM.to_owned(), llvm::code_object(&linked, target)?)];
    for (name, module, build) in modules {
        let name = format!("{name}, {build}");
        let code = build
            .compile(&module, target)
            .map_err(|why| format!("{name}: {why}"))?;
        made.push((name, code));
    }
    Ok(made)
}

fn verdict(failures: Vec<String>) -> Result<(), String> {
    match failures.len() {
        0 => Ok(()),
        count => Err(format!(
            "{count} fail:\n{}",
            failures[..count.min(20)].join("\n")
        )),
    }
}
