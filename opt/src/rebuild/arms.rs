//! If-conversion: removes the short arms of branches whose edges meet.
//!
//! An arm is a block of the output that only one edge of a branch leads to. One that any lane may
//! run joins the branch's block, and then selects or one combined test do what two edges did.

use cranelift_entity::EntityRef;
use rgcn_ir::{Block, BlockData, EdgeId, Flags, Function, Inst, Op, Terminator, Value};

use super::Walk;
use super::edges::{WaitingEdge, unconnected};

/// The most instructions, selects included, that replace a branch. A divergent branch costs about
/// half as many.
const MAX_SPECULATED: usize = 12;
/// The same for a uniform branch, where the join stays for other edges.
const MAX_FOR_UNIFORM: usize = 1;
/// The most instructions that run ahead of their test so that two tests become one.
const MAX_BETWEEN_TESTS: usize = 8;
/// How far back an edge that still waits is looked for.
const RECENT_EDGES: usize = 8;

/// About how many instructions it becomes.
fn length(function: &Function, inst: Inst) -> usize {
    use Op::*;
    match inst.op {
        UDiv | SDiv | URem | SRem if function[inst.args[1]].op == Const => 3,
        UDiv | SDiv | URem | SRem | FRem => 20,
        FDiv | Sqrt | Exp | Exp10 | Log | Log10 if !inst.flags.contains(Flags::APPROXIMATE) => 10,
        _ => 1,
    }
}

impl Walk<'_> {
    /// Makes the edges in `joined` fewer or shorter. Those that enter or leave a loop stay.
    pub(super) fn reduce_arms(&mut self, join: Block) {
        let cfg = self.source.cfg;
        let is_near = |edge: &WaitingEdge| cfg.loop_of(edge.origin) == cfg.loop_of(join);
        // The edges from `last` on are done. Inner branches have the later edges.
        let mut last = self.tables.joined.len() - 1;
        for index in (0..last).rev() {
            let pair = [index, last].map(|index| self.tables.joined[index]);
            // The last two edges of all are left to go on in the branch's own block.
            let is_all = index == 0 && last + 1 == self.tables.joined.len();
            let next = self.tables.joined.get(last + 1);
            let has_twin = next.is_some_and(|next| next.id.from == pair[1].id.from);
            let merged = match pair.iter().all(is_near) {
                true if !has_twin && self.merge_tests(pair) => Some(pair[0]),
                true if !is_all => self.merge_by_selects(pair),
                _ => None,
            };
            last -= usize::from(merged.is_none());
            self.tables.joined[last] = merged.unwrap_or(pair[0]);
        }
        self.tables.joined.drain(..last);
        for index in 0..self.tables.joined.len() {
            let edge = self.tables.joined[index];
            if let Some(entry) = self.entry_of_empty_arm(edge).filter(is_near) {
                self.folder.function.blocks[edge.id.from] = BlockData::default();
                let edge = &mut self.tables.joined[index];
                (edge.id, edge.origin, edge.scope) = (entry.id, entry.origin, entry.scope);
            }
        }
    }

    /// A branch's edge can give the values itself. Setting them in an arm that follows the other
    /// would first have to wait for the other's loads into the same registers.
    fn entry_of_empty_arm(&self, edge: WaitingEdge) -> Option<WaitingEdge> {
        let entry = (*self.tables.only_edges.get(edge.id.from.index())?)?;
        let is_empty = self.folder.function.insts(edge.id.from).is_empty();
        let joined = &self.tables.joined;
        (is_empty
            && self.is_jump(edge.id)
            && joined.len() <= RECENT_EDGES
            && joined.iter().all(|other| other.id.from != entry.id.from))
        .then_some(entry)
    }

    /// The edge that leads to an arm which any lane may run, and what running it costs.
    fn harmless_arm(&self, arm: Block) -> Option<(WaitingEdge, usize)> {
        let entry = (*self.tables.only_edges.get(arm.index())?)?;
        let function = &*self.folder.function;
        let cost = |&value: &Value| match function[value] {
            inst if inst.op.is_pure() => Some(length(function, inst)),
            _ => self.is_harmless_load(value).then_some(1),
        };
        let insts = Some(function.insts(arm)).filter(|insts| insts.len() <= MAX_SPECULATED)?;
        Some((entry, insts.iter().map(cost).sum::<Option<_>>()?))
    }

    /// Appends an arm's instructions to the current block.
    fn speculate(&mut self, arm: Block) {
        for index in 0..self.folder.function.insts(arm).len() {
            let value = self.folder.function.insts(arm)[index];
            self.folder.adopt(value);
        }
        self.folder.function.blocks[arm] = BlockData::default();
    }

    /// Builds at the end of the block that an edge leaves, which need not dominate the one being
    /// entered.
    fn build_before<T>(&mut self, edge: WaitingEdge, build: impl FnOnce(&mut Self) -> T) -> T {
        self.folder.block = edge.id.from;
        let outer = std::mem::replace(&mut self.folder.scope, edge.scope);
        let result = build(self);
        self.folder.scope = outer;
        result
    }

    /// `a && b` or `a || b`: if the edges give the same values, from a branch and from another that
    /// ends its arm, lets the first edge serve both.
    fn merge_tests(&mut self, [outer, inner]: [WaitingEdge; 2]) -> bool {
        let (head, arm) = (outer.id.from, inner.id.from);
        let function = &*self.folder.function;
        let (
            &Terminator::Branch { cond: a, mut edges },
            &Terminator::Branch {
                cond: b,
                edges: arm_edges,
            },
        ) = (function.terminator(head), function.terminator(arm))
        else {
            return false;
        };
        let [kept, moved] = [outer.id, inner.id].map(|id| EdgeId {
            index: id.index ^ 1,
            ..id
        });
        if self
            .harmless_arm(arm)
            .is_none_or(|(entry, cost)| entry.id != kept || cost > MAX_BETWEEN_TESTS)
            || self.args_of(outer) != self.args_of(inner)
        {
            return false;
        }
        let onward = arm_edges[moved.index as usize];
        let Some(record) = self.record_of(moved, onward.to) else {
            return false;
        };
        (record.id, record.origin, record.scope) = (kept, outer.origin, outer.scope);
        edges[kept.index as usize] = onward;
        self.build_before(outer, |walk| {
            walk.speculate(arm);
            let b = match kept.index == moved.index {
                true => b,
                false => walk.folder.not(b),
            };
            let op = if kept.index == 0 { Op::And } else { Op::Or };
            let cond = walk.folder.binary(op, a, b);
            walk.terminate(Terminator::Branch { cond, edges });
        });
        true
    }

    /// The only note that the walk has of an edge, if that waits or leads to an arm.
    fn record_of(&mut self, id: EdgeId, to: Block) -> Option<&mut WaitingEdge> {
        if to == unconnected().to {
            let mut recent = self.tables.edges.iter_mut().rev().take(RECENT_EDGES);
            return recent.find(|edge| edge.id == id);
        }
        self.tables.only_edges.get_mut(to.index())?.as_mut()
    }

    /// One edge for two that [`Self::join_by_selects`] joins.
    fn merge_by_selects(&mut self, edges: [WaitingEdge; 2]) -> Option<WaitingEdge> {
        let (entry, _) = self.way_to(edges[0])?;
        self.build_before(entry, |walk| {
            walk.join_by_selects(edges, true).then(|| {
                walk.terminate(Terminator::Jump(unconnected()));
                walk.leaving_edge(entry.origin, 0)
            })
        })
    }

    /// The edge of a branch that this edge is or continues, and the cost of the arm between them.
    fn way_to(&self, edge: WaitingEdge) -> Option<(WaitingEdge, usize)> {
        match self.is_jump(edge.id) {
            true => self.harmless_arm(edge.id.from),
            false => Some((edge, 0)),
        }
    }

    /// If two edges end the short arms of one branch, runs both arms and selects their values into
    /// `carried`.
    pub(super) fn join_by_selects(
        &mut self,
        mut edges: [WaitingEdge; 2],
        has_others: bool,
    ) -> bool {
        let [Some(first), Some(second)] = edges.map(|edge| self.way_to(edge)) else {
            return false;
        };
        let head = first.0.id.from;
        let Terminator::Branch { cond, .. } = *self.folder.function.terminator(head) else {
            return false;
        };
        let selects = self
            .args_of(edges[0])
            .iter()
            .zip(self.args_of(edges[1]))
            .filter(|(a, b)| a != b);
        let cost = first.1
            + second.1
            + selects
                .map(|(&a, _)| self.folder.ty(a).dwords() as usize)
                .sum::<usize>();
        let most = match has_others && self.folder.known(cond).is_uniform {
            true => MAX_FOR_UNIFORM,
            false => MAX_SPECULATED,
        };
        if second.0.id.from != head || cost > most {
            return false;
        }
        let arms = edges.iter().map(|edge| edge.id.from);
        arms.filter(|&arm| arm != head)
            .for_each(|arm| self.speculate(arm));
        if first.0.id.index != 0 {
            edges.swap(0, 1);
        }
        self.folder.block = head;
        self.tables.carried.clear();
        for place in 0..self.args_of(edges[0]).len() {
            let [if_set, if_clear] = edges.map(|edge| self.args_of(edge)[place]);
            let chosen = self.folder.select(cond, if_set, if_clear);
            self.tables.carried.push(chosen);
        }
        true
    }
}
