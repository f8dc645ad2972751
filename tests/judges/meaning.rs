//! The cases in `tests/meaning` as bitcode, through a linker, and beside LLVM's code.

use rgcn::{CodeObjectVersion, Compiler, Source};
use rgcn_gpus::{Generation, Target};
use rgcn_sim::{Device, Launch};
use rgcn_tests::builds::Build;
use rgcn_tests::meaning::{self, Case};
use rgcn_tests::tools::LLVM_AS;
use rgcn_tests::{llvm, suite};

fn object(module: &[u8], target: Target) -> Result<Vec<u8>, String> {
    let mut options = Build::O2.options(target);
    options.code_object_version = Some(CodeObjectVersion::V6);
    Compiler::new()
        .relocatable(Source::new(module), &options)
        .map_err(|error| error.to_string())
}

/// Links the modules, of which LLVM compiles those whose bits are set in `by_llvm`.
fn linked(modules: &[Vec<u8>], by_llvm: u32, target: Target) -> Result<Vec<u8>, String> {
    let compile = |(module, index): (&Vec<u8>, u32)| match by_llvm >> index & 1 {
        0 => object(module, target),
        _ => llvm::llc(module, target, &["-filetype=obj"]),
    };
    let objects = modules
        .iter()
        .zip(0..)
        .map(compile)
        .collect::<Result<Vec<_>, _>>()?;
    llvm::link_all(&objects.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

fn check(case: &Case, target: Target) -> Result<(), String> {
    let judge = |how: &str, code| {
        case.judge(code)
            .map_err(|why| format!("{target}, {how}: {why}"))
    };
    let texts: Vec<Vec<u8>> = case
        .modules
        .iter()
        .map(|module| module.clone().into())
        .collect();
    if case.is_harmless_on_gfx12 && target.generation() == Generation::Gfx12 {
        return Build::O2.compile(&texts[0], target).map(drop);
    }
    if case.is_linked || case.expected.is_ok() {
        judge("linked", linked(&texts, 0, target))?;
    }
    if case.is_llvms_too && case.expected.is_ok() {
        for by_llvm in 1..1 << texts.len() {
            judge(
                &format!("with objects {by_llvm:b} by LLVM"),
                linked(&texts, by_llvm, target),
            )?;
        }
    }
    if !case.is_linked && case.expected.is_ok() {
        let listing = Compiler::new().assembly(Source::new(&texts[0]), &Build::O2.options(target));
        let assembled = llvm::assemble(&listing.map_err(|error| error.to_string())?, target)?;
        judge("from the listing", llvm::link(&assembled))?;
    }
    if !case.has_bitcode {
        return Ok(());
    }
    let assemble = |text: &Vec<u8>| llvm::cached_run(LLVM_AS, &["-o", "-"], text);
    match &texts.iter().map(assemble).collect::<Result<Vec<_>, _>>()?[..] {
        [whole] if !case.is_linked => judge("as bitcode", Build::O2.compile(whole, target)),
        modules => judge("as bitcode", linked(modules, 0, target)),
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn each_construct_means_what_it_does_to_llvm() {
    let targets = suite::targets(&["gfx1100"]);
    suite::check_all(
        &meaning::cases(),
        |case| case.name.clone(),
        |case| targets.iter().try_for_each(|&target| check(case, target)),
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn the_simulator_refuses_two_tables_of_printf_formats() {
    let case = meaning::cases()
        .into_iter()
        .find(|case| case.name == "the printf formats of two objects")
        .unwrap();
    let target = suite::target("gfx1100");
    // LLVM's object has a table, and no symbol to stop the linker with.
    let table = "!llvm.printf.fmts = !{!0}\n!0 = !{!\"1:0:other\"}\ndefine amdgpu_kernel void @l() {\nret void\n}\n";
    let modules = [case.modules[0].clone().into(), table.into()];
    let mut device = Device::load(&linked(&modules, 0b10, target).unwrap()).unwrap();
    let error = device
        .launch(&Launch::new("k", [1; 3], [1; 3]).arg(0_u64))
        .unwrap_err();
    assert!(
        error
            .to_string()
            .contains("several of the linked objects have `printf` formats"),
        "{error}"
    );
}
