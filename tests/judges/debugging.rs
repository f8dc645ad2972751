//! `printf` against the C library and LLVM, and line tables against LLVM's tools.

use crate::code_objects::Forms;
use rgcn::{Compiler, Options, Source};
use rgcn_sim::{CodeObject, Launch};
use rgcn_tests::builds::Build;
use rgcn_tests::tools::{CLANG, LLVM_AS, OBJDUMP, OPT, Tool};
use rgcn_tests::{llvm, suite, trial};

const DWARFDUMP: Tool = Tool {
    program: "llvm-dwarfdump-22",
    package: "llvm-22",
};
const OPENCL: [&str; 5] = [
    "-xcl",
    "-cl-std=CL1.2",
    "--target=amdgcn-amd-amdhsa",
    "-mcpu=gfx900",
    "-nogpulib",
];
/// With this, clang leaves the calls of `printf` as they are.
const NO_PASSES: [&str; 2] = ["-Xclang", "-disable-llvm-passes"];

const INTEGERS: [&str; 4] = ["0", "7", "-123456", "2147483647"];
const FLOATS: [&str; 9] = [
    "0.0",
    "-1.5",
    "0.1",
    "0.5f",
    "99999.96875",
    "1.25e-5",
    "1e300",
    "__builtin_inf()",
    "4.9e-324",
];

fn clang(source: &str, arguments: &[&[&str]]) -> String {
    let arguments = [
        &arguments.concat()[..],
        &["-w", "-O1", "-S", "-emit-llvm", "-", "-o", "-"],
    ]
    .concat();
    String::from_utf8(llvm::cached_run(CLANG, &arguments, source.as_bytes()).unwrap()).unwrap()
}

/// Calls that mean the same in C, OpenCL C and HIP.
fn scalar_calls() -> String {
    let mut calls = String::new();
    let mut add = |conversions: &str, values: &[&str]| {
        for conversion in conversions.split(' ') {
            let format = format!("[%{}]", conversion.replace('_', " ")).repeat(values.len());
            calls += &format!("printf(\"{format}\\n\", {});\n", values.join(", "));
        }
    };
    add(
        "d i u o x X 8d -8d +d _d 08d .0d .5d 9.4d #o #x #010X hd hhd hu hhx",
        &INTEGERS,
    );
    add("ld lu lx #lo", &["-1L", "1L << 40"]);
    add(
        "f F e E g G a A .0f #.0f 12.3f -12.2e +010.1f .0e .3g #g .10g .1a .0a _f",
        &FLOATS,
    );
    add("c 3c -3c", &["'a'", "'%'"]);
    add(
        "s 8s -8s .2s",
        &["\"\"", "\"abc\"", "\"four\"", "\"a: longer\\tone\""],
    );
    calls + "printf(\"100%% plain: text\\n\");\n"
}

/// OpenCL's vector conversions, and calls of C that print the same.
const VECTOR_CALLS: [(&str, &str); 5] = [
    (
        r#"printf("%v2hhd %v4hhx\n", (char2)(1, -2), (uchar4)(1, 2, 3, 255));"#,
        r#"printf("1,-2 1,2,3,ff\n");"#,
    ),
    (
        r#"printf("%3v3hd\n", (short3)(1, -2, 3));"#,
        r#"printf("%3d,%3d,%3d\n", 1, -2, 3);"#,
    ),
    (
        r#"printf("%#v2hlx %v2ld\n", (uint2)(10, 0), (long2)(-1, 1L << 40));"#,
        r#"printf("0xa,0 -1,%ld\n", 1L << 40);"#,
    ),
    (
        r#"printf("%.2v3hlf %d\n", (float3)(1, 2.5f, -3), 4);"#,
        r#"printf("%.2f,%.2f,%.2f 4\n", 1.0, 2.5, -3.0);"#,
    ),
    (
        r#"printf("%v2le\n", (double2)(0.1, 1e100));"#,
        r#"printf("%e,%e\n", 0.1, 1e100);"#,
    ),
];

fn printed_by_c(calls: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("print");
    let source = format!("int printf(const char *, ...); int main() {{ {calls} }}");
    CLANG
        .run(
            &["-xc", "-w", "-", "-o", program.to_str().unwrap()],
            source.as_bytes(),
        )
        .unwrap();
    String::from_utf8(std::process::Command::new(program).output().unwrap().stdout).unwrap()
}

fn assert_prints(ir: &[u8], expected: &str) {
    for target in suite::targets(&["gfx1201"]) {
        let mut device = trial::load(&Build::O2.compile(ir, target).unwrap()).unwrap();
        // clang stores a vector of three with its padding.
        let launch = Launch {
            allow_undefined_stores: true,
            ..Launch::new("k", [1; 3], [1; 3])
        };
        device.launch(&launch).unwrap();
        let printed = String::from_utf8(device.printed()).unwrap();
        printed
            .lines()
            .zip(expected.lines())
            .for_each(|(found, expected)| assert_eq!(found, expected));
        assert_eq!(printed.len(), expected.len());
    }
}

/// Each format of the metadata, without its number, sorted.
fn formats(code_object: &[u8]) -> Vec<String> {
    let note = CodeObject::parse(code_object).unwrap().metadata.unwrap();
    let listed = note
        .get("amdhsa.printf")
        .unwrap()
        .as_array()
        .unwrap()
        .iter();
    let mut formats: Vec<_> = listed
        .map(|it| it.as_str().unwrap().split_once(':').unwrap().1.to_owned())
        .collect();
    formats.sort();
    formats
}

#[test]
#[ignore = "needs clang 22"]
fn opencl_prints_what_the_c_library_prints() {
    let (opencl, c): (String, String) = VECTOR_CALLS.into_iter().unzip();
    let source = format!("kernel void k() {{ {} {opencl} }}", scalar_calls());
    assert_prints(
        clang(&source, &[&OPENCL, &NO_PASSES]).as_bytes(),
        &printed_by_c(&(scalar_calls() + &c)),
    );
}

#[test]
#[ignore = "needs clang 22"]
fn hip_prints_what_the_c_library_prints() {
    let calls = scalar_calls() + r#"printf("%*d|%-*.*f\n", -4, 1, 7, 2, 0.5);"#;
    let source = format!(
        r#"extern "C" __attribute__((device)) int printf(const char *, ...);
        extern "C" __attribute__((global)) void k() {{ {calls} }}"#
    );
    let hip = [
        "-xhip",
        "--cuda-device-only",
        "--offload-arch=gfx900",
        "-nogpulib",
        "-nogpuinc",
    ];
    assert_prints(
        clang(&source, &[&hip, &["-mprintf-kind=buffered"]]).as_bytes(),
        &printed_by_c(&calls),
    );
}

#[test]
#[ignore = "needs clang 22 and LLVM 22"]
fn formats_and_records_are_llvms() {
    let (opencl, c): (String, String) = VECTOR_CALLS.into_iter().unzip();
    // LLVM misplaces whatever follows a string whose length is a multiple of four, so there is
    // none.
    let calls = r#"printf("a: %d %s\t%s %f %e \"é\"\n", 1, "", "texts", 0.5f, 0.5f);"#;
    let (source, target) = (
        format!("kernel void k() {{ {calls} {opencl} }}"),
        suite::target("gfx900"),
    );
    let raw = clang(&source, &[&OPENCL, &NO_PASSES]);
    let bound = llvm::cached_run(
        OPT,
        &["-passes=amdgpu-printf-runtime-binding"],
        raw.as_bytes(),
    )
    .unwrap();
    let ours = Forms::compile(&llvm::without_kernel_twins(&raw), target).unwrap();
    ours.check("printf", target).unwrap();
    let theirs = llvm::llc(&bound, target, &["-filetype=obj"]).unwrap();
    assert_eq!(formats(&ours.code_object), formats(&theirs));
    // The records that LLVM's lowering writes, here from bitcode, read the same.
    assert_prints(&bound, &printed_by_c(&(calls.to_owned() + &c)));
}

#[test]
#[ignore = "needs clang 22 and LLVM 22"]
fn llvms_tools_read_the_line_tables() {
    let source = "#line 1 \"helper.h\"\nfloat twice(float x) {\n  return x * 2.5f;\n}\n#line 20 \"user.cl\"\n\
                  kernel void k(global float *out) {\n  float x = out[__builtin_amdgcn_workitem_id_x()];\n  \
                  out[99] = twice(x);\n}\nkernel void other(global int *out) {\n  *out = 1;\n}";
    let (ir, target) = (clang(source, &[&OPENCL, &["-g"]]), suite::target("gfx900"));
    let mut options = Options::new(target.into());
    options.line_tables = true;
    let mut compiler = Compiler::new();
    let bitcode = llvm::cached_run(LLVM_AS, &[], ir.as_bytes()).unwrap();
    let linked = compiler
        .compile(Source::new(&ir), &options)
        .unwrap()
        .into_bytes();
    assert_eq!(
        compiler
            .compile(Source::new(&bitcode), &options)
            .unwrap()
            .bytes(),
        linked
    );
    let by_lld = llvm::link(&compiler.relocatable(Source::new(&ir), &options).unwrap()).unwrap();
    let listing = compiler.assembly(Source::new(&ir), &options).unwrap();
    let assembled = llvm::link(&llvm::assemble(&listing, target).unwrap()).unwrap();

    // The assembler writes a line table and no unit, so only the table can be asked.
    let table = String::from_utf8(
        DWARFDUMP
            .run_on_file(&["--debug-line"], &assembled)
            .unwrap(),
    )
    .unwrap();
    assert!(
        ["\"helper.h\"", "\"user.cl\"", " 25 "]
            .iter()
            .all(|part| table.contains(part)),
        "{table}"
    );

    for file in [&linked, &by_lld] {
        DWARFDUMP.run_on_file(&["--verify"], file).unwrap();
        let text = String::from_utf8(OBJDUMP.run_on_file(&["-d", "-l"], file).unwrap()).unwrap();
        let line_of = |mnemonic: &str| {
            let before = &text[..text.rfind(mnemonic).expect(mnemonic)];
            before
                .lines()
                .rfind(|line| line.starts_with("; "))
                .unwrap()
                .rsplit(['/', ' '])
                .next()
                .unwrap()
        };
        let lines = ["global_load_dword", "v_mul_f32", "global_store_dword"].map(line_of);
        assert_eq!(lines, ["user.cl:21", "helper.h:2", "user.cl:25"], "{text}");
    }
}

#[test]
#[ignore = "needs clang 22"]
fn an_error_in_bitcode_names_its_source_line() {
    let source =
        "void absent(void);\nkernel void k(global int *out) {\n  *out = 1;\n    absent();\n}";
    let text = clang(source, &[&OPENCL, &["-g"]]);
    let bitcode = llvm::cached_run(LLVM_AS, &["-o", "-"], text.as_bytes()).unwrap();
    for module in [text.as_bytes(), &bitcode] {
        let error = Compiler::new()
            .compile(
                Source::new(module),
                &Options::new("gfx900".parse().unwrap()),
            )
            .unwrap_err();
        assert_eq!(error.origin(), Some("<stdin>:4:5"), "{error}");
    }
}
