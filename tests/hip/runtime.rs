//! What the runtime does for a code object: loading, constructors, destructors and `printf`.

use crate::faults;
use rgcn::Library;
use rgcn_gpus::Target;
use rgcn_tests::builds::{self, Build};
use rgcn_tests::element::Element;
use rgcn_tests::hip::{self, Machine, Outcome};
use rgcn_tests::tools::CLANG;
use rgcn_tests::trial::Trial;
use rgcn_tests::{llvm, paths, suite};
use std::process::Command;

fn on_each_target(check: impl Fn(Target) -> Result<(), String> + Sync) {
    suite::check_all(&hip::targets(), Target::to_string, |&target| check(target));
}

fn run(
    target: Target,
    code_object: &[u8],
    trial: &Trial,
    check: impl Fn(Outcome) -> Result<(), String>,
) -> Result<(), String> {
    faults::excuse(
        target.name(),
        code_object,
        hip::run(code_object, trial).and_then(check),
    )
    .map(drop)
}

fn same<T: PartialEq + std::fmt::Debug>(found: T, expected: T) -> Result<(), String> {
    if found == expected {
        Ok(())
    } else {
        Err(format!("{found:?}, not {expected:?}"))
    }
}

#[test]
#[ignore = "needs HIP, rocjitsu, and the C library from `cargo build`"]
fn the_c_example_passes_on_the_emulator() {
    let (folder, test) = (
        tempfile::tempdir().unwrap(),
        std::env::current_exe().unwrap(),
    );
    let (program, library) = (
        folder.path().join("run_on_gpu"),
        test.ancestors().nth(2).unwrap().join("librgcn.a"),
    );
    let mut cc = Command::new("cc");
    cc.current_dir(paths::repository())
        .args(["examples/run_on_gpu.c", "-Icapi/include"])
        .arg(library);
    assert!(
        cc.args(["-lpthread", "-ldl", "-lm", "-o"])
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    on_each_target(|target| {
        // Cut to one compute unit, gfx90a's machine never ends the example's copy back.
        let machine = Machine::new(target);
        // The example compiles for itself, so it is given the name that HIP sees.
        let output = machine
            .command("timeout")
            .arg("30")
            .arg(&program)
            .arg(machine.shown.name())
            .output()
            .unwrap();
        let passed = String::from_utf8_lossy(&output.stdout)
            .matches(": 0 of 1024 results are wrong")
            .count();
        let checked = same((output.status.code(), passed), (Some(0), 3))
            .map_err(|why| format!("{why}: {output:?}"));
        // Its code is out of reach, so only a fault that every kernel meets excuses it.
        let empty = b"define amdgpu_kernel void @k() { ret void }";
        faults::excuse(target.name(), &Build::O2.compile(empty, target)?, checked).map(drop)
    });
}

/// Each constructor and destructor appends its digit to `log`. The kernel reports the log, and
/// leaves its buffer's address for the destructors.
fn logging_module(functions: &[(&str, u32, &str)], lists: &str) -> String {
    let define = |&(kind, digit, attribute): &(&str, u32, &str)| {
        format!(
            "define {kind} void @f{digit}() {attribute} {{
              %log = load ptr addrspace(1), ptr addrspace(1) @log
              %old = load i32, ptr addrspace(1) %log
              %shifted = mul i32 %old, 10
              %new = add i32 %shifted, {digit}
              store i32 %new, ptr addrspace(1) %log
              ret void
            }}\n"
        )
    };
    format!(
        "@early = protected addrspace(1) externally_initialized global i32 9
        @log = protected addrspace(1) externally_initialized global ptr addrspace(1) @early
        {lists}
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
          %early = load i32, ptr addrspace(1) @early
          store i32 %early, ptr addrspace(1) %out
          store ptr addrspace(1) %out, ptr addrspace(1) @log
          ret void
        }}
        {}",
        functions.iter().map(define).collect::<String>()
    )
}

fn assert_logs(ir: &str, launched: u32, unloaded: u32) {
    let trial = Trial::new("k", [1; 3], [1; 3]).zeros(Element::I32, 1);
    on_each_target(|target| {
        run(
            target,
            &Build::O2.compile(ir.as_bytes(), target)?,
            &trial,
            |outcome| {
                let found = [outcome.launched, outcome.unloaded]
                    .map(|it| Element::I32.unpack(&it[0]).sum::<u64>());
                same(found, [launched, unloaded].map(u64::from))
            },
        )
    });
}

#[test]
#[ignore = "needs HIP and rocjitsu"]
fn constructors_and_destructors_run_in_order_on_the_emulator() {
    let list = |name: &str, entries: [(u32, u32); 2]| {
        let [a, b] = entries.map(|(priority, digit)| {
            format!("{{ i32, ptr, ptr }} {{ i32 {priority}, ptr @f{digit}, ptr null }}")
        });
        format!("@llvm.global_{name} = appending global [2 x {{ i32, ptr, ptr }}] [{a}, {b}]\n")
    };
    let lists = list("ctors", [(65535, 2), (101, 1)]) + &list("dtors", [(101, 4), (65535, 3)]);
    assert_logs(
        &logging_module(&[1, 2, 3, 4].map(|digit| ("internal", digit, "")), &lists),
        912,
        91234,
    );
}

#[test]
#[ignore = "needs HIP and rocjitsu"]
fn init_and_fini_kernels_run_on_the_emulator() {
    let kernels = [
        ("amdgpu_kernel", 1, r#""device-init""#),
        ("amdgpu_kernel", 2, r#""device-fini""#),
    ];
    assert_logs(&logging_module(&kernels, ""), 91, 912);
}

const PRINTS: &str = r#"
extern "C" __attribute__((device)) int printf(const char *, ...);
extern "C" __attribute__((global)) void k(const char *name, float x) {
  int id = __builtin_amdgcn_workitem_id_x();
  if (id % 33 == 0) printf("%02d: %s %.2f %lx\n", id, name, x * id, 1L << 40 | id);
  if (id == 5) printf("plain, 100%%\n");
}"#;

/// The lanes print in no fixed order.
fn assert_prints(kind: &str, libraries: &[Library]) {
    let trial = Trial::new("k", [1; 3], [70, 1, 1])
        .bytes(Element::U8, b"lane\0".to_vec())
        .value(0.5f32);
    let expected = [
        "00: lane 0.00 10000000000",
        "33: lane 16.50 10000000021",
        "66: lane 33.00 10000000042",
        "plain, 100%",
    ];
    on_each_target(|target| {
        let (processor, kind) = (
            format!("--offload-arch={target}"),
            format!("-mprintf-kind={kind}"),
        );
        let hip = [
            "-xhip",
            "--cuda-device-only",
            "-nogpulib",
            "-nogpuinc",
            "-mcode-object-version=5",
            "-O2",
        ];
        let arguments = [
            &hip[..],
            &[&processor, &kind, "-S", "-emit-llvm", "-", "-o", "-"],
        ]
        .concat();
        let mut options = Build::O2.options(target);
        options.libraries = libraries.to_vec();
        let code_object = builds::compile(
            &llvm::cached_run(CLANG, &arguments, PRINTS.as_bytes())?,
            &options,
        )?;
        run(target, &code_object, &trial, |outcome| {
            let mut lines: Vec<_> = outcome.printed.lines().collect();
            lines.sort_unstable();
            same(&lines[..], &expected)
        })
    });
}

#[test]
#[ignore = "needs HIP, rocjitsu and clang 22"]
fn buffered_printf_prints_on_the_emulator() {
    assert_prints("buffered", &[]);
}

#[test]
#[ignore = "needs HIP, rocjitsu, clang 22 and ROCm's device libraries"]
fn hostcall_printf_prints_on_the_emulator() {
    assert_prints(
        "hostcall",
        &[Library::new(
            std::fs::read(paths::device_library("ockl")).unwrap(),
        )],
    );
}
