//! When the lanes that wait at a block get to run.
//!
//! For a reducible function this is [`Cfg::order`]. A cycle with several entries is kept together
//! too, with its first block as its header, so that lanes meet again after it.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;

use crate::{Block, Cfg};

/// The earliest runs first: a block's place, or after a back edge the end of its cycle, where inner
/// cycles go first.
pub(super) type Moment = (u32, Reverse<u32>);

#[derive(Clone, Default)]
pub(super) struct Order {
    places: SecondaryMap<Block, u32>,
    /// For a header, the moment that follows its cycle.
    cycle_ends: SecondaryMap<Block, Moment>,
}

impl Order {
    pub fn new(cfg: &Cfg) -> Order {
        let mut order = Order::default();
        let all = if cfg.is_reducible() {
            cfg.order()
        } else {
            cfg.reverse_postorder()
        };
        // How many cycles a block is known to be in, until it has its place.
        let mut depths = SecondaryMap::<Block, Option<u32>>::with_default(Some(0));
        let mut pending: Vec<_> = all.iter().rev().map(|&block| (block, 0)).collect();
        let mut ranks = SecondaryMap::new();
        all.iter()
            .zip(0u32..)
            .for_each(|(&block, rank)| ranks[block] = rank);
        let mut next = 0;
        while let Some((first, depth)) = pending.pop() {
            if depths[first].take().is_none() {
                continue;
            }
            // Whatever reaches the first block without a place is on a cycle with it.
            let (mut cycle, mut searched) = (vec![first], 0);
            while let Some(&block) = cycle.get(searched) {
                for edge in cfg.predecessors(block) {
                    if depths[edge.from] == Some(depth) {
                        depths[edge.from] = Some(depth + 1);
                        cycle.push(edge.from);
                    }
                }
                searched += 1;
            }
            order.places[first] = next;
            order.cycle_ends[first] = (next + cycle.len() as u32, Reverse(depth + 1));
            next += 1;
            cycle.sort_by_key(|&block| ranks[block]);
            pending.extend(cycle[1..].iter().rev().map(|&block| (block, depth + 1)));
        }
        order
    }

    /// When the lanes run that have just taken this edge.
    pub fn moment(&self, from: Block, to: Block) -> Moment {
        if self.places[to] <= self.places[from] {
            self.cycle_ends[to]
        } else {
            (self.places[to], Reverse(0))
        }
    }
}
