//! The values of integer and floating-point literals.

use smallvec::SmallVec;

use rgcn_frontend::syntax::{FloatKind, LongFloat};

pub(super) type Limbs = SmallVec<[u64; 4]>;

/// The low `bits` bits of an integer of any length, in decimal or as `u0x...` or `s0x...`. Like
/// LLVM, this wraps a value that does not fit.
pub(super) fn integer(text: &[u8], bits: u32) -> Option<Limbs> {
    let (digits, radix, negative) = match text {
        [b'u' | b's', b'0', b'x', digits @ ..] => (digits, 16, false),
        [b'-', digits @ ..] => (digits, 10, true),
        digits => (digits, 10, false),
    };
    let count = bits.div_ceil(64) as usize;
    let mut limbs = Limbs::new();
    for &digit in digits {
        let mut carry = u128::from(char::from(digit).to_digit(radix)?);
        for limb in &mut limbs {
            carry += u128::from(*limb) * u128::from(radix);
            (*limb, carry) = (carry as u64, carry >> 64);
        }
        if carry != 0 && limbs.len() < count {
            limbs.push(carry as u64);
        }
    }
    // The sign of `s0x...` is its highest set bit.
    let signed = text.first() == Some(&b's');
    if let Some(top) = limbs.last_mut().filter(|top| signed && **top != 0) {
        *top |= u64::MAX << top.ilog2();
        limbs.resize(count, u64::MAX);
    }
    limbs.resize(count, 0);
    if negative {
        let mut carry = true;
        for limb in &mut limbs {
            (*limb, carry) = (!*limb).overflowing_add(u64::from(carry));
        }
    }
    *limbs.last_mut()? &= u64::MAX >> (bits.wrapping_neg() % 64);
    (!digits.is_empty()).then_some(limbs)
}

fn mantissa_bits(kind: FloatKind) -> u32 {
    match kind {
        FloatKind::Half => 10,
        FloatKind::BFloat => 7,
        FloatKind::Float => 23,
        FloatKind::Double => 52,
    }
}

/// The value of up to sixteen hexadecimal digits, after any zeros.
fn hex(digits: &[u8]) -> Option<u64> {
    let (mut value, mut faults) = (0_u64, u64::from(digits.is_empty()));
    for &digit in digits {
        faults |= value >> 60 | u64::from(!digit.is_ascii_hexdigit());
        // A letter has bit 6 set, and its low bits count from 1.
        value = value << 4 | u64::from((digit & 0xf) + 9 * (digit >> 6));
    }
    (faults == 0).then_some(value)
}

/// A decimal whose digits and power of ten are both exact in an `f32`, so that one operation rounds
/// it rightly.
fn short_decimal(text: &[u8]) -> Option<f32> {
    const POWERS: [f32; 11] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10];
    let (digits, exponent) = match *text {
        [ref digits @ .., b'e', b'+', b'0', last @ b'0'..=b'9'] => (digits, i32::from(last - b'0')),
        [ref digits @ .., b'e', b'-', b'0', last @ b'0'..=b'9'] => {
            (digits, -i32::from(last - b'0'))
        }
        _ => (text, 0),
    };
    let (mut value, mut point) = (0_u32, None);
    for (index, &digit) in digits.iter().enumerate() {
        match digit {
            b'0'..=b'9' if value < 1 << 24 => value = value * 10 + u32::from(digit - b'0'),
            b'.' if point.is_none() => point = Some(index + 1),
            _ => return None,
        }
    }
    let exponent = exponent - point.map_or(0, |point| digits.len() - point) as i32;
    let power = POWERS
        .get(exponent.unsigned_abs() as usize)
        .filter(|_| value <= 1 << 24)?;
    Some(if exponent < 0 {
        value as f32 / power
    } else {
        value as f32 * power
    })
}

/// The bits of a literal. `payload` is the number in the parentheses of `+nan(...)`.
pub(super) fn float(text: &[u8], payload: Option<&[u8]>, kind: FloatKind) -> Option<u64> {
    match (text, kind) {
        ([b'0', b'x', digits @ ..], _) => {
            hex(digits).map(|bits| narrow(f64::from_bits(bits), kind))
        }
        ([b'0'..=b'9', ..], FloatKind::Float) => {
            short_decimal(text).map(|value| value.to_bits().into())
        }
        ([b'-', b'0'..=b'9', ..], FloatKind::Float) => {
            short_decimal(&text[1..]).map(|value| (-value).to_bits().into())
        }
        _ => None,
    }
    .or_else(|| other_float(text, payload, kind))
}

#[inline(never)]
fn other_float(text: &[u8], payload: Option<&[u8]>, kind: FloatKind) -> Option<u64> {
    let own_bits = |digits| hex(digits).filter(|&bits| bits <= u64::MAX >> (64 - kind.bits()));
    let sign = u64::from(text.first() == Some(&b'-')) << (kind.bits() - 1);
    let quiet = 1 << (mantissa_bits(kind) - 1);
    let infinity = (u64::MAX >> (65 - kind.bits())) & !(2 * quiet - 1);
    let payload = payload
        .map_or(Some(0), |text| hex(text.strip_prefix(b"0x")?))
        .filter(|&bits| bits < quiet)?;
    match text {
        [b'0', b'x', b'H', digits @ ..] if kind == FloatKind::Half => own_bits(digits),
        [b'0', b'x', b'R', digits @ ..] if kind == FloatKind::BFloat => own_bits(digits),
        [b'f', b'0', b'x', digits @ ..] => own_bits(digits),
        _ => match text
            .strip_prefix(b"-")
            .or(text.strip_prefix(b"+"))
            .unwrap_or(text)
        {
            b"inf" => Some(sign | infinity),
            b"nan" | b"qnan" => Some(sign | infinity | quiet | payload),
            b"snan" => Some(sign | infinity | if payload == 0 { quiet >> 1 } else { payload }),
            [b'0', b'x', digits @ ..] => {
                Some(sign | narrow(hexadecimal(std::str::from_utf8(digits).ok()?)?, kind))
            }
            digits @ [b'0'..=b'9', ..] => {
                let digits = std::str::from_utf8(digits).ok()?;
                Some(match kind {
                    FloatKind::Float => sign | u64::from(digits.parse::<f32>().ok()?.to_bits()),
                    _ => sign | narrow(digits.parse().ok()?, kind),
                })
            }
            _ => None,
        },
    }
}

/// The bits of a long float, from its own bits or from a number that a `double` holds exactly.
pub(super) fn long_float(text: &[u8], payload: Option<&[u8]>, kind: LongFloat) -> Option<u128> {
    let own_bits = |digits| {
        let bits = u128::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()?;
        (bits <= u128::MAX >> (128 - kind.bits())).then_some(bits)
    };
    match (text, kind) {
        ([b'f', b'0', b'x', digits @ ..], _)
        | ([b'0', b'x', b'K', digits @ ..], LongFloat::Extended) => return own_bits(digits),
        // These spell the low word first.
        ([b'0', b'x', b'L', digits @ ..], LongFloat::Quad)
        | ([b'0', b'x', b'M', digits @ ..], LongFloat::Pair) => {
            return own_bits(digits).map(|bits| bits.rotate_left(64));
        }
        _ => {}
    }
    let bits = float(text, None, FloatKind::Double).filter(|_| payload.is_none())?;
    let value = f64::from_bits(bits);
    let is_decimal = text.iter().all(|byte| b"0123456789+-.eE".contains(byte));
    if is_decimal && !is_exactly(text, value) || value.is_subnormal() {
        return None;
    }
    let exponent = u128::from(match bits >> 52 & 0x7ff {
        0 => 0,
        0x7ff => 0x7fff,
        exponent => exponent + 0x3fff - 0x3ff,
    });
    let (top, fraction) = (
        u128::from(bits >> 63) << 15 | exponent,
        u128::from(bits << 12),
    );
    Some(match kind {
        LongFloat::Quad => top << 112 | fraction << 48,
        LongFloat::Extended => top << 64 | u128::from(exponent != 0) << 63 | fraction >> 1,
        LongFloat::Pair => bits.into(),
    })
}

/// Whether a decimal needed no rounding to become `value`.
fn is_exactly(decimal: &[u8], value: f64) -> bool {
    let significant = |text: &str| {
        let digits = text
            .split(['e', 'E'])
            .next()
            .unwrap_or_default()
            .replace(['+', '-', '.'], "");
        digits.trim_matches('0').to_owned()
    };
    // No `double` has more digits than this.
    significant(&String::from_utf8_lossy(decimal)) == significant(&format!("{value:.767e}"))
}

/// C's `1.8p3`, if a `double` holds it exactly.
fn hexadecimal(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let fraction = fraction.trim_end_matches('0');
    let significand = u64::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?)
        - 4 * i32::from(u8::try_from(fraction.len()).ok()?);
    // Two steps, because a denormal's scale is not itself a normal number.
    let scale = |power: i32| f64::from_bits(((power.clamp(-1022, 1023) + 1023) as u64) << 52);
    let exact = significand as f64 as u64 == significand;
    exact.then(|| significand as f64 * scale(exponent / 2) * scale(exponent - exponent / 2))
}

/// Rounds to nearest even. A NaN keeps the top of its payload and stays signalling if it was.
fn narrow(value: f64, kind: FloatKind) -> u64 {
    let (bits, mantissa) = (value.to_bits(), mantissa_bits(kind));
    let exponent_bits = kind.bits() - 1 - mantissa;
    let sign = bits >> 63 << (kind.bits() - 1);
    let infinity = ((1 << exponent_bits) - 1) << mantissa;
    let fraction = bits & ((1 << 52) - 1);
    if kind == FloatKind::Double {
        return bits;
    } else if value.is_nan() {
        return sign | infinity | (fraction >> (52 - mantissa)).max(1);
    }
    let exponent = (bits >> 52 & 0x7ff) as i64 - 1023 + (1 << (exponent_bits - 1)) - 1;
    let dropped = (i64::from(52 - mantissa) + (1 - exponent).max(0)).min(54) as u32;
    let significand = fraction | 1 << 52;
    let rounded =
        (significand + (1 << (dropped - 1)) - 1 + (significand >> dropped & 1)) >> dropped;
    // The leading one, and any carry out of the mantissa, add to the exponent.
    sign | ((((exponent - 1).max(0) as u64) << mantissa) + rounded).min(infinity)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_wrap_to_their_width() {
        assert_eq!(integer(b"2155872255", 32).unwrap()[..], [0x807f_ffff]);
        assert_eq!(integer(b"-1", 65).unwrap()[..], [u64::MAX, 1]);
        assert_eq!(integer(b"18446744073709551618", 128).unwrap()[..], [2, 1]);
        assert_eq!(integer(b"18446744073709551618", 64).unwrap()[..], [2]);
        assert_eq!(integer(b"u0x8000", 32).unwrap()[..], [0x8000]);
        assert_eq!(integer(b"s0x8000", 32).unwrap()[..], [0xffff_8000]);
        assert!(integer(b"-", 32).is_none() && integer(b"1.0", 32).is_none());
    }

    #[test]
    fn every_float_spelling() {
        use FloatKind::*;
        for (text, payload, kind, bits) in [
            ("1.000000e+00", None, Half, 0x3c00),
            ("-0.0", None, Float, 0x8000_0000),
            ("9.99999993922529e-09", None, Float, 0x322b_cc77),
            ("0xFFF0000000000000", None, Half, 0xfc00),
            ("0x7FF4000000000000", None, Float, 0x7fa0_0000),
            ("0x36A0000000000000", None, Float, 1),
            ("0xH7E00", None, Half, 0x7e00),
            ("0xR3F80", None, BFloat, 0x3f80),
            ("f0x3F3504F3", None, Float, 0x3f35_04f3),
            ("-inf", None, Float, 0xff80_0000),
            ("+nan", Some("0x3F"), BFloat, 0x7fff),
            ("+0x1.8p1", None, Double, 0x4008_0000_0000_0000),
            ("65520.0", None, Half, 0x7c00),
        ] {
            assert_eq!(
                float(text.as_bytes(), payload.map(str::as_bytes), kind),
                Some(bits),
                "{text}"
            );
        }
        assert_eq!(float(b"0xH3C00", None, Float), None);
    }

    #[test]
    fn short_decimals_agree_with_the_host() {
        for step in 0..50_000_u32 {
            let digits = (step.wrapping_mul(2_654_435_761) >> (6 + step % 26)).to_string();
            let (whole, fraction) = digits.split_at(1 + step as usize % digits.len());
            let text = format!(
                "{whole}.{fraction}{}",
                ["", "e+00", "e+09", "e-03", "e-09"][step as usize % 5]
            );
            let bits = text.parse::<f32>().unwrap().to_bits();
            assert_eq!(
                float(text.as_bytes(), None, FloatKind::Float),
                Some(bits.into()),
                "{text}"
            );
        }
    }

    #[test]
    fn narrowing_agrees_with_the_host() {
        let mut bits = 0x9e37_79b9_7f4a_7c15_u64;
        for _ in 0..100_000 {
            bits = bits.wrapping_mul(6364136223846793005).wrapping_add(1);
            // Exponents around the range of `f32`, and often a tie.
            let value = f64::from_bits(
                (bits & 0x800f_ffff_f000_0000 | (bits >> 8 & 1)) | (860 + (bits >> 9) % 320) << 52,
            );
            assert_eq!(
                narrow(value, FloatKind::Float),
                u64::from((value as f32).to_bits()),
                "{value:e}"
            );
        }
    }
}
