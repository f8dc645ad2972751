//! Calls against LLVM's: in one code object with it, and in HIP programs of our own.

mod hip;
mod registers;
mod signatures;

use rgcn::{Compiler, Source};
use rgcn_gpus::Target;
use rgcn_sim::{CodeObject, Device};
use rgcn_tests::builds::Build;
use rgcn_tests::{llvm, suite, trial};

fn targets() -> Vec<Target> {
    suite::targets(&["gfx900", "gfx942", "gfx1100"])
}

/// A relocatable object: rgcn's in this build, or else LLVM's.
fn object(ir: &str, build: Option<Build>, target: Target) -> Result<Vec<u8>, String> {
    // The two compilers have different defaults, and a linker takes only one version.
    let ir = &format!(
        "{ir}!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 600}}\n"
    );
    match build {
        Some(build) => Compiler::new()
            .relocatable(Source::new(ir), &build.options(target))
            .map_err(|error| error.to_string()),
        None => llvm::llc(ir.as_bytes(), target, &["-filetype=obj"]),
    }
}

/// Links and loads, if the static checker finds no more than the two rules broken that LLVM's own
/// code breaks.
fn load(objects: &[&[u8]]) -> Result<Device, String> {
    let linked = llvm::link_all(objects)?;
    let object = CodeObject::parse(&linked).map_err(|error| error.to_string())?;
    let is_llvms = |rule| {
        matches!(
            rule,
            rgcn_check::Rule::LongClauseReplay | rgcn_check::Rule::SgprAcrossCall
        )
    };
    match rgcn_check::check(&object)
        .findings
        .iter()
        .find(|finding| !is_llvms(finding.rule))
    {
        Some(finding) => Err(finding.describe(&object)),
        None => trial::load(&linked),
    }
}

/// The constraints that clobber these registers.
fn clobbers(file: char, indices: impl Iterator<Item = u32>) -> String {
    indices
        .map(|index| format!("~{{{file}{index}}}"))
        .collect::<Vec<_>>()
        .join(",")
}

#[test]
#[ignore = "needs LLVM 22"]
fn a_weak_function_gives_way_to_one_that_needs_more() {
    let weak = "define weak i32 @f(i32 %x) {\nret i32 %x\n}\n\
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {\n%r = call i32 @f(i32 7)\n\
        store i32 %r, ptr addrspace(1) %out\nret void\n}\n";
    let strong = "define i32 @f(i32 %x) {\ncall void asm sideeffect \"v_mov_b32 v55, 0\", \"~{v55}\"()\n\
        %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()\n%field = getelementptr i8, ptr addrspace(4) %packet, i64 12\n\
        %grid = load i32, ptr addrspace(4) %field\n%r = add i32 %x, %grid\nret i32 %r\n}\n";
    for target in targets() {
        let [weak, strong] = [(weak, Some(Build::O2)), (strong, None)]
            .map(|(ir, build)| object(ir, build, target).unwrap());
        for (objects, expected) in [(&[&weak[..]][..], 7_u32), (&[&weak, &strong], 10)] {
            let mut device = load(objects).unwrap();
            let out = device.alloc(&[0; 4]);
            device
                .launch(&rgcn_sim::Launch::new("k", [3, 1, 1], [3, 1, 1]).arg(out))
                .unwrap();
            assert_eq!(device.read(out), expected.to_le_bytes());
        }
    }
}
