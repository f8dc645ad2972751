; Parts of LLVM's language that need no instruction of their own. tests/support/meaning.rs explains the comments.

;;; variable arguments lie at multiples of four bytes
; EXPECT: 7 3 0x40440000 8 9 5 6 0x400 0x3c00
%pair = type { i32, i32 }
define internal void @read(ptr addrspace(1) %out, ...) noinline {
  %slot = alloca ptr, addrspace(5)
  %list = addrspacecast ptr addrspace(5) %slot to ptr
  call void @llvm.va_start.p0(ptr %list)
  %frame = load ptr, ptr %list
  %first = load i8, ptr %frame
  %wide = zext i8 %first to i32
  store i32 %wide, ptr addrspace(1) %out
  %from = getelementptr i8, ptr %frame, i32 4
  %to = getelementptr i8, ptr addrspace(1) %out, i32 4
  call void @llvm.memcpy.p1.p0.i32(ptr addrspace(1) %to, ptr %from, i32 26, i1 false)
  %last = getelementptr i8, ptr %frame, i32 32
  %end = getelementptr i8, ptr addrspace(1) %out, i32 32
  %half = load half, ptr %last
  store half %half, ptr addrspace(1) %end
  call void @llvm.va_end.p0(ptr %list)
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %copied = alloca %pair, addrspace(5)
  store %pair { i32 5, i32 6 }, ptr addrspace(5) %copied
  call void (ptr addrspace(1), ...) @read(ptr addrspace(1) %out, i8 7, double 0x4044000000000003, <2 x i32> <i32 8, i32 9>, ptr addrspace(5) byval(%pair) %copied, i16 1024, half 1.0)
  ret void
}

;;; variadic calls between objects, by name and through a pointer
; EXPECT: 60 0 3
; OBJECT
declare i32 @sum(i32, ...)
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %three = call i32 (i32, ...) @sum(i32 3, i32 10, i32 20, i32 30)
  %none = call i32 (i32, ...) @sum(i32 0)
  %slot = alloca ptr, addrspace(5)
  store volatile ptr @sum, ptr addrspace(5) %slot
  %pointer = load volatile ptr, ptr addrspace(5) %slot
  %two = call i32 (i32, ...) %pointer(i32 2, i32 1, i32 2)
  %a = insertelement <3 x i32> poison, i32 %three, i32 0
  %b = insertelement <3 x i32> %a, i32 %none, i32 1
  %c = insertelement <3 x i32> %b, i32 %two, i32 2
  store <3 x i32> %c, ptr addrspace(1) %out, align 4
  ret void
}
; OBJECT
define i32 @sum(i32 %count, ...) {
entry:
  %list = alloca ptr, addrspace(5)
  %copy = alloca ptr, addrspace(5)
  call void @llvm.va_start.p5(ptr addrspace(5) %list)
  call void @llvm.va_copy.p5(ptr addrspace(5) %copy, ptr addrspace(5) %list)
  %frame = load ptr, ptr addrspace(5) %copy
  br label %test
test:
  %index = phi i32 [ 0, %entry ], [ %next, %add ]
  %total = phi i32 [ 0, %entry ], [ %more, %add ]
  %done = icmp eq i32 %index, %count
  br i1 %done, label %end, label %add
add:
  %at = getelementptr i32, ptr %frame, i32 %index
  %term = load i32, ptr %at
  %more = add i32 %total, %term
  %next = add i32 %index, 1
  br label %test
end:
  ret i32 %total
}

;;; va_arg steps through a list, and through its copy apart from it
; EXPECT: 1 2 3 2
; NOT LLVM: LLVM 22 cannot select va_arg
define internal <4 x i32> @take(...) {
  %list = alloca ptr, addrspace(5)
  %copy = alloca ptr, addrspace(5)
  call void @llvm.va_start.p5(ptr addrspace(5) %list)
  %short = va_arg ptr addrspace(5) %list, i16
  call void @llvm.va_copy.p5(ptr addrspace(5) %copy, ptr addrspace(5) %list)
  %long = va_arg ptr addrspace(5) %list, i64
  %word = va_arg ptr addrspace(5) %list, i32
  %again = va_arg ptr addrspace(5) %copy, i32
  %first = zext i16 %short to i32
  %second = trunc i64 %long to i32
  %a = insertelement <4 x i32> poison, i32 %first, i32 0
  %b = insertelement <4 x i32> %a, i32 %second, i32 1
  %c = insertelement <4 x i32> %b, i32 %word, i32 2
  %d = insertelement <4 x i32> %c, i32 %again, i32 3
  ret <4 x i32> %d
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %all = call <4 x i32> (...) @take(i16 1, i64 2, i32 3)
  store <4 x i32> %all, ptr addrspace(1) %out
  ret void
}

;;; a kernel is not variadic
; ERROR: a kernel cannot be variadic
; TEXT ONLY: its verifier says the same
define amdgpu_kernel void @k(...) {
  ret void
}

;;; a call of another type finds its arguments in the same registers
; EXPECT: 0x3f800003 12
define internal i32 @add(i32 %a, i64 %b) {
  %low = trunc i64 %b to i32
  %sum = add i32 %a, %low
  ret i32 %sum
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %float = call float @add(float 1.0, <2 x i32> <i32 3, i32 4>)
  %surplus = call i32 @add(i32 5, i32 7, i32 0, i32 99)
  store float %float, ptr addrspace(1) %out
  %next = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %surplus, ptr addrspace(1) %next
  ret void
}

;;; fp128 is aligned to 16 bytes, passed, selected and negated
; EXPECT: 16 0 0 0 1 2 3 0xbfff0000 1 2 3 0x3fff0000
@table = addrspace(1) global { i8, fp128 } { i8 1, fp128 0xL00000002000000013FFF000000000003 }
define fp128 @pick(i1 %which, fp128 %a, fp128 %b) noinline {
  %picked = select i1 %which, fp128 %a, fp128 %b
  %negated = fneg fp128 %picked
  ret fp128 %negated
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %field = getelementptr { i8, fp128 }, ptr addrspace(1) @table, i32 0, i32 1
  %offset = ptrtoint ptr getelementptr ({ i8, fp128 }, ptr null, i32 0, i32 1) to i32
  store i32 %offset, ptr addrspace(1) %out
  %value = load fp128, ptr addrspace(1) %field
  %negated = call fp128 @pick(i1 false, fp128 0xL00000000000000000000000000000000, fp128 %value)
  %second = getelementptr fp128, ptr addrspace(1) %out, i32 1
  store fp128 %negated, ptr addrspace(1) %second
  %magnitude = call fp128 @llvm.fabs.f128(fp128 %negated)
  %words = bitcast fp128 %magnitude to <4 x i32>
  %third = getelementptr fp128, ptr addrspace(1) %out, i32 2
  store <4 x i32> %words, ptr addrspace(1) %third
  ret void
}

;;; x86_fp80 keeps its bits
; EXPECT: 1 0x80000002 0xbfff
; NOT LLVM: it crashes
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store volatile x86_fp80 0xK3FFF8000000200000001, ptr addrspace(1) %out
  %extended = load volatile x86_fp80, ptr addrspace(1) %out
  %negated = fneg x86_fp80 %extended
  store x86_fp80 %negated, ptr addrspace(1) %out
  ret void
}

;;; both halves of a ppc_fp128 change their signs
; EXPECT: 1 0x3ff00000 2 0xbc000000
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store volatile ppc_fp128 0xMBFF00000000000013C00000000000002, ptr addrspace(1) %out
  %pair = load volatile ppc_fp128, ptr addrspace(1) %out
  %magnitude = call ppc_fp128 @llvm.fabs.ppcf128(ppc_fp128 %pair)
  store ppc_fp128 %magnitude, ptr addrspace(1) %out
  ret void
}

;;; convergence tokens and other marks leave no code
; EXPECT: 3
define amdgpu_kernel void @k(ptr addrspace(1) %out) convergent {
entry:
  %outer = call token @llvm.experimental.convergence.entry()
  call void @llvm.experimental.noalias.scope.decl(metadata !0)
  br label %loop
loop:
  %count = phi i32 [ 0, %entry ], [ %next, %loop ]
  %inner = call token @llvm.experimental.convergence.loop() [ "convergencectrl"(token %outer) ]
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %count) [ "convergencectrl"(token %inner) ]
  %next = add i32 %first, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %loop, label %end
end:
  call void (...) @llvm.fake.use(i32 %next)
  store i32 %next, ptr addrspace(1) %out
  ret void
}
!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}

;;; long floats as LLVM 24 spells them
; EXPECT: 1 0 0 0x3fff0000 0 0 0 0xc0004000 0 0 0 0x7fff0000 0 0xc0000000 0x3fff 0
; TEXT ONLY: LLVM 22 knows only their bits
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store { [3 x fp128], x86_fp80 } { [3 x fp128] [fp128 f0x3FFF0000000000000000000000000001, fp128 -2.500000e+00, fp128 +inf], x86_fp80 1.5 }, ptr addrspace(1) %out
  ret void
}

;;; a long float is not rounded as a double
; ERROR: `1.000000e-01` is not supported as a literal of `fp128`
; TEXT ONLY: LLVM 22 knows only their bits
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store fp128 1.000000e-01, ptr addrspace(1) %out
  ret void
}

;;; fp128 has no arithmetic
; ERROR: `fptosi` of `fp128` is not supported
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %value = load fp128, ptr addrspace(1) %out
  %whole = fptosi fp128 %value to i32
  ret void
}

;;; a buffer pointer's address is its offset, and a descriptor's is its base
; EXPECT: 12 0
target datalayout = "e-p3:32:32-p5:32:32-p7:160:256:256:32-p8:128:128:128:48-i64:64"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %descriptor = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %out, i16 5, i64 8, i32 0)
  %buffer = addrspacecast ptr addrspace(8) %descriptor to ptr addrspace(7)
  %further = getelementptr i32, ptr addrspace(7) %buffer, i32 3
  %offset = ptrtoaddr ptr addrspace(7) %further to i32
  store i32 %offset, ptr addrspace(1) %out
  %base = ptrtoaddr ptr addrspace(8) %descriptor to i48
  %address = ptrtoint ptr addrspace(1) %out to i48
  %differs = icmp ne i48 %base, %address
  %word = zext i1 %differs to i32
  %next = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %word, ptr addrspace(1) %next
  ret void
}

;;; a buffer pointer becomes a flat or global one, or its descriptor
; EXPECT: 1 2 3
; NOT LLVM: only its optimiser removes such casts
define internal void @put(ptr %to) noinline {
  store i32 3, ptr %to
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %buffer = call ptr addrspace(7) @llvm.amdgcn.make.buffer.rsrc.p7.p1(ptr addrspace(1) %out, i16 5, i64 12, i32 0)
  %second = getelementptr i32, ptr addrspace(7) %buffer, i32 1
  %third = getelementptr i32, ptr addrspace(7) %buffer, i32 2
  %descriptor = addrspacecast ptr addrspace(7) %third to ptr addrspace(8)
  %base = addrspacecast ptr addrspace(8) %descriptor to ptr addrspace(1)
  store i32 1, ptr addrspace(1) %base
  %global = addrspacecast ptr addrspace(7) %second to ptr addrspace(1)
  store i32 2, ptr addrspace(1) %global
  %flat = addrspacecast ptr addrspace(7) %third to ptr
  call void @put(ptr %flat)
  ret void
}

;;; an address has no descriptor
; ERROR: cannot make a buffer pointer of an address
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %buffer = addrspacecast ptr addrspace(1) %out to ptr addrspace(7)
  ret void
}

;;; constrained operations, with their predicates in metadata
; EXPECT: 0x40400000 1 0 3
; NOT LLVM: on gfx11 it crashes
define amdgpu_kernel void @k(ptr addrspace(1) %out) strictfp {
  %zero = load float, ptr addrspace(1) %out
  %sum = call float @llvm.experimental.constrained.fadd.f32(float %zero, float 3.0, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %less = call i1 @llvm.experimental.constrained.fcmp.f32(float %zero, float %sum, metadata !"olt", metadata !"fpexcept.strict") strictfp
  %more = call i1 @llvm.experimental.constrained.fcmps.f32(float %zero, float %sum, metadata !"uge", metadata !"fpexcept.ignore") strictfp
  %exec = call i32 @llvm.read_register.i32(metadata !0) strictfp
  %bits = bitcast float %sum to i32
  %second = zext i1 %less to i32
  %third = zext i1 %more to i32
  %fourth = add i32 %exec, 2
  %a = insertelement <4 x i32> poison, i32 %bits, i32 0
  %b = insertelement <4 x i32> %a, i32 %second, i32 1
  %c = insertelement <4 x i32> %b, i32 %third, i32 2
  %d = insertelement <4 x i32> %c, i32 %fourth, i32 3
  store <4 x i32> %d, ptr addrspace(1) %out
  ret void
}
!0 = !{!"exec_lo"}

;;; the constrained operations that LLVM 22 cannot select
; EXPECT: 3 0x40000000
; NOT LLVM: it aborts
define amdgpu_kernel void @k(ptr addrspace(1) %out) strictfp {
  %quotient = call float @llvm.experimental.constrained.fdiv.f32(float 7.0, float 2.0, metadata !"round.tonearest", metadata !"fpexcept.strict") strictfp
  %whole = call i32 @llvm.experimental.constrained.fptosi.i32.f32(float %quotient, metadata !"fpexcept.strict") strictfp
  %even = call float @llvm.experimental.constrained.rint.f32(float 2.5, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  store i32 %whole, ptr addrspace(1) %out
  %next = getelementptr i32, ptr addrspace(1) %out, i32 1
  store float %even, ptr addrspace(1) %next
  ret void
}

;;; EXEC cannot be written
; ERROR: is not supported for the register `exec`
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @llvm.write_register.i64(metadata !0, i64 -1)
  ret void
}
!0 = !{!"exec"}

;;; interleaving in three ways, and the last active lane
; EXPECT: 0 2 4 1 3 5 2 5 1
; NOT LLVM: it aborts
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %mixed = call <6 x i32> @llvm.vector.interleave3.v6i32(<2 x i32> <i32 0, i32 1>, <2 x i32> <i32 2, i32 3>, <2 x i32> <i32 4, i32 5>)
  store <6 x i32> %mixed, ptr addrspace(1) %out, align 4
  %steps = call <6 x i32> @llvm.stepvector.v6i32()
  %apart = call { <2 x i32>, <2 x i32>, <2 x i32> } @llvm.vector.deinterleave3.v6i32(<6 x i32> %steps)
  %third = extractvalue { <2 x i32>, <2 x i32>, <2 x i32> } %apart, 2
  %next = getelementptr i32, ptr addrspace(1) %out, i32 6
  store <2 x i32> %third, ptr addrspace(1) %next
  %active = call i32 @llvm.experimental.vector.extract.last.active.v6i32(<6 x i32> %mixed, <6 x i1> <i1 1, i1 0, i1 0, i1 1, i1 0, i1 0>, i32 9)
  %last = getelementptr i32, ptr addrspace(1) %out, i32 8
  store i32 %active, ptr addrspace(1) %last
  ret void
}

;;; an atomic sum of four halves
; EXPECT: 0x44004000 0x48004600 0x40003c00 0x44004200
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %zeros = atomicrmw fadd ptr addrspace(1) %out, <4 x half> <half 1.0, half 2.0, half 3.0, half 4.0> monotonic
  %old = atomicrmw fadd ptr addrspace(1) %out, <4 x half> <half 1.0, half 2.0, half 3.0, half 4.0> monotonic
  %next = getelementptr i32, ptr addrspace(1) %out, i32 2
  store <4 x half> %old, ptr addrspace(1) %next
  ret void
}

;;; elementwise atomics
; EXPECT: 11 22 33 1 2 3
; TEXT ONLY: they are from LLVM 23
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store atomic elementwise <3 x i32> <i32 1, i32 2, i32 3>, ptr addrspace(1) %out monotonic, align 4
  %before = load atomic volatile elementwise <3 x i32>, ptr addrspace(1) %out monotonic, align 4
  %tens = mul <3 x i32> %before, splat (i32 10)
  %old = atomicrmw elementwise add ptr addrspace(1) %out, <3 x i32> %tens monotonic, align 4
  %next = getelementptr i32, ptr addrspace(1) %out, i32 3
  store <3 x i32> %old, ptr addrspace(1) %next, align 4
  ret void
}

;;; bytes that hold a pointer, a cast that is not null, and a masked quotient
; EXPECT: 0xfffffffd
; TEXT ONLY: they are from LLVM 23 and 24
module asm(target_features: "+cumode")
  "; nothing"
  "; more"
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %bytes = bitcast ptr addrspace(1) %out to b64
  %global = bitcast b64 %bytes to ptr addrspace(1)
  %flat = addrspacecast nonnull ptr addrspace(1) %global to ptr
  %zero = load i32, ptr %flat
  %divisors = insertelement <2 x i32> splat (i32 2), i32 %zero, i32 0
  %quotients = call <2 x i32> @llvm.masked.sdiv.v2i32(<2 x i32> splat (i32 -7), <2 x i32> %divisors, <2 x i1> <i1 0, i1 1>)
  %second = extractelement <2 x i32> %quotients, i32 1
  %never = icmp ne i32 %zero, 0
  call void @llvm.cond.loop(i1 %never)
  store i32 %second, ptr %flat
  ret void
}

;;; without IEEE mode a signalling NaN still loses to a number
; EXPECT: 0x40000000 0x3f800000
define amdgpu_kernel void @k(ptr addrspace(1) %out) "amdgpu-ieee"="false" {
  store volatile i32 u0x7fa00000, ptr addrspace(1) %out
  %nan = load volatile float, ptr addrspace(1) %out
  %least = call float @llvm.minimumnum.f32(float %nan, float 2.0)
  store float %least, ptr addrspace(1) %out
  %raw = call float asm "v_max_f32 $0, 1.0, $1", "=v,v"(float %nan)
  %next = getelementptr i32, ptr addrspace(1) %out, i32 1
  store float %raw, ptr addrspace(1) %next
  ret void
}

;;; an invoke is a call, since nothing unwinds
; EXPECT: 8
define internal i32 @personality(...) {
  ret i32 0
}
define internal i32 @twice(i32 %x) noinline {
  %sum = add i32 %x, %x
  ret i32 %sum
}
define internal i32 @guarded(i32 %x) personality ptr @personality {
entry:
  %first = invoke i32 @twice(i32 %x) noinline to label %again unwind label %pad
again:
  %second = invoke i32 @twice(i32 %first)
      to label %end unwind label %pad
pad:
  %where = phi i32 [ 1, %entry ], [ 2, %again ]
  %caught = landingpad { ptr, i32 } cleanup catch ptr null filter [0 x ptr] zeroinitializer
  %handles = icmp eq i32 %where, 1
  br i1 %handles, label %end, label %onward
onward:
  resume { ptr, i32 } %caught
end:
  %result = phi i32 [ %second, %again ], [ 0, %pad ]
  ret i32 %result
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %result = call i32 @guarded(i32 2)
  store i32 %result, ptr addrspace(1) %out
  ret void
}

;;; wide integers are divided by constants of one limb
; EXPECT: 0x1010101 0x1010101 0x1010101 0x1010101 0x90354149 0x2309ebdc 0x0 0x0 0x353501fb 0xf2b7253d 0x0 0x0 0x0 0x0 0x0 0x0 0xa02f34a6 0x94b2b8fd 0x10c67fd9 0x9b08923d 0xfdf77d72 0x196ec158 0x80fb4a58 0x0 0xffffffe1 0xffffffff 0xffffffff 0xffffffff 0x4048146f 0x845656bd 0x437c6454 0x38e54c6 0x6 0x0 0x0 0x0 0xffffffff 0xffffffff 0x0 0x0
@a0 = addrspace(1) global i128 340282366920938463463374607431768211455
@a1 = addrspace(1) global i128 44380577570523278879349135829904343037
@a2 = addrspace(1) global i128 161312060301800775568744216514562187684
@a3 = addrspace(1) global i128 340282366920938463463374607431768211455
@a4 = addrspace(1) global i128 206074843791442016658751663797980574886
@a5 = addrspace(1) global i128 -39917872997546375273006953309308647973
@a6 = addrspace(1) global i128 -16311783854392668199835402646988326468
@a7 = addrspace(1) global i192 3450090764926739174253648415923471699034645938593390040182
@a8 = addrspace(1) global i100 1080598306865693515777832011952
@a9 = addrspace(1) global i128 170141183460469231823921024084431863807
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %a0 = load volatile i128, ptr addrspace(1) @a0
  %r0 = udiv i128 %a0, 255
  %p0 = getelementptr i8, ptr addrspace(1) %out, i64 0
  store i128 %r0, ptr addrspace(1) %p0, align 4
  %a1 = load volatile i128, ptr addrspace(1) @a1
  %r1 = urem i128 %a1, 18446744069414584321
  %p1 = getelementptr i8, ptr addrspace(1) %out, i64 16
  store i128 %r1, ptr addrspace(1) %p1, align 4
  %a2 = load volatile i128, ptr addrspace(1) @a2
  %r2 = udiv i128 %a2, 9223372036854775808
  %p2 = getelementptr i8, ptr addrspace(1) %out, i64 32
  store i128 %r2, ptr addrspace(1) %p2, align 4
  %a3 = load volatile i128, ptr addrspace(1) @a3
  %r3 = urem i128 %a3, 18446744073709551615
  %p3 = getelementptr i8, ptr addrspace(1) %out, i64 48
  store i128 %r3, ptr addrspace(1) %p3, align 4
  %a4 = load volatile i128, ptr addrspace(1) @a4
  %r4 = udiv i128 %a4, 1
  %p4 = getelementptr i8, ptr addrspace(1) %out, i64 64
  store i128 %r4, ptr addrspace(1) %p4, align 4
  %a5 = load volatile i128, ptr addrspace(1) @a5
  %r5 = sdiv i128 %a5, -1000000007
  %p5 = getelementptr i8, ptr addrspace(1) %out, i64 80
  store i128 %r5, ptr addrspace(1) %p5, align 4
  %a6 = load volatile i128, ptr addrspace(1) @a6
  %r6 = srem i128 %a6, 97
  %p6 = getelementptr i8, ptr addrspace(1) %out, i64 96
  store i128 %r6, ptr addrspace(1) %p6, align 4
  %a7 = load volatile i192, ptr addrspace(1) @a7
  %r7 = udiv i192 %a7, 10000000000000000000
  %w7 = trunc i192 %r7 to i128
  %p7 = getelementptr i8, ptr addrspace(1) %out, i64 112
  store i128 %w7, ptr addrspace(1) %p7, align 4
  %a8 = load volatile i100, ptr addrspace(1) @a8
  %r8 = urem i100 %a8, 7
  %w8 = zext i100 %r8 to i128
  %p8 = getelementptr i8, ptr addrspace(1) %out, i64 128
  store i128 %w8, ptr addrspace(1) %p8, align 4
  %a9 = load volatile i128, ptr addrspace(1) @a9
  %r9 = udiv i128 %a9, 9223372036854775813
  %p9 = getelementptr i8, ptr addrspace(1) %out, i64 144
  store i128 %r9, ptr addrspace(1) %p9, align 4
  ret void
}
