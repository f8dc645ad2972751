@table = internal addrspace(4) constant [2 x ptr] [ptr @count, ptr @scale]
@tile = internal addrspace(3) global [64 x i32] undef

define internal i32 @count(i32 %n) noinline {
entry:
  %done = icmp slt i32 %n, 2
  br i1 %done, label %end, label %more
more:
  %less = sub i32 %n, 1
  %deeper = call i32 @count(i32 %less)
  %sum = add i32 %deeper, %n
  br label %end
end:
  %result = phi i32 [ %n, %entry ], [ %sum, %more ]
  ret i32 %result
}

define internal i32 @scale(i32 %n) noinline {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %slot = alloca i32, i32 %n, align 4, addrspace(5)
  store volatile i32 %id, ptr addrspace(5) %slot
  %old = atomicrmw add ptr addrspace(3) @tile, i32 %id monotonic
  ret i32 %old
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr ptr, ptr addrspace(4) @table, i32 %id
  %callee = load ptr, ptr addrspace(4) %place
  %a = call i32 %callee(i32 %n)
  %b = call i32 @count(i32 %a)
  store i32 %b, ptr addrspace(1) %out
  ret void
}
