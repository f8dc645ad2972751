//! Stable sorting in little machine code.
//!
//! Internal to rgcn: this crate has no stable interface.
//!
//! Each use of the standard library's sorts adds about 7 KB to the C library, and the compiler has dozens. Nearly all
//! that it sorts is short, so a use here is an insertion sort, and long slices share one copy of the standard sort.

use std::cmp::Ordering;

/// The longest slice that is sorted by insertion.
const SHORT: usize = 32;

pub fn ascending<T: Ord>(items: &mut [T]) {
    by(items, T::cmp);
}

pub fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |a, b| key(a).cmp(&key(b)));
}

pub fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    if items.len() <= SHORT {
        for mut at in 1..items.len() {
            while at > 0 && compare(&items[at], &items[at - 1]).is_lt() {
                items.swap(at, at - 1);
                at -= 1;
            }
        }
        return;
    }
    for (a, b) in sorting_swaps(items.len(), &|a, b| compare(&items[a], &items[b])).into_iter().enumerate() {
        items.swap(a, b);
    }
}

/// For each place in turn, the place to swap it with.
#[inline(never)]
fn sorting_swaps(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order = Vec::from_iter(0..len);
    order.sort_by(|&a, &b| compare(a, b));
    // Where each item is by now, and which item is in each place.
    let (mut places, mut items) = (Vec::from_iter(0..len), Vec::from_iter(0..len));
    for (place, wanted) in order.iter_mut().enumerate() {
        let (from, displaced) = (places[*wanted], items[place]);
        (places[displaced], items[from], *wanted) = (from, displaced, from);
    }
    order
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_length_sorts_as_the_standard_library_does() {
        for len in 0..200_u32 {
            let mut ours =
                Vec::from_iter((0..len).map(|index| ((index + len).wrapping_mul(0x9e37_79b9) >> 27, index)));
            let mut theirs = ours.clone();
            super::by_key(&mut ours, |item| item.0);
            theirs.sort_by_key(|item| item.0);
            assert_eq!(ours, theirs);
        }
    }
}
