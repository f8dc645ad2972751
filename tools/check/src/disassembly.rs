//! A code object's instructions as text.

use crate::object::CodeObject;
use rgcn_gpus::Target;
use std::collections::BTreeMap;
use std::fmt::{self, Write};

/// Every function, with each instruction's address and words in a comment.
pub fn disassemble(object: &CodeObject) -> String {
    let mut listing = format!(
        "; {}, code object version {}\n",
        object.target, object.version
    );
    let functions = object
        .functions()
        .map(|symbol| (&symbol.name, symbol.range()));
    let kernels = object
        .kernels
        .iter()
        .map(|kernel| (&kernel.name, kernel.code.clone()));
    let by_address: BTreeMap<_, _> = functions
        .chain(kernels)
        .map(|(name, range)| (range.start, (name, range)))
        .collect();
    for (name, range) in by_address.into_values() {
        let kernel = object.kernel(name);
        listing += "\n";
        if let Some(metadata) = kernel.and_then(|kernel| kernel.metadata.as_ref()) {
            listing += &format!(
                "; wave{}, {} SGPRs, {} VGPRs, {} bytes of LDS, {} of scratch\n",
                metadata.wave_size,
                metadata.sgpr_count,
                metadata.vgpr_count,
                metadata.lds_bytes,
                metadata.scratch_bytes
            );
        }
        listing += &format!("{}:\n", shown(name));
        // Only kernels record their wave size, and a function has that of its callers.
        let target = kernel
            .or(object.kernels.first())
            .map_or(object.target, |kernel| kernel.target);
        let code = object.code_at(range.start).unwrap_or_default();
        list(
            &code[..code
                .len()
                .min(range.end.saturating_sub(range.start) as usize)],
            range.start,
            target,
            &mut listing,
        )
        .expect("a string takes any text");
    }
    listing
}

/// Appends a line for each instruction: its text, then its address and words, and where a branch
/// goes.
fn list(code: &[u8], start: u64, target: Target, listing: &mut String) -> fmt::Result {
    const COMMENT_COLUMN: usize = 68;
    let (blanks, mut offset) = (" ".repeat(COMMENT_COLUMN), 0);
    while let Some(&first) = code[offset..].first_chunk::<4>() {
        let (decoded, line) = (
            rgcn_isa::decode(&code[offset..], target).ok(),
            listing.len(),
        );
        match decoded {
            Some((inst, _)) => write!(listing, "    {}", inst.display(target))?,
            None => write!(listing, "    .long {:#010x}", u32::from_le_bytes(first))?,
        }
        listing.push_str(blanks.get(listing.len() - line..).unwrap_or_default());
        let (address, size) = (start + offset as u64, decoded.map_or(4, |it| it.1));
        write!(listing, " ; {address:06x}:")?;
        for &word in code[offset..offset + size].as_chunks::<4>().0 {
            write!(listing, " {:08x}", u32::from_le_bytes(word))?;
        }
        if decoded.is_some_and(|(inst, _)| inst.opcode.is_branch()) {
            let dwords = i16::from_le_bytes([first[0], first[1]]);
            let to = address.wrapping_add_signed(4 + 4 * i64::from(dwords));
            write!(listing, " -> {to:06x}")?;
        }
        listing.push('\n');
        offset += size;
    }
    Ok(())
}

/// A name as one line of text: quoted and escaped if it holds a control character.
pub fn shown(name: &str) -> String {
    if name.contains(char::is_control) {
        format!("{name:?}")
    } else {
        name.to_owned()
    }
}
