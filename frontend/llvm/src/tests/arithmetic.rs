//! Integers of every kind of width against Rust's own 128-bit arithmetic, and vectors.

use super::*;

const WIDTHS: [u32; 12] = [1, 3, 8, 17, 24, 32, 33, 55, 64, 65, 100, 128];

fn mask(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

/// Edge values, and random ones of all lengths.
fn operands(bits: u32) -> Vec<u128> {
    let mut next = numbers(bits.into());
    let mut values = vec![
        0,
        1,
        2,
        u128::MAX,
        mask(bits) >> 1,
        1 << (bits - 1),
        u128::from(bits - 1),
        u128::from(bits / 2),
        63,
        64,
        1 << 64,
        u64::MAX.into(),
    ];
    values
        .extend((0..7).map(|_| (u128::from(next()) << 64 | u128::from(next())) >> (next() % 128)));
    values.iter().map(|value| value & mask(bits)).collect()
}

/// Checks `code`, which computes `%r` from `%a` and `%b`, all of type `T`, wherever `expected` has
/// an answer.
fn check(bits: u32, code: &str, expected: impl Fn(u128, u128) -> Option<u128>) {
    let body = format!(
        "%a = load T, ptr addrspace(1) %p\n%q = getelementptr i8, ptr addrspace(1) %p, i64 16\n\
         %b = load T, ptr addrspace(1) %q\n{code}\n%w = zext T %r to i192\nstore i192 %w, ptr addrspace(1) %p"
    );
    let module = read(kernel(&body.replace('T', &format!("i{bits}")))).unwrap();
    // A wide division is a long loop, so it gets fewer operands.
    let is_slow = bits > 64 && (code.contains("div") || code.contains("rem"));
    for (index, a) in operands(bits).into_iter().enumerate() {
        let step = if is_slow { 7 } else { 2 };
        for b in [0]
            .into_iter()
            .chain(operands(bits).into_iter().skip(index % step).step_by(step))
        {
            let Some(expected) = expected(a, b).map(|value| value & mask(bits)) else {
                continue;
            };
            let words = run(
                &module,
                &[a as u64, (a >> 64) as u64, b as u64, (b >> 64) as u64],
            );
            assert_eq!(
                words[..3],
                [expected as u64, (expected >> 64) as u64, 0],
                "i{bits} {a:#x}, {b:#x}: {code}"
            );
        }
    }
}

#[test]
fn instructions() {
    for n in WIDTHS {
        let s = |value| signed(value, n);
        let op = |name: &str, expected: &dyn Fn(u128, u128) -> Option<u128>| {
            check(n, &format!("%r = {name} T %a, %b"), expected)
        };
        let divides = |a, b| b != 0 && !(a == 1 << (n - 1) && b == mask(n));
        op("add", &|a, b| Some(a.wrapping_add(b)));
        op("sub", &|a, b| Some(a.wrapping_sub(b)));
        op("mul", &|a, b| Some(a.wrapping_mul(b)));
        op("xor", &|a, b| Some(a ^ b));
        op("udiv", &|a, b| a.checked_div(b));
        op("urem", &|a, b| a.checked_rem(b));
        op("sdiv", &|a, b| divides(a, b).then(|| (s(a) / s(b)) as u128));
        op("srem", &|a, b| divides(a, b).then(|| (s(a) % s(b)) as u128));
        let shift = |name: &str| format!("%r = {name} T %a, %b");
        let within = |b: u128| (b < u128::from(n)).then_some(b);
        check(n, &shift("shl"), |a, b| Some(a << within(b)?));
        check(n, &shift("lshr"), |a, b| Some(a >> within(b)?));
        check(n, &shift("ashr"), |a, b| Some((s(a) >> within(b)?) as u128));
        for amount in [0, n / 2, n - 1] {
            check(n, &format!("%r = ashr T %a, {amount}"), |a, b| {
                (b == 0).then(|| (s(a) >> amount) as u128)
            });
            check(n, &format!("%r = shl T %a, {amount}"), |a, b| {
                (b == 0).then(|| a << amount)
            });
        }
        let compare =
            |name: &str| format!("%c = icmp {name} T %a, %b\n%r = select i1 %c, T 1, T 0");
        check(n, &compare("ne"), |a, b| Some((a != b).into()));
        check(n, &compare("ule"), |a, b| Some((a <= b).into()));
        check(n, &compare("sgt"), |a, b| Some((s(a) > s(b)).into()));
        check(
            n,
            "%x = sext T %a to i200\n%y = lshr i200 %x, 70\n%r = trunc i200 %y to T",
            |a, _| Some((s(a) >> 70) as u128),
        );
    }
}

#[test]
fn intrinsics() {
    for n in WIDTHS {
        let s = |value| signed(value, n);
        let (low, high) = (s(1 << (n - 1)), s(mask(n) >> 1));
        let call = |name: &str, args: &str| format!("%r = call T @llvm.{name}.T({args})");
        let unary = |name, extra: &str, expected: &dyn Fn(u128) -> u128| {
            check(n, &call(name, &format!("T %a{extra}")), |a, b| {
                (b == 0).then(|| expected(a))
            });
        };
        unary("ctpop", "", &|a| a.count_ones().into());
        unary("ctlz", ", i1 false", &|a| {
            (a.leading_zeros() - (128 - n)).into()
        });
        unary("cttz", ", i1 false", &|a| a.trailing_zeros().min(n).into());
        unary("abs", ", i1 false", &|a| s(a).unsigned_abs());
        unary("bitreverse", "", &|a| a.reverse_bits() >> (128 - n));
        let binary = |name, expected: &dyn Fn(u128, u128) -> u128| {
            check(n, &call(name, "T %a, T %b"), |a, b| Some(expected(a, b)))
        };
        binary("smin", &|a, b| s(a).min(s(b)) as u128);
        binary("umax", &|a, b| a.max(b));
        binary("uadd.sat", &|a, b| a.saturating_add(b).min(mask(n)));
        binary("usub.sat", &|a, b| a.saturating_sub(b));
        binary("sadd.sat", &|a, b| {
            s(a).saturating_add(s(b)).clamp(low, high) as u128
        });
        binary("ssub.sat", &|a, b| {
            s(a).saturating_sub(s(b)).clamp(low, high) as u128
        });
        let distance = |b: u128| (b % u128::from(n)) as u32;
        check(n, &call("fshl", "T %a, T %b, T %b"), |a, b| {
            Some(a << distance(b) | b.unbounded_shr(n - distance(b)))
        });
        check(n, &call("fshr", "T %a, T %b, T %b"), |a, b| {
            Some(a.unbounded_shl(n - distance(b)) | b >> distance(b))
        });
        let overflow = |name: &str, fits: &dyn Fn(u128, u128) -> bool| {
            let code = format!(
                "%o = call {{T, i1}} @llvm.{name}.with.overflow.T(T %a, T %b)\n\
                 %c = extractvalue {{T, i1}} %o, 1\n%r = select i1 %c, T 0, T 1"
            );
            check(n, &code, |a, b| Some(fits(a, b).into()));
        };
        let in_range =
            |value: Option<i128>| value.is_some_and(|value| (low..=high).contains(&value));
        overflow("uadd", &|a, b| {
            a.checked_add(b).is_some_and(|sum| sum <= mask(n))
        });
        overflow("umul", &|a, b| {
            a.checked_mul(b).is_some_and(|product| product <= mask(n))
        });
        overflow("sadd", &|a, b| in_range(s(a).checked_add(s(b))));
        overflow("ssub", &|a, b| in_range(s(a).checked_sub(s(b))));
        overflow("smul", &|a, b| in_range(s(a).checked_mul(s(b))));
    }
    check(48, "%r = call T @llvm.bswap.T(T %a)", |a, _| {
        Some(a.swap_bytes() >> 80)
    });
    check(96, "%r = call T @llvm.bswap.T(T %a)", |a, _| {
        Some(a.swap_bytes() >> 32)
    });
}

#[test]
fn conversions_to_and_from_floats() {
    for n in [33, 65, 100, 128] {
        let s = |value| signed(value, n);
        let bits_of = |op: &str| {
            format!("%f = {op} T %a to float\n%i = bitcast float %f to i32\n%r = zext i32 %i to T")
        };
        check(n, &bits_of("uitofp"), |a, _| {
            Some((a as f32).to_bits().into())
        });
        check(n, &bits_of("sitofp"), |a, _| {
            Some((s(a) as f32).to_bits().into())
        });
        let quarter =
            "%f = sitofp T %a to double\n%g = fmul double %f, 0.25\n%r = fptosi double %g to T";
        check(n, quarter, |a, _| {
            Some((s(a) as f64 * 0.25) as i128 as u128)
        });
        let scaled = |name: &str| {
            format!(
                "%f = sitofp T %a to double\n%g = fmul double %f, 5.0\n%r = call T @llvm.{name}.sat.T.f64(double %g)"
            )
        };
        let (low, high) = (s(1 << (n - 1)), s(mask(n) >> 1));
        check(n, &scaled("fptosi"), |a, _| {
            Some(((s(a) as f64 * 5.0) as i128).clamp(low, high) as u128)
        });
        check(n, &scaled("fptoui"), |a, _| {
            Some(((s(a) as f64 * 5.0) as u128).min(mask(n)))
        });
    }
}

#[test]
fn lanes_of_any_width_are_packed_from_the_low_end() {
    let reverse = "%v = bitcast T %a to <5 x i20>\n\
        %u = shufflevector <5 x i20> %v, <5 x i20> poison, <5 x i32> <i32 4, i32 3, i32 2, i32 1, i32 0>\n\
        %r = bitcast <5 x i20> %u to T";
    check(100, reverse, |a, _| {
        Some((0..5).fold(0, |all, lane| all << 20 | a >> (20 * lane) & 0xfffff))
    });
    let replace = "%v = load <17 x i1>, ptr addrspace(1) %p\n%i = urem T %b, 17\n%e = extractelement <17 x i1> %v, T %i\n\
        %n = xor i1 %e, true\n%u = insertelement <17 x i1> %v, i1 %n, T %i\n%r = bitcast <17 x i1> %u to T";
    check(17, replace, |a, b| Some(a ^ 1 << (b % 17)));
    let sum = "%v = bitcast T %a to <8 x i16>\n%u = bitcast T %b to <8 x i16>\n%m = mul <8 x i16> %v, %u\n\
        %s = call i16 @llvm.vector.reduce.add.v8i16(<8 x i16> %m)\n%r = zext i16 %s to T";
    let lane = |value: u128, lane: u32| value >> (16 * lane) & 0xffff;
    check(128, sum, |a, b| {
        Some((0..8).map(|i| lane(a, i) * lane(b, i)).sum::<u128>() & 0xffff)
    });
}

#[test]
fn a_switch_finds_every_case() {
    for (bits, count) in [(8, 3), (8, 60), (100, 20)] {
        let target = |key: u128| (key / 2 + key / 7) % 5;
        let cases: String = (0..count)
            .filter(|key| key % 9 != 4)
            .map(|key| format!("T {key}, label %b{}\n", target(key)))
            .collect();
        let blocks: String = (0..5)
            .map(|block| format!("b{block}: br label %join\n"))
            .collect();
        let entries: String = (0..5)
            .map(|block| format!(", [{block}, %b{block}]"))
            .collect();
        let code = format!(
            "%x = add T %a, %b\n%k = and T %x, 63\nswitch T %k, label %join [{cases}]\n{blocks}join: %r = phi T [99, %0]{entries}"
        );
        let expected = |key: u128| {
            if key < count && key % 9 != 4 {
                target(key)
            } else {
                99
            }
        };
        check(bits, &code, |a, b| Some(expected(a.wrapping_add(b) & 63)));
    }
}
