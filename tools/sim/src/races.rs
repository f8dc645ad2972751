//! Notices two waves that use the same LDS with no barrier between, and barriers that only some
//! waves reach.
//!
//! Each byte remembers who has read, written and updated it since the last barrier. Machine code
//! does not show which loads are atomic, so a load never races with an atomic update. A store that
//! changes nothing races with nothing.

use crate::Fault;

/// A wave's number plus one, or one of these.
type User = u8;
const NOBODY: User = 0;
const SEVERAL: User = u8::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Touch {
    Load,
    Store,
    /// A store of what is there already.
    Repeat,
    Atomic,
}

/// Who has used one dword since the barrier with the number `epoch`, byte by byte.
#[derive(Clone, Copy, Default)]
struct Uses {
    epoch: u32,
    readers: [User; 4],
    writers: [User; 4],
    updaters: [User; 4],
}

impl Uses {
    /// Records a use of one byte, and names the other wave's use that it races with.
    #[inline]
    fn add(&mut self, byte: usize, touch: Touch, user: User) -> Option<&'static str> {
        let (reader, writer, updater) = (
            &mut self.readers[byte],
            &mut self.writers[byte],
            &mut self.updaters[byte],
        );
        let is_other = |earlier: User| earlier != NOBODY && earlier != user;
        let joined = |earlier: User| if is_other(earlier) { SEVERAL } else { user };
        match touch {
            // Waves that all store one value may each go on to use it.
            Touch::Repeat if is_other(*writer) => *writer = SEVERAL,
            Touch::Repeat => {}
            _ if is_other(*writer) && (*writer != SEVERAL || touch == Touch::Store) => {
                return Some("written");
            }
            Touch::Load => *reader = joined(*reader),
            Touch::Atomic => *updater = joined(*updater),
            Touch::Store if is_other(*reader) => return Some("read"),
            Touch::Store if is_other(*updater) => return Some("updated"),
            Touch::Store => *writer = user,
        }
        None
    }
}

/// The uses of one work-group's LDS.
pub(crate) struct LdsRaces {
    /// Empty if there is nothing to look for.
    dwords: Vec<Uses>,
    found: Option<Fault>,
}

impl LdsRaces {
    pub fn new(lds_bytes: usize, waves: usize) -> LdsRaces {
        let watched = if waves > 1 { lds_bytes.div_ceil(4) } else { 0 };
        LdsRaces {
            dwords: vec![Uses::default(); watched],
            found: None,
        }
    }

    pub fn is_watching(&self) -> bool {
        !self.dwords.is_empty()
    }

    /// Records an access by a wave that has waited at `barriers` barriers.
    #[inline]
    pub fn touch(&mut self, (wave, barriers): (u32, u64), address: u64, bytes: u32, touch: Touch) {
        let (user, epoch) = (wave as User + 1, barriers as u32);
        let (mut at, end) = (
            address as usize,
            (address as usize).saturating_add(bytes as usize),
        );
        while let Some(uses) = self.dwords.get_mut(at / 4).filter(|_| at < end) {
            let (first, next) = (at % 4, end.min((at | 3) + 1));
            if uses.epoch < epoch {
                *uses = Uses {
                    epoch,
                    ..Uses::default()
                };
            }
            // Most loads are of dwords that no wave has changed since the barrier.
            if touch == Touch::Load && uses.writers == [NOBODY; 4] && next - at == 4 {
                uses.readers = uses.readers.map(|old| {
                    if old == NOBODY || old == user {
                        user
                    } else {
                        SEVERAL
                    }
                });
            } else if let Some((byte, earlier)) =
                (0..next - at).find_map(|byte| Some((byte, uses.add(first + byte, touch, user)?)))
            {
                self.found = Some(Fault::LdsRace {
                    address: (at + byte) as u64,
                    earlier,
                });
                self.dwords.clear();
            }
            at = next;
        }
    }

    /// The work-group's first race, once.
    pub fn take(&mut self) -> Option<Fault> {
        self.found.take()
    }
}

/// One wave's arrival at a barrier.
#[derive(Clone, Copy, Default)]
pub(crate) struct Arrival {
    /// How many barriers the wave has arrived at, with this one.
    pub count: u64,
    pub address: u64,
    pub wave: u32,
}

/// The barriers of one work-group. Both methods return an arrival that some other wave does not
/// match.
#[derive(Default)]
pub(crate) struct Barriers {
    /// The first arrival at the latest barrier.
    latest: Arrival,
    /// The fewest arrivals with which a wave has ended.
    fewest_at_end: Option<u64>,
}

impl Barriers {
    pub fn arrive(&mut self, arrival: Arrival) -> Option<Arrival> {
        if arrival.count > self.latest.count {
            self.latest = arrival;
        }
        let is_missed = self
            .fewest_at_end
            .is_some_and(|fewest| fewest < arrival.count);
        (is_missed || arrival.address != self.latest.address).then_some(arrival)
    }

    pub fn end(&mut self, arrivals: u64) -> Option<Arrival> {
        self.fewest_at_end = Some(
            self.fewest_at_end
                .map_or(arrivals, |fewest| fewest.min(arrivals)),
        );
        (arrivals < self.latest.count).then_some(self.latest)
    }
}
