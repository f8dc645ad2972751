//! The dependences within a *region*: a stretch of steps that holds no pinned instruction.
//!
//! The steps from a write of SCC to its last reader are *glued*: a scheduler issues them together.
//! So the first of them has the dependences of all, and SCC needs none of its own.

use hashbrown::HashMap;
use rgcn_isa::mir::{AliasSet, Bank, Op, Order, Span};
use rgcn_isa::program::Pending;

use super::{each_read, inst_at, traits_at};
use crate::Code;
use crate::steps::{Step, Traits};

pub(super) const NONE: u32 = u32::MAX;
/// Accesses to further sets of objects count as going anywhere.
const MAX_ALIAS_SETS: usize = 12;

/// Something other than a virtual register that orders instructions: its readers may change places,
/// but may not cross a writer.
#[derive(Default)]
struct Resource {
    writer: Option<u32>,
    readers: Vec<u32>,
    /// A write to an overlapping resource, which follows the readers that it took off the list.
    guard: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct Link {
    pub succ: u32,
    /// Whether the successor needs the result, and not just a later turn.
    pub awaits: bool,
    next: u32,
}

#[derive(Clone, Copy)]
pub(super) struct Node {
    first_link: u32,
    /// How many links lead to it. A scheduler may count them down.
    pub preds: u32,
}

#[derive(Default)]
struct Graph {
    nodes: Vec<Node>,
    links: Vec<Link>,
    /// The first of the glued nodes that the last is among.
    head: u32,
}

impl Graph {
    #[inline(always)]
    fn link(&mut self, pred: u32, awaits: bool) {
        if pred >= self.head {
            return;
        }
        let first_link = &mut self.nodes[pred as usize].first_link;
        match self.links.get_mut(*first_link as usize) {
            Some(link) if link.succ == self.head => link.awaits |= awaits,
            _ => {
                let next = std::mem::replace(first_link, self.links.len() as u32);
                let succ = self.head;
                self.links.push(Link { succ, awaits, next });
                self.nodes[succ as usize].preds += 1;
            }
        }
    }

    /// Orders the last node after the accesses to a resource that it may not pass.
    #[inline]
    fn follow(&mut self, resource: &mut Resource, writes: bool, awaits: impl Fn(u32) -> bool) {
        if let Some(writer) = resource.writer {
            self.link(writer, awaits(writer));
        }
        if writes {
            if let Some(guard) = resource.guard {
                self.link(guard, false);
            }
            for reader in resource.readers.drain(..) {
                self.link(reader, awaits(reader));
                resource.guard = Some(self.nodes.len() as u32 - 1);
            }
        }
    }

    fn enter(&self, resource: &mut Resource, writes: bool) {
        let node = self.nodes.len() as u32 - 1;
        if writes {
            (resource.writer, resource.guard) = (Some(node), None);
        } else {
            resource.readers.push(node);
        }
    }
}

/// Nodes are numbered from zero in the present order, so every link goes to a higher number.
#[derive(Default)]
pub(super) struct Dag {
    graph: Graph,
    start: u32,
    /// Each set of objects that has been met has the resource at its index.
    sets: Vec<AliasSet>,
    memory: [Resource; MAX_ALIAS_SETS + 1],
    physical: Resource,
    slots: HashMap<u16, Resource>,
    /// Two values that overlap would take turns in a fixed register.
    last_fixed: Option<u32>,
}

impl Dag {
    pub fn start(&mut self, region: Span) {
        self.graph.nodes.clear();
        self.graph.links.clear();
        let used = self.memory[..self.sets.len()].iter_mut();
        for resource in used.chain([&mut self.physical]) {
            (resource.writer, resource.guard) = (None, None);
            resource.readers.clear();
        }
        self.sets.clear();
        self.slots.clear();
        (self.start, self.last_fixed) = (region.start, None);
    }

    /// Adds the next step, and visits what it reads as [`each_read`] does.
    #[inline(always)]
    pub fn add(&mut self, code: Code, position: u32, mut visit: impl FnMut(usize, Bank, bool)) {
        let (node, traits) = (position - self.start, traits_at(code, position));
        self.graph.nodes.push(Node {
            first_link: NONE,
            preds: 0,
        });
        if !traits.contains(Traits::SCC_IS_LIVE_BEFORE) {
            self.graph.head = node;
        }
        let mut previous = NONE;
        each_read(code, position, |value, bank, dies| {
            let def = code.liveness.lives[value].def;
            if std::mem::replace(&mut previous, def) != def {
                self.graph.link(def.wrapping_sub(self.start), true);
            }
            visit(value, bank, dies);
        });
        if traits.intersects(Traits::ORDERED) {
            self.order_by_resources(code, position, traits);
        }
    }

    /// Keeps the last node behind an earlier one.
    pub fn keep_behind(&mut self, pred: u32) {
        self.graph.link(pred, false);
    }

    #[inline]
    pub fn node(&mut self, node: u32) -> &mut Node {
        &mut self.graph.nodes[node as usize]
    }

    #[inline]
    pub fn succs(&self, node: u32) -> impl Iterator<Item = Link> + '_ {
        let link = |index: u32| self.graph.links.get(index as usize).copied();
        let first = link(self.graph.nodes[node as usize].first_link);
        std::iter::successors(first, move |this| link(this.next))
    }

    /// Visits the links out of a node that has been issued, each with whether it was the last that
    /// its successor waited for.
    #[inline(always)]
    pub fn release(&mut self, node: u32, mut visit: impl FnMut(Link, bool)) {
        let mut index = self.graph.nodes[node as usize].first_link;
        while let Some(&link) = self.graph.links.get(index as usize) {
            let preds = &mut self.graph.nodes[link.succ as usize].preds;
            *preds -= 1;
            visit(link, *preds == 0);
            index = link.next;
        }
    }

    fn order_by_resources(&mut self, code: Code, position: u32, traits: Traits) {
        let (inst, graph) = (inst_at(code, position), &mut self.graph);
        if traits.intersects(Traits::READS_PHYSICAL | Traits::WRITES_PHYSICAL) {
            let writes = traits.contains(Traits::WRITES_PHYSICAL);
            graph.follow(&mut self.physical, writes, |_| false);
            graph.enter(&mut self.physical, writes);
        }
        if traits.intersects(Traits::HAS_FIXED_OPERAND | Traits::FEEDS_FIXED_OPERAND)
            && let Some(previous) = self.last_fixed.replace(position - self.start)
        {
            graph.link(previous, false);
        }
        let (mut accessed, writes) = match inst.order {
            Order::Free => return,
            Order::Spill(slot) | Order::Reload(slot) => {
                let (slot, writes) = (
                    self.slots.entry(slot).or_default(),
                    inst.order == Order::Spill(slot),
                );
                graph.follow(slot, writes, |_| false);
                return graph.enter(slot, writes);
            }
            Order::Read(set) => (set, false),
            Order::Write(set) => (set, true),
            Order::Ordered | Order::Fixed => (AliasSet::ALL, true),
        };
        if self.sets.len() >= MAX_ALIAS_SETS && !self.sets.contains(&accessed) {
            accessed = AliasSet::ALL;
        }
        let mut awaited = Traits::empty();
        if let Op::Wait(pending) = inst.op {
            awaited.set(Traits::DS, pending.intersects(Pending::LDS));
            awaited.set(Traits::VMEM, pending.intersects(Pending::LOADS));
        }
        let awaits = |pred| traits_at(code, self.start + pred).intersects(awaited);
        let mut own = self.sets.len();
        for (index, (&set, resource)) in self.sets.iter().zip(&mut self.memory).enumerate() {
            if set.intersects(accessed) {
                graph.follow(resource, writes, awaits);
            }
            own = if set == accessed { index } else { own };
        }
        if own == self.sets.len() {
            self.sets.push(accessed);
        }
        graph.enter(&mut self.memory[own], writes);
    }
}

/// The next region among the positions in `rest`, which then starts after it.
pub(super) fn next_region(steps: &[Step], rest: &mut Span) -> Option<Span> {
    let has = |position: u32, traits| steps[position as usize].traits.intersects(traits);
    let start = (rest.start..rest.end)
        .find(|&position| !has(position, Traits::PINNED | Traits::SCC_IS_LIVE_BEFORE))?;
    // Every block ends with an exit, which is pinned.
    rest.start = (start..rest.end).find(|&position| has(position, Traits::PINNED))?;
    let is_unglued = |&position: &u32| !has(position, Traits::SCC_IS_LIVE_BEFORE);
    let end = (start..=rest.start).rev().find(is_unglued)?;
    Some(Span { start, end })
}
