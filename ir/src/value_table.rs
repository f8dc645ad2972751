//! The hash table in which equal values find each other: open addressing, and entries that are
//! replaced but never removed.

use crate::{Inst, Value, refill};

const EMPTY: u32 = u32::MAX;
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Debug)]
struct Entry {
    hash: u32,
    value: u32,
}

const VACANT: Entry = Entry {
    hash: 0,
    value: EMPTY,
};

#[derive(Clone, Debug, Default)]
pub struct ValueTable {
    /// A power of two in length, and at most half full.
    entries: Vec<Entry>,
    /// How often a place may still be filled before the table grows.
    room: usize,
    /// The memory to grow into.
    spare: Vec<Entry>,
}

#[inline]
fn mix(state: u64, word: u64) -> u64 {
    (state.rotate_left(29) ^ word).wrapping_mul(MULTIPLIER)
}

#[inline]
pub fn hash_inst(inst: &Inst) -> u32 {
    let [a, b, c] = inst.args.map(|arg| u64::from(arg.as_u32()));
    let kind = (inst.op as u64) << 32 | u64::from(inst.ty.code()) << 16;
    (mix(mix(0, b << 32 | a), kind ^ c) >> 32) as u32
}

pub fn hash_list(values: &[Value]) -> u32 {
    (values
        .iter()
        .fold(1, |state, value| mix(state, value.as_u32().into()))
        >> 32) as u32
}

impl ValueTable {
    /// Whether it needs a [`Self::reset`] before it can be searched.
    #[inline]
    pub fn is_unused(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn clear(&mut self) {
        self.entries.clear();
    }

    pub fn reset(&mut self, expected: usize) {
        let len = expected.next_power_of_two() * 2;
        refill(&mut self.entries, len, VACANT);
        self.room = len / 2;
    }

    /// The place where the entry is or belongs, and its value if it is there.
    #[inline]
    pub fn find(&self, hash: u32, is_same: impl Fn(Value) -> bool) -> (usize, Option<Value>) {
        let mask = self.entries.len() - 1;
        let mut place = hash as usize & mask;
        loop {
            let entry = self.entries[place];
            if entry.value == EMPTY {
                return (place, None);
            }
            if entry.hash == hash && is_same(Value::from_u32(entry.value)) {
                return (place, Some(Value::from_u32(entry.value)));
            }
            place = (place + 1) & mask;
        }
    }

    /// Fills the place that [`Self::find`] has just given.
    #[inline]
    pub fn set(&mut self, place: usize, hash: u32, value: Value) {
        self.entries[place] = Entry {
            hash,
            value: value.as_u32(),
        };
        self.room -= 1;
        if self.room == 0 {
            self.grow();
        }
    }

    #[cold]
    fn grow(&mut self) {
        std::mem::swap(&mut self.entries, &mut self.spare);
        refill(&mut self.entries, self.spare.len() * 4, VACANT);
        self.room = (self.entries.len() - self.spare.len()) / 2;
        for index in 0..self.spare.len() {
            let entry = self.spare[index];
            if entry.value != EMPTY {
                let (place, _) = self.find(entry.hash, |_| false);
                self.entries[place] = entry;
            }
        }
    }
}
