//! What a kernel says about its loops, its launch and its source.

use super::{GLOBAL, TARGETS, listing, run_on};
use rgcn::builder::{Access, IntFacts, KernelBuilder, Module, PointerFacts, Type, Unroll};
use rgcn::{Compiler, Options, Source};
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::suite;
use rgcn_tests::trial::Trial;

fn module_of(body: impl FnOnce(&mut KernelBuilder)) -> Module {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    body(&mut k);
    k.finish().unwrap();
    module
}

#[test]
fn loops_are_unrolled_as_they_ask() {
    for (hint, rounds, stores) in [
        (Unroll::Full, 100, 100),
        (Unroll::By(4), 100, 4),
        (Unroll::Never, 2, 1),
    ] {
        let module = module_of(|k| {
            let out = k.parameter("", GLOBAL);
            k.for_range(0, rounds, 1, |k, index| {
                k.unroll(hint);
                let slot = k.element(out, Type::I32, index);
                k.store_with(slot, index, Access::aligned(4).volatile());
            });
        });
        assert_eq!(
            listing(&module, "gfx942").matches("global_store").count(),
            stores,
            "{hint:?}"
        );
        let trial = Trial::new("k", [1; 3], [1; 3]).zeros(Element::I32, rounds as usize);
        run_on(&TARGETS, &module, &trial, |found, _, _| {
            assert_eq!(found[0], Element::I32.pack(0..rounds as u64));
        });
    }
}

#[test]
fn facts_are_given_only_to_the_operations_that_are_asked_for() {
    let module = module_of(|k| {
        let (out, n) = (k.parameter("", GLOBAL), k.parameter("", Type::I32));
        k.assume(IntFacts::NO_SIGNED_WRAP | IntFacts::EXACT, |k| {
            k.for_range(n, u32::MAX, 4, |k, index| {
                let (negated, tripled) = (k.neg(index), k.mul(index, 3));
                let mixed = k.xor(negated, tripled);
                k.store(out, mixed);
            });
        });
        let after = k.mul(n, 5);
        k.store(out, after);
    });
    let options = Build::O0.options(suite::target("gfx942"));
    let text = Compiler::new().ir(Source::from(&module), &options).unwrap();
    let flagged = Vec::from_iter(
        text.lines()
            .filter(|line| line.contains("nsw") || line.contains("exact")),
    );
    assert!(
        matches!(flagged[..], [only] if only.contains("mul nsw") && only.ends_with(", 3")),
        "{text}"
    );
}

#[test]
fn the_terms_of_a_launch_reach_the_ir() {
    let mut module = module_of(|k| {
        let data = k.parameter("data", GLOBAL);
        k.set_pointer_facts(
            data,
            PointerFacts::new().no_alias().write_only().aligned(32),
        );
        k.assume_whole_work_groups();
        k.require_occupancy(5);
        k.flush_f32_denormals();
    });
    module.require_wave_size(64);
    let options = |target: &str| Options::new(target.parse().unwrap());
    let text = Compiler::new()
        .ir(Source::from(&module), &options("gfx1100"))
        .unwrap();
    let parsed = &mut rgcn_ir::Module::default();
    rgcn_ir::text::parse(text.as_bytes(), 0, parsed).unwrap();
    let kernel = parsed.kernels().next().unwrap().1.kernel.as_ref().unwrap();
    let data = &kernel.parameters[0];
    assert!(
        data.no_alias && data.write_only && data.pointee_align == 32,
        "{text}"
    );
    assert!(
        kernel.has_uniform_work_groups && kernel.min_waves == Some(5),
        "{text}"
    );
    assert_eq!(
        (kernel.f32_denormals, parsed.wave_size),
        (rgcn_ir::Denormals::Flush, Some(64))
    );

    module.require_wave_size(32);
    let refusal = Compiler::new()
        .compile(Source::from(&module), &options("gfx942"))
        .unwrap_err();
    assert!(refusal.message().contains("waves of 32"), "{refusal}");
}

#[test]
fn the_users_own_positions_reach_line_tables_and_errors() {
    let module = module_of(|k| {
        let (out, one) = (k.parameter("", GLOBAL), k.int(Type::I32, 1));
        k.set_source_position("model.py", 41, 7);
        k.store(out, one);
        k.clear_source_position();
        k.trap();
    });
    let mut options = Options::new("gfx1100".parse().unwrap());
    options.line_tables = true;
    let code = Compiler::new()
        .compile(Source::from(&module), &options)
        .unwrap();
    for (words, place) in [(0, "model.py:41:7"), (1, file!())] {
        let trial = Trial::new("k", [1; 3], [1; 3]).zeros(Element::I32, words);
        let report = trial
            .run(&mut rgcn_tests::trial::load(code.bytes()).unwrap())
            .unwrap_err();
        assert!(report.contains(place), "{report}");
    }

    let mut module = Module::new();
    let mut k = module.kernel("k");
    k.set_source_position("model.py", 12, 0);
    k.break_loop();
    let error = k.finish().unwrap_err();
    assert_eq!(
        (error.file(), error.origin()),
        (Some(file!()), Some("model.py:12"))
    );
}
