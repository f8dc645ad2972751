//! What an arithmetic mnemonic means, apart from modifiers and packing.

use rgcn_gpus::{Feature, Target};
use smallvec::SmallVec;

use crate::float::Format;
use crate::rounding::Rounding;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Unsigned(u8),
    Signed(u8),
    Float(Format),
}

impl Type {
    pub const U32: Type = Type::Unsigned(32);
    pub const U64: Type = Type::Unsigned(64);
    pub const F32: Type = Type::Float(Format::F32);

    /// The type that a word of a mnemonic names. `iu8` and `iu4` are unsigned until a modifier says
    /// otherwise.
    pub fn parse(word: &str, target: Target) -> Option<Type> {
        // CDNA 3 came before the OCP standard and has 8-bit floats of its own.
        let ocp = !target.has(Feature::Gfx940Insts) || target.has(Feature::Gfx950Insts);
        let (kind, bits) = word.split_at(word.find(|c: char| c.is_ascii_digit())?);
        Some(match (kind, bits.parse().ok()?) {
            ("b" | "u" | "iu", bits) => Type::Unsigned(bits),
            ("i", bits) => Type::Signed(bits),
            ("f", 16) => Type::Float(Format::F16),
            ("f" | "xf", 32) => Type::F32,
            ("f", 64) => Type::Float(Format::F64),
            ("bf", 16) => Type::Float(Format::BF16),
            ("fp", 8) => Type::Float(if ocp { Format::E4M3 } else { Format::E4M3_FNUZ }),
            ("bf", 8) => Type::Float(if ocp { Format::E5M2 } else { Format::E5M2_FNUZ }),
            ("fp", 6) => Type::Float(Format::E2M3),
            ("bf", 6) => Type::Float(Format::E3M2),
            ("fp", 4) => Type::Float(Format::E2M1),
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Type::Unsigned(bits) | Type::Signed(bits) => bits.into(),
            Type::Float(format) => format.bits(),
        }
    }

    pub fn format(self) -> Option<Format> {
        if let Type::Float(format) = self {
            Some(format)
        } else {
            None
        }
    }

    /// The integer that the low bits hold.
    #[inline]
    pub fn integer(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        match self {
            Type::Signed(_) => (bits << unused) as i64 >> unused,
            _ => (bits << unused >> unused) as i64,
        }
    }

    /// The number that the low bits hold.
    #[inline]
    pub fn number(self, bits: u64) -> f64 {
        match self {
            Type::Float(format) => format.decode(bits),
            _ => self.integer(bits) as f64,
        }
    }

    /// The nearest value that an integer type of fewer than 64 bits can hold.
    pub fn saturate(self, value: i64) -> i64 {
        match self {
            Type::Signed(bits) => value.clamp(-1 << (bits - 1), (1 << (bits - 1)) - 1),
            _ => value.clamp(0, (1 << self.bits()) - 1),
        }
    }
}

/// A mnemonic taken apart: `v_mad_u32_u24` is the stem `mad` and two types.
pub(crate) struct Name {
    pub stem: &'static str,
    pub types: SmallVec<[Type; 3]>,
}

impl Name {
    pub fn parse(mnemonic: &'static str, target: Target) -> Name {
        let mut stem = mnemonic
            .split_once('_')
            .map_or(mnemonic, |(_unit, rest)| rest);
        let mut types = SmallVec::new();
        while let Some((rest, ty)) = stem
            .rsplit_once('_')
            .and_then(|(rest, word)| Some((rest, Type::parse(word, target)?)))
        {
            types.insert(0, ty);
            stem = rest;
        }
        Name { stem, types }
    }

    pub fn result(&self) -> Type {
        self.types.first().copied().unwrap_or(Type::U32)
    }

    pub fn source(&self) -> Type {
        self.types.last().copied().unwrap_or(Type::U32)
    }
}

/// What a function may depend on besides its sources.
#[derive(Clone, Copy)]
pub(crate) struct Context {
    /// The last type in the mnemonic, and for a dot product that of the first source's elements
    /// too.
    pub elements: [Type; 2],
    /// The truth table of `v_bitop3`.
    pub immediate: u8,
    /// Whether minimum and maximum let a signalling NaN win.
    pub ieee: bool,
    /// For the steps within an operation.
    pub rounding: Rounding,
    /// The format of the result, if it is a float.
    pub result: Option<Format>,
    /// The seed for the errors of approximate results.
    pub perturb: Option<u64>,
    pub lane: u8,
    /// This lane's bit of VCC, for `v_div_fmas`.
    pub vcc: bool,
}

impl Context {
    pub fn bits(&self) -> u32 {
        self.elements[1].bits()
    }

    pub fn format(&self) -> Format {
        self.elements[1].format().unwrap_or(Format::F32)
    }
}

pub(crate) type IntFunction = fn(&Context, i64, i64, i64) -> i64;
pub(crate) type FloatFunction = fn(&Context, f64, f64, f64) -> f64;

#[derive(Clone, Copy)]
pub(crate) enum Function {
    /// Gets its sources extended as their types say. The result is exact, so that it can be
    /// clamped; for a float result it is the bits of an `f64`.
    Int(IntFunction),
    /// Gets every source as a number. The result is rounded to a float, or truncated and saturated
    /// to an integer.
    Float(FloatFunction),
    /// Accepts these outcomes: 1 for less, 2 for equal, 4 for greater and 8 for unordered.
    Compare(u8),
}

/// What goes to SCC, or to the lane's bit of a mask.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    NonZero,
    /// Whether the exact result is outside its type.
    Overflow,
    Int(fn(i64, i64, i64) -> bool),
    Float(fn(&Context, f64, f64, f64) -> bool),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Denormals {
    /// As the MODE register says.
    Mode,
    /// Those of this format are flushed whatever the mode.
    Flush(Format),
    Keep,
    /// The mode applies to the result alone.
    KeepSources,
}

#[derive(Clone, Copy)]
pub(crate) struct Operation {
    pub sources: [Type; 3],
    pub result: Type,
    pub function: Function,
    pub flag: Flag,
    pub denormals: Denormals,
    /// How it rounds, if not as the MODE register says.
    pub rounding: Option<Rounding>,
}

impl Operation {
    /// An operation with the types that the mnemonic gives.
    pub fn new(name: &Name, function: Function) -> Operation {
        let (source, result) = (name.source(), name.result());
        Operation {
            sources: [source, source, result],
            result,
            function,
            flag: Flag::NonZero,
            denormals: Denormals::Mode,
            rounding: None,
        }
    }

    pub fn with_flag(self, flag: Flag) -> Operation {
        Operation { flag, ..self }
    }

    pub fn with_denormals(self, denormals: Denormals) -> Operation {
        Operation { denormals, ..self }
    }

    pub fn with_rounding(self, rounding: Rounding) -> Operation {
        Operation {
            rounding: Some(rounding),
            ..self
        }
    }

    pub fn with_result(self, result: Type) -> Operation {
        Operation { result, ..self }
    }

    pub fn with_sources(self, ty: Type) -> Operation {
        Operation {
            sources: [ty; 3],
            ..self
        }
    }

    pub fn with_source(mut self, position: usize, ty: Type) -> Operation {
        self.sources[position] = ty;
        self
    }
}

/// `v_cmp`, `v_cmpx`, `s_cmp` and `s_cmpk`.
pub(super) fn comparison(name: &Name) -> Option<Operation> {
    const PREDICATES: [&str; 16] = [
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
        "nlt", "t",
    ];
    let ("cmp" | "cmpx" | "cmpk", predicate) = name.stem.split_once('_')? else {
        return None;
    };
    let operation = if predicate == "class" {
        let class = |x: &Context, a, mask, _| {
            f64::from(mask as u32 >> super::floating::class(x.format(), a) & 1)
        };
        Operation::new(name, Function::Float(class))
            .with_source(1, Type::Unsigned(10))
            .with_denormals(Denormals::Keep)
    } else {
        let predicate = if predicate == "ne" { "lg" } else { predicate };
        Operation::new(
            name,
            Function::Compare(PREDICATES.iter().position(|&known| known == predicate)? as u8),
        )
    };
    Some(operation.with_result(Type::Unsigned(1)))
}
