//! LLVM's test of `v_med3`: we use the instruction wherever LLVM does, and stay exact on special
//! values.

use rgcn::{Compiler, Source};
use rgcn_gpus::Target;
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{llvm, paths, reference, suite};
use std::collections::BTreeSet;

const SPECIAL: [f64; 8] = [
    f64::NEG_INFINITY,
    -2.0,
    -0.0,
    0.0,
    3.0,
    12.0,
    f64::INFINITY,
    f64::NAN,
];
/// Every triple of them.
const LANES: usize = SPECIAL.len().pow(3);

fn kernels_with_medians(listing: &str) -> BTreeSet<&str> {
    let (mut kernel, mut found) = ("", BTreeSet::new());
    for line in listing.lines() {
        if line.starts_with(|first: char| first.is_ascii_alphabetic()) {
            kernel = line.split(':').next().unwrap();
        } else if line.trim_start().starts_with("v_med3") {
            found.insert(kernel);
        }
    }
    found
}

fn check(source: &str, target: Target) -> Result<(), String> {
    let theirs = llvm::assembly(source.as_bytes(), target)?;
    let ours = Compiler::new().assembly(Source::new(source), &Build::O2.options(target));
    let ours = ours.map_err(|error| error.to_string())?;
    let (theirs, ours) = (kernels_with_medians(&theirs), kernels_with_medians(&ours));
    if theirs.len() < 30 || !theirs.is_subset(&ours) {
        return Err(format!(
            "of LLVM's {}, we lack {:?}",
            theirs.len(),
            theirs.difference(&ours)
        ));
    }

    // Some kernels also store to `undef`, to keep a value alive.
    let source = source
        .lines()
        .filter(|line| !line.ends_with("* undef"))
        .collect::<Vec<_>>()
        .join("\n");
    let module = reference::read(source.as_bytes(), target, false)?;
    let mut device = trial::load(&Build::O2.compile(source.as_bytes(), target)?)?;
    for (_, kernel) in module
        .kernels()
        .filter(|(_, kernel)| ours.contains(kernel.name.as_str()))
    {
        let (element, bytes) = if kernel.name.contains("f16") {
            (Element::F16, 2)
        } else {
            (Element::F32, 4)
        };
        let mut trial =
            Trial::new(&kernel.name, [1; 3], [LANES as u32, 1, 1]).noise(element, LANES);
        for digit in 0..kernel.params(rgcn_ir::Block::ENTRY).len() - 1 {
            trial = trial.numbers(
                element,
                (0..LANES).map(|lane| SPECIAL[lane >> (3 * digit) & 7]),
            );
        }
        let expected = reference::run(&module, target, &trial, reference::Mode::default())?;
        let found = trial.run(&mut device)?;
        let results = element
            .unpack(&expected.buffers[0])
            .zip(element.unpack(&found[0]))
            .enumerate();
        // Where the IR rules NaNs out, any result is right.
        let defined: Vec<_> = results
            .filter(|(lane, _)| expected.undefined[0][lane * bytes + 1] == 0)
            .collect();
        let is_nan = |bits| element.float(bits).is_some_and(f64::is_nan);
        if let Some((lane, (a, b))) = defined
            .iter()
            .find(|&&(_, (a, b))| a != b && !(is_nan(a) && is_nan(b)))
        {
            return Err(format!(
                "{}: lane {lane} has {b:#x}, not {a:#x}",
                kernel.name
            ));
        }
        assert!(
            defined.len() > LANES / 2,
            "{} defines only {} results",
            kernel.name,
            defined.len()
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs LLVM and the outside inputs"]
fn medians_are_found_where_llvm_finds_them_and_are_exact() {
    let source = paths::read_text(&paths::input("llvm-tests/fmed3.ll"));
    let targets = ["gfx700", "gfx803", "gfx900", "gfx1100"].map(suite::target);
    suite::check_all(
        &targets,
        |&target| suite::label(target),
        |&target| check(&source, target),
    );
}
