use super::*;
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};
use rgcn_isa::program::{GlobalId, GlobalPointer};

fn empty_kernel() -> Kernel {
    kernel::<Inst>(&[(&[], Terminator::End)])
}

fn variable(name: &str, bytes: &[u8]) -> Global {
    Global {
        name: name.into(),
        size: 16,
        align: 8,
        bytes: bytes.into(),
        is_exported: true,
        ..Global::default()
    }
}

#[test]
fn a_lone_kernel_suits_tinygrads_loader() {
    let bytes = emit("gfx1100", Format::CodeObject, &[empty_kernel()], &[]).unwrap();
    let file = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap();
    assert!(
        file.sections()
            .all(|section| !section.name().unwrap().starts_with(".rel"))
    );
    let (rodata, text) = (
        file.section_by_name(".rodata").unwrap(),
        file.section_by_name(".text").unwrap(),
    );
    assert_eq!(
        file.symbol_by_name("k.kd").unwrap().address(),
        rodata.address()
    );
    let entry = u64::from_le_bytes(rodata.data().unwrap()[16..24].try_into().unwrap());
    assert_eq!(
        (rodata.address() + entry, text.address() % 256),
        (text.address(), 0)
    );
}

#[test]
fn addresses_of_variables_are_resolved() {
    let address = Item::GlobalAddress {
        sgpr: 0,
        global: GlobalId(0),
        offset: 4,
    };
    let table = Global {
        is_constant: true,
        ..variable("table", &[1])
    };
    let pointers = vec![GlobalPointer {
        offset: 8,
        to: GlobalId(2),
        addend: 3,
    }];
    let globals = [
        table,
        Global {
            pointers,
            ..variable("pointer", &[])
        },
        variable("zero", &[]),
    ];
    let bytes = emit(
        "gfx900",
        Format::CodeObject,
        &[kernel(&[(&[address], Terminator::End)])],
        &globals,
    )
    .unwrap();
    let file = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap();
    let address_of = |name| file.symbol_by_name(name).unwrap().address();

    let code = file.section_by_name(".text").unwrap().data().unwrap();
    let distance = u64::from_le_bytes([&code[8..12], &code[16..20]].concat().try_into().unwrap());
    assert_eq!(
        (address_of("k") + 4).wrapping_add(distance),
        address_of("table") + 4
    );
    let relocations: Vec<_> = file
        .dynamic_relocations()
        .unwrap()
        .map(|(at, it)| (at, it.addend() as u64))
        .collect();
    assert_eq!(
        relocations,
        [(address_of("pointer") + 8, address_of("zero") + 3)]
    );
    assert_eq!(
        file.section_by_name(".bss").unwrap().address(),
        address_of("zero")
    );
}

#[test]
fn what_could_not_load_is_an_error() {
    let error = |kernel: Kernel, globals: &[Global]| {
        emit("gfx900", Format::CodeObject, &[kernel], globals)
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        error(empty_kernel(), &[variable("k.kd", &[])]),
        "symbol `k.kd` is defined twice"
    );
    let huge = Global {
        size: u64::MAX,
        ..variable("huge", &[1])
    };
    assert_eq!(
        error(empty_kernel(), &[huge]),
        "variable `huge` is too large for a code object"
    );
    let mut greedy = empty_kernel();
    greedy.info.lds_bytes = 65540;
    assert_eq!(
        error(greedy, &[]),
        "kernel `k` needs 65540 bytes of LDS, and gfx900 has 65536"
    );
}

#[test]
fn a_reused_emitter_writes_the_same_bytes() {
    let busy = kernel(&[(&[load(2), store(v(2))], Terminator::End)]);
    let mut emitter = Emitter::new();
    let mut run = |label, kernel: &Kernel, globals: &[Global]| {
        emitter.begin(target(label), Options::default());
        emitter.add_kernel(&mut kernel.clone()).unwrap();
        emitter.finish(globals).unwrap()
    };
    let first = run("gfx942", &empty_kernel(), &[]);
    run("gfx1201", &busy, &[variable("x", &[1])]);
    assert_eq!(run("gfx942", &empty_kernel(), &[]), first);
}

#[test]
fn the_hash_table_finds_every_exported_symbol() {
    let names = [
        "alpha",
        "beta",
        "gamma",
        "delta",
        "a_name_of_more_than_seven_bytes",
    ];
    let bytes = emit(
        "gfx900",
        Format::CodeObject,
        &[empty_kernel()],
        &names.map(|name| variable(name, &[1])),
    )
    .unwrap();
    let file = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap();
    let (table, _) = file
        .elf_section_table()
        .hash(LittleEndian, &*bytes)
        .unwrap()
        .unwrap();
    for name in names.into_iter().chain(["k", "k.kd"]) {
        let (hash, symbols) = (
            object::elf::hash(name.as_bytes()),
            file.elf_dynamic_symbol_table(),
        );
        let found = table.find(
            LittleEndian,
            name.as_bytes(),
            hash,
            None,
            symbols,
            &Default::default(),
        );
        assert!(found.is_some(), "{name}");
    }
}
