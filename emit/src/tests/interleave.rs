use super::*;
use Opcode::*;

fn square(to: u8, from: u8) -> Inst {
    inst(VMulLoU32, &[v(to)], &[v(from), v(from)])
}

/// The first operand of each instruction, in the order of the listing.
fn order(label: &str, insts: &[Inst]) -> String {
    let lines = lines(label, kernel(&[(insts, Terminator::End)]));
    let real = lines
        .iter()
        .filter(|line| !is_hint(line) && !line.starts_with("s_wait") && !line.starts_with("s_nop"));
    real.filter_map(|line| line.split([' ', ',']).nth(1))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn independent_chains_take_turns_where_results_are_late() {
    let chains = [square(1, 0), square(2, 1), square(3, 0), square(4, 3)];
    assert_eq!(order("gfx1030", &chains), "v1 v3 v2 v4");
    assert_eq!(order("gfx900", &chains), "v1 v2 v3 v4");
}

#[test]
fn other_work_fills_the_wait_states_after_a_comparison() {
    let compare = inst(VCmpEqU32, &[Reg::VCC], &[v(0), v(1)]);
    let select = inst(VCndmaskB32, &[v(2)], &[v(0), v(1), Reg::VCC]);
    assert_eq!(
        order("gfx942", &[compare, select, square(3, 0), square(4, 0)]),
        "vcc v3 v4 v2"
    );
}

#[test]
fn no_write_passes_a_read_or_a_write_of_its_register() {
    assert_eq!(
        order("gfx1030", &[square(1, 0), square(2, 1), square(1, 0)]),
        "v1 v2 v1"
    );
    assert_eq!(
        order(
            "gfx1030",
            &[square(1, 0), square(2, 1), square(2, 0), square(3, 0)]
        ),
        "v1 v3 v2 v2"
    );
}

#[test]
fn scc_and_exec_keep_instructions_in_place() {
    let (late, compare) = (
        inst(SLoadB32, &[s(2)], &[Reg::sgpr(0, 2)]),
        inst(SCmpEqU32, &[], &[s(2), s(0)]),
    );
    let (choose, add) = (
        inst(SCselectB32, &[s(3)], &[s(0), s(1)]),
        inst(SAddU32, &[s(4)], &[s(0), s(1)]),
    );
    assert_eq!(
        order("gfx1030", &[late, compare, choose, add]),
        "s2 s2 s3 s4"
    );
    let code = [
        square(1, 0),
        square(2, 1),
        mov(Reg::EXEC_LO, s(0)),
        square(3, 0),
    ];
    assert_eq!(order("gfx1030", &code), "v1 v2 exec_lo v3");
}

#[test]
fn memory_instructions_keep_their_order() {
    assert_eq!(
        order(
            "gfx1030",
            &[square(2, 0), store(v(2)), load(3), square(4, 0)]
        ),
        "v2 v4 v[0:1] v3"
    );
}
