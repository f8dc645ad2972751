//! The many ways to write the same thing.

use super::*;

#[test]
fn bitcode_gives_the_same_ir_as_text() {
    assert_eq!(printed(SAMPLE_BITCODE), printed(SAMPLE));
    let header = [0x0b17_c0de, 0, 20, SAMPLE_BITCODE.len() as u32, 0].map(u32::to_le_bytes);
    assert_eq!(
        printed([header.as_flattened(), SAMPLE_BITCODE, &[0; 12]].concat()),
        printed(SAMPLE)
    );
}

#[test]
fn the_sample_keeps_its_facts() {
    let module = read(SAMPLE).unwrap();
    let kernel = module.kernels().next().unwrap().1.kernel.as_ref().unwrap();
    assert_eq!(module.code_object_version, Some(6));
    assert_eq!(
        (kernel.max_work_group_size, kernel.required_work_group_size),
        (Some(64), Some([64, 1, 1]))
    );
    assert_eq!(
        (kernel.f32_denormals, kernel.f16_f64_denormals),
        (rgcn_ir::Denormals::Flush, rgcn_ir::Denormals::Keep)
    );
    assert_eq!(
        kernel.parameter_offsets().collect::<Vec<_>>(),
        [0, 8, 24, 32]
    );
    assert!(kernel.parameters[0].no_alias && kernel.parameters[0].name == "out");
    let variable = |name: &str| {
        module
            .globals
            .iter()
            .find(|(_, global)| global.name == name)
            .unwrap()
    };
    let ((text, contents), (_, link)) = (variable("text"), variable("link"));
    assert_eq!(contents.bytes, b"a\"b");
    assert_eq!(
        link.pointers,
        [rgcn_ir::GlobalPointer {
            offset: 0,
            to: text,
            addend: 2
        }]
    );
    assert_eq!(link.bytes[8..], (-1_i128 << 65).to_le_bytes());
    assert!(
        link.is_exported
            && !link.is_immutable
            && variable("table").1.is_immutable
            && !variable("table").1.is_exported
    );
}

#[test]
fn line_endings_a_byte_order_mark_and_comments_change_nothing() {
    assert_eq!(
        printed(format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))),
        printed(SAMPLE)
    );
    assert_eq!(
        printed(SAMPLE.replace('\n', " ; } \" caf\u{e9}\n\t/* { ; */")),
        printed(SAMPLE)
    );
}

#[test]
fn typed_pointers_and_loose_forms_read_as_opaque_ones() {
    let strict = "define amdgpu_kernel void @k(ptr addrspace(1) %p) {\n%1 = load float, ptr addrspace(1) %p, align 4\n\
        %2 = call float @llvm.exp2.f32(float %1)\n%3 = fadd float %2, 0xFFF0000000000000\n\
        store float %3, ptr addrspace(1) %p, align 4\nret void\n}\ndeclare float @llvm.exp2.f32(float)";
    let loose = "define amdgpu_kernel void @k([4 x i8] addrspace(1)* %p) #7\n{\n%\"a b\" = load float, float addrspace(1)* %p\n\
        tail call fastcc float (float) @llvm.exp2.float(float noundef %\"a b\") nounwind;\n\
        #dbg_value(float %1, !5, !DIExpression(), !9)\n\
        %$3 = fadd float %1, -inf, !dbg !DILocation(line: 1, scope: !{!\")\"})\nstore float %$3, i32addrspace(1)* %p ret void }";
    assert_eq!(printed(loose), printed(strict));
}

#[test]
fn blocks_may_come_in_any_order_and_unreachable_ones_may_hold_nonsense() {
    let body = "br label %first\nlast: store i64 %x, ptr addrspace(1) %p\nbr label %end\n\
        dead: %loop = add i64 %loop, 1\nbr label %last\nfirst: %v = load i64, ptr addrspace(1) %p\n\
        %x = mul i64 %v, 3\nbr label %last\nend:";
    assert_eq!(run(&read(kernel(body)).unwrap(), &[5]), [15]);
}

#[test]
fn byval_is_a_copy_and_aggregates_keep_their_layout() {
    let text = "%s = type { i8, i32, [2 x i16] }\n\
        define internal i32 @f(%s addrspace(5)* byval %s) { %b = getelementptr %s, %s addrspace(5)* %s, i32 0, i32 1\n\
        %v = load i32, i32 addrspace(5)* %b\nstore i32 0, i32 addrspace(5)* %b\nret i32 %v }\n"
        .to_owned()
        + &kernel(
            "%slot = alloca %s, addrspace(5)\n%v = load %s, ptr addrspace(1) %p\nstore %s %v, ptr addrspace(5) %slot\n\
             %n = call i32 @f(ptr addrspace(5) %slot)\n%h = trunc i32 %n to i16\n%w = load %s, ptr addrspace(5) %slot\n\
             %u = insertvalue %s %w, i16 %h, 2, 1\nstore %s %u, ptr addrspace(1) %p",
        );
    assert_eq!(
        run(
            &read(text).unwrap(),
            &[0x1234_5678_0000_0001, 0x9999_1111_2222]
        ),
        [0x1234_5678_0000_0001, 0x9999_5678_2222]
    );
}

#[test]
fn spir_numbers_spaces_its_own_way_and_gives_every_pointer_eight_bytes() {
    let text = "target triple = \"spir64\"\n@shared = internal addrspace(3) global i64 undef\n\
        define spir_kernel void @k(i64 addrspace(1)* %p) { %slot = alloca { i64 addrspace(3)*, i64 }\n\
        store i64 addrspace(3)* @shared, i64 addrspace(3)** %slot\n%local = load i64 addrspace(3)*, i64 addrspace(3)** %slot\n\
        %generic = addrspacecast i64 addrspace(3)* %local to i64 addrspace(4)*\n\
        store i64 ptrtoint (i8* getelementptr ({ i8*, i32 }, i8* inttoptr (i64 0 to i8*), i32 0, i32 1) to i64), i64 addrspace(4)* %generic\n\
        %v = load i64, i64 addrspace(3)* @shared\nstore i64 %v, i64 addrspace(1)* %p\nret void }";
    assert_eq!(run(&read(text).unwrap(), &[0]), [8]);
}

#[test]
fn an_event_of_opencl_is_held_as_a_number() {
    let body = "store target(\"spirv.Event\") zeroinitializer, ptr addrspace(1) %p";
    assert_eq!(run(&read(kernel(body)).unwrap(), &[7, 8]), [0, 8]);
}

#[test]
fn all_kernels_takes_every_void_function() {
    let text = b"define void @a() { call void @b()\nret void }\ndefine void @b() { ret void }\ndefine i32 @c() { ret i32 0 }";
    let names = |all_kernels| {
        let module = read_with(
            &[text],
            &[],
            &Options {
                all_kernels,
                ..options()
            },
        )
        .unwrap();
        module
            .kernels()
            .map(|(_, kernel)| kernel.name.clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        (names(true), names(false).len()),
        (vec!["a".to_owned(), "b".to_owned()], 0)
    );
}

#[test]
fn empty_assembly_passes_tied_operands_through() {
    let body = "%v = load i64, ptr addrspace(1) %p\n%w = call i64 asm sideeffect \"; hide $0\\0A// this\", \"=v,0,~{memory}\"(i64 %v)\n\
        %x = add i64 %w, 1\nstore i64 %x, ptr addrspace(1) %p";
    assert_eq!(run(&read(kernel(body)).unwrap(), &[4]), [5]);
    assert!(
        printed(kernel(body)).contains("opaque") && printed(kernel(body)).contains("wave_barrier")
    );
}

#[test]
fn masked_lanes_are_not_touched() {
    let body = "%v = call <3 x i64> @llvm.masked.load.v3i64.p1(ptr addrspace(1) %p, i32 8, <3 x i1> <i1 0, i1 1, i1 0>, <3 x i64> splat (i64 7))\n\
        %w = add <3 x i64> %v, splat (i64 1)\n\
        call void @llvm.masked.store.v3i64.p1(<3 x i64> %w, ptr addrspace(1) align 8 %p, <3 x i1> <i1 1, i1 1, i1 0>)";
    assert_eq!(run(&read(kernel(body)).unwrap(), &[1, 2]), [8, 3]);
}

#[test]
fn an_earlier_module_has_no_effect() {
    let (mut reader, mut module) = (reader(), Module::default());
    let truncated = &SAMPLE.as_bytes()[..SAMPLE.len() / 2];
    for source in [
        SAMPLE.as_bytes(),
        truncated,
        SAMPLE_BITCODE,
        kernel("%x = add i32 %y, 1").as_bytes(),
        SAMPLE.as_bytes(),
    ] {
        if reader.read(&[source], &[], &options(), &mut module).is_ok() {
            assert_eq!(rgcn_ir::text::print(&module), printed(SAMPLE));
        }
    }
    assert_eq!(module.kernels().count(), 1);
}

/// The lexer expects single spaces, and has other paths for all other blanks.
#[test]
fn spacing_changes_neither_the_meaning_nor_the_place_of_an_error() {
    let outcome = |text: &str| read(text).map(|module| rgcn_ir::text::print(&module));
    let text = include_str!("printed.ll");
    assert_eq!(printed(text), printed(text.replace(' ', "\t")));
    let pieces: Vec<_> = text
        .split_inclusive([' ', '\n', ',', '(', ')', '%'])
        .collect();
    let (mut next, mut accepted) = (numbers(2), 0);
    for _ in 0..3000 {
        let (mut changed, place) = (pieces.clone(), next() as usize % pieces.len());
        let other = pieces[next() as usize % pieces.len()];
        match next() % 4 {
            0 => changed[place] = other,
            1 => changed.insert(place, other),
            2 => changed.insert(place, ["\n", " ", "*", "9", "a"][next() as usize % 5]),
            _ => changed[place] = "",
        }
        let changed = changed.concat();
        let (spaced, tabbed) = (outcome(&changed), outcome(&changed.replace(' ', "\t")));
        accepted += usize::from(spaced.is_ok());
        // A message may quote the spaces.
        assert_eq!(
            spaced.map_err(|error| error.position),
            tabbed.map_err(|error| error.position),
            "{changed}"
        );
    }
    assert!((300..2700).contains(&accepted), "{accepted}");
}

/// The parser looks up types and vector constants that it has met by their spelling.
#[test]
fn a_repeated_spelling_is_judged_in_its_own_place() {
    let first = "store <2 x i32> <i32 1, i32 2>, ptr addrspace(1) %p";
    let after_first = |second: &str| read(kernel(&format!("{first}\n{second}\n; {:40}", "")));
    let stored = |second: &str| run_grid(&after_first(second).unwrap(), &[0], |_| {});
    assert_eq!(stored(first), [2 << 32 | 1]);
    assert_eq!(
        stored("store <2 x i32> <i32 1, i32 3>, <2 x i32> addrspace(1)* %p"),
        [3 << 32 | 1]
    );
    for wrong in [
        "store <2 x i16> <i32 1, i32 2>, ptr addrspace(1) %p",
        "store <3 x i32> <i32 1, i32 2>, ptr addrspace(1) %p",
        "store <2 x i32> * <i32 1, i32 2>, ptr addrspace(1) %p",
        "store <2 x i32> <i32 1, i32 2>, ptr addrspace(3) %p",
    ] {
        assert!(after_first(wrong).is_err(), "{wrong}");
    }
}

#[test]
fn a_repeated_structure_type_is_the_same_and_a_longer_one_is_not() {
    let module = |short: &str, long: &str, pointer: &str| {
        format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {{\n\
            %a = insertvalue {short} poison, i32 %x, 0\n%b = extractvalue {short} %a, 0\n\
            %c = insertvalue {long} poison, i32 %b, 1\n%d = extractvalue {long} %c, 1\n\
            %e = getelementptr {long}, {pointer} %p, i32 %d, i32 1\n\
            store i32 %d, ptr addrspace(1) %e\nret void\n}}"
        )
    };
    let named = module("%short", "%long", "ptr addrspace(1)");
    let named = format!("%short = type {{ i32 }}\n%long = type {{ i32, i32 }}\n{named}");
    for short in ["{ i32 }", "{ i32 } ; {\n"] {
        let literal = module(short, "{ i32, i32 }", "{ i32, i32 } addrspace(1)*");
        assert_eq!(printed(&literal), printed(&named));
    }
}
