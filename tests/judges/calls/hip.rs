//! HIP programs with every kind of call, and HIP's own `printf` and `assert`.

use super::targets;
use rgcn::Library;
use rgcn_gpus::{Generation, Target};
use rgcn_sim::{Fault, Launch};
use rgcn_tests::builds::{self, Build};
use rgcn_tests::element::Element;
use rgcn_tests::tools::CLANG;
use rgcn_tests::trial::{self, Trial};
use rgcn_tests::{llvm, paths, suite};

const ITEMS: u32 = 96;
/// Each kernel, and whether the depth of its stack is unknown.
const KERNELS: [(&str, bool); 6] = [
    ("recursive", true),
    ("mutual", true),
    ("virtual_calls", true),
    ("structures", true),
    ("variable_arrays", true),
    ("shared_memory", false),
];

fn clang(source: &str, level: &str, target: Target) -> Result<Vec<u8>, String> {
    let processor = format!("--offload-arch={}", target.name());
    let waves = if target.is_wave64() {
        "-mwavefrontsize64"
    } else {
        "-w"
    };
    let hip = [
        "-xhip",
        "--cuda-device-only",
        &processor,
        waves,
        "-nogpulib",
        "-nogpuinc",
        "-w",
        level,
    ];
    llvm::cached_run(
        CLANG,
        &[&hip[..], &["-S", "-emit-llvm", "-", "-o", "-"]].concat(),
        source.as_bytes(),
    )
}

fn check_programs(target: Target, level: &str) -> Result<(), String> {
    let source = format!(
        "extern \"C\" __attribute__((device)) void __cxa_pure_virtual() {{}}\n{}",
        include_str!("programs.hip")
    );
    let ir = clang(&source, level, target)?;
    // Before gfx9, LLVM crashes on the variable arrays, and loses the hidden arguments in recursive
    // calls.
    let reference = if target.generation() < Generation::Gfx9 {
        suite::target("gfx900")
    } else {
        target
    };
    let mut theirs = trial::load(&llvm::code_object(
        &clang(&source, "-O2", reference)?,
        reference,
    )?)?;
    let mut ours = Vec::new();
    for build in Build::selected() {
        ours.push((
            build,
            trial::load(
                &build
                    .compile(&ir, target)
                    .map_err(|why| format!("{build}: {why}"))?,
            )?,
        ));
    }
    for (name, is_dynamic) in KERNELS {
        let word = Element::Unsigned(4);
        let trial = Trial::new(name, [1; 3], [ITEMS, 1, 1])
            .zeros(word, ITEMS as usize)
            .noise(word, ITEMS as usize);
        let expected = trial
            .run(&mut theirs)
            .map_err(|why| format!("{name} from LLVM: {why}"))?;
        assert!(trial.changed(&expected));
        for (build, device) in &mut ours {
            let found = trial
                .run(device)
                .and_then(|found| trial.compare(&expected, &found));
            found.map_err(|why| format!("{name}, {build}: {why}"))?;
            assert_eq!(
                device
                    .object()
                    .kernel(name)
                    .unwrap()
                    .descriptor
                    .uses_dynamic_stack(),
                is_dynamic,
                "{name}"
            );
            if (*build, level, reference) == (Build::O2, "-O2", target) {
                let [ours, theirs] = [&mut *device, &mut theirs].map(|device| {
                    trial.run_in_place(device).unwrap().statistics.instructions as f64
                });
                println!(
                    "{name} on {}: {:.2} of LLVM's instructions",
                    suite::label(target),
                    ours / theirs
                );
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs clang 22 and LLVM 22"]
fn programs_with_calls_agree_with_llvm() {
    let all: Vec<_> = targets()
        .into_iter()
        .flat_map(|target| ["-O0", "-O2"].map(|level| (target, level)))
        .collect();
    suite::check_all(
        &all,
        |(target, level)| format!("{} {level}", suite::label(*target)),
        |&(target, level)| check_programs(target, level),
    );
}

/// An `assert` is a message to the host's standard error, and a trap.
const HOSTCALLS: &str = r#"
#define DEVICE __attribute__((device))
typedef unsigned long u64;
extern "C" {
DEVICE int printf(const char *, ...);
DEVICE u64 __ockl_fprintf_stderr_begin();
DEVICE u64 __ockl_fprintf_append_string_n(u64, const char *, u64, unsigned);
DEVICE u64 __ockl_fprintf_append_args(u64, unsigned, u64, u64, u64, u64, u64, u64, u64, unsigned);
DEVICE __attribute__((noinline, weak)) void __assert_fail(const char *claim, unsigned line) {
  u64 length = 1, message = __ockl_fprintf_stderr_begin();
  while (claim[length - 1]) length++;
  message = __ockl_fprintf_append_string_n(message, "%u: %s\n", 8, 0);
  message = __ockl_fprintf_append_args(message, 1, line, 0, 0, 0, 0, 0, 0, 0);
  __ockl_fprintf_append_string_n(message, claim, length, 1);
  __builtin_trap();
}
__attribute__((global)) void prints(const char *name, float x) { printf("%s: %d %f\n", name, __builtin_amdgcn_workitem_id_x(), x); }
__attribute__((global)) void asserts(int *p) { if (*p <= 0) __assert_fail("*p > 0", __LINE__); *p = 0; }
}"#;

#[test]
#[ignore = "needs clang 22 and ROCm's device libraries"]
fn hostcall_printf_and_assert_work_with_the_device_library() {
    let path = paths::configured("RGCN_OCML", "target/device-libs/lib/amdgcn/bitcode/ocml.bc")
        .with_file_name("ockl.bc");
    let missing = |_| {
        panic!(
            "{} is missing: install conda-forge's rocm-device-libs, or set RGCN_OCML",
            path.display()
        )
    };
    let library = Library::new(std::fs::read(&path).unwrap_or_else(missing));
    suite::check_all(
        &targets(),
        |&target| suite::label(target),
        |&target| {
            let ir = clang(HOSTCALLS, "-O2", target)?;
            let alone = Build::O2.compile(&ir, target).unwrap_err();
            assert!(
                alone.contains("__ockl_") && alone.contains("not defined"),
                "{alone}"
            );
            for build in Build::selected() {
                let mut options = build.options(target);
                options.libraries.push(library.clone());
                let mut device = trial::load(&builds::compile(&ir, &options)?)?;
                // Longer than one packet holds.
                let name = "a name, ".repeat(9);
                let text = device.alloc(format!("{name}\0").as_bytes());
                let launch = Launch {
                    threads: 2,
                    ..Launch::of_groups("prints", [3, 1, 1], [70, 1, 1])
                };
                device
                    .launch(&launch.arg(text).arg(0.5f32))
                    .map_err(|error| error.to_string())?;
                let printed = String::from_utf8(device.printed()).unwrap();
                let mut found = Vec::from_iter(printed.lines());
                let mut expected =
                    Vec::from_iter((0..210).map(|item| format!("{name}: {} 0.500000", item % 70)));
                found.sort_unstable();
                expected.sort_unstable();
                assert_eq!(found, expected);

                let launch = Launch::new("asserts", [1; 3], [1; 3]).arg(device.alloc(&[0; 4]));
                assert_eq!(
                    device.launch(&launch).unwrap_err().fault(),
                    Some(&Fault::Trap(2))
                );
                assert_eq!(device.printed(), b"18: *p > 0\n");
            }
            Ok(())
        },
    );
}
