//! Dense side tables and arenas, whose memory serves one function after another.

/// Empties a table, and makes room in it for `capacity` entries.
#[inline]
pub fn renew<T>(table: &mut Vec<T>, capacity: usize) {
    table.clear();
    if table.capacity() < capacity {
        // Growing would copy the old contents.
        *table = Vec::new();
        table.reserve_exact(capacity);
    }
}

/// Makes `table` hold `len` copies of `value`.
pub fn refill<T: Clone>(table: &mut Vec<T>, len: usize, value: T) {
    renew(table, len);
    table.resize(len, value);
}
