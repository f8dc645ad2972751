//! Lets any number of branches reach any distance, in a kernel that has a pair of SGPRs to spare.
//!
//! Requires that nothing else names the pair, so that it is in no hazard, and that SCC is dead at
//! every branch. A far branch goes to a computed jump just behind it. Whether it is far is decided
//! beforehand, as if all the others were, so nothing is measured twice.

use super::islands::Branch;
use rgcn_gpus::{Feature, Target};
use rgcn_isa::{EncodeError, Encoded, Inst, Opcode, Operand, Reg};

pub(super) struct LongJumps {
    pair: Reg,
    target: Target,
    /// The words that follow each far branch.
    size: usize,
    /// The old positions of the far branches, ascending.
    sites: Vec<usize>,
}

impl LongJumps {
    pub fn plan(branches: &[Branch], pair: Reg, target: Target) -> Self {
        let size = 6 + usize::from(target.has(Feature::GetPcZeroExtends));
        let near = i16::MAX as usize / (size + 1) - 1;
        let far = branches
            .iter()
            .filter(|branch| branch.at.abs_diff(branch.to) > near);
        LongJumps {
            pair,
            target,
            size,
            sites: far.map(|branch| branch.at).collect(),
        }
    }

    /// A branch over the rest, and a jump to the word `to`, for the position `start`.
    fn jump(&self, start: usize, to: usize) -> impl Iterator<Item = Inst> {
        let (low, high) = (self.pair.part(0, 1), self.pair.part(1, 1));
        let bytes = 4 * (to as i64 - (start as i64 + 2));
        let extends = self.target.has(Feature::GetPcZeroExtends);
        let insts = [
            Some(Inst::sopp(Opcode::SBranch, self.size as u16 - 1)),
            Some(Inst::new(Opcode::SGetpcB64, &[self.pair], &[])),
            extends.then(|| Inst::unary(Opcode::SSextI32I16, high, high)),
            Some(Inst::binary(
                Opcode::SAddU32,
                low,
                low,
                Operand::literal(bytes as u32),
            )),
            Some(Inst::binary(
                Opcode::SAddcU32,
                high,
                high,
                Operand::imm((bytes >> 32) as u32),
            )),
            Some(Inst::new(Opcode::SSetpcB64, &[], &[self.pair.into()])),
        ];
        insts.into_iter().flatten()
    }

    /// Where a word lies once the jumps are in.
    pub fn moved(&self, position: usize) -> usize {
        position + self.size * self.sites.partition_point(|&site| site < position)
    }

    /// Inserts the jumps, aims `branches` at them, and returns the number of new instructions.
    pub fn insert(
        &self,
        words: &mut Vec<u32>,
        branches: &mut [Branch],
    ) -> Result<u32, (Inst, EncodeError)> {
        let old = std::mem::replace(words, Vec::with_capacity(self.moved(words.len())));
        let (mut sites, mut copied, mut instructions) = (self.sites.iter().peekable(), 0, 0);
        for branch in branches {
            let Branch { at, to } = *branch;
            *branch = Branch {
                at: self.moved(at),
                to: self.moved(to),
            };
            if sites.next_if_eq(&&at).is_none() {
                continue;
            }
            words.extend_from_slice(&old[copied..=at]);
            let start = words.len();
            for inst in self.jump(start, branch.to) {
                words.extend(
                    Encoded::of(&inst, self.target)
                        .map_err(|error| (inst, error))?
                        .words(),
                );
                instructions += 1;
            }
            debug_assert_eq!(words.len(), start + self.size);
            (branch.to, copied) = (start + 1, at + 1);
        }
        words.extend_from_slice(&old[copied..]);
        Ok(instructions)
    }
}
