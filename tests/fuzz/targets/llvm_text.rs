//! LLVM IR as text.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use rgcn_fuzz::text::{Kinds, mutate};

const KINDS: Kinds = &[
    "i1 i2 i7 i8 i16 i24 i32 i33 i48 i64 i65 i96 i128 i256 ptr",
    "half bfloat float double",
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor",
    "fadd fsub fmul fdiv frem",
    "trunc zext sext fptoui fptosi uitofp sitofp fptrunc fpext ptrtoint inttoptr bitcast addrspacecast",
    "eq ne ugt uge ult ule sgt sge slt sle",
    "false oeq ogt oge olt ole one ord uno ueq une true",
    "nsw nuw exact disjoint inbounds nneg volatile atomic fast nnan ninf nsz arcp contract afn reassoc",
    "undef poison zeroinitializer null",
    "unordered monotonic acquire release acq_rel seq_cst",
    "xchg nand max min umax umin fmax fmin uinc_wrap udec_wrap usub_cond usub_sat",
    "private internal weak linkonce external extern_weak hidden amdgpu_kernel",
    "noinline alwaysinline nounwind",
    "noalias readonly writeonly noundef inreg signext",
];

/// The same text with tabs for the spaces between tokens.
fn with_tabs(text: &[u8]) -> Vec<u8> {
    let mut closing = None;
    let respace = |&byte| {
        match (closing, byte) {
            (None, b' ') => return b'\t',
            (None, b'"') => closing = Some(b'"'),
            (None, b';') => closing = Some(b'\n'),
            _ => closing = closing.filter(|&closing| closing != byte),
        }
        byte
    };
    text.iter().map(respace).collect()
}

fuzz_target!(|input: &[u8]| {
    let result = rgcn_fuzz::compile(input);
    if input.len().is_multiple_of(2)
        && input.is_ascii()
        && !input.iter().any(|byte| b"/\0".contains(byte))
    {
        assert!(
            result.ok() == rgcn_fuzz::compile(&with_tabs(input)).ok(),
            "tabs change the result"
        );
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate(data, size, max_size, seed, KINDS)
});
