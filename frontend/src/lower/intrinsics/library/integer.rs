//! Integer functions, and those that take integers and floats alike.

use rgcn_ir::{IntCond, Op, Type, Value};

use super::{Call, Code, Function, Lowerer, Parts, Use};
use crate::fault::Result;
use crate::lower::integer::Int;

pub(super) fn function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"abs" => |l, u| {
            l.lanewise(u, b"ii", |code, v| {
                if u.signed {
                    code.same(Op::Abs, v)
                } else {
                    v[0]
                }
            })
        },
        b"abs_diff" => |l, u| {
            l.lanewise(u, b"iii", |code, v| {
                let ends =
                    [u.maximum(code.ty(v[0])), u.minimum(code.ty(v[0]))].map(|op| code.same(op, v));
                code.same(Op::Sub, &ends)
            })
        },
        b"add_sat" => |l, u| l.operation(u, b"iii", u.pick(Op::SAddSat, Op::UAddSat)),
        b"sub_sat" => |l, u| l.operation(u, b"iii", u.pick(Op::SSubSat, Op::USubSat)),
        b"hadd" => |l, u| l.lanewise(u, b"iii", |code, v| average(code, u, v, Op::And, Op::Add)),
        b"rhadd" => |l, u| l.lanewise(u, b"iii", |code, v| average(code, u, v, Op::Or, Op::Sub)),
        b"clz" => |l, u| l.operation(u, b"ii", Op::Ctlz),
        b"ctz" => |l, u| l.operation(u, b"ii", Op::Cttz),
        b"popcount" => |l, u| l.operation(u, b"ii", Op::Ctpop),
        b"bit_reverse" | b"bitrev" => |l, u| l.operation(u, b"ii", Op::BitReverse),
        b"rotate" => |l, u| {
            l.lanewise(u, b"iii", |code, v| {
                code.same(Op::FunnelShl, &[v[0], v[0], v[1]])
            })
        },
        b"mul_hi" => |l, u| l.high_products(u.call, u.signed),
        b"mad_hi" => |l, u| {
            l.lanewise(u, b"iiii", |code, v| {
                let high = high_product(code, u.signed, &v[..2]);
                code.binary(Op::Add, high, v[2])
            })
        },
        b"mad_sat" => |l, u| l.lanewise(u, b"iiii", |code, v| saturating_multiply_add(code, u, v)),
        b"mul24" => |l, u| {
            l.lanewise(u, b"nnn", |code, v| {
                code.same(u.pick(Op::SMul24, Op::UMul24), v)
            })
        },
        b"mad24" => |l, u| {
            l.lanewise(u, b"nnnn", |code, v| {
                let product = code.same(u.pick(Op::SMul24, Op::UMul24), &v[..2]);
                code.binary(Op::Add, product, v[2])
            })
        },
        b"upsample" => |l, u| l.upsample(u),
        b"bitfield_insert" => |l, u| l.lanewise(u, b"iiiww", insert_field),
        b"bitfield_extract_signed" => {
            |l, u| l.lanewise(u, b"iiww", |code, v| extract_field(code, v, Op::AShr))
        }
        b"bitfield_extract_unsigned" => {
            |l, u| l.lanewise(u, b"iiww", |code, v| extract_field(code, v, Op::LShr))
        }
        b"min" => |l, u| l.operation(u, b"xxx", u.minimum(l.number_type(u.call, u.call.inst.ty)?)),
        b"max" => |l, u| l.operation(u, b"xxx", u.maximum(l.number_type(u.call, u.call.inst.ty)?)),
        b"clamp" => |l, u| {
            l.lanewise(u, b"xxxx", |code, v| {
                let raised = code.same(u.maximum(code.ty(v[0])), &v[..2]);
                code.same(u.minimum(code.ty(v[0])), &[raised, v[2]])
            })
        },
        b"bitselect" => |l, u| {
            l.lanewise(u, b"xxxx", |code, v| {
                let [a, b, mask] =
                    [v[0], v[1], v[2]].map(|value| code.bitcast(value, code.ty(value).as_int()));
                let merged = merge(code, a, b, mask);
                code.bitcast(merged, code.ty(v[0]))
            })
        },
        // A vector's lanes go by their top bits.
        b"select" => |l, u| {
            let by_sign = l.types.is_vector(u.call.inst.ty);
            l.lanewise(u, b"xxxw", |code, v| {
                let second =
                    code.icmp_const(if by_sign { IntCond::Slt } else { IntCond::Ne }, v[2], 0);
                code.select(second, v[1], v[0])
            })
        },
        b"any" => |l, u| l.combine_signs(u, Op::Or),
        b"all" => |l, u| l.combine_signs(u, Op::And),
        _ => return None,
    })
}

impl Use<'_> {
    pub fn pick<T>(&self, signed: T, unsigned: T) -> T {
        if self.signed { signed } else { unsigned }
    }

    pub fn minimum(&self, ty: Type) -> Op {
        if ty.is_float() {
            Op::FMin
        } else {
            self.pick(Op::SMin, Op::UMin)
        }
    }

    pub fn maximum(&self, ty: Type) -> Op {
        if ty.is_float() {
            Op::FMax
        } else {
            self.pick(Op::SMax, Op::UMax)
        }
    }
}

/// Without overflow: the bits that `common` keeps, and half of those that differ.
fn average(
    code: &mut Code<'_>,
    used: &Use<'_>,
    values: &[Value],
    common: Op,
    combine: Op,
) -> Value {
    let (common, different) = (code.same(common, values), code.same(Op::Xor, values));
    let half = code.binary_const(used.pick(Op::AShr, Op::LShr), different, 1);
    code.binary(combine, common, half)
}

fn doubled(code: &mut Code<'_>, value: Value, signed: bool) -> Int {
    let int = code.int(value);
    code.int_resize(&int, 2 * int.bits, signed)
}

fn high_product(code: &mut Code<'_>, signed: bool, values: &[Value]) -> Value {
    let bits = code.ty(values[0]).bits();
    if bits >= 32 {
        return code.same(if signed { Op::SMulHi } else { Op::UMulHi }, values);
    }
    let [a, b] = [values[0], values[1]].map(|value| doubled(code, value, signed));
    let product = code.int_binary(Op::Mul, &a, &b);
    code.field(&product, bits, bits).low()
}

/// Twice the width holds any product plus any addend.
fn saturating_multiply_add(code: &mut Code<'_>, used: &Use<'_>, values: &[Value]) -> Value {
    let [a, b, c] =
        [values[0], values[1], values[2]].map(|value| doubled(code, value, used.signed));
    let product = code.int_binary(Op::Mul, &a, &b);
    let sum = code.int_binary(Op::Add, &product, &c);
    code.int_saturate(&sum, used.signed, a.bits / 2, used.signed)
        .low()
}

/// `b` where the mask has ones, and `a` elsewhere.
fn merge(code: &mut Code<'_>, a: Value, b: Value, mask: Value) -> Value {
    let inverse = code.not(mask);
    let (from_a, from_b) = (
        code.binary(Op::And, a, inverse),
        code.binary(Op::And, b, mask),
    );
    code.binary(Op::Or, from_a, from_b)
}

/// The offset and count of a field of `base`, in its type, and the bits of the type that the field
/// leaves over.
fn field_bounds(code: &mut Code<'_>, base: Value, bounds: &[Value]) -> [Value; 3] {
    let ty = code.ty(base);
    let [offset, count] = [bounds[0], bounds[1]].map(|value| code.resize(value, ty, false));
    let width = code.constant(ty, ty.bits().into());
    [offset, count, code.binary(Op::Sub, width, count)]
}

fn insert_field(code: &mut Code<'_>, values: &[Value]) -> Value {
    let [offset, count, rest] = field_bounds(code, values[0], &values[2..]);
    let ones = code.constant(code.ty(count), u64::MAX);
    let low_mask = code.binary(Op::LShr, ones, rest);
    let [mask, field] = [low_mask, values[1]].map(|value| code.binary(Op::Shl, value, offset));
    let (merged, is_empty) = (
        merge(code, values[0], field, mask),
        code.icmp_const(IntCond::Eq, count, 0),
    );
    code.select(is_empty, values[0], merged)
}

fn extract_field(code: &mut Code<'_>, values: &[Value], shift: Op) -> Value {
    let [offset, count, rest] = field_bounds(code, values[0], &values[1..]);
    let above = code.binary(Op::Sub, rest, offset);
    let raised = code.binary(Op::Shl, values[0], above);
    let (field, is_empty) = (
        code.binary(shift, raised, rest),
        code.icmp_const(IntCond::Eq, count, 0),
    );
    code.select(is_empty, count, field)
}

impl Lowerer<'_> {
    pub(in crate::lower) fn high_products(
        &mut self,
        call: &Call<'_>,
        signed: bool,
    ) -> Result<Parts> {
        let (_, operands) = self.overload(call, b"iii")?;
        Ok(self.each_lane(&operands, |code, values| high_product(code, signed, values)))
    }

    fn upsample(&mut self, used: &Use<'_>) -> Result<Parts> {
        let (to, (half, operands)) = (
            self.number_type(used.call, used.call.inst.ty)?,
            self.overload(used.call, b"wii")?,
        );
        self.require(used.call, to.bits() == 2 * half.bits())?;
        Ok(self.each_lane(&operands, |code, values| {
            let [high, low] = [values[0], values[1]].map(|value| code.resize(value, to, false));
            let high = code.binary_const(Op::Shl, high, half.bits().into());
            code.binary(Op::Or, high, low)
        }))
    }

    fn combine_signs(&mut self, used: &Use<'_>, op: Op) -> Result<Parts> {
        let (_, operands) = self.overload(used.call, b"-b")?;
        let mut total = self.code.constant(Type::I1, (op == Op::And).into());
        for lane in self.values(operands[0]) {
            let sign = self.code.sign_bit(lane);
            total = self.code.binary(op, total, sign);
        }
        self.finish_as_int(used.call, total)
    }
}
