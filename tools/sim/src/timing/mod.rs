//! An estimate of the cycles that a launch takes. `docs/simulator.md` states the model and its
//! sources.
//!
//! Each wave keeps a [`Timeline`] of how long it would take alone, and of how long it holds each
//! unit. [`Load`] sums those, and works out how much of the waiting the other resident waves can
//! fill.

mod cost;
mod footprint;
mod memory;
mod timeline;

pub(crate) use cost::Cost;
pub use footprint::{Footprint, Limit};
pub(crate) use memory::{cache_cycles, lds_cycles};
pub(crate) use timeline::Timeline;

/// Hardware that waves take turns at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Scalar,
    Vector,
    /// RDNA's transcendental pipeline, or CDNA's matrix cores: they work beside the VALU.
    Side,
    Lds,
    Cache,
}

const UNITS: usize = Unit::Cache as usize + 1;

/// The work of the waves that have ended.
#[derive(Default)]
pub(crate) struct Load {
    alone: u64,
    /// The cycles for which they held each unit, times the number of SIMDs that share it.
    held: [u64; UNITS],
}

impl Load {
    pub fn of(timeline: &Timeline) -> Load {
        Load {
            alone: timeline.clock,
            held: timeline.held,
        }
    }

    pub fn add(&mut self, other: Load) {
        self.alone += other.alone;
        self.held
            .iter_mut()
            .zip(other.held)
            .for_each(|(total, held)| *total += held);
    }

    /// The time that one SIMD needs for this work if it always holds `occupancy` waves, by
    /// mean-value analysis (Reiser and Lavenberg): a wave that comes to a unit finds the queue that
    /// one wave fewer would make.
    pub fn cycles(&self, occupancy: u32) -> u64 {
        let (mut queues, mut cycles) = ([0.0; UNITS], 0.0);
        let held = self.held.map(|held| held as f64);
        for waves in 1..=occupancy {
            let queued: f64 = held
                .iter()
                .zip(queues)
                .map(|(held, queue)| held * queue)
                .sum();
            cycles = (self.alone as f64 + queued) / f64::from(waves);
            queues =
                std::array::from_fn(|unit| held[unit] * (1.0 + queues[unit]) / cycles.max(1.0));
        }
        held.into_iter().fold(cycles, f64::max).round() as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_waves_hide_latency_until_a_unit_is_full() {
        let load = Load {
            alone: 1000,
            held: [0, 100, 0, 0, 0],
        };
        let cycles = [1, 2, 4, 16, 64].map(|occupancy| load.cycles(occupancy));
        assert_eq!((cycles[0], cycles[1], cycles[4]), (1000, 505, 100));
        assert!(cycles.is_sorted_by(|a, b| a > b), "{cycles:?}");
    }
}
