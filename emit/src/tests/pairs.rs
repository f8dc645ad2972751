use super::*;
use Opcode::*;

fn add(to: u8, a: u8, b: u8) -> Inst {
    inst(VAddF32, &[v(to)], &[v(a), v(b)])
}

/// The code without its waits and its end.
fn code(label: &str, insts: &[Inst]) -> Vec<String> {
    let lines = lines(label, kernel(&[(insts, Terminator::End)]));
    lines
        .into_iter()
        .filter(|line| {
            !["s_wait", "s_delay", "s_endpgm"]
                .iter()
                .any(|it| line.starts_with(it))
        })
        .collect()
}

fn is_paired(insts: &[Inst]) -> bool {
    code("gfx1201", insts)
        .iter()
        .any(|line| line.contains("::"))
}

#[test]
fn only_waves_of_32_from_gfx11_on_have_pairs() {
    let insts = [add(10, 0, 1), add(11, 2, 3)];
    assert_eq!(
        code("gfx1201", &insts),
        ["v_dual_add_f32 v10, v0, v1 :: v_dual_add_f32 v11, v2, v3"]
    );
    assert_eq!(
        ["gfx1030", "gfx1100-wave64"].map(|label| code(label, &insts).len()),
        [2, 2]
    );
}

#[test]
fn sources_are_exchanged_to_free_a_bank() {
    let subtract = inst(VSubF32, &[v(11)], &[v(4), v(2)]);
    assert_eq!(
        code("gfx1201", &[add(10, 0, 1), subtract]),
        ["v_dual_add_f32 v10, v0, v1 :: v_dual_subrev_f32 v11, v2, v4"]
    );
    assert!(!is_paired(&[add(10, 0, 4), add(11, 8, 1)]));
    assert!(!is_paired(&[add(10, 0, 1), add(12, 2, 3)]));
}

#[test]
fn a_pair_reads_two_scalar_values_and_one_literal_at_most() {
    let set = |to, bits| Inst::unary(VMovB32, v(to), Operand::imm(bits));
    assert!(is_paired(&[set(0, 1000), set(1, 1000)]));
    assert!(!is_paired(&[set(0, 1000), set(1, 1001)]));
    let select = inst(VCndmaskB32, &[v(1)], &[s(1), v(2), Reg::VCC_LO]);
    assert!(is_paired(&[mov(v(0), s(1)), select]));
    assert!(!is_paired(&[mov(v(0), s(2)), select]));
}

#[test]
fn dependent_instructions_stay_apart() {
    assert!(!is_paired(&[add(10, 0, 1), add(11, 10, 3)]));
    assert!(!is_paired(&[
        add(10, 0, 1),
        inst(VMulLoU32, &[v(2)], &[v(10), v(10)]),
        add(11, 2, 3)
    ]));
    assert!(!is_paired(&[
        add(10, 0, 1),
        mov(Reg::EXEC_LO, s(0)),
        add(11, 2, 3)
    ]));
    // This could only be the second half, and the first half would overwrite its source.
    assert!(!is_paired(&[
        inst(VAndB32, &[v(10)], &[v(0), v(1)]),
        add(1, 2, 3)
    ]));
}

#[test]
fn a_half_moves_past_what_it_does_not_depend_on() {
    let reads_first = inst(VMulLoU32, &[v(20)], &[v(10), v(10)]);
    assert!(is_paired(&[
        add(10, 0, 1),
        reads_first,
        store(v(10)),
        add(11, 2, 3)
    ]));
    assert!(!is_paired(&[add(10, 0, 1), load(2), add(11, 2, 3)]));
}

#[test]
fn sources_differ_in_parity_on_gfx11() {
    let exchanged = ["v_dual_add_f32 v10, v0, v1 :: v_dual_add_f32 v11, v3, v2"];
    let (even, odd) = (
        [add(10, 0, 2), add(11, 6, 4)],
        [mov(v(10), v(1)), mov(v(11), v(3))],
    );
    for label in ["gfx1100", "gfx1151", "gfx11-generic"] {
        assert_eq!(code(label, &[add(10, 0, 1), add(11, 2, 3)]), exchanged);
        assert_eq!([even, odd].map(|insts| code(label, &insts).len()), [2, 2]);
    }
    assert!(is_paired(&even) && is_paired(&odd));
}
