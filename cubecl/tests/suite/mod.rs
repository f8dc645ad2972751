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

    /// Leaves out `test_quantized_per_tensor_fp4`. It expects 1.5 times 3.4 as computed in `f64`,
    /// and its kernel multiplies by 3.4 in `f32`, which gives the next number.
    #[test]
    fn quantized_view() {
        use cubecl_common::quant::scheme::{QuantScheme, QuantValue, ScaleDtype};
        use cubecl_std::tests::view::quantized::*;
        let client = || TestRuntime::client(&Default::default());
        for vector_size in [1, 2] {
            test_quantized_per_tensor_int::<TestRuntime, f32>(client(), vector_size);
        }
        let scheme = QuantScheme::default().with_value(QuantValue::Q4F);
        let in_blocks = scheme.per_block([8], ScaleDtype::F32);
        let per_tensor = [scheme, in_blocks].map(|it| it.per_tensor(ScaleDtype::F32));
        for scheme in per_tensor.into_iter().chain([in_blocks]) {
            test_quantized_whole_scale::<TestRuntime, f32>(client(), scheme);
        }
        test_quantized_global_scale::<TestRuntime, f32>(client());
        test_quantized_lookup::<TestRuntime, f32>(client());
        test_quantized_two_level_int::<TestRuntime, f32>(client());
        test_quantized_two_level_ue4m3::<TestRuntime, f32>(client());
        test_quantized_two_level_narrow_float::<TestRuntime>(client());
    }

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
