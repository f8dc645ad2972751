; Counts each number's Collatz steps, up to `limit`, and writes the count modulo `modulus`. Lanes leave the
; loop at different times and by different exits.

target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @collatz(ptr addrspace(1) noalias %steps, ptr addrspace(1) noalias readonly %starts, i32 %limit, i32 %modulus) {
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %start.slot = getelementptr inbounds i64, ptr addrspace(1) %starts, i32 %item
  %start = load i64, ptr addrspace(1) %start.slot, align 8
  br label %loop

loop:
  %n = phi i64 [ %start, %entry ], [ %n.next, %step ]
  %count = phi i32 [ 0, %entry ], [ %count.next, %step ]
  %arrived = icmp eq i64 %n, 1
  br i1 %arrived, label %finish, label %choose

choose:
  %is.odd = trunc i64 %n to i1
  br i1 %is.odd, label %odd, label %even

odd:
  %tripled = mul i64 %n, 3
  %raised = add i64 %tripled, 1
  br label %step

even:
  %halved = lshr exact i64 %n, 1
  br label %step

step:
  %n.next = phi i64 [ %raised, %odd ], [ %halved, %even ]
  %count.next = add nuw i32 %count, 1
  %tired = icmp eq i32 %count.next, %limit
  br i1 %tired, label %finish, label %loop

finish:
  %taken = phi i32 [ %count, %loop ], [ %limit, %step ]
  %result = urem i32 %taken, %modulus
  %slot = getelementptr inbounds i32, ptr addrspace(1) %steps, i32 %item
  store i32 %result, ptr addrspace(1) %slot, align 4
  ret void
}

declare i32 @llvm.amdgcn.workitem.id.x()
