//! What the allocator promises beyond being right.

use rgcn_gpus::Target;
use rgcn_isa::mir::{AliasSet, Bank, Function, Operand, Order, Terminator, VReg};
use rgcn_isa::program::{Item, Kernel};
use rgcn_isa::{Opcode, Opcode::*, Reg};

use super::target;
use crate::{Allocator, Error, Options, Stress};

/// A kernel with its entry block open, and a pair of VGPRs to use as an address.
fn start() -> (Function, Operand) {
    let mut f = Function::default();
    let (address, entry) = (f.vreg(Bank::Vgpr, 2), f.new_block());
    f.inputs.push((address, Reg::vgpr(0, 2)));
    f.start_block(entry);
    (f, address.into())
}

fn load(f: &mut Function, address: Operand, order: Order) -> VReg {
    let value = f.compute(FlatLoadB32, Bank::Vgpr, 1, &[address]);
    f.last_inst().set_order(order);
    value
}

fn store(f: &mut Function, address: Operand, value: VReg, set: AliasSet) {
    f.push(FlatStoreB32, &[], &[address, Operand::None, value.into()])
        .set_order(Order::Write(set));
}

fn allocate(f: &Function, target: Target) -> Result<Kernel, Error> {
    let (mut kernel, options) = (
        Kernel::default(),
        Options {
            schedule: true,
            check: true,
            ..Options::default()
        },
    );
    Allocator::default()
        .allocate(&mut f.clone(), target, &options, &mut kernel)
        .map(|()| kernel)
}

fn opcodes(items: &[Item]) -> Vec<Opcode> {
    items
        .iter()
        .filter_map(|item| {
            if let Item::Inst(inst) = item {
                Some(inst.opcode)
            } else {
                None
            }
        })
        .collect()
}

/// Loads 200 values, and then sums them.
fn long_sum(order: Order) -> Function {
    let (mut f, address) = start();
    let values: Vec<VReg> = (0..200).map(|_| load(&mut f, address, order)).collect();
    let add =
        |sum: VReg, value: VReg| f.compute(VAddF32, Bank::Vgpr, 1, &[sum.into(), value.into()]);
    let sum = values.into_iter().rev().reduce(add).unwrap();
    store(&mut f, address, sum, AliasSet::GLOBAL);
    f.terminate(Terminator::End);
    f
}

#[test]
fn loads_are_delayed_rather_than_spilled() {
    let (gfx900, mut f) = (target("gfx900"), long_sum(Order::Free));
    f.info.max_work_group_size = Some(256);
    let registers = allocate(&f, gfx900).unwrap().info.registers;
    assert_eq!(
        (
            registers.spilled_vgprs,
            gfx900.waves_for_vgprs(registers.vgprs)
        ),
        (0, 10)
    );
}

#[test]
fn spills_go_to_agprs_then_scratch_and_bring_a_descriptor() {
    let mut f = long_sum(Order::Ordered);
    let manual = allocate(&f, target("gfx900")).unwrap();
    assert!(manual.info.inputs.scratch && opcodes(&manual.items).starts_with(&[SAddU32, SAddcU32]));
    let architected = allocate(&f, target("gfx1100")).unwrap().info;
    assert!(architected.inputs.scratch && (1..200).contains(&architected.scratch_bytes));
    f.info.max_work_group_size = Some(512);
    let in_agprs = allocate(&f, target("gfx908")).unwrap().info;
    assert!(in_agprs.registers.agprs > 0 && in_agprs.scratch_bytes == 0);
}

#[test]
fn the_halves_of_a_mask_come_back_from_scratch_under_one_save_of_exec() {
    let (mut f, address) = start();
    let (low, high) = (address.dword(0), address.dword(1));
    let masks: Vec<VReg> = (0..20)
        .map(|_| f.compute(VCmpEqU32, Bank::Sgpr, 2, &[low, high]))
        .collect();
    for mask in masks {
        let chosen = f.compute(VCndmaskB32, Bank::Vgpr, 1, &[low, high, mask.into()]);
        store(&mut f, address, chosen, AliasSet::GLOBAL);
    }
    f.terminate(Terminator::End);
    let (mut kernel, options) = (
        Kernel::default(),
        Options {
            check: true,
            stress: Stress::SpillToMemory,
            ..Options::default()
        },
    );
    Allocator::default()
        .allocate(&mut f, target("gfx942"), &options, &mut kernel)
        .unwrap();
    let half = [SMovB32, ScratchLoadB32, VReadfirstlaneB32];
    let reload = [
        &[FlatStoreB32, SMovB32][..],
        &half,
        &half,
        &[SMovB32, VCndmaskB32],
    ]
    .concat();
    let opcodes = opcodes(&kernel.items);
    assert!(
        opcodes.windows(reload.len()).any(|window| window == reload),
        "{opcodes:?}"
    );
}

#[test]
fn chains_are_interleaved_only_on_rdna() {
    let (mut f, address) = start();
    let sums = [VAddF32, VMulF32].map(|opcode| {
        let step = |sum: VReg, _| f.compute(opcode, Bank::Vgpr, 1, &[sum.into(), sum.into()]);
        (0..30).fold(address.vreg().unwrap().dword(0), step)
    });
    sums.into_iter()
        .for_each(|sum| store(&mut f, address, sum, AliasSet::GLOBAL));
    // Code after the last load is left to the emitter.
    let last = load(&mut f, address, Order::Free);
    store(&mut f, address, last, AliasSet::GLOBAL);
    f.terminate(Terminator::End);
    let first_four = |name| {
        let mut all = opcodes(&allocate(&f, target(name)).unwrap().items);
        all.retain(|opcode| matches!(opcode, VAddF32 | VMulF32));
        all[..4].to_vec()
    };
    assert_eq!(first_four("gfx1100"), [VAddF32, VMulF32, VAddF32, VMulF32]);
    assert_eq!(first_four("gfx900"), [VAddF32; 4]);
}

#[test]
fn a_value_without_a_definition_is_an_error() {
    let (mut f, address) = start();
    let value = f.vreg(Bank::Vgpr, 1);
    store(&mut f, address, value, AliasSet::GLOBAL);
    f.terminate(Terminator::End);
    assert_eq!(
        allocate(&f, target("gfx900")).unwrap_err(),
        Error::Undefined(value)
    );
}
