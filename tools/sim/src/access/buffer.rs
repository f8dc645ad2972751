//! Buffer descriptors: range checks and swizzling.

use rgcn_gpus::{Generation, Target};

use crate::Use;
use crate::registers::{Registers, Storage};
use crate::report::Outcome;
use crate::shadow::low_bits;

pub(super) struct Resource {
    pub base: u64,
    stride: u32,
    records: u32,
    /// The bytes of an element and the number of indices that are interleaved. Both are powers of
    /// two.
    pub swizzle: Option<(u64, u64)>,
    pub adds_lane: bool,
    /// A descriptor without a data format stands for no buffer.
    pub has_format: bool,
    /// How gfx10 and later check the range.
    check: Option<u32>,
}

impl Resource {
    pub fn read(registers: &Registers, place: Storage, target: Target) -> Outcome<Resource> {
        let mut words = [0; 4];
        for (offset, word) in words.iter_mut().enumerate() {
            *word = registers.require(place.dword(offset), Use::Address)? as u32;
        }
        let [low, high, records, flags] = words;
        let element = match target.generation() {
            Generation::Gfx7 | Generation::Gfx8 => {
                (high >> 31 != 0).then_some(2 << (flags >> 19 & 3))
            }
            Generation::Gfx9 | Generation::Gfx10 => (high >> 31 != 0).then_some(4),
            Generation::Gfx11 | Generation::Gfx12 => (high >> 30 != 0).then_some(2 << (high >> 30)),
        };
        Ok(Resource {
            base: (u64::from(high) << 32 | u64::from(low)) & low_bits(48),
            stride: high >> 16 & 0x3fff,
            records,
            swizzle: element.map(|element| (element, 8 << (flags >> 21 & 3))),
            adds_lane: flags >> 23 & 1 != 0,
            has_format: flags >> 15 & 15 != 0,
            check: (target.generation() >= Generation::Gfx10).then_some(flags >> 28 & 3),
        })
    }

    /// The distance from the base.
    pub fn offset(&self, index: u32, offset: u32) -> u64 {
        let (index, offset, stride) = (u64::from(index), u64::from(offset), u64::from(self.stride));
        let Some((element, group)) = self.swizzle else {
            return index * stride + offset;
        };
        let (in_group, in_element) = (index & (group - 1), offset & (element - 1));
        (index - in_group) * stride
            + (offset - in_element) * group
            + in_group * element
            + in_element
    }

    /// How many bytes from that offset are in range. The scalar offset takes no part.
    pub fn room(&self, index: u32, offset: u32, indexed: bool, target: Target) -> u32 {
        let if_index_fits = |room| if index < self.records { room } else { 0 };
        let in_bytes = self.records.saturating_sub(offset);
        match self.check {
            Some(0) => if_index_fits(self.stride.saturating_sub(offset)),
            Some(1) => if_index_fits(!0),
            Some(2) if self.records == 0 => 0,
            Some(2) => !0,
            Some(_) if self.swizzle.is_some() && self.stride != 0 => {
                if_index_fits(self.stride.saturating_sub(offset))
            }
            Some(_) => in_bytes,
            None if self.stride == 0 => in_bytes,
            // gfx8 counts records in bytes unless it swizzles.
            None if target.generation() == Generation::Gfx8 && self.swizzle.is_none() => {
                u64::from(self.records).saturating_sub(self.offset(index, offset)) as u32
            }
            None if indexed || self.adds_lane => if_index_fits(!0),
            None => in_bytes,
        }
    }

    /// The size that scalar loads are checked against.
    pub fn bytes(&self) -> u64 {
        u64::from(self.records) * u64::from(self.stride.max(1))
    }
}
