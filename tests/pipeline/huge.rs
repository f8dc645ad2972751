//! Kernels so large that each stage frees its input and its buffers.

use rgcn::{Compiler, Source};
use rgcn_ir::MOST_VALUES_TO_KEEP_BUFFERS;
use rgcn_tests::builds::{self, Build};
use rgcn_tests::element::Element;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{reference, shapes, suite};

/// A huge kernel `k`, and after it a small one.
fn module(shape: &str) -> String {
    let generate = shapes::named(shape).generate;
    generate(MOST_VALUES_TO_KEEP_BUFFERS + 1000) + &generate(50).replace("@k(", "@small(")
}

#[test]
fn huge_kernels_and_their_neighbours_agree_with_the_interpreter() {
    let cases = [("one-block", "gfx900"), ("live-values", "gfx900"), ("many-blocks", "gfx1100")];
    suite::check_all(
        &cases,
        |case| format!("{case:?}"),
        |&(shape, target)| {
            let (ir, target) = (module(shape), suite::target(target));
            let code = builds::code_object(ir.as_bytes(), &Build::O2.options(target))?;
            assert_eq!(code.kernels()[0].scratch_bytes > 0, shape == "live-values");
            let (module, mut device) =
                (reference::read(ir.as_bytes(), target, false)?, trial::load(code.bytes())?);
            ["k", "small"].into_iter().try_for_each(|kernel| {
                let trial = Trial::new(kernel, [1; 3], [8, 1, 1]);
                let trial = trial.zeros(Element::I32, 8).noise(Element::I32, 8).value(3);
                let expected = reference::run(&module, target, &trial, reference::Mode::default())?;
                trial.compare(&expected.buffers, &trial.run(&mut device)?)
            })
        },
    );
}

#[test]
fn threads_do_not_change_a_huge_kernel() {
    let (ir, mut options) = (module("one-block"), Build::O2.options(suite::target("gfx900")));
    let alone = Compiler::new().compile(Source::new(&ir), &options).unwrap();
    options.threads = 2;
    assert_eq!(Compiler::new().compile(Source::new(&ir), &options).unwrap(), alone);
}
