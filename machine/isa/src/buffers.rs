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

/// Empties a buffer, and makes room in it for `capacity` entries.
#[inline]
pub fn renew<T>(buffer: &mut Vec<T>, capacity: usize) {
    buffer.clear();
    if buffer.capacity() < capacity {
        // Growing would copy the old contents.
        *buffer = Vec::new();
        buffer.reserve_exact(capacity);
    }
}

/// Makes `table` hold `len` copies of `value`.
pub fn refill<T: Clone>(table: &mut Vec<T>, len: usize, value: T) {
    renew(table, len);
    table.resize(len, value);
}

/// Makes a table whose entries are all written before they are read at least `len` long.
#[inline]
pub fn lengthen<T: Clone + Default>(table: &mut Vec<T>, len: usize) {
    if table.len() < len {
        table.resize(len, T::default());
    }
}
