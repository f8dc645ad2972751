//! Sets of virtual dwords that cost time and space in proportion to the words that they touch.

use rgcn_isa::mir::{Span, VReg};
use rgcn_isa::refill;

/// The 64 dwords from `64 * index` on.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub(crate) struct Word {
    pub index: u32,
    pub bits: u64,
}

impl Word {
    #[inline]
    pub fn members(self) -> impl Iterator<Item = u32> {
        ones(self.bits).map(move |bit| 64 * self.index + bit)
    }
}

#[derive(Clone, Copy, Default)]
struct Slot {
    bits: u64,
    is_touched: bool,
}

/// A bit set that remembers which words it has written, so that it is cheap to list and to clear.
#[derive(Default)]
pub(crate) struct WorkSet {
    words: Vec<Slot>,
    touched: Vec<u32>,
}

impl WorkSet {
    pub fn reset(&mut self, dwords: usize) {
        self.touched.clear();
        // One more, so that a run may always be read from two words.
        refill(&mut self.words, dwords / 64 + 2, Slot::default());
    }

    #[inline]
    pub fn clear(&mut self) {
        for &index in &self.touched {
            self.words[index as usize] = Slot::default();
        }
        self.touched.clear();
    }

    /// Clears all but the dwords in `kept`. Those stay members, but are not listed unless their
    /// word is written again.
    pub fn clear_except(&mut self, kept: &[u64]) {
        while let Some(index) = self.touched.pop() {
            let slot = &mut self.words[index as usize];
            (slot.bits, slot.is_touched) = (slot.bits & kept[index as usize], false);
        }
    }

    #[inline]
    pub fn contains(&self, dword: u32) -> bool {
        self.words[dword as usize / 64].bits >> (dword % 64) & 1 != 0
    }

    /// Bit `i` says whether dword `i` of `vreg` is in the set.
    #[inline]
    pub fn members_of(&self, vreg: VReg) -> u32 {
        let (index, shift) = (vreg.first() as usize / 64, vreg.first() % 64);
        let mut bits = self.words[index].bits >> shift;
        if shift + u32::from(vreg.dwords()) > 64 {
            bits |= self.words[index + 1].bits << (64 - shift);
        }
        bits as u32 & all_dwords(vreg)
    }

    #[inline]
    pub fn insert(&mut self, vreg: VReg) {
        self.insert_some(vreg, all_dwords(vreg));
    }

    /// Adds the dwords of `vreg` whose bit is set in `which`, and returns those that were not
    /// there.
    #[inline(always)]
    pub fn insert_some(&mut self, vreg: VReg, which: u32) -> u32 {
        let (index, shift) = (vreg.first() / 64, vreg.first() % 64);
        let mut old = self.add_word(Word {
            index,
            bits: u64::from(which) << shift,
        }) >> shift;
        if shift + u32::from(vreg.dwords()) > 64 {
            old |= self.add_word(Word {
                index: index + 1,
                bits: u64::from(which) >> (64 - shift),
            }) << (64 - shift);
        }
        which & !(old as u32)
    }

    #[inline]
    pub fn remove(&mut self, vreg: VReg) {
        self.take(vreg);
    }

    /// Removes `vreg`, and returns [`Self::members_of`] it from before.
    #[inline(always)]
    pub fn take(&mut self, vreg: VReg) -> u32 {
        let (index, shift) = (vreg.first() as usize / 64, vreg.first() % 64);
        let all = u64::from(all_dwords(vreg));
        let word = &mut self.words[index].bits;
        let mut old = *word >> shift;
        *word &= !(all << shift);
        if shift + u32::from(vreg.dwords()) > 64 {
            old |= self.words[index + 1].bits << (64 - shift);
            self.words[index + 1].bits &= !(all >> (64 - shift));
        }
        (old & all) as u32
    }

    /// Returns whether the dword was there.
    #[inline]
    pub fn take_one(&mut self, dword: u32) -> bool {
        let (word, bit) = (&mut self.words[dword as usize / 64].bits, 1 << (dword % 64));
        std::mem::replace(word, *word & !bit) & bit != 0
    }

    /// Returns whether the dword was not there.
    #[inline]
    pub fn insert_one(&mut self, dword: u32) -> bool {
        let bits = 1 << (dword % 64);
        self.add_word(Word {
            index: dword / 64,
            bits,
        }) & bits
            == 0
    }

    /// Returns the word from before.
    #[inline(always)]
    fn add_word(&mut self, word: Word) -> u64 {
        let slot = &mut self.words[word.index as usize];
        let old = slot.bits;
        slot.bits |= word.bits;
        if !slot.is_touched {
            slot.is_touched = true;
            self.touched.push(word.index);
        }
        old
    }

    #[inline]
    pub fn add_words(&mut self, words: &[Word]) {
        words.iter().for_each(|&word| _ = self.add_word(word));
    }

    pub fn add_set(&mut self, other: &WorkSet) {
        other.words().for_each(|word| _ = self.add_word(word));
    }

    pub fn subtract_bits(&mut self, bits: &[u64]) {
        self.touched
            .iter()
            .for_each(|&index| self.words[index as usize].bits &= !bits[index as usize]);
    }

    pub fn subtract(&mut self, other: &WorkSet) {
        for &index in &self.touched {
            self.words[index as usize].bits &= !other.words[index as usize].bits;
        }
    }

    pub fn words(&self) -> impl Iterator<Item = Word> + '_ {
        let words = self.touched.iter().map(|&index| Word {
            index,
            bits: self.words[index as usize].bits,
        });
        words.filter(|word| word.bits != 0)
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.words().flat_map(Word::members)
    }

    pub fn len(&self) -> u32 {
        self.words().map(|word| word.bits.count_ones()).sum()
    }

    pub fn count_common(&self, other: &WorkSet) -> u32 {
        self.words()
            .map(|word| (word.bits & other.words[word.index as usize].bits).count_ones())
            .sum()
    }

    /// Appends the set to a pool.
    pub fn save(&self, pool: &mut Vec<Word>) -> Span {
        let start = pool.len() as u32;
        pool.extend(self.words());
        Span {
            start,
            end: pool.len() as u32,
        }
    }
}

/// Compiles `$work` three times: for a `$vreg` that is one VGPR, one other dword, or anything. Most
/// operands are the first two, and their copies then have no loops or shifts.
macro_rules! by_width {
    ($vreg:ident, $work:expr) => {
        if $vreg.dwords() != 1 {
            $work
        } else if $vreg.bank() == rgcn_isa::mir::Bank::Vgpr {
            let $vreg = $vreg.dword(0).known_in(rgcn_isa::mir::Bank::Vgpr);
            $work
        } else {
            let $vreg = $vreg.dword(0);
            $work
        }
    };
}
pub(crate) use by_width;

/// A bit for each dword of `vreg`.
#[inline]
pub(crate) fn all_dwords(vreg: VReg) -> u32 {
    u32::MAX >> (32 - vreg.dwords())
}

/// How many bits are set. Most operands are one dword, and counting may have no instruction of its
/// own.
#[inline]
pub(crate) fn count(bits: u32) -> u32 {
    if bits <= 1 { bits } else { bits.count_ones() }
}

/// The positions of the set bits, from the lowest.
#[inline]
pub(crate) fn ones(mut bits: u64) -> impl Iterator<Item = u32> {
    std::iter::from_fn(move || {
        (bits != 0).then(|| {
            let position = bits.trailing_zeros();
            bits &= bits - 1;
            position
        })
    })
}
