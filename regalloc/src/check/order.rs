//! Verifies that removing and moving the instructions of a block has kept what they see of each
//! other.

use hashbrown::HashMap;

use rgcn_isa::mir::{Block, Op, Order};

use super::Verdict;
use super::effects::{has_effects, is_pinned, reads_m0, reads_scc, writes_physical, writes_scc};
use crate::Code;

/// The last instruction to write each of the things that an instruction depends on without a
/// virtual register.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct View {
    pinned: Option<u32>,
    scc: Option<u32>,
    physical: Option<u32>,
    /// For each bit of an alias set.
    memory: [Option<u32>; 16],
    slot: Option<u32>,
}

const TERMINATOR: u32 = u32::MAX;

pub(super) fn check(code: Code, block: &Block, emitted: impl Iterator<Item = u32>) -> Verdict {
    let function = code.function;
    let before = views(code, block, block.insts.start..block.insts.end);
    let after = views(code, block, emitted);
    if after.keys().any(|inst| !before.contains_key(inst)) {
        return Err("an instruction has come from another block".into());
    }
    if before[&TERMINATOR] != after[&TERMINATOR] {
        return Err("the branch reads another instruction's SCC".into());
    }
    for (index, inst) in (block.insts.start..).zip(&function.insts()[block.insts.range()]) {
        let is_right = match after.get(&index) {
            Some(view) => *view == before[&index],
            None => inst.op == Op::Copy || !has_effects(function, inst),
        };
        if !is_right {
            return Err(format!(
                "`{}` is missing or out of order",
                function.display_inst(inst)
            ));
        }
    }
    Ok(())
}

fn views(code: Code, block: &Block, insts: impl Iterator<Item = u32>) -> HashMap<u32, View> {
    let (function, mut views, mut last) = (code.function, HashMap::new(), View::default());
    let mut slots = HashMap::new();
    for index in insts {
        let inst = &function.insts()[index as usize];
        let (accessed, writes_memory) = match inst.order {
            Order::Free | Order::Spill(_) | Order::Reload(_) => (0, false),
            Order::Read(set) => (set.bits(), false),
            Order::Write(set) => (set.bits(), true),
            Order::Ordered | Order::Fixed => (u16::MAX, true),
        };
        let is_accessed = |bit: usize| accessed >> bit & 1 != 0;
        let uses_physical =
            reads_m0(function, inst, code.target) || writes_physical(function, inst);
        let view = View {
            pinned: last.pinned,
            scc: last.scc.filter(|_| reads_scc(function, inst)),
            physical: last.physical.filter(|_| uses_physical),
            memory: std::array::from_fn(|bit| last.memory[bit].filter(|_| is_accessed(bit))),
            slot: match inst.order {
                Order::Spill(slot) => slots.insert(slot, index),
                Order::Reload(slot) => slots.get(&slot).copied(),
                _ => None,
            },
        };
        views.insert(index, view);
        let note = |writes: bool, writer: &mut Option<u32>| {
            *writer = if writes { Some(index) } else { *writer }
        };
        note(is_pinned(function, inst), &mut last.pinned);
        note(writes_scc(inst), &mut last.scc);
        note(writes_physical(function, inst), &mut last.physical);
        (0..16).for_each(|bit| note(writes_memory && is_accessed(bit), &mut last.memory[bit]));
    }
    views.insert(
        TERMINATOR,
        View {
            scc: last.scc.filter(|_| block.terminator.reads_scc()),
            ..View::default()
        },
    );
    views
}
