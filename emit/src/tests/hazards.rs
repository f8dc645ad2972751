//! One test for each rule, under its name. Each also shows a case that needs nothing.

use super::*;
use Opcode::*;
use rgcn_isa::program::Condition;
use rgcn_isa::{Dpp, Modifiers, Sdwa, SdwaSelect, hwreg};

const PAIR: Reg = Reg::sgpr(4, 2);
const VA_VDST: &str = "s_waitcnt_depctr depctr_va_vdst(0)";

/// The wait states that are added between two instructions, on each target.
fn states<const N: usize>(labels: [&str; N], first: Inst, second: Inst) -> [u32; N] {
    labels.map(|label| {
        nop_states(&lines(
            label,
            kernel(&[(&[first, second], Terminator::End)]),
        ))
    })
}

fn nop_states(lines: &[String]) -> u32 {
    lines
        .iter()
        .filter_map(|line| line.strip_prefix("s_nop "))
        .map(|n| n.parse::<u32>().unwrap() + 1)
        .sum()
}

fn compare(mask: Reg) -> Inst {
    inst(VCmpEqU32, &[mask], &[v(0), v(1)])
}

fn cmpx() -> Inst {
    inst(VCmpxEqU32, &[Reg::VCC], &[v(0), v(1)])
}

fn select(mask: Reg) -> Inst {
    inst(VCndmaskB32, &[v(2)], &[v(0), v(1), mask])
}

fn readlane(from: u8, lane: u8) -> Inst {
    inst(VReadlaneB32, &[s(20)], &[v(from), s(lane)])
}

fn dpp(from: u8) -> Inst {
    let dpp = Dpp {
        control: 0x111,
        row_mask: 15,
        bank_mask: 15,
        bound_ctrl: true,
        fetch_inactive: false,
    };
    mov(v(9), v(from)).with_mods(Modifiers::NONE.with_dpp(dpp))
}

fn rcp(to: u8) -> Inst {
    inst(VRcpF32, &[v(to)], &[v(0)])
}

const CDNA: [&str; 4] = ["gfx908", "gfx90a", "gfx942", "gfx950"];
const WITH_VGPR_RESULTS: [&str; 3] = ["gfx90a", "gfx942", "gfx950"];

fn a(index: u8) -> Reg {
    Reg::agpr(index, 1)
}

/// 16 passes up to gfx90a, and 8 after.
fn mfma(result: u8, accumulator: u8) -> Inst {
    let factor = Reg::vgpr(2, 2);
    inst(
        VMfmaF32_32x32x8F16,
        &[Reg::agpr(result, 16)],
        &[factor, factor, Reg::agpr(accumulator, 16)],
    )
}

fn mfma_f64() -> Inst {
    inst(
        VMfmaF64_16x16x4F64,
        &[Reg::vgpr(8, 8)],
        &[Reg::vgpr(2, 2), Reg::vgpr(2, 2), Reg::vgpr(8, 8)],
    )
}

fn agpr_read(to: u8, from: u8) -> Inst {
    inst(VAccvgprReadB32, &[v(to)], &[a(from)])
}

fn agpr_write(to: u8) -> Inst {
    inst(VAccvgprWriteB32, &[a(to)], &[v(0)])
}

#[test]
fn every_rule_has_a_test() {
    for name in crate::code::hazard_rule_names() {
        assert!(
            include_str!("hazards.rs").contains(&format!("#[test]\nfn {name}()")),
            "{name}"
        );
    }
}

#[test]
fn valu_sgpr_to_memory() {
    let load = inst(GlobalLoadB32, &[v(2)], &[v(0), PAIR]);
    assert_eq!(
        states(["gfx900", "gfx942", "gfx1030-wave64"], compare(PAIR), load),
        [5, 5, 0]
    );
    assert_eq!(states(["gfx900"], compare(Reg::VCC), load), [0]);
    assert_eq!(
        states(
            ["gfx900"],
            inst(VReadfirstlaneB32, &[Reg::M0], &[v(0)]),
            load
        ),
        [5]
    );
}

#[test]
fn valu_sgpr_to_lane_index() {
    assert_eq!(
        states(["gfx700", "gfx900"], compare(PAIR), readlane(0, 4)),
        [4, 4]
    );
    assert_eq!(states(["gfx900"], compare(PAIR), readlane(0, 6)), [0]);
}

#[test]
fn valu_vcc_to_div_fmas() {
    let fmas = inst(VDivFmasF32, &[v(2)], &[v(0), v(0), v(0)]);
    assert_eq!(
        states(["gfx700", "gfx942"], compare(Reg::VCC), fmas),
        [4, 4]
    );
    assert_eq!(states(["gfx900"], compare(PAIR), fmas), [0]);
}

#[test]
fn vgpr_to_dpp() {
    assert_eq!(
        states(["gfx803", "gfx1030"], mov(v(2), v(0)), dpp(2)),
        [2, 0]
    );
    assert_eq!(states(["gfx803"], mov(v(2), v(0)), dpp(3)), [0]);
}

#[test]
fn valu_exec_to_dpp() {
    assert_eq!(states(["gfx900"], cmpx(), dpp(2)), [5]);
    assert_eq!(
        states(["gfx900"], inst(SMovB64, &[Reg::EXEC], &[PAIR]), dpp(2)),
        [0]
    );
}

#[test]
fn wide_store_data_overwritten() {
    assert_eq!(
        states(
            ["gfx900", "gfx942", "gfx1030"],
            store(Reg::vgpr(4, 4)),
            mov(v(5), v(0))
        ),
        [1, 2, 0]
    );
    assert_eq!(states(["gfx900"], store(v(5)), mov(v(5), v(0))), [0]);
}

#[test]
fn setreg_to_hardware_register() {
    let set = inst(SSetregB32, &[], &[s(0)]).with_mods(Modifiers::NONE.with_simm16(1));
    let get = |id| inst(SGetregB32, &[s(1)], &[]).with_mods(Modifiers::NONE.with_simm16(id));
    assert_eq!(
        [set, get(1), get(2)].map(|second| states(["gfx900"], set, second)),
        [[2], [2], [0]]
    );
}

#[test]
fn setreg_vskip_to_vector() {
    let set = |offset| {
        inst(SSetregB32, &[], &[s(0)]).with_mods(Modifiers::NONE.with_simm16(hwreg(1, offset, 4)))
    };
    assert_eq!(
        [26, 4].map(|offset| states(["gfx700", "gfx942"], set(offset), mov(v(0), v(1)))),
        [[2; 2], [0; 2]]
    );
}

#[test]
fn salu_m0_to_implicit_use() {
    assert_eq!(
        states(
            ["gfx700", "gfx803", "gfx900"],
            mov(Reg::M0, s(0)),
            Inst::sopp(SSendmsg, 1)
        ),
        [1, 1, 1]
    );
    assert_eq!(
        states(
            ["gfx803"],
            mov(Reg::M0, s(0)),
            inst(DsLoadB32, &[v(1)], &[v(0)])
        ),
        [0]
    );
}

#[test]
fn valu_sgpr_to_valu() {
    assert_eq!(
        states(["gfx90a", "gfx942"], compare(Reg::VCC), select(Reg::VCC)),
        [0, 2]
    );
}

#[test]
fn valu_vgpr_to_readlane() {
    assert_eq!(
        states(["gfx90a", "gfx942"], mov(v(2), v(0)), readlane(2, 0)),
        [0, 1]
    );
}

#[test]
fn valu_exec_to_lane_access() {
    assert_eq!(states(["gfx90a", "gfx942"], cmpx(), readlane(2, 0)), [0, 4]);
}

#[test]
fn trans_forwarding() {
    assert_eq!(
        states(["gfx90a", "gfx942"], rcp(0), mov(v(2), v(0))),
        [0, 1]
    );
    assert_eq!(states(["gfx942"], rcp(0), rcp(2)), [0]);
}

#[test]
fn partial_write_forwarding() {
    let sdwa = Modifiers::NONE.with_sdwa(Sdwa {
        dst: SdwaSelect::Word1,
        ..Sdwa::default()
    });
    assert_eq!(
        states(
            ["gfx90a", "gfx942"],
            mov(v(2), v(0)).with_mods(sdwa),
            mov(v(3), v(2))
        ),
        [0, 1]
    );
    for opcode in [VFmaMixloF16, VFmaMixhiF16] {
        let mix = inst(opcode, &[v(2)], &[v(0), v(0), v(0), v(2)]);
        assert_eq!(states(["gfx90a", "gfx942"], mix, mov(v(3), v(2))), [0, 1]);
    }
    for (opcode, op_sel, needed) in [
        (VCvtScalef32PkFp4F32, 0, 1),
        (VCvtScalef32SrFp8F32, 0, 0),
        (VCvtScalef32SrFp8F32, 4, 1),
    ] {
        let mut conversion = inst(opcode, &[v(2)], &[v(0), v(0), v(0), v(2)]);
        conversion.mods.op_sel = op_sel;
        assert_eq!(states(["gfx950"], conversion, mov(v(3), v(2))), [needed]);
    }
}

fn permlane_swap() -> Inst {
    inst(VPermlane16SwapB32, &[v(2), v(3)], &[v(2), v(3)])
}

#[test]
fn valu_vgpr_to_permlane_swap() {
    assert_eq!(
        [3, 4].map(|to| states(["gfx950"], mov(v(to), v(0)), permlane_swap())),
        [[2], [0]]
    );
}

#[test]
fn valu_exec_to_permlane_swap() {
    assert_eq!(
        [cmpx(), compare(PAIR)].map(|first| states(["gfx950"], first, permlane_swap())),
        [[4], [0]]
    );
}

#[test]
fn dot_result() {
    let dot = inst(VDot4U32U8, &[v(2)], &[v(0), v(1), v(2)]);
    assert_eq!(states(CDNA, dot, mov(v(3), v(2))), [0, 3, 3, 3]);
    assert_eq!(states(CDNA, dot, dot), [0; 4]);
}

#[test]
fn valu_vgpr_to_mfma() {
    assert_eq!(
        [3, 4].map(|to| states(CDNA, mov(v(to), v(0)), mfma(0, 0))),
        [[2; 4], [0; 4]]
    );
}

#[test]
fn valu_exec_to_mfma() {
    assert_eq!(
        [cmpx(), compare(PAIR)].map(|first| states(CDNA, first, mfma(0, 0))),
        [[4; 4], [0; 4]]
    );
}

#[test]
fn mfma_result_read() {
    assert_eq!(states(CDNA, mfma(0, 0), agpr_read(5, 15)), [18, 19, 11, 12]);
    assert_eq!(states(CDNA, mfma(0, 0), agpr_read(5, 16)), [0; 4]);
    assert_eq!(
        states(WITH_VGPR_RESULTS, mfma_f64(), mov(v(0), v(8))),
        [11, 11, 19]
    );
    assert_eq!(
        states(["gfx90a", "gfx942"], mfma_f64(), store(v(8))),
        [18, 18]
    );
}

#[test]
fn mfma_result_overwritten() {
    assert_eq!(
        [0, 32].map(|to| states(CDNA, mfma(0, 16), agpr_write(to))),
        [[15, 19, 11, 12], [0; 4]]
    );
}

#[test]
fn mfma_accumulator_overwritten() {
    assert_eq!(states(CDNA, mfma(0, 16), agpr_write(16)), [13, 15, 7, 7]);
}

#[test]
fn mfma_result_to_factor() {
    let mut second = mfma(16, 16);
    second.srcs[1] = Reg::agpr(0, 2).into();
    assert_eq!(
        [second, mfma(16, 16)].map(|second| states(CDNA, mfma(0, 0), second)),
        [[4, 19, 11, 12], [0; 4]]
    );
}

#[test]
fn mfma_result_to_accumulator() {
    assert_eq!(states(CDNA, mfma(0, 0), mfma(32, 8)), [2, 16, 9, 10]);
    assert_eq!(states(CDNA, mfma(0, 0), mfma(0, 0)), [0; 4]);
    let small = inst(
        VMfmaF32_4x4x1_16bF32,
        &[Reg::agpr(0, 4)],
        &[v(0), v(0), Reg::agpr(0, 4)],
    );
    assert_eq!(states(CDNA, small, small), [0, 0, 2, 2]);
    let other_kind = inst(
        VMfmaF32_32x32x2F32,
        &[Reg::agpr(0, 16)],
        &[v(2), v(2), Reg::agpr(0, 16)],
    );
    assert_eq!(states(CDNA, mfma(0, 0), other_kind), [0, 0, 9, 10]);
    assert_eq!(states(["gfx9-4-generic"], mfma(0, 0), other_kind), [10]);
}

#[test]
fn f64_mfma_to_fma() {
    let fma = inst(VFmaF64, &[Reg::vgpr(4, 2)], &[Reg::vgpr(4, 2); 3]);
    assert_eq!(
        [mfma_f64(), mfma(0, 0)].map(|first| states(["gfx90a"], first, fma)),
        [[2], [0]]
    );
}

#[test]
fn f64_mfma_before_memory() {
    assert_eq!(
        states(WITH_VGPR_RESULTS, mfma_f64(), store(v(4))),
        [1, 0, 0]
    );
}

#[test]
fn valu_vgpr_to_agpr_write() {
    assert_eq!(states(CDNA, mov(v(0), v(1)), agpr_write(0)), [2, 0, 0, 0]);
}

#[test]
fn agpr_write_to_use() {
    assert_eq!(states(CDNA, agpr_write(0), agpr_read(1, 0)), [3, 0, 0, 0]);
    assert_eq!(states(CDNA, agpr_write(0), mfma(0, 0)), [1, 2, 2, 2]);
}

#[test]
fn agpr_write_overwritten() {
    assert_eq!(states(CDNA, agpr_write(0), agpr_write(0)), [3, 0, 0, 0]);
    assert_eq!(states(CDNA, agpr_write(0), agpr_write(1)), [0; 4]);
}

#[test]
fn agpr_move_to_memory() {
    assert_eq!(states(CDNA, agpr_read(4, 0), store(v(4))), [2, 0, 0, 0]);
}

#[test]
fn a_shift_amount_is_moved_out_of_the_last_vgpr_of_eight() {
    let shift = |value| {
        inst(
            VLshlrevB64,
            &[Reg::vgpr(6, 2)],
            &[v(7), Reg::vgpr(value, 2)],
        )
    };
    let copied = [
        "v_mov_b32_e32 v6, v7",
        "v_lshlrev_b64 v[6:7], v6, v[0:1]",
        "s_endpgm",
    ];
    let swaps = ["v_swap_b32 v6, v0", "v_swap_b32 v7, v1"];
    let swapped = [
        &swaps[..],
        &["v_lshlrev_b64 v[0:1], v1, v[0:1]"],
        &swaps,
        &["s_endpgm"],
    ]
    .concat();
    for label in ["gfx90a", "gfx942", "gfx950", "gfx9-4-generic"] {
        assert_eq!(
            lines(label, kernel(&[(&[shift(0)], Terminator::End)])),
            copied
        );
        assert_eq!(
            lines(label, kernel(&[(&[shift(6)], Terminator::End)])),
            swapped
        );
    }
    assert_eq!(padded("gfx908", &[shift(0)]), "_");
}

#[test]
fn float_atomic_to_denorm_mode() {
    let atomic = |opcode| {
        Inst::new(
            opcode,
            &[],
            &[Reg::vgpr(0, 2).into(), Operand::None, v(2).into()],
        )
    };
    let (float, mode) = (atomic(GlobalAtomicMaxF32), Inst::sopp(SDenormMode, 15));
    assert_eq!(
        states(["gfx1030", "gfx10-3-generic", "gfx1100"], float, mode),
        [3, 3, 0]
    );
    assert_eq!(states(["gfx1030"], atomic(GlobalAtomicMaxI32), mode), [0]);
    assert_eq!(padded("gfx1030", &[float, mov(v(3), v(4)), mode]), "_ _ _");
}

#[test]
fn trans_use() {
    let (other, user) = (mov(v(5), v(6)), mov(v(3), v(2)));
    assert_eq!(
        padded("gfx1100", &[rcp(2), user, user]),
        format!("_ {VA_VDST} _ _")
    );
    assert!(
        padded(
            "gfx1100",
            &[rcp(2), other, other, other, other, other, user]
        )
        .contains(VA_VDST)
    );
    assert!(
        !padded(
            "gfx1100",
            &[rcp(2), other, other, other, other, other, other, user]
        )
        .contains(VA_VDST)
    );
    assert_eq!(
        padded("gfx1100", &[rcp(2), rcp(7), user]),
        format!("_ _ {VA_VDST} _")
    );
    assert_eq!(
        padded("gfx1100", &[rcp(2), rcp(7), rcp(8), user]),
        "_ _ _ _"
    );
    assert_eq!(padded("gfx1100", &[rcp(2), load(9), user]), "_ _ _");
    assert_eq!(padded("gfx1151", &[rcp(2), user]), "_ _");
}

#[test]
fn partial_forwarding() {
    let (first, second) = (mov(v(2), v(0)), mov(v(3), v(0)));
    let (narrow, add) = (
        mov(Reg::EXEC_LO, s(0)),
        inst(VAddF32, &[v(4)], &[v(2), v(3)]),
    );
    assert_eq!(
        padded("gfx1100-wave64", &[first, narrow, second, add]),
        format!("_ _ _ {VA_VDST} _")
    );
    assert_eq!(
        padded("gfx1100-wave64", &[first, second, narrow, add]),
        "_ _ _ _"
    );
    assert_eq!(padded("gfx1100", &[first, narrow, second, add]), "_ _ _ _");
}

#[test]
fn mask_write() {
    let write = inst(SMovB64, &[PAIR], &[Reg::EXEC]);
    let after = |field| format!("_ _ s_waitcnt_depctr depctr_{field}(0) _");
    assert_eq!(
        padded("gfx1100-wave64", &[select(PAIR), write, write]),
        after("sa_sdst")
    );
    assert_eq!(
        padded("gfx1100-wave64", &[select(PAIR), compare(PAIR), write]),
        after("va_sdst")
    );
    assert_eq!(
        padded(
            "gfx1100-wave64",
            &[select(Reg::VCC), compare(Reg::VCC), write]
        ),
        after("va_vcc")
    );
    assert_eq!(padded("gfx1100", &[select(s(4)), mov(s(4), s(0))]), "_ _");
}

#[test]
fn cmpx_to_permlane() {
    let (cmpx, permlane) = (
        inst(VCmpxEqU32, &[], &[v(0), v(1)]),
        inst(VPermlane64B32, &[v(2)], &[v(3)]),
    );
    assert!(
        padded("gfx1100", &[cmpx, Inst::bare(VNop), permlane]).ends_with("v_mov_b32_e32 v3, v3 _")
    );
    assert_eq!(
        padded("gfx1100", &[cmpx, mov(v(5), v(6)), permlane]),
        "_ _ _"
    );
}

#[test]
fn wmma_result_to_factor() {
    let wmma = |to, factor| {
        inst(
            VWmmaF32_16x16x16F16,
            &[Reg::vgpr(to, 8)],
            &[factor, 0, to].map(|at| Reg::vgpr(at, 8)),
        )
    };
    assert_eq!(padded("gfx1100", &[wmma(8, 0), wmma(16, 8)]), "_ v_nop _");
    assert_eq!(padded("gfx1100", &[wmma(8, 0), wmma(8, 0)]), "_ _");
}

#[test]
fn sgpr_read() {
    let (taint, write) = (mov(v(0), s(5)), mov(s(4), s(0)));
    let before = |field| format!("_ _ s_wait_alu depctr_{field}(0) _");
    assert_eq!(
        padded("gfx1201", &[taint, write, mov(s(6), s(4))]),
        before("sa_sdst")
    );
    assert_eq!(
        padded("gfx1201", &[taint, compare(s(4)), select(s(4))]),
        before("va_sdst")
    );
    assert_eq!(
        padded(
            "gfx1201",
            &[
                select(Reg::VCC_LO),
                compare(Reg::VCC_LO),
                select(Reg::VCC_LO)
            ]
        ),
        before("va_vcc")
    );
    assert_eq!(
        padded("gfx1201", &[mov(v(0), s(3)), write, mov(s(6), s(4))]),
        "_ _ _"
    );
}

#[test]
fn padding_within_a_global_address_moves_its_addends() {
    let address = Item::GlobalAddress {
        sgpr: 4,
        global: rgcn_isa::program::GlobalId(0),
        offset: 0,
    };
    let code = lines(
        "gfx1201",
        kernel(&[(&[mov(v(0), s(4)).into(), address], Terminator::End)]),
    );
    assert_eq!(code[3], "s_sext_i32_i16 s5, s5");
    assert_eq!(code[4], "s_add_co_u32 s4, s4, .Lvariable0@rel32@lo+12");
    assert_eq!(code[6], "s_add_co_ci_u32 s5, s5, .Lvariable0@rel32@hi+24");
}

#[test]
fn instructions_and_waits_in_between_count() {
    let code = [load(3), compare(PAIR), mov(s(0), s(1)), readlane(3, 4)];
    assert_eq!(
        padded("gfx900", &code),
        "_ _ _ s_waitcnt vmcnt(0); s_nop 1 _"
    );
}

#[test]
fn a_hazard_is_found_around_a_back_edge() {
    let repeat = Terminator::Branch {
        condition: Condition::SccZero,
        taken: 0,
        not_taken: 1,
    };
    let code = kernel(&[
        (&[readlane(0, 4), compare(PAIR)], repeat),
        (&[], Terminator::End),
    ]);
    assert_eq!(lines("gfx900", code)[1], "s_nop 2");
}

#[test]
fn a_join_of_many_paths_assumes_the_worst() {
    let (write, user) = ([compare(PAIR)], [readlane(0, 6)]);
    let padding = |paths: u32| {
        let exit = |index| Terminator::Branch {
            condition: Condition::SccZero,
            taken: paths,
            not_taken: index + 1,
        };
        let mut blocks: Vec<_> = (0..paths).map(|index| (&write[..], exit(index))).collect();
        blocks.push((&user, Terminator::End));
        nop_states(&lines("gfx900", kernel(&blocks)))
    };
    assert_eq!([padding(10), padding(100)], [0, 4]);
}
