//! CubeCL's own tests, for the `TestRuntime` of the file that includes this one.

use super::TestRuntime;
use half::{bf16, f16};

cubecl_core::testgen_all!(
    f32: [f16, bf16, f32, f64],
    i32: [i8, i16, i32, i64],
    u32: [u8, u16, u32, u64]
);
cubecl_core::testgen_launch_dynamic_count!();
cubecl_core::testgen_complex_core!();
cubecl_core::testgen_complex_compare!();
cubecl_core::testgen_complex_math!();
cubecl_core::testgen_complex_validation!();

mod standard_library {
    use super::*;

    cubecl_std::testgen_erased!();
    cubecl_std::testgen_event!();
    cubecl_std::testgen_fp4!();
    cubecl_std::testgen_round!();
    cubecl_std::testgen_tensor_identity!([f16, f32, u32]);
    cubecl_std::testgen_tensor_into_contiguous!();
    cubecl_std::testgen_trigonometry!();

    /// Leaves out `run_test_write_shared_memory`, whose kernel reads past its shared array.
    #[test]
    fn reinterpret_slice() {
        use cubecl_std::tests::reinterpret_slice::*;
        let client = TestRuntime::client(&Default::default());
        for vector_size in [1, 2, 4] {
            run_test_read_global::<TestRuntime>(client.clone(), vector_size);
            run_test_write_global::<TestRuntime>(client.clone(), vector_size);
        }
        run_test_read_shared_memory::<TestRuntime>(client);
    }
}

// Their launches are too large for an unoptimised simulator.
#[cfg(not(debug_assertions))]
mod profiling {
    cubecl_core::testgen_profiling!();
    cubecl_core::testgen_profiling_nested!();
}
