//! The kernels whose seeded launches have no one right result, and on which the two compilers do
//! differ.
//!
//! The interpreter shares rgcn's reader, so its verdict alone excuses nothing: a reader that lost a
//! store would make the interpreter fault, or find a value undefined. Each reason here comes from
//! the kernel's own text.

const KERNELS: [(&str, &str); 10] = [
    (
        "indexes an array in private memory at random, past its end or where nothing was stored",
        "mova_same_clause high_alignment no_replace_inbounds_gep short_array char_array no_overlap i32_array_array \
         i64_array_array atomicrmw_private cmpxchg_private promote_alloca_size_256 char_array_array \
         test_private_array_ptr_calc private_elt_size_v4i32 private_elt_size_v8i32 private_elt_size_i64 \
         private_elt_size_f64 private_elt_size_v2i64 vector_read vector_write vector_read_with_local_arg",
    ),
    (
        "reads private memory that it has not written",
        "direct_loop float4_alloca_load4 half4_alloca_load4 short4_alloca_load4",
    ),
    (
        "stores 45 bits, and so three of padding",
        "udiv_v3i15 sdiv_v3i15",
    ),
    (
        "takes a buffer descriptor of random bits",
        "add_i32_uniform sub_i32_uniform add_i32_constant sub_i32_constant add_i32_varying_vdata sub_i32_varying_vdata",
    ),
    (
        "reaches `unreachable` from its third work-item on",
        "switch_unreachable_default",
    ),
    (
        "has all work-items store to one address",
        "dpp_combine_sequence dpp_combine_sequence_negative",
    ),
    (
        "computes with `undef`",
        "test_mul_legacy_undef0_f32 test_mul_legacy_undef1_f32 v_fract_undef_f32 rsq_clamp_undef_f32 spam",
    ),
    (
        "loads or stores through `undef`",
        "div_arcp_2_x_pat_f32 div_arcp_k_x_pat_f32 div_arcp_neg_k_x_pat_f32 one_non_inline_constant \
         v_test_safe_med3_f32_pat0_multi_use0 v_test_safe_med3_f32_pat0_multi_use1 v_test_safe_med3_f32_pat0_multi_use2 \
         fneg_multi_use_fpext_f16_to_f32 fneg_multi_foldable_use_fpext_f16_to_f32 fabs_multi_use_fpext_f16_to_f32 \
         fabs_multi_foldable_use_fpext_f16_to_f32 fabs_fneg_multi_use_fpext_f16_to_f32 \
         fabs_fneg_multi_foldable_use_fpext_f16_to_f32",
    ),
    (
        "copies 32 bytes from a constant of 16",
        "test_memcpy_const_string_align1",
    ),
    ("stores through a null pointer", "select_null_rhs"),
];

pub fn is_known(kernel: &str) -> bool {
    KERNELS
        .iter()
        .any(|(_reason, names)| names.split(' ').any(|name| name == kernel))
}
