//! Geometric functions. The `fast_` forms let the sum of squares overflow or vanish.

use rgcn_ir::{Flags, FloatCond, Op, Type, Value};

use super::{Code, Function, Lowerer, Parts, Use};
use crate::fault::Result;
use crate::lower::parts::Values;

pub(super) fn function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"dot" => |l, u| {
            l.geometric(u, b"-ff", |code, v| {
                Values::from_slice(&[dot(code, &v[0], &v[1])])
            })
        },
        b"length" => |l, u| l.geometric(u, b"-f", |code, v| length(code, &v[0])),
        b"fast_length" => |l, u| l.geometric(u, b"-f", |code, v| fast_length(code, &v[0])),
        b"distance" => |l, u| l.geometric(u, b"-ff", |code, v| of_difference(code, v, length)),
        b"fast_distance" => {
            |l, u| l.geometric(u, b"-ff", |code, v| of_difference(code, v, fast_length))
        }
        b"normalize" => |l, u| l.geometric(u, b"ff", |code, v| normalize(code, &v[0])),
        b"fast_normalize" => |l, u| l.geometric(u, b"ff", |code, v| fast_normalize(code, &v[0])),
        b"cross" => |l, u| {
            l.require(u.call, matches!(l.types.lanes(u.call.inst.ty).1, 3 | 4))?;
            l.geometric(u, b"fff", cross)
        },
        _ => return None,
    })
}

impl Lowerer<'_> {
    /// `compute` takes the lanes of each argument and gives those of the result.
    fn geometric(
        &mut self,
        used: &Use<'_>,
        pattern: &[u8],
        compute: fn(&mut Code<'_>, &[Values]) -> Values,
    ) -> Result<Parts> {
        let (ty, operands) = self.overload(used.call, pattern)?;
        let operands: Vec<_> = operands.iter().map(|&parts| self.values(parts)).collect();
        let result = compute(&mut self.code, &operands);
        self.require(
            used.call,
            self.native_lane(used.call.inst.ty) == Some(ty)
                && self.part_count(used.call.inst.ty)? as usize == result.len(),
        )?;
        Ok(self.push_values(&result))
    }
}

pub(super) fn dot(code: &mut Code<'_>, a: &[Value], b: &[Value]) -> Value {
    let first = code.same(Op::FMul, &[a[0], b[0]]);
    a.iter()
        .zip(b)
        .skip(1)
        .fold(first, |sum, (&a, &b)| code.same(Op::Fma, &[a, b, sum]))
}

fn cross(code: &mut Code<'_>, operands: &[Values]) -> Values {
    let (a, b) = (&operands[0], &operands[1]);
    let lane = |lane: usize| {
        let (next, last) = ((lane + 1) % 3, (lane + 2) % 3);
        let products =
            [(next, last), (last, next)].map(|(i, j)| code.same(Op::FMul, &[a[i], b[j]]));
        if lane == 3 {
            code.constant(code.ty(a[0]), 0)
        } else {
            code.same(Op::FSub, &products)
        }
    };
    (0..a.len()).map(lane).collect()
}

fn of_difference(
    code: &mut Code<'_>,
    operands: &[Values],
    measure: fn(&mut Code<'_>, &[Value]) -> Values,
) -> Values {
    let difference: Values = operands[0]
        .iter()
        .zip(&operands[1])
        .map(|(&a, &b)| code.same(Op::FSub, &[a, b]))
        .collect();
    measure(code, &difference)
}

/// The largest magnitude, its exponent, and the lanes scaled down by that exponent.
pub(super) fn scaled(code: &mut Code<'_>, lanes: &[Value]) -> (Value, Value, Values) {
    let first = code.same(Op::FAbs, &lanes[..1]);
    let largest = lanes[1..].iter().fold(first, |largest, &lane| {
        let magnitude = code.same(Op::FAbs, &[lane]);
        code.same(Op::FMax, &[largest, magnitude])
    });
    let (zero, exponent) = (
        code.constant(Type::I32, 0),
        code.builder.cast(Op::FrexpExp, Type::I32, largest),
    );
    let inverse = code.binary(Op::Sub, zero, exponent);
    (
        largest,
        exponent,
        lanes
            .iter()
            .map(|&lane| code.same(Op::Ldexp, &[lane, inverse]))
            .collect(),
    )
}

fn length(code: &mut Code<'_>, lanes: &[Value]) -> Values {
    let (_, exponent, lanes) = scaled(code, lanes);
    let squares = dot(code, &lanes, &lanes);
    let root = code.same(Op::Sqrt, &[squares]);
    Values::from_slice(&[code.same(Op::Ldexp, &[root, exponent])])
}

fn fast_length(code: &mut Code<'_>, lanes: &[Value]) -> Values {
    let squares = dot(code, lanes, lanes);
    Values::from_slice(&[code.op(Op::Sqrt, code.ty(squares), Flags::RELAXED, &[squares])])
}

/// Beside an infinite lane, finite ones count as zero.
fn normalize(code: &mut Code<'_>, lanes: &[Value]) -> Values {
    let (largest, _, mut scaled) = scaled(code, lanes);
    let (ty, has_infinity) = (code.ty(largest), code.is_infinite(largest));
    for lane in &mut scaled {
        let (one, is_infinite) = (code.float(ty, 1.0), code.is_infinite(*lane));
        let (unit, vanished) = (
            code.same(Op::CopySign, &[one, *lane]),
            code.float_binary_const(Op::FMul, *lane, 0.0),
        );
        let direction = code.select(is_infinite, unit, vanished);
        *lane = code.select(has_infinity, direction, *lane);
    }
    let squares = dot(code, &scaled, &scaled);
    let root = code.same(Op::Sqrt, &[squares]);
    let divisor = one_if_zero(code, root);
    scaled
        .iter()
        .map(|&lane| code.same(Op::FDiv, &[lane, divisor]))
        .collect()
}

fn fast_normalize(code: &mut Code<'_>, lanes: &[Value]) -> Values {
    if code.ty(lanes[0]) == Type::F64 {
        return normalize(code, lanes);
    }
    let squares = dot(code, lanes, lanes);
    let squares = one_if_zero(code, squares);
    let factor = code.same(Op::Rsq, &[squares]);
    lanes
        .iter()
        .map(|&lane| code.same(Op::FMul, &[lane, factor]))
        .collect()
}

/// So that a zero vector stays as it is.
fn one_if_zero(code: &mut Code<'_>, value: Value) -> Value {
    let [zero, one] = [0.0, 1.0].map(|constant| code.float(code.ty(value), constant));
    let is_zero = code.builder.fcmp(FloatCond::Oeq, value, zero);
    code.select(is_zero, one, value)
}
