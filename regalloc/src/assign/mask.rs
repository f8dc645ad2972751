//! Sets of registers of one bank.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

use crate::sets::ones;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Mask([u64; 4]);

impl Mask {
    pub const EMPTY: Mask = Mask([0; 4]);

    /// The registers numbered below `limit`.
    pub fn below(limit: u32) -> Mask {
        Mask(
            [0, 1, 2, 3].map(|word| match limit.saturating_sub(64 * word) {
                64.. => u64::MAX,
                count => (1 << count) - 1,
            }),
        )
    }

    /// `count` registers from `first`, where `count` is at most 32.
    #[inline]
    pub fn window(first: u8, count: u8) -> Mask {
        let mut mask = Mask::EMPTY;
        mask.insert_window(first, count);
        mask
    }

    #[inline]
    pub fn insert_window(&mut self, first: u8, count: u8) {
        let (word, shift, bits) = (usize::from(first / 64), first % 64, (1u64 << count) - 1);
        self.0[word] |= bits << shift;
        if shift + count > 64 && word < 3 {
            self.0[word + 1] |= bits >> (64 - shift);
        }
    }

    /// Bit `i` is register `first + i`.
    #[inline]
    pub fn bits_from(&self, first: u8) -> u32 {
        let (word, shift) = (usize::from(first / 64), first % 64);
        let high = if shift > 32 && word < 3 {
            self.0[word + 1] << (64 - shift)
        } else {
            0
        };
        (self.0[word] >> shift | high) as u32
    }

    #[inline]
    pub fn contains_window(&self, first: u8, count: u8) -> bool {
        self.bits_from(first).trailing_ones() >= count.into()
    }

    #[inline]
    pub fn count_in_window(&self, first: u8, count: u8) -> u32 {
        (self.bits_from(first) << (32 - count)).count_ones()
    }

    #[inline]
    pub fn contains(&self, index: u8) -> bool {
        self.0[usize::from(index / 64)] >> (index % 64) & 1 != 0
    }

    #[inline]
    pub fn insert(&mut self, index: u8) {
        self.0[usize::from(index / 64)] |= 1 << (index % 64);
    }

    #[inline]
    pub fn remove(&mut self, index: u8) {
        self.0[usize::from(index / 64)] &= !(1 << (index % 64));
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    #[inline]
    pub fn first(&self) -> Option<u8> {
        Mask::first_of(|word| self.0[word])
    }

    #[inline(always)]
    pub fn word(&self, index: usize) -> u64 {
        self.0[index]
    }

    /// The first register of the set that has these words. Most searches need only the lowest.
    #[inline(always)]
    pub fn first_of(word: impl Fn(usize) -> u64) -> Option<u8> {
        (0..4).find_map(|index| {
            std::num::NonZero::new(word(index))
                .map(|bits| (64 * index as u32 + bits.trailing_zeros()) as u8)
        })
    }

    pub fn last(&self) -> Option<u8> {
        let word = self.0.iter().rposition(|&word| word != 0)?;
        Some((64 * word as u32 + self.0[word].ilog2()) as u8)
    }

    /// The registers at which `count` of these start, on a multiple of `alignment`: 1, 2, 4 or 8.
    #[inline]
    pub fn window_starts(mut self, count: u8, alignment: u8) -> Mask {
        if count == 1 {
            return self;
        }
        let mut covered = 1;
        while covered < count {
            let shift = covered.min(count - covered);
            let [a, b, c, d] = self.0;
            let shifted = |low: u64, high: u64| low >> shift | high << (64 - shift);
            self &= Mask([shifted(a, b), shifted(b, c), shifted(c, d), shifted(d, 0)]);
            covered += shift;
        }
        self & Mask([multiples_of(alignment); 4])
    }

    /// The first of [`Mask::window_starts`].
    #[inline]
    pub fn first_window(&self, count: u8, alignment: u8) -> Option<u8> {
        let (mut low, mut covered) = (self.0[0], 1);
        while covered < count {
            let shift = covered.min(count - covered);
            (low, covered) = (low & low >> shift, covered + shift);
        }
        match low & multiples_of(alignment) {
            0 => self.window_starts(count, alignment).first(),
            starts => Some(starts.trailing_zeros() as u8),
        }
    }
}

#[inline]
fn multiples_of(alignment: u8) -> u64 {
    [
        u64::MAX,
        0x5555_5555_5555_5555,
        0x1111_1111_1111_1111,
        0x0101_0101_0101_0101,
    ][alignment.trailing_zeros() as usize % 4]
}

impl IntoIterator for Mask {
    type Item = u8;
    type IntoIter = Members;

    #[inline]
    fn into_iter(self) -> Members {
        Members {
            mask: self,
            word: 0,
            bits: self.0[0],
        }
    }
}

pub(crate) struct Members {
    mask: Mask,
    word: usize,
    bits: u64,
}

impl Iterator for Members {
    type Item = u8;

    #[inline]
    fn next(&mut self) -> Option<u8> {
        while self.bits == 0 {
            self.word += 1;
            self.bits = *self.mask.0.get(self.word)?;
        }
        let bit = self.bits.trailing_zeros();
        self.bits &= self.bits - 1;
        Some((64 * self.word as u32 + bit) as u8)
    }

    /// Two plain loops are much quicker than one that goes by [`Members::next`].
    #[inline(always)]
    fn fold<T, F: FnMut(T, u8) -> T>(mut self, mut state: T, mut step: F) -> T {
        loop {
            for bit in ones(self.bits) {
                state = step(state, (64 * self.word as u32 + bit) as u8);
            }
            self.word += 1;
            match self.mask.0.get(self.word) {
                Some(&bits) => self.bits = bits,
                None => return state,
            }
        }
    }
}

impl BitAnd for Mask {
    type Output = Mask;

    #[inline]
    fn bitand(self, Mask(b): Mask) -> Mask {
        let Mask(a) = self;
        Mask([a[0] & b[0], a[1] & b[1], a[2] & b[2], a[3] & b[3]])
    }
}

impl BitOr for Mask {
    type Output = Mask;

    #[inline]
    fn bitor(self, Mask(b): Mask) -> Mask {
        let Mask(a) = self;
        Mask([a[0] | b[0], a[1] | b[1], a[2] | b[2], a[3] | b[3]])
    }
}

impl Not for Mask {
    type Output = Mask;

    #[inline]
    fn not(self) -> Mask {
        Mask([!self.0[0], !self.0[1], !self.0[2], !self.0[3]])
    }
}

impl BitAndAssign for Mask {
    #[inline]
    fn bitand_assign(&mut self, other: Mask) {
        *self = *self & other;
    }
}

impl BitOrAssign for Mask {
    #[inline]
    fn bitor_assign(&mut self, other: Mask) {
        *self = *self | other;
    }
}
