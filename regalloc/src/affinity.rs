//! Gathers the registers that have an affinity for each other into *groups*.
//!
//! A group is as wide as its widest register, and each narrower one lies at a fixed offset within
//! it: the elements of a tuple, the parameters that carry them round a loop, the accumulator that a
//! matrix instruction overwrites. The assignment finds a window for a whole group when it meets the
//! first member. Groups are only advice, so nothing here has to prove that two members are never
//! live together.

use rgcn_gpus::Target;
use rgcn_isa::mir::{Function, VReg};
use rgcn_isa::{Buffers, refill};

use crate::constraints::alignment;
use crate::liveness::{Affinity, Life};
use crate::sets::WorkSet;

const NONE: u32 = u32::MAX;

pub(crate) struct Group {
    /// Its widest register.
    pub root: VReg,
    pub first_cell: u32,
}

/// One dword of a group's window.
#[derive(Clone, Copy)]
pub(crate) struct Cell {
    pub group: u32,
    /// The last position at which a member needs this register without inheriting it from another.
    pub last_claim: u32,
}

#[derive(Clone, Copy)]
struct Node {
    owner: VReg,
    parent: u32,
    /// Where it lies within its parent.
    offset: u8,
    members: u32,
    /// For a root, once the groups are made.
    first_cell: u32,
}

#[derive(Default)]
pub(crate) struct Groups {
    pub list: Vec<Group>,
    pub cells: Vec<Cell>,
    /// For each virtual dword, its cell. Until the groups are made, the node of a register's first
    /// dword.
    cell_of: Vec<u32>,
    nodes: Vec<Node>,
    /// The dwords that take over the register of another member.
    tied: WorkSet,
}

impl Groups {
    pub fn compute(
        &mut self,
        function: &Function,
        affinities: &[Affinity],
        lives: &[Life],
        target: Target,
    ) {
        refill(&mut self.cell_of, function.dword_count(), NONE);
        self.tied.reset(function.dword_count());
        self.nodes.clear();
        self.list.clear();
        self.cells.clear();
        for &Affinity(def, src) in affinities {
            let first = self.locate(function, def);
            if def == src {
                continue;
            }
            let second = self.locate(function, src);
            if self.unite(first, second, target) {
                self.tied.insert(def);
            }
        }
        self.make_groups(lives);
    }

    pub fn done_with_scratch(&mut self, buffers: Buffers) {
        buffers.done_with(&mut self.nodes);
    }

    /// The group of a dword, and its offset there.
    #[inline]
    pub fn member(&self, dword: u32) -> Option<(usize, u8)> {
        let cell = self.cell_of[dword as usize];
        let group = self.cells.get(cell as usize)?.group as usize;
        Some((group, (cell - self.list[group].first_cell) as u8))
    }

    /// The root of a run's tree, and the run's offset within it.
    #[inline(always)]
    fn locate(&mut self, function: &Function, run: VReg) -> (u32, u8) {
        let owner = function.owner(run.first());
        let node = &mut self.cell_of[owner.first() as usize];
        if *node == NONE {
            *node = self.nodes.len() as u32;
            self.nodes.push(Node {
                owner,
                parent: *node,
                offset: 0,
                members: 1,
                first_cell: NONE,
            });
        }
        let node = *node;
        let (root, offset) = self.root_of(node);
        (root, offset + (run.first() - owner.first()) as u8)
    }

    /// Trees stay shallow: a root goes under a wider one, or under one as wide with more members.
    fn root_of(&self, mut node: u32) -> (u32, u8) {
        let mut offset = 0;
        while self.nodes[node as usize].parent != node {
            offset += self.nodes[node as usize].offset;
            node = self.nodes[node as usize].parent;
        }
        (node, offset)
    }

    /// Makes two places in two trees coincide, if one tree then lies within the other.
    fn unite(&mut self, first: (u32, u8), second: (u32, u8), target: Target) -> bool {
        if first.0 == second.0 {
            return first.1 == second.1;
        }
        let rank = |node: u32| {
            (
                self.nodes[node as usize].owner.dwords(),
                self.nodes[node as usize].members,
            )
        };
        let (outer, inner) = if rank(first.0) >= rank(second.0) {
            (first, second)
        } else {
            (second, first)
        };
        let Some(offset) = outer.1.checked_sub(inner.1) else {
            return false;
        };
        let Node { owner, members, .. } = self.nodes[inner.0 as usize];
        let fits = offset + owner.dwords() <= self.nodes[outer.0 as usize].owner.dwords()
            && offset % alignment(owner.bank(), owner.dwords(), target) == 0;
        if fits {
            let node = &mut self.nodes[inner.0 as usize];
            (node.parent, node.offset) = (outer.0, offset);
            self.nodes[outer.0 as usize].members += members;
        }
        fits
    }

    fn make_groups(&mut self, lives: &[Life]) {
        for (index, node) in self.nodes.iter_mut().enumerate() {
            if node.parent == index as u32 {
                node.first_cell = self.cells.len() as u32;
                let cell = Cell {
                    group: self.list.len() as u32,
                    last_claim: 0,
                };
                self.cells
                    .extend(std::iter::repeat_n(cell, node.owner.dwords().into()));
                self.list.push(Group {
                    root: node.owner,
                    first_cell: node.first_cell,
                });
            }
        }
        for index in 0..self.nodes.len() {
            let (root, offset) = self.root_of(index as u32);
            let first_cell = self.nodes[root as usize].first_cell + u32::from(offset);
            for (cell, dword) in (first_cell..).zip(self.nodes[index].owner.ids()) {
                self.cell_of[dword as usize] = cell;
                if !self.tied.contains(dword) {
                    let last_claim = &mut self.cells[cell as usize].last_claim;
                    *last_claim = lives[dword as usize].def.max(*last_claim);
                }
            }
        }
    }
}
