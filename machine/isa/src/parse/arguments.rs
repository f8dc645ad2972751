//! What follows a mnemonic, as written: operands and then settings.

use rgcn_gpus::Target;
use smallvec::SmallVec;

use super::{Cursor, ParseError, Value, immediates, modifiers};
use crate::{Opcode, Reg, RegFile};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind<'a> {
    Reg(Reg),
    Integer(Value),
    Float(f64),
    Label(&'a str),
    Off,
}

pub(super) struct Written<'a> {
    pub offset: usize,
    pub kind: Kind<'a>,
    pub neg: bool,
    pub abs: bool,
    pub sext: bool,
    pub is_literal: bool,
    pub is_high: bool,
}

/// `name`, `name:value` or `name:[list]`.
pub(super) struct Setting<'a> {
    pub offset: usize,
    pub name: &'a str,
    pub symbol: &'a str,
    pub values: SmallVec<[i64; 4]>,
}

#[derive(Default)]
pub(super) struct Arguments<'a> {
    pub operands: SmallVec<[Written<'a>; 6]>,
    pub settings: SmallVec<[Setting<'a>; 2]>,
}

impl<'a> Arguments<'a> {
    pub fn read(
        cursor: &mut Cursor<'a, '_>,
        opcode: Opcode,
        target: Target,
    ) -> Result<Self, ParseError> {
        let mut arguments = Arguments::default();
        while !cursor.rest().is_empty() && !cursor.rest().starts_with("::") {
            let (word, after) = cursor.peek_word();
            if !word.is_empty() && after.starts_with(':') && !after.starts_with("::")
                || modifiers::FLAGS.contains(&word)
            {
                arguments.settings.push(setting(cursor)?);
            } else {
                arguments.operands.push(operand(cursor, opcode, target)?);
            }
            cursor.eat(",");
        }
        Ok(arguments)
    }
}

pub(super) fn setting<'a>(cursor: &mut Cursor<'a, '_>) -> Result<Setting<'a>, ParseError> {
    const ANY: std::ops::RangeInclusive<i64> = i32::MIN as i64..=i32::MAX as i64;
    let offset = cursor.offset();
    let mut setting = Setting {
        offset,
        name: cursor.word().unwrap_or_default(),
        symbol: "",
        values: SmallVec::new(),
    };
    if cursor.rest().starts_with("::") || !cursor.eat(":") {
        return Ok(setting);
    }
    if modifiers::SYMBOLIC.contains(&setting.name) {
        setting.symbol = cursor.word().unwrap_or_default();
    } else if cursor.eat("[") {
        while !cursor.eat("]") {
            setting.values.push(cursor.integer(ANY)?);
            cursor.eat(",");
        }
    } else if cursor.eat_call("swizzle") {
        setting.values.push(immediates::swizzle(cursor)?);
    } else {
        setting.values.push(cursor.integer(ANY)?);
    }
    Ok(setting)
}

fn operand<'a>(
    cursor: &mut Cursor<'a, '_>,
    opcode: Opcode,
    target: Target,
) -> Result<Written<'a>, ParseError> {
    let offset = cursor.offset();
    let mut written = Written {
        offset,
        kind: Kind::Off,
        neg: false,
        abs: false,
        sext: false,
        is_literal: false,
        is_high: false,
    };
    if let Some(immediate) = immediates::named(cursor, opcode, target)? {
        return Ok(Written {
            kind: Kind::Integer(Value::fixed(immediate.into())),
            ..written
        });
    }
    let (word, after) = cursor.peek_word();
    let is_branch = opcode.is_branch() || opcode == Opcode::SCallB64;
    if is_branch && after.is_empty() && is_label(word) {
        return Ok(Written {
            kind: Kind::Label(cursor.take(word.len())),
            ..written
        });
    }

    let mut closers: SmallVec<[&str; 4]> = SmallVec::new();
    let mut opens =
        |cursor: &mut Cursor, name| cursor.eat_call(name).then(|| closers.push(")")).is_some();
    // A minus sign is part of a number, and a modifier on anything else.
    let negates = cursor.rest().strip_prefix('-').is_some_and(|rest| {
        rest.starts_with('|') || rest.starts_with("abs(") || starts_with_register(rest)
    });
    written.neg = opens(cursor, "neg") || negates && cursor.eat("-");
    written.sext = opens(cursor, "sext");
    written.abs = opens(cursor, "abs");
    let in_bars = cursor.eat("|");
    written.abs |= in_bars;
    closers.extend(in_bars.then_some("|"));
    written.is_literal = cursor.eat_call("lit");
    closers.extend(written.is_literal.then_some(")"));

    written.kind = if starts_with_register(cursor.rest()) {
        let (reg, is_high) = register(cursor)?;
        written.is_high = is_high;
        Kind::Reg(reg)
    } else if cursor.peek_word().0 == "off" && cursor.eat("off") {
        Kind::Off
    } else if let Some(float) = cursor.float() {
        Kind::Float(float)
    } else {
        Kind::Integer(if in_bars {
            cursor.term()
        } else {
            cursor.expression()
        }?)
    };
    closers
        .iter()
        .rev()
        .try_for_each(|closer| cursor.expect(closer))?;
    Ok(written)
}

/// A name, or a numbered label such as `1b` or `2f`.
fn is_label(word: &str) -> bool {
    let is_numbered = word
        .strip_suffix(['b', 'f'])
        .is_some_and(|digits| digits.parse::<u32>().is_ok());
    is_numbered || word.starts_with(|c: char| !c.is_ascii_digit())
}

const NAMED: [(&str, Reg); 21] = [
    ("vcc", Reg::VCC),
    ("vcc_lo", Reg::VCC_LO),
    ("vcc_hi", Reg::VCC_HI),
    ("exec", Reg::EXEC),
    ("exec_lo", Reg::EXEC_LO),
    ("exec_hi", Reg::EXEC_HI),
    ("m0", Reg::M0),
    ("null", Reg::NULL),
    ("flat_scratch", Reg::FLAT_SCRATCH),
    ("flat_scratch_lo", Reg::FLAT_SCRATCH_LO),
    ("flat_scratch_hi", Reg::FLAT_SCRATCH_HI),
    ("xnack_mask", Reg::XNACK_MASK),
    ("xnack_mask_lo", Reg::XNACK_MASK.part(0, 1)),
    ("xnack_mask_hi", Reg::XNACK_MASK.part(1, 1)),
    ("shared_base", Reg::SHARED_BASE),
    ("shared_limit", Reg::SHARED_LIMIT),
    ("private_base", Reg::PRIVATE_BASE),
    ("private_limit", Reg::PRIVATE_LIMIT),
    ("vccz", Reg::VCCZ),
    ("execz", Reg::EXECZ),
    ("scc", Reg::SCC),
];

/// The first register and the size of each numbered file.
const FILES: [(&str, Reg, i64); 5] = [
    ("v", Reg::vgpr(0, 1), 256),
    ("s", Reg::sgpr(0, 1), 106),
    ("acc", Reg::new(RegFile::Agpr, 0, 1), 256),
    ("a", Reg::new(RegFile::Agpr, 0, 1), 256),
    ("ttmp", Reg::ttmp(0, 1), 16),
];

fn named_register(word: &str) -> Option<Reg> {
    if matches!(word.as_bytes(), [b'v' | b's', ..=b'9', ..] | [_]) {
        return None;
    }
    let name = word.strip_prefix("src_").unwrap_or(word);
    NAMED
        .iter()
        .find(|(known, _)| *known == name)
        .map(|&(_, reg)| reg)
}

fn starts_with_register(text: &str) -> bool {
    let (word, after) = text.split_at(
        text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .unwrap_or(text.len()),
    );
    let is_number =
        |digits: &str| digits.parse::<u32>().is_ok() || digits.is_empty() && after.starts_with('[');
    text.starts_with('[')
        || named_register(word).is_some()
        || FILES
            .iter()
            .any(|file| word.strip_prefix(file.0).is_some_and(is_number))
}

/// `v1`, `v1.h`, `s[2:3]`, `[v4,v5]` or a name, and whether it is a high half.
pub(super) fn register(cursor: &mut Cursor) -> Result<(Reg, bool), ParseError> {
    if !cursor.eat("[") {
        return register_range(cursor);
    }
    let (mut run, _) = register_range(cursor)?;
    while cursor.eat(",") {
        let (start, (next, _)) = (cursor.offset(), register_range(cursor)?);
        if (next.file, usize::from(next.index), next.count) != (run.file, run.end(), 1)
            || run.count == 32
        {
            return Err(ParseError::new(
                start,
                "the registers of a list must be consecutive",
            ));
        }
        run.count += 1;
    }
    cursor.expect("]").map(|()| (run, false))
}

fn register_range(cursor: &mut Cursor) -> Result<(Reg, bool), ParseError> {
    let start = cursor.offset();
    let unknown = || ParseError::new(start, "there is no such register");
    let word = cursor.word().unwrap_or_default();
    if let Some(reg) = named_register(word) {
        return Ok((reg, false));
    }
    let (name, half) = word.split_once('.').unwrap_or((word, "l"));
    let file = FILES
        .iter()
        .find_map(|&(prefix, first, size)| Some((name.strip_prefix(prefix)?, first, size)));
    let (digits, base, size) = file
        .filter(|_| matches!(half, "l" | "h"))
        .ok_or_else(unknown)?;
    let (first, last) = if digits.is_empty() {
        cursor.expect("[")?;
        let first = cursor.integer(0..=size - 1)?;
        let last = if cursor.eat(":") {
            cursor.integer(first..=(size - 1).min(first + 31))?
        } else {
            first
        };
        cursor.expect("]")?;
        (first, last)
    } else {
        let index = digits
            .parse()
            .ok()
            .filter(|&index| index < size)
            .ok_or_else(unknown)?;
        (index, index)
    };
    Ok((
        base.part(first as u8, (last - first + 1) as u8),
        half == "h",
    ))
}
