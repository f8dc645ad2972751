//! Kernels so large that the stages change their ways.

use rgcn::{CodeObject, Compiler, Options, Source};
use rgcn_gpus::Target;
use rgcn_tests::builds::{self, Build};
use rgcn_tests::element::Element;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{reference, shapes, suite};

/// A huge kernel `k`, and after it a small one.
fn module(shape: &str) -> String {
    let generate = shapes::named(shape).generate;
    generate(31_000) + &generate(50).replace("@k(", "@small(")
}

fn compare(ir: &str, target: Target, code: &CodeObject) -> Result<(), String> {
    let (module, mut device) = (
        reference::read(ir.as_bytes(), target, false)?,
        trial::load(code.bytes())?,
    );
    code.kernels().iter().try_for_each(|kernel| {
        let trial = Trial::new(&kernel.name, [1; 3], [8, 1, 1]);
        let trial = trial
            .zeros(Element::I32, 8)
            .noise(Element::I32, 8)
            .value(20);
        let expected = reference::run(&module, target, &trial, reference::Mode::default())?;
        trial.compare(&expected.buffers, &trial.run(&mut device)?)
    })
}

#[test]
fn huge_kernels_and_their_neighbours_agree_with_the_interpreter() {
    let cases = [
        ("one-block", "gfx900"),
        ("live-values", "gfx900"),
        ("many-blocks", "gfx1100"),
    ];
    suite::check_all(
        &cases,
        |case| format!("{case:?}"),
        |&(shape, target)| {
            let (ir, target) = (module(shape), suite::target(target));
            let code = builds::code_object(ir.as_bytes(), &Build::O2.options(target))?;
            assert_eq!(code.kernels().len(), 2);
            assert_eq!(code.kernels()[0].scratch_bytes > 0, shape == "live-values");
            compare(&ir, target, &code)
        },
    );
}

#[test]
fn only_a_graph_with_many_masks_is_linearized_fully() {
    let target = suite::target("gfx1100");
    for (shape, is_linearized) in [
        ("many-exits", true),
        ("random-jumps", false),
        ("deep-nesting", false),
    ] {
        let ir = (shapes::named(shape).generate)(2000);
        let [chosen, forced] = [Build::O2, Build::Linearized]
            .map(|build| builds::code_object(ir.as_bytes(), &build.options(target)).unwrap());
        assert_eq!(chosen == forced, is_linearized, "{shape}");
        compare(&ir, target, &chosen).unwrap();
    }
}

#[test]
fn far_branches_among_many_blocks_become_computed_jumps() {
    let cases = [
        ("deep-nesting", "gfx803"),
        ("random-jumps", "gfx1100-wave64"),
        ("deep-nesting", "gfx1201"),
    ];
    suite::check_all(
        &cases,
        |case| format!("{case:?}"),
        |&(shape, target)| {
            let (ir, target) = (
                (shapes::named(shape).generate)(25_000),
                suite::target(target),
            );
            // The allocation checker takes too long over a deep nest.
            let options = Options::new(target.into());
            let code = builds::code_object(ir.as_bytes(), &options)?;
            let listing = Compiler::new()
                .assembly(Source::new(&ir), &options)
                .unwrap();
            assert!(listing.contains("s_setpc_b64"));
            compare(&ir, target, &code)
        },
    );
}

#[test]
fn a_nest_whose_exits_grow_with_its_square_is_refused() {
    let block = |i: usize| {
        let (next, back) = (i + 1, i / 2);
        format!(
            "b{i}:
               %x{i} = load volatile i1, ptr addrspace(5) %p
               br i1 %x{i}, label %b{back}, label %b{next}
            "
        )
    };
    let compile = |count: usize| {
        let blocks: String = (0..count).map(block).collect();
        let ir = format!(
            "define amdgpu_kernel void @k() {{\n%p = alloca i1, addrspace(5)\nbr label %b0\n{blocks}b{count}:\nret void\n}}"
        );
        builds::compile(ir.as_bytes(), &Build::O2.options(suite::target("gfx1100")))
    };
    compile(60).unwrap();
    assert!(
        compile(2000)
            .unwrap_err()
            .contains("too many branches that leave many loops")
    );
}

#[test]
fn threads_do_not_change_a_huge_kernel() {
    let (ir, mut options) = (
        module("one-block"),
        Build::O2.options(suite::target("gfx900")),
    );
    let alone = Compiler::new().compile(Source::new(&ir), &options).unwrap();
    options.threads = 2;
    assert_eq!(
        Compiler::new().compile(Source::new(&ir), &options).unwrap(),
        alone
    );
}
