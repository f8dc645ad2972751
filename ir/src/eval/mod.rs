//! What each pure operation gives for given operands. The optimiser folds with this, and the
//! interpreter computes with it.
//!
//! Operands and results are bits, zero-extended. The instruction must be well typed.

mod float;
mod float_ops;
mod hardware;
mod integer;
mod native;

pub use float::{Format, Rounding};

use crate::{
    AtomicOp, Denormals, Flags, FloatCond, Inst, IntCond, Kernel, Op, Space, Type, Typing,
};

/// How a function treats denormals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    /// Also covers `bf16`.
    pub f32: Denormals,
    pub f16_f64: Denormals,
}

impl Modes {
    pub fn of(kernel: &Kernel) -> Modes {
        Modes {
            f32: kernel.f32_denormals,
            f16_f64: kernel.f16_f64_denormals,
        }
    }

    #[inline]
    pub fn of_format(self, format: Format) -> Denormals {
        if format == Format::F32 || format == Format::BF16 {
            self.f32
        } else {
            self.f16_f64
        }
    }

    #[inline]
    fn input(self, format: Format, x: u64) -> u64 {
        if self.of_format(format).flushes_inputs() {
            format.flush(x)
        } else {
            x
        }
    }

    #[inline]
    fn result(self, format: Format, x: u64) -> u64 {
        if self.of_format(format).flushes_results() {
            format.flush(x)
        } else {
            x
        }
    }
}

/// The result of an operation, and how far compiled code is bound to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The one right result, but for the sign and payload of a NaN that arithmetic produces.
    Exact(u64),
    /// The true result, rounded. Compiled code may be a little off.
    Approximate(u64),
    /// Any value is right.
    Arbitrary,
    /// The operands do not determine the result: it depends on the lane, the launch or the target.
    Unknown,
}

impl Outcome {
    #[inline]
    pub fn exact(self) -> Option<u64> {
        if let Outcome::Exact(bits) = self {
            Some(bits)
        } else {
            None
        }
    }

    #[inline]
    fn map(self, change: impl FnOnce(u64) -> u64) -> Outcome {
        match self {
            Outcome::Exact(bits) => Outcome::Exact(change(bits)),
            Outcome::Approximate(bits) => Outcome::Approximate(change(bits)),
            other => other,
        }
    }
}

/// The constant that may replace `inst`, if there is exactly one. See [`evaluate`].
#[inline]
pub fn fold(inst: &Inst, operand_type: Type, operands: &[u64], modes: Modes) -> Option<u64> {
    evaluate(inst, operand_type, operands, modes).exact()
}

/// Evaluates `inst`, ignoring its flags. `operand_type` is that of the first operand.
///
/// Arithmetic on pairs is evaluated one lane at a time. Where an operation has a fixed vector type,
/// and for `bitcast` and `extract` up to 64 bits, the lanes are packed in one word.
pub fn evaluate(inst: &Inst, operand_type: Type, operands: &[u64], modes: Modes) -> Outcome {
    let args = [0, 1, 2, 3].map(|index| operands.get(index).copied().unwrap_or(0));
    let [a, b, c, _] = args;
    let ty = if matches!(inst.op.typing(), Typing::Same(_)) {
        inst.ty.lane_type()
    } else {
        inst.ty
    };
    if ty.bits() > 64 || ty.bits() == 0 {
        return Outcome::Unknown;
    }
    let outcome = match inst.op {
        Op::ICmp => Outcome::Exact(compare_ints(inst.int_cond(), operand_type, a, b).into()),
        Op::Select => Outcome::Exact(if a != 0 { b } else { c }),
        Op::Trunc | Op::ZExt | Op::Bitcast | Op::Freeze => Outcome::Exact(a),
        Op::SExt => Outcome::Exact(operand_type.sign_extend(a) as u64),
        Op::Extract if operand_type.bits() <= 64 => {
            Outcome::Exact(a >> (inst.imm() * ty.lane_bits()))
        }
        Op::PtrAdd => Outcome::Exact(a.wrapping_add(b)),
        Op::SpaceCast => cast_space(operand_type, ty, a),
        Op::IsLocal | Op::IsPrivate if a == 0 => Outcome::Exact(0),
        Op::Native => (inst.native()).map_or(Outcome::Unknown, |kind| native::evaluate(kind, args)),
        op => {
            let float = Format::of(operand_type).filter(|_| !operands.is_empty());
            let generic = match (float, Format::of(ty)) {
                (Some(format), _) => float_ops::evaluate(inst, format, args, modes),
                (None, Some(format)) if op == Op::SToF => {
                    Outcome::Exact(format.round_signed(operand_type.sign_extend(a)))
                }
                (None, Some(format)) if op == Op::UToF => Outcome::Exact(format.round_unsigned(a)),
                (None, _) => integer::evaluate(op, ty, a, b, c),
            };
            match (generic, float) {
                (Outcome::Unknown, Some(format)) => {
                    hardware::evaluate_float(inst, format, args, modes)
                }
                (Outcome::Unknown, None) => hardware::evaluate_int(inst, args),
                (known, _) => known,
            }
        }
    };
    outcome.map(|bits| bits & u64::MAX >> (64 - ty.bits()))
}

/// Only null and the 64-bit spaces cast without the apertures.
fn cast_space(from: Type, to: Type, address: u64) -> Outcome {
    if from.bits() == 64 && to.bits() == 64 {
        Outcome::Exact(address)
    } else if from.space().map(Space::null) == Some(address) {
        Outcome::Exact(to.space().map_or(0, Space::null))
    } else if from.bits() == 64 {
        Outcome::Exact(address)
    } else {
        Outcome::Unknown
    }
}

#[inline]
pub fn compare_ints(cond: IntCond, ty: Type, a: u64, b: u64) -> bool {
    let order = if cond.is_signed() {
        ty.sign_extend(a).cmp(&ty.sign_extend(b))
    } else {
        a.cmp(&b)
    };
    match cond {
        IntCond::Eq => order.is_eq(),
        IntCond::Ne => order.is_ne(),
        IntCond::Ult | IntCond::Slt => order.is_lt(),
        IntCond::Uge | IntCond::Sge => order.is_ge(),
        IntCond::Ugt | IntCond::Sgt => order.is_gt(),
        IntCond::Ule | IntCond::Sle => order.is_le(),
    }
}

#[inline]
pub fn compare_floats(cond: FloatCond, a: f64, b: f64) -> bool {
    let bit = match a.partial_cmp(&b) {
        Some(std::cmp::Ordering::Equal) => 1,
        Some(std::cmp::Ordering::Greater) => 2,
        Some(std::cmp::Ordering::Less) => 4,
        None => 8,
    };
    cond as u32 & bit != 0
}

/// What an atomic operation leaves in one lane of memory.
pub fn atomic(op: AtomicOp, ty: Type, old: u64, value: u64, modes: Modes) -> u64 {
    let ty = ty.lane_type();
    let as_op = |op| {
        let inst = Inst {
            op,
            ty,
            ..Inst::constant(ty, 0)
        };
        evaluate(&inst, ty, &[old, value], modes)
            .exact()
            .unwrap_or(value)
    };
    ty.lane_mask()
        & match op {
            AtomicOp::Swap => value,
            AtomicOp::Add => as_op(Op::Add),
            AtomicOp::Sub => as_op(Op::Sub),
            AtomicOp::And => old & value,
            AtomicOp::Nand => !(old & value),
            AtomicOp::Or => old | value,
            AtomicOp::Xor => old ^ value,
            AtomicOp::SMin => as_op(Op::SMin),
            AtomicOp::SMax => as_op(Op::SMax),
            AtomicOp::UMin => old.min(value),
            AtomicOp::UMax => old.max(value),
            AtomicOp::Inc if old >= value => 0,
            AtomicOp::Inc => old + 1,
            AtomicOp::Dec if old == 0 || old > value => value,
            AtomicOp::Dec => old - 1,
            AtomicOp::USubCond => old.checked_sub(value).unwrap_or(old),
            AtomicOp::USubSat => old.saturating_sub(value),
            AtomicOp::FAdd => as_op(Op::FAdd),
            AtomicOp::FSub => as_op(Op::FSub),
            AtomicOp::FMin => as_op(Op::FMin),
            AtomicOp::FMax => as_op(Op::FMax),
            AtomicOp::FMinimum => as_op(Op::FMinimum),
            AtomicOp::FMaximum => as_op(Op::FMaximum),
        }
}

/// Whether one lane's operands and result break a fact in the flags of `inst`.
pub fn breaks_facts(inst: &Inst, operand_type: Type, operands: &[u64], result: u64) -> bool {
    let flags = inst.flags;
    let ty = operand_type.lane_type();
    let [a, b] = [0, 1].map(|index| operands.get(index).copied().unwrap_or(0));
    let forbidden = |format: Format, x: u64| {
        flags.contains(Flags::NO_NANS) && format.is_nan(x)
            || flags.contains(Flags::NO_INFS) && format.is_infinite(x)
    };
    match (inst.op, Format::of(ty), Format::of(inst.ty)) {
        (Op::SpaceCast, ..) => {
            flags.contains(Flags::NON_ZERO) && ty.space().map(Space::null) == Some(a)
        }
        (Op::UToF, ..) => flags.contains(Flags::NON_NEGATIVE) && ty.sign_extend(a) < 0,
        (Op::FClass | Op::Bitcast, ..) => false,
        (op, None, None) => {
            integer::breaks_facts(op, flags, ty, inst.ty.lane_type(), [a, b], result)
        }
        (op, from, to) => {
            let floats = if matches!(op, Op::Ldexp | Op::TrigPreop) {
                &operands[..1]
            } else {
                operands
            };
            from.is_some_and(|format| floats.iter().any(|&x| forbidden(format, x)))
                || to.is_some_and(|format| forbidden(format, result))
        }
    }
}

#[cfg(test)]
mod tests;
