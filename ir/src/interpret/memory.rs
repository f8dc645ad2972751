//! Objects in an address space, with the marks for undefined bits and for races.

use super::{FaultKind, Word};

/// Larger variables are cut short, and larger stacks and LDS refused.
pub(super) const MAX_REGION: u64 = 1 << 28;

/// Stands for several work-items in a [`Trace`].
const SEVERAL: u32 = u32::MAX;

/// A work-item at some point of its run. Epochs count up with each barrier and each work-group.
#[derive(Clone, Copy)]
pub(super) struct Actor {
    /// From 1.
    pub item: u32,
    pub epoch: u32,
    pub first_epoch_of_group: u32,
}

/// Who last used a byte, and in which epoch.
type Trace = [u32; 2];

impl Actor {
    fn is_unordered_with(self, [item, epoch]: Trace) -> bool {
        item != 0 && item != self.item && (epoch == self.epoch || epoch < self.first_epoch_of_group)
    }

    fn record(self, trace: &mut Trace) {
        *trace = if self.is_unordered_with(*trace) {
            [SEVERAL, trace[1]]
        } else {
            [self.item, self.epoch]
        };
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Read,
    Write,
    Atomic,
}

/// One object. An access stays within the object in which it starts.
pub(super) struct Region {
    pub start: u64,
    pub bytes: Vec<u8>,
    pub undefined: Vec<u8>,
    pub is_read_only: bool,
    /// For each byte and kind of use. Empty until the first use.
    traces: Vec<[Trace; 3]>,
}

impl Region {
    pub fn zeros(start: u64, size: usize) -> Region {
        Region {
            start,
            bytes: vec![0; size],
            undefined: vec![0; size],
            is_read_only: false,
            traces: Vec::new(),
        }
    }

    pub fn undefined(start: u64, size: usize) -> Region {
        Region {
            undefined: vec![0xff; size],
            ..Region::zeros(start, size)
        }
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    /// Sets as many of these bytes as fit.
    pub fn define(&mut self, offset: usize, bytes: &[u8]) {
        let places = self.bytes.iter_mut().zip(&mut self.undefined).skip(offset);
        for ((byte, undefined), &new) in places.zip(bytes) {
            (*byte, *undefined) = (new, 0);
        }
    }

    pub fn read(&self, offset: usize, size: usize) -> Word {
        let gather = |bytes: &[u8]| {
            bytes[offset..][..size]
                .iter()
                .rfold(0, |word, &byte| word << 8 | u64::from(byte))
        };
        Word {
            bits: gather(&self.bytes),
            undefined: gather(&self.undefined),
        }
    }

    pub fn write(&mut self, offset: usize, size: usize, word: Word) {
        self.bytes[offset..][..size].copy_from_slice(&word.bits.to_le_bytes()[..size]);
        self.undefined[offset..][..size].copy_from_slice(&word.undefined.to_le_bytes()[..size]);
    }

    /// Records a use, and says whether another work-item made an unordered use of one of the
    /// `rival` kinds.
    pub fn trace(
        &mut self,
        offset: usize,
        size: usize,
        actor: Actor,
        kind: Use,
        rivals: &[Use],
    ) -> bool {
        if self.traces.is_empty() {
            self.traces = vec![[[0; 2]; 3]; self.bytes.len()];
        }
        let mut met = false;
        for traces in &mut self.traces[offset..][..size] {
            met |= rivals
                .iter()
                .any(|&rival| actor.is_unordered_with(traces[rival as usize]));
            actor.record(&mut traces[kind as usize]);
        }
        met
    }
}

/// The objects of one address space, by address.
#[derive(Default)]
pub(super) struct Arena(Vec<Region>);

impl Arena {
    pub fn insert(&mut self, region: Region) {
        self.0.insert(self.count_up_to(region.start), region);
    }

    pub fn remove_from(&mut self, address: u64) {
        self.0.retain(|region| region.start < address);
    }

    pub fn forget_traces(&mut self) {
        self.0
            .iter_mut()
            .for_each(|region| region.traces = Vec::new());
    }

    fn count_up_to(&self, address: u64) -> usize {
        self.0.partition_point(|region| region.start <= address)
    }

    /// The end of the last object that starts at or below `limit`.
    pub fn end_below(&self, limit: u64) -> u64 {
        self.0[..self.count_up_to(limit)]
            .last()
            .map_or(0, Region::end)
    }

    pub fn starting_at(&self, address: u64) -> &Region {
        &self.0[self.count_up_to(address) - 1]
    }

    pub fn starting_at_mut(&mut self, address: u64) -> &mut Region {
        let index = self.count_up_to(address) - 1;
        &mut self.0[index]
    }

    /// The object that holds these bytes, and their offset in it.
    pub fn find(&mut self, address: u64, size: usize) -> Result<(&mut Region, usize), FaultKind> {
        let count = self.count_up_to(address);
        match self.0[..count].last_mut() {
            Some(region) if address.saturating_add(size as u64) <= region.end() => {
                let offset = (address - region.start) as usize;
                Ok((region, offset))
            }
            _ => Err(FaultKind::OutOfBounds(address)),
        }
    }
}
