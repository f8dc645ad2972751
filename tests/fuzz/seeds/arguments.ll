define { i64, float } @mix(ptr addrspace(5) byval([4 x i32]) %copy, i16 signext %a, i32 inreg %b, <3 x half> %c, i1 %d, <33 x i32> %e) noinline {
  %first = load i64, ptr addrspace(5) %copy
  %lane = extractelement <3 x half> %c, i32 %b
  %wide = fpext half %lane to float
  %last = extractelement <33 x i32> %e, i16 %a
  %long = zext i32 %last to i64
  %chosen = select i1 %d, i64 %first, i64 %long
  %half = insertvalue { i64, float } poison, i64 %chosen, 0
  %pair = insertvalue { i64, float } %half, float %wide, 1
  ret { i64, float } %pair
}

define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n, <3 x half> %c) {
  %slot = alloca [4 x i32], addrspace(5)
  store i32 %n, ptr addrspace(5) %slot
  %e = load <33 x i32>, ptr addrspace(1) %out
  %d = icmp eq i32 %n, 3
  %pair = call { i64, float } @mix(ptr addrspace(5) byval([4 x i32]) %slot, i16 signext 3, i32 inreg %n, <3 x half> %c, i1 %d, <33 x i32> %e)
  store { i64, float } %pair, ptr addrspace(1) %out
  ret void
}
