define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n, i64 %m) {
  %a = call i32 asm "v_xor_b32 $0, $1, $2", "=v,s,v"(i32 %n, i32 7)
  %b = call i64 asm sideeffect "s_not_b64 $0, $1", "=&s,s,~{scc},~{v3}"(i64 %m)
  %c = call i32 asm "; nothing", "={v1},0,~{memory}"(i32 %a)
  store volatile i32 %c, ptr addrspace(1) %out
  store i64 %b, ptr addrspace(1) %out
  ret void
}
