//! Lists of the blocks that lanes are waiting for. They are never changed, so edges share them for free.

use rgcn_isa::mir::Operand;

/// Sorted by the blocks' places in the order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct WaitList(u32);

impl WaitList {
    pub const EMPTY: WaitList = WaitList(u32::MAX);
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub block_index: u32,
    /// Absent if the block restores a saved EXEC.
    pub lanes: Operand,
    pub rest: WaitList,
}

#[derive(Default)]
pub(super) struct WaitLists {
    entries: Vec<Entry>,
    prefix: Vec<(u32, Operand)>,
}

impl WaitLists {
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    pub fn head(&self, list: WaitList) -> Option<Entry> {
        self.entries.get(list.0 as usize).copied()
    }

    pub fn first(&self, list: WaitList) -> Option<u32> {
        self.head(list).map(|entry| entry.block_index)
    }

    pub fn lanes_for(&self, mut list: WaitList, block_index: u32) -> Option<Operand> {
        self.advance_to(&mut list, block_index)
    }

    /// Drops the entries for earlier blocks, and gives the lanes for this one.
    pub fn advance_to(&self, list: &mut WaitList, block_index: u32) -> Option<Operand> {
        while let Some(entry) = self.head(*list).filter(|entry| entry.block_index < block_index) {
            *list = entry.rest;
        }
        self.head(*list).filter(|entry| entry.block_index == block_index).map(|entry| entry.lanes)
    }

    /// Sets an entry aside for [`WaitLists::complete`]. They must come in order.
    pub fn stage(&mut self, block_index: u32, lanes: Operand) {
        self.prefix.push((block_index, lanes));
    }

    /// The entries that were set aside, followed by `rest`.
    pub fn complete(&mut self, mut rest: WaitList) -> WaitList {
        while let Some((block_index, lanes)) = self.prefix.pop() {
            self.entries.push(Entry { block_index, lanes, rest });
            rest = WaitList(self.entries.len() as u32 - 1);
        }
        rest
    }

    /// The list with these lanes for a block, in place of any that it had.
    pub fn with(&mut self, mut list: WaitList, block_index: u32, lanes: Operand) -> WaitList {
        while let Some(entry) = self.head(list).filter(|entry| entry.block_index <= block_index) {
            if entry.block_index < block_index {
                self.stage(entry.block_index, entry.lanes);
            }
            list = entry.rest;
        }
        self.stage(block_index, lanes);
        self.complete(list)
    }
}
