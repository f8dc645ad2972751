//! The intrinsics that LLVM 22 lacks, and so cannot judge, against their definitions.

use super::*;

/// Runs `%r = CALL` on `%a` and `%b` of type `from`, for a result of type `to`.
fn apply(from: &str, to: &str, call: &str) -> impl Fn(u64, u64) -> u64 + use<> {
    let module = read(kernel(&format!(
        "%q = getelementptr i64, ptr addrspace(1) %p, i32 1
        %s = getelementptr i64, ptr addrspace(1) %p, i32 2
        %a = load {from}, ptr addrspace(1) %p
        %b = load {from}, ptr addrspace(1) %q
        %r = call {to} {call}
        store {to} %r, ptr addrspace(1) %s"
    )))
    .unwrap();
    move |a, b| run(&module, &[a, b, 0])[2]
}

#[test]
fn bits_are_gathered_scattered_and_multiplied() {
    let mut next = numbers(16);
    for bits in [1, 8, 13, 32, 64] {
        let ty = format!("i{bits}");
        let [extract, deposit, high, signed_high] = ["pext", "pdep", "umulh", "smulh"]
            .map(|name| apply(&ty, &ty, &format!("@llvm.{name}.{ty}({ty} %a, {ty} %b)")));
        let all = u64::MAX >> (64 - bits);
        let signed = |value: u64| i128::from((value << (64 - bits)) as i64 >> (64 - bits));
        for round in 0..100 {
            let (a, mask) = (
                next() & all,
                [next() & next(), next() | next(), 0, all][round % 4] & all,
            );
            let places = (0..bits).filter(|place| mask >> place & 1 != 0).zip(0..);
            assert_eq!(
                extract(a, mask),
                places.clone().map(|(from, to)| (a >> from & 1) << to).sum()
            );
            assert_eq!(
                deposit(a, mask),
                places.map(|(to, from)| (a >> from & 1) << to).sum()
            );
            assert_eq!(
                u128::from(high(a, mask)),
                (u128::from(a) * u128::from(mask)) >> bits
            );
            assert_eq!(
                signed_high(a, mask),
                ((signed(a) * signed(mask)) >> bits) as u64 & all
            );
        }
    }
}

/// Each name, with its bits in all and of its fraction, its bias, and its largest number.
const FORMATS: [(&str, u32, u32, i32, f64); 6] = [
    ("Float8E5M2", 8, 2, 15, 57344.0),
    ("Float8E4M3FN", 8, 3, 7, 448.0),
    ("Float8E5M3FNU", 8, 3, 15, 114688.0),
    ("Float6E3M2FN", 6, 2, 3, 28.0),
    ("Float6E2M3FN", 6, 3, 1, 7.5),
    ("Float4E2M1FN", 4, 1, 1, 6.0),
];

/// The finite numbers that are not negative, by their codes.
fn magnitudes(fraction_bits: u32, bias: i32, largest: f64) -> Vec<f64> {
    let number = |code: i32| {
        let (exponent, fraction) = (
            code >> fraction_bits,
            f64::from(code % (1 << fraction_bits)),
        );
        (f64::from(exponent.min(1)) + fraction / f64::from(1 << fraction_bits))
            * 2_f64.powi(exponent.max(1) - bias)
    };
    (0..)
        .map(number)
        .take_while(|&number| number <= largest)
        .collect()
}

#[test]
fn every_small_float_widens_exactly() {
    for (name, bits, fraction_bits, bias, largest) in FORMATS {
        let call = format!("@llvm.convert.from.arbitrary.fp(i{bits} %a, metadata !\"{name}\")");
        let (widen, numbers) = (
            apply(&format!("i{bits}"), "double", &call),
            magnitudes(fraction_bits, bias, largest),
        );
        let sign = 1 << (bits - u32::from(!name.ends_with('U')));
        for code in 0..1 << bits {
            let special = if name == "Float8E5M2" && code % sign == 0x7c {
                f64::INFINITY
            } else {
                f64::NAN
            };
            let magnitude = numbers.get(code % sign).copied().unwrap_or(special);
            let (expected, found) = (
                if code < sign { magnitude } else { -magnitude },
                widen(code as u64, 0),
            );
            assert!(
                found == expected.to_bits() || expected.is_nan() && f64::from_bits(found).is_nan(),
                "{name} {code:#x}"
            );
        }
    }
}

#[test]
fn narrowing_picks_the_neighbour_that_the_mode_names() {
    for (name, bits, fraction_bits, bias, largest) in FORMATS {
        let numbers = magnitudes(fraction_bits, bias, largest);
        for (mode, ty) in [
            "tonearest",
            "tonearestaway",
            "towardzero",
            "upward",
            "downward",
        ]
        .into_iter()
        .flat_map(|mode| ["half", "bfloat", "float", "double"].map(|ty| (mode, ty)))
        {
            let call = |saturates| {
                format!(
                    "@llvm.convert.to.arbitrary.fp({ty} %a, metadata !\"{name}\", metadata !\"round.{mode}\", i1 {saturates})"
                )
            };
            let [plain, saturating] =
                [false, true].map(|it| apply(ty, &format!("i{bits}"), &call(it)));
            let encode = |number: f64| match ty {
                "half" => half::f16::from_f64(number).to_bits().into(),
                "bfloat" => half::bf16::from_f64(number).to_bits().into(),
                "float" => (number as f32).to_bits().into(),
                _ => number.to_bits(),
            };
            // Every type holds each quarter of a step exactly, within the range of `half`.
            for (below, pair) in (0..)
                .zip(numbers.windows(2))
                .filter(|(_, pair)| pair[1] < 65504.0)
            {
                for (quarters, is_negative) in
                    (0..4).map(|it| (it, (below + it) % 3 == 0 && !name.ends_with('U')))
                {
                    let number = pair[0] + (pair[1] - pair[0]) * quarters as f64 / 4.0;
                    let grows = match mode {
                        "tonearest" => quarters + below % 2 > 2,
                        "tonearestaway" => quarters >= 2,
                        "towardzero" => false,
                        _ => quarters > 0 && is_negative == (mode == "downward"),
                    };
                    let expected =
                        (below + u64::from(grows)) | u64::from(is_negative) << (bits - 1);
                    assert_eq!(
                        plain(encode(if is_negative { -number } else { number }), 0),
                        expected,
                        "{name} {mode} {ty} {number}"
                    );
                }
            }
            let last = numbers.len() as u64 - 1;
            for huge in [4.0 * largest, f64::INFINITY] {
                assert_eq!(saturating(encode(huge), 0), last, "{name} {mode} {ty}");
                assert!(name != "Float8E5M2" || plain(encode(huge), 0) == 0x7c);
            }
            assert!(
                bits < 8
                    || saturating(encode(f64::NAN), 0) > last + u64::from(name == "Float8E5M2")
            );
            let tiny = saturating(1, 0);
            assert_eq!(tiny, u64::from(mode == "upward"), "{name} {mode} {ty}");
        }
    }
}

#[test]
fn functions_without_an_instruction_come_from_the_library() {
    let functions = [
        ("tan", f64::tan as fn(f64) -> f64),
        ("asin", f64::asin),
        ("acos", f64::acos),
        ("atan", f64::atan),
        ("sinh", f64::sinh),
        ("cosh", f64::cosh),
        ("tanh", f64::tanh),
    ];
    for (name, function) in functions {
        let found = apply("double", "double", &format!("@llvm.{name}.f64(double %a)"))(
            0.5_f64.to_bits(),
            0,
        );
        assert!(
            (f64::from_bits(found) - function(0.5)).abs() < 1e-15,
            "{name}"
        );
    }
    let [one, two] = [1.0, 2.0].map(|it| u64::from(half::bf16::from_f64(it).to_bits()));
    let angle = apply("bfloat", "bfloat", "@llvm.atan2.bf16(bfloat %a, bfloat %b)")(one, two);
    assert_eq!(
        angle,
        half::bf16::from_f64(1_f64.atan2(2.0)).to_bits().into()
    );
}
