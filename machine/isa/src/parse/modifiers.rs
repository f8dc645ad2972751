//! The settings that follow the operands.

use rgcn_gpus::{Generation, Target};

use super::ParseError;
use super::arguments::{Arguments, Setting};
use crate::modifiers::{HINT_NAMES, SCOPE_NAMES, SELECT_NAMES, UNUSED_NAMES};
use crate::{
    BufferAddressing, Cache, Dpp, Dpp8, Format, Inst, MatrixUnit, Mfma, Modifiers, OperandClass,
    OutputModifier, Sdwa, SdwaSelect, SdwaUnused, layout,
};

/// The settings that have no value. `scc` is also a register, but one that is better written
/// `src_scc`.
pub(super) const FLAGS: [&str; 14] = [
    "clamp",
    "glc",
    "slc",
    "dlc",
    "scc",
    "sc0",
    "sc1",
    "nt",
    "lds",
    "offen",
    "idxen",
    "addr64",
    "row_mirror",
    "row_half_mirror",
];

/// The settings whose value is a name.
pub(super) const SYMBOLIC: [&str; 6] = [
    "th",
    "scope",
    "dst_sel",
    "dst_unused",
    "src0_sel",
    "src1_sel",
];

/// A DPP control that no instruction has.
const NO_CONTROL: u16 = u16::MAX;

/// The modifiers that share one field, until it is known which of them an instruction has.
struct Builder {
    inst: Inst,
    target: Target,
    sdwa: Option<Sdwa>,
    dpp: Option<Dpp>,
    dpp8: Option<u32>,
    fetch_inactive: bool,
}

pub(super) fn apply(
    inst: &mut Inst,
    arguments: &Arguments,
    is_sdwa: bool,
    target: Target,
) -> Result<(), ParseError> {
    let mut builder = Builder {
        inst: *inst,
        target,
        sdwa: None,
        dpp: None,
        dpp8: None,
        fetch_inactive: false,
    };
    let opcode = inst.opcode;
    if opcode.format() == Format::Vop3p && !layout::ignores_op_sel_hi(opcode) && !opcode.is_mix() {
        builder.inst.mods = Modifiers::PACKED;
    }
    if is_sdwa {
        builder.sdwa();
    }
    for setting in &arguments.settings {
        let outcome = if opcode.is_valu() {
            builder.vector(setting)
        } else {
            builder.memory(setting)
        };
        outcome.ok_or_else(|| {
            ParseError::new(
                setting.offset,
                format_args!(
                    "`{}` is not valid here, or not with that value",
                    setting.name
                ),
            )
        })?;
    }
    let (mods, fetch_inactive) = (builder.inst.mods, builder.fetch_inactive);
    inst.mods = match (builder.sdwa, builder.dpp, builder.dpp8) {
        (None, None, None) if !fetch_inactive => mods,
        (Some(sdwa), None, None) if !fetch_inactive => mods.with_sdwa(sdwa),
        (None, Some(dpp), None) => mods.with_dpp(Dpp {
            fetch_inactive,
            ..dpp
        }),
        (None, None, Some(lanes)) => mods.with_dpp8(Dpp8 {
            lanes,
            fetch_inactive,
        }),
        _ => {
            let offset = arguments
                .settings
                .last()
                .map_or(0, |setting| setting.offset);
            return Err(ParseError::new(offset, "these settings do not go together"));
        }
    };
    Ok(())
}

impl Setting<'_> {
    fn number(&self, range: std::ops::RangeInclusive<i64>) -> Option<i64> {
        self.values
            .first()
            .copied()
            .filter(|value| self.values.len() == 1 && range.contains(value))
    }

    fn up_to(&self, max: u8) -> Option<u8> {
        self.number(0..=max.into()).map(|value| value as u8)
    }

    /// A list of fields, the first one lowest.
    fn packed(&self, bits: u32, lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
        let fits = lengths.contains(&self.values.len())
            && self
                .values
                .iter()
                .all(|value| (0..1 << bits).contains(value));
        fits.then(|| {
            self.values
                .iter()
                .rev()
                .fold(0, |packed, &value| packed << bits | value as u32)
        })
    }

    fn bits(&self) -> Option<u8> {
        self.packed(1, 1..=4).map(|bits| bits as u8)
    }

    fn choice(&self, prefix: &str, names: &[&str]) -> Option<u32> {
        let name = self.symbol.strip_prefix(prefix)?;
        names
            .iter()
            .position(|&known| known == name)
            .map(|position| position as u32)
    }
}

impl Builder {
    fn sdwa(&mut self) -> &mut Sdwa {
        let has_no_dst = self.inst.opcode.is_compare() || self.inst.opcode.name().ends_with('8');
        self.sdwa.get_or_insert(Sdwa {
            unused: if has_no_dst {
                SdwaUnused::Pad
            } else {
                SdwaUnused::Preserve
            },
            ..Sdwa::default()
        })
    }

    fn dpp(&mut self) -> &mut Dpp {
        self.dpp.get_or_insert(Dpp {
            control: NO_CONTROL,
            row_mask: 15,
            bank_mask: 15,
            bound_ctrl: false,
            fetch_inactive: false,
        })
    }

    fn vector(&mut self, setting: &Setting) -> Option<()> {
        let opcode = self.inst.opcode;
        let is_packed = opcode.format() == Format::Vop3p;
        let is_mfma = opcode
            .matrix()
            .is_some_and(|matrix| matrix.unit == MatrixUnit::Mfma);
        let swaps_lanes = opcode.name().ends_with("_swap_b32");
        let (mfma, mods) = (self.inst.mods.mfma(), &mut self.inst.mods);
        let select = || setting.choice("", &SELECT_NAMES).map(SdwaSelect::from_bits);
        match setting.name {
            "clamp" => mods.clamp = true,
            "mul" => {
                mods.omod = OutputModifier::from_bits(
                    [1, 2, 4]
                        .iter()
                        .position(|&by| Some(by) == setting.up_to(4))? as u32,
                )
            }
            "div" => mods.omod = OutputModifier::from_bits(3 * (setting.number(1..=2)? as u32 - 1)),
            "op_sel" => {
                let sources = opcode
                    .srcs()
                    .iter()
                    .filter(|spec| spec.class != OperandClass::Tied)
                    .count();
                let (bits, ends_with_dst) = (
                    setting.bits()?,
                    !is_packed && setting.values.len() == sources + 1,
                );
                let is_permlane = opcode.name().starts_with("v_permlane");
                mods.op_sel = if ends_with_dst && !is_permlane {
                    bits & !(1 << sources) | bits >> sources << 3
                } else {
                    bits
                };
            }
            "op_sel_hi" if is_packed => {
                mods.op_sel_hi = setting.bits()? | mods.op_sel_hi & 7 << setting.values.len() & 7
            }
            "neg_lo" if is_packed => mods.neg = setting.bits()?,
            "neg_hi" if is_packed => mods.abs = setting.bits()?,
            "index_key" if is_packed => mods.op_sel = setting.up_to(3)?,
            "byte_sel" if opcode.tied_source().is_some() => mods.op_sel = setting.up_to(3)? << 2,
            "byte_sel" => mods.op_sel = setting.up_to(3)?.reverse_bits() >> 6,
            "bitop3" if opcode.has_simm16() => *mods = mods.with_simm16(setting.up_to(255)?.into()),
            "cbsz" if is_mfma => {
                *mods = mods.with_mfma(Mfma {
                    cbsz: setting.up_to(7)?,
                    ..mfma
                })
            }
            "abid" if is_mfma => {
                *mods = mods.with_mfma(Mfma {
                    abid: setting.up_to(15)?,
                    ..mfma
                })
            }
            "blgp" if is_mfma => {
                *mods = mods.with_mfma(Mfma {
                    blgp: setting.up_to(7)?,
                    ..mfma
                })
            }
            "neg" if is_mfma => {
                *mods = mods.with_mfma(Mfma {
                    blgp: setting.bits()?,
                    ..mfma
                })
            }
            "fi" if swaps_lanes => mods.op_sel |= setting.up_to(1)?,
            "bound_ctrl" if swaps_lanes => mods.op_sel |= setting.up_to(1)? << 1,
            "dst_sel" => self.sdwa().dst = select()?,
            "dst_unused" => {
                self.sdwa().unused =
                    SdwaUnused::from_bits(setting.choice("UNUSED_", &UNUSED_NAMES)?)
            }
            "src0_sel" => self.sdwa().src[0] = select()?,
            "src1_sel" => self.sdwa().src[1] = select()?,
            "fi" => self.fetch_inactive = setting.up_to(1)? == 1,
            "dpp8" => self.dpp8 = Some(setting.packed(3, 8..=8)?),
            "row_mask" => self.dpp().row_mask = setting.up_to(15)?,
            "bank_mask" => self.dpp().bank_mask = setting.up_to(15)?,
            // AMD's own assembler spelt the set bit `bound_ctrl:0`, so LLVM takes both.
            "bound_ctrl" => self.dpp().bound_ctrl = setting.up_to(1).map(|_| true)?,
            _ => self.dpp().control = dpp_control(setting)?,
        }
        Some(())
    }

    fn memory(&mut self, setting: &Setting) -> Option<()> {
        use BufferAddressing::*;
        let opcode = self.inst.opcode;
        let is_gfx12 = self.target.generation() >= Generation::Gfx12;
        let mods = &mut self.inst.mods;
        let [first, second] = mods.ds_offsets();
        match (setting.name, mods.addressing()) {
            _ if opcode.is_salu() => return None,
            ("offset", _) if !opcode.has_two_offsets() => {
                *mods = mods.with_offset(setting.number(i64::MIN..=i64::MAX)? as i32)
            }
            ("offset0", _) if opcode.has_two_offsets() => {
                *mods = mods.with_ds_offsets(setting.up_to(255)?, second)
            }
            ("offset1", _) if opcode.has_two_offsets() => {
                *mods = mods.with_ds_offsets(first, setting.up_to(255)?)
            }
            ("offen", Off) => *mods = mods.with_addressing(Offen),
            ("idxen", Off) => *mods = mods.with_addressing(Idxen),
            ("offen", Idxen) | ("idxen", Offen) => *mods = mods.with_addressing(Bothen),
            ("addr64", Off) => *mods = mods.with_addressing(Addr64),
            ("lds", _) if opcode.loads_to_lds() => {}
            ("glc" | "sc0", _) if !is_gfx12 => mods.cache |= Cache::GLC,
            ("slc" | "nt", _) if !is_gfx12 => mods.cache |= Cache::SLC,
            ("dlc", _) if !is_gfx12 => mods.cache |= Cache::DLC,
            ("scc" | "sc1", _) => mods.cache |= Cache::SC1,
            ("scope", _) => {
                mods.cache |=
                    Cache::from_bits_retain((setting.choice("SCOPE_", &SCOPE_NAMES)? << 3) as u8)
            }
            ("th", _) if is_gfx12 => {
                let hint = match setting.symbol {
                    "TH_DEFAULT" | "TH_LOAD_RT" | "TH_STORE_RT" | "TH_ATOMIC_RT" => 0,
                    "TH_ATOMIC_RT_RETURN" => 1,
                    "TH_LOAD_BYPASS" | "TH_STORE_BYPASS" => 3,
                    _ => HINT_NAMES
                        .iter()
                        .find_map(|(prefix, names)| setting.choice(prefix, names))?,
                };
                mods.cache |= Cache::from_bits_retain(hint as u8);
            }
            _ => return None,
        }
        Some(())
    }
}

fn dpp_control(setting: &Setting) -> Option<u16> {
    let (base, amounts) = match setting.name {
        "quad_perm" => return setting.packed(2, 4..=4).map(|lanes| lanes as u16),
        "row_mirror" => return Some(0x140),
        "row_half_mirror" => return Some(0x141),
        "row_bcast" => {
            return [15, 31]
                .iter()
                .position(|&lane| Some(lane) == setting.up_to(31))
                .map(|at| 0x142 + at as u16);
        }
        "row_shl" => (0x100, 1..=15),
        "row_shr" => (0x110, 1..=15),
        "row_ror" => (0x120, 1..=15),
        "wave_shl" => (0x12f, 1..=1),
        "wave_rol" => (0x133, 1..=1),
        "wave_shr" => (0x137, 1..=1),
        "wave_ror" => (0x13b, 1..=1),
        "row_share" | "row_newbcast" => (0x150, 0..=15),
        "row_xmask" => (0x160, 0..=15),
        _ => return None,
    };
    setting.number(amounts).map(|amount| base + amount as u16)
}
