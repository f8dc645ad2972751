//! Immediates that are written with names: `vmcnt(0)`, `hwreg(...)`, `sendmsg(...)`,
//! `swizzle(...)`.

use rgcn_gpus::Target;

use super::{Cursor, ParseError};
use crate::Opcode::{self, *};
use crate::immediates::{DELAYS, SKIPS};
use crate::{Depctr, Waitcnt, hwreg};

const HARDWARE_REGISTERS: [(&str, u16); 27] = [
    ("MODE", 1),
    ("STATUS", 2),
    ("TRAPSTS", 3),
    ("HW_ID", 4),
    ("STATE_PRIV", 4),
    ("GPR_ALLOC", 5),
    ("LDS_ALLOC", 6),
    ("IB_STS", 7),
    ("SH_MEM_BASES", 15),
    ("TBA_LO", 16),
    ("TBA_HI", 17),
    ("EXCP_FLAG_PRIV", 17),
    ("TMA_LO", 18),
    ("EXCP_FLAG_USER", 18),
    ("TMA_HI", 19),
    ("TRAP_CTRL", 19),
    ("FLAT_SCR_LO", 20),
    ("XCC_ID", 20),
    ("SCRATCH_BASE_LO", 20),
    ("FLAT_SCR_HI", 21),
    ("SCRATCH_BASE_HI", 21),
    ("HW_ID1", 23),
    ("HW_ID2", 24),
    ("IB_STS2", 28),
    ("SHADER_CYCLES", 29),
    ("SHADER_CYCLES_LO", 29),
    ("SHADER_CYCLES_HI", 30),
];

const MESSAGES: [(&str, u16); 11] = [
    ("INTERRUPT", 1),
    ("DEALLOC_VGPRS", 3),
    ("SAVEWAVE", 4),
    ("HALT_WAVES", 6),
    ("GET_DOORBELL", 10),
    ("RTN_GET_DOORBELL", 128),
    ("RTN_GET_DDID", 129),
    ("RTN_GET_TMA", 130),
    ("RTN_GET_REALTIME", 131),
    ("RTN_SAVE_WAVE", 132),
    ("RTN_GET_TBA", 133),
];

/// The immediate that comes next, if it is written with names.
pub(super) fn named(
    cursor: &mut Cursor,
    opcode: Opcode,
    target: Target,
) -> Result<Option<u16>, ParseError> {
    let (word, after) = cursor.peek_word();
    if word.is_empty() || !after.starts_with('(') || !opcode.has_simm16() {
        return Ok(None);
    }
    Ok(Some(match opcode {
        SWaitcnt => waitcnt(cursor, target)?,
        SWaitcntDepctr => depctr(cursor)?,
        SDelayAlu => delay(cursor)?,
        _ if cursor.eat_call("hwreg") => {
            let id = symbol_or_number(
                cursor,
                &["HW_REG_WAVE_", "HW_REG_"],
                &HARDWARE_REGISTERS,
                63,
            )?;
            let offset = if cursor.eat(",") {
                cursor.integer(0..=31)?
            } else {
                0
            };
            let size = if cursor.eat(",") {
                cursor.integer(1..=32)?
            } else {
                32
            };
            cursor
                .expect(")")
                .map(|()| hwreg(id, offset as u16, size as u16))?
        }
        _ if cursor.eat_call("sendmsg") => {
            let id = symbol_or_number(cursor, &["MSG_"], &MESSAGES, 255)?;
            let operation = if cursor.eat(",") {
                cursor.integer(0..=7)?
            } else {
                0
            };
            let stream = if cursor.eat(",") {
                cursor.integer(0..=3)?
            } else {
                0
            };
            cursor
                .expect(")")
                .map(|()| id | (operation << 4 | stream << 8) as u16)?
        }
        _ if cursor.eat_call("gpr_idx") => {
            let mut operands = 0;
            while !cursor.eat(")") {
                operands |= 1 << choice(cursor, &["SRC0", "SRC1", "SRC2", "DST"])?;
                cursor.eat(",");
            }
            operands
        }
        _ => return Ok(None),
    }))
}

fn symbol_or_number(
    cursor: &mut Cursor,
    prefixes: &[&str],
    names: &[(&str, u16)],
    max: i64,
) -> Result<u16, ParseError> {
    let name = prefixes
        .iter()
        .find_map(|prefix| cursor.peek_word().0.strip_prefix(prefix));
    match names.iter().find(|(known, _)| Some(*known) == name) {
        Some(&(_, number)) => {
            cursor.word();
            Ok(number)
        }
        None => cursor.integer(0..=max).map(|number| number as u16),
    }
}

/// The position of the next word in a list.
fn choice(cursor: &mut Cursor, names: &[&str]) -> Result<u16, ParseError> {
    let (start, word) = (cursor.offset(), cursor.word());
    let position = names.iter().position(|&name| Some(name) == word);
    position
        .map(|at| at as u16)
        .ok_or_else(|| ParseError::new(start, format_args!("expected one of {}", names.join(", "))))
}

/// Reads `name(count)` to the end of the statement. Each field starts at its largest value.
fn counts(cursor: &mut Cursor, names: &[&str], fields: &mut [&mut u8]) -> Result<(), ParseError> {
    while !cursor.rest().is_empty() {
        let field = &mut *fields[usize::from(choice(cursor, names)?)];
        cursor.expect("(")?;
        *field = cursor.integer(0..=i64::from(*field))? as u8;
        cursor.expect(")")?;
        let _ = cursor.eat("&") || cursor.eat(",");
    }
    Ok(())
}

fn waitcnt(cursor: &mut Cursor, target: Target) -> Result<u16, ParseError> {
    let mut wait = Waitcnt::max(target);
    counts(
        cursor,
        &["vmcnt", "expcnt", "lgkmcnt"],
        &mut [&mut wait.vm, &mut wait.exp, &mut wait.lgkm],
    )?;
    Ok(wait.pack(target))
}

fn depctr(cursor: &mut Cursor) -> Result<u16, ParseError> {
    let mut wait = Depctr::NONE;
    counts(cursor, &Depctr::NAMES, &mut wait.fields())?;
    Ok(wait.pack())
}

fn delay(cursor: &mut Cursor) -> Result<u16, ParseError> {
    let mut immediate = 0;
    while !cursor.rest().is_empty() {
        let field = usize::from(choice(cursor, &["instid0", "instskip", "instid1"])?);
        cursor.expect("(")?;
        immediate |= choice(cursor, if field == 1 { &SKIPS } else { &DELAYS })? << [0, 4, 7][field];
        cursor.expect(")")?;
        cursor.eat("|");
    }
    Ok(immediate)
}

/// The offset of `ds_swizzle_b32`, after `swizzle(`.
pub(super) fn swizzle(cursor: &mut Cursor) -> Result<i64, ParseError> {
    const MODES: [&str; 7] = [
        "QUAD_PERM",
        "BITMASK_PERM",
        "SWAP",
        "REVERSE",
        "BROADCAST",
        "FFT",
        "ROTATE",
    ];
    let next =
        |cursor: &mut Cursor, max: i64| cursor.expect(",").and_then(|()| cursor.integer(0..=max));
    let group_size = |cursor: &mut Cursor, max: i64| {
        let size = next(cursor, max)?;
        if size.count_ones() == 1 {
            Ok(size)
        } else {
            Err(cursor.error("the size must be a power of two"))
        }
    };
    let bitmask = |and: i64, or: i64, xor: i64| and | or << 5 | xor << 10;
    let offset = match MODES[usize::from(choice(cursor, &MODES)?)] {
        "QUAD_PERM" => (0..4).try_fold(0x8000, |offset, lane| {
            next(cursor, 3).map(|from| offset | from << (2 * lane))
        })?,
        "BITMASK_PERM" => {
            let pattern = cursor.expect(",").and_then(|()| cursor.string())?;
            if pattern.len() != 5 || !pattern.iter().all(|letter| b"01pi".contains(letter)) {
                return Err(cursor.error("the pattern must be five of 0, 1, p and i"));
            }
            let bits = |letters: &[u8]| {
                pattern.iter().fold(0, |bits, letter| {
                    bits << 1 | i64::from(letters.contains(letter))
                })
            };
            bitmask(bits(b"pi"), bits(b"1"), bits(b"i"))
        }
        "SWAP" => bitmask(31, 0, group_size(cursor, 16)?),
        "REVERSE" => bitmask(31, 0, group_size(cursor, 32)? - 1),
        "BROADCAST" => {
            let size = group_size(cursor, 32)?;
            bitmask(32 - size, next(cursor, size - 1)?, 0)
        }
        "FFT" => 0xe000 | next(cursor, 31)?,
        _ => 0xc000 | next(cursor, 1)? << 10 | next(cursor, 31)? << 5,
    };
    cursor.expect(")").map(|()| offset)
}
