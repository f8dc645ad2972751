//! Matrix fragments give what plain Rust gives, whatever the target's layout.

use super::{GLOBAL, element, listing, run_on};
use rgcn::builder::{Inlining, Major, Module, Product, Role, SmallFloat, Type};
use rgcn::{Compiler, Options, Source};
use rgcn_tests::element::Element;
use rgcn_tests::trial::{Argument, Trial};

const MATRIX_TARGETS: [&str; 7] = [
    "gfx90a",
    "gfx942",
    "gfx950",
    "gfx1100",
    "gfx1100-wave64",
    "gfx1201",
    "gfx1201-wave64",
];

fn entry(matrix: u32, row: u32, column: u32) -> f64 {
    f64::from((row * 7 + column * 3 + matrix + row * column) % 5) - 2.0
}

/// `2 * (A * B + A * B + C)`, with A by rows, B by columns, and a loop that carries the sum.
fn product(types: [Type; 2], [m, n, depth]: [u32; 3], terms: Product) -> (Module, Trial, Vec<u8>) {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    let [a, b, c, out] = [(); 4].map(|()| k.parameter("", GLOBAL));
    let rounds = k.parameter("", Type::I32);
    let a = k.load_fragment(types[0].fragment(Role::A, m, depth), a, depth, Major::Row);
    let b = k.load_fragment(
        types[0].fragment(Role::B, depth, n),
        b,
        depth,
        Major::Column,
    );
    let c = k.load_fragment(types[1].fragment(Role::Accumulator, m, n), c, n, Major::Row);
    let sum = k.variable(c);
    k.for_range(0, rounds, 1, |k, _| {
        let so_far = k.get(sum);
        let next = k.multiply_fragments_with(a, b, so_far, terms);
        k.set(sum, next);
    });
    let doubled = if types[1].is_float() {
        k.fmul(sum, 2)
    } else {
        k.add(sum, sum)
    };
    let wide = doubled.ty().with_lane(Type::F32);
    let wide = match types[1].is_float() {
        true => k.fconvert(wide, doubled),
        false => k.signed_to_float(wide, doubled),
    };
    k.store_fragment(out, wide, m, Major::Column);
    k.finish().unwrap();

    let trial = Trial::new("k", [1; 3], [64, 1, 1])
        .numbers(
            element(types[0]),
            (0..m * depth).map(|it| entry(0, it / depth, it % depth)),
        )
        .numbers(
            element(types[0]),
            (0..n * depth).map(|it| entry(1, it % depth, it / depth)),
        )
        .numbers(
            element(types[1]),
            (0..m * n).map(|it| entry(2, it / n, it % n)),
        )
        .zeros(Element::F32, (m * n) as usize)
        .value(2u32);
    let wanted = (0..m * n).map(|it| {
        let (row, column) = (it % m, it / m);
        let dot: f64 = (0..depth)
            .map(|it| entry(0, row, it) * entry(1, it, column))
            .sum();
        Element::F32.encode(2.0 * (2.0 * dot + entry(2, row, column)) + 0.0)
    });
    (module, trial, Element::F32.pack(wanted))
}

#[test]
fn products_of_every_type_and_of_odd_shapes() {
    use Type as T;
    for (types, sides) in [
        ([T::F16, T::F32], [16, 16, 16]),
        ([T::F16, T::F16], [32, 16, 32]),
        ([T::BF16, T::F32], [8, 20, 24]),
        ([T::BF16, T::BF16], [16, 16, 16]),
        ([T::I8, T::I32], [16, 32, 32]),
    ] {
        let (module, trial, wanted) = product(types, sides, Product::new());
        run_on(&MATRIX_TARGETS, &module, &trial, |found, _, label| {
            assert!(found[3] == wanted, "{label}: {types:?} {sides:?}");
        });
    }
    let (module, trial, wanted) = product([T::F32; 2], [16, 16, 8], Product::new().tf32());
    run_on(&["gfx90a", "gfx942"], &module, &trial, |found, _, label| {
        assert!(found[3] == wanted, "{label}");
    });
    assert!(listing(&module, "gfx942").contains("xf32"));
}

#[test]
fn integer_factors_may_be_unsigned_and_the_sum_saturate() {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    let out = k.parameter("", GLOBAL);
    let [a, b] = [Role::A, Role::B].map(|role| k.splat(Type::I8.fragment(role, 16, 16), -1));
    let c = k.splat(Type::I32.fragment(Role::Accumulator, 16, 16), i32::MAX - 20);
    let plain = Product::new();
    let forms = [
        plain,
        plain.unsigned_a(),
        plain.unsigned_b(),
        plain.unsigned_a().unsigned_b().saturating(),
    ];
    for (terms, place) in forms.into_iter().zip(0..) {
        let (sum, slot) = (
            k.multiply_fragments_with(a, b, c, terms),
            k.element(out, Type::I32, 256 * place),
        );
        k.store_fragment(slot, sum, 16, Major::Row);
    }
    k.finish().unwrap();
    let trial = Trial::new("k", [1; 3], [32, 1, 1]).zeros(Element::I32, 1024);
    let sums = [16, -16 * 255, -16 * 255, 20].map(|it| (i32::MAX - 20 + it) as u64);
    run_on(
        &["gfx1100", "gfx1201"],
        &module,
        &trial,
        |found, _, label| {
            assert!(
                found[0] == Element::I32.pack((0..1024).map(|it| sums[it / 256])),
                "{label}"
            );
        },
    );
}

#[test]
fn small_floats_are_multiplied_on_every_matrix_unit() {
    use SmallFloat::*;
    // The codes of -2, -1, 0, 1 and 2.
    let codes = |format| match format {
        E4M3 => [0xc0, 0xb8, 0, 0x38, 0x40],
        E5M2 => [0xc0, 0xbc, 0, 0x3c, 0x40],
        _ => [0xc, 0xa, 0, 0x2, 0x4],
    };
    for formats in [
        [E4M3, E4M3],
        [E4M3, E5M2],
        [E5M2, E4M3],
        [E5M2, E5M2],
        [E2M1, E4M3],
    ] {
        let terms = Product::new().small_floats(formats[0], formats[1]);
        let (module, mut trial, wanted) = product([Type::I8, Type::F32], [16, 32, 48], terms);
        for (argument, format) in trial.arguments.iter_mut().zip(formats) {
            let Argument::Buffer(_, bytes) = argument else {
                unreachable!()
            };
            bytes
                .iter_mut()
                .for_each(|byte| *byte = codes(format)[byte.wrapping_add(2) as usize]);
        }
        run_on(&MATRIX_TARGETS, &module, &trial, |found, _, label| {
            assert!(found[3] == wanted, "{label}: {formats:?}");
        });
        for target in ["gfx950", "gfx1201"] {
            assert_eq!(
                listing(&module, target).contains("bf16"),
                formats[0] == E2M1,
                "{target}"
            );
        }
    }
}

#[test]
fn each_element_knows_its_position_and_fragments_pass_through_calls() {
    for (lane, role) in [
        (Type::F16, Role::A),
        (Type::F32, Role::B),
        (Type::F16, Role::Accumulator),
    ] {
        let (mut module, ty) = (Module::new(), lane.fragment(role, 32, 48));
        let mark = module.declare("mark", &[ty], ty);
        let mut f = module.define(mark);
        f.set_inlining(Inlining::Never);
        let (given, len) = (f.argument(0), f.fragment_len(ty));
        let marked = f.variable(given);
        f.for_range(0, len, 1, |f, index| {
            let (row, column) = f.fragment_position(ty, index);
            let first = f.mul(row, 48);
            let place = f.add(first, column);
            let (place, old) = (f.unsigned_to_float(lane, place), f.extract_at(given, index));
            let (new, so_far) = (f.fadd(place, old), f.get(marked));
            let next = f.insert_at(so_far, index, new);
            f.set(marked, next);
        });
        f.return_value(marked);
        f.finish().unwrap();
        let mut k = module.kernel("k");
        let data = k.parameter("", GLOBAL);
        k.require_work_group_size([64, 1, 1]);
        let out = k.parameter("", GLOBAL);
        let loaded = k.load_fragment(ty, data, 48, Major::Row);
        let marked = k.call(mark, &[loaded]);
        k.store_fragment(out, marked, 48, Major::Row);
        k.finish().unwrap();
        let trial = Trial::new("k", [1; 3], [64, 1, 1])
            .numbers(element(lane), (0..1536).map(|it| f64::from(it % 7)))
            .zeros(element(lane), 1536);
        let wanted =
            element(lane).pack((0..1536).map(|it| element(lane).encode(f64::from(it + it % 7))));
        run_on(&MATRIX_TARGETS[1..], &module, &trial, |found, _, label| {
            assert!(found[1] == wanted, "{label}: {ty:?}");
        });
    }
}

#[test]
fn a_target_without_the_product_is_an_error_at_the_call() {
    let (module, ..) = product([Type::F32; 2], [16; 3], Product::new());
    for (target, complaint) in [("gfx900", "gfx900 lacks"), ("gfx1100", "no product of f32")] {
        let options = Options::new(target.parse().unwrap());
        let error = Compiler::new()
            .compile(Source::from(&module), &options)
            .unwrap_err();
        assert!(
            error.message().contains(complaint) && error.file() == Some(file!()),
            "{error}"
        );
    }
}
