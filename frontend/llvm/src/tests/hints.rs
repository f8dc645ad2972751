//! What is read only for the optimiser's sake.

use super::*;

#[test]
fn a_latchs_metadata_becomes_its_headers_hint() {
    for (property, hint) in [
        (r#"!"llvm.loop.unroll.enable""#, " unroll:"),
        (r#"!"llvm.loop.unroll.full""#, " unroll:"),
        (r#"!"llvm.loop.unroll.disable""#, " unroll(1):"),
        (r#"!"llvm.loop.unroll.count", i32 6"#, " unroll(6):"),
        (r#"!"llvm.loop.unroll.runtime.disable""#, "):"),
    ] {
        let text = printed(format!(
            "define amdgpu_kernel void @k(i32 %n) {{
entry:
  br label %head
head:
  %i = phi i32 [0, %entry], [%next, %head]
  %next = add i32 %i, 1
  %more = icmp ult i32 %next, %n
  br i1 %more, label %head, label %done, !llvm.loop !0
done:
  ret void
}}
!0 = distinct !{{!0, !1, !2}}
!1 = !{{!\"llvm.loop.mustprogress\"}}
!2 = !{{{property}}}"
        ));
        let labels: Vec<_> = text.lines().filter(|line| line.ends_with(':')).collect();
        assert!(
            labels[0].ends_with(hint) && !labels[1].contains("unroll"),
            "{text}"
        );
        assert_eq!(
            hint.contains("unroll"),
            labels[0].contains("unroll"),
            "{text}"
        );
    }
}

#[test]
fn only_the_scalar_types_of_c_are_told_apart() {
    for (base, scalar, expected) in [
        ("!float", "!float", Some("float")),
        ("!struct", "!float", Some("float")),
        ("!struct", "!char", Some("member")),
        ("!char", "!char", None),
        ("!foreign", "!foreign", None),
    ] {
        let source = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %p) {{
  %slot = alloca i32, addrspace(5)
  store i8 1, ptr addrspace(1) %p, !tbaa !9
  ret void
}}
!9 = !{{{base}, {scalar}, i64 0}}
!0 = !{{!\"Simple C++ TBAA\"}}
!char = !{{!\"omnipotent char\", !0, i64 0}}
!float = !{{!\"float\", !char, i64 0}}
!struct = !{{!\"_ZTS4Pair\", !float, i64 0, !char, i64 4}}
!foreign = !{{!\"int\", !float, i64 0}}"
        );
        let numbered = (["!char", "!float", "!struct", "!foreign"]
            .into_iter()
            .zip(1..))
        .fold(source, |text, (name, number)| {
            text.replace(name, &format!("!{number}"))
        });
        let text = printed(numbered);
        let found = text
            .split_once(" as(")
            .and_then(|rest| rest.1.split(')').next());
        assert_eq!(found, expected, "{text}");
        let mut reread = Module::default();
        rgcn_ir::text::parse(text.as_bytes(), 0, &mut reread).unwrap();
        assert_eq!(rgcn_ir::text::print(&reread), text);
    }
}

#[test]
fn a_function_keeps_the_noalias_of_its_parameters() {
    let text = printed(
        "define internal void @f(ptr noalias %a, ptr %b) {\n  ret void\n}
define amdgpu_kernel void @k(ptr %p) {\n  call void @f(ptr %p, ptr null)\n  ret void\n}",
    );
    assert!(
        text.contains("@f(%0: ptr<flat> no_alias, %1: ptr<flat>)"),
        "{text}"
    );
}

#[test]
fn buffers_are_relaxed_only_on_request() {
    for (mode, is_relaxed) in [(0, false), (1, true), (2, false)] {
        let text = printed(format!(
            "define amdgpu_kernel void @k() {{ ret void }}
!llvm.module.flags = !{{!0}}
!0 = !{{i32 7, !\"amdgpu.buffer.oob.mode\", i32 {mode}}}"
        ));
        assert_eq!(text.contains("relaxed_buffers"), is_relaxed, "{text}");
    }
}
