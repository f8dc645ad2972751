use super::*;
use Opcode::*;
use rgcn_isa::program::{Condition, Marker, Pending};

fn read(reg: Reg) -> Inst {
    mov(v(100), reg)
}

fn lds_load(to: u8) -> Inst {
    inst(DsLoadB32, &[v(to)], &[v(0)])
}

fn scalar_load(to: u8) -> Inst {
    inst(SLoadB32, &[s(to)], &[Reg::sgpr(0, 2)])
}

fn flat_load(to: u8) -> Inst {
    inst(FlatLoadB32, &[v(to)], &[Reg::vgpr(0, 2)])
}

fn waits(label: &str, kernel: Kernel) -> Vec<String> {
    lines(label, kernel)
        .into_iter()
        .filter(|line| line.starts_with("s_wait"))
        .collect()
}

fn branch(taken: u32, not_taken: u32) -> Terminator {
    Terminator::Branch {
        condition: Condition::SccZero,
        taken,
        not_taken,
    }
}

#[test]
fn loads_are_waited_for_by_count() {
    let code = [load(2), load(3), read(v(2)), read(v(2)), read(v(3))];
    assert_eq!(
        padded("gfx900", &code),
        "_ _ s_waitcnt vmcnt(1) _ _ s_waitcnt vmcnt(0) _"
    );
    assert_eq!(
        padded("gfx1100", &code),
        "_ _ s_waitcnt vmcnt(1) _ _ s_waitcnt vmcnt(0) _"
    );
    assert_eq!(
        padded("gfx1201", &code),
        "_ _ s_wait_loadcnt 1 _ _ s_wait_loadcnt 0 _"
    );
}

#[test]
fn an_invalidation_waits_for_the_loads_before_it() {
    let code = [load(2), inst(BufferGl0Inv, &[], &[])];
    assert_eq!(padded("gfx1100", &code), "_ s_waitcnt vmcnt(0) _");
}

#[test]
fn waits_with_only_arithmetic_between_them_are_one() {
    let code = [load(2), load(3), read(v(2)), read(v(3))];
    assert_eq!(padded("gfx900", &code), "_ _ s_waitcnt vmcnt(0) _ _");
    let code = [load(2), load(3), store(v(2)), read(v(3))];
    assert_eq!(
        padded("gfx900:xnack-", &code),
        "_ _ s_waitcnt vmcnt(1) _ s_waitcnt vmcnt(1) _"
    );
}

#[test]
fn one_wait_serves_a_few_lds_instructions_while_many_are_in_flight() {
    let waits_with = |in_flight: u8| {
        let dependent = (10..15).map(|address| inst(DsLoadB32, &[v(address + 40)], &[v(address)]));
        let code = Vec::from_iter((10..10 + in_flight).map(lds_load).chain(dependent));
        padded("gfx1201", &code).replace("_ ", "")
    };
    assert_eq!(waits_with(12), "s_wait_dscnt 8 s_wait_dscnt 11 _");
    assert_eq!(waits_with(5), "s_wait_dscnt 4 ".repeat(5) + "_");
}

#[test]
fn stores_share_the_load_counter_up_to_gfx9() {
    let code = [load(2), store(v(3)), read(v(2))];
    assert_eq!(padded("gfx900:xnack-", &code), "_ _ s_waitcnt vmcnt(1) _");
    assert_eq!(padded("gfx1030", &code), "_ _ s_waitcnt vmcnt(0) _");
}

#[test]
fn a_scalar_load_in_flight_allows_only_a_wait_for_zero() {
    assert_eq!(
        padded("gfx900", &[lds_load(2), lds_load(3), read(v(2))]),
        "_ _ s_waitcnt lgkmcnt(1) _"
    );
    let code = [lds_load(2), scalar_load(4), lds_load(3), read(v(2))];
    assert_eq!(padded("gfx1100", &code), "_ _ _ s_waitcnt lgkmcnt(0) _");
    assert_eq!(padded("gfx1201", &code), "_ _ _ s_wait_dscnt 1 _");
    assert_eq!(
        padded("gfx1201", &[scalar_load(4), scalar_load(5), read(s(4))]),
        "_ _ s_wait_kmcnt 0 _"
    );
}

#[test]
fn flat_loads_raise_two_counters_and_are_unordered_up_to_gfx9() {
    let code = [flat_load(2), flat_load(3), read(v(2))];
    assert_eq!(
        padded("gfx803", &code),
        "_ _ s_waitcnt vmcnt(0) lgkmcnt(0) _"
    );
    assert_eq!(
        padded("gfx1030", &code),
        "_ _ s_waitcnt vmcnt(1) lgkmcnt(1) _"
    );
    assert_eq!(padded("gfx1201", &code), "_ _ s_wait_loadcnt_dscnt 0x101 _");
}

#[test]
fn a_flat_access_on_one_counter_spoils_the_other() {
    let code = [
        flat_load(2),
        lds_load(3),
        read(v(3)),
        lds_load(4),
        lds_load(5),
        read(v(4)),
    ];
    assert_eq!(
        padded("gfx900", &code),
        "_ _ s_waitcnt lgkmcnt(0) _ _ _ s_waitcnt lgkmcnt(0) _"
    );
}

#[test]
fn counts_saturate() {
    let code: Vec<Inst> = (2..30).map(lds_load).chain([read(v(2))]).collect();
    assert!(padded("gfx900", &code).ends_with("_ s_waitcnt lgkmcnt(14) _"));
    assert!(padded("gfx1030", &code).ends_with("_ s_waitcnt lgkmcnt(27) _"));
}

#[test]
fn a_pending_destination_is_not_overwritten() {
    assert_eq!(
        padded("gfx900", &[load(2), mov(v(2), v(3))]),
        "_ s_waitcnt vmcnt(0) _"
    );
    assert_eq!(
        padded("gfx900", &[load(2), lds_load(2)]),
        "_ s_waitcnt vmcnt(0) _"
    );
}

#[test]
fn two_loads_of_one_register_are_ordered_only_up_to_gfx11() {
    assert_eq!(padded("gfx1100", &[load(2), load(2)]), "_ _");
    assert_eq!(
        padded("gfx1201", &[load(2), load(2)]),
        "_ s_wait_loadcnt 0 _"
    );
}

#[test]
fn a_barrier_drains_the_counters_up_to_gfx908() {
    let code = [load(2), lds_load(3), Inst::bare(SBarrier)];
    assert_eq!(
        padded("gfx908", &code),
        "_ _ s_waitcnt vmcnt(0) lgkmcnt(0) _"
    );
    assert_eq!(padded("gfx90a", &code), "_ _ _");
}

#[test]
fn a_scalar_load_finishes_before_a_vector_store() {
    assert_eq!(
        padded("gfx1100", &[scalar_load(4), store(v(2))]),
        "_ s_waitcnt lgkmcnt(0) _"
    );
}

#[test]
fn a_load_into_lds_finishes_before_an_lds_read() {
    let code = [inst(GlobalLoadLdsB32, &[], &[Reg::vgpr(0, 2)]), lds_load(2)];
    assert_eq!(padded("gfx942", &code), "_ s_waitcnt vmcnt(0) _");
}

#[test]
fn an_announced_load_into_lds_lands_only_where_a_marker_says() {
    let fill = Item::from(inst(GlobalLoadLdsB32, &[], &[Reg::vgpr(0, 2)]));
    let [first, second] = [2, 4].map(|objects| Item::Marker(Marker::LoadsInto(objects)));
    let awaited = |last| {
        waits(
            "gfx942",
            kernel(&[(
                &[first, fill, second, fill, lds_load(2).into(), last][..],
                Terminator::End,
            )]),
        )
    };
    assert_eq!(
        awaited(Item::Marker(Marker::AwaitObjects(2))),
        ["s_waitcnt vmcnt(1)"]
    );
    assert_eq!(
        awaited(Item::Marker(Marker::AwaitObjects(6))),
        ["s_waitcnt vmcnt(0)"]
    );
    assert_eq!(awaited(Item::Marker(Marker::AwaitObjects(8))), [""; 0]);
    assert_eq!(
        awaited(Item::Wait(Pending::LDS)),
        ["s_waitcnt vmcnt(0) lgkmcnt(0)"]
    );
}

#[test]
fn a_wait_for_marks_counts_the_loads_after_the_mark() {
    let [announce, mark] = [Marker::LoadsInto(Marker::ASYNC), Marker::Mark].map(Item::Marker);
    let fill = Item::from(inst(GlobalLoadLdsB32, &[], &[Reg::vgpr(0, 2)]));
    let awaited = |batches: &[usize], last| {
        let batch = |&loads: &usize| [announce, fill].repeat(loads).into_iter().chain([mark]);
        let code = Vec::from_iter(batches.iter().flat_map(batch).chain([last]));
        waits("gfx942", kernel(&[(&code[..], Terminator::End)]))
    };
    let leaving = |marks| Item::Marker(Marker::AwaitMarks(marks));
    assert_eq!(awaited(&[3, 5, 2], leaving(2)), ["s_waitcnt vmcnt(7)"]);
    assert_eq!(awaited(&[3, 5, 2], leaving(1)), ["s_waitcnt vmcnt(2)"]);
    assert_eq!(awaited(&[3, 0, 2], leaving(1)), ["s_waitcnt vmcnt(2)"]);
    assert_eq!(awaited(&[3, 5, 2], leaving(3)), [""; 0]);
    assert_eq!(awaited(&[3], Item::Wait(Pending::LDS)), [""; 0]);
    // Only so many marks are told apart.
    assert_eq!(awaited(&[1; 20], leaving(18)), ["s_waitcnt vmcnt(15)"]);
}

#[test]
fn an_ordering_waits_only_for_what_is_in_flight() {
    let code = [
        store(v(2)).into(),
        Item::Wait(Pending::ALL),
        Item::Wait(Pending::ALL),
    ];
    assert_eq!(padded("gfx900", &code), "_ s_waitcnt vmcnt(0)");
    assert_eq!(padded("gfx1100", &code), "_ s_waitcnt_vscnt null, 0");
    assert_eq!(padded("gfx1201", &code), "_ s_wait_storecnt 0");
}

#[test]
fn a_write_back_is_waited_for() {
    let code = [Inst::bare(BufferWbl2).into(), Item::Wait(Pending::STORES)];
    assert_eq!(padded("gfx90a", &code), "_ s_waitcnt vmcnt(0)");
}

#[test]
fn the_smaller_count_holds_where_paths_join() {
    let blocks: [(&[Inst], _); 3] = [
        (&[load(2), load(3)], branch(2, 1)),
        (&[load(4), load(5)], Terminator::Jump(2)),
        (&[read(v(2)), read(v(4))], Terminator::End),
    ];
    assert_eq!(waits("gfx1100", kernel(&blocks)), ["s_waitcnt vmcnt(1)"]);
}

#[test]
fn a_load_is_waited_for_around_a_back_edge() {
    let blocks: [(&[Inst], _); 2] = [
        (&[read(v(2)), load(2), load(3)], branch(0, 1)),
        (&[], Terminator::End),
    ];
    assert_eq!(waits("gfx1100", kernel(&blocks)), ["s_waitcnt vmcnt(1)"]);
}

#[test]
fn scalar_loads_finish_ahead_of_a_loop() {
    let blocks: [(&[Inst], _); 3] = [
        (&[scalar_load(4)], Terminator::Jump(1)),
        (
            &[lds_load(2), lds_load(3), read(v(2)), read(v(2)), read(v(3))],
            branch(1, 2),
        ),
        (&[read(s(4))], Terminator::End),
    ];
    let mut kernel = kernel(&blocks);
    kernel.blocks[1].is_loop_header = true;
    assert_eq!(
        waits("gfx900", kernel),
        [0, 1, 0].map(|count| format!("s_waitcnt lgkmcnt({count})"))
    );
}

fn refreshes_vccz(label: &str, code: &[Inst]) -> bool {
    let end = Terminator::Branch {
        condition: Condition::VccZero,
        taken: 0,
        not_taken: 1,
    };
    lines(label, kernel(&[(code, end), (&[], Terminator::End)]))
        .contains(&"s_mov_b64 vcc, vcc".to_owned())
}

#[test]
fn vccz_is_refreshed_after_a_write_of_half_of_vcc() {
    assert!(refreshes_vccz("gfx900", &[mov(Reg::VCC_LO, s(0))]));
    assert!(!refreshes_vccz(
        "gfx900",
        &[
            mov(Reg::VCC_LO, s(0)),
            inst(SMovB64, &[Reg::VCC], &[Reg::EXEC])
        ]
    ));
    assert!(!refreshes_vccz("gfx1030", &[mov(Reg::VCC_LO, s(0))]));
}

#[test]
fn vccz_is_refreshed_after_a_scalar_load_on_gfx7() {
    let code = [scalar_load(4), inst(SMovB64, &[Reg::VCC], &[Reg::EXEC])];
    assert!(refreshes_vccz("gfx700", &code));
    assert!(!refreshes_vccz("gfx803", &code));
}

#[test]
fn xnack_splits_a_run_that_overwrites_its_own_inputs() {
    assert_eq!(
        padded("gfx900", &[load(2), load(3), load(0)]),
        "_ _ s_nop 0 _"
    );
    assert_eq!(
        padded("gfx900", &[scalar_load(4), scalar_load(1)]),
        "_ s_nop 0 _"
    );
    assert_eq!(
        padded("gfx900:xnack-", &[load(2), load(3), load(0)]),
        "_ _ _"
    );
}

#[test]
fn xnack_splits_a_store_from_a_load_before_it() {
    assert_eq!(padded("gfx900", &[load(2), store(v(3))]), "_ s_nop 0 _");
    assert_eq!(padded("gfx900", &[store(v(3)), load(2)]), "_ _");
}

#[test]
fn xnack_splits_a_load_into_lds_from_a_load_before_it() {
    assert_eq!(
        padded(
            "gfx942",
            &[load(2), inst(GlobalLoadLdsB32, &[], &[Reg::vgpr(0, 2)])]
        ),
        "_ s_nop 0 _"
    );
}

#[test]
fn a_buffers_compare_and_swap_keeps_all_its_data_busy() {
    let sources = [
        Operand::None,
        Reg::sgpr(0, 4).into(),
        Operand::imm(0),
        Reg::vgpr(2, 2).into(),
    ];
    let swap = Inst::new(BufferAtomicCmpswapB32, &[v(2)], &sources);
    assert_eq!(
        padded("gfx700", &[swap, mov(v(3), s(6))]),
        "_ s_waitcnt vmcnt(0) _"
    );
}
