//! Replaces each statement of inline assembly with its instructions.
//!
//! Requires a kernel with one placeholder item for each [`Site`], in order. Guarantees one without
//! them, in which the assembly's labels and branches have become blocks, so that the emitter's
//! passes see through them.

use rgcn_gpus::Target;
use rgcn_isa::Operand;
use rgcn_isa::assembly::{Expander, Step};
use rgcn_isa::mir::{Function, Op};
use rgcn_isa::program::{BlockIndex, Item, Kernel, Terminator};

use crate::Error;

/// A statement of inline assembly with its operands placed.
#[derive(Clone, Debug)]
pub(crate) struct Site {
    pub item: u32,
    pub inst: u32,
    /// The definitions, then the sources.
    pub operands: Vec<Operand>,
}

pub(crate) fn run(
    function: &Function,
    sites: &[Site],
    target: Target,
    kernel: &mut Kernel,
) -> Result<(), Error> {
    let (items, blocks) = (
        std::mem::take(&mut kernel.items),
        std::mem::take(&mut kernel.blocks),
    );
    let (mut sites, mut expander) = (sites.iter().peekable(), Expander::default());
    // The first and the last of the blocks that each old one becomes.
    let mut pieces: Vec<(BlockIndex, usize)> = Vec::new();
    for block in &blocks {
        let first = kernel.blocks.len();
        for index in block.items.clone() {
            let Some(site) = sites.next_if(|site| site.item == index) else {
                kernel.items.push(items[index as usize]);
                continue;
            };
            let Op::Assembly(number) = function.insts()[site.inst as usize].op else {
                continue;
            };
            let statement = &function.assemblies[number as usize];
            let steps = expander.expand(&statement.text, &site.operands, target);
            append(
                steps.map_err(|message| Error::Assembly {
                    origin: statement.origin,
                    message,
                })?,
                kernel,
            );
        }
        kernel.end_block(Terminator::End, false);
        kernel.blocks[first].is_loop_header |= block.is_loop_header;
        pieces.push((first as BlockIndex, kernel.blocks.len() - 1));
    }

    let at = |old: BlockIndex| pieces[old as usize].0;
    for (block, &(_, last)) in blocks.iter().zip(&pieces) {
        kernel.blocks[last].terminator = match block.terminator {
            Terminator::Jump(to) => Terminator::Jump(at(to)),
            Terminator::Branch {
                condition,
                taken,
                not_taken,
            } => Terminator::Branch {
                condition,
                taken: at(taken),
                not_taken: at(not_taken),
            },
            Terminator::SkipIfNoLanes { skip_to, body } => Terminator::SkipIfNoLanes {
                skip_to: at(skip_to),
                body: at(body),
            },
            Terminator::End => Terminator::End,
        };
    }
    Ok(())
}

/// Every step but an instruction ends a block. The last block is left open.
fn append(steps: &[Step], kernel: &mut Kernel) {
    let ends = steps
        .iter()
        .filter(|step| !matches!(step, Step::Inst(_)))
        .zip(kernel.blocks.len() as BlockIndex + 1..);
    let labels: Vec<BlockIndex> = ends
        .filter(|(step, _)| **step == Step::Label)
        .map(|(_, next)| next)
        .collect();
    for &step in steps {
        let next = kernel.blocks.len() as BlockIndex + 1;
        let terminator = match step {
            Step::Inst(inst) => {
                kernel.items.push(Item::Inst(inst));
                continue;
            }
            Step::Label => Terminator::Jump(next),
            Step::Branch {
                condition: None,
                label,
            } => Terminator::Jump(labels[label as usize]),
            Step::Branch {
                condition: Some(condition),
                label,
            } => Terminator::Branch {
                condition,
                taken: labels[label as usize],
                not_taken: next,
            },
            Step::End => Terminator::End,
        };
        kernel.end_block(terminator, false);
        if let Step::Branch { label, .. } = step
            && let Some(earlier) = kernel.blocks.get_mut(labels[label as usize] as usize)
        {
            earlier.is_loop_header = true;
        }
    }
}
