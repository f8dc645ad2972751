//! Simplifies a kernel's control flow.
//!
//! Requires at least one block, and terminators that name blocks of the kernel. Guarantees the same
//! behaviour with no unreachable block, no write of EXEC just before the end, no skip over short
//! harmless code, and almost no jump to an empty block. The blocks keep their order.

use super::traits::Traits;
use crate::Error;
use rgcn_isa::program::{Block, BlockIndex, Condition, Item, Kernel, Terminator};
use rgcn_isa::{Inst, Reg};
use smallvec::SmallVec;
use std::ops::Range;

/// Running this many plain instructions with no lanes costs about what a taken branch does.
const MAX_UNSKIPPED_COST: u32 = 12;
const MEMORY_COST: u32 = 3;
/// How many blocks the search for the end of a skip may visit.
const MAX_UNSKIPPED_BLOCKS: usize = 8;
const UNREACHABLE: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Flow {
    terminators: Vec<Terminator>,
    /// Each block's items that still matter.
    items: Vec<Range<usize>>,
    /// For each block, the block that a jump to it may go to instead.
    destinations: Vec<BlockIndex>,
    /// Each block's position among those that remain.
    positions: Vec<u32>,
    stack: Vec<BlockIndex>,
}

/// How a remaining block ends, in positions among those that remain.
pub(super) enum Exit {
    Jump(u32),
    Branch {
        condition: Condition,
        taken: u32,
        next: u32,
    },
    End,
}

fn successors(terminator: Terminator) -> impl Iterator<Item = BlockIndex> {
    let (blocks, count) = match terminator {
        Terminator::Jump(to) => ([to, to], 1),
        Terminator::Branch {
            taken, not_taken, ..
        } => ([taken, not_taken], 2),
        Terminator::SkipIfNoLanes { skip_to, body } => ([skip_to, body], 2),
        Terminator::End => ([0, 0], 0),
    };
    blocks.into_iter().take(count)
}

impl Flow {
    pub fn simplify(
        &mut self,
        kernel: &Kernel,
        traits_of: &mut impl FnMut(&Inst) -> Traits,
    ) -> Result<(), Error> {
        let count = kernel.blocks.len() as u32;
        self.terminators.clear();
        self.terminators
            .extend(kernel.blocks.iter().map(|block| block.terminator));
        if count == 0
            || self
                .terminators
                .iter()
                .flat_map(|&end| successors(end))
                .any(|to| to >= count)
        {
            return Err(Error::Malformed("a kernel lacks a block that it names"));
        }
        self.items.clear();
        self.items.extend(
            kernel
                .blocks
                .iter()
                .map(|block| block.items.start as usize..block.items.end as usize),
        );
        self.destinations.clear();
        self.destinations.extend(0..count);

        // Going backwards, everything that a forward edge leads to is already simplified.
        for index in (0..kernel.blocks.len()).rev() {
            self.terminators[index] = self.simplified(kernel, traits_of, self.terminators[index]);
            self.drop_unseen_tail(kernel, traits_of, index);
            if let Terminator::Jump(to) = self.terminators[index]
                && self.items[index].is_empty()
            {
                self.destinations[index] = to;
            }
        }
        for index in 0..kernel.blocks.len() {
            self.destinations[index] = self.destination(self.destinations[index]);
        }
        self.number_reachable_blocks();
        Ok(())
    }

    fn destination(&self, block: BlockIndex) -> BlockIndex {
        self.destinations[block as usize]
    }

    pub fn item_numbers(&self, block: usize) -> Range<usize> {
        self.items[block].clone()
    }

    fn items<'a>(&self, kernel: &'a Kernel, block: usize) -> &'a [Item] {
        &kernel.items[self.items[block].clone()]
    }

    fn only_ends(&self, block: BlockIndex) -> bool {
        self.items[block as usize].is_empty() && self.terminators[block as usize] == Terminator::End
    }

    /// Drops the restoring of EXEC where only the wave's end follows.
    fn drop_unseen_tail(
        &mut self,
        kernel: &Kernel,
        traits_of: &mut impl FnMut(&Inst) -> Traits,
        block: usize,
    ) {
        if !successors(self.terminators[block]).all(|to| self.only_ends(to)) {
            return;
        }
        if let Some(to) = successors(self.terminators[block]).next() {
            self.terminators[block] = Terminator::Jump(to);
        }
        let is_seen = |item: &Item| match item {
            Item::Inst(inst) => !traits_of(inst).contains(Traits::SALU | Traits::WRITES_EXEC),
            _ => true,
        };
        let kept = self
            .items(kernel, block)
            .iter()
            .rposition(is_seen)
            .map_or(0, |last| last + 1);
        self.items[block].end = self.items[block].start + kept;
    }

    fn simplified(
        &self,
        kernel: &Kernel,
        traits_of: &mut impl FnMut(&Inst) -> Traits,
        terminator: Terminator,
    ) -> Terminator {
        let (condition, taken, not_taken) = match terminator {
            Terminator::End => return terminator,
            Terminator::Jump(to) => return Terminator::Jump(self.destination(to)),
            Terminator::Branch {
                condition,
                taken,
                not_taken,
            } => (condition, taken, not_taken),
            Terminator::SkipIfNoLanes { skip_to, body } => (Condition::ExecZero, skip_to, body),
        };
        let (taken, not_taken) = (self.destination(taken), self.destination(not_taken));
        let is_skip = matches!(terminator, Terminator::SkipIfNoLanes { .. });
        if taken == not_taken
            || is_skip && self.is_short_and_harmless(kernel, traits_of, not_taken, taken)
        {
            Terminator::Jump(not_taken)
        } else {
            Terminator::Branch {
                condition,
                taken,
                not_taken,
            }
        }
    }

    /// Whether a straight run of cheap instructions, which do nothing without lanes, leads from
    /// `block` to `end`.
    fn is_short_and_harmless(
        &self,
        kernel: &Kernel,
        traits_of: &mut impl FnMut(&Inst) -> Traits,
        mut block: BlockIndex,
        end: BlockIndex,
    ) -> bool {
        let (mut cost, mut loaded) = (0, SmallVec::<[Reg; 4]>::new());
        for _ in 0..MAX_UNSKIPPED_BLOCKS {
            if block == end {
                return true;
            }
            for item in self.items(kernel, block as usize) {
                let Item::Inst(inst) = item else { return false };
                let traits = traits_of(inst);
                cost += if traits.intersects(Traits::LANE_MEMORY) {
                    MEMORY_COST
                } else {
                    1
                };
                // A load with no lanes still takes its turn among the others.
                let waits =
                    (loaded.iter()).any(|&def| inst.src_regs().any(|src| src.overlaps(def)));
                if cost > MAX_UNSKIPPED_COST || waits || !traits.is_harmless_without_lanes(inst) {
                    return false;
                }
                loaded.extend(inst.defs[0].filter(|_| traits.contains(Traits::VECTOR_MEMORY)));
            }
            let Terminator::Jump(next) = self.terminators[block as usize] else {
                return false;
            };
            block = next;
        }
        false
    }

    fn number_reachable_blocks(&mut self) {
        self.positions.clear();
        self.positions.resize(self.terminators.len(), UNREACHABLE);
        self.positions[0] = 0;
        self.stack.push(0);
        while let Some(block) = self.stack.pop() {
            for successor in successors(self.terminators[block as usize]) {
                let successor = self.destination(successor);
                if std::mem::replace(&mut self.positions[successor as usize], 0) == UNREACHABLE {
                    self.stack.push(successor);
                }
            }
        }
        let reachable = self
            .positions
            .iter_mut()
            .filter(|position| **position != UNREACHABLE);
        reachable
            .zip(0..)
            .for_each(|(position, number)| *position = number);
    }

    /// The remaining blocks in order, each with its index in the kernel.
    pub fn blocks(&self) -> impl Iterator<Item = (usize, Exit)> {
        let remaining = self
            .positions
            .iter()
            .enumerate()
            .filter(|&(_, &position)| position != UNREACHABLE);
        remaining.map(|(index, &position)| (index, self.exit(self.terminators[index], position)))
    }

    /// Whether a block leads forward to the header of a loop.
    pub fn enters_loop(&self, blocks: &[Block], index: usize) -> bool {
        let mut destinations =
            successors(self.terminators[index]).map(|to| self.destination(to) as usize);
        destinations.any(|to| to > index && blocks[to].is_loop_header)
    }

    fn exit(&self, terminator: Terminator, position: u32) -> Exit {
        let position_of = |block| self.positions[self.destination(block) as usize];
        let branch = |condition: Condition, taken: u32, next: u32| {
            // Fall through where possible, and otherwise let a loop's back edge be the one that
            // takes no jump.
            if taken == position + 1 || next <= position && taken > position {
                Exit::Branch {
                    condition: condition.inverse(),
                    taken: next,
                    next: taken,
                }
            } else {
                Exit::Branch {
                    condition,
                    taken,
                    next,
                }
            }
        };
        match terminator {
            Terminator::End => Exit::End,
            Terminator::Jump(to) => {
                if self.only_ends(self.destination(to)) && position_of(to) != position + 1 {
                    Exit::End
                } else {
                    Exit::Jump(position_of(to))
                }
            }
            Terminator::Branch {
                condition,
                taken,
                not_taken,
            } => branch(condition, position_of(taken), position_of(not_taken)),
            Terminator::SkipIfNoLanes { skip_to, body } => {
                branch(Condition::ExecZero, position_of(skip_to), position_of(body))
            }
        }
    }
}
