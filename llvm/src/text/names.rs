//! A map whose keys are runs of the source.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use rgcn_frontend::syntax::Span;

/// Most names fit in their `head`, and are hashed and compared as that one number.
#[derive(Clone, Copy)]
struct Key {
    head: u64,
    name: Span,
}

impl Key {
    #[inline]
    fn new(source: &[u8], name: Span) -> Self {
        let head = match source[name.start as usize..].first_chunk() {
            Some(&bytes) => u64::from_le_bytes(bytes) & u64::MAX.unbounded_shr(64 - 8 * name.len.min(8)),
            None => name.of(source).iter().rev().fold(0, |head, &byte| head << 8 | u64::from(byte)),
        };
        Self { head, name }
    }

    #[inline]
    fn hash(self, source: &[u8], hasher: &DefaultHashBuilder) -> u64 {
        if self.name.len <= 8 { hasher.hash_one(self.head) } else { hasher.hash_one(self.name.of(source)) }
    }

    #[inline]
    fn matches(self, other: Self, source: &[u8]) -> bool {
        (self.head, self.name.len) == (other.head, other.name.len)
            && (self.name.len <= 8 || self.name.of(source) == other.name.of(source))
    }
}

pub(super) struct Names<T> {
    table: HashTable<(Key, T)>,
    hasher: DefaultHashBuilder,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self { table: HashTable::new(), hasher: DefaultHashBuilder::default() }
    }
}

impl<T> Names<T> {
    /// Emptying takes time in proportion to the capacity, so a table that one huge function left behind is
    /// given up.
    pub fn clear(&mut self) {
        const KEPT_CAPACITY: usize = 1 << 14;
        let capacity = KEPT_CAPACITY.max(4 * self.table.len());
        self.table.clear();
        if self.table.capacity() > capacity {
            self.table = HashTable::new();
        }
    }

    /// The entry for `name`, made by `new` if there is none.
    #[inline]
    pub fn entry(&mut self, source: &[u8], name: Span, new: impl FnOnce() -> T) -> &mut T {
        let (key, hasher) = (Key::new(source, name), &self.hasher);
        let hash = key.hash(source, hasher);
        let entry = self.table.entry(
            hash,
            |entry| key.matches(entry.0, source),
            |entry| entry.0.hash(source, hasher),
        );
        &mut entry.or_insert_with(|| (key, new())).into_mut().1
    }
}
