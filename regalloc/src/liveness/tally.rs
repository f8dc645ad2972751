//! What the operands of one instruction come to, in each bank.

use rgcn_isa::mir::Bank;
use wide::{i16x8, i32x8, u8x16};

use crate::demand::Counts;
use crate::steps::{Step, Traits};

/// A count for each bank in one word, so that it stays in a register. Each has 15 bits, and an
/// instruction has at most 510 operands of 32 dwords.
#[derive(Clone, Copy, Default)]
pub(super) struct PerBank(u64);

impl PerBank {
    /// A bank's count is in its lane of [`PerBank::lanes`].
    #[inline(always)]
    fn shift(bank: Bank) -> u32 {
        16 * (bank as u32 ^ if cfg!(target_endian = "big") { 3 } else { 0 })
    }

    #[inline(always)]
    pub fn add(&mut self, bank: Bank, count: u32) {
        self.0 += u64::from(count) << PerBank::shift(bank);
    }

    #[inline(always)]
    pub fn get(self, bank: Bank) -> u32 {
        u32::from((self.0 >> PerBank::shift(bank)) as u16)
    }

    pub fn counts(self) -> Counts {
        Bank::ALL.map(|bank| self.get(bank))
    }

    #[inline(always)]
    pub fn max(self, other: PerBank) -> PerBank {
        let [most, _] = bytemuck::cast(self.lanes().max(other.lanes()));
        PerBank(most)
    }

    #[inline(always)]
    fn lanes(self) -> i16x8 {
        bytemuck::cast([self.0, 0])
    }
}

#[derive(Default)]
pub(super) struct Tally {
    pub traits: Traits,
    /// The dwords of the results, and those among them that are used.
    pub written: PerBank,
    pub born: PerBank,
    /// The dwords of the sources that die.
    pub freed: PerBank,
    /// The registers that the operands need by themselves.
    pub floor: PerBank,
    /// Whether a result is on its way into a wide tuple.
    pub is_element: bool,
}

impl Tally {
    /// If the results are `early`, they cannot take the registers of the sources.
    #[inline(always)]
    pub fn step(&self, inst: u32, is_early: bool) -> Step {
        let reusable = if is_early {
            PerBank::default()
        } else {
            self.freed
        };
        let growth = i32x8::from_i16x8(self.born.lanes() - self.freed.lanes()).to_array();
        // Narrowing clamps to a byte.
        let peak = self.written.lanes() - reusable.lanes();
        let peak = u8x16::narrow_i16x8(peak, peak).to_array();
        Step {
            inst,
            traits: self.traits,
            growth: [growth[0], growth[1], growth[2]],
            peak_growth: [peak[0], peak[1], peak[2]],
        }
    }
}
