//! `printf`, traps and line tables.

use rgcn::builder::{Axis, IntCond, Module, Type};
use rgcn::{Compiler, Options, Source};
use rgcn_sim::{Device, Launch};
use rgcn_tests::builds::Build;
use rgcn_tests::suite;

const PRINTS: &str = r#"
@format = private addrspace(4) constant [26 x i8] c"%d: %s %.1f %v2hhd %#lx\0A\00\00"
@word = private addrspace(4) constant [9 x i8] c"the lane\00"
define amdgpu_kernel void @k(ptr addrspace(1) %failures) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %single = uitofp i32 %id to float
  %double = fpext float %single to double
  %byte = trunc i32 %id to i8
  %pair = insertelement <2 x i8> <i8 -3, i8 0>, i8 %byte, i32 1
  %status = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format, i32 %id,
      ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @word, i64 4), double %double, <2 x i8> %pair, i64 1099511627776)
  %old = atomicrmw sub ptr addrspace(1) %failures, i32 %status monotonic
  ret void
}"#;

const TRAPS: &str = r#"define amdgpu_kernel void @k() {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %is_bad = icmp eq i32 %id, 5
  br i1 %is_bad, label %bad, label %good
bad:
  call void @llvm.trap(), !dbg !3
  unreachable
good:
  ret void
}
!1 = !DIFile(filename: "user.cl", directory: "/src")
!2 = distinct !DISubprogram(name: "k", scope: !1, file: !1, line: 1)
!3 = !DILocation(line: 12, column: 7, scope: !2)"#;

fn load(source: Source, options: &Options) -> Device {
    Device::load(Compiler::new().compile(source, options).unwrap().bytes()).unwrap()
}

fn with_lines(label: &str) -> Options {
    let mut options = Build::O2.options(suite::target(label));
    options.line_tables = true;
    options
}

/// The lines that 70 work-items print, sorted, and how many of them found the buffer full.
fn print(source: &str, options: &Options, buffer_bytes: u32) -> (Vec<String>, u8) {
    let mut device = load(Source::new(source), options);
    let failures = device.alloc(&[0; 4]);
    let launch = Launch::new("k", [70, 1, 1], [70, 1, 1]).arg(failures);
    device
        .launch(&Launch {
            printf_bytes: buffer_bytes,
            ..launch
        })
        .unwrap();
    let mut lines: Vec<_> = String::from_utf8(device.printed())
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect();
    lines.sort();
    (lines, device.read(failures)[0])
}

#[test]
fn every_lane_prints_on_every_target() {
    let mut expected: Vec<_> = (0..70)
        .map(|id| format!("{id}: lane {id}.0 -3,{id} 0x10000000000"))
        .collect();
    expected.sort();
    for target in suite::all_targets() {
        for build in [Build::O0, Build::O2] {
            assert_eq!(
                print(PRINTS, &build.options(target), 4096),
                (expected.clone(), 0),
                "{target:?} {build}"
            );
        }
    }
}

#[test]
fn a_full_buffer_drops_whole_records_and_says_so() {
    const RECORD_BYTES: u32 = 36;
    let (lines, failures) = print(PRINTS, &with_lines("gfx900"), 8 + 11 * RECORD_BYTES - 1);
    assert_eq!((lines.len(), failures), (10, 60));
}

#[test]
fn formats_survive_the_text_form() {
    let options = with_lines("gfx1100");
    let stored = Compiler::new().ir(Source::new(PRINTS), &options).unwrap();
    assert_eq!(
        print(&stored, &options, 4096),
        print(PRINTS, &options, 4096)
    );
}

#[test]
fn a_format_must_be_constant() {
    let source = PRINTS.replace("ptr addrspace(4) @format,", "ptr addrspace(1) %failures,");
    let error = Build::O2
        .compile(source.as_bytes(), suite::target("gfx900"))
        .unwrap_err();
    assert!(
        error.contains("the format of `printf` is not a constant string"),
        "{error}"
    );
}

fn trap_report(source: Source, label: &str) -> (String, Vec<u8>) {
    let mut device = load(source, &with_lines(label));
    (
        device
            .launch(&Launch::new("k", [8, 1, 1], [8, 1, 1]))
            .unwrap_err()
            .to_string(),
        device.printed(),
    )
}

#[test]
fn a_trap_names_its_kernel_lane_and_line() {
    for label in ["gfx700", "gfx942", "gfx1100", "gfx1201"] {
        let (report, _) = trap_report(Source::new(TRAPS), label);
        assert!(
            ["at k+", "from user.cl:12:7\n", "lane 5"]
                .iter()
                .all(|part| report.contains(part)),
            "{report}"
        );
    }
}

#[test]
fn a_location_in_a_comment_or_a_string_does_not_count() {
    let wrong = "\n!4 = !DILocation(line: 99, scope: !2)";
    for hidden in ["; !dbg !4\n", "\"!dbg !4\"", "nounwind, !other !4"] {
        let source = TRAPS.replace("@llvm.trap()", &format!("@llvm.trap() {hidden}")) + wrong;
        let (report, _) = trap_report(Source::new(&source), "gfx900");
        assert!(report.contains("from user.cl:12:7\n"), "{report}");
    }
}

#[test]
fn without_debug_information_the_lines_are_those_of_the_input() {
    let (report, _) = trap_report(
        Source::new(&TRAPS.replace(", !dbg !3", "")).named("plain.ll"),
        "gfx900",
    );
    assert!(report.contains("from plain.ll:6\n"), "{report}");
}

#[test]
fn the_builder_prints_and_traps_at_its_callers_line() {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    let (id, three) = (k.work_item_id(Axis::X), k.int(Type::I32, 3));
    let (kept, is_bad) = (k.variable(three), k.icmp(IntCond::Eq, id, three));
    k.if_then(is_bad, |k| {
        k.printf("lane %u is bad: ", &[id]);
        let value = k.get(kept);
        k.printf("%03d\n", &[value]);
    });
    k.if_then(is_bad, |k| k.trap());
    let line = line!() - 1;
    k.finish().unwrap();
    let (report, printed) = trap_report(Source::from(&module), "gfx1100");
    assert_eq!(printed, b"lane 3 is bad: 003\n");
    assert!(
        report.contains(&format!("debugging.rs:{line}:")),
        "{report}"
    );
}

#[test]
fn line_tables_do_not_change_the_code() {
    for kernel in rgcn_tests::kernels::all() {
        let code = |options: &Options| {
            let device = load(Source::new(&kernel.ir), options);
            let (object, entry) = (device.object(), device.object().kernels[0].code.start);
            (
                object.code_at(entry).unwrap().to_vec(),
                object.source_line(entry).is_some(),
            )
        };
        let (plain, had_line) = code(&Build::O2.options(suite::target("gfx1100")));
        assert!(
            !had_line && code(&with_lines("gfx1100")) == (plain, true),
            "{}",
            kernel.name
        );
    }
}
