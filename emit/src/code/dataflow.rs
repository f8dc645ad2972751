//! Forward data flow over the wave's edges, to a fixed point.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::step::Node;

/// After this many visits to a node, its state should jump to one that cannot grow much further.
const MAX_EXACT_VISITS: u8 = 8;

/// An analysis that keeps a state for the entry of each node, empty at first, and one current
/// state.
pub(super) trait Analysis {
    /// Takes the node's entry state through its steps. A later visit replaces what an earlier one
    /// decided.
    fn visit(&mut self, node: usize);

    /// Adds the current state to the node's entry state, and says whether that grew.
    fn flow_into(&mut self, node: usize, widen: bool) -> bool;
}

#[derive(Clone, Copy, Default)]
struct Mark {
    is_current: bool,
    visits: u8,
}

#[derive(Default)]
pub(super) struct Solver {
    marks: Vec<Mark>,
    /// The nodes that have been visited and are out of date. They precede all that have not been.
    stale: BinaryHeap<Reverse<usize>>,
}

impl Solver {
    /// Always visits the first node that is out of date, so that a loop settles before what follows
    /// it is seen. Entry states only grow, so this ends even though a cure can shrink the state
    /// after it.
    pub fn solve(&mut self, nodes: &[Node], analysis: &mut impl Analysis) {
        self.marks.clear();
        self.marks.resize(nodes.len(), Mark::default());
        let mut unseen = 0..nodes.len();
        while let Some(index) = self.stale.pop().map(|it| it.0).or_else(|| unseen.next()) {
            let mark = &mut self.marks[index];
            (mark.is_current, mark.visits) = (true, mark.visits.saturating_add(1));
            analysis.visit(index);
            let successors = [nodes[index].taken, nodes[index].next];
            for successor in successors.into_iter().flatten().map(|node| node as usize) {
                let mark = &mut self.marks[successor];
                if analysis.flow_into(successor, mark.visits >= MAX_EXACT_VISITS)
                    && std::mem::take(&mut mark.is_current)
                {
                    self.stale.push(Reverse(successor));
                }
            }
        }
    }
}
