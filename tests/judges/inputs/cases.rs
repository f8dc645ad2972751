//! The self-checking kernels, one for each kind of fault that other AMDGPU compilers have had.

use rgcn_gpus::Target;
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{llvm, paths, suite};
use std::path::{Path, PathBuf};

const WORDS: u32 = 1024;

/// The cases that LLVM 22 itself compiles wrongly, for some targets at least.
const WRONG_IN_LLVM: [&str; 3] = ["div_expansion", "mul24", "wide_int_carry"];

#[test]
#[ignore = "needs the outside inputs"]
fn rgcn_gives_the_expected_values() {
    let cases = cases(suite::targets(&[
        "gfx700", "gfx803", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1201",
    ]));
    suite::check_all(&cases, name, |(path, target)| {
        let ir = paths::read_text(path).into_bytes();
        Build::selected().into_iter().try_for_each(|build| {
            let keep = || build.keep(&format!("cases/{}", paths::stem(path)), &ir, *target);
            let checked = build
                .compile(&ir, *target)
                .and_then(|code_object| check(path, &code_object));
            checked.map_err(|why| format!("{build}: {why} ({})", keep()))
        })
    });
}

#[test]
#[ignore = "needs LLVM 22 and the outside inputs"]
fn llvm_gives_the_expected_values() {
    let mut cases = cases(suite::targets(&["gfx900", "gfx1100"]));
    cases.retain(|(path, _)| !WRONG_IN_LLVM.contains(&paths::stem(path).as_str()));
    suite::check_all(&cases, name, |(path, target)| {
        check(
            path,
            &llvm::code_object(paths::read_text(path).as_bytes(), *target)?,
        )
    });
}

fn cases(targets: Vec<Target>) -> Vec<(PathBuf, Target)> {
    let paths = suite::sample(
        paths::files(&paths::input("cases"), "ll"),
        usize::MAX,
        |path| paths::stem(path),
    );
    paths
        .iter()
        .flat_map(|path| targets.iter().map(|&target| (path.clone(), target)))
        .collect()
}

fn name((path, target): &(PathBuf, Target)) -> String {
    format!("{} on {}", paths::stem(path), suite::label(*target))
}

fn check(path: &Path, code_object: &[u8]) -> Result<(), String> {
    let word = Element::Unsigned(4);
    let input = word
        .pack((0..WORDS).map(|index| index.wrapping_mul(2_654_435_761).wrapping_add(12345).into()));
    let listed = paths::read_text(&path.with_extension("expected"));
    let output = word.pack(
        listed
            .lines()
            .map(|line| line.parse().expect("a number on each line")),
    );
    assert_eq!(output.len(), input.len());
    let trial = Trial::new("test", [1, 1, 1], [128, 1, 1])
        .zeros(word, WORDS as usize)
        .bytes(word, input.clone());
    trial.compare(
        &vec![output, input],
        &trial.run(&mut trial::load(code_object)?)?,
    )
}
