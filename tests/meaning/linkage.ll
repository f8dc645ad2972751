;;; a weak constant is not folded
; EXPECT: 7 8 3
; OBJECT
@weak = weak protected addrspace(4) constant i32 1
@once = linkonce protected addrspace(4) constant i32 2
@own = weak protected addrspace(4) constant i32 3
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %weak = load i32, ptr addrspace(4) @weak
  %once = load i32, ptr addrspace(4) @once
  %own = load i32, ptr addrspace(4) @own
  store i32 %weak, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %once, ptr addrspace(1) %out1
  %out2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %own, ptr addrspace(1) %out2
  ret void
}
; OBJECT
@weak = protected addrspace(4) constant i32 7
@once = protected addrspace(4) constant i32 8

;;; objects share one copy of a linkonce, common or hidden variable
; EXPECT: 4 5 6
; OBJECT
@member = linkonce_odr protected addrspace(1) global i32 0
@tentative = common protected addrspace(1) global i32 0
@hidden = external hidden addrspace(1) global i32
declare hidden void @set()
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @set()
  %member = load i32, ptr addrspace(1) @member
  %tentative = load i32, ptr addrspace(1) @tentative
  %hidden = load i32, ptr addrspace(1) @hidden
  store i32 %member, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %tentative, ptr addrspace(1) %out1
  %out2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %hidden, ptr addrspace(1) %out2
  ret void
}
; OBJECT
@member = linkonce_odr protected addrspace(1) global i32 0
@tentative = common protected addrspace(1) global [64 x i32] zeroinitializer
@hidden = hidden addrspace(1) global i32 6
define hidden void @set() {
  store i32 4, ptr addrspace(1) @member
  store i32 5, ptr addrspace(1) @tentative
  store i32 1, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @tentative, i64 63)
  ret void
}

;;; an available_externally variable is the other object's
; EXPECT: 9
; OBJECT
@shared = available_externally protected addrspace(1) global i32 1
declare protected void @set()
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  call void @set()
  %shared = load i32, ptr addrspace(1) @shared
  store i32 %shared, ptr addrspace(1) %out
  ret void
}
; OBJECT
@shared = protected addrspace(1) global i32 1
define protected void @set() {
  store i32 9, ptr addrspace(1) @shared
  ret void
}

;;; an extern_weak name is null only if no object defines it
; EXPECT: 1 0 1 0 0
; OBJECT
@present = extern_weak protected addrspace(1) global i32
@absent = extern_weak protected addrspace(1) global i32
@holder = protected addrspace(1) global ptr addrspace(1) @absent
declare extern_weak protected i32 @function()
declare extern_weak protected i32 @nothing()
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %has_present = icmp ne ptr addrspace(1) @present, null
  %present = zext i1 %has_present to i32
  %has_absent = icmp ne ptr addrspace(1) @absent, null
  %absent = zext i1 %has_absent to i32
  %has_function = icmp ne ptr @function, null
  %function = zext i1 %has_function to i32
  %has_nothing = icmp ne ptr @nothing, null
  %nothing = zext i1 %has_nothing to i32
  %held = load i32, ptr addrspace(1) @holder
  store i32 %present, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %absent, ptr addrspace(1) %out1
  %out2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %function, ptr addrspace(1) %out2
  %out3 = getelementptr i32, ptr addrspace(1) %out, i32 3
  store i32 %nothing, ptr addrspace(1) %out3
  %out4 = getelementptr i32, ptr addrspace(1) %out, i32 4
  store i32 %held, ptr addrspace(1) %out4
  ret void
}
; OBJECT
@present = protected addrspace(1) global i32 0
define protected i32 @function() {
  ret i32 1
}

;;; without another object, it is null
; EXPECT: 0 0 0 0 0
@present = extern_weak protected addrspace(1) global i32
@absent = extern_weak protected addrspace(1) global i32
@holder = protected addrspace(1) global ptr addrspace(1) @absent
declare extern_weak protected i32 @function()
declare extern_weak protected i32 @nothing()
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %has_present = icmp ne ptr addrspace(1) @present, null
  %present = zext i1 %has_present to i32
  %has_absent = icmp ne ptr addrspace(1) @absent, null
  %absent = zext i1 %has_absent to i32
  %has_function = icmp ne ptr @function, null
  %function = zext i1 %has_function to i32
  %has_nothing = icmp ne ptr @nothing, null
  %nothing = zext i1 %has_nothing to i32
  %held = load i32, ptr addrspace(1) @holder
  store i32 %present, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %absent, ptr addrspace(1) %out1
  %out2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %function, ptr addrspace(1) %out2
  %out3 = getelementptr i32, ptr addrspace(1) %out, i32 3
  store i32 %nothing, ptr addrspace(1) %out3
  %out4 = getelementptr i32, ptr addrspace(1) %out, i32 4
  store i32 %held, ptr addrspace(1) %out4
  ret void
}

;;; a linkonce function gives way
; EXPECT: 2
; OBJECT
define linkonce protected i32 @f() {
  ret i32 1
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %v = call i32 @f()
  store i32 %v, ptr addrspace(1) %out
  ret void
}
; OBJECT
define protected i32 @f() {
  ret i32 2
}

;;; an inline function has one address
; EXPECT: 1
; OBJECT
define linkonce_odr protected i32 @f() {
  ret i32 1
}
@theirs = external protected addrspace(1) global ptr
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %theirs = load ptr, ptr addrspace(1) @theirs
  %same = icmp eq ptr %theirs, @f
  %v = zext i1 %same to i32
  store i32 %v, ptr addrspace(1) %out
  ret void
}
; OBJECT
define linkonce_odr protected i32 @f() {
  ret i32 1
}
@theirs = protected addrspace(1) global ptr @f

;;; two objects may have the same weak kernel
; EXPECT: 3
; OBJECT
define weak_odr amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 3, ptr addrspace(1) %out
  ret void
}
; OBJECT
define weak_odr amdgpu_kernel void @k(ptr addrspace(1) %out) {
  store i32 3, ptr addrspace(1) %out
  ret void
}

;;; aliases lead to their targets
; EXPECT: 30 5 11
@table = protected addrspace(1) global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@third = protected alias i32, getelementptr (i32, ptr addrspace(1) @table, i64 2)
@first = weak protected alias i32, ptr addrspace(1) @table
@g = protected alias i32 (), ptr @f
define internal i32 @f() {
  ret i32 5
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %third = load i32, ptr addrspace(1) @third
  %g = call i32 @g()
  store i32 11, ptr addrspace(1) @first
  %table = load i32, ptr addrspace(1) @table
  store i32 %third, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %g, ptr addrspace(1) %out1
  %out2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %table, ptr addrspace(1) %out2
  ret void
}

;;; another object finds an alias
; EXPECT: 30 5
; OBJECT
@third = external protected addrspace(1) global i32
declare protected i32 @g()
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %third = load i32, ptr addrspace(1) @third
  %g = call i32 @g()
  store i32 %third, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %g, ptr addrspace(1) %out1
  ret void
}
; OBJECT
@table = internal addrspace(1) global [4 x i32] [i32 10, i32 20, i32 30, i32 40]
@third = protected alias i32, getelementptr (i32, ptr addrspace(1) @table, i64 2)
@g = protected alias i32 (), ptr @f
define internal i32 @f() {
  ret i32 5
}

;;; a weak alias gives way, and a strong one stays with a definition that does
; NOT LLVM: it fails to call through an alias that may be replaced
; EXPECT: 8 2 3
; OBJECT
@own = protected addrspace(1) constant i32 1
@replaced = weak protected alias i32, ptr addrspace(1) @own
@weak = weak protected addrspace(1) global i32 2
@kept = protected alias i32, ptr addrspace(1) @weak
@g = weak protected alias i32 (), ptr @f
define internal i32 @f() {
  ret i32 5
}
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %replaced = load i32, ptr addrspace(1) @replaced
  %kept = load i32, ptr addrspace(1) @kept
  %g = call i32 @g()
  store i32 %replaced, ptr addrspace(1) %out
  %out1 = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %kept, ptr addrspace(1) %out1
  %out2 = getelementptr i32, ptr addrspace(1) %out, i32 2
  store i32 %g, ptr addrspace(1) %out2
  ret void
}
; OBJECT
@replaced = protected addrspace(1) global i32 8
@weak = protected addrspace(1) global i32 9
define protected i32 @g() {
  ret i32 3
}

;;; an alias of a kernel
; ERROR: `@other` is an `alias` of a kernel
@other = alias void (ptr addrspace(1)), ptr @k
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}

;;; a function that uses LDS cannot be exported
; ERROR: `count` uses a variable in LDS
; OBJECT
@counter = internal addrspace(3) global i32 poison
define void @count() {
  call void @inner()
  ret void
}
define internal void @inner() {
  store i32 1, ptr addrspace(3) @counter
  ret void
}

;;; nor can one with an unusual convention
; ERROR: `@sum` has an unusual calling convention
; OBJECT
define amdgpu_gfx void @sum() {
  ret void
}

;;; the printf formats of two objects
; ERROR: only one of the linked objects may call printf
; OBJECT
@format = private addrspace(4) constant [2 x i8] c"k\00"
declare i32 @printf(ptr addrspace(4), ...)
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %r = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format)
  ret void
}
; OBJECT
@format = private addrspace(4) constant [2 x i8] c"l\00"
declare i32 @printf(ptr addrspace(4), ...)
define amdgpu_kernel void @l(ptr addrspace(1) %out) {
  %r = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format)
  ret void
}

;;; a special variable that is not known
; ERROR: `@llvm.future_list` is not supported
@llvm.future_list = appending global [1 x i32] [i32 1]
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  ret void
}

;;; a kernel has the buffer for another object's printf
; NOT LLVM: its kernels ask for one only if their own module prints
; EXPECT: 5
; OBJECT
declare protected i32 @greet()
define amdgpu_kernel void @k(ptr addrspace(1) %out) {
  %status = call i32 @greet()
  %v = add i32 %status, 5
  store i32 %v, ptr addrspace(1) %out
  ret void
}
; OBJECT
@format = private addrspace(4) constant [3 x i8] c"hi\00"
declare i32 @printf(ptr addrspace(4), ...)
define protected i32 @greet() {
  %status = call i32 (ptr addrspace(4), ...) @printf(ptr addrspace(4) @format)
  ret i32 %status
}
