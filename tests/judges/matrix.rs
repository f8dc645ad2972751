//! Every matrix intrinsic, on every target that has it, gives the bits that LLVM's code gives.

use crate::code_objects::Forms;
use rgcn_gpus::{Generation, Target};
use rgcn_ir::{MatrixArgument, MatrixControl, MatrixKind};
use rgcn_isa::Opcode;
use rgcn_tests::builds::Build;
use rgcn_tests::element::Element;
use rgcn_tests::judged::List;
use rgcn_tests::trial::{self, Argument, Trial};
use rgcn_tests::{llvm, suite};

/// The target's instruction for an intrinsic, found by its name and not by selection's table.
fn opcode(kind: MatrixKind, target: Target) -> Option<Opcode> {
    let is_tied = kind.name().ends_with(".tied");
    let name = format!(
        "v_{}",
        kind.name().trim_end_matches(".tied").replace('.', "_")
    );
    let is_named =
        |opcode: &Opcode| opcode.name() == name || opcode.mnemonic(suite::target("gfx90a")) == name;
    let opcode = Opcode::ALL
        .iter()
        .copied()
        .filter(|opcode| opcode.matrix().is_some())
        .find(is_named)?;
    (opcode.is_available(target) && (!is_tied || target.generation() == Generation::Gfx11))
        .then_some(opcode)
}

fn vector(lanes: u8, lane: &str) -> String {
    if lanes == 1 {
        lane.to_owned()
    } else {
        format!("<{lanes} x {lane}>")
    }
}

/// LLVM's type for `dwords` of the elements that a part of an intrinsic's name ends with.
fn llvm_type(name: &str, elements: &str, dwords: u8) -> String {
    let takes_bfloat = [
        "mfma.f32.16x16x32.",
        "mfma.f32.32x32x16.",
        "smfmac.f32.16x16x64.",
        "smfmac.f32.32x32x32.",
    ];
    match elements {
        _ if elements.contains("bf16") && takes_bfloat.iter().any(|it| name.starts_with(it)) => {
            vector(2 * dwords, "bfloat")
        }
        _ if elements.contains("bf16") => vector(2 * dwords, "i16"),
        _ if elements.ends_with("f16") || elements.ends_with("f16.tied") => {
            vector(2 * dwords, "half")
        }
        _ if elements.ends_with("f32") => vector(dwords, "float"),
        _ if elements.ends_with("f64") => vector(dwords / 2, "double"),
        _ if name.starts_with("mfma") && dwords == 2 => "i64".into(),
        _ => vector(dwords, "i32"),
    }
}

/// Three products: onto zero, onto that result, and onto a C that is still needed afterwards.
fn module(kind: MatrixKind, opcode: Opcode, target: Target) -> String {
    let name = kind.name();
    let (result, inputs) = name
        .replace("scale.", "")
        .split_once('.')
        .and_then(|(_, rest)| {
            rest.split_once('.')
                .map(|(result, inputs)| (result.to_owned(), inputs.to_owned()))
        })
        .unwrap();
    let [a, b] = [0, 1].map(|source| llvm_type(name, &inputs, opcode.src_dwords(source, target)));
    let c = llvm_type(name, &result, opcode.def_dwords(0, target));
    let index = match (
        name.starts_with("swmmac"),
        target.is_wave64(),
        name.contains("16x16x64"),
    ) {
        (true, false, false) => "i16",
        (true, true, false) => {
            if name.contains("iu4") {
                "i16"
            } else {
                "i8"
            }
        }
        (true, true, true) => "i16",
        _ => "i32",
    };
    let call = |accumulator: &str, flip: bool| {
        let extra = format!("{index} %extra");
        let mut operands = [
            format!("{a} %a"),
            format!("{b} %b"),
            format!("{c} {accumulator}"),
        ]
        .into_iter();
        let arguments = kind.arguments().iter().map(|argument| match argument {
            MatrixArgument::Operand => operands.next().unwrap_or_else(|| extra.clone()),
            MatrixArgument::Control(MatrixControl::SignedA | MatrixControl::Clamp) => {
                format!("i1 {flip}")
            }
            MatrixArgument::Control(MatrixControl::SignedB) => format!("i1 {}", !flip),
            MatrixArgument::Control(MatrixControl::HighHalf) => {
                format!("i1 {}", flip && name.ends_with("tied"))
            }
            MatrixArgument::Control(MatrixControl::ScaleByteA) => {
                format!("i32 {}", 1 + u8::from(flip))
            }
            MatrixArgument::Control(MatrixControl::ScaleByteB) => {
                format!("i32 {}", 3 * u8::from(flip))
            }
            MatrixArgument::Control(_) => "i32 0".into(),
        });
        format!(
            "call {c} @llvm.amdgcn.{name}({})",
            arguments.collect::<Vec<_>>().join(", ")
        )
    };
    let (first, second, third) = (
        call("zeroinitializer", false),
        call("%first", true),
        call("%c", false),
    );
    format!(
        r#"define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="1,64" {{
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %pa = getelementptr [4 x [128 x i8]], ptr addrspace(1) %in, i32 %id, i32 0
          %pb = getelementptr [4 x [128 x i8]], ptr addrspace(1) %in, i32 %id, i32 1
          %pc = getelementptr [4 x [128 x i8]], ptr addrspace(1) %in, i32 %id, i32 2
          %pe = getelementptr [4 x [128 x i8]], ptr addrspace(1) %in, i32 %id, i32 3
          %a = load {a}, ptr addrspace(1) %pa
          %b = load {b}, ptr addrspace(1) %pb
          %c = load {c}, ptr addrspace(1) %pc
          %extra = load {index}, ptr addrspace(1) %pe
          %first = {first}
          %second = {second}
          %third = {third}
          %o0 = getelementptr [3 x [128 x i8]], ptr addrspace(1) %out, i32 %id, i32 0
          %o1 = getelementptr [3 x [128 x i8]], ptr addrspace(1) %out, i32 %id, i32 1
          %o2 = getelementptr [3 x [128 x i8]], ptr addrspace(1) %out, i32 %id, i32 2
          store {c} %second, ptr addrspace(1) %o0
          store {c} %third, ptr addrspace(1) %o1
          store {c} %c, ptr addrspace(1) %o2
          ret void
        }}"#
    )
}

/// For what the simulator cannot run: the listings have the same products, with the same operand
/// widths.
fn same_instructions(ir: &str, opcode: Opcode, target: Target) -> Result<(), String> {
    let width = |operand: &str| {
        let (first, last) = operand
            .trim_matches(|letter: char| !letter.is_ascii_digit())
            .split_once(':')?;
        Some(last.parse::<u32>().ok()? - first.parse::<u32>().ok()?)
    };
    let products = |listing: String| -> Vec<Vec<Option<u32>>> {
        let lines = listing
            .lines()
            .filter(|line| line.trim().starts_with(opcode.mnemonic(target)));
        lines
            .map(|line| line.split_whitespace().map(width).collect())
            .collect()
    };
    let ours = products(Forms::compile(ir, target)?.listing);
    let theirs = products(llvm::assembly(ir.as_bytes(), target)?);
    if ours == theirs && !ours.is_empty() {
        Ok(())
    } else {
        Err(format!("{ours:?} for LLVM's {theirs:?}"))
    }
}

/// Says whether the product could be run.
fn check(kind: MatrixKind, opcode: Opcode, target: Target) -> Result<bool, String> {
    let (ir, lanes) = (module(kind, opcode, target), target.wave_size() as usize);
    // Bytes like these make moderate numbers in every format. gfx11 wants A and B repeated every 16
    // lanes.
    let byte = |position: usize| {
        let (lane, offset) = (position / 512, position % 512);
        let lane = if offset < 256 && target.generation() == Generation::Gfx11 {
            lane % 16
        } else {
            lane
        };
        let hash = ((lane * 512 + offset) as u32).wrapping_mul(0x9e37_79b9);
        match offset / 128 {
            3 if kind.name().contains("scale") => 0x7d + (hash >> 30) as u8,
            3 => [0x44, 0xe8, 0x9c, 0xd4][(hash >> 30) as usize],
            _ => 0x38 | (hash >> 24) as u8 & 0x87,
        }
    };
    let mut trial = Trial::new("k", [1; 3], [lanes as u32, 1, 1])
        .bytes(Element::U8, (0..lanes * 512).map(byte).collect())
        .zeros(Element::U8, lanes * 384);
    // On gfx11 a 16-bit result that is not tied fills only half of each dword.
    let is_half = target.generation() == Generation::Gfx11
        && kind
            .arguments()
            .contains(&MatrixArgument::Control(MatrixControl::HighHalf));
    trial.launch.allow_undefined_stores = is_half && !kind.name().ends_with("tied");
    if List::Rocjitsu.is_recorded() {
        // rocjitsu adds the products in another order, so the results must be compared as numbers.
        let results = [
            (".f32.", Element::F32),
            (".f64.", Element::F64),
            (".f16.", Element::F16),
            (".bf16.", Element::Bf16),
        ];
        let first = results
            .into_iter()
            .filter_map(|(name, element)| Some((kind.name().find(name)?, element)))
            .min_by_key(|it| it.0);
        let mut typed = trial.clone().cancelling(32.0);
        typed.arguments[1] =
            Argument::Buffer(first.map_or(Element::I32, |it| it.1), vec![0; lanes * 384]);
        typed
            .run(&mut trial::load(
                &Build::O2.compile(ir.as_bytes(), target)?,
            )?)
            .ok();
    }
    let run = |code_object: &[u8]| {
        let mut buffers = trial.run(&mut trial::load(code_object)?)?;
        if trial.launch.allow_undefined_stores {
            buffers[1]
                .chunks_mut(4)
                .for_each(|dword| dword[2..].fill(0));
        }
        Ok::<_, String>(buffers)
    };
    let expected = match run(&llvm::code_object(ir.as_bytes(), target)?) {
        Err(why) if why.contains("does not model") => {
            return same_instructions(&ir, opcode, target).map(|()| false);
        }
        outcome => outcome.map_err(|why| format!("LLVM: {why}"))?,
    };
    if expected[1][..8] == [0; 8] {
        return Err("LLVM's product is zero".into());
    }
    Build::selected().into_iter().try_for_each(|build| {
        let found = build
            .compile(ir.as_bytes(), target)
            .and_then(|code| run(&code));
        let kept = || build.keep(&format!("matrix/{}", kind.name()), ir.as_bytes(), target);
        found
            .and_then(|found| trial.compare(&expected, &found))
            .map_err(|why| format!("{build}: {why} ({})", kept()))
    })?;
    Ok(true)
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_intrinsic_agrees_with_llvm() {
    let mut targets = suite::all_targets();
    targets.push(suite::target("gfx1201-wave64"));
    targets.retain(|&target| suite::wants(target));
    let on_targets = |&kind: &MatrixKind| {
        let items: Vec<_> = targets
            .iter()
            .filter_map(|&target| Some((kind, opcode(kind, target)?, target)))
            .collect();
        assert!(
            !items.is_empty() || suite::list("RGCN_TARGETS").is_some(),
            "no target has {}",
            kind.name()
        );
        items
    };
    let name = |(kind, _, target): &(MatrixKind, Opcode, Target)| {
        format!("{} on {}", kind.name(), suite::label(*target))
    };
    let items = suite::sample(
        MatrixKind::ALL.iter().flat_map(on_targets).collect(),
        24,
        name,
    );
    let ran = suite::check_all(&items, name, |&(kind, opcode, target)| {
        check(kind, opcode, target)
    });
    let ran = ran.into_iter().filter(|&ran| ran).count();
    println!(
        "{ran} products agree with LLVM; {} more were compared only as text",
        items.len() - ran
    );
}
