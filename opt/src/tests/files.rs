//! Each file in `files` holds kernels, a line that names a target, and what the kernels become
//! there. `RGCN_BLESS=1` rewrites that part. The interpreter also runs the kernels before and
//! after.

use std::fs;
use std::path::Path;

use rgcn_ir::interpret::FaultKind;
use rgcn_ir::text;

use super::{assert_refines, interpret, optimized, parse, target};
use crate::{Level, Optimizer};

const SEPARATOR: &str = "; ======== on ";

#[test]
fn kernels_become_what_their_files_say() {
    let (mut optimizer, mut count) = (Optimizer::default(), 0);
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("files")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension() != Some("rir".as_ref()) {
            continue;
        }
        let contents = fs::read_to_string(&path).unwrap();
        let (input, rest) = contents.split_once(SEPARATOR).unwrap();
        let (name, expected) = rest.split_once('\n').unwrap();
        let source = parse(input);
        let [lowered, result] = [Level::O0, Level::O2]
            .map(|level| optimized(&mut optimizer, &source, target(name), level));
        match interpret(&source) {
            Ok(buffers) => [&lowered, &result]
                .iter()
                .for_each(|module| assert_refines(&source, &buffers, module)),
            Err(fault) => {
                assert!(
                    matches!(fault.kind, FaultKind::TargetDependent(_)),
                    "{}: {fault}",
                    path.display()
                )
            }
        }
        let mut kernels = result.clone();
        kernels.functions = result.kernels().map(|(_, kernel)| kernel.clone()).collect();
        let found = text::print(&kernels);
        if std::env::var_os("RGCN_BLESS").is_some() {
            fs::write(&path, format!("{input}{SEPARATOR}{name}\n{found}")).unwrap();
        } else {
            assert!(found == expected, "{} now becomes\n{found}", path.display());
        }
        count += 1;
    }
    assert!(count > 0);
}

#[test]
fn a_kernel_that_calls_itself_is_an_error_at_the_call() {
    let source =
        "rir 1\nkernel @k() {\ncall @a()\nreturn\n}\nfunction @a() {\ncall @k() ; again\nreturn\n}";
    let error = super::optimize(
        &mut Optimizer::default(),
        &mut parse(source),
        target("gfx900"),
        Level::O2,
    )
    .unwrap_err();
    assert!(error.message.contains("`k` calls itself"), "{error}");
    assert!(source[error.position.offset().unwrap()..].starts_with("call @k() ; again"));
}

#[test]
fn a_misaligned_atomic_is_an_error() {
    let source = "rir 1\nkernel @k(%p: ptr<global>) {\n%x: i32 = atomic add %p, 1 align(2) relaxed(agent)\nreturn\n}";
    let error = super::optimize(
        &mut Optimizer::default(),
        &mut parse(source),
        target("gfx900"),
        Level::O2,
    )
    .unwrap_err();
    assert!(error.message.contains("must be aligned"), "{error}");
}

#[test]
fn long_copies_work_in_both_directions() {
    for (to, from, length) in [
        (3, 0, "i32 301"),
        (0, 3, "i64 301"),
        (17, 0, "%n"),
        (0, 17, "%n"),
        (1000, 0, "%n"),
    ] {
        let source = parse(&format!(
            "rir 1\nkernel @k(%p: ptr<global>, %five: i32) {{\n%id: i32 = work_item_id x\n\
             %first: i1 = icmp eq %id, 0\nbranch %first, copy, end\ncopy:\n%n: i32 = mul %five, 71\n\
             %to: ptr<global> = ptradd %p, {to}\n%from: ptr<global> = ptradd %p, {from}\n\
             memmove %to, %from, {length} align(1)\n%far: ptr<global> = ptradd %p, 2001\n\
             memset %far, i8 7, {length} align(1)\njump end\nend:\nreturn\n}}"
        ));
        let result = optimized(
            &mut Optimizer::default(),
            &source,
            target("gfx900"),
            Level::O2,
        );
        assert_refines(&source, &interpret(&source).unwrap(), &result);
    }
}

#[test]
fn calls_of_one_function_share_its_large_slot() {
    let source = parse(
        "rir 1\nkernel @k() {\ncall @f()\ncall @f()\nreturn\n}\n\
         function @f() {\nslot $0 size(4096) align(4)\nstore $0, i32 1 volatile\nreturn\n}",
    );
    let result = optimized(
        &mut Optimizer::default(),
        &source,
        target("gfx900"),
        Level::O2,
    );
    assert_eq!(super::first_kernel(&result).slots.len(), 1);
}

#[test]
fn a_function_gets_code_only_if_its_address_is_used() {
    for (stored, compiled) in [("%p", 0), ("%f", 1)] {
        let mut module = parse(&format!(
            "rir 1\nkernel @k(%p: ptr<global>) {{\n%f: ptr<flat> = spacecast @f\nstore %p, {stored}\nreturn\n}}\n\
             function @f() {{\nreturn\n}}"
        ));
        let options = crate::Options {
            target: target("gfx900"),
            level: Level::O2,
            most_values: 1000,
            functions: 1,
        };
        let mut callees = crate::Callees::default();
        (Optimizer::default().inline_calls(&mut module, &mut callees, false, options)).unwrap();
        assert_eq!(callees.compiled.len(), compiled);
    }
}

#[test]
fn a_hint_that_would_pass_the_limit_is_dropped() {
    let source = parse(
        "rir 1\nkernel @k(%p: ptr<global>) {\njump head(0)\nhead(%i: i32) unroll:\nstore %p, %i volatile\n\
         %next: i32 = add %i, 1\n%more: i1 = icmp ult %next, 3000\nbranch %more, head(%next), done\ndone:\nreturn\n}",
    );
    for (most_values, functions, loops) in [(1 << 22, 1, 0), (2000, 1, 1), (1 << 22, 1000, 1)] {
        let options = crate::Options {
            target: target("gfx900"),
            level: Level::O2,
            most_values,
            functions,
        };
        let (mut module, mut cfg) = (source.clone(), rgcn_ir::Cfg::default());
        let kernel = module.kernels().next().unwrap().0;
        (Optimizer::default().run(&mut module, kernel, &mut cfg, options)).unwrap();
        assert_eq!(cfg.loops.len(), loops);
    }
}
