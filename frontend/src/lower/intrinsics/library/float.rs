//! Math, common and relational functions of floats. The hard ones are calls into `rgcn-builtins`.

use rgcn_builtins::Math;
use rgcn_ir::{Access, Flags, FloatCond, Op, Type, Value};

use super::{Call, Code, Function, Lowerer, Parts, Use};
use crate::fault::Result;
use crate::lower::parts::Values;
use crate::syntax::Ref;

// Masks for `Op::FClass`.
pub(super) const NAN: u64 = 0x003;
pub(super) const INFINITE: u64 = 0x204;
pub(super) const NORMAL: u64 = 0x108;
pub(super) const ZERO: u64 = 0x060;
const FINITE: u64 = 0x1f8;

fn math(name: &[u8]) -> Option<Math> {
    Math::from_name(std::str::from_utf8(name).ok()?)
}

pub(super) fn is_math(name: &[u8]) -> bool {
    math(name).is_some()
}

pub(super) fn function(name: &[u8]) -> Option<Function> {
    if let Some(name) = name.strip_prefix(b"native_") {
        return approximate_function(name);
    }
    // These may be off by 8192 ulp, but must take arguments that the hardware's sine does not.
    match name.strip_prefix(b"half_") {
        Some(name @ (b"sin" | b"cos" | b"tan" | b"powr")) => {
            is_math(name).then_some(|l, u| l.math_function(u, &u.name[5..]))
        }
        Some(name) => approximate_function(name),
        None => exact_function(name)
            .or_else(|| common_function(name))
            .or_else(|| relational_function(name))
            .or_else(|| is_math(name).then_some(|l, u| l.math_function(u, u.name))),
    }
}

fn exact_function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"fabs" => |l, u| l.operation(u, b"ff", Op::FAbs),
        b"floor" => |l, u| l.operation(u, b"ff", Op::Floor),
        b"ceil" => |l, u| l.operation(u, b"ff", Op::Ceil),
        b"trunc" => |l, u| l.operation(u, b"ff", Op::FTrunc),
        b"rint" | b"nearbyint" => |l, u| l.operation(u, b"ff", Op::RoundEven),
        b"round" => |l, u| l.operation(u, b"ff", Op::Round),
        b"sqrt" => |l, u| l.operation(u, b"ff", Op::Sqrt),
        b"copysign" => |l, u| l.operation(u, b"fff", Op::CopySign),
        b"fmin" => |l, u| l.operation(u, b"fff", Op::FMin),
        b"fmax" => |l, u| l.operation(u, b"fff", Op::FMax),
        b"fmod" => |l, u| l.operation(u, b"fff", Op::FRem),
        b"fma" => |l, u| l.operation(u, b"ffff", Op::Fma),
        b"mad" | b"fmuladd" => |l, u| l.multiply_add(u.call),
        b"ldexp" | b"scalbn" => |l, u| l.lanewise(u, b"ffn", |code, v| code.same(Op::Ldexp, v)),
        b"fdim" => |l, u| {
            l.lanewise(u, b"fff", |code, v| {
                let (difference, zero) = (code.same(Op::FSub, v), code.constant(code.ty(v[0]), 0));
                let not_above = code.builder.fcmp(FloatCond::Ole, v[0], v[1]);
                code.select(not_above, zero, difference)
            })
        },
        b"maxmag" => |l, u| {
            l.lanewise(u, b"fff", |code, v| {
                by_magnitude(code, v, FloatCond::Ogt, Op::FMax)
            })
        },
        b"minmag" => |l, u| {
            l.lanewise(u, b"fff", |code, v| {
                by_magnitude(code, v, FloatCond::Olt, Op::FMin)
            })
        },
        b"nan" => |l, u| {
            let (ty, code) = l.overload(u.call, b"fw")?;
            Ok(l.each_lane(&code, |code, _| code.float(ty, f64::NAN)))
        },
        b"frexp" => |l, u| {
            l.with_output(u, |code, x| {
                [
                    code.same(Op::FrexpMant, &[x]),
                    code.builder.cast(Op::FrexpExp, Type::I32, x),
                ]
            })
        },
        b"modf" => |l, u| {
            l.with_output(u, |code, x| {
                let whole = code.same(Op::FTrunc, &[x]);
                [code.fraction_beyond(x, whole), whole]
            })
        },
        b"fract" => |l, u| l.with_output(u, fraction),
        _ => return None,
    })
}

fn approximate_function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"sin" => |l, u| l.approximately(u, b"ff", |code, v| roughly(code, Op::Sin, v)),
        b"cos" => |l, u| l.approximately(u, b"ff", |code, v| roughly(code, Op::Cos, v)),
        b"exp" => |l, u| l.approximately(u, b"ff", |code, v| roughly(code, Op::Exp, v)),
        b"exp2" => |l, u| l.approximately(u, b"ff", |code, v| roughly(code, Op::Exp2, v)),
        b"exp10" => |l, u| l.approximately(u, b"ff", |code, v| roughly(code, Op::Exp10, v)),
        b"log" => |l, u| l.approximately(u, b"ff", |code, v| roughly(code, Op::Log, v)),
        b"log2" => |l, u| l.approximately(u, b"ff", |code, v| roughly(code, Op::Log2, v)),
        b"log10" => |l, u| l.approximately(u, b"ff", |code, v| roughly(code, Op::Log10, v)),
        b"sqrt" => |l, u| l.by_hardware(u, Op::HwSqrt),
        b"rsqrt" => |l, u| l.by_hardware(u, Op::Rsq),
        b"recip" | b"rcp" => |l, u| l.by_hardware(u, Op::Rcp),
        b"divide" => |l, u| {
            l.approximately(u, b"fff", |code, v| {
                code.op(Op::FDiv, Type::F32, Flags::RELAXED, v)
            })
        },
        b"powr" => |l, u| l.approximately(u, b"fff", |code, v| roughly(code, Op::Pow, v)),
        b"tan" => |l, u| l.approximately(u, b"ff", rough_tangent),
        _ => return None,
    })
}

fn common_function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"degrees" => |l, u| {
            l.lanewise(u, b"ff", |code, v| {
                code.float_binary_const(Op::FMul, v[0], 1_f64.to_degrees())
            })
        },
        b"radians" => |l, u| {
            l.lanewise(u, b"ff", |code, v| {
                code.float_binary_const(Op::FMul, v[0], 1_f64.to_radians())
            })
        },
        b"mix" => |l, u| {
            l.lanewise(u, b"ffff", |code, v| {
                let distance = code.same(Op::FSub, &[v[1], v[0]]);
                code.same(Op::Fma, &[distance, v[2], v[0]])
            })
        },
        b"step" => |l, u| {
            l.lanewise(u, b"fff", |code, v| {
                let [zero, one] = [0.0, 1.0].map(|value| code.float(code.ty(v[0]), value));
                let below = code.builder.fcmp(FloatCond::Olt, v[1], v[0]);
                code.select(below, zero, one)
            })
        },
        b"smoothstep" => |l, u| l.lanewise(u, b"ffff", smooth_step),
        b"sign" => |l, u| {
            l.lanewise(u, b"ff", |code, v| {
                let [zero, one] = [0.0, 1.0].map(|value| code.float(code.ty(v[0]), value));
                let (is_nan, is_not_zero) = (
                    code.is_class(v[0], NAN),
                    code.builder.fcmp(FloatCond::One, v[0], zero),
                );
                let (unit, otherwise) = (
                    code.same(Op::CopySign, &[one, v[0]]),
                    code.select(is_nan, zero, v[0]),
                );
                code.select(is_not_zero, unit, otherwise)
            })
        },
        _ => return None,
    })
}

fn relational_function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"isequal" => |l, u| l.comparison(u, FloatCond::Oeq),
        b"isnotequal" => |l, u| l.comparison(u, FloatCond::Une),
        b"isgreater" => |l, u| l.comparison(u, FloatCond::Ogt),
        b"isgreaterequal" => |l, u| l.comparison(u, FloatCond::Oge),
        b"isless" => |l, u| l.comparison(u, FloatCond::Olt),
        b"islessequal" => |l, u| l.comparison(u, FloatCond::Ole),
        b"islessgreater" => |l, u| l.comparison(u, FloatCond::One),
        b"isordered" => |l, u| l.comparison(u, FloatCond::Ord),
        b"isunordered" => |l, u| l.comparison(u, FloatCond::Uno),
        b"isnan" => |l, u| l.relation(u, b"bf", |code, v| code.is_class(v[0], NAN)),
        b"isinf" => |l, u| l.relation(u, b"bf", |code, v| code.is_infinite(v[0])),
        b"isfinite" => |l, u| l.relation(u, b"bf", |code, v| code.is_class(v[0], FINITE)),
        b"isnormal" => |l, u| l.relation(u, b"bf", |code, v| code.is_class(v[0], NORMAL)),
        b"signbit" => |l, u| l.relation(u, b"bf", |code, v| code.sign_bit(v[0])),
        _ => return None,
    })
}

impl Code<'_> {
    pub(super) fn is_class(&mut self, value: Value, mask: u64) -> Value {
        let mask = self.constant(Type::I32, mask);
        self.op(Op::FClass, Type::I1, Flags::empty(), &[value, mask])
    }

    pub(super) fn is_infinite(&mut self, value: Value) -> Value {
        self.is_class(value, INFINITE)
    }

    /// The top bit of a float or an integer.
    pub(super) fn sign_bit(&mut self, value: Value) -> Value {
        if self.ty(value) == Type::I1 {
            return value;
        }
        let bits = self.bitcast(value, self.ty(value).as_int());
        self.icmp_const(rgcn_ir::IntCond::Slt, bits, 0)
    }

    pub(super) fn float_binary_const(&mut self, op: Op, a: Value, b: f64) -> Value {
        let b = self.float(self.ty(a), b);
        self.same(op, &[a, b])
    }

    /// `value - whole`, with the sign of `value`. An infinity has no fraction, though that
    /// difference is a NaN.
    pub fn fraction_beyond(&mut self, value: Value, whole: Value) -> Value {
        let is_whole = self.builder.fcmp(FloatCond::Oeq, value, whole);
        let (zero, difference) = (
            self.constant(self.ty(value), 0),
            self.same(Op::FSub, &[value, whole]),
        );
        let fraction = self.select(is_whole, zero, difference);
        self.same(Op::CopySign, &[fraction, value])
    }
}

fn roughly(code: &mut Code<'_>, op: Op, operands: &[Value]) -> Value {
    code.op(
        op,
        Type::F32,
        Flags::APPROXIMATE | Flags::RECIPROCAL,
        operands,
    )
}

type Formula = fn(&mut Code<'_>, &[Value]) -> Value;

fn in_single(code: &mut Code<'_>, values: &[Value], compute: Formula) -> Value {
    let singles: Values = values
        .iter()
        .map(|&value| code.convert_float(value, Type::F32))
        .collect();
    let result = compute(code, &singles);
    code.convert_float(result, code.ty(values[0]))
}

fn rough_form(name: &str) -> Option<Formula> {
    Some(match name {
        "rsqrt" => |code, values| code.same(Op::Rsq, values),
        "tan" => rough_tangent,
        "tanh" => rough_hyperbolic_tangent,
        _ => return None,
    })
}

fn rough_tangent(code: &mut Code<'_>, angle: &[Value]) -> Value {
    let sides = [Op::Sin, Op::Cos].map(|op| roughly(code, op, angle));
    roughly(code, Op::FDiv, &sides)
}

/// `1 - 2 / (e^2x + 1)`, whose error is absolute.
fn rough_hyperbolic_tangent(code: &mut Code<'_>, values: &[Value]) -> Value {
    let exponent = code.float_binary_const(Op::FMul, values[0], 2.0 * std::f64::consts::LOG2_E);
    let power = code.same(Op::HwExp2, &[exponent]);
    let sum = code.float_binary_const(Op::FAdd, power, 1.0);
    let inverse = code.same(Op::Rcp, &[sum]);
    let [minus_two, one] = [-2.0, 1.0].map(|value| code.float(Type::F32, value));
    code.same(Op::Fma, &[inverse, minus_two, one])
}

/// The operand whose magnitude `wins` against the other's, or for a tie the result of `op`.
fn by_magnitude(code: &mut Code<'_>, values: &[Value], wins: FloatCond, op: Op) -> Value {
    let [a, b] = [values[0], values[1]].map(|value| code.same(Op::FAbs, &[value]));
    let (first, second, tie) = (
        code.builder.fcmp(wins, a, b),
        code.builder.fcmp(wins, b, a),
        code.same(op, values),
    );
    let otherwise = code.select(second, values[1], tie);
    code.select(first, values[0], otherwise)
}

/// OpenCL's `fract`: the distance from the floor, kept below one, and the floor.
fn fraction(code: &mut Code<'_>, value: Value) -> [Value; 2] {
    let (ty, floor) = (code.ty(value), code.same(Op::Floor, &[value]));
    let one = code.float(ty, 1.0);
    let below_one = code.constant(ty, code.known(one).unwrap_or(1) - 1);
    let (difference, special) = (
        code.same(Op::FSub, &[value, floor]),
        code.fraction_beyond(value, floor),
    );
    let (limited, is_plain) = (
        code.same(Op::FMin, &[difference, below_one]),
        code.is_class(value, FINITE & !ZERO),
    );
    [code.select(is_plain, limited, special), floor]
}

fn smooth_step(code: &mut Code<'_>, values: &[Value]) -> Value {
    let [offset, width] = [values[2], values[1]].map(|end| code.same(Op::FSub, &[end, values[0]]));
    let ratio = code.same(Op::FDiv, &[offset, width]);
    let ratio = code.float_binary_const(Op::FMax, ratio, 0.0);
    let ratio = code.float_binary_const(Op::FMin, ratio, 1.0);
    let [minus_two, three] = [-2.0, 3.0].map(|value| code.float(code.ty(ratio), value));
    let (square, slope) = (
        code.same(Op::FMul, &[ratio, ratio]),
        code.same(Op::Fma, &[minus_two, ratio, three]),
    );
    code.same(Op::FMul, &[square, slope])
}

impl Lowerer<'_> {
    fn comparison(&mut self, used: &Use<'_>, cond: FloatCond) -> Result<Parts> {
        self.relation(used, b"bff", |code, values| {
            code.builder.fcmp(cond, values[0], values[1])
        })
    }

    /// An approximation that the hardware has in `f32` and in `f64`.
    fn by_hardware(&mut self, used: &Use<'_>, op: Op) -> Result<Parts> {
        self.lanewise(used, b"ff", |code, values| {
            let ty = code.ty(values[0]);
            let wide = code.convert_float(values[0], if ty == Type::F64 { ty } else { Type::F32 });
            let result = code.same(op, &[wide]);
            code.convert_float(result, ty)
        })
    }

    /// A function that is computed in `f32`, whatever its type.
    fn approximately(&mut self, used: &Use<'_>, pattern: &[u8], compute: Formula) -> Result<Parts> {
        self.lanewise(used, pattern, |code, values| {
            in_single(code, values, compute)
        })
    }

    /// A function of one float that gives a second result through a pointer.
    fn with_output(
        &mut self,
        used: &Use<'_>,
        compute: fn(&mut Code<'_>, Value) -> [Value; 2],
    ) -> Result<Parts> {
        let (_, operands) = self.overload(used.call, b"ff-")?;
        let mut seconds = Values::new();
        let firsts = self.each_lane(&operands, |code, values| {
            let [first, second] = compute(code, values[0]);
            seconds.push(second);
            first
        });
        self.store_output(used.call, used.call.args[1], &seconds)
            .map(|()| firsts)
    }

    fn store_output(&mut self, call: &Call<'_>, pointer: Ref, lanes: &[Value]) -> Result<()> {
        let pointer = self.pointer_argument(call, pointer)?;
        self.store_lanes(
            pointer,
            lanes,
            Access::aligned(self.code.ty(lanes[0]).bytes()),
        );
        Ok(())
    }

    /// One call of a function of `rgcn-builtins` for each lane. Its second result goes through the
    /// last argument.
    fn math_function(&mut self, used: &Use<'_>, name: &[u8]) -> Result<Parts> {
        let call = used.call;
        let [first] = self.first_args(call)?;
        // Only LLVM's intrinsics take `bfloat`, and their arguments all have the result's type.
        if self.native_lane(call.inst.ty) == Some(Type::BF16) {
            let all_same = (vec![Type::BF16; call.args.len()], vec![Type::BF16]);
            let math = math(name)
                .filter(|math| math.signature(Type::BF16) == all_same)
                .ok_or_else(|| self.mismatch(call))?;
            self.require(
                call,
                call.args
                    .iter()
                    .all(|&arg| self.type_of(arg) == call.inst.ty),
            )?;
            let operands = self.operands(call.args)?;
            return Ok(self.call_math(math, Type::BF16, &operands).0);
        }
        let ty = self.number_type(call, self.type_of(first))?;
        let math = math(name)
            .filter(|_| ty.is_float())
            .ok_or_else(|| self.mismatch(call))?;
        let (params, results) = math.signature(ty);
        let letter = |&lane: &Type| if lane == ty { b'f' } else { b'n' };
        let output = results.get(1).map(|_| b'-');
        let pattern: Vec<u8> = results[..1]
            .iter()
            .chain(params.iter())
            .map(letter)
            .chain(output)
            .collect();
        let (_, operands) = self.overload(call, &pattern)?;
        let (firsts, seconds) = self.call_math(math, ty, &operands);
        if let (Some(_), Some(&pointer)) = (output, call.args.last()) {
            self.store_output(call, pointer, &seconds)?;
        }
        Ok(firsts)
    }

    /// With the flag `APPROXIMATE`, some functions of narrow floats have a faster form.
    pub(in crate::lower) fn typed_math(&mut self, call: &Call<'_>, math: Math) -> Result<Parts> {
        let [first] = self.first_args(call)?;
        let shape = self.type_of(first);
        let ty = self.native_lane(shape).filter(|ty| ty.is_float());
        let ty = ty.ok_or_else(|| self.mismatch(call))?;
        let ((params, results), lanes) = (math.signature(ty), self.types.lanes(shape).1);
        let given = (call.args.iter()).map(|&arg| {
            let ty = self.type_of(arg);
            self.native_lane(ty).filter(|_| self.same_lanes(ty, shape))
        });
        let wanted = (results.iter()).flat_map(|&ty| std::iter::repeat_n(ty, lanes as usize));
        let fits = given.eq(params.into_iter().map(Some))
            && self.part_types(call.inst.ty)?.into_iter().eq(wanted);
        self.require(call, fits)?;
        let operands = self.operands(call.args)?;
        let is_rough = ty != Type::F64 && self.fast_math(call.inst).contains(Flags::APPROXIMATE);
        if let Some(compute) = rough_form(math.name()).filter(|_| is_rough) {
            return Ok(self.each_lane(&operands, |code, values| in_single(code, values, compute)));
        }
        let mark = self.mark();
        let (_, seconds) = self.call_math(math, ty, &operands);
        self.push_values(&seconds);
        Ok(self.since(mark))
    }

    /// The first result of each lane's call, and the second if there is one.
    fn call_math(&mut self, math: Math, ty: Type, operands: &[Parts]) -> (Parts, Values) {
        let (function, (_, results), mut seconds) = (
            self.linker.math(math, ty),
            math.signature(ty),
            Values::new(),
        );
        let firsts = self.each_lane(operands, |code, values| {
            let call = code
                .builder
                .op_with_imm(Op::Call, Type::VOID, values, function.as_u32());
            seconds.extend(
                results
                    .get(1)
                    .map(|&second| code.builder.op_with_imm(Op::CallResult, second, &[call], 1)),
            );
            code.builder
                .op_with_imm(Op::CallResult, results[0], &[call], 0)
        });
        (firsts, seconds)
    }

    /// The first result of each lane, followed by any second ones. The operands must suit the
    /// function.
    pub(in crate::lower) fn library_math(
        &mut self,
        name: &str,
        ty: Type,
        operands: &[Parts],
    ) -> Option<Parts> {
        let (math, mark) = (Math::from_name(name)?, self.mark());
        if ty == Type::BF16 {
            let widen = |&parts| {
                self.each_lane(&[parts], |code, value| match code.ty(value[0]) {
                    Type::BF16 => code.convert_float(value[0], Type::F32),
                    _ => value[0],
                })
            };
            let operands: Vec<Parts> = operands.iter().map(widen).collect();
            let results = self.library_math(name, Type::F32, &operands)?;
            return Some(
                self.each_lane(&[results], |code, value| code.convert_float(value[0], ty)),
            );
        }
        let (_, seconds) = self.call_math(math, ty, operands);
        self.push_values(&seconds);
        Some(self.since(mark))
    }
}
