//! Control flow: visits the blocks in order and keeps EXEC equal to the lanes that are in each.
//!
//! Along each edge of the wave goes the list of blocks that lanes are waiting for, with a mask for
//! each. Wherever the active lanes go, the wave goes on to the earliest block that has any. So a
//! uniform branch stays a branch unless lanes are waiting for a block that it would jump over. A
//! block that may have no lanes is skipped, and any other code can count on EXEC not being zero.
//!
//! An edge that bypasses blocks binds every mask that they change, which can add up to the square
//! of the graph's size. Selection then stops, and the function needs [full
//! linearisation](Linearization::Full).
//!
//! [`arrive`] merges the edges into a block, and [`depart`] makes those out of it.

mod arrive;
mod depart;
mod params;
mod waiting;

use rgcn_ir::EdgeId;
use rgcn_isa::mir::{Binding, BlockId, Operand, VReg};

use crate::analysis::Linearization;
use crate::lowering::Lowering;
use waiting::{WaitList, WaitLists};

/// How many masks the edges may bind before full linearisation is better: for each block, and
/// besides.
const MASKS_FOR_A_BLOCK: usize = 8;
const SPARE_MASKS: usize = 4096;

/// The edges would bind too many masks.
pub(crate) struct TooManyMasks;

/// An edge of the wave whose target has not been reached yet.
#[derive(Clone)]
enum WaveEdge {
    /// From the end of this machine block, whose jump gets its bindings on arrival.
    Jump {
        from: BlockId,
        waiting: WaitList,
        bindings: std::ops::Range<usize>,
        may_be_empty: bool,
    },
    /// One side of a branch, straight to the target's body.
    Direct { waiting: WaitList },
    /// One side of a branch. Its block is made on arrival, since it must lie outside any loop that
    /// it leaves.
    Side {
        block: BlockId,
        waiting: WaitList,
        lanes: Option<EdgeId>,
    },
}

/// What is known of an IR block, by its place in the order.
#[derive(Clone)]
struct BlockState {
    body: BlockId,
    /// The latest edge into it, as a position in [`Control::edges`].
    last_edge: Option<usize>,
    saved_body_lanes: Option<VReg>,
    saved_entry_lanes: Option<VReg>,
    /// For a header, the scalar bindings of the entering edge.
    entry_bindings: std::ops::Range<usize>,
    /// For a header, the lanes waiting at its start.
    waiting_at_start: WaitList,
}

#[derive(Default)]
pub(crate) struct Control {
    blocks: Vec<BlockState>,
    /// Each with the position of the previous edge to the same block.
    edges: Vec<(WaveEdge, Option<usize>)>,
    /// The latest block that any of them leads to.
    furthest: u32,
    lists: WaitLists,
    /// The scalar bindings of edges that are not complete yet.
    held_bindings: Vec<Binding>,
    bindings: Vec<Binding>,
    arrivals: Vec<arrive::Arrival>,
    /// The awaited blocks on which the arrivals disagree.
    differing: Vec<u32>,
    /// The parameters of the join or header at hand, each with the block whose waiting lanes it
    /// holds.
    mask_params: Vec<(u32, VReg)>,
    masks_left: usize,
    /// Under full linearisation, the block that no edge from here may pass.
    stop: Option<u32>,
    /// Blocks that skip to the end of the program.
    ends: Vec<BlockId>,
}

impl Control {
    pub fn run(&mut self, lowering: &mut Lowering) -> Result<(), TooManyMasks> {
        self.furthest = 0;
        self.ends.clear();
        self.held_bindings.clear();
        self.blocks.clear();
        let order = lowering.cfg.order();
        self.masks_left = match lowering.analysis.linearization {
            Linearization::Full => usize::MAX,
            Linearization::Partial => MASKS_FOR_A_BLOCK * order.len() + SPARE_MASKS,
        };
        self.blocks.extend(order.iter().map(|_| BlockState {
            body: lowering.mir.new_block(),
            last_edge: None,
            saved_body_lanes: None,
            saved_entry_lanes: None,
            entry_bindings: 0..0,
            waiting_at_start: WaitList::EMPTY,
        }));
        for &block in &order[1..] {
            lowering.define_params(block);
        }

        lowering.values.invariants.reset(lowering.mir.dword_count());
        for (index, &block) in (0..).zip(order) {
            lowering.values.invariants.leave_loops_before(index);
            let waiting = if index == 0 {
                start_block(lowering, self.blocks[0].body);
                lowering.enter_kernel();
                WaitList::EMPTY
            } else {
                self.arrive(lowering, block, index)?
            };
            if self.furthest <= index
                && waiting == WaitList::EMPTY
                && lowering.cfg.loop_of(block).is_none()
            {
                // Nothing names the earlier edges and lists any more.
                self.edges.clear();
                self.lists.reset(order.len());
            }
            lowering.select_body(block);
            self.stop_at(lowering, index + 1);
            self.depart(lowering, block, index, waiting);
        }
        for end in self.ends.drain(..) {
            start_block(lowering, end);
            lowering.mir.terminate(rgcn_isa::mir::Terminator::End);
        }
        lowering.place_invariant_copies();
        Ok(())
    }

    fn stop_at(&mut self, lowering: &Lowering, index: u32) {
        self.stop = (lowering.analysis.linearization == Linearization::Full).then_some(index);
    }

    /// Where the wave goes if no lane is active, or nowhere if none is left.
    fn next_awaited(&self, waiting: WaitList) -> Option<u32> {
        self.lists
            .first(waiting)
            .map(|first| self.stop.unwrap_or(first))
    }

    /// Where it goes if the active lanes are bound for `to`.
    fn next_towards(&self, waiting: WaitList, to: u32) -> u32 {
        self.stop
            .or_else(|| self.lists.first(waiting))
            .map_or(to, |next| next.min(to))
    }

    fn add_edge(&mut self, to: u32, edge: WaveEdge) {
        let previous = self.blocks[to as usize].last_edge.replace(self.edges.len());
        self.edges.push((edge, previous));
        self.furthest = self.furthest.max(to);
    }

    /// A block that takes a wave with no active lanes to the first block that has some.
    fn skip_target(&mut self, lowering: &mut Lowering, waiting: WaitList) -> BlockId {
        let block = lowering.mir.new_block();
        match self.next_awaited(waiting) {
            Some(next) => self.add_edge(
                next,
                WaveEdge::Side {
                    block,
                    waiting,
                    lanes: None,
                },
            ),
            None => self.ends.push(block),
        }
        block
    }
}

fn start_block(lowering: &mut Lowering, block: BlockId) {
    lowering.values.forget_derived();
    lowering.mir.start_block(block);
}

/// Whether a block's waiting lanes are added to the active ones. Otherwise they replace them.
fn collects_lanes(lowering: &Lowering, index: u32) -> bool {
    let cfg = lowering.cfg;
    let block = cfg.order()[index as usize];
    let mut forward = cfg
        .predecessors(block)
        .iter()
        .filter(|edge| cfg.index(edge.from) < index);
    let leaves_loop = |edge: &EdgeId| {
        cfg.loop_of(edge.from)
            .is_some_and(|id| !cfg.loop_contains(id, block))
    };
    forward.next().is_some_and(leaves_loop) || forward.next().is_some()
}

const NO_LANES: Operand = Operand::imm(0);
