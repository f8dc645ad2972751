//! Loads straight into LDS: where the data goes, and when it may be touched.

use super::*;

/// Each wave loads its own dwords of the buffer to the same offsets in LDS, from `base` on.
fn load_to(base: u32) -> String {
    format!(
        "s_nop 0; v_readfirstlane_b32 s4, v1; s_nop 1; s_add_u32 m0, s4, {base}; s_nop 0; global_load_lds_dword v1, s[2:3];"
    )
}

const STORE: &str = "s_waitcnt lgkmcnt(0); global_store_dword v1, v2, s[2:3]";

fn kernel(code: &str) -> Kernel {
    Kernel::new("gfx950").roomy().asm(code)
}

fn is_early(kernel: &Kernel) -> bool {
    match kernel.run_with(&[10, 20, 30, 40], |_| {}) {
        Ok(_) => false,
        Err(error) => {
            assert!(
                matches!(error.fault(), Some(Fault::LdsLoadInFlight { .. })),
                "{error}"
            );
            true
        }
    }
}

#[test]
fn one_buffer_is_free_while_the_other_fills() {
    let both = load_to(0) + &load_to(1024);
    for (wait, access, is_refused) in [
        (1, "ds_read_b32 v2, v1", false),
        (2, "ds_read_b32 v2, v1", true),
        (1, "ds_read_b32 v2, v1 offset:1024", true),
        (1, "ds_write_b32 v1, v0 offset:1024", true),
        (0, "ds_write_b32 v1, v0 offset:1024", false),
        // The slots of inactive lanes are not filled.
        (2, "ds_write_b32 v1, v0 offset:16", false),
    ] {
        let kernel = kernel(&format!("{both} s_waitcnt vmcnt({wait}); {access}"));
        assert_eq!(is_early(&kernel), is_refused, "{wait} {access}");
    }
    let masked = format!(
        "s_mov_b64 exec, 9; {} s_mov_b64 exec, 6; ds_write_b32 v1, v0",
        load_to(0)
    );
    assert!(!is_early(&kernel(&masked)));
}

#[test]
fn another_wave_needs_the_wait_and_then_a_barrier() {
    let contents = Vec::from_iter(0..128);
    let exchange = |between: &str, wave_order| {
        let read = "v_xor_b32 v3, 256, v1; ds_read_b32 v2, v3; s_waitcnt vmcnt(0)";
        kernel(&format!("{} {between}; {read}; {STORE}", load_to(0)))
            .launch(&contents, |launch| launch.wave_order = wave_order)
    };
    for order in [crate::WaveOrder::Forward, crate::WaveOrder::Reverse] {
        let (results, warnings) = exchange("s_waitcnt vmcnt(0); s_barrier", order).unwrap();
        assert_eq!(
            (results, warnings),
            (Vec::from_iter((0..128).map(|id| id ^ 64)), vec![])
        );
        for between in ["s_barrier", "s_barrier; s_waitcnt vmcnt(0)"] {
            let error = exchange(between, order).unwrap_err();
            assert!(
                matches!(error.fault(), Some(Fault::LdsLoadInFlight { .. })),
                "{error}"
            );
        }
        let (_, warnings) = exchange("s_barrier; s_waitcnt vmcnt(0); s_sleep 1", order).unwrap();
        assert!(
            matches!(
                warnings[..],
                [Report {
                    fault: Fault::LdsRace { .. },
                    ..
                }]
            ),
            "{warnings:?}"
        );
    }
}

#[test]
fn each_size_has_its_slots() {
    let contents = [0x8182_8384, 2, 3, 4, 5, 6, 7, 8];
    let descriptor = "s_mov_b64 s[8:9], s[2:3]; s_mov_b32 s10, 4; s_mov_b32 s11, 0x20000";
    for (load, expected) in [
        (
            "global_load_lds_ubyte v1, s[2:3]",
            [0x84, 2, 0, 0, 0, 0, 0, 0],
        ),
        (
            "global_load_lds_sshort v1, s[2:3]",
            [0xffff_8384, 2, 0, 0, 0, 0, 0, 0],
        ),
        (
            "global_load_lds_dword v1, s[2:3] offset:4",
            [0, 2, 3, 0, 0, 0, 0, 0],
        ),
        (
            "global_load_lds_dwordx3 v1, s[2:3]",
            [0x8182_8384, 2, 3, 0, 2, 3, 4, 0],
        ),
        (
            "global_load_lds_dwordx4 v1, s[2:3]",
            [0x8182_8384, 2, 3, 4, 2, 3, 4, 5],
        ),
        (
            "buffer_load_dword v1, s[8:11], 0 offen lds",
            [0x8182_8384, 0, 0, 0, 0, 0, 0, 0],
        ),
        (
            "scratch_store_dword off, v1, off; s_nop 0; scratch_load_lds_dword off, off",
            [0, 4, 0, 0, 0, 0, 0, 0],
        ),
        (
            "s_brev_b32 m0, -2; s_nop 0; global_load_lds_dword v1, s[2:3]",
            [0; 8],
        ),
    ] {
        let mut kernel = kernel(&format!(
            "{descriptor}; s_mov_b32 m0, 0; s_mov_b64 exec, 3; {load}; s_mov_b64 exec, 255;
             s_waitcnt vmcnt(0); ds_read_b32 v2, v1; {STORE}"
        ));
        kernel.descriptor[1] = 4;
        kernel.descriptor[13] |= 1;
        let results = kernel.run_with(&contents, |launch| launch.preset_lds = vec![0; 32]);
        assert_eq!(results.unwrap(), expected, "{load}");
    }
}
