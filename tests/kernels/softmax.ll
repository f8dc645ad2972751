; A softmax of each work-item's row of 16. The row waits in a private array between the passes.

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @softmax(ptr addrspace(1) noalias %out, ptr addrspace(1) noalias readonly %in) {
entry:
  %row = alloca [16 x float], align 4, addrspace(5)
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %source = getelementptr inbounds [16 x float], ptr addrspace(1) %in, i32 %item
  %target = getelementptr inbounds [16 x float], ptr addrspace(1) %out, i32 %item
  br label %peak

peak:
  %i = phi i32 [ 0, %entry ], [ %i.next, %peak ]
  %top = phi float [ 0xFFF0000000000000, %entry ], [ %top.next, %peak ]
  %in.i = getelementptr inbounds float, ptr addrspace(1) %source, i32 %i
  %row.i = getelementptr inbounds float, ptr addrspace(5) %row, i32 %i
  %x = load float, ptr addrspace(1) %in.i, align 4
  store float %x, ptr addrspace(5) %row.i, align 4
  %top.next = call float @llvm.maxnum.f32(float %top, float %x)
  %i.next = add nuw nsw i32 %i, 1
  %i.more = icmp ult i32 %i.next, 16
  br i1 %i.more, label %peak, label %raise

raise:
  %j = phi i32 [ 0, %peak ], [ %j.next, %raise ]
  %sum = phi float [ 0.0, %peak ], [ %sum.next, %raise ]
  %row.j = getelementptr inbounds float, ptr addrspace(5) %row, i32 %j
  %y = load float, ptr addrspace(5) %row.j, align 4
  %below = fsub float %y, %top.next
  %weight = call float @llvm.exp.f32(float %below)
  store float %weight, ptr addrspace(5) %row.j, align 4
  %sum.next = fadd float %sum, %weight
  %j.next = add nuw nsw i32 %j, 1
  %j.more = icmp ult i32 %j.next, 16
  br i1 %j.more, label %raise, label %scale

scale:
  %k = phi i32 [ 0, %raise ], [ %k.next, %scale ]
  %row.k = getelementptr inbounds float, ptr addrspace(5) %row, i32 %k
  %out.k = getelementptr inbounds float, ptr addrspace(1) %target, i32 %k
  %z = load float, ptr addrspace(5) %row.k, align 4
  %share = fdiv float %z, %sum.next
  store float %share, ptr addrspace(1) %out.k, align 4
  %k.next = add nuw nsw i32 %k, 1
  %k.more = icmp ult i32 %k.next, 16
  br i1 %k.more, label %scale, label %done

done:
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare float @llvm.maxnum.f32(float, float)
declare float @llvm.exp.f32(float)
