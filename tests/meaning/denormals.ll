;;; only results are flushed
; EXPECT: 0x05000000 0
@values = protected addrspace(1) global [2 x i32] [i32 64, i32 8388608]
define amdgpu_kernel void @k(ptr addrspace(1) %out) "denormal-fp-math"="preserve-sign,ieee" {
  %tiny = load float, ptr addrspace(1) @values
  %least = load float, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @values, i64 1)
  %from_denormal = fmul float %tiny, 0x4190000000000000
  %to_denormal = fmul float %least, 0.5
  store float %from_denormal, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store float %to_denormal, ptr addrspace(1) %out1
  ret void
}

;;; only inputs are flushed
; EXPECT: 0 0x00400000
@values = protected addrspace(1) global [2 x i32] [i32 64, i32 8388608]
define amdgpu_kernel void @k(ptr addrspace(1) %out) "denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="ieee,preserve-sign" {
  %tiny = load float, ptr addrspace(1) @values
  %least = load float, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @values, i64 1)
  %from_denormal = fmul float %tiny, 0x4190000000000000
  %to_denormal = fmul float %least, 0.5
  store float %from_denormal, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store float %to_denormal, ptr addrspace(1) %out1
  ret void
}

;;; a kernel that leaves the mode open keeps them, and so may one that allows positive zeros
; EXPECT: 0x05000000 0x00400000
@values = protected addrspace(1) global [2 x i32] [i32 64, i32 8388608]
define amdgpu_kernel void @k(ptr addrspace(1) %out) "denormal-fp-math"="positive-zero,dynamic" {
  %tiny = load float, ptr addrspace(1) @values
  %least = load float, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @values, i64 1)
  %from_denormal = fmul float %tiny, 0x4190000000000000
  %to_denormal = fmul float %least, 0.5
  store float %from_denormal, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store float %to_denormal, ptr addrspace(1) %out1
  ret void
}

;;; the later spelling
; TEXT ONLY: it is from a later release
; EXPECT: 0 0x00400000
@values = protected addrspace(1) global [2 x i32] [i32 64, i32 8388608]
define amdgpu_kernel void @k(ptr addrspace(1) %out) denormal_fpenv(preservesign, float: ieee|preservesign) {
  %tiny = load float, ptr addrspace(1) @values
  %least = load float, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @values, i64 1)
  %from_denormal = fmul float %tiny, 0x4190000000000000
  %to_denormal = fmul float %least, 0.5
  store float %from_denormal, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store float %to_denormal, ptr addrspace(1) %out1
  ret void
}
