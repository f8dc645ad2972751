use super::*;
use crate::WaveOrder;

/// The warnings of a launch of two waves, which are of the same kinds whichever runs first.
#[track_caller]
fn warnings(kernel: &Kernel) -> Vec<Report> {
    let [forward, reverse] = [WaveOrder::Forward, WaveOrder::Reverse].map(|wave_order| {
        let mut device = Device::load(&kernel.object()).unwrap();
        let launch = Launch::new("k", [64, 1, 1], [64, 1, 1]).arg(device.alloc(&[0; 256]));
        device
            .launch(&Launch {
                wave_order,
                preset_lds: vec![0xee; 256],
                ..launch
            })
            .unwrap()
            .warnings
    });
    assert_eq!(forward.len(), reverse.len(), "{forward:?} {reverse:?}");
    forward
}

#[track_caller]
fn race(kernel: &Kernel) -> Option<(u64, &'static str)> {
    match &warnings(kernel)[..] {
        [] => None,
        [
            Report {
                fault: Fault::LdsRace { address, earlier },
                ..
            },
        ] => Some((*address, earlier)),
        other => panic!("{other:?}"),
    }
}

/// The addresses of the work-item's own dword and of one that belongs to the other wave.
const OWN: u8 = 1;
const OTHER: u8 = 2;

fn two_waves() -> Kernel {
    Kernel::new("gfx1100").op(VXorB32, &[v(OTHER)], &[imm(128), v(OWN).into()])
}

impl Kernel {
    /// Loads into v3, or else stores or adds the work-item's id.
    fn lds(self, opcode: Opcode, address: u8) -> Kernel {
        match opcode {
            DsLoadB32 | DsLoadU8 => self.op(opcode, &[v(3)], &[v(address).into()]),
            _ => self.op(opcode, &[], &[v(address).into(), v(0).into()]),
        }
        .wait_for_all()
    }

    /// Runs the next instruction in the first wave only.
    fn in_first_wave(self) -> Kernel {
        self.op(VCmpGtU32, &[Reg::VCC_LO], &[imm(32), v(0).into()])
            .sopp(SCbranchVccz, 1)
    }
}

#[test]
fn a_store_races_with_any_use_by_another_wave_until_a_barrier() {
    for (first, second, expected) in [
        (DsStoreB32, DsLoadB32, Some((128, "read"))),
        (DsLoadB32, DsStoreB32, Some((128, "written"))),
        (DsStoreB32, DsStoreB32, Some((128, "written"))),
        (DsStoreB32, DsAddU32, Some((128, "updated"))),
        (DsAddU32, DsStoreB32, Some((128, "written"))),
        (DsLoadB32, DsLoadB32, None),
        (DsAddU32, DsAddU32, None),
        (DsLoadB32, DsAddU32, None),
    ] {
        let kernel = two_waves().lds(first, OWN);
        assert_eq!(
            race(&kernel.clone().lds(second, OTHER)),
            expected,
            "{first:?} {second:?}"
        );
        assert_eq!(race(&kernel.clone().lds(second, OWN)), None);
        assert_eq!(race(&kernel.sopp(SBarrier, 0).lds(second, OTHER)), None);
    }
}

#[test]
fn a_barrier_orders_only_what_lies_on_its_two_sides() {
    let exchange = two_waves()
        .lds(DsStoreB32, OWN)
        .sopp(SBarrier, 0)
        .lds(DsLoadB32, OTHER)
        .mov(v(0), imm(99));
    assert_eq!(
        race(&exchange.clone().lds(DsStoreB32, OWN)),
        Some((0, "written"))
    );
    assert_eq!(race(&exchange.sopp(SBarrier, 0).lds(DsStoreB32, OWN)), None);
}

#[test]
fn neighbouring_bytes_do_not_race() {
    let bytes = two_waves()
        .lds(DsStoreB8, OWN)
        .op(VAddNcU32, &[v(4)], &[imm(1), v(OTHER).into()]);
    assert_eq!(
        race(&bytes.clone().lds(DsStoreB8, 4).lds(DsLoadU8, 4)),
        None
    );
    assert_eq!(race(&bytes.lds(DsLoadB32, OTHER)), Some((128, "read")));
}

#[test]
fn waves_that_store_one_value_do_not_race() {
    let agreed = two_waves()
        .mov(v(0), imm(5))
        .lds(DsStoreB32, OWN)
        .lds(DsStoreB32, OTHER);
    assert_eq!(race(&agreed.lds(DsLoadB32, OWN)), None);
}

#[test]
fn a_barrier_that_only_some_waves_reach_is_reported() {
    let partial = two_waves().in_first_wave().sopp(SBarrier, 0);
    let reports = warnings(&partial);
    assert!(
        matches!(
            reports[..],
            [Report {
                fault: Fault::PartialBarrier,
                wave: 0,
                ..
            }]
        ),
        "{reports:?}"
    );
    assert_eq!(reports[0].instruction, "s_barrier");

    // Each wave arrives once, but at a barrier of its own.
    let apart = partial.sopp(SCbranchVccnz, 1).sopp(SBarrier, 0);
    assert!(matches!(
        warnings(&apart)[..],
        [Report {
            fault: Fault::PartialBarrier,
            ..
        }]
    ));
    let after_the_last = two_waves()
        .sopp(SBarrier, 0)
        .in_first_wave()
        .sopp(SEndpgm, 0)
        .store(v(0));
    assert_eq!(warnings(&after_the_last), []);
}

#[test]
fn the_seed_chooses_a_shuffled_order() {
    let kernel = Kernel::new("gfx1100").mov(v(1), imm(0)).store(v(0));
    let last_wave = |wave_order, seed| {
        let buffer = kernel.run_with(&[0; 128], |launch| {
            (launch.wave_order, launch.seed) = (wave_order, seed)
        });
        buffer.unwrap()[0] / 32
    };
    let over_seeds = |order| Vec::from_iter((0..32).map(|seed| last_wave(order, seed)));
    assert_eq!(over_seeds(WaveOrder::Forward), [3; 32]);
    assert_eq!(over_seeds(WaveOrder::Reverse), [0; 32]);
    let shuffled = over_seeds(WaveOrder::Shuffled);
    assert!((0..4).all(|wave| shuffled.contains(&wave)), "{shuffled:?}");
    assert_eq!(over_seeds(WaveOrder::Shuffled), shuffled);
}

#[test]
fn waves_abreast_load_before_any_stores() {
    let kernel = Kernel::new("gfx1100").asm(
        "v_mov_b32 v2, 0; global_load_b32 v3, v2, s[2:3]; s_waitcnt vmcnt(0); v_add_nc_u32 v3, 1, v3",
    );
    let last = |order| {
        kernel
            .clone()
            .store(v(3))
            .run_with(&[5; 64], |launch| launch.wave_order = order)
            .unwrap()[63]
    };
    assert_eq!([last(WaveOrder::Forward), last(WaveOrder::Abreast)], [7, 6]);
}
