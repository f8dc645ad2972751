; Changes of the floating-point mode. tests/support/meaning.rs explains the comments.

;;; equal sums of constants are neither folded nor shared across a change of rounding
; EXPECT: 0x3f800000 0x3f800001 0x3f7fffff 0x80000000 0x3f800000
; NOT LLVM: it folds and moves plain operations whatever the mode
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %nearest = fadd float 1.0, 0x3E10000000000000
  call void @llvm.set.rounding(i32 2)
  %up = fadd float 1.0, 0x3E10000000000000
  call void @llvm.set.rounding(i32 3)
  %down = fsub float 1.0, 0x3E10000000000000
  %zero = fadd float 0.0, -0.0
  call void @llvm.set.rounding(i32 1)
  %again = fadd float 1.0, 0x3E10000000000000
  %p0 = getelementptr i32, ptr addrspace(1) %out, i32 0
  store float %nearest, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store float %up, ptr addrspace(1) %p1
  %p2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store float %down, ptr addrspace(1) %p2
  %p3 = getelementptr i32, ptr addrspace(1) %out, i32 3
  store float %zero, ptr addrspace(1) %p3
  %p4 = getelementptr i32, ptr addrspace(1) %out, i32 4
  store float %again, ptr addrspace(1) %p4
  ret void
}

;;; a sum neither leaves a loop that changes the rounding nor sinks to its user
; EXPECT: 0x3f800001 0
; NOT LLVM: it folds and moves plain operations whatever the mode
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
entry:
  %count = load volatile i32, ptr addrspace(1) %out
  br label %loop
loop:
  %round = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @llvm.amdgcn.s.setreg(i32 2049, i32 1)
  %up = fadd float 1.0, 0x3E10000000000000
  call void @llvm.amdgcn.s.setreg(i32 2049, i32 0)
  %next = add i32 %round, 1
  %more = icmp ult i32 %round, %count
  br i1 %more, label %loop, label %done
done:
  %p0 = getelementptr i32, ptr addrspace(1) %out, i32 0
  store float %up, ptr addrspace(1) %p0
  ret void
}

;;; a callee changes the rounding for its caller, and computes in its caller's
; EXPECT: 0x3f800001 0x3f800001 2
; NOT LLVM: it folds and moves plain operations whatever the mode
define internal void @round_up() noinline {
  call void @llvm.set.rounding(i32 2)
  ret void
}
define internal float @sum() noinline {
  %sum = fadd float 1.0, 0x3E10000000000000
  ret float %sum
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @round_up()
  %own = fadd float 1.0, 0x3E10000000000000
  %theirs = call float @sum()
  %mode = call i32 @llvm.get.rounding()
  %p0 = getelementptr i32, ptr addrspace(1) %out, i32 0
  store float %own, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store float %theirs, ptr addrspace(1) %p1
  %p2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %mode, ptr addrspace(1) %p2
  ret void
}

;;; a division in a kernel that flushes gives back the denormal mode that it found
; EXPECT: 0x3eaaaaab 0x00000002
; NOT LLVM: it folds and moves plain operations whatever the mode
define amdgpu_kernel void @k(ptr addrspace(1) %out) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  call void @llvm.amdgcn.s.setreg(i32 2305, i32 3)
  %third = fdiv float 1.0, 3.0
  %tiny = fadd float 0x36A0000000000000, 0x36A0000000000000
  %p0 = getelementptr i32, ptr addrspace(1) %out, i32 0
  store float %third, ptr addrspace(1) %p0
  %p1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store float %tiny, ptr addrspace(1) %p1
  ret void
}

;;; a constrained sum obeys the rounding that another object has set
; EXPECT: 0x3f800001
; OBJECT
define float @sum() strictfp {
  %sum = call float @llvm.experimental.constrained.fadd.f32(float 1.0, float 0x3E10000000000000, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  ret float %sum
}
; OBJECT
declare float @sum()
define amdgpu_kernel void @k(ptr addrspace(1) %out) strictfp {
  call void @llvm.set.rounding(i32 2) strictfp
  %sum = call float @sum() strictfp
  %p0 = getelementptr i32, ptr addrspace(1) %out, i32 0
  store float %sum, ptr addrspace(1) %p0
  ret void
}
