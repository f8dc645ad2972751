//! The project's own kernels give what plain Rust gives, however they are compiled.

use rgcn::{Compiler, Source};
use rgcn_gpus::Target;
use rgcn_tests::builds::Build;
use rgcn_tests::kernels::{self, Kernel};
use rgcn_tests::{suite, trial};

fn check(kernel: &Kernel, code_object: &[u8]) -> Result<(), String> {
    kernel.trial.compare(
        &kernel.expected,
        &kernel.trial.run(&mut trial::load(code_object)?)?,
    )
}

fn check_on(targets: &[Target], builds: &[Build]) {
    let kernels = kernels::all();
    let items: Vec<_> = kernels
        .iter()
        .flat_map(|kernel| targets.iter().map(move |&target| (kernel, target)))
        .collect();
    let name = |(kernel, target): &(&Kernel, Target)| format!("{} on {target:?}", kernel.name);
    suite::check_all(&items, name, |&(kernel, target)| {
        builds.iter().try_for_each(|build| {
            let checked = build
                .compile(kernel.ir.as_bytes(), target)
                .and_then(|bytes| check(kernel, &bytes));
            checked.map_err(|why| {
                format!(
                    "{build}: {why} ({})",
                    build.keep(kernel.name, kernel.ir.as_bytes(), target)
                )
            })
        })
    });
}

#[test]
fn every_build_runs_on_the_principal_targets() {
    check_on(
        &suite::all_targets(),
        &[&Build::ALL[..], &Build::RARE].concat(),
    );
}

#[test]
fn every_processor_runs_them() {
    check_on(&Target::all().collect::<Vec<_>>(), &[Build::O2]);
}

#[test]
fn every_setting_runs_them() {
    let settings = [
        ("gfx900", "+xnack"),
        ("gfx90a", "-xnack,-sramecc"),
        ("gfx1030", "+wavefrontsize64"),
        ("gfx1100", "+cumode"),
        ("gfx1201", "+wavefrontsize64,+cumode"),
    ];
    check_on(
        &settings.map(|(name, list)| suite::target(name).with_attributes(list).unwrap()),
        &[Build::O2],
    );
}

#[test]
fn printed_ir_compiles_to_the_same_results() {
    let target = suite::target("gfx1100");
    for kernel in kernels::all() {
        let printed = Compiler::new()
            .ir(Source::new(&kernel.ir), &Build::O2.options(target))
            .unwrap();
        check(
            &kernel,
            &Build::O2.compile(printed.as_bytes(), target).unwrap(),
        )
        .unwrap();
    }
}

#[test]
fn a_used_compiler_gives_the_same_bytes_as_a_new_one() {
    let mut used = Compiler::new();
    for kernel in kernels::all().iter().rev() {
        for options in
            ["gfx1201", "gfx700", "gfx942"].map(|name| Build::O2.options(suite::target(name)))
        {
            let source = Source::new(&kernel.ir);
            assert!(
                used.compile(
                    Source::new(&kernel.ir[..kernel.ir.find("ret void").unwrap()]),
                    &options
                )
                .is_err()
            );
            assert_eq!(
                used.compile(source, &options).unwrap(),
                Compiler::new().compile(source, &options).unwrap()
            );
        }
    }
}

#[test]
fn the_summary_agrees_with_the_metadata() {
    for kernel in kernels::all() {
        for options in
            ["gfx900", "gfx90a", "gfx1100"].map(|name| Build::Spilling.options(suite::target(name)))
        {
            let compiled = Compiler::new()
                .compile(Source::new(&kernel.ir), &options)
                .unwrap();
            let [ours] = compiled.kernels() else {
                panic!("{} is one kernel", kernel.name)
            };
            let loaded = rgcn_sim::CodeObject::parse(compiled.bytes()).unwrap();
            let stored = loaded
                .kernel(&ours.name)
                .and_then(|kernel| kernel.metadata.as_ref())
                .unwrap();
            // Where both share one file, the metadata has their sum.
            let vgprs = match ours.agprs {
                0 => ours.vgprs,
                agprs => ours.vgprs.next_multiple_of(4) + agprs,
            };
            assert_eq!(
                [
                    ours.sgprs,
                    vgprs,
                    ours.agprs,
                    ours.lds_bytes,
                    ours.scratch_bytes,
                    ours.kernarg_bytes
                ],
                [
                    stored.sgpr_count,
                    stored.vgpr_count,
                    stored.agpr_count,
                    stored.lds_bytes,
                    stored.scratch_bytes,
                    stored.kernarg_bytes
                ],
            );
        }
    }
}

/// After a page fault the load runs again, and needs its address whole.
#[test]
fn with_xnack_a_scalar_load_spares_its_address() {
    let text = "rir 1\nkernel @k(%out: ptr<global>, %table: ptr<constant>) {\n%row: ptr<constant> = load %table\n\
        %value: i32x4 = load %row\nstore %out, %value\nreturn\n}";
    let overwrites_address = |target: &str| {
        let options = rgcn::Options::new(target.parse().unwrap());
        let listing = rgcn::Compiler::new()
            .assembly(rgcn::Source::new(text), &options)
            .unwrap();
        listing
            .lines()
            .filter(|line| line.contains("s_load_dwordx"))
            .any(|line| {
                let numbers: Vec<u32> = line
                    .split(['[', ':', ']'])
                    .filter_map(|word| word.parse().ok())
                    .collect();
                numbers[0] <= numbers[3] && numbers[2] <= numbers[1]
            })
    };
    assert!(overwrites_address("gfx942:xnack-") && !overwrites_address("gfx942:xnack+"));
}
