//! Structures, copies, buffers and atomics.

use super::{GLOBAL, TARGETS, check, element, listing, run_on};
use rgcn::builder::{Access, AtomicOp, Axis, KernelBuilder, Module, Order, Scope, Space, Type};
use rgcn_sim::Arg;
use rgcn_tests::element::Element;
use rgcn_tests::trial::Trial;

#[test]
fn a_structure_has_the_layout_of_c_as_a_parameter_and_in_memory() {
    let mut module = Module::new();
    let shorts = module.array(Type::I16, 3);
    let ty = module.structure(&[Type::I8, Type::F64, shorts, Type::I32.vector(2)]);
    assert_eq!(ty.bytes(), 32);
    let mut k = module.kernel("k");
    let (out, given) = (k.parameter("", GLOBAL), k.parameter("", ty));
    let (id, array) = (k.work_item_id(Axis::X), k.member(given, 2));
    let (last, slot) = (k.member(array, 2), k.element(out, ty, id));
    let array = k.with_member(array, 0, last);
    let kept = k.declare_variable(ty);
    let is_odd = k.trunc(Type::I1, id);
    let changed = k.with_member(given, 2, array);
    k.if_else(is_odd, |k| k.set(kept, changed), |k| k.set(kept, given));
    let kept = k.get(kept);
    k.store(slot, kept);
    let (stored, first) = (k.load(ty, slot), k.member_address(slot, ty, 0));
    let double = k.member(stored, 1);
    let byte = k.float_to_signed(Type::I8, double);
    k.store(first, byte);
    k.finish().unwrap();

    let words = |byte, shorts| [byte, 42f64.to_bits(), shorts, 0x9_0000_0008];
    let given = Arg::Bytes(Element::I64.pack(words(1, 0x7_0006_0005)));
    let trial = Trial::new("k", [1; 3], [2, 1, 1])
        .zeros(Element::I64, 8)
        .value(given);
    let wanted = Element::I64.pack([words(42, 0x7_0006_0005), words(42, 0x7_0006_0007)].concat());
    run_on(&TARGETS, &module, &trial, |found, _, label| {
        assert_eq!(found[0], wanted, "{label}")
    });
}

#[test]
fn blocks_are_filled_copied_and_moved() {
    let body = |k: &mut KernelBuilder, id| {
        let table = k.table(&[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]);
        let (array, count) = (k.private_array_aligned(Type::I8, 16, 64), k.urem(id, 12));
        k.fill(array, 0x20, 16, 16);
        k.copy(array, table, count, 1);
        let further = k.offset(array, 2);
        k.move_bytes(further, array, 12, 2);
        let (slot, address) = (k.offset(array, 9), k.bitcast(Type::I32, array));
        let (word, misaligned) = (
            k.load_with(Type::I32, slot, Access::aligned(1)),
            k.and(address, 63),
        );
        k.add(word, misaligned)
    };
    check(body, |id, _| {
        u32::from_le_bytes([7, 8, 9, 10].map(|it| {
            if u32::from(it) < id % 12 {
                it + 1
            } else {
                0x20
            }
        }))
    });
}

#[test]
fn a_buffer_checks_its_range() {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    let (data, out, id) = (
        k.parameter("", GLOBAL),
        k.parameter("", GLOBAL),
        k.global_id(Axis::X),
    );
    let (from, to) = (k.buffer(data, 4 * 20), k.buffer(out, 4 * 50));
    let (from, to) = (k.element(from, Type::I32, id), k.element(to, Type::I32, id));
    let loaded = k.load(Type::I32, from);
    let next = k.add(loaded, 1);
    k.store(to, next);
    k.atomic(AtomicOp::Add, from, next, Order::Relaxed, Scope::Agent);
    k.finish().unwrap();
    let trial = Trial::new("k", [1; 3], [64, 1, 1])
        .numbers(Element::I32, (0..64).map(f64::from))
        .zeros(Element::I32, 64);
    let data = Element::I32.pack((0..64).map(|it| if it < 20 { 2 * it + 1 } else { it }));
    let out = Element::I32.pack((0..64).map(|it| if it < 20 { it + 1 } else { (it < 50).into() }));
    let targets = [&TARGETS[..], &["gfx803", "gfx1030"]].concat();
    run_on(&targets, &module, &trial, |found, _, label| {
        assert_eq!(found, [&data[..], &out], "{label}")
    });
}

#[test]
fn a_load_goes_straight_into_local_memory() {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    let (data, id) = (k.parameter("", GLOBAL), k.work_item_id(Axis::X));
    let (shared, own) = (
        k.local_array_aligned(Type::I32, 64, 256),
        k.element(data, Type::I32, id),
    );
    k.load_to_local(shared, own, 4);
    k.barrier();
    let mirrored = k.sub(63, id);
    let theirs = k.element(shared, Type::I32, mirrored);
    let value = k.load(Type::I32, theirs);
    k.store(own, value);
    k.finish().unwrap();
    let trial = Trial::new("k", [1; 3], [64, 1, 1]).numbers(Element::I32, (0..64).map(f64::from));
    run_on(
        &["gfx90a", "gfx942", "gfx950"],
        &module,
        &trial,
        |found, _, label| {
            assert_eq!(found[0], Element::I32.pack((0..64).rev()), "{label}");
        },
    );
}

#[test]
fn every_atomic_operation_updates_scalars_and_vectors() {
    use AtomicOp::*;
    let ints = [Type::I8, Type::I32, Type::I64, Type::I32.vector(2)];
    let floats = [
        Type::F16,
        Type::F32,
        Type::F64,
        Type::BF16.vector(2),
        Type::F32.vector(4),
    ];
    // Three work-items apply the operand 5 to the value 12.
    #[rustfmt::skip]
    let on_ints = [
        (Swap, 5), (Add, 27), (Sub, -3), (And, 4), (Or, 13), (Xor, 9), (Nand, -5), (SMin, 5), (SMax, 12),
        (UMin, 5), (UMax, 12), (Inc, 2), (Dec, 3), (USubCond, 2), (USubSat, 0),
    ];
    let on_floats = [
        (Swap, 5),
        (FAdd, 27),
        (FSub, -3),
        (FMin, 5),
        (FMax, 12),
        (FMinimum, 5),
        (FMaximum, 12),
    ];
    let groups = ints.map(|ty| (ty, &on_ints[..])).into_iter();
    for (ty, operations) in groups.chain(floats.map(|ty| (ty, &on_floats[..]))) {
        let mut module = Module::new();
        let mut k = module.kernel("k");
        let (data, operand) = (k.parameter("", GLOBAL), k.splat(ty, 5));
        for (place, &(op, _)) in operations.iter().enumerate() {
            let slot = k.element(data, ty, place);
            k.atomic(op, slot, operand, Order::Relaxed, Scope::Agent);
        }
        let last = k.element(data, ty, operations.len());
        let [old, new] =
            [12, 7].map(|number| k.splat(if ty.bytes() > 8 { ty.lane() } else { ty }, number));
        k.compare_swap(last, old, new, Order::AcqRel, Scope::Agent);
        k.finish().unwrap();
        let lanes = ty.lanes() as usize;
        let trial = Trial::new("k", [1; 3], [3, 1, 1]);
        let trial = trial.numbers(
            element(ty),
            vec![12.0; lanes * operations.len() + new.ty().lanes() as usize],
        );
        let wanted = operations
            .iter()
            .flat_map(|&(_, result)| vec![result; lanes]);
        let wanted = wanted.chain(vec![7; new.ty().lanes() as usize]);
        let wanted = element(ty).pack(wanted.map(|it| element(ty).encode(it.into())));
        run_on(&TARGETS, &module, &trial, |found, _, label| {
            assert_eq!(found[0], wanted, "{label}: {ty:?}")
        });
    }
}

#[test]
fn facts_make_an_atomic_one_instruction() {
    let plain = Access::aligned(4).atomic(Order::Relaxed, Scope::System);
    for (target, space, facts) in [
        ("gfx1100", Space::Global, plain.coarse_grained()),
        (
            "gfx90a",
            Space::Global,
            plain.coarse_grained().ignoring_denormals(),
        ),
        ("gfx942", Space::Flat, plain.on_device().not_private()),
    ] {
        for access in [plain, facts] {
            let mut module = Module::new();
            let mut k = module.kernel("k");
            let (total, term) = (
                k.parameter("", Type::pointer(space)),
                k.float(Type::F32, 0.5),
            );
            k.atomic_with(AtomicOp::FAdd, total, term, access);
            k.finish().unwrap();
            assert_eq!(
                listing(&module, target).contains("cmpswap"),
                access == plain,
                "{target}"
            );
            let trial = Trial::new("k", [1; 3], [64, 1, 1]).zeros(Element::F32, 1);
            run_on(&[target], &module, &trial, |found, _, _| {
                assert_eq!(found[0], 32f32.to_le_bytes())
            });
        }
    }
}
