//! The barrier of a work-group: who has arrived, and whether all waves reach the same ones.

/// One wave's arrival at a barrier.
#[derive(Clone, Copy, Default)]
pub(crate) struct Arrival {
    /// How many barriers the wave has arrived at, with this one.
    pub count: u64,
    pub address: u64,
    pub wave: u32,
}

/// The barriers of one work-group. `arrive` and `end` return an arrival that some other wave does
/// not match.
pub(crate) struct Barriers {
    /// The first arrival at the latest barrier.
    latest: Arrival,
    /// The fewest arrivals with which a wave has ended.
    fewest_at_end: Option<u64>,
    /// The arrivals of each wave, until it ends.
    counts: Vec<Option<u64>>,
}

impl Barriers {
    pub fn new(waves: usize) -> Barriers {
        Barriers {
            latest: Arrival::default(),
            fewest_at_end: None,
            counts: vec![Some(0); waves],
        }
    }

    /// Whether a wave with that many arrivals behind it is the first at the next barrier. A
    /// work-group of one wave has no barrier.
    pub fn is_first(&self, arrivals: u64) -> Option<bool> {
        (self.counts.len() > 1).then_some(arrivals >= self.latest.count)
    }

    /// What `s_get_barrier_state` gives: a valid bit, the members, and how many have signalled.
    pub fn state(&self) -> u64 {
        let members = || self.counts.iter().flatten();
        let signalled = members().filter(|&count| Some(count) > members().min());
        (signalled.count() << 16 | members().count() << 4 | 1) as u64
    }

    pub fn arrive(&mut self, arrival: Arrival) -> Option<Arrival> {
        self.counts[arrival.wave as usize] = Some(arrival.count);
        if arrival.count > self.latest.count {
            self.latest = arrival;
        }
        let is_missed = self
            .fewest_at_end
            .is_some_and(|fewest| fewest < arrival.count);
        (is_missed || arrival.address != self.latest.address).then_some(arrival)
    }

    pub fn end(&mut self, wave: u32, arrivals: u64) -> Option<Arrival> {
        self.counts[wave as usize] = None;
        self.fewest_at_end = Some(
            self.fewest_at_end
                .map_or(arrivals, |fewest| fewest.min(arrivals)),
        );
        (arrivals < self.latest.count).then_some(self.latest)
    }
}
