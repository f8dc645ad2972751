use rgcn_isa::{BufferAddressing, Dpp};

use super::*;
use crate::registers::Layout;
use crate::step::Step;
use crate::{Groups, WaveOrder};

#[test]
fn a_barrier_orders_the_waves_whichever_runs_first() {
    let written = Kernel::new("gfx1100")
        .op(DsStoreB32, &[], &[v(1).into(), v(0).into()])
        .wait_for_all();
    let reverse = |kernel: Kernel| {
        let kernel = kernel.op(VXorB32, &[v(2)], &[imm(252), v(1).into()]);
        kernel
            .op(DsLoadB32, &[v(2)], &[v(2).into()])
            .wait_for_all()
            .store(v(2))
    };
    for wave_order in [WaveOrder::Forward, WaveOrder::Reverse] {
        let run =
            |kernel: Kernel| kernel.run_with(&[0; 64], |launch| launch.wave_order = wave_order);
        assert_eq!(
            run(reverse(written.clone().sopp(SBarrier, 0))),
            Ok((0..64).rev().collect())
        );
        assert!(run(reverse(written.clone())).is_err());
    }
}

#[test]
fn a_work_group_can_wait_for_a_later_one() {
    // Each adds one to the counter, and spins until all three have.
    let kernel = Kernel::new("gfx1100").mov(v(2), imm(1)).op(
        GlobalAtomicAddU32,
        &[],
        &[v(1).into(), BUFFER.into(), v(2).into()],
    );
    let kernel = kernel.repeat(SCbranchVccnz, |body| {
        body.load(v(2))
            .wait_for_all()
            .op(VCmpNeU32, &[Reg::VCC_LO], &[imm(3), v(2).into()])
    });
    assert_eq!(
        kernel.run_with(&[0], |launch| launch.grid[0] = 3),
        Ok(vec![3])
    );
    assert_eq!(
        kernel
            .run_with(&[0], |launch| launch.grid[0] = 2)
            .unwrap_err()
            .fault(),
        Some(&Fault::Deadlock)
    );
}

#[test]
fn partial_and_chosen_work_groups() {
    let kernel = Kernel::new("gfx900")
        .op(VLshlAddU32, &[v(1)], &[GROUP.into(), imm(4), v(1).into()])
        .mov(v(2), GROUP)
        .store(v(2));
    let run = |groups| {
        kernel
            .run_with(&[9; 10], |launch| {
                (launch.group[0], launch.groups) = (4, groups)
            })
            .unwrap()
    };
    assert_eq!(run(Groups::All), [0, 0, 0, 0, 1, 1, 1, 1, 2, 2]);
    assert_eq!(run(Groups::Ends(1)), [0, 0, 0, 0, 9, 9, 9, 9, 2, 2]);
    assert_eq!(
        run(Groups::Only(vec![[1, 0, 0]])),
        [9, 9, 9, 9, 1, 1, 1, 1, 9, 9]
    );
}

#[test]
fn a_buffer_descriptor_drops_what_is_out_of_range() {
    for name in ["gfx900", "gfx1100"] {
        let descriptor = Reg::sgpr(4, 4);
        let kernel = Kernel::new(name)
            .mov(s(4), s(2))
            .mov(s(5), s(3))
            .mov(s(6), imm(8))
            .mov(s(7), imm(0x3102_7000));
        let kernel = kernel.op(
            BufferLoadB32,
            &[v(2)],
            &[v(1).into(), descriptor.into(), imm(0)],
        );
        let kernel = kernel
            .with(|mods| mods.with_addressing(BufferAddressing::Offen))
            .wait_for_all()
            .store(v(2));
        assert_eq!(kernel.run(&[1, 2, 3, 4]), [1, 2, 0, 0]);
    }
}

#[test]
fn dpp_zeroes_or_skips_a_lane_without_a_source() {
    let shift_right = |bound_ctrl| {
        let dpp = Dpp {
            control: 0x111,
            row_mask: 15,
            bank_mask: 15,
            bound_ctrl,
            fetch_inactive: false,
        };
        Kernel::new("gfx1100")
            .load(v(2))
            .wait_for_all()
            .mov(v(2), v(2))
            .with(|mods| mods.with_dpp(dpp))
            .store(v(2))
    };
    assert_eq!(shift_right(true).run(&[5, 6, 7]), [0, 5, 6]);
    assert_eq!(shift_right(false).run(&[5, 6, 7]), [5, 5, 6]);
}

#[test]
fn both_halves_of_a_dual_instruction_read_before_either_writes() {
    let swap = Inst::dual(
        &Inst::unary(VMovB32, v(2), v(3)),
        &Inst::unary(VMovB32, v(3), v(2)),
    );
    let kernel = Kernel::new("gfx1100")
        .mov(v(2), imm(2))
        .mov(v(3), imm(3))
        .inst(swap);
    assert_eq!(
        [
            kernel.clone().store(v(2)).run(&[0]),
            kernel.store(v(3)).run(&[0])
        ],
        [[3], [2]]
    );
}

#[test]
fn the_mode_decides_whether_denormals_survive() {
    let double = |kernel: Kernel| {
        kernel
            .load(v(2))
            .wait_for_all()
            .op(VAddF32, &[v(2)], &[v(2).into(), v(2).into()])
            .store(v(2))
    };
    assert_eq!(double(Kernel::new("gfx1100")).run(&[3]), [6]);
    assert_eq!(
        double(Kernel::new("gfx1100").sopp(SDenormMode, 12)).run(&[3]),
        [0]
    );
}

#[test]
fn perturbed_reciprocals_differ_but_stay_within_one_ulp() {
    let kernel = Kernel::new("gfx900")
        .load(v(2))
        .wait_for_all()
        .op(VRcpF32, &[v(2)], &[v(2).into()])
        .store(v(2));
    let inputs = Vec::from_iter((1..=64).map(|number| (number as f32).to_bits()));
    let (nearest, perturbed) = (
        kernel.run(&inputs),
        kernel
            .run_with(&inputs, |launch| launch.perturb = true)
            .unwrap(),
    );
    assert_ne!(nearest, perturbed);
    for (number, bits) in (1..).zip(perturbed) {
        let (result, exact) = (f32::from_bits(bits), 1.0 / f64::from(number));
        assert!(
            f64::from(result.next_down()) < exact && exact < f64::from(result.next_up()),
            "1/{number}"
        );
    }
}

#[test]
fn statistics_and_coverage_count_what_ran() {
    let kernel = Kernel::new("gfx1100").sopp(SBranch, 1).sopp(STrap, 2);
    let mut device = Device::load(&kernel.object()).unwrap();
    let statistics = device
        .launch(&Launch::new("k", [100, 1, 1], [64, 1, 1]).arg(0u64))
        .unwrap();
    assert_eq!(
        (statistics.groups, statistics.waves, statistics.instructions),
        (2, 4, 20)
    );
    assert_eq!(
        statistics.mnemonics(),
        [
            "s_branch",
            "s_endpgm",
            "s_load_b64",
            "s_waitcnt",
            "v_lshlrev_b32"
        ]
    );
    device.reset();
    assert_eq!(
        device.coverage("k").unwrap(),
        crate::Coverage {
            total: 6,
            missed: vec![0x18]
        }
    );
}

/// The manual lists these too.
#[test]
fn few_opcodes_are_not_modelled() {
    const KNOWN: &[&str] = &[
        "s_code_end",
        "s_sendmsg",
        "s_barrier_",
        "s_get_barrier_state",
    ];
    let mut missing = Vec::new();
    for target in Target::principal() {
        let layout = Layout {
            target,
            vgprs: 256,
            agprs: 256,
        };
        for &opcode in Opcode::ALL
            .iter()
            .filter(|opcode| opcode.is_available(target))
        {
            let mods = if opcode.is_dot() {
                Modifiers::PACKED
            } else {
                Modifiers::NONE
            };
            let inst = Inst::new(opcode, &[v(0)], &[v(0).into(); 4]).with_mods(mods);
            if Step::new(inst, 0, 4, &layout).is_err()
                && !KNOWN.iter().any(|known| opcode.name().contains(known))
            {
                missing.push(opcode.name());
            }
        }
    }
    assert_eq!(missing, [""; 0]);
}
