//! Single instructions that few kernels have, on the simulator and on rocjitsu.

use rgcn_tests::{hip, rare_instructions};

/// What rocjitsu 0.2.0 does not do as the simulator does.
const DIFFERENCES: &[(&str, &str)] = &[
    ("v_mqsad_u32", "it is not implemented"),
    ("v_smfmac_i32", "it is not implemented"),
    ("v_prng", "it does nothing"),
    ("global_load_lds", "it does nothing"),
    (
        "buffer_load_u",
        "it gives each lane less than a dword of LDS",
    ),
    (
        "buffer_load_dwordx3",
        "it gives each lane 12 bytes of LDS, not 16",
    ),
    ("s_round_mode", "it does nothing"),
    ("v_ashr_pk", "it clears the high half"),
    ("gfx950: v_cvt_pk_fp8_f32", "it clears the high half"),
    (
        "v_cvt_sr_f16",
        "it takes no random bits, and clears the high half",
    ),
    (
        "v_cvt_sr_bf16",
        "it takes no random bits, and clears the high half",
    ),
    (
        "sr_pk_fp4_bf16",
        "what is below half of the least denormal never rounds up",
    ),
    (
        "sr_pk32_fp6_f32",
        "what is below half of the least denormal never rounds up",
    ),
    (
        "sr_pk32_fp6_bf16",
        "what is below half of the least denormal never rounds up",
    ),
    ("ds_read_b64_tr", "it has gfx1250's layouts"),
    ("ds_read_b96_tr", "it has gfx1250's layout"),
    ("ds_append", "each lane gets a count of its own"),
    ("ds_consume", "each lane gets a count of its own"),
    ("v_permlane16_swap", "it leaves the upper 32 lanes alone"),
    ("v_dot4_f32_bf8", "it takes bf8 for fp8"),
    ("v_dot4_f32_fp8_bf8", "it takes bf8 for fp8"),
    ("global_load_tr_b64", "it has gfx1250's layout"),
];

#[test]
#[ignore = "needs HIP, rocjitsu and LLVM 22"]
fn rare_instructions_agree_on_the_emulator() {
    rare_instructions::compare_all(
        |code_object, trial| Ok(hip::run(code_object, trial)?.launched),
        &["gfx"],
        DIFFERENCES,
    );
}
