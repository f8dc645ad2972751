//! How many registers are needed at each step, in each block and in each loop.

use rgcn_isa::mir::Bank;
use rgcn_isa::{lengthen, refill, renew};

use crate::Code;
use crate::cfg::{Cfg, Graph, NO_BLOCK};
use crate::sets::WorkSet;
use crate::steps::Step;

/// A number of registers for each [`Bank`].
pub(crate) type Counts = [u32; 3];

#[inline]
pub(crate) fn max_counts(a: Counts, b: Counts) -> Counts {
    [a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2])]
}

#[derive(Default)]
pub(crate) struct Demand {
    /// For each bank and position, the registers that are in use ahead of that step or during it.
    /// The list scheduler leaves this stale.
    pub pressure: [Vec<u32>; 3],
    /// The most values that are live at once.
    pub peak: Counts,
    /// For each block, how many values are live at its start.
    pub at_start: Vec<Counts>,
    pub block_peaks: Vec<Counts>,
    /// For each header, the peak of its loop, in the banks of the graph that it is a header of.
    pub loop_peaks: Vec<Counts>,
    live: WorkSet,
}

impl Demand {
    pub fn compute(&mut self, code: Code) {
        let blocks = code.liveness.blocks.len();
        self.live.reset(code.function.dword_count());
        renew(&mut self.at_start, blocks);
        for block in 0..blocks as u32 {
            let counts = self.count_live_in(code, block);
            self.at_start.push(counts);
        }
        self.follow_steps(code);
    }

    /// Computes all that depends on the order within blocks.
    pub fn follow_steps(&mut self, code: Code) {
        let Code { cfg, liveness, .. } = code;
        self.pressure
            .iter_mut()
            .for_each(|pressure| lengthen(pressure, liveness.steps.len()));
        renew(&mut self.block_peaks, liveness.blocks.len());
        self.peak = [0; 3];
        for (span, &at_start) in liveness.blocks.iter().zip(&self.at_start) {
            let mut peak = at_start;
            let steps = &liveness.steps[span.range()];
            let [sgprs, vgprs, agprs] = self
                .pressure
                .each_mut()
                .map(|pressure| &mut pressure[span.range()]);
            peak[0] = follow(steps, Bank::Sgpr, peak[0], sgprs);
            peak[1] = follow(steps, Bank::Vgpr, peak[1], vgprs);
            if code.target.addressable_agprs() > 0 {
                peak[2] = follow(steps, Bank::Agpr, peak[2], agprs);
            } else {
                agprs.fill(0);
            }
            self.block_peaks.push(peak);
            self.peak = max_counts(self.peak, peak);
        }
        if cfg.has_loops() {
            self.find_loop_peaks(cfg);
        }
    }

    fn count_live_in(&mut self, code: Code, block: u32) -> Counts {
        let mut counts = [0; 3];
        for graph in Graph::BOTH
            .into_iter()
            .filter(|&graph| code.cfg.node(graph, block).is_reached())
        {
            let long_lived = code.liveness.long_lived.count_entering(block);
            graph
                .banks()
                .iter()
                .for_each(|&bank| counts[bank as usize] = long_lived[bank as usize]);
            let has_agprs = graph == Graph::Lane && code.target.addressable_agprs() > 0;
            if let Some(count) = code
                .liveness
                .count_live_in(code.cfg, graph, block)
                .filter(|_| !has_agprs)
            {
                counts[graph.banks()[0] as usize] += count;
                continue;
            }
            code.liveness
                .add_live_in(code.cfg, graph, block, &mut self.live);
            let agprs = if has_agprs {
                self.live.count_common(&code.liveness.agprs)
            } else {
                0
            };
            counts[graph.banks()[0] as usize] += self.live.len() - agprs;
            counts[Bank::Agpr as usize] += agprs;
            self.live.clear();
        }
        counts
    }

    fn find_loop_peaks(&mut self, cfg: &Cfg) {
        refill(&mut self.loop_peaks, self.block_peaks.len(), [0; 3]);
        for graph in Graph::BOTH {
            for block in (0..self.block_peaks.len()).rev() {
                let node = cfg.node(graph, block as u32);
                if node.header == NO_BLOCK {
                    continue;
                }
                for &bank in graph.banks() {
                    let bank = bank as usize;
                    let peak = self.block_peaks[block][bank]
                        .max(self.loop_peaks[node.header as usize][bank]);
                    self.loop_peaks[node.header as usize][bank] = peak;
                    if let Some(outer) = self.loop_peaks.get_mut(node.outer_header as usize) {
                        outer[bank] = outer[bank].max(peak);
                    }
                }
            }
        }
    }
}

/// Writes the pressure of a bank at each step of a block, and returns its peak.
#[inline(always)]
fn follow(steps: &[Step], bank: Bank, mut live: u32, pressure: &mut [u32]) -> u32 {
    let mut peak = live;
    for (step, during) in steps.iter().zip(pressure) {
        *during = live + u32::from(step.peak_growth[bank as usize]);
        peak = peak.max(*during);
        // What is undefined on every path here dies without having been counted.
        live = (live as i32 + step.growth[bank as usize]).max(0) as u32;
    }
    peak
}
