//! Operations across the lanes of a wave.

use rgcn_gpus::Feature;
use rgcn_ir::{Inst, Op, Value};
use rgcn_isa::Opcode::{self, *};
use rgcn_isa::mir::{Bank, Operand, Tie};
use rgcn_isa::{Dpp, Dpp8, Modifiers};

use crate::lowering::Lowering;
use crate::values::{Dwords, is_vector};

/// The feature that a DPP control needs, or `None` if no target has it.
fn dpp_feature(control: u16) -> Option<Feature> {
    match control {
        0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => {
            Some(Feature::Dpp)
        }
        0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => Some(Feature::DppBroadcasts),
        0x150..=0x16f => Some(Feature::Dpp8),
        _ => None,
    }
}

impl Lowering<'_> {
    pub fn select_cross_lane(&mut self, value: Value, inst: &Inst) {
        let operands = self.function.operands(value);
        let dwords: Dwords = match inst.op {
            Op::Ballot => {
                let mask = self.mask(operands[0]);
                let mask = if self.is_clear_in_inactive_lanes(operands[0], value) {
                    mask
                } else {
                    self.active_lanes_of(mask)
                };
                let high = if self.target.is_wave64() {
                    mask.dword(1)
                } else {
                    Operand::imm(0)
                };
                [mask.dword(0), high][..inst.ty.dwords() as usize].into()
            }
            Op::InverseBallot => {
                let mut bits = self.dwords(operands[0]);
                bits.resize(self.mask_dwords().into(), Operand::imm(0));
                let mask = self.tuple(Bank::Sgpr, &bits);
                return self.define(value, mask);
            }
            Op::WriteLane => [self.write_lane(operands)][..].into(),
            Op::Permlane16Swap | Op::Permlane32Swap => self.swap_rows(inst)[..].into(),
            _ => (0..inst.ty.dwords())
                .map(|index| self.move_dword(inst, operands, index))
                .collect(),
        };
        self.define_parts(value, &dwords);
    }

    /// A select, since `v_writelane_b32` could write a lane that is inactive and has another value
    /// in the register.
    fn write_lane(&mut self, operands: &[Value]) -> Operand {
        let [new, lane, old] = [0, 1, 2].map(|position| self.operand(operands[position]));
        let mask = self.salu(self.for_masks(SLshlB32, SLshlB64), &[Operand::imm(1), lane]);
        self.choose_dword(Some(mask), new, old)
    }

    fn swap_rows(&mut self, inst: &Inst) -> [Operand; 2] {
        let opcode = if inst.op == Op::Permlane16Swap {
            VPermlane16SwapB32
        } else {
            VPermlane32SwapB32
        };
        self.require(opcode);
        let sources = [0, 1].map(|position| self.register(inst.args[position], Bank::Vgpr).into());
        let defs = [(); 2].map(|()| self.mir.vreg(Bank::Vgpr, 1).into());
        let mods = Modifiers::NONE.with_op_sel(inst.imm() as u8 & 3);
        self.mir.push(opcode, &defs, &sources).set_mods(mods);
        defs
    }

    fn move_dword(&mut self, inst: &Inst, operands: &[Value], index: u32) -> Operand {
        let first = self.dword(operands[0], index);
        match inst.op {
            Op::ReadLane if self.is_divergent(operands[0]) && is_vector(first) => {
                let lane = self.operand(operands[1]);
                let lane = lane.constant().map_or(lane, |lane| {
                    Operand::imm(lane as u32 % self.target.wave_size())
                });
                self.valu(VReadlaneB32, &[first, lane])
            }
            Op::ReadFirstLane | Op::ReadLane => self.scalar(first),
            Op::Dpp => {
                let source = self.dword(operands[1], index);
                self.dpp_move(rgcn_ir::Dpp::from_bits(inst.imm()), first, source)
            }
            Op::Dpp8 => {
                self.require_feature(Feature::Dpp8, "dpp8");
                let mods = Modifiers::NONE.with_dpp8(Dpp8 {
                    lanes: inst.imm() & 0xff_ffff,
                    fetch_inactive: false,
                });
                self.lane_instruction(VMovB32, &[first], mods)
            }
            Op::Swizzle => self.lane_instruction(
                DsSwizzleB32,
                &[first],
                Modifiers::NONE.with_simm16(inst.imm() as u16),
            ),
            Op::Permute | Op::BackPermute | Op::BackPermuteInactive => {
                let source = self.operand(operands[1]);
                let opcode = match inst.op {
                    Op::Permute => DsPermuteB32,
                    Op::BackPermute => DsBpermuteB32,
                    _ => DsBpermuteFiB32,
                };
                self.lane_instruction(opcode, &[first, source], Modifiers::NONE)
            }
            Op::Permlane64 if !self.target.is_wave64() => first,
            Op::Permlane64 => self.lane_instruction(VPermlane64B32, &[first], Modifiers::NONE),
            _ => {
                let opcode = match inst.op {
                    Op::Permlane16 => VPermlane16B32,
                    Op::PermlaneX16 => VPermlanex16B32,
                    Op::Permlane16Var => VPermlane16VarB32,
                    _ => VPermlanex16VarB32,
                };
                let mut sources: Dwords = (operands[1..].iter())
                    .map(|&operand| self.operand(operand))
                    .collect();
                sources.push(first);
                let mods = Modifiers::NONE.with_op_sel(inst.imm() as u8 & 3);
                self.valu_with(opcode, &sources, mods)
            }
        }
    }

    fn dpp_move(&mut self, dpp: rgcn_ir::Dpp, old: Operand, source: Operand) -> Operand {
        let rgcn_ir::Dpp {
            control,
            row_mask,
            bank_mask,
            bound_ctrl,
        } = dpp;
        match dpp_feature(control) {
            // CDNA's `row_newbcast` has the codes of RDNA's `row_share`.
            Some(_)
                if (0x150..0x160).contains(&control) && self.target.has(Feature::Gfx90aInsts) => {}
            Some(feature) => {
                self.require_feature(feature, format_args!("dpp control {control:#x}"))
            }
            None => self.fail(format!("{control:#x} is not a DPP control")),
        }
        let mods = Modifiers::NONE.with_dpp(Dpp {
            control,
            row_mask,
            bank_mask,
            bound_ctrl,
            fetch_inactive: false,
        });
        if old == Operand::Undef || bound_ctrl && row_mask == 15 && bank_mask == 15 {
            return self.lane_instruction(VMovB32, &[source], mods);
        }
        let result = self.lane_instruction(VMovB32, &[source, old], mods);
        self.mir.last_inst().set_tie(Tie::Source(1));
        result
    }

    fn require_feature(&mut self, feature: Feature, what: impl std::fmt::Display) {
        if !self.target.has(feature) {
            self.report_missing(&what.to_string(), |target| target.has(feature));
        }
    }

    /// An instruction whose sources are all VGPRs.
    fn lane_instruction(
        &mut self,
        opcode: Opcode,
        sources: &[Operand],
        mods: Modifiers,
    ) -> Operand {
        self.require(opcode);
        let sources: Dwords = sources.iter().map(|&source| self.vgpr(source)).collect();
        let result = self.mir.compute(opcode, Bank::Vgpr, 1, &sources);
        self.mir.last_inst().set_mods(mods);
        result.into()
    }
}
