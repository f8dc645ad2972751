//! Bad input gets an error with its place, from whichever stage finds it.

use rgcn::{Compiler, Error, Options, Source};
use rgcn_tests::builds::{self, Build};
use rgcn_tests::random::Random;
use rgcn_tests::{kernels, suite};

fn error(input: impl AsRef<[u8]>) -> Error {
    let options = Options::new("gfx900".parse().unwrap());
    Compiler::new()
        .compile(Source::new(&input).named("k.ll"), &options)
        .unwrap_err()
}

fn kernel(body: &str) -> String {
    format!("define amdgpu_kernel void @k(ptr addrspace(1) %out) {{\n{body}\n  ret void\n}}\n")
}

#[test]
fn a_syntax_error_has_its_file_line_and_column() {
    let error = error(kernel("  %x = frobnicate i32 1"));
    assert_eq!(
        (error.file(), error.line(), error.column()),
        (Some("k.ll"), Some(2), Some(8))
    );
    assert!(error.message().contains("frobnicate"), "{error}");
    assert_eq!(error.to_string(), format!("k.ll:2:8: {}", error.message()));
}

#[test]
fn unsupported_constructs_are_named() {
    let cases = [
        (
            kernel("  call void @llvm.amdgcn.no.such.thing()"),
            "llvm.amdgcn.no.such.thing",
        ),
        (
            kernel("  call void asm sideeffect \"s_frob\", \"\"()"),
            "inline assembly",
        ),
        (
            kernel("  call void @absent()") + "declare void @absent()\n",
            "absent",
        ),
        (
            kernel("  store ptr @llvm.trap, ptr null") + "declare void @llvm.trap()\n",
            "taking the address",
        ),
    ];
    for (input, name) in cases {
        let error = error(&input);
        assert!(
            error.message().contains(name) && error.line().is_some(),
            "{error}\n{input}"
        );
    }
}

#[test]
fn too_much_lds_is_an_error_at_a_line() {
    let variable = "@big = internal addrspace(3) global [70000 x i8] poison\n";
    let error =
        error(variable.to_owned() + &kernel("  store volatile i8 1, ptr addrspace(3) @big"));
    assert!(
        error.message().contains("70000") && error.line().is_some(),
        "{error}"
    );
}

/// Whatever the damage, the result is a code object or an error.
#[test]
fn damaged_modules_never_panic() {
    let mut random = Random::new(1);
    for kernel in kernels::all() {
        let words: Vec<&str> = kernel.ir.split_inclusive([' ', '\n', ',']).collect();
        for round in 0..300 {
            let mut damaged = words.clone();
            let [here, there] = [(); 2].map(|()| random.below(words.len() as u64) as usize);
            match round % 4 {
                0 => damaged.truncate(here),
                1 => damaged[here] = "",
                // A word of the same kind often gets past the parser.
                _ => {
                    let alike = |word: &&&str| word.bytes().next() == words[here].bytes().next();
                    damaged[here] = words.iter().cycle().skip(there).find(alike).unwrap();
                }
            }
            let (text, mut options) = (
                damaged.concat(),
                Build::O2.options(suite::target("gfx1100")),
            );
            options.testing.verify = false;
            if let Err(why) = builds::compile(text.as_bytes(), &options) {
                assert!(!why.starts_with("panic"), "{why}\n{text}");
            }
        }
    }
}

#[test]
fn an_error_names_the_line_that_the_ir_was_made_from() {
    let locations = "!1 = !DIFile(filename: \"model.py\", directory: \"models\")
!2 = distinct !DISubprogram(name: \"k\", scope: !1, file: !1, line: 3)
!3 = !DILocation(line: 12, column: 9, scope: !2)
";
    let error = error(kernel("  call void @llvm.amdgcn.no.such.thing(), !dbg !3") + locations);
    assert_eq!(
        (error.line(), error.origin()),
        (Some(2), Some("model.py:12:9"))
    );
}
