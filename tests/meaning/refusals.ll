;;; what is refused does not matter where it is not reached
; NOT LLVM: it compiles all that it is given
; EXPECT: 1
@local = internal thread_local addrspace(1) global i32 0
define internal void @f() naked "amdgpu-future" prefix i32 1 {
  unreachable
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) %out
  ret void
}

;;; hints, and what other targets read, are harmless
; EXPECT: 1
declare i32 @unwinder(...)
define amdgpu_kernel void @k(ptr addrspace(1) %out) cold nounwind null_pointer_is_valid strictfp "amdgpu-num-vgpr"="32" "amdgpu-ieee"="true" "frame-pointer"="all" "future"="1" personality ptr @unwinder {
  call void @llvm.assume(i1 true) strictfp [ "align"(ptr addrspace(1) %out, i64 4) ]
  store i32 1, ptr addrspace(1) %out, !future !1
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"future", i32 1}
!1 = !{}

;;; a keyword that is not known
; TEXT ONLY: it is from a later release
; ERROR: the attribute `future` is not supported
define amdgpu_kernel void @k(ptr addrspace(1) %out) future {
  ret void
}

;;; the same on a parameter
; TEXT ONLY: it is from a later release
; ERROR: the attribute `future` is not supported
define amdgpu_kernel void @k(ptr addrspace(1) future %out) {
  ret void
}

;;; "amdgpu-future"
; ERROR: "amdgpu-future"
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-future" {
  ret void
}

;;; "amdgpu-dx10-clamp"="false"
; ERROR: "amdgpu-dx10-clamp"="false"
; HARMLESS ON GFX12: it has no such mode.
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-dx10-clamp"="false" {
  ret void
}

;;; "amdgpu-gds-size"="16"
; ERROR: "amdgpu-gds-size"="16"
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-gds-size"="16" {
  ret void
}

;;; "amdgpu-32bit-address-high-bits"="0xffff8000"
; ERROR: "amdgpu-32bit-address-high-bits"="0xffff8000"
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-32bit-address-high-bits"="0xffff8000" {
  ret void
}

;;; "amdgpu-dynamic-vgpr-block-size"="16"
; ERROR: "amdgpu-dynamic-vgpr-block-size"="16"
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-dynamic-vgpr-block-size"="16" {
  ret void
}

;;; "amdgpu-implicitarg-num-bytes"="512"
; ERROR: "amdgpu-implicitarg-num-bytes"="512"
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-implicitarg-num-bytes"="512" {
  ret void
}

;;; "instrument-function-entry-inlined"="mcount"
; ERROR: "instrument-function-entry-inlined"="mcount"
define amdgpu_kernel void @k(ptr addrspace(1) %out) "instrument-function-entry-inlined"="mcount" {
  ret void
}

;;; "denormal-fp-math"="ieee,positive-zero"
; ERROR: `positive-zero` is not supported for inputs
define amdgpu_kernel void @k(ptr addrspace(1) %out) "denormal-fp-math"="ieee,positive-zero" {
  ret void
}

;;; naked
; ERROR: the attribute `naked`
define internal void @f() naked {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @f()
  ret void
}

;;; returns_twice
; ERROR: the attribute `returns_twice`
define internal void @f() returns_twice {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @f()
  ret void
}

;;; prefix i32 7
; ERROR: `prefix` data on `@f`
define internal void @f() prefix i32 7 {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @f()
  ret void
}

;;; prologue i32 7
; ERROR: `prologue` data on `@f`
define internal void @f() prologue i32 7 {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @f()
  ret void
}

;;; gc "shadow-stack"
; ERROR: `gc` on `@f`
define internal void @f() gc "shadow-stack" {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @f()
  ret void
}

;;; !kcfi_type !{i32 7}
; ERROR: `!kcfi_type`
define internal void @f() !kcfi_type !{i32 7} {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @f()
  ret void
}

;;; ptr addrspace(5) inalloca(i32) %p
; ERROR: the attribute `inalloca`
define internal void @f(ptr addrspace(5) inalloca(i32) %p) {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @f(ptr addrspace(5) inalloca(i32) null)
  ret void
}

;;; a hidden argument among the explicit ones
; ERROR: amdgpu-hidden-argument
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 inreg "amdgpu-hidden-argument" %count) {
  ret void
}

;;; a handler for traps
; ERROR: trap-func-name
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @llvm.trap() "trap-func-name"="on_trap"
  ret void
}

;;; an operand bundle
; ERROR: the operand bundle `"deopt"`
define internal void @f() {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @f() [ "deopt"(i32 1) ]
  ret void
}

;;; a thread-local variable
; ERROR: `thread_local` on `@local`
@local = internal thread_local addrspace(1) global i32 0
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) @local
  ret void
}

;;; an ifunc
; ERROR: `ifunc` is not supported
@f = ifunc void (), ptr @choose
define internal ptr @choose() {
  ret ptr null
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}

;;; assembly in the module
; ERROR: `module asm` is not supported
module asm "s_nop 0"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}

;;; a module flag that is not known
; ERROR: the module flag `amdgpu.future`
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdgpu.future", i32 1}

;;; a later code object version
; ERROR: code object version 7
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 700}

;;; the hidden arguments of version 4
; ERROR: a code object version before 5
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %v = load i32, ptr addrspace(4) %hidden
  store i32 %v, ptr addrspace(1) %out
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 400}

;;; version 4 without them
; EXPECT: 1
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) %out
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 400}

;;; the hidden arguments of Mesa
; ERROR: another runtime than `amdhsa`
target triple = "amdgcn-mesa-mesa3d"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %v = load i32, ptr addrspace(4) %hidden
  store i32 %v, ptr addrspace(1) %out
  ret void
}

;;; a big-endian layout
; ERROR: must be little-endian
target datalayout = "E"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}

;;; a layout with other offsets
; ERROR: numbers aligned as on AMDGPU
target datalayout = "e-i64:32"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}

;;; a layout with private memory at 0
; ERROR: `--address-spaces spir`
target datalayout = "e-p:32:32-p1:64:64"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}

;;; a function for kernels of any denormal mode
; ERROR: the denormal mode `dynamic`
; OBJECT
define float @third(float %x) "denormal-fp-math"="dynamic" {
  %y = fdiv float %x, 3.0
  ret float %y
}
