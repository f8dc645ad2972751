//! The start of a kernel whose arguments are preloaded.
//!
//! Firmware that fills their SGPRs starts a wave 256 bytes into the code. Older firmware does not,
//! so those bytes load them.

use rgcn_gpus::Target;
use rgcn_isa::program::Inputs;
use rgcn_isa::{EncodeError, Encoded, Inst, Modifiers, Opcode, Operand, Reg};

const SKIPPED_WORDS: usize = 64;
const LOADS: [Opcode; 4] = [
    Opcode::SLoadB32,
    Opcode::SLoadB64,
    Opcode::SLoadB128,
    Opcode::SLoadB256,
];

/// The words of that code, which are none if nothing is preloaded.
pub(super) fn stub(inputs: Inputs, target: Target) -> Result<Vec<u32>, EncodeError> {
    let (layout, mut words) = (inputs.layout(target), Vec::new());
    let Some((first, pointer)) = layout.preloaded.zip(layout.kernarg_ptr) else {
        return Ok(words);
    };
    let mut loaded = 0;
    while loaded < inputs.preloaded {
        let (sgpr, left) = (first + loaded, inputs.preloaded - loaded);
        // A result is aligned to its size, up to four.
        let aligned = if sgpr % 4 == 0 {
            3
        } else {
            sgpr.trailing_zeros()
        };
        let size = left.ilog2().min(aligned);
        let sources = [Reg::sgpr(pointer, 2).into(), Operand::None];
        let load = Inst::new(
            LOADS[size as usize],
            &[Reg::sgpr(sgpr, 1 << size)],
            &sources,
        )
        .with_mods(Modifiers::NONE.with_offset(4 * i32::from(loaded)));
        Encoded::append(&load, &target, &mut words)?;
        loaded += 1 << size;
    }
    let with_immediate =
        |opcode, immediate| Inst::bare(opcode).with_mods(Modifiers::NONE.with_simm16(immediate));
    Encoded::append(&with_immediate(Opcode::SWaitcnt, 0), &target, &mut words)?;
    let distance = (SKIPPED_WORDS - words.len() - 1) as u16;
    Encoded::append(
        &with_immediate(Opcode::SBranch, distance),
        &target,
        &mut words,
    )?;
    Encoded::append(&Inst::bare(Opcode::SNop), &target, &mut words)?;
    words.resize(SKIPPED_WORDS, words[words.len() - 1]);
    Ok(words)
}
