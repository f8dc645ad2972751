//! The rules that need a whole code object, and the paths that the checker follows.

use rgcn_gpus::{Feature, Target};

use crate::Rule::{self, *};
use crate::object::CodeObject;

/// A kernel of 8 VGPRs and 32 numbered SGPRs. Semicolons part the statements of its code.
fn listing(target: Target, code: &str) -> String {
    let accum_offset = if target.has(Feature::UnifiedVgprFile) {
        ".amdhsa_accum_offset 8"
    } else {
        ""
    };
    format!(
        ".globl k\n.p2align 8\nk:\n{}\n.rodata\n.amdhsa_kernel k\n.amdhsa_user_sgpr_count 15\n\
         .amdhsa_next_free_vgpr 8\n.amdhsa_next_free_sgpr 32\n{accum_offset}\n.end_amdhsa_kernel\n.amdgpu_metadata\n\
         amdhsa.kernels: [{{.name: k, .symbol: k.kd, .kernarg_segment_size: 8, .kernarg_segment_align: 8,\n \
         .group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .wavefront_size: {}, .sgpr_count: 106,\n \
         .vgpr_count: 256, .max_flat_workgroup_size: 1024, .args: [{{.offset: 0, .size: 8, .value_kind: by_value}}]}}]\n\
         .end_amdgpu_metadata\n",
        code.replace(';', "\n"),
        target.wave_size()
    )
}

fn object(name: &str, code: &str, edit: (&str, &str)) -> CodeObject {
    let target = Target::parse(name).unwrap();
    let text = listing(target, code);
    assert!(text.contains(edit.0));
    CodeObject::parse(&rgcn_asm::assemble(&text.replacen(edit.0, edit.1, 1), target).unwrap())
        .unwrap()
}

fn edited(name: &str, code: &str, edit: (&str, &str)) -> Vec<Rule> {
    super::check(&object(name, code, edit))
        .findings
        .iter()
        .map(|finding| finding.rule)
        .collect()
}

fn broken(name: &str, code: &str) -> Vec<Rule> {
    edited(name, &format!("{code}; s_endpgm"), ("", ""))
}

/// Checks that `_` in some code must be replaced by the cure, and that none of the others does.
#[track_caller]
fn cured_by(rule: Rule, name: &str, code: &str, cure: &str, others: &[&str]) {
    let with = |between: &str| broken(name, &code.replace(" _;", &format!(" {between};")));
    assert_eq!(with(cure), []);
    others
        .iter()
        .chain(&[""])
        .for_each(|other| assert_eq!(with(other), [rule], "{other}"));
}

const LOAD: &str = "global_load_dword v2, v[0:1], off";
const NEXT_LOAD: &str = "global_load_dword v3, v[0:1], off";
const STORE: &str = "s_nop 0; global_store_dword v[0:1], v4, off";
const USE: &str = "v_mov_b32 v4, v2";

#[test]
fn read_before_wait() {
    let code = format!("{LOAD}; {NEXT_LOAD}; _; {USE}");
    cured_by(
        ReadBeforeWait,
        "gfx900",
        &code,
        "s_waitcnt vmcnt(1)",
        &["s_waitcnt vmcnt(2)", "s_waitcnt lgkmcnt(0)"],
    );
    cured_by(
        ReadBeforeWait,
        "gfx1201",
        &code,
        "s_wait_loadcnt_dscnt 0x100",
        &["s_wait_loadcnt 2", "s_wait_dscnt 0"],
    );
}

#[test]
fn stores_count_apart_from_gfx10() {
    let code = format!("{LOAD}; {STORE}; _; {USE}");
    cured_by(ReadBeforeWait, "gfx900", &code, "s_waitcnt vmcnt(1)", &[]);
    cured_by(
        ReadBeforeWait,
        "gfx1030",
        &code,
        "s_waitcnt vmcnt(0)",
        &["s_waitcnt vmcnt(1)", "s_waitcnt_vscnt null, 0"],
    );
}

#[test]
fn scalar_loads_return_in_any_order() {
    let code = "s_load_dword s4, s[0:1], 0; s_load_dword s5, s[0:1], 4; _; s_mov_b32 s6, s4";
    cured_by(
        ReadBeforeWait,
        "gfx900",
        code,
        "s_waitcnt lgkmcnt(0)",
        &["s_waitcnt lgkmcnt(1)"],
    );
    cured_by(
        ReadBeforeWait,
        "gfx1201",
        code,
        "s_wait_kmcnt 0",
        &["s_wait_kmcnt 1", "s_wait_dscnt 0"],
    );
    let code = format!("ds_read_b32 v2, v0; s_load_dword s4, s[0:1], 0; _; {USE}");
    cured_by(
        ReadBeforeWait,
        "gfx1100",
        &code,
        "s_waitcnt lgkmcnt(0)",
        &["s_waitcnt lgkmcnt(1)"],
    );
}

#[test]
fn flat_loads_raise_both_counters() {
    let code = format!("flat_load_dword v2, v[0:1]; flat_load_dword v3, v[0:1]; _; {USE}");
    let counted = "s_waitcnt vmcnt(1) lgkmcnt(1)";
    cured_by(
        ReadBeforeWait,
        "gfx900",
        &code,
        "s_waitcnt 0",
        &["s_waitcnt vmcnt(0)", counted],
    );
    cured_by(
        ReadBeforeWait,
        "gfx1030",
        &code,
        counted,
        &["s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)"],
    );
}

#[test]
fn write_before_wait() {
    cured_by(
        WriteBeforeWait,
        "gfx900",
        &format!("{LOAD}; _; v_mov_b32 v2, 0"),
        "s_waitcnt vmcnt(0)",
        &[],
    );
    cured_by(
        WriteBeforeWait,
        "gfx1201",
        &format!("{LOAD}; _; {LOAD}"),
        "s_wait_loadcnt 0",
        &[],
    );
    assert_eq!(broken("gfx1100", &format!("{LOAD}; {LOAD}")), []);
}

#[test]
fn from_gfx11_each_half_of_a_register_may_have_a_load_in_flight() {
    let (low, high) = ("ds_read_u16_d16 v2, v0", "ds_read_u16_d16_hi v2, v1");
    let global_high = "global_load_short_d16_hi v2, v[0:1], off";
    for name in ["gfx1100", "gfx1201"] {
        assert_eq!(broken(name, &format!("{low}; {high}")), []);
        assert_eq!(
            broken(
                name,
                &format!("{global_high}; global_load_short_d16 v2, v[0:1], off")
            ),
            []
        );
        assert_eq!(broken(name, &format!("{low}; {low}")), [WriteBeforeWait]);
        assert_eq!(
            broken(name, &format!("{low}; {global_high}")),
            [WriteBeforeWait]
        );
        assert_eq!(
            broken(name, &format!("{low}; v_mov_b16 v2.h, 0")),
            [WriteBeforeWait]
        );
    }
    assert_eq!(
        broken("gfx1030", &format!("{low}; {high}")),
        [WriteBeforeWait]
    );
}

#[test]
fn barrier_drain() {
    cured_by(
        BarrierDrain,
        "gfx908",
        &format!("{STORE}; _; s_barrier"),
        "s_waitcnt vmcnt(0)",
        &[],
    );
    assert_eq!(broken("gfx90a", &format!("{STORE}; s_barrier")), []);
}

#[test]
fn dealloc_scratch() {
    let scratch = (
        ".end_amdhsa_kernel",
        ".amdhsa_enable_private_segment 1\n.end_amdhsa_kernel",
    );
    let code = |wait| {
        format!(
            "scratch_store_b32 off, v0, off; {wait}; s_nop 0; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS); s_endpgm"
        )
    };
    assert_eq!(edited("gfx1100", &code(""), scratch), [DeallocScratch]);
    assert_eq!(
        edited("gfx1100", &code("s_waitcnt_vscnt null, 0"), scratch),
        []
    );
}

#[test]
fn the_worst_path_counts() {
    let skipped = format!("{LOAD}; s_cbranch_scc0 1f; {NEXT_LOAD}; 1: _; {USE}");
    cured_by(
        ReadBeforeWait,
        "gfx900",
        &skipped,
        "s_waitcnt vmcnt(0)",
        &["s_waitcnt vmcnt(1)"],
    );
    let skipped =
        "global_atomic_fmax v[0:1], v2, off; s_cbranch_scc0 1f; v_nop; 1: _; s_denorm_mode 15";
    cured_by(
        AtomicDenormMode,
        "gfx1030",
        skipped,
        "s_nop 1",
        &["s_nop 0"],
    );
    let back_edge = "1: _; v_mov_b32 v0, v1 row_shr:1; v_mov_b32 v1, 0; s_cbranch_scc0 1b";
    cured_by(DppSource, "gfx900", back_edge, "s_nop 0", &[]);
}

#[test]
fn calls_and_returns_are_followed() {
    let call =
        "s_getpc_b64 s[4:5]; s_add_u32 s4, s4, f@rel32@lo+4; s_addc_u32 s5, s5, f@rel32@hi+12";
    let program = |before: &str, callee: &str, after: &str| {
        format!(
            "{call}; {before}; s_swappc_b64 s[30:31], s[4:5]; {after}; s_endpgm; f: {callee}; s_setpc_b64 s[30:31]"
        )
    };
    cured_by(
        ReadBeforeWait,
        "gfx900",
        &program(LOAD, &format!("_; {USE}"), ""),
        "s_waitcnt 0",
        &[],
    );
    cured_by(
        ReadBeforeWait,
        "gfx900",
        &program("", &format!("{LOAD}; _"), USE),
        "s_waitcnt 0",
        &[],
    );
    assert_eq!(
        broken("gfx900", &program("", "v_mov_b32 v8, 0", "")),
        [RegisterCount]
    );
}

#[test]
fn a_function_that_no_kernel_calls_is_checked() {
    let code = format!(
        "s_endpgm; .type f,@function; f: {LOAD}; _; {USE}; s_setpc_b64 s[30:31]; .size f, . - f"
    );
    cured_by(ReadBeforeWait, "gfx900", &code, "s_waitcnt 0", &[]);
}

#[test]
fn bad_code() {
    assert_eq!(edited("gfx900", "s_nop 0", ("", "")), [BadCode]);
    assert_eq!(broken("gfx900", ".long 0xffffffff"), [BadCode]);
    assert_eq!(broken("gfx900", "s_endpgm; .long 0xffffffff"), []);
}

#[test]
fn register_count() {
    assert_eq!(broken("gfx900", "v_mov_b32 v7, s31"), []);
    assert_eq!(broken("gfx900", "v_mov_b32 v8, 0"), [RegisterCount]);
    // Of the 40 SGPRs allocated, XNACK and VCC take the last four.
    assert_eq!(broken("gfx900", "s_mov_b32 s36, 0"), [RegisterCount]);
    assert!(broken("gfx90a", "v_accvgpr_write_b32 a0, 0").contains(&RegisterCount));
}

#[test]
fn shift_amount() {
    let shift = "v_lshlrev_b64 v[0:1], v7, v[0:1]";
    for name in ["gfx90a", "gfx942", "gfx950"] {
        assert_eq!(broken(name, shift), [ShiftAmount]);
        assert_eq!(broken(name, &shift.replace("v7", "v6")), []);
        assert_eq!(
            edited(
                name,
                &format!("{shift}; s_endpgm"),
                ("next_free_vgpr 8", "next_free_vgpr 9")
            ),
            []
        );
    }
    assert_eq!(broken("gfx908", shift), []);
}

#[test]
fn descriptor() {
    assert_eq!(
        edited("gfx1100", "s_endpgm", ("count 15", "count 2")),
        [Descriptor]
    );
    assert_eq!(edited("gfx1151", "s_endpgm", ("count 15", "count 2")), []);

    assert_eq!(
        broken("gfx1100", "scratch_store_b32 off, v0, off"),
        [Descriptor]
    );
}

#[test]
fn metadata() {
    for edit in [
        (
            ".group_segment_fixed_size: 0",
            ".group_segment_fixed_size: 4",
        ),
        (".wavefront_size: 64", ".wavefront_size: 32"),
        (".vgpr_count: 256", ".vgpr_count: 4"),
        (
            ".max_flat_workgroup_size: 1024",
            ".max_flat_workgroup_size: 0",
        ),
        (".offset: 0", ".offset: 4"),
        ("next_free_vgpr 8", "next_free_vgpr 65"),
        ("amdhsa.kernels", "amdhsa.kernels: []\nother"),
    ] {
        assert_eq!(
            edited("gfx900", "v_mov_b32 v4, 0; s_endpgm", edit),
            [Metadata],
            "{edit:?}"
        );
    }
}

#[test]
fn a_finding_shows_both_instructions() {
    let object = object(
        "gfx900",
        "v_mov_b32 v1, 0; v_readfirstlane_b32 s0, v0; v_readlane_b32 s1, v1, s0; s_endpgm",
        ("", ""),
    );
    let expected = "k+0x8: a lane number is read too soon after a VALU wrote it [lane-index]: s0, 4 more wait states needed\n    \
                    001404  v_readfirstlane_b32 s0, v0\n    001408  v_readlane_b32 s1, v1, s0";
    assert_eq!(
        super::check(&object).findings[0].describe(&object),
        expected
    );
}

#[test]
fn every_rule_has_a_test_of_its_name_and_is_in_the_manual() {
    let tests = [
        include_str!("tests.rs"),
        include_str!("../hazards/tests/matrix.rs"),
        include_str!("../hazards/tests/operands.rs"),
        include_str!("../hazards/tests/rdna.rs"),
        include_str!("../hazards/tests/wait_states.rs"),
    ]
    .concat();
    let page = |name| {
        std::fs::read_to_string(format!(
            "{}/../../docs/{name}.md",
            env!("CARGO_MANIFEST_DIR")
        ))
        .unwrap()
    };
    let manual = page("check") + &page("errata");
    for rule in Rule::ALL {
        assert!(
            tests.contains(&format!("fn {}()", rule.name().replace('-', "_"))),
            "{rule}"
        );
        assert!(manual.contains(&format!("| `{}` |", rule.name())), "{rule}");
    }
}

#[test]
fn lds_before_wait() {
    const TO_LDS: &str = "global_load_lds_dword v[0:1], off";
    const READ: &str = "ds_read_b32 v2, v4; s_waitcnt lgkmcnt(0)";
    let rule = LdsBeforeWait;
    let code = format!("{TO_LDS}; _; s_barrier; {READ}");
    cured_by(
        rule,
        "gfx950",
        &code,
        "s_waitcnt vmcnt(0)",
        &["s_waitcnt vmcnt(1)", "s_waitcnt lgkmcnt(0)"],
    );
    // Each round reads one buffer while the other fills.
    let code = format!("{TO_LDS}; again: {TO_LDS}; _; {READ}; s_cbranch_scc1 again");
    cured_by(
        rule,
        "gfx950",
        &code,
        "s_waitcnt vmcnt(1)",
        &["s_waitcnt lgkmcnt(0)"],
    );
    // The read may be of what was stored, by this wave or by one that went another way.
    let store = "ds_write_b32 v4, v5";
    assert_eq!(broken("gfx950", &format!("{store}; {TO_LDS}; {READ}")), []);
    let roles = format!(
        "s_cbranch_scc1 reader; {store}; s_barrier; s_endpgm; reader: {TO_LDS}; s_barrier; {READ}"
    );
    assert_eq!(broken("gfx950", &roles), []);
}

#[test]
fn barrier_scc() {
    for user in ["s_cselect_b32 s4, 1, 0", "s_cmp_eq_u32 s4, 0"] {
        let code = format!("s_barrier_signal_isfirst -1; _; {user}");
        for cure in ["s_wait_kmcnt 0", "s_barrier_wait -1"] {
            cured_by(
                BarrierScc,
                "gfx1201",
                &code,
                cure,
                &["s_wait_kmcnt 1", "s_wait_dscnt 0"],
            );
        }
    }
}

#[test]
fn messages_and_barrier_states_return_as_scalar_loads_do() {
    for query in ["s_get_barrier_state s4, -1", "s_sendmsg_rtn_b32 s4, 0x80"] {
        let code = format!("{query}; _; s_mov_b32 s5, s4");
        cured_by(
            ReadBeforeWait,
            "gfx1201",
            &code,
            "s_wait_kmcnt 0",
            &["s_barrier_wait -1"],
        );
    }
}

#[test]
fn a_transposed_load_of_six_bit_elements_may_start_at_an_odd_vgpr() {
    assert_eq!(broken("gfx950", "ds_read_b96_tr_b6 v[3:5], v0"), []);
}
