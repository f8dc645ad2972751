//! Lists of values that share one vector.
//!
//! Unlike `cranelift_entity`'s, a list knows its own length and most often grows where it is. Every
//! pass reads and appends to these, and that halves the cost of both.

use crate::Value;

/// Holds the lists of one function. The room that a list leaves is not used again.
#[derive(Clone, Debug, Default)]
pub struct ListPool {
    /// What lies beyond `used` is stale, and is kept so that new room need not be filled.
    values: Vec<Value>,
    used: usize,
}

impl ListPool {
    pub fn clear(&mut self) {
        self.used = 0;
    }

    pub(super) fn renew(&mut self, capacity: usize) {
        if self.values.capacity() < capacity {
            crate::renew(&mut self.values, capacity);
        }
        self.clear();
    }
}

/// A list in a [`ListPool`], where it has room up to the next power of two, and at least
/// [`MIN_ROOM`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ValueList {
    start: u32,
    len: u32,
}

const MIN_ROOM: usize = 4;

#[inline]
fn room_for(len: usize) -> usize {
    if len == 0 {
        0
    } else {
        len.max(MIN_ROOM).next_power_of_two()
    }
}

impl ValueList {
    pub const fn new() -> ValueList {
        ValueList { start: 0, len: 0 }
    }

    #[inline]
    pub fn from_slice(values: &[Value], pool: &mut ListPool) -> ValueList {
        let mut list = ValueList::new();
        list.extend_from_slice(values, pool);
        list
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn as_slice<'a>(&self, pool: &'a ListPool) -> &'a [Value] {
        &pool.values[self.start as usize..self.start as usize + self.len as usize]
    }

    #[inline]
    pub fn as_mut_slice<'a>(&mut self, pool: &'a mut ListPool) -> &'a mut [Value] {
        &mut pool.values[self.start as usize..self.start as usize + self.len as usize]
    }

    #[inline]
    pub fn push(&mut self, value: Value, pool: &mut ListPool) {
        let is_full = self.len & (self.len.wrapping_sub(1) | (MIN_ROOM as u32 - 1)) == 0;
        if is_full {
            self.make_room(self.len as usize + 1, pool);
        }
        pool.values[self.start as usize + self.len as usize] = value;
        self.len += 1;
    }

    #[inline]
    pub fn extend_from_slice(&mut self, values: &[Value], pool: &mut ListPool) {
        if values.is_empty() {
            return;
        }
        let old = self.len as usize;
        self.make_room(old + values.len(), pool);
        self.len += values.len() as u32;
        self.as_mut_slice(pool)[old..].copy_from_slice(values);
    }

    pub fn insert(&mut self, index: usize, value: Value, pool: &mut ListPool) {
        self.push(value, pool);
        self.as_mut_slice(pool)[index..].rotate_right(1);
    }

    pub fn remove(&mut self, index: usize, pool: &mut ListPool) {
        self.as_mut_slice(pool)[index..].rotate_left(1);
        self.len -= 1;
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len as u32);
    }

    fn make_room(&mut self, len: usize, pool: &mut ListPool) {
        let (old, room) = (self.start as usize, room_for(self.len as usize));
        if len <= room {
            return;
        }
        if old + room != pool.used {
            self.start = pool.used as u32;
        }
        let start = self.start as usize;
        pool.used = start + room_for(len);
        if pool.values.len() < pool.used {
            pool.values.resize(pool.used, Value::from_u32(0));
        }
        if start != old && self.len != 0 {
            pool.values.copy_within(old..old + self.len as usize, start);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_that_grow_in_turns_keep_their_values() {
        let (mut pool, mut lists) = (ListPool::default(), [ValueList::new(); 3]);
        let mut expected = [const { Vec::new() }; 3];
        for number in 0..200u32 {
            let (which, value) = ((number * number / 7 % 3) as usize, Value::from_u32(number));
            match number % 23 {
                0 => (lists[which].truncate(3), expected[which].truncate(3)),
                1 => (
                    lists[which].insert(0, value, &mut pool),
                    expected[which].insert(0, value),
                ),
                2 => (
                    lists[which].extend_from_slice(&[value; 5], &mut pool),
                    expected[which].extend([value; 5]),
                ),
                _ => (
                    lists[which].push(value, &mut pool),
                    expected[which].push(value),
                ),
            };
            assert_eq!(lists.map(|list| list.as_slice(&pool).to_vec()), expected);
        }
    }
}
