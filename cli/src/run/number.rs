//! The types of the numbers that `rgcn run` reads and prints.

use half::{bf16, f16};
use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Integer { size: usize, signed: bool },
    F16,
    Bf16,
    F32,
    F64,
}

impl Number {
    pub fn named(name: &str) -> Result<Number, String> {
        let integer = |size| Number::Integer {
            size,
            signed: name.starts_with('i'),
        };
        Ok(match name {
            "i8" | "u8" => integer(1),
            "i16" | "u16" => integer(2),
            "i32" | "u32" => integer(4),
            "i64" | "u64" => integer(8),
            "f16" => Number::F16,
            "bf16" => Number::Bf16,
            "f32" => Number::F32,
            "f64" => Number::F64,
            _ => return Err(format!("`{name}` is not a type")),
        })
    }

    pub fn name(self) -> String {
        let letters = match self {
            Number::Integer { signed: true, .. } => "i",
            Number::Integer { .. } => "u",
            Number::Bf16 => "bf",
            _ => "f",
        };
        format!("{letters}{}", 8 * self.size())
    }

    pub fn size(self) -> usize {
        match self {
            Number::Integer { size, .. } => size,
            Number::F16 | Number::Bf16 => 2,
            Number::F32 => 4,
            Number::F64 => 8,
        }
    }

    fn bytes(self, bits: u64) -> impl Iterator<Item = u8> {
        bits.to_le_bytes().into_iter().take(self.size())
    }

    /// The bits nearest to a number. Integers wrap.
    fn nearest(self, value: f64) -> u64 {
        match self {
            Number::Integer { .. } => value as u64,
            Number::F16 => f16::from_f64(value).to_bits().into(),
            Number::Bf16 => bf16::from_f64(value).to_bits().into(),
            Number::F32 => (value as f32).to_bits().into(),
            Number::F64 => value.to_bits(),
        }
    }

    pub fn of_index(self, index: usize) -> impl Iterator<Item = u8> {
        self.bytes(self.nearest(index as f64))
    }

    /// The bytes of a list of numbers with commas between them.
    pub fn parse_list(self, list: &str) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        for word in list.split(',') {
            bytes.extend(
                self.bytes(
                    self.parse(word)
                        .ok_or_else(|| format!("`{word}` is not a value of this type"))?,
                ),
            );
        }
        Ok(bytes)
    }

    /// Hexadecimal digits give the bits, whatever the type.
    fn parse(self, word: &str) -> Option<u64> {
        let span = 1i128 << (8 * self.size());
        match (word.strip_prefix("0x"), self) {
            (Some(digits), _) => u64::from_str_radix(digits, 16)
                .ok()
                .filter(|&bits| i128::from(bits) < span),
            (None, Number::Integer { signed, .. }) => {
                let range = if signed { -span / 2..span / 2 } else { 0..span };
                word.parse()
                    .ok()
                    .filter(|value| range.contains(value))
                    .map(|value| value as u64)
            }
            (None, Number::F32) => word.parse().ok().map(|value: f32| value.to_bits().into()),
            (None, _) => word.parse().ok().map(|value| self.nearest(value)),
        }
    }

    /// A buffer's numbers with spaces between them, and `?` for each that has undefined bits.
    pub fn show(self, bytes: &[u8], undefined_bits: Option<&[u8]>) -> String {
        let bits = |bytes: &[u8]| match *bytes {
            [low, high] => u16::from_le_bytes([low, high]).into(),
            _ => bytes
                .iter()
                .rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        };
        let mut undefined = undefined_bits.unwrap_or_default().chunks_exact(self.size());
        // Formatting floats can take longer than the launch, and narrow types have few values.
        let mut shown = vec![(0, String::new()); bytes.len().next_power_of_two().min(1 << 12)];
        let mut text = String::with_capacity(4 * bytes.len());
        for bits in bytes.chunks_exact(self.size()).map(bits) {
            let slot =
                (bits.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 52) as usize & (shown.len() - 1);
            let (earlier, word) = &mut shown[slot];
            if *earlier != bits || word.is_empty() {
                *earlier = bits;
                word.clear();
                self.show_one(bits, word);
                word.push(' ');
            }
            let is_undefined = undefined
                .next()
                .is_some_and(|bits| bits.iter().any(|&bits| bits != 0));
            text.push_str(if is_undefined { "? " } else { word });
        }
        text.pop();
        text
    }

    fn show_one(self, bits: u64, text: &mut String) {
        let unused = 64 - 8 * self.size();
        let _ = match self {
            Number::Integer { signed: true, .. } => {
                write!(text, "{}", (bits << unused) as i64 >> unused)
            }
            Number::Integer { signed: false, .. } => write!(text, "{bits}"),
            Number::F16 => write!(text, "{:?}", f16::from_bits(bits as u16)),
            Number::Bf16 => write!(text, "{:?}", bf16::from_bits(bits as u16)),
            Number::F32 => write!(text, "{:?}", f32::from_bits(bits as u32)),
            Number::F64 => write!(text, "{:?}", f64::from_bits(bits)),
        };
    }
}
