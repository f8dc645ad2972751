; Each work-group of 256 adds up its share of `in` through LDS, and adds that to `total`.

target triple = "amdgcn-amd-amdhsa"

@partial = internal addrspace(3) global [256 x i32] poison, align 4

define amdgpu_kernel void @reduce(ptr addrspace(1) noalias %total, ptr addrspace(1) noalias readonly %in, i32 %n, i32 %stride) #0 {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %base = shl i32 %group, 8
  %first = or disjoint i32 %base, %item
  br label %gather

gather:
  %i = phi i32 [ %first, %entry ], [ %i.next, %gather.body ]
  %sum = phi i32 [ 0, %entry ], [ %sum.next, %gather.body ]
  %more = icmp ult i32 %i, %n
  br i1 %more, label %gather.body, label %share

gather.body:
  %index = zext i32 %i to i64
  %slot = getelementptr inbounds i32, ptr addrspace(1) %in, i64 %index
  %value = load i32, ptr addrspace(1) %slot, align 4
  %sum.next = add i32 %sum, %value
  %i.next = add i32 %i, %stride
  br label %gather

share:
  %mine = getelementptr inbounds i32, ptr addrspace(3) @partial, i32 %item
  store i32 %sum, ptr addrspace(3) %mine, align 4
  br label %halve

halve:
  %gap = phi i32 [ 128, %share ], [ %gap.next, %halve.end ]
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %active = icmp ult i32 %item, %gap
  br i1 %active, label %halve.add, label %halve.end

halve.add:
  %theirs = getelementptr inbounds i32, ptr addrspace(3) %mine, i32 %gap
  %left = load i32, ptr addrspace(3) %mine, align 4
  %right = load i32, ptr addrspace(3) %theirs, align 4
  %both = add i32 %left, %right
  store i32 %both, ptr addrspace(3) %mine, align 4
  br label %halve.end

halve.end:
  %gap.next = lshr i32 %gap, 1
  %last = icmp eq i32 %gap.next, 0
  br i1 %last, label %finish, label %halve

finish:
  %leader = icmp eq i32 %item, 0
  br i1 %leader, label %publish, label %done

publish:
  %result = load i32, ptr addrspace(3) @partial, align 4
  %old = atomicrmw add ptr addrspace(1) %total, i32 %result syncscope("agent") monotonic, align 4
  br label %done

done:
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
declare i32 @llvm.amdgcn.workgroup.id.x()
declare void @llvm.amdgcn.s.barrier()

attributes #0 = { "amdgpu-flat-work-group-size"="256,256" }
