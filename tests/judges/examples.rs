//! The builder's matrix product against the same algorithm from HIP through LLVM.

#[allow(dead_code, reason = "it has a `main`")]
#[path = "../../examples/matmul.rs"]
mod matmul;

use rgcn_tests::tools::CLANG;
use rgcn_tests::{llvm, suite};

#[test]
#[ignore = "needs LLVM 22"]
fn the_product_takes_no_more_cycles_than_from_hip() {
    for target in ["gfx942", "gfx1100", "gfx1201"].map(suite::target) {
        let processor = format!("--offload-arch={}", target.name());
        let hip = [
            "-xhip",
            "--cuda-device-only",
            "-nogpulib",
            "-nogpuinc",
            "-O3",
            &processor,
        ];
        let arguments = [&hip[..], &["--no-gpu-bundle-output", "-S", "-", "-o", "-"]].concat();
        let source = include_bytes!("../../examples/matmul.hip");
        let listing = llvm::cached_run(CLANG, &arguments, source).unwrap();
        let object = llvm::assemble(&String::from_utf8(listing).unwrap(), target).unwrap();
        let code = llvm::link(&object).unwrap();
        for sides in [[64, 64, 64], [128, 128, 512], [64, 64, 4096]] {
            let theirs = matmul::run(&code, target.wave_size(), sides).unwrap();
            let ours = matmul::cycles_on(target.into(), sides).unwrap();
            println!(
                "{} {sides:?}: {ours} cycles, and LLVM's {theirs}",
                target.name()
            );
            assert!(ours <= theirs);
        }
    }
}
