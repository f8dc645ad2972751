//! Where the time of a scheduled kernel goes, and what it would gain from more registers.

use rgcn_gpus::Target;
use rgcn_isa::{Opcode, Timing, Unit};

use super::survey::TICKS;

/// More registers are taken to remove this part of the stalls that a lack of them caused.
const RECOVERED: f32 = 0.75;
/// A second schedule is made only if it promises at most this part of the time.
const WORTHWHILE: f32 = 0.9;

/// In ticks of one wave, with each block counted as often as it is taken to run.
#[derive(Clone, Copy, Default)]
pub(super) struct Estimate {
    pub alone: u64,
    /// The stalls during which a load was kept back for want of registers.
    pub starved: u64,
    pub busy: [u64; Unit::COUNT],
}

impl Estimate {
    /// Counts steps that are not scheduled, as if none stalled.
    #[inline]
    pub fn add_arithmetic(&mut self, steps: u64, target: Target) {
        if steps > 0 {
            let ticks =
                steps * u64::from(Timing::of(Opcode::VMovB32, target).issue) * u64::from(TICKS);
            self.alone += ticks;
            self.busy[Unit::Vector as usize] += ticks;
        }
    }

    /// Waves hide each other's stalls until the busiest unit is full, and gradually so.
    fn time(&self, alone: f32, waves: u32) -> f32 {
        let busiest = self.busy.into_iter().max().unwrap_or(0);
        let (each, busiest) = (alone / waves as f32, busiest as f32);
        (each * each + busiest * busiest).sqrt()
    }

    pub fn gains_from(&self, waves: u32, fewer_waves: u32) -> bool {
        let alone = self.alone as f32;
        let relieved = alone - RECOVERED * self.starved as f32;
        self.time(relieved, fewer_waves) < WORTHWHILE * self.time(alone, waves)
    }
}
