use rgcn_check::Rule;

use super::*;
use crate::{Space, Use};

fn waits_on(kernel: &Kernel) -> &'static str {
    match kernel.fault() {
        Fault::MissingWait { counter, .. } => counter,
        other => panic!("{other}"),
    }
}

#[test]
fn a_report_names_the_instruction_the_wave_and_the_lane() {
    let kernel = Kernel::new("gfx1100")
        .store(v(0))
        .with(|mods| mods.with_offset(8));
    let text = kernel.report().to_string();
    assert!(
        text.contains("(offset 16 in buffer 0 of 16 bytes)"),
        "{text}"
    );
    assert!(
        text.contains("at k+0x14 (0x14): global_store_b32 v1, v0, s[2:3] offset:8"),
        "{text}"
    );
    assert!(
        text.ends_with("in work-group (0, 0, 0), wave 0, lane 2"),
        "{text}"
    );
}

#[test]
fn a_count_proves_only_the_older_loads() {
    for name in ["gfx900", "gfx1100"] {
        let kernel = Kernel::new(name).load(v(2)).load(v(3)).wait(Waitcnt {
            vm: 1,
            ..Waitcnt::NONE
        });
        assert_eq!(kernel.clone().store(v(2)).run(&[7]), [7]);
        assert_eq!(waits_on(&kernel.clone().store(v(3))), "vmcnt");
        assert_eq!(waits_on(&kernel.mov(v(3), imm(0))), "vmcnt");
    }
}

#[test]
fn stores_count_with_loads_only_before_gfx10() {
    let kernel = |name| {
        Kernel::new(name)
            .load(v(2))
            .sopp(SNop, 0)
            .store(v(0))
            .wait(Waitcnt {
                vm: 1,
                ..Waitcnt::NONE
            })
            .store(v(2))
    };
    assert_eq!(kernel("gfx900").run(&[7]), [7]);
    assert_eq!(waits_on(&kernel("gfx1100")), "vmcnt");
}

#[test]
fn scalar_loads_return_in_any_order() {
    let loads = Kernel::new("gfx1100")
        .op(SLoadB32, &[s(4)], &[BUFFER.into()])
        .op(SLoadB32, &[s(5)], &[BUFFER.into()]);
    assert_eq!(
        waits_on(
            &loads
                .wait(Waitcnt {
                    lgkm: 1,
                    ..Waitcnt::NONE
                })
                .mov(s(6), s(4))
        ),
        "lgkmcnt"
    );
}

#[test]
fn two_loads_into_one_register_are_ordered_only_before_gfx12() {
    let kernel = Kernel::new("gfx1100").load(v(2)).load(v(2));
    assert_eq!(kernel.run(&[7]), [7]);
    let mut gfx12 = Kernel {
        target: target("gfx1201"),
        ..kernel
    };
    gfx12.code[2] = Inst::sopp(SWaitKmcnt, 0);
    assert_eq!(waits_on(&gfx12), "loadcnt");
}

#[test]
fn gfx900_drains_its_counters_before_a_barrier() {
    assert_eq!(
        waits_on(&Kernel::new("gfx900").store(v(0)).sopp(SBarrier, 0)),
        "vmcnt"
    );
    assert_eq!(
        Kernel::new("gfx1100")
            .store(v(0))
            .sopp(SBarrier, 0)
            .run(&[7]),
        [0]
    );
}

#[test]
fn a_hazard_needs_its_wait_states() {
    let kernel = |nops| {
        let kernel = Kernel::new("gfx900")
            .op(VReadfirstlaneB32, &[s(4)], &[v(0).into()])
            .sopp(SNop, nops);
        kernel.op(VReadlaneB32, &[s(5)], &[v(1).into(), s(4).into()])
    };
    assert!(matches!(kernel(2).fault(), Fault::Hazard(hazard) if hazard.missing_wait_states == 1));
    assert_eq!(kernel(3).run(&[7]), [7]);
}

#[test]
fn undefined_values_may_not_decide_anything() {
    let kernel = Kernel::new("gfx1100");
    assert_eq!(
        kernel.clone().store(v(5)).fault(),
        Fault::Undefined(Use::Store)
    );
    assert_eq!(
        kernel.clone().mov(v(1), v(5)).load(v(2)).fault(),
        Fault::Undefined(Use::Address)
    );
    let compared = kernel.clone().op(SCmpEqU32, &[], &[s(20).into(), imm(3)]);
    assert_eq!(
        compared.sopp(SCbranchScc1, 0).fault(),
        Fault::Undefined(Use::Branch)
    );
    let masked = kernel.clone().op(SAndSaveexecB32, &[s(4)], &[s(20).into()]);
    assert_eq!(masked.fault(), Fault::Undefined(Use::Branch));
    let mode = kernel
        .op(SSetregB32, &[], &[s(20).into()])
        .with(|mods| mods.with_simm16(rgcn_isa::hwreg(1, 4, 2)));
    assert_eq!(mode.fault(), Fault::Undefined(Use::Control));
}

#[test]
fn undefined_values_stay_so_through_lds() {
    let kernel = Kernel::new("gfx1100")
        .op(DsLoadB32, &[v(2)], &[v(1).into()])
        .wait_for_all()
        .store(v(2));
    assert_eq!(kernel.fault(), Fault::Undefined(Use::Store));
    assert_eq!(
        kernel.run_with(&[0], |launch| launch.preset_lds = vec![5, 0, 0, 0]),
        Ok(vec![5])
    );
    let junk = |seed| {
        kernel
            .run_with(&[0], |launch| {
                (launch.allow_undefined_stores, launch.seed) = (true, seed)
            })
            .unwrap()
    };
    assert_eq!(junk(1), junk(1));
    assert_ne!(junk(1), junk(2));
}

#[test]
fn junk_in_bits_and_lanes_that_nothing_uses_is_harmless() {
    let sum = Kernel::new("gfx1100").op(VAddNcU16, &[v(2)], &[v(0).into(), imm(1)]);
    assert_eq!(
        sum.clone().store(v(2)).fault(),
        Fault::Undefined(Use::Store)
    );
    assert_eq!(
        sum.op(VAndB32, &[v(2)], &[imm(0xffff), v(2).into()])
            .store(v(2))
            .run(&[0, 0]),
        [1, 2]
    );

    let mask = Kernel::new("gfx1100").op(SOrB32, &[s(4)], &[s(20).into(), Reg::EXEC_LO.into()]);
    assert_eq!(
        mask.op(VCndmaskB32, &[v(2)], &[v(9).into(), imm(3), s(4).into()])
            .store(v(2))
            .run(&[0, 0]),
        [3, 3]
    );
}

#[test]
fn the_scalar_cache_misses_the_stores_of_its_dispatch() {
    let load = |kernel: Kernel| kernel.op(SLoadB32, &[s(4)], &[BUFFER.into()]);
    assert!(matches!(
        load(Kernel::new("gfx900").store(v(0)).wait_for_all()).fault(),
        Fault::StaleScalarLoad { .. }
    ));
    assert!(matches!(
        load(Kernel::new("gfx900")).store(v(0)).fault(),
        Fault::StoreOvertakesScalarLoad { .. }
    ));
    assert_eq!(
        load(Kernel::new("gfx900"))
            .wait_for_all()
            .store(v(0))
            .run(&[7]),
        [0]
    );
}

#[test]
fn registers_end_where_the_descriptor_says() {
    let kernel = Kernel::new("gfx900");
    assert_eq!(
        kernel.clone().mov(v(16), imm(0)).fault(),
        Fault::RegisterLimit {
            register: "v16".into(),
            limit: 16
        }
    );
    // Four of the 32 SGPRs are VCC and the XNACK mask.
    assert_eq!(
        kernel.clone().mov(s(28), imm(0)).fault(),
        Fault::RegisterLimit {
            register: "s28".into(),
            limit: 28
        }
    );
    assert_eq!(kernel.mov(v(15), imm(0)).mov(s(27), imm(0)).run(&[7]), [7]);
}

#[test]
fn lds_and_scratch_end_where_the_descriptor_says() {
    let lds = Kernel::new("gfx1100")
        .op(DsStoreB32, &[], &[v(1).into(), v(0).into()])
        .with(|mods| mods.with_offset(244));
    assert!(matches!(
        lds.report(),
        Report {
            fault: Fault::OutOfBounds {
                space: Space::Local,
                address: 256,
                ..
            },
            lane: Some(3),
            ..
        }
    ));
    assert!(
        lds.run_with(&[0; 4], |launch| launch.dynamic_lds = 4)
            .is_ok()
    );

    let mut scratch = Kernel::new("gfx1100").op(
        ScratchStoreB32,
        &[],
        &[v(1).into(), Operand::None, v(0).into()],
    );
    scratch.descriptor[1] = 12;
    assert!(
        matches!(scratch.report().lane, Some(0)),
        "scratch is not enabled"
    );
    scratch.descriptor[13] |= 1;
    assert!(matches!(
        scratch.fault(),
        Fault::OutOfBounds {
            space: Space::Private,
            address: 12,
            ..
        }
    ));
}

#[test]
fn arguments_are_read_only() {
    let kernel = Kernel::new("gfx1100").op(
        GlobalStoreB32,
        &[],
        &[v(1).into(), Reg::sgpr(0, 2).into(), v(0).into()],
    );
    assert!(matches!(kernel.fault(), Fault::ReadOnly { .. }));
}

#[test]
fn atomics_and_scalar_loads_must_be_aligned() {
    let atomic = Kernel::new("gfx1100").op(DsAddU32, &[], &[v(1).into(), v(0).into()]);
    assert_eq!(
        atomic.with(|mods| mods.with_offset(2)).fault(),
        Fault::Misaligned {
            space: Space::Local,
            address: 2,
            alignment: 4
        }
    );
    let load = Kernel::new("gfx1100")
        .op(SLoadB32, &[s(4)], &[BUFFER.into()])
        .with(|mods| mods.with_offset(2));
    assert!(matches!(
        load.fault(),
        Fault::Misaligned {
            space: Space::Global,
            ..
        }
    ));
}

#[test]
fn gfx8_bounds_lds_with_m0() {
    let store = |kernel: Kernel| kernel.op(DsStoreB32, &[], &[v(1).into(), v(0).into()]);
    assert!(
        matches!(store(Kernel::new("gfx803")).fault(), Fault::Illegal(why) if why.contains("M0"))
    );
    assert_eq!(
        store(Kernel::new("gfx803").mov(Reg::M0, imm(8)))
            .report()
            .lane,
        Some(2)
    );
    assert_eq!(
        store(Kernel::new("gfx803").mov(Reg::M0, imm(!0))).run(&[7]),
        [7]
    );
}

#[test]
fn a_wave_may_not_leave_the_code() {
    let report = Kernel::new("gfx1100").sopp(SBranch, 100).report();
    assert!(
        matches!(report.fault, Fault::Illegal(_)) && report.instruction.starts_with("s_branch"),
        "{report}"
    );
}

#[test]
fn traps_and_what_is_not_modelled_stop_the_launch() {
    assert_eq!(Kernel::new("gfx900").sopp(STrap, 2).fault(), Fault::Trap(2));
    assert!(matches!(
        Kernel::new("gfx1100").sopp(SSethalt, 1).fault(),
        Fault::Unsupported(_)
    ));
}

#[test]
fn waiting_for_memory_that_never_changes_is_a_deadlock() {
    let spin = Kernel::new("gfx1100").repeat(SCbranchVccnz, |body| {
        body.load(v(2))
            .wait_for_all()
            .op(VCmpNeU32, &[Reg::VCC_LO], &[imm(0), v(2).into()])
    });
    assert_eq!(spin.fault(), Fault::Deadlock);
}

#[test]
fn a_loop_that_never_repeats_itself_meets_the_step_limit() {
    let kernel = Kernel::new("gfx1100").mov(s(4), imm(0));
    let count = kernel.repeat(SBranch, |body| {
        body.op(SAddU32, &[s(4)], &[s(4).into(), imm(1)])
    });
    assert_eq!(count.fault(), Fault::StepLimit(1_000_000));
}

/// The rules of which a launch of two work-items warns, once it has given these results.
#[track_caller]
fn tolerated(kernel: &Kernel, results: [u32; 2]) -> Vec<Rule> {
    let (found, warnings) = kernel
        .launch(&[10, 20], |_| {})
        .unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(found, results);
    let rule = |warning: Report| match warning.fault {
        Fault::Hazard(hazard) => hazard.rule,
        other => panic!("{other}"),
    };
    warnings.into_iter().map(rule).collect()
}

#[test]
fn a_negative_scalar_offset_gives_a_warning_but_a_negative_sum_fails() {
    let ahead = Kernel::new("gfx1100")
        .op(SAddU32, &[s(4)], &[s(2).into(), imm(8)])
        .op(SAddcU32, &[s(5)], &[s(3).into(), imm(0)]);
    let load = |offset: Operand| {
        let kernel = ahead.clone().mov(s(7), imm(0)).op(
            SLoadB32,
            &[s(6)],
            &[Reg::sgpr(4, 2).into(), offset],
        );
        kernel
            .with(|mods| mods.with_offset(-4))
            .wait_for_all()
            .mov(v(2), s(6))
            .store(v(2))
    };
    assert_eq!(
        tolerated(&load(Operand::None), [20, 20]),
        [Rule::NegativeScalarOffset]
    );
    assert!(matches!(load(s(7).into()).fault(), Fault::Illegal(_)));
}

#[test]
fn the_shift_bug_fails_only_where_older_compilers_know_it() {
    let pair = Reg::vgpr(2, 2);
    let shift = |name, amount| {
        let mut kernel = Kernel::new(name);
        // Sixteen registers, all of them VGPRs.
        (kernel.descriptor[11], kernel.descriptor[12]) = (3, kernel.descriptor[12] & !63 | 1);
        kernel
            .mov(amount, imm(3))
            .op(VLshlrevB64, &[pair], &[amount.into(), imm(1)])
            .store(v(2))
    };
    assert_eq!(tolerated(&shift("gfx942", v(14)), [8, 8]), []);
    assert_eq!(
        tolerated(&shift("gfx942", v(15)), [8, 8]),
        [Rule::ShiftAmount]
    );
    assert!(
        matches!(shift("gfx90a", v(15)).fault(), Fault::Hazard(hazard) if hazard.rule == Rule::ShiftAmount)
    );
}

#[test]
fn from_gfx11_each_half_of_a_register_may_have_a_load_in_flight() {
    let halves = |name, second| {
        let kernel = Kernel::new(name).mov(v(2), imm(0x0005_0007)).op(
            DsStoreB32,
            &[],
            &[v(1).into(), v(2).into()],
        );
        let kernel = kernel
            .op(DsLoadU16D16, &[v(2)], &[v(1).into(), v(2).into()])
            .with(|mods| mods.with_offset(2));
        kernel
            .op(second, &[v(2)], &[v(1).into(), v(2).into()])
            .wait_for_all()
            .store(v(2))
    };
    assert_eq!(halves("gfx1100", DsLoadU16D16Hi).run(&[0]), [0x0007_0005]);
    assert_eq!(waits_on(&halves("gfx1100", DsLoadU16D16)), "lgkmcnt");
    assert_eq!(waits_on(&halves("gfx1030", DsLoadU16D16Hi)), "lgkmcnt");
}
