; One of nearly everything. After a change, run: llvm-as-22 sample.ll
target triple = "amdgcn-amd-amdhsa"

%pair = type { i8, <{ i16, i64 }>, [2 x half] }

@table = internal addrspace(4) constant [4 x i32] [i32 10, i32 -20, i32 0, i32 40]
@text = addrspace(1) global [4 x i8] c"a\22b\00", align 8
@link = addrspace(1) externally_initialized global { ptr, i128, %pair } { ptr addrspacecast (ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @text, i64 2) to ptr), i128 -36893488147419103232, %pair zeroinitializer }
@tile = internal addrspace(3) global [64 x float] poison, align 16
@twice = internal alias { i32, i1 } (i32, ptr addrspace(5)), ptr @double

define internal { i32, i1 } @double(i32 %x, ptr addrspace(5) byval(%pair) align 4 %copy) {
  store i8 1, ptr addrspace(5) %copy
  %sum = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %x, i32 %x)
  ret { i32, i1 } %sum
}

define amdgpu_kernel void @sample(ptr addrspace(1) noalias align 16 %out, ptr addrspace(4) byref(%pair) %in, i1 %flag, <3 x i16> %shorts) #0 !reqd_work_group_size !1 {
entry:
  %slot = alloca %pair, addrspace(5)
  call void @llvm.memcpy.p5.p4.i64(ptr addrspace(5) align 4 %slot, ptr addrspace(4) align 2 %in, i64 16, i1 false)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %head

exit:
  %lane = extractelement <4 x float> %scaled, i32 %id
  %ratio = fdiv nsz arcp float %lane, 0x3FB99999A0000000, !fpmath !2
  %old = atomicrmw fadd ptr addrspace(3) @tile, float %ratio syncscope("workgroup") monotonic
  fence syncscope("agent") release, !mmra !3
  %swap = cmpxchg volatile ptr addrspace(1) %out, i64 0, i64 -9223372036854775808 syncscope("agent-one-as") release acquire
  %swapped = extractvalue { i64, i1 } %swap, 1
  %negated = fneg float %old
  %chosen = select i1 %swapped, float %negated, float 1.5
  store atomic float %chosen, ptr addrspace(1) %out seq_cst, align 4
  call void asm sideeffect "; nothing", "~{memory}"()
  ret void

head:
  %i = phi i32 [ 0, %entry ], [ %next, %body ], [ %i, %head ]
  %acc = phi <4 x float> [ <float 1.0, float undef, float 0.0, float 2.0>, %entry ], [ %scaled, %body ], [ %acc, %head ]
  %scaled = fmul contract <4 x float> %acc, splat (float 3.0)
  switch i32 %i, label %body [ i32 7, label %exit
                               i32 -1, label %head ]

body:
  %at = getelementptr inbounds nuw [4 x i32], ptr addrspace(4) @table, i64 0, i32 %i
  %entry.value = load i32, ptr addrspace(4) %at, !nontemporal !4
  %both = call { i32, i1 } @twice(i32 %entry.value, ptr addrspace(5) byval(%pair) align 4 %slot)
  %doubled = extractvalue { i32, i1 } %both, 0
  %wide = zext nneg i32 %doubled to i96
  %shifted = lshr exact i96 %wide, 3
  %mixed = shufflevector <3 x i16> %shorts, <3 x i16> zeroinitializer, <6 x i32> <i32 2, i32 poison, i32 4, i32 0, i32 1, i32 1>
  %bits = bitcast <6 x i16> %mixed to i96
  %joined = or disjoint i96 %bits, %shifted
  %frozen = freeze i96 %joined
  store i96 %frozen, ptr addrspace(1) %out, align 16
  %next = add nuw nsw i32 %i, 1
  %more = icmp ult i32 %next, 4
  %again = and i1 %more, %flag
  br i1 %again, label %head, label %exit
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare { i32, i1 } @llvm.uadd.with.overflow.i32(i32, i32)
declare void @llvm.memcpy.p5.p4.i64(ptr addrspace(5), ptr addrspace(4), i64, i1)

attributes #0 = { nounwind "amdgpu-flat-work-group-size"="1,64" "denormal-fp-math-f32"="preserve-sign,preserve-sign" }

!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
!1 = !{i32 64, i32 1, i32 1}
!2 = !{float 2.5}
!3 = !{!"amdgpu-synchronize-as", !"local"}
!4 = !{i32 1}
