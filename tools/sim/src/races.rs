//! Notices two waves that use the same LDS with no barrier between.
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
    /// The arrival of a load into LDS, which was a store when it was issued.
    Landing,
}

/// A wave, and the barriers that it has waited at and signalled.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    pub wave: u32,
    pub awaited: u64,
    pub arrivals: u64,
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
    /// Records a use of the whole dword, if it is one of the common ones that race with nothing.
    #[inline(always)]
    fn add_harmless(&mut self, touch: Touch, user: User) -> bool {
        let (own, bits) = (u32::from_le_bytes([user; 4]), u32::from_le_bytes);
        let is_free = |users: [User; 4]| (bits(users) == 0) | (bits(users) == own);
        if !is_free(self.writers) {
            return false;
        }
        match touch {
            Touch::Load if is_free(self.readers) => self.readers = [user; 4],
            Touch::Load if self.readers[0] != user && self.readers == [self.readers[0]; 4] => {
                self.readers = [SEVERAL; 4];
            }
            Touch::Store if is_free(self.readers) & is_free(self.updaters) => {
                self.writers = [user; 4]
            }
            Touch::Landing => self.writers = [user; 4],
            Touch::Repeat => {}
            _ => return false,
        }
        true
    }

    /// Forgets the uses from before a barrier.
    #[inline(always)]
    fn renew(&mut self, epoch: u32) {
        if self.epoch < epoch {
            *self = Uses {
                epoch,
                ..Uses::default()
            };
        }
    }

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
            Touch::Landing => *writer = joined(*writer),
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
    /// The uses between a wave's signal and its wait, which that barrier does not order either
    /// way. They count again beyond it.
    straddling: Vec<(Stamp, u64, u32, Touch)>,
    found: Option<Fault>,
}

impl LdsRaces {
    pub fn new(lds_bytes: usize, waves: usize) -> LdsRaces {
        let watched = if waves > 1 { lds_bytes.div_ceil(4) } else { 0 };
        LdsRaces {
            dwords: vec![Uses::default(); watched],
            straddling: Vec::new(),
            found: None,
        }
    }

    pub fn is_watching(&self) -> bool {
        !self.dwords.is_empty()
    }

    #[inline(always)]
    pub fn touch(&mut self, stamp: Stamp, address: u64, bytes: u32, touch: Touch) {
        let is_plain = (address | u64::from(bytes)).is_multiple_of(4)
            && stamp.arrivals <= stamp.awaited
            && self.straddling.is_empty();
        let first = (address / 4) as usize;
        let mut done = 0;
        if let Some(dwords) = self
            .dwords
            .get_mut(first..first + bytes as usize / 4)
            .filter(|_| is_plain)
        {
            for uses in dwords {
                uses.renew(stamp.awaited as u32);
                if !uses.add_harmless(touch, stamp.wave as User + 1) {
                    break;
                }
                done += 4;
            }
        }
        if done < bytes && self.is_watching() {
            self.touch_bytes(stamp, address + u64::from(done), bytes - done, touch);
        }
    }

    #[inline(never)]
    fn touch_bytes(&mut self, stamp: Stamp, address: u64, bytes: u32, touch: Touch) {
        if self
            .straddling
            .first()
            .is_some_and(|(first, ..)| first.arrivals <= stamp.awaited)
        {
            for (early, address, bytes, touch) in std::mem::take(&mut self.straddling) {
                self.record(early.wave, early.arrivals, address, bytes, touch);
            }
        }
        if stamp.arrivals > stamp.awaited {
            self.straddling.push((stamp, address, bytes, touch));
        }
        self.record(stamp.wave, stamp.awaited, address, bytes, touch);
    }

    /// Records an access by a wave that is beyond `barriers` barriers.
    #[inline]
    fn record(&mut self, wave: u32, barriers: u64, address: u64, bytes: u32, touch: Touch) {
        let (user, epoch) = (wave as User + 1, barriers as u32);
        let (mut at, end) = (
            address as usize,
            (address as usize).saturating_add(bytes as usize),
        );
        while let Some(uses) = self.dwords.get_mut(at / 4).filter(|_| at < end) {
            let (first, next) = (at % 4, end.min((at | 3) + 1));
            uses.renew(epoch);
            if let Some((byte, earlier)) =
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
