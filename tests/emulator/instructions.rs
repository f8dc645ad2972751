//! Single instructions that few kernels have, on the simulator and on tinygrad's emulator.

use crate::bridge;
use rgcn_tests::rare_instructions;

/// Those that rocjitsu gets wrong and this emulator has.
const CHOSEN: &[&str] = &["v_prng", "v_ashr_pk", "v_cvt_pk_fp8_f32"];

#[test]
#[ignore = "needs a checkout of tinygrad and LLVM 22"]
fn rare_instructions_agree_on_the_emulator() {
    rare_instructions::compare_all(bridge::run, CHOSEN, &[]);
}
