//! `files/rules.txt` holds the folder's rules, each with cases where it fires and cases where it
//! must not.
//!
//! A case is instructions joined by `|`, then `=>` and the operations that are left, or `same`. A
//! value is an `i32` unless it names a type. A case that starts with `but` is one against the rule
//! that other rules change. The interpreter runs each case before and after.

use rgcn_ir::{Block, Module, Op};

use super::{assert_refines, first_kernel, interpret, optimized, parse, target};
use crate::{Level, Optimizer};

const INPUTS: [(&str, &str); 13] = [
    ("x", "i32"),
    ("y", "i32"),
    ("z", "i32"),
    ("u", "i64"),
    ("v", "i64"),
    ("i", "i8"),
    ("j", "i8"),
    ("f", "f32"),
    ("g", "f32"),
    ("h", "f16"),
    ("w", "i32x4"),
    ("bytes", "i8x8"),
    ("pair", "f32x2"),
];

/// The case between `opaque` values, which nothing moves across or sees through.
fn kernel(case: &str) -> String {
    let mut text = "rir 1\nvariable @shared local size(64) align(16)\nvariable @primes constant size(8) align(4) immutable {\ni32 2, 3\n}\n\
        kernel @k(%p: ptr<global>, %flat: ptr<flat>) {\n%id: i32 = work_item_id x\n%row: i32 = shl %id, 8\n\
        %offset: i64 = zext %row\n%own: ptr<global> = ptradd %p, %offset\n"
        .to_owned();
    for (index, (name, ty)) in INPUTS.iter().enumerate() {
        text += &format!("%at_{name}: ptr<global> = ptradd %own, {}\n", 16 * index);
        text += &format!("%in_{name}: {ty} = load %at_{name}\n%{name}: {ty} = opaque %in_{name}\n");
    }
    text += "%in_c: i1 = icmp slt %x, %z\n%in_d: i1 = icmp ult %y, %z\n%c: i1 = opaque %in_c\n%d: i1 = opaque %in_d\n\
        %q: ptr<flat> = opaque %flat\nwave_barrier\n";
    let mut last = ("", "");
    for inst in case.split(" | ") {
        match inst.split_once(" = ") {
            Some((result, operation)) => {
                last = result.split_once(": ").unwrap_or((result, "i32"));
                text += &format!("{}: {} = {operation}\n", last.0, last.1);
            }
            None => text += &format!("{inst}\n"),
        }
    }
    text += &format!("%result: {} = opaque {}\n", last.1, last.0);
    text += &match last.1 {
        "i1" => "%bit: i32 = zext %result\nstore %own, %bit\n".to_owned(),
        // Any NaN will do for another.
        ty @ ("f16" | "f32") => format!(
            "%nan: i1 = fcmp uno %result, %result\n%number: {ty} = select %nan, 77.0, %result\nstore %own, %number\n"
        ),
        _ => "store %own, %result\n".to_owned(),
    };
    text + "return\n}\n"
}

fn operations(module: &Module) -> String {
    let kernel = first_kernel(module);
    let all = kernel
        .insts(Block::ENTRY)
        .iter()
        .map(|&value| kernel[value].op);
    let own = all
        .skip_while(|&op| op != Op::WaveBarrier)
        .skip(1)
        .take_while(|&op| op != Op::Opaque);
    own.map(Op::name).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_rule_fires_where_it_should_and_nowhere_else() {
    let (mut optimizer, mut failures) = (Optimizer::default(), Vec::new());
    for rule in include_str!("../../files/rules.txt").split("\n\n") {
        let (title, cases) = rule.split_once('\n').unwrap();
        assert!(
            cases.lines().any(|case| !case.ends_with("=> same")),
            "{title} never fires"
        );
        assert!(
            cases.contains("=> same") || cases.contains("but "),
            "{title} has no case against it"
        );
        for line in cases.lines() {
            let (case, expected) = line.trim_start_matches("but ").split_once(" =>").unwrap();
            let source = parse(&kernel(case));
            let result = optimized(&mut optimizer, &source, target("gfx942"), Level::O2);
            assert_refines(&source, &interpret(&source).unwrap(), &result);
            let expected = if expected == " same" {
                operations(&source)
            } else {
                expected.trim().to_owned()
            };
            if operations(&result) != expected {
                failures.push(format!("{line}\n    gives: {}", operations(&result)));
            }
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
