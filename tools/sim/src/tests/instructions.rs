//! Modes, hardware registers, split barriers, and instructions that span lanes or many registers.

use super::*;

const ONE: u32 = 0x3f80_0000;

/// What each work-item has in v2 at the end.
#[track_caller]
fn results(name: &str, code: &str, contents: &[u32]) -> Vec<u32> {
    let kernel = Kernel::new(name).roomy().asm(code);
    kernel.wait_for_all().store(v(2)).run(contents)
}

#[track_caller]
fn first(name: &str, code: &str) -> u32 {
    results(name, code, &[0])[0]
}

/// The result of an instruction on v4, v5 and v6 with these bits in MODE beside those of denormals.
#[track_caller]
fn in_mode(name: &str, mode: u32, [a, b, c]: [u32; 3], code: &str) -> u32 {
    let mode = mode | 0xf0;
    first(
        name,
        &format!(
            "s_setreg_imm32_b32 hwreg(1, 0, 24), {mode}; v_mov_b32 v2, 0; v_mov_b32 v4, {a}; v_mov_b32 v5, {b}; v_mov_b32 v6, {c}; {code}"
        ),
    )
}

#[test]
fn each_format_rounds_by_its_own_field() {
    const TINY: u32 = 0x3080_0000;
    let negative = ONE | 1 << 31;
    // To nearest, up, down and toward zero.
    for (code, shift, sources, expected) in [
        (
            "v_add_f32 v2, v4, v5",
            0,
            [ONE, 1, 0],
            [ONE, ONE + 1, ONE, ONE],
        ),
        ("v_add_f32 v2, v4, v5", 2, [ONE, 1, 0], [ONE; 4]),
        ("v_sub_f32 v2, v4, v4", 0, [ONE, 0, 0], [0, 0, 1 << 31, 0]),
        (
            "v_mul_f32 v2, v4, v4",
            0,
            [0x7f00_0000, 0, 0],
            [0x7f80_0000, 0x7f80_0000, 0x7f7f_ffff, 0x7f7f_ffff],
        ),
        (
            "v_fma_f32 v2, v4, v4, v5",
            0,
            [TINY, negative, 0],
            [negative, negative - 1, negative, negative - 1],
        ),
        (
            "v_ldexp_f32 v2, v4, v5",
            0,
            [ONE, -9999i32 as u32, 0],
            [0, 1, 0, 0],
        ),
        (
            "v_cvt_f32_u32 v2, v4",
            0,
            [0x100_0001, 0, 0],
            [0x4b80_0000, 0x4b80_0001, 0x4b80_0000, 0x4b80_0000],
        ),
        (
            "v_cvt_f16_f32 v2, v4",
            2,
            [negative + 1, 0, 0],
            [0xbc00, 0xbc00, 0xbc01, 0xbc00],
        ),
        (
            "v_cvt_f32_f64 v2, v[4:5]",
            2,
            [1, 0x3ff0_0000, 0],
            [ONE, ONE + 1, ONE, ONE],
        ),
        (
            "v_pk_add_f16 v2, v4, v5",
            2,
            [0xbc00_3c00, 0x8001_0001, 0],
            [0xbc00_3c00, 0xbc00_3c01, 0xbc01_3c00, 0xbc00_3c00],
        ),
        (
            "v_mul_f64 v[2:3], v[4:5], v[4:5]",
            2,
            [1, 0x3ff0_0000, 0],
            [2, 3, 2, 2],
        ),
        ("v_rcp_f32 v2, v4", 0, [0x4040_0000, 0, 0], [0x3eaa_aaab; 4]),
        (
            "v_cvt_pk_f16_f32 v2, v4, v5",
            2,
            [ONE + 1, 0, 0],
            [0x3c00; 4],
        ),
    ] {
        let found = [0, 1, 2, 3].map(|mode| in_mode("gfx950", mode << shift, sources, code));
        assert_eq!(found, expected, "{code}");
    }
    let scalar = "s_round_mode 1; s_add_f32 s4, 1.0, 1; v_mov_b32 v2, s4";
    assert_eq!(first("gfx1201", scalar), ONE + 1);
}

#[test]
fn fp16_overflow_saturates() {
    const LARGE: u32 = 0x4f00_0000;
    const INFINITY: u32 = 0x7f80_0000;
    for (name, code, expected) in [
        ("gfx900", "v_cvt_f16_f32 v2, v4", [0x7c00, 0x7bff]),
        ("gfx900", "v_cvt_f16_f32 v2, v5", [0x7c00, 0x7c00]),
        ("gfx942", "v_cvt_pk_fp8_f32 v2, v4, -v5", [0x8080, 0xff7f]),
        (
            "gfx950",
            "v_cvt_scalef32_pk_fp8_f32 v2, v4, v5, 1.0",
            [0x7f7f, 0x7e7e],
        ),
        (
            "gfx950",
            "v_cvt_scalef32_sr_bf8_f32 v2, v4, v6, 1.0",
            [0x7c, 0x7b],
        ),
        ("gfx1201", "v_cvt_pk_bf8_f32 v2, v4, v5", [0x7c7c, 0x7b7b]),
    ] {
        let found = [0, 1 << 23].map(|mode| in_mode(name, mode, [LARGE, INFINITY, 0], code));
        assert_eq!(found, expected, "{code}");
    }
}

#[test]
fn corners_of_narrow_results() {
    // A quarter of the way from 1 to the next f16, and the least random number that carries it.
    let (between, carries) = (ONE + 0x800, 3 << 30);
    for (name, code, sources, expected) in [
        (
            "gfx950",
            "v_cvt_sr_f16_f32 v2, v4, v5",
            [between, carries - 1, 0],
            0x3c00,
        ),
        (
            "gfx950",
            "v_cvt_sr_f16_f32 v2, v4, v5 op_sel:[0,0,1]",
            [between, carries, 0],
            0x3c01_0000,
        ),
        (
            "gfx950",
            "v_cvt_sr_bf16_f32 v2, v4, v5",
            [ONE + 0x4000, carries, 0],
            0x3f81,
        ),
        // Both are 2.5 once scaled, and the second has the next random number, which is 197.
        (
            "gfx950",
            "v_cvt_scalef32_sr_pk_fp4_f16 v2, v4, v5, 2.0 op_sel:[0,0,1,0]",
            [0x4500_4500, 1 << 31, 0],
            0x4500,
        ),
        (
            "gfx1201",
            "v_dot2_bf16_bf16 v2, v4, v5, v6",
            [16321, 16323, 0],
            16403,
        ),
        (
            "gfx1201",
            "v_dot2_bf16_bf16 v2, v4, v5, v6",
            [16257, 16321, 0],
            16322,
        ),
    ] {
        assert_eq!(in_mode(name, 0, sources, code), expected, "{code}");
    }
}

#[test]
fn masked_sums_slide_over_the_source() {
    // The last sum compares the bytes 4, 5, 6 and 7 with 9, nothing, 1 and nothing.
    let code =
        "v_mov_b32 v11, 100; v_mqsad_u32_u8 v[12:15], v[4:5], v6, v[8:11]; v_mov_b32 v2, v15";
    assert_eq!(
        in_mode("gfx900", 0, [0x0403_0201, 0x0807_0605, 0x0001_0009], code),
        110
    );
}

#[test]
fn thirty_two_elements_convert_and_come_back() {
    // Eighths up to 7/8 are exact in fp6, and the two sources are interleaved.
    let eighths = |at: u32| (at * 3 % 8) as f32 / 8.0;
    let source = |at: u32| 16 + at / 2 + at % 2 * 16;
    let fill: String = (0..32)
        .map(|at| {
            format!(
                "v_mov_b32 v{}, {};",
                source(at),
                (4.0 * eighths(at)).to_bits()
            )
        })
        .collect();
    for at in [0, 5, 10, 31] {
        let code = format!(
            "{fill} v_cvt_scalef32_2xpk16_fp6_f32 v[4:9], v[16:31], v[32:47], 4.0;
             v_cvt_scalef32_pk32_f32_fp6 v[48:79], v[4:9], 1.0; v_mov_b32 v2, v{}",
            48 + at
        );
        assert_eq!(first("gfx950", &code), eighths(at).to_bits());
    }
}

#[test]
fn transposing_loads_give_each_lane_a_column() {
    // Each 16-bit element, or each byte, holds its own number.
    let halves = Vec::from_iter((0..128).map(|at| (2 * at) | ((2 * at + 1) << 16)));
    let bytes = Vec::from_iter((0..64).map(|at| 0x0302_0100 + at * 0x0404_0404));
    let run = |kernel: Kernel, contents: &[u32], lanes| {
        let kernel = kernel.wait_for_all().store(v(3));
        let size = [lanes, 1, 1];
        let adjust = |launch: &mut Launch| {
            (launch.grid, launch.group) = (size, size);
            launch.preset_lds = contents
                .iter()
                .flat_map(|it| it.to_le_bytes())
                .cycle()
                .take(1024)
                .collect();
        };
        kernel.run_with(contents, adjust).unwrap()[21]
    };
    let from_lds = |load: &str| {
        Kernel::new("gfx950")
            .roomy()
            .asm(&format!("v_lshlrev_b32 v4, 3, v0; {load} v[2:3], v4"))
    };
    // Lane 21 has column 5 of the second 16 lanes, and v3 the second half of its rows.
    assert_eq!(
        run(from_lds("ds_read_b64_tr_b16"), &halves, 64),
        (64 + 37) | ((64 + 53) << 16)
    );
    assert_eq!(run(from_lds("ds_read_b64_tr_b8"), &bytes, 64), 0xf5e5_d5c5);
    // Nibble 5 of rows 8 to 15 is the high one of the bytes 0xc2, 0xca and so on.
    assert_eq!(run(from_lds("ds_read_b64_tr_b4"), &bytes, 64), 0xffee_ddcc);
    // It has column 5 of the third 8 lanes.
    let global = |load: &str| Kernel::new("gfx1201").asm(load);
    let wide = global("v_lshlrev_b32 v6, 4, v0; global_load_tr_b128 v[2:5], v6, s[2:3]");
    assert_eq!(run(wide, &halves, 32), (128 + 21) | ((128 + 29) << 16));
    // In a wave of 64, lane 53 has the second half of lane 21's column.
    let mut halved = Kernel::new("gfx1201");
    halved.target = halved.target.with_wave_size(64).unwrap();
    halved.descriptor[14] &= !(1 << 10);
    let halved = halved.asm(
        "v_xor_b32 v1, 128, v1; v_lshlrev_b32 v6, 4, v0; global_load_tr_b128 v[2:3], v6, s[2:3]",
    );
    assert_eq!(run(halved, &halves, 64), (128 + 53) | ((128 + 61) << 16));
    let narrow = global("v_lshlrev_b32 v6, 3, v0; global_load_tr_b64 v[2:3], v6, s[2:3]");
    assert_eq!(run(narrow, &bytes, 32), 0xbdb5_ada5);
    assert!(matches!(
        from_lds("ds_read_b64_tr_b16").fault(),
        Fault::Illegal(_)
    ));
}

#[test]
fn append_and_consume_count_the_active_lanes() {
    for name in ["gfx803", "gfx1100"] {
        let code = "s_mov_b32 m0, -1; v_mov_b32 v3, 100; ds_write_b32 v1, v3; s_mov_b32 m0, 4;
            ds_append v4 offset:4; ds_append v5 offset:4; ds_consume v6 offset:4; ds_consume v7 offset:4;
            s_waitcnt lgkmcnt(0); v_mad_u32_u24 v2, v6, v3, v7; v_mov_b32 v5, s3; v_add_co_u32 v4, VCC, s2, v1;
            flat_store_dword v[4:5], v2";
        let code = code.replace("VCC", if name == "gfx803" { "vcc" } else { "vcc_lo" });
        assert_eq!(Kernel::new(name).asm(&code).run(&[0; 3]), [10703; 3]);
    }
}

#[test]
fn an_ordered_addition_waits_for_its_ticket() {
    let code = "v_mov_b32 v4, v0; v_mov_b32 v5, 7; v_mov_b32 v6, 0; s_mov_b32 exec_lo, 5;
        global_atomic_ordered_add_b64 v6, v[4:5], s[2:3]";
    assert_eq!(
        Kernel::new("gfx1201").asm(code).run(&[0, 100, 0]),
        [1, 107, 0]
    );
}

#[test]
fn hardware_registers_hold_flags_and_ids() {
    let flags = "s_setreg_imm32_b32 hwreg(3, 1, 4), 0x1f; s_nop 1; s_getreg_b32 s4, hwreg(3, 0, 8); v_mov_b32 v2, s4";
    assert_eq!(first("gfx900", flags), 0x1e);
    let simd = "s_getreg_b32 s4, hwreg(23, 8, 2); v_mov_b32 v2, s4";
    assert_eq!(results("gfx1100", simd, &[9; 64])[31..33], [0, 1]);
    let unknown = Kernel::new("gfx900").asm("s_getreg_b32 s4, hwreg(7); v_mov_b32 v2, s4");
    assert_eq!(
        unknown.store(v(2)).fault(),
        Fault::Undefined(crate::Use::Store)
    );
}

#[test]
fn a_split_barrier_knows_its_first_wave_and_its_state() {
    let is_first = "s_cmp_eq_u32 0, 0; s_barrier_signal_isfirst -1; s_barrier_wait -1; s_cselect_b32 s4, 1, 0; v_mov_b32 v2, s4";
    let found = results("gfx1201", is_first, &[9; 96]);
    assert_eq!([found[0], found[32], found[64]], [1, 0, 0]);
    let early = Kernel::new("gfx1201").asm("s_barrier_signal_isfirst -1; s_cselect_b32 s4, 1, 0");
    assert!(matches!(
        early.fault(),
        Fault::MissingWait {
            counter: "kmcnt",
            ..
        }
    ));

    let state = "s_get_barrier_state s4, -1; s_barrier_signal -1; s_barrier_wait -1; s_wait_kmcnt 0; v_mov_b32 v2, s4";
    let found = results("gfx1201", state, &[9; 96]);
    assert_eq!([found[0], found[64]], [0x31, 0x2_0031]);
}

#[test]
fn a_split_barrier_does_not_order_what_lies_within_it() {
    let (store, signal, wait) = (
        "ds_store_b32 v1, v0; s_wait_dscnt 0",
        "s_barrier_signal -1",
        "s_barrier_wait -1",
    );
    let races = |order: [&str; 3]| {
        let code = order.join(";") + "; v_xor_b32 v3, 128, v1; ds_load_b32 v2, v3";
        Kernel::new("gfx1201")
            .asm(&code)
            .launch(&[0; 64], |_| {})
            .unwrap()
            .1
            .len()
    };
    assert_eq!(
        [races([store, signal, wait]), races([signal, store, wait])],
        [0, 1]
    );
}
