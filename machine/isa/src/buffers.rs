//! When memory is kept for the next function, and when it is given back.
//!
//! Every stage owns buffers, and reusing them is much of the speed on small kernels. On a large one
//! they would add up to a higher peak instead, so their owner drops them as soon as it is done with
//! them.

/// The size, in instructions, above which a function or module is large.
const MOST_TO_KEEP: usize = 30_000;

#[derive(Clone, Copy)]
pub struct Buffers {
    are_kept: bool,
}

impl Buffers {
    pub fn for_size(instructions: usize) -> Buffers {
        Buffers {
            are_kept: instructions <= MOST_TO_KEEP,
        }
    }

    pub fn are_kept(self) -> bool {
        self.are_kept
    }

    pub fn done_with<T: Default>(self, owner: &mut T) {
        if !self.are_kept {
            *owner = T::default();
        }
    }
}
