//! Finds the deferred blocks that run with exactly the lanes of an earlier point.
//!
//! Such a block restores a saved EXEC, so nothing has to collect its lanes one edge at a time. The
//! blocks between a dominator and the block are all dominated by the first, so it is enough that no
//! edge from them jumps further.

use rgcn_ir::{Block, Cfg, Function, Terminator};

use super::Uniformity;

/// The point whose lanes a block gets back. Each holds a place in the order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rejoin {
    Body(u32),
    /// The entry to the loop with this header.
    LoopEntry(u32),
}

#[derive(Clone, Copy, Default)]
struct BlockRejoins {
    rejoin: Option<Rejoin>,
    body_is_rejoined: bool,
    entry_is_rejoined: bool,
}

#[derive(Default)]
pub(crate) struct Rejoins {
    blocks: Vec<BlockRejoins>,
    /// The places that forward edges come from and go to, latest source last.
    open_edges: Vec<(u32, u32)>,
}

impl Rejoins {
    pub fn of(&self, block_index: u32) -> Option<Rejoin> {
        self.blocks[block_index as usize].rejoin
    }

    /// Whether some block restores the lanes of this point.
    pub fn is_wanted(&self, point: Rejoin) -> bool {
        match point {
            Rejoin::Body(index) => self.blocks[index as usize].body_is_rejoined,
            Rejoin::LoopEntry(index) => self.blocks[index as usize].entry_is_rejoined,
        }
    }

    pub fn reset(&mut self, cfg: &Cfg) {
        self.blocks.clear();
        self.blocks
            .resize(cfg.order().len(), BlockRejoins::default());
    }

    pub fn compute(&mut self, function: &Function, cfg: &Cfg, uniformity: &Uniformity) {
        self.open_edges.clear();
        for (index, &block) in cfg.order().iter().enumerate() {
            let index = index as u32;
            while self.open_edges.last().is_some_and(|&(_, to)| to <= index) {
                self.open_edges.pop();
            }
            if let Some(point) = uniformity
                .is_deferred(index)
                .then(|| candidate(cfg, block))
                .flatten()
            {
                let (Rejoin::Body(start) | Rejoin::LoopEntry(start)) = point;
                if self.open_edges.last().is_none_or(|&(from, _)| from < start) {
                    self.blocks[index as usize].rejoin = Some(point);
                    let start = &mut self.blocks[start as usize];
                    start.body_is_rejoined |= matches!(point, Rejoin::Body(_));
                    start.entry_is_rejoined |= matches!(point, Rejoin::LoopEntry(_));
                }
            }
            match function.terminator(block) {
                Terminator::Return(_) | Terminator::Unreachable => {
                    self.open_edges.push((index, u32::MAX))
                }
                terminator => self.open_edges.extend(
                    terminator
                        .edges()
                        .iter()
                        .map(|edge| (index, cfg.index(edge.to))),
                ),
            }
        }
    }
}

/// The nearest dominating point in the same loop as the arrival at the block.
fn candidate(cfg: &Cfg, block: Block) -> Option<Rejoin> {
    let home = cfg
        .loop_headed_by(block)
        .map_or(cfg.loop_of(block), |id| cfg.loops[id].parent);
    let dominator = cfg.immediate_dominator(block)?;
    if cfg.loop_of(dominator) == home {
        return Some(Rejoin::Body(cfg.index(dominator)));
    }
    std::iter::successors(cfg.loop_of(dominator), |&id| cfg.loops[id].parent)
        .find(|&id| cfg.loops[id].parent == home)
        .map(|id| Rejoin::LoopEntry(cfg.loops[id].blocks.start))
}
