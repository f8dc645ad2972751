//! SPIR-V, in either byte order.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if matches!(input.first_chunk(), Some(b"\x03\x02" | b"\x07\x23")) {
        drop(rgcn_fuzz::compile(input));
    }
});
