//! Work-groups on several threads, and the races between them.

use super::*;
use crate::Statistics;

const GROUPS: u32 = 23;

/// v1 is the offset of the work-item's own dword in the whole grid, and v2 that of its counterpart
/// in the next work-group.
fn grid() -> Kernel {
    Kernel::new("gfx1100").asm("v_lshl_add_u32 v1, s15, 7, v1; v_add_nc_u32 v2, 0x80, v1")
}

const WAIT: &str = "s_waitcnt vmcnt(0) lgkmcnt(0)";

/// The outcome and the buffer, which are the same on any number of threads.
#[track_caller]
fn run(kernel: &Kernel, step_limit: u64) -> (Result<Statistics, Error>, Vec<u32>) {
    let outcomes = [1, 2, 5].map(|threads| {
        let mut device = Device::load(&kernel.object()).unwrap();
        let contents = (0..32 * (GROUPS + 1)).flat_map(u32::to_le_bytes);
        let buffer = device.alloc(&Vec::from_iter(contents));
        let outcome = device.launch(&Launch {
            threads,
            step_limit,
            estimate_cycles: true,
            find_global_races: true,
            ..Launch::of_groups("k", [GROUPS, 1, 1], [32, 1, 1]).arg(buffer)
        });
        let dwords = device.read(buffer).as_chunks().0.iter();
        let dwords = Vec::from_iter(dwords.map(|&bytes| u32::from_le_bytes(bytes)));
        (outcome, dwords, device.coverage("k").unwrap())
    });
    assert!(
        outcomes.iter().all(|outcome| *outcome == outcomes[0]),
        "{outcomes:?}"
    );
    let [(outcome, dwords, _), ..] = outcomes;
    (outcome, dwords)
}

#[track_caller]
fn race(kernel: &Kernel) -> Option<(u32, &'static str)> {
    let warnings = run(kernel, 1 << 20).0.unwrap().warnings;
    warnings.first().map(|warning| match warning.fault {
        Fault::GlobalRace { earlier, .. } => (warning.group[0], earlier),
        _ => panic!("{warning}"),
    })
}

fn add_one(from: &str, to: &str) -> Kernel {
    grid().asm(&format!(
        "global_load_b32 v3, {from}, s[2:3]; {WAIT}; v_add_nc_u32 v3, 1, v3; global_store_b32 {to}, v3, s[2:3]"
    ))
}

#[test]
fn independent_work_groups_are_merged() {
    let (outcome, dwords) = run(&add_one("v1", "v1"), 1 << 20);
    let statistics = outcome.unwrap();
    assert_eq!(
        (statistics.groups, statistics.warnings.len()),
        (GROUPS.into(), 0)
    );
    assert!((0..32 * GROUPS).all(|at| dwords[at as usize] == at + 1));
}

#[test]
fn a_work_group_sees_what_the_earlier_ones_stored() {
    let (_, dwords) = run(&add_one("v1", "v2"), 1 << 20);
    assert_eq!(dwords[32 * GROUPS as usize], GROUPS);
    let sum = grid().asm("v_mov_b32 v3, 0; global_atomic_add_u32 v3, v0, s[2:3]");
    assert_eq!(run(&sum, 1 << 20).1[0], GROUPS * (0..32).sum::<u32>());
}

#[test]
fn the_first_report_stops_all_later_work_groups() {
    let trapping = add_one("v1", "v1").asm("s_cmp_lt_u32 s15, 7; s_cbranch_scc1 1; s_trap 2");
    let (outcome, dwords) = run(&trapping, 1 << 20);
    assert!(matches!(outcome, Err(Error::Report(report)) if report.group == [7, 0, 0]));
    assert_eq!(dwords[8 * 32 - 1..][..2], [8 * 32, 8 * 32]);
    let outcome = run(&add_one("v1", "v1"), 100).0;
    assert_eq!(outcome.unwrap_err().fault(), Some(&Fault::StepLimit(100)));
}

#[test]
fn a_scalar_load_is_stale_after_a_store_on_another_thread() {
    let kernel = add_one("v1", "v2").asm(&format!(
        "s_lshl_b32 s4, s15, 7; s_load_b32 s5, s[2:3], s4; {WAIT}"
    ));
    let outcome = run(&kernel, 1 << 20).0;
    assert!(matches!(
        outcome.unwrap_err().fault(),
        Some(Fault::StaleScalarLoad { .. })
    ));
}

#[test]
fn a_work_group_may_wait_for_a_later_one() {
    let kernel = grid()
        .asm("v_mov_b32 v4, 0; global_store_b32 v1, v4, s[2:3] glc; s_cmp_gt_u32 s15, 2; s_cbranch_scc0 1; s_endpgm")
        .repeat(SCbranchVccnz, |kernel| {
            kernel.asm(&format!("global_load_b32 v3, v2, s[2:3] glc; {WAIT}; v_cmp_ne_u32 vcc_lo, 0, v3"))
        });
    assert_eq!(race(&kernel), None);
}

#[test]
fn races_between_work_groups_are_found() {
    assert_eq!(race(&add_one("v1", "v2")), Some((1, "written")));
    assert_eq!(race(&add_one("v2", "v1")), Some((1, "used")));
    let store = |value| {
        grid().asm(&format!(
            "v_mov_b32 v3, {value}; v_mov_b32 v4, 0; global_store_b32 v4, v3, s[2:3]"
        ))
    };
    assert_eq!(race(&store("s15")), Some((1, "used")));
    assert_eq!(race(&store("7")), None);
    let mut locked = grid().asm("v_mov_b32 v4, 0; global_atomic_add_u32 v4, v4, s[2:3]");
    locked
        .code
        .extend(&add_one("v1", "v2").code[grid().code.len()..]);
    assert_eq!(race(&locked), None);
}

#[test]
fn a_scalar_load_may_race_with_a_store_but_not_follow_it() {
    let load = format!("s_load_b32 s5, s[2:3], 0; {WAIT};");
    let store = "v_cmpx_eq_u32 0, v0; v_mov_b32 v2, s15; global_store_b32 v1, v2, s[2:3]; s_mov_b32 exec_lo, -1;";
    let warnings = |code: String, groups: u32, allows| {
        let outcome = Kernel::new("gfx1100")
            .asm(&code)
            .launch(&[9; 64], |launch| {
                launch.grid[0] *= groups;
                (launch.allow_racing_scalar_loads, launch.find_global_races) = (allows, true);
            });
        outcome.ok().map(|(_, warnings)| warnings.len())
    };
    assert_eq!(warnings(format!("{load}{store}"), 1, false), None);
    assert_eq!(warnings(format!("{load}{store}"), 1, true), Some(0));
    assert_eq!(warnings(format!("{load}{store}"), 2, true), Some(1));
    assert_eq!(warnings(format!("{store}{load}"), 1, true), None);
    let in_second_wave = format!("v_cmp_eq_u32 vcc_lo, 0, v0; s_cbranch_vccnz 3; {load}");
    assert_eq!(
        warnings(format!("{store}{in_second_wave}"), 1, true),
        Some(0)
    );
    assert_eq!(
        warnings(format!("{store} s_barrier; {in_second_wave}"), 1, true),
        None
    );
}
