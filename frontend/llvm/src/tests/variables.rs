//! Which variables of unoptimised code get no stack slot.

use super::*;

/// `%v` is the variable, `%x` the buffer's word, and the word ends as `%r`.
fn source(body: &str) -> String {
    kernel(&format!(
        "%slot = alloca i64, addrspace(5)
%v = addrspacecast ptr addrspace(5) %slot to ptr
%x = load i64, ptr addrspace(1) %p
%odd = trunc i64 %x to i1
{}
store i64 %r, ptr addrspace(1) %p",
        body.replace("; ", "\n")
    )) + "declare void @llvm.lifetime.start.p5(ptr addrspace(5))"
}

#[test]
fn a_variable_has_a_slot_only_if_several_stores_may_reach_a_load() {
    let load = "%r = load i64, ptr %v";
    let maybe = "br i1 %odd, label %a, label %b; a:; store i64 %x, ptr %v; br label %b; b:";
    let count = "store i64 0, ptr %v; br label %a; a:; %old = load i64, ptr %v; %r = add i64 %old, 2; \
        store i64 %r, ptr %v; %more = icmp ult i64 %r, %x; br i1 %more, label %a, label %b; b:";
    for (body, has_slot, expected) in [
        (
            format!("store i64 %x, ptr %v; br label %a; a:; {load}"),
            false,
            7,
        ),
        (
            format!("store i32 1, ptr %v; store i64 2, ptr %v; {load}; store i64 3, ptr %v"),
            false,
            2,
        ),
        (
            format!(
                "call void @llvm.lifetime.start.p5(ptr addrspace(5) %slot); store i64 %x, ptr %v; {load}"
            ),
            false,
            7,
        ),
        (format!("{maybe}; {load}"), true, 7),
        (format!("store i64 1, ptr %v; {maybe}; {load}"), true, 7),
        (
            format!("store i64 -1, ptr %v; store i8 0, ptr %v; {load}"),
            true,
            !0xff,
        ),
        (format!("store volatile i64 %x, ptr %v; {load}"), true, 7),
        (
            format!(
                "store i64 %x, ptr %v; %q = getelementptr i8, ptr %v, i64 1; store i8 1, ptr %q; {load}"
            ),
            true,
            0x107,
        ),
        (count.to_owned(), true, 8),
    ] {
        let module = read(source(&body)).unwrap();
        let kernel = module.kernels().next().unwrap().1;
        assert_eq!(!kernel.slots.is_empty(), has_slot, "{body}");
        assert_eq!(run(&module, &[7]), [expected], "{body}");
    }
}

#[test]
fn a_variable_cannot_be_used_ahead_of_its_address() {
    let body = "store i64 %x, ptr %v; %r = load i64, ptr %late; %late = addrspacecast ptr addrspace(5) %slot to ptr";
    let error = read(source(body)).unwrap_err().to_string();
    assert!(error.contains("dominate"), "{error}");
}
