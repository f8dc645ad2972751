use super::*;
use crate::{Limit, Statistics};

fn measure(kernel: &Kernel) -> Statistics {
    let mut device = Device::load(&kernel.object()).unwrap();
    let launch = Launch::new("k", [64, 1, 1], [64, 1, 1]).arg(device.alloc(&[0; 256]));
    device
        .launch(&Launch {
            estimate_cycles: true,
            ..launch
        })
        .unwrap()
}

#[test]
fn loads_that_overlap_are_cheaper_than_loads_in_turn() {
    let in_turn = Kernel::new("gfx900")
        .load(v(2))
        .wait_for_all()
        .load(v(3))
        .wait_for_all();
    let together = Kernel::new("gfx900").load(v(2)).load(v(3)).wait_for_all();
    assert!(measure(&together).cycles < measure(&in_turn).cycles);
}

#[test]
fn registers_cost_occupancy_and_so_cycles() {
    let lean = Kernel::new("gfx900").load(v(2)).wait_for_all();
    let mut greedy = lean.clone();
    greedy.descriptor[12] |= 31;
    let (lean, greedy) = (measure(&lean), measure(&greedy));
    assert_eq!(
        (lean.footprint.occupancy, lean.footprint.limit),
        (10, Limit::Hardware)
    );
    assert_eq!(
        (greedy.footprint.occupancy, greedy.footprint.limit),
        (2, Limit::Vgprs)
    );
    assert!(greedy.cycles > 3 * lean.cycles);
}

#[test]
fn a_delay_hint_lets_other_waves_fill_a_dependent_chain() {
    let chain = |hinted: bool| {
        let link = |kernel: Kernel, _| {
            if hinted {
                kernel.sopp(SDelayAlu, 1)
            } else {
                kernel
            }
            .mov(v(1), v(1))
        };
        measure(&(0..100).fold(Kernel::new("gfx1100"), link)).cycles
    };
    assert!(3 * chain(true) < chain(false));
}
