//! Each operation on numbers gives what plain Rust gives, for every type, as scalars and vectors.

use super::{FLOATS, GLOBAL, INTS, TARGETS, check, element, run_on};
use rgcn::builder::{
    Axis, Combine, FastMath, FloatCond, IntCond, IntFacts, KernelBuilder, Module, SmallFloat, Type,
    Value,
};
use rgcn_tests::element::Element;
use rgcn_tests::random::Random;
use rgcn_tests::trial::Trial;

const ITEMS: u32 = 64;

type Build = Box<dyn Fn(&mut KernelBuilder, [Value; 3]) -> Value>;
/// From the operands' bits and the result's type, whether the bits of a result are right.
type Judge = Box<dyn Fn([u64; 3], Type, u64) -> bool>;

struct Case {
    name: String,
    build: Build,
    judge: Judge,
}

/// Gives each work-item three operands of type `ty`, and judges every lane of every result.
fn check_cases(targets: &[&str], ty: Type, draw: impl Fn(&mut Random) -> u64, cases: &[Case]) {
    let (mut module, lanes) = (Module::new(), ty.lanes());
    let mut k = module.kernel("k");
    let (id, out) = (k.global_id(Axis::X), k.parameter("out", GLOBAL));
    let operands = [(); 3].map(|()| {
        let input = k.parameter("", GLOBAL);
        let slot = k.element(input, ty, id);
        k.load(ty, slot)
    });
    let mut types = Vec::new();
    for (case, row) in cases.iter().zip(0..) {
        let result = (case.build)(&mut k, operands);
        types.push(result.ty());
        let as_int = match result.ty().is_float() {
            true => INTS[result.ty().lane().bytes().ilog2() as usize].vector(lanes),
            false => result.ty(),
        };
        let (bits, place) = (k.bitcast(as_int, result), k.add(id, row * ITEMS));
        let wide = k.zext(Type::I64.vector(lanes), bits);
        let slot = k.element(out, wide.ty(), place);
        k.store(slot, wide);
    }
    k.finish().unwrap();
    let count = (ITEMS * lanes) as usize;
    let trial = Trial::new("k", [1; 3], [ITEMS, 1, 1]).zeros(Element::I64, count * cases.len());
    let trial = (0..3).fold(trial, |trial, _| trial.drawn(element(ty), count, &draw));
    run_on(targets, &module, &trial, |buffers, _, label| {
        let inputs = [1, 2, 3].map(|it| Vec::from_iter(element(ty).unpack(&buffers[it])));
        for (place, found) in Element::I64.unpack(&buffers[0]).enumerate() {
            let (case, result) = (&cases[place / count], types[place / count]);
            let given = [0, 1, 2].map(|it| inputs[it][place % count]);
            assert!(
                (case.judge)(given, result.lane(), found),
                "{label}: {} of {ty:?} {given:x?} gives {found:#x}",
                case.name
            );
        }
    });
}

/// An integer operand, read both ways.
#[derive(Clone, Copy)]
struct Int {
    s: i128,
    u: i128,
}

fn width(ty: Type) -> u32 {
    if ty == Type::I1 { 1 } else { 8 * ty.bytes() }
}

fn low_bits(number: i128, ty: Type) -> u64 {
    number as u64 & u64::MAX >> (64 - width(ty))
}

fn draw_int(random: &mut Random, ty: Type) -> u64 {
    let (bits, top) = (random.next_u64(), 1 << (width(ty.lane()) - 1));
    [0, 1, u64::MAX, top, top - 1, bits % 9, bits, bits][(random.next_u64() % 8) as usize]
}

/// `model` gives `None` where the result is arbitrary.
fn int_case(
    name: &str,
    ty: Type,
    build: impl Fn(&mut KernelBuilder, [Value; 3]) -> Value + 'static,
    model: impl Fn([Int; 3]) -> Option<i128> + 'static,
) -> Case {
    let read = move |bits| Int {
        s: element(ty).ordinal(bits),
        u: bits.into(),
    };
    Case {
        name: name.to_owned(),
        build: Box::new(build),
        judge: Box::new(move |given, result, found| {
            model(given.map(read)).is_none_or(|wanted| low_bits(wanted, result) == found)
        }),
    }
}

#[test]
#[rustfmt::skip]
fn integers() {
    for ty in INTS.into_iter().flat_map(|lane| [1, 3].map(|lanes| lane.vector(lanes))) {
        let n = width(ty.lane());
        let (wide, all, min, max) = (i128::from(n), (1 << n) - 1, -(1 << (n - 1)), (1 << (n - 1)) - 1);
        let pair = move |high: Int, low: Int| (high.u as u128) << n | low.u as u128;
        let mut cases = Vec::new();
        macro_rules! cases {
            ($(|$k:ident, $a:pat, $b:pat, $c:pat_param| $build:expr => $model:expr;)*) => {$(
                #[allow(unused_variables)]
                cases.push(int_case(stringify!($build), ty, move |$k, [$a, $b, $c]| $build, move |[$a, $b, $c]| ($model).into()));
            )*};
        }
        cases! {
            |k, a, b, _| k.add(a, b) => a.u + b.u;
            |k, a, _, _| k.sub(100, a) => 100 - a.u;
            |k, a, b, _| k.mul(a, b) => a.s * b.s;
            |k, a, b, _| k.udiv(a, b) => a.u.checked_div(b.u);
            |k, a, b, _| k.srem(a, b) => a.s.checked_rem(b.s).filter(|_| b.s != -1);
            |k, a, _, _| k.sdiv(a, -7) => a.s / -7;
            |k, a, _, _| k.not(a) => !a.s;
            |k, a, _, _| k.neg(a) => -a.s;
            |k, a, b, _| k.ashr(a, b) => (b.u < wide).then(|| a.s >> b.u);
            |k, a, b, _| k.umul_high(a, b) => ((a.u as u128 * b.u as u128) >> n) as i128;
            |k, a, b, _| k.smul_high(a, b) => (a.s * b.s) >> n;
            |k, a, b, _| k.smin(a, b) => a.s.min(b.s);
            |k, a, b, _| k.umax(a, b) => a.u.max(b.u);
            |k, a, _, _| k.abs(a) => a.s.abs();
            |k, a, b, _| k.uadd_sat(a, b) => (a.u + b.u).min(all);
            |k, a, b, _| k.sadd_sat(a, b) => (a.s + b.s).clamp(min, max);
            |k, a, b, _| k.usub_sat(a, b) => (a.u - b.u).max(0);
            |k, a, b, _| k.ssub_sat(a, b) => (a.s - b.s).clamp(min, max);
            |k, a, _, _| k.leading_zeros(a) => i128::from(a.u.leading_zeros() + n - 128);
            |k, a, _, _| k.trailing_zeros(a) => i128::from(a.u.trailing_zeros().min(n));
            |k, a, _, _| k.count_ones(a) => i128::from(a.u.count_ones());
            |k, a, _, _| k.reverse_bits(a) => a.u.reverse_bits() >> (128 - n);
            |k, a, _, _| k.swap_bytes(a) => a.u.swap_bytes() >> (128 - n);
            |k, a, b, c| k.funnel_shl(a, b, c) => (pair(a, b) << (c.u % wide) >> n) as i128;
            |k, a, b, c| k.funnel_shr(a, b, c) => (pair(a, b) >> (c.u % wide)) as i128;
            |k, a, _, c| k.rotate_left(a, c) => (pair(a, a) << (c.u % wide) >> n) as i128;
            |k, a, _, _| k.rotate_right(a, 3) => (pair(a, a) >> 3) as i128;
            |k, a, b, _| k.uadd_overflow(a, b).0 => a.u + b.u;
            |k, a, b, _| k.uadd_overflow(a, b).1 => i128::from(a.u + b.u > all);
            |k, a, b, _| k.sadd_overflow(a, b).1 => i128::from(!(min..=max).contains(&(a.s + b.s)));
            |k, a, b, _| k.usub_overflow(a, b).1 => i128::from(a.u < b.u);
            |k, a, b, _| k.ssub_overflow(a, b).1 => i128::from(!(min..=max).contains(&(a.s - b.s)));
            |k, a, b, _| k.umul_overflow(a, b).1 => i128::from(a.u as u128 * b.u as u128 > all as u128);
            |k, a, b, _| k.smul_overflow(a, b).0 => a.s * b.s;
            |k, a, b, _| k.smul_overflow(a, b).1 => i128::from(!(min..=max).contains(&(a.s * b.s)));
            |k, a, b, _| k.assume(IntFacts::NO_UNSIGNED_WRAP, |k| k.add(a, b)) => Some(a.u + b.u).filter(|&sum| sum <= all);
            |k, a, b, _| k.icmp(IntCond::Slt, a, b) => i128::from(a.s < b.s);
            |k, a, b, c| { let below = k.icmp(IntCond::Ult, a, b); k.select(below, c, 9) } => if a.u < b.u { c.u } else { 9 };
            |k, a, _, _| k.opaque(a) => a.u;
            |k, a, _, _| k.freeze(a) => a.u;
        }
        for lane in INTS {
            let to = ty.with_lane(lane);
            cases! {
                |k, a, _, _| k.resize_signed(to, a) => a.s;
                |k, a, _, _| k.resize_unsigned(to, a) => a.u;
            }
        }
        for lane in FLOATS {
            let to = ty.with_lane(lane);
            for signed in [false, true] {
                cases.push(Case {
                    name: format!("conversion to {to:?}, signed: {signed}"),
                    build: Box::new(move |k, [a, ..]| if signed { k.signed_to_float(to, a) } else { k.unsigned_to_float(to, a) }),
                    judge: Box::new(move |[a, ..], _, found| {
                        is_within(1, to, if signed { element(ty).number(a) } else { a as f64 }, found)
                    }),
                });
            }
        }
        check_cases(&TARGETS, ty, |random| draw_int(random, ty), &cases);
    }
}

/// Whether `found` is at most so many floats away from the one nearest to `wanted`.
fn is_within(ulps: i128, ty: Type, wanted: f64, found: u64) -> bool {
    let element = element(ty);
    match wanted.is_nan() {
        true => element.number(found).is_nan(),
        false => (element.ordinal(element.encode(wanted)) - element.ordinal(found)).abs() <= ulps,
    }
}

fn draw_float(random: &mut Random, ty: Type) -> u64 {
    let (narrow, wide) = (random.between(-1.0, 1.0), random.between(-9.0, 9.0));
    let special =
        [0.0, 2.5, -3.5, f64::NAN, f64::INFINITY, 300.0][(random.next_u64() % 6) as usize];
    element(ty).encode([narrow, wide, wide, special][(random.next_u64() % 4) as usize])
}

/// Adds cases of the form `ulps: |k, a, b, c| build => model`. A truth or an integer must be exact.
macro_rules! float_cases {
    ($cases:ident, $ty:ident; $($ulps:literal: |$k:ident, $a:pat, $b:pat, $c:pat_param| $build:expr => $model:expr;)*) => {$(
        #[allow(unused_variables)]
        $cases.push(Case {
            name: stringify!($build).to_owned(),
            build: Box::new(move |$k, [$a, $b, $c]| $build),
            judge: Box::new(move |given, result, found| {
                let [$a, $b, $c] = given.map(|bits| element($ty).number(bits));
                let wanted: Option<f64> = ($model).into();
                wanted.is_none_or(|wanted| match result.is_float() {
                    true => is_within($ulps, result, wanted, found),
                    false => low_bits(wanted as i128, result) == found,
                })
            }),
        });
    )*};
}

#[test]
#[rustfmt::skip]
fn floats() {
    for ty in FLOATS.into_iter().flat_map(|lane| [1, 3].map(|lanes| lane.vector(lanes))) {
        let mut cases = Vec::new();
        let nan_wins = |a: f64, b: f64, other| if a.is_nan() || b.is_nan() { f64::NAN } else { other };
        let exponent = |a: f64| if a.is_normal() { a.abs().log2().floor() + 1.0 } else { 0.0 };
        float_cases! { cases, ty;
            1: |k, a, b, _| k.fadd(a, b) => a + b;
            0: |k, a, _, _| k.fmul(a, 0.5) => a * 0.5;
            1: |k, a, _, _| k.fsub(3, a) => 3.0 - a;
            1: |k, a, b, _| k.fdiv(a, b) => a / b;
            0: |k, a, b, _| k.frem(a, b) => a % b;
            1: |k, a, b, c| k.fma(a, b, c) => a.mul_add(b, c);
            1: |k, a, _, c| k.mul_add(a, 2.0, c) => a.mul_add(2.0, c);
            0: |k, a, _, _| k.fneg(a) => -a;
            0: |k, a, b, _| k.copysign(a, b) => a.copysign(b);
            0: |k, a, b, _| k.fmin(a, b) => a.min(b);
            0: |k, a, b, _| k.fminimum(a, b) => nan_wins(a, b, a.min(b));
            0: |k, a, b, _| k.fmaximum(a, b) => nan_wins(a, b, a.max(b));
            0: |k, a, _, _| k.floor(a) => a.floor();
            0: |k, a, _, _| k.round(a) => a.round();
            0: |k, a, _, _| k.round_even(a) => a.round_ties_even();
            1: |k, a, _, _| k.sqrt(a) => a.sqrt();
            0: |k, a, _, _| k.ldexp(a, 3) => a * 8.0;
            0: |k, a, _, _| k.frexp(a).0 => a / exponent(a).exp2();
            0: |k, a, _, _| k.frexp(a).1 => exponent(a);
            0: |k, a, _, _| k.is_nan(a) => f64::from(a.is_nan());
            0: |k, a, _, _| k.is_infinite(a) => f64::from(a.is_infinite());
            0: |k, a, _, _| k.is_finite(a) => f64::from(a.is_finite());
            0: |k, a, b, _| k.fcmp(FloatCond::Oge, a, b) => f64::from(a >= b);
        }
        for lane in FLOATS {
            let to = ty.with_lane(lane);
            float_cases! { cases, ty; 1: |k, a, _, _| k.fconvert(to, a) => a; }
        }
        for lane in INTS {
            let (to, range) = (ty.with_lane(lane), 2f64.powi(width(lane) as i32));
            // An `f64` holds no end of the widest range.
            let holds = move |a: f64| lane != Type::I64 || !a.is_infinite();
            float_cases! { cases, ty;
                0: |k, a, _, _| k.float_to_signed(to, a) => (a.abs() < 127.0).then_some(a);
                0: |k, a, _, _| k.float_to_unsigned(to, a) => (0.0..255.0).contains(&a).then_some(a);
                0: |k, a, _, _| k.float_to_signed_sat(to, a) => holds(a).then(|| a.clamp(-range / 2.0, range / 2.0 - 1.0));
                0: |k, a, _, _| k.float_to_unsigned_sat(to, a) => holds(a).then(|| a.clamp(0.0, range - 1.0));
            }
        }
        check_cases(&TARGETS, ty, |random| draw_float(random, ty), &cases);
    }
}

#[test]
#[rustfmt::skip]
fn the_math_library() {
    use std::f64::consts::PI;
    for ty in [Type::F16.vector(2), Type::BF16, Type::F32, Type::F64.vector(2)] {
        let mut cases = Vec::new();
        let finite = |a: f64, b: f64, result: f64| (a.is_finite() && b.is_finite()).then_some(result);
        float_cases! { cases, ty;
            4: |k, a, _, _| k.exp(a) => a.exp();
            4: |k, a, _, _| k.exp2(a) => a.exp2();
            4: |k, a, _, _| k.exp10(a) => 10f64.powf(a);
            4: |k, a, _, _| k.expm1(a) => libm::expm1(a);
            4: |k, a, _, _| k.log(a) => a.ln();
            4: |k, a, _, _| k.log2(a) => a.log2();
            4: |k, a, _, _| k.log10(a) => a.log10();
            4: |k, a, _, _| k.log1p(a) => libm::log1p(a);
            4: |k, a, b, _| k.pow(a, b) => a.powf(b);
            4: |k, a, _, _| k.powi(a, -3) => a.powf(-3.0);
            4: |k, a, _, _| k.rsqrt(a) => a.sqrt().recip();
            4: |k, a, _, _| k.cbrt(a) => a.cbrt();
            4: |k, a, b, _| k.hypot(a, b) => a.hypot(b);
            4: |k, a, b, _| k.rhypot(a, b) => a.hypot(b).recip();
            4: |k, a, _, _| k.sin(a) => a.sin();
            4: |k, a, _, _| k.cos(a) => a.cos();
            4: |k, a, _, _| k.tan(a) => a.tan();
            4: |k, a, _, _| k.sinpi(a) => (a.abs() < 0.5).then(|| (PI * a).sin());
            4: |k, a, _, _| k.cospi(a) => (a.abs() < 0.25).then(|| (PI * a).cos());
            4: |k, a, _, _| k.asin(a) => a.asin();
            4: |k, a, _, _| k.acos(a) => a.acos();
            4: |k, a, _, _| k.atan(a) => a.atan();
            4: |k, a, b, _| k.atan2(a, b) => a.atan2(b);
            4: |k, a, _, _| k.sinh(a) => a.sinh();
            4: |k, a, _, _| k.cosh(a) => a.cosh();
            4: |k, a, _, _| k.tanh(a) => a.tanh();
            4: |k, a, _, _| k.asinh(a) => libm::asinh(a);
            4: |k, a, _, _| k.acosh(a) => (a >= 1.0).then(|| libm::acosh(a));
            4: |k, a, _, _| k.atanh(a) => libm::atanh(a);
            4: |k, a, _, _| k.erf(a) => libm::erf(a);
            16: |k, a, _, _| k.erfc(a) => libm::erfc(a);
            16: |k, a, _, _| { let x = k.erfinv(a); k.erf(x) } => (a.abs() < 1.0).then_some(a);
            16: |k, a, _, _| k.tgamma(a) => (a > 0.0).then(|| libm::tgamma(a));
            16: |k, a, _, _| k.lgamma(a) => (a > 3.0).then(|| libm::lgamma(a));
            0: |k, a, b, _| k.remainder(a, b) => finite(a, b, libm::remainder(a, b));
            4: |k, a, _, _| { let both = k.math("sincos", &[a]); k.member(both, 1) } => a.cos();
        }
        cases.push(Case {
            name: "nextafter".to_owned(),
            build: Box::new(|k, [a, ..]| k.nextafter(a, f64::INFINITY)),
            judge: Box::new(move |[a, ..], _, found| {
                !element(ty).number(a).is_finite() || element(ty).ordinal(found) == element(ty).ordinal(a) + 1
            }),
        });
        check_cases(&["gfx900", "gfx1100"], ty, |random| draw_float(random, ty), &cases);
    }
}

#[test]
fn fast_forms_are_close_and_short() {
    type Pair = (fn(&mut KernelBuilder, Value) -> Value, fn(f64) -> f64);
    let functions: [Pair; 6] = [
        (|k, a| k.tanh(a), f64::tanh),
        (|k, a| k.tan(a), f64::tan),
        (|k, a| k.rsqrt(a), |a| a.sqrt().recip()),
        (|k, a| k.exp(a), f64::exp),
        (|k, a| k.sin(a), f64::sin),
        (|k, a| k.pow(a, 1.5), |a| a.powf(1.5)),
    ];
    let cases = functions.map(|(build, model)| Case {
        name: format!("the function that takes 1 to {}", model(1.0)),
        build: Box::new(move |k, [a, ..]| {
            k.set_fast_math(FastMath::APPROXIMATE);
            build(k, a)
        }),
        judge: Box::new(move |[a, ..], _, found| {
            (model(Element::F32.number(a)) - Element::F32.number(found)).abs() < 1e-5
        }),
    });
    let draw = |random: &mut Random| Element::F32.encode(random.between(0.1, 1.2));
    check_cases(&TARGETS, Type::F32.vector(2), draw, &cases);

    for (build, _) in functions {
        let [exact, fast] = [FastMath::NONE, FastMath::APPROXIMATE].map(|freedoms| {
            let mut module = Module::new();
            let mut k = module.kernel("k");
            let (out, a) = (k.parameter("", GLOBAL), k.parameter("", Type::F32));
            k.set_fast_math(freedoms);
            let result = build(&mut k, a);
            k.store(out, result);
            k.finish().unwrap();
            super::listing(&module, "gfx1100").lines().count()
        });
        assert!(fast < exact, "{fast} lines, against {exact}");
    }
}

#[test]
fn small_floats_convert_both_ways() {
    use SmallFloat::*;
    let ty = Type::I8.vector(2);
    let mut cases = Vec::new();
    for (format, exponent_bits, fraction_bits, largest) in [
        (E4M3, 4, 3, 0x7e),
        (E5M2, 5, 2, 0x7b),
        (E2M3, 2, 3, 0x1f),
        (E3M2, 3, 2, 0x1f),
        (E2M1, 2, 1, 0x7),
    ] {
        let sign = 1u64 << (exponent_bits + fraction_bits);
        let magnitude = move |code: u64| {
            let (exponent, unit) = ((code >> fraction_bits) as i32, 1 << fraction_bits);
            let significand = (code % unit) as f64 / unit as f64 + f64::from(exponent.min(1));
            significand * 2f64.powi(exponent.max(1) + 1 - (1 << (exponent_bits - 1)))
        };
        cases.push(Case {
            name: format!("from {format:?}"),
            build: Box::new(move |k, [a, ..]| k.small_to_float(format, Type::F16.vector(2), a)),
            judge: Box::new(move |[a, ..], _, found| match Element::F16.number(found) {
                found if a % sign > largest => !found.is_finite(),
                found => found == magnitude(a % sign) * if a & sign == 0 { 1.0 } else { -1.0 },
            }),
        });
        for saturates in [false, true] {
            // The square of a signed byte, over 16, is beyond most ranges and between most codes.
            let build = move |k: &mut KernelBuilder, [a, ..]: [Value; 3]| {
                let single = k.signed_to_float(Type::F32.vector(2), a);
                let (size, scaled) = (k.fabs(single), k.fmul(single, 0.0625));
                let square = k.fmul(size, scaled);
                match saturates {
                    true => k.float_to_small_sat(format, square),
                    false => k.float_to_small(format, square),
                }
            };
            cases.push(int_case(
                &format!("to {format:?}"),
                ty,
                build,
                move |[a, ..]| {
                    let has_overflow = sign == 0x80 && !saturates;
                    let distance = |code| (magnitude(code) * 16.0 - (a.s * a.s) as f64).abs();
                    let nearest = (0..=largest + u64::from(has_overflow)).min_by(|&x, &y| {
                        distance(x)
                            .total_cmp(&distance(y))
                            .then((x % 2).cmp(&(y % 2)))
                    });
                    Some((nearest? | if a.s < 0 { sign } else { 0 }).into())
                },
            ));
        }
    }
    cases.push(Case {
        name: "from E8M0".to_owned(),
        build: Box::new(|k, [a, ..]| k.small_to_float(E8M0, Type::F32.vector(2), a)),
        judge: Box::new(|[a, ..], ty, found| {
            is_within(
                0,
                ty,
                if a == 255 {
                    f64::NAN
                } else {
                    (a as f64 - 127.0).exp2()
                },
                found,
            )
        }),
    });
    check_cases(
        &["gfx900", "gfx942", "gfx950", "gfx1201"],
        ty,
        Random::next_u64,
        &cases,
    );
}

/// gfx900 converts in software, which the test above has judged.
#[test]
fn the_hardware_narrows_to_eight_bits_as_the_software_does() {
    let mut module = Module::new();
    let mut k = module.kernel("k");
    let (id, out, data) = (
        k.global_id(Axis::X),
        k.parameter("", GLOBAL),
        k.parameter("", GLOBAL),
    );
    let slot = k.element(data, Type::F32, id);
    let x = k.load(Type::F32, slot);
    let codes = [SmallFloat::E4M3, SmallFloat::E5M2]
        .map(|format| [k.float_to_small(format, x), k.float_to_small_sat(format, x)]);
    let (codes, slot) = (
        k.vector(codes.as_flattened()),
        k.element(out, Type::I32, id),
    );
    k.store(slot, codes);
    k.finish().unwrap();
    assert!(super::listing(&module, "gfx1201").contains("v_cvt_pk_fp8_f32"));
    // Every sign and exponent, with the ties of both formats and their neighbours.
    let floats = (0..1u64 << 13).flat_map(|high| [high << 19, high << 19 | 1]);
    let trial = Trial::new("k", [64, 1, 1], [256, 1, 1]).zeros(Element::I32, 1 << 14);
    let trial = trial.bytes(Element::F32, Element::F32.pack(floats));
    let software = std::cell::OnceCell::new();
    run_on(
        &["gfx900", "gfx950", "gfx1201"],
        &module,
        &trial,
        |found, _, label| {
            let is_nan =
                |place: usize, code: u8| code & 0x7f > if place % 4 < 2 { 0x7e } else { 0x7c };
            let codes = found[0]
                .iter()
                .enumerate()
                .map(|(place, &code)| (!is_nan(place, code)).then_some(code));
            let codes = Vec::from_iter(codes);
            let difference = codes
                .iter()
                .zip(software.get_or_init(|| codes.clone()))
                .position(|(a, b)| a != b);
            assert_eq!(difference, None, "{label}");
        },
    );
}

#[test]
fn dot_products_use_the_hardware_where_it_has_them() {
    let factor = |side: u32, id: u32, lane: u32| (id * 37 + lane * 101 + side * 59) % 251;
    let mut module = Module::new();
    let mut k = module.kernel("k");
    let (id, out) = (k.global_id(Axis::X), k.parameter("", GLOBAL));
    let inputs = [(); 2].map(|()| k.parameter("", GLOBAL));
    let [a, b] = inputs.map(|input| {
        let slot = k.element(input, Type::I8.vector(9), id);
        k.load(Type::I8.vector(9), slot)
    });
    let shorts = [a, b].map(|it| k.sext(Type::I16.vector(9), it));
    let mut results = vec![k.udot(a, b, id), k.sdot(a, b, id), k.sudot(a, b, id)];
    results.push(k.sdot(shorts[0], shorts[1], id));
    for lane in [Type::F16, Type::BF16, Type::F32] {
        let [a, b] = [a, b].map(|it| k.signed_to_float(lane.vector(9), it));
        let start = k.unsigned_to_float(Type::F32, id);
        let sum = k.fdot(a, b, start);
        results.push(k.float_to_signed(Type::I32, sum));
    }
    let results = k.vector(&results);
    let slot = k.element(out, results.ty(), id);
    k.store(slot, results);
    k.finish().unwrap();

    let bytes = |side| {
        (0..ITEMS * 9)
            .map(|it| factor(side, it / 9, it % 9) as u8)
            .collect()
    };
    let trial = Trial::new("k", [1; 3], [ITEMS, 1, 1]).zeros(Element::I32, 7 * ITEMS as usize);
    let trial = trial
        .bytes(Element::I8, bytes(0))
        .bytes(Element::I8, bytes(1));
    let dot = |id, signed: [bool; 2]| {
        let read = |side: u32, lane| match factor(side, id, lane) {
            byte if signed[side as usize] => i64::from(byte as i8),
            byte => byte.into(),
        };
        (i64::from(id)
            + (0..9)
                .map(|lane| read(0, lane) * read(1, lane))
                .sum::<i64>()) as u64
    };
    let signs = |row| [row != 0, row != 0 && row != 2];
    let wanted = Element::I32.pack((0..7 * ITEMS).map(|it| dot(it / 7, signs(it % 7))));
    run_on(&TARGETS, &module, &trial, |found, _, label| {
        assert!(found[0] == wanted, "{label}")
    });
    for (target, name) in [
        ("gfx942", "v_dot4"),
        ("gfx942", "v_dot2_i32_i16"),
        ("gfx1100", "v_dot4_i32_iu8"),
    ] {
        assert!(super::listing(&module, target).contains(name), "{name}");
    }
}

#[test]
fn lanes_are_chosen_at_run_time() {
    for lane in INTS.into_iter().chain(FLOATS) {
        let body = |k: &mut KernelBuilder, id| {
            let numbers = [5, 6, 7, 8, 9].map(|number| k.int(Type::I32, number));
            let words = k.vector(&numbers);
            let (index, small) = (k.urem(id, 5), k.and(id, 15));
            let [vector, scalar] = [words, small].map(|it| match lane.is_float() {
                true => k.signed_to_float(it.ty().with_lane(lane), it),
                false => k.resize_signed(it.ty().with_lane(lane), it),
            });
            let changed = k.insert_at(vector, index, scalar);
            let changed = k.insert(changed, 4, 1);
            let picked = k.swizzle(changed, &[4, 0, 0, 2]);
            let sum = k.reduce(
                if lane.is_float() {
                    Combine::FAdd
                } else {
                    Combine::Add
                },
                picked,
            );
            let (old, many) = (k.extract_at(vector, index), k.splat(lane.vector(7), sum));
            let sum = k.extract(many, 6);
            let [old, sum] = [old, sum].map(|it| match lane.is_float() {
                true => k.float_to_signed(Type::I32, it),
                false => k.resize_signed(Type::I32, it),
            });
            let scaled = k.mul(sum, 100);
            k.add(scaled, old)
        };
        check(body, |id, _| {
            let mut lanes = [5, 6, 7, 8, 9];
            let old = std::mem::replace(&mut lanes[id as usize % 5], id % 16);
            100 * (1 + 2 * lanes[0] + lanes[2]) + old
        });
    }
}
