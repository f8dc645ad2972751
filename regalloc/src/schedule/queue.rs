//! A priority queue that mostly holds one key or none.

use std::collections::BinaryHeap;

/// No key is zero.
#[derive(Default)]
pub(super) struct Queue {
    /// The greatest key, or zero.
    first: u64,
    rest: BinaryHeap<u64>,
}

impl Queue {
    #[inline(always)]
    pub fn first(&self) -> u64 {
        self.first
    }

    #[inline(always)]
    pub fn push(&mut self, key: u64) {
        let lesser = self.first.min(key);
        self.first = self.first.max(key);
        if lesser != 0 {
            self.rest.push(lesser);
        }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> u64 {
        std::mem::replace(&mut self.first, self.rest.pop().unwrap_or(0))
    }
}
