;;; variables in LDS lie where the module has put them
; NOT LLVM: it takes no mix of placed and free variables
; EXPECT: 1 2 3
@low = internal addrspace(3) global [2 x i32] poison, align 4, !absolute_symbol !0
@high = internal addrspace(3) global i32 poison, align 32, !absolute_symbol !1
@free = internal addrspace(3) global i32 poison, align 64
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 2, ptr addrspace(3) @high
  store i32 1, ptr addrspace(3) @low
  store i32 3, ptr addrspace(3) @free
  %a = load i32, ptr addrspace(3) null
  %b = load i32, ptr addrspace(3) inttoptr (i32 32 to ptr addrspace(3))
  %c = load volatile i32, ptr addrspace(3) @free
  store i32 %a, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %b, ptr addrspace(1) %out1
  %out2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %c, ptr addrspace(1) %out2
  ret void
}
!0 = !{i32 0, i32 1}
!1 = !{i32 32, i32 33}

;;; also for a function that is called
; NOT LLVM: it takes no mix of placed and free variables
; EXPECT: 1 2 3
@low = internal addrspace(3) global [2 x i32] poison, align 4, !absolute_symbol !0
@high = internal addrspace(3) global i32 poison, align 32, !absolute_symbol !1
@free = internal addrspace(3) global i32 poison, align 64
define internal void @fill() noinline {
  store i32 2, ptr addrspace(3) @high
  store i32 3, ptr addrspace(3) @free
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(3) @low
  call void @fill()
  %a = load i32, ptr addrspace(3) null
  %b = load i32, ptr addrspace(3) inttoptr (i32 32 to ptr addrspace(3))
  %c = load i32, ptr addrspace(3) @free
  store i32 %a, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %b, ptr addrspace(1) %out1
  %out2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %c, ptr addrspace(1) %out2
  ret void
}
!0 = !{i32 0, i32 1}
!1 = !{i32 32, i32 33}

;;; placed variables may overlap
; NOT LLVM: it takes them to be apart
; EXPECT: 2
@one = internal addrspace(3) global i32 poison, !absolute_symbol !0
@two = internal addrspace(3) global i32 poison, !absolute_symbol !0
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(3) @one
  store i32 2, ptr addrspace(3) @two
  %v = load i32, ptr addrspace(3) @one
  store i32 %v, ptr addrspace(1) %out
  ret void
}
!0 = !{i32 8, i32 9}

;;; a kernel gets the LDS that it reserves
; EXPECT: 7 256
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-lds-size"="256" {
  store volatile i32 7, ptr addrspace(3) inttoptr (i32 252 to ptr addrspace(3))
  %v = load volatile i32, ptr addrspace(3) inttoptr (i32 252 to ptr addrspace(3))
  %size = call i32 @llvm.amdgcn.groupstaticsize()
  store i32 %v, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %size, ptr addrspace(1) %out1
  ret void
}

;;; dynamic LDS cannot start elsewhere
; ERROR: `rest` has the address 8
@rest = external addrspace(3) global [0 x i32], align 4, !absolute_symbol !0
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-lds-size"="16" {
  store i32 1, ptr addrspace(3) @rest
  ret void
}
!0 = !{i32 8, i32 9}

;;; a range of addresses
; ERROR: `!absolute_symbol` that is not one address
@tile = internal addrspace(3) global i32 poison, !absolute_symbol !0
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(3) @tile
  ret void
}
!0 = !{i32 0, i32 64}

;;; an address in global memory
; ERROR: it is not in LDS
@port = external addrspace(1) global i32, !absolute_symbol !0
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) @port
  ret void
}
!0 = !{i64 4096, i64 4097}

;;; objects may have the same kernel in a comdat
; NOT LLVM: it leaves the descriptor out of the group
; EXPECT: 3
; OBJECT
$k = comdat any
define amdgpu_kernel void @k(ptr addrspace(1) %out) comdat {
  store i32 3, ptr addrspace(1) %out
  ret void
}
; OBJECT
$k = comdat any
define amdgpu_kernel void @k(ptr addrspace(1) %out) comdat {
  store i32 3, ptr addrspace(1) %out
  ret void
}

;;; another kind of comdat
; ERROR: a `comdat` other than `any`
$k = comdat largest
define amdgpu_kernel void @k(ptr addrspace(1) %out) comdat {
  ret void
}

;;; a section that nothing acts on
; EXPECT: 4
@value = protected addrspace(1) global i32 4, section ".data.tables"
define amdgpu_kernel void @k(ptr addrspace(1) %out) section ".text.hot" {
  %value = load i32, ptr addrspace(1) @value
  store i32 %value, ptr addrspace(1) %out
  ret void
}

;;; a section that code walks through
; ERROR: `section "entries"` on `@entry`
@entry = internal addrspace(1) global i32 4, section "entries"
@__start_entries = extern_weak addrspace(1) global i32
@llvm.used = appending addrspace(1) global [1 x ptr] [ptr addrspacecast (ptr addrspace(1) @entry to ptr)], section "llvm.metadata"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store ptr addrspace(1) @__start_entries, ptr addrspace(1) %out
  ret void
}

;;; a section that a runtime acts on
; ERROR: `section ".init_array"` on `@hook`
@hook = addrspace(1) global ptr null, section ".init_array"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}

;;; the address of an aligned function
; ERROR: its `align` of more than 4
define internal void @f() align 64 {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store ptr @f, ptr addrspace(1) %out
  ret void
}
