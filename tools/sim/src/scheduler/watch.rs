//! Notices a deadlock.

use std::hash::{DefaultHasher, Hasher};

use super::Group;

/// Looks for a state that comes round again while memory stays the same, by Brent's method.
#[derive(Default)]
pub(super) struct Watch {
    pub quiet_rounds: u64,
    /// The hashes of the scalar state and of the whole state, at the last power of two.
    checkpoint: Option<[u64; 2]>,
}

impl Watch {
    /// Most quiet stretches are a few barriers long, and not worth hashing.
    const GRACE: u64 = 16;

    pub fn is_stuck(&mut self, groups: &[Group], progressed: bool) -> bool {
        if progressed {
            *self = Watch::default();
            return false;
        }
        let hash = |with_vectors| {
            let mut hasher = DefaultHasher::new();
            groups
                .iter()
                .flat_map(|group| &group.waves)
                .for_each(|wave| wave.hash_state(&mut hasher, with_vectors));
            hasher.finish()
        };
        self.quiet_rounds += 1;
        if self
            .checkpoint
            .is_some_and(|[scalar, whole]| scalar == hash(false) && whole == hash(true))
        {
            return true;
        }
        if self.quiet_rounds >= Watch::GRACE && self.quiet_rounds.is_power_of_two() {
            self.checkpoint = Some([hash(false), hash(true)]);
        }
        false
    }
}
