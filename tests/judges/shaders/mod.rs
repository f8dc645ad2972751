//! Compute shaders from glslang and naga, and OpenCL kernels through SPIR-V, give results computed in Rust.
//!
//! Every program reads the words `a` and writes one word of `o` for each work-item.

mod glsl;
mod opencl;
mod wgsl;

use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::suite;
use rgcn_tests::trial::{self, Trial};

const GROUP: usize = 128;
const ITEMS: usize = 2 * GROUP;

/// What one work-item sees.
struct Item<'a> {
    a: &'a [u32],
    /// The global id, the local id and `a[i]`.
    i: usize,
    l: usize,
    x: u32,
    wave: usize,
}

impl Item<'_> {
    /// The words of the aligned run of `size` work-items that this one is in, and its place among them.
    fn run(&self, size: usize) -> (&[u32], usize) {
        (&self.a[self.i / size * size..][..size], self.i % size)
    }

    fn group(&self) -> &[u32] {
        self.run(GROUP).0
    }

    /// `a[i + offset]` as a number from -1 to 1, as the programs' `f` gives it.
    fn f(&self, offset: usize) -> f64 {
        f64::from(self.a[(self.i + offset) % ITEMS] % 2049) / 1024.0 - 1.0
    }
}

fn sum(words: impl IntoIterator<Item = impl std::borrow::Borrow<u32>>) -> u32 {
    words.into_iter().fold(0, |total, word| total.wrapping_add(*word.borrow()))
}

#[derive(Clone, Copy)]
enum Expected {
    Word(fn(&Item<'_>) -> u32),
    Float(fn(&Item<'_>) -> f64),
}

struct Case {
    name: &'static str,
    declarations: &'static str,
    body: &'static str,
    expected: Expected,
}

const fn word(
    name: &'static str,
    declarations: &'static str,
    body: &'static str,
    expected: fn(&Item<'_>) -> u32,
) -> Case {
    Case { name, declarations, body, expected: Expected::Word(expected) }
}

const fn float(
    name: &'static str,
    declarations: &'static str,
    body: &'static str,
    expected: fn(&Item<'_>) -> f64,
) -> Case {
    Case { name, declarations, body, expected: Expected::Float(expected) }
}

/// The value of each argument after the two buffers, by its name.
fn other_argument(trial: Trial, name: &str) -> Trial {
    match name {
        "push_constants" => {
            trial.value(rgcn_sim::Arg::Bytes([3_u32, 5, 7, 11].map(u32::to_le_bytes).concat()))
        }
        _ if name.ends_with("_size") => trial.value(4 * ITEMS as u32),
        _ => trial.value(rgcn_sim::Arg::Local(4 * GROUP as u32)),
    }
}

/// Runs each case, as each module that `translate` makes of it, on targets with and without a full permute.
fn check(cases: &[Case], translate: impl Fn(&Case) -> Result<Vec<Vec<u8>>, String> + Sync) {
    let cases = suite::sample(cases.iter().collect(), 2, |case| case.name.to_owned());
    suite::check_all(
        &cases,
        |case| case.name.to_owned(),
        |case| {
            for source in translate(case)? {
                for (label, build) in [
                    ("gfx900", Build::O2),
                    ("gfx1100", Build::O0),
                    ("gfx1100", Build::O2),
                    ("gfx1100-wave64", Build::O2),
                ] {
                    run(case, &source, suite::target(label), build)
                        .map_err(|why| format!("{label} {build:?}: {why}"))?;
                }
            }
            Ok(())
        },
    );
}

fn run(case: &Case, source: &[u8], target: rgcn_gpus::Target, build: Build) -> Result<(), String> {
    let mut options = build.options(target);
    options.specialization = vec![(1, 6), (2, 1)];
    let compiled = rgcn::Compiler::new()
        .compile(rgcn::Source::new(source), &options)
        .map_err(|error| error.to_string())?;
    let kernel = &compiled.kernels()[0];
    let trial = Trial::new(&kernel.name, [2, 1, 1], [GROUP as u32, 1, 1])
        .noise(Element::I32, ITEMS)
        .zeros(Element::I32, ITEMS);
    let trial =
        kernel.arguments.iter().skip(2).fold(trial, |trial, argument| other_argument(trial, &argument.name));
    let words =
        |bytes: &[u8]| bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect::<Vec<_>>();
    let a = words(trial.buffers().next().expect("the input").1);
    let found = words(&trial.run(&mut trial::load(compiled.bytes())?)?[1]);
    for (i, found) in found.into_iter().enumerate() {
        let item = Item { a: &a, i, l: i % GROUP, x: a[i], wave: target.wave_size() as usize };
        match (case.expected, f64::from(f32::from_bits(found))) {
            (Expected::Word(expected), _) if expected(&item) == found => {}
            (Expected::Word(expected), _) => {
                return Err(format!("o[{i}] is {found:#x}, not {:#x}", expected(&item)));
            }
            (Expected::Float(expected), found)
                if (expected(&item) - found).abs() <= 1e-4 * (1.0 + found.abs()) => {}
            (Expected::Float(expected), found) => {
                return Err(format!("o[{i}] is {found}, not {}", expected(&item)));
            }
        }
    }
    Ok(())
}

// Results that more than one language checks.

fn tiled_product(item: &Item<'_>) -> u32 {
    let (row, column) = (item.i / 16, item.i % 16);
    sum((0..16).map(|k| item.a[16 * row + k].wrapping_mul(item.a[16 * k + column])))
}

fn histogram(item: &Item<'_>) -> u32 {
    item.group().iter().filter(|&&word| word as usize % 16 == item.l % 16).count() as u32
}

fn sorted(item: &Item<'_>) -> u32 {
    let mut words = item.group().to_vec();
    words.sort_unstable();
    words[item.l]
}

fn wave_scan(item: &Item<'_>) -> u32 {
    let (wave, lane) = item.run(item.wave);
    sum(&wave[..lane]) ^ wave.iter().max().unwrap()
}
