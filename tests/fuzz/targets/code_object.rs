//! The loader of code objects, and what the command goes on to do with one.

#![no_main]

use std::hint::black_box;

use rgcn_check::object::CodeObject;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(object) = CodeObject::parse(input) else {
        return;
    };
    for finding in rgcn_check::check(&object).findings.iter().take(8) {
        black_box(finding.describe(&object));
    }
    black_box((rgcn_check::disassemble(&object), object.relocated(1 << 32)));
    for function in object.functions().take(8) {
        black_box(object.source_line(function.range().start));
    }
});
