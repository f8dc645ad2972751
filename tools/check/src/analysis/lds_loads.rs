//! Reads of LDS that come before any load into it can have arrived.
//!
//! With double buffering a read is right while other loads are in flight, and only addresses tell
//! the buffers apart. So this reports a read only if it has nothing else to read: a load into LDS
//! is in flight, and on no path has one been waited for or anything been stored.

use std::collections::{BTreeMap, BTreeSet};

use rgcn_gpus::Target;
use rgcn_isa::{Format, MemoryKind, Opcode};

use super::graph::Graph;
use crate::Rule;
use crate::hazards::Hazard;
use crate::waits::Facts;

/// No wait names a larger count.
const SATURATED: u8 = 63;

/// What LDS may hold. The greater of two states stands for both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Empty,
    /// The first load, and the most operations that have followed it on its counter.
    Loading {
        younger: u8,
        address: u64,
    },
    Filled,
}

/// Whether it may put something in LDS at once. A callee may be in another file.
fn may_store(opcode: Opcode) -> bool {
    let writes = matches!(
        opcode.memory(),
        Some(MemoryKind::Store | MemoryKind::Atomic)
    );
    writes && matches!(opcode.format(), Format::Ds | Format::Flat) || opcode == Opcode::SSwappcB64
}

impl State {
    fn after(self, opcode: Opcode, facts: &Facts, at: u64) -> State {
        match self {
            _ if may_store(opcode) => State::Filled,
            State::Empty if opcode.loads_to_lds() => State::Loading {
                younger: 0,
                address: at,
            },
            State::Loading { younger, .. }
                if facts.loads_left().is_some_and(|left| left <= younger) =>
            {
                State::Filled
            }
            State::Loading { younger, address } if facts.counts_as_load() => State::Loading {
                younger: SATURATED.min(younger + 1),
                address,
            },
            _ => self,
        }
    }
}

/// The first such read in the kernel at `entry`.
pub(super) fn early_read(graph: &Graph, entry: u64, target: Target) -> Option<(u64, Hazard)> {
    let opcode_at = |address: &u64| graph.nodes[address].inst.opcode;
    if !graph
        .nodes
        .values()
        .any(|node| node.inst.opcode.loads_to_lds())
    {
        return None;
    }
    let mut states = BTreeMap::from([(entry, State::Empty)]);
    let mut worklist = BTreeSet::from([entry]);
    while let Some(address) = worklist.pop_first() {
        let Some(node) = graph.nodes.get(&address) else {
            continue;
        };
        let state =
            states[&address].after(node.inst.opcode, &Facts::of(&node.inst, target), address);
        for &successor in &node.successors {
            if states.get(&successor).is_none_or(|&known| known < state) {
                states.insert(successor, state);
                worklist.insert(successor);
            }
        }
    }
    let (read, load) = graph.nodes.keys().find_map(|address| {
        let opcode = opcode_at(address);
        let reads = opcode.format() == Format::Ds && opcode.memory() == Some(MemoryKind::Load);
        match states.get(address)? {
            &State::Loading { address: load, .. } if reads => Some((*address, load)),
            _ => None,
        }
    })?;
    // A writer on no path through the read may be the job of other waves.
    let on_its_paths = on_paths_through(graph, read);
    let mut elsewhere = graph
        .nodes
        .keys()
        .filter(|address| !on_its_paths.contains(address))
        .map(opcode_at);
    let hazard = Hazard {
        cause: u32::try_from(load).ok(),
        ..Hazard::new(Rule::LdsBeforeWait, None)
    };
    (!elsewhere.any(|opcode| may_store(opcode) || opcode.loads_to_lds())).then_some((read, hazard))
}

/// The instructions that can run before or after one.
fn on_paths_through(graph: &Graph, address: u64) -> BTreeSet<u64> {
    let edges = (graph.nodes.iter())
        .flat_map(|(&from, node)| node.successors.iter().map(move |&to| (from, to)));
    let reach = |edges: BTreeSet<(u64, u64)>| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![address]);
        while let Some(from) = pending.pop() {
            if reached.insert(from) {
                pending.extend(edges.range((from, 0)..=(from, u64::MAX)).map(|edge| edge.1));
            }
        }
        reached
    };
    &reach(edges.clone().collect()) | &reach(edges.map(|(from, to)| (to, from)).collect())
}
