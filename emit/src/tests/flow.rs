use super::*;
use Terminator::{End, Jump, SkipIfNoLanes};
use rgcn_isa::program::{Condition, GlobalId};

fn branch(taken: u32, not_taken: u32) -> Terminator {
    Terminator::Branch {
        condition: Condition::SccZero,
        taken,
        not_taken,
    }
}

#[test]
fn jumps_go_through_empty_blocks() {
    let (first, second) = ([mov(s(1), s(0))], [mov(s(2), s(0))]);
    let blocks: [(&[Inst], _); 6] = [
        (&[], branch(1, 2)),
        (&[], Jump(3)),
        (&[], Jump(5)),
        (&first, Jump(4)),
        (&[], Jump(5)),
        (&second, End),
    ];
    let expected = [
        "s_cbranch_scc1 .LBB0_0",
        "s_mov_b32 s1, s0",
        ".LBB0_0:",
        "s_mov_b32 s2, s0",
        "s_endpgm",
    ];
    assert_eq!(lines("gfx900", kernel(&blocks)), expected);
}

#[test]
fn an_empty_endless_loop_stays() {
    let blocks: [(&[Inst], _); 3] = [(&[], Jump(1)), (&[], Jump(2)), (&[], Jump(1))];
    assert_eq!(
        lines("gfx900", kernel(&blocks)),
        [".LBB0_0:", "s_branch .LBB0_0"]
    );
}

#[test]
fn exec_is_not_restored_for_the_end() {
    let (restore, work) = ([mov(Reg::EXEC_LO, s(0))], [store(v(2))]);
    let blocks: [(&[Inst], _); 4] = [
        (&restore, Jump(1)),
        (&work, Jump(2)),
        (&restore, branch(3, 3)),
        (&restore, End),
    ];
    let expected = [
        "s_mov_b32 exec_lo, s0",
        "global_store_b32 v[0:1], v2, off",
        "s_endpgm",
    ];
    assert_eq!(lines("gfx1100", kernel(&blocks)), expected);
}

fn keeps_skip(body: &[Inst], end: Terminator) -> bool {
    let blocks = [
        (
            &[][..],
            SkipIfNoLanes {
                skip_to: 2,
                body: 1,
            },
        ),
        (body, end),
        (&[mov(s(1), s(0))], End),
    ];
    lines("gfx900", kernel(&blocks))[0].starts_with("s_cbranch_execz")
}

#[test]
fn only_short_harmless_code_loses_its_skip() {
    assert!(!keeps_skip(
        &[mov(v(1), v(0)), load(2), mov(s(1), s(0))],
        Jump(2)
    ));
    assert!(keeps_skip(&[mov(v(1), v(0)); 20], Jump(2)));
    assert!(keeps_skip(&[mov(v(1), v(0))], branch(1, 2)));
    for harmful in [
        inst(Opcode::SLoadB32, &[s(4)], &[Reg::sgpr(0, 2)]),
        inst(Opcode::VReadfirstlaneB32, &[s(4)], &[v(0)]),
        Inst::bare(Opcode::SBarrier),
        Inst::sopp(Opcode::STrap, 2),
    ] {
        assert!(keeps_skip(&[harmful], Jump(2)), "{harmful:?}");
    }
}

#[test]
fn far_branches_reach_their_destinations_through_islands() {
    let filler = vec![Item::Inst(mov(v(1), v(0))); 100_000];
    let (head, tail) = (
        [mov(s(1), s(0)).into()],
        [Item::GlobalAddress {
            sgpr: 2,
            global: GlobalId(0),
            offset: 0,
        }],
    );
    let blocks = [
        (&head[..], branch(2, 1)),
        (&filler, branch(0, 2)),
        (&tail, End),
    ];
    let code = lines("gfx1100", kernel(&blocks));

    let follow = |mut line: usize| loop {
        match code[line].split_once(" .LBB") {
            Some((_, label)) => {
                line = 1 + code
                    .iter()
                    .position(|it| *it == format!(".LBB{label}:"))
                    .unwrap()
            }
            None => return code[line].as_str(),
        }
    };
    let conditional: Vec<_> = (0..code.len())
        .filter(|&line| code[line].starts_with("s_cbranch"))
        .collect();
    assert_eq!(
        conditional.into_iter().map(follow).collect::<Vec<_>>(),
        ["s_getpc_b64 s[2:3]", "s_mov_b32 s1, s0"]
    );
    // Straight code jumps over each island.
    let into_islands = (1..code.len())
        .filter(|&line| code[line].starts_with("s_branch") && code[line - 1].starts_with("v_"));
    assert_eq!(
        into_islands.map(follow).collect::<Vec<_>>(),
        ["v_mov_b32_e32 v1, v0"; 8]
    );
    assert!(code.contains(&"s_addc_u32 s3, s3, .Lvariable0@rel32@hi+12".to_owned()));
}

#[test]
fn a_missing_block_is_an_error() {
    let result = emit(
        "gfx900",
        Format::CodeObject,
        &[kernel::<Inst>(&[(&[], Jump(1))])],
        &[],
    );
    assert!(matches!(result, Err(Error::Malformed(_))));
}
