//! The operands and controls of image instructions.

use rgcn_gpus::{Generation, Target};
use smallvec::SmallVec;

use super::arguments::{Arguments, register, setting};
use super::operands::Places;
use super::{Cursor, ParseError, modifiers};
use crate::{Cache, Dimension, Image, ImageFlags, Inst, MemoryKind, Opcode, Reg};

pub(super) fn read(
    cursor: &mut Cursor,
    opcode: Opcode,
    target: Target,
) -> Result<(Inst, Places), ParseError> {
    let mut inst = Inst::bare(opcode);
    let data_at = cursor.offset();
    let (data, _) = register(cursor)?;
    cursor.expect(",")?;
    let mut places = Places {
        defs: [data_at; Inst::MAX_DEFS],
        srcs: [cursor.offset(); Inst::MAX_SRCS],
    };
    address(cursor, &mut inst, target)?;
    places.srcs[2] = data_at;
    for position in 1..=1 + usize::from(opcode.has_sampler()) {
        cursor.expect(",")?;
        places.srcs[position] = cursor.offset();
        inst.srcs[position] = register(cursor)?.0.into();
    }
    controls(cursor, &mut inst, target)?;
    match opcode.memory() {
        Some(MemoryKind::Load) => inst.defs[0] = Some(data),
        Some(MemoryKind::Atomic) => {
            inst.defs[0] = inst.mods.cache.contains(Cache::GLC).then_some(data);
            inst.mods.cache.remove(Cache::GLC);
            inst.srcs[2] = data.into();
        }
        _ => inst.srcs[2] = data.into(),
    }
    Ok((inst, places))
}

fn address(cursor: &mut Cursor, inst: &mut Inst, target: Target) -> Result<(), ParseError> {
    let start = cursor.offset();
    if target.generation() < Generation::Gfx10 || !cursor.eat("[") {
        inst.srcs[0] = register(cursor)?.0.into();
        return Ok(());
    }
    let mut registers: SmallVec<[Reg; 12]> = SmallVec::new();
    while registers.is_empty() || cursor.eat(",") {
        let (piece, _) = register(cursor)?;
        registers.extend((0..piece.count).map(|offset| piece.part(offset, 1)));
    }
    cursor.expect("]")?;
    inst.scatter_image_address(&registers).ok_or_else(|| {
        ParseError::new(
            start,
            "the registers of an address must be consecutive from the fourth on",
        )
    })
}

fn controls(cursor: &mut Cursor, inst: &mut Inst, target: Target) -> Result<(), ParseError> {
    let (mut image, mut others) = (Image::default(), Arguments::default());
    while !cursor.rest().is_empty() {
        cursor.eat(",");
        let (word, _) = cursor.peek_word();
        if let Some(bit) = ImageFlags::NAMES.iter().position(|&name| name == word) {
            cursor.word();
            image.flags |= ImageFlags::from_bits_retain(1 << bit);
        } else if cursor.eat("dmask:") {
            image.channels = cursor.integer(0..=15)? as u8;
        } else if cursor.eat("dim:") {
            let (start, name) = (cursor.offset(), cursor.word().unwrap_or_default());
            let name = name.strip_prefix("SQ_RSRC_IMG_").unwrap_or(name);
            let number = Dimension::NAMES.iter().position(|&known| known == name);
            let number =
                number.ok_or_else(|| ParseError::new(start, "there is no such dimension"))?;
            image.dimension = Dimension::from_bits(number as u32);
        } else if word.is_empty() || word == "offset" {
            return Err(cursor.error("expected a setting of an image instruction"));
        } else {
            others.settings.push(setting(cursor)?);
        }
    }
    modifiers::apply(inst, &others, false, target)?;
    inst.mods = inst.mods.with_image(image);
    Ok(())
}
