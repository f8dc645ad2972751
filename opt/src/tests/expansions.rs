//! Each expansion against the IR's evaluator, which computes with the host's exact arithmetic.

use rgcn_ir::eval::{self, Format, Modes, Outcome};
use rgcn_ir::{Block, Function, Module, Op, Type};

use super::{Random, first_kernel, lane, optimized, parse, rounds, target};
use crate::{Level, Optimizer};

const INTS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const FLOATS: [Type; 4] = [Type::F16, Type::BF16, Type::F32, Type::F64];

/// A kernel that stores `%r`, which `body` computes from `%a`, `%b` and `%c`.
fn kernel(operands: &[Type], attributes: &str, body: &str) -> Module {
    let params: String = operands
        .iter()
        .zip('a'..)
        .map(|(ty, name)| format!(", %{name}: {ty}"))
        .collect();
    parse(&format!(
        "rir 1\nkernel @k(%out: ptr<global>{params}) {attributes} {{\n{body}\nstore %out, %r\nreturn\n}}"
    ))
}

fn sample(random: &mut Random, ty: Type) -> u64 {
    let Some(format) = Format::of(ty) else {
        return random.edgy(ty.bits());
    };
    let fraction = random.edgy(format.fraction_bits());
    let magnitude = match random.below(8) {
        0 => random.pick(&[
            0,
            format.infinity(),
            format.nan(),
            format.infinity() - 1,
            format.one(),
        ]),
        1 => fraction,
        2 | 3 => format.round(2f64.powi(random.below(80) as i32 - 14)) | fraction,
        4 => format.round(2f64.powi(random.below(8) as i32 - 2)) | fraction,
        _ => random.next() & format.infinity() | fraction,
    };
    magnitude | (format.sign_bit() * random.below(2))
}

/// What the source means, or `None` if that is arbitrary.
fn reference(function: &Function, arguments: &[u64]) -> Option<u64> {
    let params = function.params(Block::ENTRY)[1..].iter().copied();
    let mut values: Vec<_> = params.zip(arguments.iter().copied()).collect();
    for &value in function.insts(Block::ENTRY) {
        let operands = &function.operands(value)[usize::from(function[value].op == Op::Store)..];
        let bits = |operand| {
            function.constant_bits(operand).or(values
                .iter()
                .find(|pair| pair.0 == operand)
                .map(|pair| pair.1))
        };
        let bits: Vec<_> = operands
            .iter()
            .map(|&operand| bits(operand).unwrap())
            .collect();
        if function[value].op == Op::Store {
            return Some(bits[0]);
        }
        match eval::evaluate(
            &function[value],
            function.ty(operands[0]),
            &bits,
            Modes::of(function.kernel.as_ref()?),
        ) {
            Outcome::Exact(bits) | Outcome::Approximate(bits) => values.push((value, bits)),
            _ => return None,
        }
    }
    None
}

#[derive(Clone, Copy)]
struct Case<'a> {
    target: &'a str,
    attributes: &'a str,
    /// How many units in the last place the result may be off.
    tolerance: u64,
    samples: u64,
}

const EXACT: Case = Case {
    target: "gfx900",
    attributes: "",
    tolerance: 0,
    samples: 800,
};

impl Case<'_> {
    /// In a full run, a lone 16-bit float gets every value.
    fn check(self, result: Type, operands: &[Type], body: &str) {
        let source = kernel(operands, self.attributes, body);
        let expanded = optimized(
            &mut Optimizer::default(),
            &source,
            target(self.target),
            Level::O2,
        );
        let (mut random, mut compared) = (Random(7), 0);
        let is_exhaustive =
            matches!(operands, [Type::F16 | Type::BF16]) && rounds(self.samples) > 1 << 16;
        for index in 0..if is_exhaustive {
            1 << 16
        } else {
            rounds(self.samples)
        } {
            let arguments: Vec<_> = operands
                .iter()
                .map(|&ty| {
                    if is_exhaustive {
                        index
                    } else {
                        sample(&mut random, ty)
                    }
                })
                .collect();
            let Some(expected) = reference(first_kernel(&source), &arguments) else {
                continue;
            };
            let found = lane::run(first_kernel(&expanded), &arguments, &mut random);
            let are_nans = Format::of(result)
                .is_some_and(|format| format.is_nan(expected) && format.is_nan(found));
            assert!(
                are_nans || expected.abs_diff(found) <= self.tolerance,
                "`{body}` {} on {}, {operands:?} {arguments:x?}: {found:#x}, not {expected:#x}",
                self.attributes,
                self.target,
            );
            compared += 1;
        }
        assert!(compared >= 10, "`{body}` was hardly ever defined");
    }

    /// An operation whose operands all have the result's type.
    fn check_op(self, op: &str, ty: Type, count: usize) {
        self.check(
            ty,
            &vec![ty; count],
            &format!("%r: {ty} = {op} {}", ["%a", "%b", "%c"][..count].join(", ")),
        );
    }
}

#[test]
fn integer_operations_are_exact_at_every_width() {
    let binary =
        "add sub mul and shl lshr ashr smin smax umin umax uadd_sat sadd_sat usub_sat ssub_sat";
    for ty in INTS {
        for (ops, count) in [
            ("abs ctlz cttz ctpop bitreverse", 1),
            (binary, 2),
            ("fshl fshr", 3),
        ] {
            ops.split(' ').for_each(|op| EXACT.check_op(op, ty, count));
        }
        for (op, amount) in [("fshl", 0), ("fshl", 5), ("fshr", 40), ("fshl", 32)] {
            EXACT.check(ty, &[ty, ty], &format!("%r: {ty} = {op} %a, %b, {amount}"));
        }
    }
    INTS[1..]
        .iter()
        .for_each(|&ty| EXACT.check_op("bswap", ty, 1));
    ["umulhi", "smulhi"]
        .iter()
        .for_each(|op| EXACT.check_op(op, Type::I64, 2));
}

#[test]
fn division_by_a_variable_is_exact() {
    let thorough = Case {
        samples: 3000,
        ..EXACT
    };
    for op in ["udiv", "urem", "sdiv", "srem"] {
        for ty in INTS {
            thorough.check_op(op, ty, 2);
        }
        // Operands with known bounds, and numerators just below a multiple of the divisor.
        for (ty, narrowing) in [
            (Type::I32, "lshr {}, 12"),
            (Type::I32, "ashr {}, 8"),
            (Type::I32, "ashr {}, 12"),
            (Type::I64, "ashr {}, 32"),
        ] {
            let [x, y] = ["%a", "%b"].map(|name| narrowing.replace("{}", name));
            thorough.check(
                ty,
                &[ty, ty],
                &format!("%x: {ty} = {x}\n%y: {ty} = {y}\n%r: {ty} = {op} %x, %y"),
            );
        }
        thorough.check(
            Type::I64,
            &[Type::I32, Type::I64],
            &format!("%x: i64 = zext %a\n%r: i64 = {op} %x, %b"),
        );
        for (ty, mask) in [(Type::I32, "0xfffff"), (Type::I32, "-1"), (Type::I64, "-1")] {
            let near =
                format!("%m: {ty} = mul %a, %b\n%n: {ty} = sub %m, 1\n%x: {ty} = and %n, {mask}");
            thorough.check(ty, &[ty, ty], &format!("{near}\n%r: {ty} = {op} %x, %b"));
        }
    }
}

#[test]
fn division_by_a_constant_is_exact() {
    let mut random = Random(3);
    for ty in INTS {
        let divisors = [3, 7, 14, 100]
            .into_iter()
            .chain(std::iter::repeat_with(|| random.edgy(ty.bits())).take(40));
        for (index, divisor) in divisors.filter(|&divisor| divisor != 0).enumerate() {
            let shift = [0, 0, 1, ty.bits() / 2][index % 4];
            for (op, narrow) in [
                ("udiv", "lshr"),
                ("urem", "lshr"),
                ("sdiv", "ashr"),
                ("srem", "ashr"),
            ] {
                let body =
                    format!("%x: {ty} = {narrow} %a, {shift}\n%r: {ty} = {op} %x, {divisor:#x}");
                Case {
                    samples: 150,
                    ..EXACT
                }
                .check(ty, &[ty], &body);
            }
        }
        for (op, narrow, divisor) in [
            ("udiv", "lshr", 12),
            ("sdiv", "ashr", 12),
            ("sdiv", "ashr", -6),
        ] {
            let multiple = format!("%x: {ty} = {narrow} %a, 5\n%y: {ty} = mul %x, {divisor}");
            EXACT.check(
                ty,
                &[ty],
                &format!("{multiple}\n%r: {ty} = {op} exact %y, {divisor}"),
            );
        }
    }
}

#[test]
fn conversions_round_once() {
    for float in FLOATS {
        for (int, (to_int, to_float)) in INTS
            .into_iter()
            .flat_map(|int| [(int, ("ftos", "stof")), (int, ("ftou", "utof"))])
        {
            EXACT.check(int, &[float], &format!("%r: {int} = {to_int} %a"));
            EXACT.check(float, &[int], &format!("%r: {float} = {to_float} %a"));
        }
        for other in FLOATS.into_iter().filter(|&other| other != float) {
            Case {
                samples: 5000,
                ..EXACT
            }
            .check(other, &[float], &format!("%r: {other} = fconvert %a"));
        }
    }
}

#[test]
fn division_remainder_and_square_root_round_correctly() {
    for (target, attributes) in [("gfx900", ""), ("gfx700", ""), ("gfx1100", "flush_f32")] {
        let case = Case {
            target,
            attributes,
            samples: 3000,
            ..EXACT
        };
        for ty in FLOATS {
            case.check_op("fdiv", ty, 2);
            case.check_op("sqrt", ty, 1);
            Case {
                samples: 600,
                ..case
            }
            .check_op("frem", ty, 2);
        }
    }
}

#[test]
fn relaxed_division_and_square_root_stay_within_their_bounds() {
    let case = Case {
        tolerance: 2,
        samples: 3000,
        ..EXACT
    };
    case.check_op("fdiv loose", Type::F32, 2);
    case.check(Type::F32, &[Type::F32], "%r: f32 = fdiv loose 1.0, %a");
    Case {
        tolerance: 1,
        ..case
    }
    .check_op("sqrt loose", Type::F32, 1);
}

#[test]
fn narrow_floats_and_small_operations_are_exact() {
    let unary = "round floor roundeven fneg fabs canonicalize";
    let binary = "fadd fsub fmul copysign fmin fminimum fmaximum";
    for (target, ty) in FLOATS
        .map(|ty| ("gfx900", ty))
        .into_iter()
        .chain([("gfx700", Type::F16)])
    {
        let case = Case { target, ..EXACT };
        for (ops, count) in [(unary, 1), (binary, 2), ("fma", 3)] {
            ops.split(' ').for_each(|op| case.check_op(op, ty, count));
        }
        case.check(
            Type::I32,
            &[ty, Type::I32],
            "%x: i1 = fclass %a, %b\n%r: i32 = zext %x",
        );
        case.check(
            Type::I32,
            &[ty, ty],
            "%x: i1 = fcmp ult %a, %b\n%r: i32 = zext %x",
        );
    }
    // The product is a tie, which an addend far below it must break.
    EXACT.check(
        Type::BF16,
        &[Type::BF16],
        "%r: bf16 = fma 1.0625, 1.0625, %a",
    );
}

#[test]
fn exponentials_and_logarithms_are_as_accurate_as_the_hardware_allows() {
    for (op, tolerance) in [
        ("exp2", 1),
        ("exp", 1),
        ("exp10", 1),
        ("log2", 1),
        ("log", 2),
        ("log10", 2),
    ] {
        Case {
            tolerance,
            samples: 5000,
            ..EXACT
        }
        .check_op(op, Type::F32, 1);
        Case {
            tolerance: 1,
            ..EXACT
        }
        .check_op(op, Type::F16, 1);
    }
}

#[test]
fn sine_cosine_and_power_are_close_on_small_operands() {
    let clamped = "%x: f32 = fmin %a, 1.25\n%y: f32 = fmax %x, 0.5";
    for target in ["gfx803", "gfx900"] {
        for call in ["sin afn %y", "cos afn %y", "pow afn %y, 2.5"] {
            Case {
                target,
                tolerance: 8,
                ..EXACT
            }
            .check(
                Type::F32,
                &[Type::F32],
                &format!("{clamped}\n%r: f32 = {call}"),
            );
        }
    }
}
