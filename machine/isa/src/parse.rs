//! Text to instructions, in the syntax of LLVM's assembler.
//!
//! Takes one statement, without its label or comment. Guarantees that what it returns can be
//! encoded.

mod arguments;
mod cursor;
mod image;
mod immediates;
mod modifiers;
mod operands;

use std::borrow::Cow;

use rgcn_gpus::Target;

use crate::{EncodeError, Encoded, Encoding, Format, Inst, Opcode, Problem, Reg, table};
use arguments::Arguments;
pub use cursor::{Cursor, ParseError, Symbols, Value, statements};

/// An instruction, and the label that it branches to if its distance is still to be filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parsed<'a> {
    pub inst: Inst,
    pub label: Option<&'a str>,
}

/// Parses an instruction whose operands name no symbols.
pub fn parse(text: &str, target: Target) -> Result<Parsed<'_>, ParseError> {
    parse_with(Cursor::new(text, &mut |_| None), target)
}

/// Parses the rest of a cursor's text as an instruction.
pub fn parse_with<'a>(
    mut cursor: Cursor<'a, '_>,
    target: Target,
) -> Result<Parsed<'a>, ParseError> {
    let start = cursor.offset();
    let (mut parsed, is_dual) = single(&mut cursor, target)?;
    if is_dual {
        cursor.expect("::")?;
        let (second, is_dual) = single(&mut cursor, target)?;
        if !is_dual {
            return Err(ParseError::new(
                start,
                "both halves must be `v_dual_` instructions",
            ));
        }
        parsed.inst = Inst::dual(&parsed.inst, &second.inst);
        Encoded::of(&parsed.inst, target).map_err(|error| ParseError::new(start, error.problem))?;
    }
    cursor.expect_end().map(|()| parsed)
}

/// What a mnemonic's suffix says about the encoding.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Suffix {
    None,
    E32,
    E64,
    Sdwa,
}

const SUFFIXES: [(&str, Suffix); 5] = [
    ("_e64_dpp", Suffix::E64),
    ("_dpp", Suffix::None),
    ("_e32", Suffix::E32),
    ("_e64", Suffix::E64),
    ("_sdwa", Suffix::Sdwa),
];

/// One instruction, and whether it is half of a VOPD pair.
fn single<'a>(
    cursor: &mut Cursor<'a, '_>,
    target: Target,
) -> Result<(Parsed<'a>, bool), ParseError> {
    let start = cursor.offset();
    let word = cursor
        .word()
        .ok_or_else(|| cursor.error("expected an instruction"))?;
    let mut lowercase = Cow::from(word);
    if word.bytes().any(|byte| byte.is_ascii_uppercase()) {
        lowercase.to_mut().make_ascii_lowercase();
    }
    let is_dual = lowercase.starts_with("v_dual_");
    let name = if is_dual {
        lowercase.replacen("_dual", "", 1).into()
    } else {
        lowercase
    };
    let suffixed = SUFFIXES
        .iter()
        .find_map(|&(text, suffix)| Some((name.strip_suffix(text)?, suffix)));
    let (name, suffix) =
        suffixed.unwrap_or((&name, if is_dual { Suffix::E32 } else { Suffix::None }));

    let candidates = table::named(name, target).map_err(|exists| {
        let why = if exists {
            format!("{} has no `{word}`", target.name())
        } else {
            format!("unknown instruction `{word}`")
        };
        ParseError::new(start, why)
    })?;
    let (inst, label, places) = match candidates[0].format() {
        Format::Image => {
            image::read(cursor, candidates[0], target).map(|(inst, places)| (inst, None, places))
        }
        _ => read(cursor, &candidates, suffix, start, target),
    }?;
    let inst = choose_encoding(inst, suffix, target).map_err(|error| {
        let place = match error.problem {
            Problem::Definition(position) => places.defs.get(usize::from(position)),
            Problem::Source(position) | Problem::Constant(position) => {
                places.srcs.get(usize::from(position))
            }
            _ => None,
        };
        let why = match error.problem {
            Problem::Definition(_) | Problem::Source(_) => {
                "this operand is of the wrong kind, width or alignment".into()
            }
            Problem::Constant(_) => "this constant does not fit".into(),
            problem => problem.to_string(),
        };
        ParseError::new(
            place.copied().unwrap_or(start),
            format_args!("`{word}`: {why}"),
        )
    })?;
    Ok((Parsed { inst, label }, is_dual))
}

/// What follows the mnemonic at `start`, which all of `candidates` have.
fn read<'a>(
    cursor: &mut Cursor<'a, '_>,
    candidates: &[Opcode],
    suffix: Suffix,
    start: usize,
    target: Target,
) -> Result<(Inst, Option<&'a str>, operands::Places), ParseError> {
    let arguments = Arguments::read(cursor, candidates[0], target)?;
    // A load and its twin that writes LDS have one mnemonic.
    let to_lds = arguments
        .settings
        .iter()
        .any(|setting| setting.name == "lds");
    let opcode = candidates
        .iter()
        .copied()
        .find(|opcode| opcode.loads_to_lds() == to_lds)
        .unwrap_or(candidates[0]);

    let mut inst = Inst::bare(opcode);
    let has_sext = arguments.operands.iter().any(|operand| operand.sext);
    modifiers::apply(
        &mut inst,
        &arguments,
        suffix == Suffix::Sdwa || has_sext,
        target,
    )?;
    let (label, places) = operands::assign(&mut inst, &arguments.operands, start, target)?;
    Ok((inst, label, places))
}

/// Without a suffix, the short encoding if the operands allow it as they stand.
fn choose_encoding(inst: Inst, suffix: Suffix, target: Target) -> Result<Inst, EncodeError> {
    let checked = |inst: Inst| Encoded::of(&inst, target).map(|_| inst);
    let short = inst.with_encoding(Encoding::E32);
    let opcode: Opcode = inst.opcode;
    match suffix {
        _ if !opcode.is_valu() => checked(inst),
        Suffix::E64 if inst.is_e32(target) => Err(EncodeError {
            opcode,
            problem: Problem::NoSuchEncoding,
        }),
        Suffix::E64 => checked(inst),
        Suffix::None if !inst.is_e32(target) => checked(short).or_else(|_| checked(inst)),
        _ => checked(short),
    }
}

/// The register that a text names, such as `v[2:3]` or `vcc`.
pub fn parse_register(text: &str) -> Option<Reg> {
    let mut no_symbols = |_: &str| None;
    let mut cursor = Cursor::new(text, &mut no_symbols);
    let (reg, _) = arguments::register(&mut cursor).ok()?;
    cursor.rest().is_empty().then_some(reg)
}
