//! LLVM's code for the random kernels, which judges the interpreter and the simulator.

use super::judge::Subject;
use super::{check_on, name};
use rgcn_tests::suite;

/// Each of these seeds runs on one target, in turn.
const SEEDS: u64 = 130;

/// The seeds on which LLVM 22 fails: words of the failure, and its cause.
const FAULTS_OF_LLVM: &[(&[u64], &str, &str)] = &[
    (
        &[1, 15, 19, 38, 79, 84, 124],
        "AMDGPUISD::SETCC",
        "it cannot select a comparison that gives a mask of 32 bits in waves of 64",
    ),
    (
        &[6, 76, 78, 117, 129],
        "LLVM ERROR: Do not know how to",
        "it cannot legalise a type",
    ),
    (
        &[64, 68],
        "no libcall available for frem",
        "it does not expand an `frem`",
    ),
    (&[54, 58], "PLEASE submit a bug report", "it crashes"),
    (
        &[8, 60, 105, 116],
        "the scalar cache may not see",
        "it starts a compare-and-swap loop with a scalar load; a stale value is harmless there, but is reported",
    ),
    (
        &[12, 49],
        "buffer 0[",
        "with true 16-bit registers it loses an element of a vector of `half`",
    ),
    (
        &[24, 51],
        "the wave has left the code",
        "`stacksave` rounds an unscaled stack pointer down, so that a callee overwrites a saved return address",
    ),
    (
        &[70, 73],
        "at 0x1ffff0000",
        "it loses the carry when it adds an offset to a frame's flat address",
    ),
    (
        &[107],
        "an undefined value is stored",
        "it takes the address of an `alloca` of divergent size as scaled in a store, and as unscaled in a load",
    ),
];

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_agrees_with_the_interpreter() {
    let targets = suite::all_targets();
    let mut items = Vec::from_iter((0..SEEDS).zip(targets.into_iter().cycle()));
    items.retain(|&(_, target)| suite::wants(target));
    let items = suite::sample(items, 26, |(seed, _)| name(seed));
    let agreed = suite::check_all(
        &items,
        |(seed, _)| name(seed),
        |&(seed, target)| {
            let known = FAULTS_OF_LLVM
                .iter()
                .find(|(seeds, ..)| seeds.contains(&seed));
            match (check_on(seed, &[target], &[Subject::Llvm]), known) {
                (Ok(()), None) => Ok(1),
                (Ok(()), Some((.., cause))) => {
                    Err(format!("it agrees, though it is listed since {cause}"))
                }
                (Err(why), Some((_, words, _))) if why.contains(words) => Ok(0),
                (Err(why), _) => Err(why),
            }
        },
    );
    println!(
        "LLVM's code agrees on {} of {} kernels",
        agreed.iter().sum::<usize>(),
        items.len()
    );
}
