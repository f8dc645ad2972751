//! Conversions, and where their elements come from.

use rgcn_gpus::{Generation, Target};
use rgcn_isa::Modifiers;

use super::operation::{Denormals, FloatFunction, Function, Name, Operation, Type};
use crate::float::{Format, power_of_two};
use crate::rounding::{self, Rounding};

pub(super) struct Conversion {
    /// Converts one element, which is its first source. The others are those that follow the
    /// elements.
    pub operation: Operation,
    pub elements: Elements,
    /// The bit at which the elements start in the first source, if a modifier chooses that.
    pub source_shift: Option<u32>,
    /// The bit at which the results start, if they leave the rest of the destination as it was.
    pub result_shift: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Elements {
    One,
    /// One in each of the first two sources.
    TwoSources,
    /// Two side by side in the first source.
    Adjacent,
}

pub(super) fn conversion(name: &Name, mods: Modifiers, target: Target) -> Option<Conversion> {
    let float = |function: FloatFunction| Operation::new(name, Function::Float(function));
    let (from, to) = (name.source(), name.result());
    let narrow = |ty: Type| ty.format().is_some() && ty.bits() <= 8;
    let pair = if from.bits() == 32 {
        Elements::TwoSources
    } else {
        Elements::Adjacent
    };
    let (operation, elements) = match name.stem {
        "cvt" | "cvt_hi" if from.format().or(to.format()).is_some() => {
            (float(|_, a, _, _| a), Elements::One)
        }
        "cvt_pk" if to == Type::Unsigned(8) => (insert_byte(name), Elements::One),
        "cvt_pk" | "sat_pk" => (
            float(|_, a, _, _| a).with_rounding(Rounding::NearestEven),
            pair,
        ),
        "cvt_f32_ubyte0" | "cvt_f32_ubyte1" | "cvt_f32_ubyte2" | "cvt_f32_ubyte3" => (
            float(|_, a, _, _| a)
                .with_sources(Type::Unsigned(8))
                .with_result(Type::F32),
            Elements::One,
        ),
        "cvt_nearest" => (float(|_, a, _, _| (a + 0.5).floor()), Elements::One),
        "cvt_floor" => (float(|_, a, _, _| a.floor()), Elements::One),
        "cvt_off" => (float(|_, a, _, _| a / 16.0), Elements::One),
        "cvt_norm" => (float(normalizer(to)), Elements::One),
        "cvt_pk_norm" => (float(normalizer(to)), Elements::TwoSources),
        "cvt_pk_rtz" => (
            float(|_, a, _, _| a).with_rounding(Rounding::TowardZero),
            pair,
        ),
        "pack" => (
            float(|_, a, _, _| a).with_result(from),
            Elements::TwoSources,
        ),
        "ashr_pk" => (
            float(|_, a, by, _| (a as i64 >> (by as i64 & 31)) as f64),
            pair,
        ),
        "cvt_sr" => (stochastic(name), Elements::One),
        "cvt_scalef32" | "cvt_scalef32_pk" => {
            let function: FloatFunction = if narrow(to) {
                |_, a, by, _| a / scale(by)
            } else {
                |_, a, by, _| a * scale(by)
            };
            (
                float(function)
                    .with_source(1, Type::F32)
                    .with_rounding(Rounding::NearestEven),
                if name.stem == "cvt_scalef32" {
                    Elements::One
                } else {
                    pair
                },
            )
        }
        _ => return None,
    };
    let count = if elements == Elements::One { 1 } else { 2 };
    // Two bits choose a byte and one a word; gfx12 numbers a source's bytes with the bits swapped.
    let (low, high) = (u32::from(mods.op_sel & 1), u32::from(mods.op_sel >> 1 & 1));
    let source_shift = match name.stem.strip_prefix("cvt_f32_ubyte") {
        Some(number) => Some(8 * number.parse::<u32>().ok()?),
        None if name.stem == "cvt_hi" => Some(16),
        None if !narrow(from) || mods.has_sdwa() => None,
        None if count * from.bits() == 16 => Some(16 * low),
        None if target.generation() >= Generation::Gfx12 => Some(16 * low + 8 * high),
        None => Some(16 * high + 8 * low),
    };
    let in_place = narrow(to)
        || matches!(name.stem, "ashr_pk" | "cvt_sr")
        || name.stem == "cvt_scalef32" && to.bits() == 16;
    let byte = u32::from(mods.op_sel >> 2 & 3);
    let result_shift = in_place.then_some(if count * to.bits() == 16 {
        8 * (byte & 2)
    } else {
        8 * byte
    });
    let keeps = narrow(from) || narrow(to) || name.types.contains(&Type::Float(Format::BF16));
    let operation = if keeps {
        operation.with_denormals(Denormals::Keep)
    } else {
        operation
    };
    Some(Conversion {
        operation,
        elements,
        source_shift,
        result_shift,
    })
}

fn normalizer(to: Type) -> FloatFunction {
    match to {
        Type::Signed(_) => |_, a, _, _| (a.clamp(-1.0, 1.0) * 32767.0).round_ties_even(),
        _ => |_, a, _, _| (a.clamp(0.0, 1.0) * 65535.0).round_ties_even(),
    }
}

/// Only the exponent of a scale counts.
pub(super) fn scale(value: f64) -> f64 {
    if value.is_finite() {
        power_of_two(Format::F32.biased_exponent(value) - 127)
    } else {
        f64::NAN
    }
}

/// `v_cvt_pk_u8_f32`.
fn insert_byte(name: &Name) -> Operation {
    let function: FloatFunction = |_, a, byte, old| {
        let shift = 8 * (byte as u32 & 3);
        (old as u32 & !(255 << shift) | u32::from(a.round_ties_even() as u8) << shift).into()
    };
    Operation::new(name, Function::Float(function))
        .with_sources(Type::U32)
        .with_source(0, Type::F32)
        .with_result(Type::U32)
}

fn stochastic(name: &Name) -> Operation {
    let function: FloatFunction = |x, a, random, _| {
        x.result
            .map_or(a, |format| rounding::stochastic(format, a, random as u32))
    };
    Operation::new(name, Function::Float(function))
        .with_source(1, Type::U32)
        .with_rounding(Rounding::NearestEven)
}
