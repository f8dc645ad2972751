; Halves an image with a sampler. In OpenCL C it is:
;
;   kernel void shrink(read_only image2d_t from, write_only image2d_t to, sampler_t how) {
;       int2 at = (int2)(get_global_id(0), get_global_id(1));
;       write_imagef(to, at, read_imagef(from, how, 2 * convert_float2(at) + 1));
;   }

declare i64 @_Z13get_global_idj(i32)
declare <4 x float> @_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_f(ptr addrspace(4), ptr addrspace(4), <2 x float>)
declare void @_Z12write_imagef14ocl_image2d_woDv2_iDv4_f(ptr addrspace(4), <2 x i32>, <4 x float>)

define amdgpu_kernel void @shrink(ptr addrspace(4) %from, ptr addrspace(4) %to, ptr addrspace(4) %how)
    !kernel_arg_base_type !0 !kernel_arg_access_qual !1 {
  %x = call i64 @_Z13get_global_idj(i32 0)
  %y = call i64 @_Z13get_global_idj(i32 1)
  %first = insertelement <2 x i64> poison, i64 %x, i32 0
  %both = insertelement <2 x i64> %first, i64 %y, i32 1
  %at = trunc <2 x i64> %both to <2 x i32>
  %real = sitofp <2 x i32> %at to <2 x float>
  %middle = call <2 x float> @llvm.fmuladd(<2 x float> %real, <2 x float> splat (float 2.0), <2 x float> splat (float 1.0))
  %texel = call <4 x float> @_Z11read_imagef14ocl_image2d_ro11ocl_samplerDv2_f(ptr addrspace(4) %from, ptr addrspace(4) %how, <2 x float> %middle)
  call void @_Z12write_imagef14ocl_image2d_woDv2_iDv4_f(ptr addrspace(4) %to, <2 x i32> %at, <4 x float> %texel)
  ret void
}

!0 = !{!"image2d_t", !"image2d_t", !"sampler_t"}
!1 = !{!"read_only", !"write_only", !"none"}
