//! The seeded contents of whatever a kernel has not written.

/// Mixes the bits of a number (the finaliser of SplitMix64).
pub(crate) fn scramble(number: u64) -> u64 {
    let number = (number ^ number >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let number = (number ^ number >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    number ^ number >> 31
}

const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone)]
pub(crate) struct Junk(u64);

impl Junk {
    pub fn new(seed: u64) -> Junk {
        Junk(scramble(seed.wrapping_add(STEP)))
    }

    /// The junk of a work-group, which does not depend on how much the others have used.
    pub fn of_group(&self, [x, y, z]: [u32; 3]) -> Junk {
        Junk(self.0 ^ scramble(scramble(u64::from(z) << 32 | u64::from(y)) ^ u64::from(x)))
    }

    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(STEP);
        scramble(self.0)
    }

    /// One random number spread over all lanes, since every wave fills all of its registers.
    pub fn lanes(&mut self) -> [u32; 64] {
        let bits = self.next();
        let (mut value, stride) = (bits as u32, (bits >> 32) as u32 | 1);
        let mut lanes = [0; 64];
        for lane in &mut lanes {
            value = value.wrapping_add(stride);
            *lane = value ^ value >> 15;
        }
        lanes
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, (self.next() % (last as u64 + 1)) as usize);
        }
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.next().to_le_bytes()[..chunk.len()]);
        }
    }
}
