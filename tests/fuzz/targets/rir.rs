//! rgcn's own IR as text.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use rgcn_fuzz::text::mutate;

static KINDS: LazyLock<[&str; 7]> = LazyLock::new(|| {
    [
        "i1 i8 i16 i32 i64 f16 bf16 f32 f64 i8x2 i8x7 i16x2 f16x2 f16x4 i32x2 i32x4 f32x2 f32x3 i64x16",
        "flat global constant local private buffer",
        "eq ne ugt uge ult ule sgt sge slt sle",
        "nsw nuw exact disjoint volatile invariant nnan ninf nsz arcp contract afn reassoc",
        "relaxed acquire release acq_rel seq_cst",
        "lane wave work_group agent system",
        rgcn_ir::Op::ALL
            .iter()
            .map(|op| op.name())
            .collect::<Vec<_>>()
            .join(" ")
            .leak(),
    ]
});

fuzz_target!(|input: &[u8]| {
    if rgcn_ir::text::is_rir(input) {
        drop(rgcn_fuzz::compile(input));
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    mutate(data, size, max_size, seed, &*KINDS)
});
