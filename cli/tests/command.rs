//! The command, run as a user runs it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use tempfile::TempDir;

const SAXPY: &str = include_str!("../../examples/saxpy.ll");
const BAD: &str = "define amdgpu_kernel void @k() {\n  %x = frobnicate i32 1\n  ret void\n}\n";

/// A folder that holds `saxpy.ll` and `bad.ll`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(TempDir::new().unwrap());
        folder.write("saxpy.ll", SAXPY);
        folder.write("bad.ll", BAD);
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: &str) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn load(&self, name: &str) -> rgcn_check::object::CodeObject {
        rgcn_check::object::CodeObject::parse(&self.read(name)).unwrap()
    }

    fn succeeds(&self, line: &str) -> String {
        let output = rgcn(self.0.path(), line, Stdio::null());
        assert!(
            output.status.success() && output.stderr.is_empty(),
            "{line}: {output:?}"
        );
        String::from_utf8(output.stdout).unwrap()
    }

    fn fails(&self, line: &str, status: i32) -> String {
        let output = rgcn(self.0.path(), line, Stdio::null());
        assert_eq!(output.status.code(), Some(status), "{line}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }
}

fn rgcn(folder: &Path, line: &str, input: Stdio) -> Output {
    Command::new(env!("CARGO_BIN_EXE_rgcn"))
        .args(line.split_whitespace())
        .current_dir(folder)
        .stdin(input)
        .output()
        .unwrap()
}

#[test]
fn a_compiled_kernel_runs() {
    let folder = Folder::new();
    for options in [
        "--mcpu gfx900",
        "--mcpu gfx1100 -O0",
        "--mcpu=gfx90a:xnack- -O2",
    ] {
        folder.succeeds(&format!("compile saxpy.ll {options}"));
        let printed = folder.succeeds("run saxpy.hsaco f32=2 f32x4=iota f32x4=100 i32=3");
        assert_eq!(printed, "1: 0.0 1.0 2.0 3.0\n2: 100.0 102.0 104.0 100.0\n");
    }
}

#[test]
fn run_compiles_source_and_reports_a_fault() {
    let folder = Folder::new();
    let printed =
        folder.succeeds("run saxpy.ll f32=2 f32x100=1 f32x100 i32=100 --groups 2 --stats");
    assert!(
        printed.contains(&format!("2:{}\nwaves: 4\n", " 2.0".repeat(100))),
        "{printed}"
    );
    let report = folder.fails("run saxpy.ll f32=2 f32x4 f32x4 i32=5", 1);
    assert!(
        report.contains("outside global memory") && report.contains("lane 4"),
        "{report}"
    );
    assert!(folder.fails("run saxpy.ll f32=2", 2).contains("argument"));
    assert!(
        folder
            .fails("run saxpy.ll --kernel other", 2)
            .contains("saxpy")
    );
}

#[test]
fn each_kind_of_output_is_written() {
    let folder = Folder::new();
    assert!(
        folder
            .succeeds("compile saxpy.ll --mcpu gfx1100 --emit asm")
            .contains(".amdhsa_kernel saxpy")
    );
    folder.succeeds("compile saxpy.ll --mcpu gfx1100 --emit obj");
    assert!(!folder.load("saxpy.o").linked);
    // The name says LLVM, but the contents decide.
    folder.succeeds("compile saxpy.ll --mcpu gfx1100 --emit ir -o printed.ll");
    assert_eq!(
        folder.succeeds("run printed.ll f32=3 f32x1=2 f32x1=1 i32=1"),
        "1: 2.0\n2: 7.0\n"
    );
}

#[test]
fn settings_reach_the_code_object() {
    let folder = Folder::new();
    folder.succeeds(
        "compile saxpy.ll --mcpu gfx1100 --mattr +wavefrontsize64,+cumode --code-object-version 6",
    );
    let object = folder.load("saxpy.hsaco");
    assert_eq!(
        (
            object.version,
            object.kernels[0].target.wave_size(),
            object.kernels[0].target.cu_mode()
        ),
        (6, 64, true)
    );
    folder.succeeds("compile saxpy.ll --mcpu gfx90a:sramecc+ --mattr -xnack");
    let object = folder.load("saxpy.hsaco");
    assert_eq!(
        (object.version, object.target.to_string().as_str()),
        (5, "gfx90a:sramecc+:xnack-")
    );
}

#[test]
fn old_llvm_needs_its_two_switches() {
    let folder = Folder::new();
    folder.write(
        "old.ll",
        "define void @copy(i32 addrspace(1)* %out, i32 addrspace(2)* %in) {
           %x = load i32, i32 addrspace(2)* %in
           store i32 %x, i32 addrspace(1)* %out
           ret void
         }",
    );
    assert_eq!(
        folder.succeeds("run old.ll i32x1 i32x1=7 --address-spaces spir --all-kernels"),
        "0: 7\n1: 7\n"
    );
}

#[test]
fn a_library_supplies_what_the_input_calls() {
    let folder = Folder::new();
    let main = "declare i32 @twice(i32)
        define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %x) {
          %y = call i32 @twice(i32 %x)
          store i32 %y, ptr addrspace(1) %out
          ret void
        }";
    folder.write("main.ll", main);
    folder.write(
        "lib.ll",
        "define i32 @twice(i32 %x) {\n  %y = shl i32 %x, 1\n  ret i32 %y\n}\n",
    );
    folder.write(
        "broken.ll",
        "define i32 @twice(i32 %x) {\n  %y = frobnicate i32 %x\n  ret i32 %y\n}\n",
    );
    assert_eq!(
        folder.succeeds("run main.ll i32x1 i32=21 --link lib.ll"),
        "0: 42\n"
    );
    assert!(
        folder
            .fails("compile main.ll --mcpu gfx900", 1)
            .contains("twice")
    );
    assert!(
        folder
            .fails("compile main.ll --mcpu gfx900 --link broken.ll", 1)
            .starts_with("broken.ll:2:8: error:")
    );
}

#[test]
fn a_bad_input_is_quoted_and_leaves_the_output_as_it_was() {
    let folder = Folder::new();
    folder.write("out.hsaco", "before");
    let report = folder.fails("compile bad.ll --mcpu gfx900 -o out.hsaco", 1);
    assert!(
        report.starts_with("bad.ll:2:8: error: ")
            && report.ends_with("  %x = frobnicate i32 1\n       ^\n"),
        "{report}"
    );
    assert!(
        folder
            .fails("compile absent.ll --mcpu gfx900 -o out.hsaco", 1)
            .contains("absent.ll")
    );
    assert_eq!(folder.read("out.hsaco"), b"before");
    assert!(
        folder
            .fails("compile saxpy.ll --mcpu gfx900 -o absent/out.hsaco", 1)
            .contains("cannot write")
    );
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 3);
}

#[test]
fn many_inputs_go_to_a_folder_whatever_the_threads_and_failures() {
    let folder = Folder::new();
    folder.write("other.v2.ll", &SAXPY.replace("@saxpy", "@other"));
    folder.succeeds("compile saxpy.ll other.v2.ll --mcpu gfx900 --out-dir one -j 1");
    folder.fails(
        "compile saxpy.ll bad.ll other.v2.ll --mcpu gfx900 --out-dir new/three -j3",
        1,
    );
    for name in ["saxpy.hsaco", "other.v2.hsaco"] {
        assert_eq!(
            folder.read(&format!("one/{name}")),
            folder.read(&format!("new/three/{name}"))
        );
    }
    assert_eq!(folder.load("one/other.v2.hsaco").kernels[0].name, "other");
    assert!(!folder.path("new/three/bad.hsaco").exists());
}

/// Each process has its own addresses and its own seeds for hashing.
#[test]
fn every_run_gives_the_same_bytes() {
    let folder = Folder::new();
    let inputs: [(&str, &[u8]); 5] = [
        ("reduce.ll", include_bytes!("../../tests/kernels/reduce.ll")),
        (
            "calls.ll",
            include_bytes!("../../tests/fuzz/seeds/calls.ll"),
        ),
        (
            "pair.rir",
            include_bytes!(
                "../../tests/pipeline/random/regressions/flat_pair_that_may_be_local.rir"
            ),
        ),
        (
            "sample.bc",
            include_bytes!("../../frontend/llvm/src/tests/sample.bc"),
        ),
        (
            "sample.spv",
            include_bytes!("../../frontend/spirv/src/tests/sample.spv"),
        ),
    ];
    for (name, contents) in inputs {
        fs::write(folder.path(name), contents).unwrap();
        for options in ["--mcpu gfx900 -g", "--mcpu gfx1201 --emit obj"] {
            let [first, second, third] = ["first", "second", "third"].map(|output| {
                folder.succeeds(&format!("compile {name} {options} -o {output}"));
                folder.read(output)
            });
            assert!(first == second && first == third, "{name} {options}");
        }
    }
}

#[test]
fn a_module_runs_on_the_processor_that_it_names_between_its_constructors_and_destructors() {
    let folder = Folder::new();
    let module = |processor: &str| {
        format!(
            "@lanes = addrspace(1) global i32 0\n@bye = private addrspace(4) constant [5 x i8] c\"bye\\0A\\00\"\n\
             define amdgpu_kernel void @k(ptr addrspace(1) %out) \"target-cpu\"=\"{processor}\" {{\n\
             %n = load i32, ptr addrspace(1) @lanes\nstore i32 %n, ptr addrspace(1) %out\nret void\n}}\n\
             define amdgpu_kernel void @up() \"device-init\" {{\n%n = call i32 @llvm.amdgcn.wavefrontsize()\n\
             store i32 %n, ptr addrspace(1) @lanes\nret void\n}}\n\
             define amdgpu_kernel void @down() \"device-fini\" {{\n\
             %r = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @bye)\nret void\n}}\n"
        )
    };
    folder.write("named.ll", &module("gfx90a"));
    assert_eq!(folder.succeeds("run named.ll u32x1"), "bye\n0: 64\n");
    assert!(
        folder
            .fails("run named.ll u32x1 --mattr +wavefrontsize32", 2)
            .contains("gfx90a does not have")
    );
    folder.write("old.ll", &module("tahiti"));
    assert!(
        folder
            .fails("run old.ll u32x1", 1)
            .contains("choose one with --mcpu")
    );
    assert_eq!(
        folder.succeeds("run old.ll u32x1 --mcpu gfx1100"),
        "bye\n0: 32\n"
    );
}

#[test]
fn a_dash_is_a_standard_stream() {
    let folder = Folder::new();
    folder.succeeds("compile saxpy.ll --mcpu gfx900");
    let piped = rgcn(
        folder.0.path(),
        "compile - --mcpu gfx900 -o -",
        fs::File::open(folder.path("saxpy.ll")).unwrap().into(),
    );
    assert_eq!(piped.stdout, folder.read("saxpy.hsaco"));
}

#[test]
fn wrong_usage_has_status_two() {
    let folder = Folder::new();
    let cases = [
        ("", "Usage"),
        ("compile saxpy.ll", "--mcpu"),
        ("compile saxpy.ll --mcpu gfx110", "gfx1100"),
        ("compile saxpy.ll --mcpu gfx1010", "does not support"),
        (
            "compile saxpy.ll --mcpu gfx900 --mattr +wavefrontsize32",
            "wavefrontsize32",
        ),
        ("compile saxpy.ll --mcpu gfx900 -O7", "'7'"),
        ("compile saxpy.ll --mcpu gfx900 -j0", "'0'"),
        (
            "compile saxpy.ll --mcpu gfx900 -o a --out-dir b",
            "--out-dir",
        ),
        ("compile saxpy.ll bad.ll --mcpu gfx900 -o a", "--out-dir"),
        (
            "compile saxpy.ll ./saxpy.ll --mcpu gfx900 --out-dir b",
            "both",
        ),
        (
            "compile saxpy.ll --mcpu gfx900 -o ./saxpy.ll",
            "replace the input",
        ),
    ];
    for (line, hint) in cases {
        let report = folder.fails(line, 2);
        assert!(report.contains(hint), "{line}: {report}");
    }
}

#[test]
fn disasm_names_kernels_and_instructions() {
    let folder = Folder::new();
    folder.succeeds("compile saxpy.ll --mcpu gfx1100");
    let listing = folder.succeeds("disasm saxpy.hsaco");
    assert!(
        ["gfx1100", "saxpy:", "global_store_b32", "s_endpgm"]
            .iter()
            .all(|text| listing.contains(text)),
        "{listing}"
    );
    assert!(folder.fails("disasm saxpy.ll", 1).contains("saxpy.ll"));
}

#[test]
fn every_listed_target_compiles() {
    let folder = Folder::new();
    let listed = folder.succeeds("targets");
    assert!(listed.lines().count() >= 12);
    for name in listed
        .lines()
        .filter_map(|line| line.split_whitespace().next())
    {
        folder.succeeds(&format!("compile saxpy.ll --mcpu {name}"));
        assert_eq!(folder.load("saxpy.hsaco").target.name(), name);
    }
}

#[test]
fn errors_come_as_json_on_request() {
    let report = Folder::new().fails(
        "compile bad.ll absent.ll --mcpu gfx900 --message-format json",
        1,
    );
    let errors: Vec<serde_json::Value> = report
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let place = |error: &serde_json::Value| {
        format!("{} {} {}", error["file"], error["line"], error["column"])
    };
    assert_eq!(
        errors.iter().map(place).collect::<Vec<_>>(),
        ["\"bad.ll\" 2 8", "\"absent.ll\" null null"]
    );
}

#[test]
fn stages_can_be_timed_and_printed() {
    let folder = Folder::new();
    let notes =
        |options: &str| folder.fails(&format!("compile saxpy.ll --mcpu gfx900 {options}"), 0);
    assert!(notes("--time-passes").starts_with("saxpy.ll: read "));
    for (stage, text) in [
        ("read", " mul "),
        ("optimize", " shl "),
        ("select", "v_fma"),
        ("allocate", "v_fma"),
    ] {
        let printed = notes(&format!("--print-after {stage}"));
        assert!(printed.contains(text), "{stage}: {printed}");
    }
}

#[test]
fn completions_know_the_options() {
    assert!(
        Folder::new()
            .succeeds("completions bash")
            .contains("--mcpu")
    );
}

#[test]
fn an_edited_listing_is_assembled_and_checked() {
    let folder = Folder::new();
    let listing = folder.succeeds("compile saxpy.ll --mcpu gfx900 --emit asm");
    folder.write("same.s", &listing);
    folder.succeeds("asm same.s");
    assert_eq!(folder.succeeds("check same.hsaco"), "");
    assert!(
        folder
            .succeeds("run same.hsaco f32=2 f32x1=3 f32x1=100 i32=1")
            .ends_with("2: 106.0\n")
    );

    folder.write("hasty.s", &listing.replace("s_waitcnt vmcnt(0)", ""));
    folder.succeeds("asm hasty.s --mcpu gfx900");
    let output = rgcn(
        folder.0.path(),
        "check same.hsaco hasty.hsaco",
        Stdio::null(),
    );
    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        report.starts_with("hasty.hsaco: saxpy+0x") && report.contains("[read-before-wait]"),
        "{report}"
    );

    folder.write("bad.s", "s_nop 0\n  v_frob\n");
    assert!(
        folder
            .fails("asm bad.s --mcpu gfx900", 1)
            .starts_with("bad.s:2:3: error: unknown instruction")
    );
    assert!(folder.fails("asm bad.s", 2).contains("--mcpu"));
    assert!(folder.fails("check bad.s", 1).contains("bad.s"));
}

#[test]
fn the_graph_marks_the_branches_at_which_lanes_part() {
    let folder = Folder::new();
    folder.write(
        "uniform.ll",
        &SAXPY.replace("ult i32 %i, %n", "ult i32 %group, %n"),
    );
    let [divergent, uniform] = ["saxpy", "uniform"]
        .map(|name| folder.succeeds(&format!("compile {name}.ll --mcpu gfx900 --dot")));
    assert!(
        divergent.starts_with("digraph \"saxpy\"")
            && divergent.contains("divergent branch\", color=red"),
        "{divergent}"
    );
    assert!(
        uniform.contains("uniform branch") && !uniform.contains("red"),
        "{uniform}"
    );
    assert!(!folder.path("saxpy.hsaco").exists());
}

#[test]
fn a_shader_is_specialized_in_either_byte_order() {
    let (folder, little) = (
        Folder::new(),
        include_bytes!("../../frontend/spirv/src/tests/sample.spv"),
    );
    let big = Vec::from_iter(little.chunks(4).flat_map(|word| word.iter().rev().copied()));
    for module in [&little[..], &big] {
        fs::write(folder.path("shader.spv"), module).unwrap();
        // The constant 0 is the work-group's size, and each work-item makes one more call than the
        // constant 1 says.
        let run = |constants: &str| {
            folder.succeeds(&format!(
                "run shader.spv u32x16 u32x9 u32=0 u32=24 {constants}"
            ))
        };
        assert!(run("").ends_with(" 0 3001 0 0\n"), "{}", run(""));
        assert!(run("--specialize 0=0x2 --specialize 1=5").ends_with(" 0 6003 6003 0\n"));
    }
    assert!(
        folder
            .fails("run shader.spv --specialize 1=0.5", 2)
            .contains("0.5f32")
    );
}

#[test]
fn a_deep_recursion_needs_a_larger_stack() {
    let folder = Folder::new();
    folder.write(
        "deep.rir",
        "rir 1\nfunction @depth(%n: i32) -> i32 {\n%ends: i1 = icmp eq %n, 0\nbranch %ends, end, more\nend:\nreturn 0\n\
         more:\n%less: i32 = sub %n, 1\n%below: i32 = call @depth(%less)\n%sum: i32 = add %below, 1\nreturn %sum\n}\n\
         kernel @k(%out: ptr<global>, %n: i32) {\n%depth: i32 = call @depth(%n)\nstore %out, %depth\nreturn\n}\n",
    );
    let report = folder.fails("run deep.rir u32x1 u32=2000", 1);
    assert!(report.contains("private memory"), "{report}");
    assert!(
        folder
            .succeeds("run deep.rir u32x1 u32=2000 --dynamic-stack 100000")
            .ends_with(" 2000\n")
    );
    let stats = folder.fails("compile deep.rir --mcpu gfx900 --stats", 0);
    assert!(stats.contains("dynamic stack"), "{stats}");
}

#[test]
fn one_wave_is_traced() {
    let folder = Folder::new();
    let launch = "run saxpy.ll f32=2 f32x100=iota f32x100=100 i32=99 --groups 2";
    let trace = folder.fails(&format!("{launch} --trace 1:1"), 0);
    assert_eq!(trace.matches("s_endpgm").count(), 1, "{trace}");
    // Three lanes are in range, and they compute 292, 294 and 296.
    for part in [
        "; saxpy.ll:",
        "exec = 00000007\n",
        " = 43920000 43930000 43940000\n",
        ": global_store_b32 ",
    ] {
        assert!(trace.contains(part), "{part}: {trace}");
    }
    assert!(
        folder
            .fails(&format!("{launch} --trace 2"), 2)
            .contains("the last is 1,0,0:1")
    );
}

#[test]
fn run_warns_of_a_race_and_shuffles_the_waves() {
    let folder = Folder::new();
    folder.write(
        "race.ll",
        "@last = addrspace(3) global i32 undef
         define amdgpu_kernel void @k(ptr addrspace(1) %out) {
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           store i32 %id, ptr addrspace(3) @last
           fence syncscope(\"workgroup\") release
           call void @llvm.amdgcn.s.barrier()
           fence syncscope(\"workgroup\") acquire
           %last = load i32, ptr addrspace(3) @last
           store i32 %last, ptr addrspace(1) %out
           ret void
         }",
    );
    let run = |flags: &str| {
        let output = rgcn(
            folder.0.path(),
            &format!("run race.ll i32x1 --group-size 128 {flags}"),
            Stdio::null(),
        );
        let warning = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.success() && warning.starts_with("warning: a race"),
            "{warning}"
        );
        assert!(warning.contains("race.ll:4"), "{warning}");
        output.stdout
    };
    let in_order = run("");
    assert_eq!(run("--seed 1"), in_order);
    assert!((0..8).any(|seed| run(&format!("--shuffle-waves --seed {seed}")) != in_order));
}

/// Scripts rely on every flag in `flags.txt`, so none may go.
#[test]
fn the_flags_are_the_pinned_ones() {
    let folder = Folder::new();
    let lines = [
        "compile",
        "run",
        "disasm",
        "asm",
        "check",
        "targets",
        "completions",
    ]
    .map(|command| {
        let help = folder.succeeds(&format!("{command} -h"));
        let options = help
            .lines()
            .filter(|line| line.trim_start().starts_with('-'));
        let flags = options.flat_map(|line| {
            line.split_whitespace()
                .take_while(|word| word.starts_with('-'))
        });
        format!(
            "{command}: {}\n",
            Vec::from_iter(flags).join(" ").replace(',', "")
        )
    });
    assert_eq!(lines.concat(), include_str!("flags.txt"));
}

/// Runs each `$ rgcn` line of the manual, and compares what it prints. A last line of `...` stands
/// for the rest.
#[test]
fn the_manuals_sessions_are_true() {
    let folder = Folder::new();
    fs::create_dir(folder.path("examples")).unwrap();
    folder.write("examples/saxpy.ll", SAXPY);
    let first_kernel = include_str!("../../docs/first-kernel.md");
    let blocks = |page: &'static str, kind| {
        page.split(kind)
            .skip(1)
            .filter_map(|rest| rest.split("```").next())
    };
    folder.write(
        "square.ll",
        blocks(first_kernel, "```llvm\n").next().unwrap(),
    );
    let sessions = [first_kernel, include_str!("../../docs/command.md")]
        .map(|page| blocks(page, "```console\n"));
    let steps = Vec::from_iter(
        sessions
            .into_iter()
            .flatten()
            .flat_map(|session| session.split("$ rgcn ").skip(1)),
    );
    assert!(steps.len() >= 5);
    for (line, shown) in steps.iter().map(|step| step.split_once('\n').unwrap()) {
        let output = rgcn(folder.0.path(), line, Stdio::null());
        let printed = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
        let agrees = shown
            .strip_suffix("...\n")
            .map_or(printed == shown, |start| printed.starts_with(start));
        assert!(agrees, "{line}:\n{printed}");
    }
}

#[test]
fn each_limit_has_a_flag_and_is_named_when_it_refuses() {
    let folder = Folder::new();
    let store = "store [1 x [2 x <4 x i8>]] zeroinitializer, ptr addrspace(1) %p";
    folder.write(
        "k.ll",
        &format!("define amdgpu_kernel void @k(ptr addrspace(1) %p) {{\n{store}\nret void\n}}\n"),
    );
    for (name, low) in [
        ("input-size", 50),
        ("nesting", 2),
        ("value-size", 4),
        ("instructions", 3),
    ] {
        let report = folder.fails(
            &format!("compile k.ll --mcpu gfx900 --limit {name}={low}"),
            1,
        );
        assert!(report.contains(&format!("(limit `{name}`)")), "{report}");
        folder.succeeds(&format!(
            "compile k.ll --mcpu gfx900 --limit {name}={low} --limit {name}=300"
        ));
    }
    assert!(
        folder
            .fails("compile k.ll --mcpu gfx900 --limit depth=3", 2)
            .contains("nesting")
    );
    // The file has no blocks on the disk, and is not read.
    fs::File::create(folder.path("huge.ll"))
        .unwrap()
        .set_len(1 << 33)
        .unwrap();
    for line in [
        "compile huge.ll --mcpu gfx900",
        "compile k.ll --link huge.ll --mcpu gfx900",
    ] {
        let report = folder.fails(line, 1);
        assert!(
            report.starts_with("huge.ll: ") && report.contains("`input-size`"),
            "{report}"
        );
    }
}

#[test]
fn no_result_replaces_an_input() {
    let folder = Folder::new();
    folder.succeeds("compile saxpy.ll --mcpu gfx900 --emit asm -o saxpy.s");
    let listing = folder.read("saxpy.s");
    for line in [
        "compile bad.ll --link saxpy.ll --mcpu gfx900 -o saxpy.ll",
        "asm saxpy.s -o saxpy.s",
    ] {
        assert!(
            folder.fails(line, 2).contains("replace the input"),
            "{line}"
        );
    }
    if cfg!(target_os = "linux") {
        let input = fs::File::open(folder.path("saxpy.ll")).unwrap();
        assert_eq!(
            rgcn(
                folder.0.path(),
                "compile - --mcpu gfx900 -o saxpy.ll",
                input.into()
            )
            .status
            .code(),
            Some(2)
        );
    }
    assert_eq!(
        (folder.read("saxpy.ll"), folder.read("saxpy.s")),
        (SAXPY.into(), listing)
    );
    folder.succeeds(&format!(
        "compile saxpy.ll --mcpu gfx900 -o {}",
        "n".repeat(250)
    ));
}

#[test]
fn a_listing_may_be_saved_as_utf_16() {
    let folder = Folder::new();
    let listing = folder.succeeds("compile saxpy.ll --mcpu gfx900 --emit asm");
    folder.write("plain.s", &listing);
    let saved = format!("\u{feff}{}", listing.replace('\n', "\r\n"));
    fs::write(
        folder.path("saved.s"),
        saved
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .unwrap();
    folder.succeeds("asm plain.s");
    folder.succeeds("asm saved.s");
    assert_eq!(folder.read("plain.hsaco"), folder.read("saved.hsaco"));
}

#[test]
fn run_takes_images_and_samplers() {
    let folder = Folder::new();
    folder.write("shrink.ll", include_str!("../../examples/shrink.ll"));
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (2, 4), }\n";
    let texels = [0, 20, 100, 100, 40, 60, 200, 200];
    let file = [
        b"\x93NUMPY\x01\x00",
        &[header.len() as u8, 0][..],
        header.as_bytes(),
        &texels,
    ]
    .concat();
    fs::write(folder.path("grey.npy"), file).unwrap();
    let printed = folder.succeeds(
        "run shrink.ll --group-size 2 image=grey.npy,unorm8 image=u8x1x2,unorm8 sampler=linear",
    );
    assert_eq!(printed, "0: 0 20 100 100 40 60 200 200\n1: 30 150\n");
}
