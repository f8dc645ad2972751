//! Each file in `tests/machine` holds machine IR, and then what it becomes after a stage on some
//! targets. `RGCN_BLESS=1` rewrites those parts.

use rgcn_emit::{Emitter, Format};
use rgcn_gpus::Target;
use rgcn_isa::mir::Function;
use rgcn_isa::program::Kernel;
use rgcn_regalloc::Allocator;
use rgcn_tests::{paths, suite};
use std::fs;

const SEPARATOR: &str = "; ======== ";

fn after(stage: &str, target: Target, mut function: Function) -> String {
    let options = rgcn_regalloc::Options {
        schedule: stage == "schedule",
        check: true,
        ..Default::default()
    };
    let mut kernel = Kernel::default();
    Allocator::default()
        .allocate(&mut function, target, &options, &mut kernel)
        .unwrap();
    match stage {
        "schedule" | "allocate" => kernel.text(target),
        "emit" => listing(kernel, target),
        _ => panic!("there is no stage `{stage}`"),
    }
}

fn listing(mut kernel: Kernel, target: Target) -> String {
    let mut emitter = Emitter::new();
    emitter.begin(
        target,
        rgcn_emit::Options {
            format: Format::Listing,
            ..Default::default()
        },
    );
    emitter.add_kernel(&mut kernel).unwrap();
    let listing = String::from_utf8(emitter.finish(&[]).unwrap()).unwrap();
    let code = listing
        .lines()
        .skip_while(|line| *line != format!("{}:", kernel.info.name));
    code.take_while(|line| !line.starts_with(".Lend"))
        .map(|line| line.replace('\t', "    ") + "\n")
        .collect()
}

#[test]
fn machine_ir_becomes_what_its_file_says() {
    let files = paths::files(&paths::repository().join("tests/machine"), "mir");
    assert!(!files.is_empty());
    for path in files {
        let contents = fs::read_to_string(&path).unwrap();
        let mut parts = contents.split(SEPARATOR);
        let mut found = parts.next().unwrap().to_owned();
        let function: Function = found
            .parse()
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        for heading in parts.filter_map(|part| part.lines().next()) {
            let (stage, label) = heading.split_once(" on ").unwrap();
            found += &format!(
                "{SEPARATOR}{heading}\n{}",
                after(stage, suite::target(label), function.clone())
            );
        }
        if std::env::var_os("RGCN_BLESS").is_some() {
            fs::write(&path, &found).unwrap();
        } else {
            assert!(
                found == contents && found.contains(SEPARATOR),
                "{} is now\n{found}",
                path.display()
            );
        }
    }
}

#[test]
fn a_fault_in_machine_ir_has_its_line() {
    for (line, expected) in [
        ("%v0 = v_frob 1", "unknown instruction `v_frob`"),
        ("%v[0:40] = copy undef", "1 to 32 dwords"),
        ("%v0 = copy 1 colour:2", "unknown attribute `colour`"),
        ("%v0 = copy w3", "expected an operand"),
        ("if maybe b0 else b0", "unknown condition"),
        ("jump b0(%s1 =", "ends too soon"),
        ("b1:", "no terminator"),
    ] {
        let error = format!("kernel k()\nb0:\n{line}\nend")
            .parse::<Function>()
            .unwrap_err();
        assert!(
            error.line == 3 && error.message.contains(expected),
            "{error}"
        );
    }
}
