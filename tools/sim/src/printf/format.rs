//! C's conversions, with OpenCL's vectors.

/// Larger widths and precisions are cut to this.
const MAX_FIELD: usize = 4096;

pub(super) enum Piece<'a> {
    Text(&'a [u8]),
    Conversion(Conversion<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Amount {
    Absent,
    /// `*`: the next argument.
    Star,
    Given(usize),
}

pub(super) struct Conversion<'a> {
    flags: &'a [u8],
    /// Set by a negative `*` width.
    is_left: bool,
    width: Amount,
    precision: Amount,
    lanes: usize,
    /// The bits of an integer.
    bits: u32,
    pub letter: u8,
}

pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    bytes
        .iter()
        .take(8)
        .rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn take_while<'a>(text: &mut &'a [u8], wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| wanted(byte)).count());
    *text = rest;
    taken
}

fn eat(text: &mut &[u8], byte: u8) -> bool {
    text.strip_prefix(&[byte])
        .map(|rest| *text = rest)
        .is_some()
}

fn number(text: &mut &[u8]) -> usize {
    take_while(text, u8::is_ascii_digit)
        .iter()
        .fold(0, |number, digit| {
            (number * 10 + usize::from(digit - b'0')).min(MAX_FIELD)
        })
}

pub(super) fn pieces(mut format: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let text = &mut format;
        if !eat(text, b'%') {
            return Some(take_while(text, |&byte| byte != b'%'))
                .filter(|text| !text.is_empty())
                .map(Piece::Text);
        }
        let amount = |text: &mut &[u8]| {
            if eat(text, b'*') {
                Amount::Star
            } else {
                Amount::Given(number(text))
            }
        };
        let (flags, width) = (
            take_while(text, |byte| b"-+ #0".contains(byte)),
            amount(text),
        );
        let precision = if eat(text, b'.') {
            amount(text)
        } else {
            Amount::Absent
        };
        let lanes = if eat(text, b'v') {
            number(text).max(1)
        } else {
            1
        };
        let bits = match take_while(text, |byte| b"hlLjzt".contains(byte)) {
            b"hh" => 8,
            b"h" => 16,
            b"" | b"hl" => 32,
            _ => 64,
        };
        let (&letter, rest) = text.split_first()?;
        *text = rest;
        let conversion = Conversion {
            flags,
            is_left: false,
            width,
            precision,
            lanes,
            bits,
            letter,
        };
        Some(if letter == b'%' {
            Piece::Text(b"%")
        } else {
            Piece::Conversion(conversion)
        })
    })
}

impl Conversion<'_> {
    pub fn read_stars(&mut self, mut argument: impl FnMut() -> Option<i32>) {
        let given = |number: i32| Amount::Given((number.unsigned_abs() as usize).min(MAX_FIELD));
        if self.width == Amount::Star {
            let width = argument().unwrap_or(0);
            (self.width, self.is_left) = (given(width), width < 0);
        }
        if self.precision == Amount::Star {
            self.precision = argument()
                .filter(|&precision| precision >= 0)
                .map_or(Amount::Absent, given);
        }
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn precision(&self) -> Option<usize> {
        if let Amount::Given(precision) = self.precision {
            Some(precision)
        } else {
            None
        }
    }

    pub fn print(&self, bytes: &[u8], out: &mut Vec<u8>) {
        if self.letter == b's' {
            let length = bytes
                .iter()
                .take_while(|&&byte| byte != 0)
                .take(self.precision().unwrap_or(usize::MAX))
                .count();
            return self.pad("", &bytes[..length], false, out);
        }
        let lane_bytes = (bytes.len() / self.lanes.next_power_of_two()).max(1);
        for (index, lane) in bytes.chunks(lane_bytes).take(self.lanes).enumerate() {
            out.extend((index > 0).then_some(b','));
            let bits = little_endian(lane);
            match (self.letter, lane.len()) {
                (b'c', _) => self.pad("", &[bits as u8], false, out),
                (b'p', _) if bits == 0 => self.pad("", b"(nil)", false, out),
                (b'p', _) => self.pad("0x", format!("{bits:x}").as_bytes(), false, out),
                (b'd' | b'i' | b'o' | b'u' | b'x' | b'X', size) => {
                    self.integer(bits, self.bits.min(8 * size as u32), out)
                }
                (_, 2) => self.float(half::f16::from_bits(bits as u16).into(), out),
                (_, 4) => self.float(f32::from_bits(bits as u32).into(), out),
                _ => self.float(f64::from_bits(bits), out),
            }
        }
    }

    /// Fills the width with spaces, or with zeros after the prefix.
    fn pad(&self, prefix: &str, body: &[u8], allows_zeros: bool, out: &mut Vec<u8>) {
        let width = if let Amount::Given(width) = self.width {
            width
        } else {
            0
        };
        let missing = width.saturating_sub(prefix.len() + body.len());
        let (before, zeros, after) = match () {
            () if self.is_left || self.has(b'-') => (0, 0, missing),
            () if allows_zeros && self.has(b'0') => (0, missing, 0),
            () => (missing, 0, 0),
        };
        out.extend(
            [
                &b" ".repeat(before),
                prefix.as_bytes(),
                &b"0".repeat(zeros),
                body,
                &b" ".repeat(after),
            ]
            .concat(),
        );
    }

    fn sign(&self, is_negative: bool) -> &'static str {
        [
            ("-", is_negative),
            ("+", self.has(b'+')),
            (" ", self.has(b' ')),
        ]
        .iter()
        .find(|it| it.1)
        .map_or("", |it| it.0)
    }

    fn integer(&self, bits: u64, width: u32, out: &mut Vec<u8>) {
        let (unsigned, signed) = (
            bits << (64 - width) >> (64 - width),
            (bits << (64 - width)) as i64 >> (64 - width),
        );
        let is_marked = self.has(b'#') && unsigned != 0;
        let (prefix, mut digits) = match self.letter {
            b'd' | b'i' => (self.sign(signed < 0), signed.unsigned_abs().to_string()),
            b'o' => ("", format!("{unsigned:o}")),
            b'x' => (if is_marked { "0x" } else { "" }, format!("{unsigned:x}")),
            b'X' => (if is_marked { "0X" } else { "" }, format!("{unsigned:X}")),
            _ => ("", unsigned.to_string()),
        };
        if let Some(precision) = self.precision() {
            digits = format!("{:0>precision$}", digits.trim_start_matches('0'));
        }
        if self.letter == b'o' && self.has(b'#') && !digits.starts_with('0') {
            digits.insert(0, '0');
        }
        self.pad(prefix, digits.as_bytes(), self.precision().is_none(), out);
    }

    fn float(&self, number: f64, out: &mut Vec<u8>) {
        let (magnitude, precision) = (number.abs(), self.precision().unwrap_or(6));
        let mut prefix = self.sign(number.is_sign_negative()).to_owned();
        let (mut digits, exponent) = match self.letter.to_ascii_lowercase() {
            _ if !number.is_finite() => (
                String::new(),
                if number.is_nan() { "nan" } else { "inf" }.to_owned(),
            ),
            b'e' => scientific(magnitude, precision),
            b'g' => self.general(magnitude, precision.max(1)),
            b'a' => {
                prefix += "0x";
                hexadecimal(magnitude, self.precision())
            }
            _ => (format!("{magnitude:.precision$}"), String::new()),
        };
        if self.has(b'#') && number.is_finite() && !digits.contains('.') {
            digits.push('.');
        }
        let cased = |text: String| {
            if self.letter.is_ascii_uppercase() {
                text.to_uppercase()
            } else {
                text
            }
        };
        self.pad(
            &cased(prefix),
            cased(digits + &exponent).as_bytes(),
            number.is_finite(),
            out,
        );
    }

    fn general(&self, magnitude: f64, significant: usize) -> (String, String) {
        let (mut digits, mut exponent) = scientific(magnitude, significant - 1);
        let power: isize = exponent[1..].parse().unwrap_or(0);
        if (-4..significant as isize).contains(&power) {
            (digits, exponent) = (
                format!(
                    "{magnitude:.*}",
                    (significant as isize - 1 - power) as usize
                ),
                String::new(),
            );
        }
        if !self.has(b'#') && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        (digits, exponent)
    }
}

/// The digits and the exponent.
fn scientific(magnitude: f64, precision: usize) -> (String, String) {
    let text = format!("{magnitude:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (
        digits.to_owned(),
        format!("e{:+03}", exponent.parse::<i32>().unwrap_or(0)),
    )
}

fn hexadecimal(magnitude: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let (biased, fraction) = (
        (magnitude.to_bits() >> 52) as i32,
        magnitude.to_bits() & ((1 << 52) - 1),
    );
    let mut significand = fraction | u64::from(biased != 0) << 52;
    if let Some(dropped) = precision
        .filter(|&kept| kept < DIGITS)
        .map(|kept| 4 * (DIGITS - kept))
    {
        // To nearest, with ties to even.
        significand += (1 << (dropped - 1)) - 1 + (significand >> dropped & 1);
    }
    let all = format!("{:0DIGITS$x}", significand & ((1 << 52) - 1));
    let kept = precision.map_or_else(
        || all.trim_end_matches('0').to_owned(),
        |kept| format!("{all:0<kept$.kept$}"),
    );
    let point = if kept.is_empty() { "" } else { "." };
    let exponent = if magnitude == 0.0 {
        0
    } else {
        biased.max(1) - 1023
    };
    (
        format!("{}{point}{kept}", significand >> 52),
        format!("p{exponent:+}"),
    )
}
