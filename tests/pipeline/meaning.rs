//! Whatever can change a module's meaning is honoured or refused. `tests/judges/meaning.rs` takes
//! the same cases through bitcode and through a linker.

use rgcn::{Compiler, Library, Options, Source, Target};
use rgcn_ir::eval::{Format, Modes, Outcome, evaluate};
use rgcn_ir::{Denormals, Inst, Op, Type};
use rgcn_sim::{CodeObject, Device, Launch};
use rgcn_tests::builds::Build;
use rgcn_tests::{meaning, suite};

#[test]
fn each_construct_is_honoured_or_refused() {
    let cases: Vec<_> = meaning::cases()
        .into_iter()
        .filter(|case| !case.is_linked)
        .collect();
    suite::check_all(
        &cases,
        |case| case.name.clone(),
        |case| {
            let text = &case.modules[0];
            for (target, build) in [
                ("gfx803", Build::O2),
                ("gfx942", Build::O0),
                ("gfx1100", Build::O2),
            ] {
                let target = suite::target(target);
                case.judge(build.compile(text.as_bytes(), target))
                    .map_err(|why| format!("{target}: {why}"))?;
                if let Ok(listing) =
                    Compiler::new().assembly(Source::new(text), &build.options(target))
                {
                    let assembled =
                        rgcn_asm::assemble(&listing, target).map_err(|error| error.to_string());
                    case.judge(assembled)
                        .map_err(|why| format!("{target}, from the listing: {why}"))?;
                }
                // What the optimiser prints must mean the same.
                if let Ok(printed) = Compiler::new().ir(Source::new(text), &build.options(target)) {
                    case.judge(build.compile(printed.as_bytes(), target))
                        .map_err(|why| format!("{why}:\n{printed}"))?;
                }
            }
            Ok(())
        },
    );
}

/// The wave size of a module whose kernels count their lanes, and have these attributes.
fn wave_size(target: &str, mattr: &str, head: &str, attributes: &[&str]) -> Result<u32, String> {
    let kernel = |(attributes, name)| {
        format!(
            "define amdgpu_kernel void @k{name}(ptr addrspace(1) %out) {attributes} {{\n\
             %all = call i64 @llvm.amdgcn.ballot.i64(i1 true)\n%count = call i64 @llvm.ctpop.i64(i64 %all)\n\
             store i64 %count, ptr addrspace(1) %out\nret void\n}}\n"
        )
    };
    let text = head.to_owned() + &attributes.iter().zip(0..).map(kernel).collect::<String>();
    let options = Options::new(
        target
            .parse::<Target>()
            .unwrap()
            .with_attributes(mattr)
            .unwrap(),
    );
    let mut compiler = Compiler::new();
    let code = compiler
        .compile(Source::new(&text), &options)
        .map_err(|error| error.to_string())?;
    let printed = compiler.ir(Source::new(&text), &options).unwrap();
    let lanes = code.kernels()[0].wave_size;
    assert_eq!(
        compiler
            .compile(Source::new(&printed), &options)
            .unwrap()
            .kernels()[0]
            .wave_size,
        lanes
    );
    let mut device = Device::load(code.bytes()).unwrap();
    let out = device.alloc(&[0; 8]);
    device
        .launch(&Launch::new("k0", [64, 1, 1], [64, 1, 1]).arg(out))
        .unwrap();
    assert_eq!(device.read(out), u64::from(lanes).to_le_bytes());
    Ok(lanes)
}

#[test]
fn a_module_chooses_its_wave_size_unless_the_caller_has() {
    let [wave32, wave64] =
        [32, 64].map(|lanes| format!("\"target-features\"=\"+dpp,+wavefrontsize{lanes},+gws\""));
    assert_eq!(wave_size("gfx1100", "", "", &[""]), Ok(32));
    assert_eq!(wave_size("gfx1100", "", "", &[&wave64, &wave64]), Ok(64));
    assert_eq!(wave_size("gfx1100", "+cumode", "", &[&wave64]), Ok(64));
    assert_eq!(
        wave_size("gfx1100", "", "", &["\"target-cpu\"=\"gfx90a\""]),
        Ok(64)
    );
    assert_eq!(
        wave_size(
            "gfx1201",
            "",
            "target triple = \"amdgpu9.42-amd-amdhsa\"\n",
            &[""]
        ),
        Ok(64)
    );
    assert_eq!(
        wave_size("gfx1100", "+wavefrontsize32", "", &[&wave64]),
        Ok(32)
    );
    assert_eq!(
        wave_size("gfx900", "+wavefrontsize64", "", &[&wave32]),
        Ok(64)
    );
    for (target, attributes, why) in [
        (
            "gfx900",
            &[&wave32[..]][..],
            "1:1: this function is for waves of 32 lanes, but gfx900 has none",
        ),
        ("gfx900", &["\"target-cpu\"=\"gfx1100\""], "gfx900 has none"),
        (
            "gfx1100",
            &[&wave32, &wave64],
            "7:1: this function is for waves of 64 lanes, but the module's first kernel",
        ),
        (
            "gfx1100",
            &[&wave64, ""],
            "the module's first kernel has waves of 64",
        ),
    ] {
        let error = wave_size(target, "", "", attributes).unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}

#[test]
fn a_library_for_other_waves_serves_unless_it_works_across_lanes() {
    let library = "define i32 @twice(i32 %x) #0 {\n%y = add i32 %x, %x\nret i32 %y\n}\n\
        define i32 @first(i32 %x) #0 {\n%y = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)\nret i32 %y\n}\n\
        attributes #0 = { \"target-features\"=\"+wavefrontsize64\" }\n";
    let mut options = Options::new("gfx1100".parse().unwrap());
    options.libraries.push(Library::new(library));
    let compile = |callee: &str| {
        let text = format!(
            "define amdgpu_kernel void @k() {{\n%r = call i32 @{callee}(i32 1)\nret void\n}}\n"
        );
        Compiler::new().compile(Source::new(&text), &options)
    };
    assert_eq!(compile("twice").unwrap().kernels()[0].wave_size, 32);
    assert!(
        compile("first")
            .unwrap_err()
            .message()
            .contains("waves of 64 lanes")
    );
}

#[test]
fn a_module_chooses_cu_mode_unless_the_caller_has() {
    let text = "define amdgpu_kernel void @k() \"target-features\"=\"+cumode\" {\nret void\n}\n";
    for (mattr, expected) in [("", true), ("-cumode", false)] {
        let target = "gfx1030"
            .parse::<Target>()
            .unwrap()
            .with_attributes(mattr)
            .unwrap();
        let code = Compiler::new()
            .compile(Source::new(text), &Options::new(target))
            .unwrap();
        assert_eq!(
            CodeObject::parse(code.bytes()).unwrap().kernels[0]
                .target
                .cu_mode(),
            expected
        );
    }
}

#[test]
fn aliases_and_what_is_used_have_symbols() {
    let text = "@table = addrspace(1) global [4 x i32] zeroinitializer\n\
        @third = alias i32, getelementptr (i32, ptr addrspace(1) @table, i64 2)\n\
        @kept = internal addrspace(1) global i32 1\n@dropped = internal addrspace(1) global i32 1\n\
        @llvm.used = appending global [2 x ptr] [ptr addrspacecast (ptr addrspace(1) @kept to ptr), ptr @helper]\n\
        define internal void @helper() {\nret void\n}\ndefine amdgpu_kernel void @k() {\nret void\n}\n";
    let object = CodeObject::parse(
        &Build::O2
            .compile(text.as_bytes(), suite::target("gfx900"))
            .unwrap(),
    )
    .unwrap();
    let [table, third] = ["table", "third"].map(|name| object.symbol(name).unwrap());
    assert_eq!(
        (third.address, third.size, third.global),
        (table.address + 8, 4, true)
    );
    assert_eq!(
        ["kept", "helper", "dropped"].map(|name| object.symbol(name).is_some()),
        [true, true, false]
    );
}

/// Every operation that folds or expands by the denormal mode gives what the evaluator says, in
/// each mode, on operands that are known and on those that are not.
#[test]
fn each_half_of_a_denormal_mode_holds_in_folds_and_expansions() {
    let unary = [
        Op::Sqrt,
        Op::Canonicalize,
        Op::Floor,
        Op::Ceil,
        Op::Exp2,
        Op::Log2,
    ];
    let binary = [Op::FAdd, Op::FMul, Op::FDiv, Op::FRem, Op::FMin];
    let mut cases = Vec::new();
    for (ty, format) in [
        (Type::F16, Format::F16),
        (Type::F32, Format::F32),
        (Type::F64, Format::F64),
    ] {
        for mode in [Denormals::FlushInputs, Denormals::FlushResults] {
            cases.extend(
                unary
                    .iter()
                    .chain(&binary)
                    .map(|&op| (ty, format, mode, op)),
            );
        }
    }
    cases.retain(|&(ty, _, _, op)| ty == Type::F32 || !matches!(op, Op::Exp2 | Op::Log2));
    suite::check_all(
        &cases,
        |(ty, _, mode, op)| format!("{op:?} of {ty} with {mode:?}"),
        |&(ty, format, mode, op)| {
            let least = (0..64)
                .map(|bit| 1 << bit)
                .find(|&bits| !format.is_denormal(bits))
                .unwrap();
            let mut values = vec![least / 2 + 1, least / 4, least, least + least / 2];
            values.extend([1.0, 0.0, 4.0, 0.25, -130.0].map(|number| format.round(number)));
            let pairs: Vec<[u64; 2]> = values
                .iter()
                .flat_map(|&a| values.iter().map(move |&b| [a, b]))
                .collect();
            let half = if mode == Denormals::FlushInputs {
                "inputs"
            } else {
                "results"
            };
            let (bytes, second) = (ty.bytes(), if binary.contains(&op) { ", %b" } else { "" });
            let (name, one) = (op.name(), format!(", {ty} 1.0"));
            let text = format!(
                "rir 1\nkernel @k(%p: ptr<global>) flush_f32({half}) flush_f16_f64({half}) {{\n\
                 %id: i32 = work_item_id x\n%at: i32 = mul %id, 16\n%wide: i64 = zext %at\n%first: ptr<global> = ptradd %p, %wide\n\
                 %second: ptr<global> = ptradd %first, 8\n%a: {ty} = load %first\n%b: {ty} = load %second\n\
                 %r: {ty} = {name} %a{second}\nstore %first, %r\n%s: {ty} = {name} %a{}\nstore %second, %s\nreturn\n}}\n",
                if second.is_empty() { "" } else { &one }
            );
            let inst = Inst {
                op,
                ..Inst::constant(ty, 0)
            };
            let modes = Modes {
                f32: mode,
                f16_f64: mode,
            };
            for target in ["gfx900", "gfx1100"] {
                let mut device =
                    Device::load(&Build::O2.compile(text.as_bytes(), suite::target(target))?)
                        .unwrap();
                let buffer = device.alloc(
                    &pairs
                        .as_flattened()
                        .iter()
                        .flat_map(|it| it.to_le_bytes())
                        .collect::<Vec<_>>(),
                );
                let size = [pairs.len() as u32, 1, 1];
                device
                    .launch(&Launch::new("k", size, size).arg(buffer))
                    .map_err(|error| error.to_string())?;
                let operands = pairs
                    .iter()
                    .flat_map(|&[a, b]| [[a, b], [a, format.round(1.0)]]);
                for (operands, found) in operands.zip(device.read(buffer).as_chunks::<8>().0) {
                    let found = u64::from_le_bytes(*found) & u64::MAX >> (64 - 8 * bytes);
                    let (expected, slack) = match evaluate(&inst, ty, &operands, modes) {
                        Outcome::Exact(bits) => (bits, 0),
                        Outcome::Approximate(bits) => (bits, 2),
                        other => return Err(format!("the evaluator gives {other:?}")),
                    };
                    if found.abs_diff(expected) > slack
                        && !(format.is_nan(found) && format.is_nan(expected))
                    {
                        return Err(format!(
                            "{target}: {operands:x?} give {found:#x}, not {expected:#x}"
                        ));
                    }
                }
            }
            Ok(())
        },
    );
}

#[test]
fn scopes_count_where_they_hold_for_the_whole_kernel() {
    let loads = |declaration: &str, apart_from: &str| {
        let text = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %p, ptr addrspace(1) %q) {{
entry:
  br label %head
head:
  {declaration}
  %x = load i32, ptr addrspace(1) %p, !alias.scope !3, !noalias {apart_from}
  store i32 %x, ptr addrspace(1) %q, !alias.scope !4, !noalias !3
  %y = load i32, ptr addrspace(1) %p, !alias.scope !3, !noalias {apart_from}
  %flag = atomicrmw add ptr addrspace(1) %q, i32 %y monotonic
  %more = icmp ne i32 %flag, 0
  br i1 %more, label %head, label %done
done:
  ret void
}}
declare void @llvm.experimental.noalias.scope.decl(metadata)
!0 = distinct !{{!0}}
!1 = distinct !{{!1, !0}}
!2 = distinct !{{!2, !0}}
!3 = !{{!1}}
!4 = !{{!2}}
!5 = !{{}}"
        );
        let options = rgcn::Options::new("gfx900".parse().unwrap());
        let ir = Compiler::new().ir(Source::new(&text), &options).unwrap();
        ir.matches("= load").count()
    };
    assert_eq!(loads("", "!4"), 1);
    assert_eq!(loads("", "!5"), 2);
    let each_iteration = "call void @llvm.experimental.noalias.scope.decl(metadata !3)";
    assert_eq!(loads(each_iteration, "!4"), 2);
}
