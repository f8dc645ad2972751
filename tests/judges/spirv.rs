//! piglit's kernels pass as `spir64` IR and as SPIR-V, with no library linked.

use rgcn_tests::builds::{self, Build};
use rgcn_tests::piglit::{self, Program};
use rgcn_tests::tools::LLVM_SPIRV;
use rgcn_tests::{llvm, suite, trial};

/// The subtests that LLVM's code passes, and those of them that ran as IR and as SPIR-V.
fn run(program: &Program, target: rgcn_gpus::Target) -> Result<[usize; 3], String> {
    let Ok(mut theirs) = program
        .llvm_code_object(target)
        .and_then(|object| trial::load(&object))
    else {
        return Ok([0; 3]);
    };
    let calibrated: Vec<_> = program
        .subtests
        .iter()
        .filter(|subtest| subtest.run(&mut theirs, false).is_ok())
        .collect();
    // clang refuses the tests that have AMDGPU's own assembly, and the translator a few more.
    let bitcode = program.typed_bitcode("spir64", "-O2").ok();
    let spirv = bitcode
        .as_ref()
        .and_then(|bitcode| llvm::cached_run(LLVM_SPIRV, &["-o", "-"], bitcode).ok());
    // For SPIR, clang leaves this option to the runtime.
    let mut options = Build::O2.options(target);
    if program
        .build_options
        .iter()
        .any(|option| option == "-cl-denorms-are-zero")
    {
        options.f32_denormals = Some(rgcn::Denormals::Flush);
    }
    let mut counts = [calibrated.len(), 0, 0];
    for (index, (form, source)) in [("spir64", bitcode), ("SPIR-V", spirv)]
        .into_iter()
        .enumerate()
    {
        let Some(source) = source else {
            println!(
                "{} is left out as {form}, with {} subtests",
                program.name,
                calibrated.len()
            );
            continue;
        };
        let mut ours = trial::load(
            &builds::compile(&source, &options).map_err(|why| format!("{form}: {why}"))?,
        )?;
        for subtest in &calibrated {
            subtest
                .run(&mut ours, false)
                .map_err(|why| format!("{form}: {}: {why}", subtest.kernel))?;
        }
        counts[index + 1] = calibrated.len();
    }
    Ok(counts)
}

#[test]
#[ignore = "needs piglit, clang 15 and 22, llvm-spirv 15 and libclc"]
fn piglit_passes_without_a_library() {
    let programs = suite::sample(piglit::programs(), 3, |program| program.name.clone());
    let labels = if suite::full() {
        &["gfx900", "gfx1100"][..]
    } else {
        &["gfx1100"]
    };
    for target in labels
        .iter()
        .map(|label| suite::target(label))
        .filter(|&target| suite::wants(target))
    {
        let counts = suite::check_all(
            &programs,
            |program| program.name.clone(),
            |program| run(program, target),
        );
        let [by_llvm, as_ir, as_spirv] =
            [0, 1, 2].map(|form| counts.iter().map(|counts| counts[form]).sum::<usize>());
        println!(
            "{}: of {by_llvm} subtests that LLVM passes, {as_ir} pass as spir64 and {as_spirv} as SPIR-V",
            target.name()
        );
        assert!(if suite::complete() {
            100 * as_spirv > 99 * by_llvm
        } else {
            2 * as_spirv > by_llvm
        });
    }
}
