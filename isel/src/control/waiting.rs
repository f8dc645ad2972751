//! Maps from the blocks that lanes are waiting for to their masks. They are never changed, so edges
//! share them.
//!
//! Each is a binary trie over the blocks' places in the order. A change copies one path, and a
//! comparison skips what two maps share, so neither depends on how many blocks are awaited.

use rgcn_isa::mir::Operand;

/// A position among the branches, or at the last level among the masks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct WaitList(u32);

impl WaitList {
    pub const EMPTY: WaitList = WaitList(u32::MAX);
}

#[derive(Default)]
pub(super) struct WaitLists {
    /// No branch has two empty sides.
    branches: Vec<[WaitList; 2]>,
    /// A mask is absent if its block restores a saved EXEC.
    masks: Vec<Operand>,
    levels: u32,
}

impl WaitLists {
    pub fn reset(&mut self, block_count: usize) {
        self.branches.clear();
        self.masks.clear();
        self.levels = block_count.next_power_of_two().ilog2();
    }

    fn sides(&self, list: WaitList) -> [WaitList; 2] {
        self.branches
            .get(list.0 as usize)
            .copied()
            .unwrap_or([WaitList::EMPTY; 2])
    }

    /// The earliest block.
    pub fn first(&self, mut list: WaitList) -> Option<u32> {
        (list != WaitList::EMPTY).then(|| {
            (0..self.levels).fold(0, |block_index, _| {
                let sides = self.sides(list);
                let side = usize::from(sides[0] == WaitList::EMPTY);
                list = sides[side];
                block_index << 1 | side as u32
            })
        })
    }

    pub fn lanes_for(&self, mut list: WaitList, block_index: u32) -> Option<Operand> {
        for level in (0..self.levels).rev() {
            list = self.branches.get(list.0 as usize)?[(block_index >> level & 1) as usize];
        }
        self.masks.get(list.0 as usize).copied()
    }

    /// The map with these lanes for a block, in place of any that it had.
    pub fn with(&mut self, list: WaitList, block_index: u32, lanes: Operand) -> WaitList {
        self.masks.push(lanes);
        self.with_leaf(
            list,
            self.levels,
            block_index,
            WaitList(self.masks.len() as u32 - 1),
        )
    }

    pub fn without(&mut self, list: WaitList, block_index: u32) -> WaitList {
        self.with_leaf(list, self.levels, block_index, WaitList::EMPTY)
    }

    fn with_leaf(
        &mut self,
        list: WaitList,
        levels: u32,
        block_index: u32,
        leaf: WaitList,
    ) -> WaitList {
        let Some(level) = levels.checked_sub(1) else {
            return leaf;
        };
        let (mut sides, side) = (self.sides(list), (block_index >> level & 1) as usize);
        sides[side] = self.with_leaf(sides[side], level, block_index, leaf);
        if sides == [WaitList::EMPTY; 2] {
            return WaitList::EMPTY;
        }
        self.branches.push(sides);
        WaitList(self.branches.len() as u32 - 1)
    }

    /// Appends the blocks for which two maps differ, in order.
    pub fn differences(&self, lists: [WaitList; 2], found: &mut Vec<u32>) {
        self.differences_below(lists, self.levels, 0, found);
    }

    fn differences_below(
        &self,
        [a, b]: [WaitList; 2],
        levels: u32,
        prefix: u32,
        found: &mut Vec<u32>,
    ) {
        if a == b {
            return;
        }
        let Some(level) = levels.checked_sub(1) else {
            return found.extend(
                (self.masks.get(a.0 as usize) != self.masks.get(b.0 as usize)).then_some(prefix),
            );
        };
        for side in 0..2 {
            let pair = [self.sides(a)[side], self.sides(b)[side]];
            self.differences_below(pair, level, prefix << 1 | side as u32, found);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_leaves_the_old_map_and_shows_as_the_only_difference() {
        let mut lists = WaitLists::default();
        lists.reset(100);
        let old = (3..100).step_by(3).fold(WaitList::EMPTY, |list, at| {
            lists.with(list, at, Operand::imm(at))
        });
        let changed = lists.with(old, 60, Operand::imm(0));
        let same_mask = lists.with(changed, 99, Operand::imm(99));
        let new = lists.without(same_mask, 3);
        assert_eq!([old, new].map(|list| lists.first(list)), [Some(3), Some(6)]);
        assert_eq!(
            [old, new].map(|list| lists.lanes_for(list, 60)),
            [60, 0].map(|it| Some(Operand::imm(it)))
        );
        assert_eq!(lists.lanes_for(new, 61), None);
        let mut found = Vec::new();
        lists.differences([old, new], &mut found);
        assert_eq!(found, [3, 60]);
        assert!(
            (6..100)
                .step_by(3)
                .fold(new, |list, at| lists.without(list, at))
                == WaitList::EMPTY
        );
    }
}
