//! What an instruction demands beyond reading its sources and writing its definitions.

use rgcn_gpus::Target;
use rgcn_isa::mir::{Bank, Inst, Op, Operand, Tie};
use rgcn_isa::{Format, Opcode};

/// How the definitions must lie relative to the sources.
#[derive(Clone, Copy, Default)]
pub(crate) struct Placement {
    /// For each definition, the source that it overwrites.
    pub ties: [Option<u8>; 2],
    pub is_early_clobber: bool,
    /// The one source that the first definition may equal in spite of `is_early_clobber`.
    pub accumulator: Option<u8>,
}

impl Placement {
    #[inline]
    pub fn of(inst: &Inst, target: Target) -> Placement {
        let mut placement = match inst.op {
            Op::Machine(opcode) => Placement::of_opcode(opcode, target),
            // Without one instruction for it, EXEC is saved before the condition is read.
            Op::Fork { invert } => Placement {
                is_early_clobber: invert && !Opcode::SAndNot0SaveexecB64.is_available(target),
                ..Placement::default()
            },
            Op::Assembly(_) => Placement {
                is_early_clobber: true,
                ..Placement::default()
            },
            Op::Copy | Op::Wait(_) | Op::Marker(_) | Op::GlobalAddress(_) | Op::Call(_) => {
                Placement::default()
            }
        };
        match inst.tie {
            Tie::None => {}
            Tie::Source(source) => placement.ties[0] = Some(source),
            Tie::EarlyClobber => placement.is_early_clobber = true,
            Tie::Accumulator(source) => {
                (placement.is_early_clobber, placement.accumulator) = (true, Some(source))
            }
        }
        placement
    }

    #[inline]
    pub fn of_opcode(opcode: Opcode, target: Target) -> Placement {
        let tied = opcode.tied_source().map(|source| source as u8);
        let is_matrix = opcode.matrix().is_some();
        // A replayed scalar load would read an address that it has half overwritten.
        let may_replay = opcode.format() == Format::Smem && target.xnack_enabled();
        Placement {
            ties: [
                tied,
                tied.filter(|&source| source < 2 && opcode.defs().len() == 2)
                    .map(|source| 1 - source),
            ],
            is_early_clobber: is_matrix || may_replay || opcode.is_early_clobber(target),
            accumulator: (is_matrix && tied.is_none()).then_some(2),
        }
    }
}

/// The number that the first register of an operand must be a multiple of.
#[inline]
pub(crate) fn alignment(bank: Bank, dwords: u8, target: Target) -> u8 {
    match bank {
        Bank::Sgpr => target.sgpr_alignment(dwords.into()) as u8,
        Bank::Vgpr | Bank::Agpr => target.vgpr_alignment(dwords.into()) as u8,
    }
}

/// The dwords of a copy's definition that each of its sources supplies, as (source, offset,
/// dwords).
#[inline]
pub(crate) fn copy_parts(
    srcs: &[Operand],
    def_dwords: u8,
) -> impl Iterator<Item = (usize, u8, u8)> + '_ {
    let mut next = 0;
    srcs.iter().enumerate().map(move |(position, src)| {
        let (offset, left) = (next, def_dwords - next);
        let fills = position + 1 == srcs.len() && matches!(src, Operand::Const(_) | Operand::Undef);
        let dwords = if fills { left } else { src.dwords().min(left) };
        next += dwords;
        (position, offset, dwords)
    })
}
