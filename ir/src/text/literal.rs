//! Types, numbers and strings as text.

use std::fmt::{self, Write};

use crate::eval::Format;
use crate::{Space, Type};

/// A scalar or vector type. Pointers take several tokens, and the parser reads those.
pub(super) fn parse_type(word: &str) -> Option<Type> {
    let (lane, rest) = match word.as_bytes() {
        [b'i', b'3', b'2', ..] => (Type::I32, 3),
        [b'i', b'6', b'4', ..] => (Type::I64, 3),
        [b'i', b'1', b'6', ..] => (Type::I16, 3),
        [b'i', b'1', ..] => (Type::I1, 2),
        [b'i', b'8', ..] => (Type::I8, 2),
        [b'f', b'1', b'6', ..] => (Type::F16, 3),
        [b'f', b'3', b'2', ..] => (Type::F32, 3),
        [b'f', b'6', b'4', ..] => (Type::F64, 3),
        [b'b', b'f', b'1', b'6', ..] => (Type::BF16, 4),
        _ => return None,
    };
    if word.len() == rest {
        return Some(lane);
    }
    let lanes = word[rest..].strip_prefix('x')?;
    let lanes = u32::from(lanes.parse::<u8>().ok()?);
    (lane != Type::I1 && lanes >= 2 && lanes * lane.bits() <= Type::MAX_BITS)
        .then(|| lane.with_lanes(lanes))
}

pub(super) fn parse_space(word: &str) -> Option<Space> {
    Space::ALL.into_iter().find(|space| space.name() == word)
}

/// A decimal or hexadecimal integer of up to 64 bits, with an optional minus sign.
pub(super) fn parse_integer(word: &str) -> Option<i128> {
    let (sign, digits) = word
        .strip_prefix('-')
        .map_or((1, word), |digits| (-1, digits));
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    Some(sign * i128::from(magnitude.ok()?))
}

pub(super) fn is_literal(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit() || c == '-')
        || matches!(word, "true" | "false" | "inf" | "nan" | "null" | "undef")
}

/// The bits of a scalar. Hexadecimal gives the bits of a float too.
pub(super) fn parse_constant(word: &str, ty: Type) -> Option<u64> {
    if ty.is_vector() || ty.bits() > 64 {
        return None;
    }
    match (word, Format::of(ty)) {
        ("true" | "false", _) => (ty == Type::I1).then_some(u64::from(word == "true")),
        ("null", _) => ty.space().map(Space::null),
        (_, Some(Format::F32)) if !word.starts_with("0x") => {
            Some(Format::F32.round(word.parse::<f32>().ok()?.into()))
        }
        (_, Some(format)) if !word.starts_with("0x") => Some(format.round(word.parse().ok()?)),
        _ => {
            let greatest = i128::from(ty.lane_mask());
            let number = parse_integer(word)
                .filter(|number| (-(greatest + 1) / 2..=greatest).contains(number));
            number.map(|number| number as u64 & ty.lane_mask())
        }
    }
}

pub(super) fn write_constant(out: &mut String, ty: Type, bits: u64) -> fmt::Result {
    match Format::of(ty) {
        Some(format) if bits == format.nan() => out.write_str("nan"),
        Some(format) if format.is_nan(bits) => write!(out, "{bits:#x}"),
        Some(Format::F64) => write!(out, "{:?}", f64::from_bits(bits)),
        Some(format) => write!(out, "{:?}", format.widen(bits) as f32),
        None if ty == Type::I1 => write!(out, "{}", bits != 0),
        None if ty.space().map(Space::null) == Some(bits) => out.write_str("null"),
        None if ty.sign_extend(bits).unsigned_abs() < 0xffff => {
            write!(out, "{}", ty.sign_extend(bits))
        }
        None => write!(out, "{bits:#x}"),
    }
}

/// Quotes text. A backslash and two hexadecimal digits stand for a byte.
pub(super) fn quote(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02x}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}

/// The inverse of [`quote`].
pub(super) fn unquote(quoted: &str) -> Option<String> {
    let quoted = Some(quoted).filter(|quoted| !quoted.contains('\x7f'))?;
    let mut pieces = quoted.strip_prefix('"')?.strip_suffix('"')?.split('\\');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}
