//! Forward data flow over the wave's edges, to a fixed point.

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
}

impl Solver {
    /// Always visits the first node that is out of date, so that a loop settles before what follows
    /// it is seen. Entry states only grow, so this ends even though a cure can shrink the state
    /// after it.
    pub fn solve(&mut self, nodes: &[Node], analysis: &mut impl Analysis) {
        self.marks.clear();
        self.marks.resize(nodes.len(), Mark::default());
        let mut index = 0;
        while let Some(mark) = self.marks.get_mut(index) {
            let mut next = index + 1;
            if !mark.is_current {
                *mark = Mark {
                    is_current: true,
                    visits: mark.visits.saturating_add(1),
                };
                analysis.visit(index);
                for successor in [nodes[index].taken, nodes[index].next]
                    .into_iter()
                    .flatten()
                {
                    let mark = &mut self.marks[successor as usize];
                    if analysis.flow_into(successor as usize, mark.visits >= MAX_EXACT_VISITS) {
                        mark.is_current = false;
                        next = next.min(successor as usize);
                    }
                }
            }
            index = next;
        }
    }
}
