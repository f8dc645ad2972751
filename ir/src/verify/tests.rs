use crate::{Block, Builder, Module, Op, Type, text};

fn complaint(body: &str) -> String {
    let text = format!(
        "rir 1\nkernel @k(%g: ptr<global>, %c: ptr<constant>, %i: i32) {{\n{body}\nreturn\n}}"
    );
    text::parse(text.as_bytes(), 0, &mut Module::default())
        .expect_err(body)
        .message
        .into()
}

#[test]
fn ill_typed_instructions_are_refused() {
    for body in [
        "%a: i64 = add %i, 1",
        "%a: i32x4 = add undef, undef",
        "%a: i32 = zext %i",
        "%a: ptr<global> = ptradd %g, %i",
        "%a: ptr<local> = spacecast %g",
        "%a: ptr<flat> = bitcast %g",
        "%a: ptr<global> = select true, %g, %c",
        "%a: i1 = load %g",
        "%a: i32x32 = load %g",
        "%a: i32x3 = build %i, %i",
        "%a: i32 = atomic fadd %g, %i relaxed(agent)",
        "memcpy %g, %c",
        "add %i, %i",
    ] {
        assert!(complaint(body).contains("cannot take"), "{body}");
    }
}

#[test]
fn immediates_and_addresses_are_checked() {
    for (body, expected) in [
        ("%a: i32x2 = extract i32x4 undef lane(3)", "below 3"),
        ("%a: i32 = dpp %i, %i control(0x131)", "unknown control"),
        ("store %c, %i", "constant memory"),
        ("%a: i32 = load %g release(agent)", "order `release`"),
        ("fence", "order `plain`"),
        (
            "%a: ptr<buffer> = buffer_index undef, %i\n%b: ptr<buffer> = ptradd %a, 4",
            "only be the address",
        ),
    ] {
        assert!(complaint(body).contains(expected), "{body}");
    }
}

#[test]
fn uses_must_be_dominated() {
    for body in [
        "%a: i32 = add %a, 1",
        "branch undef, left, join\nleft:\n%a: i32 = add %i, 1\njump join\njoin:\nstore %g, %a",
        "jump join\ndead(%a: i32):\njump join\njoin:\nstore %g, %a",
    ] {
        assert!(complaint(body).contains("does not dominate"), "{body}");
    }
}

#[test]
fn faults_that_text_cannot_spell_are_refused() {
    type Build = fn(&mut Builder<'_>);
    let faults: [(Build, &str); 4] = [
        (|b| b.jump(Block::ENTRY, &[]), "leads to the entry"),
        (|b| b.jump(Block::from_u32(9), &[]), "does not exist"),
        (|b| b.ret(&[crate::Value::from_u32(9)]), "passes 1 values"),
        (
            |b| {
                let value = b.op(Op::Trap, Type::VOID, &[]);
                b.function.place(Block::ENTRY, value);
            },
            "defined twice",
        ),
    ];
    for (build, expected) in faults {
        let mut module = Module::default();
        let id = module.add_function("f");
        build(&mut Builder::new(&mut module.functions[id]));
        assert!(
            super::verify(&module)
                .unwrap_err()
                .message
                .contains(expected),
            "{expected}"
        );
    }
}
