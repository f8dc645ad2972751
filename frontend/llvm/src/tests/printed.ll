%pair = type { i32, [2 x half] }
@tile = internal addrspace(3) global [64 x float] undef, align 16

define amdgpu_kernel void @k(ptr addrspace(1) noalias noundef readonly align 16 captures(none) %in, float addrspace(1)* writeonly %0, i32 inreg %n) #0 !reqd_work_group_size !3 {
entry:
  %slot = alloca [4 x i32], align 8, addrspace(5)
  %1 = tail call noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x(), !dbg !4
  %2 = zext nneg i32 %1 to i64, !dbg !4
  %a.name.that.is.longer.than.a.chunk = getelementptr inbounds nuw %pair, ptr addrspace(1) %in, i64 %2, i32 1
  %3 = load <2 x half>, ptr addrspace(1) %a.name.that.is.longer.than.a.chunk, align 4, !nontemporal !3, !tbaa !3
  %4 = shufflevector <2 x half> %3, <2 x half> splat (half 0xH3C00), <4 x i32> <i32 0, i32 3, i32 1, i32 2>
  %5 = shufflevector <4 x half> %4, <4 x half> zeroinitializer, <2 x i32> <i32 5, i32 poison>
  %6 = extractelement <2 x half> %5, i64 0
  %7 = fpext half %6 to float
  tail call void @llvm.experimental.noalias.scope.decl(metadata !3)
  br label %8, !dbg !4

8:                                                ; preds = %8, %entry
  %9 = phi float [ %7, %entry ], [ %sum, %8 ]
  %i = phi i32 [-1, %entry], [%next, %8], !dbg !4
  %next = add nuw nsw i32 %i, 123456789
  %10 = fdiv arcp float %9, -2.500000e+00, !fpmath !1
  %11 = call contract float @llvm.fma.f32(float noundef %10, float 0x3FB99999A0000000, float 0.1) #1
  %sum = fneg nsz float %11
  %12 = icmp samesign ult i32 %next, %n
  br i1 %12, label %8, label %after

after:
  %13 = fcmp nnan ult float %sum, 1.0; a comment
  %14 = select i1 %13, i1 true, i1 %12
  %15 = sext i1 %14 to i16
  %16 = insertelement <2 x i16> poison, i16 %15, i32 1
  %17 = bitcast <2 x i16> %16 to i32
  %18 = getelementptr [64 x float], ptr addrspace(3) @tile, i32 0, i32 %17
  store float %sum, ptr addrspace(3) %18
  fence syncscope("workgroup") release, !mmra !2
  call void @llvm.memcpy.p1.p5.i32(ptr addrspace(1) align 8 %0, ptr addrspace(5) align 4 %slot, i32 16, i1 false)
  store ptr null, float addrspace(1)* %0, align 8
  ret void
}

declare noundef i32 @llvm.amdgcn.workitem.id.x() #1

declare void @llvm.memcpy.p1.p5.i32(ptr addrspace(1) writeonly captures(none), ptr addrspace(5) %from, i32, i1 immarg)

attributes #0 = { nounwind "amdgpu-flat-work-group-size"="1,64" "amdgpu-no-heap-ptr" "amdgpu-no-queue-ptr" "uniform-work-group-size"="true" }
attributes #1 = { nounwind memory(none) }

!llvm.ident = !{!2}
!llvm.module.flags = !{!0}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
!1 = !{float 2.500000e+00}
!2 = !{!"amdgpu-synchronize-as", !"local"}
!3 = !{i32 64, i32 1, i32 1}
!4 = distinct !DILocation(line: 1, scope: !0)
