//! LLVM bitcode.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if matches!(input.first_chunk(), Some(b"BC" | b"\xde\xc0")) {
        drop(rgcn_fuzz::compile(input));
    }
});
