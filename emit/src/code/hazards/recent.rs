//! What is remembered of a step while it may be the first of a hazard's two.

/// Stands for a step that conflicts with all others.
pub(super) const UNKNOWN_STEP: u32 = u32::MAX;
/// A transcendental result is safe to read once this many more have been started.
pub(super) const TRANS_DEPTH: u8 = 2;
/// Further writes of EXEC are not counted.
pub(super) const MAX_EXEC_WRITES: u8 = 3;

/// A set of positions among the rules that are active for a kernel.
pub(super) type RuleSet = u64;

/// A step that may be the first of a pair.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Recent {
    pub step: u32,
    pub rules: RuleSet,
    /// What has run since.
    pub distance: u8,
    pub transcendentals: u8,
    pub exec_writes: u8,
    /// The distance at which none of `rules` matters.
    pub reach: u8,
}
