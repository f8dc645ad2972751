//! Which functions call which.

use cranelift_entity::EntityRef;

use crate::{FunctionId, Module, Op, Origin};

/// A function by its index, or [`CallGraph::anywhere`].
pub type Node = usize;

#[derive(Clone, Copy, Debug, Default)]
struct Marks {
    /// Where its callees end.
    end: usize,
    is_seen: bool,
    is_on_path: bool,
    closes_cycle: bool,
}

/// An indirect signature, or a weak export, calls one further node, which calls every function that
/// a pointer may lead to.
#[derive(Clone, Debug, Default)]
pub struct CallGraph {
    nodes: Vec<Marks>,
    callees: Vec<Node>,
    order: Vec<Node>,
    /// The search's nodes, each with how many of its callees have been visited.
    path: Vec<(Node, usize)>,
}

impl CallGraph {
    /// The roots are the kernels, the functions whose addresses are taken, and the exported ones.
    /// `visit` sees the operation of each instruction.
    pub fn compute(&mut self, module: &Module, mut visit: impl FnMut(FunctionId, Op)) {
        self.nodes.clear();
        self.callees.clear();
        for (id, function) in &module.functions {
            for block in function.blocks.keys() {
                for inst in function.insts(block).iter().map(|&value| &function[value]) {
                    visit(id, inst.op);
                    if inst.op.is_call() {
                        self.callees.push(inst.callee().index());
                    }
                }
            }
            self.callees.extend(
                function
                    .may_lead_elsewhere()
                    .then_some(module.functions.len()),
            );
            self.nodes.push(Marks {
                end: self.callees.len(),
                ..Marks::default()
            });
        }
        self.callees.extend(
            module
                .globals
                .values()
                .filter_map(|global| match global.origin {
                    Origin::Code(function) => Some(function.index()),
                    _ => None,
                }),
        );
        let exported = module
            .functions
            .iter()
            .filter(|(_, function)| function.export().is_some());
        self.callees.extend(exported.map(|(id, _)| id.index()));
        self.nodes.push(Marks {
            end: self.callees.len(),
            ..Marks::default()
        });

        self.order.clear();
        for root in module
            .kernels()
            .map(|(id, _)| id.index())
            .chain([module.functions.len()])
        {
            self.enter(root);
            while let Some((node, visited)) = self.path.pop() {
                if let Some(&callee) = self.callees(node).get(visited) {
                    self.path.push((node, visited + 1));
                    self.enter(callee);
                } else {
                    self.nodes[node].is_on_path = false;
                    self.order.push(node);
                }
            }
        }
    }

    fn enter(&mut self, node: Node) {
        let marks = &mut self.nodes[node];
        marks.closes_cycle |= marks.is_on_path;
        if !marks.is_seen {
            (marks.is_seen, marks.is_on_path) = (true, true);
            self.path.push((node, 0));
        }
    }

    /// The node between indirect calls and their callees. It is the last.
    pub fn anywhere(&self) -> Node {
        self.nodes.len() - 1
    }

    /// One for each call.
    pub fn callees(&self, node: Node) -> &[Node] {
        let start = node
            .checked_sub(1)
            .map_or(0, |previous| self.nodes[previous].end);
        &self.callees[start..self.nodes[node].end]
    }

    /// The nodes that the roots reach, each after those of its callees that close no cycle.
    pub fn order(&self) -> &[Node] {
        &self.order
    }

    /// Every cycle has a node for which this holds.
    pub fn closes_cycle(&self, node: Node) -> bool {
        self.nodes[node].closes_cycle
    }

    /// Adds to each node's facts those of all that it reaches. `add` may only move its first
    /// argument one way.
    pub fn gather<T: Copy + PartialEq>(&self, facts: &mut [T], add: impl Fn(&mut T, T)) {
        let edges = self
            .order
            .iter()
            .flat_map(|&node| self.callees(node).iter().map(move |&to| (node, to)));
        settle(facts, edges, add);
    }

    /// Adds to each node's facts those of all that reach it.
    pub fn spread<T: Copy + PartialEq>(&self, facts: &mut [T], add: impl Fn(&mut T, T)) {
        let nodes = self.order.iter().rev();
        settle(
            facts,
            nodes.flat_map(|&node| self.callees(node).iter().map(move |&to| (to, node))),
            add,
        );
    }

    /// A node and all that it reaches.
    pub fn reach(&self, root: Node) -> Vec<Node> {
        let (mut reached, mut is_reached) = (vec![root], vec![false; self.nodes.len()]);
        is_reached[root] = true;
        let mut next = 0;
        while let Some(&node) = reached.get(next) {
            next += 1;
            let callees = self.callees(node).iter();
            reached.extend(
                callees.filter(|&&callee| !std::mem::replace(&mut is_reached[callee], true)),
            );
        }
        reached
    }
}

fn settle<T: Copy + PartialEq>(
    facts: &mut [T],
    edges: impl Iterator<Item = (Node, Node)> + Clone,
    add: impl Fn(&mut T, T),
) {
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (to, from) in edges.clone() {
            let (before, more) = (facts[to], facts[from]);
            add(&mut facts[to], more);
            has_changed |= facts[to] != before;
        }
    }
}
