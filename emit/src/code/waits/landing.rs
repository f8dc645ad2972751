//! Waits for loads into LDS. Each object that they write, and each recent mark, is tracked as if
//! it were a register.

use super::Tracker;
use super::counters::Kinds;
use crate::code::counts::{Counts, VECTOR};
use rgcn_isa::program::Marker;

/// These slots have the codes of the inline constants, so no register has them.
const FIRST_OBJECT: usize = 128;
const ASYNC: usize = FIRST_OBJECT + Marker::ASYNC.trailing_zeros() as usize;
/// The latest mark follows the last object, and the older ones follow that.
const LATEST_MARK: usize = ASYNC + 1;
/// A wait that would leave more marks than this leaves this many.
const OLDEST_MARK: usize = LATEST_MARK + 15;

fn slots_of(objects: u8) -> impl Iterator<Item = usize> {
    (0..8)
        .filter(move |bit| objects >> bit & 1 != 0)
        .map(|bit| FIRST_OBJECT + bit)
}

impl Tracker<'_> {
    /// Gives the wait that the marker stands for.
    #[inline(never)]
    pub(super) fn pass_marker(&mut self, marker: Marker) -> Counts {
        let mut needed = Counts::NONE;
        match marker {
            Marker::LoadsInto(objects) => self.announced = objects,
            Marker::AwaitObjects(objects) => {
                slots_of(objects).for_each(|slot| self.require_slots(slot..slot + 1, &mut needed))
            }
            // Loads land in order, so a mark covers the older one that it pushes out.
            Marker::Mark => {
                for slot in (ASYNC..OLDEST_MARK).rev() {
                    let next = slot + 1;
                    let is_kept = next == OLDEST_MARK && !self.is_marked(slot);
                    if !is_kept {
                        self.marked[next / 64] &= !(1 << (next % 64));
                        self.marked[next / 64] |= u64::from(self.is_marked(slot)) << (next % 64);
                        self.buffers.writers[next] = self.buffers.writers[slot];
                    }
                }
            }
            Marker::AwaitMarks(left) => {
                let first = OLDEST_MARK.min(LATEST_MARK + usize::from(left));
                self.require_slots(first..OLDEST_MARK + 1, &mut needed);
            }
            Marker::Barrier(_) | Marker::Group { .. } | Marker::Strategy(_) => {}
        }
        needed
    }

    /// Notes the load that has just been issued, and gives the kinds that it counts as.
    #[inline(never)]
    pub(super) fn load_into_lds(&mut self, unannounced: Kinds) -> Kinds {
        let objects = std::mem::take(&mut self.announced);
        slots_of(objects).for_each(|slot| self.note_writer(slot, VECTOR));
        match objects {
            0 => unannounced,
            Marker::ASYNC => Kinds::LOADS,
            _ => unannounced - Kinds::LOADS_TO_LDS,
        }
    }
}
