; C = A * B for square matrices of side %n, with one element of C for each work-item, in groups of 16 by 16.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @sgemm(ptr addrspace(1) noalias %c, ptr addrspace(1) noalias %a, ptr addrspace(1) noalias %b, i32 %n) {
entry:
  %group.x = call i32 @llvm.amdgcn.workgroup.id.x()
  %group.y = call i32 @llvm.amdgcn.workgroup.id.y()
  %item.x = call i32 @llvm.amdgcn.workitem.id.x()
  %item.y = call i32 @llvm.amdgcn.workitem.id.y()
  %left = shl i32 %group.x, 4
  %top = shl i32 %group.y, 4
  %column = add i32 %left, %item.x
  %row = add i32 %top, %item.y
  %row.start = mul i32 %row, %n
  br label %loop

loop:
  %k = phi i32 [ 0, %entry ], [ %k.next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %sum.next, %loop ]
  %a.index = add i32 %row.start, %k
  %b.row = mul i32 %k, %n
  %b.index = add i32 %b.row, %column
  %a.slot = getelementptr inbounds float, ptr addrspace(1) %a, i32 %a.index
  %b.slot = getelementptr inbounds float, ptr addrspace(1) %b, i32 %b.index
  %a.value = load float, ptr addrspace(1) %a.slot
  %b.value = load float, ptr addrspace(1) %b.slot
  %sum.next = call float @llvm.fma.f32(float %a.value, float %b.value, float %sum)
  %k.next = add i32 %k, 1
  %more = icmp ult i32 %k.next, %n
  br i1 %more, label %loop, label %done

done:
  %c.index = add i32 %row.start, %column
  %c.slot = getelementptr inbounds float, ptr addrspace(1) %c, i32 %c.index
  store float %sum.next, ptr addrspace(1) %c.slot
  ret void
}

declare i32 @llvm.amdgcn.workgroup.id.x()
declare i32 @llvm.amdgcn.workgroup.id.y()
declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.workitem.id.y()
declare float @llvm.fma.f32(float, float, float)
