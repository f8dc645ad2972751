//! The checker must reject what is wrong.

use rgcn_isa::program::{Item, Kernel};
use rgcn_isa::{Inst, Opcode, Operand, Reg};

use super::{random, target};
use crate::{Allocator, Code, Options, Stress, check};

/// How many of the kernels that `mutate` makes, each by changing one instruction, are rejected, and
/// out of how many. It is told whether the instruction is one of the machine IR.
fn rejected(mutate: impl Fn(&mut Inst, bool) -> bool) -> (u32, u32) {
    rejected_among(12, [Stress::Spill, Stress::Scatter], mutate)
}

fn rejected_among(
    kernels: u64,
    stresses: [Stress; 2],
    mutate: impl Fn(&mut Inst, bool) -> bool,
) -> (u32, u32) {
    let (mut allocator, mut kernel, mut counts) = (Allocator::default(), Kernel::default(), (0, 0));
    for seed in 0..kernels {
        let target = target(["gfx900", "gfx1100", "gfx908"][seed as usize % 3]);
        let mut function = random::generate(seed, target, 25);
        let options = Options {
            check: true,
            stress: stresses[seed as usize % 2],
            ..Options::default()
        };
        allocator
            .allocate(&mut function, target, &options, &mut kernel)
            .unwrap();
        let code = Code {
            function: &function,
            target,
            cfg: &allocator.cfg,
            liveness: &allocator.liveness,
        };
        for index in 0..kernel.items.len() {
            let Item::Inst(original) = kernel.items[index] else {
                continue;
            };
            let mut changed = original;
            if mutate(
                &mut changed,
                allocator
                    .trace
                    .origins
                    .iter()
                    .any(|origin| origin.0 == index as u32),
            ) {
                kernel.items[index] = changed.into();
                counts.0 += u32::from(check::check(code, &kernel, &allocator.trace).is_err());
                counts.1 += 1;
                kernel.items[index] = original.into();
            }
        }
    }
    counts
}

#[test]
fn a_missing_move_is_caught() {
    let (caught, all) = rejected(|inst, is_original| {
        // Each access to a far slot sets its offset again, which is often what it was.
        let may_set_offset = inst.opcode == Opcode::SMovB32 && inst.srcs[0].constant().is_some();
        *inst = Inst::unary(Opcode::SMovB32, Reg::EXEC_LO, Reg::EXEC_LO);
        !is_original && !may_set_offset
    });
    // The rest move what is undefined, never read again, or already there.
    assert!(all > 300 && caught * 100 > all * 80, "{caught} of {all}");
}

#[test]
fn a_source_in_the_wrong_register_is_caught() {
    let (caught, all) = rejected(|inst, is_original| {
        let Operand::Reg(reg) = &mut inst.srcs[0] else {
            return false;
        };
        reg.index ^= 4;
        is_original
    });
    // The rest read an undefined value, or a copy of the right one.
    assert!(all > 100 && caught * 100 > all * 90, "{caught} of {all}");
}

#[test]
fn an_added_instruction_that_is_no_move_is_caught() {
    let (caught, all) = rejected(|inst, is_original| {
        let is_scalar_move = inst.opcode == Opcode::SMovB32;
        inst.opcode = Opcode::SNotB32;
        is_scalar_move && !is_original
    });
    assert!(all > 20 && caught == all, "{caught} of {all}");
}

#[test]
fn a_scalar_that_goes_to_scratch_in_no_lane_or_in_two_is_caught() {
    for lanes in [0, 3] {
        let (caught, all) = rejected_among(60, [Stress::SpillToMemory; 2], |inst, is_original| {
            let chooses_lane =
                inst.defs[0] == Some(Reg::EXEC_LO) && inst.srcs[0].constant().is_some();
            inst.srcs[0] = Operand::imm(lanes);
            chooses_lane && !is_original
        });
        assert!(all > 20 && caught == all, "{caught} of {all}");
    }
}
