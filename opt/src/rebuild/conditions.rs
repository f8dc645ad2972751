//! Remembers the branches that lead to the current block, so that a test is not made twice.

use rgcn_ir::{Op, Value};

use super::Walk;

/// How many conditions are remembered, and how deeply one is taken apart.
const MAX_ASSUMPTIONS: usize = 8;
const MAX_DEPTH: u32 = 2;

impl Walk<'_> {
    /// Notes what a condition of the output is in the current scope.
    pub(super) fn assume(&mut self, cond: Value, holds: bool) {
        let assumptions = &mut self.tables.assumptions;
        while assumptions
            .pop_if(|last| !self.folder.is_open(last.0))
            .is_some()
        {}
        self.assume_parts(cond, holds, 0);
    }

    fn assume_parts(&mut self, cond: Value, holds: bool, depth: u32) {
        self.tables
            .assumptions
            .push((self.folder.scope, cond, holds));
        let inst = self.folder.inst(cond);
        if inst.op == if holds { Op::And } else { Op::Or } && depth < MAX_DEPTH {
            for &part in &inst.args[..2] {
                self.assume_parts(part, holds, depth + 1);
            }
        }
    }

    pub(super) fn assumed(&self, cond: Value) -> Option<bool> {
        let latest = self.tables.assumptions.iter().rev().take(MAX_ASSUMPTIONS);
        latest
            .filter(|it| self.folder.is_open(it.0))
            .find_map(|&(_, known, holds)| match known == cond {
                true => Some(holds),
                false => self.folder.are_opposite(known, cond).then_some(!holds),
            })
    }
}
