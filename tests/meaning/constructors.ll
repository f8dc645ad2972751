;;; constructors run by priority, and then in the order of the list
; EXPECT: 2413
@digits = protected addrspace(1) global i32 0
@llvm.global_ctors = appending global [4 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @one, ptr null },
  { i32, ptr, ptr } { i32 20, ptr @four, ptr null },
  { i32, ptr, ptr } { i32 3, ptr @two, ptr null },
  { i32, ptr, ptr } { i32 65535, ptr @three, ptr null }]
define internal void @append(i32 %digit) {
  %old = load i32, ptr addrspace(1) @digits
  %tens = mul i32 %old, 10
  %new = add i32 %tens, %digit
  store i32 %new, ptr addrspace(1) @digits
  ret void
}
define internal void @one() {
  call void @append(i32 1)
  ret void
}
define internal void @two() {
  call void @append(i32 2)
  ret void
}
define internal void @three() {
  call void @append(i32 3)
  ret void
}
define internal void @four() {
  call void @append(i32 4)
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %v = load i32, ptr addrspace(1) @digits
  store i32 %v, ptr addrspace(1) %out
  ret void
}

;;; destructors run in the opposite order
; EXPECT: 9312
@saved = protected addrspace(1) global ptr addrspace(1) null
@llvm.global_dtors = appending global [3 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @one, ptr null },
  { i32, ptr, ptr } { i32 7, ptr @two, ptr null },
  { i32, ptr, ptr } { i32 65535, ptr @three, ptr null }]
define internal void @one() {
  %out = load ptr addrspace(1), ptr addrspace(1) @saved
  %old = load i32, ptr addrspace(1) %out
  %tens = mul i32 %old, 10
  %new = add i32 %tens, 1
  store i32 %new, ptr addrspace(1) %out
  ret void
}
define internal void @two() {
  %out = load ptr addrspace(1), ptr addrspace(1) @saved
  %old = load i32, ptr addrspace(1) %out
  %tens = mul i32 %old, 10
  %new = add i32 %tens, 2
  store i32 %new, ptr addrspace(1) %out
  ret void
}
define internal void @three() {
  %out = load ptr addrspace(1), ptr addrspace(1) @saved
  %old = load i32, ptr addrspace(1) %out
  %tens = mul i32 %old, 10
  %new = add i32 %tens, 3
  store i32 %new, ptr addrspace(1) %out
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 9, ptr addrspace(1) %out
  store ptr addrspace(1) %out, ptr addrspace(1) @saved
  ret void
}

;;; a null function ends the list, and a key that is not defined drops its entry
; EXPECT: 1
@digits = protected addrspace(1) global i32 0
@member = external addrspace(1) global i32
@llvm.global_ctors = appending global [4 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 1, ptr @one, ptr null },
  { i32, ptr, ptr } { i32 1, ptr @two, ptr addrspacecast (ptr addrspace(1) @member to ptr) },
  { i32, ptr, ptr } { i32 1, ptr null, ptr null },
  { i32, ptr, ptr } { i32 1, ptr @two, ptr null }]
define internal void @append(i32 %digit) {
  %old = load i32, ptr addrspace(1) @digits
  %tens = mul i32 %old, 10
  %new = add i32 %tens, %digit
  store i32 %new, ptr addrspace(1) @digits
  ret void
}
define internal void @one() {
  call void @append(i32 1)
  ret void
}
define internal void @two() {
  call void @append(i32 2)
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %v = load i32, ptr addrspace(1) @digits
  store i32 %v, ptr addrspace(1) %out
  ret void
}

;;; kernels that a runtime runs
; EXPECT: 56
@digits = protected addrspace(1) global i32 0
@saved = protected addrspace(1) global ptr addrspace(1) null
define internal void @six() {
  %out = load ptr addrspace(1), ptr addrspace(1) @saved
  %old = load i32, ptr addrspace(1) %out
  %tens = mul i32 %old, 10
  %new = add i32 %tens, 6
  store i32 %new, ptr addrspace(1) %out
  ret void
}
define amdgpu_kernel void @set_up() "device-init" {
  store i32 5, ptr addrspace(1) @digits
  ret void
}
define amdgpu_kernel void @tear_down() "device-fini" {
  call void @six()
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %v = load i32, ptr addrspace(1) @digits
  store i32 %v, ptr addrspace(1) %out
  store ptr addrspace(1) %out, ptr addrspace(1) @saved
  ret void
}

;;; such a kernel has no arguments
; ERROR: a runtime passes no arguments
define amdgpu_kernel void @k(ptr addrspace(1) %out) "device-init" {
  ret void
}

;;; a constructor that is not defined
; ERROR: `@missing` is not defined
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 1, ptr @missing, ptr null }]
declare void @missing()
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}

;;; the constructors of two objects interleave
; EXPECT: 1234
; OBJECT
@digits = protected addrspace(1) global i32 0
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 300, ptr @three, ptr null },
  { i32, ptr, ptr } { i32 5, ptr @one, ptr null }]
define internal void @append(i32 %digit) {
  %old = load i32, ptr addrspace(1) @digits
  %tens = mul i32 %old, 10
  %new = add i32 %tens, %digit
  store i32 %new, ptr addrspace(1) @digits
  ret void
}
define internal void @one() {
  call void @append(i32 1)
  ret void
}
define internal void @three() {
  call void @append(i32 3)
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %v = load i32, ptr addrspace(1) @digits
  store i32 %v, ptr addrspace(1) %out
  ret void
}
; OBJECT
@digits = external protected addrspace(1) global i32
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @four, ptr null },
  { i32, ptr, ptr } { i32 40, ptr @two, ptr null }]
define internal void @append(i32 %digit) {
  %old = load i32, ptr addrspace(1) @digits
  %tens = mul i32 %old, 10
  %new = add i32 %tens, %digit
  store i32 %new, ptr addrspace(1) @digits
  ret void
}
define internal void @two() {
  call void @append(i32 2)
  ret void
}
define internal void @four() {
  call void @append(i32 4)
  ret void
}

;;; only the constructor of the definition that is kept runs
; NOT LLVM: it drops the other through a section group, which both objects must have
; EXPECT: 1
; OBJECT
@digits = protected addrspace(1) global i32 0
@member = linkonce_odr protected addrspace(1) global i32 0
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @one, ptr addrspacecast (ptr addrspace(1) @member to ptr) }]
define internal void @append(i32 %digit) {
  %old = load i32, ptr addrspace(1) @digits
  %tens = mul i32 %old, 10
  %new = add i32 %tens, %digit
  store i32 %new, ptr addrspace(1) @digits
  ret void
}
define internal void @one() {
  call void @append(i32 1)
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %v = load i32, ptr addrspace(1) @digits
  store i32 %v, ptr addrspace(1) %out
  ret void
}
; OBJECT
@digits = external protected addrspace(1) global i32
@member = linkonce_odr protected addrspace(1) global i32 0
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @two, ptr addrspacecast (ptr addrspace(1) @member to ptr) }]
define internal void @append(i32 %digit) {
  %old = load i32, ptr addrspace(1) @digits
  %tens = mul i32 %old, 10
  %new = add i32 %tens, %digit
  store i32 %new, ptr addrspace(1) @digits
  ret void
}
define internal void @two() {
  call void @append(i32 2)
  ret void
}

;;; a listed kernel, as clang writes it for HIP, runs once and in its turn
; NOT LLVM: it runs such a kernel twice
; EXPECT: 21
@digits = protected addrspace(1) global i32 0
@llvm.global_ctors = appending global [2 x { i32, ptr, ptr }] [
  { i32, ptr, ptr } { i32 65535, ptr @one, ptr null },
  { i32, ptr, ptr } { i32 200, ptr @two, ptr null }]
define internal void @append(i32 %digit) {
  %old = load i32, ptr addrspace(1) @digits
  %tens = mul i32 %old, 10
  %new = add i32 %tens, %digit
  store i32 %new, ptr addrspace(1) @digits
  ret void
}
define internal amdgpu_kernel void @one() "device-init" {
  call void @append(i32 1)
  ret void
}
define amdgpu_kernel void @two() "device-init" {
  call void @append(i32 2)
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %digits = load i32, ptr addrspace(1) @digits
  store i32 %digits, ptr addrspace(1) %out
  ret void
}
