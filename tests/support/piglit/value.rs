//! A kernel argument or an expected result, such as `0 buffer float4[2] repeat 1.5 tolerance 2
//! ulp`.

use crate::element::Element;
use crate::trial::Opaque;
use rgcn_sim::image::{ChannelType, ImageShape, Sampler};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tolerance {
    /// Neighbouring integers or floats are one step apart.
    Steps(u64),
    Absolute(f64),
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub index: usize,
    pub is_buffer: bool,
    pub opaque: Option<Opaque>,
    element: Element,
    lanes: usize,
    length: usize,
    /// The bits of the listed values, which repeat to fill the buffer. There are none for `NULL`.
    values: Vec<u64>,
    tolerance: Tolerance,
}

impl Argument {
    pub fn parse(text: &str) -> Result<Self, String> {
        let parsed = match text.split_whitespace().nth(1) {
            Some("image" | "sampler") => Self::parse_opaque(&text.to_lowercase()),
            _ => Self::parse_words(text),
        };
        parsed.ok_or_else(|| format!("bad argument `{text}`"))
    }

    /// Such as `1 image float4 0.0 ... image_type 2d image_width 2 ...`.
    fn parse_opaque(text: &str) -> Option<Self> {
        let field = |key: &str| {
            text.split_whitespace()
                .skip_while(|word| *word != key)
                .nth(1)
        };
        let index = text.split_whitespace().next()?;
        let Some(type_name) = field("image") else {
            let sampler = Sampler {
                is_normalized: field("normalized_coords")? == "1",
                addressing: field("addressing_mode")?.parse().ok()?,
                is_linear: field("filter_mode")? == "linear",
            };
            return Some(Self {
                opaque: Some(Opaque::Sampler(sampler)),
                ..Self::parse_words(&format!("{index} int"))?
            });
        };
        let [width, height] =
            ["image_width", "image_height"].map(|key| field(key)?.parse::<u32>().ok());
        let shape = ImageShape {
            geometry: field("image_type")?.parse().ok()?,
            order: field("image_channel_order")?.parse().ok()?,
            channel_type: match field("image_channel_data_type")? {
                "float" => ChannelType::F32,
                "signed_int8" => ChannelType::I8,
                "unsigned_int8" => ChannelType::U8,
                _ => return None,
            },
            size: [width?, height?, 1],
        };
        let values = text.split_once(type_name)?.1.split_once("image_type")?.0;
        let texels = Self::parse_words(&format!(
            "{index} buffer {type_name}[{}] {values}",
            width? * height?
        ))?;
        let image = Opaque::Image(texels.element, texels.bytes(), shape, Sampler::PLAIN);
        Some(Self {
            opaque: Some(image),
            ..texels
        })
    }

    fn parse_words(text: &str) -> Option<Self> {
        let (text, tolerance) = text.split_once("tolerance").unwrap_or((text, "0 ulp"));
        let mut words = text.split_whitespace().peekable();
        let index = words.next()?.parse().ok()?;
        let is_buffer = words.next_if_eq(&"buffer").is_some();
        let type_name = words.next()?;
        let (type_name, length) = type_name.split_once('[').unwrap_or((type_name, "1]"));
        let scalar_name = type_name.trim_end_matches(|c: char| c.is_ascii_digit());
        let element = element_named(scalar_name)?;
        let lanes = type_name[scalar_name.len()..].parse().unwrap_or(1);
        let length = length.strip_suffix(']')?.parse().ok()?;
        words.next_if(|word| matches!(*word, "repeat" | "NULL"));
        let values = words
            .map(|word| number(word, element))
            .collect::<Option<_>>()?;
        let tolerance = match tolerance.trim().strip_suffix("ulp") {
            Some(steps) => Tolerance::Steps(steps.trim().parse().ok()?),
            None if element.is_float() => Tolerance::Absolute(tolerance.trim().parse().ok()?),
            None => Tolerance::Steps(tolerance.trim().parse().ok()?),
        };
        Some(Self {
            index,
            is_buffer,
            opaque: None,
            element,
            lanes,
            length,
            values,
            tolerance,
        })
    }

    pub fn is_null(&self) -> bool {
        self.values.is_empty()
    }

    /// A vector of three takes the room of four.
    fn slots(&self) -> usize {
        self.lanes.next_power_of_two()
    }

    pub fn size(&self) -> usize {
        self.length * self.slots() * self.element.size()
    }

    /// The value of each slot, and `None` for padding.
    fn slot_values(&self) -> impl Iterator<Item = Option<u64>> {
        let mut values = self.values.iter().copied().cycle();
        (0..self.length * self.slots())
            .map(move |slot| (slot % self.slots() < self.lanes).then(|| values.next())?)
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.element
            .pack(self.slot_values().map(Option::unwrap_or_default))
    }

    /// Compares a buffer with the expected values. Only padding may hold undefined bits.
    pub fn check(&self, buffer: &[u8], undefined_bits: Option<&[u8]>) -> Result<(), String> {
        assert!(buffer.len() >= self.size());
        let mut undefined = self
            .slot_values()
            .zip(self.element.unpack(undefined_bits.unwrap_or_default()));
        if let Some(slot) = undefined.position(|(expected, bits)| expected.is_some() && bits != 0) {
            return Err(format!("argument {}[{slot}] is undefined", self.index));
        }
        for (slot, (expected, found)) in self
            .slot_values()
            .zip(self.element.unpack(buffer))
            .enumerate()
        {
            if let Some(expected) = expected.filter(|&expected| !self.accepts(expected, found)) {
                let (found, expected) = (self.element.show(found), self.element.show(expected));
                return Err(format!(
                    "argument {}[{slot}] is {found}, not {expected}",
                    self.index
                ));
            }
        }
        Ok(())
    }

    fn accepts(&self, expected: u64, found: u64) -> bool {
        let floats = self.element.float(expected).zip(self.element.float(found));
        match (floats, self.tolerance) {
            (Some((a, b)), _) if a.is_nan() || b.is_nan() => a.is_nan() && b.is_nan(),
            (Some((a, b)), Tolerance::Absolute(most)) => a == b || (a - b).abs() <= most,
            (_, Tolerance::Steps(most)) => {
                self.element
                    .ordinal(expected)
                    .abs_diff(self.element.ordinal(found))
                    <= most.into()
            }
            (None, Tolerance::Absolute(_)) => false,
        }
    }
}

fn element_named(name: &str) -> Option<Element> {
    let integer = if name.starts_with('u') {
        Element::Unsigned
    } else {
        Element::Signed
    };
    Some(match name.trim_start_matches('u') {
        "char" => integer(1),
        "short" => integer(2),
        "int" => integer(4),
        "long" => integer(8),
        "half" => Element::F16,
        "float" => Element::F32,
        "double" => Element::F64,
        _ => return None,
    })
}

/// The bits of a number written as in C.
fn number(word: &str, element: Element) -> Option<u64> {
    let (negative, digits) = (
        word.starts_with('-'),
        word.trim_start_matches(['-', '+']).to_ascii_lowercase(),
    );
    let hexadecimal = digits.strip_prefix("0x");
    if element.is_float() {
        let magnitude = hexadecimal.map_or_else(|| digits.parse().ok(), hexadecimal_float)?;
        return Some(element.encode(if negative { -magnitude } else { magnitude }));
    }
    let magnitude = match hexadecimal {
        Some(digits) => u64::from_str_radix(digits, 16),
        None => u64::from_str_radix(&digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    let bits = magnitude.ok().map(|magnitude| {
        if negative {
            magnitude.wrapping_neg()
        } else {
            magnitude
        }
    })?;
    Some(bits & u64::MAX >> (64 - 8 * element.size()))
}

fn hexadecimal_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p').unwrap_or((text, "0"));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let significand = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()? - 4 * fraction.len() as i32;
    // In two steps, because the whole power may be below the range where the result is not.
    Some(significand as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_of_three_are_padded_and_the_padding_is_not_compared() {
        let argument = Argument::parse("1 buffer char3[2] repeat 1 -1").unwrap();
        assert_eq!(argument.bytes(), [1, 255, 1, 0, 255, 1, 255, 0]);
        assert!(
            argument
                .check(&[1, 255, 1, 9, 255, 1, 255, 9], None)
                .is_ok()
        );
        assert!(
            argument
                .check(&[1, 255, 1, 0, 255, 1, 254, 0], None)
                .is_err()
        );
    }

    #[test]
    fn tolerance_counts_units_in_the_last_place() {
        let argument = Argument::parse("0 buffer float[1] 0x1.8p1 tolerance 2 ulp").unwrap();
        let moved = |steps: u32| (3f32.to_bits() + steps).to_le_bytes();
        assert!(argument.check(&moved(2), None).is_ok());
        assert!(argument.check(&moved(3), None).is_err());
        assert!(argument.check(&f32::NAN.to_le_bytes(), None).is_err());
    }
}
