//! Which bits of a value are undefined, and how that spreads.
//!
//! Every bit of every register and of memory has a shadow bit. One rule serves all operations: run
//! the operation again with other values in the undefined bits, and whatever changes in the result
//! is undefined. A bit is thus never called undefined unless the instruction really lets it depend
//! on an undefined one. For bitwise operations, shifts and selects the trials find all such bits;
//! for arithmetic they find nearly all.

/// Up to 64 bits, of which those in `undefined` hold junk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Word {
    pub bits: u64,
    pub undefined: u64,
}

impl Word {
    pub const fn defined(bits: u64) -> Word {
        Word { bits, undefined: 0 }
    }

    pub const fn junk(bits: u64) -> Word {
        Word {
            bits,
            undefined: !0,
        }
    }

    /// Applies a function that only moves, copies or clears bits.
    pub fn map(self, rearrange: impl Fn(u64) -> u64) -> Word {
        Word {
            bits: rearrange(self.bits),
            undefined: rearrange(self.undefined),
        }
    }

    /// The bits in `mask` from `other`, and the rest from `self`.
    pub fn insert(self, other: Word, mask: u64) -> Word {
        Word {
            bits: self.bits & !mask | other.bits & mask,
            undefined: self.undefined & !mask | other.undefined & mask,
        }
    }

    /// This dword with `high` above it.
    pub fn join(self, high: Word) -> Word {
        self.insert(high.map(|bits| bits << 32), !0 << 32)
    }
}

/// A way to choose the undefined bits of an operation's sources.
#[derive(Clone, Copy)]
pub(crate) enum Trial {
    Fill(u64),
    /// Inverts those of the sources in the mask.
    Flip(u8),
    /// Takes them from the other of the first two sources, so that a test for equality can succeed.
    Match,
}

impl Trial {
    /// The trials worth running if the sources in the mask `tainted` have undefined bits.
    pub fn all(tainted: u8) -> impl Iterator<Item = Trial> {
        let subsets = (1..8)
            .filter(move |subset| subset & !tainted == 0)
            .map(Trial::Flip);
        let fills = [0, !0, 0x5555_5555_5555_5555].map(Trial::Fill);
        subsets
            .chain(fills)
            .chain((tainted & 3 != 0).then_some(Trial::Match))
    }

    /// The value of the source at `position`. `other` is the value that [`Trial::Match`] copies.
    #[inline]
    pub fn apply(self, position: usize, source: Word, other: u64) -> u64 {
        let replacement = match self {
            Trial::Fill(bits) => bits,
            Trial::Flip(sources) if sources >> position & 1 != 0 => !source.bits,
            Trial::Flip(_) => source.bits,
            Trial::Match => other,
        };
        source.bits & !source.undefined | replacement & source.undefined
    }
}

/// Runs an operation with two results on shadowed sources.
#[inline(always)]
pub(crate) fn propagate(sources: [Word; 3], operation: &dyn Fn([u64; 3]) -> [u64; 2]) -> [Word; 2] {
    let [a, b, c] = sources;
    let [first, second] = operation([a.bits, b.bits, c.bits]);
    let results = [Word::defined(first), Word::defined(second)];
    if a.undefined | b.undefined | c.undefined == 0 {
        results
    } else {
        run_trials(sources, results, operation)
    }
}

#[cold]
fn run_trials(
    sources: [Word; 3],
    mut results: [Word; 2],
    operation: &dyn Fn([u64; 3]) -> [u64; 2],
) -> [Word; 2] {
    let tainted = (0..3).fold(0, |mask, at| {
        mask | u8::from(sources[at].undefined != 0) << at
    });
    for trial in Trial::all(tainted) {
        let other = |at: usize| sources[usize::from(at == 0)].bits;
        let changed = operation(std::array::from_fn(|at| {
            trial.apply(at, sources[at], other(at))
        }));
        for (result, changed) in results.iter_mut().zip(changed) {
            result.undefined |= result.bits ^ changed;
        }
    }
    results
}

/// A mask of the low `count` bits.
pub(crate) const fn low_bits(count: u32) -> u64 {
    if count >= 64 { !0 } else { (1 << count) - 1 }
}

/// Extends the sign of the low `count` bits, of which there is at least one.
pub(crate) const fn sign_extend(bits: u64, count: u32) -> i64 {
    (bits << (64 - count)) as i64 >> (64 - count)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undefined(a: Word, b: Word, operation: fn(u64, u64) -> u64) -> u64 {
        propagate([a, b, Word::default()], &|[a, b, _]| [operation(a, b), 0])[0].undefined
    }

    #[test]
    fn masks_and_shifts_move_undefined_bits_exactly() {
        let dirty = Word {
            bits: 0x1234_5678,
            undefined: 0xffff_0000,
        };
        assert_eq!(undefined(dirty, Word::defined(0xffff), |a, b| a & b), 0);
        assert_eq!(
            undefined(dirty, Word::defined(0xff00_0000), |a, b| a | b),
            0x00ff_0000
        );
        assert_eq!(
            undefined(dirty, Word::defined(8), |a, b| a >> b),
            0x00ff_ff00
        );
        assert_eq!(undefined(dirty, dirty, |a, b| a & !b), 0xffff_0000);
    }

    #[test]
    fn arithmetic_spreads_upwards_only() {
        let dirty = Word {
            bits: 0x1234_5678,
            undefined: 0xffff_0000,
        };
        assert_eq!(
            undefined(dirty, dirty, |a, b| a.wrapping_mul(b) & 0xffff),
            0
        );
        assert_eq!(
            undefined(dirty, Word::defined(1), |a, b| a + b) as u32,
            0xffff_0000
        );
    }

    #[test]
    fn equality_is_undefined_only_if_it_could_go_either_way() {
        let dirty = Word {
            bits: 0x1234_5678,
            undefined: 0xffff_0000,
        };
        assert_eq!(
            undefined(dirty, Word::defined(0x7777_5678), |a, b| u64::from(a == b)),
            1
        );
        assert_eq!(
            undefined(dirty, Word::defined(0x7777_5679), |a, b| u64::from(a == b)),
            0
        );
    }
}
