use super::*;
use Opcode::*;

/// The hints in straight code, with `_` for every other instruction.
fn hints(label: &str, insts: &[Inst]) -> String {
    let mut lines = lines(label, kernel(&[(insts, Terminator::End)]));
    lines.pop();
    lines
        .iter()
        .map(|line| if is_hint(line) { line } else { "_" })
        .collect::<Vec<_>>()
        .join(" ")
}

fn square(to: u8, from: u8) -> Inst {
    inst(VMulLoU32, &[v(to)], &[v(from), v(from)])
}

#[test]
fn adjacent_loads_from_one_base_form_a_clause() {
    let elsewhere = inst(GlobalLoadB32, &[v(9)], &[Reg::vgpr(6, 2)]);
    assert_eq!(
        hints(
            "gfx1030",
            &[load(2), load(3), load(4), elsewhere, store(v(8))]
        ),
        "s_clause 2 _ _ _ _ _"
    );
    assert_eq!(hints("gfx900", &[load(2), load(3)]), "_ _");
    // A wait may not stand within a clause.
    assert_eq!(hints("gfx1030", &[load(0), load(3)]), "_ _ _");
}

#[test]
fn one_delay_names_two_dependencies() {
    let code = [
        square(1, 0),
        square(2, 0),
        square(3, 1),
        square(1, 0),
        square(5, 1),
    ];
    let delay = "s_delay_alu instid0(VALU_DEP_2) | instskip(SKIP_1) | instid1(VALU_DEP_1)";
    assert_eq!(hints("gfx1151", &code), format!("_ _ {delay} _ _ _"));
    assert_eq!(hints("gfx1030", &code), "_ _ _ _ _");
}

#[test]
fn a_result_that_is_ready_needs_no_delay() {
    let (first, other, user) = (square(1, 0), square(2, 0), square(3, 1));
    assert_eq!(
        hints("gfx1151", &[first, other, other, other, user]),
        "_ _ _ _ s_delay_alu instid0(VALU_DEP_4) _"
    );
    assert_eq!(
        hints("gfx1151", &[first, other, other, other, other, user]),
        "_ _ _ _ _ _"
    );
    let code = [
        inst(VRcpF32, &[v(1)], &[v(0)]),
        other,
        other,
        other,
        other,
        user,
    ];
    assert_eq!(
        hints("gfx1151", &code),
        "_ _ _ _ _ s_delay_alu instid0(TRANS32_DEP_1) _"
    );
}
