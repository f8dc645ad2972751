//! The kinds of `native` that mean the same on every target that has them.

use super::{Format, Outcome};
use crate::{Native, NativeArgument, NativeKind};

pub(super) fn evaluate(native: Native, [a, b, c, _]: [u64; 4]) -> Outcome {
    use NativeKind::*;
    let gather = |count: u64, bit: &dyn Fn(u64) -> bool| {
        Outcome::Exact((0..count).fold(0, |all, at| all | u64::from(bit(at)) << at))
    };
    let has_lane = |quad: u64| a >> (4 * quad) & 15 != 0;
    let shifted_pair = |least: i32, most: i32| {
        let byte = |x: u64| u64::from((x as i32 >> (c % 32)).clamp(least, most) as u8);
        Outcome::Exact(byte(a) | byte(b) << 8)
    };
    let dot = |format: Format, sum: Format| {
        let product = |at: u32| format.widen(a >> at & 0xffff) * format.widen(b >> at & 0xffff);
        Outcome::Approximate(sum.round(product(0) + product(16) + sum.widen(c)))
    };
    match native.kind() {
        VBitop3B32 | VBitop3B16 => gather(32, &|at| {
            let row = [a, b, c].iter().fold(0, |row, x| 2 * row + (x >> at & 1));
            native.control(NativeArgument::Immediate) >> row & 1 != 0
        }),
        VPrngB32 => Outcome::Exact(a << 1 ^ (197 * (a >> 31))),
        VAshrPkI8I32 => shifted_pair(-128, 127),
        VAshrPkU8I32 => shifted_pair(0, 255),
        VCvtOffF32I4 => Outcome::Exact(Format::F32.round(f64::from((a as i32) << 28 >> 28) / 16.0)),
        VDot2F16F16 => dot(Format::F16, Format::F16),
        VDot2Bf16Bf16 => dot(Format::BF16, Format::BF16),
        VDot2cF32Bf16 if native.control(NativeArgument::Clamp) == 0 => {
            dot(Format::BF16, Format::F32)
        }
        SBitreplicateB64B32 => gather(64, &|at| a >> (at / 2) & 1 != 0),
        SQuadmaskB32 | SQuadmaskB64 => gather(16, &has_lane),
        SWqmB32 | SWqmB64 => gather(64, &|at| has_lane(at / 4)),
        _ => Outcome::Unknown,
    }
}
