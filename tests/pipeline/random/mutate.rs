//! Random kernels, changed at random. Many changes leave a valid module that the generator would
//! never write, with `undef`, `unreachable`, odd types or endless loops. Whatever a reader accepts
//! must compile or give an error that blames the input.

use super::body::pick;
use super::{generate, llvm_text, name, seeds, targets_for};
use rgcn_ir::Op;
use rgcn_tests::builds::Build;
use rgcn_tests::random::Random;
use rgcn_tests::{interpreted, llvm, paths, suite, tools};

const ROUNDS: usize = 12;
const CHANGES: usize = 12;

const TYPES: [&str; 14] = [
    "i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "i8x2", "i16x2", "f32x2", "i8x7",
    "i64x16",
];
const LLVM_TYPES: [&str; 12] = [
    "i1", "i7", "i8", "i16", "i24", "i32", "i64", "i65", "i128", "half", "float", "double",
];
const LITERALS: [&str; 8] = ["undef", "undef", "0", "1", "-1", "null", "0x7f", "65536"];
const MODIFIERS: [&str; 16] = [
    "nsw",
    "nuw",
    "exact",
    "inbounds",
    "nnan ninf nsz",
    "arcp afn",
    "contract reassoc",
    "loose",
    "volatile",
    "invariant",
    "align(1)",
    "align(64)",
    "seq_cst(system)",
    "relaxed(lane)",
    "cache(3)",
    "not_private",
];

/// One change to one line.
fn change(random: &mut Random, lines: &mut Vec<String>, is_rir: bool) {
    let index = random.below(lines.len() as u64) as usize;
    let split = |line: &str| {
        line.split_inclusive([' ', ',', '(', ')'])
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let (mut words, nearby) = (
        split(&lines[index]),
        split(&lines[index.saturating_sub(random.below(30) as usize)]),
    );
    if words.is_empty() || nearby.is_empty() {
        return;
    }
    let start = words
        .iter()
        .position(|word| word == "= ")
        .map_or(0, |at| at + 1);
    let stem = |word: &str| word.trim_end_matches([' ', ',', '(', ')', ':']).to_owned();
    let mut replace =
        |random: &mut Random, from: usize, suits: &dyn Fn(&str) -> bool, new: &str| {
            let places: Vec<_> = (from..words.len())
                .filter(|&at| suits(&stem(&words[at])))
                .collect();
            if !places.is_empty() {
                let at = pick(random, &places);
                words[at] = words[at].replacen(&stem(&words[at]), new, 1);
            }
        };
    let types: &[&str] = if is_rir { &TYPES } else { &LLVM_TYPES };
    let other = stem(&nearby[random.below(nearby.len() as u64) as usize]);
    let (literal, ty, op) = (
        pick(random, &LITERALS),
        pick(random, types),
        pick(random, Op::ALL),
    );
    match random.below(9) {
        0 | 1 => replace(random, start, &|word| word.starts_with('%'), literal),
        2 => replace(
            random,
            start,
            &|word| !word.is_empty() && word.get(..1) == other.get(..1),
            &other,
        ),
        3 => replace(random, 0, &|word| types.contains(&word), ty),
        4 | 5 => replace(
            random,
            start,
            &|word| Op::ALL.iter().any(|op| op.name() == word),
            op.name(),
        ),
        6 if is_rir => words.push(format!(" {}", pick(random, &MODIFIERS))),
        7 if is_rir
            && ["jump", "branch"]
                .iter()
                .any(|word| lines[index].contains(word)) =>
        {
            words = vec![pick(random, &["unreachable", "return", "trap\nunreachable"]).to_owned()];
        }
        _ => return drop(lines.remove(index)),
    }
    lines[index] = words.concat();
}

/// Gives the number of changed modules that compiled.
fn check(seed: u64, is_rir: bool) -> Result<usize, String> {
    let (target, mut random) = (targets_for(seed)[0], Random::new(seed));
    let mut text = generate(seed, target, !is_rir);
    if !is_rir {
        text = llvm_text::print(&interpreted::parse(&text)?);
    }
    let mut compiled = 0;
    for round in 0..if is_rir { ROUNDS } else { ROUNDS * 4 } {
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        // Parsing is cheap, so several changes that it accepts go into one compilation.
        for _ in 0..if is_rir { CHANGES } else { 1 } {
            let before = lines.clone();
            change(&mut random, &mut lines, is_rir);
            if is_rir && interpreted::parse(&lines.join("\n")).is_err() {
                lines = before;
            }
        }
        let (changed, build) = (lines.join("\n"), Build::ALL[round % 3]);
        match build.compile(changed.as_bytes(), target) {
            Ok(_) => (text, compiled) = (changed, compiled + 1),
            Err(why) if blames_input(&why) => {}
            Err(why) => {
                let file = format!(
                    "mutated/{}.{}",
                    name(&seed),
                    if is_rir { "rir" } else { "ll" }
                );
                let path = paths::keep(&file, changed);
                return Err(format!(
                    "{} {build}: {why} (kept as {})",
                    suite::label(target),
                    path.display()
                ));
            }
        }
    }
    Ok(compiled)
}

/// The compiler's errors open with their place. A panic or a finding of the static checker does
/// not.
fn blames_input(why: &str) -> bool {
    let has_place = why.starts_with(|c: char| c.is_ascii_digit())
        || why.starts_with("the module has no kernel");
    has_place
        && !["internal error", "allocation is wrong"]
            .iter()
            .any(|words| why.contains(words))
}

#[test]
fn changed_modules_compile_or_blame_the_input() {
    let seeds = seeds(5);
    for is_rir in [true, false] {
        let compiled: usize = suite::check_all(&seeds, name, |&seed| check(seed, is_rir))
            .iter()
            .sum();
        assert!(
            compiled >= seeds.len(),
            "only {compiled} changed modules compiled"
        );
    }
}

/// Changes a few bytes, or cuts the file short.
fn damaged(random: &mut Random, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..=random.below(3) {
        // Headers and tables lie near the ends.
        let near = random.below(bytes.len().min(1024) as u64) as usize;
        let anywhere = random.below(bytes.len() as u64) as usize;
        let at = pick(random, &[near, bytes.len() - 1 - near, anywhere]);
        match random.below(16) {
            0 => bytes.truncate(at + 1),
            1..4 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
            4..8 => bytes[at] = random.next_u64() as u8,
            _ => bytes[at] ^= 1 << random.below(8),
        }
    }
    bytes
}

/// Checks that `read` never panics on damaged copies, and that it refuses some.
fn check_damaged(
    seed: u64,
    bytes: &[u8],
    read: impl Fn(&[u8]) -> Result<bool, String>,
) -> Result<(), String> {
    let (mut random, mut refused) = (Random::new(seed), 0);
    for _ in 0..100 {
        let copy = damaged(&mut random, bytes);
        let keep = |why| {
            format!(
                "{why} (kept as {})",
                paths::keep(&format!("mutated/{}.bin", name(&seed)), &copy).display()
            )
        };
        refused += u32::from(!suite::guarded(|| read(&copy)).map_err(keep)?);
    }
    if refused > 0 {
        Ok(())
    } else {
        Err("no damage was noticed".to_owned())
    }
}

#[test]
fn damaged_code_objects_are_checked_or_refused() {
    suite::check_all(&seeds(13), name, |&seed| {
        let target = targets_for(seed)[0];
        let code_object = Build::O2.compile(generate(seed, target, false).as_bytes(), target)?;
        check_damaged(seed, &code_object, |bytes| {
            let object = rgcn_check::object::CodeObject::parse(bytes);
            Ok(object.is_ok_and(|object| rgcn_check::check(&object).findings.is_empty()))
        })
    });
}

#[test]
#[ignore = "needs LLVM 22"]
fn damaged_bitcode_compiles_or_is_refused() {
    suite::check_all(&seeds(13), name, |&seed| {
        let target = targets_for(seed)[0];
        let text = llvm_text::print(&interpreted::parse(&generate(seed, target, true))?);
        let bitcode = llvm::cached_run(tools::LLVM_AS, &["-o", "-"], text.as_bytes())?;
        Build::O2.compile(&bitcode, target)?;
        check_damaged(seed, &bitcode, |bytes| {
            match Build::O2.compile(bytes, target) {
                Err(why) if why.starts_with("panic") || why.contains("internal error") => Err(why),
                result => Ok(result.is_ok()),
            }
        })
    });
}
