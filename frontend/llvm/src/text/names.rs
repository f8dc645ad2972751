//! Maps whose keys are names or numbers of the source. Emptying one takes no time in proportion to
//! what it once held, and a small input touches little of its memory.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashMap};
use rgcn_frontend::syntax::Span;

use super::runs::Chunk;

/// A name. Most fit in their `head`, and are hashed and compared as that.
#[derive(Clone, Copy)]
pub(super) struct Key {
    pub head: [u64; 2],
    pub name: Span,
}

impl Key {
    const HEAD_BYTES: u32 = 16;

    #[inline(always)]
    pub fn new(source: &[u8], name: Span) -> Self {
        Self::of(&source[name.start as usize..], name)
    }

    /// `text` is the source from the name on.
    #[inline(always)]
    pub fn of(text: &[u8], name: Span) -> Self {
        Self {
            head: Chunk::padded(text).head(name.len as usize),
            name,
        }
    }

    #[inline(always)]
    fn matches(&self, other: Self, source: &[u8]) -> bool {
        (self.head[0] ^ other.head[0]) | (self.head[1] ^ other.head[1]) == 0
            && self.name.len == other.name.len
            && (other.name.len <= Self::HEAD_BYTES || same_text(source, self.name, other.name))
    }
}

#[cold]
fn same_text(source: &[u8], a: Span, b: Span) -> bool {
    a.of(source) == b.of(source)
}

const NO_ENTRY: u32 = u32::MAX;
const FEW_NAMES: usize = 64;

struct Entry<T> {
    key: Key,
    /// The next entry in the same bucket.
    next: u32,
    value: T,
}

pub(super) struct Names<T> {
    /// The first entry of each bucket. Their number is a power of two, or zero while there is no
    /// entry.
    buckets: Vec<u32>,
    entries: Vec<Entry<T>>,
    expected: usize,
    hasher: DefaultHashBuilder,
    seeds: [u64; 2],
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        let hasher = DefaultHashBuilder::default();
        let seeds = [0_u64, 1].map(|number| hasher.hash_one(number));
        Self {
            buckets: Vec::new(),
            entries: Vec::new(),
            expected: 0,
            hasher,
            seeds,
        }
    }
}

impl<T> Names<T> {
    /// Empties the map, ahead of about `expected` names.
    pub fn clear(&mut self, expected: usize) {
        self.buckets.clear();
        self.entries.clear();
        self.expected = expected;
    }

    #[inline(always)]
    fn short_bucket(&self, head: [u64; 2]) -> usize {
        let product = u128::from(head[0] ^ self.seeds[0]) * u128::from(head[1] ^ self.seeds[1]);
        (product as u64 ^ (product >> 64) as u64) as usize & self.buckets.len().wrapping_sub(1)
    }

    #[inline(always)]
    fn bucket(&self, source: &[u8], key: Key) -> usize {
        if key.name.len <= Key::HEAD_BYTES {
            self.short_bucket(key.head)
        } else {
            self.long_hash(key.name.of(source)) as usize & self.buckets.len().wrapping_sub(1)
        }
    }

    #[inline(never)]
    fn long_hash(&self, name: &[u8]) -> u64 {
        self.hasher.hash_one(name)
    }

    /// The entry for a name that fits its head, if there is one. This calls nothing.
    #[inline(always)]
    pub fn get_short(&self, Key { head, name }: Key) -> Option<&T> {
        let mut entry = self
            .entries
            .get(*self.buckets.get(self.short_bucket(head))? as usize)?;
        while (entry.key.head[0] ^ head[0]) | (entry.key.head[1] ^ head[1]) != 0 {
            entry = self.entries.get(entry.next as usize)?;
        }
        // A quoted name may end in zeros, and then has the same head.
        (entry.key.name.len == name.len && name.len <= Key::HEAD_BYTES).then_some(&entry.value)
    }

    /// The number of the entry for a name, which `new` makes if there is none.
    #[inline(always)]
    pub fn find_or_add(&mut self, source: &[u8], key: Key, new: impl FnOnce() -> T) -> usize {
        if self.entries.len() >= self.buckets.len() {
            self.grow(source);
        }
        let bucket = self.bucket(source, key);
        let mut index = self.buckets[bucket] as usize;
        while let Some(entry) = self.entries.get(index) {
            if entry.key.matches(key, source) {
                return index;
            }
            index = entry.next as usize;
        }
        let index = self.entries.len();
        let next = std::mem::replace(&mut self.buckets[bucket], index as u32);
        self.entries.push(Entry {
            key,
            next,
            value: new(),
        });
        index
    }

    #[inline(always)]
    pub fn value(&mut self, entry: usize) -> &mut T {
        &mut self.entries[entry].value
    }

    pub fn key(&self, entry: usize) -> Key {
        self.entries[entry].key
    }

    #[cold]
    fn grow(&mut self, source: &[u8]) {
        // Where nearly all values are numbered, a few names do not call for the expected size.
        let len = match self.entries.len() {
            0 => FEW_NAMES,
            len => (2 * len.max(self.expected)).next_power_of_two(),
        };
        self.buckets.clear();
        self.buckets.resize(len, NO_ENTRY);
        for index in 0..self.entries.len() {
            let bucket = self.bucket(source, self.entries[index].key);
            self.entries[index].next = std::mem::replace(&mut self.buckets[bucket], index as u32);
        }
    }
}

/// A map whose keys mostly count up from zero. A key with no entry has the default value.
#[derive(Default)]
pub(super) struct Numbers<T> {
    dense: Vec<T>,
    /// The least key that stays out of `dense`.
    bound: u64,
    sparse: HashMap<u64, T>,
}

impl<T: Copy + Default> Numbers<T> {
    /// Empties the map, ahead of the numbers in a text of this many bytes.
    pub fn clear(&mut self, text_len: usize) {
        self.dense.clear();
        self.bound = text_len as u64 / 8 + 64;
        if !self.sparse.is_empty() {
            self.sparse = HashMap::new();
        }
    }

    /// The entry for a key that is in the dense part, where most are.
    #[inline(always)]
    pub fn get_dense(&self, key: u64) -> Option<&T> {
        self.dense.get(usize::try_from(key).ok()?)
    }

    pub fn get(&self, key: u64) -> T {
        self.get_dense(key)
            .or_else(|| self.sparse.get(&key))
            .copied()
            .unwrap_or_default()
    }

    #[inline(always)]
    pub fn entry(&mut self, key: u64) -> &mut T {
        if key < self.dense.len() as u64 {
            &mut self.dense[key as usize]
        } else {
            self.new_entry(key)
        }
    }

    #[cold]
    fn new_entry(&mut self, key: u64) -> &mut T {
        if key >= self.bound {
            return self.sparse.entry(key).or_default();
        }
        self.dense
            .resize((key + 128).min(self.bound) as usize, T::default());
        &mut self.dense[key as usize]
    }
}
