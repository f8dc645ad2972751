//! Files as people save them, files given by mistake, and odd names.

use rgcn::{Compiler, Error, Limits, Options, Source};
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{element::Element, kernels};

pub fn compile_within(limits: Limits, input: impl AsRef<[u8]>) -> Result<Vec<u8>, Error> {
    let mut options = Options::new("gfx1100".parse().unwrap());
    options.limits = limits;
    Compiler::new()
        .compile(Source::new(&input), &options)
        .map(rgcn::CodeObject::into_bytes)
}

pub fn compile(input: impl AsRef<[u8]>) -> Result<Vec<u8>, Error> {
    compile_within(Limits::default(), input)
}

pub fn kernel(body: &str) -> String {
    format!("define amdgpu_kernel void @k(ptr addrspace(1) %out) {{\n{body}\n  ret void\n}}\n")
}

fn utf_16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn every_way_of_saving_a_file_gives_the_same_bytes() {
    let llvm = kernels::all()[0].ir.to_string();
    let rir = Compiler::new()
        .ir(
            Source::new(&llvm),
            &Options::new("gfx1100".parse().unwrap()),
        )
        .unwrap();
    for clean in [llvm, rir] {
        let (windows, expected) = (clean.replace('\n', "\r\n"), compile(&clean));
        let saved = [
            format!("\u{feff}{windows}").into_bytes(),
            utf_16(
                &format!("\u{feff}; \u{1f600}\r\n{windows}"),
                u16::to_le_bytes,
            ),
            utf_16(&format!("\u{feff}{clean}"), u16::to_be_bytes),
            clean
                .replace("\n  ", "\n\t")
                .replace(" = ", "\t=\t")
                .into_bytes(),
            format!("; gr\u{f6}\u{df}e \u{2264} \u{4e09}\n{clean}").into_bytes(),
            [b"; Latin-1: gr\xf6\xdfe\n", clean.as_bytes()].concat(),
            clean.trim_end().into(),
        ];
        assert!(expected.is_ok());
        for (index, bytes) in saved.into_iter().enumerate() {
            assert_eq!(
                compile(bytes).map(|bytes| Ok(bytes) == expected),
                Ok(true),
                "way {index}"
            );
        }
    }
}

#[test]
fn an_error_in_utf_16_has_its_line_and_column() {
    let error = compile(utf_16(
        &format!("\u{feff}{}", kernel("  %x = frobnicate")),
        u16::to_le_bytes,
    ))
    .unwrap_err();
    assert_eq!((error.line(), error.column()), (Some(2), Some(8)));
}

#[test]
fn a_file_given_by_mistake_is_named_with_a_remedy() {
    let whole = kernel("  store i32 1, ptr addrspace(1) %out");
    let host = format!("target triple = \"x86_64-pc-linux-gnu\"\n{whole}");
    let cases: [(&[u8], &str); 16] = [
        (b"#include \"kernel.h\"\nKERNEL k(int *p) { p[threadIdx.x] = 1; }", "clang -x hip"),
        (b"int main() { return 0; }", "front end"),
        (b"target triple =", "cut off"),
        (b"define void @k() { %threadIdx = frobnicate }\ndefine amdgpu_kernel void @l() { halt }", "`halt`"),
        (b" \n", "empty"),
        (&whole.as_bytes()[..whole.len() - 9], "cut off"),
        (b"rir 1\nkernel @k() {\n", "cut off"),
        (b"// add\n__kernel void k(global int *p) { *p = 1; }", "clang -x cl"),
        (b"#include <hip/hip_runtime.h>\n__global__ void k() {}", "clang -x hip"),
        (b"//\n.version 8.0\n.target sm_80\n", "PTX"),
        (b"; SPIR-V\n               OpCapability Kernel\n", "spirv-as"),
        (b"\t.text\n\t.amdgcn_target \"amdgcn-amd-amdhsa--gfx900\"\n", "assembly"),
        (host.as_bytes(), "for the host"),
        (&compile(&whole).unwrap(), "compiled already"),
        (b"define void @f() {\n  ret void\n}\n", "--all-kernels"),
        (b"; only a comment\n", "no kernel"),
    ];
    for (input, expected) in cases {
        let error = compile(input).unwrap_err();
        assert!(error.message().contains(expected), "{expected}: {error}");
    }
    assert_eq!(compile(b"BC\xc0\xde\xff\xff").unwrap_err().line(), None);
}

#[test]
fn a_relocatable_object_needs_no_kernel() {
    let (variable, options) = (
        "@v = addrspace(1) global i32 7\n",
        Options::new("gfx900".parse().unwrap()),
    );
    assert!(
        Compiler::new()
            .relocatable(Source::new(variable), &options)
            .is_ok()
    );
    let error = Compiler::new()
        .ir(Source::new("; nothing\n"), &options)
        .unwrap_err();
    assert!(error.message().contains("--all-kernels"), "{error}");
}

#[test]
fn odd_names_survive() {
    for name in [
        "a \"quoted\" name",
        "two\nlines",
        "gr\u{f6}\u{df}e\u{4e09}",
        "../up",
        "a\\b",
        "x: y #z",
        "true",
        "12",
    ] {
        let escaped: String = name.bytes().map(|byte| format!("\\{byte:02X}")).collect();
        let text = format!(
            "define amdgpu_kernel void @\"{escaped}\"(ptr addrspace(1) %\"{escaped}\") {{\n\
             store i32 7, ptr addrspace(1) %\"{escaped}\"\nret void\n}}"
        );
        let code_object = compile(&text).unwrap();
        let trial = Trial::new(name, [1; 3], [1; 3]).zeros(Element::I32, 1);
        assert_eq!(
            trial.run(&mut trial::load(&code_object).unwrap()),
            Ok(vec![vec![7, 0, 0, 0]]),
            "{name:?}"
        );
        let ir = Compiler::new()
            .ir(
                Source::new(&text),
                &Options::new("gfx1100".parse().unwrap()),
            )
            .unwrap();
        assert!(compile(&ir) == Ok(code_object), "{ir}");
    }
}
