//! Keeps values that live across very many blocks out of the blocks' sets, which would otherwise
//! grow with the square of a deep nest.
//!
//! Such a *long-lived* value counts as live in every block of the layout after its definition, to the end
//! of its last user's block or of a loop around that. This may overstate its life, which is safe but
//! makes masks spill, so it is done only where the exact sets would be large.

use rgcn_isa::mir::{Function, VReg};
use rgcn_isa::refill;

use crate::cfg::{Cfg, Graph, NO_BLOCK};
use crate::demand::Counts;

/// When values count as long-lived.
#[derive(Clone, Copy)]
pub(crate) struct Thresholds {
    /// In a function with fewer blocks, none does.
    pub least_blocks: usize,
    /// The most blocks that the life of any other value spans.
    pub longest_span: u32,
    /// Nor does any while they would add fewer members than this to the sets, for each instruction.
    pub affordable: u64,
}

impl Default for Thresholds {
    fn default() -> Thresholds {
        Thresholds {
            least_blocks: 512,
            longest_span: 48,
            affordable: 64,
        }
    }
}

impl Thresholds {
    /// Makes tests of small kernels meet long-lived values.
    pub const LOW: Thresholds = Thresholds {
        least_blocks: 0,
        longest_span: 3,
        affordable: 0,
    };
}

#[derive(Default)]
pub(crate) struct LongLived {
    /// For each dword, the block that defines it and the last in which it is live.
    spans: Vec<(u32, u32)>,
    /// A bit for each long-lived dword. It is empty if there is none.
    pub bits: Vec<u64>,
    /// The last block and the number of each, in order.
    by_end: Vec<(u32, u32)>,
    /// For each block, how many are live into it from earlier ones.
    pub(super) counts: Vec<Counts>,
}

impl LongLived {
    pub fn find(&mut self, function: &Function, cfg: &Cfg, thresholds: Thresholds) {
        self.bits.clear();
        self.by_end.clear();
        self.counts.clear();
        if function.layout.len() < thresholds.least_blocks {
            return;
        }
        self.find_spans(function, cfg);
        let long_lived = (0..)
            .zip(&self.spans)
            .filter(|&(_, &(first, last))| last.saturating_sub(first) > thresholds.longest_span);
        self.by_end
            .extend(long_lived.map(|(dword, &(_, last))| (last, dword)));
        let span = |&(last, dword): &(u32, u32)| u64::from(last - self.spans[dword as usize].0);
        if self.by_end.iter().map(span).sum::<u64>()
            <= thresholds.affordable * function.insts().len() as u64
        {
            return self.by_end.clear();
        }
        self.by_end.sort_unstable();
        refill(&mut self.bits, function.dword_count() / 64 + 2, 0);
        refill(&mut self.counts, function.layout.len() + 1, [0; 3]);
        for &(last, dword) in &self.by_end {
            self.bits[dword as usize / 64] |= 1 << (dword % 64);
            let (first, bank) = (
                self.spans[dword as usize].0,
                function.owner(dword).bank() as usize,
            );
            for (block, change) in [(first, 1), (last, -1)] {
                let count = &mut self.counts[block as usize + 1][bank];
                *count = count.wrapping_add_signed(change);
            }
        }
        for block in 1..self.counts.len() {
            self.counts[block] = [0, 1, 2]
                .map(|bank| self.counts[block][bank].wrapping_add(self.counts[block - 1][bank]));
        }
    }

    fn find_spans(&mut self, function: &Function, cfg: &Cfg) {
        refill(&mut self.spans, function.dword_count(), (NO_BLOCK, 0));
        let mut open_headers: [Vec<u32>; 2] = Default::default();
        for (block, &id) in (0..)
            .zip(&function.layout)
            .filter(|&(block, _)| cfg.node(Graph::Wave, block).is_reached())
        {
            let insts = &function.insts()[function.block(id).insts.range()];
            let params = Graph::BOTH
                .into_iter()
                .flat_map(|graph| function.bindings(cfg.node(graph, block).params));
            let results = insts
                .iter()
                .flat_map(|inst| function.defs(inst))
                .filter_map(|def| def.vreg());
            for dword in results
                .chain(params.map(|binding| binding.param))
                .flat_map(VReg::ids)
            {
                self.spans[dword as usize].0 = block;
            }
            for (graph, open) in Graph::BOTH.into_iter().zip(&mut open_headers) {
                while open
                    .pop_if(|&mut header| cfg.node(graph, header).loop_end < block)
                    .is_some()
                {}
                open.extend(cfg.node(graph, block).is_header().then_some(block));
            }
            let edges = Graph::BOTH
                .into_iter()
                .flat_map(|graph| cfg.edges(graph, block));
            let args = edges
                .flat_map(|edge| function.bindings(edge.bindings))
                .map(|binding| &binding.arg);
            for src in insts
                .iter()
                .flat_map(|inst| function.srcs(inst))
                .chain(args)
                .filter_map(|src| src.vreg())
            {
                let (graph, open) = (
                    Graph::of(src.bank()),
                    &open_headers[Graph::of(src.bank()) as usize],
                );
                for (first, last) in &mut self.spans[src.first() as usize..src.ids().end as usize] {
                    let outermost = open.get(open.partition_point(|header| header <= first));
                    *last = outermost
                        .map_or(block, |&header| cfg.node(graph, header).loop_end)
                        .max(*last);
                }
            }
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.by_end.is_empty()
    }

    pub fn contains(&self, dword: u32) -> bool {
        self.bits
            .get(dword as usize / 64)
            .is_some_and(|word| word >> (dword % 64) & 1 != 0)
    }

    /// Whether the dword is long-lived, and comes into the block from an earlier one.
    pub fn enters(&self, dword: u32, block: u32) -> bool {
        self.contains(dword)
            && (self.spans[dword as usize].0 + 1..=self.spans[dword as usize].1).contains(&block)
    }

    #[inline]
    pub fn count_entering(&self, block: u32) -> Counts {
        self.counts.get(block as usize).copied().unwrap_or_default()
    }

    pub fn all(&self) -> impl Iterator<Item = u32> + '_ {
        self.by_end.iter().map(|&(_, dword)| dword)
    }

    pub fn ending_in(&self, block: u32) -> impl Iterator<Item = u32> + '_ {
        let first = self.by_end.partition_point(|&(last, _)| last < block);
        self.by_end[first..]
            .iter()
            .take_while(move |&&(last, _)| last == block)
            .map(|&(_, dword)| dword)
    }
}
