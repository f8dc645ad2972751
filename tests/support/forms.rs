//! The opcodes and modifiers in a piece of code.

use rgcn_isa::{Format, Inst, OutputModifier, SdwaSelect, SdwaUnused};
use rgcn_sim::CodeObject;
use std::collections::BTreeSet;

/// The instruction at an address, and its size.
pub fn decode(object: &CodeObject, address: u64) -> Option<(Inst, usize)> {
    let kernel = object
        .kernels
        .iter()
        .find(|kernel| kernel.code.contains(&address))
        .or(object.kernels.first());
    rgcn_isa::decode(
        object.code_at(address)?,
        kernel.map_or(object.target, |kernel| kernel.target),
    )
    .ok()
}

/// The instructions of all kernels and functions.
pub fn instructions(object: &CodeObject) -> Vec<Inst> {
    let mut found = Vec::new();
    for mut rest in object.functions().map(|function| function.range()) {
        while let Some((inst, size)) = decode(object, rest.start).filter(|_| !rest.is_empty()) {
            found.push(inst);
            rest.start += size as u64;
        }
    }
    found
}

/// The names of these instructions' opcodes, and of their modifiers in the form `family:modifier`.
pub fn names<'a>(instructions: impl IntoIterator<Item = &'a Inst>) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for inst in instructions {
        match inst.halves() {
            Some(halves) => {
                names.extend(halves.map(|half| half.opcode.name().replacen("v_", "v_dual_", 1)))
            }
            None => names.extend(modifiers(inst).chain([inst.opcode.name().to_owned()])),
        }
    }
    names
}

/// Cache bits are left out, since they change no result on any executor here.
fn modifiers(inst: &Inst) -> impl Iterator<Item = String> {
    let (opcode, mods) = (inst.opcode, inst.mods);
    let is_float = opcode.defs().first().is_some_and(|def| def.ty.is_float());
    let family = match opcode.format() {
        _ if opcode.matrix().is_some() => "matrix",
        _ if opcode.is_mix() => "mix",
        _ if opcode.is_dot() => "dot",
        _ if mods.sdwa().is_some() => "sdwa",
        _ if mods.dpp().is_some() || mods.dpp8().is_some() => "dpp",
        Format::Vop3p => "packed",
        Format::Mubuf => "buffer",
        _ => "vop3",
    };
    let mut used = vec![
        (mods.neg != 0, "neg"),
        (
            mods.abs != 0,
            if matches!(family, "packed" | "dot") {
                "neg_hi"
            } else {
                "abs"
            },
        ),
        (mods.op_sel != 0, "op_sel"),
        (mods.clamp, if is_float { "clamp" } else { "integer_clamp" }),
        (mods.omod != OutputModifier::None, "omod"),
        (mods.dpp8().is_some(), "dpp8"),
    ];
    if let Some(sdwa) = mods.sdwa() {
        used.extend([
            (sdwa.src != [SdwaSelect::Dword; 2], "src_sel"),
            (sdwa.dst != SdwaSelect::Dword, "dst_sel"),
            (sdwa.sign_extend != [false; 2], "sext"),
            (sdwa.unused == SdwaUnused::SignExtend, "unused_sext"),
            (sdwa.unused == SdwaUnused::Preserve, "unused_preserve"),
        ]);
    }
    if let Some(dpp) = mods.dpp() {
        used.extend([
            (true, dpp_control(dpp.control)),
            (dpp.row_mask != 15, "row_mask"),
            (dpp.bank_mask != 15, "bank_mask"),
            (dpp.bound_ctrl, "bound_ctrl"),
            (dpp.fetch_inactive, "fi"),
        ]);
    }
    let addressing = format!("{:?}", mods.addressing()).to_lowercase();
    let addressing = (addressing != "off").then_some(addressing);
    let used = used
        .into_iter()
        .filter(|&(is_used, _)| is_used)
        .map(|(_, name)| name.to_owned());
    used.chain(addressing)
        .map(move |name| format!("{family}:{name}"))
}

fn dpp_control(control: u16) -> &'static str {
    match control {
        0..0x100 => "quad_perm",
        0x100..0x110 => "row_shl",
        0x110..0x120 => "row_shr",
        0x120..0x130 => "row_ror",
        0x130..0x140 => {
            ["wave_shl", "wave_rol", "wave_shr", "wave_ror"][usize::from(control >> 2 & 3)]
        }
        0x140 => "row_mirror",
        0x141 => "row_half_mirror",
        0x142..0x150 => "row_bcast",
        0x150..0x160 => "row_share",
        _ => "row_xmask",
    }
}
