//! Integer arithmetic. The caller drops the bits beyond the type.

use super::Outcome;
use crate::{Flags, Op, Type};

#[inline]
pub(super) fn evaluate(op: Op, ty: Type, a: u64, b: u64, c: u64) -> Outcome {
    let width = ty.lane_bits();
    let (signed_a, signed_b) = (ty.sign_extend(a), ty.sign_extend(b));
    let greatest = i128::from(ty.lane_mask() >> 1);
    let saturate = |x: i128| x.clamp(-greatest - 1, greatest) as u64;
    let joined = || u128::from(a) << width | u128::from(b);
    Outcome::Exact(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::UMulHi => ((u128::from(a) * u128::from(b)) >> width) as u64,
        Op::SMulHi => ((i128::from(signed_a) * i128::from(signed_b)) >> width) as u64,
        Op::UDiv | Op::URem | Op::SDiv | Op::SRem if b == 0 => return Outcome::Arbitrary,
        Op::SDiv | Op::SRem if signed_b == -1 && a == 1 << (width - 1) => {
            return Outcome::Arbitrary;
        }
        Op::UDiv => a / b,
        Op::URem => a % b,
        Op::SDiv => (signed_a / signed_b) as u64,
        Op::SRem => (signed_a % signed_b) as u64,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl | Op::LShr | Op::AShr if b >= width.into() => return Outcome::Arbitrary,
        Op::Shl => a << b,
        Op::LShr => a >> b,
        Op::AShr => (signed_a >> b) as u64,
        Op::FunnelShl => (joined() << (c % u64::from(width)) >> width) as u64,
        Op::FunnelShr => (joined() >> (c % u64::from(width))) as u64,
        Op::SMin => signed_a.min(signed_b) as u64,
        Op::SMax => signed_a.max(signed_b) as u64,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::Abs => signed_a.unsigned_abs(),
        Op::UAddSat => a.saturating_add(b).min(ty.lane_mask()),
        Op::USubSat => a.saturating_sub(b),
        Op::SAddSat => saturate(i128::from(signed_a) + i128::from(signed_b)),
        Op::SSubSat => saturate(i128::from(signed_a) - i128::from(signed_b)),
        Op::Ctlz => (a.leading_zeros() + width - 64).into(),
        Op::Cttz => a.trailing_zeros().min(width).into(),
        Op::Ctpop => a.count_ones().into(),
        Op::BitReverse => a.reverse_bits() >> (64 - width),
        Op::ByteSwap => a.swap_bytes() >> (64 - width),
        _ => return Outcome::Unknown,
    })
}

pub(super) fn breaks_facts(
    op: Op,
    flags: Flags,
    from: Type,
    to: Type,
    [a, b]: [u64; 2],
    result: u64,
) -> bool {
    let wraps = |exact: &dyn Fn(i128, i128) -> Option<i128>| {
        let signed = exact(from.sign_extend(a).into(), from.sign_extend(b).into());
        flags.contains(Flags::NSW) && signed != Some(to.sign_extend(result).into())
            || flags.contains(Flags::NUW) && exact(a.into(), b.into()) != Some(result.into())
    };
    match op {
        Op::Add => wraps(&i128::checked_add),
        Op::Sub => wraps(&i128::checked_sub),
        Op::Mul => wraps(&i128::checked_mul),
        Op::Shl => wraps(&|x, _| x.checked_mul(1 << (b % 64))),
        Op::Trunc => wraps(&|x, _| Some(x)),
        Op::PtrAdd => flags.contains(Flags::NUW) && result < a,
        Op::UDiv | Op::SDiv => {
            flags.contains(Flags::EXACT) && result.wrapping_mul(b) & to.lane_mask() != a
        }
        Op::LShr | Op::AShr => {
            flags.contains(Flags::EXACT) && a != 0 && u64::from(a.trailing_zeros()) < b
        }
        Op::Or => flags.contains(Flags::DISJOINT) && a & b != 0,
        Op::ZExt => flags.contains(Flags::NON_NEGATIVE) && from.sign_extend(a) < 0,
        Op::Ctlz | Op::Cttz => flags.contains(Flags::NON_ZERO) && a == 0,
        _ => false,
    }
}
