//! One test for each rule, which finds the edge between code that breaks it and code that does not.

mod matrix;
mod operands;
mod rdna;
mod wait_states;

use rgcn_gpus::Target;
use rgcn_isa::parse::parse;
use rgcn_isa::{Inst, Operand, Reg};

use super::{Facts, Hazard, Tracker};
use crate::Rule::{self, *};

/// 16 passes up to gfx90a, and then 8 on the dense pipeline.
const DENSE: &str = "v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], a[16:31]";
/// 8 passes everywhere.
const SINGLE: &str = "v_mfma_f32_16x16x4f32 a[0:3], v0, v1, a[16:19]";
const DOUBLE: &str = "v_mfma_f64_16x16x4f64 a[0:7], v[0:1], v[2:3], a[0:7]";
const SMALL_DOUBLE: &str = "v_mfma_f64_4x4x4f64 a[0:1], v[0:1], v[2:3], a[0:1]";

fn target(name: &str) -> Target {
    match name.strip_suffix("-wave64") {
        Some(name) => Target::parse(name).unwrap().with_wave_size(64).unwrap(),
        None => Target::parse(name).unwrap(),
    }
}

fn inst(name: &str, text: &str) -> Inst {
    parse(text, target(name))
        .unwrap_or_else(|error| panic!("{text}: {error}"))
        .inst
}

/// The first hazard in some instructions, which have semicolons between them.
fn hazard(name: &str, code: &str) -> Option<Hazard> {
    let mut tracker = Tracker::new(target(name));
    let mut insts = code
        .split(';')
        .filter(|text| !text.trim().is_empty())
        .map(|text| inst(name, text));
    insts.find_map(|inst| tracker.step(&Facts::of(&inst, target(name))).err())
}

fn broken(name: &str, code: &str) -> Option<Rule> {
    hazard(name, code).map(|hazard| hazard.rule)
}

/// Checks the exact number of wait states that each target needs between two pieces of code.
#[track_caller]
fn needs(rule: Rule, first: &str, second: &str, targets: &[(&str, usize)]) {
    for &(name, count) in targets {
        let apart = |count: usize| {
            broken(
                name,
                &format!("{first}; {} {second}", "s_nop 0;".repeat(count)),
            )
        };
        assert_eq!(apart(count), None, "{name}");
        assert!(
            count == 0 || apart(count - 1) == Some(rule),
            "{name}: {:?}",
            apart(count - 1)
        );
    }
}

/// Checks that `_` in some code must be replaced by one of the cures, and that none of the others
/// does.
#[track_caller]
fn cured_by(rule: Rule, name: &str, code: &str, cures: &[&str], others: &[&str]) {
    let with = |between: &str| broken(name, &code.replace("; _;", &format!("; {between};")));
    cures
        .iter()
        .for_each(|cure| assert_eq!(with(cure), None, "{cure}"));
    others
        .iter()
        .chain(&[""])
        .for_each(|other| assert_eq!(with(other), Some(rule), "{other}"));
}

/// The limit that an instruction breaks once it is changed, or is moved to another target.
fn limit(
    written_for: &str,
    text: &str,
    change: impl FnOnce(&mut Inst),
    name: &str,
) -> Option<Rule> {
    let mut inst = inst(written_for, text);
    change(&mut inst);
    Tracker::new(target(name))
        .step(&Facts::of(&inst, target(name)))
        .err()
        .map(|hazard| hazard.rule)
}
