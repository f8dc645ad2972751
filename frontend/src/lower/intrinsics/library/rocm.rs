//! The functions of ROCm's `ocml` and `ockl` that OpenCL C has no name for.

use rgcn_gpus::Feature;
use rgcn_ir::{Access, AtomicOp, Op, Order, Scope, Type, Typing, Value};

use super::float::{INFINITE, NAN, NORMAL, ZERO};
use super::{Code, Function, Lowerer, Parts, Use, geometry};
use crate::fault::Result;
use crate::lower::parts::Values;
use crate::syntax::TypeId;
use crate::syntax::{Combination, Extent};

pub(super) fn function(name: &[u8]) -> Option<Function> {
    float_function(name)
        .or_else(|| integer_function(name))
        .or_else(|| wave_function(name))
}

fn float_function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"len3" => |l, u| l.lanewise(u, b"ffff", |code, v| norm(code, v, false)),
        b"len4" => |l, u| l.lanewise(u, b"fffff", |code, v| norm(code, v, false)),
        b"rlen3" => |l, u| l.lanewise(u, b"ffff", |code, v| norm(code, v, true)),
        b"rlen4" => |l, u| l.lanewise(u, b"fffff", |code, v| norm(code, v, true)),
        b"fpclassify" => |l, u| {
            l.lanewise(u, b"nf", |code, v| {
                let subnormal = code.constant(Type::I32, 3);
                [(NAN, 0), (INFINITE, 1), (ZERO, 2), (NORMAL, 4)]
                    .into_iter()
                    .fold(subnormal, |other, (class, number)| {
                        let (is_so, number) =
                            (code.is_class(v[0], class), code.constant(Type::I32, number));
                        code.select(is_so, number, other)
                    })
            })
        },
        b"atomic_add_noret" => |l, u| {
            let [pointer, value] = l.args(u.call)?;
            let (pointer, value) = (
                l.pointer_argument(u.call, pointer)?,
                l.typed(u.call, value, Type::F32)?,
            );
            let access = Access::aligned(4)
                .with_order(Order::Relaxed, Scope::Agent)
                .with_atomic_op(AtomicOp::FAdd);
            let pointer = l.writable(pointer);
            l.code
                .builder
                .op_with_imm(Op::Atomic, Type::F32, &[pointer, value], access.0);
            l.nothing(u.call)
        },
        _ => return None,
    })
}

fn integer_function(name: &[u8]) -> Option<Function> {
    // The bits of a dot product's immediate that say that both factors are signed.
    const SIGNED: u32 = 6;
    Some(match name {
        b"fdot2" => |l, u| l.packed_dot(u, Op::Dot2F16, 0),
        b"udot2" => |l, u| l.packed_dot(u, Op::Dot2I16, 0),
        b"sdot2" => |l, u| l.packed_dot(u, Op::Dot2I16, SIGNED),
        b"udot4" => |l, u| l.packed_dot(u, Op::Dot4I8, 0),
        b"sdot4" => |l, u| l.packed_dot(u, Op::Dot4I8, SIGNED),
        b"udot8" => |l, u| l.packed_dot(u, Op::Dot8I4, 0),
        b"sdot8" => |l, u| l.packed_dot(u, Op::Dot8I4, SIGNED),
        b"bfe" => |l, u| l.direct(u.call, u.pick(Op::SBitField, Op::UBitField)),
        b"bitalign" => |l, u| l.lanewise(u, b"nnnn", |code, v| code.same(Op::FunnelShr, v)),
        b"bytealign" => |l, u| l.direct(u.call, Op::AlignByte),
        b"lerp" => |l, u| l.direct(u.call, Op::Lerp),
        b"sad" => |l, u| l.direct(u.call, Op::SadU8),
        b"sadhi" => |l, u| l.direct(u.call, Op::SadHiU8),
        b"sadw" => |l, u| l.direct(u.call, Op::SadU16),
        b"msad" => |l, u| l.direct(u.call, Op::MsadU8),
        b"min3" => |l, u| {
            l.lanewise(u, b"xxxx", |code, v| {
                chain(code, [u.minimum(code.ty(v[0])); 2], v)
            })
        },
        b"max3" => |l, u| {
            l.lanewise(u, b"xxxx", |code, v| {
                chain(code, [u.maximum(code.ty(v[0])); 2], v)
            })
        },
        b"median3" => |l, u| {
            l.lanewise(u, b"xxxx", |code, v| {
                let (min, max) = (u.minimum(code.ty(v[0])), u.maximum(code.ty(v[0])));
                let bounds = [code.same(min, &v[..2]), chain(code, [max, min], v)];
                code.same(max, &bounds)
            })
        },
        _ => return None,
    })
}

fn wave_function(name: &[u8]) -> Option<Function> {
    Some(match name {
        b"is_local_addr" => |l, u| l.direct(u.call, Op::IsLocal),
        b"is_private_addr" => |l, u| l.direct(u.call, Op::IsPrivate),
        b"cyclectr" => |l, u| l.direct(u.call, Op::Clock),
        b"steadyctr" => |l, u| l.direct(u.call, Op::RealTime),
        b"wfbcast" => return super::group::function(b"sub_group_broadcast"),
        b"activelane" => |l, u| {
            let active = l.code.active_lanes(l.wave());
            let active = l.code.resize(active, Type::I64, false);
            let upper = l.code.binary_const(Op::LShr, active, 32);
            let [low, high] = [active, upper].map(|half| l.code.resize(half, Type::I32, false));
            let zero = l.code.constant(Type::I32, 0);
            let below = l.code.same(Op::MaskCountLo, &[low, zero]);
            let below = l.code.same(Op::MaskCountHi, &[high, below]);
            l.finish(u.call, below)
        },
        _ => {
            let (family, operation) =
                name.split_at(name.iter().position(|&byte| byte == b'_')? + 1);
            let is_known = matches!(family, b"wfred_" | b"wfscan_" | b"wgred_")
                && matches!(
                    operation,
                    b"add" | b"min" | b"max" | b"and" | b"or" | b"xor"
                );
            return is_known.then_some(|l, u| l.rocm_collective(u));
        }
    })
}

/// `second(first(a, b), c)`
fn chain(code: &mut Code<'_>, [first, second]: [Op; 2], values: &[Value]) -> Value {
    let partial = code.same(first, &values[..2]);
    code.same(second, &[partial, values[2]])
}

/// The length of a vector, or its reciprocal. As with `hypot`, an infinity outweighs a NaN.
fn norm(code: &mut Code<'_>, values: &[Value], inverts: bool) -> Value {
    let ty = code.ty(values[0]);
    let (largest, mut exponent, lanes) = geometry::scaled(code, values);
    let squares = geometry::dot(code, &lanes, &lanes);
    let mut root = code.same(Op::Sqrt, &[squares]);
    if inverts {
        let (one, zero) = (code.float(ty, 1.0), code.constant(Type::I32, 0));
        (root, exponent) = (
            code.same(Op::FDiv, &[one, root]),
            code.binary(Op::Sub, zero, exponent),
        );
    }
    let (finite, is_infinite) = (
        code.same(Op::Ldexp, &[root, exponent]),
        code.is_infinite(largest),
    );
    let limit = code.float(ty, if inverts { 0.0 } else { f64::INFINITY });
    code.select(is_infinite, limit, finite)
}

fn dot_of_halves(code: &mut Code<'_>, operands: &[Value], saturates: bool) -> Value {
    let sum = (0..2).fold(operands[2], |sum, lane| {
        let [a, b] = [operands[0], operands[1]].map(|pair| {
            let half = code
                .builder
                .op_with_imm(Op::Extract, Type::F16, &[pair], lane);
            code.convert_float(half, Type::F32)
        });
        code.same(Op::Fma, &[a, b, sum])
    });
    let [zero, one] = [0.0, 1.0].map(|bound| code.float(Type::F32, bound));
    if saturates {
        chain(code, [Op::FMax, Op::FMin], &[sum, zero, one])
    } else {
        sum
    }
}

fn dot_of_fields(
    code: &mut Code<'_>,
    operands: &[Value],
    bits: u64,
    signed: bool,
    saturates: bool,
) -> Value {
    let ty = if saturates { Type::I64 } else { Type::I32 };
    let mut sum = code.resize(operands[2], ty, signed);
    for offset in (0..32).step_by(bits as usize) {
        let [a, b] = [operands[0], operands[1]].map(|packed| {
            let word = code.bitcast(packed, Type::I32);
            let raised = code.binary_const(Op::Shl, word, 32 - bits - offset);
            code.binary_const(if signed { Op::AShr } else { Op::LShr }, raised, 32 - bits)
        });
        let product = code.binary(Op::Mul, a, b);
        let product = code.resize(product, ty, signed);
        sum = code.binary(Op::Add, sum, product);
    }
    let sum = code.int(sum);
    code.int_saturate(&sum, signed, 32, signed).low()
}

impl Lowerer<'_> {
    /// Gives both forms of a function whose last argument chooses between them, unless that is a
    /// constant.
    fn by_flag(
        &mut self,
        used: &Use<'_>,
        form: impl Fn(&mut Self, bool) -> Result<Value>,
    ) -> Result<Parts> {
        let &flag = used
            .call
            .args
            .last()
            .ok_or_else(|| self.mismatch(used.call))?;
        let flag = self.condition(used.call, flag)?;
        let value = match self.code.known(flag) {
            Some(known) => form(self, known != 0)?,
            None => {
                let (if_set, if_clear) = (form(self, true)?, form(self, false)?);
                self.code.select(flag, if_set, if_clear)
            }
        };
        self.finish(used.call, value)
    }

    /// `a, b, addend, whether to saturate`
    fn packed_dot(&mut self, used: &Use<'_>, op: Op, signs: u32) -> Result<Parts> {
        let [args @ .., _] = self.args::<4>(used.call)?;
        let mut operands = Values::new();
        for arg in args {
            let (ty, parts) = (self.type_of(arg), self.operand(arg)?);
            let is_bytes = self.types.lanes(ty) == (TypeId::I8, 4);
            operands.push(if is_bytes {
                self.bits_of(parts, ty).low()
            } else {
                self.single(used.call, arg)?
            });
        }
        let target = self.linker.options.target;
        let has_instruction = match op {
            Op::Dot2I16 => target.has(Feature::DotSigned),
            _ => target.has(Feature::Dot),
        };
        self.by_flag(used, |l, saturates| {
            if has_instruction {
                return l.checked(used.call, op, &operands, Some(signs | u32::from(saturates)));
            }
            let Typing::Fixed(_, wanted) = op.typing() else {
                return Err(l.mismatch(used.call));
            };
            l.require(
                used.call,
                operands
                    .iter()
                    .map(|&operand| l.code.ty(operand))
                    .eq(wanted.iter().copied()),
            )?;
            Ok(match op {
                Op::Dot2F16 => dot_of_halves(&mut l.code, &operands, saturates),
                Op::Dot2I16 => dot_of_fields(&mut l.code, &operands, 16, signs != 0, saturates),
                Op::Dot4I8 => dot_of_fields(&mut l.code, &operands, 8, signs != 0, saturates),
                _ => dot_of_fields(&mut l.code, &operands, 4, signs != 0, saturates),
            })
        })
    }

    /// `wfred_add`, `wfscan_min`, `wgred_or` and their kin. A scan's second argument says whether
    /// it is inclusive.
    fn rocm_collective(&mut self, used: &Use<'_>) -> Result<Parts> {
        let (call, wave) = (used.call, self.wave());
        let ([value], ty) = (
            self.first_args(call)?,
            self.number_type(call, call.inst.ty)?,
        );
        let operation = used
            .name
            .rsplit(|&byte| byte == b'_')
            .next()
            .unwrap_or_default();
        let op = used
            .combining(operation, ty)
            .filter(|_| ty != Type::I1)
            .ok_or_else(|| self.mismatch(call))?;
        let value = self.typed(call, value, ty)?;
        let over = |extent| Combination {
            op,
            extent,
            cluster: wave.size,
        };
        let total = match &used.name[..5] {
            b"wgred" => self.combine_work_group(over(Extent::All), value),
            b"wfred" => self.code.combine_lanes(wave, over(Extent::All), value),
            _ => {
                return self.by_flag(used, |l, includes| {
                    let extent = if includes {
                        Extent::Inclusive
                    } else {
                        Extent::Exclusive
                    };
                    Ok(l.code.combine_lanes(wave, over(extent), value))
                });
            }
        };
        self.finish(call, total)
    }
}
