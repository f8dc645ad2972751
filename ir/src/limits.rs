//! How much a module may ask of the stages that expand it.

/// Sizes and alignments in local, private and argument memory stay below this, so that sums of a
/// few fit 32 bits.
pub const MAX_SIZE: u32 = 1 << 30;

/// The `rgcn` crate documents these for users, and keeps them within what the stages can bear.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// How deep types and constants may nest.
    pub nesting: u32,
    /// The most scalars in one vector, aggregate or wide integer.
    pub value_size: u32,
    /// The most values or machine instructions in a module, at every stage.
    pub instructions: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            nesting: 100,
            value_size: 1 << 14,
            instructions: 1 << 22,
        }
    }
}
