//! LLVM 3.8's test of loads from each address space, read as that version read it.

use rgcn_tests::builds::{self, Build};
use rgcn_tests::element::Element;
use rgcn_tests::random::Random;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{paths, reference, suite};

const KERNELS: usize = 45;
const BYTES: usize = 128;

#[test]
#[ignore = "needs the outside inputs"]
fn each_kernel_agrees_with_the_interpreter_and_uses_its_spaces_loads() {
    let source = paths::read_text(&paths::input("llvm-tests/legacy/load.ll"));
    let targets = suite::targets(&["gfx900", "gfx1100"]);
    let items: Vec<_> = targets
        .iter()
        .flat_map(|&target| {
            Build::selected()
                .into_iter()
                .map(move |build| (target, build))
        })
        .collect();
    suite::check_all(
        &items,
        |(target, build)| format!("{build} on {}", suite::label(*target)),
        |&(target, build)| {
            let mut options = build.options(target);
            (options.address_spaces, options.all_kernels) = (rgcn::AddressSpaces::Spir, true);
            let mut device = trial::load(&builds::compile(source.as_bytes(), &options)?)?;
            let module = reference::read(source.as_bytes(), target, true)?;
            assert_eq!(device.object().kernels.len(), KERNELS);

            for name in module.kernels().map(|(_, kernel)| kernel.name.as_str()) {
                let is_local = name.contains("_local");
                let output = Trial::new(name, [1; 3], [4, 1, 1]).noise(Element::U8, BYTES);
                let mut trial = match is_local {
                    true => output.value(rgcn_sim::Arg::Local(BYTES as u32)),
                    false => output.noise(Element::U8, BYTES),
                };
                // The kernels only read LDS. One of them reads a variable that comes before the
                // argument.
                let mut random = Random::new(1);
                let lds_bytes = device
                    .object()
                    .kernel(name)
                    .map_or(0, |kernel| kernel.descriptor.lds_bytes() as usize)
                    + BYTES;
                trial.launch.preset_lds = (0..lds_bytes).map(|_| random.next_u64() as u8).collect();

                let expected =
                    reference::run(&module, target, &trial, reference::Mode::default())?.buffers;
                assert!(
                    trial.changed(&expected),
                    "{name} leaves its output unchanged"
                );
                let found = trial
                    .run(&mut device)
                    .and_then(|found| trial.compare(&expected, &found));
                found.map_err(|why| format!("{name}: {why}"))?;

                let executed = trial.run_in_place(&mut device)?.statistics.mnemonics();
                let uses = |prefixes: &[&str]| {
                    executed
                        .iter()
                        .any(|mnemonic| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix)))
                };
                let uses_vector_load =
                    uses(&["global_load", "flat_load", "buffer_load"]) && build != Build::Spilling;
                if is_local && (uses_vector_load || !uses(&["ds_read", "ds_load"])) {
                    return Err(format!("{name} does not load from LDS alone: {executed:?}"));
                }
                if name.starts_with("load_const_addrspace")
                    && (uses_vector_load || !uses(&["s_load"]))
                {
                    return Err(format!(
                        "{name} does not use scalar loads alone: {executed:?}"
                    ));
                }
            }
            Ok(())
        },
    );
}
