use super::*;
use crate::Module;

/// Every construct, in the form that the printer gives it. Stored files depend on these spellings.
const CANONICAL: &str = r#"rir 1
code_object 6

variable @tile local size(256) align(16)
variable @rest local size(0) align(8) dynamic
variable @"a \22table\22" constant size(32) align(8) immutable exported {
    i32 0x3f800000, 0x00000002
    i8 0x07
    pointer @"a \22table\22" at(16) addend(-4)
}

kernel @all(%out: ptr<global> pointee_align(16) no_alias write_only preload, %0: f32 name("a b"), %1: ptr<constant> by_reference size(24) align(4)) max_work_group_size(128) work_group_size(64, 2, 1) min_waves(2) uniform_work_groups flush_f32 {
    slot $0 size(16) align(4)
    %2: i32 = work_item_id y
    %3: f32 = fma nnan contract %0, -1.5e-7, nan
    %4: i1 = fcmp true %3, -inf
    %5: ptr<local> = ptradd inbounds @tile, %2
    %6: i32 = atomic umax %5, 0xdeadbeef acq_rel(work_group) no_remote
    %7: f16x4 = build 0.5, 0x7e01, f16x2 undef
    %8: f16 = extract %7 lane(0)
    %9: i32 = dpp undef, %6 control(0x111) row_mask(0xf) bank_mask(0x3) bound_ctrl
    %10: f32x4 = matrix mfma.f32.16x16x16f16 %7, %7, f32x4 undef blgp(2)
    %11: i32, %12: i1 = call @pair(%9, null)
    store $0, i16 -3 align(1) volatile cache(2)
    fence release(agent) skips_local
    branch %12, block1(0), block2
block1(%13: i32):
    %14: i32 = add nsw nuw %13, 1
    branch %4, block1(%14), block2
block2:
    trap
    unreachable
}

function @pair(%0: i32, %1: ptr<private>) -> i32, i1 {
    jump block1
block1:
    return %0, false
}
"#;

fn read(text: &str) -> Result<Module, crate::Error> {
    let mut module = Module::default();
    parse(text.as_bytes(), 0, &mut module).map(|()| module)
}

#[test]
fn every_construct_round_trips() {
    let module = read(CANONICAL).unwrap();
    assert_eq!(print(&module), CANONICAL);
    assert_eq!(print(&read(&print_with_ids(&module)).unwrap()), CANONICAL);
    assert!(
        is_rir(format!("; note\n\n{CANONICAL}").as_bytes())
            && !is_rir(b"; rir 1\ndefine void @f()")
    );
}

#[test]
fn names_comments_and_any_order_of_blocks_are_accepted() {
    let loose = "; A comment.\nrir 1\nkernel @k(\n  %p: ptr<global>, ; out\n)\n  flush_f32\n{\n jump first\n\
        last:\n store volatile %p, f32 %x\n return\nfirst:\n %x: f32 = fadd 1, 0x40000000\n jump last\n}\n\
        variable @v global {\n f32 1.0\n pointer @v\n}";
    let text = print(&read(loose).unwrap());
    assert!(
        text.contains(
            "%0: f32 = fadd 1.0, 2.0\n    jump block2\nblock2:\n    store %p, %0 volatile"
        ),
        "{text}"
    );
    assert!(
        text.contains("size(12)") && text.contains("pointer @v at(4)"),
        "{text}"
    );
}

#[test]
fn every_half_and_bfloat_literal_round_trips() {
    for (ty, bits) in
        (0..=0xffff).flat_map(|bits| [(crate::Type::F16, bits), (crate::Type::BF16, bits)])
    {
        let mut text = String::new();
        literal::write_constant(&mut text, ty, bits).unwrap();
        assert_eq!(
            literal::parse_constant(&text, ty),
            Some(bits),
            "{ty} {text}"
        );
    }
}

#[test]
fn errors_name_their_place() {
    for (line, place, message) in [
        ("%a: i32 = frob 1", "frob", "expected an operation"),
        ("%a: i32 = add 1", "add", "takes 2"),
        ("%a: i8 = add 1, 256", "256", "type `i8`"),
        ("%a: f32 = fadd nsw 1, 2", "nsw", "modifier of `fadd`"),
        ("%a: i32 = add %b, 1", "%b", "not defined"),
        ("%a: i1x2 = freeze undef", "i1x2", "expected a type"),
        ("store %p, 1", "1", "needs a type"),
        ("jump nowhere\nb:", "nowhere", "no block"),
        ("jump b(%p)\nb(%x: i64):", "%p)", "not `i64`"),
        ("b:", "b:", "must end in"),
        ("%a: i32 = add %p, 1", "add", "`add`"),
    ] {
        let text = format!("rir 1\nkernel @k(%p: ptr<global>) {{\n{line}\nreturn\n}}");
        let error = read(&text).unwrap_err();
        assert!(error.message.contains(message), "{line}: {error}");
        assert!(
            text[error.position.offset().unwrap()..].starts_with(place),
            "{line}: {error}"
        );
    }
    assert!(read("rir 2\n").unwrap_err().message.contains("version 2"));
}

#[test]
fn damaged_text_is_read_or_refused_with_a_place() {
    let text = CANONICAL.as_bytes();
    let mut refused = 0;
    for at in 0..text.len() {
        let patches: [&[u8]; 8] = [
            b"",
            b"9",
            b"(",
            b"\"",
            b"\n",
            b"\\",
            "\u{e9}".as_bytes(),
            b"\xff",
        ];
        let patched = patches.map(|patch| [&text[..at], patch, &text[at + 1..]].concat());
        for damaged in patched.iter().map(Vec::as_slice).chain([&text[..at]]) {
            let mut module = Module::default();
            match parse(damaged, 0, &mut module) {
                Ok(()) => assert_eq!(print(&read(&print(&module)).unwrap()), print(&module)),
                Err(error) => {
                    assert!(
                        error
                            .position
                            .offset()
                            .is_some_and(|offset| offset <= damaged.len()),
                        "{error}"
                    );
                    refused += 1;
                }
            }
        }
    }
    assert!(refused > text.len());
}

#[test]
fn the_manual_names_every_operation_and_its_examples_parse() {
    let manual = include_str!("../../../docs/ir.md");
    let quoted = manual.split('`').skip(1).step_by(2);
    let words: Vec<_> = quoted
        .flat_map(|code| code.split([' ', '(', '\n']))
        .collect();
    for op in crate::Op::ALL
        .iter()
        .filter(|&&op| spelling::is_spelled(op))
    {
        assert!(
            words.contains(&op.name()),
            "docs/ir.md lacks `{}`",
            op.name()
        );
    }
    for example in manual.split("```rir\n").skip(1) {
        read(example.split("```").next().unwrap()).unwrap();
    }
}
